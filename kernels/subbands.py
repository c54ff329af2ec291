"""FS-GCC's matrices (Cobos and others, 2020): a PHAT correlation for each of many narrow bands."""

from skyfix.kernels.arrays import Complex64, Int64, Split, get, put, scratch
from skyfix.kernels.elementary import delay_turn, phasor, power, ramp
from skyfix.kernels.fft import fft
from skyfix.kernels.jit import kernel
from skyfix.kernels.lanes import LANES, root, splat, store, total
from skyfix.kernels.spectra import Welch, add_cross, segment_spectra, unit_scale

__all__ = ["BANDS", "SHARE", "band_correlations"]

BANDS, SHARE = 32, 8
"""So many bands, evenly spaced, each of which is this fraction of the sampled band wide."""

_LEAKAGE = 1e-6  # of the mean magnitude: a bin below it holds only the window's sidelobes


@kernel
def _one_band(
    welch: Welch, phases: Split, band: int, work: Split, spare: Split, out: Complex64
) -> None:
    size = welch.plan.size
    width = size // SHARE
    work[:] = 0.0
    first = band * size // BANDS // LANES * LANES
    for k in range(0, width, LANES):
        window = phasor((ramp() + (k + 0.5)) * (0.5 / width)).imag
        # The band moves to zero frequency, so that one path makes the rows multiples of each other.
        place = (k - width // 2) & (size - 1)
        turn = delay_turn((first + k) & (size - 1), size, -float(out.size // 2))
        put(work, place, get(phases, (first + k) & (size - 1)) * turn * (window * window))
    fft(welch.plan, work, spare, work)
    for lag in range(0, out.size, LANES):
        store(out, lag, get(work, lag))


@kernel
def band_correlations(
    welch: Welch, references: Complex64, others: Complex64, pairs: Int64, out: Complex64
) -> None:
    """Write each pair's matrix (pair, band, lag), whole lanes with lag zero in the middle."""
    size = welch.plan.size
    stored = 2 * size * welch.starts.size
    first, second = scratch(stored), scratch(stored)
    cross, work, spare = scratch(2 * size), scratch(2 * size), scratch(2 * size)
    for pair in range(pairs.shape[0]):
        reference, other = references[pairs[pair, 0]], others[pairs[pair, 1]]
        segment_spectra(welch, reference, 0, first, unit_scale(reference))
        segment_spectra(welch, other, 0, second, unit_scale(other))
        cross[:] = 0.0
        add_cross(first, second, cross)
        summed = splat(1e-20)
        for k in range(0, size, LANES):
            summed += root(power(get(cross, k)))
        floor = _LEAKAGE * total(summed) / size
        for k in range(0, size, LANES):
            put(cross, k, get(cross, k) * (1.0 / (root(power(get(cross, k))) + floor)))
        for band in range(BANDS):
            _one_band(welch, cross, band, work, spare, out[pair, band])
