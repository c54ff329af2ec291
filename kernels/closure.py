"""From delays between any pairs of stations to an arrival at each station.

`pairs` is (pair, 2): a delay is the arrival at its second station minus that at its first.
"""

import math

import numpy as np

from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.linear import factor, substitute

__all__ = ["close_pairs"]

_OUTLIER = 3.0  # sigmas of misclosure


@kernel
def _adjust(
    pairs: Int64, delays: Float64, sigmas: Float64, arrivals: Float64, variances: Float64
) -> None:
    """Fit arrivals to delays that form loops, under a Cauchy loss that narrows step by step."""
    matrix, steps = np.empty((arrivals.size, arrivals.size)), np.empty(arrivals.size)
    width = math.inf
    for _ in range(30):
        matrix[:] = 0.0
        steps[:] = 0.0
        for pair in range(delays.size):
            if math.isfinite(delays[pair]):
                a, b = pairs[pair, 0], pairs[pair, 1]
                misclosure = delays[pair] - (arrivals[b] - arrivals[a])
                weight = 1 / (sigmas[pair] ** 2 + (misclosure / width) ** 2)
                matrix[a, a] += weight
                matrix[b, b] += weight
                matrix[max(a, b), min(a, b)] -= weight
                steps[a] -= weight * misclosure
                steps[b] += weight * misclosure
        for i in range(arrivals.size):  # holds each group's free offset still
            matrix[i, i] = matrix[i, i] * (1 + 1e-9) or 1.0
        factor(matrix)
        substitute(matrix, steps)
        worst = moved = 0.0
        for i in range(arrivals.size):
            arrivals[i] += steps[i]
        for pair in range(delays.size):
            if math.isfinite(delays[pair]):
                a, b = pairs[pair, 0], pairs[pair, 1]
                worst = max(worst, abs(delays[pair] - (arrivals[b] - arrivals[a])) / sigmas[pair])
                moved = max(moved, abs(steps[b] - steps[a]) / sigmas[pair])
        if worst < _OUTLIER or (width == _OUTLIER and moved < 0.01):
            break
        width = max(min(width, worst) / 3, _OUTLIER)
    # Two delays that close outvote one that does not. A station with fewer stays in doubt.
    for station in range(arrivals.size):
        closing, doubt = 0, 0.0
        for pair in range(delays.size):
            a, b = pairs[pair, 0], pairs[pair, 1]
            if station in (a, b) and math.isfinite(delays[pair]):
                misclosure = abs(delays[pair] - (arrivals[b] - arrivals[a]))
                if misclosure < _OUTLIER * sigmas[pair]:
                    closing += 1
                else:
                    doubt = max(doubt, misclosure**2)
        variances[station] += doubt if closing < 2 else 0.0


@inline
def _join(a: int, b: int, delay: float, arrivals: Float64, groups: Int64) -> None:
    """Merge the groups of two stations, shifting one so that their delay holds."""
    shift = delay - (arrivals[b] - arrivals[a])
    kept, merged = min(groups[a], groups[b]), max(groups[a], groups[b])
    shift = shift if merged == groups[b] else -shift
    for i in range(merged, groups.size):
        if groups[i] == merged:
            groups[i] = kept
            arrivals[i] += shift


@kernel
def close_pairs(
    pairs: Int64,
    delays: Float64,
    sigmas: Float64,
    arrivals: Float64,
    variances: Float64,
    groups: Int64,
) -> None:
    """Fill the three outputs, (row, station), from `delays` and `sigmas`, (row, pair).

    A delay's variance is shared out between its stations: each is given half of its best delay's,
    and what is left of a worse delay's goes to the other end. A NaN delay is skipped.
    """
    halves = np.empty(arrivals.shape[1])
    for row in range(delays.shape[0]):
        for i in range(halves.size):
            arrivals[row, i], groups[row, i] = 0.0, i
            halves[i] = variances[row, i] = math.inf
        loops = False
        for pair in range(pairs.shape[0]):
            if math.isfinite(delays[row, pair]):
                a, b, half = pairs[pair, 0], pairs[pair, 1], 0.5 * sigmas[row, pair] ** 2
                halves[a], halves[b] = min(halves[a], half), min(halves[b], half)
                if groups[row, a] == groups[row, b]:
                    loops = True
                else:
                    _join(a, b, delays[row, pair], arrivals[row], groups[row])
        for pair in range(pairs.shape[0]):
            if math.isfinite(delays[row, pair]):
                a, b, variance = pairs[pair, 0], pairs[pair, 1], sigmas[row, pair] ** 2
                variances[row, a] = min(variances[row, a], variance - halves[b])
                variances[row, b] = min(variances[row, b], variance - halves[a])
        if loops:
            _adjust(pairs, delays[row], sigmas[row], arrivals[row], variances[row])
        for i in range(halves.size):
            if halves[i] == math.inf:
                arrivals[row, i] = math.nan
