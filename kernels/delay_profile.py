"""Taps for the Gamma power-delay profile, the HF paper's (4)."""

import math

from skyfix.kernels.arrays import Float64
from skyfix.kernels.jit import kernel

__all__ = ["gamma_taps"]


@kernel
def _gamma_share(shape: float, x: float) -> float:
    """The share of a unit-scale Gamma profile that lies before `x`, by its power series."""
    if x <= 0.0:
        return 0.0
    term = series = 1.0
    order = shape
    while term > 1e-16 * series:
        order += 1.0
        term *= x / order
        series += term
    return series * math.exp(shape * math.log(x) - x - math.lgamma(shape + 1.0))


@kernel
def gamma_taps(shape: float, scale: float, delays: Float64, powers: Float64) -> None:
    """Cut a profile into equal delay bins: each tap has a bin's power, at the bin's centroid.

    The outer bins take in the tails, so the powers sum to one and the mean delay is exact. Delays
    count from the profile's start, in the unit of `scale`.
    """
    first = max(shape - 3.5 * math.sqrt(shape), 0.0)
    width = (shape + 3.5 * math.sqrt(shape) + 2.0 - first) / delays.size
    power_before = moment_before = 0.0
    for tap in range(delays.size):
        edge, is_last = first + (tap + 1) * width, tap == delays.size - 1
        power = 1.0 if is_last else _gamma_share(shape, edge)
        moment = 1.0 if is_last else _gamma_share(shape + 1.0, edge)
        powers[tap] = power - power_before
        delays[tap] = scale * shape * (moment - moment_before) / powers[tap]
        power_before, moment_before = power, moment
