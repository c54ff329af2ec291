"""Finding a correlation's peak, first among whole lags and then between them.

`cross` holds a cross spectrum for each block of time, (block, bin), and the peak is that of the
correlation's power summed over the blocks. Plain GCC is the case of one block.
"""

import math
from typing import NamedTuple

from skyfix.kernels.arrays import Float32, Split, get, put, scratch
from skyfix.kernels.elementary import delay_turn, frequencies, summed
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, join, larger, load, nearest, splat, store, total
from skyfix.kernels.spectra import Welch

__all__ = [
    "FALSE_ALARM",
    "align",
    "at_zero",
    "climb",
    "follow",
    "narrow",
    "strongest_lag",
    "widening",
]

FALSE_ALARM = 1e-3
"""About how often unrelated signals may give a delay."""

_SIDELOBE = 0.12  # in power; the first sidelobe of a flat band is 0.047 of its peak
_BANDS = 16
_SMOOTH = 0.1  # a curvature this certain is the signal's own
_RIPPLED = 0.22  # a curvature this uncertain may be the noise's


class Summit(NamedTuple):
    lag: float
    sigma: float  # of this peak; it does not cover having picked the wrong one
    noise: float  # the peak's relative variance
    ripple: float  # the curvature's relative sigma
    centre: float  # the signal's mean frequency, in radians a sample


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


@inline
def at_zero(row: Split, aligned: Split) -> complex:
    """One block's correlation at the lag that `aligned` has moved to zero."""
    value = join(splat(0.0), splat(0.0))
    for k in range(0, aligned.size // 2, LANES):
        value += get(row, k) * get(aligned, k)
    return summed(value)


@kernel
def follow(cross: Split, aligned: Split, out: Split) -> None:
    """Average the blocks along the path at lag zero, so that its weighted sum over bins is 1."""
    size = out.size // 2
    out[:] = 0.0
    energy = 1e-300
    for block in range(cross.shape[0]):
        row = cross[block]
        gain = at_zero(row, aligned).conjugate()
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
def _noise(coherent: Split, centre: float, bandwidth: float) -> tuple[float, float, float]:
    """The variances of the peak's value, slope and curvature, from how its bins' phases stray.

    Noise moves bins one by one and a near echo moves whole bands: the slope gets the worse.
    """
    size = coherent.size // 2
    value = slope = curvature = splat(0.0)
    by_band = 0.0
    for first in range(0, size, size // _BANDS):
        band = splat(0.0)
        for k in range(first, first + size // _BANDS, LANES):
            stray, lever = get(coherent, k).imag, frequencies(k, size) * (2 * math.pi) - centre
            pull = stray * lever
            value, slope, band = value + stray * stray, slope + pull * pull, band + pull
            curvature = curvature + pull * lever * pull * lever
        by_band += total(band) ** 2
    return (
        bandwidth * total(value),
        max(bandwidth * total(slope), by_band),
        bandwidth * total(curvature),
    )


@kernel
def climb(welch: Welch, cross: Split, weights: Float32, lag: float) -> Summit:
    """Climb the band-limited correlation from near a peak. All is NaN if there is none."""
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
            noise, slope_noise, curvature_noise = _noise(coherent, centre, welch.bandwidth)
            ripple = math.sqrt(curvature_noise) / curvature
            sigma = math.sqrt(slope_noise) / curvature  # the sandwich estimate, for any weights
            return Summit(lag + step, max(sigma, 1e-5), noise, ripple, centre)
        lag += min(max(step, -reach), reach)
        reach = 1.5 * reach if abs(step) > reach else 0.5  # lobes may be many samples wide
    return Summit(math.nan, math.nan, math.nan, math.nan, math.nan)


@inline
def widening(summit: Summit) -> float:
    """The factor on a sigma, for the chance that this summit's curvature is the noise's."""
    return 1 + (summit.ripple / _RIPPLED) ** 4


@kernel
def narrow(welch: Welch, cross: Split, weights: Float32, lag: float) -> Summit:
    """Climb from near a peak, and confine `weights` to the signal's band if that is narrow.

    Bins far from a narrow signal put ripples on its broad peak, and a ripple's top looks sharp.
    While that may be so, halve the band about the signal, as long as that sheds only noise.
    """
    best = last = climb(welch, cross, weights, lag)
    whole, narrowed, half_width = weights.copy(), scratch(weights.size), 0.7
    while last.ripple > _SMOOTH and half_width * weights.size > 8:
        half_width *= 0.5
        for k in range(0, weights.size, LANES):
            away = frequencies(k, weights.size) - last.centre / (2 * math.pi)
            away = (away - nearest(away)) * (1 / half_width)
            taper = larger(1.0 - away * away, splat(0.0))
            store(narrowed, k, load(whole, k) * taper * taper)
        last = climb(welch, cross, narrowed, last.lag)
        if not last.noise < 1.3 * best.noise:
            break
        if last.noise < 0.7 * best.noise:
            best = last
            for k in range(0, weights.size, LANES):
                store(weights, k, load(narrowed, k))
    return best
