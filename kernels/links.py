"""The links of one fix, and the weighted least-squares problem that they pose.

Each station has an arrival, as a path length with an unknown offset, and an error of its own.
Eliminating the offset gives exactly the correlated errors of delays that share a station. Stations
that no chain of delays joins belong to different groups, each with its own offset.
"""

import math
from typing import NamedTuple

import numpy as np

from skyfix.kernels.arrays import Float64, Int64, Records
from skyfix.kernels.earth import Vector, dot, ground_range, hop_path, unit_steps
from skyfix.kernels.jit import inline, kernel

__all__ = [
    "LINK",
    "Normal",
    "Sky",
    "gather",
    "group_end",
    "link_variance",
    "normal_equations",
    "place",
    "reweighted",
    "solve_step",
]

LINK = np.dtype(
    [
        ("station", np.int64),
        ("x", np.float64),
        ("y", np.float64),
        ("z", np.float64),
        ("group", np.int64),  # links are sorted by it
        ("arrival", np.float64),
        ("variance", np.float64),
        ("hops", np.int64),
        ("layer", np.float64),  # the mirror's height, or 0 for the common height
        ("lift", np.float64),  # added to the common height
        ("trust", np.float64),  # scales the weight
        # The rest depends on the position tried.
        ("range", np.float64),
        ("weight", np.float64),
        ("held", np.float64),  # the weight at the start of a step
        ("residual", np.float64),
        ("east", np.float64),
        ("north", np.float64),
        ("up", np.float64),
    ]
)


class Sky(NamedTuple):
    """The prior on the common height, and the errors that each link adds to its delay's own."""

    height_m: float
    precision: float  # one over the variance
    scatter_m: float  # in height
    rough_m: float  # in path length


@inline
def reweighted(sky: Sky, factor: float) -> Sky:
    """The same, with the prior's precision multiplied."""
    return Sky(sky.height_m, sky.precision * factor, sky.scatter_m, sky.rough_m)


@inline
def link_variance(variance: float, sky: Sky, by_height: float) -> float:
    return variance + sky.rough_m**2 + (sky.scatter_m * by_height) ** 2


class Normal(NamedTuple):
    """The cost, and the normal equations of a step east, north and up in mirror height."""

    cost: float
    ee: float
    en: float
    nn: float
    eu: float
    nu: float
    uu: float
    e: float
    n: float
    u: float


@inline
def place(link: Records) -> Vector:
    return link["x"], link["y"], link["z"]


@kernel
def gather(
    stations: Float64, arrivals: Float64, variances: Float64, groups: Int64, links: Records
) -> tuple[int, int]:
    """Fill `links` from the stations that have an arrival. Gives the counts of links and delays."""
    count = delays = 0
    for group in range(groups.size):
        if groups[group] != group:  # a group is named after its first station
            continue
        first = count
        for station in range(group, groups.size):
            if groups[station] == group and math.isfinite(arrivals[station]):
                link = links[count]
                link["station"], link["group"], link["trust"] = station, group, 1.0
                link["x"], link["y"] = stations[station, 0], stations[station, 1]
                link["z"], link["layer"], link["lift"] = stations[station, 2], 0.0, 0.0
                link["arrival"], link["variance"] = arrivals[station], variances[station]
                count += 1
        delays += max(count - first - 1, 0)
    return count, delays


@inline
def group_end(links: Records, first: int) -> int:
    """The index after the last link in the group of link `first`."""
    last = first + 1
    while last < links.size and links[last]["group"] == links[first]["group"]:
        last += 1
    return last


@inline
def _centre(links: Records) -> None:
    """Eliminate each group's offset: take the weighted mean from its residuals and slopes."""
    first = 0
    while first < links.size:
        last = group_end(links, first)
        weight = residual = east = north = up = 0.0
        for i in range(first, last):
            link = links[i]
            weight += link["weight"]
            residual += link["weight"] * link["residual"]
            east += link["weight"] * link["east"]
            north += link["weight"] * link["north"]
            up += link["weight"] * link["up"]
        inverse = 1 / weight
        for i in range(first, last):
            link = links[i]
            link["residual"] -= residual * inverse
            link["east"] -= east * inverse
            link["north"] -= north * inverse
            link["up"] -= up * inverse
        first = last


@kernel
def normal_equations(links: Records, point: Vector, height_m: float, sky: Sky) -> Normal:
    """Linearise every link about a position and a height. The prior is not included."""
    step_east, step_north = unit_steps(point)
    for i in range(links.size):
        link = links[i]
        range_m, gradient = ground_range(point, place(link))
        mirror_m = link["layer"] or height_m + link["lift"]
        path_m, by_range, by_height = hop_path(range_m, link["hops"], mirror_m)
        link["range"], link["residual"] = range_m, link["arrival"] - path_m
        link["east"] = by_range * dot(gradient, step_east)
        link["north"] = by_range * dot(gradient, step_north)
        link["up"] = 0.0 if link["layer"] else by_height
        link["weight"] = link["trust"] / link_variance(link["variance"], sky, by_height)
    _centre(links)
    cost = ee = en = nn = eu = nu = uu = e = n = u = 0.0
    for i in range(links.size):
        link = links[i]
        residual, east, north, up = link["residual"], link["east"], link["north"], link["up"]
        weight = link["weight"]
        cost += weight * residual * residual
        ee += weight * east * east
        en += weight * east * north
        nn += weight * north * north
        eu += weight * east * up
        nu += weight * north * up
        uu += weight * up * up
        e += weight * east * residual
        n += weight * north * residual
        u += weight * up * residual
    return Normal(cost, ee, en, nn, eu, nu, uu, e, n, u)


@inline
def solve_step(normal: Normal, precision: float, pull_m: float) -> tuple[Vector, Vector]:
    """The Gauss-Newton step, and the position's covariance as (east, cross, north).

    The prior on the height, of this precision, lies `pull_m` above the height tried.
    """
    inverse = 1 / (normal.uu + precision)
    u = normal.u + precision * pull_m
    # Eliminate the height. The ridge keeps a blind direction finite, at a million kilometres.
    ee = normal.ee - normal.eu * normal.eu * inverse
    nn = normal.nn - normal.nu * normal.nu * inverse
    ridge = 1e-18 + 1e-13 * (normal.ee + normal.nn)
    ee, en, nn = ee + ridge, normal.en - normal.eu * normal.nu * inverse, nn + ridge
    e, n = normal.e - normal.eu * u * inverse, normal.n - normal.nu * u * inverse
    scale = 1 / (ee * nn - en * en)
    east, north = (nn * e - en * n) * scale, (ee * n - en * e) * scale
    up = (u - normal.eu * east - normal.nu * north) * inverse
    return (east, north, up), (nn * scale, -en * scale, ee * scale)
