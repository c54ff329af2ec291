"""From weighed hypotheses to one answer: a position, its covariance, and its best rival."""

import math

from skyfix.kernels.arrays import Int64, Records
from skyfix.kernels.descent import NO_FIT, Fit, descend, offset, separation, trust_delays
from skyfix.kernels.earth import along, dot
from skyfix.kernels.hypotheses import Prior, fit_of
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.link_modes import set_mode
from skyfix.kernels.links import reweighted
from skyfix.kernels.verdict import RIVAL, WIDEST_SIGMA_M, far_apart

__all__ = ["SURE", "conclude"]

SURE = 100.0
"""Degrees of freedom from which the errors' scale counts as known."""

_DISTINCT = 16.0  # squared sigmas between two solutions that are not one
_NEGLIGIBLE = 14.0  # above the best score: a thousandth of its probability


@inline
def _error_scale(prior: Prior, entry: Records) -> tuple[float, float]:
    """The factor on variances that a hypothesis's residuals suggest, and a widening for its doubt.

    The widening makes a Gaussian's 95 % ellipse that of Student's t.
    """
    certainty = prior.certainty + entry["freedom"]
    scale = (prior.certainty + entry["misfit"]) / certainty
    return scale, certainty * math.expm1(RIVAL / certainty) / RIVAL


@inline
def _scaled(fit: Fit, factor: float) -> Fit:
    covariance = along((0.0, 0.0, 0.0), fit.covariance, factor)
    return Fit(fit.cost, fit.point, fit.height_m, covariance, fit.iterations)


@inline
def _refit(links: Records, prior: Prior, entry: Records) -> Fit:
    """Fit a hypothesis again with its links' errors rescaled, but not the height's prior."""
    fit, sky = fit_of(entry), prior.sky
    scale, widening = _error_scale(prior, entry)
    if entry["rough"]:  # there the height is in as much doubt as the rest
        return _scaled(fit, scale * widening)
    fine = descend(links, reweighted(sky, scale), fit.point, fit.height_m, 1e-4)
    wide = descend(links, reweighted(sky, scale * widening), fit.point, fit.height_m, math.inf)
    if max(fine.cost, wide.cost) == math.inf:
        fine = wide = fit
    if prior.certainty < SURE and entry["freedom"] > 1:
        fine = trust_delays(links, entry["freedom"] - 1, sky, fine, 100.0)
    best = Fit(fit.cost, fine.point, fine.height_m, wide.covariance, fit.iterations)
    return _scaled(best, scale * widening)


@inline
def _most_central(entries: Records) -> int:
    """The hypothesis with the least expected distance to the truth.

    Several that agree on a place thus outweigh one that fits a little better somewhere else.
    """
    lowest = least = math.inf
    for entry in entries:
        lowest = min(lowest, entry["score"])
    chosen = 0
    for index in range(entries.size):
        here, risk = fit_of(entries[index]), 0.0
        if here.cost > lowest + RIVAL:
            continue
        for entry in entries:
            if entry["score"] < lowest + _NEGLIGIBLE:
                gap = along(here.point, fit_of(entry).point, -1.0)
                risk += math.exp(0.5 * (lowest - entry["score"])) * math.sqrt(dot(gap, gap))
        if risk < least:
            chosen, least = index, risk
    return chosen


@kernel
def conclude(links: Records, prior: Prior, entries: Records, modes: Int64) -> tuple[int, Fit, Fit]:
    """The chosen hypothesis's index, its fit, and the best fit that lies somewhere else.

    The covariance takes in the hypotheses near by. The links are left with the chosen modes.
    """
    chosen = _most_central(entries)
    for i in range(links.size):
        set_mode(links[i], modes[chosen, i])
    best, second = _refit(links, prior, entries[chosen]), NO_FIT
    mass, elsewhere, spread, least = 1.0, 0.0, best.covariance, math.inf
    for index in range(entries.size):
        if index == chosen or entries[index]["score"] > best.cost + _NEGLIGIBLE:
            continue
        scale, widening = _error_scale(prior, entries[index])
        fit = _scaled(fit_of(entries[index]), scale * widening)
        distinct = min(separation(best, fit.point), separation(fit, best.point)) > _DISTINCT
        distinct |= not fit.covariance[0] + fit.covariance[2] < WIDEST_SIGMA_M**2
        share = math.exp(0.5 * (best.cost - fit.cost))
        if distinct or far_apart(best.point, fit.point):
            # A rival outside the ellipse tells more than one that the ellipse takes in.
            cost = fit.cost + RIVAL * (not distinct)
            elsewhere += share
            if cost < least:
                second, least = fit, cost
        if distinct:
            continue
        share *= min(share / 0.05, 1.0)  # a lighter one, however wide, hardly moves a 95 % region
        east, north = offset(best.point, fit.point)
        mass += share
        spread = along(spread, fit.covariance, share)
        spread = along(spread, (east * east, east * north, north * north), share)
    if elsewhere:  # many unlikely rivals count as one likely one
        second = Fit(best.cost - 2 * math.log(elsewhere), second.point, 0.0, second.covariance, 0)
    merged = Fit(best.cost, best.point, best.height_m, spread, best.iterations)
    # Doubt about the modes widens a position, but does not take it away.
    own, whole = best.covariance[0] + best.covariance[2], spread[0] + spread[2]
    return (
        chosen,
        _scaled(merged, min(1 / mass, max(own, 0.99 * WIDEST_SIGMA_M**2) / whole)),
        second,
    )
