"""The default solver: skywave with a mode for each link, chosen from the data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyfix.checks import numeric
from skyfix.errors import InputError
from skyfix.geodesy import centre_of, to_unit
from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.atlas import Atlas, draw_atlas
from skyfix.kernels.hypotheses import Prior
from skyfix.kernels.link_modes import MODES
from skyfix.kernels.skywave import fix_skywave
from skyfix.solvers import refinement
from skyfix.solvers.arrivals import Arrivals, rows_by_stations
from skyfix.solvers.fixes import Draft, Fixes
from skyfix.solvers.single_mode import as_sky

__all__ = ["Skywave"]

_USUAL_SCATTER_M = 11e3
_UNCERTAIN, _CERTAIN = 4.0, 1e6  # degrees of freedom behind the scatter
_SMALLEST_RADIUS = 0.08  # 500 km: skywave comes from afar, however small the network


def _radius(points: Float64) -> float:
    return max(float(np.linalg.norm(points - centre_of(points), axis=1).max()), _SMALLEST_RADIUS)


def _networks(stations: Float64, present: NDArray[np.bool_]) -> Iterator[tuple[Int64, Int64]]:
    """Rows, and the stations to lay their search grid round.

    That is all of the stations, unless a row was heard in only one corner of the network.
    """
    shared, radius = np.ones(len(present), bool), _radius(stations)
    for rows, used in [] if present.all() else rows_by_stations(present):
        if len(used) >= 3 and _radius(stations[used]) < 0.6 * radius:
            shared[rows] = False
            yield rows, used
    if shared.any():
        yield np.flatnonzero(shared), np.arange(len(stations))


@lru_cache(maxsize=4)
def _atlas(stations: bytes, heights_m: bytes, weights: bytes) -> Atlas:
    """Arrays come as bytes, so that a network's atlas is drawn once."""
    points = np.frombuffer(stations).reshape(-1, 3)
    mode_weights = np.frombuffer(weights).reshape(-1, MODES)
    middle = tuple(centre_of(points))
    return draw_atlas(points, middle, _radius(points), np.frombuffer(heights_m), mode_weights)


def _for_each_station(name: str, value: ArrayLike, *shape: int) -> Float64:
    try:
        return np.broadcast_to(value, shape).astype(np.float64, order="C")
    except ValueError as error:
        raise InputError(
            f"{name} has shape {np.shape(value)}; expected {shape[1:]} or, by station, {shape}"
        ) from error


@dataclass(frozen=True, kw_only=True, eq=False)
class Skywave:
    """The most probable position, over every link's mode and a common height of the F region.

    Attributes:
        height_m: The expected virtual height, for all links or for each station's.
        height_sigma_m: How far all of them may be off together.
        scatter_m: Each link's own deviation. By default it is about 11 km, and learnt from each
            row's residuals; a number is taken as known.
        mode_weights: The odds of ground wave, one, two and three F hops, and one E hop, where all
            are in range: for all links or, as (station, 5), for each. Zero rules a mode out.
        refine: Weigh that fix against the echoes and the ionosphere, where they are known.
    """

    height_m: ArrayLike = 300e3
    height_sigma_m: float = 50e3
    scatter_m: float | None = None
    mode_weights: ArrayLike = (0.5, 0.91, 0.04, 0.01, 0.04)
    refine: bool = True

    model_sigma_s: ClassVar[float] = 10e-6  # 2 km at each station; the scatter covers the sky
    chunk: ClassVar[int] = 256

    def __post_init__(self) -> None:
        for height_m in np.unique(numeric("height_m", self.height_m)):
            as_sky(height_m, self.height_sigma_m, self.scatter_m or 0)
        if self.height_sigma_m > 1000e3:
            raise InputError("height_sigma_m must be at most 1000e3: modes need a prior on it")
        weights = np.atleast_1d(numeric("mode_weights", self.mode_weights))
        if not (np.all((weights >= 0) & np.isfinite(weights)) and np.all(weights.sum(axis=-1) > 0)):
            raise InputError("mode_weights must be finite, not negative, and not all zero")

    def __call__(self, arrivals: Arrivals) -> Fixes:
        stations = to_unit(arrivals.stations_deg)
        heights_m = _for_each_station("height_m", self.height_m, len(stations))
        weights = _for_each_station("mode_weights", self.mode_weights, len(stations), MODES)
        scatter_m = _USUAL_SCATTER_M if self.scatter_m is None else self.scatter_m
        sky = as_sky(float(heights_m.mean()), self.height_sigma_m, scatter_m)
        certainty = _UNCERTAIN if self.scatter_m is None else _CERTAIN
        draft = Draft.blank(arrivals)
        for rows, used in _networks(stations, np.isfinite(arrivals.arrivals_m)):
            block = np.ix_(rows, used)
            part = Draft(draft.records[rows], draft.residuals_m[block], draft.modes[block])
            fix_skywave(
                stations[used],
                arrivals.arrivals_m[block],
                arrivals.variances_m2[block],
                np.searchsorted(used, arrivals.groups[block]),
                Prior(sky, certainty, weights[used]),
                heights_m[used] - sky.height_m,
                _atlas(*(table[used].tobytes() for table in (stations, heights_m, weights))),
                *part,
            )
            draft.records[rows], draft.residuals_m[block], draft.modes[block] = part
        fixes = draft.fixes()
        if self.refine:
            refinement.refine(arrivals, fixes)
        return fixes
