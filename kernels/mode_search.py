"""The search over modes: seeds from the atlas, then best-first through single changes of mode."""

import math

import numpy as np

from skyfix.kernels.arrays import Float64, Int64, Records
from skyfix.kernels.atlas import Atlas, best_cells, cell_modes
from skyfix.kernels.descent import Fit, separation
from skyfix.kernels.earth import Vector, ground_range
from skyfix.kernels.hypotheses import Prior, fit_of, misfit_cost, predict_changes, roughened, weigh
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.link_modes import E_BOOST, E_HEIGHT_M, MODES, mode_odds
from skyfix.kernels.links import place
from skyfix.kernels.starts import THIN, closed_form, mirror_image
from skyfix.kernels.verdict import WIDEST_SIGMA_M, far_apart

__all__ = ["add_rough", "search_modes"]

_SEEDS = 12
_TRY_WITHIN = 12.0  # of the best score: a change predicted to be worse is not fitted
_EXPAND_WITHIN = 16.0
_GUIDING = 4.0

# One set of delays in five is taken to be rough: off by tens of kilometres on every link, as
# correlation peaks are when echoes blur them. The HF paper's Table 5 has 20 to 42 km.
_ROUGH_M = 25e3
_ROUGH_COST = 2 * math.log(4)


@inline
def _leads_to(fit: Fit, point: Vector, within: float) -> bool:
    """Whether a point is in a fit's basin. A fit that stalled on a saddle has no width to trust."""
    if not far_apart(fit.point, point):
        return separation(fit, point) < within
    return separation(fit, point) < 1 and fit.covariance[0] + fit.covariance[2] < WIDEST_SIGMA_M**2


@kernel
def _add(
    links: Records,
    prior: Prior,
    atlas: Atlas,
    start: Vector,
    height_m: float,
    odds: Float64,
    entries: Records,
    modes: Int64,
    count: int,
) -> int:
    """Weigh the modes in row `count`, and keep them unless they repeat a row. Gives the count."""
    digest = 0
    for i in range(links.size):
        digest = (digest * 7 + int(modes[count, i])) % (2**59 - 55)
    entry = entries[count]
    entry["digest"] = digest
    # A start near an earlier fit of these modes would only descend to it.
    for known in range(count):
        if entries[known]["digest"] == digest and _leads_to(fit_of(entries[known]), start, 100):
            return count
    weigh(links, modes[count], prior, atlas, start, height_m, odds, entry)
    if entry["score"] == math.inf:
        return count
    for known in range(count):
        fit = fit_of(entries[known])
        if entries[known]["digest"] == digest and _leads_to(fit, fit_of(entry).point, 1):
            return count
    return count + 1


@kernel
def search_modes(links: Records, prior: Prior, atlas: Atlas, entries: Records, modes: Int64) -> int:
    """Fill `entries` and their `modes` (entry, link) with distinct hypotheses. Gives the count."""
    # Under a certain scale, a near miss scores as badly as any other, and leads nowhere.
    certainty = prior.certainty
    prior = Prior(prior.sky, min(certainty, _GUIDING), prior.weights)
    odds, changes = np.empty(MODES), np.empty((links.size, MODES + 1))
    cells, height_m, count = np.empty(_SEEDS, np.int64), prior.sky.height_m, 0
    for mirror_m, e_boost in ((height_m, 1.0), (E_HEIGHT_M, E_BOOST)):
        for start in closed_form(links, mirror_m)[:2]:
            if math.isfinite(start[0]):
                for i in range(links.size):
                    range_m, _ = ground_range(start, place(links[i]))
                    mode_odds(range_m, prior.weights[links[i]["station"]], e_boost, odds)
                    modes[count, i] = odds.argmax()
                count = _add(links, prior, atlas, start, height_m, odds, entries, modes, count)
    for cell in cells[: best_cells(atlas, links, cells)]:
        cell_modes(atlas, links, cell, modes[count])
        start = (atlas.points[cell, 0], atlas.points[cell, 1], atlas.points[cell, 2])
        count = _add(links, prior, atlas, start, height_m, odds, entries, modes, count)
    room = 3 * entries.size // 4  # the rest is for `add_rough`
    while count < room:
        best = lowest = math.inf
        parent = 0
        for index in range(count):
            best = min(best, entries[index]["score"])
            if not entries[index]["expanded"] and entries[index]["score"] < lowest:
                parent, lowest = index, entries[index]["score"]
        if not lowest < best + _EXPAND_WITHIN:
            break
        entries[parent]["expanded"] = True
        predict_changes(links, modes[parent], prior, entries[parent], changes)
        fit = fit_of(entries[parent])
        while count < room:
            link, mode = divmod(changes.argmin(), MODES + 1)
            if not changes[link, mode] < best + _TRY_WITHIN:
                break
            changes[link, mode] = math.inf
            for i in range(links.size):
                modes[count, i] = mode if i == link else modes[parent, i]
            count = _add(links, prior, atlas, fit.point, fit.height_m, odds, entries, modes, count)
            best = min(best, entries[count - 1]["score"])
    if count and not closed_form(links, height_m)[2] > THIN:
        best = entries[:count]["score"].min()
        for parent in range(count):
            if entries[parent]["score"] < best + _TRY_WITHIN and count < entries.size:
                fit = fit_of(entries[parent])
                for i in range(links.size):
                    modes[count, i] = modes[parent, i]
                start = mirror_image(links, fit.point)
                count = _add(links, prior, atlas, start, fit.height_m, odds, entries, modes, count)

    for index in range(count):
        misfit, freedom = entries[index]["misfit"], entries[index]["freedom"]
        guided = misfit_cost(misfit, freedom, prior.certainty)
        entries[index]["score"] += misfit_cost(misfit, freedom, certainty) - guided
    return count


@kernel
def add_rough(
    links: Records, prior: Prior, atlas: Atlas, entries: Records, modes: Int64, count: int
) -> int:
    """Weigh the plausible hypotheses that fit badly again, as rough delays. Gives the new count."""
    odds, rough, best = np.empty(MODES), roughened(prior, _ROUGH_M), math.inf
    for index in range(count):
        best = min(best, entries[index]["score"])
    for index in range(count):
        entry = entries[index]
        promising = (
            entry["score"] < best + _EXPAND_WITHIN and entry["misfit"] > 3 * entry["freedom"] + 2
        )
        if promising and count < entries.size:
            for i in range(links.size):
                modes[count, i] = modes[index, i]
            fit = fit_of(entry)
            weigh(links, modes[count], rough, atlas, fit.point, fit.height_m, odds, entries[count])
            entries[count]["score"] += _ROUGH_COST
            count += entries[count]["score"] < math.inf
    return count
