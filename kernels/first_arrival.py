"""The difference of two links' first arrivals, under echoes, fading and Doppler shift."""

import math

import numpy as np

from skyfix.kernels.arrays import Complex64, Float64, Int64, scratch
from skyfix.kernels.jit import kernel
from skyfix.kernels.lanes import LANES
from skyfix.kernels.peaks import align, climb, narrow, widening
from skyfix.kernels.precursors import alias_distance, earliest_lead, smooth_in_time
from skyfix.kernels.spectra import Welch
from skyfix.kernels.tracks import auto_tracks, cross_tracks, detect
from skyfix.kernels.weighting import describe, table, weigh_by_coherence, weigh_by_power
from skyfix.kernels.whitening import quantile

__all__ = ["first_arrivals"]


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
    """Write the lag, its sigma and the strongest peak's lag, (pair, 3), of the rows `pairs`.

    `group` segments make a block, within which the channel is taken as steady. With `steady`, so is
    the signal, and bursts are taken for interference. All results are NaN if the signals have
    nothing in common.
    """
    size, segments = welch.plan.size, welch.starts.size
    blocks, reach = -(-segments // group), (welch.lags // LANES + 1) * LANES
    spectra, levels, gains = table(2, 2 * size * segments), table(2, size), table(2, size)
    cross, powers = table(blocks, 2 * size), (table(blocks, size), table(blocks, size))
    tracks = table(blocks, 4 * reach)
    autos = (table(blocks, 4 * reach), table(blocks, 4 * reach))
    whitening, weights, aligned = scratch(size), scratch(size), scratch(2 * size)
    repeating = np.zeros(2, np.bool_)
    for pair in range(pairs.shape[0]):
        peaks[pair] = math.nan
        for end, signals in enumerate((references, others)):
            if end or pair == 0 or pairs[pair, 0] != pairs[pair - 1, 0]:
                iq = signals[pairs[pair, end]]
                repeating[end] = describe(
                    welch, group, steady, iq, spectra[end], powers[end], levels[end], gains[end]
                )
        purity = weigh_by_power(levels, gains, whitening, weights)
        pilot, found = detect(welch, group, steady, spectra, weights, purity, cross)
        if not found:
            continue
        lag = climb(welch, cross, weights, float(pilot)).lag
        lag = lag if abs(lag - pilot) < welch.lags else float(pilot)
        weigh_by_coherence(cross, lag, whitening, weights)
        strongest = narrow(welch, cross, weights, lag)
        lag = strongest.lag
        if math.isnan(lag):
            continue

        align(weights, lag, aligned)
        cross_tracks(welch, cross, aligned, tracks)
        for end in range(2):
            auto_tracks(welch, powers[end], quantile(levels[end], 0.0), weights, autos[end])
        doubt = welch.lags if repeating.all() else alias_distance(tracks, autos[0], autos[1])
        for each in (tracks, autos[0], autos[1]):
            smooth_in_time(each)
        for end in range(0 if doubt else 2):
            lag += earliest_lead(tracks, autos[end], autos[1 - end], 1 - 2 * end)
        lag, sigma = climb(welch, cross, weights, lag)[:2]
        if abs(lag) <= welch.lags + 1:
            peaks[pair, 0], peaks[pair, 1] = lag, max(sigma * widening(strongest), doubt)
            peaks[pair, 2] = strongest.lag
