"""The rays of one layer that land at a given range.

The impact parameters that turn in a layer form an interval. Over it the range is U-shaped: it
grows like a logarithm towards a peak that the ray grazes. The search therefore runs on the logit
of the place in that interval, where those ends are straight.
"""

import math
from typing import NamedTuple

from skyfix.kernels.arrays import Float64
from skyfix.kernels.earth import MEAN_RADIUS_M, sin_versin
from skyfix.kernels.jit import inline
from skyfix.kernels.rays import TOP, follow, penetration

__all__ = ["FLATTEST", "Branch", "Shot", "branch_of", "home", "mirror_impact", "overshoot"]

FLATTEST = MEAN_RADIUS_M * math.cos(math.radians(1.0))
"""The impact parameter of the lowest ray: no antenna radiates along the ground."""

_EDGE = 12.0  # of the logit; a ray closer to a peak than this is defocused by some 40 dB
_TOLERANCE_M = 0.1
_STEPS = 40


class Branch(NamedTuple):
    """A frequency, as 1 / f^2, and the impact parameters that turn in one layer at it."""

    weight: float
    steepest: float
    flattest: float


class Shot(NamedTuple):
    logit: float
    p: float
    excess_m: float  # range less the target's
    slope: float  # of the range in p
    step: float  # Newton's, in the logit


@inline
def mirror_impact(range_m: float, radius_m: float) -> float:
    """The impact parameter of one hop off a mirror; above `FLATTEST` if that is out of sight."""
    sin, versin = sin_versin(min(range_m / (2 * MEAN_RADIUS_M), 1.0))
    across, up = radius_m * sin, radius_m * (1 - versin) - MEAN_RADIUS_M
    return MEAN_RADIUS_M * across / math.sqrt(across * across + max(up, 0.0) ** 2)


@inline
def branch_of(profile: Float64, layer: int, weight: float) -> Branch:
    """Its interval is empty if the layer is absent, screened, or too thin for any ray."""
    flattest = FLATTEST if profile[2 * layer, TOP] else 0.0
    for below in range(0, 2 * layer, 2):
        if profile[below, TOP]:
            flattest = min(flattest, penetration(profile, below, weight))
    return Branch(weight, penetration(profile, 2 * layer, weight) if flattest else 0.0, flattest)


@inline
def _shoot(profile: Float64, branch: Branch, logit: float, target_m: float) -> Shot:
    share, width = 1 / (1 + math.exp(-logit)), branch.flattest - branch.steepest
    p = branch.steepest + width * share
    ray = follow(profile, profile, branch.weight, p, math.inf, False)
    excess_m = ray.range_m - target_m
    return Shot(
        logit, p, excess_m, ray.slope, -excess_m / (ray.slope * width * share * (1 - share))
    )


@inline
def overshoot(profile: Float64, layer: int, branch: Branch, target_m: float) -> Shot:
    """A ray that comes down before the target. Its excess is positive if the target is skipped."""
    shot = steep = flat = Shot(math.nan, math.nan, math.inf, math.nan, math.nan)
    width = branch.flattest - branch.steepest
    if width <= 1.0:
        return shot
    share = (mirror_impact(target_m, profile[2 * layer, TOP]) - branch.steepest) / width
    share = min(max(share, 0.1 if branch.steepest else 1e-5), 0.9)
    logit, low, high = math.log(share / (1 - share)), -_EDGE, _EDGE
    for _ in range(_STEPS):
        shot = _shoot(profile, branch, logit, target_m)
        if shot.excess_m <= 0.0:
            break
        if shot.slope > 0.0:
            flat, high = shot, logit
        else:
            steep, low = shot, logit
        # The range is convex in p, so it lies above the crossing of two tangents.
        run = (flat.excess_m - steep.excess_m - flat.slope * (flat.p - steep.p)) / (
            steep.slope - flat.slope
        )
        if 0.0 < run < flat.p - steep.p and steep.excess_m + steep.slope * run > 0.0:
            break
        if high - low < 1e-4:
            break
        logit += math.copysign(min(1.5 * abs(shot.step), 2.0), shot.step)
        if not low < logit < high:
            logit = 0.5 * (low + high)
    return shot


@inline
def home(profile: Float64, branch: Branch, inside: Shot, high_ray: bool, target_m: float) -> float:
    """The impact parameter of the low or high ray, from one that falls short. NaN if it is none."""
    if high_ray and branch.steepest == 0.0:
        return math.nan
    side = -1.0 if high_ray else 1.0
    short, long, shot = inside.logit, side * _EDGE, inside
    bracketed = False
    for _ in range(_STEPS):
        logit = shot.logit + shot.step
        if not 0.0 < side * (logit - short) < side * (long - short):
            logit = 0.5 * (short + long) if bracketed else long
        shot = _shoot(profile, branch, logit, target_m)
        if abs(shot.excess_m) < _TOLERANCE_M:
            return shot.p
        if abs(shot.excess_m * shot.step) < _TOLERANCE_M and abs(shot.step) < 1e-3:
            return shot.p - shot.excess_m / shot.slope  # one more step leaves about that product
        if shot.excess_m > 0.0:
            long, bracketed = logit, True
        elif logit == long:
            break
        else:
            short = logit
    return math.nan
