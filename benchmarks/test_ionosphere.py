"""Rays, the modes of a link, and the full channel."""

import numpy as np
import pytest
from PyRayHF import library
from scipy import fft

import skyfix
from benchmarks.test_fading import IQ
from tests import signals, twins
from tests.networks import PAPER, inside_paper
from tests.signals import RATE_HZ

RAY, CHANNEL = "One ray through E and F layers", "Four modes of 16 taps"
LAYERS = np.array([(3e6, 110e3, 20e3), (8e6, 300e3, 100e3)])
ELEVATIONS_DEG = np.array([5, 10, 22, 25, 30, 35, 40, 45.0])
MODES = [
    skyfix.Mode(
        delay_s=ms / 1e3,
        power_db=-6.0206,
        doppler_spread_hz=1.0,
        profile=skyfix.GammaProfile(shape=2, scale_s=50e-6),
    )
    for ms in (0.03, 1.2, 2.5, 4.1)
]


def rays(elevations_deg):
    return skyfix.trace_rays(
        skyfix.Layers(*LAYERS.T), carrier_hz=10e6, elevation_deg=elevations_deg
    )


def pyrayhf(step_km):
    """A function for its group paths through the same profile, on a grid of heights."""
    heights_km = np.arange(0, 300, step_km)
    density = library.freq2den(
        np.sqrt(twins.plasma_squared(LAYERS, twins.RADIUS_M + 1e3 * heights_km))
    )
    profile = heights_km, density, 0 * heights_km + 1e-12, 0 * heights_km + 45
    return lambda: (
        twins.LIGHT_M_S
        * np.array(
            [
                library.trace_ray_spherical_snells(10e6, each, *profile, R_E=6371.0)[
                    "group_delay_sec"
                ]
                for each in ELEVATIONS_DEG
            ]
        )
    )


def test_one_ray(race):
    many = np.tile(ELEVATIONS_DEG, 10_000)
    race(RAY, lambda: rays(many), items=many.size)


def test_pyrayhf(race, score):
    coarse, fine = (
        np.abs(pyrayhf(step)() / rays(ELEVATIONS_DEG).group_path_m - 1).max()
        for step in (1.0, 0.05)
    )
    assert fine < coarse / 3 < 0.01
    score("PyRayHF's group path against ours, 1 km grid: worst, %", 100 * coarse)
    score("PyRayHF's group path against ours, 50 m grid: worst, %", 100 * fine)
    race(RAY, pyrayhf(1.0), items=ELEVATIONS_DEG.size, peer="PyRayHF, 1 km grid", target=1000)


def test_all_modes_of_a_link(race, reported):
    rng, work = np.random.default_rng(1001), "All modes of a link, with weather"
    times = np.datetime64("2025-01-01") + rng.integers(0, 365 * 86_400, (2000, 1)).astype("m8[s]")
    links = {"from_deg": inside_paper(rng, 2000)[:, None], "to_deg": PAPER, "time": times}
    links |= {
        "carrier_hz": rng.uniform(3e6, 12e6, (2000, 1)),
        "seed": 1,
        "trial": np.arange(2000)[:, None],
    }
    assert skyfix.trace_link(**links).count.mean() > 4
    race(work, lambda: skyfix.trace_link(**links, workers=1), items=12_000)
    reported(work, [50e-6], peer="a goal of 50 us", target=1)


def our_channel(iq):
    return skyfix.apply_channel(iq, sample_rate_hz=RATE_HZ, preset=MODES, seed=1, workers=1)


def numpy_channel(iq):
    rng, samples = np.random.default_rng(1), iq.shape[1]
    offsets_s, powers = twins.gamma_taps(2, 50e-6, 16)
    delays_s = np.add.outer([mode.delay_s for mode in MODES], offsets_s).ravel()
    size, knots = fft.next_fast_len(samples + 512), np.arange(samples) * 64 / RATE_HZ
    ramps = np.exp(-2j * np.pi * np.outer(delays_s, fft.fftfreq(size, 1 / RATE_HZ)))
    ramps = (ramps * np.sqrt(np.tile(powers / 4, 4))[:, None]).astype(np.complex64)
    weights = np.exp(-((np.pi * np.arange(-58, 59) / 64) ** 2))
    weights /= np.sqrt(weights @ weights)

    def channel(row):
        received = np.zeros_like(row)
        for delayed in fft.ifft(fft.fft(row, size) * ramps)[:, :samples]:
            slow = np.convolve(signals.noise(rng, int(knots[-1]) + 118), weights, "valid")
            received += delayed * np.interp(knots, np.arange(slow.size), slow)
        return received

    return channel


def test_full_channel(race):
    race(CHANNEL, lambda: our_channel(IQ), items=len(IQ))


def test_full_channel_in_numpy(race):
    pulse = np.zeros(256, np.complex64)
    pulse[10:90] = np.sinc(0.7 * np.arange(-40, 40)) * np.hanning(80)
    pulses, theirs = np.tile(pulse, (1500, 1)), numpy_channel(pulse[None])
    profiles = [
        np.mean(np.abs(each) ** 2, axis=0)
        for each in (our_channel(pulses), list(map(theirs, pulses)))
    ]
    assert np.abs(np.subtract(*profiles)).max() < 0.12 * profiles[0].max()
    channel = numpy_channel(IQ)
    race(
        CHANNEL,
        lambda: list(map(channel, IQ[:8])),
        items=8,
        peer="plain NumPy and SciPy",
        target=10,
    )


@pytest.mark.parametrize(("delay_s", "spread_hz"), [(0.3e-3, 0.3), (1e-3, 1.0), (3e-3, 10.0)])
def test_spreads(delay_s, spread_hz, score):
    profile = skyfix.GammaProfile(shape=2, scale_s=delay_s / 2**0.5)
    found = skyfix.measure_channel(
        [skyfix.Mode(doppler_spread_hz=spread_hz, profile=profile)], seed=1001
    )
    assert found.delay_spread_s > 0
    score(
        f"Delay spread of {1e3 * delay_s:g} ms: error, %",
        100 * (found.delay_spread_s / delay_s - 1),
        "within 3",
    )
    score(
        f"Doppler spread of {spread_hz:g} Hz: error, %",
        100 * (found.doppler_spread_hz / spread_hz - 1),
        "within 3",
    )
