"""`locate`: the fingerprint's position fused with the TDOA fix, or else that fix alone."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyfix.checks import as_batch, as_count
from skyfix.errors import InputError
from skyfix.field.peaks import median_of
from skyfix.kernels.arrays import Float64, Int64
from skyfix.solvers.fixes import CHI_SQUARE_95, Ellipses, squared_sigmas
from skyfix.urban.locators import Locator
from skyfix.urban.observing import Observed, observe

__all__ = ["Basis", "UrbanFixes", "fused_fixes", "locate"]


_AGREEMENT = 14.0  # squared sigmas, which chance passes once in a thousand


class Basis(IntEnum):
    """What a position rests on."""

    FUSED = 0
    OUTSIDE = 1
    NO_MATCH = 2
    NONE = 3

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")

    @property
    def reason(self) -> str:
        return (
            "the fingerprint, with the TDOA fix where that agrees",
            "TDOA alone: the emitter lies outside the database",
            "TDOA alone: the fingerprint matches nothing in the database",
            "under three sensors heard the signal, or neither fingerprint nor delays place it",
        )[self]


@dataclass(frozen=True)
class UrbanFixes:
    """One row for each emitter. What is unknown is NaN.

    Attributes:
        position_m: East, north and up. TDOA alone gives no height.
        covariance_m2: (batch, 2, 2), east and north.
        basis: `Basis` codes.
        fingerprint_m, tdoa_m: The two estimates that were fused; the latter in plan.
    """

    position_m: Float64
    covariance_m2: Float64
    basis: Int64
    fingerprint_m: Float64
    tdoa_m: Float64

    @property
    def ellipse95(self) -> Ellipses:
        return Ellipses.of(self.covariance_m2)

    def error_m(self, true_m: ArrayLike) -> Float64:
        """In plan."""
        return np.linalg.norm(self.position_m[:, :2] - np.asarray(true_m)[..., :2], axis=-1)

    def covers(self, true_m: ArrayLike) -> NDArray[np.bool_]:
        """Whether each 95 % ellipse holds the true position."""
        gaps_m = self.position_m[:, :2] - np.asarray(true_m)[..., :2]
        return squared_sigmas(gaps_m[:, 0], gaps_m[:, 1], self.covariance_m2) <= CHI_SQUARE_95


def _median(values: Float64, windows: int) -> Float64:
    """Over each emitter's windows. Their errors are mostly shared, so covariances do not shrink."""
    shaped = values.reshape(-1, windows, *values.shape[1:])
    if values.ndim < 3:
        return median_of(shaped, 1)
    return np.ma.masked_invalid(shaped).mean(axis=1).filled(np.nan)


def fused_fixes(locator: Locator, observed: Observed, windows: int = 1) -> UrbanFixes:
    """From rows that hold each emitter's windows in turn."""
    observed, mode = observed.less(locator.arrays["biases"]), int(observed.blind)
    found, tdoa = locator.estimate(observed), observed.tdoa
    (scale, tdoa_scale) = locator.arrays["scales"][mode]
    (least, most) = locator.arrays["limits"][mode]
    own_m, own_m2, match, outside, tdoa_m, tdoa_m2 = (
        _median(each, windows)
        for each in (
            found.position_m,
            scale * found.covariance_m2,
            found.match,
            found.outside,
            tdoa.position_m,
            tdoa_scale * tdoa.covariance_m2,
        )
    )
    basis = np.where(match >= least, Basis.FUSED, Basis.NO_MATCH)
    basis[outside > most] = Basis.OUTSIDE
    basis[(basis != Basis.FUSED) & np.isnan(tdoa_m[:, 0])] = Basis.NONE

    position_m, covariance_m2, gaps_m = own_m.copy(), own_m2.copy(), tdoa_m - own_m[:, :2]
    both = (basis == Basis.FUSED) & (
        squared_sigmas(gaps_m[:, 0], gaps_m[:, 1], own_m2 + tdoa_m2) < _AGREEMENT
    )
    gains = own_m2[both] @ np.linalg.inv(own_m2[both] + tdoa_m2[both])
    position_m[both, :2] += (gains @ gaps_m[both, :, np.newaxis])[..., 0]
    covariance_m2[both] -= gains @ own_m2[both]
    alone = basis != Basis.FUSED
    position_m[alone, :2] = tdoa_m[alone]
    position_m[alone, 2] = np.nan
    covariance_m2[alone] = tdoa_m2[alone]
    return UrbanFixes(position_m, covariance_m2, basis, own_m, tdoa_m)


def locate(
    locator: Locator,
    iq: ArrayLike,
    *,
    sample_rate_hz: float,
    waveform: ArrayLike | None = None,
    windows: int = 1,
    workers: int | None = None,
) -> UrbanFixes:
    """Find an emitter's position from each set of simultaneous signals.

    Args:
        iq: (batch, sensor, time) or (sensor, time), centred on the signal, on one time grid and one
            scale of power, with the sensors in the model's order.
        waveform: What was sent, as for `estimate_paths`, if it is known.
        windows: Cut each record into so many, locate in each, and take the median.
        workers: Threads; None uses every core. The result does not depend on it.
    """
    if not isinstance(locator, Locator):
        raise InputError("locator must be a skyfix.urban.Locator, as from train or open_locator")
    batch = as_batch("iq", iq, "sensor", "time")
    count = as_count("windows", windows, minimum=1, maximum=batch.shape[2])
    (_, sensors, samples) = batch.shape
    parts = (
        batch[..., : samples - samples % count]
        .reshape(len(batch), sensors, count, -1)
        .swapaxes(1, 2)
    )
    observed = observe(
        locator.site,
        parts.reshape(-1, sensors, samples // count),
        sample_rate_hz,
        locator.bandwidth_hz,
        waveform,
        workers,
    )
    return fused_fixes(locator, observed, count)
