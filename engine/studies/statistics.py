"""Summaries of trials along the last axis, each with its 95 % confidence interval."""

import numpy as np
from scipy import special

from skyfix.kernels.arrays import Float64, Records

__all__ = ["STATISTICS", "summarise"]

STATISTICS = {
    "mean_km": "mean error of the trials that gave a position",
    "median_km": "median error of those",
    "p90_km": "90th percentile of those",
    "failure_rate": "share of trials that gave no position",
    "coverage": "share of positions whose 95 % ellipse holds the transmitter",
}

_Z = 1.959964

Estimate = tuple[Float64, Float64, Float64]
"""A value, and the ends of its interval."""


def _share(hits: Float64, count: Float64) -> Estimate:
    """Wilson's interval."""
    middle = (hits + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * np.sqrt(hits * (count - hits) / count + _Z**2 / 4) / (count + _Z**2)
    return hits / count, np.maximum(middle - reach, 0), np.minimum(middle + reach, 1)


def _quantile(ordered: Float64, count: Float64, share: float) -> Estimate:
    """Between order statistics. An end that the trials cannot give is 0, or infinite."""

    def at(rank: Float64) -> Float64:
        index = np.clip(rank, 0, np.maximum(count - 1, 0)).astype(np.int64)[..., np.newaxis]
        return np.take_along_axis(ordered, index, axis=-1)[..., 0].astype(np.float64)

    place, reach = share * (count - 1), _Z * np.sqrt(count * share * (1 - share))
    low, high = np.floor(share * count - reach - 0.5), np.ceil(share * count + reach - 0.5)
    value = at(np.floor(place)) + place % 1 * (at(np.ceil(place)) - at(np.floor(place)))
    return (
        value,
        np.where(low < 0, 0 * value, at(low)),
        np.where(high < count, at(high), value + np.inf),
    )


def summarise(outcomes: Records) -> dict[str, Estimate]:
    """The `STATISTICS` of outcomes (..., trial)."""
    ordered = np.sort(outcomes["error_km"], axis=-1)  # NaN last
    found = np.isfinite(ordered)
    count, trials = np.count_nonzero(found, axis=-1) * 1.0, ordered.shape[-1]
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = ordered.sum(axis=-1, where=found, dtype=np.float64) / count
        squares = np.square(ordered - mean[..., np.newaxis].astype(np.float32)).sum(
            axis=-1, where=found, dtype=np.float64
        )
        degrees, places = np.unique(count - 1, return_inverse=True)
        reach = special.stdtrit(degrees, 0.975)[places] * np.sqrt(squares / (count - 1) / count)
        return {
            "mean_km": (mean, np.maximum(mean - reach, 0), mean + reach),
            "median_km": _quantile(ordered, count, 0.5),
            "p90_km": _quantile(ordered, count, 0.9),
            "failure_rate": _share(trials - count, trials + 0 * count),
            "coverage": _share(np.count_nonzero(outcomes["in_ellipse"], axis=-1) * 1.0, count),
        }
