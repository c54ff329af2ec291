"""The estimators that are not learned, each as a function of a chunk of signal pairs."""

import math

import numpy as np

from skyfix.kernels import gcc
from skyfix.kernels.arrays import Float32, Float64, Int64
from skyfix.kernels.first_arrival import first_arrivals
from skyfix.kernels.spectra import Welch
from skyfix.tdoa.delays import Delays, Pairs
from skyfix.tdoa.segments import plan_segments

__all__ = ["WEIGHTINGS", "first_arrival", "first_peaks", "strongest_peak", "summit"]

WEIGHTINGS = {
    "plain": gcc.PLAIN,
    "roth": gcc.ROTH,
    "phat": gcc.PHAT,
    "scot": gcc.SCOT,
    "ml": gcc.ML,
    "eckart": gcc.ECKART,
}

_BLOCK_S = 0.05  # skywave keeps its phase at least this long, but for polar flutter
_CLEAN = 0.002  # a sigma, in samples


def summit(curves: Float32 | Float64, index: Int64) -> Float64:
    """The top of a parabola through each row's peak and its neighbours."""
    around = np.clip(index[:, np.newaxis] + (-1, 0, 1), 0, curves.shape[1] - 1)
    before, at, after = np.take_along_axis(curves, around, axis=1).T.astype(np.float64)
    return index + np.clip(
        0.5 * (after - before) / np.maximum(2 * at - before - after, 1e-30), -0.5, 0.5
    )


def _gcc_peaks(welch: Welch, weighting: int, pairs: Pairs) -> Float64:
    peaks = np.empty(pairs.rows.shape)
    gcc.correlate(welch, np.array([weighting]), *pairs, peaks, np.empty((0, 0, 0), np.float32))
    return peaks


def _sharpen(welch: Welch, pairs: Pairs, peaks: Float64) -> None:
    """What limits a very clean peak is that segments do not line up, and GCC lines them up."""
    clean = np.flatnonzero(peaks[:, 1] < _CLEAN)
    if clean.size:
        finer = _gcc_peaks(welch, gcc.ML, pairs._replace(rows=pairs.rows[clean]))
        lag, sigma = peaks[clean, :2].T
        better = (finer[:, 1] < sigma) & (np.abs(finer[:, 0] - lag) < 5 * sigma)
        peaks[clean[better], :2] = finer[better]


def first_peaks(pairs: Pairs, sample_rate_hz: float, max_lag_s: float) -> Float64:
    """Each pair's first lag, its sigma, the strongest lag, and whether the signal is steady."""
    welch = plan_segments(pairs.others.shape[1], sample_rate_hz, max_lag_s)
    group = min(max(round(2 * _BLOCK_S * sample_rate_hz / welch.plan.size), 1), len(welch.starts))
    peaks = np.empty((len(pairs.rows), 3))
    first_arrivals(welch, group, True, *pairs, peaks)
    missed = np.isnan(peaks[:, 0])
    if missed.any():  # with no steady signal, a burst may be the signal
        again = np.empty((np.count_nonzero(missed), 3))
        first_arrivals(welch, group, False, *pairs._replace(rows=pairs.rows[missed]), again)
        peaks[missed] = again
    _sharpen(welch, pairs, peaks)
    return np.column_stack((peaks, ~missed))


def first_arrival(pairs: Pairs, sample_rate_hz: float, max_lag_s: float) -> Delays:
    """The Doppler-tolerant multipath estimator."""
    return Delays(*first_peaks(pairs, sample_rate_hz, max_lag_s).T[:2] / sample_rate_hz)


def strongest_peak(weighting: int, pairs: Pairs, sample_rate_hz: float, max_lag_s: float) -> Delays:
    welch = plan_segments(pairs.others.shape[1], sample_rate_hz, max_lag_s)
    delay_s, sigma_s = _gcc_peaks(welch, weighting, pairs).T / sample_rate_hz
    # Doppler can sink a real peak to the level of chance. If the signals do share something, the
    # peak is still GCC's answer, with the sigma of a guess.
    weak = np.isinf(sigma_s)
    if weak.any():
        found = first_arrival(pairs._replace(rows=pairs.rows[weak]), sample_rate_hz, max_lag_s)
        sigma_s[weak] = np.where(np.isnan(found.delay_s), np.nan, max_lag_s / math.sqrt(3))
        delay_s[np.isnan(sigma_s)] = np.nan
    return Delays(delay_s, sigma_s)
