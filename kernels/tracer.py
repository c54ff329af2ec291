"""The strongest paths between sensors and points, from the beams and sightings of both ends.

A point's are grown anew, and met with each sensor's. So no point's result depends on another.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from skyfix.kernels.arrays import Complex64, Float64, Int64, Records
from skyfix.kernels.beams import BEAM, grow_beams
from skyfix.kernels.earth import LIGHT_M_S, Vector, along
from skyfix.kernels.fields import Radio, route_gain, vector
from skyfix.kernels.jit import borrowing, inline, kernel
from skyfix.kernels.routes import (
    EDGE_STOP,
    MOST_STOPS,
    NO_PLANE,
    STOP,
    is_open,
    put_stop,
    roofs_crossed,
    unfold,
)
from skyfix.kernels.sightings import MOST_ROOFS, SIGHTING, most_gain, sight_edges

__all__ = ["PATH", "City", "View", "trace_points", "view_from"]

PATH = np.dtype(
    [
        ("delay", np.float64),
        ("gain", np.complex64),
        ("strength", np.float32),
        ("points", np.float32, (MOST_STOPS, 3)),
        ("kinds", np.int8, MOST_STOPS),
    ],
    align=True,
)


class City(NamedTuple):
    """The scene and the settings. `transition` is the table of `fields`."""

    walls: Records
    boxes: Records
    edges: Records
    corners: Int64
    transition: Complex64
    radio: Radio
    lowest_roof: float
    depth: int
    diffraction: bool


class View(NamedTuple):
    """Every sensor's beams and sightings. The latter are ordered by sensor, edge and stops."""

    sensors: Float64
    beams: Records
    first_beams: Int64
    sightings: Records
    first_sightings: Int64  # (sensor, edge + 1)


@kernel
def view_from(
    city: City, source: Vector, others_z: float, beams: Records, sightings: Records
) -> tuple[Records, int, Records, int]:
    """A place's beams and sightings with their counts, in these tables or larger ones."""
    beams, count = grow_beams(city.walls, city.boxes, city.corners, source, city.depth, beams)
    limits, seen = (city.lowest_roof, others_z), beams[: count if city.diffraction else 0]
    sightings, sighted = sight_edges(
        city.walls, city.boxes, city.edges, seen, source, city.depth, limits, sightings
    )
    return beams, count, sightings, sighted


@borrowing
def _offer(city: City, route: Records, count: int, nothing: Float64, best: Records) -> None:
    """Put a route among the best, if it is open and strong enough."""
    if not is_open(city.walls, city.boxes, route, count, city.radio.ground_eta, nothing):
        return
    length, gain = route_gain(city.walls, city.edges, route, count, city.radio, city.transition)
    place, strength = best.size - 1, np.float32(abs(gain))
    if not best[place]["strength"] < strength < math.inf:
        return
    while place and best[place - 1]["strength"] < strength:
        if best[place - 1]["strength"]:
            best[place] = best[place - 1]
        place -= 1
    path = best[place]
    path["delay"], path["gain"], path["strength"] = length / LIGHT_M_S, gain, strength
    for i in range(MOST_STOPS):
        stop = route[i + 1]
        path["kinds"][i] = stop["kind"] if i < count else 0
        for axis, value in enumerate((stop["x"], stop["y"], stop["z"])):
            path["points"][i, axis] = value if i < count else math.nan


@inline
def _within(wall: Records, beam: Records, sensor: Vector) -> bool:
    behind = (wall["x"] - beam["x"]) * wall["dy"] - (wall["y"] - beam["y"]) * wall["dx"]
    ahead = (sensor[0] - beam["x"]) * wall["dy"] - (sensor[1] - beam["y"]) * wall["dx"]
    aside = (sensor[0] - beam["x"]) * wall["dx"] + (sensor[1] - beam["y"]) * wall["dy"]
    foot = (beam["x"] - wall["x"]) * wall["dx"] + (beam["y"] - wall["y"]) * wall["dy"]
    return ahead > behind and beam["first"] <= foot + aside * behind / ahead <= beam["last"]


@borrowing
def _specular(
    city: City,
    beams: Records,
    sensor: Vector,
    point: Vector,
    route: Records,
    heights: Float64,
    best: Records,
) -> None:
    walls, below = city.walls, min(sensor[2], point[2])
    for index in range(beams.size):
        beam, stops = beams[index], beams[index]["level"]
        if not beam["reflects"] or (stops and not _within(walls[beam["edge"]], beam, sensor)):
            continue
        planes = 0
        put_stop(route[stops + 1], point, 0, 0)
        if (
            stops < city.depth
            and below > city.lowest_roof
            and unfold(walls, beams, index, point[2], math.nan, sensor, route, 1, 1)
        ):
            planes = roofs_crossed(walls, city.boxes, route, stops, below, heights, 0)
        for k in range(-2, planes if stops < city.depth else -1):
            plane, count = heights[k] if k >= 0 else 0.0 if k == -1 else NO_PLANE, stops + (k > -2)
            if unfold(walls, beams, index, point[2], plane, sensor, route, 1, 1):
                put_stop(route[count + 1], point, 0, 0)
                _offer(city, route, count, heights[:0], best)


@borrowing
def _diffracted(
    city: City,
    view: View,
    sensor: int,
    beams: Records,
    sightings: Records,
    point: Vector,
    route: Records,
    best: Records,
) -> None:
    walls, edges, theirs, starts = (
        city.walls,
        city.edges,
        view.sightings,
        view.first_sightings[sensor],
    )
    their_beams, z = view.beams[view.first_beams[sensor] :], view.sensors[sensor, 2]
    nothing, least = view.sensors[0, :0], best[-1]["strength"]
    for index in range(sightings.size):
        mine = sightings[index]
        edge, half_turn = edges[mine["edge"]], 0j
        for other in range(starts[mine["edge"]], starts[mine["edge"] + 1]):
            their = theirs[other]
            if mine["stops"] + their["stops"] >= city.depth:
                break
            # Keller's law: unrolled about the edge, the path is straight.
            radii = mine["radius"] + their["radius"]
            place = (mine["foot"] * their["radius"] + their["foot"] * mine["radius"]) / radii
            if not max(mine["first"], their["first"]) <= place < min(mine["last"], their["last"]):
                continue
            half_turn = half_turn or cmath.rect(1.0, math.pi / (2 * edge["wedge"]))
            if most_gain(mine, their, edge["wedge"], half_turn, city.radio.wavenumber) <= least:
                continue
            target, before = (
                along(vector(edge["origin"]), vector(edge["along"]), place),
                their["stops"],
            )
            count = before + 1 + mine["stops"]
            if unfold(
                walls, their_beams, their["beam"], z, their["plane"], target, route, before, -1
            ) and unfold(
                walls, beams, mine["beam"], point[2], mine["plane"], target, route, before + 2, 1
            ):
                put_stop(route[before + 1], target, EDGE_STOP, mine["edge"])
                put_stop(route[count + 1], point, 0, 0)
                _offer(city, route, count, nothing, best)
                least = best[-1]["strength"]


@kernel
def trace_points(city: City, view: View, points: Float64, chosen: Int64, out: Records) -> None:
    """Write some points' paths into (sensor, point, path), which holds zeros, strongest first."""
    beams, sightings = np.empty(1, BEAM), np.empty(1, SIGHTING)
    route, heights = np.empty(MOST_STOPS + 2, STOP), np.empty(MOST_ROOFS)
    highest = view.sensors[:, 2].max()
    for index in chosen:
        point = vector(points[index])
        beams, count, sightings, sighted = view_from(city, point, highest, beams, sightings)
        for sensor in range(len(view.sensors)):
            there, best = vector(view.sensors[sensor]), out[sensor, index]
            put_stop(route[0], there, 0, 0)
            _specular(city, beams[:count], there, point, route, heights, best)
            _diffracted(city, view, sensor, beams, sightings[:sighted], point, route, best)
