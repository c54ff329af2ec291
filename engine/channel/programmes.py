"""Sources that carry sound: AM, SSB, and a user's recording."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from skyfix.channel.clips import Clip, analytic
from skyfix.channel.paths import Keys, Paths, new_paths, passed, within_band
from skyfix.channel.signals import Signal, Stretch, aligned, mapped, read
from skyfix.channel.transmitter import Takes, Transmitter, at_rate
from skyfix.checks import as_number, choose
from skyfix.draws import Span, Stream, check_span, within
from skyfix.errors import InputError
from skyfix.kernels.arrays import Float64
from skyfix.kernels.fft import plan_fft
from skyfix.kernels.paths import Sent
from skyfix.kernels.sources import Programme, draw_programme

__all__ = ["Am", "Recorded", "Ssb"]

_BLOCK = 16_384
_SIGNS = {"usb": 1.0, "lsb": -1.0}


@dataclass(frozen=True, kw_only=True)
class _Programme(Transmitter):
    band_hz: tuple[float, float]
    knee_hz: Span

    def __post_init__(self) -> None:
        check_span("band_hz", self.band_hz, 1, 1e9)
        if np.shape(self.band_hz) != (2,) or self.band_hz[1] < 1.02 * self.band_hz[0]:
            raise InputError(
                f"band_hz={self.band_hz} must be a range [low, high], 2 % wide or more"
            )
        check_span("knee_hz", self.knee_hz, self.band_hz[1] / 1000, 1e12)

    @property
    def edge_hz(self) -> float:
        return self.band_hz[1]

    def sent(self, rate_hz: float) -> Sent:
        return within_band(self.edge_hz / rate_hz, is_real=not self._form[2])

    @property
    @abstractmethod
    def _form(self) -> tuple[float, float, float]: ...

    def own_rate_hz(self, rate_hz: float) -> float:
        """The rate that it is drawn at: the wanted one, unless that is needlessly high."""
        return rate_hz if rate_hz <= 8 * self.edge_hz else 4 * self.edge_hz

    def programme(self, takes: Takes, own_hz: float) -> tuple[Programme, Float64]:
        """The kernel's settings, and each trial's knee."""
        low, high = (round(edge_hz * _BLOCK / own_hz) for edge_hz in self.band_hz)
        stream = takes.stream(Stream.PROGRAMME)
        knees = within(self.knee_hz, takes.uniform()) * _BLOCK / own_hz
        return Programme(plan_fft(_BLOCK), (low, high), self._form, takes.seed, stream), knees

    def _signal(self, takes: Takes, rate_hz: float) -> Signal:
        own_hz = self.own_rate_hz(rate_hz)
        programme, knees = self.programme(takes, own_hz)

        def make(start: int, count: int) -> Stretch:
            first, size = aligned(start, count)
            out = np.empty((len(knees), size), np.complex64)
            draw_programme(programme, knees, takes.trials, first, out)
            return Stretch(first, out)

        return at_rate(make, own_hz, rate_hz, np.zeros(len(knees)))


@dataclass(frozen=True, kw_only=True)
class Am(_Programme):
    """A unit carrier, modulated to the RMS `depth` by Gaussian noise with one pole at a knee."""

    kind: Literal["am"] = "am"
    band_hz: tuple[float, float] = (100.0, 2500.0)
    knee_hz: Span = (500.0, 2500.0)
    depth: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        as_number("depth", self.depth, above=0, maximum=1)

    @property
    def power(self) -> float:
        return self.depth**2

    @property
    def _form(self) -> tuple[float, float, float]:
        return 1.0, math.sqrt(2) * self.depth, 0.0


@dataclass(frozen=True, kw_only=True)
class Ssb(_Programme):
    """One sideband of such noise, whose level swells and sinks like speech at `syllable_hz`."""

    kind: Literal["ssb"] = "ssb"
    band_hz: tuple[float, float] = (300.0, 2700.0)
    knee_hz: Span = (400.0, 1200.0)
    sideband: Literal["usb", "lsb"] = "usb"
    syllable_hz: float = 4.0

    def __post_init__(self) -> None:
        super().__post_init__()
        choose("sideband", self.sideband, _SIGNS)
        as_number("syllable_hz", self.syllable_hz, minimum=0, maximum=100)

    @property
    def _form(self) -> tuple[float, float, float]:
        return 0.0, 1.0, _SIGNS[self.sideband]

    def _signal(self, takes: Takes, rate_hz: float) -> Signal:
        steady = super()._signal(takes, rate_hz)
        if not self.syllable_hz:
            return steady
        no_delay_s = np.zeros((len(takes.trials), 1))
        swell = new_paths(
            rate_hz, delay_s=no_delay_s, power=1, spread_hz=self.syllable_hz, shift_hz=0
        )
        return passed(
            steady, Paths(swell), Keys.of(takes.seed, takes.trials, takes.stream(Stream.SOURCE))
        )


@dataclass(frozen=True, kw_only=True)
class Recorded(Transmitter):
    """A user's I/Q as it is, or audio as `modulation`, looped and at unit power.

    Trial 0 starts at its beginning, and the others anywhere. As AM, its RMS depth is 0.3.
    """

    clip: Clip
    kind: Literal["recorded"] = "recorded"
    modulation: Literal["usb", "lsb", "am"] = "usb"

    def __post_init__(self) -> None:
        choose("modulation", self.modulation, _SIGNS | {"am": 0.0})
        if not isinstance(self.clip, Clip):
            raise InputError("clip must come from open_signal(path) or Clip.of(samples)")

    @property
    def edge_hz(self) -> float:
        return math.nan  # it is filtered to fit

    @property
    def power(self) -> float:
        return Am.depth**2 if self.clip.is_audio and self.modulation == "am" else 1.0

    def _signal(self, takes: Takes, rate_hz: float) -> Signal:
        offsets = (takes.uniform() * self.clip.size * (takes.trials > 0)).astype(np.int64)
        own_hz, signal = self.clip.sample_rate_hz, self.clip.looped(offsets)
        is_am = self.modulation == "am"
        if self.clip.is_audio and not is_am:
            signal = analytic(signal, own_hz)
        signal = at_rate(signal, own_hz, rate_hz, np.zeros(len(offsets)))
        if not self.clip.is_audio:
            return signal
        if is_am:
            return mapped(lambda start, count: 1 + Am.depth * read(signal, start, count))
        turn = np.conjugate if self.modulation == "lsb" else np.positive
        return mapped(lambda start, count: turn(read(signal, start, count)) * math.sqrt(0.5))
