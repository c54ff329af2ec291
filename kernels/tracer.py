"""The strongest paths between sensors and points, from the beams and sightings of both ends.

A point's are grown anew, and met with each sensor's. So no point's result depends on another.
"""

import math
from typing import NamedTuple

import numpy as np

from skyfix.kernels.arrays import Complex64, Float32, Float64, Int64, Records, scratch
from skyfix.kernels.beams import BEAM, grow_beams
from skyfix.kernels.earth import LIGHT_M_S, Vector, along
from skyfix.kernels.fields import Radio, route_gain, vector
from skyfix.kernels.jit import borrowing, inline, kernel
from skyfix.kernels.lanes import LANES, larger, splat, store, total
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
from skyfix.kernels.sightings import COLUMNS, MOST_ROOFS, SIGHTING, most_gains, sight_edges
from skyfix.kernels.walls import surface_at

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
    outlines: Float32
    edges: Records
    corners: Int64
    transition: Complex64
    radio: Radio
    lowest_roof: float
    depth: int
    diffraction: bool


class View(NamedTuple):
    """Every sensor's beams and sightings. The latter are ordered by edge and stops."""

    sensors: Float64
    beams: Records
    first_beams: Int64
    sightings: Records
    columns: Float32  # of the sightings, for `most_gains`
    first_sightings: Int64  # (edge, stops), and one past the last


@kernel
def view_from(
    city: City, source: Vector, others_z: float, beams: Records, sightings: Records
) -> tuple[Records, int, Records, int]:
    """A place's beams and sightings with their counts, in these tables or larger ones."""
    beams, count = grow_beams(
        city.walls, city.boxes, city.outlines, city.corners, source, city.depth, beams
    )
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
    under = (
        surface_at(walls, city.boxes, sensor[0], sensor[1])[0] if below > city.lowest_roof else 0.0
    )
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
            planes = roofs_crossed(walls, city.boxes, route, stops, under, below, heights, 0)
        for k in range(-2, planes if stops < city.depth else -1):
            plane, count = heights[k] if k >= 0 else 0.0 if k == -1 else NO_PLANE, stops + (k > -2)
            if unfold(walls, beams, index, point[2], plane, sensor, route, 1, 1):
                put_stop(route[count + 1], point, 0, 0)
                _offer(city, route, count, heights[:0], best)


@borrowing
def _join(
    city: City,
    view: View,
    number: int,
    their: Records,
    beams: Records,
    mine: Records,
    point: Vector,
    route: Records,
    best: Records,
) -> None:
    """Offer the path that two sightings of one edge make, if its stops lie on their walls."""
    edge = city.edges[mine["edge"]]
    sensor = vector(view.sensors[number])
    before = their["stops"]
    radii = mine["radius"] + their["radius"]
    their_beams = view.beams[view.first_beams[number] :]
    place = (mine["foot"] * their["radius"] + their["foot"] * mine["radius"]) / radii
    target = along(vector(edge["origin"]), vector(edge["along"]), place)
    count = before + 1 + mine["stops"]
    if (
        max(mine["first"], their["first"]) <= place < min(mine["last"], their["last"])
        and unfold(
            city.walls,
            their_beams,
            their["beam"],
            sensor[2],
            their["plane"],
            target,
            route,
            before,
            -1,
        )
        and unfold(
            city.walls, beams, mine["beam"], point[2], mine["plane"], target, route, before + 2, 1
        )
    ):
        put_stop(route[0], sensor, 0, 0)
        put_stop(route[before + 1], target, EDGE_STOP, mine["edge"])
        put_stop(route[count + 1], point, 0, 0)
        _offer(city, route, count, view.sensors[0, :0], best)


@kernel
def trace_points(city: City, view: View, points: Float64, chosen: Int64, out: Records) -> None:
    """Write some points' paths into (sensor, point, path), which holds zeros, strongest first."""
    beams, sightings = np.empty(1, BEAM), np.empty(1, SIGHTING)
    route, heights, bounds = np.empty(MOST_STOPS + 2, STOP), np.empty(MOST_ROOFS), scratch(LANES)
    highest, least = view.sensors[:, 2].max(), np.empty(len(view.sensors), np.float32)
    theirs, starts, columns, edges = view.sightings, view.first_sightings, view.columns, city.edges
    owners = columns[columns.size // COLUMNS * (COLUMNS - 1) :]
    for index in chosen:
        point = vector(points[index])
        beams, count, sightings, sighted = view_from(city, point, highest, beams, sightings)
        for sensor in range(len(view.sensors)):
            there, best = vector(view.sensors[sensor]), out[sensor, index]
            put_stop(route[0], there, 0, 0)
            _specular(city, beams[:count], there, point, route, heights, best)
            least[sensor] = best[-1]["strength"]
        weakest = least.min()
        for own in range(sighted):
            mine = sightings[own]
            first = MOST_STOPS * mine["edge"]
            end = starts[first + city.depth - mine["stops"]]
            for start in range(starts[first], end, LANES):
                gains = most_gains(mine, columns, start, edges[mine["edge"]], city.radio.wavenumber)
                if not total(larger(gains - weakest, splat(0.0))):
                    continue
                store(bounds, 0, gains)
                for other in range(start, min(start + LANES, end)):
                    sensor = int(owners[other])
                    if bounds[other - start] > least[sensor]:
                        best = out[sensor, index]
                        _join(city, view, sensor, theirs[other], beams, mine, point, route, best)
                        least[sensor] = best[-1]["strength"]
                weakest = least.min()
