"""Finding a correlation's peak, first among whole lags and then between them.

`cross` holds a cross spectrum for each block of time, (block, bin), and the peak is that of the
correlation's power summed over the blocks. Plain GCC is the case of one block.
"""

import math

from skyfix.kernels.arrays import Float32, Split, get, put, scratch
from skyfix.kernels.elementary import delay_turn, frequencies, summed
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, join, load, splat, total
from skyfix.kernels.spectra import Welch

__all__ = ["FALSE_ALARM", "align", "follow", "refine_peak", "strongest_lag"]

FALSE_ALARM = 1e-3
"""About how often unrelated signals may give a delay."""

_SIDELOBE = 0.12  # in power; the first sidelobe of a flat band is 0.047 of its peak
_BANDS = 16


@kernel
def strongest_lag(powers: Float32, lags: int) -> tuple[int, bool]:
    """The strongest lag in the window, and whether it is more than the skirt of a peak outside.

    Negative lags count from the end of `powers`.
    """
    best = 0
    for lag in range(-lags, lags + 1):
        if powers[lag] > powers[best]:
            best = lag
    is_peak = powers[best] >= max(powers[best - 1], powers[best + 1])
    for lag in range(lags + 1, powers.size - lags):
        is_peak &= powers[best] > _SIDELOBE * powers[lag]
    return best, is_peak


@kernel
def align(weights: Float32, lag: float, out: Split) -> None:
    """Complex weights that also move `lag` to lag zero."""
    for k in range(0, weights.size, LANES):
        put(out, k, delay_turn(k, weights.size, lag) * load(weights, k))


@kernel
def follow(cross: Split, aligned: Split, out: Split) -> None:
    """Average the blocks along the path at lag zero, so that its weighted sum over bins is 1."""
    size = out.size // 2
    out[:] = 0.0
    energy = 1e-300
    for block in range(cross.shape[0]):
        row, value = cross[block], join(splat(0.0), splat(0.0))
        for k in range(0, size, LANES):
            value += get(row, k) * get(aligned, k)
        gain = summed(value).conjugate()
        energy += gain.real**2 + gain.imag**2
        for k in range(0, size, LANES):
            put(out, k, get(out, k) + get(row, k) * gain)
    for k in range(0, size, LANES):
        put(out, k, get(out, k) * (1 / energy) * get(aligned, k))


@inline
def _shape(cross: Split, aligned: Split) -> tuple[float, float, float]:
    """Slope and curvature of the log of the RMS correlation at lag zero, and its mean frequency."""
    size = aligned.size // 2
    energy = curvature = 0.0
    centre = 0j
    for block in range(cross.shape[0]):
        row = cross[block]
        plain = once = twice = join(splat(0.0), splat(0.0))
        for k in range(0, size, LANES):
            radians = frequencies(k, size) * (2 * math.pi)
            term = get(row, k) * get(aligned, k)
            plain += term
            once += term * radians
            twice += term * (radians * radians)
        value, first = summed(plain), summed(once)
        energy += value.real**2 + value.imag**2
        centre += first * value.conjugate()
        curvature += (summed(twice) * value.conjugate()).real - first.real**2 - first.imag**2
    slope = centre.imag / energy
    return slope, curvature / energy + 2 * slope * slope, centre.real / energy


@inline
def _slope_variance(coherent: Split, centre: float, bandwidth: float) -> float:
    """The slope's variance, from how far the spectrum's phase strays from the peak's.

    Noise moves bins one by one and a near echo moves whole bands, so take the worse of the two.
    """
    size = coherent.size // 2
    by_bin, by_band = splat(0.0), 0.0
    for first in range(0, size, size // _BANDS):
        band = splat(0.0)
        for k in range(first, first + size // _BANDS, LANES):
            pull = get(coherent, k).imag * (frequencies(k, size) * (2 * math.pi) - centre)
            by_bin += pull * pull
            band += pull
        by_band += total(band) ** 2
    return max(bandwidth * total(by_bin), by_band)


@kernel
def refine_peak(welch: Welch, cross: Split, weights: Float32, lag: float) -> tuple[float, float]:
    """Climb the band-limited correlation from near a peak: its lag and sigma, in samples.

    Sigma is a sandwich estimate, so it holds for any weights. It does not cover having picked the
    wrong peak. Both are NaN if there is no peak.
    """
    aligned, coherent = scratch(2 * weights.size), scratch(2 * weights.size)
    reach = 0.5
    for _ in range(24):
        align(weights, lag, aligned)
        slope, curvature, centre = _shape(cross, aligned)
        if not math.isfinite(slope):
            break
        # Newton's step on the logarithm, which is concave over the whole of a lone lobe.
        step = slope / curvature if curvature > 0 else math.copysign(math.inf, slope)
        if abs(step) < 0.02:
            align(weights, lag + step, aligned)
            follow(cross, aligned, coherent)
            sigma = math.sqrt(_slope_variance(coherent, centre, welch.bandwidth)) / curvature
            return lag + step, max(sigma, 1e-5)
        lag += min(max(step, -reach), reach)
        reach = 1.5 * reach if abs(step) > reach else 0.5  # lobes may be many samples wide
    return math.nan, math.nan
