"""What `solve` promises whatever the method."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skyfix import Fixes, InputError, OneHop, Status, solve
from tests import twins
from tests.networks import DATE_LINE, PAPER, POLE, inside_paper, noisy_delays

METHODS = ["skywave", "one-hop", "common-height", "sdp"]
every_method = pytest.mark.parametrize("method", METHODS)


@every_method
@pytest.mark.parametrize(
    ("network", "points"),
    [(DATE_LINE, [(-3, 180), (0, -179.5), (2, 176)]), (POLE, [(90, 0), (88, -120), (84, 179)])],
)
def test_across_the_date_line_and_over_a_pole(method, network, points, rng):
    fixes = solve(network, noisy_delays(rng, network, points, 0), method=method)
    assert fixes.ok.all()
    # These stations lie nearly on a circle, which leaves (29) poorly conditioned.
    assert fixes.error_m(points).max() < (10e3 if method == "sdp" else 10)


@every_method
def test_collinear_stations_are_never_confidently_wrong(method, rng):
    network = [(lat, 10) for lat in (35, 38, 42, 45, 50, 54)]
    points = rng.uniform((36, 2), (53, 18), (200, 2))
    fixes = solve(network, noisy_delays(rng, network, points, 500), method=method)
    assert np.all(fixes.error_m(points)[fixes.ok] < 3 * fixes.ellipse95.major_m[fixes.ok])
    assert not fixes.ok[np.abs(points[:, 1] - 10) > 4].any()  # their mirror images fit as well


@every_method
@pytest.mark.parametrize("network", [[(40, 10)] * 6, [(40, 10)] * 3 + [(45, 15)] * 3])
def test_coincident_stations_give_no_position(method, network, rng):
    fixes = solve(network, noisy_delays(rng, network, [(44, 8)] * 20, 100), method=method)
    assert np.isnan(fixes.lat_deg).all()
    assert np.all(fixes.status > Status.POOR_FIT)


@pytest.mark.parametrize("method", [*METHODS, "sdp-clarabel", "fixed-height"])
def test_failed_rows_keep_their_places(method, rng):
    delays_s = noisy_delays(rng, PAPER, [(31, 112)] * 4, 0)
    delays_s[1] *= 1000
    delays_s[2, 1:] = np.nan
    fixes = solve(PAPER, delays_s, method=method)
    assert fixes.status.tolist() == [0, Status.IMPOSSIBLE_DELAY, Status.TOO_FEW_DELAYS, 0]
    assert_array_equal(np.isnan(fixes.error_m((31, 112))), [False, True, True, False])
    assert np.isnan(fixes.covariance_m2[1:3]).all()


@every_method
def test_workers_and_batching_change_nothing(method, rng):
    delays_s = noisy_delays(rng, PAPER, inside_paper(rng, 9000), 5e3)
    whole = solve(PAPER, delays_s, method=method, workers=1)
    for name, values in vars(solve(PAPER, delays_s, method=method, workers=2)).items():
        assert_array_equal(values, getattr(whole, name))
    assert solve(PAPER, delays_s[8765], method=method).lat_deg == whole.lat_deg[8765]
    assert solve(PAPER, delays_s[:0], method=method).covariance_m2.shape == (0, 2, 2)


@every_method
@pytest.mark.parametrize("wild", [np.inf, -1e300])
def test_a_wild_delay_or_sigma_never_fails_the_batch(method, wild, rng):
    delays_s, sigmas_s = noisy_delays(rng, PAPER, [(31, 112)] * 3, 0), np.full((3, 5), 3e-5)
    delays_s[0, 2], sigmas_s[1] = wild, np.nan
    fixes = solve(PAPER, delays_s, sigma_s=sigmas_s, method=method)
    assert fixes.status[0] == Status.IMPOSSIBLE_DELAY or fixes.error_m((31, 112))[0] < 1e3
    assert fixes.status[1:].tolist() == [Status.TOO_FEW_DELAYS, Status.OK]


def test_a_missing_delay_is_a_missing_station(rng):
    delays_s = noisy_delays(rng, PAPER, inside_paper(rng, 5), 2e3)
    without = solve(np.delete(PAPER, 3, axis=0), np.delete(delays_s, 2, axis=1))
    delays_s[:, 2] = np.nan
    fixes = solve(PAPER, delays_s)
    assert_allclose(fixes.lat_deg, without.lat_deg)
    assert np.isnan(fixes.residuals_m[:, 3]).all()


def pair_delays(pairs, point, network=PAPER):
    paths_m = twins.paths_m(network, point)
    return np.array([paths_m[b] - paths_m[a] for a, b in pairs]) / twins.LIGHT_M_S


@pytest.mark.parametrize(
    "method", ["skywave", pytest.param("one-hop", marks=pytest.mark.interpreted)]
)
@pytest.mark.parametrize(
    "pairs",
    [
        [(3, 0), (3, 1), (3, 2), (3, 4), (3, 5)],
        [(5, 4), (0, 1), (2, 1), (3, 4), (2, 3)],
        [(0, 1), (1, 2), (3, 4), (5, 4)],  # two groups that nothing joins
        list(combinations(range(6), 2)),
    ],
)
def test_pairs_need_share_no_reference(pairs, method):
    fixes = solve(PAPER, pair_delays(pairs, (31, 112)), pairs=pairs, method=method)
    assert fixes.error_m((31, 112)) < 1500


@pytest.mark.parametrize("wrong", [[0], [7], [1, 14], [0, 1]])
def test_delays_that_do_not_close_are_outvoted(wrong):
    pairs = list(combinations(range(6), 2))
    delays_s = pair_delays(pairs, (31, 112))
    delays_s[wrong] += np.array([2e-3, -1e-3])[: len(wrong)]
    fixes = solve(PAPER, delays_s, pairs=pairs)
    assert fixes.ok.all()
    assert fixes.error_m((31, 112)) < 2000


def test_a_triangle_that_does_not_close_is_not_trusted():
    pairs = [(0, 1), (0, 2), (1, 2)]
    network = PAPER[[0, 1, 5]]
    delays_s = pair_delays(pairs, (31, 112), network) + np.array([1e-3, 0, 0])
    fixes = solve(network, delays_s, pairs=pairs)
    assert not fixes.error_m((31, 112)) > fixes.ellipse95.major_m


def test_the_ellipse_has_its_axes_and_bearing():
    fixes = solve(PAPER, np.zeros((2, 5)))
    fixes.covariance_m2[:] = [[[9, 0], [0, 1]], [[5, -4], [-4, 5]]]
    assert_allclose(fixes.ellipse95, [[3 * 2.4477] * 2, [2.4477] * 2, [90, 135]], rtol=1e-4)


def test_a_users_own_solver_fits_in(rng):
    def higher(arrivals):
        assert arrivals.arrivals_m.shape == (1, 6)
        return OneHop(height_m=350e3, height_sigma_m=0)(arrivals)

    fixes = solve(PAPER, noisy_delays(rng, PAPER, (31, 112), 0, 350e3), method=higher)
    assert isinstance(fixes, Fixes)
    assert fixes.error_m((31, 112)) < 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"stations_deg": PAPER[:2], "tdoa_s": [0]}, "stations_deg has 2 stations"),
        ({"stations_deg": np.zeros((300, 2))}, "stations_deg has 300 stations"),
        ({"stations_deg": PAPER.T}, "stations_deg has shape"),
        ({"stations_deg": PAPER[:, ::-1]}, r"stations_deg\[0, 0\] is 116.26; expected latitude"),
        ({"stations_deg": PAPER * np.nan}, r"stations_deg\[0, 0\] is nan"),
        ({"tdoa_s": np.zeros((3, 6))}, r"tdoa_s has shape \(3, 6\); expected \(batch, 5\)"),
        ({"tdoa_s": np.full(5, np.inf)}, "tdoa_s is all NaN or infinite"),
        ({"tdoa_s": np.full((2, 5), np.nan)}, "tdoa_s is all NaN"),
        ({"tdoa_s": np.zeros(5, complex)}, "tdoa_s must hold real numbers"),
        ({"sigma_s": 0}, "sigma_s must be positive"),
        ({"sigma_s": [1e-6, 1e-6]}, "sigma_s has shape"),
        ({"pairs": [(0, 6)] * 5}, "each row of pairs"),
        ({"pairs": [(0.0, 1.0)] * 5}, "pairs must be whole numbers"),
        ({"method": "onehop"}, "did you mean 'one-hop'"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        solve(**{"stations_deg": PAPER, "tdoa_s": np.zeros(5), **arguments})
