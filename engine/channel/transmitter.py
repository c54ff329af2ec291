"""What every source has in common."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from skyfix.channel.paths import ANY_SOURCE
from skyfix.channel.signals import Signal, resampled
from skyfix.draws import Stream, uniform
from skyfix.errors import InputError
from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.paths import Sent

__all__ = ["Takes", "Transmitter", "at_rate"]

_LARGEST_DECIMATION = 4096


class Takes(NamedTuple):
    """Some trials' transmissions. `station` is 0 for the wanted one, and counts interferers."""

    seed: int
    trials: Int64
    station: int = 0

    def stream(self, stream: Stream) -> int:
        return stream + self.station * Stream.INTERFERER

    def uniform(self) -> Float64:
        """One number in (0, 1) for each trial."""
        return uniform(self.seed, self.trials, self.stream(Stream.SOURCE))

    def data(self, block: int, *shape: int) -> Float64:
        """Numbers in (0, 1), (trial, *shape), for one block of a message."""
        return uniform(self.seed, self.trials, self.stream(Stream.PROGRAMME), *shape, block=block)


class Transmitter(ABC):
    """A kind of transmission, at complex baseband."""

    @property
    @abstractmethod
    def edge_hz(self) -> float:
        """How far from zero it reaches; NaN if that is not known."""

    @property
    def power(self) -> float:
        """The mean power that counts in a signal-to-noise ratio."""
        return 1.0

    def sent(self, rate_hz: float) -> Sent:
        """What the delay line may assume of it."""
        return ANY_SOURCE

    @abstractmethod
    def _signal(self, takes: Takes, rate_hz: float) -> Signal: ...

    def check_rate(self, rate_hz: float, offset_hz: float = 0.0) -> None:
        """Refuse a sample rate at which the source would alias."""
        if self.edge_hz + offset_hz > rate_hz / 2:
            raise InputError(
                f"sample_rate_hz={rate_hz:g} is too low for a {type(self).__name__.lower()} source "
                f"that reaches {self.edge_hz + offset_hz:g} Hz; it must be twice that or more"
            )

    def signal(self, takes: Takes, rate_hz: float) -> Signal:
        """A row for each trial."""
        self.check_rate(rate_hz)
        return self._signal(takes, rate_hz)


def at_rate(signal: Signal, own_hz: float, rate_hz: float, offsets: Float64) -> Signal:
    """A signal at another sample rate. Each row starts at its own offset, in the old samples."""
    if own_hz == rate_hz and not offsets.any():
        return signal
    if own_hz > _LARGEST_DECIMATION * rate_hz:
        raise InputError(
            f"a signal at {own_hz:g} Hz is over {_LARGEST_DECIMATION} times as fast as "
            f"sample_rate_hz={rate_hz:g}; decimate it first"
        )
    steps = np.full(len(offsets), own_hz / rate_hz)
    return resampled(signal, steps, offsets, min(rate_hz / own_hz, 1.0))
