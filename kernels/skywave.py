"""Skywave fixes whose links may each take a different mode."""

import numpy as np

from skyfix.kernels.arrays import Float64, Int64, Records
from skyfix.kernels.atlas import Atlas
from skyfix.kernels.descent import NO_FIT
from skyfix.kernels.hypotheses import HYPOTHESIS, Prior, roughened
from skyfix.kernels.jit import kernel
from skyfix.kernels.link_modes import WILD_COST
from skyfix.kernels.links import LINK, gather, normal_equations
from skyfix.kernels.mode_search import add_rough, search_modes
from skyfix.kernels.posterior import SURE, conclude
from skyfix.kernels.status import Status
from skyfix.kernels.verdict import impossible, misfit_limit, record

__all__ = ["fix_skywave"]

_MOST_EXCESS_M = 2.5e6  # of three hops over the ground wave


@kernel
def fix_skywave(
    stations: Float64,
    arrivals_m: Float64,
    variances_m2: Float64,
    groups: Int64,
    prior: Prior,
    lifts_m: Float64,
    atlas: Atlas,
    fixes: Records,
    residuals_m: Float64,
    modes_out: Int64,
) -> None:
    """Solve each row of (row, station). `lifts_m` is each link's height above the common one."""
    every_link = np.empty(stations.shape[0], LINK)
    entries = np.empty(128 + 4 * every_link.size, HYPOTHESIS)
    modes = np.empty((entries.size, every_link.size), np.int64)
    for row in range(fixes.size):
        count, delays = gather(
            stations, arrivals_m[row], variances_m2[row], groups[row], every_link
        )
        links, fix = every_link[:count], fixes[row]
        if delays < 2:
            fix["status"] = Status.TOO_FEW_DELAYS.value
            continue
        for i in range(count):
            links[i]["lift"] = lifts_m[links[i]["station"]]
        found = search_modes(links, prior, atlas, entries, modes)
        if prior.certainty < SURE:
            found = add_rough(links, prior, atlas, entries, modes, found)
        index, best, second, poor, inflation = 0, NO_FIT, NO_FIT, True, 1.0
        if found:
            index, best, second = conclude(links, prior, entries[:found], modes)
            freedom, misfit = entries[index]["freedom"], entries[index]["misfit"]
            # So many hypotheses can fit almost anything: they must beat "every delay is wrong".
            poor = delays > 2 and best.cost > delays * WILD_COST
            if prior.certainty >= SURE and misfit > misfit_limit(freedom):
                poor, inflation = True, misfit / max(freedom, 1)
        if poor and impossible(links, _MOST_EXCESS_M):
            fix["status"] = Status.IMPOSSIBLE_DELAY.value
        elif record(best, second, poor, inflation, fix):
            sky = roughened(prior, entries[index]["rough"]).sky
            normal_equations(links, best.point, best.height_m, sky)
            for i in range(count):
                residuals_m[row, links[i]["station"]] = links[i]["residual"]
                modes_out[row, links[i]["station"]] = modes[index, i]
