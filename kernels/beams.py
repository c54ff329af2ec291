"""The tree of beams from one place: which walls and corners it sees after each chain of walls.

The tree is in plan view. Heights only bound a beam's slope, from below by the roofs that it must
clear and from above by the walls that it must hit, so one beam serves every ground and roof bounce.
It may hold too much, since each path is checked later. It loses only what shows through a gap
narrower than `_STEP`.
"""

import math

import numpy as np

from skyfix.kernels.arrays import Float32, Float64, Int64, Records, scratch
from skyfix.kernels.earth import Vector
from skyfix.kernels.jit import borrowing, inline, kernel
from skyfix.kernels.lanes import LANES, larger, load, smaller, store

__all__ = ["BEAM", "grow_beams", "with_room"]

BEAM = np.dtype(
    [
        ("parent", np.int64),
        ("edge", np.int64),  # the wall that is seen, or a vertical edge
        ("level", np.int64),  # 0 for the source, and 1 for what it sees directly
        ("reflects", np.int64),  # whether this is a wall's front
        ("x", np.float64),  # the source's image in it
        ("y", np.float64),
        ("first", np.float64),  # the part that is seen, along the wall
        ("last", np.float64),
        ("floor", np.float64),  # the least slope from the source that gets here
        ("ceiling", np.float64),  # the greatest, from the source's image in the ground
        ("gain", np.float64),  # about the most that the reflections leave, with this one
    ]
)

_STEP = 0.004  # radians between the rays that test what hides what
_SLACK = 2e-3  # on slopes, for what changes between those rays
_ROUNDING_M = 0.05
_MOST_RAYS = int(2 / _STEP) + 4
_WALL, _NEAR, _T0, _T1, _W0, _W1, _U0, _U1, _COLUMNS = range(9)
Plane = tuple[float, float, float]
"""a x + b y + c is positive inside."""


@kernel
def with_room(table: Records, size: int) -> Records:
    """The table, or a larger copy if it has fewer rows."""
    if size <= table.size:
        return table
    larger = np.empty(2 * size, table.dtype)
    for i in range(table.size):
        larger[i] = table[i]
    return larger


@inline
def _outside(box: Records, plane: Plane) -> bool:
    a, b, c = plane
    return a * box["x"] + b * box["y"] + c + abs(a) * box["half_x"] + abs(b) * box["half_y"] < 0


@inline
def _clipped(wall: Records, plane: Plane, first: float, last: float) -> tuple[float, float]:
    a, b, c = plane
    level, rise = a * wall["x"] + b * wall["y"] + c, a * wall["dx"] + b * wall["dy"] + 0.0
    cut = -level / (rise + math.copysign(1e-300, rise))
    return max(first, cut if rise >= 0 else first), min(last, last if rise >= 0 else cut)


@borrowing
def _gather(
    walls: Records,
    boxes: Records,
    outlines: Float32,
    rooms: Float32,
    beam: Records,
    z: float,
    axis: Vector,
    front: Plane,
    found: Float64,
    near: Int64,
) -> int:
    """The walls in a fan, about a direction and within a tangent of it, in perspective.

    Each gets its ends' tangents t, inverse depths w and places u along it. They are first
    sifted in lanes, into `near`, since branches on each would mostly be guessed wrong.
    """
    (ax, ay, reach), x, y = axis, beam["x"], beam["y"]
    a, b = reach * ax + ay, reach * ay - ax
    left = (a, b, -a * x - b * y)
    a, b = reach * ax - ay, reach * ay + ax
    right = (a, b, -a * x - b * y)
    index, listed, rise, size = 0, 0, max(beam["floor"], 0.0), walls.size + LANES
    ahead = front[0] * x + front[1] * y + front[2]
    while index < boxes.size:
        box = boxes[index]
        depth = (
            (box["x"] - x) * ax
            + (box["y"] - y) * ay
            - abs(ax) * box["half_x"]
            - abs(ay) * box["half_y"]
        )
        too_low = (rise > 0) & (box["top"] < z + rise * depth)
        if too_low | _outside(box, left) | _outside(box, right) | _outside(box, front):
            index = box["skip"]
            continue
        if box["last"] - box["first"] > 3 * LANES:
            index += 1
            continue
        index = box["skip"]
        for start in range(box["first"], box["last"], LANES):
            x0, y0 = load(outlines, start) - x, load(outlines, size + start) - y
            x1, y1 = load(outlines, 2 * size + start) - x, load(outlines, 3 * size + start) - y
            above = load(outlines, 4 * size + start) - z
            room = larger(x1 * y0 - x0 * y1, above * -1e6)
            room = smaller(room, larger(x0 * left[0] + y0 * left[1], x1 * left[0] + y1 * left[1]))
            room = smaller(
                room, larger(x0 * right[0] + y0 * right[1], x1 * right[0] + y1 * right[1])
            )
            room = smaller(
                room, larger(x0 * front[0] + y0 * front[1], x1 * front[0] + y1 * front[1]) + ahead
            )
            if rise > 0:
                room = smaller(room, above - smaller(x0 * ax + y0 * ay, x1 * ax + y1 * ay) * rise)
            store(rooms, 0, room)
            for lane in range(min(box["last"] - start, LANES)):
                near[listed] = start + lane
                listed += rooms[lane] > -_ROUNDING_M

    count = 0
    for i in near[:listed]:
        wall = walls[i]
        east, north = wall["x"] - x, wall["y"] - y
        first, last = _clipped(wall, left, 0.0, wall["length"])
        first, last = _clipped(wall, right, first, last)
        first, last = _clipped(wall, front, first, last)
        depth, side = east * ax + north * ay, north * ax - east * ay
        deeper, wider = wall["dx"] * ax + wall["dy"] * ay, wall["dy"] * ax - wall["dx"] * ay
        # A wall's back matters only from above, where its top is a roof's far edge.
        facing = north * wall["dx"] > east * wall["dy"]
        u0, u1 = (first, last) if wider * depth > side * deeper else (last, first)
        w0, w1 = 1 / max(depth + u0 * deeper, 1e-9), 1 / max(depth + u1 * deeper, 1e-9)
        found[count, _WALL], found[count, _NEAR] = i, max(w0, w1)
        found[count, _T0], found[count, _T1] = (side + u0 * wider) * w0, (side + u1 * wider) * w1
        found[count, _W0], found[count, _W1] = w0, w1
        found[count, _U0], found[count, _U1] = u0, u1
        count += (first < last) & (facing | (z > wall["high"]))
    return count


@inline
def _nearest_first(found: Float64, count: int, order: Int64) -> None:
    """Shell's sort: most fans hold a handful of walls, and `argsort` would allocate."""
    for i in range(count):
        order[i] = i
    for gap in (301, 57, 10, 1):
        for i in range(gap, count):
            moved, place = order[i], i
            while place >= gap and found[order[place - gap], _NEAR] < found[moved, _NEAR]:
                order[place] = order[place - gap]
                place -= gap
            order[place] = moved


@inline
def _place(found: Float64, row: int, t: float) -> float:
    """Where along its wall a tangent falls, undoing the perspective."""
    if t <= found[row, _T0] or t >= found[row, _T1]:
        return found[row, _U0] if t <= found[row, _T0] else found[row, _U1]
    before = (found[row, _T1] - t) * found[row, _W0]
    after = (t - found[row, _T0]) * found[row, _W1]
    return (before * found[row, _U0] + after * found[row, _U1]) / (before + after)


@borrowing
def _sweep(
    walls: Records,
    beams: Records,
    parent: int,
    size: int,
    z: float,
    reach: float,
    found: Float64,
    order: Int64,
    rays: Float64,
    child_of: Int64,
) -> int:
    """Raise each ray's horizon wall by wall, and add or widen a beam for each that shows."""
    beam, steps = beams[parent], max(math.ceil(2 * reach / _STEP), 1)
    step, ceiling = 2 * reach / steps, beam["ceiling"]
    for k in range(steps + 1):
        rays[k, 0], rays[k, 1] = beam["floor"], math.inf  # its horizon, and the w of what forms it
        rays[k, 2] = 1 / math.sqrt(1 + (k * step - reach) ** 2)
    for row in order:
        index = int(found[row, _WALL])
        begin, end = (found[row, _T0] + reach) / step, (found[row, _T1] + reach) / step
        w0, rise = found[row, _W0], walls[index]["high"] - z
        change = (found[row, _W1] - w0) / max(end - begin, 1e-12)
        first, last, floor = steps + 1, -1, math.inf
        for k in range(max(int(begin), 0), min(int(end) + 1, steps) + 1):
            w = w0 + change * (min(max(k, begin), end) - begin)
            horizon, inverse = rays[k, 0] if w <= rays[k, 1] else beam["floor"], w * rays[k, 2]
            if min(rise * inverse, ceiling - 2 * z * inverse) + _SLACK > horizon:
                first, last, floor = min(first, k), k, min(floor, horizon)
            if rise * inverse > rays[k, 0] and begin - 1e-6 <= k <= end + 1e-6:
                rays[k, 0], rays[k, 1] = rise * inverse, w
        if last < 0:
            continue

        if beams[child_of[index]]["parent"] != parent:
            child_of[index], child = size, beams[size]
            child["parent"], child["edge"], child["level"] = parent, index, beam["level"] + 1
            child["first"], child["last"] = math.inf, -math.inf
            child["floor"], child["ceiling"] = math.inf, 0.0
            size += 1
        child = beams[child_of[index]]
        one = _place(found, row, (first - 1) * step - reach)
        other = _place(found, row, (last + 1) * step - reach)
        child["first"], child["last"] = (
            min(child["first"], one, other),
            max(child["last"], one, other),
        )
        child["floor"] = min(child["floor"], floor - _SLACK)
        child["ceiling"] = max(child["ceiling"], min(ceiling, (rise + 2 * z) * found[row, _NEAR]))
    return size


@inline
def _towards(wall: Records, beam: Records, place: float) -> tuple[float, float]:
    east = wall["x"] + place * wall["dx"] - beam["x"]
    north = wall["y"] + place * wall["dy"] - beam["y"]
    inverse = 1 / math.sqrt(east * east + north * north)
    return east * inverse, north * inverse


@inline
def _fan(wall: Records, beam: Records, piece: int) -> Vector:
    """A direction and a tangent for each right angle of a beam, or less. The rest have none."""
    if not beam["level"]:
        return (1.0, 0.0, -1.0, 0.0)[piece], (0.0, 1.0, 0.0, -1.0)[piece], 1.0
    one, other = _towards(wall, beam, beam["first"]), _towards(wall, beam, beam["last"])
    wide = one[0] * other[0] + one[1] * other[1] < 0
    if piece > wide:
        return 0.0, 0.0, 0.0
    if wide:
        one, other = other if piece else one, (wall["dy"], -wall["dx"])
    span = math.sqrt((one[0] + other[0]) ** 2 + (one[1] + other[1]) ** 2)
    reach = math.sqrt((one[0] - other[0]) ** 2 + (one[1] - other[1]) ** 2) / span
    return (one[0] + other[0]) / span, (one[1] + other[1]) / span, reach + 1e-9


@inline
def _reflect(wall: Records, beam: Records, child: Records) -> None:
    ahead = (beam["x"] - wall["x"]) * wall["dy"] - (beam["y"] - wall["y"]) * wall["dx"]
    child["reflects"] = ahead > 1e-9
    child["x"], child["y"] = beam["x"] - 2 * ahead * wall["dy"], beam["y"] + 2 * ahead * wall["dx"]
    foot = (beam["x"] - wall["x"]) * wall["dx"] + (beam["y"] - wall["y"]) * wall["dy"]
    aside = max(abs(child["first"] - foot), abs(child["last"] - foot))
    cosine = 0.8 * abs(ahead) / math.sqrt(ahead * ahead + aside * aside)  # with a steep ray's tilt
    root = math.sqrt(wall["eta"].real - wall["eta"].imag - 1 + cosine * cosine)
    child["gain"] = beam["gain"] * (root - cosine) / (root + cosine)


@kernel
def grow_beams(
    walls: Records,
    boxes: Records,
    outlines: Float32,
    corners: Int64,
    source: Vector,
    depth: int,
    beams: Records,
) -> tuple[Records, int]:
    """The beams to `depth` walls, level by level, in `beams` or a larger table; and their count.

    `corners` (entry, 2) holds a vertical edge, and 1 if it is at the wall's far end. `outlines` has
    the x and y of the walls' two ends and their tops, each with `LANES` more numbers after it.
    """
    found, order = np.empty((walls.size, _COLUMNS)), np.empty(walls.size, np.int64)
    rays, child_of = np.empty((_MOST_RAYS, 3)), np.zeros(walls.size + len(corners), np.int64)
    rooms = scratch(LANES)
    root, size, parent = beams[0], 1, -1
    root["parent"], root["edge"], root["level"], root["reflects"] = -1, 0, 0, 1
    root["x"] = source[0]
    root["y"] = source[1]
    root["floor"] = -1e9
    root["ceiling"] = 1e9
    root["gain"] = 1.0
    while walls.size and parent + 1 < size:
        parent += 1
        if not beams[parent]["reflects"] or beams[parent]["level"] >= depth:
            continue
        if size + child_of.size > beams.size:
            beams = with_room(beams, size + child_of.size)
        beam, oldest = beams[parent], size
        wall, front = walls[beam["edge"]], (0.0, 0.0, 1.0)
        if beam["level"]:
            front = wall["dy"], -wall["dx"], wall["y"] * wall["dx"] - wall["x"] * wall["dy"] - 1e-6
        for piece in range(4):
            axis = _fan(wall, beam, piece)
            if not axis[2]:
                break
            count = _gather(
                walls, boxes, outlines, rooms, beam, source[2], axis, front, found, order
            )
            _nearest_first(found, count, order)
            size = _sweep(
                walls, beams, parent, size, source[2], axis[2], found, order[:count], rays, child_of
            )

        for index in range(oldest, size):
            child = beams[index]
            wall = walls[child["edge"]]
            _reflect(wall, beam, child)
            for entry in range(wall["first_corner"], wall["last_corner"] * child["reflects"]):
                edge, at_end = corners[entry, 0], corners[entry, 1]
                if (wall["length"] - child["last"] if at_end else child["first"]) > 1e-6:
                    continue
                if child_of[edge] >= oldest:
                    known = beams[child_of[edge]]
                    known["floor"] = min(known["floor"], child["floor"])
                    continue
                child_of[edge], beams[size] = size, child
                beams[size]["edge"], beams[size]["reflects"] = edge, 0
                size += 1
    return beams, size
