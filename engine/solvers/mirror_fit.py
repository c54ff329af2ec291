"""How well a fix's own modes, off one mirror, explain its arrivals."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from skyfix.geodesy import bearing_vectors, mirror_paths, path_length_m
from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.link_modes import E_HEIGHT_M, LinkMode
from skyfix.solvers.arrivals import Arrivals
from skyfix.solvers.fixes import Fixes

__all__ = ["Modelled", "cost_over", "log_evidence", "modelled"]

USUAL_HEIGHT_M, HEIGHT_SIGMA_M = 300e3, 50e3

_SCATTERS_M = np.array([4e3, 8e3, 14e3])
_WILD_M = 800e3  # a Gaussian this wide stands for a delay that is simply wrong
# By LinkMode, with NONE last.
_HOPS = np.array([0, 1, 2, 3, 1, 1, 1])
_ODDS = np.array([0.5, 0.88, 0.04, 0.01, 0.1, 0.02, np.sqrt(2 * np.pi) * _WILD_M])


class Modelled(NamedTuple):
    """Each link's path from some places, and its slopes in range and in the mirror's height."""

    path_m: Float64
    by_range: Float64
    by_height: Float64
    hops: Int64


def modelled(
    points_deg: Float64, stations_deg: Float64, modes: Int64, height_m: Float64
) -> Modelled:
    """Points are (row, 2). `modes` broadcasts to (row, station), and `height_m` to (row,)."""
    is_e = modes == LinkMode.E
    heights_m = np.where(
        is_e, E_HEIGHT_M, np.nan_to_num(height_m, nan=USUAL_HEIGHT_M)[..., np.newaxis]
    )
    path_m, by_range, by_height = mirror_paths(
        path_length_m(points_deg[:, np.newaxis], stations_deg), _HOPS[modes], heights_m
    )
    return Modelled(path_m, by_range, by_height * ~is_e, _HOPS[modes])


def _whitened(
    variances_m2: Float64, modes: Int64, by_height: Float64, scatter_m: Float64 | float
) -> Float64:
    """One over each link's sigma."""
    wild = (modes == LinkMode.OUTLIER) | (modes == LinkMode.NONE)
    return np.where(wild, _WILD_M**2, variances_m2 + (scatter_m * by_height) ** 2) ** -0.5


def log_evidence(arrivals: Arrivals, fixes: Fixes) -> Float64:
    """The log density of each row's arrivals over all places and times, in metres (Laplace)."""
    found = np.isfinite(fixes.lat_deg)
    points_deg = np.nan_to_num(np.column_stack((fixes.lat_deg, fixes.lon_deg)))
    modes = fixes.modes.astype(np.int64)
    _, by_range, by_height, _ = modelled(points_deg, arrivals.stations_deg, modes, fixes.height_m)
    east, north = np.moveaxis(
        bearing_vectors(points_deg[:, np.newaxis], arrivals.stations_deg), -1, 0
    )
    excess_m = np.nan_to_num(
        fixes.residuals_m + by_height * (fixes.height_m[:, np.newaxis] - USUAL_HEIGHT_M)
    )
    columns = np.stack(
        (1 + 0 * east, by_range * east, by_range * north, by_height * HEIGHT_SIGMA_M, excess_m),
        axis=-1,
    )
    weights = _whitened(
        arrivals.variances_m2, modes, by_height, _SCATTERS_M[:, np.newaxis, np.newaxis]
    )
    scaled = columns * weights[..., np.newaxis]
    normal = np.swapaxes(scaled, -1, -2) @ scaled + np.diag((1e-14, 1e-14, 1e-14, 1.0, 0.0))
    design, pulls = normal[..., :4, :4], normal[..., :4, 4:]
    cost = normal[..., 4, 4] - np.sum(pulls * np.linalg.solve(design, pulls), axis=(-1, -2))
    logs = np.log(weights).sum(axis=-1) - 0.5 * (
        cost + np.linalg.slogdet(design)[1] + (modes.shape[1] - 3) * np.log(2 * np.pi)
    )
    return np.where(
        found,
        logsumexp(logs, axis=0) - np.log(len(_SCATTERS_M)) + np.log(_ODDS[modes]).sum(axis=1),
        -np.inf,
    )


def cost_over(points_deg: Float64, arrivals: Arrivals, fixes: Fixes, scatter_m: float) -> Float64:
    """Minus twice the first row's log likelihood at each point, at its best time and height."""
    modes = fixes.modes[0].astype(np.int64)
    height_m = np.nan_to_num(fixes.height_m[:1], nan=USUAL_HEIGHT_M)
    path_m, _, by_height, _ = modelled(points_deg, arrivals.stations_deg, modes, height_m)
    weights = _whitened(arrivals.variances_m2[0], modes, by_height, scatter_m) ** 2 * np.isfinite(
        arrivals.arrivals_m[0]
    )
    excess_m = np.nan_to_num(arrivals.arrivals_m[0] - path_m) + by_height * (
        height_m - USUAL_HEIGHT_M
    )
    excess_m, by_height = (
        each - np.average(each, axis=1, weights=weights, keepdims=True)
        for each in (excess_m, by_height)
    )
    pull, stiffness = (np.sum(weights * by_height * each, axis=1) for each in (excess_m, by_height))
    return np.sum(weights * excess_m**2, axis=1) - pull**2 / (stiffness + HEIGHT_SIGMA_M**-2)
