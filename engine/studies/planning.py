"""Choosing receivers' sites: those with the least mean bound on the error over a region."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from skyfix.channel.skypath import first_component
from skyfix.checks import as_count, as_number, as_positions, as_times, numeric
from skyfix.errors import InputError
from skyfix.geodesy import LIGHT_M_S, mirror_paths, path_length_m
from skyfix.io.files import total_memory
from skyfix.ionosphere import Ionosphere, trace_link
from skyfix.kernels.arrays import Float64, Int64
from skyfix.parallel import run_chunks
from skyfix.solvers import Skywave
from skyfix.studies.information import link_information, rms_bound_m
from skyfix.studies.study import Grid

__all__ = ["WORST_M", "Conditions", "Plan", "Sites", "mean_bound_m", "open_sites", "plan_network"]

Sites = Mapping[str, tuple[float, float]]

WORST_M = 300e3
"""A point that cannot be located counts as this far off."""

_LONGEST_HOP_M = 3400e3
_STARTS = 24
_EXHAUSTIVE = 2e7  # sets times points
_CELLS = 200_000  # scored at once
_MOST_SITES, _OPEN_SITES = 10_000, 15


@dataclass(frozen=True, kw_only=True, eq=False)
class Conditions:
    """The errors that a plan allows for, and the sky.

    With `times` and `carriers_hz`, every combination of them is traced through the median
    `ionosphere`, and a site counts only where it hears a mode within `loss_db`. Without, every link
    takes the fewest hops off a mirror at 300 km.
    """

    sigma_s: float = 7e-6
    scatter_m: float = 11e3
    times: object = None
    carriers_hz: ArrayLike | None = None
    ionosphere: Ionosphere | None = None
    loss_db: float = 150.0

    def __post_init__(self) -> None:
        as_number("sigma_s", self.sigma_s, above=0, maximum=0.1)
        as_number("scatter_m", self.scatter_m, minimum=0, maximum=200e3)
        as_number("loss_db", self.loss_db, minimum=0)
        if (self.times is None) != (self.carriers_hz is None):
            raise InputError("a plan over the ionosphere needs both times and carriers")

    @property
    def skies(self) -> list[tuple[np.datetime64, float]]:
        if self.carriers_hz is None:
            return []
        return list(
            itertools.product(
                as_times("times", self.times).flat, numeric("carriers_hz", self.carriers_hz).flat
            )
        )

    def terms(self, points_deg: Float64, sites_deg: Float64) -> Float64:
        """Each link's information, (term, site, sky and point)."""
        ends_deg = (points_deg, sites_deg[:, np.newaxis])
        errors = (self.sigma_s * LIGHT_M_S, self.scatter_m)
        if (
            size := 160 * len(points_deg) * len(sites_deg) * (len(self.skies) + 10)
        ) > 0.5 * total_memory():
            raise InputError(
                f"this plan would take {size / 1e9:,.0f} GB of memory; use fewer points, "
                "sites or hours"
            )
        if not self.skies:
            ranges_m = path_length_m(*ends_deg)
            hops = np.maximum(np.ceil(ranges_m / _LONGEST_HOP_M), 1).astype(np.int64)
            elevations_deg = np.degrees(
                np.arccos(mirror_paths(ranges_m, hops, 300e3)[1].clip(0, 1))
            )
            return link_information(*ends_deg, hops, elevations_deg, *errors)
        parts = []
        for time, carrier_hz in self.skies:
            modes = trace_link(
                *ends_deg, time=time, carrier_hz=carrier_hz, ionosphere=self.ionosphere, max_modes=6
            )
            count, angles_deg, power_db = (
                np.take_along_axis(each, first_component(modes), axis=-1)[..., 0]
                for each in (modes.hops, modes.elevation_deg, modes.power_db)
            )
            parts.append(
                link_information(*ends_deg, count * (power_db > -self.loss_db), angles_deg, *errors)
            )
        return np.concatenate(parts, axis=-1)


@dataclass(frozen=True)
class Plan:
    """The chosen sites, in the candidates' order, and the mean bound with them.

    `before` is the existing network if that can locate at all, and else that with the first
    candidates. `exhaustive` says that every set was tried. `blind_share` is how much of
    the region the chosen network cannot locate.
    """

    chosen: dict[str, tuple[float, float]]
    mean_m: float
    before: dict[str, tuple[float, float]]
    before_mean_m: float
    exhaustive: bool
    blind_share: float


def open_sites(region: Grid) -> dict[str, tuple[float, float]]:
    """Places to try when any will do: a grid over the region, and ten degrees about it."""
    around = (
        np.add(region.lat_deg, (-10, 10)).clip(-85, 85),
        np.add(region.lon_deg, (-10, 10)).clip(-360, 360),
    )
    places = (
        Grid(lat_deg=tuple(around[0]), lon_deg=tuple(around[1]), count=_OPEN_SITES)
        .points_deg()
        .round(1)
    )
    return {
        f"{abs(lat):g}{'NS'[lat < 0]} {abs(lon):g}{'EW'[lon < 0]}": (lat, lon)
        for lat, lon in places.tolist()
    }


def _capped_m(sums: Float64) -> Float64:
    return np.minimum(rms_bound_m(sums, Skywave.height_sigma_m), WORST_M)


def mean_bound_m(sites: Sites, points_deg: Float64, conditions: Conditions) -> Float64:
    """A network's bound at each point, averaged over the skies."""
    sums = conditions.terms(points_deg, np.array(list(sites.values()), np.float64)).sum(axis=1)
    return _capped_m(sums).reshape(-1, len(points_deg)).mean(axis=0)


def _with_each(base: Float64, terms: Float64) -> Float64:
    """The score of a network with each site added in turn."""
    step = max(_CELLS // terms.shape[-1] // 10, 1)
    parts = (
        _capped_m(base[:, np.newaxis] + terms[:, i : i + step])
        for i in range(0, terms.shape[1], step)
    )
    return np.concatenate([part.mean(axis=-1) for part in parts])


def _every_set(fixed: Float64, terms: Float64, count: int) -> tuple[float, list[int]]:
    best: tuple[float, list[int]] = math.inf, []
    for rest in itertools.combinations(range(terms.shape[1] - 1), count - 1):
        first = max(rest, default=-1) + 1
        scores = _with_each(fixed + terms[:, list(rest)].sum(axis=1), terms[:, first:])
        best = min(best, (scores.min(), [*rest, first + int(scores.argmin())]))
    return best


def _exchanged(fixed: Float64, terms: Float64, chosen: Int64) -> tuple[float, list[int]]:
    """Put the best site in each place in turn, until none changes."""
    settled, score = 0, math.inf
    for place in itertools.cycle(range(len(chosen))):
        others = np.delete(chosen, place)
        scores = _with_each(fixed + terms[:, others].sum(axis=1), terms)
        scores[others] = math.inf
        settled = 1 if scores.min() < score * (1 - 1e-9) else settled + 1
        if settled == 1:
            score, chosen[place] = scores.min(), scores.argmin()
        if settled >= len(chosen):
            break
    return score, sorted(chosen.tolist())


def plan_network(
    candidates: Sites,
    points_deg: ArrayLike,
    *,
    choose: int,
    existing: Sites | None = None,
    conditions: Conditions | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> Plan:
    """Choose sites so that the Cramér-Rao bound, averaged over target points, is least.

    A small problem is searched whole. A large one is searched by exchanges, from random starts.

    Args:
        candidates, existing: Latitude and longitude by name. The existing sites are kept.
        points_deg: The target region, (..., 2), such as a `Grid`'s `points_deg()`.
        choose: How many candidates to add.
    """
    kept = dict(existing or {})
    offered = {
        name: position for name, position in candidates.items() if kept.get(name) != position
    }
    if clash := offered.keys() & kept.keys():
        raise InputError(
            f"{clash.pop()} is both a candidate and an existing site, at different positions"
        )
    as_count("the number of candidates", len(offered), minimum=1, maximum=_MOST_SITES)
    count = as_count("choose", choose, minimum=max(3 - len(kept), 1), maximum=len(offered))
    points = as_positions("points_deg", points_deg).reshape(-1, 2)
    if not len(points):
        raise InputError("points_deg is empty")
    every = (conditions or Conditions()).terms(
        points, as_positions("sites", [*kept.values(), *offered.values()])
    )
    fixed, terms = every[:, : len(kept)].sum(axis=1), every[:, len(kept) :]
    exhaustive = (
        count == 1 or math.comb(len(offered), count) * max(terms.shape[-1], 500) <= _EXHAUSTIVE
    )
    found = [_every_set(fixed, terms, count)] if exhaustive else []

    def search(starts: slice) -> None:
        start = np.random.default_rng([seed, starts.start]).choice(
            len(offered), count, replace=False
        )
        found.append(_exchanged(fixed, terms, start))

    run_chunks(search, _STARTS * (not exhaustive), chunk=1, workers=workers)
    (mean_m, best), sites = min(found), list(offered.items())
    if mean_m >= WORST_M:
        raise InputError(
            "no choice of sites can locate anything there: too few hear it, or they lie in a line"
        )
    first = count * (len(kept) < 3)
    before_m = _capped_m(fixed + terms[:, :first].sum(axis=1)).mean()
    return Plan(
        dict(sites[i] for i in best),
        float(mean_m),
        kept | dict(sites[:first]),
        float(before_m),
        exhaustive,
        float(np.mean(_capped_m(fixed + terms[:, list(best)].sum(axis=1)) >= WORST_M)),
    )
