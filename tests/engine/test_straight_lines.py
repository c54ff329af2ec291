import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from skyfix import InputError, Status, solve, solve_local
from tests import twins
from tests.networks import DATE_LINE, PAPER, POLE, in_ellipse, inside_paper, noisy_delays

METHODS = ["linear-ls", "weighted-ls", "subspace-ls", "chan-ho", "gauss-newton"]
MASTS = np.array(
    [(0, 0, 0), (400, 20, 80), (380, 410, 5), (-30, 390, 120), (200, -150, 30), (550, 200, 200.0)]
)
POINT = np.array([150, 250, 10.0])
SIGMA_S = np.sqrt(2) * 0.3 / twins.LIGHT_M_S

every_method = pytest.mark.parametrize("method", METHODS)
both_frames = pytest.mark.parametrize("size", [2, 3])


def delays(rng, stations, points, sigma_m=0.3):
    ranges_m = np.linalg.norm(np.asarray(points)[:, None] - stations, axis=2)
    return twins.tdoa_s(ranges_m + sigma_m * rng.normal(size=ranges_m.shape))


@pytest.mark.interpreted
@every_method
@both_frames
def test_exact_delays_give_the_point_wherever_the_origin_is(method, size, rng):
    stations, points = MASTS[:, :size] + 5e6, rng.uniform(-300, 800, (8, size)) + 5e6
    fixes = solve_local(stations, delays(rng, stations, points, 0), method=method, sigma_s=1e-10)
    assert_allclose(fixes.position_m, points, atol=0.01, rtol=0)


@every_method
@both_frames
def test_each_knows_its_error_and_two_meet_the_bound(method, size, rng):
    stations, point = MASTS[:, :size], POINT[:size]
    fixes = solve_local(
        stations, delays(rng, stations, [point] * 5000), method=method, sigma_s=SIGMA_S
    )
    slopes = (point - stations) / np.linalg.norm(point - stations, axis=1, keepdims=True)
    slopes -= slopes.mean(axis=0)
    bound = 0.3**2 * np.trace(np.linalg.inv(slopes.T @ slopes))
    squared = np.mean(np.sum((fixes.position_m - point) ** 2, axis=1))
    assert np.trace(fixes.covariance_m2.mean(axis=0)) == pytest.approx(squared, rel=0.06)
    assert (squared < 1.06 * bound) == (method in ("chan-ho", "gauss-newton"))


def test_linear_equals_lstsq_and_gauss_newton_equals_scipy(rng):
    (delays_s,) = delays(rng, MASTS, [POINT], 2.0)
    d = twins.LIGHT_M_S * delays_s
    linear = np.linalg.lstsq(np.c_[MASTS[1:], d], (np.sum(MASTS[1:] ** 2, 1) - d**2) / 2)[0][:3]
    assert_allclose(
        solve_local(MASTS, delays_s, method="linear-ls").position_m[0], linear, atol=1e-6
    )
    best = optimize.least_squares(
        lambda x: np.linalg.norm(x[:3] - MASTS, axis=1) - x[3] - np.r_[0, d], [*POINT, 0]
    )
    assert_allclose(solve_local(MASTS, delays_s).position_m[0], best.x[:3], atol=0.01)


@every_method
def test_failed_rows_keep_their_places(method, rng):
    delays_s = delays(rng, MASTS[:, :2], [POINT[:2]] * 4)
    delays_s[0, 2] = delays_s[1, 1:] = np.nan
    delays_s[2] *= 1e3
    fixes = solve_local(MASTS[:, :2], delays_s, method=method)
    assert fixes.status.tolist() == [0, Status.TOO_FEW_DELAYS, Status.IMPOSSIBLE_DELAY, 0]
    assert_allclose(fixes.position_m[[0, 3]], [POINT[:2]] * 2, atol=3)
    assert np.isnan(fixes.position_m[1:3]).all()


@every_method
@pytest.mark.parametrize("stations", [np.outer([0, 1, 3, 4, 7], [60, 20.0]), np.ones((5, 2))])
def test_collinear_or_coincident_stations_are_never_ok(method, stations, rng):
    fixes = solve_local(stations, delays(rng, stations, [POINT[:2]] * 20), method=method)
    assert np.all(fixes.status != Status.OK)


def test_masts_of_one_height_still_give_the_place_on_the_ground(rng):
    masts = np.array(
        [(-200, -200, 25), (200, 200, 25), (-200, 200, 25), (200, -200, 25), (0, -300, 25.0)]
    )
    fixes = solve_local(masts, delays(rng, masts, [(50, 90, 1.5)] * 200), sigma_s=SIGMA_S)
    assert_allclose(fixes.position_m[:, :2], [(50, 90)] * 200, atol=10)  # the unknown height costs


@every_method
@pytest.mark.parametrize(
    ("network", "point"), [(PAPER, (31, 112)), (DATE_LINE, (-3, 180)), (POLE, (88, 60))]
)
def test_on_the_globe_a_ground_wave_is_found_to_the_maps_distortion(method, network, point, rng):
    assert (
        solve(network, noisy_delays(rng, network, [point], 0, hops=0), method=method).error_m(point)
        < 1500
    )


def test_on_the_globe_the_ellipse_is_turned_to_north(rng):
    delays_s = noisy_delays(rng, POLE, [(84, 100), (77, 20)], 0, hops=0)
    flat, round_ = (
        solve(POLE, delays_s, method=m).ellipse95 for m in ("gauss-newton", "ground-wave")
    )
    assert_allclose(flat.azimuth_deg, round_.azimuth_deg, atol=2)
    assert_allclose(flat.major_m, round_.major_m, rtol=0.05)  # the map's distortion


def test_skywave_delays_do_not_pass_for_straight_lines(rng):
    points = inside_paper(rng, 200)
    fixes = solve(PAPER, noisy_delays(rng, PAPER, points, 100), method="chan-ho", sigma_s=1e-6)
    assert np.mean(fixes.ok & ~in_ellipse(fixes, points)) < 0.02


@pytest.mark.parametrize(
    ("stations", "message"),
    [
        (MASTS[:4], "chan-ho in 3 dimensions needs 5"),
        (np.ones((6, 4)), "stations_m"),
        (MASTS * np.nan, "finite"),
    ],
)
def test_bad_stations_are_named(stations, message):
    with pytest.raises(InputError, match=message):
        solve_local(stations, np.zeros(len(stations) - 1), method="chan-ho")
