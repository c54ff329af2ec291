"""Band-limited interpolation of a signal at arbitrary instants."""

import math

import numpy as np

from skyfix.kernels.arrays import Complex64, Float32, Float64, copy_padded, scratch
from skyfix.kernels.elementary import summed
from skyfix.kernels.jit import kernel
from skyfix.kernels.lanes import LANES, join, load, splat, unzip
from skyfix.kernels.sinc import WIDTH, fill_sinc

__all__ = ["resample", "sinc_table"]

_PHASES = 128  # interpolating between this many filters errs by -85 dB


@kernel
def sinc_table(cutoff: float) -> Float32:
    """Filters that keep the share `cutoff` of a band, for evenly spaced fractions of a sample."""
    width = LANES * math.ceil(WIDTH / cutoff / LANES)
    table = scratch((_PHASES + 1) * width)
    for phase in range(_PHASES + 1):
        centre = width // 2 - 1 + phase / _PHASES
        fill_sinc(centre, width // 2, cutoff, table[phase * width : (phase + 1) * width])
    return table


@kernel
def resample(iq: Complex64, positions: Float64, table: Float32, out: Complex64) -> None:
    """Read `iq` at fractional sample numbers, through the filters of a `sinc_table`.

    The signal is zero outside its array, and a position that is NaN gives zero.
    """
    width = table.size // (_PHASES + 1)
    source, padded = iq.view(np.float32), scratch(2 * width)
    for n in range(positions.size):
        if not -width < positions[n] < iq.size + width:
            out[n] = 0
            continue
        whole = math.floor(positions[n])
        fraction = (positions[n] - whole) * _PHASES
        phase = min(int(fraction), _PHASES - 1)
        window, first = source, 2 * (whole - (width // 2 - 1))
        if first < 0 or first + 2 * width > source.size:
            copy_padded(source, first, padded)
            window, first = padded, 0
        value = join(splat(0.0), splat(0.0))
        for i in range(0, width, LANES):
            before, after = load(table, phase * width + i), load(table, (phase + 1) * width + i)
            weights = before + (after - before) * (fraction - phase)
            j = first + 2 * i
            value += unzip(load(window, j), load(window, j + LANES)) * weights
        out[n] = summed(value)
