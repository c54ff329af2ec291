"""One tap of the delay line: a fractional delay, times a fading gain."""

import math

from skyfix.kernels.arrays import Complex64, Float32, Records, copy_padded, scratch
from skyfix.kernels.fading import Doppler, draw_knots, fade, knot_span
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, Lanes, join, load, splat, unzip
from skyfix.kernels.paths import TILE, Envelope, Transit, add_under, delay_of, envelope_at, key_of
from skyfix.kernels.sinc import WIDTH, fill_sinc

__all__ = ["GROUP", "add_tap"]

GROUP = 4 * LANES
"""Samples filtered together, to keep eight sums in flight."""


@inline
def _add(
    envelope: Envelope, delayed: Lanes, real: Float32, imag: Float32, n: int, out: Complex64
) -> Envelope:
    return add_under(envelope, delayed * join(load(real, n), load(imag, n)), out, n)


@inline
def _add_filtered(
    envelope: Envelope,
    window: Float32,
    weights: Float32,
    width: int,
    real: Float32,
    imag: Float32,
    out: Complex64,
) -> None:
    """Add gain times filtered signal. The parts of `window` alternate."""
    for n in range(0, out.size, GROUP):
        a = b = c = d = e = f = g = h = splat(0.0)
        # Weights eight apart meet the same vectors of samples, so this order shares the loads.
        for phase in range(LANES // 2):
            for turn in range(2 * width // LANES):
                weight = weights[phase + turn * LANES // 2]
                i = 2 * (n + phase) + turn * LANES
                a += load(window, i) * weight
                b += load(window, i + LANES) * weight
                c += load(window, i + 2 * LANES) * weight
                d += load(window, i + 3 * LANES) * weight
                e += load(window, i + 4 * LANES) * weight
                f += load(window, i + 5 * LANES) * weight
                g += load(window, i + 6 * LANES) * weight
                h += load(window, i + 7 * LANES) * weight
        envelope = _add(envelope, unzip(a, b), real, imag, n, out)
        envelope = _add(envelope, unzip(c, d), real, imag, n + LANES, out)
        envelope = _add(envelope, unzip(e, f), real, imag, n + 2 * LANES, out)
        envelope = _add(envelope, unzip(g, h), real, imag, n + 3 * LANES, out)


@kernel
def add_tap(transit: Transit, path: Records, index: int, doppler: Doppler) -> None:
    """Add what arrives in one of a path's delay bins."""
    first, knots = knot_span(doppler.stride, transit.start, transit.out.size)
    knots_real, knots_imag = scratch(knots), scratch(knots)
    draw_knots(key_of(transit, path, index), doppler, first, knots_real, knots_imag)
    scatter = path["scatter"] * transit.bins[path["first_bin"] + index, 1]
    width = LANES if 2 * transit.sent.half <= LANES else WIDTH
    padded, weights, filled = scratch(2 * (TILE + WIDTH)), scratch(width), math.nan
    gains_real, gains_imag = scratch(TILE + LANES), scratch(TILE + LANES)
    for tile in range(0, transit.out.size, TILE):
        out = transit.out[tile : tile + TILE]
        real, imag = gains_real[: out.size + LANES], gains_imag[: out.size + LANES]
        start = transit.start + tile - first * doppler.stride
        fade(knots_real, knots_imag, doppler.stride, start, path["steady"], scatter, real, imag)
        envelope = envelope_at(path, transit.age + tile)
        delay = delay_of(transit, path, index, tile)
        lag = math.ceil(delay)
        begin = 2 * (transit.lead + tile - lag - (0 if lag == delay else width // 2 - 1))
        window = transit.source[begin : begin + 2 * (out.size + width)]
        if begin < 0 or window.size < 2 * (out.size + width):
            window = padded[: 2 * (out.size + width)]
            copy_padded(transit.source, begin, window)
        if lag == delay:
            for n in range(0, out.size, LANES):
                envelope = _add(
                    envelope,
                    unzip(load(window, 2 * n), load(window, 2 * n + LANES)),
                    real,
                    imag,
                    n,
                    out,
                )
            continue
        if delay != filled:
            filled = delay
            fill_sinc(width // 2 - 1 + lag - delay, transit.sent.half, 1.0, weights)
        if width == LANES:  # a constant width lets the loops unroll
            _add_filtered(envelope, window, weights, LANES, real, imag, out)
        else:
            _add_filtered(envelope, window, weights, WIDTH, real, imag, out)
