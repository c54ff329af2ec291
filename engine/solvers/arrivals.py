"""An arrival at each station: every solver's input."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skyfix.kernels.arrays import Float64, Int64

__all__ = ["Arrivals", "complete_subsets", "own_frame", "rows_by_stations"]


@dataclass(frozen=True)
class Arrivals:
    """Arrivals as path lengths, each known up to an offset that its group shares.

    Attributes:
        stations_deg: (station, 2).
        arrivals_m: (batch, station), NaN for a station with no delay.
        variances_m2: (batch, station). The errors are independent.
        groups: (batch, station), the first station that a chain of delays joins each one to.
        errors_assumed: The caller gave no sigmas, so the variances are a guess.
    """

    stations_deg: Float64
    arrivals_m: Float64
    variances_m2: Float64
    groups: Int64
    errors_assumed: bool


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
