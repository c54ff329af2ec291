"""From a table of delays to fixes."""

import numpy as np

from skyfix.io.delays import DelayTable
from skyfix.solvers import Fixes, solve
from skyfix.solvers.batch import DEFAULT_SOLVER, Solver, as_solver, model_sigma_s

__all__ = ["locate_table"]


def locate_table(
    table: DelayTable, *, solver: str | Solver = DEFAULT_SOLVER, workers: int | None = None
) -> Fixes:
    """One fix for each of the table's. A delay with no sigma gets the solver's default."""
    method, unknown = as_solver(solver, "solver"), np.isnan(table.sigma_s)
    sigma_s = None if unknown.all() else np.where(unknown, model_sigma_s(method), table.sigma_s)
    return solve(
        table.stations_deg,
        table.tdoa_s,
        method=method,
        sigma_s=sigma_s,
        pairs=table.pairs,
        workers=workers,
    )
