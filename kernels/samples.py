"""A corpus's samples (the HF paper's 5.1), each in one pass that stays in the cache."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skyfix.kernels.arrays import Complex64, Float32, Float64, Int64, Records, scratch
from skyfix.kernels.delay_line import receive
from skyfix.kernels.descriptors import KURTOSIS, OFFSET, describe_spectrum, frequency_offset
from skyfix.kernels.elementary import phasor_ramp, power
from skyfix.kernels.gcc import write_maps
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, load, splat, store, total, unzip
from skyfix.kernels.noise import WHITE, add_noise
from skyfix.kernels.paths import Sent
from skyfix.kernels.sinc import fill_sinc
from skyfix.kernels.sources import Programme, draw_programme, mix
from skyfix.kernels.spectra import Welch, add_cross, segment_spectra, sum_power

__all__ = ["MOST_JITTER", "SLACK", "Features", "Links", "finish_samples", "simulate_samples"]

MOST_JITTER = 32
SLACK = 64
"""Samples that a raw signal has beyond a sample's, for the jitter and the filter."""

_TAPS = 9
_SMALLEST_HALF = 2.0**-14


class Features(NamedTuple):
    """What to make of each sample's two signals, and the arrays that take it."""

    welch: Welch
    weightings: Int64
    samples: int
    augmentation: (
        Float64  # (sample, receiver, 3): jitter, cycles a sample, and cutoff or 0 for none
    )
    gcc: Float32  # (sample, weighting, lag)
    csi: Float32  # (sample, descriptor), zeros at first
    halves: NDArray[np.uint16]  # (sample, receiver, 2 time): float16's bits; or no samples


class Links(NamedTuple):
    """Two links for each sample, as `receive` takes them, and what their receivers add."""

    paths: Records
    bins: Float64
    sent: Sent
    keys: Int64
    offsets: Float64  # cycles a sample; or empty
    noise: Float64  # RMS


@kernel
def _augment(raw: Complex64, jitter: int, shift: float, cutoff: float, samples: int) -> None:
    """Start later, filter and mistune, in place."""
    weights, parts = scratch(LANES), raw.view(np.float32)
    fill_sinc(_TAPS // 2, _TAPS // 2 + 1, cutoff, weights)
    turn, advance = phasor_ramp(0.0, shift)
    for n in range(0, samples, LANES):
        first = second = splat(0.0)
        for tap in range(_TAPS):
            first += load(parts, 2 * (n + jitter + tap)) * weights[tap]
            second += load(parts, 2 * (n + jitter + tap) + LANES) * weights[tap]
        store(raw, n, unzip(first, second) * turn)
        turn *= advance


@kernel
def _moments(raw: Complex64, samples: int) -> tuple[float, float]:
    """The mean power, and the kurtosis. The rest of the last lanes is cleared."""
    raw[samples : samples + LANES] = 0
    squares = fourths = splat(0.0)
    for n in range(0, samples, LANES):
        square = power(load(raw, n))
        squares, fourths = squares + square, fourths + square * square
    mean = max(total(squares) / samples, 1e-30)
    return mean, total(fourths) / (samples * mean * mean)


@kernel
def _to_halves(values: Float32, scale: float, out: NDArray[np.uint16]) -> None:
    """Scale and round to float16, which Numba lacks. What is too small to be normal becomes 0."""
    for i in range(out.size):
        value = np.float32(values[i] * np.float32(scale))
        bits = np.uint32(value.view(np.uint32))
        size = np.uint32(bits & np.uint32(0x7FFFFFFF))
        half = np.uint32(np.uint32(size + np.uint32(0xC8001000)) >> np.uint32(13))  # rebias, round
        sign = np.uint32(bits >> np.uint32(16)) & np.uint32(0x8000)
        out[i] = (half | sign) if abs(value) >= np.float32(_SMALLEST_HALF) else np.uint32(0)


@inline
def _finish(
    features: Features, index: int, raw: Complex64, spectra: Float32, sums: Float32
) -> None:
    welch, samples, csi = features.welch, features.samples, features.csi[index]
    size, stored = welch.plan.size, spectra.size // 2
    for receiver in range(2):
        signal, own = raw[receiver], spectra[receiver * stored : (receiver + 1) * stored]
        jitter, shift, cutoff = features.augmentation[index, receiver]
        if cutoff:
            _augment(signal, int(jitter), shift, cutoff, samples)
        mean, kurtosis = _moments(signal, samples)
        csi[KURTOSIS] += 0.5 * kurtosis
        if features.halves.size:
            _to_halves(
                signal.view(np.float32), 1 / math.sqrt(mean), features.halves[index, receiver]
            )
        segment_spectra(welch, signal[:samples], 0, own, 1 / math.sqrt(mean))
        sum_power(own, sums[receiver * size : (receiver + 1) * size])
        describe_spectrum(sums[receiver * size : (receiver + 1) * size], 0.5, csi)
    cross = sums[2 * size :]
    cross[:] = 0.0
    add_cross(spectra[:stored], spectra[stored:], cross)
    csi[OFFSET] = frequency_offset(welch, spectra[:stored], spectra[stored:])
    write_maps(
        welch, features.weightings, cross, sums[:size], sums[size : 2 * size], features.gcc[index]
    )


@inline
def _room(welch: Welch) -> tuple[Float32, Float32]:
    return scratch(4 * welch.plan.size * welch.starts.size), scratch(4 * welch.plan.size)


@kernel
def finish_samples(features: Features, raw: Complex64) -> None:
    """Make samples of signals (sample, receiver, time and slack), which are spoilt."""
    spectra, sums = _room(features.welch)
    for index in range(raw.shape[0]):
        _finish(features, index, raw[index], spectra, sums)


@kernel
def simulate_samples(
    features: Features,
    programme: Programme,
    knees: Float64,
    trials: Int64,
    span: tuple[int, int],
    links: Links,
    length: int,
) -> None:
    """Draw each programme over the range `span`, send it down its links, and make the sample."""
    spectra, sums = _room(features.welch)
    source = scratch(2 * span[1]).view(np.complex64).reshape(1, -1)
    raw = scratch(4 * length).view(np.complex64).reshape(2, -1)
    for index in range(trials.size):
        own, pair = slice(index, index + 1), slice(2 * index, 2 * index + 2)
        seed, keys = programme.seed, links.keys[pair]
        draw_programme(programme, knees[own], trials[own], span[0], source)
        receive(source, span[0], links.paths[pair], links.bins, 0, links.sent, seed, keys, 0, raw)
        if links.offsets.size:
            mix(links.offsets[pair], 0, raw, raw)
        add_noise(seed, keys, WHITE, links.noise[pair], 0, raw)
        _finish(features, index, raw, spectra, sums)
