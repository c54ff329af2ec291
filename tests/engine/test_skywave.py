import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skyfix import InputError, LinkMode, OneHop, Skywave, Status, path_length_m, solve
from skyfix.studies import mixed_hops, paper
from tests import twins
from tests.networks import PAPER, TABLE_4_S, XIAN, in_ellipse, inside_paper, noisy_delays

NINE = mixed_hops.STATIONS_DEG
TIMING_SIGMA_S = np.sqrt(2) * 1e3 / twins.LIGHT_M_S


def mixed(count, scatter_m=10e3):
    draw = {"seed": 80, "trials": np.arange(count)}
    points = paper.draw_transmitters(**draw)
    arrivals_s, modes = mixed_hops.draw_arrivals(points, scatter_m=scatter_m, **draw)
    return arrivals_s[:, 1:] - arrivals_s[:, :1], points, modes


def delays_by_mode(stations, point, modes, height_m=300e3):
    is_e = np.equal(modes, LinkMode.E)
    heights_m, hops = np.where(is_e, 110e3, height_m), np.where(is_e, 1, modes)
    return twins.tdoa_s(twins.paths_m(stations, point, heights_m, hops))


def test_the_scenario_has_its_stated_modes():
    _, points, modes = mixed(4000)
    odd = modes != LinkMode.F1
    assert_allclose(np.bincount(odd.sum(axis=1)) / 4000, [0, 0.5, 0.5], atol=0.03)
    near = path_length_m(points[:, None], NINE) < 2000e3
    assert_allclose(
        np.bincount(modes[odd & near])[2:] / np.sum(odd & near), [0.6, 0.15, 0.25], atol=0.03
    )
    assert not np.any(modes[~near] == LinkMode.E)


@pytest.mark.interpreted
def test_it_is_the_default_and_exact_delays_give_an_exact_answer():
    modes = [1, 2, 1, 1, 1, 1]
    fixes = solve(PAPER, delays_by_mode(PAPER, (31, 112), modes, 265e3))
    assert fixes.modes.tolist() == [modes]
    assert fixes.error_m((31, 112)) < 10
    assert fixes.height_m == pytest.approx(265e3, abs=50)


@pytest.mark.parametrize(
    ("point", "modes"),
    [
        ((31, 112), [2, 1, 3, 1, 1, 4, 1, 1, 1]),  # the reference among them
        ((30.9, 104.3), [1, 0, 1, 1, 1, 1, 1, 1, 1]),  # 48 km from Chengdu
        ((33, 110), [4, 4, 4, 4, 4, 4, 1, 1, 4]),  # an E layer by day
        ((5, 95), [2, 1, 1, 2, 1, 1, 2, 2, 2]),  # far outside the network
    ],
)
def test_every_kind_of_mode_is_found(point, modes):
    fixes = solve(NINE, delays_by_mode(NINE, point, modes, 320e3))
    assert fixes.modes.tolist() == [modes]
    assert fixes.error_m(point) < 100


def test_with_one_mode_allowed_it_is_the_one_hop_solver(rng):
    delays_s = noisy_delays(rng, PAPER, inside_paper(rng, 50), 1e3, rng.normal(280e3, 5e3, (50, 6)))
    told = Skywave(scatter_m=5e3, mode_weights=(0, 1, 0, 0, 0))
    fixes, expected = (
        solve(PAPER, delays_s, method=m, sigma_s=5e-6) for m in (told, OneHop(scatter_m=5e3))
    )
    assert fixes.error_m(np.column_stack((expected.lat_deg, expected.lon_deg))).max() < 20
    assert_allclose(fixes.ellipse95.major_m, expected.ellipse95.major_m, rtol=0.1)


def test_mixed_hops_come_near_a_fit_that_is_told_the_modes():
    delays_s, points, modes = mixed(300)
    told_m = [
        solve(NINE, row, method=Skywave(scatter_m=10e3, mode_weights=np.eye(5)[row_modes])).error_m(
            point
        )
        for row, point, row_modes in zip(delays_s, points, modes, strict=True)
    ]
    fixes = solve(NINE, delays_s)
    assert fixes.error_m(points).mean() < 1.15 * np.mean(told_m)
    assert np.mean(fixes.modes == modes) > 0.99


@pytest.mark.parametrize("scatter_m", [5e3, 15e3])
def test_default_ellipses_hold_nine_in_ten(scatter_m):
    delays_s, points, _ = mixed(4000, scatter_m)
    assert np.mean(in_ellipse(solve(NINE, delays_s), points)) >= 0.9


def test_ellipses_are_calibrated_when_the_prior_is_right():
    delays_s, points, _ = mixed(4000)
    method = Skywave(height_sigma_m=29e3, scatter_m=10e3)
    fixes = solve(NINE, delays_s, method=method, sigma_s=TIMING_SIGMA_S)
    assert 0.93 <= np.mean(in_ellipse(fixes, points)) <= 0.97


@pytest.mark.parametrize("station", [0, 3])
@pytest.mark.parametrize("error_s", [-3e-3, -1e-3, 9e-3, 0.5])
def test_one_wrong_arrival_is_named_and_survived(station, error_s, rng):
    points = inside_paper(rng, 100)
    paths_m = twins.paths_m(PAPER, points, rng.normal(300e3, 5e3, (100, 6)))
    paths_m[:, station] += error_s * twins.LIGHT_M_S
    fixes = solve(PAPER, twins.tdoa_s(paths_m))
    # An arrival 300 km early can pass for an E hop, which costs accuracy but not honesty.
    suspects = [LinkMode.OUTLIER, LinkMode.E] if error_s == -1e-3 else [LinkMode.OUTLIER]
    assert np.nanmedian(fixes.error_m(points)) < (35e3 if error_s == -1e-3 else 15e3)
    assert np.mean(np.isin(fixes.modes[:, station], suspects)) > 0.9
    assert np.mean(in_ellipse(fixes, points)) > 0.9


def test_a_delay_with_a_wide_sigma_counts_for_little(rng):
    delays_s = noisy_delays(rng, PAPER, [(31, 112)], 0) + np.array([0, 0, 2e-4, 0, 0])
    assert solve(PAPER, delays_s, sigma_s=[3e-6, 3e-6, 1e-3, 3e-6, 3e-6]).error_m((31, 112)) < 1e3


def test_random_delays_are_seldom_called_ok(rng):
    assert np.mean(solve(NINE, rng.uniform(-3e-3, 3e-3, (300, 8))).ok) < 0.01
    assert np.mean(solve(PAPER, rng.uniform(-3e-3, 3e-3, (300, 5))).ok) < 0.05


def test_with_three_stations_the_prior_gives_the_height_and_widens_the_ellipse(rng):
    network, one_hop = PAPER[[0, 1, 5]], (0, 1, 0, 0, 0)
    delays_s = noisy_delays(rng, network, [(31, 106)], 0, 250e3)
    sure, unsure = (
        solve(
            network,
            delays_s,
            method=Skywave(height_sigma_m=sigma_m, scatter_m=0, mode_weights=one_hop),
        )
        for sigma_m in (1e3, 50e3)
    )
    assert unsure.height_m == pytest.approx(300e3)
    assert sure.ellipse95.major_m < unsure.error_m((31, 106)) < unsure.ellipse95.major_m
    assert in_ellipse(solve(network, delays_s), (31, 106))


def test_a_mirror_image_is_the_second_solution(rng):
    network = [(lat, 10) for lat in (35, 38, 42, 45, 50, 54)]
    fixes = solve(network, noisy_delays(rng, network, [(44, 19)], 0))
    assert fixes.status == Status.AMBIGUOUS
    first, second = fixes.lon_deg[0] - 10, fixes.second_deg[0, 1] - 10
    assert abs(first) == pytest.approx(9, abs=0.1)
    assert 8.9 < -second * np.sign(first) < 11  # off the E layer, 2 degrees further fits as well


def test_a_prior_may_give_each_link_its_own_height(rng):
    heights_m = np.array([330e3, 260e3, 300e3, 340e3, 250e3, 280e3])
    delays_s = noisy_delays(rng, PAPER, [(31, 112)], 0, heights_m + 10e3)
    assert solve(PAPER, delays_s, method=Skywave(height_m=heights_m)).error_m((31, 112)) < 50


def test_stations_that_heard_nothing_do_not_blur_the_search():
    delays_s, *_ = mixed(50)
    world = np.vstack((NINE, [(50, 8), (40, -100), (-30, -60), (-35, 150)]))
    padded = np.pad(delays_s, ((0, 0), (0, 4)), constant_values=np.nan)
    assert_array_equal(solve(world, padded).lat_deg, solve(NINE, delays_s).lat_deg)


def test_the_papers_table_4_gives_less_error_than_the_paper_got():
    assert solve(PAPER, TABLE_4_S).error_m(XIAN).mean() < 37.5e3


@pytest.mark.parametrize(
    "field",
    [
        {"height_m": [3e5] * 4},
        {"height_m": 300},
        {"height_sigma_m": np.inf},
        {"mode_weights": (1, 1)},
        {"mode_weights": [0] * 5},
    ],
)
def test_a_bad_prior_is_named(field):
    with pytest.raises(InputError, match=next(iter(field))):
        solve(PAPER, np.zeros(5), method=Skywave(**field))
