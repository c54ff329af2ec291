"""Keeping the two best fits, judging the best, and writing the result."""

import math

import numpy as np

from skyfix.kernels.arrays import Records
from skyfix.kernels.descent import NO_FIT, Fit, separation
from skyfix.kernels.earth import MEAN_RADIUS_M, Vector, along, dot
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.links import place
from skyfix.kernels.status import Status

__all__ = [
    "FIX",
    "RIVAL",
    "WIDEST_SIGMA_M",
    "far_apart",
    "impossible",
    "misfit_limit",
    "rank",
    "record",
    "within_range",
]

FIX = np.dtype(
    [
        ("point", np.float64, 3),
        ("second", np.float64, 3),
        ("covariance", np.float64, 4),
        ("height", np.float64),
        ("iterations", np.int64),
        ("status", np.int64),
    ]
)

RIVAL = 6.0
"""A second fit within this much cost is at least a twentieth as likely as the best."""

WIDEST_SIGMA_M = 2e6
"""A fit that is any less certain is no position."""

_HOP_RANGE_M = 6e6  # the horizon of a mirror 800 km high
_GROUND_RANGE_M = 1e7  # beyond a quarter of the globe lies every network's antipodal twin
_VAGUE_SIGMA_M = 600e3
_FAR_M = 150e3


@inline
def misfit_limit(freedom: int) -> float:
    """The chi-square that chance exceeds once in a thousand, by Wilson and Hilferty's cube."""
    ninth = 2 / (9 * max(freedom, 1))
    return max(freedom, 1) * (1 - ninth + 3.09 * math.sqrt(ninth)) ** 3


@inline
def within_range(links: Records) -> bool:
    """Whether every link, as last linearised, is short enough for its mode."""
    reached = True
    for i in range(links.size):
        link = links[i]
        reached &= link["range"] <= (link["hops"] * _HOP_RANGE_M or _GROUND_RANGE_M)
    return reached


@kernel
def impossible(links: Records, slack_m: float) -> bool:
    """Whether two arrivals differ by more than their baseline, the slack and noise allow."""
    for i in range(links.size):
        for j in range(i):
            first, second = links[i], links[j]
            gap = along(place(first), place(second), -1.0)
            # No path grows faster with range than one that grazes the ground: by 1 m a metre.
            baseline_m = 2.01 * MEAN_RADIUS_M * math.asin(min(0.5 * math.sqrt(dot(gap, gap)), 1.0))
            noise_m = 5 * math.sqrt(first["variance"] + second["variance"])
            delay_m = abs(first["arrival"] - second["arrival"])
            if first["group"] == second["group"] and delay_m > baseline_m + slack_m + noise_m:
                return True
    return False


@inline
def far_apart(first: Vector, second: Vector) -> bool:
    """Whether two points are different answers to a user, however wide their ellipses."""
    gap = along(first, second, -1.0)
    return dot(gap, gap) > (_FAR_M / MEAN_RADIUS_M) ** 2


@inline
def _distinct(best: Fit, fit: Fit) -> bool:
    return fit.cost < math.inf and (
        separation(best, fit.point) > RIVAL or far_apart(best.point, fit.point)
    )


@kernel
def rank(best: Fit, second: Fit, fit: Fit) -> tuple[Fit, Fit]:
    """The best fit so far, and the best that is distinct from it."""
    if fit.cost < best.cost:
        best, fit = fit, best
        second = second if _distinct(best, second) else NO_FIT
    return best, fit if fit.cost < second.cost and _distinct(best, fit) else second


@kernel
def record(best: Fit, second: Fit, poor: bool, inflation: float, fix: Records) -> bool:
    """Write a fit, its covariance inflated, and its status. False if it gives no position."""
    ee, en, nn = best.covariance
    rivalled = second.cost - best.cost < RIVAL * inflation
    if best.cost == math.inf:
        status = Status.NO_SOLUTION
    elif not ee + nn < WIDEST_SIGMA_M**2:
        status = Status.DEGENERATE
    else:
        status = (
            Status.POOR_FIT
            if poor
            else Status.AMBIGUOUS
            if rivalled or ee + nn > _VAGUE_SIGMA_M**2
            else Status.OK
        )
    fix["status"], fix["iterations"] = status.value, best.iterations
    if status.value > Status.POOR_FIT.value:
        return False
    for axis in range(3):
        fix["point"][axis] = best.point[axis]
        fix["second"][axis] = second.point[axis] if rivalled else math.nan
    for index, value in enumerate((ee, en, en, nn)):
        fix["covariance"][index] = value * inflation
    fix["height"] = best.height_m
    return True
