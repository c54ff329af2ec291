import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skyfix import PRESETS, GammaProfile, InputError, Mode, apply_channel
from tests import signals
from tests.signals import RATE_HZ


def through(iq, preset="ccir-poor", seed=1, sample_rate_hz=RATE_HZ, **options):
    return apply_channel(iq, sample_rate_hz=sample_rate_hz, preset=preset, seed=seed, **options)


def gains(rows, samples, rate_hz=RATE_HZ, **mode):
    return through(np.ones((rows, samples), np.complex64), [Mode(**mode)], sample_rate_hz=rate_hz)


def autocorrelation(gain, lag):
    return np.mean(gain[:, lag:] * gain[:, :-lag].conj(), dtype=complex)


@pytest.mark.parametrize("spectrum", ["gaussian", "lorentzian"])
@pytest.mark.parametrize("k_factor", [0, 4])
def test_the_envelope_is_rayleigh_or_rician(spectrum, k_factor):
    gain = gains(20_000, 40, doppler_spread_hz=2, spectrum=spectrum, k_factor=k_factor)[:, -1]
    law = stats.rice(np.sqrt(2 * k_factor), scale=np.sqrt(0.5 / (1 + k_factor)))
    assert stats.kstest(np.abs(gain), law.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("spread_hz", "rate_hz"), [(0.5, 400), (10, RATE_HZ), (30, 3000), (30, 240)]
)
@pytest.mark.parametrize("spectrum", ["gaussian", "lorentzian"])
def test_the_autocorrelation_is_that_of_the_spectrum(spectrum, spread_hz, rate_hz):
    mode = {
        "doppler_spread_hz": spread_hz,
        "doppler_shift_hz": 0.7 * spread_hz,
        "spectrum": spectrum,
    }
    gain = gains(600, int(16 * rate_hz / spread_hz), rate_hz, **mode)
    assert np.mean(np.abs(gain) ** 2) == pytest.approx(1, abs=0.025)  # 20,000 independent values
    for share in (0.125, 0.25, 0.5, 1.0):
        lag = round(share * rate_hz / spread_hz)
        x = lag * spread_hz / rate_hz
        decay = (np.pi * x) ** 2 / 2 if spectrum == "gaussian" else np.pi * x
        assert abs(autocorrelation(gain, lag) - np.exp(-decay + 2j * np.pi * 0.7 * x)) < 0.025


def test_no_spread_is_a_constant_rayleigh_gain():
    gain = gains(4000, 3000)
    assert_allclose(gain[:, -1], gain[:, 0], atol=1e-6)
    assert np.mean(np.abs(gain[:, 0]) ** 2) == pytest.approx(1, abs=0.05)


def test_a_doppler_shift_keeps_its_phase_for_minutes():
    n = np.arange(2_000_000)
    gain = gains(1, n.size, doppler_shift_hz=123.456, k_factor=math.inf, phase_deg=90)[0]
    assert np.abs(gain - 1j * np.exp(2j * np.pi * 123.456 * n / RATE_HZ)).max() < 1e-4


@given(st.floats(-40, 40), st.floats(-0.42, 0.42))
def test_any_fractional_delay_of_any_tone_in_band_errs_by_under_60_db(delay, frequency):
    n = np.arange(400)
    out = through(
        np.exp(2j * np.pi * frequency * n), [Mode(delay_s=delay / RATE_HZ, k_factor=math.inf)]
    )
    assert np.abs(out - np.exp(2j * np.pi * frequency * (n - delay)))[60:-60].max() < 1e-3


@pytest.mark.parametrize(
    ("name", "delay_ms", "spread_hz"),
    [
        *[("itu-low-quiet", 0.5, 0.5), ("itu-low-moderate", 2, 1.5), ("itu-low-disturbed", 6, 10)],
        *[("itu-mid-quiet", 0.5, 0.1), ("itu-mid-moderate", 1, 0.5), ("itu-mid-disturbed", 2, 1)],
        *[("itu-mid-disturbed-nvis", 7, 1), ("itu-high-quiet", 1, 0.5)],
        *[("itu-high-moderate", 3, 10), ("itu-high-disturbed", 7, 30), ("ccir-good", 0.5, 0.1)],
        *[("ccir-moderate", 1, 0.5), ("ccir-poor", 2, 1), ("ccir-flutter", 0.5, 10)],
    ],
)
def test_presets_sound_as_the_standards_say(name, delay_ms, spread_hz):
    impulses = np.zeros((6000, 32), np.complex64)
    impulses[:, [0, 16]] = 1
    response = through(impulses, name, sample_rate_hz=2000)
    first, second = response[:, 0], response[:, int(2 * delay_ms)]
    assert_allclose(np.cov(first, second), np.eye(2) / 2, atol=0.025)  # 6,000 draws
    assert np.count_nonzero(response[0]) == 4
    # The gain 8 ms later gives the spread, as two sigma.
    alike = 1 - np.mean(np.abs(response[:, 16] - first) ** 2) / (2 * np.mean(np.abs(first) ** 2))
    assert np.sqrt(-2 * np.log(alike)) / (np.pi * 0.008) == pytest.approx(spread_hz, rel=0.04)


def test_there_are_fourteen_presets():
    assert len(PRESETS) == 14


def test_a_gamma_mode_spreads_its_power_in_delay():
    pulses = np.tile(np.exp(-0.5 * ((np.arange(200) - 20) / 2) ** 2), (4000, 1))
    profile = GammaProfile(shape=2, scale_s=8 / RATE_HZ)
    powers = np.mean(np.abs(through(pulses, [Mode(delay_s=5 / RATE_HZ, profile=profile)])) ** 2, 0)
    powers /= np.sum(pulses[0] ** 2)
    delays = np.arange(200) - 20
    assert powers.sum() == pytest.approx(1, rel=0.03)
    assert powers @ delays / powers.sum() == pytest.approx(5 + 16, rel=0.03)
    assert np.sqrt(powers @ (delays - 21) ** 2 / powers.sum()) == pytest.approx(
        8 * 2**0.5, rel=0.03
    )


def test_noise_is_added_at_the_snr_and_leaves_the_fading_alone(rng):
    iq = 50 * signals.noise(rng, 3, 40_000)
    added = through(iq, snr_db=10) - through(iq)
    assert_allclose(np.mean(np.abs(added) ** 2, axis=1), 250, rtol=0.03)


def test_a_row_depends_only_on_its_seed_and_trial(rng):
    iq = signals.noise(rng, 40, 15_360).astype(np.complex64)
    whole = through(iq, snr_db=5, workers=1)
    assert_array_equal(through(iq, snr_db=5, workers=3), whole)
    assert_array_equal(through(iq[37], snr_db=5, first_trial=37), whole[37])
    assert not np.array_equal(through(iq[0], seed=2), through(iq[0]))


def test_any_dtype_and_layout_gives_the_same_result_and_is_left_alone(rng):
    iq = signals.noise(rng, 3, 500).astype(np.complex64)
    frozen = iq.copy()
    frozen.flags.writeable = False
    for variant in (
        iq.astype(complex),
        np.asfortranarray(iq),
        frozen,
        iq.tolist(),
        iq.astype(">c8"),
    ):
        assert_array_equal(through(variant), through(iq))
    assert_array_equal(iq, frozen)
    assert through(iq[:0]).shape == (0, 500)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"iq": np.ones((2, 2, 2))}, r"iq has shape \(2, 2, 2\)"),
        ({"iq": []}, "iq has shape"),
        ({"iq": [[1, 2], [3]]}, "iq is not a rectangular"),
        ({"iq": ["a"]}, "iq must hold numbers"),
        ({"iq": [[1, 2], [3, np.nan]]}, r"iq\[1, 1\] is nan"),
        ({"iq": [1e300]}, r"iq\[0, 0\]"),
        ({"preset": "itu-mid-modrate"}, "did you mean 'itu-mid-moderate'"),
        ({"preset": []}, "preset="),
        ({"preset": None}, "preset="),
        ({"sample_rate_hz": 0}, "sample_rate_hz=0"),
        ({"sample_rate_hz": np.nan}, "sample_rate_hz=nan"),
        ({"sample_rate_hz": 4}, "too low for a Doppler spread"),
        ({"seed": -1}, "seed=-1"),
        ({"seed": 1.5}, "seed=1.5"),
        ({"workers": 0}, "workers=0"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        through(**{"iq": np.ones(8), **arguments})


@pytest.mark.parametrize("field", [{"spectrum": "flat"}, {"k_factor": -1}, {"delay_s": np.nan}])
def test_a_bad_mode_is_named(field):
    with pytest.raises(ValueError, match=next(iter(field))):
        Mode(**field)
