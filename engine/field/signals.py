"""From signals on one time grid to a fix."""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from skyfix.checks import as_batch, as_number, as_sample_rate, as_samples, as_stations, choose
from skyfix.errors import InputError
from skyfix.geodesy import LIGHT_M_S, path_length_m
from skyfix.kernels.arrays import Float64, Int64
from skyfix.parallel import rows_per_chunk, run_chunks
from skyfix.solvers import Fixes
from skyfix.solvers.batch import DEFAULT_SOLVER, Solver, as_solver, model_sigma_s, solve_batch
from skyfix.solvers.delays import DelayBatch
from skyfix.tdoa.delays import Delays, Pairs
from skyfix.tdoa.estimators import DEFAULT_ESTIMATOR, Method, as_estimator

__all__ = ["locate", "measure_delays", "solve_delays", "station_pairs"]

_PARTNERS = 6  # on each side, so up to 13 stations make every pair
_ECHO_S = 0.008  # how much later than the first arrival the strongest may come


def station_pairs(stations: int, pairs: str = "all") -> Int64:
    """The pairs to compare: enough to outvote a wrong delay, at a cost linear in stations.

    The other choice is each station with the reference alone, as in the HF paper.
    """
    if choose("pairs", pairs, {"all": False, "reference": True}):
        return np.column_stack((np.zeros(stations - 1, np.int64), np.arange(1, stations)))
    every = combinations(range(stations), 2)
    return np.array([(a, b) for a, b in every if min(b - a, stations + a - b) <= _PARTNERS])


def measure_delays(
    iq: ArrayLike,
    stations: Float64,
    pairs: Int64,
    *,
    sample_rate_hz: float,
    estimator: Method = DEFAULT_ESTIMATOR,
    max_lag_s: float | None = None,
    workers: int | None = None,
) -> Delays:
    """The delays, (batch, pair), between these pairs of stations."""
    batch, rate_hz = as_batch("iq", iq, "station", "time"), as_sample_rate(sample_rate_hz)
    estimate = as_estimator(estimator, "estimator")
    _, count, samples = batch.shape
    if count != len(stations):
        raise InputError(
            f"iq has shape {np.shape(iq)}, but stations_deg has {len(stations)} stations; "
            f"expected (batch, {len(stations)}, time)"
        )
    if max_lag_s is None:
        baseline_s = path_length_m(stations[pairs[:, 0]], stations[pairs[:, 1]]).max() / LIGHT_M_S
        # Short signals give up the room for echoes, but never the baseline.
        max_lag_s = max(min(1.1 * baseline_s + _ECHO_S, samples / 8 / rate_hz), 1.1 * baseline_s)
    lag_s = as_number("max_lag_s", max_lag_s, above=0)
    whole = Delays(*np.empty((2, len(batch), len(pairs))))

    def work(rows: slice) -> None:
        signals = as_samples("iq", batch, rows).reshape(-1, samples)
        firsts = np.arange(0, len(signals), count).reshape(-1, 1, 1)
        delays = estimate(Pairs(signals, signals, (firsts + pairs).reshape(-1, 2)), rate_hz, lag_s)
        for name, values in vars(delays).items():
            getattr(whole, name)[rows] = np.reshape(values, (-1, *getattr(whole, name).shape[1:]))

    run_chunks(work, len(batch), chunk=rows_per_chunk(count * samples), workers=workers)
    return whole


def solve_delays(
    delays: Delays, pairs: Int64, stations: Float64, solver: Solver, workers: int | None
) -> Fixes:
    """Solve measured delays, allowing also for what the solver's model leaves out.

    With no pairs, each delay is a station's own arrival, and its sigma that of a difference.
    """
    sigma_s = np.hypot(delays.sigma_s, model_sigma_s(solver)).clip(max=1.0)
    batch = DelayBatch(len(stations), pairs, delays.delay_s, sigma_s)
    return solve_batch(stations, batch, solver, workers)


def locate(
    iq: ArrayLike,
    stations_deg: ArrayLike,
    *,
    sample_rate_hz: float,
    estimator: Method = DEFAULT_ESTIMATOR,
    solver: str | Solver = DEFAULT_SOLVER,
    pairs: str = "all",
    max_lag_s: float | None = None,
    workers: int | None = None,
) -> Fixes:
    """Find a transmitter's position from each set of simultaneous signals.

    Args:
        iq: Complex baseband on one time grid, (batch, station, time) or (station, time).
        stations_deg: Latitude and longitude, (station, 2).
        sample_rate_hz: The grid's rate.
        estimator: As `method` in `estimate_tdoa`.
        solver: As `method` in `solve`. The default is for skywave; below HF use "ground-wave".
        pairs: "all", or "reference" to compare each station with station 0 alone.
        max_lag_s: By default, the longest baseline with room for echoes.
        workers: Threads; None uses every core. The result does not depend on it.
    """
    stations, method = as_stations(stations_deg), as_solver(solver, "solver")
    ends = station_pairs(len(stations), pairs)
    delays = measure_delays(
        iq,
        stations,
        ends,
        sample_rate_hz=sample_rate_hz,
        estimator=estimator,
        max_lag_s=max_lag_s,
        workers=workers,
    )
    return solve_delays(delays, ends, stations, method, workers)
