"""Solvers that take every link to follow the same mode."""

import math
from dataclasses import dataclass

import numpy as np

from skyfix.checks import as_number
from skyfix.geodesy import to_unit
from skyfix.kernels.links import Sky
from skyfix.kernels.single_mode import fix_single_mode
from skyfix.solvers.arrivals import Arrivals
from skyfix.solvers.fixes import Draft, Fixes

__all__ = ["GroundWave", "OneHop", "as_sky"]

_FIXED_SIGMA_M, _FREE_SIGMA_M = 1e-6, 1e12


def as_sky(height_m: float, height_sigma_m: float, scatter_m: float) -> Sky:
    """Check a prior on the mirror's height, and put it in the kernels' form."""
    if height_sigma_m != math.inf:
        as_number("height_sigma_m", height_sigma_m, minimum=0)
    return Sky(
        as_number("height_m", height_m, minimum=50e3, maximum=1000e3),
        float(min(max(height_sigma_m, _FIXED_SIGMA_M), _FREE_SIGMA_M)) ** -2,
        as_number("scatter_m", scatter_m, minimum=0, maximum=200e3),
        0.0,
    )


def _solve(arrivals: Arrivals, hops: int, sky: Sky, *, unknowns: int, adapt: bool) -> Fixes:
    draft = Draft.blank(arrivals)
    fix_single_mode(
        to_unit(arrivals.stations_deg),
        arrivals.arrivals_m,
        arrivals.variances_m2,
        arrivals.groups,
        hops,
        sky,
        unknowns,
        adapt,
        *draft,
    )
    if not hops:
        draft.records["height"] = np.nan
    return draft.fixes()


@dataclass(frozen=True, kw_only=True)
class OneHop:
    """One hop on every link, off a mirror whose height is fitted under a Gaussian prior.

    `height_sigma_m` may be 0, for a fixed height, or `math.inf`, for no prior. `scatter_m` is each
    link's own deviation from the common height.
    """

    height_m: float = 300e3
    height_sigma_m: float = 50e3
    scatter_m: float = 0.0

    def __post_init__(self) -> None:
        as_sky(self.height_m, self.height_sigma_m, self.scatter_m)

    def __call__(self, arrivals: Arrivals) -> Fixes:
        sky = as_sky(self.height_m, self.height_sigma_m, self.scatter_m)
        free = self.height_sigma_m == math.inf
        adapt = arrivals.errors_assumed and self.height_sigma_m > 0 and not (free or self.scatter_m)
        return _solve(arrivals, 1, sky, unknowns=3 if free else 2, adapt=adapt)


@dataclass(frozen=True)
class GroundWave:
    """Every link follows the geodesic at the speed of light."""

    def __call__(self, arrivals: Arrivals) -> Fixes:
        return _solve(arrivals, 0, as_sky(300e3, 0.0, 0.0), unknowns=2, adapt=False)
