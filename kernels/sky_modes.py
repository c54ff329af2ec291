"""Every mode of a link: its delay, elevation, Doppler shift and power."""

import math

import numpy as np

from skyfix.kernels.arrays import Float64, Records
from skyfix.kernels.earth import LIGHT_M_S, MEAN_RADIUS_M, hop_path
from skyfix.kernels.homing import FLATTEST, home, mirror_impact, overshoot
from skyfix.kernels.hops import (
    SPORADIC,
    SPORADIC_RADIUS_M,
    Course,
    Field,
    Room,
    course_of,
    enter_hop,
    hop_counts,
    middle_of,
    new_room,
    wave_branch,
)
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.magnetoionic import absorption_db, obliquity
from skyfix.kernels.rays import CRITICAL, TOP, Ray, build_profile, follow, new_profile
from skyfix.kernels.sky import LAYERS, E, Sky, look_up, prepare

__all__ = ["KINDS", "MODE", "find_modes", "ray_track"]

KINDS = 4 * (LAYERS + 1)
"""Modes with one number of hops. A mode's code is KINDS hops + 4 layer + 2 high + wave."""

MODE = np.dtype(
    [
        ("code", np.int64),  # 0 pads a row
        ("delay_s", np.float64),
        ("power_db", np.float64),
        ("doppler_hz", np.float64),
        ("elevation", np.float64),  # at the transmitter
        ("phase_m", np.float64),
        ("apex_m", np.float64),  # the highest
        ("absorption_db", np.float64),
    ]
)

# What is summed over a mode's hops.
_HOPS, _GROUP, _PHASE, _CHANGE, _FAN, _TANGENT, _ABSORBED, _SCREENED, _APEX, _LAUNCH = range(10)

_MOMENT_S = 2.0**-7  # over which the ionosphere's rate of change is taken
_GROUND_LOSS_DB = 2.0
_SPLIT_DB = 10 * math.log10(2)  # each wave takes half of the power
_FOCUS = (
    4.0  # ray theory's gain is infinite at the skip distance, horizon and antipode: stop at this
)
_SPORADIC_EDGE = 10  # the power of frequency with which sporadic E turns from mirror to window


@inline
def _sporadic_odds(link: Records, p: float) -> float:
    """Power that passes the sporadic E layer, over power that it reflects."""
    vertical_hz = link["carrier_hz"] * obliquity(p, SPORADIC_RADIUS_M)
    return (vertical_hz / link["sporadic_hz"]) ** _SPORADIC_EDGE


@inline
def _add_hop(
    link: Records, room: Room, field: Field, kind: int, p: float, ray: Ray, sums: Float64
) -> None:
    up = math.sqrt(MEAN_RADIUS_M**2 - p * p)
    if sums[kind, _HOPS] == 0:
        sums[kind, _LAUNCH] = up / p
    sums[kind, _HOPS] += 1
    sums[kind, _GROUP] += ray.group_m
    sums[kind, _PHASE] += ray.phase_m
    sums[kind, _CHANGE] += ray.phase_change_m
    sums[kind, _FAN] += abs(ray.slope) * up  # range per radian of elevation
    sums[kind, _TANGENT] += up / p
    sums[kind, _APEX] = max(sums[kind, _APEX], ray.apex_m)
    sums[kind, _ABSORBED] += absorption_db(
        kind % 2, link["carrier_hz"], math.sqrt(field[0]), room.layers[E, CRITICAL], p
    )
    if kind // 4 == SPORADIC:
        sums[kind, _SCREENED] += 10 * math.log10(1 + _sporadic_odds(link, p))
    elif link["sporadic_hz"] and MEAN_RADIUS_M + ray.apex_m > SPORADIC_RADIUS_M:
        sums[kind, _SCREENED] += 20 * math.log10(1 + 1 / _sporadic_odds(link, p))


@inline
def _add_sporadic(link: Records, room: Room, field: Field, hop_m: float, sums: Float64) -> None:
    p, height_m = mirror_impact(hop_m, SPORADIC_RADIUS_M), SPORADIC_RADIUS_M - MEAN_RADIUS_M
    # Well above its critical frequency the layer reflects nothing but scatter.
    if p > FLATTEST or _sporadic_odds(link, p) > 1.0:
        return
    path_m = hop_path(hop_m, 1, height_m)[0]
    up = math.sqrt(MEAN_RADIUS_M**2 - p * p)
    slope = 2 * MEAN_RADIUS_M * (1 / up - 1 / math.sqrt(SPORADIC_RADIUS_M**2 - p * p))
    for wave in range(2):
        ray = Ray(hop_m, slope, path_m, path_m, 0.0, height_m)
        _add_hop(link, room, field, 4 * SPORADIC + wave, p, ray, sums)


@inline
def _add_rays(
    link: Records, room: Room, later: Float64, field: Field, hop: int, hop_m: float, sums: Float64
) -> None:
    """Add this hop to each mode that every hop before it has carried."""
    for index in range(2 * LAYERS):
        layer, wave = divmod(index, 2)
        low = 4 * layer + wave
        if room.profile[2 * layer, TOP] == 0 or max(sums[low, _HOPS], sums[low + 2, _HOPS]) < hop:
            continue
        branch, dispersion = wave_branch(room, field, layer, wave, link["carrier_hz"], hop_m)
        inside = overshoot(room.profile, layer, branch, hop_m)
        for kind in range(low, low + 4 if inside.excess_m <= 0.0 else low, 2):
            if sums[kind, _HOPS] < hop:
                continue
            p = home(room.profile, branch, inside, kind > low, hop_m)
            if math.isnan(p):
                continue
            ray = follow(room.profile, later, branch.weight, p, math.inf, True)
            group_m = ray.group_m + dispersion * (ray.group_m - ray.phase_m)
            phase_m = ray.phase_m + p / MEAN_RADIUS_M * (hop_m - ray.range_m)
            ray = Ray(hop_m, ray.slope, group_m, phase_m, ray.phase_change_m, ray.apex_m)
            _add_hop(link, room, field, kind, p, ray, sums)


@inline
def _keep(link: Records, course: Course, code: int, sums: Float64, modes: Records) -> None:
    """Put a finished mode in the place of the weakest, if it is stronger."""
    hops, kind = divmod(code, KINDS)
    ring_m = MEAN_RADIUS_M * abs(math.sin(course.range_m / MEAN_RADIUS_M))
    area_m2 = ring_m * sums[kind, _FAN] * sums[kind, _TANGENT] / hops
    area_m2 = max(area_m2, sums[kind, _GROUP] ** 2 / _FOCUS)
    waves_per_m = link["carrier_hz"] / LIGHT_M_S
    loss_db = 10 * math.log10((4 * math.pi * waves_per_m) ** 2 * area_m2) + _SPLIT_DB
    loss_db += sums[kind, _ABSORBED] + sums[kind, _SCREENED] + _GROUND_LOSS_DB * (hops - 1)
    weakest = 0
    for index in range(modes.size):
        if modes[index]["code"] == 0:
            weakest = index
            break
        if modes[index]["power_db"] < modes[weakest]["power_db"]:
            weakest = index
    mode = modes[weakest]
    if not loss_db < math.inf or (mode["code"] and mode["power_db"] > -loss_db):
        return
    mode["code"], mode["power_db"] = code, -loss_db
    mode["delay_s"], mode["phase_m"] = sums[kind, _GROUP] / LIGHT_M_S, sums[kind, _PHASE]
    mode["doppler_hz"] = -waves_per_m * sums[kind, _CHANGE] / _MOMENT_S
    mode["elevation"], mode["apex_m"] = math.atan(sums[kind, _LAUNCH]), sums[kind, _APEX]
    mode["absorption_db"] = sums[kind, _ABSORBED]


@inline
def _sort(modes: Records, within_db: float, out: Records) -> None:
    """Copy the modes within so much of the strongest, earliest first, and pad the rest."""
    count, least_db = 0, -math.inf
    while count < modes.size and modes[count]["code"]:
        least_db = max(least_db, modes[count]["power_db"] - within_db)
        count += 1
    kept = 0
    for index in range(count):
        if modes[index]["power_db"] >= least_db:
            place = kept
            while place and out[place - 1]["delay_s"] > modes[index]["delay_s"]:
                out[place] = out[place - 1]
                place -= 1
            out[place] = modes[index]
            kept += 1
        modes[index]["code"] = 0
    for index in range(kept, out.size):
        pad = out[index]
        pad["code"], pad["power_db"] = 0, -math.inf
        pad["delay_s"] = pad["doppler_hz"] = pad["elevation"] = math.nan
        pad["phase_m"] = pad["apex_m"] = pad["absorption_db"] = math.nan


@kernel
def find_modes(sky: Sky, links: Records, most_hops: int, within_db: float, out: Records) -> None:
    """Write each link's strongest modes to `out` (link, mode), earliest first."""
    room, modes = new_room(), np.zeros(out.shape[1], MODE)
    layers, later, sums = np.empty((LAYERS, 3)), new_profile(LAYERS), np.empty((KINDS, 10))
    for row in range(links.size):
        link = links[row]
        prepare(sky, link, room.weather)
        course = course_of(link)
        for hops in hop_counts(course.range_m, most_hops):
            sums[:] = 0.0
            for hop in range(hops):
                field = enter_hop(sky, link, course, hop, hops, room)
                point = middle_of(course, hop, hops)[0]
                look_up(sky, link, room.weather, point, _MOMENT_S, room.values, layers)
                build_profile(layers, later)
                for segment in range(later.shape[0]):  # a layer that just now forms has no speed
                    if (later[segment, TOP] == 0) != (room.profile[segment, TOP] == 0):
                        build_profile(room.layers, later)
                _add_rays(link, room, later, field, hop, course.range_m / hops, sums)
                if link["sporadic_hz"]:
                    _add_sporadic(link, room, field, course.range_m / hops, sums)
                if sums[:, _HOPS].max() <= hop:
                    break
            for kind in range(KINDS):
                if sums[kind, _HOPS] == hops:
                    _keep(link, course, KINDS * hops + kind, sums, modes)
        _sort(modes, within_db, out[row])


@kernel
def ray_track(sky: Sky, links: Records, code: int, out: Float64) -> None:
    """Range and height, (hop, point, 2), along the rising half of each hop of one link's mode."""
    room, link, course = new_room(), links[0], course_of(links[0])
    hops, kind = divmod(code, KINDS)
    layer, hop_m = kind // 4, course.range_m / hops
    prepare(sky, link, room.weather)
    for hop in range(hops):
        field = enter_hop(sky, link, course, hop, hops, room)
        if layer == SPORADIC:  # a straight line, below a layer that is out of its reach
            weight, apex_m = 0.0, SPORADIC_RADIUS_M - MEAN_RADIUS_M
            p = mirror_impact(hop_m, SPORADIC_RADIUS_M)
            build_profile(np.array([[1.0, 2 * apex_m, 1.0]]), room.profile)
        else:
            branch, _ = wave_branch(room, field, layer, kind % 2, link["carrier_hz"], hop_m)
            inside, weight = overshoot(room.profile, layer, branch, hop_m), branch.weight
            p = home(room.profile, branch, inside, kind % 4 > 1, hop_m)
            apex_m = follow(room.profile, room.profile, weight, p, math.inf, False).apex_m
        for point in range(out.shape[1]):
            height_m = apex_m * math.sin(0.5 * math.pi * point / (out.shape[1] - 1))
            ray = follow(room.profile, room.profile, weight, p, MEAN_RADIUS_M + height_m, False)
            out[hop, point, 0], out[hop, point, 1] = hop * hop_m + 0.5 * ray.range_m, height_m
