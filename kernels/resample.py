"""Band-limited interpolation of a signal at arbitrary instants."""

import math

import numpy as np

from skyfix.kernels.arrays import Complex64, Float64, copy_padded, scratch
from skyfix.kernels.elementary import summed
from skyfix.kernels.jit import kernel
from skyfix.kernels.lanes import LANES, join, load, splat, unzip
from skyfix.kernels.sinc import WIDTH, fill_sinc

__all__ = ["resample"]

_PHASES = 128  # interpolating between this many filters errs by -85 dB


@kernel
def resample(iq: Complex64, positions: Float64, cutoff: float, out: Complex64) -> None:
    """Read `iq` at fractional sample numbers, keeping the share `cutoff` of its band.

    The signal is zero outside its array, and a position that is NaN gives zero.
    """
    width = LANES * math.ceil(WIDTH / cutoff / LANES)
    table = scratch((_PHASES + 1) * width)
    for phase in range(_PHASES + 1):
        fill_sinc(phase / _PHASES, cutoff, table[phase * width : (phase + 1) * width])
    source, window = iq.view(np.float32), scratch(2 * width)
    for n in range(positions.size):
        if not -width < positions[n] < iq.size + width:
            out[n] = 0
            continue
        whole = math.floor(positions[n])
        fraction = (positions[n] - whole) * _PHASES
        phase = min(int(fraction), _PHASES - 1)
        copy_padded(source, 2 * (whole - (width // 2 - 1)), window)
        value = join(splat(0.0), splat(0.0))
        for i in range(0, width, LANES):
            before, after = load(table, phase * width + i), load(table, (phase + 1) * width + i)
            weights = before + (after - before) * (fraction - phase)
            value += unzip(load(window, 2 * i), load(window, 2 * i + LANES)) * weights
        out[n] = summed(value)
