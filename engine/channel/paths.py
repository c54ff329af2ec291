"""The delay line as a stage of a signal."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skyfix.channel.signals import Signal, Stretch, aligned
from skyfix.errors import InputError
from skyfix.kernels.arrays import Float64, Int64, Records
from skyfix.kernels.delay_line import receive
from skyfix.kernels.delay_profile import gamma_taps
from skyfix.kernels.paths import PATH, TILE, Sent
from skyfix.kernels.sinc import BAND, WIDTH

__all__ = [
    "ANY_SOURCE",
    "SINGLE_BIN",
    "Keys",
    "Paths",
    "gamma_bins",
    "new_paths",
    "passed",
    "source_range",
    "within_band",
]

SINGLE_BIN = np.array([[0.0, 1.0]])
ANY_SOURCE = Sent(WIDTH // 2, False)


class Keys(NamedTuple):
    """What fixes the random numbers of some rows: a seed, and each one's trial and stream."""

    seed: int
    rows: Int64

    @staticmethod
    def of(seed: int, trials: Int64, streams: ArrayLike) -> "Keys":
        """Rows for each trial and link in turn. `streams` broadcasts to (trial, link)."""
        rows = np.empty((len(trials), np.shape(np.atleast_1d(streams))[-1], 2), np.int64)
        rows[..., 0], rows[..., 1] = trials[:, np.newaxis], streams
        return Keys(seed, rows.reshape(-1, 2))


class Paths(NamedTuple):
    """The kernel's records (link, path), their delay bins, and the sample at which they hold."""

    records: Records
    bins: Float64 = SINGLE_BIN
    origin: int = 0


@lru_cache(maxsize=64)
def gamma_bins(shape: float, taps: int) -> Float64:
    """The offset and RMS amplitude, (tap, 2), of each bin of a unit-scale Gamma profile."""
    offsets, powers = np.empty((2, taps))
    gamma_taps(float(shape), 1.0, offsets, powers)
    return np.column_stack((offsets, np.sqrt(powers)))


def new_paths(
    sample_rate_hz: float,
    *,
    delay_s: Float64,
    power: ArrayLike,
    spread_hz: ArrayLike,
    shift_hz: ArrayLike,
) -> Records:
    """Rayleigh paths of one tap each, shaped like `delay_s`, (link, path)."""
    records = np.zeros(delay_s.shape, PATH)
    records["delay"], records["scatter"] = delay_s * sample_rate_hz, np.sqrt(power)
    records["spread"] = np.divide(spread_hz, sample_rate_hz)
    records["shift"] = np.divide(shift_hz, sample_rate_hz)
    records["level"], records["bins"], records["name"] = 1.0, 1, np.arange(delay_s.shape[1])
    spread, shift = records["spread"].max(initial=0), np.abs(records["shift"]).max(initial=0)
    if spread > 1 / 8 or shift > 1 / 2:
        raise InputError(
            f"sample_rate_hz={sample_rate_hz:g} is too low for a Doppler spread of "
            f"{spread * sample_rate_hz:g} Hz and a shift of {shift * sample_rate_hz:g} Hz; "
            "it must be at least 8 times the spread and twice the shift"
        )
    return records


def within_band(band: float, *, is_real: bool) -> Sent:
    """A source within `band` cycles a sample of zero: a shorter filter is as accurate for it."""
    half = math.ceil(WIDTH // 2 * (0.5 - BAND) / (0.5 - min(band, BAND)) - 0.01)
    return Sent(min(half, WIDTH // 2), is_real)


def source_range(paths: Paths, half: int) -> Callable[[int, int], tuple[int, int]]:
    """From a first sample and a count, to those of the source that they need."""
    records, bins, origin = paths
    used = records[(records["level"] != 0) | (records["growth"] != 0)]
    widths = used["scale"] * bins[used["first_bin"] + used["bins"] - 1, 0]
    ends = (used["delay"].min(), (used["delay"] + widths).max()) if used.size else (0.0, 0.0)
    drift = np.abs(used["drift"]).max(initial=0)

    def needed(start: int, count: int) -> tuple[int, int]:
        margin = half + 1 + drift * (abs(start - origin) + count + TILE)
        begin = math.floor(start - ends[1] - margin)
        return begin, math.ceil(start + count - ends[0] + margin) - begin

    return needed


def passed(source: Signal, paths: Paths, keys: Keys, sent: Sent = ANY_SOURCE) -> Signal:
    """What each link delivers. Each of the source's rows feeds an equal share of the links."""
    needed = source_range(paths, sent.half)

    def make(start: int, count: int) -> Stretch:
        stretch = source(*needed(start, count))
        first, size = aligned(start, count, TILE)
        out = np.empty((len(paths.records), size), np.complex64)
        receive(stretch.iq, stretch.start, *paths, sent, *keys, first, out)
        return Stretch(first, out)

    return make
