"""The Cramer-Rao bound on position, with the emission time and the mirror's height unknown."""

import numpy as np

from skyfix.kernels.arrays import Float64
from skyfix.kernels.earth import dot, ground_range, hop_path, unit_steps
from skyfix.kernels.jit import kernel
from skyfix.kernels.links import Normal, Sky, link_variance, solve_step

__all__ = ["position_bounds"]

# A tile's quantities are rows of one array, at offsets that the compiler knows. It can then prove
# that they do not overlap, and vectorises the loops over points.
_TILE = 128
_POINT, _EAST, _NORTH = 0, 3 * _TILE, 6 * _TILE
_W, _E, _N, _U, _EE, _EN, _NN, _EU, _NU, _UU, _END = range(9 * _TILE, 20 * _TILE, _TILE)

_BLIND = 1e11  # a dilution of precision, squared, that only rounding keeps finite


@kernel
def position_bounds(
    stations: Float64, variances_m2: Float64, hops: int, sky: Sky, points: Float64, out: Float64
) -> None:
    """Write the covariance (point, 4) at each of `points` (point, 3), given arrivals' variances."""
    t = np.empty(_END)
    for first in range(0, points.shape[0], _TILE):
        count = min(_TILE, points.shape[0] - first)
        t[_W:] = 0.0
        for i in range(_TILE):
            for axis in range(3):
                t[_POINT + axis * _TILE + i] = points[first + min(i, count - 1), axis]
        for i in range(_TILE):
            east, north = unit_steps((t[i], t[_TILE + i], t[2 * _TILE + i]))
            t[_EAST + i], t[_EAST + _TILE + i], t[_EAST + 2 * _TILE + i] = east
            t[_NORTH + i], t[_NORTH + _TILE + i], t[_NORTH + 2 * _TILE + i] = north
        for index in range(stations.shape[0]):
            station = (stations[index, 0], stations[index, 1], stations[index, 2])
            variance = variances_m2[index]
            for i in range(_TILE):
                range_m, gradient = ground_range((t[i], t[_TILE + i], t[2 * _TILE + i]), station)
                _, by_range, u = hop_path(range_m, hops, sky.height_m)
                east = t[_EAST + i], t[_EAST + _TILE + i], t[_EAST + 2 * _TILE + i]
                north = t[_NORTH + i], t[_NORTH + _TILE + i], t[_NORTH + 2 * _TILE + i]
                e, n = by_range * dot(gradient, east), by_range * dot(gradient, north)
                w = 1 / link_variance(variance, sky, u)
                t[_W + i] += w
                t[_E + i] += w * e
                t[_N + i] += w * n
                t[_U + i] += w * u
                t[_EE + i] += w * e * e
                t[_EN + i] += w * e * n
                t[_NN + i] += w * n * n
                t[_EU + i] += w * e * u
                t[_NU + i] += w * n * u
                t[_UU + i] += w * u * u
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
