"""Gauss-Newton descent to the most probable position and height, from one start."""

import math
from typing import NamedTuple

from skyfix.kernels.arrays import Records
from skyfix.kernels.earth import Vector, along, dot, normalised, unit_steps
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.links import Normal, Sky, normal_equations, reweighted, solve_step

__all__ = ["NO_FIT", "Fit", "descend", "offset", "separation", "trust_delays"]

_ITERATIONS = 60
_LONGEST_STEP_M = 1.5e6
_LOWEST_M, _HIGHEST_M = 1e3, 2e6  # of the mirror


class Fit(NamedTuple):
    cost: float  # chi-square with the prior's term; infinite if the descent failed
    point: Vector
    height_m: float
    covariance: Vector  # east, cross, north
    iterations: int


NO_FIT = Fit(math.inf, (math.nan,) * 3, math.nan, (math.nan,) * 3, 0)


@inline
def _bounded_step(normal: Normal, sky: Sky, height_m: float) -> tuple[Vector, Vector, float]:
    """A step that keeps the height within bounds, the covariance, and the cost it should save."""
    pull_m = sky.height_m - height_m
    step, covariance = solve_step(normal, sky.precision, pull_m)
    bounded_m = min(max(height_m + step[2], _LOWEST_M), _HIGHEST_M)
    if bounded_m != height_m + step[2]:
        step, _ = solve_step(normal, 1e6, bounded_m - height_m)
    return step, covariance, dot(step, (normal.e, normal.n, normal.u + sky.precision * pull_m))


@kernel
def descend(links: Records, sky: Sky, point: Vector, height_m: float, tolerance: float) -> Fit:
    """Descend until a step would save less than `tolerance` of cost, and take that step.

    The links are left with the residuals of the result.
    """
    start, start_height_m, start_cost = point, height_m, math.inf
    step, share, saving = (0.0, 0.0, 0.0), 1.0, 0.0
    for iteration in range(1, _ITERATIONS + 1):
        normal = normal_equations(links, point, height_m, sky)
        cost = held_cost = sky.precision * (height_m - sky.height_m) ** 2
        cost += normal.cost
        # Weights follow the position, so judge a step under the ones that it was chosen for.
        for i in range(links.size if iteration > 1 else 0):
            held_cost += links[i]["held"] * links[i]["residual"] ** 2
        settled = False
        if held_cost <= start_cost:
            settled = start_cost - held_cost < 1e-3 * tolerance and share < 1.0
            start, start_height_m, start_cost = point, height_m, cost
            for i in range(links.size):
                links[i]["held"] = links[i]["weight"]
            step, covariance, saving = _bounded_step(normal, sky, height_m)
            share = min(1.0, _LONGEST_STEP_M / math.sqrt(step[0] ** 2 + step[1] ** 2))
            if settled:  # in a valley so flat that steps overshoot, and gain nothing when cut
                return Fit(cost, point, height_m, covariance, iteration)
            settled = saving < tolerance * (1 + cost) and share == 1.0
        else:
            # The minimum of the parabola through the start, its slope and this point.
            gain = saving * share
            share *= max(gain / (held_cost - start_cost + 2 * gain), 0.1) if gain > 0 else 0.1
        east, north = unit_steps(start)
        point = normalised(along(along(start, east, share * step[0]), north, share * step[1]))
        height_m = start_height_m + share * step[2]
        if settled:
            for i in range(links.size):
                link = links[i]
                link["residual"] -= dot(step, (link["east"], link["north"], link["up"]))
            return Fit(max(cost - saving, 0.0), point, height_m, covariance, iteration)
    return NO_FIT


@kernel
def trust_delays(links: Records, spare: int, sky: Sky, fit: Fit, caution: float) -> Fit:
    """Weaken the height's prior as far as the delays prove better than their assumed errors.

    `spare` delays are left over by a fit with no prior. So few residuals are often small by
    chance, so their variance is multiplied by `caution`.
    """
    scale = 1.0
    for _ in range(4):
        normal = normal_equations(links, fit.point, fit.height_m, sky)
        step, _covariance = solve_step(normal, 1e-9 * sky.precision, 0.0)
        unexplained = normal.cost - dot(step, (normal.e, normal.n, normal.u))
        proven = max(caution * unexplained / spare, 1e-8)
        if not proven < 0.7 * scale:
            break
        scale = proven
        weaker = reweighted(sky, scale)
        refit = descend(links, weaker, fit.point, fit.height_m, 1e-4 * scale)
        if refit.cost < math.inf:
            steps = fit.iterations + refit.iterations
            fit = Fit(fit.cost, refit.point, refit.height_m, refit.covariance, steps)
    return fit


@inline
def offset(origin: Vector, point: Vector) -> tuple[float, float]:
    """Metres east and north, in the plane that touches the origin."""
    east, north = unit_steps(origin)
    return dot(point, east) / dot(east, east), dot(point, north) / dot(north, north)


@kernel
def separation(fit: Fit, point: Vector) -> float:
    """The squared distance of a point from a fit, in the fit's standard deviations."""
    if dot(fit.point, point) < 0:
        return math.inf
    (east, north), (ee, en, nn) = offset(fit.point, point), fit.covariance
    return (nn * east * east - 2 * en * east * north + ee * north * north) / (ee * nn - en * en)
