"""Taming static crashes. One click fills every bin, so whitening would let it outweigh a signal."""

import math

import numpy as np

from skyfix.kernels.arrays import Complex64, Float32, Split, scratch
from skyfix.kernels.elementary import power
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, larger, load, splat, store, total
from skyfix.kernels.spectra import Welch, segment_spectra, unit_scale
from skyfix.kernels.whitening import quantile

__all__ = ["quieten_bursts", "spectra_without_spikes"]

_TILE = 256
_CREST = 25.0  # in power, over the level round about; a signal that is on 4 % of the time passes
_BURST = 3.0  # times the median block's whitened energy


@inline
def _clip_tile(iq: Complex64, start: int, scale: float, blank: bool, out: Complex64) -> bool:
    """Limit a tile to the crest over its own and its neighbours' power, spikes left out.

    Gives whether any sample was over it.
    """
    around, limit = iq[max(start - _TILE, 0) : start + 2 * _TILE], math.inf
    for _ in range(5):
        energy = 0.0
        for sample in around:
            energy += min((scale * sample.real) ** 2 + (scale * sample.imag) ** 2, limit)
        limit = _CREST * energy / around.size
    found = False
    for n in range(start, min(start + _TILE, iq.size)):
        level = (scale * iq[n].real) ** 2 + (scale * iq[n].imag) ** 2
        if level > limit:
            out[n] = iq[n] * (0.0 if blank else math.sqrt(limit / level))
            found = True
    return found


@kernel
def spectra_without_spikes(welch: Welch, iq: Complex64, steady: bool, out: Split) -> None:
    """As `segment_spectra`, with lone spikes clipped.

    If the signal is taken as `steady`, they are blanked; and as their ringing would remain, the
    segments that they hit are dropped, if enough others are left.
    """
    scale, tiles = unit_scale(iq), -(-iq.size // _TILE)
    energies, peaks = np.zeros(tiles + 2), np.zeros(tiles)
    for tile in range(tiles):
        energy = peak = splat(0.0)
        for n in range(tile * _TILE, min((tile + 1) * _TILE, iq.size), LANES):
            level = power(load(iq, min(n, iq.size - LANES)) * scale)
            energy, peak = energy + level, larger(level, peak)
        # The root of the sum of squares stands in for the largest of the lanes.
        energies[tile + 1], peaks[tile] = total(energy), math.sqrt(total(peak * peak))
    cleaned, spiked = iq, np.zeros(tiles + 1, np.int64)  # a running count
    for tile in range(tiles):
        mean = (energies[tile] + energies[tile + 1] + energies[tile + 2]) / (3 * _TILE)
        spiked[tile + 1] = spiked[tile]
        if peaks[tile] > _CREST * mean:
            cleaned = cleaned if spiked[tile] else iq.copy()
            spiked[tile + 1] += _clip_tile(iq, tile * _TILE, scale, steady, cleaned)
    segment_spectra(welch, cleaned, 0, out, unit_scale(cleaned) if spiked[tiles] else scale)
    size, hit = welch.plan.size, np.zeros(welch.starts.size, np.bool_)
    for index, start in enumerate(welch.starts):
        hit[index] = spiked[min((start + size - 1) // _TILE + 1, tiles)] > spiked[start // _TILE]
    if steady and 4 * hit.sum() <= 3 * hit.size:
        for index in range(hit.size):
            if hit[index]:
                out[2 * size * index : 2 * size * (index + 1)] = 0.0


@kernel
def quieten_bursts(
    powers: Float32, level: Float32, gain: Float32, group: int, spectra: Split
) -> bool:
    """Turn down the segments of each block whose whitened power, (block, bin), stands out.

    The louder a block was, the quieter it is left. Gives whether there was any.
    """
    blocks, size = powers.shape
    energies, whitening = scratch(blocks), scratch(size)
    for k in range(0, size, LANES):
        store(whitening, k, load(gain, k) / load(level, k))
    for block in range(blocks):
        row, energy = powers[block], splat(0.0)
        for k in range(0, size, LANES):
            energy += load(row, k) * load(whitening, k)
        energies[block] = total(energy)
    heard = energies[energies > 0]  # not those that were dropped
    limit, found = _BURST * quantile(heard, 0.5) if heard.size else 0.0, False
    for block in range(blocks):
        if energies[block] > limit:
            part, found = spectra[2 * size * group * block : 2 * size * group * (block + 1)], True
            for i in range(0, part.size, LANES):
                store(part, i, load(part, i) * (limit / energies[block]))
    return found
