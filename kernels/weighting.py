"""The spectra of a pair, cleaned, and the weights under which their paths stand out."""

from skyfix.kernels.arrays import Complex64, Float32, Split, get, scratch
from skyfix.kernels.crashes import quieten_bursts, spectra_without_spikes
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, larger, load, root, splat, store, total
from skyfix.kernels.peaks import align, follow
from skyfix.kernels.spectra import Welch, sum_power
from skyfix.kernels.whitening import continuum, quantile, smooth

__all__ = ["describe", "table", "weigh_by_coherence", "weigh_by_power"]

_LEAST_SIGNAL = 0.03  # share of any bin's power that is assumed to be signal
_CHANCE_COHERENCE = 0.1  # of the best; bins below it are left out
_TAPER_PASSES = 6  # soft band edges keep the sidelobes from passing for paths


@inline
def table(rows: int, columns: int) -> Float32:
    return scratch(rows * columns).reshape(rows, columns)


@kernel
def describe(
    welch: Welch,
    group: int,
    steady: bool,
    iq: Complex64,
    spectra: Split,
    powers: Float32,
    level: Float32,
    gain: Float32,
) -> bool:
    """Write a signal's spectra by segment, its power by block, and its continuum.

    Gives whether it is a forest of lines, as a signal is that repeats within the lag window.
    """
    size, summed = level.size, scratch(level.size)
    spectra_without_spikes(welch, iq, steady, spectra)
    for attempt in range(3):  # a loud burst hides weaker ones
        summed[:] = 0.0
        for block in range(powers.shape[0]):
            row = powers[block]
            sum_power(spectra[2 * size * group * block : 2 * size * group * (block + 1)], row)
            for k in range(0, size, LANES):
                store(summed, k, load(summed, k) + load(row, k) * (1 / powers.shape[0]))
        lines = continuum(summed, welch.starts.size, level, gain)
        if not (steady and attempt < 2 and quieten_bursts(powers, level, gain, group, spectra)):
            break
    return lines > max(0.03 * size, 40)


@inline
def weigh_by_power(levels: Float32, gains: Float32, whitening: Float32, weights: Float32) -> float:
    """Whiten both signals, and favour where they rise above the noise. Gives their purity."""
    noise_0, noise_1 = quantile(levels[0], 0.3), quantile(levels[1], 0.3)  # past any stop band
    shares = signal = splat(0.0)
    for k in range(0, weights.size, LANES):
        first, second = load(levels[0], k), load(levels[1], k)
        white = root(load(gains[0], k) / first) * root(load(gains[1], k) / second)
        share = larger(1.0 - 0.5 * (noise_0 / first + noise_1 / second), splat(_LEAST_SIGNAL))
        store(whitening, k, white)
        store(weights, k, white * share)
        shares += share * share
        signal += share * share * share * share
    return total(signal) / total(shares)


@inline
def weigh_by_coherence(cross: Split, lag: float, whitening: Float32, weights: Float32) -> None:
    """Weight anew, by where the path at `lag` shows the signal really to lie."""
    aligned, coherent = scratch(2 * weights.size), scratch(2 * weights.size)
    align(weights, lag, aligned)
    follow(cross, aligned, coherent)
    for k in range(0, weights.size, LANES):
        store(weights, k, get(coherent, k).real * load(whitening, k) / (load(weights, k) + 1e-30))
    for _ in range(_TAPER_PASSES):
        smooth(weights)
    best = quantile(weights, 1.0)
    for k in range(0, weights.size, LANES):
        coherence = larger(load(weights, k) * (1 / best) - _CHANCE_COHERENCE, splat(0.0))
        store(weights, k, coherence * load(whitening, k))
