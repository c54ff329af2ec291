"""The HF paper's semidefinite relaxation, (29), on our own kernel or through CVXPY."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pymap3d import ecef2geodetic, geodetic2ecef, geodetic2enu

from skyfix.checks import as_number, choose, numeric
from skyfix.errors import InputError
from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.link_modes import LinkMode
from skyfix.kernels.relaxation import solve_relaxation
from skyfix.kernels.status import Status
from skyfix.kernels.verdict import WIDEST_SIGMA_M
from skyfix.solvers.arrivals import Arrivals, complete_subsets, own_frame
from skyfix.solvers.fixes import Fixes
from skyfix.solvers.single_mode import OneHop

__all__ = ["Sdp"]

_CHUNKS = {"kernel": 2048, "clarabel": 32, "mosek": 32}
_UNKNOWN_M2 = WIDEST_SIGMA_M**2 * np.eye(2)


@dataclass(frozen=True, kw_only=True, eq=False)
class Sdp:
    """Problem (29)'s true minimiser, brought down to the ground.

    Attributes:
        backend: "kernel" is skyfix's interior-point method on the equivalent cone problem. The
            other two solve (29) as written, through CVXPY.
        regularization: The paper's lambda. It has no unit.
        margin_m: Its epsilon.
        weights: Its w, one for each station. They matter only as far as lambda is not tiny.
        include_reference: Count station 0's residual too, which allows five stations.
    """

    backend: Literal["kernel", "clarabel", "mosek"] = "kernel"
    regularization: float = 1e-14
    margin_m: float = 1.0
    weights: ArrayLike = 1.0
    include_reference: bool = False

    def __post_init__(self) -> None:
        choose("backend", self.backend, _CHUNKS)
        as_number("regularization", self.regularization, above=0, maximum=1e6)
        as_number("margin_m", self.margin_m, minimum=0, maximum=1e6)
        weights = numeric("weights", self.weights)
        if weights.ndim > 1 or not np.all(np.isfinite(weights) & (weights > 0)):
            raise InputError("weights must be one positive number, or one for each station")

    @property
    def chunk(self) -> int:
        return _CHUNKS[self.backend]

    @property
    def holds_gil(self) -> bool:
        return self.backend != "kernel"

    def _minimise(
        self, stations: Float64, paths: Float64, gives: Float64, margin: float
    ) -> Float64:
        if self.backend != "kernel":
            from skyfix.solvers.sdp_cvxpy import solve_literally  # CVXPY is slow to import

            return solve_literally(self.backend, stations, paths, gives, margin)
        out = np.empty((len(paths), 6))
        solve_relaxation(stations, paths, gives, margin, out)
        return out

    def __call__(self, arrivals: Arrivals) -> Fixes:
        count, fewest = len(arrivals.stations_deg), 5 if self.include_reference else 6
        if count < fewest:
            raise InputError(
                f"stations_deg has {count} stations; the SDP needs 6, or 5 with include_reference"
            )
        if np.shape(self.weights) not in ((), (count,)):
            raise InputError(f"weights has shape {np.shape(self.weights)} for {count} stations")
        gives = np.full(count, self.regularization) / np.asarray(self.weights)
        stations_m = np.column_stack(geodetic2ecef(*arrivals.stations_deg.T, 0))
        judge = OneHop()(replace(arrivals, errors_assumed=False))
        raw_m, gap_m2 = np.full((len(judge), 3), np.nan), np.full(len(judge), np.nan)
        iterations = np.zeros(len(judge), np.int64)
        status = np.full(len(judge), Status.TOO_FEW_DELAYS.value)
        for rows, present, paths_m in complete_subsets(
            arrivals.arrivals_m, arrivals.groups, fewest
        ):
            origin_m, unit_m = own_frame(stations_m[present], least_m=1.0)
            solved = self._minimise(
                (stations_m[present] - origin_m) / unit_m,
                (paths_m - paths_m.mean(axis=1, keepdims=True)) / unit_m,
                gives[present[0 if self.include_reference else 1 :]],
                self.margin_m / unit_m,
            )
            r, point, v = solved[:, 0], solved[:, 1:4], solved[:, 4]
            raw_m[rows], iterations[rows] = origin_m + unit_m * point, solved[:, 5]
            # o and q may rise together, so (30) is not unique: this is its least value.
            gap_m2[rows] = unit_m**2 * np.maximum(r * r - v - np.sum(point * point, axis=1), 0)
            status[rows] = np.where(np.isnan(gap_m2[rows]), Status.NO_SOLUTION, Status.OK)
        return replace(_judged(raw_m, status, judge), iterations=iterations, gap_m2=gap_m2)


def _judged(raw_m: Float64, status: Int64, judge: Fixes) -> Fixes:
    """Project the raw points, and take their errors from the one-hop fit of the same delays.

    (29) says nothing of its own error. That is the best fit's, plus the distance between the two.
    """
    # Delays that no one-hop position explains still have a minimiser, but nothing vouches for it.
    unjudged = judge.status == Status.NO_SOLUTION
    verdict = np.where(unjudged, Status.POOR_FIT, judge.status)
    status = np.where((status == Status.OK) | (verdict == Status.IMPOSSIBLE_DELAY), verdict, status)
    found = status <= Status.POOR_FIT
    lat_deg, lon_deg = np.full((2, len(status)), np.nan)
    covariance_m2 = np.full((len(status), 2, 2), np.nan)
    if found.any():
        lat_deg[found], lon_deg[found], _ = ecef2geodetic(*raw_m[found].T)
        best_deg = np.nan_to_num((judge.lat_deg[found], judge.lon_deg[found]))
        gap_m = np.column_stack(geodetic2enu(*best_deg, 0, lat_deg[found], lon_deg[found], 0))
        # Lengthen the level part of the gap to the whole chord.
        level_m = gap_m[:, :2] * np.sqrt(
            1 + gap_m[:, 2:] ** 2 / (1 + np.sum(gap_m[:, :2] ** 2, 1, keepdims=True))
        )
        covariance_m2[found] = judge.covariance_m2[found] + np.einsum(
            "bi,bj->bij", level_m, level_m
        )
        covariance_m2[found & unjudged] = _UNKNOWN_M2
    return replace(
        judge,
        lat_deg=lat_deg,
        lon_deg=lon_deg,
        status=status,
        covariance_m2=covariance_m2,
        height_m=np.full(len(status), np.nan),
        second_deg=np.where(found[:, np.newaxis], judge.second_deg, np.nan),
        residuals_m=np.full_like(judge.residuals_m, np.nan),
        modes=np.full_like(judge.modes, LinkMode.NONE),
        raw_ecef_m=raw_m,
    )
