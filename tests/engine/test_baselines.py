import numpy as np
import pytest
from numpy.testing import assert_allclose

from skyfix import delay_bound_s, estimate_tdoa, paper_delay_bound_s
from skyfix.kernels.subbands import band_correlations
from skyfix.tdoa.segments import plan_segments
from tests import signals, twins
from tests.signals import RATE_HZ


def lags(reference, other, method):
    return estimate_tdoa(reference, other, sample_rate_hz=RATE_HZ, method=method).delay_s * RATE_HZ


@pytest.mark.interpreted
def test_band_correlations_equal_their_twin(rng):
    iq = signals.noise(rng, 2, 900).astype(np.complex64)
    out = np.empty((1, 32, 64), np.complex64)
    band_correlations(plan_segments(900, RATE_HZ, 3e-3), iq, iq, np.array([[0, 1]]), out)
    first, second = twins.segment_spectra(iq, 256)
    phases = np.exp(1j * np.angle(np.sum(first * second.conj(), axis=0)))
    for band in (0, 7, 31):
        bins = band * 8 // 16 * 16 + np.arange(32)
        windowed = phases[bins % 256] * np.sin(np.pi * (np.arange(32) + 0.5) / 32) ** 2
        expected = np.exp(-2j * np.pi * np.outer(np.arange(-32, 32), bins) / 256) @ windowed
        assert_allclose(np.abs(out[0, band]), np.abs(expected), atol=1e-4)


def test_weighting_helps_fs_gcc_where_most_bands_are_noise(rng):
    source = signals.band_noise(rng, 150, 4096, band=(0.1, 0.2))
    reference, other = (
        each + 1.5 * signals.noise(rng, 150, 4096)
        for each in (source, signals.delayed(source, 31.4))
    )
    plain, weighted = (
        np.nanmean(np.abs(lags(reference, other, method) - 31.4))
        for method in ("fs-gcc", "fs-gcc-weighted")
    )
    assert weighted < min(plain, 0.5)


def test_the_leading_edge_takes_the_earlier_of_two_peaks(rng):
    source = signals.band_noise(rng, 15_360)
    other = (
        0.7 * signals.delayed(source, -20.3)
        + signals.delayed(source, 5)
        + 0.3 * signals.noise(rng, 15_360)
    )
    assert lags(source, other, "leading-edge") == pytest.approx(-20.3, abs=0.1)
    assert lags(source, other, "gcc-ml") == pytest.approx(5, abs=0.1)


def test_both_bounds_have_their_known_values():
    assert_allclose(
        delay_bound_s([0, 20], bandwidth_hz=5000, duration_s=1.5), [1.559e-6, 0.1276e-6], rtol=1e-3
    )
    assert paper_delay_bound_s(20, bandwidth_hz=5000) * twins.LIGHT_M_S == pytest.approx(
        2340, rel=0.01
    )
    halved = delay_bound_s(
        -3.0103, bandwidth_hz=10_000, duration_s=1.5, spectrum=[0] * 500 + [1] * 500
    )
    assert halved == pytest.approx(1.559e-6, rel=1e-3)
