"""Paths that arrive before a link's strongest one.

With the strongest cross-correlation peak at lag zero, a path d earlier on the other link shows at
lag -d, and one on the reference link at +d. So does an echo on the opposite link. They differ in
that a path's peak turns in phase with its own link's autocorrelation at that lag, block by block.
"""

import math

import numpy as np

from skyfix.kernels.arrays import Float32, Split, element, get, put, scratch
from skyfix.kernels.elementary import conj, power
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, join, load, splat, store
from skyfix.kernels.whitening import quantile

__all__ = ["alias_distance", "earliest_lead", "smooth_in_time"]

_WEAKEST = 0.05  # of the strongest path's power: above the products of echoes and sidelobes
_DEVIATIONS = 6.0  # of the noise
_ALIAS = 0.8  # of the strongest peak's power
_REPEATS = 0.3  # squared autocorrelation; one echo gives at most 0.25
_NEIGHBOUR = 0.7  # weight of the blocks before and after


@kernel
def smooth_in_time(tracks: Split) -> None:
    """Average each block with its neighbours: paths keep their relative phase for that long."""
    blocks, width = tracks.shape[0], tracks.shape[1] // 2
    flat, zero = tracks.reshape(tracks.size), join(splat(0.0), splat(0.0))
    for lag in range(0, width, LANES):
        before, here = zero, get(flat, lag)
        for block in range(blocks):
            after = get(flat, (block + 1) * width + lag) if block + 1 < blocks else zero
            put(flat, block * width + lag, here + (before + after) * _NEIGHBOUR)
            before, here = here, after


@inline
def _power_by_lag(tracks: Split) -> Float32:
    powers = scratch(tracks.shape[1] // 2)
    powers[:] = 0.0
    for block in range(tracks.shape[0]):
        row = tracks[block]
        for i in range(0, powers.size, LANES):
            store(powers, i, load(powers, i) + power(get(row, i)))
    return powers


@kernel
def alias_distance(cross: Split, first: Split, second: Split) -> int:
    """How far off lies the last rival to the peak at lag zero; 0 if there is none.

    A rival is about as strong and explained by the source's own periodicity, or much stronger.
    """
    both, own, far = _power_by_lag(cross), _power_by_lag(first), _power_by_lag(second)
    zero, distance = both.size // 2, 0
    for side in (-1, 1):
        apart = False  # from the peak's own lobe
        for i in range(zero, zero + side * zero, side):
            apart |= both[i] < 0.5 * both[zero]
            repeats = own[i] > _REPEATS * own[zero] and far[i] > _REPEATS * far[zero]
            if apart and both[i] > _ALIAS * both[zero] and (repeats or both[i] > 1.5 * both[zero]):
                distance = max(distance, abs(i - zero))
    return distance


@inline
def _relative_power(cross: Split, own: Split, far: Split, lag: int) -> tuple[float, float]:
    """Two estimates of the power of a path at `lag`, relative to the strongest.

    The first is for the opposite link. The second is for either link, and the source's own
    autocorrelation (pitch, a cyclic prefix, sidelobes) cancels in it.
    """
    zero = cross.shape[1] // 4
    opposite = opposite_scale = either = either_scale = 0.0
    for block in range(cross.shape[0]):
        peak = element(cross[block], zero).real
        own_power, far_power = element(own[block], zero).real, element(far[block], zero).real
        direct, mirrored = element(cross[block], zero + lag), element(cross[block], zero - lag)
        own_echo, far_echo = element(own[block], zero + lag), element(far[block], zero + lag)
        opposite += (mirrored * far_echo).real
        opposite_scale += peak * far_power
        first = direct * far_power - far_echo * peak
        second = own_echo * peak - mirrored.conjugate() * own_power
        either += (first * second.conjugate()).real
        either_scale += peak * peak * own_power * far_power
    return opposite / opposite_scale, either / either_scale


@kernel
def earliest_lead(cross: Split, own: Split, far: Split, side: int) -> float:
    """The lag, in `cross`, of a link's first path; 0 if its strongest is its first.

    `own` and `far` are the autocorrelations of this link and the opposite one. `side` is -1 for
    the other link and +1 for the reference.
    """
    width = cross.shape[1] // 2
    zero = width // 2
    matches, squares = scratch(width), scratch(width)
    matches[:] = 0.0
    squares[:] = 0.0
    scale = 0.0
    for block in range(cross.shape[0]):
        row, auto = cross[block], own[block]
        scale += element(row, zero).real * element(auto, zero).real
        for i in range(0, width, LANES):
            product = get(row, i) * conj(get(auto, i))
            store(matches, i, load(matches, i) + product.real)
            store(squares, i, load(squares, i) + power(product))
    if not scale > 0:
        return 0.0
    deviations = _DEVIATIONS * (1 + 1 / cross.shape[0])  # a sum of few products has long tails
    threshold = math.hypot(_WEAKEST, deviations * math.sqrt(quantile(squares, 0.5)) / scale)
    lead = strongest = 0.0
    for distance in range(2, zero - 1):
        i = zero + side * distance
        before, here, after = np.float64(matches[i - 1]), matches[i], matches[i + 1]
        if here <= before or here < after or here < threshold * scale:
            continue
        opposite, either = _relative_power(cross, own, far, side * distance)
        if either > threshold and here / scale > 0.3 * opposite and here > 0.4 * strongest:
            strongest = max(strongest, here)
            lead = side * distance + 0.5 * (before - after) / (before - 2 * here + after)
    return lead
