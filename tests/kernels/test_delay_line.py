import numpy as np
import pytest
from numpy.testing import assert_allclose

from skyfix.kernels.delay_line import receive
from skyfix.kernels.delay_profile import gamma_taps
from skyfix.kernels.fading import GAUSSIAN, LORENTZIAN, TAP
from skyfix.kernels.resample import resample
from tests import signals, twins

TAPS = [
    (0.0, 0, 1.0, 1e-4, 0.0, GAUSSIAN),
    (20.48, 0.5j, 0.5, 3e-3, 1e-3, GAUSSIAN),
    (-7.3, 0, 0.7, 2e-4, -0.3, LORENTZIAN),
    (3.0, 0, 0.3, 0.05, 0.0, GAUSSIAN),
    (1e6, 1, 0.0, 1e-4, 0.0, GAUSSIAN),
]


@pytest.mark.interpreted
@pytest.mark.parametrize("samples", [1, 63, 64, 2048, 2049, 4200])
def test_the_delay_line_equals_its_twin(samples, rng):
    source, taps = signals.noise(rng, samples + 9).astype(np.complex64), np.array(TAPS, TAP)
    out = np.empty((1, 1, samples), np.complex64)
    receive(source[None], taps[None, None], np.full((1, 1), 0.1), 3, np.array([8]), 2, out)
    expected = 0.1 * twins.gaussian((3, 8, 2, 0), samples)
    for index, tap in enumerate(taps):
        gain = twins.tap_gain((3, 8, 2, index + 1), tap, samples)
        expected += gain * twins.read_at(source, np.arange(samples) - tap["delay"])
    assert signals.error_db(out[0, 0], expected) < -100  # float32 rounding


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
    resample(iq, np.append(positions, np.nan), cutoff, out)
    assert signals.error_db(out[:-1], twins.read_at(iq, positions, cutoff, half)) < -75  # its table
    assert out[-1] == 0


@pytest.mark.parametrize(
    ("frequency", "cutoff", "gain"), [(0.42, 1.0, 1), (0.2, 0.5, 1), (0.3, 0.5, 0)]
)
def test_resampling_keeps_its_band_and_stops_aliases(frequency, cutoff, gain, rng):
    tone = np.exp(2j * np.pi * frequency * np.arange(1000)).astype(np.complex64)
    positions, out = rng.uniform(100, 900, 500), np.empty(500, np.complex64)
    resample(tone, positions, cutoff, out)
    assert np.abs(out - gain * np.exp(2j * np.pi * frequency * positions)).max() < 1e-3
