"""Correlations block by block, so that paths stay visible while they fade and turn in phase.

Two-dimensional arrays have the axes (block, bin) or (block, lag).
"""

import math

from skyfix.kernels.arrays import Float32, Split, get, put, scratch
from skyfix.kernels.elementary import conj, power
from skyfix.kernels.fft import fft
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, join, load, splat, store, total
from skyfix.kernels.peaks import FALSE_ALARM, align, at_zero, strongest_lag
from skyfix.kernels.spectra import Welch, add_cross

__all__ = ["auto_tracks", "cross_blocks", "cross_tracks", "detect", "keep_window"]

_PERSISTENCE = 0.8  # credit for keeping phase from one block to the next
_BEYOND_DOUBT = 15.0  # times the power of chance
_OVERLAP = 0.043  # how alike chance makes two blocks whose Hann windows overlap by half


@inline
def keep_window(correlation: Split, row: Split) -> None:
    """Copy the lags about zero to a row, whose middle is lag zero."""
    reach = row.size // 4
    for lag in range(-reach, reach, LANES):
        put(row, lag + reach, get(correlation, lag & (correlation.size // 2 - 1)))


@kernel
def _strongest(
    welch: Welch, cross: Split, weights: Float32, purity: float
) -> tuple[int, float, float]:
    """The lag with the most power over all blocks, its merit, and its power over chance's mean.

    A merit of 1 is the threshold for Gaussian signals. Those with a real envelope, such as AM,
    correlate by chance along one axis only, which doubles the power's variance if they are pure.
    """
    size = welch.plan.size
    work, spare, before = scratch(2 * size), scratch(2 * size), scratch(2 * size)
    powers = scratch(size)
    powers[:] = 0.0
    before[:] = 0.0
    mean = variance = chance_before = 0.0  # of the power at one lag, if the signals are unrelated
    for block in range(cross.shape[0]):
        row, energy = cross[block], splat(0.0)
        for k in range(0, size, LANES):
            value = get(row, k) * load(weights, k)
            put(work, k, value)
            energy += power(value)
        chance = welch.bandwidth * total(energy)
        mean += chance + _PERSISTENCE * _OVERLAP * math.sqrt(chance * chance_before)
        variance += chance * (chance + 0.5 * _PERSISTENCE**2 * chance_before)
        fft(welch.plan, work, spare, work)
        for lag in range(0, size, LANES):
            value = get(work, lag)
            lasting = (value * conj(get(before, lag))).real
            store(powers, lag, load(powers, lag) + power(value) + lasting * _PERSISTENCE)
        work, before, chance_before = before, work, chance
    # That power is close to Gamma-distributed. Wilson and Hilferty's cube gives its quantile.
    ninth = (1 + purity) * variance / (9 * mean * mean)
    deviations = math.sqrt(2 * math.log((2 * welch.lags + 1) / FALSE_ALARM)) - 0.6
    threshold = mean * (1 - ninth + deviations * math.sqrt(ninth)) ** 3
    lag, is_peak = strongest_lag(powers, welch.lags)
    return lag, (powers[lag] - mean) / (threshold - mean) * is_peak, powers[lag] / mean


@inline
def cross_blocks(spectra: Split, group: int, shift: int, cross: Split) -> None:
    """Each block's cross spectrum, with the other signal's segments rotated by `shift`."""
    width = cross.shape[1]
    segments = spectra.shape[1] // width
    cross[:] = 0.0
    for segment in range(segments):
        first, second = segment * width, (segment + shift) % segments * width
        add_cross(
            spectra[0, first : first + width],
            spectra[1, second : second + width],
            cross[segment // group],
        )


@inline
def _keeps_phase(cross: Split, weights: Float32, lag: int) -> bool:
    """Whether a lag's correlation turns steadily between blocks that share no samples."""
    aligned, blocks = scratch(2 * weights.size), cross.shape[0]
    align(weights, float(lag), aligned)
    last = before_last = steadiness = 0j
    energy = chance = 0.0
    for block in range(blocks):
        value = at_zero(cross[block], aligned)
        product = value * before_last.conjugate()
        steadiness, chance = steadiness + product, chance + abs(product) ** 2
        last, before_last, energy = value, last, energy + abs(value) ** 2
    return abs(steadiness) > max(0.3 * energy, 3.2 * math.sqrt(chance))


@kernel
def detect(
    welch: Welch,
    group: int,
    steady: bool,
    spectra: Split,
    weights: Float32,
    purity: float,
    cross: Split,
) -> tuple[int, bool]:
    """Fill `cross` from both signals' `spectra`. Gives the strongest lag, and if it is real."""
    cross_blocks(spectra, group, 0, cross)
    lag, merit, height = _strongest(welch, cross, weights, purity)
    segments = welch.starts.size
    if not merit > 1 or (steady and height > _BEYOND_DOUBT) or segments < 6:
        return lag, merit > 1
    if _keeps_phase(cross, weights, lag):
        return lag, True
    # Keyed and pulsed signals match by chance far better than Gaussian ones. See how well these
    # two match when they are seconds out of step.
    matches = 0
    for fifths in range(1, 5):
        cross_blocks(spectra, group, min(max(fifths * segments // 5, 2), segments - 2), cross)
        matches += _strongest(welch, cross, weights, purity)[1] > max(0.45 * merit, 0.75)
    cross_blocks(spectra, group, 0, cross)
    return lag, matches < 2


@kernel
def cross_tracks(welch: Welch, cross: Split, weights: Split, tracks: Split) -> None:
    """Each block's cross-correlation, turned so that its value at lag zero is real."""
    size = welch.plan.size
    work, spare = scratch(2 * size), scratch(2 * size)
    for block in range(cross.shape[0]):
        row, track = cross[block], tracks[block]
        for k in range(0, size, LANES):
            put(work, k, get(row, k) * get(weights, k))
        fft(welch.plan, work, spare, work)
        keep_window(work, track)
        pilot = complex(work[0], -work[LANES])
        turn = pilot / max(abs(pilot), 1e-30)
        for lag in range(0, track.size // 2, LANES):
            put(track, lag, get(track, lag) * turn)


@kernel
def auto_tracks(
    welch: Welch, powers: Float32, noise: float, weights: Float32, tracks: Split
) -> None:
    """Each block's autocorrelation, less that of white noise at the level `noise`."""
    size = welch.plan.size
    work, spare = scratch(2 * size), scratch(2 * size)
    for block in range(powers.shape[0]):
        row = powers[block]
        for k in range(0, size, LANES):
            put(work, k, join((load(row, k) - noise) * load(weights, k), splat(0.0)))
        fft(welch.plan, work, spare, work)
        keep_window(work, tracks[block])
