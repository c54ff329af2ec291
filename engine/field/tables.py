"""From a table of delays to fixes."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from skyfix.checks import as_stations
from skyfix.io.delays import DelayTable
from skyfix.ionosphere import Ionosphere
from skyfix.solvers import Fixes
from skyfix.solvers.arrivals import Hints
from skyfix.solvers.batch import DEFAULT_SOLVER, Solver, as_solver, model_sigma_s, solve_batch
from skyfix.solvers.delays import DelayBatch, as_delay_batch

__all__ = ["locate_table", "solve_table"]


def solve_table(
    table: DelayTable,
    solver: str | Solver,
    time: object,
    carrier_hz: ArrayLike | None,
    ionosphere: Ionosphere | None,
    workers: int | None,
) -> tuple[DelayBatch, Fixes]:
    """The table's fixes, and what they were solved from."""
    method = as_solver(solver, "solver")
    unknown = np.isnan(table.sigma_s)
    stations = as_stations(table.stations_deg)
    sigma_s = None if unknown.all() else np.where(unknown, model_sigma_s(method), table.sigma_s)
    batch = as_delay_batch(len(stations), table.tdoa_s, table.pairs, sigma_s, model_sigma_s(method))
    batch = replace(
        batch, hints=Hints.of(len(table.fixes), len(stations), time, carrier_hz, ionosphere)
    )
    return batch, solve_batch(stations, batch, method, workers)


def locate_table(
    table: DelayTable,
    *,
    solver: str | Solver = DEFAULT_SOLVER,
    time: object = None,
    carrier_hz: ArrayLike | None = None,
    ionosphere: Ionosphere | None = None,
    workers: int | None = None,
) -> Fixes:
    """Each of the table's fixes, as by `solve`. A delay with no sigma gets the solver's default."""
    return solve_table(table, solver, time, carrier_hz, ionosphere, workers)[1]
