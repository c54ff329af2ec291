"""Kinds of noise, each of unit power."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from scipy import fft, special

from skyfix.channel.clips import Clip, analytic
from skyfix.channel.paths import Keys
from skyfix.channel.signals import Signal, Stretch, aligned, filtered, in_blocks, mapped, read
from skyfix.channel.transmitter import at_rate
from skyfix.checks import as_number, as_numbers
from skyfix.draws import uniform
from skyfix.errors import InputError
from skyfix.kernels.arrays import Complex64, Float64
from skyfix.kernels.noise import WHITE, add_noise

__all__ = ["Coloured", "Impulsive", "Noise", "RecordedNoise", "White", "row_draws"]

# A link's further substreams. Its paths' come after these.
_BURSTS, _DRAWS = WHITE + 1, WHITE + 2

_COLOUR_TAPS = 129
_BURSTS_A_BLOCK = 1024
_FAINTEST = 25.0  # a burst's exponential draw is tabulated from e^-25 on


def row_draws(keys: Keys, count: int) -> Float64:
    """Numbers in (0, 1), (row, count), that belong to each link."""
    draws = np.empty((len(keys.rows), count))
    for stream in np.unique(keys.rows[:, 1]).tolist():
        own = keys.rows[:, 1] == stream
        draws[own] = uniform(keys.seed, keys.rows[own, 0], stream, count, block=_DRAWS)
    return draws


def _gaussian(keys: Keys, substream: int) -> Signal:
    def make(start: int, count: int) -> Stretch:
        first, size = aligned(start, count)
        iq = np.zeros((len(keys.rows), size), np.complex64)
        add_noise(*keys, substream, np.ones(len(iq)), first, iq)
        return Stretch(first, iq)

    return make


@dataclass(frozen=True, kw_only=True)
class White:
    """Gaussian, with a flat spectrum."""

    kind: Literal["white"] = "white"

    def add(self, keys: Keys, amplitudes: Float64, stretch: Stretch) -> None:
        """Add it to whole groups of samples, in place."""
        add_noise(*keys, WHITE, amplitudes, *stretch)


@dataclass(frozen=True, kw_only=True)
class Coloured:
    """Gaussian, with these levels at even steps from the bottom to the top of the sampled band."""

    kind: Literal["coloured"] = "coloured"
    levels_db: tuple[float, ...] = (6.0, -6.0)

    def __post_init__(self) -> None:
        levels = as_numbers("levels_db", self.levels_db, -100, 100)
        if levels.ndim != 1 or not 2 <= levels.size <= 33:
            raise InputError(f"levels_db={self.levels_db} must be a list of 2 to 33 levels")

    def signal(self, keys: Keys, rate_hz: float, draws: Float64) -> Signal:
        steps = np.linspace(-0.5, 0.5, len(self.levels_db))
        gains = 10 ** (np.interp(fft.fftfreq(8 * _COLOUR_TAPS), steps, self.levels_db) / 20)
        times = np.arange(_COLOUR_TAPS) - _COLOUR_TAPS // 2
        response = fft.ifft(gains)[times] * np.hanning(_COLOUR_TAPS)
        return filtered(
            _gaussian(keys, WHITE), (response / np.linalg.norm(response)).astype(np.complex64)
        )


@lru_cache(maxsize=8)
def _burst_levels(theta: float) -> tuple[Float64, Float64]:
    """Logs of an exponential draw, and of the inverse-Gamma RMS level of equal rank."""
    shape, logs = (theta - 1) / 2, np.linspace(-_FAINTEST, 3.2, 400)
    gammas = special.gammaincinv(shape, -np.expm1(-np.exp(logs)))
    return logs, 0.5 * np.log((shape - 1) / gammas)


@dataclass(frozen=True, kw_only=True)
class Impulsive:
    """Hall's atmospheric noise: Gaussian, at a heavy-tailed level that holds for `burst_s`.

    A `theta` of 4, 5 or 8 gives a voltage deviation of 3.0, 2.1 or 1.5 dB.
    """

    kind: Literal["impulsive"] = "impulsive"
    theta: float = 4.0
    burst_s: float = 2e-3

    def __post_init__(self) -> None:
        as_number("theta", self.theta, above=3, maximum=100)
        as_number("burst_s", self.burst_s, minimum=0, maximum=100)

    def signal(self, keys: Keys, rate_hz: float, draws: Float64) -> Signal:
        length, white = max(round(self.burst_s * rate_hz), 1), _gaussian(keys, WHITE)

        def levels(block: int) -> Float64:
            seeds = read(_gaussian(keys, _BURSTS), block * _BURSTS_A_BLOCK, _BURSTS_A_BLOCK)
            powers = seeds.real.astype(np.float64) ** 2 + seeds.imag**2 + 1e-30
            return np.exp(np.interp(np.log(powers), *_burst_levels(self.theta)))

        def make(start: int, count: int) -> Complex64:
            # Each receiver's bursts begin at its own instants.
            index = (
                np.arange(start, start + count) + (draws * length).astype(int)[:, np.newaxis]
            ) // length
            first = start // length
            known = read(in_blocks(levels, _BURSTS_A_BLOCK), first, count // length + 3).real
            return read(white, start, count) * np.take_along_axis(known, index - first, axis=1)

        return mapped(make)


@dataclass(frozen=True, kw_only=True)
class RecordedNoise:
    """A user's recording, looped. Each receiver starts at its own place in it."""

    clip: Clip
    kind: Literal["recorded"] = "recorded"

    def __post_init__(self) -> None:
        if not isinstance(self.clip, Clip):
            raise InputError("clip must come from open_signal(path) or Clip.of(samples)")

    def signal(self, keys: Keys, rate_hz: float, draws: Float64) -> Signal:
        own_hz = self.clip.sample_rate_hz
        signal = self.clip.looped((draws * self.clip.size).astype(np.int64))
        if self.clip.is_audio:
            signal = analytic(signal, own_hz)
        signal = at_rate(signal, own_hz, rate_hz, 0 * draws)
        # Of a wider recording only a share is left, and of audio twice the power.
        scale = (max(own_hz / rate_hz, 1.0) / (1 + self.clip.is_audio)) ** 0.5
        return mapped(lambda start, count: read(signal, start, count) * scale)


Noise = White | Coloured | Impulsive | RecordedNoise
