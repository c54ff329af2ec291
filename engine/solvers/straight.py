"""Solvers that take paths as straight lines: in a local frame, or on a flat map of the network."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from skyfix.checks import MAX_STATIONS, choose, numeric
from skyfix.errors import InputError
from skyfix.geodesy import FlatMap, centre_of, to_unit
from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.status import Status
from skyfix.kernels.straight_lines import fit_straight_lines
from skyfix.parallel import gather_chunks
from skyfix.solvers import closed_forms
from skyfix.solvers.arrivals import Arrivals, complete_subsets, own_frame
from skyfix.solvers.delays import as_delay_batch
from skyfix.solvers.fixes import Draft, Fixes

__all__ = ["STRAIGHT_METHODS", "LocalFixes", "StraightLines", "solve_local"]

ClosedForm = Callable[[Float64, Float64, Float64], Float64]

STRAIGHT_METHODS: dict[str, ClosedForm | None] = {
    "linear-ls": closed_forms.linear,
    "weighted-ls": closed_forms.weighted_linear,
    "subspace-ls": closed_forms.subspace,
    "chan-ho": closed_forms.chan_ho,
    "gauss-newton": None,
}

_LOCAL_SIGMA_S = 10e-9
_FLAT = 1e-6  # a network thinner than this, for its size, lacks a dimension


@dataclass(frozen=True)
class LocalFixes:
    """Positions (batch, axis) and covariances (batch, axis, axis), with statuses as in `Fixes`."""

    position_m: Float64
    covariance_m2: Float64
    status: Int64
    iterations: Int64


def _solve_complete(
    stations: Float64, arrivals: Float64, weights: Float64, closed_form: ClosedForm | None
) -> LocalFixes:
    """Solve about the network's centre, in units of its size."""
    count, size = len(arrivals), stations.shape[1]
    _, extents, axes = np.linalg.svd(stations, full_matrices=False)
    # Stations in a line or a plane cannot tell its sides apart, so start from both.
    starts = np.concatenate(
        (
            closed_forms.spherical_intersections(stations, arrivals),
            np.tile((axes[-1], -axes[-1]), (count, 1, 1)),
        ),
        axis=1,
    )
    points, covariances = np.zeros((count, size)), np.zeros((count, size, size))
    status, iterations = np.zeros((2, count), np.int64)
    fit_straight_lines(stations, arrivals, weights, starts, points, covariances, status, iterations)
    if closed_form:
        if extents[-1] <= _FLAT * extents[0]:
            status[:] = Status.DEGENERATE
        # A closed form says nothing of its own error. That is the best fit's, plus their gap.
        gaps = closed_form(stations, arrivals, weights) - points
        status[~(np.abs(gaps).max(axis=1) < 1e3)] = Status.DEGENERATE
        gaps[status > Status.POOR_FIT] = 0
        points, covariances = points + gaps, covariances + np.einsum("bi,bj->bij", gaps, gaps)
    return LocalFixes(points, covariances, status, iterations)


def _solve_flat(
    stations_m: Float64, arrivals_m: Float64, variances_m2: Float64, groups: Int64, method: str
) -> LocalFixes:
    closed_form, (count, size) = STRAIGHT_METHODS[method], (len(arrivals_m), stations_m.shape[1])
    out = LocalFixes(
        np.full((count, size), np.nan),
        np.full((count, size, size), np.nan),
        np.full(count, Status.TOO_FEW_DELAYS.value),
        np.zeros(count, np.int64),
    )
    for rows, present, paths_m in complete_subsets(
        arrivals_m, groups, size + 1 + bool(closed_form)
    ):
        origin_m, unit_m = own_frame(stations_m[present], least_m=1e-3)
        weights = unit_m**2 / variances_m2[np.ix_(rows, present)]
        stations = (stations_m[present] - origin_m) / unit_m
        paths = (paths_m - paths_m[:, :1]) / unit_m
        part = _solve_complete(stations, paths, weights, closed_form)
        # Echoes may lengthen a delay past its baseline, but not by several networks' widths.
        limits = 4 * np.linalg.norm(stations, axis=1).max() + 10 / np.sqrt(weights.min(axis=1))
        part.status[np.ptp(paths, axis=1) > limits] = Status.IMPOSSIBLE_DELAY
        found = part.status <= Status.POOR_FIT
        out.position_m[rows[found]] = origin_m + unit_m * part.position_m[found]
        out.covariance_m2[rows[found]] = unit_m**2 * part.covariance_m2[found]
        out.status[rows], out.iterations[rows] = part.status, part.iterations
    return out


@dataclass(frozen=True)
class StraightLines:
    """A straight-line method on an equidistant map about the network's centre."""

    method: str

    def __post_init__(self) -> None:
        choose("method", self.method, STRAIGHT_METHODS)

    def __call__(self, arrivals: Arrivals) -> Fixes:
        stations = to_unit(arrivals.stations_deg)
        chart = FlatMap(centre_of(stations))
        measured = arrivals.arrivals_m, arrivals.variances_m2, arrivals.groups
        local = _solve_flat(chart.project(stations), *measured, self.method)
        off_the_map = np.linalg.norm(local.position_m, axis=1) > 1e7
        local.status[off_the_map] = Status.NO_SOLUTION
        local.position_m[off_the_map] = np.nan
        draft = Draft.blank(arrivals)
        points = draft.records["point"] = chart.unproject(local.position_m)
        turns = chart.turns(points)
        draft.records["covariance"] = (turns @ local.covariance_m2 @ turns.mT).reshape(-1, 4)
        draft.records["status"], draft.records["iterations"] = local.status, local.iterations
        return draft.fixes()


def solve_local(
    stations_m: ArrayLike,
    tdoa_s: ArrayLike,
    *,
    method: str = "gauss-newton",
    sigma_s: ArrayLike | None = None,
    pairs: ArrayLike | None = None,
    workers: int | None = None,
) -> LocalFixes:
    """Find positions from delays along straight lines, in a Cartesian frame.

    Args:
        stations_m: (station, 2) or (station, 3).
        method: linear-ls, weighted-ls, subspace-ls, chan-ho or gauss-newton. The last needs one
            more station than there are dimensions, and the others two more.
        sigma_s: 10 ns unless given. It and the other arguments are as in `solve`.
    """
    choose("method", method, STRAIGHT_METHODS)
    stations = numeric("stations_m", stations_m).astype(np.float64)
    if stations.shape[1:] not in ((2,), (3,)) or not np.isfinite(stations).all():
        raise InputError(
            f"stations_m, of shape {stations.shape}, must be finite and (station, 2 or 3)"
        )
    fewest = stations.shape[1] + 1 + bool(STRAIGHT_METHODS[method])
    if not fewest <= len(stations) <= MAX_STATIONS:
        raise InputError(
            f"stations_m has {len(stations)} stations; {method} in {stations.shape[1]} dimensions "
            f"needs {fewest} to {MAX_STATIONS}"
        )
    batch = as_delay_batch(len(stations), tdoa_s, pairs, sigma_s, _LOCAL_SIGMA_S)
    return gather_chunks(
        lambda rows: _solve_flat(stations, *batch.closed(rows), method),
        len(batch.delays_s),
        chunk=2048,
        workers=workers,
    )
