"""Problem (29) on the `paper` network, with 5 km of noise, so that most rows need iterations."""

import numpy as np
import pytest
from pymap3d import geodetic2ecef

from benchmarks.test_one_hop import delays
from skyfix import SolverUnavailableError, Status, solve
from skyfix.solvers.sdp_cvxpy import Relaxation
from tests import twins
from tests.networks import PAPER

WORK = "SDP fix, six stations"


def test_ours(race):
    delays_s, *_ = delays(20_000)
    race(WORK, lambda: solve(PAPER, delays_s, method="sdp", workers=1), items=20_000)


@pytest.mark.parametrize(("method", "target"), [("sdp-clarabel", 100), ("sdp-mosek", None)])
def test_cvxpy(method, target, race):
    delays_s, *_ = delays(100)
    try:
        theirs = solve(PAPER, delays_s, method=method)
    except SolverUnavailableError as error:
        pytest.skip(f"{method} was not timed: {error}")
    ours = solve(PAPER, delays_s, method="sdp")
    assert np.nanmedian(np.linalg.norm(ours.raw_ecef_m - theirs.raw_ecef_m, axis=1)) < 10
    peer = f"CVXPY, {method}"
    race(
        WORK,
        lambda: solve(PAPER, delays_s, method=method, workers=1),
        items=100,
        peer=peer,
        target=target,
    )


def test_clarabel_alone(reported):
    stations_m = np.column_stack(geodetic2ecef(*PAPER.T, 0))
    relaxation = Relaxation((stations_m - stations_m.mean(axis=0)) / 1e6, np.full(5, 1e-14), 1e-6)
    seconds = []
    for row in np.pad(delays(300)[0], ((0, 0), (1, 0))) * twins.LIGHT_M_S / 1e6:
        data, chain, _ = relaxation.compile("clarabel", row - row.mean())
        seconds.append(
            chain.solver.solve_via_data(data, False, False, {"max_threads": 1}).solve_time
        )
    reported(WORK, seconds, peer="Clarabel's own time", target=20)


def test_accuracy(score):
    delays_s, points, _ = delays(20_000, 0)
    exact = solve(PAPER, delays_s, method="sdp")
    assert exact.ok.all()
    score("sdp, exact delays: mean error, km", exact.error_m(points).mean() / 1e3, "under 1")
    noisy = solve(PAPER, delays(200_000)[0], method="sdp")
    score(
        "sdp, 5 km of noise: converged, %",
        100 * np.mean(noisy.status != Status.NO_SOLUTION),
        "at least 99.9",
    )
