"""One hop through quasi-parabolic segments, in closed form (Dyson and Bennett, 1988).

In a segment the plasma frequency squared is a - b (1 - r_m / r)^2. A ray keeps n r cos(elevation)
at its impact parameter p, so it exists where Q = n^2 r^2 - p^2 = A r^2 + B r + C is positive. The
expressions are arranged about r_m, where the textbook ones lose half of their digits.
"""

import math
from typing import NamedTuple

import numpy as np

from skyfix.kernels.arrays import Float64
from skyfix.kernels.earth import MEAN_RADIUS_M
from skyfix.kernels.jit import inline, kernel

__all__ = [
    "BOTTOM",
    "CRITICAL",
    "HEIGHT",
    "THICKNESS",
    "TOP",
    "Ray",
    "build_profile",
    "follow",
    "new_profile",
    "penetration",
    "trace_rays",
]

CRITICAL, HEIGHT, THICKNESS = range(3)
"""A layer's columns: critical frequency in Hz, peak height and semi-thickness in metres."""

_A, _B, _PEAK, BOTTOM, TOP = range(5)
"""A segment's columns. Layer i is segment 2 i, and the join above it is the next."""


class Ray(NamedTuple):
    """A whole hop. `apex_m` is NaN if the ray does not turn."""

    range_m: float
    slope: float  # of the range in p
    group_m: float
    phase_m: float
    phase_change_m: float  # at a fixed range, from one profile to the later one
    apex_m: float


@inline
def new_profile(layers: int) -> Float64:
    return np.empty((2 * layers - 1, 5))


@inline
def build_profile(layers: Float64, profile: Float64) -> None:
    """Join layers, lowest first, with equal value and slope. Unused segments have no depth.

    A layer is left out if it has no plasma, lies within the one above, or is behind a denser one.
    """
    profile[:] = 0.0
    upper = -1
    for index in range(layers.shape[0] - 1, -1, -1):
        critical, peak = layers[index, CRITICAL], MEAN_RADIUS_M + layers[index, HEIGHT]
        base, own = peak - layers[index, THICKNESS], 2 * index
        if critical <= 0.0:
            continue
        a = critical * critical
        if upper >= 0 and a >= profile[upper, _A]:
            profile[own + 1 :] = 0.0
        elif upper >= 0:
            above = profile[upper, _PEAK]
            k, gap = profile[upper, _B] * above * above, 1 / peak - 1 / above
            rise = (profile[upper, _A] - a) / (k * gap)
            if not 0.0 < rise < gap:
                continue
            profile[upper, BOTTOM] = profile[own + 1, TOP] = 1 / (1 / above + rise)
            profile[own + 1, _A] = a
            profile[own + 1, _B] = -k * rise / ((gap - rise) * peak * peak)
            profile[own + 1, _PEAK] = profile[own + 1, BOTTOM] = peak
        profile[own, _A] = a
        profile[own, _B] = (critical * base / layers[index, THICKNESS]) ** 2
        profile[own, _PEAK] = profile[own, TOP] = peak
        profile[own, BOTTOM] = base
        upper = own


@inline
def penetration(profile: Float64, segment: int, weight: float) -> float:
    """The impact parameter below which a ray passes a layer. `weight` is 1 / frequency^2."""
    alpha, beta = 1 - profile[segment, _A] * weight, profile[segment, _B] * weight
    if alpha <= 0.0:
        return 0.0
    peak = profile[segment, _PEAK]
    r = max(beta * peak / (alpha + beta), profile[segment, BOTTOM])
    return math.sqrt(alpha * r * r + beta * (r - peak) ** 2)


@inline
def _arc(k: float, s0: float, q0: float, s1: float, q1: float, gap: float) -> float:
    """The integral of 1 / q, where q^2 is a quadratic that leads with `k` and has the slope 2 s.

    Along it, s^2 - k q^2 stays at `gap`.
    """
    root = math.sqrt(abs(k))
    if k < 0.0:
        return math.atan2(abs(root * (s0 * q1 - s1 * q0)), s0 * s1 - k * q0 * q1) / root
    first, last = abs(s0) + root * q0, abs(s1) + root * q1
    if s0 < 0.0 <= s1:
        return math.log(first * last / abs(gap)) / root
    return abs(math.log(last / first)) / root


@inline
def follow(
    profile: Float64, later: Float64, weight: float, p: float, ceiling: float, whole: bool
) -> Ray:
    """Follow a ray up to its apex or the radius `ceiling`, and double the sums.

    `weight` is 1 / frequency^2. Unless `whole`, only the range, its slope and the apex are right.
    """
    segment = 0
    while segment < profile.shape[0] - 1 and profile[segment, TOP] == 0.0:
        segment += 1
    low = min(profile[segment, BOTTOM], ceiling)
    ground, q0 = math.sqrt((MEAN_RADIUS_M - p) * (MEAN_RADIUS_M + p)), math.sqrt(low * low - p * p)
    angle = math.atan2(p * (q0 - ground), p * p + q0 * ground)
    slope, group, phase = 1 / ground - 1 / q0, q0 - ground, q0 - ground
    change, apex = 0.0, math.nan
    for index in range(segment, profile.shape[0]):
        high, peak = min(profile[index, TOP], ceiling), profile[index, _PEAK]
        if high <= low:
            continue
        alpha, beta = 1 - profile[index, _A] * weight, profile[index, _B] * weight
        a, c, half_b = alpha + beta, beta * peak * peak - p * p, -beta * peak
        gap = a * p * p - alpha * beta * peak * peak  # a quarter of the discriminant
        turn = (-half_b - math.sqrt(max(gap, 0.0))) / a
        top = alpha * high * high + beta * (high - peak) ** 2 - p * p
        turns = top <= 0.0 or (gap > 0.0 and low <= turn <= high)
        high, q1 = (min(max(turn, low), high), 0.0) if turns else (high, math.sqrt(top))
        s0, s1 = alpha * low + beta * (low - peak), alpha * high + beta * (high - peak)
        u0, u1 = half_b * (low - peak) - p * p, half_b * (high - peak) - p * p
        j = _arc(c, u1 / high, q1 / high, u0 / low, q0 / low, gap)
        ends = (0.0 if turns else (gap + half_b * s1) / q1) - (gap + half_b * s0) / q0
        angle += p * j
        slope += j + p * p / c * (j + ends / gap)
        if whole:
            i = _arc(a, s0, q0, s1, q1, gap)
            g = (q1 - q0 - half_b * i) / a
            group += g
            phase += q1 - q0 + half_b * (i - peak * j)
            # By Fermat's principle, the change is the integral of the change in n along the ray.
            moved = later[index, _PEAK]
            change += (profile[index, _A] - later[index, _A]) * g
            change += later[index, _B] * (g - moved * (2 * i - moved * j))
            change -= profile[index, _B] * (g - peak * (2 * i - peak * j))
        if turns:
            apex = high - MEAN_RADIUS_M
            break
        low, q0 = high, q1
    scale = 2 * MEAN_RADIUS_M
    return Ray(scale * angle, scale * slope, 2 * group, 2 * phase, change * weight, apex)


@kernel
def trace_rays(layers: Float64, carriers_hz: Float64, elevations: Float64, out: Float64) -> None:
    """Range, group path, phase path and apex, (4, ray), in one profile. NaN if it escapes."""
    profile = new_profile(layers.shape[0])
    build_profile(layers, profile)
    for i in range(elevations.size):
        p = MEAN_RADIUS_M * math.cos(elevations[i])
        ray = follow(profile, profile, 1 / carriers_hz[i] ** 2, p, math.inf, True)
        lost = 0.0 * ray.apex_m
        out[0, i], out[1, i] = ray.range_m + lost, ray.group_m + lost
        out[2, i], out[3, i] = ray.phase_m + lost, ray.apex_m
