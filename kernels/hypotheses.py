"""Weighing hypotheses: a mode for each link, with the position that best fits those modes.

A hypothesis's score is minus twice the log of its posterior mass. Position, height and offsets are
integrated out by Laplace's method, and so is the scale of the errors when that is uncertain.
"""

import math
from typing import NamedTuple

import numpy as np

from skyfix.kernels.arrays import Float64, Int64, Records
from skyfix.kernels.atlas import Atlas, remoteness_cost
from skyfix.kernels.descent import Fit, descend
from skyfix.kernels.earth import MEAN_RADIUS_M, Vector, dot
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.link_modes import (
    E_BOOST,
    E_DAY_COST,
    MODES,
    OUTLIER,
    OUTLIER_COST,
    E,
    mode_costs,
    mode_odds,
    mode_path,
    set_mode,
)
from skyfix.kernels.links import (
    Normal,
    Sky,
    link_variance,
    normal_equations,
    reweighted,
    solve_step,
)

__all__ = ["HYPOTHESIS", "Prior", "fit_of", "misfit_cost", "predict_changes", "roughened", "weigh"]

HYPOTHESIS = np.dtype(
    [
        ("score", np.float64),
        ("misfit", np.float64),  # chi-square
        ("freedom", np.int64),
        ("point", np.float64, 3),
        ("height", np.float64),
        ("covariance", np.float64, 3),
        ("iterations", np.int64),
        ("rough", np.float64),  # the `rough_m` of its sky
        ("e_boost", np.float64),  # on the odds of the E layer
        ("digest", np.int64),  # of its modes
        ("expanded", np.bool_),
    ],
    align=True,
)


class Prior(NamedTuple):
    sky: Sky
    certainty: float  # degrees of freedom behind the errors' scale, as in Student's t
    weights: Float64  # (station, mode)


@inline
def roughened(prior: Prior, rough_m: float) -> Prior:
    """The prior for rough delays, if `rough_m` is not 0: all is four times less certain."""
    sky = Sky(prior.sky.height_m, prior.sky.precision, prior.sky.scatter_m, rough_m)
    return Prior(reweighted(sky, 1 / 16 if rough_m else 1.0), prior.certainty, prior.weights)


@inline
def fit_of(entry: Records) -> Fit:
    point, covariance = entry["point"], entry["covariance"]
    return Fit(
        entry["score"],
        (point[0], point[1], point[2]),
        entry["height"],
        (covariance[0], covariance[1], covariance[2]),
        entry["iterations"],
    )


@inline
def misfit_cost(misfit: float, freedom: int, certainty: float) -> float:
    """Chi-square's part in the score: it tends to chi-square itself as the scale gets certain."""
    half = 0.5 * certainty
    scale = freedom * math.log(half) - 2 * (math.lgamma(half + 0.5 * freedom) - math.lgamma(half))
    return (certainty + freedom) * math.log1p(misfit / certainty) + scale


@inline
def _group_weight(links: Records, group: int) -> float:
    weight = 0.0
    for i in range(links.size):
        weight += links[i]["weight"] if links[i]["group"] == group else 0.0
    return weight


@kernel
def weigh(
    links: Records,
    modes: Int64,
    prior: Prior,
    atlas: Atlas,
    start: Vector,
    height_m: float,
    odds: Float64,
    entry: Records,
) -> None:
    """Fit these modes from a start, and score them; infinitely if they fail. `odds` is scratch."""
    entry["score"], entry["expanded"], entry["rough"] = math.inf, False, prior.sky.rough_m
    freedom, score, used = -2, 0.0, 0
    for i in range(links.size):
        set_mode(links[i], modes[i])
        used += modes[i] != OUTLIER
        if i + 1 == links.size or links[i + 1]["group"] != links[i]["group"]:
            if not used:
                return
            freedom, used = freedom + used - 1, 0
    if freedom < 0:
        return
    fit = descend(links, prior.sky, start, height_m, 1e-2)
    if fit.cost == math.inf:
        return
    height_information = e_day = 0.0
    for i in range(links.size):
        link = links[i]
        if i == 0 or link["group"] != links[i - 1]["group"]:
            score += math.log(_group_weight(links, link["group"]))
        if modes[i] == OUTLIER:
            score += OUTLIER_COST
            continue
        total = mode_odds(link["range"], prior.weights[link["station"]], 1.0, odds)
        if odds[modes[i]] == 0:
            return
        score -= math.log((odds[modes[i]] / total) ** 2 * link["weight"])
        boosted = (1 + (E_BOOST - 1) * odds[E] / total) / (E_BOOST if modes[i] == E else 1)
        e_day += 2 * math.log(boosted)
        height_information += link["weight"] * link["up"] ** 2
    entry["e_boost"] = E_BOOST if e_day + E_DAY_COST < 0 else 1.0
    score += min(e_day + E_DAY_COST, 0.0)
    ee, en, nn = fit.covariance
    # The position's prior times the fit's area, of which only what lies under the prior counts.
    extent = MEAN_RADIUS_M**2 * (0.5 * atlas.radius**2 + 1 - dot(atlas.middle, fit.point))
    area = (ee * nn - en * en) / (1 + (ee + nn) / extent + (ee * nn - en * en) / extent**2)
    score += remoteness_cost(atlas.middle, atlas.radius, fit.point) - math.log(
        4 * math.pi**2 * area
    )
    score += math.log1p(height_information / prior.sky.precision)
    score += misfit_cost(fit.cost, freedom, prior.certainty)
    entry["score"] = score if math.isfinite(score) else math.inf
    entry["misfit"], entry["freedom"] = fit.cost, freedom
    entry["height"], entry["iterations"] = fit.height_m, fit.iterations
    for axis in range(3):
        entry["point"][axis], entry["covariance"][axis] = fit.point[axis], fit.covariance[axis]


@inline
def _leverage(normal: Normal, precision: float, link: Records) -> float:
    """The variance of the fit's own prediction for a link, but for its group's offset."""
    slope = (link["east"], link["north"], link["up"])
    _, ee, en, nn, eu, nu, uu, _, _, _ = normal
    pulled = Normal(0.0, ee, en, nn, eu, nu, uu, slope[0], slope[1], slope[2])
    return dot(slope, solve_step(pulled, precision, 0.0)[0])


@kernel
def predict_changes(
    links: Records, modes: Int64, prior: Prior, entry: Records, scores: Float64
) -> None:
    """Predict the score (link, mode) of changing any one link's mode, from the fit without it."""
    fit, freedom, sky = fit_of(entry), entry["freedom"], prior.sky
    for i in range(links.size):
        set_mode(links[i], modes[i])
    normal = normal_equations(links, fit.point, fit.height_m, sky)
    others = entry["score"] - misfit_cost(entry["misfit"], freedom, prior.certainty)
    for i in range(links.size):
        link, row = links[i], scores[i]
        weight, height_m = link["weight"], fit.height_m + link["lift"]
        variance = _leverage(normal, sky.precision, link) + 1 / _group_weight(links, link["group"])
        share = max(1 - weight * variance, 1e-9)  # of the link's error that shows as its residual
        surprise, variance = link["residual"] / share, variance / share
        misfit = max(entry["misfit"] - weight * link["residual"] * surprise, 0.0)
        arrival_m = surprise + mode_path(modes[i], link["range"], height_m)[0]
        mode_costs(link["range"], prior.weights[link["station"]], entry["e_boost"], row)
        if modes[i] == OUTLIER:
            without, left = others - OUTLIER_COST, freedom
        else:
            without, left = others - row[modes[i]] - math.log(variance + 1 / weight), freedom - 1
        base = without + misfit_cost(0.0, left + 1, prior.certainty)
        for mode in range(MODES):
            if row[mode] < math.inf:
                path_m, _, by_height = mode_path(mode, link["range"], height_m)
                spread = variance + link_variance(link["variance"], sky, by_height)
                changed = misfit + (arrival_m - path_m) ** 2 / spread
                row[mode] += base + math.log(spread)
                row[mode] += (prior.certainty + left + 1) * math.log1p(changed / prior.certainty)
        row[OUTLIER] = without + OUTLIER_COST + misfit_cost(misfit, left, prior.certainty)
        row[modes[i]] = math.inf
