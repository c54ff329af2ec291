"""The vector building blocks: elementary functions, copies and the FFT."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skyfix.kernels.arrays import copy_padded, magnitude_scale, scratch
from skyfix.kernels.elementary import log, phasor
from skyfix.kernels.fft import fft, plan_fft
from skyfix.kernels.lanes import load, store
from tests import signals

pytestmark = pytest.mark.interpreted


def over_lanes(function, values, dtype):
    @numba.njit
    def loop(values, out):
        for i in range(0, values.size, 16):
            store(out, i, function(load(values, i)))

    out = np.empty(values.size, dtype)
    loop(values, out)
    return out


def test_log_is_accurate_over_every_decade():
    x = np.geomspace(1e-30, 1e30, 4096).astype(np.float32)
    assert_allclose(over_lanes(log, x, np.float32), np.log(x, dtype=float), rtol=3e-7, atol=1e-7)


def test_phasor_is_accurate_over_many_turns():
    turns = np.linspace(-20, 20, 4096).astype(np.float32)
    expected = np.exp(2j * np.pi * turns.astype(float))
    assert_allclose(over_lanes(phasor, turns, np.complex64), expected, atol=6e-7)  # a few roundings


def test_scratch_starts_on_a_cache_line():
    assert {scratch(size).ctypes.data % 64 for size in range(1, 50)} == {0}


@given(st.integers(0, 70), st.integers(-100, 100), st.integers(0, 70))
def test_padded_copies_are_zero_outside_the_source(size, start, count):
    source, target = np.arange(1, size + 1, dtype=np.float32), np.full(count, np.nan, np.float32)
    copy_padded(source, start, target)
    assert_array_equal(target, np.pad(source, 200)[200 + start :][:count])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.integers(0, 99), st.sampled_from([np.nan, np.inf, -np.inf]))
def test_one_bad_value_anywhere_spoils_the_scale(place, bad):
    values = np.linspace(-3, 2, 100, dtype=np.float32)
    assert 3 <= magnitude_scale(values) <= 3 * 32
    values[place] = bad
    assert np.isnan(magnitude_scale(values))


@pytest.mark.parametrize("size", [256, 512, 1024, 2048, 16384])
def test_fft_equals_numpy(size, rng):
    x = signals.noise(rng, size)
    data = np.stack((x.real, x.imag)).reshape(2, -1, 16).swapaxes(0, 1).astype(np.float32).ravel()
    fft(plan_fft(size), data, np.empty_like(data), data)
    real, imag = data.reshape(-1, 2, 16).swapaxes(0, 1).reshape(2, -1)
    assert signals.error_db(real + 1j * imag, np.fft.fft(x)) < -130  # float32 rounding
