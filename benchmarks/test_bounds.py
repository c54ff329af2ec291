"""GDOP on a million points, with the height unknown."""

import numpy as np
from numpy.testing import assert_allclose

from skyfix import gdop
from tests import twins
from tests.networks import PAPER

WORK = "GDOP, a point of a million"
POINTS = np.random.default_rng(1003).uniform((20, 98), (45, 126), (10**6, 2))


def numpy_gdop(points_deg):
    """On a sphere, which spares it the ellipsoid's terms."""

    def frame(positions_deg):
        lat, lon = np.radians(positions_deg).T
        sin_lat, cos_lat, sin_lon, cos_lon = np.sin(lat), np.cos(lat), np.sin(lon), np.cos(lon)
        up = cos_lat * cos_lon, cos_lat * sin_lon, sin_lat
        north = -sin_lat * cos_lon, -sin_lat * sin_lon, cos_lat
        return [np.column_stack(axis) for axis in ((-sin_lon, cos_lon, 0 * lon), north, up)]

    east, north, up = (axis @ frame(PAPER)[2].T for axis in frame(points_deg))
    radius, top, half_cos = twins.RADIUS_M, twins.RADIUS_M + 300e3, np.sqrt((1 + up) / 2)
    leg = np.sqrt(radius**2 + top**2 - 2 * radius * top * half_cos)
    slope = top / (2 * half_cos * leg)
    jacobian = np.stack((slope * east, slope * north, 2 * (top - radius * half_cos) / leg), axis=-1)
    jacobian -= jacobian.mean(axis=1, keepdims=True)
    covariance = np.linalg.inv(jacobian.mT @ jacobian)
    return np.sqrt(covariance[:, 0, 0] + covariance[:, 1, 1])


def test_ours(race):
    race(WORK, lambda: gdop(PAPER, POINTS, workers=1), items=len(POINTS))


def test_numpy(race):
    def peer():
        return np.concatenate([numpy_gdop(part) for part in np.split(POINTS, 250)])

    assert_allclose(gdop(PAPER, POINTS), peer(), rtol=0.03)  # the sphere's own error
    race(WORK, peer, items=len(POINTS), peer="NumPy with linalg.inv", target=20)
