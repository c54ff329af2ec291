import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

from skyfix import (
    ESTIMATORS,
    Delays,
    InputError,
    Mode,
    apply_channel,
    delay_bound_s,
    estimate_tdoa,
    gcc_maps,
)
from tests import scenarios, signals, twins
from tests.signals import RATE_HZ

WEIGHTINGS = ("plain", "roth", "phat", "scot", "ml", "eckart")
WITHIN_30_KM = 30e3 / twins.LIGHT_M_S


def estimate(reference, other, sample_rate_hz=RATE_HZ, **options):
    return estimate_tdoa(reference, other, sample_rate_hz=sample_rate_hz, **options)


def one_path(rng, lags, snr_db, samples=15_360, band=(-0.25, 0.25)):
    """Two noisy copies with a random phase between them; the SNR is within the band."""
    source = signals.band_noise(rng, len(lags), samples, band=band)
    other = signals.delayed(source, lags) * np.exp(2j * np.pi * rng.random((len(lags), 1)))
    level = 10 ** (-snr_db / 20) / np.sqrt(band[1] - band[0])
    return [iq + level * signals.noise(rng, *iq.shape) for iq in (source, other)]


def pair_scenario(snr_db, count=600):
    iq, truth_s = scenarios.pairs(snr_db, count, seed=77)
    return iq[:, 0], iq[:, 1], truth_s


@pytest.mark.interpreted
@pytest.mark.parametrize(("samples", "lags"), [(1280, 20), (1777, 60), (201, 30)])
def test_maps_equal_their_twin(samples, lags, rng):
    both = one_path(rng, [3.3, -11], 5, samples)
    maps = gcc_maps(*both, sample_rate_hz=1, max_lag_s=lags, weightings=WEIGHTINGS)
    assert_allclose(maps, twins.gcc_maps(*both, lags, WEIGHTINGS), atol=2e-4)  # float32 weights


def test_the_papers_three_maps_have_409_lags_and_differ(rng):
    phat, scot, ml = gcc_maps(*one_path(rng, [17], 5), sample_rate_hz=RATE_HZ)[0]
    assert phat.size == 409
    assert phat.argmax() == scot.argmax() == ml.argmax() == 204 + 17
    assert min(np.abs(phat - scot).max(), np.abs(scot - ml).max()) > 0.05


@pytest.mark.interpreted
def test_the_peak_is_that_of_the_band_limited_correlation(rng):
    both = one_path(rng, [4.37], 10, 1280)
    aligned = both[0][0], np.pad(both[1][0, 4:], (0, 4))
    x0, x1 = (twins.segment_spectra(iq, 256) for iq in aligned)
    cross, frequencies = np.sum(x1 * x0.conj(), axis=0), np.fft.fftfreq(256)
    peak = optimize.minimize_scalar(
        lambda lag: -abs(cross @ np.exp(2j * np.pi * frequencies * lag)), bounds=(0, 1)
    )
    found = estimate(*both, sample_rate_hz=1, max_lag_s=20, method="gcc-plain")
    assert found.delay_s[0] == pytest.approx(4 + peak.x, abs=1e-3)


@pytest.mark.parametrize("method", ESTIMATORS)
@pytest.mark.parametrize("band", [(-0.25, 0.25), (-0.5, 0.5), (0.03, 0.3)])
@pytest.mark.parametrize("snr_db", [15, 200])
def test_a_later_arrival_is_a_positive_delay_found_between_samples(method, band, snr_db, rng):
    lags = np.array([-190.3, -40.5, -0.2, 0, 1.5, 77.77, 203])
    found = estimate(*one_path(rng, lags, snr_db, band=band), method=method)
    # These three lift bins that hold only noise to the level of the rest, and must own up to it.
    whitened = method in ("gcc-roth", "gcc-phat", "gcc-scot") and snr_db == 15
    whitened |= method.startswith(("fs-gcc", "leading"))  # which refine by a parabola
    tolerance = np.minimum(4 * found.sigma_s * RATE_HZ, 1.5) if whitened else 0.06
    assert np.all(np.abs(found.delay_s * RATE_HZ - lags) < tolerance)


@pytest.mark.parametrize("method", ["lag-net", "first-arrival", "gcc-ml"])
@pytest.mark.parametrize("snr_db", [0, 10])
def test_one_path_comes_near_the_bound_with_an_honest_sigma(method, snr_db, rng):
    lags = rng.uniform(-30, 30, 300)
    found = estimate(*one_path(rng, lags, snr_db), method=method)
    errors_s, snr = found.delay_s - lags / RATE_HZ, 10 ** (snr_db / 10)
    bound_s = np.sqrt(3 / (2 * np.pi**2 * (RATE_HZ / 2) ** 3 * 1.5 * snr**2 / (1 + 2 * snr)))
    assert 0.9 < np.sqrt(np.mean(errors_s**2)) / bound_s < 1.5
    assert 0.9 < np.mean(np.abs(errors_s) < 1.96 * found.sigma_s) < 0.995


@given(st.integers(3000, 9000), st.floats(-1, 1), st.sampled_from([1e-20, 1.0, 3e4, 1e20]))
def test_any_length_and_scale_gives_the_delay_and_swapping_negates_it(samples, share, scale):
    first, second = one_path(np.random.default_rng(samples), [100 * share], 20, samples)
    forward, backward = estimate(first * scale, second), estimate(second, first * scale)
    assert forward.delay_s * RATE_HZ == pytest.approx(100 * share, abs=0.05)
    assert backward.delay_s * RATE_HZ == pytest.approx(-100 * share, abs=0.05)


@pytest.mark.interpreted
@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("method", ["lag-net", "first-arrival"])
def test_the_first_arrival_is_found_under_a_stronger_echo(method, side, rng):
    source = signals.band_noise(rng, 3000)
    both = [source, signals.delayed(source, 5.4)]
    turning = np.exp(2j * np.pi * np.arange(3000) / 2000)
    both[side] = 0.6 * both[side] + signals.delayed(both[side], 14.2) * turning
    options = {"sample_rate_hz": 2000, "max_lag_s": 0.02}
    assert estimate(*both, **options, method=method).delay_s * 2000 == pytest.approx(5.4, abs=0.15)
    echo = estimate(*both, **options, method="gcc-phat").delay_s * 2000
    assert abs(echo - 5.4) < 0.3 or abs(echo - 5.4) == pytest.approx(14.2, abs=0.3)


def test_the_first_of_three_modes_is_found(rng):
    source = signals.band_noise(rng, 100, 15_360)
    modes = [
        Mode(delay_s=ms / 1e3, power_db=db, doppler_spread_hz=2)
        for ms, db in ((1, -2), (2.2, -3), (4.1, 0))
    ]
    other = apply_channel(source, sample_rate_hz=RATE_HZ, preset=modes, seed=1, snr_db=10)
    assert np.mean(np.abs(estimate(source, other).delay_s - 1e-3) < WITHIN_30_KM) > 0.85


def test_a_sources_own_echo_is_not_taken_for_a_path(rng):
    source = signals.band_noise(rng, 50, 15_360)
    source += 0.7 * signals.delayed(source, 60)  # like a voice's pitch, or a cyclic prefix
    both = [iq + 0.3 * signals.noise(rng, *iq.shape) for iq in (source, signals.delayed(source, 9))]
    assert_allclose(estimate(*both).delay_s * RATE_HZ, 9, atol=0.05)


def test_carriers_and_a_frequency_offset_do_not_hide_the_delay(rng):
    reference, other = one_path(rng, np.full(20, 33.3), 0)
    t = np.arange(15_360) / RATE_HZ
    carriers = 30 + 20 * np.exp(2j * np.pi * 777.7 * t)
    found = estimate(reference + carriers, (other + carriers) * np.exp(2j * np.pi * 3 * t))
    assert_allclose(found.delay_s * RATE_HZ, 33.3, atol=0.15)


def test_a_narrow_signal_is_found_inside_a_receivers_wide_passband(rng):
    source = signals.band_noise(rng, 20, 60_000, band=(0.05, 0.1))
    both = [
        iq + signals.band_noise(rng, 20, 60_000, band=(-0.4, 0.4))
        for iq in (source, signals.delayed(source, 50))
    ]
    assert_allclose(estimate(*both).delay_s * RATE_HZ, 50, atol=0.5)  # the peak is 40 samples wide


@pytest.mark.parametrize("width_hz", [100, 300, 600])
def test_the_default_is_not_led_astray_by_a_narrow_signal(width_hz, rng):
    both = one_path(rng, np.full(60, 20.3), 20, band=(0.05, 0.05 + width_hz / RATE_HZ))
    errors_s = np.abs(estimate(*both).delay_s - 20.3 / RATE_HZ)
    assert np.mean(errors_s > 0.05 / width_hz) < 0.1
    assert np.mean(np.isnan(errors_s)) < (0.35 if width_hz == 100 else 0.02)


def keyed(rng, rows, samples):
    """Morse-like keying of a tone, at 17 elements a second."""
    keys = rng.integers(0, 2, (rows, samples // 600 + 2)).repeat(600, axis=1)
    keys = [
        np.convolve(row[start:][:samples], np.hanning(50) / 25, "same")
        for row, start in zip(keys, rng.integers(0, 600, rows), strict=True)
    ]
    return np.array(keys) * np.exp(0.4j * np.arange(samples))


@pytest.mark.parametrize("method", ["lag-net", "first-arrival", "gcc-ml"])
@pytest.mark.parametrize("kind", ["keyed", "200 Hz wide"])
def test_a_narrow_signals_sigma_is_not_that_of_a_noise_ripple(kind, method, rng):
    shape = (60, 51_200)
    source = (
        keyed(rng, *shape)
        if kind == "keyed"
        else signals.band_noise(rng, *shape, band=(0.09, 0.11))
    )
    both = [iq + 0.7 * signals.noise(rng, *shape) for iq in (source, signals.delayed(source, 30))]
    found = estimate(*both, method=method)
    errors_s = np.abs(found.delay_s - 30 / RATE_HZ)
    assert np.mean(errors_s > 3 * found.sigma_s) < 0.15  # a ripple's sigma is 20 times too small
    assert np.mean(np.isnan(errors_s)) < 0.25


def test_unrelated_keyed_signals_seldom_match(rng):
    both = keyed(rng, 400, 20_480).reshape(2, 200, -1) + 0.3 * signals.noise(rng, 2, 200, 20_480)
    assert np.mean(np.isfinite(estimate(*both).delay_s)) < 0.2


@pytest.mark.parametrize("height", [4, 300])
def test_a_lightning_crash_that_both_hear_does_not_take_over(height, rng):
    source = 1 + 0.1 * signals.band_noise(rng, 10, 60_000, band=(-0.03, 0.03))
    crash = height * np.sinc(0.8 * (np.arange(60_000) - 31_000.3))
    both = source + crash, signals.delayed(source, 20) + signals.delayed(crash, -70)
    found = estimate(*(iq + 0.01 * signals.noise(rng, *iq.shape) for iq in both))
    assert_allclose(found.delay_s * RATE_HZ, 20, atol=0.3)  # the peak is 30 samples wide


def test_nor_does_a_storm_of_two_crashes_a_second(rng):
    source = signals.band_noise(rng, 10, 40_960, band=(0.04, 0.07))
    storm = np.zeros_like(source)
    storm[:, rng.integers(0, 40_960, 8)] = 100
    both = (
        source + signals.delayed(storm, 0.4),
        signals.delayed(source, 20) + signals.delayed(storm, -70.5),
    )
    found = estimate(*(iq + 0.3 * signals.noise(rng, *iq.shape) for iq in both))
    assert_allclose(found.delay_s * RATE_HZ, 20, atol=1)  # the peak is 70 samples wide


@pytest.mark.parametrize("related", [True, False])
def test_local_clicks_neither_hide_a_signal_nor_pass_for_one(related, rng):
    both = np.array(one_path(rng, np.full(40, 12.5), 10 if related else -100))
    both /= both.std()
    both.flat[rng.integers(0, both.size, 800)] += 200
    assert_allclose(estimate(*both).delay_s * RATE_HZ, 12.5 if related else np.nan, atol=0.05)


@pytest.mark.parametrize("gate", [slice(7000, 7600), np.arange(15_360) % 700 < 12])
def test_a_lone_burst_or_a_pulse_train_is_still_a_signal(gate, rng):
    source = np.zeros((10, 15_360), complex)
    source[:, gate] = 20 * signals.band_noise(rng, 10, 15_360)[:, gate]
    both = [iq + signals.noise(rng, *iq.shape) for iq in (source, signals.delayed(source, 41.3))]
    assert_allclose(estimate(*both).delay_s * RATE_HZ, 41.3, atol=0.1)


@pytest.mark.parametrize(("period", "repeats"), [(64, 30), (96, 160)])
def test_a_repeating_signal_owns_up_to_its_rival_peak(period, repeats, rng):
    patterns = signals.band_noise(rng, 20, 15_360 // (period * repeats), 1, period)
    source = np.repeat(patterns, repeats, axis=2).reshape(20, -1)
    both = [
        iq + 0.3 * signals.noise(rng, *iq.shape) for iq in (source, signals.delayed(source, 100))
    ]
    found = estimate(*both)
    assert not np.any(np.abs(found.delay_s - 100 / RATE_HZ) > 3 * found.sigma_s)


def test_a_high_rate_with_a_short_lag_window(rng):
    found = estimate(*one_path(rng, [-3.25], 0, 100_000), sample_rate_hz=1.25e6, max_lag_s=1e-5)
    assert found.delay_s * 1.25e6 == pytest.approx(-3.25, abs=0.03)


@pytest.mark.parametrize("method", ["lag-net", "first-arrival", "gcc-phat", "gcc-plain"])
def test_no_common_signal_gives_nan(method, rng):
    reference, other, _ = pair_scenario(20.0, 200)
    unrelated = [
        (np.zeros((1, 9000)), np.zeros((1, 9000))),
        (np.ones((1, 9000)), np.ones((1, 9000))),
        (signals.noise(rng, 1, 9000), np.zeros((1, 9000))),
        signals.noise(rng, 2, 200, 9000),
        (reference, other[::-1]),
        one_path(rng, [230, 400, -3000], 10),  # outside the window
    ]
    for both in unrelated:
        found = estimate(*both, method=method)
        assert np.mean(np.isnan(found.delay_s)) >= 0.99
        assert_array_equal(np.isnan(found.sigma_s), np.isnan(found.delay_s))


def test_a_bare_carrier_has_no_delay():
    tone = np.exp(0.123j * np.arange(9000))
    assert np.isnan(estimate(tone, 1j * tone).delay_s)


@pytest.mark.parametrize(
    ("method", "snr_db", "share", "refused"),
    [
        ("first-arrival", -10.0, 0.76, 0.05),
        ("first-arrival", 0.0, 0.95, 0.005),
        ("lag-net", -10.0, 0.87, 0.05),
        ("lag-net", 0.0, 0.98, 0.005),
    ],
)
def test_the_multipath_estimators_on_the_pair_scenario(method, snr_db, share, refused):
    *both, truth_s = pair_scenario(snr_db)
    delay_s = estimate(*both, method=method).delay_s
    assert np.mean(np.abs(delay_s - truth_s) < WITHIN_30_KM) > share
    assert np.mean(np.isnan(delay_s)) <= refused


def test_the_defaults_sigma_and_probabilities_are_honest():
    *both, truth_s = pair_scenario(-10.0)
    found = estimate(*both)
    found, truth_s = found.rows(kept := np.isfinite(found.delay_s)), truth_s[kept]
    assert 0.92 < np.mean(np.abs(found.delay_s - truth_s) < 1.96 * found.sigma_s) < 0.985
    right = np.abs(found.peaks()[..., 0] - truth_s[:, None]) < WITHIN_30_KM
    assert found.probability.mean() == pytest.approx(right[:, 0].mean(), abs=0.04)
    assert right[~right[:, 0]].any(axis=1).mean() > 0.4  # a runner-up often has it


def test_the_default_measures_each_links_echo(rng):
    source = signals.band_noise(rng, 30, 15_360)
    modes = [Mode(delay_s=ms / 1e3, power_db=0, doppler_spread_hz=2) for ms in (1, 2.73)]
    other = apply_channel(source, sample_rate_hz=RATE_HZ, preset=modes, seed=1, snr_db=15)
    reference_s, other_s = estimate(
        source + 0.2 * signals.noise(rng, *source.shape), other
    ).echo_s.T
    assert np.mean(reference_s == 0) > 0.9
    assert np.mean(np.abs(other_s - 1.73e-3) < 30e-6) > 0.9


@pytest.mark.parametrize(("snr_db", "share"), [(0.0, 0.46), (20.0, 0.52)])
def test_the_pair_scenario_is_as_hard_for_gcc_phat_as_specified(snr_db, share):
    *both, truth_s = pair_scenario(snr_db, 2000)
    hits = np.abs(estimate(*both, method="gcc-phat").delay_s - truth_s) < WITHIN_30_KM
    assert np.mean(hits) == pytest.approx(share, abs=0.07)  # the specification had 200 trials


@pytest.mark.parametrize("method", ["lag-net", "first-arrival", "gcc-scot"])
def test_workers_and_batching_change_nothing(method):
    reference, other, _ = pair_scenario(0.0, 40)
    whole = estimate(reference, other, method=method, workers=1)
    assert_array_equal(estimate(reference, other, method=method, workers=2).delay_s, whole.delay_s)
    assert_array_equal(estimate(reference[33], other[33], method=method).sigma_s, whole.sigma_s[33])


def test_a_users_own_estimator_fits_in():
    def first_sample(reference, other, *, sample_rate_hz, max_lag_s):
        return Delays((other - reference)[:, 0].real, np.full(len(other), max_lag_s))

    found = estimate(np.ones((2, 5)), [[3] * 5, [7] * 5], method=first_sample)
    assert (found.delay_s.tolist(), found.sigma_s.tolist()) == ([2, 6], [0.02, 0.02])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"other": np.ones(999)}, "reference_iq has shape .* but other_iq has"),
        ({"other": np.full(1000, np.inf)}, r"other_iq\[0, 0\] is inf"),
        ({"method": "phat"}, "did you mean 'gcc-phat'"),
        ({"max_lag_s": -1}, "max_lag_s=-1"),
        ({"max_lag_s": math.inf}, "max_lag_s=inf"),
        ({"max_lag_s": 1e-6}, "under one sample"),
        ({"max_lag_s": 20}, "too short to search max_lag_s=20"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        estimate(**{"reference": np.ones(1000), "other": np.ones(1000), **arguments})


@pytest.mark.parametrize("method", ["first-arrival", "lag-net"])
def test_a_very_clean_path_stays_at_the_bound(method, rng):
    lags, source = rng.uniform(-30, 30, 100), signals.band_noise(rng, 100, 15_360)
    both = [
        iq + 0.01 * 2**0.5 * signals.noise(rng, *iq.shape)
        for iq in (source, signals.delayed(source, lags))
    ]
    errors_s = estimate_tdoa(*both, sample_rate_hz=RATE_HZ, method=method).delay_s - lags / RATE_HZ
    bound_s = delay_bound_s(40, bandwidth_hz=RATE_HZ / 2, duration_s=1.5)
    assert np.sqrt(np.mean(errors_s**2)) < 1.4 * bound_s  # 100 trials know it to 7 %
