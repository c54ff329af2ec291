"""The difference of two links' first arrivals, under echoes, fading and Doppler shift."""

import math

from skyfix.kernels.arrays import Complex64, Float32, Float64, Int64, Split, get, scratch
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, larger, load, root, splat, store, total
from skyfix.kernels.peaks import align, follow, refine_peak
from skyfix.kernels.precursors import earliest_lead, smooth_in_time
from skyfix.kernels.spectra import Welch, segment_spectra, sum_cross, sum_power
from skyfix.kernels.tracks import auto_tracks, cross_tracks, strongest_track
from skyfix.kernels.whitening import continuum, quantile, smooth

__all__ = ["first_arrivals"]

_LEAST_SIGNAL = 0.03  # share of any bin's power that is assumed to be signal
_CHANCE_COHERENCE = 0.1  # of the best; bins below it are left out
_TAPER_PASSES = 6  # soft band edges keep the sidelobes from passing for paths


@inline
def _table(rows: int, columns: int) -> Float32:
    return scratch(rows * columns).reshape(rows, columns)


@kernel
def _describe(
    spectra: Split, group: int, powers: Float32, level: Float32, gain: Float32
) -> tuple[float, float]:
    """A signal's power spectrum by block, its continuum, and two guesses at its noise level.

    The first guess is never too high. The second passes over a receiver's stop band.
    """
    size = level.size
    summed = scratch(size)
    summed[:] = 0.0
    for block in range(powers.shape[0]):
        row = powers[block]
        sum_power(spectra[2 * size * group * block : 2 * size * group * (block + 1)], row)
        for k in range(0, size, LANES):
            store(summed, k, load(summed, k) + load(row, k) * (1 / powers.shape[0]))
    continuum(summed, spectra.size // (2 * size), level, gain)
    return quantile(level, 0.0), quantile(level, 0.3)


@kernel
def first_arrivals(
    welch: Welch, group: int, references: Complex64, others: Complex64, pairs: Int64, peaks: Float64
) -> None:
    """Write the lag and sigma (pair, 2) of the rows `pairs` of `references` and `others`.

    `group` segments make a block, within which the channel is taken as steady. Both results are
    NaN if the signals have nothing in common.
    """
    size, segments = welch.plan.size, welch.starts.size
    blocks, reach = -(-segments // group), (welch.lags // LANES + 1) * LANES
    spectra_0, spectra_1 = scratch(2 * size * segments), scratch(2 * size * segments)
    cross, powers_0, powers_1 = _table(blocks, 2 * size), _table(blocks, size), _table(blocks, size)
    tracks = _table(blocks, 4 * reach)
    autos_0, autos_1 = _table(blocks, 4 * reach), _table(blocks, 4 * reach)
    level_0, level_1, gain_0, gain_1 = scratch(size), scratch(size), scratch(size), scratch(size)
    whitening, weights = scratch(size), scratch(size)
    work, spare = scratch(2 * size), scratch(2 * size)
    lowest_0 = noise_0 = 0.0
    for pair in range(pairs.shape[0]):
        peaks[pair, 0] = peaks[pair, 1] = math.nan
        if pair == 0 or pairs[pair, 0] != pairs[pair - 1, 0]:
            segment_spectra(welch, references[pairs[pair, 0]], 0, spectra_0)
            lowest_0, noise_0 = _describe(spectra_0, group, powers_0, level_0, gain_0)
        segment_spectra(welch, others[pairs[pair, 1]], 0, spectra_1)
        lowest_1, noise_1 = _describe(spectra_1, group, powers_1, level_1, gain_1)
        for block in range(blocks):
            part = slice(2 * size * group * block, 2 * size * group * (block + 1))
            sum_cross(spectra_0[part], spectra_1[part], cross[block])

        # Find the strongest pair of paths, judging from the power spectra where the signal lies.
        shares = signal = splat(0.0)
        for k in range(0, size, LANES):
            first, second = load(level_0, k), load(level_1, k)
            white = root(load(gain_0, k) / first) * root(load(gain_1, k) / second)
            share = larger(1.0 - 0.5 * (noise_0 / first + noise_1 / second), splat(_LEAST_SIGNAL))
            store(whitening, k, white)
            store(weights, k, white * share)
            shares += share * share
            signal += share * share * share * share
        pilot, found = strongest_track(welch, cross, weights, total(signal) / total(shares))
        if not found:
            continue
        lag, _ = refine_peak(welch, cross, weights, float(pilot))
        lag = lag if abs(lag - pilot) < welch.lags else float(pilot)

        # Its coherence shows where the signal really lies: weight by that from here on.
        align(weights, lag, spare)
        follow(cross, spare, work)
        for k in range(0, size, LANES):
            store(weights, k, get(work, k).real * load(whitening, k) / (load(weights, k) + 1e-30))
        for _ in range(_TAPER_PASSES):
            smooth(weights)
        best = quantile(weights, 1.0)
        for k in range(0, size, LANES):
            coherence = larger(load(weights, k) * (1 / best) - _CHANCE_COHERENCE, splat(0.0))
            store(weights, k, coherence * load(whitening, k))

        align(weights, lag, spare)
        cross_tracks(welch, cross, spare, tracks)
        auto_tracks(welch, powers_0, lowest_0, weights, autos_0)
        auto_tracks(welch, powers_1, lowest_1, weights, autos_1)
        for table in (tracks, autos_0, autos_1):
            smooth_in_time(table)
        for own, far, side in ((autos_1, autos_0, -1), (autos_0, autos_1, 1)):
            lag += earliest_lead(tracks, own, far, side)
        lag, sigma = refine_peak(welch, cross, weights, lag)
        if abs(lag) <= welch.lags + 1:
            peaks[pair, 0], peaks[pair, 1] = lag, sigma
