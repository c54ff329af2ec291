import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

import skyfix
from skyfix import SOURCES, InputError, make_signal
from tests import signals
from tests.signals import RATE_HZ


def draw(source, samples=400_000, rate_hz=RATE_HZ, **options):
    return make_signal(source, sample_rate_hz=rate_hz, samples=samples, seed=78, **options)


def share_within(iq, low_hz, high_hz, rate_hz=RATE_HZ):
    hz, density = signal.welch(
        iq, rate_hz, nperseg=int(rate_hz / 5), return_onesided=False, detrend=False
    )
    return density[(hz >= low_hz) & (hz <= high_hz)].sum() / density.sum()


@pytest.mark.parametrize("rate_hz", [RATE_HZ, 48_000])
@pytest.mark.parametrize(
    ("name", "power", "band_hz"),
    [
        *[
            ("am", 1.09, (-2520, 2520)),
            ("ssb", 1, (280, 2720)),
            ("cw", 1, (-150, 150)),
            ("fsk", 1, (-700, 700)),
        ],
        *[
            ("mfsk", 1, (-1100, 1100)),
            ("psk", 1, (-1510, 1510)),
            ("ofdm", 1, (-1750, 1750)),
            ("chirp", 1, (-2150, 2150)),
        ],
    ],
)
def test_sources_have_their_power_and_band_and_can_be_cut_anywhere(name, power, band_hz, rate_hz):
    iq = draw(name, int(30 * rate_hz), rate_hz, batch=3)
    assert np.mean(np.abs(iq) ** 2) == pytest.approx(
        power, rel=0.08 if name in ("ssb", "cw") else 0.01
    )
    assert share_within(iq[0], *band_hz, rate_hz) > 0.995
    assert (
        share_within(
            iq[0] - iq[0].mean(), *np.multiply(band_hz, 0.03 if name == "cw" else 0.6), rate_hz
        )
        < 0.95
    )
    assert_array_equal(
        draw(name, 20_001, rate_hz, first_trial=2, start=12_345), iq[2, 12_345:32_346]
    )
    assert not np.array_equal(iq[0], iq[1])


def test_am_is_real_gaussian_and_steady_across_its_blocks():
    programme = draw(skyfix.Am(knee_hz=800), 40_000, batch=400) - 1
    assert not programme.imag.any()
    assert_allclose(np.mean(programme.real.reshape(400, -1, 50) ** 2, axis=(0, 2)), 0.09, rtol=0.1)
    assert stats.kstest(programme[:, ::500].real.ravel() / 0.3, "norm").pvalue > 1e-3
    hz, density = signal.welch(programme.real, RATE_HZ, nperseg=1024)
    flattened = (density.mean(axis=0) * (1 + (hz / 800) ** 2))[(hz > 150) & (hz < 2450)]
    assert_allclose(flattened, flattened.mean(), rtol=0.04)


def test_fsk_keeps_its_phase_and_uses_every_tone():
    iq = draw(skyfix.Fsk(tones=4, baud=200, spacing_hz=130))
    hz = np.angle(iq[1:] / iq[:-1]) * RATE_HZ / (2 * np.pi)
    assert np.abs(hz).max() < 195.1
    assert_allclose(
        [np.mean(np.abs(hz - tone) < 0.1) for tone in (-195, -65, 65, 195)], 0.245, atol=0.02
    )


def test_psk_has_clean_symbols_behind_its_matched_filter():
    iq = draw(skyfix.Psk(baud=320, phases=4, roll_off=0.5), 2**16)
    response = np.cos(
        np.pi / 2 * np.clip((np.abs(np.fft.fftfreq(2**16, 1 / 32)) - 0.5) / 0.5 + 0.5, 0, 1)
    )
    symbols = np.fft.ifft(np.fft.fft(iq) * response).reshape(-1, 32)[20:-20]
    assert np.min(np.std(symbols**4, axis=0) / np.abs(np.mean(symbols**4, axis=0))) < 0.08


def test_ofdm_repeats_in_its_prefix_and_cw_keeps_morse_timing():
    iq = draw(skyfix.Ofdm(spacing_hz=40, guard=0.25))
    assert abs(np.mean(iq[256:] * iq[:-256].conj())) == pytest.approx(0.2, abs=0.02)
    keyed = np.abs(draw("cw"))
    dots = np.diff(np.flatnonzero(np.diff(keyed > keyed.max() / 2))) / (0.06 * RATE_HZ)
    assert set(dots.round(1)) == {1, 3, 7}


@pytest.mark.parametrize(
    ("modulation", "lines"),
    [("usb", {1000: 1}), ("lsb", {-1000: 1}), ("am", {0: 1, 1000: 0.045, -1000: 0.045})],
)
def test_a_users_audio_is_modulated_resampled_and_looped(modulation, lines):
    clip = skyfix.Clip.of(5 * np.cos(2 * np.pi * np.arange(4410) / 44.1), sample_rate_hz=44_100)
    powers = (
        np.abs(np.fft.fft(draw(skyfix.Recorded(clip=clip, modulation=modulation), 10_240)) / 10_240)
        ** 2
    )
    assert_allclose(
        [*powers[list(lines)], powers.sum()], [*lines.values(), sum(lines.values())], rtol=0.01
    )


def test_a_users_iq_starts_at_its_beginning_in_trial_0(rng):
    iq = signals.noise(rng, 1000)
    looped = draw(skyfix.Recorded(clip=skyfix.Clip.of(iq, sample_rate_hz=RATE_HZ)), 2500)
    assert_allclose(looped, np.resize(iq, 2500) / np.sqrt(np.mean(np.abs(iq) ** 2)), atol=1e-5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: draw("ofmd"), "did you mean 'ofdm'"),
        (lambda: draw(SOURCES["psk"], rate_hz=2000), "too low for a psk source"),
        (lambda: skyfix.Am(band_hz=(2500, 100)), "band_hz"),
        (lambda: skyfix.Fsk(tones=1), "tones=1"),
        (lambda: skyfix.Recorded(clip="voice.wav"), "open_signal"),
        (
            lambda: draw(skyfix.Recorded(clip=skyfix.Clip.of([0.0], sample_rate_hz=8000))),
            "is silent",
        ),
        (
            lambda: draw(skyfix.Recorded(clip=skyfix.Clip.of([1, np.nan], sample_rate_hz=8000))),
            "sample 1 is not",
        ),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()
