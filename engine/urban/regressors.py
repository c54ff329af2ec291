"""The urban paper's regressors, from z-scored fingerprints to positions. Each is plain arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from skyfix.kernels.arrays import Float32, Float64, Int64
from skyfix.parallel import worker_count

__all__ = ["BASELINES", "Lesson"]

Arrays = Mapping[str, NDArray[Any]]

_NEIGHBOURS, _TREES, _DRAWS = 5, 40, 8192


@dataclass(frozen=True)
class Lesson:
    """Fingerprints with their positions. The area is cut into `slices` by `slices` parts."""

    prints: Float32
    points_m: Float64
    slices: int
    width: int
    seed: int
    workers: int | None


class Regressor(NamedTuple):
    fit: Callable[[Lesson], Arrays]
    predict: Callable[[Arrays, Float32], Float64]


def _flat(prints: Float32) -> Float32:
    return prints.reshape(len(prints), -1)


def _nearest(known: Float32, prints: Float32) -> Int64:
    """Rows (batch, neighbour). In 40 dimensions a tree is no faster than trying them all."""
    known, lengths = _flat(known), np.sum(_flat(known) ** 2, axis=1)
    return np.array(
        [
            np.argpartition(lengths - 2 * (known @ each), _NEIGHBOURS)[:_NEIGHBOURS]
            for each in _flat(prints)
        ]
    )


def _fit_neighbours(lesson: Lesson) -> Arrays:
    return {"prints": lesson.prints, "places_m": lesson.points_m}


def _neighbours(arrays: Arrays, prints: Float32) -> Float64:
    return np.median(arrays["places_m"][_nearest(arrays["prints"], prints)], axis=1)


def _fit_forest(lesson: Lesson) -> Arrays:
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(
        _TREES,
        max_features=0.3,
        min_samples_leaf=2,
        random_state=lesson.seed % 2**32,
        n_jobs=worker_count(lesson.workers),
    )
    trees = [each.tree_ for each in forest.fit(_flat(lesson.prints), lesson.points_m).estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
    branches = [
        root
        + np.where(
            tree.children_left < 0,
            np.arange(tree.node_count),
            (tree.children_left, tree.children_right),
        ).T
        for root, tree in zip(roots, trees, strict=True)
    ]
    return {
        "roots": roots,
        "branches": np.concatenate(branches).astype(np.int32),  # a leaf leads to itself
        "tested": np.concatenate([tree.feature.clip(0) for tree in trees]).astype(np.int16),
        "thresholds": np.concatenate([tree.threshold for tree in trees]),
        "places_m": np.concatenate([tree.value[..., 0] for tree in trees]).astype(np.float32),
        "depth": np.array(max(tree.max_depth for tree in trees)),
    }


def _forest(arrays: Arrays, prints: Float32) -> Float64:
    nodes = np.tile(arrays["roots"], (len(prints), 1))
    for _ in range(arrays["depth"]):
        above = (
            np.take_along_axis(_flat(prints), arrays["tested"][nodes], axis=1)
            > arrays["thresholds"][nodes]
        )
        nodes = arrays["branches"][nodes, above.astype(int)]
    return arrays["places_m"][nodes].mean(axis=1, dtype=float)


def _sliced(
    fit: Callable[[Lesson, list[Int64], Float64], Arrays],
    predict: Callable[[Arrays, Float32], Float64],
) -> Regressor:
    """A model for each slice, on positions scaled to it. The nearest fingerprints pick one."""

    def fit_slices(lesson: Lesson) -> Arrays:
        low_m, size_m = lesson.points_m.min(axis=0), np.ptp(lesson.points_m, axis=0) + 1e-6
        cells = ((lesson.points_m - low_m) / size_m * (lesson.slices, lesson.slices, 1)).astype(int)
        used, owners = np.unique(cells, axis=0, return_inverse=True)
        unit_m = size_m / (lesson.slices, lesson.slices, 1)
        middles_m = low_m + (used + 0.5) * unit_m
        members = [np.flatnonzero(owners == each) for each in range(len(used))]
        own = fit(lesson, members, (lesson.points_m - middles_m[owners]) / unit_m)
        return {f"each_{name}": values for name, values in own.items()} | {
            "prints": lesson.prints,
            "owners": owners,
            "middles_m": middles_m,
            "unit_m": unit_m,
        }

    def predict_slices(arrays: Arrays, prints: Float32) -> Float64:
        votes = arrays["owners"][_nearest(arrays["prints"], prints)]
        picked = np.array([np.bincount(row).argmax() for row in votes])
        out = np.empty((len(prints), 3))
        for index in np.unique(picked):
            own = {
                name[5:]: values[index]
                for name, values in arrays.items()
                if name.startswith("each_")
            }
            out[picked == index] = predict(own, prints[picked == index]).clip(-1, 1)
        return arrays["middles_m"][picked] + out * arrays["unit_m"]

    return Regressor(fit_slices, predict_slices)


def _with_ones(prints: Float32) -> Float64:
    return np.column_stack((_flat(prints), np.ones(len(prints))))


def _fit_linear(lesson: Lesson, members: list[Int64], targets: Float64) -> Arrays:
    return {
        "weights": np.array(
            [np.linalg.lstsq(_with_ones(lesson.prints[rows]), targets[rows])[0] for rows in members]
        )
    }


def _linear(arrays: Arrays, prints: Float32) -> Float64:
    return _with_ones(prints) @ arrays["weights"]


def _nine(arrays: Arrays, prints: Float32) -> Float64:
    """The paper's (30) to (32), summed over the sensors."""
    delays, levels = np.moveaxis(prints.astype(float), -1, 0)
    sums = np.column_stack([each.sum(axis=(1, 2)) for each in (delays**2, levels**2 - levels)])
    return np.sqrt(np.maximum(sums @ arrays["weights"][:2], 1e-12)) + arrays["weights"][2]


def _fit_nine(lesson: Lesson, members: list[Int64], targets: Float64) -> Arrays:
    def fit(rows: Int64) -> Float64:
        def misses(weights: Float64) -> Float64:
            return np.ravel(
                _nine({"weights": weights.reshape(3, 3)}, lesson.prints[rows]) - targets[rows]
            )

        return optimize.least_squares(
            misses, np.repeat((0.01, 0.01, -0.6), 3), max_nfev=15
        ).x.reshape(3, 3)

    return {"weights": np.array([fit(rows[:: len(rows) // 500 + 1]) for rows in members])}


def _fit_network(lesson: Lesson, members: list[Int64], targets: Float64) -> Arrays:
    from skyfix.models.position_net import fit_networks

    draws = max(_DRAWS, *map(len, members))
    rows = np.array([each[np.arange(draws) * len(each) // draws] for each in members])
    return fit_networks(_flat(lesson.prints), targets, rows, lesson.width, lesson.seed)


def _network(arrays: Arrays, prints: Float32) -> Float64:
    from skyfix.models.position_net import run_network

    return run_network(dict(arrays), _flat(prints))


BASELINES = {
    "network": _sliced(_fit_network, _network),
    "nine-parameter": _sliced(_fit_nine, _nine),
    "linear": _sliced(_fit_linear, _linear),
    "knn": Regressor(_fit_neighbours, _neighbours),
    "forest": Regressor(_fit_forest, _forest),
}
