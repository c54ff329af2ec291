"""A path's stops in three dimensions, from a beam's chain of walls and one ground or roof bounce.

With the walls unfolded, height is linear in distance, and the bounce is a fold in that line.
"""

import math

import numpy as np

from skyfix.kernels.arrays import Float64, Records
from skyfix.kernels.earth import Vector
from skyfix.kernels.jit import borrowing, inline
from skyfix.kernels.walls import LEVEL_M, crossings, surface_at

__all__ = [
    "EDGE_STOP",
    "GROUND_STOP",
    "MOST_STOPS",
    "NO_PLANE",
    "ROOF_STOP",
    "STOP",
    "WALL_STOP",
    "is_open",
    "position",
    "put_stop",
    "roofs_crossed",
    "unfold",
]

MOST_STOPS = 3
WALL_STOP, GROUND_STOP, ROOF_STOP, EDGE_STOP = 1, 2, 3, 4
NO_PLANE = -1.0

STOP = np.dtype(
    [
        ("x", np.float64),
        ("y", np.float64),
        ("z", np.float64),
        ("kind", np.int64),
        ("index", np.int64),  # of its wall or edge
        ("eta", np.complex128),  # of a roof or the ground
    ]
)


@inline
def position(stop: Records) -> Vector:
    return stop["x"], stop["y"], stop["z"]


@inline
def put_stop(stop: Records, point: Vector, kind: int, index: int) -> None:
    stop["x"], stop["y"], stop["z"] = point
    stop["kind"], stop["index"] = kind, index


@borrowing
def unfold(
    walls: Records,
    beams: Records,
    index: int,
    z: float,
    plane: float,
    target: Vector,
    route: Records,
    place: int,
    step: int,
) -> bool:
    """Write the stops from a target back to a beam's source, from `place` on. False on a miss.

    The source is at the height `z`. A `plane` of NaN stands for any heights, and checks none.
    """
    beam, (x, y, _) = beams[index], target
    length = distance = math.sqrt((x - beam["x"]) ** 2 + (y - beam["y"]) ** 2) + 1e-12
    start = 2 * plane - z if plane >= 0 else z
    if plane >= min(z, target[2]):
        return False
    slope = (target[2] - start) / length
    fold = (plane - start) / slope if plane >= 0 else -1.0
    while True:
        beam, share = beams[index], 0.0
        if beam["level"]:
            wall = walls[beam["edge"]]
            behind = (wall["x"] - beam["x"]) * wall["dy"] - (wall["y"] - beam["y"]) * wall["dx"]
            ahead = (x - wall["x"]) * wall["dy"] - (y - wall["y"]) * wall["dx"]
            if not ahead > 1e-7:
                return False
            share = behind / (behind + ahead)
        east, north = x - beam["x"], y - beam["y"]
        if share * distance <= fold < distance:
            point = beam["x"] + east * fold / distance, beam["y"] + north * fold / distance, plane
            put_stop(route[place], point, ROOF_STOP if plane else GROUND_STOP, 0)
            place += step
        if not beam["level"]:
            return True
        wall = walls[beam["edge"]]
        x, y, distance = beam["x"] + share * east, beam["y"] + share * north, share * distance
        height = start + slope * distance
        height = max(height, 2 * plane - height) if plane >= 0 else height
        along = (x - wall["x"]) * wall["dx"] + (y - wall["y"]) * wall["dy"]
        if not (
            0 <= along < wall["length"]
            and (wall["low"] < height <= wall["high"] or math.isnan(plane))
        ):
            return False
        put_stop(route[place], (x, y, height), WALL_STOP, beam["edge"])
        place, index = place + step, beam["parent"]


@borrowing
def is_open(
    walls: Records,
    boxes: Records,
    route: Records,
    count: int,
    ground_eta: complex,
    nothing: Float64,
) -> bool:
    """Whether nothing blocks a route of so many stops, and its bounces hit what they should."""
    for i in range(count, -1, -1):
        if crossings(walls, boxes, position(route[i + 1]), position(route[i]), math.inf, nothing):
            return False
    for i in range(1, count + 1):
        stop = route[i]
        if stop["kind"] == GROUND_STOP or stop["kind"] == ROOF_STOP:
            height, eta = surface_at(walls, boxes, stop["x"], stop["y"])
            stop["eta"] = eta if height else ground_eta
            if abs(height - stop["z"]) > LEVEL_M:
                return False
    return True


@borrowing
def roofs_crossed(
    walls: Records,
    boxes: Records,
    route: Records,
    count: int,
    under: float,
    below: float,
    heights: Float64,
    known: int,
) -> int:
    """Add the heights, under a limit, of the roofs that a route passes in plan. Gives the count.

    `under` is the height of the roof or ground beneath the route's start.
    """
    end, heights[known] = known + 1, under
    for i in range(count + 1):
        first, second = route[i], route[i + 1]
        if end + 2 <= heights.size:
            end += crossings(
                walls,
                boxes,
                (first["x"], first["y"], 0.0),
                (second["x"], second["y"], 0.0),
                below,
                heights[end:],
            )
    for i in range(known, end):
        fresh = 0 < heights[i] < below and known + 1 < heights.size
        for j in range(known):
            fresh &= abs(heights[j] - heights[i]) > LEVEL_M
        if fresh:
            heights[known] = heights[i]
            known += 1
    return known
