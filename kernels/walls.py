"""A city as walls between flat roofs and ground, and what a straight line meets among them."""

import math

import numpy as np

from skyfix.kernels.arrays import Float64, Records
from skyfix.kernels.earth import Vector
from skyfix.kernels.jit import borrowing, inline, kernel

__all__ = ["BOX", "EDGE", "LEVEL_M", "WALL", "crossings", "heights_under", "surface_at"]

WALL = np.dtype(
    [
        ("x", np.float64),
        ("y", np.float64),
        ("dx", np.float64),  # a unit vector, with the higher side on its left
        ("dy", np.float64),
        ("length", np.float64),
        ("low", np.float64),  # the height in front of it
        ("high", np.float64),
        ("eta", np.complex128),  # the relative permittivity of it and of its roof
        ("low_eta", np.complex128),
        ("first_corner", np.int64),  # its span in a list of the vertical edges at walls' ends
        ("last_corner", np.int64),
    ]
)

EDGE = np.dtype(
    [
        ("origin", np.float64, 3),
        ("along", np.float64, 3),
        ("length", np.float64),
        ("face", np.float64, 3),  # from the edge into its first face
        ("normal", np.float64, 3),  # that face's; angles round the edge start towards it
        ("other_normal", np.float64, 3),
        ("wedge", np.float64),  # the open angle, over pi
        ("half_turn", np.complex128),  # exp(j pi / 2 wedge)
        ("eta", np.complex128),
    ]
)
"""Each wall's roof edge has that wall's number. The vertical edges follow."""

BOX = np.dtype(
    [
        ("x", np.float64),
        ("y", np.float64),
        ("half_x", np.float64),
        ("half_y", np.float64),
        ("top", np.float64),
        ("lowest", np.float64),  # roof on either side of its walls
        ("first", np.int32),  # its walls
        ("last", np.int32),
        ("skip", np.int64),  # the next box that is not within it
    ]
)
"""A tree of boxes round the walls, depth first."""

LEVEL_M = 1e-7
"""Heights that differ by less are one."""

_GAP_M = 1e-6  # at a line's ends, where it touches its own walls


@inline
def _meets(box: Records, x: float, y: float, dx: float, dy: float) -> bool:
    """Whether a box meets the line from (x - dx, y - dy) to (x + dx, y + dy)."""
    x, y, half_x, half_y = box["x"] - x, box["y"] - y, box["half_x"], box["half_y"]
    return (
        (abs(x) <= half_x + abs(dx))
        & (abs(y) <= half_y + abs(dy))
        & (abs(x * dy - y * dx) <= half_x * abs(dy) + half_y * abs(dx))
    )


@borrowing
def crossings(
    walls: Records, boxes: Records, start: Vector, end: Vector, below: float, heights: Float64
) -> int:
    """How many walls a line passes through. Their heights are written, as far as there is room.

    With no room it stops at the first, and so tells whether the line is blocked.
    Walls that border no roof lower than `below` may be left out.
    """
    (x, y, z), dx, dy = start, end[0] - start[0], end[1] - start[1]
    gap, lowest = _GAP_M / (math.sqrt(dx * dx + dy * dy) + _GAP_M), min(z, end[2])
    index = count = 0
    while index < boxes.size:
        box = boxes[index]
        ruled_out = (box["top"] <= lowest) | (box["lowest"] >= below)
        if ruled_out or not _meets(box, x + 0.5 * dx, y + 0.5 * dy, 0.5 * dx, 0.5 * dy):
            index = box["skip"]
            continue
        index += 1
        for i in range(box["first"], box["last"] * (box["skip"] == index)):  # of a leaf
            wall = walls[i]
            across = dx * wall["dy"] - dy * wall["dx"]
            place = ((wall["x"] - x) * dy - (wall["y"] - y) * dx) / across
            if -_GAP_M <= place <= wall["length"] + _GAP_M:
                share = ((wall["x"] - x) * wall["dy"] - (wall["y"] - y) * wall["dx"]) / across
                if gap < share < 1 - gap and z + share * (end[2] - z) < wall["high"]:
                    if count + 2 > heights.size:
                        return max(count, 1)
                    heights[count], heights[count + 1] = wall["low"], wall["high"]
                    count += 2
    return count


@borrowing
def surface_at(walls: Records, boxes: Records, x: float, y: float) -> tuple[float, complex]:
    """The height and permittivity of the roof at a place. The height is 0 on the ground.

    It is the sum of the steps to the east, so walls that nearly coincide may come in any order.
    """
    index, nearest, height, eta = 0, math.inf, 0.0, 0j
    y += math.pi * 1e-8  # which no vertex lies on
    while index < boxes.size:
        box = boxes[index]
        if abs(box["y"] - y) > box["half_y"] or box["x"] + box["half_x"] < x:
            index = box["skip"]
            continue
        index += 1
        for i in range(box["first"], box["last"] * (box["skip"] == index)):  # of a leaf
            wall = walls[i]
            place = (y - wall["y"]) / wall["dy"]
            away = wall["x"] + place * wall["dx"] - x
            if 0 <= place <= wall["length"] and away >= 0:
                height += math.copysign(wall["high"] - wall["low"], wall["dy"])
                if away < nearest:
                    nearest, eta = away, wall["eta"] if wall["dy"] > 0 else wall["low_eta"]
    return height if height > LEVEL_M else 0.0, eta


@kernel
def heights_under(walls: Records, boxes: Records, points: Float64, out: Float64) -> None:
    """The height of the roof or ground at each point."""
    for i in range(out.size):
        out[i] = surface_at(walls, boxes, points[i, 0], points[i, 1])[0]
