import numpy as np
import pytest
from numpy.testing import assert_allclose

from skyfix.channel.paths import within_band
from skyfix.kernels.delay_line import receive
from skyfix.kernels.delay_profile import gamma_taps
from skyfix.kernels.fading import LORENTZIAN
from skyfix.kernels.fir import convolve
from skyfix.kernels.paths import PATH, Sent
from skyfix.kernels.resample import resample, sinc_table
from skyfix.kernels.sinc import fill_sinc
from tests import signals, twins

BINS = np.array([[0, 1], [0.1, 0.5], [0.9, 0.7], [1.5, 0.4], [4.0, 0.2]])
PATHS = [
    {"delay": 0.0, "spread": 1e-4},
    {"delay": 20.48, "steady": 0.5j, "spread": 3e-3, "shift": 1e-3, "phase": 0.3},
    {"delay": -7.3, "spread": 2e-4, "shift": -0.3, "spectrum": LORENTZIAN},
    {"delay": 3.0, "spread": 0.05, "growth": -1e-4},
    {"delay": 1e6, "steady": 1, "spread": 1e-4},
    {
        "delay": 5.2,
        "spread": 1.1e-4,
        "drift": 2e-4,
        "first_bin": 1,
        "bins": 4,
        "scale": 0.8,
        "shift": 0.01,
    },
    {"delay": -2.0, "spread": 1e-6, "first_bin": 1, "bins": 4, "scale": 1.0, "growth": 1e-4},
    {"delay": 1.7, "spread": 1e-4, "first_bin": 2, "bins": 3, "scale": 40.0},  # too wide to join
    {"delay": 1.7, "spread": 1e-2, "first_bin": 2, "bins": 3, "scale": 1.0},  # and too fast
]


@pytest.mark.interpreted
@pytest.mark.parametrize(
    ("start", "samples", "real"), [(0, 64, False), (0, 2112, True), (2048, 2176, False)]
)
def test_the_delay_line_equals_its_twin(start, samples, real, rng):
    source = signals.noise(rng, start + samples - 9).astype(np.complex64)
    source.imag *= not real
    paths, out = np.zeros(len(PATHS), PATH), np.empty((1, samples), np.complex64)
    for name, (path, fields) in enumerate(zip(paths, PATHS, strict=True)):
        for key, value in ({"level": 1, "scatter": 0.6, "bins": 1, "name": name} | fields).items():
            path[key] = value
    receive(
        source[None], 0, paths[None], BINS, 0, Sent(16, real), 3, np.array([[8, 2]]), start, out
    )
    expected = twins.received(source, paths, BINS, (3, 8, 2), start, samples)
    assert signals.error_db(out[0], expected) < -95  # float32 rounding


@pytest.mark.interpreted
@pytest.mark.parametrize(("taps", "start"), [(1, 0), (37, -20), (300, 150)])
def test_convolution_equals_numpys(taps, start, rng):
    iq, response = (signals.noise(rng, size).astype(np.complex64) for size in (200, taps))
    out = np.empty((1, 320), np.complex64)
    convolve(iq[None], start, response, out)
    expected = np.pad(np.convolve(iq, response), 500)[500 + start :][:320]
    assert_allclose(out[0], expected, atol=3e-5)


@pytest.mark.parametrize("band", [0.01, 0.1, 0.2441, 0.3, 0.35, 0.42])
def test_a_narrow_source_keeps_60_db_under_its_shorter_filter(band):
    weights, half = np.empty(32, np.float32), within_band(band, is_real=False).half
    for centre in np.linspace(15, 16, 11):
        fill_sinc(centre, half, 1.0, weights)
        tones = np.exp(2j * np.pi * np.outer(np.linspace(0, band, 30), np.arange(32) - centre))
        assert np.abs(tones @ weights - 1).max() < 1e-3


@pytest.mark.interpreted
@pytest.mark.parametrize(("shape", "count"), [(0.5, 16), (1.0, 1), (2.5, 16), (400.0, 8)])
def test_gamma_taps_equal_their_twin(shape, count):
    taps = np.empty((2, count))
    gamma_taps(shape, 2e-4, *taps)
    assert_allclose(taps, twins.gamma_taps(shape, 2e-4, count), rtol=1e-8)


@pytest.mark.parametrize("shape", [0.5, 1.0, 2.0, 5.0, 50.0])
def test_gamma_taps_have_the_profiles_moments(shape):
    delays, powers = np.empty((2, 16))
    gamma_taps(shape, 1.0, delays, powers)
    assert powers.sum() == pytest.approx(1)
    assert powers @ delays == pytest.approx(shape)
    # Each bin's own width is lost.
    assert np.sqrt(powers @ (delays - shape) ** 2) == pytest.approx(np.sqrt(shape), rel=0.02)


@pytest.mark.interpreted
@pytest.mark.parametrize(("cutoff", "half"), [(1.0, 16), (0.59, 32)])
def test_resampling_equals_its_twin(cutoff, half, rng):
    iq, positions = signals.noise(rng, 200).astype(np.complex64), rng.uniform(-90, 290, 300)
    out = np.empty(301, np.complex64)
    resample(iq, np.append(positions, np.nan), sinc_table(cutoff), out)
    assert signals.error_db(out[:-1], twins.read_at(iq, positions, cutoff, half)) < -75  # its table
    assert out[-1] == 0


@pytest.mark.parametrize(
    ("frequency", "cutoff", "gain"), [(0.42, 1.0, 1), (0.2, 0.5, 1), (0.3, 0.5, 0)]
)
def test_resampling_keeps_its_band_and_stops_aliases(frequency, cutoff, gain, rng):
    tone = np.exp(2j * np.pi * frequency * np.arange(1000)).astype(np.complex64)
    positions, out = rng.uniform(100, 900, 500), np.empty(500, np.complex64)
    resample(tone, positions, sinc_table(cutoff), out)
    assert np.abs(out - gain * np.exp(2j * np.pi * frequency * positions)).max() < 1e-3
