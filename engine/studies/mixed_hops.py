"""The `mixed-hops` scenario: nine receivers, of which one or two do not hear one F hop first."""

from dataclasses import replace

import numpy as np

from skyfix.draws import Stream, normal, uniform
from skyfix.geodesy import LIGHT_M_S, path_length_m
from skyfix.kernels.arrays import Float64, Int64
from skyfix.solvers import LinkMode
from skyfix.studies import paper
from skyfix.studies.trials import draw_setting
from skyfix.studies.worlds import Mirror

__all__ = ["STATIONS_DEG", "draw_arrivals"]

_FURTHER = {"Urumqi": (43.8, 87.6), "Harbin": (45.7, 126.6), "Lanzhou": (36.1, 103.8)}
_SCENARIO = replace(paper.SCENARIO, receivers={**paper.SCENARIO.receivers, **_FURTHER})
STATIONS_DEG = _SCENARIO.stations_deg


def _draw_modes(ranges_m: Float64, seed: int, trials: Int64) -> Int64:
    """On one or two links: two F hops (60 %), one E hop (25 %, if in range) or three F hops."""
    draws = uniform(seed, trials, Stream.HOPS, len(STATIONS_DEG), 3)
    odd = draws[..., 0].argsort().argsort() < 1 + (draws[:, :1, 1] < 0.5)
    # Where the E layer is out of range, the other two share its chance in proportion.
    kind = draws[..., 2] * np.where(ranges_m < 2000e3, 1.0, 0.75)
    other = np.select([kind < 0.6, kind < 0.75], [LinkMode.F2, LinkMode.F3], LinkMode.E)
    return np.where(odd, other, LinkMode.F1)


def draw_arrivals(
    transmitters_deg: Float64, *, seed: int, trials: Int64, scatter_m: float = 10e3
) -> tuple[Float64, Int64]:
    """Each link's first usable arrival in seconds, with 1 km of timing noise, and its mode."""
    points_deg, links = transmitters_deg[:, np.newaxis], len(STATIONS_DEG)
    modes = _draw_modes(path_length_m(points_deg, STATIONS_DEG), seed, trials)
    heights_m = Mirror(scatter_m=scatter_m).heights_m(draw_setting(_SCENARIO, seed, trials))
    is_e = modes == LinkMode.E
    paths_m = path_length_m(
        points_deg,
        STATIONS_DEG,
        hops=np.where(is_e, 1, modes),
        height_m=np.where(is_e, 110e3, heights_m),
    )
    return (paths_m + 1e3 * normal(seed, trials, Stream.TIMING, links)) / LIGHT_M_S, modes
