"""The HF paper's six channel-state descriptors that come from a pair's own samples (3.2)."""

import math

import numpy as np

from skyfix.kernels.arrays import Complex64, Float32, Split, get, scratch
from skyfix.kernels.elementary import conj, log, summed
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, join, load, splat, total
from skyfix.kernels.spectra import FLOOR, Welch, segment_spectra, sum_power, unit_scale

__all__ = [
    "BANDWIDTH",
    "DESCRIPTORS",
    "FLATNESS",
    "KURTOSIS",
    "OFFSET",
    "SIR",
    "SNR",
    "describe_signal",
    "describe_spectrum",
    "frequency_offset",
]

SNR, OFFSET, BANDWIDTH, FLATNESS, KURTOSIS, SIR = range(6)
DESCRIPTORS = 6

_BANDS = 16
_LINE = 3  # bins each side that hold a carrier
_LEAST = 1e-3  # ratios of powers stop at this


@kernel
def frequency_offset(welch: Welch, reference: Split, other: Split) -> float:
    """How much higher the other signal lies, in cycles a sample, from the cross spectrum's turn."""
    size, segments = welch.plan.size, welch.starts.size
    turn = join(splat(0.0), splat(0.0))
    for k in range(0, size, LANES):
        before = get(reference, k) * conj(get(other, k))
        for i in range(k + size, segments * size, size):
            after = get(reference, i) * conj(get(other, i))
            turn += before * conj(after)
            before = after
    hop, whole = max(welch.starts[-1], 1) / max(segments - 1, 1), summed(turn)
    return math.atan2(whole.imag, whole.real) / (2 * math.pi * hop)


@inline
def _flatness(powers: Float32, whole: float) -> float:
    logs = splat(0.0)
    for k in range(0, powers.size, LANES):
        logs += log(load(powers, k) * (powers.size / whole) + FLOOR)
    return math.exp(total(logs) / powers.size)


@kernel
def describe_spectrum(powers: Float32, share: float, out: Float32) -> None:
    """Add `share` of one receiver's SNR and SIR in dB, bandwidth in cycles a sample, and flatness.

    The noise is the level that a quarter of the band lies below. The strongest line counts as a
    carrier, not as signal. The SIR takes the strongest sixteenth of the band as the interferer.
    """
    size, width = powers.size, powers.size // _BANDS
    bands = np.zeros(_BANDS)
    for k in range(0, size, LANES):
        bands[k // width] += total(load(powers, k))
    whole, strongest = max(bands.sum(), 1e-30), bands.argmax()
    out[FLATNESS] += share * _flatness(powers, whole)
    out[SIR] += share * 10 * math.log10(max(whole / max(bands[strongest], 1e-30) - 1, _LEAST))
    line = strongest * width + powers[strongest * width : (strongest + 1) * width].argmax()
    beside = 0.5 * (powers[(line - _LINE - 1) % size] + powers[(line + _LINE + 1) % size])
    for k in range(line - _LINE, line + _LINE + 1):
        bands[k % size // width] -= max(powers[k % size] - beside, 0.0)
    noise = whole * FLOOR
    for level in bands:
        below = 0
        for other in bands:
            below += int(other < level)
        noise = max(noise, level) if below < _BANDS // 4 else noise
    signal = mean = square = 0.0
    for band in range(_BANDS):
        excess, frequency = max(bands[band] - noise, 0.0), ((band + 0.5) / _BANDS + 0.5) % 1 - 0.5
        signal = signal + excess
        mean = mean + excess * frequency
        square = square + excess * frequency**2
    signal = max(signal, _LEAST * _BANDS * noise)
    out[SNR] += share * 10 * math.log10(signal / (_BANDS * noise))
    # A flat band's width is the root of 12 times its RMS width.
    out[BANDWIDTH] += share * math.sqrt(
        12 * max(square / signal - (mean / signal) ** 2, 0.0) + _BANDS**-2.0
    )


@kernel
def describe_signal(welch: Welch, iq: Complex64, out: Float32) -> None:
    """The same, from one signal's samples."""
    spectra, powers = scratch(2 * welch.plan.size * welch.starts.size), scratch(welch.plan.size)
    segment_spectra(welch, iq, 0, spectra, unit_scale(iq))
    sum_power(spectra, powers)
    describe_spectrum(powers, 1.0, out)
