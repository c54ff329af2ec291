import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pymap3d.vincenty import vreckon

from skyfix import InputError, path_length_m
from skyfix.geodesy import from_unit, to_unit
from tests import twins

pytestmark = pytest.mark.interpreted

latitudes, longitudes = st.floats(-89, 89), st.floats(-180, 180)


@given(latitudes, longitudes, st.floats(0, 360), st.floats(1e3, 1e7))
def test_ground_range_is_vincentys_to_a_few_parts_in_a_million(lat, lon, azimuth, range_m):
    end = vreckon(lat, lon, range_m, azimuth)
    assert path_length_m((lat, lon), end) == pytest.approx(range_m, rel=6e-6)  # flattening squared


def test_paths_equal_their_twin(rng):
    starts, ends = rng.uniform((-60, -50), (60, 50), (2, 50, 2))
    hops, heights_m = rng.integers(0, 4, 50), rng.uniform(1e5, 4e5, 50)
    expected = twins.hop_path_m(twins.ground_range_m(starts, ends), heights_m, hops)
    assert_allclose(path_length_m(starts, ends, hops=hops, height_m=heights_m), expected, atol=0.2)


def test_one_hop_has_the_textbook_lengths():
    ends = np.outer(np.degrees(np.array([0, 500e3, 1000e3, 2000e3]) / twins.EQUATOR_M), (0, 1))
    assert_allclose(
        path_length_m((0, 0), ends, hops=1), [600e3, 788_504, 1_185_981, 2_130_672], atol=1
    )


@given(st.floats(-90, 90), st.floats(-179, 179))
def test_unit_vectors_round_trip(lat, lon):
    assert_allclose(from_unit(to_unit(np.array([lat, lon]))), (lat, lon), atol=1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"hops": 0.5}, "hops"), ({"height_m": -1}, "height_m"), ({"hops": [1, 2, 3]}, "broadcast")],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        path_length_m((0, 0), [(1, 1), (2, 2)], **arguments)
