"""The default solver: its speed, its error, and whether its ellipses hold."""

import numpy as np
import pytest

from skyfix import Skywave, solve
from skyfix.studies import mixed_hops, paper
from tests import twins
from tests.networks import PAPER, TABLE_4_S, XIAN, in_ellipse

NINE = mixed_hops.STATIONS_DEG
DRAW = {"seed": 1004, "trials": np.arange(10_000)}
POINTS = paper.draw_transmitters(**DRAW)


def mixed(scatter_m=10e3):
    arrivals_s, modes = mixed_hops.draw_arrivals(POINTS, scatter_m=scatter_m, **DRAW)
    return arrivals_s[:, 1:] - arrivals_s[:, :1], modes


@pytest.mark.parametrize(("stations", "rate"), [(9, 2000), (6, 10_000)])
def test_speed(stations, rate, race, reported):
    work = f"Default solver, mixed hops, {stations} stations"
    delays_s = mixed()[0][:2000, : stations - 1]
    assert np.nanmedian(solve(NINE[:stations], delays_s).error_m(POINTS[:2000])) < 15e3
    race(work, lambda: solve(NINE[:stations], delays_s, workers=1), items=2000)
    reported(work, [1 / rate], peer=f"a goal of {rate:,} a second", target=1)


def test_error(score):
    delays_s, modes = mixed()
    told_m = np.empty(len(modes))
    for kind in np.unique(modes, axis=0):
        rows = np.all(modes == kind, axis=1)
        told = Skywave(height_sigma_m=29e3, scatter_m=10e3, mode_weights=np.eye(5)[kind])
        told_m[rows] = solve(NINE, delays_s[rows], method=told).error_m(POINTS[rows])
    errors_m = solve(NINE, delays_s).error_m(POINTS)
    assert np.isfinite(errors_m + told_m).all()
    score("mixed-hops: mean error, km", errors_m.mean() / 1e3)
    score(
        "mixed-hops: that over a fit told the modes", errors_m.mean() / told_m.mean(), "at most 1.5"
    )
    for method in ("skywave", "one-hop", "sdp"):
        error_km = solve(PAPER, TABLE_4_S, method=method).error_m(XIAN).mean() / 1e3
        score(f"Table 4, {method}: mean error, km", error_km, "under 37.5" * (method == "skywave"))


def test_coverage(score):
    matched = {
        "method": Skywave(height_sigma_m=29e3, scatter_m=10e3),
        "sigma_s": 2**0.5 * 1e3 / twins.LIGHT_M_S,
    }
    cases = [("matched prior", 10e3, matched, "93 to 97")]
    cases += [("defaults", scatter_m, {}, "at least 90") for scatter_m in (5e3, 10e3, 15e3)]
    for name, scatter_m, options, target in cases:
        rng = np.random.default_rng(1004)
        heights_m = rng.uniform(250e3, 350e3, (10_000, 1)) + rng.normal(0, scatter_m, (10_000, 6))
        one_hop_s = twins.tdoa_s(twins.paths_m(PAPER, POINTS, heights_m))
        for scenario, network, delays_s in (
            ("mixed-hops", NINE, mixed(scatter_m)[0]),
            ("paper", PAPER, one_hop_s),
        ):
            held = in_ellipse(solve(network, delays_s, **options), POINTS)
            assert held.any()
            score(
                f"{scenario}, {scatter_m / 1e3:g} km of scatter, {name}: in the ellipse, %",
                100 * held.mean(),
                target,
            )
