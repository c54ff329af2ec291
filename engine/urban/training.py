"""`train`: a regressor, refined by calibration emitters and tried on simulated ones."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from skyfix.checks import as_count, as_seed, choose
from skyfix.errors import InputError
from skyfix.field.peaks import median_of
from skyfix.kernels.arrays import Float32, Float64
from skyfix.parallel import gather_chunks
from skyfix.solvers.fixes import CHI_SQUARE_95, squared_sigmas
from skyfix.urban.coarse import Coarse, coarse_of
from skyfix.urban.database import Database
from skyfix.urban.features import fingerprints, scaling_of
from skyfix.urban.locators import DEFAULT_REGRESSOR, REGRESSORS, Locator
from skyfix.urban.matching import covariances_of
from skyfix.urban.observing import Observed, observe
from skyfix.urban.regressors import BASELINES, Lesson
from skyfix.urban.scenes import as_points
from skyfix.urban.signals import as_bandwidth, ideal_responses, simulate

__all__ = ["Emitters", "Trainer", "train"]

_TRIED, _TRIAL_WORLD = 400, 1000  # no database has a world of that number
_FEWEST_KNOWN, _KNOWN_COPIES = 5, 3


@dataclass(frozen=True)
class Emitters:
    """Calibration emitters: their places (emitter, 3), and signals as for `locate`."""

    points_m: ArrayLike
    iq: ArrayLike
    sample_rate_hz: float
    waveform: ArrayLike | None = None


def _widening(errors_m: Float64, covariance_m2: Float64) -> float:
    """The factor with which 95 % of these ellipses would hold."""
    squares = squared_sigmas(errors_m[:, 0], errors_m[:, 1], covariance_m2)
    return (
        float(np.nanquantile(squares, 0.95)) / CHI_SQUARE_95 if np.isfinite(squares).any() else 1.0
    )


@dataclass(frozen=True, eq=False)
class Trainer:
    """What several regressors share is worked out once."""

    database: Database
    bandwidth_hz: float
    calibration: Emitters | None
    seed: int
    workers: int | None

    @cached_property
    def _known(self) -> tuple[Float64, Observed] | None:
        if not (given := self.calibration):
            return None
        points_m = as_points("the calibration's points_m", given.points_m)
        observed = observe(
            self.database.site,
            given.iq,
            given.sample_rate_hz,
            self.bandwidth_hz,
            given.waveform,
            self.workers,
        )
        if len(points_m) != len(observed.heard):
            raise InputError(
                f"the calibration has {len(points_m)} points, but {len(observed.heard)} signals"
            )
        if not (inside := self.database.site.depth_m(points_m) > -self.database.site.step_m).all():
            raise InputError(
                f"calibration emitter {np.argmin(inside) + 1} lies outside the database"
            )
        if len(observed.usable) < _FEWEST_KNOWN:
            raise InputError(
                f"a calibration needs {_FEWEST_KNOWN} emitters that three sensors heard"
            )
        return points_m, observed

    @cached_property
    def _coarse(self) -> tuple[Coarse, Float64]:
        """Those, and the sensors' biases. One within three sigmas of zero is dropped."""
        coarse, grid_m = coarse_of(self.database, self.bandwidth_hz), self.database.points_m
        biases = np.zeros((2, len(self.database.site.names)))
        if not self._known:
            return coarse, biases
        known_m, observed = self._known
        # Multipath gives a sensor a bias of its own, which the same places show in every world.
        database, nearest = self.database, KDTree(grid_m).query(known_m)[1]
        delay_s, strength = (
            np.concatenate(each[:, nearest]) for each in (database.delay_s, database.strength)
        )
        control = ideal_responses(
            delay_s, strength, self.bandwidth_hz, database.site.errors, self.seed, self.workers
        )
        usual = coarse.residuals(
            control.centred(self.bandwidth_hz), np.tile(nearest, len(database.delay_s))
        )
        for _ in range(8):
            gaps = coarse.residuals(observed.less(biases).responses, nearest)
            biases = biases + np.nan_to_num(median_of(gaps, 1) - median_of(usual, 1))
            biases -= np.median(biases, axis=1, keepdims=True)  # what all share is the emitter's
        spreads = 1.5 * median_of(abs(gaps - median_of(gaps, 1)[:, np.newaxis]), 1)
        biases *= np.abs(biases) > 3 * 1.6 * spreads / np.sqrt(
            np.isfinite(gaps).sum(axis=1).clip(1)
        )
        return coarse.refined(observed.less(biases).responses, grid_m, known_m, nearest), biases

    @cached_property
    def _tried(self) -> tuple[Float64, list[Observed]]:
        """Emitters off the grid in yet another world, with a known waveform and without."""
        site = self.database.site
        world = site.world(self.database.seed, _TRIAL_WORLD)
        points_m = site.scatter_m(world, _TRIED, self.seed)
        paths = site.trace(world, points_m, max_paths=32, workers=self.workers)
        heard = simulate(
            paths,
            bandwidth_hz=self.bandwidth_hz,
            seed=self.seed,
            errors=site.errors,
            workers=self.workers,
        )
        modes = [
            observe(site, heard.iq, heard.sample_rate_hz, self.bandwidth_hz, each, self.workers)
            for each in (heard.waveform, None)
        ]
        if min(len(each.usable) for each in modes) < _TRIED // 20:
            raise InputError(
                "three sensors hear under a twentieth of the area; move them, or add more"
            )
        return points_m, modes

    @cached_property
    def _prints(self) -> tuple[Float32, Float64]:
        """The map's fingerprints as MUSIC would measure them, and their places."""
        database = self.database
        seen = np.flatnonzero(database.strength[0, : database.grid_size, :, 0].any(axis=1))
        responses = ideal_responses(
            database.delay_s[0, seen],
            database.strength[0, seen],
            self.bandwidth_hz,
            database.site.errors,
            self.seed,
            self.workers,
        )
        prints = fingerprints(responses, self.bandwidth_hz, self.workers)
        points_m = database.points_m[seen]
        if not self._known:
            return prints, points_m
        known_m, observed = self._known
        rows = observed.usable.repeat(_KNOWN_COPIES)
        return np.concatenate(
            (prints, observed.less(self._coarse[1]).prints[rows])
        ), np.concatenate((points_m, known_m[rows]))

    def _weights(self, locator: Locator, observed: Observed) -> Float64:
        rows = observed.usable[: _TRIED // 2]
        lists = gather_chunks(
            lambda part: locator.shortlists(observed.responses.rows(rows[part])),
            len(rows),
            chunk=8,
            workers=self.workers,
        )
        return lists.best_weights(self._tried[0][rows], locator.site.step_m)

    def fit(self, regressor: str, *, slices: int = 4, width: int = 8) -> Locator:
        choose("regressor", regressor, dict.fromkeys(REGRESSORS))
        slices = as_count("slices", slices, minimum=1, maximum=32)
        width = as_count("width", width, minimum=1, maximum=4096)
        arrays: dict[str, NDArray[Any]] = self._coarse[0]._asdict() | {
            "biases": self._coarse[1],
            "grid_size": np.array(self.database.grid_size),
        }
        locator = Locator(self.database.site, self.bandwidth_hz, regressor, arrays)
        true_m, modes = self._tried
        if regressor == DEFAULT_REGRESSOR:
            arrays |= vars(covariances_of(self.database, self.bandwidth_hz, self.workers))
            arrays["points_m"] = self.database.points_m
            arrays["weights"] = np.array([self._weights(locator, each) for each in modes])
        else:
            prints, points_m = self._prints
            scaling, usual = scaling_of(prints)
            lesson = Lesson(
                scaling(prints[usual]), points_m[usual], slices, width, self.seed, self.workers
            )
            arrays |= scaling._asdict() | dict(BASELINES[regressor].fit(lesson))

        scales, limits = [], []
        for observed in modes:
            found, tdoa = locator.estimate(observed), observed.tdoa
            scales.append(
                [
                    _widening(
                        each.position_m - true_m[:, : each.position_m.shape[1]], each.covariance_m2
                    )
                    for each in (found, tdoa)
                ]
            )
            lowest, middle = np.nanquantile(found.match, (0.01, 0.5))
            limits.append(
                [lowest - 0.15 * (middle - lowest), max(np.nanquantile(found.outside, 0.99), 0.0)]
            )
        return replace(
            locator,
            arrays=arrays | {"scales": np.array(scales), "limits": np.array(limits)},
        )


def train(
    database: Database,
    *,
    bandwidth_hz: float,
    regressor: str = DEFAULT_REGRESSOR,
    calibration: Emitters | None = None,
    slices: int = 4,
    width: int = 8,
    seed: int = 0,
    workers: int | None = None,
) -> Locator:
    """Make a model that locates signals of one bandwidth.

    Args:
        regressor: "matcher", or the urban paper's "network", "nine-parameter", "linear", "knn" or
            "forest".
        calibration: Takes out each sensor's bias in time and gain, and refines the fingerprints.
        slices: For the first three of those, the area is cut into so many parts each way.
        width: The network's hidden layer.
        workers: Threads; None uses every core.
    """
    if not isinstance(database, Database) or not isinstance(calibration, Emitters | None):
        raise InputError(
            "database must be a skyfix.urban.Database, and calibration skyfix.urban.Emitters"
        )
    trainer = Trainer(database, as_bandwidth(bandwidth_hz), calibration, as_seed(seed), workers)
    return trainer.fit(regressor, slices=slices, width=width)
