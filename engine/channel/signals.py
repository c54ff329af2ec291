"""Endless signals, of which any stretch can be made alone.

Every stage is a function of the sample number. So a signal of any length needs constant memory, and
where it is cut into chunks changes no bit of it.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skyfix.kernels.arrays import Complex64, Float64
from skyfix.kernels.fir import convolve
from skyfix.kernels.resample import resample, sinc_table
from skyfix.kernels.sinc import WIDTH
from skyfix.kernels.sources import mix

__all__ = [
    "Signal",
    "Stretch",
    "aligned",
    "band_pass",
    "filtered",
    "held",
    "in_blocks",
    "joined",
    "mapped",
    "read",
    "resampled",
    "shifted",
]


class Stretch(NamedTuple):
    """Rows of samples, (row, time), and the number of the first."""

    start: int
    iq: Complex64


Signal = Callable[[int, int], Stretch]
"""From a first sample and a count to a stretch, which is right only in that range.

Where the stretch does not cover the range, the signal is zero.
"""

_UNIT = 64  # kernels work in whole groups of this many samples
_STOP_DB = 60.0
_MOST_WEIGHTS = 16_385


def aligned(start: int, count: int, unit: int = _UNIT) -> tuple[int, int]:
    """A range widened to start on a multiple of `unit`, and to end on a whole group."""
    first = start - start % unit
    return first, start + count - first + -(start + count) % _UNIT


def read(signal: Signal, start: int, count: int) -> Complex64:
    """Exactly these samples, (row, time)."""
    first, iq = signal(start, count)
    skip = start - first
    if skip >= 0 and skip + count <= iq.shape[1]:
        return iq[:, skip : skip + count]
    out = np.zeros((len(iq), count), np.complex64)
    known = iq[:, max(skip, 0) : max(skip + count, 0)]
    out[:, max(-skip, 0) :][:, : known.shape[1]] = known
    return out


def held(iq: Complex64, first: int = 0) -> Signal:
    """A contiguous array, with zeros before and after it."""
    return lambda start, count: Stretch(first, iq)


def mapped(make: Callable[[int, int], ArrayLike]) -> Signal:
    """A signal from a function that returns exactly the samples asked for."""
    return lambda start, count: Stretch(
        start, np.ascontiguousarray(make(start, count), np.complex64)
    )


def joined(part_of: Callable[[int], Signal], size: int) -> Signal:
    """A signal that is `part_of(k)` from sample `k size` up to the next part."""

    def make(start: int, count: int) -> Complex64:
        end, pieces = start + count, []
        for index in range(start // size, (end - 1) // size + 1):
            first = max(start, index * size)
            pieces.append(read(part_of(index), first, min(end, (index + 1) * size) - first))
        return np.concatenate(pieces, axis=1)

    return mapped(make)


def in_blocks(block_of: Callable[[int], ArrayLike], size: int) -> Signal:
    """A signal from its numbered blocks, each (row, `size`)."""
    return joined(lambda k: held(np.ascontiguousarray(block_of(k), np.complex64), k * size), size)


def band_pass(low: float, high: float, transition: float) -> Complex64:
    """A filter that is 6 dB down at two frequencies, and 60 dB down half a `transition` outside.

    All are in cycles a sample.
    """
    taps = min(2 * math.ceil((_STOP_DB - 7.95) / (28.72 * transition)) + 1, _MOST_WEIGHTS)
    times = np.arange(taps) - taps // 2
    low_pass = (
        (high - low) * np.sinc((high - low) * times) * np.kaiser(taps, 0.1102 * (_STOP_DB - 8.7))
    )
    return (low_pass * np.exp(1j * np.pi * (low + high) * times)).astype(np.complex64)


def filtered(signal: Signal, response: Complex64) -> Signal:
    """Convolved with a response whose middle weight is at no delay."""
    middle = response.size // 2

    def make(start: int, count: int) -> Stretch:
        source = signal(start + middle + 1 - response.size, count + response.size - 1)
        first, size = aligned(start, count)
        out = np.empty((len(source.iq), size), np.complex64)
        convolve(source.iq, first + middle - source.start, response, out)
        return Stretch(first, out)

    return make


def shifted(signal: Signal, shifts: Float64) -> Signal:
    """Each row moved in frequency, by its own cycles a sample."""

    def make(start: int, count: int) -> Stretch:
        first, size = aligned(start, count)
        iq = np.ascontiguousarray(read(signal, first, size))
        out = np.empty_like(iq)
        mix(shifts, first, iq, out)
        return Stretch(first, out)

    return make


_table = lru_cache(maxsize=8)(sinc_table)


def resampled(signal: Signal, steps: Float64, offsets: Float64, cutoff: float = 1.0) -> Signal:
    """Each row read at `offset + step n`, keeping the share `cutoff` of its band."""
    margin = math.ceil(WIDTH / cutoff / 2) + 10

    def make(start: int, count: int) -> Complex64:
        positions = np.outer(steps, np.arange(start, start + count)) + offsets[:, np.newaxis]
        positions = np.rint(positions * 2**20) / 2**20  # so that subtracting `first` is exact
        begin = math.floor(positions[:, 0].min()) - margin
        first, iq = signal(begin, math.ceil(positions[:, -1].max()) + margin - begin)
        out = np.empty((len(iq), count), np.complex64)
        for row, own in enumerate(positions - first):
            resample(iq[row], own, _table(cutoff), out[row])
        return out

    return mapped(make)
