"""What `locate_recordings` returns."""

from dataclasses import dataclass

import numpy as np

from skyfix.field.alignment import Aligned
from skyfix.kernels.arrays import Float64, Int64
from skyfix.solvers import Arrivals, Fixes
from skyfix.tdoa.delays import Delays

__all__ = ["Location", "PairDelay", "Receiver", "Segments"]


@dataclass(frozen=True)
class Receiver:
    """A receiver's part in a fix. `left_out` says why it has none, or is None.

    `snr_db` is over the band that was compared, less any carrier. `offset_hz` is how far above the
    others it heard the signal, and `echo_s` the time between its two strongest paths.
    """

    name: str
    lat_deg: float
    lon_deg: float
    sample_rate_hz: float
    snr_db: float
    offset_hz: float
    echo_s: float
    left_out: str | None


@dataclass(frozen=True)
class PairDelay:
    """Arrival at the station minus arrival at the reference; NaN if they share no signal."""

    station: str
    reference: str
    tdoa_s: float
    sigma_s: float


@dataclass(frozen=True)
class Segments:
    """Each segment on its own. `delays` is (segment, pair), for `pairs` (pair, 2) of receivers.

    `starts_s` is on the clock of `Location.aligned`. `window` numbers the ten minutes that each
    belongs to, and `pooled_s` (window, station) has the arrivals that those agree on.
    """

    starts_s: Float64
    length_s: float
    pairs: Int64
    delays: Delays
    fixes: Fixes
    window: Int64
    pooled_s: Float64


@dataclass(frozen=True)
class Location:
    """A fix from recordings. `fixes` has one row, whose stations are the receivers.

    `arrivals` are what that row was solved from, and `aligned` reads the signals again.
    """

    fixes: Fixes
    receivers: tuple[Receiver, ...]
    delays: tuple[PairDelay, ...]
    segments: Segments
    arrivals: Arrivals
    aligned: Aligned

    @property
    def duration_s(self) -> float:
        """How much of the recordings was compared."""
        return len(self.segments.starts_s) * self.segments.length_s

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.receivers]

    @property
    def time(self) -> np.datetime64 | None:
        """When the first segment starts, in UTC; None if the date is unknown."""
        return self.aligned.time_of(self.segments.starts_s[0])
