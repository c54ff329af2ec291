"""A batch of measured delays, checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyfix.checks import as_batch, numeric
from skyfix.errors import InputError
from skyfix.geodesy import LIGHT_M_S
from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.closure import close_pairs
from skyfix.solvers.arrivals import Arrivals, Hints

__all__ = ["DelayBatch", "as_delay_batch"]


@dataclass(frozen=True)
class DelayBatch:
    """Delays and sigmas (batch, pair), each the second station's arrival minus the first's.

    With no pairs they are (batch, station), against any one instant.
    """

    stations: int
    pairs: Int64
    delays_s: NDArray[Any]
    sigmas_s: NDArray[Any]
    errors_assumed: bool = False
    hints: Hints | None = None

    def arrivals(self, stations_deg: Float64, rows: slice = slice(None)) -> Arrivals:
        """These rows, as a solver takes them."""
        return Arrivals(
            stations_deg,
            *self.closed(rows),
            self.errors_assumed,
            self.hints and self.hints.rows(rows),
        )

    def closed(self, rows: slice) -> tuple[Float64, Float64, Int64]:
        """Their arrivals, variances and groups, as `Arrivals` describes them."""
        delays_s, sigmas_s = self.delays_s[rows], self.sigmas_s[rows]
        if np.any(
            ((sigmas_s < 1e-15) | (sigmas_s > 1)) & np.isfinite(delays_s) & np.isfinite(sigmas_s)
        ):
            raise InputError("sigma_s must be positive, and at most 1 s")
        # A delay of hours is as impossible as an infinite one, and keeps the arithmetic finite.
        delays_s = np.where(np.isfinite(sigmas_s), np.clip(delays_s, -1e4, 1e4), np.nan)
        shape = (len(delays_s), self.stations)
        out = np.empty(shape), np.empty(shape), np.empty(shape, np.int64)
        delays_m = np.multiply(delays_s, LIGHT_M_S, dtype=float, order="C")
        sigmas_m = np.multiply(sigmas_s, LIGHT_M_S, dtype=float, order="C")
        if not len(self.pairs):
            heard = np.isfinite(delays_m)
            groups = np.where(
                heard, np.argmax(heard, axis=1, keepdims=True), np.arange(self.stations)
            )
            return delays_m, np.where(heard, sigmas_m**2 / 2, np.inf), groups
        close_pairs(self.pairs, delays_m, sigmas_m, *out)
        return out


def _as_pairs(pairs: ArrayLike | None, stations: int) -> Int64:
    if pairs is None:
        return np.column_stack((np.zeros(stations - 1, np.int64), np.arange(1, stations)))
    pairs = numeric("pairs", pairs)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind == "f":
        raise InputError("pairs must be whole numbers shaped (pair, 2): reference, then station")
    if np.any((pairs < 0) | (pairs >= stations)) or np.any(pairs[:, 0] == pairs[:, 1]):
        raise InputError(
            f"each row of pairs must be two different stations from 0 to {stations - 1}"
        )
    return np.array(pairs, np.int64, order="C")


def as_delay_batch(
    stations: int,
    tdoa_s: ArrayLike,
    pairs: ArrayLike | None,
    sigma_s: ArrayLike | None,
    default_sigma_s: float,
) -> DelayBatch:
    """Check the arguments of these names, as far as can be done without reading every row."""
    ends, delays_s = _as_pairs(pairs, stations), as_batch("tdoa_s", tdoa_s, "delay", real=True)
    if delays_s.shape[1] != len(ends):
        each = "station but station 0, the reference" if pairs is None else "row of pairs"
        raise InputError(
            f"tdoa_s has shape {np.shape(tdoa_s)}; expected (batch, {len(ends)}), "
            f"one for each {each}"
        )
    if delays_s.size and not (np.isfinite(delays_s[0]).any() or np.isfinite(delays_s).any()):
        raise InputError("tdoa_s is all NaN or infinite, so there is nothing to solve")
    sigmas_s = numeric("sigma_s", default_sigma_s if sigma_s is None else sigma_s)
    try:
        sigmas_s = np.broadcast_to(sigmas_s, delays_s.shape)
    except ValueError as error:
        raise InputError(
            f"sigma_s has shape {sigmas_s.shape}, which does not fit tdoa_s, {delays_s.shape}"
        ) from error
    return DelayBatch(stations, ends, delays_s, sigmas_s, sigma_s is None)
