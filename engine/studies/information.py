"""What each link tells of a position, and the bound that a set of links gives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyfix.geodesy import bearing_vectors, path_length_m
from skyfix.kernels.arrays import Float64
from skyfix.kernels.earth import MEAN_RADIUS_M

__all__ = ["link_information", "rms_bound_m"]

_PAIRS = np.triu_indices(4)  # of the emission time, east, north and height


def link_information(
    points_deg: Float64,
    stations_deg: Float64,
    hops: NDArray[Any],
    elevations_deg: NDArray[Any],
    sigma_m: float,
    scatter_m: float,
) -> Float64:
    """Each link's ten Fisher terms on a new first axis, from its ray. No hops is no signal."""
    level = np.cos(np.radians(np.nan_to_num(elevations_deg)))
    half_angle = path_length_m(points_deg, stations_deg) / (2 * MEAN_RADIUS_M * np.maximum(hops, 1))
    by_height = 2 * hops * np.sin(np.arccos(level) + half_angle)
    east, north = np.moveaxis(bearing_vectors(points_deg, stations_deg), -1, 0)
    slopes = np.array(np.broadcast_arrays(1.0, -level * east, -level * north, by_height))
    return (
        slopes[_PAIRS[0]]
        * slopes[_PAIRS[1]]
        * (hops > 0)
        / (sigma_m**2 + (scatter_m * by_height) ** 2)
    )


def rms_bound_m(sums: Float64, height_sigma_m: float) -> Float64:
    """The least RMS error, from links' summed terms. It is infinite where they are too few."""
    w, e, n, u, ee, en, eu, nn, nu, uu = sums
    with np.errstate(divide="ignore", invalid="ignore"):
        # Take out the emission time, and then the height.
        eu, nu, uu = eu - e * u / w, nu - n * u / w, uu - u * u / w + height_sigma_m**-2.0
        ee = ee - e * e / w - eu * eu / uu
        en = en - e * n / w - eu * nu / uu
        nn = nn - n * n / w - nu * nu / uu
        area = ee * nn - en * en
        return np.where((area > 1e-9 * w * w) & (ee > 0), np.sqrt((ee + nn) / area), np.inf)
