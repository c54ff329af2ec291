"""Many taps within a few samples, as one filter whose weights fade.

Gains are straight between knots, so the sum of the taps' filters is too. It is formed once a knot,
and the signal is filtered once, however many taps there are.
"""

import math

import numpy as np

from skyfix.kernels.arrays import Float32, Records, scratch
from skyfix.kernels.fading import RUN, Doppler, draw_knots, knot_span
from skyfix.kernels.fir import filter_real_run, filter_run, split_window
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, load, splat, store
from skyfix.kernels.paths import TILE, Transit, add_under, delay_of, envelope_at, key_of
from skyfix.kernels.sinc import fill_sinc

__all__ = ["add_dense_taps", "is_dense"]

_TAP_COST = 10  # a tap on its own costs as much as this many weights of the joint filter


@inline
def _longest(transit: Transit, path: Records) -> int:
    """The most weights that the joint filter can need."""
    first = path["first_bin"]
    span = transit.bins[first + path["bins"] - 1, 0] - transit.bins[first, 0]
    return int(path["scale"] * span) + 2 * transit.sent.half + 2


@inline
def is_dense(transit: Transit, path: Records, doppler: Doppler) -> bool:
    """Whether one filter is the faster way."""
    short = _longest(transit, path) < _TAP_COST * path["bins"]
    return short and path["bins"] > 1 and doppler.stride >= RUN


@inline
def _fill_sincs(transit: Transit, path: Records, tile: int, sincs: Float32) -> tuple[int, int]:
    """Write each tap's filter, all on one window. Return its first weight's lag, and its length."""
    bins, half = path["bins"], transit.sent.half
    lag, row = math.floor(delay_of(transit, path, bins - 1, tile)) + half, sincs.size // bins
    for index in range(bins):
        sinc = sincs[index * row : (index + 1) * row]
        fill_sinc(lag - delay_of(transit, path, index, tile), half, 1.0, sinc)
        amplitude = path["scatter"] * transit.bins[path["first_bin"] + index, 1]
        for i in range(0, row, LANES):
            store(sinc, i, load(sinc, i) * amplitude)
    return lag, lag - math.ceil(delay_of(transit, path, 0, tile)) + half + 1


@inline
def _advance(sincs: Float32, gains: Float32, knot: int, ends: Float32, weights: Float32) -> None:
    """Make `ends` the joint filter at a knot, and `weights` the way there from what it was."""
    row = ends.size // 2
    bins = sincs.size // row
    knots = gains.size // (2 * bins)
    for i in range(0, row, LANES):
        real = imag = splat(0.0)
        for index in range(bins):
            sinc, place = load(sincs, index * row + i), np.uint64(2 * index * knots + knot)
            real += sinc * gains[place]
            imag += sinc * gains[place + np.uint64(knots)]
        for part, value in ((i, real), (row + i, imag)):
            store(weights, part, load(ends, part))
            store(weights, 2 * row + part, value - load(ends, part))
            store(ends, part, value)


@kernel
def add_dense_taps(transit: Transit, path: Records, doppler: Doppler) -> None:
    """Add what arrives in all of a path's delay bins."""
    stride, longest = doppler.stride, _longest(transit, path)
    first, knots = knot_span(stride, transit.start, transit.out.size)
    gains = scratch(2 * path["bins"] * knots)
    for index in range(path["bins"]):
        own = gains[2 * index * knots : 2 * (index + 1) * knots]
        draw_knots(key_of(transit, path, index), doppler, first, own[:knots], own[knots:])
    row = longest + -longest % LANES
    sincs, ends, weights = scratch(path["bins"] * row), scratch(2 * row), scratch(4 * row)
    spare, real, imag = scratch(2 * (TILE + row)), scratch(TILE + row), scratch(TILE + row)
    ends[:] = 0.0
    lag, taps, step = 0, 0, 1 / stride
    for tile in range(0, transit.out.size, TILE):
        if tile == 0 or path["drift"]:
            lag, taps = _fill_sincs(transit, path, tile, sincs)
        out = transit.out[tile : tile + TILE]
        size = out.size + row
        split_window(transit.source, transit.lead + tile - lag, spare, real[:size], imag[:size])
        knot, place = divmod(transit.start + tile - first * stride, stride)
        _advance(sincs, gains, knot, ends, weights)
        envelope = envelope_at(path, transit.age + tile)
        for n in range(0, out.size, RUN):
            if n == 0 or place == 0:
                knot += 1
                _advance(sincs, gains, knot, ends, weights)
            if transit.sent.is_real:
                early, late = filter_real_run(real, n, weights, taps, place * step, step)
            else:
                early, late = filter_run(real, imag, n, weights, taps, place * step, step)
            envelope = add_under(add_under(envelope, early, out, n), late, out, n + LANES)
            place = place + RUN if place + RUN < stride else 0
