"""The delay estimators, each as a function of a chunk of signal pairs."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import NamedTuple, Protocol

import numpy as np

from skyfix.checks import choose
from skyfix.kernels import gcc
from skyfix.kernels.arrays import Complex64, Float64, Int64
from skyfix.kernels.first_arrival import first_arrivals
from skyfix.tdoa.segments import plan_segments

__all__ = [
    "DEFAULT_ESTIMATOR",
    "ESTIMATORS",
    "WEIGHTINGS",
    "Delays",
    "Estimator",
    "Pairs",
    "as_estimator",
]


@dataclass(frozen=True)
class Delays:
    """Arrival at the other receiver minus arrival at the reference, and its standard error.

    Both are NaN where no common signal was found within the lag window. `sigma_s` describes the
    peak that was picked, not the chance that it is the wrong one.
    """

    delay_s: Float64
    sigma_s: Float64


class Estimator(Protocol):
    """A user's own estimator: it takes two (batch, time) arrays."""

    def __call__(
        self,
        reference_iq: Complex64,
        other_iq: Complex64,
        /,
        *,
        sample_rate_hz: float,
        max_lag_s: float,
    ) -> Delays: ...


class Pairs(NamedTuple):
    """Signals (signal, time), and the rows (pair, 2) of each array that are to be compared."""

    references: Complex64
    others: Complex64
    rows: Int64


PairEstimator = Callable[[Pairs, float, float], Delays]

WEIGHTINGS = {
    "plain": gcc.PLAIN,
    "roth": gcc.ROTH,
    "phat": gcc.PHAT,
    "scot": gcc.SCOT,
    "ml": gcc.ML,
    "eckart": gcc.ECKART,
}

_BLOCK_S = 0.05  # skywave keeps its phase at least this long, but for polar flutter


def _first_arrival(pairs: Pairs, sample_rate_hz: float, max_lag_s: float) -> Delays:
    welch = plan_segments(pairs.others.shape[1], sample_rate_hz, max_lag_s)
    group = min(max(round(2 * _BLOCK_S * sample_rate_hz / welch.plan.size), 1), len(welch.starts))
    peaks = np.empty(pairs.rows.shape)
    first_arrivals(welch, group, True, *pairs, peaks)
    missed = np.isnan(peaks[:, 0])
    if missed.any():  # with no steady signal, a burst may be the signal
        again = np.empty((np.count_nonzero(missed), 2))
        first_arrivals(welch, group, False, *pairs._replace(rows=pairs.rows[missed]), again)
        peaks[missed] = again
    return Delays(*peaks.T / sample_rate_hz)


def _gcc(weighting: int, pairs: Pairs, sample_rate_hz: float, max_lag_s: float) -> Delays:
    welch = plan_segments(pairs.others.shape[1], sample_rate_hz, max_lag_s)
    peaks = np.empty(pairs.rows.shape)
    gcc.correlate(welch, np.array([weighting]), *pairs, peaks, np.empty((0, 0, 0), np.float32))
    delay_s, sigma_s = peaks.T / sample_rate_hz
    # Doppler can sink a real peak to the level of chance. If the signals do share something, the
    # peak is still GCC's answer, with the sigma of a guess.
    weak = np.isinf(sigma_s)
    if weak.any():
        found = _first_arrival(pairs._replace(rows=pairs.rows[weak]), sample_rate_hz, max_lag_s)
        sigma_s[weak] = np.where(np.isnan(found.delay_s), np.nan, max_lag_s / math.sqrt(3))
        delay_s[np.isnan(sigma_s)] = np.nan
    return Delays(delay_s, sigma_s)


ESTIMATORS: Mapping[str, PairEstimator] = MappingProxyType(
    {
        "first-arrival": _first_arrival,
        **{f"gcc-{name}": partial(_gcc, code) for name, code in WEIGHTINGS.items()},
    }
)
DEFAULT_ESTIMATOR = "first-arrival"


def as_estimator(method: str | Estimator, name: str = "method") -> PairEstimator:
    """An estimator from its name, or the user's own."""
    if not callable(method):
        return choose(name, method, ESTIMATORS)
    return lambda pairs, sample_rate_hz, max_lag_s: method(
        pairs.references[pairs.rows[:, 0]],
        pairs.others[pairs.rows[:, 1]],
        sample_rate_hz=sample_rate_hz,
        max_lag_s=max_lag_s,
    )
