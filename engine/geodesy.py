"""Positions on WGS-84, and the lengths of radio paths between them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from pymap3d.latitude import geodetic2parametric, parametric2geodetic

from skyfix.checks import as_positions, numeric
from skyfix.errors import InputError
from skyfix.kernels.arrays import Float64
from skyfix.kernels.earth import EQUATOR_M, FLATTENING, LIGHT_M_S, hop_paths, path_lengths

__all__ = [
    "LIGHT_M_S",
    "FlatMap",
    "bearing_vectors",
    "centre_of",
    "from_unit",
    "mirror_paths",
    "path_length_m",
    "to_unit",
]


def to_unit(positions_deg: Float64) -> Float64:
    """Latitude and longitude, on the last axis, as the kernels' unit vectors."""
    lat, lon = np.moveaxis(np.radians(positions_deg), -1, 0)
    reduced = geodetic2parametric(lat, deg=False)
    across = np.cos(reduced)
    return np.stack((across * np.cos(lon), across * np.sin(lon), np.sin(reduced)), axis=-1)


def from_unit(points: Float64) -> tuple[Float64, Float64]:
    """Latitude and longitude, in degrees, of the kernels' unit vectors."""
    x, y, z = np.moveaxis(points, -1, 0)
    reduced = np.arctan2(z, np.sqrt(x * x + y * y))
    return np.degrees(parametric2geodetic(reduced, deg=False)), np.degrees(np.arctan2(y, x))


def centre_of(points: Float64) -> Float64:
    """The unit vector amid these, (point, 3)."""
    summed = points.sum(axis=0) + np.array([0, 0, 1e-9])  # points all over the globe have no centre
    return summed / np.linalg.norm(summed)


@dataclass(frozen=True)
class FlatMap:
    """An azimuthal equidistant map about a unit vector, in metres east and north."""

    centre: Float64

    def _scales_m(self) -> Float64:
        return EQUATOR_M * np.array(
            [1, np.hypot(self.centre[2], (1 - FLATTENING) * _axes(self.centre)[1, 2])]
        )

    def project(self, points: Float64) -> Float64:
        level = points @ _axes(self.centre).T
        angles = np.arctan2(np.linalg.norm(level, axis=1), points @ self.centre)
        return level / np.sinc(angles / np.pi)[:, np.newaxis] * self._scales_m()

    def unproject(self, positions_m: Float64) -> Float64:
        level = positions_m / self._scales_m()
        angles = np.linalg.norm(level, axis=1, keepdims=True)
        return np.cos(angles) * self.centre + np.sinc(angles / np.pi) * level @ _axes(self.centre)

    def turns(self, points: Float64) -> Float64:
        """Matrices (point, 2, 2) from the map's axes to east and north at each point."""
        own, central = _axes(points), _axes(self.centre)
        # Carry the map's axes to each point along the great circle.
        bend = (points + self.centre) / (1 + points @ self.centre)[:, np.newaxis]
        return own @ central.T - (own @ bend[..., np.newaxis]) * (points @ central.T)[:, np.newaxis]


def _axes(points: Float64) -> Float64:
    """Unit vectors east and north, (..., 2, 3)."""
    lon = np.arctan2(points[..., 1], points[..., 0])
    east = np.stack((-np.sin(lon), np.cos(lon), 0 * lon), axis=-1)
    return np.stack((east, np.cross(points, east)), axis=-2)


def bearing_vectors(from_deg: Float64, to_deg: Float64) -> Float64:
    """Unit vectors (..., 2), east and north, along which paths set out; 0 for no length."""
    lat, other = np.radians(from_deg[..., 0]), np.radians(to_deg[..., 0])
    turn = np.radians(to_deg[..., 1] - from_deg[..., 1])
    east = np.cos(other) * np.sin(turn)
    north = np.sin(other - lat) + 2 * np.sin(lat) * np.cos(other) * np.sin(turn / 2) ** 2
    return (
        np.stack((east, north), axis=-1)
        / np.maximum(np.hypot(east, north), 1e-300)[..., np.newaxis]
    )


def mirror_paths(range_m: ArrayLike, hops: ArrayLike, height_m: ArrayLike) -> Float64:
    """A mirror path's length, and its slopes in range and in height, on a new first axis."""
    shaped = np.broadcast_arrays(range_m, hops, height_m)
    out = np.empty((3, *shaped[0].shape))
    ranges_m, counts, heights_m = (
        each.astype(np.float64, order="C").reshape(-1) for each in shaped
    )
    hop_paths(ranges_m, counts, heights_m, out.reshape(3, -1))
    return out


def path_length_m(
    from_deg: ArrayLike, to_deg: ArrayLike, *, hops: ArrayLike = 0, height_m: ArrayLike = 300e3
) -> Float64:
    """The length of a path of equal hops off a mirror; with no hops, the geodesic distance.

    Positions have latitude and longitude on their last axis. All arguments broadcast.
    """
    starts = to_unit(as_positions("from_deg", from_deg))
    ends = to_unit(as_positions("to_deg", to_deg))
    hops, height_m = numeric("hops", hops), numeric("height_m", height_m)
    if not np.all((hops >= 0) & (hops <= 100) & (hops == np.floor(hops))):
        raise InputError("hops must be whole numbers from 0 to 100")
    if not np.all(np.isfinite(height_m) & (height_m >= 0)):
        raise InputError("height_m must be finite and not negative")
    shapes = starts.shape[:-1], ends.shape[:-1], hops.shape, height_m.shape
    try:
        out = np.empty(np.broadcast_shapes(*shapes))
    except ValueError as error:
        raise InputError(
            f"from_deg, to_deg, hops and height_m do not broadcast: {shapes}"
        ) from error

    def flat(array: Float64, *last: int) -> Float64:
        return (
            np.broadcast_to(array, out.shape + last)
            .astype(np.float64, order="C")
            .reshape(-1, *last)
        )

    path_lengths(flat(starts, 3), flat(ends, 3), flat(hops), flat(height_m), out.reshape(-1))
    return out
