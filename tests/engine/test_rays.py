import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

from skyfix import InputError, Layers, trace_rays
from skyfix.kernels import magnetoionic
from skyfix.kernels.jit import kernel
from tests import twins

F, E = (8e6, 300e3, 100e3), (3e6, 110e3, 20e3)


def trace(layers, carrier_hz, elevation_deg):
    rays = trace_rays(
        Layers(*np.transpose(layers)), carrier_hz=carrier_hz, elevation_deg=elevation_deg
    )
    return np.array(list(vars(rays).values()))


@pytest.mark.interpreted
@pytest.mark.parametrize(
    ("layers", "mhz", "elevation_deg", "expected_km"),
    [
        ([F], 10, 10, (1711.411, 1790.935, 1784.942, 207.220)),
        ([F], 10, 20, (1092.929, 1203.367, 1186.318, 214.441)),
        ([F], 10, 50, (693.222, 1142.166, 827.073, 282.636)),
        ([F], 7.23, 90, (0, 668.868, 469.153, 256.824)),
        ([E], 7.23, 15, (695.496, 731.378, 725.204, 96.565)),
        ([E, F], 10, 10, (995.598, 1027.021, 1020.432)),
        ([E, F], 10, 20, (1263.880, 1389.593, 1286.701)),
        ([F, E], 10, 45, (700.012, 1040.095, 804.103)),
    ],
)
def test_rays_are_within_a_metre_of_thirty_digit_quadrature(
    layers, mhz, elevation_deg, expected_km
):
    assert_allclose(
        trace(layers, 1e6 * mhz, elevation_deg)[: len(expected_km)],
        1e3 * np.array(expected_km),
        atol=1,
    )


def test_the_skip_distance_and_the_escape_angle():
    elevations = np.arange(40, 52, 0.001)
    ranges = trace([F], 10e6, elevations)[0]
    assert np.nanmin(ranges) == pytest.approx(640_750, abs=1)
    assert elevations[np.isfinite(ranges)][-1] == pytest.approx(51.082, abs=0.002)


@given(st.floats(1, 25), st.floats(1, 90), st.floats(0.6, 3.5), st.floats(4, 5.5), st.floats(6, 12))
def test_three_layers_equal_the_twin(mhz, elevation_deg, e, f1, f2):
    layers = [(1e6 * e, 110e3, 20e3), (1e6 * f1, 200e3, 70e3), (1e6 * f2, 320e3, 90e3)]
    expected = twins.ray(layers, 1e6 * mhz, elevation_deg)
    if not expected[1] > 5000e3:  # a ray that grazes a peak defeats the quadrature
        assert_allclose(trace(layers, 1e6 * mhz, elevation_deg), expected, rtol=2e-5, atol=1)


@pytest.mark.parametrize(("other", "left"), [((1e6, 250e3, 20e3), F), ((9e6, 110e3, 20e3), None)])
def test_a_layer_within_or_behind_another_is_left_out(other, left):
    elevations = [5, 30, 80]
    assert_allclose(trace([other, F], 8.5e6, elevations), trace([left or other], 8.5e6, elevations))


@kernel
def _equivalent(wave, fall, y2, along2):
    return magnetoionic.equivalent_plasma(wave, fall, y2, along2)


@kernel
def _absorption_db(wave, p):
    return magnetoionic.absorption_db(wave, 7.23e6, 1.3e6, 3.37e6, p)


@pytest.mark.interpreted
@given(st.floats(0.02, 0.98), st.floats(0.02, 0.8), st.floats(0.05, 1.52), st.sampled_from([0, 1]))
def test_the_equivalent_plasma_is_appleton_and_hartrees(fall, y, angle, wave):
    def factor(y):
        top = (1 - 1e-9) if wave == 0 else 1 - y
        return fall / optimize.brentq(
            lambda x: twins.appleton_hartree(x, y, angle, 1 - 2 * wave) - 1 + fall, 0, top
        )

    found, dispersion = _equivalent(wave, fall, y * y, (y * np.cos(angle)) ** 2)
    assert found == pytest.approx(factor(y), rel=1e-6)
    assert dispersion == pytest.approx(
        np.log(factor(y * 1.0001) / factor(y / 1.0001)) / 4e-4, abs=1e-3
    )


def test_the_published_indices_and_absorption():
    for wave, index in enumerate((0.744779, 0.634626)):
        assert _equivalent(wave, 1 - index**2, 0.04, 0.02)[0] * 0.5 == pytest.approx(
            1 - index**2, abs=2e-6
        )
    assert _absorption_db(0, twins.RADIUS_M * np.cos(np.radians(20))) == pytest.approx(
        19.49, abs=0.01
    )


@pytest.mark.parametrize(
    ("layers", "arguments", "message"),
    [
        ([F], (10, 20), "for MHz pass 10e6"),
        ([F], (10e6, 91), "elevation_deg=91"),
        ([(8, 300e3, 100e3)], (10e6, 20), "for 8 MHz pass 8e6"),
        ([(8e6, 300, 100)], (10e6, 20), "height_m=300"),
        ([F], ([1e7, 2e7], [1, 2, 3]), "do not broadcast"),
    ],
)
def test_bad_input_is_named(layers, arguments, message):
    with pytest.raises(InputError, match=message):
        trace(layers, *arguments)
