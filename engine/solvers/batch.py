"""`solve`: checks a batch of delays, and runs a solver over it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from types import MappingProxyType

from numpy.typing import ArrayLike

from skyfix.checks import as_stations, choose
from skyfix.ionosphere import Ionosphere
from skyfix.kernels.arrays import Float64
from skyfix.parallel import gather_chunks, in_processes, worker_count
from skyfix.solvers.arrivals import Arrivals, Hints
from skyfix.solvers.delays import DelayBatch, as_delay_batch
from skyfix.solvers.fixes import Fixes
from skyfix.solvers.sdp import Sdp
from skyfix.solvers.single_mode import GroundWave, OneHop
from skyfix.solvers.skywave import Skywave
from skyfix.solvers.straight import STRAIGHT_METHODS, StraightLines

__all__ = [
    "DEFAULT_SOLVER",
    "SOLVERS",
    "Solver",
    "as_solver",
    "model_sigma_s",
    "solve",
    "solve_batch",
]

Solver = Callable[[Arrivals], Fixes]

SOLVERS: Mapping[str, Solver] = MappingProxyType(
    {
        "skywave": Skywave(),
        "skywave-mirror": Skywave(refine=False),
        "one-hop": OneHop(),
        "ground-wave": GroundWave(),
        "sdp": Sdp(),
        "sdp-clarabel": Sdp(backend="clarabel"),
        "sdp-mosek": Sdp(backend="mosek"),
        "fixed-height": OneHop(height_sigma_m=0),
        "common-height": OneHop(height_sigma_m=math.inf),
        **{name: StraightLines(name) for name in STRAIGHT_METHODS},
    }
)
DEFAULT_SOLVER = "skywave"

_CHUNK = 4096  # rows a call, unless a slower solver states its own `chunk`
_TRACED_CHUNK = 8
_WORTH_PROCESSES = 2048  # rows, for a solver that states `holds_gil`: starting them takes seconds


def as_solver(method: str | Solver, name: str = "method") -> Solver:
    """A solver from its name, or the user's own."""
    return method if callable(method) else choose(name, method, SOLVERS)


def model_sigma_s(solver: Solver) -> float:
    """The error in a delay that a solver's model leaves out; a solver may state it by this name.

    The default, 9 km, is about what the ionosphere's unevenness does to a one-hop model.
    """
    return getattr(solver, "model_sigma_s", 30e-6)


def solve_batch(stations: Float64, batch: DelayBatch, solver: Solver, workers: int | None) -> Fixes:
    """Run a solver over checked delays, chunk by chunk."""
    count, chunk = len(batch.delays_s), getattr(solver, "chunk", _CHUNK)
    if isinstance(solver, Skywave) and batch.hints and batch.hints.knows_sky.any():
        chunk = _TRACED_CHUNK
    if (
        getattr(solver, "holds_gil", False)
        and count >= _WORTH_PROCESSES
        and worker_count(workers) > 1
    ):
        solver = in_processes(solver, worker_count(workers))
    return gather_chunks(
        lambda rows: solver(batch.arrivals(stations, rows)),
        count,
        chunk=chunk,
        workers=workers,
    )


def solve(
    stations_deg: ArrayLike,
    tdoa_s: ArrayLike,
    *,
    method: str | Solver = DEFAULT_SOLVER,
    sigma_s: ArrayLike | None = None,
    pairs: ArrayLike | None = None,
    time: object = None,
    carrier_hz: ArrayLike | None = None,
    ionosphere: Ionosphere | None = None,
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
        time, carrier_hz: For all rows or for each. With both, skywave takes priors from rays.
        ionosphere: What the rays pass through. By default the solar flux is taken as unknown.
        workers: Threads; None uses every core. The result does not depend on it.
    """
    stations, solver = as_stations(stations_deg), as_solver(method)
    batch = as_delay_batch(len(stations), tdoa_s, pairs, sigma_s, model_sigma_s(solver))
    hints = Hints.of(len(batch.delays_s), len(stations), time, carrier_hz, ionosphere)
    return solve_batch(stations, replace(batch, hints=hints), solver, workers)
