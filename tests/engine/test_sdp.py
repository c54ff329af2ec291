"""The kernel's cone problem against (29) as written, which also shows that they are equivalent."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pymap3d import ecef2geodetic, geodetic2ecef

from skyfix import InputError, Sdp, SolverUnavailableError, Status, solve
from skyfix.kernels.relaxation import solve_relaxation
from skyfix.solvers.sdp_cvxpy import Relaxation, solve_literally
from tests import twins
from tests.networks import PAPER, in_ellipse, inside_paper, noisy_delays


def draw_network(rng, kind):
    offsets = rng.uniform(-1, 1, (rng.choice([6, 6, 7, 10, 32]), 2))
    if kind == "meridian":
        offsets[:, 1] = 0
    elif kind == "parallel":
        offsets[:, 0] = 0
    elif kind == "thin":
        offsets[:, 1] *= 0.01
    elif kind == "twins":
        offsets[1] = offsets[2]
    elif kind == "clump":
        offsets[::2] *= 0.01
    return offsets


def scaled_problem(rng, kind, rows):
    """Stations, paths, gives and margin, in the network's own units."""
    centre, span_deg = rng.uniform((-60, -170), (60, 170)), rng.choice([0.5, 3, 10, 15])
    network = centre + span_deg * draw_network(rng, kind)
    points = centre + span_deg * rng.uniform(-1.5, 1.5, (rows, 2))
    heights_m = rng.normal(300e3, rng.choice([0, 5e3, 30e3]), (rows, len(network)))
    paths_m = twins.paths_m(network, points, heights_m, rng.choice([0, 1, 1, 1]))
    stations_m = np.column_stack(geodetic2ecef(*network.T, 0))
    stations_m -= stations_m.mean(axis=0)
    unit_m = np.sqrt(stations_m.var(axis=0).sum())
    gives = rng.choice([1e-14, 1e-14, 1e-2, 1]) / rng.uniform(
        0.5, 2, len(network) - rng.choice([0, 1, 1])
    )
    return (
        stations_m / unit_m,
        (paths_m - paths_m.mean(1, keepdims=True)) / unit_m,
        gives,
        1 / unit_m,
    )


def on_kernel(stations, paths, gives, margin):
    out = np.empty((len(paths), 6))
    solve_relaxation(stations, paths, gives, margin, out)
    return out


def judge(solved, stations, paths, gives, margin):
    """The root of (29)'s objective over lambda with u at its best, and the worst violation."""
    r, p, v = solved[:, :1], solved[:, 1:4], solved[:, 4:5]
    a = (paths**2 + 2 * paths * r + v - np.sum(stations**2, 1) + 2 * p @ stations.T)[
        :, -len(gives) :
    ]
    hard = gives.max() < 1e-10  # then a negative residual is, in effect, forbidden
    costs = np.where(a > 0, 1 / (1 + gives), 0 if hard else 1 / gives) * a**2
    overshoot = np.linalg.norm(p[:, None] - stations, axis=2) - (paths + r - margin)
    return np.sqrt(costs.sum(axis=1)), np.maximum(overshoot.max(axis=1), -a.min(axis=1) * hard)


@pytest.mark.parametrize("kind", ["random", "meridian", "parallel", "thin", "twins", "clump"])
def test_the_kernel_agrees_with_cvxpy_on_2100_networks(kind, rng):
    """Degenerate networks have many minimisers, so compare the minimum."""
    failures, compared, distances = 0, 0, []
    for _ in range(350):
        stations, paths, *rest = scaled_problem(rng, kind, 20)
        ours = on_kernel(stations, paths, *rest)
        theirs = solve_literally("clarabel", stations, paths[:1], *rest)
        failures += np.isnan(ours[:, 0]).sum()
        if np.isfinite(ours[0, 0] + theirs[0, 0]):
            value, violation = judge(ours[:1], stations, paths[:1], *rest)
            assert violation < 1e-9
            # Clarabel stops at its tolerance, a little inside or outside the constraints.
            assert value == pytest.approx(
                judge(theirs, stations, paths[:1], *rest)[0], rel=1e-3, abs=1e-5
            )
            compared += 1
            distances.append(np.linalg.norm(ours[0, 1:4] - theirs[0, 1:4]))
    assert failures <= 7  # of 7,000
    assert compared > 340
    if kind == "random":
        assert np.percentile(distances, 90) < 1e-4


@pytest.mark.interpreted
@pytest.mark.parametrize(("length", "shift"), [(1e-2, 0), (30, 0), (1, 5)])
def test_the_minimiser_does_not_move_with_units_or_origin(length, shift, rng):
    stations, paths, gives, margin = scaled_problem(rng, "random", 4)
    moved = on_kernel(length * (stations + shift), length * (paths - shift), gives, length * margin)
    assert_allclose(
        moved[:, 1:4] / length - shift, on_kernel(stations, paths, gives, margin)[:, 1:4], atol=1e-4
    )


@pytest.mark.parametrize("method", ["sdp", "sdp-clarabel", Sdp(regularization=1e-2)])
def test_exact_one_hop_delays_give_the_position_from_a_point_aloft(method, rng):
    points = inside_paper(rng, 100)
    fixes = solve(
        PAPER,
        noisy_delays(rng, PAPER, points, 0, rng.uniform(250e3, 350e3, (100, 1))),
        method=method,
    )
    assert fixes.ok.all()
    assert fixes.error_m(points).mean() < 1e3
    assert 250e3 < np.median(ecef2geodetic(*fixes.raw_ecef_m.T)[2]) < 450e3


@pytest.mark.parametrize(
    "options", [{}, {"regularization": 0.1, "weights": [1, 5, 1, 0.2, 2, 1], "margin_m": 2e4}]
)
def test_back_ends_agree_on_the_raw_point_and_the_gap(options, rng):
    delays_s = noisy_delays(rng, PAPER, inside_paper(rng, 60), 5e3)
    ours, theirs = (
        solve(PAPER, delays_s, method=Sdp(backend=b, **options)) for b in ("kernel", "clarabel")
    )
    assert np.nanpercentile(np.linalg.norm(ours.raw_ecef_m - theirs.raw_ecef_m, axis=1), 95) < 100
    assert np.nanmedian(np.abs(np.sqrt(ours.gap_m2) - np.sqrt(theirs.gap_m2))) < 500
    assert 0 < ours.iterations.max() < 40


def test_its_ellipse_holds_the_truth(rng):
    points = inside_paper(rng, 2000)
    assert (
        np.mean(
            in_ellipse(solve(PAPER, noisy_delays(rng, PAPER, points, 6e3), method="sdp"), points)
        )
        > 0.93
    )


def test_five_stations_need_the_references_residual(rng):
    delays_s = noisy_delays(rng, PAPER, [(31, 112)], 0)
    with pytest.raises(InputError, match="include_reference"):
        solve(PAPER[:5], delays_s[:, :4], method="sdp")
    delays_s[:, 4] = np.nan
    assert solve(PAPER, delays_s, method="sdp").status == Status.TOO_FEW_DELAYS
    assert solve(PAPER, delays_s, method=Sdp(include_reference=True)).error_m((31, 112)) < 1e3


def test_worker_processes_give_the_same_answers(rng):
    delays_s = noisy_delays(rng, PAPER, inside_paper(rng, 2048), 1e3)
    many = solve(PAPER, delays_s, method="sdp-clarabel", workers=2)
    assert_array_equal(
        many.raw_ecef_m[:64],
        solve(PAPER, delays_s[:64], method="sdp-clarabel", workers=1).raw_ecef_m,
    )


@pytest.mark.parametrize(
    "field", [{"regularization": 0}, {"margin_m": -1}, {"weights": [1, 2]}, {"backend": "scs"}]
)
def test_a_bad_option_is_named(field):
    with pytest.raises(InputError, match=next(iter(field))):
        solve(PAPER, np.zeros(5), method=Sdp(**field))


def test_mosek_not_installed_is_said_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "mosek", None)
    with pytest.raises(SolverUnavailableError, match="`mosek` extra"):
        solve(PAPER, np.zeros(5), method="sdp-mosek")


@pytest.fixture
def licensed():
    mosek = pytest.importorskip("mosek")
    try:
        with mosek.Env() as environment:
            environment.checkoutlicense(mosek.feature.pts)
    except mosek.Error:
        return False
    return True


def test_the_problem_compiles_to_moseks_form(licensed, rng):
    stations, paths, *rest = scaled_problem(rng, "random", 1)
    relaxation = Relaxation(stations, *rest)
    data, chain, _ = relaxation.compile("mosek", paths[0])
    assert chain.solver.name() == "MOSEK"
    assert sorted(data["K_dir"]["s"]) == [2, 4]
    if not licensed:  # the whole task is built, with its options, before MOSEK asks for a licence
        with pytest.raises(sys.modules["mosek"].Error, match=r"(?i)license"):
            relaxation.solve("mosek", paths[0])


def test_mosek_without_a_licence_says_how_to_get_one(licensed):
    if licensed:
        pytest.skip("MOSEK has a licence here")
    with pytest.raises(SolverUnavailableError, match=r"mosek\.lic.*MOSEKLM_LICENSE_FILE"):
        solve(PAPER, np.full(5, 1e-4), method="sdp-mosek")


def test_mosek_agrees_with_the_kernel(licensed, rng):
    if not licensed:
        pytest.skip("MOSEK has no licence here")
    delays_s = noisy_delays(rng, PAPER, inside_paper(rng, 60), 5e3)
    ours, theirs = (solve(PAPER, delays_s, method=method) for method in ("sdp", "sdp-mosek"))
    assert np.percentile(np.linalg.norm(ours.raw_ecef_m - theirs.raw_ecef_m, axis=1), 95) < 500
