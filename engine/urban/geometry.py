"""From footprints, which may touch and overlap, to the tracer's walls, edges and boxes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from skyfix.kernels.arrays import Float64, Int64, Records
from skyfix.kernels.walls import BOX, EDGE, WALL

__all__ = ["Geometry", "geometry_of"]

_GRID_M = 1e-4
_STRAIGHT = 2e-4  # radians: walls that turn by less are one
_LEAF = 4

Point = tuple[float, float]
Side = tuple[Point, Point, int, int]
"""A wall's ends, the building behind it, and the lower one in front, or -1 for the ground."""


class Geometry(NamedTuple):
    """The kernels' tables, but for permittivities. Those follow from the buildings' numbers."""

    walls: Records
    boxes: Records
    edges: Records
    corners: Int64
    owners: Int64  # (wall, 2): behind and in front
    edge_walls: Int64


def _sides(footprints: Sequence[Any], heights_m: Float64) -> list[Side]:
    """Cut the plan into faces, each as high as its tallest building. Walls are the steps."""
    shapes = shapely.make_valid(
        np.array(footprints, object), method="structure", keep_collapsed=False
    )
    lines = shapely.union_all(shapely.boundary(shapes), grid_size=_GRID_M)
    faces = shapely.orient_polygons(shapely.get_parts(shapely.polygonize([lines])))
    within, covers = shapely.STRtree(shapes).query(shapely.point_on_surface(faces), "intersects")
    owners = np.full(len(faces), -1)
    for face, building in sorted(
        zip(within, covers, strict=True), key=lambda pair: (heights_m[pair[1]], pair[1])
    ):
        owners[face] = building

    on_left: dict[tuple[Point, Point], int] = {}
    for ring, face in zip(*shapely.get_rings(faces, return_index=True), strict=True):
        points = list(ring.coords)
        on_left |= dict.fromkeys(zip(points, points[1:], strict=False), owners[face])  # noqa: RUF007
    levels_m = np.append(heights_m, 0.0)
    sides = [(a, b, own, on_left.get((b, a), -1)) for (a, b), own in on_left.items()]
    return [side for side in sides if levels_m[side[2]] > levels_m[side[3]]]


def _turn(first: Side, second: Side) -> float:
    """To the left."""
    one, other = (complex(*side[1]) - complex(*side[0]) for side in (first, second))
    return float(np.angle(other / one))


def _straightened(sides: list[Side]) -> list[Side]:
    """Join the pieces that a neighbour's corner cut a wall into."""
    starting = {(side[0], *side[2:]): side for side in sides}
    following = {
        side: after
        for side in sides
        if (after := starting.get(side[1:])) and abs(_turn(side, after)) < _STRAIGHT
    }
    joined, later = [], set(following.values())
    for first in sides:
        last = first
        while first not in later and last in following:
            last = following[last]
        joined += [(first[0], *last[1:])] * (first not in later)
    return joined


def _tree(ends_m: Float64, levels_m: Float64) -> tuple[Int64, Records]:
    """The walls' order, and the boxes round them. `levels_m` (wall, 2) are behind and before."""
    roofs_m = np.where(levels_m > 0, levels_m, np.inf)
    order, middles_m, boxes = np.arange(len(ends_m)), ends_m.mean(axis=1), list[Any]()

    def split(first: int, last: int) -> None:
        own, place = order[first:last], len(boxes)
        low, high = ends_m[own].min(axis=(0, 1)), ends_m[own].max(axis=(0, 1))
        boxes.append(None)
        if last - first > _LEAF:
            own[:] = own[np.argsort(middles_m[own, np.argmax(high - low)], kind="stable")]
            middle = first + _LEAF * -(-(last - first) // (2 * _LEAF))
            split(first, middle)
            split(middle, last)
        boxes[place] = (
            *(low + high) / 2,
            *(high - low) / 2 + 1e-5,
            levels_m[own].max(),
            roofs_m[own].min(),
            first,
            last,
            len(boxes),
        )

    if len(order):
        split(0, len(order))
    return order, np.array(boxes, BOX)


def _corners(sides: list[Side], walls: Records) -> Int64:
    """Pairs of walls (corner, 2), of which the first ends at a convex edge with the second."""
    starting = defaultdict(list)
    for index, side in enumerate(sides):
        starting[side[0]].append(index)
    low, high = walls["low"], walls["high"]
    pairs = [
        (i, j)
        for i, side in enumerate(sides)
        for j in starting[side[1]]
        if max(low[i], low[j]) < min(high[i], high[j]) and _STRAIGHT < _turn(side, sides[j]) < np.pi
    ]
    return np.array(pairs, np.int64).reshape(-1, 2)


def _edges(walls: Records, pairs: Int64) -> Records:
    zero, up = np.zeros(len(walls)), np.array([0.0, 0.0, 1.0])
    along = np.column_stack((walls["dx"], walls["dy"], zero))
    outward = np.column_stack((walls["dy"], -walls["dx"], zero))
    edges = np.zeros(len(walls) + len(pairs), EDGE)
    roofs, upright, (before, after) = edges[: len(walls)], edges[len(walls) :], pairs.T
    roofs["origin"] = np.column_stack((walls["x"], walls["y"], walls["high"]))
    roofs["along"], roofs["length"], roofs["wedge"] = along, walls["length"], 1.5
    roofs["face"], roofs["normal"], roofs["other_normal"] = -up, outward, up

    bottom_m = walls["low"][pairs].max(axis=1)
    upright["origin"] = np.column_stack((walls["x"][after], walls["y"][after], bottom_m))
    upright["along"], upright["length"] = up, walls["high"][pairs].min(axis=1) - bottom_m
    upright["wedge"] = (
        1 + np.arccos(np.sum(along[before] * along[after], axis=1).clip(-1, 1)) / np.pi
    )
    upright["face"] = along[after]
    upright["normal"] = outward[after]
    upright["other_normal"] = outward[before]
    edges["half_turn"] = np.exp(0.5j * np.pi / edges["wedge"])
    return edges


def geometry_of(footprints: Sequence[Any], heights_m: Float64) -> Geometry:
    """Party walls and whatever lies inside a taller building are gone."""
    sides = _straightened(_sides(footprints, heights_m)) if len(footprints) else []
    ends_m = np.array([side[:2] for side in sides]).reshape(-1, 2, 2)
    owners = np.array([side[2:] for side in sides], np.int64).reshape(-1, 2)
    order, boxes = _tree(ends_m, np.append(heights_m, 0)[owners])
    ends_m, owners, walls = ends_m[order], owners[order], np.zeros(len(order), WALL)
    steps_m = ends_m[:, 1] - ends_m[:, 0]
    walls["length"] = np.hypot(*steps_m.T)
    (walls["x"], walls["y"]), (walls["dx"], walls["dy"]) = (
        ends_m[:, 0].T,
        steps_m.T / walls["length"],
    )
    walls["high"], walls["low"] = np.append(heights_m, 0.0)[owners].T

    pairs = _corners([sides[index] for index in order], walls)
    entries = np.argsort(pairs.ravel(), kind="stable")
    spans = np.searchsorted(pairs.ravel()[entries], np.arange(len(walls) + 1))
    walls["first_corner"], walls["last_corner"] = spans[:-1], spans[1:]
    corners = np.column_stack((len(walls) + entries // 2, 1 - entries % 2))
    return Geometry(
        walls,
        boxes,
        _edges(walls, pairs),
        corners,
        owners,
        np.append(np.arange(len(walls)), pairs[:, 1]),
    )
