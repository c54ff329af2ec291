import dataclasses
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import skyfix
from skyfix import GammaProfile, InputError, Ionosphere, Mode, SkyPath, measure_channel

PATH = SkyPath(
    from_deg=(34.3, 108.9), to_deg=(39.66, 116.26), time="2025-03-15T12:00", carrier_hz=7.23e6
)


def moments(modes):
    """The RMS delay spread and the Doppler spread that these modes ask for."""
    powers = np.array([10 ** (mode.power_db / 10) for mode in modes])
    shapes, scales = np.array(
        [(m.profile.shape, m.profile.scale_s) if m.profile else (0, 0) for m in modes]
    ).T
    delays = np.array([mode.delay_s for mode in modes]) + shapes * scales
    shifts, spreads = np.array(
        [(mode.doppler_shift_hz, mode.doppler_spread_hz) for mode in modes]
    ).T

    def width(centres, variances):
        return math.sqrt(
            np.average(
                (centres - np.average(centres, weights=powers)) ** 2 + variances, weights=powers
            )
        )

    return width(delays, shapes * scales**2), 2 * width(shifts, spreads**2 / 4)


@pytest.mark.parametrize(
    "modes",
    [
        skyfix.PRESETS["itu-mid-quiet"],
        skyfix.PRESETS["itu-high-disturbed"],
        [
            Mode(
                doppler_spread_hz=0.3,
                doppler_shift_hz=4,
                profile=GammaProfile(shape=1, scale_s=1e-4),
            )
        ],
        [
            Mode(
                delay_s=1e-3 * k,
                power_db=-3 * k,
                doppler_spread_hz=1 + k,
                profile=GammaProfile(shape=3, scale_s=4e-5),
            )
            for k in range(4)
        ],
        PATH,
    ],
)
def test_measured_spreads_are_within_three_percent_of_what_was_asked(modes):
    measured = measure_channel(modes, seed=78)
    asked = modes.modes(seed=78) if modes is PATH else modes
    assert_allclose(
        (measured.delay_spread_s, measured.doppler_spread_hz), moments(asked), rtol=0.03
    )
    assert measured.power.sum() == pytest.approx(
        sum(10 ** (mode.power_db / 10) for mode in asked), rel=0.03
    )


def test_coherence_bandwidths_are_those_of_theory():
    assert measure_channel("ccir-poor").coherence_bandwidth_hz == pytest.approx(
        1 / (3 * 2e-3), rel=0.01
    )
    gamma = [Mode(doppler_spread_hz=1, profile=GammaProfile(shape=2, scale_s=5e-5))]
    assert measure_channel(gamma).coherence_bandwidth_hz == pytest.approx(
        1 / (2 * np.pi * 5e-5), rel=0.03
    )
    assert measure_channel([Mode(doppler_spread_hz=1)]).coherence_bandwidth_hz == math.inf


def test_any_function_can_be_sounded():
    def echoing(iq):
        return iq + np.roll(iq, 16) * np.exp(2j * np.pi * 6 * np.arange(iq.size) / 8000)

    found = skyfix.sound_channel(echoing, sample_rate_hz=8000, duration_s=30)
    assert_allclose(
        [found.mean_delay_s, found.delay_spread_s, found.mean_doppler_hz, found.doppler_spread_hz],
        [1e-3, 1e-3, 3, 6],
        rtol=0.01,
    )
    with pytest.raises(InputError, match="turned"):
        skyfix.sound_channel(lambda iq: iq[1:], sample_rate_hz=8000, duration_s=30)


def test_a_path_has_unit_power_and_reduces_to_two_components():
    ones = np.ones((600, 2000), np.complex64)
    gains = skyfix.apply_channel(ones, sample_rate_hz=8000, preset=PATH, seed=78)[:, 200:-200]
    assert np.mean(np.abs(gains) ** 2) == pytest.approx(1, abs=0.12)  # 600 fades
    full, (first, second) = PATH.modes(), dataclasses.replace(PATH, reduced=True).modes()
    assert len(full) > 4
    assert abs(first.delay_s - full[0].delay_s) < 1e-4
    assert second.delay_s - first.delay_s > 1e-3
    assert second.power_db < first.power_db


def test_delay_and_phase_drift_with_the_ionosphere():
    """Pulses through a travelling disturbance, for ten minutes, against rays at each time."""
    sky = Ionosphere(wave_height_m=30e3, variation=0, kp=0)
    path = dataclasses.replace(PATH, ionosphere=sky, within_db=0, taps=1, carrier_hz=6e6)
    pulse = np.exp(-0.5 * ((np.arange(200) - 60) / 2) ** 2)
    out = skyfix.apply_channel(
        np.tile(pulse, 24_000), sample_rate_hz=8000, preset=path, seed=78
    ).reshape(-1, 200)
    times = np.datetime64(path.time) + (25 * np.arange(24_000)).astype("m8[ms]")
    rays = skyfix.trace_link(
        path.from_deg, path.to_deg, time=times, carrier_hz=6e6, ionosphere=sky, seed=78, max_modes=1
    )
    delays_s = (np.abs(out) ** 2 @ np.arange(200) / np.sum(np.abs(out) ** 2, axis=1) - 60) / 8000
    assert np.ptp(rays.delay_s) > 1e-4
    assert np.percentile(np.abs(delays_s - (rays.delay_s[:, 0] - rays.delay_s[0, 0])), 95) < 1e-6
    gains = out.sum(axis=1).reshape(10, -1)
    shifts_hz = np.angle(np.sum(gains[:, 1:] * gains[:, :-1].conj(), axis=1)) * 40 / (2 * np.pi)
    assert np.ptp(shifts_hz) > 1
    assert_allclose(
        shifts_hz, rays.doppler_hz.reshape(10, -1).mean(axis=1), atol=0.25
    )  # the fading's own


def test_a_path_with_no_mode_passes_only_noise():
    closed = dataclasses.replace(PATH, carrier_hz=40e6)
    out = skyfix.apply_channel(
        np.ones(20_000), sample_rate_hz=8000, preset=closed, seed=1, snr_db=20
    )
    assert closed.modes() == []
    assert np.mean(np.abs(out) ** 2) == pytest.approx(0.01, rel=0.03)
    with pytest.raises(InputError, match="no mode; MUF"):
        measure_channel(closed)
