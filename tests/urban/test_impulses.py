import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skyfix import InputError, urban
from tests import signals

BAND = {"sample_rate_hz": 1.25e6, "bandwidth_hz": 1e6}


def heard(rng, delays_us, gains, snr_db=20, trials=1):
    """Signals (trial, sensor, time) for paths (sensor, path) at random phases, and the waveform."""
    waveform = signals.band_noise(rng, 4096, band=(-0.4, 0.4))
    echoes = signals.delayed(np.pad(waveform, (0, 400)), 1.25 * np.asarray(delays_us))
    phases = np.exp(2j * np.pi * rng.random((trials, *np.shape(gains))))
    iq = np.einsum("bsp,spt->bst", gains * phases, echoes)
    level = np.linalg.norm(gains, axis=-1, keepdims=True) * 10 ** (-snr_db / 20)
    return iq + level * signals.noise(rng, *iq.shape), waveform


@pytest.mark.parametrize("method", ["music", "inverse", "correlation"])
def test_five_paths_come_strongest_first(method, rng):
    delays_us = np.array([[104.3, 100.0, 109.1, 113.7, 118.2]])
    gains = 1e-5 * np.array([[1, 0.7, 0.5, 0.35, 0.25]])
    iq, waveform = heard(rng, delays_us, gains)
    found = urban.estimate_paths(iq, waveform=waveform, method=method, **BAND)
    assert_allclose(1e6 * found.delay_s[0], delays_us, atol=0.15)
    assert_allclose(np.abs(found.gain[0]), gains, rtol=0.17)


def test_only_music_separates_paths_a_third_of_the_resolution_apart(rng):
    iq, waveform = heard(rng, [[100.1, 100.433]], np.ones((1, 2)), trials=200)

    def share(method):
        delays_us = np.sort(
            1e6
            * urban.estimate_paths(iq, waveform=waveform, method=method, count=2, **BAND).delay_s
        )
        return np.mean(np.all(np.abs(delays_us - (100.1, 100.433)) < 1 / 6, axis=-1))

    assert share("music") > 0.9
    assert share("inverse") < 0.05


def test_one_path_is_one_path_and_noise_is_none(rng):
    iq, waveform = heard(rng, [[100.3], [101.0]], np.ones((2, 1)), trials=50)
    iq[:, 1] = signals.noise(rng, *iq[:, 1].shape)
    found = urban.estimate_paths(iq, waveform=waveform, **BAND)
    assert_allclose(1e6 * found.delay_s[:, 0, 0], 100.3, atol=0.01)
    assert np.abs(found.gain[:, 0, 1:]).max() < 0.03
    assert np.isnan(found.delay_s[:, 1]).all()
    assert np.isnan(urban.estimate_paths(iq, **BAND).delay_s).all()
    assert np.isnan(urban.estimate_paths(0 * iq, waveform=waveform, **BAND).delay_s).all()
    assert_array_equal(
        urban.estimate_paths(iq[7], waveform=waveform, workers=1, **BAND).delay_s[0],
        found.delay_s[7],
    )


def test_blind_estimates_count_from_the_loudest_sensor(rng):
    iq, _ = heard(
        rng,
        [[100, 104], [97.5, 102.2], [103.3, 110.0]],
        np.array([[1, 0.5], [0.2, 0.1], [0.05, 0.1]]),
    )
    found = urban.estimate_paths(iq, count=2, **BAND)
    assert_allclose(1e6 * found.delay_s[0], [[0, 4], [-2.5, 2.2], [10, 3.3]], atol=0.1)
    assert_allclose(
        np.abs(found.gain[0] / found.gain[0, 0, 0]), [[1, 0.5], [0.2, 0.1], [0.1, 0.05]], rtol=0.2
    )


@pytest.mark.parametrize("to_hz", [0.9e6, 5e6])
def test_resampling_keeps_a_tone(to_hz):
    out = urban.resample(
        np.exp(2j * np.pi * 0.25e6 * np.arange(3000) / 1.25e6), from_hz=1.25e6, to_hz=to_hz
    )
    assert (
        signals.error_db(
            out[200:-200], np.exp(2j * np.pi * 0.25e6 * np.arange(out.size) / to_hz)[200:-200]
        )
        < -60
    )


def test_simulated_signals_have_their_rays_snr_and_diffuse_power():
    paths = urban.trace(
        urban.Scene([]),
        [(0, 0, 10), (3000, 0, 10)],
        [(900, 0, 2)] * 100,
        carrier_hz=2.4e9,
        max_depth=0,
    )
    made = urban.simulate(paths, bandwidth_hz=100e6, seed=77, snr_db=20)
    found = urban.estimate_paths(
        made.iq, sample_rate_hz=made.sample_rate_hz, bandwidth_hz=100e6, waveform=made.waveform
    )
    assert_allclose(np.diff(found.delay_s[..., 0]), 1200 / 299_792_458, atol=1e-9)
    assert np.median(np.abs(found.gain[:, 0, 0] / found.gain[:, 1, 0])) == pytest.approx(
        21 / 9, rel=0.02
    )
    direct = np.abs(found.gain[:, 0, 0]) ** 2
    noise, whole = (
        np.mean(np.abs(made.iq[:, 0, part]) ** 2, axis=-1)
        for part in (slice(300), slice(600, 4400))
    )
    assert np.mean(noise / whole) == pytest.approx(1 / 101, rel=0.05)
    assert np.mean((whole - noise) / direct - 1) == pytest.approx(10**-1.5, rel=0.3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bandwidth_hz": 2e6}, "bandwidth_hz=2000000.0 must be at most"),
        ({"waveform": np.ones(100)}, "have 100 samples, and this bandwidth needs 320"),
        ({"waveform": np.zeros(999)}, "not all zero"),
        ({}, "two or more sensors"),
        ({"method": "esprit"}, "choose from music"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        urban.estimate_paths(np.ones((1, 999)), **BAND | options)
