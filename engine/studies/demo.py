"""The demo study: the `paper` scenario from waveform to position, over a map and against SNR."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skyfix.checks import as_count, as_seed
from skyfix.field import locate
from skyfix.kernels.arrays import Float64, Int64
from skyfix.parallel import run_chunks
from skyfix.solvers import Status, solve
from skyfix.solvers.batch import DEFAULT_SOLVER
from skyfix.studies import paper
from skyfix.tdoa.estimators import DEFAULT_ESTIMATOR

__all__ = ["FLOOR", "Demo", "Summary", "run_demo"]

FLOOR = "true delays"
"""Stands in for an estimator, to show the error that the ionosphere alone causes."""

_MAP_SNR_DB = 5.0
_MAP_LAT_DEG, _MAP_LON_DEG = np.arange(20.0, 47, 2), np.arange(98.0, 127, 2)
_SWEEP_SNR_DB = np.arange(-10.0, 21, 5)
_SWEEP_TRIALS_PER_TRIAL = 12
_CHUNK = 16


class Outcomes(NamedTuple):
    """Each trial's position error, NaN if there was no fix, and its status."""

    error_km: Float64
    status: Int64


class Summary(NamedTuple):
    """Errors are over the trials that gave a position; shares are of all trials."""

    estimator: str
    snr_db: float
    trials: int
    median_km: float
    mean_km: float
    within_30_km: float
    flagged: float
    no_fix: float


@dataclass(frozen=True)
class Demo:
    """The map's axes are (lat, lon, trial), and each estimator's sweep has (snr, trial)."""

    seed: int
    solver: str
    lat_deg: Float64
    lon_deg: Float64
    map_snr_db: float
    map: Outcomes
    snr_db: Float64
    sweeps: dict[str, Outcomes]

    @property
    def trials(self) -> int:
        return self.map.error_km.size + self.sweeps[FLOOR].error_km.size

    def map_summary(self) -> Summary:
        return _summarise(DEFAULT_ESTIMATOR, self.map_snr_db, *self.map)

    def sweep_summaries(self) -> list[Summary]:
        return [
            _summarise(estimator, snr_db, error_km, status)
            for estimator, sweep in self.sweeps.items()
            for snr_db, error_km, status in zip(self.snr_db, *sweep, strict=True)
        ]


def _summarise(estimator: str, snr_db: float, error_km: Float64, status: Int64) -> Summary:
    found_km = error_km[np.isfinite(error_km)]
    return Summary(
        estimator=estimator,
        snr_db=float(snr_db),
        trials=error_km.size,
        median_km=float(np.median(found_km)) if found_km.size else np.nan,
        mean_km=float(np.mean(found_km)) if found_km.size else np.nan,
        within_30_km=float(np.mean(error_km <= 30)),
        flagged=float(np.mean(np.isfinite(error_km) & (status != Status.OK))),
        no_fix=1 - found_km.size / error_km.size,
    )


def _run_trials(
    transmitters_deg: Float64,
    snr_db: Float64,
    trials: Int64,
    estimators: Sequence[str],
    solver: str,
    seed: int,
    workers: int | None,
    progress: Callable[[int], None] | None,
) -> dict[str, Outcomes]:
    """Run trials of any shape. Every estimator sees the same signals."""
    points_deg, snrs_db, numbers = transmitters_deg.reshape(-1, 2), snr_db.ravel(), trials.ravel()
    results = {
        name: Outcomes(np.empty(trials.shape), np.empty(trials.shape, np.int64))
        for name in estimators
    }

    def work(rows: slice) -> None:
        drawn = paper.trials_at(points_deg[rows], snrs_db[rows], seed=seed, trials=numbers[rows])
        arrivals_s, iq = drawn.routes.arrival_s, drawn.iq()
        for name, result in results.items():
            if name == FLOOR:
                fixes = solve(
                    paper.STATIONS_DEG,
                    arrivals_s[:, 1:] - arrivals_s[:, :1],
                    method=solver,
                    workers=1,
                )
            else:
                fixes = locate(
                    iq,
                    paper.STATIONS_DEG,
                    sample_rate_hz=paper.SCENARIO.sample_rate_hz,
                    estimator=name,
                    solver=solver,
                    workers=1,
                )
            result.error_km.flat[rows] = fixes.error_m(points_deg[rows]) / 1000
            result.status.flat[rows] = fixes.status

    run_chunks(work, trials.size, chunk=_CHUNK, workers=workers, progress=progress)
    return results


def run_demo(
    *,
    seed: int,
    trials: int,
    solver: str = DEFAULT_SOLVER,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Demo:
    """Run `trials` trials at each point of the map, and twelve times as many at each SNR.

    `progress` is told how many trials were just finished, and how many there are in all.
    """
    seed, trials = as_seed(seed), as_count("trials", trials, minimum=1, maximum=10_000)
    *grid, _ = np.meshgrid(_MAP_LAT_DEG, _MAP_LON_DEG, range(trials), indexing="ij")
    map_trials = np.arange(grid[0].size).reshape(grid[0].shape)
    # Every SNR gets the same transmitters and channels, so that the curves are smooth.
    numbers = map_trials.size + np.arange(_SWEEP_TRIALS_PER_TRIAL * trials)
    sweep_snr_db, sweep_trials = np.meshgrid(_SWEEP_SNR_DB, numbers, indexing="ij")
    count = map_trials.size + sweep_trials.size
    common = solver, seed, workers, (lambda done: progress(done, count)) if progress else None
    map_snr_db = np.full(map_trials.shape, _MAP_SNR_DB)
    mapped = _run_trials(
        np.stack(grid, axis=-1), map_snr_db, map_trials, [DEFAULT_ESTIMATOR], *common
    )
    inside_deg = paper.draw_transmitters(seed=seed, trials=sweep_trials.ravel())
    estimators = [DEFAULT_ESTIMATOR, "gcc-phat", FLOOR]
    return Demo(
        seed=seed,
        solver=solver,
        lat_deg=_MAP_LAT_DEG,
        lon_deg=_MAP_LON_DEG,
        map_snr_db=_MAP_SNR_DB,
        map=mapped[DEFAULT_ESTIMATOR],
        snr_db=_SWEEP_SNR_DB,
        sweeps=_run_trials(inside_deg, sweep_snr_db, sweep_trials, estimators, *common),
    )
