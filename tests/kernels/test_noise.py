import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skyfix.kernels.noise import add_noise, draw_uniform
from tests import twins


def draw(key, count):
    iq = np.zeros((1, count + -count % 32), np.complex64)
    add_noise(key[0], np.array([key[1:3]]), key[3], np.ones(1), 0, iq)
    return iq[0, :count]


def test_the_twin_gives_random123s_known_answer():
    words = twins.threefry([0] * 4, [0] * 4)[:, 0]
    assert words.tolist() == [0x9C6CA96A, 0xE17EAE66, 0xFC10ECD4, 0x5256A7D8]


@pytest.mark.interpreted
@pytest.mark.parametrize("key", [(0, 0, 0, 0), (2**63 - 1, 2**40 + 5, 2**32 - 1, 7)])
@pytest.mark.parametrize("count", [1, 32, 333])
def test_noise_equals_its_twin(key, count):
    assert_allclose(draw(key, count), twins.gaussian(key, count), atol=3e-6)  # float32 rounding


@pytest.mark.interpreted
def test_uniform_draws_equal_their_twin():
    out = np.empty((2, 21))
    draw_uniform(5, np.array([9, 3]), 4, 0, out)
    assert_array_equal(out[1], ((twins.stream_words((5, 3, 4, 0), 21)[0] >> 9) + 0.5) / 2**23)


def test_both_tails_are_gaussian_out_to_five_sigma():
    edges = np.array([-np.inf, *np.arange(-5, 5.1, 0.5), np.inf])
    parts = (draw((1, trial, 0, 0), 10**6).view(np.float32) for trial in range(30))
    counts = sum(np.histogram(part * np.sqrt(2), edges)[0] for part in parts)
    expected = counts.sum() * np.diff(stats.norm.cdf(edges))
    assert np.all(np.abs(counts - expected) < 4 * np.sqrt(expected))  # Poisson scatter


def test_samples_are_white_and_circular():
    x = draw((2, 0, 0, 0), 2**20).astype(complex)
    for y in (x, np.abs(x) ** 2 - 1):
        correlation = np.fft.ifft(np.abs(np.fft.fft(y)) ** 2) / y.size
        assert np.abs(correlation[1:]).max() < 6 / np.sqrt(y.size)  # by chance 1 in 1,000
    assert abs(np.mean(x * x)) < 5 / np.sqrt(x.size)


def test_neighbouring_keys_are_independent():
    keys = [tuple(step * (np.arange(4) == part)) for part in range(4) for step in range(1, 9)]
    keys += [(0, 0, 0, 0), (2**32, 0, 0, 0), (0, 2**32, 0, 0)]
    streams = np.array([draw(tuple(map(int, key)), 2**16) for key in keys])
    for values in (streams, np.abs(streams)):
        correlation = np.corrcoef(values) - np.eye(len(keys))
        assert np.abs(correlation).max() < 4.5 / np.sqrt(2**16)
