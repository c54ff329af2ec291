"""Transmitted waveforms."""

import math

from skyfix.kernels.arrays import Complex64, Float64, Int64, get, put, scratch
from skyfix.kernels.elementary import ramp
from skyfix.kernels.fft import Plan, fft
from skyfix.kernels.jit import kernel
from skyfix.kernels.lanes import LANES, join, root, splat, store
from skyfix.kernels.noise import BLOCK, gaussian_block

__all__ = ["modulate_am"]


@kernel
def modulate_am(
    plan: Plan,
    band: tuple[int, int],
    knees: Float64,
    depth: float,
    seed: int,
    trials: Int64,
    stream: int,
    out: Complex64,
) -> None:
    """Fill `out` (trial, `plan.size`) with a unit carrier and a Gaussian programme of RMS `depth`.

    The programme fills the bins from `band[0]` up to `band[1]`, with one pole at each trial's knee,
    also in bins. It is periodic in the plan's size.
    """
    spectrum, spare = scratch(2 * plan.size), scratch(2 * plan.size)
    low, high = band
    for row in range(trials.size):
        knee = knees[row]
        area = knee * (math.atan((high - 0.5) / knee) - math.atan((low - 0.5) / knee))
        level = splat(2 * depth * depth / area)  # the real part holds half of the power
        spectrum[:] = 0.0
        for first in range(low - low % BLOCK, high, BLOCK):
            for half, noise in enumerate(
                gaussian_block((seed, trials[row], stream, 0), first // BLOCK)
            ):
                bins = (ramp() + (first + half * LANES)) / knee
                put(spectrum, first + half * LANES, noise * root(level / (1.0 + bins * bins)))
        for outside in (range(low - low % BLOCK, low), range(high, high + -high % BLOCK)):
            for k in outside:
                spectrum[2 * k - k % LANES] = spectrum[2 * k - k % LANES + LANES] = 0.0
        fft(plan, spectrum, spare, spectrum)
        source = out[row]
        for n in range(0, plan.size, LANES):
            store(source, n, join(get(spectrum, n).real + 1.0, splat(0.0)))
