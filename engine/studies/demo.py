"""The demo: two small studies of the `paper` scenario, over a map and against SNR."""

from collections.abc import Callable
from dataclasses import replace

import xarray

from skyfix.checks import as_count
from skyfix.studies.runner import run_study
from skyfix.studies.study import TRUE_DELAYS, Grid
from skyfix.studies.study_files import load_study
from skyfix.tdoa.estimators import DEFAULT_ESTIMATOR

__all__ = ["run_demo"]

_GRID = Grid(lat_deg=(20, 46), lon_deg=(98, 126), step_deg=2)
_SNRS_DB = (-10, -5, 0, 10, 20)
_SWEEP_TRIALS_PER_TRIAL = 20


def run_demo(
    *,
    seed: int,
    trials: int,
    solver: str,
    workers: int | None,
    progress: Callable[[str, int, int], None],
) -> tuple[xarray.Dataset, xarray.Dataset]:
    """`trials` trials at each point of the map, and twenty times as many at each SNR."""
    trials = as_count("trials", trials, minimum=1, maximum=10_000)
    over_map = replace(load_study("paper"), grid=_GRID, trials=trials, solvers=[solver])
    inside = replace(
        over_map,
        grid=None,
        trials=_SWEEP_TRIALS_PER_TRIAL * trials,
        estimators=[DEFAULT_ESTIMATOR, "gcc-phat", TRUE_DELAYS],
        sweep={"snr_db": _SNRS_DB},
    )
    return (
        run_study(
            over_map, seed=seed, workers=workers, progress=lambda *done: progress("Map", *done)
        ),
        run_study(
            inside,
            seed=seed,
            workers=workers,
            progress=lambda *done: progress("Against SNR", *done),
        ),
    )
