"""The coarse, global stage of the skywave search: a grid round the network, scored at once.

Cells are fine inside the network and widen with distance, where delays change more slowly.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skyfix.kernels.arrays import Float32, Float64, Int64, Records, scratch
from skyfix.kernels.earth import MEAN_RADIUS_M, Vector, along, dot, ground_range, local_axes
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, larger, load, smaller, splat, store, total
from skyfix.kernels.link_modes import MODES, OUTLIER, mode_costs, mode_path
from skyfix.kernels.links import group_end

__all__ = ["Atlas", "best_cells", "cell_modes", "draw_atlas", "remoteness_cost"]

_SIDE = 80
_CELLS = _SIDE * _SIDE
_REACH = 1.6  # radians from the centre to the middle of the grid's edge
_SIGMA_M = 50e3  # of a residual in a cell: its width, and the unknown height
_WORST = 16.0  # the cost of a link that no mode explains
_ANCHORS = 3


class Atlas(NamedTuple):
    """Tables are flat over (station, mode, cell); paths are in units of the cell's sigma."""

    middle: Vector
    radius: float  # of the network, in radians
    points: Float64
    paths: Float32
    costs: Float32
    live: NDArray[np.bool_]  # for each vector of cells: whether the mode reaches any of them
    likeliest: Float32  # (station, cell): the path of the most probable mode
    remoteness: Float32  # (cell)


@inline
def remoteness_cost(middle: Vector, radius: float, point: Vector) -> float:
    """The prior on position: level across the network, and falling as distance cubed outside.

    This is minus twice the log of its density per square metre.
    """
    spread = 1 + 2 * (1 - dot(middle, point)) / radius**2
    return 3 * math.log(spread) + 2 * math.log(2 * math.pi * (radius * MEAN_RADIUS_M) ** 2)


@kernel
def draw_atlas(
    stations: Float64, middle: Vector, radius: float, heights_m: Float64, weights: Float64
) -> Atlas:
    """Tabulate every mode of every link, given each link's F height and its modes' weights."""
    count = stations.shape[0]
    points, remoteness = np.empty((_CELLS, 3)), scratch(_CELLS)
    paths, costs = scratch(count * MODES * _CELLS), scratch(count * MODES * _CELLS)
    likeliest, cell_costs = scratch(count * _CELLS), np.empty(MODES)
    live = np.zeros(paths.size // LANES, np.bool_)
    east, north = local_axes(middle)
    warp = math.asinh(_REACH / (0.6 * radius)) * 2 / (_SIDE - 1)
    for cell in range(_CELLS):
        x = 0.6 * radius * math.sinh(warp * (cell % _SIDE - (_SIDE - 1) / 2))
        y = 0.6 * radius * math.sinh(warp * (cell // _SIDE - (_SIDE - 1) / 2))
        angle = math.hypot(x, y)
        point = along((0.0, 0.0, 0.0), middle, math.cos(angle))
        point = along(
            along(point, east, x * math.sin(angle) / angle), north, y * math.sin(angle) / angle
        )
        points[cell, 0], points[cell, 1], points[cell, 2] = point
        remoteness[cell] = 0.5 * remoteness_cost(middle, radius, point)  # wide cells hold more
        for i in range(count):
            range_m, _ = ground_range(point, (stations[i, 0], stations[i, 1], stations[i, 2]))
            mode_costs(range_m, weights[i], 1.0, cell_costs)
            for mode in range(MODES):
                place = (i * MODES + mode) * _CELLS + cell
                paths[place] = mode_path(mode, range_m, heights_m[i])[0] / _SIGMA_M
                costs[place] = min(cell_costs[mode], 1e9)
                live[place // LANES] |= cell_costs[mode] < _WORST
            likeliest[i * _CELLS + cell] = paths[(i * MODES + cell_costs.argmin()) * _CELLS + cell]
    return Atlas(middle, radius, points, paths, costs, live, likeliest, remoteness)


@inline
def _anchor(first: int, last: int, index: int) -> int:
    """A link that fixes its group's offset by taking its likeliest mode. One of three should."""
    return first + index * (last - first) // _ANCHORS


@kernel
def _score(atlas: Atlas, links: Records, scores: Float32) -> None:
    paths, costs, live, likeliest = atlas.paths, atlas.costs, atlas.live, atlas.likeliest
    for cell in range(0, _CELLS, LANES):
        store(scores, cell, load(atlas.remoteness, cell))
    first = 0
    while first < links.size:
        last = group_end(links, first)
        a = links[_anchor(first, last, 0)]
        b = links[_anchor(first, last, 1)]
        c = links[_anchor(first, last, 2)]
        origin_m = a["arrival"]
        for cell in range(0, _CELLS, LANES):
            offset_a = -load(likeliest, a["station"] * _CELLS + cell)
            offset_b = (b["arrival"] - origin_m) / _SIGMA_M - load(
                likeliest, b["station"] * _CELLS + cell
            )
            offset_c = (c["arrival"] - origin_m) / _SIGMA_M - load(
                likeliest, c["station"] * _CELLS + cell
            )
            sum_a = sum_b = sum_c = splat(0.0)
            for i in range(first, last):
                arrival = splat((links[i]["arrival"] - origin_m) * (1 / _SIGMA_M))
                left_a, left_b, left_c = arrival - offset_a, arrival - offset_b, arrival - offset_c
                cost_a = cost_b = cost_c = splat(_WORST)
                for mode in range(MODES):
                    place = (links[i]["station"] * MODES + mode) * _CELLS + cell
                    if not live[place // LANES]:
                        continue
                    path, cost = load(paths, place), load(costs, place)
                    cost_a = smaller((left_a - path) * (left_a - path) + cost, cost_a)
                    cost_b = smaller((left_b - path) * (left_b - path) + cost, cost_b)
                    cost_c = smaller((left_c - path) * (left_c - path) + cost, cost_c)
                sum_a, sum_b, sum_c = sum_a + cost_a, sum_b + cost_b, sum_c + cost_c
            store(scores, cell, load(scores, cell) + smaller(sum_a, smaller(sum_b, sum_c)))
        first = last


@kernel
def best_cells(atlas: Atlas, links: Records, cells: Int64) -> int:
    """Fill `cells` with the best local minima of the score, best first. Gives their count."""
    margin = _SIDE + LANES
    padded, lowest = scratch(_CELLS + 2 * margin), scratch(LANES)
    padded[:margin] = np.inf
    padded[-margin:] = np.inf
    scores = padded[margin:-margin]
    _score(atlas, links, scores)
    count = 0
    for first in range(0, _CELLS, LANES):
        around = splat(scores[cells[-1]] if count == cells.size else 1e30)  # the score to beat
        for step in (-_SIDE, -1, 1, _SIDE):
            around = smaller(load(padded, margin + first + step), around)
        if total(larger(around - load(scores, first), splat(0.0))) == 0:
            continue
        store(lowest, 0, around)
        for cell in range(first, first + LANES):
            if scores[cell] > lowest[cell - first]:
                continue
            place = count
            count = min(count + 1, cells.size)
            while place and scores[cells[place - 1]] > scores[cell]:
                if place < cells.size:
                    cells[place] = cells[place - 1]
                place -= 1
            if place < cells.size:
                cells[place] = cell
    return count


@inline
def _best_mode(atlas: Atlas, link: Records, cell: int, offset: float) -> tuple[int, float]:
    best, least = OUTLIER, _WORST
    for mode in range(MODES):
        place = (link["station"] * MODES + mode) * _CELLS + cell
        cost = (link["arrival"] / _SIGMA_M - offset - atlas.paths[place]) ** 2 + atlas.costs[place]
        if cost < least:
            best, least = mode, cost
    return best, least


@kernel
def cell_modes(atlas: Atlas, links: Records, cell: int, modes: Int64) -> None:
    """The modes that gave a cell its score."""
    first = 0
    while first < links.size:
        last, least = group_end(links, first), math.inf
        for index in range(_ANCHORS):
            anchor = links[_anchor(first, last, index)]
            offset = (
                anchor["arrival"] / _SIGMA_M - atlas.likeliest[anchor["station"] * _CELLS + cell]
            )
            cost = 0.0
            for i in range(first, last):
                cost += _best_mode(atlas, links[i], cell, offset)[1]
            if cost < least:
                least = cost
                for i in range(first, last):
                    modes[i] = _best_mode(atlas, links[i], cell, offset)[0]
        first = last
