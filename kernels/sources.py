"""What transmitters and receivers do to a waveform: programmes and mixing."""

import math
from typing import NamedTuple

from skyfix.kernels.arrays import Complex64, Float64, Int64, Split, get, put, scratch
from skyfix.kernels.elementary import phasor, ramp
from skyfix.kernels.fft import Plan, fft
from skyfix.kernels.jit import kernel
from skyfix.kernels.lanes import LANES, join, load, root, splat, store
from skyfix.kernels.noise import BLOCK, Key, gaussian_block

__all__ = ["Programme", "draw_programme", "mix"]

_OVERLAP = 128  # samples over which one block of a programme fades into the next
_LEAD = 640  # so that a trial of 15,360 samples, delayed by up to 500, lies within one block


class Programme(NamedTuple):
    """A carrier, and analytic Gaussian noise of unit power with one pole at a knee."""

    plan: Plan
    band: tuple[int, int]  # its first bin, and the one after its last
    form: tuple[float, float, float]  # the carrier, and factors on the real and imaginary parts
    seed: int
    stream: int


@kernel
def _draw_block(
    plan: Plan, band: tuple[int, int], knee: float, key: Key, spectrum: Split, spare: Split
) -> None:
    """Write a block of noise whose conjugate has unit power, in positive frequencies only."""
    low, high = band
    level = splat(1 / (knee * (math.atan((high - 0.5) / knee) - math.atan((low - 0.5) / knee))))
    spectrum[:] = 0.0
    for first in range(low - low % BLOCK, high, BLOCK):
        for half, noise in enumerate(gaussian_block(key, first // BLOCK)):
            bins = (ramp() + (first + half * LANES)) / knee
            put(spectrum, first + half * LANES, noise * root(level / (1.0 + bins * bins)))
    for outside in (range(low - low % BLOCK, low), range(high, high + -high % BLOCK)):
        for k in outside:
            spectrum[2 * k - k % LANES] = spectrum[2 * k - k % LANES + LANES] = 0.0
    fft(plan, spectrum, spare, spectrum)


@kernel
def draw_programme(
    programme: Programme, knees: Float64, trials: Int64, start: int, out: Complex64
) -> None:
    """Fill `out` (trial, time), whole lanes, from sample `start`. Each trial has a knee, in bins.

    Independent blocks of the plan's size overlap, so that any stretch can be made alone.
    """
    plan, band, form, seed, stream = programme
    start += _LEAD
    spectrum, spare = scratch(2 * plan.size), scratch(2 * plan.size)
    hop, end = plan.size - _OVERLAP, start + out.shape[1]
    carrier, in_phase, quadrature = form
    for row in range(trials.size):
        signal = out[row]
        for block in range((start - _OVERLAP) // hop, (end - 1) // hop + 1):
            _draw_block(plan, band, knees[row], (seed, trials[row], stream, block), spectrum, spare)
            for n in range(max(start - block * hop, 0), min(end - block * hop, plan.size), LANES):
                value, place = get(spectrum, n), block * hop + n - start
                value = join(value.real * in_phase, value.imag * -quadrature)
                if n < _OVERLAP:
                    rise = phasor((ramp() + (n + 0.5)) * (0.25 / _OVERLAP)).imag
                    store(signal, place, load(signal, place) + value * rise)
                    continue
                if n >= hop:
                    value *= phasor((ramp() + (n - hop + 0.5)) * (0.25 / _OVERLAP)).real
                store(signal, place, join(value.real + carrier, value.imag))


@kernel
def mix(shifts: Float64, start: int, iq: Complex64, out: Complex64) -> None:
    """Shift each row, whole lanes from sample `start`, by its own cycles a sample."""
    for row in range(iq.shape[0]):
        signal, shifted, steps = iq[row], out[row], ramp() * shifts[row]
        for n in range(0, signal.size, LANES):
            turns = shifts[row] * (start + n)
            store(shifted, n, load(signal, n) * phasor(steps + (turns - math.floor(turns))))
