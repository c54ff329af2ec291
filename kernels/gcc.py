"""Generalised cross-correlation from averaged spectra: the HF paper's (9) and (10)."""

import math

import numpy as np

from skyfix.kernels.arrays import Complex64, Float32, Float64, Int64, Split, get, put, scratch
from skyfix.kernels.elementary import power
from skyfix.kernels.fft import fft
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, Lanes, larger, load, root, splat, store, total
from skyfix.kernels.peaks import FALSE_ALARM, narrow, strongest_lag, widening
from skyfix.kernels.spectra import FLOOR, Welch, add_cross, segment_spectra, sum_power, unit_scale

__all__ = ["ECKART", "ML", "PHAT", "PLAIN", "ROTH", "SCOT", "correlate", "write_maps"]

PLAIN, ROTH, PHAT, SCOT, ML, ECKART = range(6)

_INCOHERENCE = 1e-3  # a coherence nearer to one than this is not believed


@inline
def _weight(weighting: int, cross: Lanes, power_0: Lanes, power_1: Lanes) -> Lanes:
    """Knapp and Carter's weights, from the cross spectrum's magnitude and both power spectra."""
    if weighting == PLAIN:
        return splat(1.0)
    if weighting == ROTH:
        return 1.0 / power_0
    if weighting == PHAT:
        return 1.0 / (cross + FLOOR)
    both = power_0 * power_1
    if weighting == SCOT:
        return 1.0 / root(both)
    if weighting == ML:
        return cross / larger(both - cross * cross, both * _INCOHERENCE)
    noise_0 = larger(power_0 - cross, power_0 * _INCOHERENCE)
    return cross / (noise_0 * larger(power_1 - cross, power_1 * _INCOHERENCE))


@inline
def _inverse_mean(powers: Float32) -> float:
    summed = splat(0.0)
    for k in range(0, powers.size, LANES):
        summed += load(powers, k)
    return powers.size / max(total(summed), 1e-30)


@kernel
def _weigh(
    welch: Welch, weighting: int, cross: Split, power_0: Float32, power_1: Float32
) -> tuple[Float32, Float32, float]:
    """The weights, the squared correlation at each lag, and its mean if the signals are unrelated.

    The correlation is scaled so that one clean path peaks at 1.
    """
    size = welch.plan.size
    weights, powers = scratch(size), scratch(size)
    work, spare = scratch(2 * size), scratch(2 * size)
    scale_0, scale_1 = _inverse_mean(power_0), _inverse_mean(power_1)  # to unit power
    scale = math.sqrt(scale_0 * scale_1)
    magnitudes = squares = splat(0.0)
    for k in range(0, size, LANES):
        value = get(cross, k) * scale
        magnitude = root(power(value))
        floored_0 = load(power_0, k) * scale_0 + FLOOR
        weight = _weight(weighting, magnitude, floored_0, load(power_1, k) * scale_1 + FLOOR)
        store(weights, k, weight * scale)
        put(work, k, value * weight)
        magnitudes += magnitude * weight
        squares += power(value * weight)
    fft(welch.plan, work, spare, work)
    unit = 1 / max(total(magnitudes), 1e-15)
    for lag in range(0, size, LANES):
        store(powers, lag, power(get(work, lag) * unit))
    return weights, powers, welch.bandwidth * total(squares) * unit * unit


@kernel
def write_maps(
    welch: Welch, weightings: Int64, cross: Split, power_0: Float32, power_1: Float32, maps: Float32
) -> None:
    """Write the correlation's magnitude, (weighting, lag), from the summed spectra."""
    lags, size = welch.lags, welch.plan.size
    for index in range(weightings.size):
        _, powers, _ = _weigh(welch, weightings[index], cross, power_0, power_1)
        early, late, row = powers[size - lags :], powers[: lags + 1], maps[index]
        for lag in range(lags):
            row[lag] = np.sqrt(early[lag])
        for lag in range(lags + 1):
            row[lags + lag] = np.sqrt(late[lag])


@inline
def _compare(
    welch: Welch,
    reference: Split,
    iq: Complex64,
    shift: int,
    spectra: Split,
    powers: Float32,
    cross: Split,
) -> None:
    """Write a signal's spectra, their power, and their cross spectrum with the reference's."""
    segment_spectra(welch, iq, shift, spectra, unit_scale(iq))
    sum_power(spectra, powers)
    cross[:] = 0.0
    add_cross(reference, spectra, cross)


@kernel
def correlate(
    welch: Welch,
    weightings: Int64,
    references: Complex64,
    others: Complex64,
    pairs: Int64,
    peaks: Float64,
    maps: Float32,
) -> None:
    """Correlate the rows `pairs` (pair, 2) of `references` and `others`, under each weighting.

    `maps` (pair, weighting, lag) takes the magnitudes. `peaks` (pair, 2) takes the first
    weighting's lag and sigma: NaN if there is no peak, and an infinite sigma if chance could have
    made it. Either output is skipped if it is empty.
    """
    size, lags = welch.plan.size, welch.lags
    stored = 2 * size * welch.starts.size
    spectra_0, spectra_1 = scratch(stored), scratch(stored)
    power_0, power_1, cross = scratch(size), scratch(size), scratch(2 * size)
    for pair in range(pairs.shape[0]):
        if pair == 0 or pairs[pair, 0] != pairs[pair - 1, 0]:
            reference = references[pairs[pair, 0]]
            segment_spectra(welch, reference, 0, spectra_0, unit_scale(reference))
            sum_power(spectra_0, power_0)
        _compare(welch, spectra_0, others[pairs[pair, 1]], 0, spectra_1, power_1, cross)
        if maps.size:
            write_maps(welch, weightings, cross, power_0, power_1, maps[pair])
        if not peaks.size:
            continue
        # Judge it under SCOT, whose value for unrelated signals is Gaussian whatever they are.
        _, powers, chance = _weigh(welch, SCOT, cross, power_0, power_1)
        threshold = chance * math.log((2 * lags + 1) / FALSE_ALARM)
        significant = powers[strongest_lag(powers, lags)[0]] > threshold
        lag, is_peak = strongest_lag(_weigh(welch, weightings[0], cross, power_0, power_1)[1], lags)
        # Segments that start a delay apart hold the same signal, so no coherence is lost, and the
        # window's leakage no longer pulls the peak towards zero.
        _compare(welch, spectra_0, others[pairs[pair, 1]], lag, spectra_1, power_1, cross)
        weights, _, _ = _weigh(welch, weightings[0], cross, power_0, power_1)
        summit = narrow(welch, cross.reshape(1, 2 * size), weights, 0.0)
        rest, sigma = summit.lag, summit.sigma * widening(summit)
        if not significant:
            rest, sigma = rest if abs(rest) < 1 else 0.0, math.inf
        elif not (is_peak and abs(lag + rest) <= lags + 1):
            rest = sigma = math.nan
        peaks[pair, 0], peaks[pair, 1] = lag + rest, sigma
