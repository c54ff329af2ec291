"""Spectra of overlapping, windowed segments, for Welch's averages."""

from typing import NamedTuple

import numpy as np

from skyfix.kernels.arrays import (
    Complex64,
    Float32,
    Int64,
    Split,
    copy_padded,
    get,
    magnitude_scale,
    put,
    scratch,
)
from skyfix.kernels.elementary import conj, power
from skyfix.kernels.fft import Plan, fft
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, load, store, unzip

__all__ = ["FLOOR", "Welch", "add_cross", "segment_spectra", "sum_power", "unit_scale"]

FLOOR = 1e-7
"""Of a spectrum's mean power. Below it lie only leakage and rounding, which no weight may lift."""


class Welch(NamedTuple):
    plan: Plan
    window: Float32  # of the plan's size, ending in zeros if the signal is shorter
    starts: Int64  # each segment's first sample
    bandwidth: float  # how many neighbouring bins of a product of spectra vary as one
    lags: int  # correlations are read from -lags to lags


@inline
def unit_scale(iq: Complex64) -> float:
    """What brings a signal's peak near one."""
    return 1 / max(magnitude_scale(iq.view(np.float32)), 1e-37)


@kernel
def segment_spectra(welch: Welch, iq: Complex64, shift: int, out: Split, scale: float) -> None:
    """Write each segment's spectrum to `out`, one after another, reading `shift` samples later.

    `scale` must bring the signal near one, so that products of spectra stay within float32.
    """
    size = welch.plan.size
    work, spare = scratch(2 * size), scratch(2 * size)
    source = iq.view(np.float32)
    for index, start in enumerate(welch.starts):
        segment = source[2 * (start + shift) :]
        if start + shift < 0 or segment.size < 2 * size:
            copy_padded(source, 2 * (start + shift), spare)
            segment = spare
        for n in range(0, size, LANES):
            samples = unzip(load(segment, 2 * n), load(segment, 2 * n + LANES))
            put(work, n, samples * (load(welch.window, n) * scale))
        fft(welch.plan, work, spare, out[2 * size * index :])


@kernel
def sum_power(spectra: Split, out: Float32) -> None:
    """The power spectrum, summed over the segments in `spectra`."""
    out[:] = 0.0
    for first in range(0, spectra.size // 2, out.size):
        for k in range(0, out.size, LANES):
            store(out, k, load(out, k) + power(get(spectra, first + k)))


@kernel
def add_cross(reference: Split, other: Split, out: Split) -> None:
    """Add the cross spectrum X0 X1* of each segment to `out`.

    If the other signal is the reference delayed by d, its forward transform peaks at lag +d.
    """
    size = out.size // 2
    for first in range(0, reference.size // 2, size):
        for k in range(0, size, LANES):
            put(out, k, get(out, k) + get(reference, first + k) * conj(get(other, first + k)))
