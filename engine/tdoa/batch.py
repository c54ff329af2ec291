"""`estimate_tdoa` and `gcc_maps`: check two batches of signals, and compare them row by row."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyfix.checks import as_batch, as_number, as_sample_rate, as_samples, choose
from skyfix.errors import InputError
from skyfix.kernels.arrays import Complex64, Float32, Float64
from skyfix.kernels.gcc import correlate
from skyfix.parallel import rows_per_chunk, run_chunks
from skyfix.tdoa.classical import WEIGHTINGS
from skyfix.tdoa.delays import Delays, Pairs
from skyfix.tdoa.estimators import DEFAULT_ESTIMATOR, Method, as_estimator
from skyfix.tdoa.segments import plan_segments

__all__ = ["correlation_profiles", "estimate_tdoa", "gcc_maps"]

_PIECE_S = 0.2

Batches = tuple[NDArray[Any], NDArray[Any]]


def _as_batches(reference_iq: ArrayLike, other_iq: ArrayLike) -> Batches:
    reference = as_batch("reference_iq", reference_iq, "time")
    other = as_batch("other_iq", other_iq, "time")
    if reference.shape != other.shape:
        raise InputError(
            f"reference_iq has shape {np.shape(reference_iq)} but other_iq has "
            f"{np.shape(other_iq)}; they must match"
        )
    return reference, other


def _for_chunks(work: Callable[[slice, Pairs], None], both: Batches, workers: int | None) -> None:
    def run(rows: slice) -> None:
        reference = as_samples("reference_iq", both[0], rows)
        other = as_samples("other_iq", both[1], rows)
        work(rows, Pairs(reference, other, np.arange(len(other)).repeat(2).reshape(-1, 2)))

    run_chunks(run, len(both[0]), chunk=rows_per_chunk(both[0].shape[1]), workers=workers)


def estimate_tdoa(
    reference_iq: ArrayLike,
    other_iq: ArrayLike,
    *,
    sample_rate_hz: float,
    max_lag_s: float = 0.02,
    method: Method = DEFAULT_ESTIMATOR,
    workers: int | None = None,
) -> Delays:
    """Estimate how much later the signal arrives in `other_iq` than in `reference_iq`.

    Args:
        reference_iq, other_iq: Complex baseband on one time grid, (batch, time) or (time,).
        sample_rate_hz: Their sample rate.
        max_lag_s: Delays are sought within this much of zero.
        method: A name in `skyfix.ESTIMATORS`, weights from `skyfix train`, or a function with this
            one's first four arguments.
        workers: Threads; None uses every core. The result does not depend on it.

    Returns:
        `delay_s` and `sigma_s`, each (batch,), and from the default its runner-up peaks.
    """
    both, estimator = _as_batches(reference_iq, other_iq), as_estimator(method)
    rate_hz, lag_s = as_sample_rate(sample_rate_hz), as_number("max_lag_s", max_lag_s, above=0)
    whole = Delays(*np.empty((2, len(both[0]))))

    def work(rows: slice, pairs: Pairs) -> None:
        for name, values in vars(estimator(pairs, rate_hz, lag_s)).items():
            getattr(whole, name)[rows] = values

    _for_chunks(work, both, workers)
    return whole


def gcc_maps(
    reference_iq: ArrayLike,
    other_iq: ArrayLike,
    *,
    sample_rate_hz: float,
    max_lag_s: float = 0.02,
    weightings: Sequence[str] = ("phat", "scot", "ml"),
    workers: int | None = None,
) -> Float32:
    """The magnitude of the generalised cross-correlation, (batch, weighting, lag).

    Lags are whole samples, with zero in the middle. One clean path peaks at 1. The weightings are
    plain, roth, phat, scot, ml and eckart; the other arguments are those of `estimate_tdoa`.
    """
    both = _as_batches(reference_iq, other_iq)
    rate_hz, lag_s = as_sample_rate(sample_rate_hz), as_number("max_lag_s", max_lag_s, above=0)
    names = [weightings] if isinstance(weightings, str) else weightings
    codes = np.array([choose("weightings", name, WEIGHTINGS) for name in names], np.int64)
    welch = plan_segments(both[0].shape[1], rate_hz, lag_s)
    maps = np.empty((len(both[0]), len(codes), 2 * welch.lags + 1), np.float32)

    def work(rows: slice, pairs: Pairs) -> None:
        correlate(welch, codes, *pairs, np.empty((0, 2)), maps[rows])

    _for_chunks(work, both, workers)
    return maps


def correlation_profiles(
    reference_iq: Complex64, other_iq: Complex64, rate_hz: float, max_lag_s: float
) -> tuple[Float64, Float64]:
    """Lags, and each pair's correlation as an RMS over pieces too short for Doppler to cancel."""
    length = min(round(max(_PIECE_S, 12 * max_lag_s) * rate_hz), reference_iq.shape[1])
    ends = (
        each[:, : each.shape[1] // length * length].reshape(-1, length)
        for each in (reference_iq, other_iq)
    )
    maps = gcc_maps(*ends, sample_rate_hz=rate_hz, max_lag_s=max_lag_s, weightings="scot")
    lags = np.arange(maps.shape[-1]) - maps.shape[-1] // 2
    return lags / rate_hz, np.sqrt(
        np.mean(maps.reshape(len(reference_iq), -1, len(lags)) ** 2, axis=1)
    )
