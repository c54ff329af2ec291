"""Passing a user's signals through a channel, in one call or a chunk at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from skyfix.channel.impairments import Impairments
from skyfix.channel.modes import Mode, paths_of
from skyfix.channel.paths import ANY_SOURCE, Keys, Paths, passed
from skyfix.channel.presets import as_modes
from skyfix.channel.signals import Signal, Stretch, held, read
from skyfix.channel.skypath import SkyPath
from skyfix.checks import (
    as_batch,
    as_count,
    as_number,
    as_sample_rate,
    as_samples,
    as_seed,
    numeric,
)
from skyfix.draws import Stream
from skyfix.errors import InputError
from skyfix.geodesy import LIGHT_M_S
from skyfix.kernels.arrays import Complex64, Float64, Int64
from skyfix.parallel import rows_per_chunk, run_chunks

__all__ = ["Channel", "ChannelStream", "Preset", "apply_channel"]

Preset = str | Sequence[Mode] | SkyPath

_CHUNK = 1 << 18
_HISTORY_S = 0.5  # a stream keeps this much more, for a mode that is yet to appear


@dataclass(frozen=True)
class Channel:
    """A channel and a receiver, checked."""

    rate_hz: float
    route: Paths | SkyPath
    gain: float
    seed: int
    snr_db: float
    impairments: Impairments

    @staticmethod
    def of(
        sample_rate_hz: float,
        preset: Preset,
        seed: int,
        snr_db: float | None,
        impairments: Impairments | None,
    ) -> "Channel":
        rate_hz = as_sample_rate(sample_rate_hz)
        if not isinstance(impairments, Impairments | None):
            raise InputError(f"impairments={impairments!r} must be a skyfix.Impairments")
        modes = [] if isinstance(preset, SkyPath) else as_modes(preset)
        return Channel(
            rate_hz,
            preset if isinstance(preset, SkyPath) else paths_of(modes, rate_hz),
            sum(10 ** (mode.power_db / 10) for mode in modes) or 1.0,
            as_seed(seed),
            math.inf if snr_db is None else as_number("snr_db", snr_db, minimum=-200, maximum=200),
            impairments or Impairments(),
        )

    @property
    def needs_power(self) -> bool:
        return self.snr_db < math.inf or bool(self.impairments.interferers)

    def received(self, source: Signal, trials: Int64, powers: Float64) -> Signal:
        """Each row of a source, whose mean powers are given, through its own trial's channel."""
        keys = Keys.of(self.seed, trials, Stream.FIRST_LINK)
        if isinstance(self.route, SkyPath):
            links = self.route.links(self.seed, trials)
            direct_s = links.range_m / LIGHT_M_S
            first_s = np.where(links.first.code[:, :1], links.first.delay_s[:, :1], direct_s)
            faded = links.drifting(source, keys, self.rate_hz, ANY_SOURCE, first_s)
        else:
            records = self.route.records.repeat(len(trials), axis=0)
            faded = passed(source, self.route._replace(records=records), keys)
        snr_db = np.full(len(trials), self.snr_db)
        return self.impairments.applied(faded, keys, self.rate_hz, self.gain * powers, snr_db)


def _as_power(signal_power: float) -> float:
    return as_number("signal_power", signal_power, minimum=0, maximum=1e60)


def apply_channel(
    iq: ArrayLike,
    *,
    sample_rate_hz: float,
    preset: Preset,
    seed: int,
    snr_db: float | None = None,
    signal_power: float | None = None,
    impairments: Impairments | None = None,
    first_trial: int = 0,
    workers: int | None = None,
) -> Complex64:
    """Pass each signal through its own draw of a fading multipath channel.

    Args:
        iq: Complex baseband, (batch, time) or (time,). It is taken as zero outside the array.
        sample_rate_hz: Its sample rate.
        preset: A name in `skyfix.PRESETS`, a list of `skyfix.Mode`, or a `skyfix.SkyPath`.
        seed: With the trial number, this fixes a row's fading and noise.
        snr_db: Mean received power over the noise in the sampled band; None adds no noise.
        signal_power: The power of `iq` that noise and interferers are set against. By default it
            is each row's mean.
        impairments: Other kinds of noise, interference, and the receiver's faults.
        first_trial: The trial number of row 0, to replay or continue a batch.
        workers: Threads; None uses every core. The result does not depend on it.

    Returns:
        complex64, shaped like `iq`.
    """
    batch = as_batch("iq", iq, "time")
    channel = Channel.of(sample_rate_hz, preset, seed, snr_db, impairments)
    given = None if signal_power is None else _as_power(signal_power)
    trials = np.arange(len(batch)) + as_count("first_trial", first_trial, maximum=2**62)
    out, samples = np.empty(batch.shape, np.complex64), batch.shape[1]

    def work(rows: slice) -> None:
        sources = as_samples("iq", batch, rows)
        powers = np.full(len(sources), given or 0.0)
        if given is None and channel.needs_power:
            parts = sources.view(np.float32)
            powers = np.einsum("ij,ij->i", parts, parts, dtype=np.float64) / samples
        signal = channel.received(held(sources), trials[rows], powers)
        for n in range(0, samples, _CHUNK):
            out[rows, n : n + _CHUNK] = read(signal, n, min(_CHUNK, samples - n))

    run_chunks(work, len(batch), chunk=rows_per_chunk(samples), workers=workers)
    return out.reshape(np.shape(iq))


class ChannelStream:
    """One signal through a channel, a chunk at a time, in constant memory.

    The outputs, joined, are exactly what `apply_channel` gives for the whole signal, however it is
    cut. The arguments are that function's, but `signal_power` is 1 unless given.
    """

    def __init__(
        self,
        *,
        sample_rate_hz: float,
        preset: Preset,
        seed: int,
        snr_db: float | None = None,
        signal_power: float = 1.0,
        impairments: Impairments | None = None,
        trial: int = 0,
    ) -> None:
        channel = Channel.of(sample_rate_hz, preset, seed, snr_db, impairments)
        trials = np.array([as_count("trial", trial, maximum=2**62)])
        self._output = channel.received(self._input, trials, np.array([_as_power(signal_power)]))
        self._history = (
            math.ceil(_HISTORY_S * channel.rate_hz) if isinstance(preset, SkyPath) else 64
        )
        self._kept = Stretch(0, np.zeros((1, 0), np.complex64))
        self._asked: list[int] = []
        self._given = self._lag = 0
        self._finished = False

    def _input(self, start: int, count: int) -> Stretch:
        self._asked += [start, start + count]
        return self._kept

    @property
    def _taken(self) -> int:
        return self._kept.start + self._kept.iq.shape[1]

    def process(self, iq: ArrayLike) -> Complex64:
        """Take more samples, and return those that are ready: filters look a little ahead."""
        chunk = numeric("iq", iq, real=False)
        if chunk.ndim != 1 or self._finished:
            raise InputError(f"iq has shape {chunk.shape}; a stream takes (time,), until finish()")
        chunk = as_samples("iq", chunk[np.newaxis], slice(0, 1))
        self._kept = Stretch(self._kept.start, np.concatenate((self._kept.iq, chunk), axis=1))
        while (count := self._taken - self._lag - self._given) > 0:
            self._asked.clear()
            out = read(self._output, self._given, count)[0]
            if max(self._asked) <= self._taken:
                self._given += count
                spent = min(
                    max(min(self._asked) - self._history - self._kept.start, 0),
                    self._kept.iq.shape[1],
                )
                self._kept = Stretch(self._kept.start + spent, self._kept.iq[:, spent:].copy())
                return out
            self._lag += max(self._asked) - self._taken
        return np.zeros(0, np.complex64)

    def finish(self) -> Complex64:
        """Return the rest, so that as many samples came out as went in."""
        start, self._given, self._finished = self._given, self._taken, True
        count = self._taken - start
        return read(self._output, start, count)[0] if count else np.zeros(0, np.complex64)
