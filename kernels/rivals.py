"""Choosing, among each pair's peaks, those that close around the network."""

import math

import numpy as np

from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.jit import inline, kernel

__all__ = ["choose_peaks"]

_UNSEEN = 1e-3  # the chance of a delay at which a pair has no peak
_SHARED = 2.0  # a station's pairs share its fading, so together they count as only so many
_SWEEPS = 4


@inline
def _nearest(peaks: Float64, sigma: float, delay: float) -> tuple[int, float]:
    """The peak (peak, 2: delay and chance) that best explains a delay, and how well."""
    best, most = -1, _UNSEEN
    for k in range(peaks.shape[0]):
        chance = peaks[k, 1] * math.exp(-0.5 * ((peaks[k, 0] - delay) / sigma) ** 2)
        if chance > most:
            best, most = k, chance
    return best, most


@kernel
def _best_arrivals(
    pairs: Int64, peaks: Float64, sigmas: Float64, arrivals: Float64, station: int
) -> tuple[float, float, float]:
    """Given the others, a station's likeliest arrival, the runner-up, and the latter's log odds."""
    own = np.flatnonzero(((pairs[:, 0] == station) | (pairs[:, 1] == station)) & (sigmas > 0))
    times = np.full(own.size * peaks.shape[1], np.nan)
    scores = np.full(own.size * peaks.shape[1], -np.inf)
    heard, width = 0, 0.0
    for place, pair in enumerate(own):
        sign = 1 if pairs[pair, 1] == station else -1
        base = arrivals[pairs[pair, 0] + pairs[pair, 1] - station]
        if math.isnan(base):
            continue
        heard, width = heard + 1, max(width, sigmas[pair])
        for k in range(peaks.shape[1]):
            if not peaks[pair, k, 1] > _UNSEEN:
                continue
            index = place * peaks.shape[1] + k
            times[index], scores[index] = base + sign * peaks[pair, k, 0], 0.0
            for other in own:
                gap = times[index] - arrivals[pairs[other, 0] + pairs[other, 1] - station]
                if not math.isnan(gap):
                    delay = gap if pairs[other, 1] == station else -gap
                    scores[index] += math.log(_nearest(peaks[other], sigmas[other], delay)[1])
    if not (heard and scores.max() > -np.inf):
        return math.nan, math.nan, -math.inf
    best, top = times[scores.argmax()], scores.max()
    for index in range(times.size):
        scores[index] = scores[index] if abs(times[index] - best) > 4 * width else -np.inf
    return best, times[scores.argmax()], (scores.max() - top) * min(_SHARED / heard, 1.0)


@kernel
def choose_peaks(pairs: Int64, peaks: Float64, sigmas: Float64, found: Float64) -> None:
    """Write each station's arrival, runner-up and its log odds, (row, station, 3).

    `peaks` (row, pair, peak, 2) are delays and their chances, and `sigmas` (row, pair) the
    tolerance of each, NaN for a pair with none. Stations join one at a time, from the surest pair.
    """
    stations = found.shape[1]
    for row in range(peaks.shape[0]):
        arrivals, surest = np.full(stations, np.nan), -1
        for pair in range(pairs.shape[0]):
            if sigmas[row, pair] > 0 and (
                surest < 0 or peaks[row, pair, 0, 1] > peaks[row, surest, 0, 1]
            ):
                surest = pair
        found[row] = math.nan
        if surest < 0:
            continue
        arrivals[pairs[surest, 0]], arrivals[pairs[surest, 1]] = 0.0, peaks[row, surest, 0, 0]
        for _ in range(_SWEEPS):
            for station in range(stations):
                best, rival, odds = _best_arrivals(
                    pairs, peaks[row], sigmas[row], arrivals, station
                )
                arrivals[station] = arrivals[station] if math.isnan(best) else best
                found[row, station, 0] = arrivals[station]
                found[row, station, 1] = rival
                found[row, station, 2] = odds
