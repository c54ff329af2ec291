"""Sources that are keyed or swept: CW, FSK, PSK, OFDM, chirps and a bare carrier."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import fft

from skyfix.channel.signals import Signal, filtered, in_blocks, mapped, read
from skyfix.channel.transmitter import Takes, Transmitter, at_rate
from skyfix.checks import as_count, as_number
from skyfix.kernels.arrays import Complex64, Float64

__all__ = ["Carrier", "Chirp", "Cw", "Fsk", "Ofdm", "Psk"]

_SYMBOLS = 1024  # in a block of a message
_PSK_SAMPLES, _PSK_SPAN = 4, 32  # to a symbol, and symbols under a pulse
_OFDM_SYMBOLS = 16


def _phasors(turns: Float64) -> Complex64:
    angles = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    return np.stack((np.cos(angles), np.sin(angles)), axis=-1).view(np.complex64)[..., 0]


def _clock(takes: Takes, start: int, count: int, step: float) -> Float64:
    """The time of each sample in symbols, (trial, time). Each trial has its own phase."""
    return np.arange(start, start + count) * step + takes.uniform()[:, np.newaxis]


def _held(symbols: Signal, clock: Float64) -> tuple[Complex64, Float64]:
    """The symbol that each sample lies in, and how far through it."""
    index = np.floor(clock).astype(np.int64)
    first = int(index[:, 0].min())
    values = read(symbols, first, int(index[:, -1].max()) + 1 - first)
    return np.take_along_axis(values, index - first, axis=1), clock - index


@dataclass(frozen=True, kw_only=True)
class Carrier(Transmitter):
    """An unmodulated carrier."""

    kind: Literal["carrier"] = "carrier"

    @property
    def edge_hz(self) -> float:
        return 0.0

    def _signal(self, takes: Takes, rate_hz: float) -> Signal:
        return mapped(lambda start, count: np.ones((len(takes.trials), count), np.complex64))


@dataclass(frozen=True, kw_only=True)
class Cw(Transmitter):
    """Random dots and dashes with Morse's timing, and raised-cosine edges `rise_s` long."""

    kind: Literal["cw"] = "cw"
    words_per_minute: float = 20.0
    rise_s: float = 5e-3

    def __post_init__(self) -> None:
        as_number("words_per_minute", self.words_per_minute, minimum=1, maximum=200)
        as_number("rise_s", self.rise_s, above=0, maximum=1.2 / self.words_per_minute)

    @property
    def edge_hz(self) -> float:
        return 1 / self.rise_s

    def _signal(self, takes: Takes, rate_hz: float) -> Signal:
        dot_s = 1.2 / self.words_per_minute

        def keying(block: int) -> Complex64:
            """For each dot's time, the key's level and, as the imaginary part, the one before."""
            draws = takes.data(block, _SYMBOLS // 2, 2)
            gaps = np.select([draws[..., 0] < 0.65, draws[..., 0] < 0.93], [1, 3], 7)
            marks = np.where(draws[..., 1] < 0.55, 1, 3)
            ends = np.cumsum(gaps + marks, axis=1)
            rows, elements = np.nonzero(ends < _SYMBOLS)
            edges = np.zeros((len(draws), _SYMBOLS))
            edges[rows, (ends - marks)[rows, elements]] = 1
            edges[rows, ends[rows, elements]] = -1
            down = edges.cumsum(axis=1)
            power = down.mean(axis=1) - np.abs(edges).mean(axis=1) * self.rise_s / (8 * dot_s)
            return (down + 1j * (down - edges)) / np.sqrt(power)[:, np.newaxis]

        def make(start: int, count: int) -> Float64:
            clock = _clock(takes, start, count, 1 / (dot_s * rate_hz))
            keys, share = _held(in_blocks(keying, _SYMBOLS), clock)
            rise = _phasors(np.minimum(share * dot_s / self.rise_s, 1) / 4).imag ** 2
            return np.asarray(keys.imag + (keys.real - keys.imag) * rise)

        return mapped(make)


@dataclass(frozen=True, kw_only=True)
class Fsk(Transmitter):
    """Continuous-phase keying among `tones`, centred on zero. More than two make it MFSK."""

    kind: Literal["fsk"] = "fsk"
    baud: float = 75.0
    spacing_hz: float = 850.0
    tones: int = 2

    def __post_init__(self) -> None:
        as_number("baud", self.baud, minimum=0.1)
        as_number("spacing_hz", self.spacing_hz, above=0)
        as_count("tones", self.tones, minimum=2, maximum=1024)

    @property
    def edge_hz(self) -> float:
        return (self.tones - 1) * self.spacing_hz / 2 + self.baud

    def _signal(self, takes: Takes, rate_hz: float) -> Signal:
        def message(block: int) -> Complex64:
            """Each symbol's tone and, as the imaginary part, the sum of those before it.

            A block holds as many of each tone as of its opposite, so it ends at the phase it began.
            """
            draws = takes.data(block, 3, _SYMBOLS // 2)
            half = np.floor(draws[:, 0] * self.tones) - (self.tones - 1) / 2
            order = np.argsort(draws[:, 1:].reshape(len(draws), -1), kind="stable")
            tones = np.take_along_axis(np.hstack((half, -half)), order, axis=1)
            return tones + 1j * (tones.cumsum(axis=1) - tones)

        def make(start: int, count: int) -> Complex64:
            clock = _clock(takes, start, count, self.baud / rate_hz)
            symbols, share = _held(in_blocks(message, _SYMBOLS), clock)
            return _phasors((symbols.imag + symbols.real * share) * (self.spacing_hz / self.baud))

        return mapped(make)


@dataclass(frozen=True, kw_only=True)
class Psk(Transmitter):
    """Random symbols of `phases` phases, in root-raised-cosine pulses."""

    kind: Literal["psk"] = "psk"
    baud: float = 2400.0
    phases: int = 8
    roll_off: float = 0.25

    def __post_init__(self) -> None:
        as_number("baud", self.baud, minimum=0.1)
        as_count("phases", self.phases, minimum=2, maximum=1024)
        as_number("roll_off", self.roll_off, minimum=0.1, maximum=1)

    @property
    def edge_hz(self) -> float:
        return self.baud * (1 + self.roll_off) / 2

    def _pulse(self) -> Complex64:
        in_baud = np.abs(fft.fftfreq(16 * _PSK_SPAN * _PSK_SAMPLES, 1 / _PSK_SAMPLES))
        response = np.cos(np.pi / 2 * np.clip((in_baud - 0.5) / self.roll_off + 0.5, 0, 1))
        half = _PSK_SPAN * _PSK_SAMPLES // 2
        pulse = fft.ifft(response)[np.arange(-half, half + 1)]
        return (pulse * math.sqrt(_PSK_SAMPLES) / np.linalg.norm(pulse)).astype(np.complex64)

    def _signal(self, takes: Takes, rate_hz: float) -> Signal:
        def impulses(block: int) -> Complex64:
            out = np.zeros((len(takes.trials), _SYMBOLS * _PSK_SAMPLES), np.complex64)
            turns = np.floor(takes.data(block, _SYMBOLS) * self.phases) / self.phases
            out[:, ::_PSK_SAMPLES] = _phasors(turns)
            return out

        shaped = filtered(in_blocks(impulses, _SYMBOLS * _PSK_SAMPLES), self._pulse())
        return at_rate(shaped, _PSK_SAMPLES * self.baud, rate_hz, _PSK_SAMPLES * takes.uniform())


@dataclass(frozen=True, kw_only=True)
class Ofdm(Transmitter):
    """QPSK on `carriers` about zero, with a cyclic prefix that is `guard` of a symbol."""

    kind: Literal["ofdm"] = "ofdm"
    carriers: int = 64
    spacing_hz: float = 46.875
    guard: float = 0.25

    def __post_init__(self) -> None:
        as_count("carriers", self.carriers, minimum=2, maximum=8192)
        as_number("spacing_hz", self.spacing_hz, minimum=0.1)
        as_number("guard", self.guard, minimum=0, maximum=1)

    @property
    def edge_hz(self) -> float:
        return (self.carriers / 2 + 1) * self.spacing_hz

    def _signal(self, takes: Takes, rate_hz: float) -> Signal:
        size = max(1 << (2 * self.carriers - 1).bit_length(), 32)
        length = size + round(self.guard * size)

        def symbols(block: int) -> Complex64:
            draws = takes.data(block, _OFDM_SYMBOLS, self.carriers)
            bins = np.zeros((*draws.shape[:2], size), complex)
            bins[..., np.arange(self.carriers) - self.carriers // 2] = _phasors(
                np.floor(4 * draws) / 4
            )
            useful = fft.ifft(bins, norm="forward") / math.sqrt(self.carriers)
            return useful[..., np.arange(size - length, size)].reshape(len(draws), -1)

        signal = in_blocks(symbols, _OFDM_SYMBOLS * length)
        return at_rate(signal, size * self.spacing_hz, rate_hz, length * takes.uniform())


@dataclass(frozen=True, kw_only=True)
class Chirp(Transmitter):
    """A sawtooth sweep up through `bandwidth_hz` about zero, as a radar's."""

    kind: Literal["chirp"] = "chirp"
    bandwidth_hz: float = 4000.0
    period_s: float = 0.25

    def __post_init__(self) -> None:
        as_number("bandwidth_hz", self.bandwidth_hz, above=0)
        as_number("period_s", self.period_s, above=0)

    @property
    def edge_hz(self) -> float:
        return self.bandwidth_hz / 2

    def _signal(self, takes: Takes, rate_hz: float) -> Signal:
        def make(start: int, count: int) -> Complex64:
            share = _clock(takes, start, count, 1 / (self.period_s * rate_hz)) % 1
            return _phasors(self.bandwidth_hz * self.period_s / 2 * share * (share - 1))

        return mapped(make)
