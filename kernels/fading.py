"""Rayleigh and Rician fading: filtered noise at a low rate, interpolated and Doppler-shifted.

The noise is addressed by position and the filter is finite, so any stretch of a tap's gain can be
made without the stretch before it.
"""

import math

import numpy as np

from skyfix.kernels.arrays import Float32, Records, scratch
from skyfix.kernels.elementary import phasor_ramp, ramp
from skyfix.kernels.jit import kernel
from skyfix.kernels.lanes import LANES, join, load, splat, store
from skyfix.kernels.noise import BLOCK, Key, gaussian_block

__all__ = ["GAUSSIAN", "LORENTZIAN", "TAP", "doppler_filter", "fade"]

GAUSSIAN, LORENTZIAN = 0, 1

TAP = np.dtype(
    [
        ("delay", np.float64),  # samples
        ("steady", np.complex128),  # the gain's unfading part
        ("scatter", np.float64),  # RMS amplitude of its fading part
        ("spread", np.float64),  # cycles a sample: two sigma, or the Lorentzian's full half-power
        ("shift", np.float64),  # cycles a sample
        ("spectrum", np.int64),
    ]
)

_LONGEST_STRIDE = 2.0**52  # stands for a tap that never changes


@kernel
def doppler_filter(tap: Records) -> tuple[int, Float32]:
    """The samples between a tap's knots, and the filter that makes the knots from white noise.

    Its response is the square root of the Doppler spectrum. With 64 knots in 1 / spread, linear
    interpolation of a Gaussian tap errs by -68 dB. The rough Lorentzian process gets twice as many.
    """
    gaussian = tap["spectrum"] == GAUSSIAN
    density = 64 if gaussian else 128
    spread = max(tap["spread"], 1 / (density * _LONGEST_STRIDE))
    stride = max(int(1 / (density * spread)), 1)
    step = spread * stride
    # Both responses are cut where they have fallen by 60 dB or more.
    half = math.ceil((0.9 if gaussian else 1.1) / step)
    weights = np.empty(2 * half + 1, np.float32)
    energy = overlap = previous = 0.0
    for i in range(weights.size):
        exponent = (math.pi * step * (i - half)) ** 2 if gaussian else math.pi * step * i
        weight = math.exp(-exponent)
        weights[i] = weight
        energy += weight * weight
        overlap += weight * previous
        previous = weight
    # Between two knots the power dips a little; make its mean over time exact.
    mean_power = energy - (energy - overlap) * (1 - (1 / stride) ** 2) / 3
    for i in range(weights.size):
        weights[i] *= tap["scatter"] / math.sqrt(mean_power)
    return stride, weights


@kernel
def _knots(key: Key, weights: Float32, first: int, count: int) -> tuple[Float32, Float32]:
    """Real and imaginary parts of the filtered noise, from knot `first`."""
    skip = first % BLOCK
    padded = count + -count % LANES
    blocks = (skip + padded + weights.size) // BLOCK + 1
    real, imag = scratch(blocks * BLOCK), scratch(blocks * BLOCK)
    for block in range(blocks):
        a, b = gaussian_block(key, first // BLOCK + block)
        store(real, block * BLOCK, a.real)
        store(imag, block * BLOCK, a.imag)
        store(real, block * BLOCK + LANES, b.real)
        store(imag, block * BLOCK + LANES, b.imag)
    for knot in range(0, padded, LANES):
        knots = join(splat(0.0), splat(0.0))
        for i in range(weights.size):
            knots += join(load(real, skip + knot + i), load(imag, skip + knot + i)) * weights[i]
        store(real, knot, knots.real)  # in place: later knots read only later noise
        store(imag, knot, knots.imag)
    return real, imag


@kernel
def fade(
    key: Key, tap: Records, stride: int, weights: Float32, start: int, real: Float32, imag: Float32
) -> None:
    """Write a tap's gain from sample `start`. The last 16 floats of `real` and `imag` are spare."""
    count = real.size - LANES
    first, last = start // stride, (start + count - 1) // stride
    knots_real, knots_imag = _knots(key, weights, first, last - first + 2)
    for knot in range(last - first + 1):
        left = complex(knots_real[knot], knots_imag[knot])
        slope = (complex(knots_real[knot + 1], knots_imag[knot + 1]) - left) * (1 / stride)
        origin = (first + knot) * stride - start
        begin = max(origin, 0)
        base = left + slope * (begin - origin) + tap["steady"]
        offsets = ramp()
        # A vector that runs past the next knot is overwritten from there.
        for n in range(begin, min(origin + stride, count), LANES):
            store(real, n, offsets * slope.real + base.real)
            store(imag, n, offsets * slope.imag + base.imag)
            offsets += LANES
    if tap["shift"] != 0.0:
        turn, advance = phasor_ramp(tap["shift"] * start, tap["shift"])
        for n in range(0, count, LANES):
            gain = join(load(real, n), load(imag, n)) * turn
            store(real, n, gain.real)
            store(imag, n, gain.imag)
            turn *= advance
