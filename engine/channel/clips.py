"""A user's own recording, read a stretch at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyfix.channel.signals import Signal, Stretch, band_pass, filtered, mapped
from skyfix.checks import as_sample_rate, numeric
from skyfix.errors import InputError
from skyfix.kernels.arrays import Complex64, Int64, magnitude_scale

__all__ = ["Clip", "analytic"]

_CHUNK = 1 << 18
_LOWEST_AUDIO_HZ = 100.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Clip:
    """Audio or I/Q, from `skyfix.open_signal` or `Clip.of`.

    `fetch` takes a first sample and a count, both within the clip's `size`.
    """

    name: str
    size: int
    sample_rate_hz: float
    is_audio: bool
    fetch: Callable[[int, int], NDArray[Any]]

    def __post_init__(self) -> None:
        as_sample_rate(self.sample_rate_hz)
        if self.size < 1:
            raise InputError(f"{self.name} holds no samples")

    @staticmethod
    def of(samples: ArrayLike, *, sample_rate_hz: float, name: str = "samples") -> "Clip":
        """A clip of an array: audio if it is real, and I/Q if it is complex."""
        array = numeric("samples", samples, real=False)
        if array.ndim != 1:
            raise InputError(f"samples has shape {array.shape}; expected (time,)")
        return Clip(
            name=name,
            size=array.size,
            sample_rate_hz=sample_rate_hz,
            is_audio=array.dtype.kind != "c",
            fetch=lambda start, count: array[start : start + count],
        )

    def _checked(self, start: int, count: int) -> Complex64:
        with np.errstate(over="ignore"):
            iq = np.array(self.fetch(start, count), np.complex64)
        if not math.isfinite(magnitude_scale(iq.view(np.float32))):
            place = start + np.argmin(np.abs(iq) < 1e36)
            raise InputError(f"{self.name}: sample {place} is not a finite number")
        return iq

    @cached_property
    def power(self) -> float:
        """The mean square of all the samples."""
        starts = range(0, self.size, _CHUNK)
        parts = (self._checked(n, min(_CHUNK, self.size - n)).view(np.float32) for n in starts)
        return sum(np.einsum("i,i", part, part, dtype=np.float64) for part in parts) / self.size

    def once(self) -> Signal:
        """One row, with zeros before and after the clip."""

        def make(start: int, count: int) -> Stretch:
            first, end = max(start, 0), min(start + count, self.size)
            iq = self._checked(first, end - first) if first < end else np.zeros(1, np.complex64)
            return Stretch(first if first < end else start, iq[np.newaxis])

        return make

    def looped(self, offsets: Int64) -> Signal:
        """A row for each offset, at unit power, in which the clip repeats without end."""
        if not self.power:
            raise InputError(f"{self.name} is silent")

        def row(start: int, count: int) -> Complex64:
            head = self._checked(start, min(count, self.size - start))
            rest = count - head.size
            return (
                np.append(head, np.resize(self._checked(0, min(rest, self.size)), rest))
                if rest
                else head
            )

        scale = self.power**-0.5
        return mapped(
            lambda start, count: [row(int(n), count) * scale for n in (start + offsets) % self.size]
        )


def analytic(audio: Signal, sample_rate_hz: float) -> Signal:
    """The signal of positive frequencies whose real part is the audio. It is right from 100 Hz."""
    transition = min(2 * _LOWEST_AUDIO_HZ / sample_rate_hz, 0.025)
    return filtered(audio, 2 * band_pass(0.0, 0.5, transition))
