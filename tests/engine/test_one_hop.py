import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skyfix import OneHop, Status, solve
from tests import twins
from tests.networks import PAPER, in_ellipse, inside_paper, noisy_delays, offsets_m


def delay_sigma_s(arrival_sigma_m):
    return np.sqrt(2) * arrival_sigma_m / twins.LIGHT_M_S


@pytest.mark.interpreted
def test_exact_delays_give_the_position_and_the_height(rng):
    points, heights_m = rng.uniform((20, 98), (45, 126), (20, 2)), rng.uniform(200e3, 400e3, 20)
    fixes = solve(PAPER, noisy_delays(rng, PAPER, points, 0, heights_m[:, None]), method="one-hop")
    assert fixes.ok.all()
    assert fixes.error_m(points).max() < 1
    assert_allclose(fixes.height_m, heights_m, atol=1)
    assert_allclose(fixes.residuals_m, 0, atol=1)


def test_fixes_equal_scipys(rng):
    points = inside_paper(rng, 30)
    delays_s = noisy_delays(rng, PAPER, points, 5e3, 270e3)
    fixes = solve(PAPER, delays_s, method="one-hop", sigma_s=delay_sigma_s(5e3))
    expected = np.array([twins.fit_one_hop(PAPER, row, 5e3, (31, 112)) for row in delays_s])
    assert fixes.error_m(expected[:, :2]).max() < 10  # a thousandth of the noise's effect
    assert_allclose(fixes.height_m, 1e3 * expected[:, 2], atol=30)


@pytest.mark.parametrize("point", [(34.37, 108.61), (28, 117), (42, 100)])
@pytest.mark.parametrize("told", [True, False])
def test_small_noise_meets_the_cramer_rao_bound(point, told, rng):
    delays_s = noisy_delays(rng, PAPER, np.tile(point, (20_000, 1)), 100, 260e3)
    fixes = solve(PAPER, delays_s, method="one-hop", sigma_s=delay_sigma_s(100) if told else None)
    bound_m2 = twins.position_bound_m2(PAPER, point, 100, 260e3)
    assert np.mean(fixes.error_m(point) ** 2) / np.trace(bound_m2) == pytest.approx(1, abs=0.04)
    if told:
        assert_allclose(
            np.median(fixes.covariance_m2, axis=0), bound_m2, atol=0.01 * bound_m2.max()
        )


def test_unequal_sigmas_are_weighted_with_their_correlation(rng):
    point, sigmas_m = (30, 110), np.array([200, 200, 300, 2000, 500, 900])
    delays_s = noisy_delays(rng, PAPER, np.tile(point, (20_000, 1)), sigmas_m)
    sigma_s = np.hypot(sigmas_m[1:], sigmas_m[0]) / twins.LIGHT_M_S
    fixes = solve(PAPER, delays_s, method="one-hop", sigma_s=sigma_s)
    bound_m2 = twins.position_bound_m2(PAPER, point, sigmas_m)
    assert_allclose(np.cov(offsets_m(fixes, point).T), bound_m2, atol=0.04 * bound_m2.max())


@pytest.mark.parametrize("stations", [4, 6])
def test_the_ellipse_holds_the_truth_when_the_model_is_right(stations, rng):
    network, points = PAPER[[0, 1, 3, 5, 2, 4][:stations]], inside_paper(rng, 5000)
    heights_m = rng.normal(300e3, 30e3, (5000, 1)) + rng.normal(0, 5e3, (5000, stations))
    delays_s = noisy_delays(rng, network, points, 1e3, heights_m)
    method = OneHop(height_sigma_m=30e3, scatter_m=5e3)
    fixes = solve(network, delays_s, method=method, sigma_s=delay_sigma_s(1e3))
    assert np.mean(in_ellipse(fixes, points)) == pytest.approx(0.95, abs=0.012)


def test_a_fixed_height_stays_fixed_and_a_free_one_needs_a_fourth_station(rng):
    delays_s = noisy_delays(rng, PAPER, [(31, 112)], 0, 250e3)
    assert solve(PAPER, delays_s, method=OneHop(height_sigma_m=0)).height_m == pytest.approx(300e3)
    free = OneHop(height_sigma_m=math.inf)
    assert solve(PAPER, delays_s, method=free).height_m == pytest.approx(250e3, abs=1)
    assert solve(PAPER[:3], delays_s[:, :2], method=free).status == Status.TOO_FEW_DELAYS


def test_a_wrong_delay_is_a_poor_fit_with_a_wider_ellipse(rng):
    delays_s = noisy_delays(rng, PAPER, [(31, 112)] * 2, 1e3)
    delays_s[1, 2] += 1e-3
    fixes = solve(PAPER, delays_s, method="one-hop")
    assert fixes.status.tolist() == [Status.OK, Status.POOR_FIT]
    assert fixes.ellipse95.major_m[1] > fixes.error_m((31, 112))[1]


@pytest.mark.interpreted
def test_ground_wave_from_three_stations(rng):
    network, point = [(53.7, 7.3), (45.8, 0.6), (47.2, 8.4)], (50.0, 9.0)
    fixes = solve(network, noisy_delays(rng, network, [point], 0, hops=0), method="ground-wave")
    assert fixes.ok.all()
    assert fixes.error_m(point) < 1
    assert np.isnan(fixes.height_m)


def test_two_crossings_of_the_hyperbolas_are_both_reported(rng):
    network, point = [(50, 0), (48, 6), (53, 5)], (50.2, -3.0)
    delays_s = noisy_delays(rng, network, [point], 0, hops=0)
    fixes = solve(network, delays_s, method="ground-wave", sigma_s=1e-7)
    assert fixes.status == Status.AMBIGUOUS
    both = [(fixes.lat_deg[0], fixes.lon_deg[0]), fixes.second_deg[0]]
    assert_allclose(
        noisy_delays(rng, network, both, 0, hops=0), np.tile(delays_s, (2, 1)), atol=1e-9
    )
    assert twins.ground_range_m(*both) > 50e3


@pytest.mark.parametrize(
    "field", [{"height_m": 300}, {"height_sigma_m": -1}, {"scatter_m": np.nan}]
)
def test_a_bad_prior_is_named(field):
    with pytest.raises(ValueError, match=next(iter(field))):
        OneHop(**field)
