"""A link cut into equal hops, each under the ionosphere at its own middle."""

import math
from typing import NamedTuple

import numpy as np

from skyfix.kernels.arrays import Float64, Records
from skyfix.kernels.earth import (
    MEAN_RADIUS_M,
    Vector,
    along,
    dot,
    ground_range,
    local_axes,
    normalised,
)
from skyfix.kernels.homing import FLATTEST, Branch, branch_of, mirror_impact
from skyfix.kernels.jit import inline
from skyfix.kernels.magnetoionic import EXTRAORDINARY, equivalent_plasma, obliquity
from skyfix.kernels.rays import HEIGHT, THICKNESS, build_profile, new_profile
from skyfix.kernels.sky import FIELDS, LAYERS, Sky, gyro_vector, look_up
from skyfix.kernels.weather import Weather, new_weather

__all__ = [
    "SPORADIC",
    "SPORADIC_RADIUS_M",
    "Course",
    "Field",
    "Room",
    "course_of",
    "enter_hop",
    "hop_counts",
    "middle_of",
    "new_room",
    "wave_branch",
]

SPORADIC = LAYERS
"""Sporadic E counts as one more layer, but is a thin mirror."""
SPORADIC_RADIUS_M = MEAN_RADIUS_M + 105e3

_SHORTEST_M = 100.0  # a ray straight up has no direction
_LONGEST_HOP_M = 5000e3
_E_HOP_M = 2000e3
_GYRO_LIMIT = 0.9  # of the carrier; nearer to resonance, the X wave is absorbed

_VALUES = 2 * len(FIELDS)

Field = tuple[float, float]
"""The gyrofrequency squared, and the part of that which lies along the path."""


class Course(NamedTuple):
    start: Vector
    heading: Vector
    angle: float
    range_m: float


class Room(NamedTuple):
    """Memory that a kernel reuses for every hop."""

    weather: Weather
    values: Float64
    layers: Float64
    profile: Float64


@inline
def new_room() -> Room:
    return Room(new_weather(), np.empty(_VALUES), np.empty((LAYERS, 3)), new_profile(LAYERS))


@inline
def course_of(link: Records) -> Course:
    """The great circle. Between equal or opposite points, it heads north."""
    start = (link["start"][0], link["start"][1], link["start"][2])
    end = (link["end"][0], link["end"][1], link["end"][2])
    across = along(end, start, -dot(start, end))
    sin = math.sqrt(dot(across, across))
    heading = normalised(across) if sin > 1e-9 else local_axes(start)[1]
    range_m = max(ground_range(start, end)[0], _SHORTEST_M)
    return Course(start, heading, math.atan2(sin, dot(start, end)), range_m)


@inline
def hop_counts(range_m: float, most: int) -> range:
    """From the fewest hops that could span the range, to `most` or to two more than E needs."""
    return range(
        math.ceil(range_m / _LONGEST_HOP_M), (most or math.ceil(range_m / _E_HOP_M) + 2) + 1
    )


@inline
def middle_of(course: Course, hop: int, hops: int) -> tuple[Vector, Vector]:
    """A hop's middle, and the path's direction there."""
    angle, origin = course.angle * (hop + 0.5) / hops, (0.0, 0.0, 0.0)
    cos, sin = math.cos(angle), math.sin(angle)
    return (
        along(along(origin, course.start, cos), course.heading, sin),
        along(along(origin, course.heading, cos), course.start, -sin),
    )


@inline
def enter_hop(sky: Sky, link: Records, course: Course, hop: int, hops: int, room: Room) -> Field:
    """Put a hop's layers and profile in `room`."""
    point, heading = middle_of(course, hop, hops)
    look_up(sky, link, room.weather, point, 0.0, room.values, room.layers)
    build_profile(room.layers, room.profile)
    gyro = gyro_vector(sky, point)
    return dot(gyro, gyro), dot(gyro, heading) ** 2


@inline
def wave_branch(
    room: Room, field: Field, layer: int, wave: int, carrier_hz: float, hop_m: float
) -> tuple[Branch, float]:
    """A wave's rays in one layer, and its dispersion. None if the layer is below the horizon.

    The field is matched where a hop off the layer's peak would turn, with the wave normal level.
    """
    weight, radius_m = 1 / carrier_hz**2, MEAN_RADIUS_M + room.layers[layer, HEIGHT]
    resonant = wave == EXTRAORDINARY and field[0] * weight > _GYRO_LIMIT**2
    if resonant or mirror_impact(hop_m, radius_m + room.layers[layer, THICKNESS]) > FLATTEST:
        return Branch(weight, 0.0, 0.0), 0.0
    fall = obliquity(mirror_impact(hop_m, radius_m), radius_m) ** 2
    factor, dispersion = equivalent_plasma(wave, fall, field[0] * weight, field[1] * weight)
    return branch_of(room.profile, layer, factor * weight), dispersion
