"""A skywave fix, weighed against what its echoes and the ionosphere say.

Three accounts of the arrivals compete by their evidence: the mirror of the first fix, with echoes
that mean nothing; a mirror whose echoes are the next hop, and so give each link's height; and rays
through the ionosphere of that time and frequency. The last two are evaluated on a grid, from an
ensemble. So a world unlike the model keeps the first fix, and loses little.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtri

from skyfix.geodesy import FlatMap, from_unit, mirror_paths, path_length_m, to_unit
from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.link_modes import LinkMode
from skyfix.kernels.path_density import BINS, RANGES, grid_likelihood, tabulate
from skyfix.kernels.status import Status
from skyfix.solvers.arrivals import Arrivals
from skyfix.solvers.ensembles import Ensemble, members, mirror_ensemble, ray_ensemble
from skyfix.solvers.fixes import Fixes
from skyfix.solvers.mirror_fit import HEIGHT_SIGMA_M, USUAL_HEIGHT_M, log_evidence, modelled

__all__ = ["Posterior", "posterior_of", "refine"]

_ODDS_MIRROR, _ODDS_ECHOES, _ODDS_RAYS = 0.3, 0.1, 0.6
_PASSES = ((24, 31), (72, 33))  # members and cells a side: a wide search, and then a close one
_MIRROR_MEMBERS = 48
_SEARCH_M = (130e3, 700e3)  # the least and the most sigma of the wide search
_SIGMAS = 4.0  # to a grid's edge
_BIN_M, _BLUR_M = 5e3, 4e3
_WILD = 0.02  # the chance of a delay that is simply wrong
_GENERIC = 0.07  # the share of any ensemble that is a plain mirror, since models err
_ECHO_SPAN_M, _ECHO_SCATTER_M, _ECHO_AGREES_M = 1200e3, 14e3, 25e3
_HEIGHTS_M = np.arange(160e3, 460e3, 4e3)


class Posterior(NamedTuple):
    """Each cell's place and probability, (cell, cell, ...), under the best account."""

    points_deg: Float64
    probability: Float64
    log_evidence: float
    modes: Int64
    residuals_m: Float64


class _Spread(NamedTuple):
    """A Gaussian on the first fix's map: its mean, and its principal axes as columns."""

    mean_m: Float64
    axes_m: Float64

    @staticmethod
    def of(mean_m: Float64, covariance_m2: Float64, limits_m: tuple[float, float]) -> "_Spread":
        variances, directions = np.linalg.eigh(covariance_m2)
        return _Spread(mean_m, directions * np.sqrt(np.maximum(variances, 0)).clip(*limits_m))

    def at(self, sigmas: Float64) -> Float64:
        return self.mean_m + sigmas @ self.axes_m.T


def _moments(cells_m: Float64, probability: Float64) -> tuple[Float64, Float64]:
    mean_m = probability @ cells_m
    return mean_m, (cells_m - mean_m).T * probability @ (cells_m - mean_m)


def _unrelated(echo_m: Float64) -> Float64:
    """The likelihood of measured echoes that mean nothing. One that was not measured has 1."""
    return np.where(np.isnan(echo_m), 1.0, np.where(echo_m > 0, 0.7 / _ECHO_SPAN_M, 0.3))


def _echo_likelihood(expected_m: Float64, echo_m: Float64) -> Float64:
    """Each member's likelihood for each link's measured echo, over that of an unrelated one."""
    sigma_m = 12e3 + 0.03 * echo_m
    near = np.exp(-0.5 * ((expected_m - echo_m) / sigma_m) ** 2) / (
        sigma_m * math.sqrt(2 * math.pi)
    )
    heard = np.where(expected_m > 0, 0.7 * near + 0.15 / _ECHO_SPAN_M, 0.2 / _ECHO_SPAN_M)
    return np.where(
        np.isnan(echo_m),
        1.0,
        np.where(echo_m > 0, heard, np.where(expected_m > 0, 0.15, 0.8)) / _unrelated(echo_m),
    )


def _echo_heights_m(arrivals: Arrivals, fixes: Fixes, echo_m: Float64) -> Float64:
    """The mirror's height at which most echoes are the next hop; NaN if under half would be."""
    points_deg = np.nan_to_num(np.column_stack((fixes.lat_deg, fixes.lon_deg)))
    range_m = path_length_m(points_deg[:, np.newaxis], arrivals.stations_deg)[..., np.newaxis]
    hops = np.maximum(
        modelled(
            points_deg, arrivals.stations_deg, fixes.modes.astype(np.int64), fixes.height_m
        ).hops,
        1,
    )[..., np.newaxis]
    expected_m = (
        mirror_paths(range_m, hops + 1, _HEIGHTS_M)[0] - mirror_paths(range_m, hops, _HEIGHTS_M)[0]
    )
    votes = np.nansum(
        np.exp(-0.5 * ((expected_m - echo_m[..., np.newaxis]) / _ECHO_AGREES_M) ** 2), axis=1
    )
    enough = votes.max(axis=1) > 0.55 * np.maximum(np.isfinite(arrivals.arrivals_m).sum(axis=1), 5)
    return np.where(enough, _HEIGHTS_M[votes.argmax(axis=1)], np.nan)


def _with_generic(ensemble: Ensemble, generic: Ensemble) -> Ensemble:
    """A link that the model seldom lets through falls back on the mirror."""
    own = (
        ensemble.weight
        / np.maximum(ensemble.weight.sum(axis=0), 1e-300)
        * np.minimum(5 * np.mean(ensemble.weight > 0, axis=0), 1)
    )
    parts = (
        ensemble._replace(weight=own),
        generic._replace(weight=_GENERIC * generic.weight / generic.weight.sum(axis=0)),
    )
    return Ensemble.joined(parts)


def _weigh(
    row: Arrivals, ensemble: Ensemble, echo_m: Float64, range_m: Float64, reach_m: float
) -> tuple[Float64, Float64]:
    """Each cell's log likelihood, and each link's chance there of being simply wrong."""
    side, bin_m = math.isqrt(len(range_m)), max(_BIN_M, range_m.max() / 1500)
    # Densities are blurred by as much as the delays change from one cell to the next.
    steps_m = (range_m - range_m.mean(axis=1, keepdims=True)).reshape(side, side, -1)
    blur_m2 = (
        sum(np.mean(np.diff(steps_m, axis=axis) ** 2) for axis in (0, 1)) / 8
        + _BLUR_M**2
        + bin_m**2 / 4
    )
    low_m, high_m = range_m.min(axis=0), range_m.max(axis=0) + 1
    samples = np.nan_to_num(
        np.stack(
            (*ensemble[:3], ensemble.weight, _echo_likelihood(ensemble.echo_m, echo_m)), axis=-1
        )
    )
    floors = np.full(len(low_m), _WILD * bin_m / 2000e3)
    tables = [
        tabulate(
            np.linspace(low_m[i], high_m[i], RANGES),
            samples[:, i].copy(),
            reach_m,
            math.sqrt(blur_m2 + row.variances_m2[0, i]),
            bin_m,
            floors[i],
        )
        for i in range(len(low_m))
    ]
    lateness = np.clip((row.arrivals_m[0] - range_m) / bin_m, -1e3 * BINS, 1e3 * BINS)
    logs, wild = np.empty(len(range_m)), np.empty(range_m.shape)
    grid_likelihood(
        np.array(tables),
        (range_m - low_m) / (high_m - low_m) * (RANGES - 1),
        lateness,
        floors,
        logs,
        wild,
    )
    return logs - (len(low_m) - 1) * math.log(bin_m), wild


def _explain(
    row: Arrivals, ensemble: Ensemble, echo_m: Float64, point_deg: Float64, wild: Float64
) -> tuple[Int64, Float64]:
    """Each link's likeliest mode at a place, and its arrival less that mode's mean path."""
    range_m = path_length_m(point_deg, row.stations_deg)
    excess_m = np.nan_to_num(
        row.arrivals_m[0] - ensemble.path_m - ensemble.slope * (range_m - ensemble.range_m)
    )
    prior, sane = ensemble.weight * _echo_likelihood(ensemble.echo_m, echo_m), wild < 0.5
    times_m = np.quantile(excess_m[:, sane | ~sane.any()], np.linspace(0.02, 0.98, 40))[
        :, np.newaxis, np.newaxis
    ]
    fits = prior * np.exp(-0.5 * ((excess_m - times_m) / 20e3) ** 2) + 1e-6 * prior
    fits = fits[np.argmax(np.log(fits.sum(axis=1)) @ sane)]
    modes = np.argmax(
        [np.sum(fits * (ensemble.mode == mode), axis=0) for mode in range(LinkMode.OUTLIER)], axis=0
    )
    residuals_m = np.average(excess_m, axis=0, weights=prior * (ensemble.mode == modes) + 1e-300)
    return np.where(sane, modes, LinkMode.OUTLIER), residuals_m - np.average(
        residuals_m, weights=sane + 1e-9
    )


def _posterior(row: Arrivals, fix: Fixes, echo_height_m: float) -> Posterior:
    """For one row, all of whose stations were heard."""
    assert row.hints
    flat, echo_m = FlatMap(to_unit(np.array([fix.lat_deg[0], fix.lon_deg[0]]))), row.hints.echo_m[0]
    spread = _Spread.of(np.zeros(2), 2 * fix.covariance_m2[0], _SEARCH_M)
    rays = list[Ensemble]()
    drawn = 0

    def on_earth(places_m: Float64) -> Float64:
        return np.column_stack(from_unit(flat.unproject(places_m)))

    for count, side in _PASSES:
        sigmas = np.linspace(-_SIGMAS, _SIGMAS, side)
        cells_m = spread.at(np.stack(np.meshgrid(sigmas, sigmas), axis=-1).reshape(-1, 2))
        cells_deg = on_earth(cells_m)
        area_m2 = abs(np.linalg.det(spread.axes_m)) * (sigmas[1] - sigmas[0]) ** 2
        range_m = path_length_m(cells_deg[:, np.newaxis], row.stations_deg)
        places_deg = on_earth(spread.at(ndtri(members(drawn, max(count, _MIRROR_MEMBERS))[:, :2])))
        generic = mirror_ensemble(
            places_deg[:_MIRROR_MEMBERS],
            row.stations_deg,
            USUAL_HEIGHT_M - 20e3,
            1.3 * HEIGHT_SIGMA_M,
        )
        accounts = []
        if row.hints.knows_sky[0]:
            rays.append(ray_ensemble(places_deg[:count], row.stations_deg, row.hints, drawn))
            accounts.append((_ODDS_RAYS, Ensemble.joined(rays)))
        if math.isfinite(
            echo_height_m
        ):  # the height was fitted, which costs the share of its prior
            own = mirror_ensemble(
                places_deg[:_MIRROR_MEMBERS], row.stations_deg, echo_height_m, _ECHO_SCATTER_M
            )
            accounts.append((_ODDS_ECHOES * _ECHO_SCATTER_M / HEIGHT_SIGMA_M, own))
        ensembles = [_with_generic(each, generic) for _, each in accounts]
        reach_m = max(90e3, np.linalg.norm(spread.axes_m) / 2)
        weighed = [_weigh(row, each, echo_m, range_m, reach_m) for each in ensembles]
        logs = np.array(
            [
                each[0] + math.log(odds * area_m2)
                for each, (odds, _) in zip(weighed, accounts, strict=True)
            ]
        )
        evidence, best, drawn = logsumexp(logs), np.argmax(logsumexp(logs, axis=1)), drawn + count
        probability = np.exp(logs - evidence).sum(axis=0)
        mean_m, covariance_m2 = _moments(cells_m, probability)
        spread = _Spread.of(mean_m, covariance_m2 + np.eye(2) * area_m2 / 8, (5e3, _SEARCH_M[1]))
    links = _explain(
        row,
        ensembles[best],
        echo_m,
        on_earth(mean_m[np.newaxis])[0],
        probability @ weighed[best][1],
    )
    return Posterior(
        cells_deg.reshape(side, side, 2), probability.reshape(side, side), evidence, *links
    )


def _candidates(arrivals: Arrivals, fixes: Fixes) -> dict[int, tuple[Int64, Posterior, float]]:
    """The rows that have another account: their stations, its posterior, and its probability."""
    hints, heard = arrivals.hints, np.isfinite(arrivals.arrivals_m)
    if hints is None or not (hints.knows_sky.any() or np.any(hints.echo_m > 0)):
        return {}
    heights_m = _echo_heights_m(arrivals, fixes, hints.echo_m)
    mirror = log_evidence(arrivals, fixes)
    joined = np.all(~heard | (arrivals.groups == heard.argmax(axis=1, keepdims=True)), axis=1)
    found = {}
    for row in np.flatnonzero(
        np.isfinite(fixes.lat_deg) & joined & (hints.knows_sky | np.isfinite(heights_m))
    ).tolist():
        used = np.flatnonzero(heard[row])
        posterior = _posterior(arrivals.part([row], used), fixes.rows([row]), heights_m[row])
        odds = np.clip(mirror[row] + math.log(_ODDS_MIRROR) - posterior.log_evidence, -50, 50)
        found[row] = used, posterior, 1 / (1 + math.exp(odds))
    return found


def posterior_of(arrivals: Arrivals, fixes: Fixes) -> Posterior | None:
    """The first row's grid, if that rather than the mirror decides its fix."""
    _, posterior, share = _candidates(arrivals, fixes).get(0, (None, None, 0.0))
    return posterior if share > 0.5 else None


def refine(arrivals: Arrivals, fixes: Fixes) -> None:
    """Move each fix to the mean over the accounts, in place, and cover them in its ellipse."""
    for row, (used, posterior, share) in _candidates(arrivals, fixes).items():
        flat = FlatMap(to_unit(np.array([fixes.lat_deg[row], fixes.lon_deg[row]])))
        cells_m = np.vstack(
            (np.zeros(2), flat.project(to_unit(posterior.points_deg.reshape(-1, 2))))
        )
        mean_m, covariance_m2 = _moments(
            cells_m, np.append(1 - share, share * posterior.probability)
        )
        point = flat.unproject(mean_m[np.newaxis])
        turn = flat.turns(point)[0]
        fixes.covariance_m2[row] = (
            turn @ (covariance_m2 + (1 - share) * fixes.covariance_m2[row]) @ turn.T
        )
        fixes.lat_deg[row], fixes.lon_deg[row] = (each[0] for each in from_unit(point))
        if share > 0.5:
            fixes.modes[row, used] = posterior.modes
            fixes.residuals_m[row, used] = posterior.residuals_m
            fixes.height_m[row] = np.nan
            wild = np.count_nonzero(posterior.modes == LinkMode.OUTLIER)
            if wild > max(len(used) - 4, 0) // 2 + (len(used) > 4):
                fixes.status[row] = Status.POOR_FIT
            elif fixes.status[row] == Status.POOR_FIT or (len(used) > 4 and share > 0.99):
                fixes.status[row], fixes.second_deg[row] = Status.OK, np.nan
