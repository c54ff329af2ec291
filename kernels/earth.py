"""Distances on WGS-84 and the lengths of mirror paths.

A point is a unit vector: its ECEF coordinates over the ellipsoid's axes. Everything here is plain
arithmetic with no library call, so a loop over points vectorises.
"""

import math

from skyfix.kernels.arrays import Float64
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import fused

__all__ = [
    "EQUATOR_M",
    "FLATTENING",
    "LIGHT_M_S",
    "MEAN_RADIUS_M",
    "Vector",
    "along",
    "dot",
    "ground_range",
    "hop_path",
    "hop_paths",
    "local_axes",
    "normalised",
    "path_lengths",
    "sin_versin",
    "unit_steps",
]

EQUATOR_M = 6_378_137.0
FLATTENING = 1 / 298.257223563
MEAN_RADIUS_M = 6_371_000.0
LIGHT_M_S = 299_792_458.0

Vector = tuple[float, float, float]


@inline
def dot(a: Vector, b: Vector) -> float:
    return fused(a[0], b[0], fused(a[1], b[1], a[2] * b[2]))


@inline
def along(start: Vector, direction: Vector, amount: float) -> Vector:
    x, y, z = direction
    return fused(amount, x, start[0]), fused(amount, y, start[1]), fused(amount, z, start[2])


@inline
def normalised(a: Vector) -> Vector:
    return along((0.0, 0.0, 0.0), a, 1 / math.sqrt(dot(a, a)))


@inline
def local_axes(point: Vector) -> tuple[Vector, Vector]:
    """Unit vectors east and north. At a pole, those of the prime meridian."""
    x, y, z = point
    x = x if x * x + y * y > 1e-30 else 1e-15
    inverse = 1 / math.sqrt(x * x + y * y)
    cos, sin = x * inverse, y * inverse
    return (-sin, cos, 0.0), (-z * cos, -z * sin, x * cos + y * sin)


@inline
def unit_steps(point: Vector) -> tuple[Vector, Vector]:
    """How a point changes with one metre east, and with one metre north."""
    east, north = local_axes(point)
    meridian_m = EQUATOR_M * math.sqrt(1 - FLATTENING * (2 - FLATTENING) * north[2] ** 2)
    origin = (0.0, 0.0, 0.0)
    return along(origin, east, 1 / EQUATOR_M), along(origin, north, 1 / meridian_m)


@inline
def _series(x: float, terms: tuple[float, ...]) -> float:
    total = terms[-1]
    for i in range(len(terms) - 2, -1, -1):
        total = fused(total, x, terms[i])
    return total


@inline
def sin_versin(x: float) -> tuple[float, float]:
    """sin x and 1 - cos x within a quarter turn of zero, to 1e-9, by their Taylor series."""
    y = x * x
    sin = _series(y, (-1 / 6, 1 / 120, -1 / 5040, 1 / 362880, -1 / 39916800, 1 / 6227020800))
    versin = _series(
        y, (-1 / 24, 1 / 720, -1 / 40320, 1 / 3628800, -1 / 479001600, 1 / 87178291200)
    )
    return fused(x * y, sin, x), y * fused(y, versin, 0.5)


@inline
def _atan(x: float) -> float:
    """atan x up to 45 degrees: Gauss's continued fraction, multiplied out."""
    y = x * x
    above = _series(y, (34459425.0, 61486425.0, 33648615.0, 5742495.0, 147456.0))
    below = _series(y, (34459425.0, 72972900.0, 51081030.0, 13097700.0, 893025.0))
    return x * above / below


@inline
def ground_range(point: Vector, station: Vector) -> tuple[float, Vector]:
    """The geodesic distance by Lambert's formula, and its gradient in `point` along the surface."""
    gap = along(point, station, -1.0)
    sin2 = min(max(0.25 * dot(gap, gap), 1e-24), 1 - 1e-12)  # of half the angle between them
    sin, cos = math.sqrt(sin2), math.sqrt(1 - sin2)
    shared = 1 / (sin * cos * (1 + cos))  # one division serves three
    inverse = shared * (1 + cos)
    sec, csc = inverse * sin, inverse * cos
    angle = 4 * _atan(sin2 * cos * shared)
    mean_z, half_dz = 0.5 * (point[2] + station[2]), 0.5 * gap[2]
    first = (angle - 2 * sin * cos) * sec * sec
    second = (angle + 2 * sin * cos) * csc * csc
    correction = first * mean_z**2 + second * half_dz**2
    by_angle = (2 * sin * sec + first) * sin * sec * mean_z**2
    by_angle += (2 * cos * csc - second) * cos * csc * half_dz**2
    half_f = 0.5 * FLATTENING
    vertical = (0.0, 0.0, -EQUATOR_M * half_f * (first * mean_z + second * half_dz))
    gradient = along(vertical, gap, EQUATOR_M * (1 - half_f * by_angle) * 0.5 * inverse)
    return EQUATOR_M * (angle - half_f * correction), gradient


@inline
def hop_path(range_m: float, hops: int, height_m: float) -> tuple[float, float, float]:
    """The length of equal hops off a spherical mirror, and its slopes in range and in height.

    No hops is the ground wave.
    """
    if hops == 0:
        return range_m, 1.0, 0.0
    sin, versin = sin_versin(range_m * (1 / (2 * MEAN_RADIUS_M * hops)))
    radius_m = MEAN_RADIUS_M + height_m
    leg_m = math.sqrt(height_m * height_m + 2 * MEAN_RADIUS_M * radius_m * versin)
    inverse = 1 / leg_m
    by_height = 2 * hops * (height_m + MEAN_RADIUS_M * versin) * inverse
    return 2 * hops * leg_m, radius_m * sin * inverse, by_height


@kernel
def path_lengths(
    starts: Float64, ends: Float64, hops: Float64, heights_m: Float64, out: Float64
) -> None:
    """The length of each path between two lists of points, (path, 3)."""
    for i in range(out.size):
        start = (starts[i, 0], starts[i, 1], starts[i, 2])
        end = (ends[i, 0], ends[i, 1], ends[i, 2])
        out[i] = hop_path(ground_range(start, end)[0], int(hops[i]), heights_m[i])[0]


@kernel
def hop_paths(ranges_m: Float64, hops: Float64, heights_m: Float64, out: Float64) -> None:
    """The three results of `hop_path`, (3, path)."""
    for i in range(ranges_m.size):
        out[0, i], out[1, i], out[2, i] = hop_path(ranges_m[i], int(hops[i]), heights_m[i])
