"""The one-hop fix on the `paper` network."""

import numpy as np
from scipy import optimize

from skyfix import solve
from tests import twins
from tests.networks import PAPER, inside_paper, noisy_delays

WORK = "One-hop fix, six stations"
SIGMA_M = 5e3
SIGMA_S = np.sqrt(2) * SIGMA_M / twins.LIGHT_M_S


def delays(count, sigma_m=SIGMA_M):
    rng = np.random.default_rng(1002)
    points, heights_m = inside_paper(rng, count), rng.uniform(250e3, 350e3, (count, 1))
    return noisy_delays(rng, PAPER, points, sigma_m, heights_m), points, heights_m


def fit_with_jacobian(delays_s):
    """SciPy given every advantage: a sphere, and the Jacobian in closed form."""
    lat, lon = np.radians(PAPER).T
    sin_lat, cos_lat, radius = np.sin(lat), np.cos(lat), twins.RADIUS_M
    whiten = (
        np.linalg.inv(np.linalg.cholesky(SIGMA_M**2 * (np.eye(5) + 1)))
        @ np.c_[-np.ones(5), np.eye(5)]
    )

    def geometry(x):
        angle = np.arccos(np.sin(x[0]) * sin_lat + np.cos(x[0]) * cos_lat * np.cos(x[1] - lon))
        top = radius * (1 + x[2])
        return angle, top, np.sqrt(radius**2 + top**2 - 2 * radius * top * np.cos(angle / 2))

    def residuals(x, arrivals_m):
        return np.append(whiten @ (2 * geometry(x)[2] - arrivals_m), (x[2] * radius - 300e3) / 50e3)

    def jacobian(x, _):
        angle, top, leg = geometry(x)
        slope = -radius * top * np.sin(angle / 2) / (leg * np.sin(angle))
        by_lat = slope * (np.cos(x[0]) * sin_lat - np.sin(x[0]) * cos_lat * np.cos(x[1] - lon))
        by_lon = -slope * np.cos(x[0]) * cos_lat * np.sin(x[1] - lon)
        by_height = 2 * radius * (top - radius * np.cos(angle / 2)) / leg
        return np.vstack((whiten @ np.array((by_lat, by_lon, by_height)).T, (0, 0, radius / 50e3)))

    start = (lat.mean(), lon.mean(), 300e3 / radius)
    arrivals_m = np.pad(delays_s, ((0, 0), (1, 0))) * twins.LIGHT_M_S
    fits = [
        optimize.least_squares(residuals, start, jacobian, method="lm", ftol=1e-4, args=(row,)).x
        for row in arrivals_m
    ]
    return np.degrees(np.array(fits)[:, :2])


def test_ours(race):
    delays_s, *_ = delays(100_000)
    race(
        WORK,
        lambda: solve(PAPER, delays_s, method="one-hop", sigma_s=SIGMA_S, workers=1),
        items=100_000,
    )


def test_scipy(race):
    delays_s, *_ = delays(100)

    def peer():
        return np.array([twins.fit_one_hop(PAPER, row, SIGMA_M, PAPER.mean(0)) for row in delays_s])

    assert (
        solve(PAPER, delays_s, method="one-hop", sigma_s=SIGMA_S).error_m(peer()[:, :2]).max() < 30
    )
    race(WORK, peer, items=100, peer="scipy least_squares", target=200)


def test_scipy_with_jacobian(race):
    delays_s, *_ = delays(100)
    fixes = solve(PAPER, delays_s, method="one-hop", sigma_s=SIGMA_S)
    assert fixes.error_m(fit_with_jacobian(delays_s)).max() < 10e3  # the sphere's own error
    race(WORK, lambda: fit_with_jacobian(delays_s), items=100, peer="the same, sphere + Jacobian")


def test_accuracy(score):
    delays_s, points, heights_m = delays(20_000, 100)
    bounds = [
        np.trace(twins.position_bound_m2(PAPER, point, 100, height_m[0]))
        for point, height_m in zip(points, heights_m, strict=True)
    ]
    errors_m = solve(PAPER, delays_s, method="one-hop").error_m(points)
    assert np.isfinite(errors_m).all()
    ratio = np.sqrt(np.mean(errors_m**2) / np.mean(bounds))
    score(
        "one-hop, 100 m of noise, sigma not given: RMSE over the Cramer-Rao bound",
        ratio,
        "at most 1.05",
    )
