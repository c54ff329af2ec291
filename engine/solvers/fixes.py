"""What every solver returns."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyfix.geodesy import FlatMap, bearing_vectors, from_unit, path_length_m, to_unit
from skyfix.kernels.arrays import Float64, Int64, Records
from skyfix.kernels.link_modes import LinkMode
from skyfix.kernels.status import Status
from skyfix.kernels.verdict import FIX
from skyfix.solvers.arrivals import Arrivals

__all__ = ["CHI_SQUARE_95", "Draft", "Ellipses", "Fixes", "squared_sigmas"]

CHI_SQUARE_95 = -2 * math.log(0.05)  # in two dimensions
_WIDEST_M = 5000e3  # that is drawn


class Ellipses(NamedTuple):
    """Semi-axes, and the major axis's bearing from 0 to 180 degrees east of north."""

    major_m: Float64
    minor_m: Float64
    azimuth_deg: Float64

    @staticmethod
    def of(covariance_m2: Float64) -> "Ellipses":
        """Those that hold 95 % of Gaussians (batch, 2, 2), east and north."""
        (east, cross), (_, north) = np.moveaxis(covariance_m2, 0, -1)
        mean, radius = (east + north) / 2, np.hypot((north - east) / 2, cross)
        return Ellipses(
            np.sqrt(CHI_SQUARE_95 * (mean + radius)),
            np.sqrt(CHI_SQUARE_95 * np.maximum(mean - radius, 0)),
            np.degrees(np.arctan2(2 * cross, north - east)) / 2 % 180,
        )


def squared_sigmas(east_m: Float64, north_m: Float64, covariance_m2: Float64) -> Float64:
    """How far steps reach in Gaussians (batch, 2, 2), squared; NaN where either is unknown."""
    (east, cross), (_, north) = np.moveaxis(covariance_m2, 0, -1)
    with np.errstate(all="ignore"):
        spread = north * east_m**2 - 2 * cross * east_m * north_m + east * north_m**2
        return spread / (east * north - cross**2)


@dataclass(frozen=True, kw_only=True)
class Fixes:
    """One position for each row of a batch. A row that failed holds NaN, and its status says why.

    Attributes:
        lat_deg, lon_deg: The position on WGS-84.
        status: `Status` codes.
        covariance_m2: (batch, 2, 2), east and north. A poor fit's is scaled up by its misfit.
        height_m: The common mirror height; NaN if the method has none.
        second_deg: (batch, 2), a distinct position that fits about as well; else NaN.
        residuals_m: (batch, station), measured minus modelled path, about their weighted mean.
        modes: (batch, station), `LinkMode` codes.
        iterations: Steps that the winning descent, or the interior-point method, took.
        raw_ecef_m, gap_m2: The SDP's point (batch, 3) before it is brought down to the ground, and
            its least tightness gap, the HF paper's (30). NaN for other methods.
    """

    lat_deg: Float64
    lon_deg: Float64
    status: Int64
    covariance_m2: Float64
    height_m: Float64
    second_deg: Float64
    residuals_m: Float64
    modes: NDArray[np.int8]
    iterations: Int64
    raw_ecef_m: Float64
    gap_m2: Float64

    def __len__(self) -> int:
        return len(self.lat_deg)

    @property
    def ok(self) -> NDArray[np.bool_]:
        """Which rows have `Status.OK`."""
        return self.status == Status.OK

    @property
    def ellipse95(self) -> Ellipses:
        """The ellipses that should hold the transmitter 95 times in 100."""
        return Ellipses.of(self.covariance_m2)

    def rows(self, rows: ArrayLike) -> "Fixes":
        """The fixes at a list of rows."""
        return Fixes(**{name: values[rows] for name, values in vars(self).items()})

    def outline_deg(self, row: int) -> Float64:
        """Latitude and longitude, (point, 2), anticlockwise round one 95 % ellipse."""
        major_m, minor_m, azimuth_deg = (min(each[row], _WIDEST_M) for each in self.ellipse95)
        turns = np.linspace(0, 2 * np.pi, 72, endpoint=False)
        ring = (
            (major_m * np.cos(turns) + 1j * minor_m * np.sin(turns))
            * 1j
            * np.exp(-1j * np.radians(azimuth_deg))
        )
        flat = FlatMap(to_unit(np.array([self.lat_deg[row], self.lon_deg[row]])))
        return np.column_stack(from_unit(flat.unproject(np.column_stack((ring.real, ring.imag)))))

    def holds(self, east_m: Float64, north_m: Float64) -> NDArray[np.bool_]:
        """Whether each 95 % ellipse holds a point that lies so far from its fix."""
        return squared_sigmas(east_m, north_m, self.covariance_m2) <= CHI_SQUARE_95

    def covers(self, truth_deg: ArrayLike) -> NDArray[np.bool_]:
        """Whether each 95 % ellipse holds the true position, (2,) or (batch, 2)."""
        found_deg = np.nan_to_num(np.column_stack((self.lat_deg, self.lon_deg)))
        return self.holds(
            *bearing_vectors(found_deg, np.asarray(truth_deg)).T * self.error_m(truth_deg)
        )

    def error_m(self, truth_deg: ArrayLike) -> Float64:
        """The distance from each fix to the true position, (2,) or (batch, 2)."""
        failed = np.isnan(self.lat_deg)
        found_deg = np.nan_to_num(np.column_stack((self.lat_deg, self.lon_deg)))
        return np.where(failed, np.nan, path_length_m(found_deg, truth_deg))


class Draft(NamedTuple):
    """The arrays that a solver's kernel fills in."""

    records: Records
    residuals_m: Float64
    modes: Int64

    @classmethod
    def blank(cls, arrivals: Arrivals) -> "Draft":
        shape = arrivals.arrivals_m.shape
        records = np.full(shape[0] * FIX.itemsize // 8, np.nan).view(FIX)
        records["iterations"] = 0
        return cls(records, np.full(shape, np.nan), np.full(shape, LinkMode.NONE.value))

    def fixes(self) -> Fixes:
        records = self.records
        lat_deg, lon_deg = from_unit(records["point"])
        second_deg = np.full((len(records), 2), np.nan)
        rivalled = np.flatnonzero(np.isfinite(records["second"][:, 0]))
        if rivalled.size:
            second_deg[rivalled] = np.column_stack(from_unit(records["second"][rivalled]))
        return Fixes(
            lat_deg=lat_deg,
            lon_deg=lon_deg,
            status=records["status"],
            covariance_m2=records["covariance"].reshape(-1, 2, 2),
            height_m=records["height"],
            second_deg=second_deg,
            residuals_m=self.residuals_m,
            modes=self.modes.astype(np.int8),
            iterations=records["iterations"],
            raw_ecef_m=np.full((len(records), 3), np.nan),
            gap_m2=np.full(len(records), np.nan),
        )
