"""Fitting a calibration to ionosonde soundings, by the HF paper's 5 % rule (2.1)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyfix.errors import InputError
from skyfix.ionosphere.calibration import CORRECTED, Calibration, Correction, harmonics, nearness
from skyfix.ionosphere.model import Ionosphere
from skyfix.kernels.arrays import Float64
from skyfix.kernels.sky import F1, F2, E

__all__ = ["RULE", "Misfit", "Score", "Soundings", "calibrate", "score_calibration"]

RULE = 0.05
"""A quantity is corrected, in ever more detail, until its median relative error is below this."""

_MOST_HARMONICS = 4
_REACH_M = 2500e3
_PRIOR_SIGMA = 0.15  # of the log of a factor; harmonic n has 1 / (n + 1) of it
_LOCAL_SHARE = 0.05  # of that variance, which is a station's own and says nothing of the region
_DAILY_SIGMA = 0.08  # one day's departure from the median
_MOST_STATIONS = 200


@dataclass(frozen=True, kw_only=True, eq=False)
class Soundings:
    """One ionosonde's record: foF2 in Hz and hmF2, hmF1 and hmE in metres, NaN where missing.

    `f107` is the solar flux at the time: one number, or one for each sounding.
    """

    station: str
    position_deg: tuple[float, float]
    times: NDArray[np.datetime64]
    values: Mapping[str, Float64]
    f107: ArrayLike

    @property
    def local_h(self) -> Float64:
        ut_h = (self.times - self.times.astype("datetime64[D]")) / np.timedelta64(1, "h")
        return (ut_h + self.position_deg[1] / 15) % 24


class Misfit(NamedTuple):
    rms: float  # Hz or metres
    median_share: float


class Score(NamedTuple):
    """A quantity's error at a station: uncorrected, as fitted, and with the station left out."""

    station: str
    quantity: str
    soundings: int
    before: Misfit
    fitted: Misfit
    left_out: Misfit | None


class _Series(NamedTuple):
    """One quantity at one station, where it was measured."""

    place: int
    soundings: Soundings
    measured: Float64
    modelled: Float64
    local_h: Float64
    days: NDArray[np.datetime64]

    def errors(self, calibration: Calibration, quantity: str) -> Float64:
        place = np.array(self.soundings.position_deg)
        return self.modelled * calibration.factors(quantity, place, self.local_h) - self.measured

    def misfit(self, calibration: Calibration, quantity: str) -> Misfit:
        errors = self.errors(calibration, quantity)
        share = np.median(np.abs(errors) / self.measured)
        return Misfit(float(np.sqrt(np.mean(errors**2))), float(share))


def _compare(records: Sequence[Soundings], ionosphere: Ionosphere) -> dict[str, list[_Series]]:
    if not 1 <= len(records) <= _MOST_STATIONS:
        raise InputError(f"a calibration needs soundings from 1 to {_MOST_STATIONS} stations")
    series: dict[str, list[_Series]] = {}
    for index, record in enumerate(records):
        median = Ionosphere(f107=record.f107, coefficients=ionosphere.coefficients)
        layers = median.layers(record.position_deg, record.times)
        modelled = layers.critical_hz[:, F2], *layers.height_m[:, [F2, F1, E]].T
        days = record.times.astype("datetime64[D]")
        for quantity, model in zip(CORRECTED, modelled, strict=True):
            measured = record.values.get(quantity, np.full(len(days), np.nan))
            if (known := measured > 0).any():
                columns = measured[known], model[known], record.local_h[known], days[known]
                series.setdefault(quantity, []).append(_Series(index, record, *columns))
    return series


def _weights(series: Sequence[_Series], stations_deg: Float64, terms: int) -> Float64:
    """Gaussian-process regression on each station's hourly medians, which shrug off outliers."""
    bins = []
    for one in series:
        logs = np.log(one.measured / one.modelled)
        for hour in np.unique(one.local_h.astype(int)):
            own = one.local_h.astype(int) == hour
            count = len(np.unique(one.days[own]))
            bins.append((one.place, one.local_h[own].mean(), np.median(logs[own]), count))
    places, local_h, logs, days = map(np.array, zip(*bins, strict=True))
    basis = harmonics(local_h, terms)
    weighted = basis * (_PRIOR_SIGMA / (1 + (np.arange(terms) + 1) // 2)) ** 2
    shared = nearness(stations_deg, stations_deg, _REACH_M) + _LOCAL_SHARE * np.eye(
        len(stations_deg)
    )
    covariance = shared[np.ix_(places, places)] * (weighted @ basis.T)
    pulls = np.linalg.solve(covariance + np.diag(_DAILY_SIGMA**2 / days), logs)
    weights = np.zeros((len(stations_deg), terms))
    np.add.at(weights, places, pulls[:, np.newaxis] * weighted)
    return weights


def _fit(blank: Calibration, quantity: str, series: Sequence[_Series]) -> Calibration:
    """A calibration of one quantity, with the fewest harmonics that meet the rule."""
    fitted = blank
    for terms in range(1, 2 * _MOST_HARMONICS + 2, 2):
        shares = [np.abs(one.errors(fitted, quantity)) / one.measured for one in series]
        if max(map(np.median, shares)) <= RULE:
            break
        weights = _weights(series, np.array(blank.stations_deg), terms)
        correction = Correction(quantity, tuple(map(tuple, weights.tolist())))
        fitted = replace(blank, corrections=(correction,))
    return fitted


def _blank(records: Sequence[Soundings], ionosphere: Ionosphere) -> Calibration:
    days = np.concatenate([record.times for record in records]).astype("datetime64[D]")
    return Calibration(
        coefficients=ionosphere.name,
        period=(str(days.min()), str(days.max())),
        stations=tuple(record.station for record in records),
        stations_deg=tuple(record.position_deg for record in records),
        reach_m=_REACH_M,
        corrections=(),
    )


def calibrate(records: Sequence[Soundings], *, coefficients: str = "ccir") -> Calibration:
    """Fit a correction of foF2 and the peak heights to soundings, one record a station."""
    ionosphere = Ionosphere(coefficients=coefficients)
    series, blank = _compare(records, ionosphere), _blank(records, ionosphere)
    fits = [_fit(blank, quantity, each) for quantity, each in series.items()]
    return replace(blank, corrections=sum((fit.corrections for fit in fits), ()))


def score_calibration(
    calibration: Calibration, records: Sequence[Soundings], *, coefficients: str = "ccir"
) -> list[Score]:
    """Each station's errors, and what they are when the others alone are fitted."""
    ionosphere = Ionosphere(coefficients=coefficients, calibration=calibration)
    comparisons, blank, scores = _compare(records, ionosphere), _blank(records, ionosphere), []
    for quantity, series in comparisons.items():
        for one in series:
            others = [other for other in series if other is not one]
            left_out = one.misfit(_fit(blank, quantity, others), quantity) if others else None
            misfits = one.misfit(blank, quantity), one.misfit(calibration, quantity), left_out
            scores.append(Score(one.soundings.station, quantity, len(one.measured), *misfits))
    return scores
