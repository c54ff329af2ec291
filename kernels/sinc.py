"""The interpolation filter behind every fractional delay and change of sample rate."""

import math

from skyfix.kernels.arrays import Float32
from skyfix.kernels.elementary import exp, phasor, ramp
from skyfix.kernels.jit import kernel
from skyfix.kernels.lanes import LANES, larger, root, smaller, splat, store

__all__ = ["BAND", "WIDTH", "fill_sinc"]

WIDTH, BAND = 32, 0.42
"""Under a filter of this many samples, the error is below -60 dB within this share of the rate."""

_TAPER = 7.0


@kernel
def fill_sinc(centre: float, half: int, cutoff: float, weights: Float32) -> None:
    """Weights that read a signal at the place `centre` among them, from `half` samples each side.

    `cutoff` is the share of the band to keep. The window is the exponential of a semicircle, which
    is close to Kaiser's and needs no Bessel function.
    """
    for i in range(0, weights.size, LANES):
        offsets = abs(ramp() + (i - centre)) + 1e-12
        room = 1.0 - offsets * offsets * (1 / half**2)
        window = exp(_TAPER * (root(larger(room, splat(0.0))) - 1.0))
        inside = smaller(larger((half - offsets) * 1e9, splat(0.0)), splat(1.0))
        sinc = phasor(offsets * (0.5 * cutoff)).imag / (offsets * math.pi)
        store(weights, i, sinc * window * inside)
