"""Rayleigh fading: filtered noise at widely spaced knots, with straight lines between them.

The noise is addressed by position and the filter is finite, so any stretch of a tap's gain can be
made without the stretch before it.
"""

import math
from typing import NamedTuple

from skyfix.kernels.arrays import Float32, scratch
from skyfix.kernels.elementary import exp, ramp
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, join, load, splat, store, total
from skyfix.kernels.noise import BLOCK, Key, gaussian_block

__all__ = [
    "GAUSSIAN",
    "LORENTZIAN",
    "RUN",
    "Doppler",
    "doppler_filter",
    "draw_knots",
    "fade",
    "knot_span",
]

GAUSSIAN, LORENTZIAN = 0, 1

RUN = 2 * LANES
"""Knots lie a multiple of this apart, or closer than this."""

_LONGEST_STRIDE = 2.0**52  # stands for a tap that never changes


class Doppler(NamedTuple):
    stride: int  # samples between knots
    sparse: bool  # whether one noise sample serves sixteen knots; else each has its own
    weights: Float32


@kernel
def doppler_filter(spread: float, spectrum: int) -> Doppler:
    """The filter that makes knots of unit power from white noise. `spread` is in cycles a sample.

    Its response is the square root of the Doppler spectrum. With 64 knots in 1 / spread, linear
    interpolation of a Gaussian tap errs by -68 dB. The rough Lorentzian process gets twice as many.
    """
    gaussian = spectrum == GAUSSIAN
    density = 64 if gaussian else 128
    spread = max(spread, 1 / (density * _LONGEST_STRIDE))
    ideal = int(1 / (density * spread))
    stride = ideal - ideal % RUN if ideal >= RUN else max(ideal, 1)
    step, sparse = math.pi * spread * stride, gaussian and ideal > 0
    # Both responses are cut where they have fallen by 60 dB or more.
    half = LANES * math.ceil(math.pi * (0.9 if gaussian else 1.1) / (step * LANES))
    weights, energy = scratch(2 * half), splat(0.0)
    for i in range(0, weights.size, LANES):
        times = ((i + LANES - half) - ramp() if sparse else ramp() + (i - half * gaussian)) * step
        weight = exp(-times * times if gaussian else -times)
        store(weights, i, weight)
        energy += weight * weight
    # Between two knots the power dips a little; make its mean over time exact.
    alike = math.exp(-0.5 * step * step if gaussian else -step)
    power = total(energy) * (1 - (1 - alike) * (1 - (1 / stride) ** 2) / 3)
    scale = math.sqrt((LANES if sparse else 1) / power)
    for i in range(0, weights.size, LANES):
        store(weights, i, load(weights, i) * scale)
    return Doppler(stride, sparse, weights)


@inline
def knot_span(stride: int, start: int, count: int) -> tuple[int, int]:
    """The first of the knots that these samples need, and how many, both in whole lanes."""
    first = start // stride // LANES * LANES
    knots = (start + count - 1) // stride + 2 - first
    return first, knots + -knots % LANES


@kernel
def draw_knots(key: Key, doppler: Doppler, first: int, real: Float32, imag: Float32) -> None:
    """Write the filtered noise from knot `first`, as many as `knot_span` gave."""
    weights, share = doppler.weights, LANES if doppler.sparse else 1
    block, skip = divmod(first // share, BLOCK)
    size = skip + (real.size + weights.size) // share
    white_real, white_imag = scratch(size + BLOCK), scratch(size + BLOCK)
    for i in range(0, size, BLOCK):
        a, b = gaussian_block(key, block + i // BLOCK)
        store(white_real, i, a.real)
        store(white_imag, i, a.imag)
        store(white_real, i + LANES, b.real)
        store(white_imag, i + LANES, b.imag)
    for knot in range(0, real.size, LANES):
        knots = join(splat(0.0), splat(0.0))
        if doppler.sparse:
            for i in range(0, weights.size, LANES):
                n, weight = skip + (knot + i) // LANES, load(weights, i)
                knots += join(weight * white_real[n], weight * white_imag[n])
        else:
            for i in range(weights.size):
                n = skip + knot + i
                knots += join(load(white_real, n), load(white_imag, n)) * weights[i]
        store(real, knot, knots.real)
        store(imag, knot, knots.imag)


@kernel
def fade(
    knots_real: Float32,
    knots_imag: Float32,
    stride: int,
    start: int,
    steady: complex,
    scatter: float,
    real: Float32,
    imag: Float32,
) -> None:
    """Write a tap's gain, from `start` samples after the first knot.

    The last 16 floats of `real` and `imag` are spare.
    """
    count = real.size - LANES
    for knot in range(start // stride, (start + count - 1) // stride + 1):
        left = scatter * complex(knots_real[knot], knots_imag[knot])
        right = scatter * complex(knots_real[knot + 1], knots_imag[knot + 1])
        slope, origin = (right - left) * (1 / stride), knot * stride - start
        begin = max(origin, 0)
        base = left + slope * (begin - origin) + steady
        offsets = ramp()
        # A vector that runs past the next knot is overwritten from there.
        for n in range(begin, min(origin + stride, count), LANES):
            store(real, n, offsets * slope.real + base.real)
            store(imag, n, offsets * slope.imag + base.imag)
            offsets += LANES
