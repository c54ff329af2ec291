"""The Cramer-Rao bound on position, with the emission time and the mirror's height unknown."""

import numpy as np

from skyfix.kernels.arrays import Float64, scratch
from skyfix.kernels.earth import (
    FLATTENING,
    Vector,
    dot,
    ground_range,
    hop_path,
    normalised,
    sin_versin,
    unit_steps,
)
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import fused
from skyfix.kernels.links import Normal, Sky, link_variance, solve_step

__all__ = ["position_bounds"]

# A tile's quantities are rows of one array, at offsets that the compiler knows. It can then prove
# that they do not overlap, and vectorises the loops over points.
_TILE = 128
_EAST, _NORTH = 3 * _TILE, 6 * _TILE
_BY_EAST, _BY_NORTH, _BY_RANGE, _BY_UP = range(9 * _TILE, 13 * _TILE, _TILE)
_W, _E, _N, _U, _EE, _EN, _NN, _EU, _NU, _UU, _END = range(13 * _TILE, 24 * _TILE, _TILE)

_BLIND = 1e11  # a dilution of precision, squared, that only rounding keeps finite


@inline
def _unit_vector(lat_deg: float, lon_deg: float) -> Vector:
    """As `geodesy.to_unit`, whose library calls would cost more than all the rest of a map."""
    sin_lat, versin_lat = sin_versin(lat_deg * (np.pi / 180))
    sin, versin = sin_versin(lon_deg * (np.pi / 720))
    cos = 1 - versin
    for _ in range(2):
        sin, cos = 2 * sin * cos, cos * cos - sin * sin
    return normalised(((1 - versin_lat) * cos, (1 - versin_lat) * sin, (1 - FLATTENING) * sin_lat))


@kernel
def position_bounds(
    stations: Float64, variances_m2: Float64, hops: int, sky: Sky, points_deg: Float64, out: Float64
) -> None:
    """Write the covariance (point, 4) at each latitude and longitude, (point, 2)."""
    t = scratch(2 * _END).view(np.float64)
    for first in range(0, points_deg.shape[0], _TILE):
        count = min(_TILE, points_deg.shape[0] - first)
        t[_W:] = 0.0
        for i in range(_TILE):
            row = first + min(i, count - 1)
            t[i], t[_TILE + i] = points_deg[row, 0], points_deg[row, 1]
        for i in range(_TILE):
            t[i], t[_TILE + i], t[2 * _TILE + i] = point = _unit_vector(t[i], t[_TILE + i])
            east, north = unit_steps(point)
            t[_EAST + i], t[_EAST + _TILE + i], t[_EAST + 2 * _TILE + i] = east
            t[_NORTH + i], t[_NORTH + _TILE + i], t[_NORTH + 2 * _TILE + i] = north
        for index in range(stations.shape[0]):
            station = (stations[index, 0], stations[index, 1], stations[index, 2])
            variance, level = variances_m2[index], 1 / link_variance(variances_m2[index], sky, 0.0)
            # Three short loops overlap their divisions better than one long one.
            for i in range(_TILE):
                range_m, gradient = ground_range((t[i], t[_TILE + i], t[2 * _TILE + i]), station)
                east = t[_EAST + i], t[_EAST + _TILE + i], t[_EAST + 2 * _TILE + i]
                north = t[_NORTH + i], t[_NORTH + _TILE + i], t[_NORTH + 2 * _TILE + i]
                t[_BY_EAST + i], t[_BY_NORTH + i] = dot(gradient, east), dot(gradient, north)
                t[_BY_RANGE + i] = range_m
            for i in range(_TILE):
                _, t[_BY_RANGE + i], t[_BY_UP + i] = hop_path(t[_BY_RANGE + i], hops, sky.height_m)
            for i in range(_TILE):
                e, n = t[_BY_RANGE + i] * t[_BY_EAST + i], t[_BY_RANGE + i] * t[_BY_NORTH + i]
                u = t[_BY_UP + i]
                w = 1 / link_variance(variance, sky, u) if sky.scatter_m else level
                t[_W + i] += w
                t[_E + i] += w * e
                t[_N + i] += w * n
                t[_U + i] += w * u
                t[_EE + i] = fused(w * e, e, t[_EE + i])
                t[_EN + i] = fused(w * e, n, t[_EN + i])
                t[_NN + i] = fused(w * n, n, t[_NN + i])
                t[_EU + i] = fused(w * e, u, t[_EU + i])
                t[_NU + i] = fused(w * n, u, t[_NU + i])
                t[_UU + i] = fused(w * u, u, t[_UU + i])
        for i in range(_TILE):
            e, n, u, w = t[_E + i], t[_N + i], t[_U + i], 1 / t[_W + i]
            ee, en, nn = t[_EE + i] - w * e * e, t[_EN + i] - w * e * n, t[_NN + i] - w * n * n
            eu, nu, uu = t[_EU + i] - w * e * u, t[_NU + i] - w * n * u, t[_UU + i] - w * u * u
            normal = Normal(0.0, ee, en, nn, eu, nu, uu, 0.0, 0.0, 0.0)
            t[_EE + i], t[_EN + i], t[_NN + i] = solve_step(normal, sky.precision, 0.0)[1]
        for i in range(count):
            blind = not 0 < (t[_EE + i] + t[_NN + i]) * t[_W + i] < _BLIND
            for column, row in enumerate((_EE, _EN, _EN, _NN)):
                out[first + i, column] = np.inf if blind else t[row + i]
