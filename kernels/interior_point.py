"""Mehrotra's interior-point method for the cone form of the HF paper's (29).

In (29), o and q act only as v = c^2 q - o and are unbounded above, so the two semidefinite blocks
never bind; and the range constraints imply those on pairs and on causality. With y = (-c t0, p),
each station's path c t_i and position b_i, and after dividing by lambda, what remains is

    minimise    sum u_i^2 + (w_i / lambda) (a_i - u_i)^2,   a_i = offset_i + slope_i . y + v
    subject to  u_i >= 0,   y + (c t_i - epsilon, -b_i) in the second-order cone.

The method uses only lambda / w_i, never its inverse, so the paper's 1e-14 does no harm.
"""

import math

import numpy as np

from skyfix.kernels import cones
from skyfix.kernels.arrays import Float64, Records
from skyfix.kernels.cones import ZERO, Four, dot, mix, read, reflect, write
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.linear import factor, substitute

__all__ = ["CONE", "TERM", "minimise"]

TERM = np.dtype(
    [
        ("offset", np.float64),
        ("slope", np.float64, 4),
        ("give", np.float64),  # lambda / w
        ("u", np.float64),
        ("z", np.float64),  # the multiplier of u >= 0
        ("du", np.float64),
        ("dz", np.float64),
        ("shortfall", np.float64),
        ("stiffness", np.float64),
        ("target", np.float64),
    ]
)

CONE = np.dtype(
    [
        ("slack", np.float64, 4),
        ("dual", np.float64, 4),
        ("w", np.float64, 4),
        ("size", np.float64),
        ("target", np.float64, 4),
        ("step", np.float64, 4),
    ]
)

_ITERATIONS = 60
_TOLERANCE, _LOOSE_TOLERANCE = 1e-9, 1e-5  # on the duality gap, relative to the objective
_NEGLIGIBLE = 1e-9  # objective, in the network's own units


@inline
def _add_outer(matrix: Float64, weight: float, x: Four) -> None:
    for i in range(4):
        for j in range(i + 1):
            matrix[i, j] += weight * x[i] * x[j]


@inline
def _factor(terms: Records, ranges: Records, matrix: Float64) -> tuple[Four, float]:
    """Factor Newton's equations in y, v being eliminated. Gives the mean slope and its weight."""
    weight, mean = 0.0, ZERO
    for i in range(terms.size):
        weight += terms[i]["stiffness"]
        mean = mix(1.0, mean, terms[i]["stiffness"], read(terms[i]["slope"]))
    mean = mix(1 / weight, mean, 0.0, ZERO)
    matrix[:] = 0.0
    for i in range(terms.size):
        _add_outer(matrix, terms[i]["stiffness"], mix(1.0, read(terms[i]["slope"]), -1.0, mean))
    for i in range(ranges.size):
        cone = ranges[i]
        w, size = cones.scaling(read(cone["slack"]), read(cone["dual"]))
        write(cone["w"], w)
        cone["size"], inverse = size, 1 / (size * size)
        _add_outer(matrix, 2 * inverse, reflect(w))
        for axis in range(4):
            matrix[axis, axis] += inverse if axis else -inverse
    factor(matrix)
    return mean, weight


@kernel
def _direction(
    terms: Records, ranges: Records, matrix: Float64, mean: Four, weight: float, vector: Float64
) -> tuple[Four, float, float]:
    """Newton's step towards the targets, in y and v, and one over its reach to the boundary."""
    pull, pull_v = ZERO, 0.0
    for i in range(terms.size):
        term = terms[i]
        force = term["stiffness"] * (term["shortfall"] + term["give"] * term["target"])
        force += term["u"] - term["z"] - term["target"]
        pull = mix(1.0, pull, -force, mix(1.0, read(term["slope"]), -1.0, mean))
        pull_v = pull_v - force
    for i in range(ranges.size):
        pull = mix(1.0, pull, 1.0, read(ranges[i]["target"]))
    write(vector, pull)
    substitute(matrix, vector)
    dy = read(vector)
    dv, blocking = pull_v / weight - dot(mean, dy), 0.0
    for i in range(terms.size):
        term = terms[i]
        u, z, give, target = term["u"], term["z"], term["give"], term["target"]
        da = dot(mix(1.0, read(term["slope"]), -1.0, mean), dy) + pull_v / weight
        share = (da + term["shortfall"] + give * target) / (u + give * (u + z))
        term["du"], term["dz"] = share * u, target - share * z
        blocking = max(blocking, -share, -term["dz"] / z)
    for i in range(ranges.size):
        cone = ranges[i]
        w, dual, inverse = reflect(read(cone["w"])), read(cone["dual"]), 1 / cone["size"] ** 2
        response = mix(2 * inverse * dot(w, dy), w, -inverse, reflect(dy))
        step = mix(1.0, mix(1.0, read(cone["target"]), -1.0, dual), -1.0, response)
        write(cone["step"], step)
        blocking = max(
            blocking, cones.inverse_reach(read(cone["slack"]), dy), cones.inverse_reach(dual, step)
        )
    return dy, dv, blocking


@inline
def _aim(terms: Records, ranges: Records, dy: Four, centring: float) -> None:
    """Set the corrector's targets: the central path, less the predictor's second-order error."""
    for i in range(terms.size):
        term = terms[i]
        term["target"] = (centring - term["du"] * term["dz"]) / term["u"] - term["z"]
    for i in range(ranges.size):
        cone = ranges[i]
        w, size = read(cone["w"]), cone["size"]
        both = cones.product(
            cones.scale(reflect(w), 1 / size, dy), cones.scale(w, size, read(cone["step"]))
        )
        wanted = mix(centring, (1.0, 0.0, 0.0, 0.0), -1.0, both)
        scaled = cones.divide(wanted, cones.scale(w, size, read(cone["dual"])))
        write(cone["target"], cones.scale(reflect(w), 1 / size, scaled))


@inline
def _start(terms: Records, ranges: Records) -> tuple[Four, float]:
    """A point well inside every constraint, above the middle of the network."""
    r = v = -math.inf
    for i in range(ranges.size):
        slack = read(ranges[i]["slack"])
        r = max(r, math.sqrt(slack[1] ** 2 + slack[2] ** 2 + slack[3] ** 2) - slack[0] + 1)
    y = (r, 0.0, 0.0, 0.0)
    for i in range(terms.size):
        v = max(v, 1 - terms[i]["offset"] - dot(read(terms[i]["slope"]), y))
    for i in range(terms.size):
        term = terms[i]
        term["u"] = term["z"] = term["offset"] + dot(read(term["slope"]), y) + v
    for i in range(ranges.size):
        ranges[i]["slack"][0] += r
        write(ranges[i]["dual"], (1.0, 0.0, 0.0, 0.0))
    return y, v


@inline
def _exact_fit(
    terms: Records, ranges: Records, matrix: Float64, vector: Float64
) -> tuple[Four, float]:
    """The point at which every a_i is zero, if it exists and is feasible; else v is NaN."""
    for i in range(terms.size):
        terms[i]["stiffness"] = 1.0
    mean, weight = _factor(terms, ranges[:0], matrix)
    y, v, worst = ZERO, 0.0, 0.0
    for _ in range(3):  # the later rounds refine it, and the last only checks
        pull, pull_v, worst = ZERO, 0.0, 0.0
        for i in range(terms.size):
            slope = read(terms[i]["slope"])
            a = terms[i]["offset"] + dot(slope, y) + v
            pull, pull_v = mix(1.0, pull, -a, mix(1.0, slope, -1.0, mean)), pull_v - a
            worst = max(worst, abs(a))
        write(vector, pull)
        substitute(matrix, vector)
        y, v = mix(1.0, y, 1.0, read(vector)), v + pull_v / weight - dot(mean, read(vector))
    feasible = worst < 1e-11
    for i in range(ranges.size):
        slack = mix(1.0, y, 1.0, read(ranges[i]["slack"]))
        feasible &= slack[0] >= 0 and cones.determinant(slack) >= 0
    return y, v if feasible else math.nan


@kernel
def minimise(
    terms: Records, ranges: Records, matrix: Float64, vector: Float64
) -> tuple[Four, float, int]:
    """The minimiser's y and v, and the iterations taken; v is NaN if they did not converge.

    Terms come with their offset, slope and give, and ranges with their slack at y = 0. The other
    two arguments, (4, 4) and (4,), are scratch.
    """
    y, v = _exact_fit(terms, ranges, matrix, vector)
    if math.isfinite(v):
        return y, v, 0
    y, v = _start(terms, ranges)
    unmet, progress = 1.0, math.inf  # the share of the start's infeasibility that remains
    for iteration in range(_ITERATIONS):
        gap = objective = 0.0
        for i in range(terms.size):
            term = terms[i]
            u, z, give = term["u"], term["z"], term["give"]
            term["shortfall"] = (
                term["offset"] + dot(read(term["slope"]), y) + v - u - give * (u - z)
            )
            term["stiffness"], term["target"] = (u + z) / (u + give * (u + z)), -z
            gap, objective = gap + u * z, objective + u * u + give * (u - z) ** 2
        for i in range(ranges.size):
            gap += dot(read(ranges[i]["slack"]), read(ranges[i]["dual"]))
            write(ranges[i]["target"], ZERO)
        progress = max(gap / (objective + _NEGLIGIBLE), unmet)
        if progress < _TOLERANCE:
            return y, v, iteration
        mean, weight = _factor(terms, ranges, matrix)
        dy, dv, blocking = _direction(terms, ranges, matrix, mean, weight, vector)
        hindrance = 1 - 1 / max(blocking, 1.0)
        _aim(terms, ranges, dy, max(hindrance**3, 1e-4) * gap / (terms.size + ranges.size))
        dy, dv, blocking = _direction(terms, ranges, matrix, mean, weight, vector)
        length = 0.99 / max(blocking, 0.99)
        if not (length > 1e-6 and math.isfinite(dv)):  # rounding has the last word
            break
        y, v, unmet = mix(1.0, y, length, dy), v + length * dv, unmet * (1 - length)
        for i in range(terms.size):
            terms[i]["u"] += length * terms[i]["du"]
            terms[i]["z"] += length * terms[i]["dz"]
        for i in range(ranges.size):
            cone = ranges[i]
            write(cone["slack"], mix(1.0, read(cone["slack"]), length, dy))
            write(cone["dual"], mix(1.0, read(cone["dual"]), length, read(cone["step"])))
    return y, v if progress < _LOOSE_TOLERANCE else math.nan, iteration
