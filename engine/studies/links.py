"""The signal and links of the `pair` and `paper` scenarios: AM over two fading paths."""

import numpy as np

from skyfix.kernels.arrays import Complex64, Float64, Int64
from skyfix.kernels.delay_line import receive
from skyfix.kernels.fading import GAUSSIAN, TAP
from skyfix.kernels.fft import plan_fft
from skyfix.kernels.sources import modulate_am
from skyfix.studies.draws import Stream, uniform

__all__ = ["SAMPLES", "SAMPLE_RATE_HZ", "simulate_links", "simulate_pairs"]

SAMPLE_RATE_HZ = 10_240.0
SAMPLES = 15_360

_SOURCE_SAMPLES = 16_384
_LEAD_SAMPLES = (_SOURCE_SAMPLES - SAMPLES) // 2  # so delays within 45 ms meet no edge
_PROGRAMME_BAND_HZ = (100, 2500)
_MODULATION_RMS = 0.3
_PATH_POWERS = np.array([2 / 3, 1 / 3])


def _sources(seed: int, trials: Int64) -> Complex64:
    bins_per_hz = _SOURCE_SAMPLES / SAMPLE_RATE_HZ
    low, high = (round(edge_hz * bins_per_hz) for edge_hz in _PROGRAMME_BAND_HZ)
    knees = (500 + 2000 * uniform(seed, trials, Stream.KNEE)) * bins_per_hz
    sources = np.empty((trials.size, _SOURCE_SAMPLES), np.complex64)
    plan = plan_fft(_SOURCE_SAMPLES)
    modulate_am(
        plan, (low, high), knees, _MODULATION_RMS, seed, trials, Stream.PROGRAMME.value, sources
    )
    return sources


def simulate_links(arrivals_s: Float64, snr_db: Float64, *, seed: int, trials: Int64) -> Complex64:
    """What each receiver hears, (trial, link, time), given its first arrival, (trial, link).

    `snr_db`, one for each trial, is mean sideband power over noise in the whole sampled band.
    """
    draws = uniform(seed, trials, Stream.PATHS, arrivals_s.shape[1], 5)
    echo_s = (0.3e-3 + 2.7e-3 * draws[..., 0:1]) * (0, 1)
    spread_hz = 0.3 + 1.5 * draws[..., 1:2]
    shift_hz = (2 * draws[..., 2:3] - 1) + (draws[..., 3:5] - 0.5)
    taps = np.zeros((*arrivals_s.shape, 2), TAP)
    taps["delay"] = (arrivals_s[..., np.newaxis] + echo_s) * SAMPLE_RATE_HZ - _LEAD_SAMPLES
    taps["scatter"] = np.sqrt(_PATH_POWERS)
    taps["spread"] = spread_hz / SAMPLE_RATE_HZ
    taps["shift"] = shift_hz / SAMPLE_RATE_HZ
    taps["spectrum"] = GAUSSIAN
    noise = np.outer(_MODULATION_RMS * 10 ** (-snr_db / 20), np.ones(arrivals_s.shape[1]))
    iq = np.empty((*arrivals_s.shape, SAMPLES), np.complex64)
    receive(_sources(seed, trials), taps, noise, seed, trials, Stream.FIRST_LINK.value, iq)
    return iq


def simulate_pairs(snr_db: Float64, *, seed: int, trials: Int64) -> tuple[Complex64, Float64]:
    """The `pair` scenario: signals (trial, 2, time), and the difference of their first arrivals."""
    draws = uniform(seed, trials, Stream.GEOMETRY, 2)
    tdoa_s = 12e-3 * (draws[:, 0] - 0.5)
    arrivals_s = np.outer(tdoa_s, (0, 1)) + draws[:, 1:] / SAMPLE_RATE_HZ
    return simulate_links(arrivals_s, snr_db, seed=seed, trials=trials), tdoa_s
