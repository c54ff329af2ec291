"""A receiver's recording in any format: its samples, which stay on disk, and their times."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from skyfix.channel.clips import Clip
from skyfix.kernels.arrays import Float64, Int64

__all__ = ["WEEK_S", "Recording", "gps_time", "utc_of"]

WEEK_S = 604_800

_GPS_EPOCH = np.datetime64("1980-01-06", "ns")
# GPS time was 13 s ahead of UTC from 1999, and gained a second on each of these days.
_LEAPS = np.array(
    ["2006-01-01", "2009-01-01", "2012-07-01", "2015-07-01", "2017-01-01"], "datetime64[ns]"
)


@dataclass(frozen=True, kw_only=True)
class Recording:
    """Times are GPS seconds of a week, which a float64 holds to a tenth of a nanosecond.

    Attributes:
        kind: "KiwiSDR", whose stamps are measured and may be wrong, or "SigMF" or "plain", whose
            stamps and rate are stated.
        centre_hz, position_deg: None if the file does not say.
        block_starts, stamps_s: The first sample of each block, and its time; NaN if unknown.
        week: Roughly when it began, in GPS weeks; None if the date is unknown.
    """

    path: Path
    kind: str
    station: str
    clip: Clip
    centre_hz: float | None
    position_deg: tuple[float, float] | None = None
    block_starts: Int64
    stamps_s: Float64
    week: float | None


def _leap_ns(time: np.datetime64) -> int:
    return (13 + int(np.searchsorted(_LEAPS, time, side="right"))) * 10**9


def gps_time(utc: np.datetime64) -> tuple[int, float]:
    """The GPS week, and the seconds into it."""
    week, rest = divmod(int((utc - _GPS_EPOCH).astype(np.int64)) + _leap_ns(utc), WEEK_S * 10**9)
    return week, rest / 1e9


def utc_of(week: int, seconds: float) -> np.datetime64:
    """The reverse, to the nanosecond. The seconds may run past the week."""
    time = _GPS_EPOCH + np.timedelta64(week * WEEK_S * 10**9 + round(seconds * 1e9), "ns")
    return time - np.timedelta64(_leap_ns(time), "ns")
