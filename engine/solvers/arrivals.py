"""From delays between pairs of stations to an arrival at each station: every solver's input."""

from dataclasses import dataclass

import numpy as np

from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.closure import close_pairs

__all__ = ["Arrivals", "from_delays"]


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


def from_delays(
    stations_deg: Float64, pairs: Int64, delays_m: Float64, sigmas_m: Float64, errors_assumed: bool
) -> Arrivals:
    """Arrivals from delays (batch, pair), each the second station's arrival minus the first's."""
    shape = (len(delays_m), len(stations_deg))
    arrivals_m, variances_m2, groups = np.empty(shape), np.empty(shape), np.empty(shape, np.int64)
    close_pairs(pairs, delays_m, sigmas_m, arrivals_m, variances_m2, groups)
    return Arrivals(stations_deg, arrivals_m, variances_m2, groups, errors_assumed)
