"""How well a network can place a transmitter, at any number of points."""

import math

import numpy as np
from numpy.typing import ArrayLike

from skyfix.checks import as_count, as_positions, as_stations, numeric
from skyfix.errors import InputError
from skyfix.geodesy import LIGHT_M_S, to_unit
from skyfix.kernels.arrays import Float64
from skyfix.kernels.bounds import position_bounds
from skyfix.kernels.links import Sky
from skyfix.parallel import run_chunks
from skyfix.solvers.single_mode import as_sky

__all__ = ["cramer_rao", "gdop"]

_CHUNK = 16_384


def _map(
    stations_deg: ArrayLike,
    points_deg: ArrayLike,
    arrival_sigma_s: ArrayLike,
    hops: int,
    sky: Sky,
    workers: int | None,
    *,
    rms: bool,
) -> Float64:
    """The bound at each point, or the root of its trace."""
    stations, points = to_unit(as_stations(stations_deg)), as_positions("points_deg", points_deg)
    sigmas_s = numeric("arrival_sigma_s", arrival_sigma_s)
    hops = as_count("hops", hops, maximum=100)
    if sigmas_s.shape not in ((), (len(stations),)) or not np.all((sigmas_s > 0) & (sigmas_s <= 1)):
        raise InputError("arrival_sigma_s must be one positive number, or one for each station")
    variances_m2 = np.full(len(stations), LIGHT_M_S**2) * sigmas_s.astype(np.float64) ** 2
    flat, shape = points.reshape(-1, 2), () if rms else (2, 2)
    out = np.empty((len(flat), *shape))

    def work(rows: slice) -> None:
        bounds = np.empty((len(flat[rows]), 4)) if rms else out[rows].reshape(-1, 4)
        position_bounds(stations, variances_m2, hops, sky, flat[rows], bounds)
        if rms:
            np.sqrt(bounds[:, 0] + bounds[:, 3], out=out[rows])

    run_chunks(work, len(flat), chunk=_CHUNK, workers=workers)
    return out.reshape(points.shape[:-1] + shape)


def cramer_rao(
    stations_deg: ArrayLike,
    points_deg: ArrayLike,
    *,
    arrival_sigma_s: ArrayLike,
    hops: int = 1,
    height_m: float = 300e3,
    height_sigma_m: float = math.inf,
    scatter_m: float = 0.0,
    workers: int | None = None,
) -> Float64:
    """The least covariance, (..., 2, 2) in square metres east and north, of an unbiased fix.

    Args:
        stations_deg: Latitude and longitude, (station, 2).
        points_deg: Transmitter positions, (..., 2).
        arrival_sigma_s: The timing error at every station, or at each. A delay has two of them.
        hops: On every link; 0 is the ground wave.
        height_m: The mirror's true height.
        height_sigma_m: How well that is known beforehand: not at all by default, exactly if 0.
        scatter_m: Each link's own deviation from the common height.
        workers: Threads; None uses every core.

    Where the network is blind in some direction, the result is infinite.
    """
    sky = as_sky(height_m, height_sigma_m, scatter_m)
    return _map(stations_deg, points_deg, arrival_sigma_s, hops, sky, workers, rms=False)


def gdop(
    stations_deg: ArrayLike,
    points_deg: ArrayLike,
    *,
    hops: int = 1,
    height_m: float = 300e3,
    known_height: bool = False,
    workers: int | None = None,
) -> Float64:
    """RMS position error for each metre of error in the stations' path lengths, at each point."""
    sky = as_sky(height_m, 0.0 if known_height else math.inf, 0.0)
    return _map(stations_deg, points_deg, 1 / LIGHT_M_S, hops, sky, workers, rms=True)
