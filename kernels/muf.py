"""A link's maximum usable frequency and skip distance, by the same rays as its modes."""

import math

import numpy as np

from skyfix.kernels.arrays import Float64, Records
from skyfix.kernels.earth import MEAN_RADIUS_M
from skyfix.kernels.homing import FLATTEST, mirror_impact, overshoot
from skyfix.kernels.hops import (
    SPORADIC,
    SPORADIC_RADIUS_M,
    Field,
    Room,
    course_of,
    enter_hop,
    hop_counts,
    new_room,
    wave_branch,
)
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.magnetoionic import EXTRAORDINARY, ORDINARY, obliquity
from skyfix.kernels.rays import CRITICAL, HEIGHT, THICKNESS, TOP
from skyfix.kernels.sky import F2, LAYERS, Sky, prepare

__all__ = ["find_lowest_mufs", "find_mufs", "find_skips"]

_RESOLUTION_HZ, _RESOLUTION_M = 2e3, 100.0
_SKIP_STRIDE_M, _FURTHEST_M = 200e3, 5000e3


@inline
def _reaches(room: Room, field: Field, layer: int, carrier_hz: float, hop_m: float) -> bool:
    """Whether a hop is beyond the layer's skip distance, for either wave."""
    for wave in (EXTRAORDINARY, ORDINARY):  # the X wave, where there is one, reaches further
        branch, _ = wave_branch(room, field, layer, wave, carrier_hz, hop_m)
        if branch.flattest:
            return overshoot(room.profile, layer, branch, hop_m).excess_m <= 0.0
    return False


@inline
def _hop_muf(room: Room, field: Field, layer: int, hop_m: float, least_hz: float) -> float:
    """One layer's MUF, or zero if it is not above `least_hz`."""
    if room.profile[2 * layer, TOP] == 0:
        return 0.0
    critical_hz = room.layers[layer, CRITICAL]
    base_m = MEAN_RADIUS_M + room.layers[layer, HEIGHT] - room.layers[layer, THICKNESS]
    # No ray beats the secant law at the layer's base. Step down from there, past any gap that a
    # lower layer screens.
    high = critical_hz / obliquity(mirror_impact(hop_m, base_m), base_m) + math.sqrt(field[0])
    low, found = high, False
    while low > max(least_hz, 0.9 * critical_hz) and not found:
        high, low = low, 0.9 * low
        found = _reaches(room, field, layer, low, hop_m)
    while found and high - low > _RESOLUTION_HZ:
        middle = 0.5 * (low + high)
        low, high = (middle, high) if _reaches(room, field, layer, middle, hop_m) else (low, middle)
    return low if found and low > least_hz else 0.0


@inline
def _sporadic_muf(link: Records, hop_m: float) -> float:
    p = mirror_impact(hop_m, SPORADIC_RADIUS_M)
    return link["sporadic_hz"] / obliquity(p, SPORADIC_RADIUS_M) if p <= FLATTEST else 0.0


@inline
def _link_muf(sky: Sky, link: Records, most_hops: int, room: Room, mufs_hz: Float64) -> float:
    course, best_hz = course_of(link), 0.0
    for hops in hop_counts(course.range_m, most_hops):
        hop_m = course.range_m / hops
        mufs_hz[:], mufs_hz[SPORADIC] = math.inf, _sporadic_muf(link, hop_m)
        for hop in range(hops):
            field = enter_hop(sky, link, course, hop, hops, room)
            for layer in range(LAYERS - 1, -1, -1):
                if mufs_hz[layer] > best_hz:
                    own_hz = _hop_muf(room, field, layer, hop_m, best_hz)
                    mufs_hz[layer] = min(mufs_hz[layer], own_hz)
                if hop == hops - 1:
                    best_hz = max(best_hz, mufs_hz[layer], mufs_hz[SPORADIC])
    return best_hz


@kernel
def find_mufs(sky: Sky, links: Records, most_hops: int, out: Float64) -> None:
    """The highest frequency at which each link has a mode; zero if it is out of range."""
    room, mufs_hz = new_room(), np.empty(LAYERS + 1)
    for row in range(links.size):
        prepare(sky, links[row], room.weather)
        out[row] = _link_muf(sky, links[row], most_hops, room, mufs_hz)


@kernel
def find_lowest_mufs(sky: Sky, networks: Records, out: Float64) -> None:
    """The lowest one-hop MUF of each network, (network, link); fastest if short links come first.

    A link that is too long for one hop counts with any number.
    """
    room, mufs_hz = new_room(), np.empty(LAYERS + 1)
    for row in range(networks.shape[0]):
        out[row] = math.inf
        for index in range(networks.shape[1]):
            link = networks[row, index]
            prepare(sky, link, room.weather)
            if out[row] < math.inf:
                course = course_of(link)
                field = enter_hop(sky, link, course, 0, 1, room)
                if _reaches(room, field, F2, out[row], course.range_m):
                    continue
            for most_hops in range(1, -1, -1):
                own_hz = _link_muf(sky, link, most_hops, room, mufs_hz)
                if own_hz > 0.0:
                    out[row] = min(out[row], own_hz)
                    break


@kernel
def find_skips(sky: Sky, links: Records, out: Float64) -> None:
    """The shortest hop at each link's carrier, under its first hop's sky; infinite if none."""
    room = new_room()
    for row in range(links.size):
        link = links[row]
        prepare(sky, link, room.weather)
        course = course_of(link)
        field = enter_hop(sky, link, course, 0, hop_counts(course.range_m, 0).start, room)
        low, high, hop_m = 0.0, math.inf, _RESOLUTION_M
        while high - low > _RESOLUTION_M and hop_m < _FURTHEST_M:
            reaches = link["carrier_hz"] <= _sporadic_muf(link, hop_m)
            for layer in range(LAYERS):
                reaches = reaches or _reaches(room, field, layer, link["carrier_hz"], hop_m)
            low, high = (low, hop_m) if reaches else (hop_m, high)
            hop_m = min(0.5 * (low + high), low + _SKIP_STRIDE_M)
        out[row] = high if low else 0.0
