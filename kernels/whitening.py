"""Spectral weights for correlating signals whose band, noise level and carriers are unknown."""

from skyfix.kernels.arrays import Float32, scratch
from skyfix.kernels.elementary import ramp
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, larger, load, nearest, splat, store, total
from skyfix.kernels.spectra import FLOOR

__all__ = ["continuum", "quantile", "smooth"]

_SMOOTHING = 16  # bins on each side of one pass of the running mean
_LINE = 4  # bins on each side of a carrier that the Hann window's leakage fills
_ROUNDING = 1e-12  # of the strongest bin, in float32 transforms


@inline
def _wrap(values: Float32, padded: Float32) -> None:
    """Copy a spectrum between one vector of its other end on each side."""
    for k in range(-LANES, values.size + LANES, LANES):
        store(padded, k + LANES, load(values, k & (values.size - 1)))


@kernel
def smooth(values: Float32) -> None:
    """Replace a spectrum by its mean under a triangle, 65 bins at the base."""
    padded = scratch(values.size + 2 * LANES)
    for _ in range(2):
        _wrap(values, padded)
        for k in range(0, values.size, LANES):
            summed = splat(0.0)
            for offset in range(-_SMOOTHING, _SMOOTHING + 1):
                summed += load(padded, k + LANES + offset)
            store(values, k, summed * (1 / (2 * _SMOOTHING + 1)))


@inline
def _mute_leakage(powers: Float32, gain: Float32) -> None:
    """Silence the bins that hold no more than the strongest one's leakage and rounding."""
    line = 0
    for k in range(powers.size):
        line = k if powers[k] > powers[line] else line
    for k in range(0, powers.size, LANES):
        turns = (ramp() + (k - line)) * (1 / powers.size)
        bins = abs(turns - nearest(turns)) * powers.size
        skirt = 1.0 / larger(bins * bins * bins, splat(1.0))  # Hann's, about three times over
        leakage = (skirt * skirt + _ROUNDING) * powers[line]
        store(gain, k, load(gain, k) * larger(1.0 - leakage / load(powers, k), splat(0.0)))


@kernel
def continuum(powers: Float32, segments: int, level: Float32, gain: Float32) -> float:
    """Split a power spectrum into a smooth `level`, and a power `gain` that notches its lines.

    Gives how many bins the tall lines fill.
    """
    padded = scratch(powers.size + 2 * LANES)
    # A running minimum and then a running maximum take off narrow peaks, and keep band edges.
    for sign, source in ((-1.0, powers), (1.0, level)):
        _wrap(source, padded)
        for k in range(0, powers.size, LANES):
            extreme = load(padded, k + LANES) * sign
            for offset in range(-_LINE, _LINE + 1):
                extreme = larger(load(padded, k + LANES + offset) * sign, extreme)
            store(level, k, extreme * sign)
    allowance = 2 + 16 / segments  # how far chance alone lifts a bin above its neighbours
    summed = notched = splat(0.0)
    for k in range(0, powers.size, LANES):
        excess = larger(load(powers, k) / (load(level, k) * allowance + 1e-30), splat(1.0))
        kept = 1.0 / excess
        store(gain, k, kept * kept)
        store(level, k, load(level, k) + (load(powers, k) * kept - load(level, k)) * kept)
        summed, notched = summed + load(level, k), notched + larger(1.0 - 10.0 * kept, splat(0.0))
    _mute_leakage(powers, gain)
    smooth(level)
    floor = FLOOR * total(summed) / powers.size + 1e-18
    for k in range(0, powers.size, LANES):
        store(level, k, load(level, k) + floor)
    return total(notched)


@kernel
def quantile(values: Float32, share: float) -> float:
    """A quantile of a smooth array, from about 64 evenly spaced values."""
    step = max(values.size // 64, 1)
    ranked = scratch(values.size // step)
    for count in range(ranked.size):
        place = count
        while place and ranked[place - 1] > values[count * step]:
            ranked[place] = ranked[place - 1]
            place -= 1
        ranked[place] = values[count * step]
    return float(ranked[int(share * (ranked.size - 1))])
