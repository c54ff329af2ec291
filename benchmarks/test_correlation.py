"""GCC maps on the `pair` scenario."""

import timeit

import numpy as np
from numpy.testing import assert_allclose

from skyfix import gcc_maps
from tests import scenarios, twins
from tests.signals import RATE_HZ

WORK = "PHAT, SCOT and ML maps of a pair"


def pairs(snr_db, count):
    iq, truth_s = scenarios.pairs(snr_db, count, seed=1001)
    return iq[:, 0].copy(), iq[:, 1].copy(), truth_s


def scipy_maps(reference, other, chunk):
    parts = (slice(i, i + chunk) for i in range(0, len(other), chunk))
    return np.concatenate(
        [twins.gcc_maps(reference[p], other[p], 204, ("phat", "scot", "ml")) for p in parts]
    )


def test_ours(race):
    *both, _ = pairs(5.0, 256)
    race(WORK, lambda: gcc_maps(*both, sample_rate_hz=RATE_HZ, workers=1), items=256)


def test_scipy(race):
    *both, _ = pairs(5.0, 256)
    expected = scipy_maps(*both, 256)
    assert expected.dtype == np.float32
    assert_allclose(gcc_maps(*both, sample_rate_hz=RATE_HZ), expected, atol=2e-3)
    # The peer gets whichever batch size suits this machine's caches best.
    chunk = min(
        (1, 4, 16, 64, 256), key=lambda n: timeit.timeit(lambda: scipy_maps(*both, n), number=2)
    )
    race(
        WORK,
        lambda: scipy_maps(*both, chunk),
        items=256,
        peer="batched complex64 scipy.fft",
        target=2,
    )
