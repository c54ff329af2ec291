"""Least-squares fixes with one mode on every link: one hop off a common mirror, or ground wave."""

import math

import numpy as np

from skyfix.kernels.arrays import Float64, Int64, Records
from skyfix.kernels.descent import NO_FIT, Fit, descend, trust_delays
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.links import LINK, Sky, gather, normal_equations
from skyfix.kernels.starts import RING_STARTS, THIN, closed_form, ring_start
from skyfix.kernels.status import Status
from skyfix.kernels.verdict import impossible, misfit_limit, rank, record, within_range

__all__ = ["fix_single_mode"]

_TOLERANCE = 1e-4
_ECHO_M = 1.5e6


@inline
def _search(links: Records, delays: int, sky: Sky) -> tuple[Fit, Fit, bool]:
    """The two best fits, and whether the links hold the residuals of the best."""
    first, other, roundness = closed_form(links, sky.height_m * links[0]["hops"])
    doubtful = delays < 3 or delays + 1 < links.size or not roundness > THIN
    best = second = NO_FIT
    current = False
    for index in range(-2, RING_STARTS):
        if index == 0 and not doubtful and best.cost <= misfit_limit(delays - 2):
            break
        start = first if index == -2 else other if index == -1 else ring_start(links, index)
        if math.isfinite(start[0]):
            fit = descend(links, sky, start, sky.height_m, _TOLERANCE)
            current = fit.cost < best.cost and within_range(links)
            if within_range(links):
                best, second = rank(best, second, fit)
    return best, second, current


@kernel
def fix_single_mode(
    stations: Float64,
    arrivals_m: Float64,
    variances_m2: Float64,
    groups: Int64,
    hops: int,
    sky: Sky,
    unknowns: int,
    errors_assumed: bool,
    fixes: Records,
    residuals_m: Float64,
    modes: Int64,
) -> None:
    """Solve each row of (row, station). The outputs must start as NaN.

    `unknowns` is 3 if the height has no prior to speak of, else 2. With `errors_assumed`, the
    variances are only a guess, and delays that fit far better may overrule the prior.
    """
    every_link = np.empty(stations.shape[0], LINK)
    for row in range(fixes.size):
        count, delays = gather(
            stations, arrivals_m[row], variances_m2[row], groups[row], every_link
        )
        links, fix = every_link[:count], fixes[row]
        if delays < unknowns:
            fix["status"] = Status.TOO_FEW_DELAYS.value
            continue
        for i in range(count):
            links[i]["hops"] = hops
        best, second, current = _search(links, delays, sky)
        poor = best.cost > misfit_limit(delays - unknowns)
        # With delays to spare, one that an echo has lengthened shows as a poor fit instead.
        slack_m = _ECHO_M if delays > unknowns else 0.0
        if (poor or delays == unknowns) and impossible(links, slack_m):
            fix["status"] = Status.IMPOSSIBLE_DELAY.value
            continue
        if errors_assumed and hops and delays > 3 and not poor:
            best, current = trust_delays(links, delays - 3, sky, best, 10.0), False
        if record(best, second, poor, best.cost / max(delays - unknowns, 1) if poor else 1.0, fix):
            if not current:
                normal_equations(links, best.point, best.height_m, sky)
            for i in range(count):
                residuals_m[row, links[i]["station"]] = links[i]["residual"]
                modes[row, links[i]["station"]] = hops
