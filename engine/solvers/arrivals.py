"""An arrival at each station: every solver's input."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyfix.checks import as_times
from skyfix.errors import InputError
from skyfix.ionosphere.model import Ionosphere, as_carriers
from skyfix.kernels.arrays import Float64, Int64

__all__ = ["Arrivals", "Hints", "complete_subsets", "own_frame", "rows_by_stations"]


class Hints(NamedTuple):
    """What is known of each row beside its delays. What is not is NaN, or NaT.

    `echo_m` (batch, station) is the path between a link's two strongest modes, and 0 if it has one.
    """

    times: NDArray[np.datetime64]
    carriers_hz: Float64
    f107: Float64
    echo_m: Float64
    ionosphere: Ionosphere | None

    @staticmethod
    def of(
        rows: int,
        stations: int,
        time: object = None,
        carrier_hz: ArrayLike | None = None,
        ionosphere: Ionosphere | None = None,
    ) -> "Hints":
        """From a user's arguments. With no ionosphere, the solar flux is taken as unknown."""
        if (time is None) != (carrier_hz is None) or (ionosphere is not None and time is None):
            raise InputError("priors from the ionosphere need both time and carrier_hz")
        if not isinstance(ionosphere, Ionosphere | None) or (ionosphere and np.ndim(ionosphere.kp)):
            raise InputError("ionosphere must be a skyfix.Ionosphere with one Kp")
        columns = (
            np.datetime64("NaT", "us") if time is None else as_times("time", time),
            np.nan if carrier_hz is None else as_carriers(carrier_hz),
            np.asarray(ionosphere.f107 if ionosphere else np.nan, np.float64),
        )
        try:
            times, carriers_hz, f107 = (np.broadcast_to(each, rows) for each in columns)
        except ValueError as error:
            raise InputError(
                f"time, carrier_hz and f107 must each be one value, or {rows}"
            ) from error
        return Hints(
            times, carriers_hz, f107, np.broadcast_to(np.nan, (rows, stations)), ionosphere
        )

    @property
    def knows_sky(self) -> NDArray[np.bool_]:
        return np.isfinite(self.carriers_hz) & ~np.isnat(self.times)

    def rows(self, rows: Any) -> "Hints":
        return Hints(
            self.times[rows],
            self.carriers_hz[rows],
            self.f107[rows],
            self.echo_m[rows],
            self.ionosphere,
        )


@dataclass(frozen=True)
class Arrivals:
    """Arrivals as path lengths, each known up to an offset that its group shares.

    Attributes:
        stations_deg: (station, 2).
        arrivals_m: (batch, station), NaN for a station with no delay.
        variances_m2: (batch, station). The errors are independent.
        groups: (batch, station), the first station that a chain of delays joins each one to.
        errors_assumed: The caller gave no sigmas, so the variances are a guess.
        hints: The time, frequency and echoes, if any is known.
    """

    stations_deg: Float64
    arrivals_m: Float64
    variances_m2: Float64
    groups: Int64
    errors_assumed: bool
    hints: Hints | None = None

    def part(self, rows: list[int], stations: Int64) -> "Arrivals":
        """Some rows at some stations, which are all of one group."""
        cells = np.ix_(np.array(rows), stations)
        hints = self.hints and self.hints.rows(rows)
        hints = hints and hints._replace(echo_m=hints.echo_m[:, stations])
        return Arrivals(
            self.stations_deg[stations],
            self.arrivals_m[cells],
            self.variances_m2[cells],
            0 * self.groups[cells],
            self.errors_assumed,
            hints,
        )


def rows_by_stations(present: NDArray[np.bool_]) -> Iterator[tuple[Int64, Int64]]:
    """The rows of (row, station) that have the same stations present, and those stations."""
    patterns, kinds = np.unique(present, axis=0, return_inverse=True)
    for kind, pattern in enumerate(patterns):
        yield np.flatnonzero(kinds.ravel() == kind), np.flatnonzero(pattern)


def complete_subsets(
    arrivals_m: Float64, groups: Int64, fewest: int
) -> Iterator[tuple[Int64, Int64, Float64]]:
    """For methods that need one offset and no gaps: rows, their stations, and those arrivals.

    Rows with the same stations come together. Each keeps its largest group, if that has enough.
    """
    present = np.isfinite(arrivals_m)
    if not groups.any():  # station 0's group holds them all
        if len(groups) and groups.shape[1] >= fewest:
            yield np.arange(len(groups)), np.arange(groups.shape[1]), arrivals_m
        return
    sizes = np.sum(groups[:, :, np.newaxis] == groups[:, np.newaxis], axis=2)
    present &= groups == np.take_along_axis(groups, sizes.argmax(axis=1, keepdims=True), axis=1)
    for rows, stations in rows_by_stations(present):
        if len(stations) >= fewest:
            yield rows, stations, arrivals_m[np.ix_(rows, stations)]


def own_frame(stations_m: Float64, least_m: float) -> tuple[Float64, float]:
    """A network's centre and RMS size: solved in that frame, units and origin cannot matter."""
    return stations_m.mean(axis=0), max(float(np.sqrt(stations_m.var(axis=0).sum())), least_m)
