"""A path's complex gain: Fresnel reflections and one UTD diffraction, on the field's vector."""

import cmath
import math
from typing import NamedTuple

from skyfix.kernels.arrays import Complex64, Float64, Records
from skyfix.kernels.earth import Vector, along, dot, normalised
from skyfix.kernels.jit import borrowing, inline
from skyfix.kernels.routes import EDGE_STOP, WALL_STOP, position

__all__ = ["TRANSITION_END", "Radio", "angle_round", "route_gain", "vector"]

TRANSITION_END = 8.0
Field = tuple[complex, complex, complex]


class Radio(NamedTuple):
    wavenumber: float
    horizontal: bool
    ground_eta: complex
    lit_sign: float  # on a lit face's terms; only 1 is continuous with its reflection


@inline
def vector(values: Float64) -> Vector:
    return values[0], values[1], values[2]


@inline
def _across(a: Vector, b: Vector) -> Vector:
    """Their unit cross product; or, if they are parallel, any direction across the first."""
    c = a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
    if dot(c, c) < 1e-18:
        c = (0.0, -a[2], a[1]) if abs(a[2]) > 0.5 else (-a[1], a[0], 0.0)
    return normalised(c)


@inline
def _part(field: Field, direction: Vector) -> complex:
    return field[0] * direction[0] + field[1] * direction[1] + field[2] * direction[2]


@inline
def _field(first: complex, a: Vector, second: complex, b: Vector) -> Field:
    return first * a[0] + second * b[0], first * a[1] + second * b[1], first * a[2] + second * b[2]


@borrowing
def _reflected(field: Field, ray: Vector, normal: Vector, eta: complex) -> Field:
    cosine, side = -dot(ray, normal), _across(ray, normal)
    root = cmath.sqrt(eta - 1 + cosine * cosine)
    te, tm = (cosine - root) / (cosine + root), (eta * cosine - root) / (eta * cosine + root)
    before, after = _across(side, ray), _across(side, along(ray, normal, 2 * cosine))
    return _field(te * _part(field, side), side, tm * _part(field, before), after)


@inline
def angle_round(edge: Records, direction: Vector) -> float:
    """From the first face, through the open side: 0 to 2 pi."""
    angle = math.atan2(dot(direction, vector(edge["normal"])), dot(direction, vector(edge["face"])))
    return angle + 2 * math.pi * (angle < 0)


@inline
def _term(angle: float, wedge: float, size: float, transition: Complex64) -> complex:
    """cot(angle / 2n) F(kLa), from Kouyoumjian and Pathak (1974). `size` is the root of 2kL.

    `transition` has F(r^2) / r at even steps of r, so the term is finite on a shadow's boundary.
    """
    angle = angle - 2 * math.pi * wedge * round(angle / (2 * math.pi * wedge)) or 1e-12
    r = size * abs(math.sin(angle / 2))
    if r >= TRANSITION_END:
        return complex(1 - 0.75 / r**4, 0.5 / r**2) / math.tan(angle / (2 * wedge))
    place = r * (transition.size - 1) / TRANSITION_END
    low = transition[int(place)]
    return (low + place % 1 * (transition[int(place) + 1] - low)) * (
        r / math.tan(angle / (2 * wedge))
    )


@inline
def _off_face(
    field: Field, ray: Vector, normal: Vector, edge: Records, lit_sign: float
) -> tuple[complex, complex]:
    """What a face reflects, in the edge's axes. A face in shadow turns the field over."""
    sign = -1.0
    if dot(ray, normal) < 0:
        field, sign = _reflected(field, ray, normal, edge["eta"]), lit_sign
        ray = along(ray, normal, -2 * dot(ray, normal))
    side = _across(ray, vector(edge["along"]))
    return sign * _part(field, side), sign * _part(field, _across(ray, side))


@borrowing
def _diffracted(
    field: Field,
    edge: Records,
    ray: Vector,
    onward: Vector,
    reduced_m: float,
    radio: Radio,
    transition: Complex64,
) -> Field:
    """Each face scales a pair of the four terms by its own reflection."""
    came, goes = angle_round(edge, (-ray[0], -ray[1], -ray[2])), angle_round(edge, onward)
    sine = math.sqrt(max(1 - dot(ray, vector(edge["along"])) ** 2, 1e-12))
    wedge, size = edge["wedge"], math.sqrt(2 * radio.wavenumber * reduced_m) * sine
    scale = -cmath.rect(
        1 / (2 * wedge * math.sqrt(2 * math.pi * radio.wavenumber) * sine), -math.pi / 4
    )
    first = _term(math.pi - goes - came, wedge, size, transition) - _term(
        math.pi + goes - came, wedge, size, transition
    )
    second = _term(math.pi + goes + came, wedge, size, transition) - _term(
        math.pi - goes + came, wedge, size, transition
    )
    a = _off_face(field, ray, vector(edge["normal"]), edge, radio.lit_sign)
    b = _off_face(field, ray, vector(edge["other_normal"]), edge, radio.lit_sign)
    side = _across(onward, vector(edge["along"]))
    return _field(
        scale * (first * a[0] + second * b[0]),
        side,
        scale * (first * a[1] + second * b[1]),
        _across(onward, side),
    )


@inline
def _polarisation(ray: Vector, horizontal: bool) -> Vector:
    level = _across((0.0, 0.0, 1.0), ray)
    return level if horizontal else _across(level, ray)


@inline
def _leg(route: Records, i: int) -> Vector:
    return along(position(route[i + 1]), position(route[i]), -1.0)


@borrowing
def route_gain(
    walls: Records, edges: Records, route: Records, count: int, radio: Radio, transition: Complex64
) -> tuple[float, complex]:
    """The length, and the gain between isotropic antennas without the phase of that length."""
    length = before = 0.0
    for i in range(count + 1):
        before = length if i and route[i]["kind"] == EDGE_STOP else before
        length += math.sqrt(dot(_leg(route, i), _leg(route, i)))
    ray = normalised(_leg(route, 0))
    sent = _polarisation(ray, radio.horizontal)
    field = _field(1 + 0j, sent, 0j, sent)
    for i in range(1, count + 1):
        stop, onward = route[i], normalised(_leg(route, i))
        if stop["kind"] == EDGE_STOP:
            reduced_m = before * (length - before) / length
            field = _diffracted(
                field, edges[stop["index"]], ray, onward, reduced_m, radio, transition
            )
        elif stop["kind"] == WALL_STOP:
            wall = walls[stop["index"]]
            field = _reflected(field, ray, (wall["dy"], -wall["dx"], 0.0), wall["eta"])
        else:
            field = _reflected(field, ray, (0.0, 0.0, 1.0), stop["eta"])
        ray = onward
    spread = math.sqrt(before * (length - before) * length) if before else length
    return length, _part(field, _polarisation(ray, radio.horizontal)) / (
        2 * radio.wavenumber * spread
    )
