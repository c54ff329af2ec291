"""Networks and transmitters for the solvers' tests."""

import numpy as np

from tests import twins

PAPER = np.array(
    [
        (39.66, 116.26),
        (30.66, 103.88),
        (27.46, 118.08),
        (30.87, 121.58),
        (24.62, 102.95),
        (22.64, 114.32),
    ]
)
DATE_LINE = np.array([(-10, 170), (5, 175), (8, -174), (-3, -168), (-14, -177), (-2, 168.0)])
POLE = np.array([(80, 0), (78, 65), (82, 130), (79, -170), (81, -110), (77, -50.0)])


def inside_paper(rng, count):
    return rng.uniform((26, 106), (36, 118), (count, 2))


def noisy_delays(rng, stations, points, sigma_m, height_m=300e3, hops=1):
    paths_m = twins.paths_m(stations, points, height_m, hops)
    return twins.tdoa_s(paths_m + sigma_m * rng.normal(size=paths_m.shape))


def offsets_m(fixes, truth_deg):
    """Each fix's error east and north, (batch, 2)."""
    lat_deg, lon_deg = np.transpose(truth_deg)
    east_m, north_m = twins.metres_per_degree(lat_deg)
    return np.column_stack(
        ((fixes.lon_deg - lon_deg) * east_m, (fixes.lat_deg - lat_deg) * north_m)
    )


def in_ellipse(fixes, truth_deg):
    """Whether each 95 % ellipse holds the truth. A row with no fix does not."""
    errors = offsets_m(fixes, truth_deg)
    (ee, en), (_, nn) = np.moveaxis(fixes.covariance_m2, 0, -1)
    east, north = errors.T
    return (nn * east**2 - 2 * en * east * north + ee * north**2) / (ee * nn - en**2) < 5.991
