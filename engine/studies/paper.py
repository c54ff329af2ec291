"""The `paper` scenario: the HF paper's six receivers, under a mirror of uncertain height."""

import numpy as np

from skyfix.geodesy import LIGHT_M_S, path_length_m
from skyfix.kernels.arrays import Float64, Int64
from skyfix.studies.draws import Stream, normal, uniform

__all__ = ["NAMES", "STATIONS_DEG", "draw_heights_m", "draw_transmitters", "first_arrivals_s"]

NAMES = ("Beijing", "Chengdu", "Wuyishan", "Shanghai", "Kunming", "Shenzhen")
STATIONS_DEG = np.array(
    [
        (39.66, 116.26),
        (30.66, 103.88),
        (27.46, 118.08),
        (30.87, 121.58),
        (24.62, 102.95),
        (22.64, 114.32),
    ]
)


def draw_transmitters(*, seed: int, trials: Int64) -> Float64:
    """Positions (trial, 2) in 26-36 N, 106-118 E, inside the network."""
    return uniform(seed, trials, Stream.GEOMETRY, 2) * (10, 12) + (26, 106)


def draw_heights_m(links: int, scatter_m: float, *, seed: int, trials: Int64) -> Float64:
    """Mirror heights (trial, link): a common one from 250 to 350 km, and each link's scatter."""
    common_m = 250e3 + 100e3 * uniform(seed, trials, Stream.HEIGHT, 1)
    return common_m + scatter_m * normal(seed, trials, Stream.SCATTER, links)


def first_arrivals_s(transmitters_deg: Float64, *, seed: int, trials: Int64) -> Float64:
    """Each link's one-hop travel time, (trial, station)."""
    heights_m = draw_heights_m(len(NAMES), 5e3, seed=seed, trials=trials)
    paths_m = path_length_m(
        transmitters_deg[:, np.newaxis], STATIONS_DEG, hops=1, height_m=heights_m
    )
    return paths_m / LIGHT_M_S
