"""Networks and transmitters for the solvers' tests."""

import numpy as np

from skyfix.studies import paper
from tests import twins

PAPER = paper.STATIONS_DEG
DATE_LINE = np.array([(-10, 170), (5, 175), (8, -174), (-3, -168), (-14, -177), (-2, 168.0)])
POLE = np.array([(80, 0), (78, 65), (82, 130), (79, -170), (81, -110), (77, -50.0)])

# The HF paper's Table 4, in km of Beijing minus station: GCC-PHAT, FS-GCC, MATE, its own estimator,
# and that without channel state.
TABLE_4_S = (-1e3 / twins.LIGHT_M_S) * np.array(
    [
        (260.5, -265.8, -351.4, -343.2, -598.6),
        (245.8, -260.1, -347.5, -338.6, -592.4),
        (251.2, -254.3, -344.2, -335.1, -593.8),
        (300.9, -242.3, -332.1, -323.5, -580.2),
        (311.5, -251.8, -342.4, -331.8, -590.5),
    ]
)
XIAN = (34.37, 108.61)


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
