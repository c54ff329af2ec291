"""The default solver: its speed, its error, and whether its ellipses hold."""

import numpy as np
import pytest

from skyfix import Skywave, locate, solve
from skyfix.studies import mixed_hops, paper
from tests import twins
from tests.networks import PAPER, TABLE_4_S, XIAN, in_ellipse
from tests.signals import RATE_HZ

NINE = mixed_hops.STATIONS_DEG
DRAW = {"seed": 1004, "trials": np.arange(10_000)}
POINTS = paper.draw_transmitters(**DRAW)


def mixed(scatter_m=10e3):
    arrivals_s, modes = mixed_hops.draw_arrivals(POINTS, scatter_m=scatter_m, **DRAW)
    return arrivals_s[:, 1:] - arrivals_s[:, :1], modes


@pytest.mark.parametrize(("stations", "rate"), [(9, 2000), (6, 10_000)])
def test_speed(stations, rate, race, reported):
    work, delays_s = (
        f"Default solver, mixed hops, {stations} stations",
        mixed()[0][:2000, : stations - 1],
    )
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
        heights_m = paper.draw_heights_m(6, scatter_m, **DRAW)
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


@pytest.mark.parametrize("snr_db", [-10.0, 0.0, 20.0])
def test_from_waveforms(snr_db, score):
    draw, points = {"seed": 1004, "trials": np.arange(2000)}, POINTS[:2000]
    arrivals_s = paper.first_arrivals_s(points, **draw)
    iq = paper.trials_at(points, np.full(2000, snr_db), **draw).iq()
    errors_km = locate(iq, PAPER, sample_rate_hz=RATE_HZ).error_m(points) / 1e3
    assert np.isfinite(errors_km).any()
    score(f"paper, I/Q to position, {snr_db:g} dB: mean error, km", np.nanmean(errors_km))
    score(f"paper, I/Q to position, {snr_db:g} dB: no fix, %", 100 * np.mean(np.isnan(errors_km)))
    if snr_db == 20:
        floor = solve(PAPER, arrivals_s[:, 1:] - arrivals_s[:, :1]).error_m(points)
        score("paper, true delays: mean error, km", floor.mean() / 1e3)
