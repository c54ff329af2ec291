"""`solve`: checks a batch of delays, and runs a solver over it."""

import math
import threading
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyfix.checks import as_batch, as_stations, choose, numeric
from skyfix.errors import InputError
from skyfix.geodesy import LIGHT_M_S
from skyfix.kernels.arrays import Float64, Int64
from skyfix.parallel import run_chunks
from skyfix.solvers.arrivals import Arrivals, from_delays
from skyfix.solvers.fixes import Fixes
from skyfix.solvers.single_mode import GroundWave, OneHop
from skyfix.solvers.skywave import Skywave

__all__ = [
    "DEFAULT_SOLVER",
    "SOLVERS",
    "Solver",
    "as_solver",
    "model_sigma_s",
    "solve",
    "solve_checked",
]

Solver = Callable[[Arrivals], Fixes]

SOLVERS: Mapping[str, Solver] = MappingProxyType(
    {
        "skywave": Skywave(),
        "one-hop": OneHop(),
        "ground-wave": GroundWave(),
        "fixed-height": OneHop(height_sigma_m=0),
        "common-height": OneHop(height_sigma_m=math.inf),
    }
)
DEFAULT_SOLVER = "skywave"

_CHUNK = 4096  # rows a call, unless a slower solver states its own `chunk`


def as_solver(method: str | Solver, name: str = "method") -> Solver:
    """A solver from its name, or the user's own."""
    return method if callable(method) else choose(name, method, SOLVERS)


def model_sigma_s(solver: Solver) -> float:
    """The error in a delay that a solver's model leaves out; a solver may state it by this name.

    The default, 9 km, is about what the ionosphere's unevenness does to a one-hop model.
    """
    return getattr(solver, "model_sigma_s", 30e-6)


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


def _as_delays(tdoa_s: ArrayLike, pairs: int, default_pairs: bool) -> NDArray[Any]:
    delays_s = as_batch("tdoa_s", tdoa_s, "delay", real=True)
    if delays_s.shape[1] != pairs:
        each = "station but station 0, the reference" if default_pairs else "row of pairs"
        raise InputError(
            f"tdoa_s has shape {np.shape(tdoa_s)}; expected (batch, {pairs}), one for each {each}"
        )
    return delays_s


def _as_sigmas(sigma_s: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    sigmas_s = numeric("sigma_s", sigma_s)
    try:
        return np.broadcast_to(sigmas_s, shape)
    except ValueError as error:
        raise InputError(
            f"sigma_s has shape {sigmas_s.shape}, which does not fit tdoa_s, {shape}"
        ) from error


def _in_metres(delays_s: NDArray[Any], sigmas_s: NDArray[Any]) -> tuple[Float64, Float64]:
    if np.isinf(delays_s).any():
        raise InputError("tdoa_s holds an infinite value; mark a missing delay with NaN")
    if not np.all(((sigmas_s >= 1e-15) & (sigmas_s <= 1)) | np.isnan(delays_s)):
        raise InputError(
            "sigma_s must be positive, and at most a second, wherever there is a delay"
        )
    return (
        np.multiply(delays_s, LIGHT_M_S, dtype=np.float64, order="C"),
        np.multiply(sigmas_s, LIGHT_M_S, dtype=np.float64, order="C"),
    )


def solve_checked(
    stations: Float64,
    pairs: Int64,
    delays_s: NDArray[Any],
    sigmas_s: NDArray[Any],
    errors_assumed: bool,
    solver: Solver,
    workers: int | None,
) -> Fixes:
    """Run a solver, chunk by chunk, over delays and sigmas of the shape (batch, pair)."""
    out: dict[str, NDArray[Any]] = {}
    first_result = threading.Lock()

    def work(rows: slice) -> None:
        delays_m, sigmas_m = _in_metres(delays_s[rows], sigmas_s[rows])
        part = solver(from_delays(stations, pairs, delays_m, sigmas_m, errors_assumed)).arrays()
        with first_result:
            for name in part.keys() - out.keys():
                out[name] = np.empty((len(delays_s), *part[name].shape[1:]), part[name].dtype)
        for name, values in part.items():
            out[name][rows] = values

    run_chunks(work, len(delays_s), chunk=getattr(solver, "chunk", _CHUNK), workers=workers)
    if not out:  # an empty batch still has fields of the right shapes
        work(slice(0, 0))
    return Fixes(**out)


def solve(
    stations_deg: ArrayLike,
    tdoa_s: ArrayLike,
    *,
    method: str | Solver = DEFAULT_SOLVER,
    sigma_s: ArrayLike | None = None,
    pairs: ArrayLike | None = None,
    workers: int | None = None,
) -> Fixes:
    """Find a transmitter's position from each row of delays.

    Args:
        stations_deg: Latitude and longitude, (station, 2).
        tdoa_s: Arrival at each station minus arrival at station 0, (batch, station - 1).
            NaN marks a missing delay.
        method: A name in `skyfix.SOLVERS`, a configured solver such as `skyfix.OneHop(...)`, or
            any callable from `skyfix.Arrivals` to `skyfix.Fixes`.
        sigma_s: Each delay's standard error, broadcast to `tdoa_s`. Delays that share a station
            share its part of the error.
        pairs: (pair, 2), the reference and the station of each column of `tdoa_s`, for delays
            that are not all against station 0.
        workers: Threads; None uses every core. The result does not depend on it.
    """
    stations, solver = as_stations(stations_deg), as_solver(method)
    ends = _as_pairs(pairs, len(stations))
    delays_s = _as_delays(tdoa_s, len(ends), pairs is None)
    if delays_s.size and np.isnan(delays_s[0]).all() and np.isnan(delays_s).all():
        raise InputError("tdoa_s is all NaN, which marks missing delays; there is nothing to solve")
    sigmas_s = _as_sigmas(model_sigma_s(solver) if sigma_s is None else sigma_s, delays_s.shape)
    return solve_checked(stations, ends, delays_s, sigmas_s, sigma_s is None, solver, workers)
