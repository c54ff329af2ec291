"""The interpolation filter behind every fractional delay and change of sample rate."""

import math

from skyfix.kernels.arrays import Float32
from skyfix.kernels.jit import kernel

__all__ = ["WIDTH", "fill_sinc"]

WIDTH = 32
"""Samples under the filter. Its error is below -60 dB within 0.42 of the rate from zero."""

_TAPER = 7.0


@kernel
def fill_sinc(fraction: float, cutoff: float, weights: Float32) -> None:
    """Weights that read a signal `fraction` after the sample at `weights.size // 2 - 1`.

    `cutoff` is the share of the band to keep. The window is the exponential of a semicircle, which
    is close to Kaiser's and needs no Bessel function.
    """
    half = weights.size // 2
    for i in range(weights.size):
        offset = i - (half - 1) - fraction
        window = math.exp(_TAPER * (math.sqrt(max(1 - (offset / half) ** 2, 0.0)) - 1))
        angle = math.pi * cutoff * offset
        weights[i] = cutoff * window * (math.sin(angle) / angle if angle != 0.0 else 1.0)
