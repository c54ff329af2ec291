"""From signals on one time grid to a fix."""

from functools import partial
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyfix.checks import as_batch, as_number, as_sample_rate, as_samples, as_stations, choose
from skyfix.errors import InputError
from skyfix.field.offsets import MAX_OFFSET_HZ, find_offsets_hz, retuned
from skyfix.field.peaks import solve_delays
from skyfix.geodesy import LIGHT_M_S, path_length_m
from skyfix.ionosphere import Ionosphere
from skyfix.kernels.arrays import Complex64, Float64, Int64
from skyfix.parallel import rows_per_chunk, run_chunks
from skyfix.solvers import Fixes
from skyfix.solvers.arrivals import Hints
from skyfix.solvers.batch import DEFAULT_SOLVER, Solver, as_solver
from skyfix.tdoa.delays import Delays, Pairs
from skyfix.tdoa.estimators import DEFAULT_ESTIMATOR, Method, as_estimator

__all__ = ["locate", "measure_delays", "network_lag_s", "station_pairs"]

_PARTNERS = 6  # on each side, so up to 13 stations make every pair
_PAIRS_A_CHUNK = 8
_ECHO_S = 0.008  # how much later than the first arrival the strongest may come


def station_pairs(stations: int, pairs: str = "all") -> Int64:
    """The pairs to compare: enough to outvote a wrong delay, at a cost linear in stations.

    The other choice is each station with the reference alone, as in the HF paper.
    """
    if choose("pairs", pairs, {"all": False, "reference": True}):
        return np.column_stack((np.zeros(stations - 1, np.int64), np.arange(1, stations)))
    every = combinations(range(stations), 2)
    return np.array([(a, b) for a, b in every if min(b - a, stations + a - b) <= _PARTNERS])


def network_lag_s(stations: Float64, duration_s: float) -> float:
    """The longest baseline, with room for echoes unless the signals are short."""
    baseline_s = path_length_m(stations[:, np.newaxis], stations).max() / LIGHT_M_S
    return max(min(1.1 * baseline_s + _ECHO_S, duration_s / 8), 1.1 * baseline_s)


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
    lag_s = (
        network_lag_s(stations, samples / rate_hz)
        if max_lag_s is None
        else as_number("max_lag_s", max_lag_s, above=0)
    )
    whole = Delays(*np.empty((2, len(batch), len(pairs))))

    def compare(rows: slice, checked: Complex64, columns: slice) -> None:
        signals = checked.reshape(-1, samples)
        ends = np.arange(0, len(signals), count).reshape(-1, 1, 1) + pairs[columns]
        delays = estimate(Pairs(signals, signals, ends.reshape(-1, 2)), rate_hz, lag_s)
        for name, values in vars(delays).items():
            part = getattr(whole, name)[rows, columns]
            part[:] = np.reshape(values, part.shape)

    def work(rows: slice) -> None:
        lone = len(batch) == 1  # then threads share its pairs
        run_chunks(
            partial(compare, rows, as_samples("iq", batch, rows)),
            len(pairs),
            chunk=_PAIRS_A_CHUNK if lone else len(pairs),
            workers=workers,
        )

    run_chunks(work, len(batch), chunk=rows_per_chunk(count * samples), workers=workers)
    return whole


def _is_doubtful(delays: Delays, pairs: Int64, stations: int) -> NDArray[np.bool_]:
    """The rows in which most of some station's pairs are missing, or unsure of their peak."""
    ends = np.any(pairs[..., np.newaxis] == np.arange(stations), axis=1)
    poor = np.isnan(delays.delay_s) | (delays.probability < 0.5)
    return np.any(2 * (poor @ ends.astype(int)) > ends.sum(axis=0), axis=1)


def locate(
    iq: ArrayLike,
    stations_deg: ArrayLike,
    *,
    sample_rate_hz: float,
    estimator: Method = DEFAULT_ESTIMATOR,
    solver: str | Solver = DEFAULT_SOLVER,
    pairs: str = "all",
    max_lag_s: float | None = None,
    max_offset_hz: float = MAX_OFFSET_HZ,
    time: object = None,
    carrier_hz: ArrayLike | None = None,
    ionosphere: Ionosphere | None = None,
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
        max_offset_hz: Where a station fits badly or not at all, its tuning is sought within this.
        time, carrier_hz, ionosphere: As for `solve`.
        workers: Threads; None uses every core. The result does not depend on it.
    """
    stations, method = as_stations(stations_deg), as_solver(solver, "solver")
    batch, ends = as_batch("iq", iq, "station", "time"), station_pairs(len(stations), pairs)
    hints = Hints.of(len(batch), len(stations), time, carrier_hz, ionosphere)
    rate_hz = as_sample_rate(sample_rate_hz)
    reach_hz = as_number("max_offset_hz", max_offset_hz, minimum=0)
    measure = partial(
        measure_delays,
        stations=stations,
        pairs=ends,
        sample_rate_hz=rate_hz,
        estimator=estimator,
        max_lag_s=max_lag_s,
    )
    delays = measure(iq, workers=workers)

    def retune(rows: slice) -> None:
        row = doubtful[rows.start]
        lag_s = max_lag_s or network_lag_s(stations, batch.shape[-1] / rate_hz)
        signals = as_samples("iq", batch, slice(row, row + 1))[0]
        if (offsets_hz := find_offsets_hz(signals, rate_hz, lag_s, reach_hz)).any():
            for name, values in vars(
                measure(retuned(signals, offsets_hz, rate_hz), workers=1)
            ).items():
                getattr(delays, name)[row] = values[0]

    doubtful = np.flatnonzero(_is_doubtful(delays, ends, len(stations)))
    run_chunks(retune, len(doubtful) * (reach_hz > 0), chunk=1, workers=workers)
    return solve_delays(delays, ends, stations, method, workers, hints)
