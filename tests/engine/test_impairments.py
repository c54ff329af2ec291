import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

import skyfix
from skyfix import ChannelStream, Impairments, InputError, Interferer, Mode, SkyPath
from tests import signals
from tests.signals import RATE_HZ

PATH = SkyPath(
    from_deg=(34.3, 108.9), to_deg=(39.66, 116.26), time="2025-03-15T12:00", carrier_hz=7.23e6
)
EVERYTHING = Impairments(
    noise=skyfix.Impulsive(),
    interferers=[Interferer(source=skyfix.Psk(baud=300), doppler_spread_hz=1), Interferer()],
    offset_hz=(-5, 5),
    clock_error_ppm=(-900, 900),
    clock_offset_s=-0.01,
    passband_hz=(-2000, 2500),
)


def heard(iq, snr_db=None, **impairments):
    return skyfix.apply_channel(
        iq,
        sample_rate_hz=RATE_HZ,
        preset=[Mode(k_factor=math.inf)],
        seed=78,
        snr_db=snr_db,
        signal_power=1,
        impairments=Impairments(**impairments),
    )


def spectrum_db(iq, hz):
    density = signal.welch(iq, RATE_HZ, nperseg=256, return_onesided=False, detrend=False)[1]
    return 10 * np.log10(density[np.round(np.divide(hz, 40)).astype(int)] * RATE_HZ)


@pytest.mark.parametrize(("theta", "deviation_db"), [(5, 2.10), (8, 1.48)])
def test_impulsive_noise_follows_halls_law_in_bursts(theta, deviation_db):
    envelope = np.abs(
        heard(np.zeros((4, 10**6)), 0, noise=skyfix.Impulsive(theta=theta, burst_s=1e-3))
    )
    assert np.mean(envelope**2) == pytest.approx(1, rel=0.03)
    assert 10 * np.log10(np.mean(envelope**2) / np.mean(envelope) ** 2) == pytest.approx(
        deviation_db, abs=0.1
    )
    assert np.mean(envelope > 3) == pytest.approx(
        (1 + 18 / (theta - 3)) ** ((1 - theta) / 2), rel=0.05
    )
    alike = [np.corrcoef(envelope[0, lag:], envelope[0, :-lag])[0, 1] for lag in (1, 20)]
    assert alike[0] > 0.2 > 0.01 > abs(alike[1])


def test_coloured_and_recorded_noise_have_their_shape_and_level(rng):
    coloured = heard(np.zeros(10**6), 10, noise=skyfix.Coloured(levels_db=(10, 0, -10)))
    assert np.mean(np.abs(coloured) ** 2) == pytest.approx(0.1, rel=0.01)
    assert_allclose(np.diff(spectrum_db(coloured, [-2560, 0, 2560])), -5, atol=0.3)
    clip = skyfix.Clip.of(
        7 * signals.band_noise(rng, 50_000, band=(0, 0.1)), sample_rate_hz=RATE_HZ
    )
    recorded = heard(np.zeros((2, 10**5)), 10, noise=skyfix.RecordedNoise(clip=clip))
    assert_allclose(np.mean(np.abs(recorded) ** 2, axis=1), 0.1, rtol=0.01)
    assert spectrum_db(recorded[0], -1000) < -60
    assert abs(np.corrcoef(recorded)[0, 1]) < 0.1


def test_interferers_have_their_place_and_level():
    tone = heard(np.zeros(10_240), interferers=[Interferer(offset_hz=-700, level_db=6)])
    assert np.abs(np.fft.fft(tone)[-700]) / 10_240 == pytest.approx(10**0.3, rel=1e-3)
    station = Interferer(
        source=skyfix.Psk(baud=400), offset_hz=2000, level_db=-3, doppler_spread_hz=20
    )
    iq = heard(np.zeros(10**6), interferers=[station])
    assert np.mean(np.abs(iq) ** 2) == pytest.approx(10**-0.3, rel=0.06)
    assert np.diff(spectrum_db(iq, [1500, 2000])) > 40


def test_offsets_clocks_and_the_filter_do_what_they_say(rng):
    n = np.arange(200_000)
    out = heard(np.exp(0.5j * n), offset_hz=33.3, clock_error_ppm=50, clock_offset_s=1e-3)
    instants = n / (1 + 50e-6) - 1e-3 * RATE_HZ
    assert (
        signals.error_db(
            out[50:-50], np.exp(1j * (0.5 + 2 * np.pi * 33.3 / RATE_HZ) * instants)[50:-50]
        )
        < -60
    )
    inside = signals.band_noise(rng, 20_000, band=(0.05, 0.25))
    assert (
        signals.error_db(heard(inside, passband_hz=(300, 2700))[500:-500], inside[500:-500]) < -55
    )
    assert (
        spectrum_db(heard(np.zeros(10**5), 0, passband_hz=(300, 2700)), [-1000, 0, 3000]).max()
        < -50
    )


@pytest.mark.parametrize(
    ("preset", "impairments"), [("ccir-poor", None), (PATH, None), (PATH, EVERYTHING)]
)
@settings(max_examples=5)
@given(cuts=st.lists(st.integers(0, 50_000), max_size=12))
def test_a_stream_cut_anywhere_equals_one_call(preset, impairments, cuts):
    iq = skyfix.make_signal("psk", sample_rate_hz=RATE_HZ, samples=50_000, seed=1)
    channel = {
        "sample_rate_hz": RATE_HZ,
        "preset": preset,
        "seed": 2,
        "snr_db": 10,
        "impairments": impairments,
    }
    stream = ChannelStream(**channel, trial=5)
    parts = [*map(stream.process, np.split(iq, sorted(cuts))), stream.finish()]
    assert_array_equal(
        np.concatenate(parts), skyfix.apply_channel(iq, **channel, signal_power=1, first_trial=5)
    )
    assert len(parts[-1]) < 400


def test_a_stream_keeps_little_and_ends_once():
    stream = ChannelStream(sample_rate_hz=RATE_HZ, preset="ccir-poor", seed=1)
    for _ in range(50):
        stream.process(np.ones(1000))
    assert stream._kept.iq.size < 1200
    stream.finish()
    with pytest.raises(InputError, match="until finish"):
        stream.process(np.ones(3))


@pytest.mark.parametrize(
    ("impairments", "message"),
    [
        ({"noise": "pink"}, "noise="),
        ({"offset_hz": 6000}, "outside the sampled band"),
        ({"offset_hz": (5, -5)}, r"range \[low, high\]"),
        ({"passband_hz": 3000}, "passband_hz"),
        ({"interferers": [Interferer(source=skyfix.Psk(), offset_hz=4000)]}, "too low for a psk"),
    ],
)
def test_bad_input_is_named(impairments, message):
    with pytest.raises(InputError, match=message):
        heard(np.ones(10), **impairments)
