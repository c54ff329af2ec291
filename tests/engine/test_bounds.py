import numpy as np
import pytest
from numpy.testing import assert_allclose

from skyfix import InputError, cramer_rao, gdop
from tests import twins
from tests.networks import PAPER


@pytest.mark.interpreted
@pytest.mark.parametrize(("hops", "height_sigma_m"), [(1, np.inf), (1, 5e3), (2, 1e-3), (0, 1.0)])
def test_the_bound_equals_one_from_a_numerical_jacobian(hops, height_sigma_m, rng):
    points, sigmas_m = rng.uniform((20, 98), (45, 126), (131, 2)), rng.uniform(500, 2000, 6)
    model = {"hops": hops, "height_m": 280e3, "height_sigma_m": height_sigma_m}
    found = cramer_rao(PAPER, points, arrival_sigma_s=sigmas_m / twins.LIGHT_M_S, **model)
    for point, covariance in zip(points[::10], found[::10], strict=True):
        expected = twins.position_bound_m2(PAPER, point, sigmas_m, **model)
        assert_allclose(covariance, expected, atol=1e-5 * expected.max())


def test_gdop_amid_a_ring_of_n_stations_is_two_over_root_n():
    ring = [(80, lon) for lon in range(0, 360, 45)]
    assert gdop(ring, (90, 0), hops=0) == pytest.approx(2 / np.sqrt(8))


def test_gdop_keeps_the_grids_shape_and_grows_when_the_height_is_unknown(rng):
    grid = rng.uniform((20, 98), (45, 126), (7, 9, 2))
    assert gdop(PAPER, grid).shape == (7, 9)
    assert np.all(gdop(PAPER, grid) >= gdop(PAPER, grid, known_height=True))


def test_a_blind_network_has_infinite_gdop():
    assert gdop(PAPER[:3], (31, 112)) == np.inf
    assert gdop(PAPER[:3], (31, 112), known_height=True) < 5
    assert gdop([(lat, 10) for lat in (35, 40, 45, 50)], (42, 10), known_height=True) == np.inf


def test_bad_input_is_named():
    with pytest.raises(InputError, match="arrival_sigma_s"):
        cramer_rao(PAPER, (31, 112), arrival_sigma_s=[1e-6] * 5)
    with pytest.raises(InputError, match="points_deg"):
        gdop(PAPER, (112, 31))
