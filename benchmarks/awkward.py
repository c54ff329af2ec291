"""Inputs that nothing was tuned for: odd lengths, other rates and networks, awkward layouts."""

from dataclasses import replace

import numpy as np

import skyfix
from tests.networks import noisy_delays

SAMPLES = {12_000: 18_001, 1_250_000: 300_007}
TIME = "2025-03-20T12:00"


def network(count):
    """Stations on a spiral over Europe."""
    turns = np.arange(count)
    places = np.sqrt((turns + 2) / (count + 1)) * np.exp(2.4j * turns)
    return np.column_stack((48 + 9 * places.real, 9 + 14 * places.imag))


def points(count):
    return np.random.default_rng(1005).uniform((44, 3), (52, 15), (count, 2))


def delays(stations, count):
    return strided(noisy_delays(np.random.default_rng(1005), stations, points(count), 3e3, 280e3))


def scenario(stations, rate_hz=12_000, **changes):
    return replace(
        skyfix.load_scenario("paper"),
        receivers={f"rx{i:02}": tuple(each) for i, each in enumerate(network(stations).tolist())},
        transmitter=skyfix.Region(lat_deg=(44, 52), lon_deg=(3, 15)),
        sample_rate_hz=rate_hz,
        **{"duration_s": SAMPLES[rate_hz] / rate_hz, "snr_db": 10 - 20 * (rate_hz > 1e6)} | changes,
    )


def strided(array):
    """The same values in double precision, at every other place in memory."""
    wide = np.empty((*array.shape, 2), np.result_type(array, np.float64))
    wide[..., 0] = array
    return wide[..., 0]


def signals(stations, rate_hz, count):
    return strided(skyfix.simulate(scenario(stations, rate_hz), seed=1005, count=count)[0])
