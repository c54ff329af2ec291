"""The difference of two links' first arrivals, under echoes, fading and Doppler shift."""

import math

import numpy as np

from skyfix.kernels.arrays import Complex64, Float32, Float64, Int64, Split, get, scratch
from skyfix.kernels.crashes import quieten_bursts, spectra_without_spikes
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, larger, load, root, splat, store, total
from skyfix.kernels.peaks import align, climb, follow, narrow, widening
from skyfix.kernels.precursors import alias_distance, earliest_lead, smooth_in_time
from skyfix.kernels.spectra import Welch, sum_power
from skyfix.kernels.tracks import auto_tracks, cross_tracks, detect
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
    welch: Welch,
    group: int,
    steady: bool,
    iq: Complex64,
    spectra: Split,
    powers: Float32,
    level: Float32,
    gain: Float32,
) -> bool:
    """Write a signal's spectra by segment, its power by block, and its continuum.

    Gives whether it is a forest of lines, as a signal is that repeats within the lag window.
    """
    size, summed = level.size, scratch(level.size)
    spectra_without_spikes(welch, iq, steady, spectra)
    for attempt in range(3):  # a loud burst hides weaker ones
        summed[:] = 0.0
        for block in range(powers.shape[0]):
            row = powers[block]
            sum_power(spectra[2 * size * group * block : 2 * size * group * (block + 1)], row)
            for k in range(0, size, LANES):
                store(summed, k, load(summed, k) + load(row, k) * (1 / powers.shape[0]))
        lines = continuum(summed, welch.starts.size, level, gain)
        if not (steady and attempt < 2 and quieten_bursts(powers, level, gain, group, spectra)):
            break
    return lines > max(0.03 * size, 40)


@inline
def _weigh_by_power(levels: Float32, gains: Float32, whitening: Float32, weights: Float32) -> float:
    """Whiten both signals, and favour where they rise above the noise. Gives their purity."""
    noise_0, noise_1 = quantile(levels[0], 0.3), quantile(levels[1], 0.3)  # past any stop band
    shares = signal = splat(0.0)
    for k in range(0, weights.size, LANES):
        first, second = load(levels[0], k), load(levels[1], k)
        white = root(load(gains[0], k) / first) * root(load(gains[1], k) / second)
        share = larger(1.0 - 0.5 * (noise_0 / first + noise_1 / second), splat(_LEAST_SIGNAL))
        store(whitening, k, white)
        store(weights, k, white * share)
        shares += share * share
        signal += share * share * share * share
    return total(signal) / total(shares)


@inline
def _weigh_by_coherence(cross: Split, lag: float, whitening: Float32, weights: Float32) -> None:
    """Weight anew, by where the path at `lag` shows the signal really to lie."""
    aligned, coherent = scratch(2 * weights.size), scratch(2 * weights.size)
    align(weights, lag, aligned)
    follow(cross, aligned, coherent)
    for k in range(0, weights.size, LANES):
        store(weights, k, get(coherent, k).real * load(whitening, k) / (load(weights, k) + 1e-30))
    for _ in range(_TAPER_PASSES):
        smooth(weights)
    best = quantile(weights, 1.0)
    for k in range(0, weights.size, LANES):
        coherence = larger(load(weights, k) * (1 / best) - _CHANCE_COHERENCE, splat(0.0))
        store(weights, k, coherence * load(whitening, k))


@kernel
def first_arrivals(
    welch: Welch,
    group: int,
    steady: bool,
    references: Complex64,
    others: Complex64,
    pairs: Int64,
    peaks: Float64,
) -> None:
    """Write the lag and sigma (pair, 2) of the rows `pairs` of `references` and `others`.

    `group` segments make a block, within which the channel is taken as steady. With `steady`, so is
    the signal, and bursts are taken for interference. Both results are NaN if the signals have
    nothing in common.
    """
    size, segments = welch.plan.size, welch.starts.size
    blocks, reach = -(-segments // group), (welch.lags // LANES + 1) * LANES
    spectra, levels, gains = _table(2, 2 * size * segments), _table(2, size), _table(2, size)
    cross, powers = _table(blocks, 2 * size), (_table(blocks, size), _table(blocks, size))
    tracks, autos = (
        _table(blocks, 4 * reach),
        (_table(blocks, 4 * reach), _table(blocks, 4 * reach)),
    )
    whitening, weights, aligned = scratch(size), scratch(size), scratch(2 * size)
    repeating = np.zeros(2, np.bool_)
    for pair in range(pairs.shape[0]):
        peaks[pair, 0] = peaks[pair, 1] = math.nan
        for end, signals in enumerate((references, others)):
            if end or pair == 0 or pairs[pair, 0] != pairs[pair - 1, 0]:
                iq = signals[pairs[pair, end]]
                repeating[end] = _describe(
                    welch, group, steady, iq, spectra[end], powers[end], levels[end], gains[end]
                )
        purity = _weigh_by_power(levels, gains, whitening, weights)
        pilot, found = detect(welch, group, steady, spectra, weights, purity, cross)
        if not found:
            continue
        lag = climb(welch, cross, weights, float(pilot)).lag
        lag = lag if abs(lag - pilot) < welch.lags else float(pilot)
        _weigh_by_coherence(cross, lag, whitening, weights)
        strongest = narrow(welch, cross, weights, lag)
        lag = strongest.lag
        if math.isnan(lag):
            continue

        align(weights, lag, aligned)
        cross_tracks(welch, cross, aligned, tracks)
        for end in range(2):
            auto_tracks(welch, powers[end], quantile(levels[end], 0.0), weights, autos[end])
        doubt = welch.lags if repeating.all() else alias_distance(tracks, autos[0], autos[1])
        for table in (tracks, autos[0], autos[1]):
            smooth_in_time(table)
        for end in range(0 if doubt else 2):
            lag += earliest_lead(tracks, autos[end], autos[1 - end], 1 - 2 * end)
        lag, sigma = climb(welch, cross, weights, lag)[:2]
        if abs(lag) <= welch.lags + 1:
            peaks[pair, 0], peaks[pair, 1] = lag, max(sigma * widening(strongest), doubt)
