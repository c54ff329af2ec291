"""Each way in which one place sees an edge. A diffracted path joins two of them at one edge."""

import math

import numpy as np

from skyfix.kernels.arrays import Float32, Float64, Int64, Records
from skyfix.kernels.beams import with_room
from skyfix.kernels.earth import Vector, along, dot
from skyfix.kernels.elementary import conj
from skyfix.kernels.fields import angle_round, vector
from skyfix.kernels.jit import borrowing, inline, kernel
from skyfix.kernels.lanes import Lanes, join, larger, load, root, smaller, splat
from skyfix.kernels.routes import MOST_STOPS, NO_PLANE, STOP, put_stop, roofs_crossed, unfold
from skyfix.kernels.walls import surface_at

__all__ = ["COLUMNS", "MOST_ROOFS", "SIGHTING", "file_sightings", "most_gains", "sight_edges"]

SIGHTING = np.dtype(
    [
        ("foot", np.float64),  # where along the edge the source's image lies
        ("radius", np.float64),  # and how far from it
        ("first", np.float64),  # the part of the edge that may be seen
        ("last", np.float64),
        ("turn", np.complex128),  # exp(j angle / 2n), for the image's angle round the edge
        ("gain", np.float64),
        ("plane", np.float64),
        ("edge", np.int32),
        ("beam", np.int32),
        ("stops", np.int32),  # before the edge
    ],
    align=True,
)

COLUMNS = 8
"""Foot, radius, first, last, the turn's two parts, gain and sensor, laid out for lanes."""

MOST_ROOFS = 1024
_SAMPLE_M = 1.0  # along a roof edge, when roofs to bounce off are sought


@inline
def _sight(
    edge: Records, beam: Records, parent: Records, z: float, plane: float, out: Records
) -> bool:
    image = parent["x"], parent["y"], 2 * plane - z if plane >= 0 else z
    away = along(image, vector(edge["origin"]), -1.0)
    foot = dot(away, vector(edge["along"]))
    radius, angle = math.sqrt(max(dot(away, away) - foot * foot, 1e-12)), angle_round(edge, away)
    first, last = beam["first"], beam["last"]
    if edge["along"][2]:
        first = max(max(z + beam["floor"] * radius, plane) - edge["origin"][2], 0.0)
        last = min(parent["ceiling"] * radius - z - edge["origin"][2], edge["length"])
    if not (first < last and angle < math.pi * edge["wedge"]):
        return False
    out["foot"], out["radius"], out["first"], out["last"] = foot, radius, first, last
    angle /= 2 * edge["wedge"]
    out["turn"], out["gain"] = complex(math.cos(angle), math.sin(angle)), parent["gain"]
    out["plane"], out["edge"], out["beam"] = plane, beam["edge"], beam["parent"]
    out["stops"] = parent["level"] + (plane >= 0)
    return True


@borrowing
def _roofs_before(
    walls: Records,
    boxes: Records,
    edge: Records,
    beams: Records,
    index: int,
    source: Vector,
    under: float,
    below: float,
    route: Records,
    heights: Float64,
) -> int:
    """The roofs that a ray to some part of an edge passes over."""
    beam, count = beams[index], 0
    span = 0.0 if edge["along"][2] else beam["last"] - beam["first"]
    samples, stops = 1 + math.ceil(span / _SAMPLE_M), beam["level"] - 1
    for k in range(samples):
        place = beam["first"] + span * (k + 0.5) / samples
        target = along(vector(edge["origin"]), vector(edge["along"]), place)
        put_stop(route[0], source, 0, 0)
        put_stop(route[stops + 1], target, 0, 0)
        if unfold(walls, beams, beam["parent"], source[2], math.nan, target, route, stops, -1):
            count = roofs_crossed(walls, boxes, route, stops, under, below, heights, count)
    return count


@kernel
def sight_edges(
    walls: Records,
    boxes: Records,
    edges: Records,
    beams: Records,
    source: Vector,
    depth: int,
    limits: tuple[float, float],
    out: Records,
) -> tuple[Records, int]:
    """A source's sightings, in `out` or a larger table, and their count.

    `limits` are the lowest roof, and the greatest height of the paths' other ends.
    """
    route, heights, count = np.empty(MOST_STOPS + 2, STOP), np.empty(MOST_ROOFS), 0
    under = surface_at(walls, boxes, source[0], source[1])[0]
    for index in range(1, beams.size):
        beam = beams[index]
        edge, parent, planes = edges[beam["edge"]], beams[beam["parent"]], 0
        if count + MOST_ROOFS + 2 > out.size:
            out = with_room(out, count + MOST_ROOFS + 2)
        count += _sight(edge, beam, parent, source[2], NO_PLANE, out[count])
        if beam["level"] >= depth:
            continue
        count += _sight(edge, beam, parent, source[2], 0.0, out[count])
        # Only a roof edge can turn a rising ray down again.
        below = min(source[2], limits[1] if edge["along"][2] else edge["origin"][2])
        if below > limits[0]:
            planes = _roofs_before(
                walls, boxes, edge, beams, index, source, under, below, route, heights
            )
        for k in range(planes):
            count += _sight(edge, beam, parent, source[2], heights[k], out[count])
    return out, count


@kernel
def file_sightings(
    own: Records, sensor: int, places: Int64, out: Records, columns: Float32
) -> None:
    """Put one sensor's at the next free `places` for their edge and stops, and move those on."""
    size = columns.size // COLUMNS
    for each in own:
        key = MOST_STOPS * each["edge"] + each["stops"]
        place, turn = places[key], each["turn"]
        places[key], out[place] = place + 1, each
        span = each["foot"], each["radius"], each["first"], each["last"]
        for column, value in enumerate((*span, turn.real, turn.imag, each["gain"], float(sensor))):
            columns[column * size + place] = value


@inline
def _cotangent(z: Lanes) -> Lanes:
    return z.real / z.imag


@inline
def most_gains(
    mine: Records, columns: Float32, start: int, edge: Records, wavenumber: float
) -> Lanes:
    """Bounds on the gains of the paths that join one sighting to sixteen; negative for no path.

    `columns` holds the `COLUMNS` of those, one after another.
    """
    size = columns.size // COLUMNS
    foot, radius = load(columns, start), load(columns, size + start)
    inverse = 1.0 / (radius + mine["radius"])
    # Keller's law: unrolled about the edge, the path is straight.
    place = (radius * mine["foot"] + foot * mine["radius"]) * inverse
    first = larger(load(columns, 2 * size + start), splat(mine["first"]))
    last = smaller(load(columns, 3 * size + start), splat(mine["last"]))
    slope = (foot - mine["foot"]) * inverse
    reduced = radius * inverse * (mine["radius"] * wavenumber)
    secant = root(slope * slope + 1.0)
    turn = join(load(columns, 4 * size + start), load(columns, 5 * size + start))
    up, down = edge["half_turn"] * mine["turn"], edge["half_turn"] * mine["turn"].conjugate()
    a, b = _cotangent(conj(turn) * up), _cotangent(conj(turn) * down)
    c, d = _cotangent(turn * down), _cotangent(turn * up)
    # The cubes cover how far the transition functions are from 1.
    cubes = abs(a) * a * a + abs(b) * b * b + abs(c) * c * c + abs(d) * d * d
    terms = abs(a - b) + abs(c - d) + 1e-4 + cubes * secant * 0.25 / reduced
    share = smaller(terms / root(reduced * secant * (8 * math.pi * edge["wedge"] ** 2)), splat(1.5))
    gains = share * inverse * load(columns, 6 * size + start) * (mine["gain"] / (2 * wavenumber))
    return smaller(gains, (smaller(place - first, last - place) + 0.01) * 1e9)
