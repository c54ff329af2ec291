"""What the learned estimator sees: evidence of paths at each lag about the strongest peak.

With that peak at lag zero, a segment's correlation at another lag turns in phase with the
autocorrelation of the link whose path it is. Sums over time of such products tell a precursor on
one link from an echo on the other. A real waveform, such as AM, gives all this a second time, with
other noise, when one spectrum is mirrored instead of conjugated.
"""

import cmath
import math

import numpy as np

from skyfix.kernels.arrays import (
    Complex64,
    Float32,
    Float64,
    Int64,
    Split,
    copy_padded,
    element,
    get,
    put,
    scratch,
)
from skyfix.kernels.elementary import conj, frequencies, phasor, power
from skyfix.kernels.fft import Plan, fft
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, join, load, splat, store, total
from skyfix.kernels.peaks import align, narrow
from skyfix.kernels.spectra import Welch
from skyfix.kernels.tracks import cross_blocks, keep_window
from skyfix.kernels.weighting import describe, table, weigh_by_coherence, weigh_by_power
from skyfix.kernels.whitening import quantile

__all__ = ["AUTO_MEANS", "AUTO_POWERS", "BINS", "CHANNELS", "LAGS", "gather_evidence"]

BINS, LAGS, CHANNELS = 1024, 128, 33
"""So many bins about the signal's centre give so many lags, a bin span's inverse apart."""

AUTO_POWERS, AUTO_MEANS = [10, 21], [13, 24]
"""The channels of each end's autocorrelation: its power, and its mean."""

_ZERO = LAGS // 2
_SHORT, _LONG = 0.85, 2.0  # sigmas of the two averages over time, in segments


@kernel
def _smoothed(tracks: Split, sigma: float, turn: complex) -> Split:
    """Average each segment with its neighbours, after undoing a steady turn between them."""
    segments, reach = tracks.shape[0], int(2.1 * sigma)
    out, weights = table(segments, 2 * LAGS), np.empty(2 * reach + 1, np.complex64)
    for step in range(-reach, reach + 1):
        weights[reach + step] = cmath.rect(
            math.exp(-0.5 * (step / sigma) ** 2), -step * cmath.phase(turn)
        )
    source, target = tracks.reshape(-1), out.reshape(-1)
    for segment in range(segments):
        for lag in range(0, LAGS, LANES):
            value = join(splat(0.0), splat(0.0))
            for other in range(max(segment - reach, 0), min(segment + reach + 1, segments)):
                value += get(source, other * LAGS + lag) * weights[reach + other - segment]
            put(target, segment * LAGS + lag, value)
    return out


@kernel
def _inner(first: Split, second: Split, sign: float) -> Complex64:
    """The sum over segments of the first times the second, which a sign of -1 conjugates."""
    out, x, y = np.empty(LAGS, np.complex64), first.reshape(-1), second.reshape(-1)
    for lag in range(0, LAGS, LANES):
        value = join(splat(0.0), splat(0.0))
        for i in range(lag, x.size // 2, LAGS):
            value += get(x, i) * join(get(y, i).real, get(y, i).imag * sign)
        store(out, lag, value)
    return out


@kernel
def _times_peak(tracks: Split, peaks: Split) -> Split:
    """Each segment times the conjugate of another table's value at lag zero."""
    out = table(tracks.shape[0], 2 * LAGS)
    for segment in range(tracks.shape[0]):
        row = tracks[segment]
        target = out[segment]
        peak = element(peaks[segment], _ZERO).conjugate()
        for lag in range(0, LAGS, LANES):
            put(target, lag, get(row, lag) * peak)
    return out


@kernel
def _write(values: Complex64, scale: float, out: Float32) -> None:
    """The signed root of the real part over a scale."""
    inverse = np.float32(1 / max(abs(scale), 1e-25))
    for lag in range(LAGS):
        share = values[lag].real * inverse
        out[lag] = np.copysign(np.sqrt(min(abs(share), np.float32(100.0))), share)


@kernel
def _write_power(tracks: Split, scale: float, out: Float32) -> float:
    """Write the power by lag over `scale`, or over that at lag zero. Return the latter."""
    powers = _inner(tracks, tracks, -1.0)
    _write(powers, scale or powers[_ZERO].real, out)
    return powers[_ZERO].real


@kernel
def _write_split(tracks: Split, along: Float32, across: Float32) -> Complex64:
    """Write the part that follows lag zero, which is returned too, and the power of the rest."""
    ones = np.zeros_like(tracks)
    ones.reshape(-1, 2 * LANES)[:, :LANES] = 1.0
    powers, common = _inner(tracks, tracks, -1.0), _inner(_times_peak(tracks, tracks), ones, 1.0)
    peak = max(powers[_ZERO].real, np.float32(1e-25))
    for lag in range(LAGS):
        common[lag] *= 1 / peak
        powers[lag] -= peak * (common[lag].real ** 2 + common[lag].imag ** 2)
    _write(common, 1.0, along)
    _write(powers, peak, across)  # type: ignore[arg-type]
    return common


@kernel
def _less(first: Split, second: Split, mirrored: bool) -> Split:
    """The first table less the second, or its negative with the lags reversed."""
    out = first - second
    for segment in range(out.shape[0] * mirrored):
        row = out[segment].copy()
        for lag in range(LAGS):
            value, place = element(row, -lag % LAGS), 2 * lag - lag % LANES
            out[segment, place], out[segment, place + LANES] = -value.real, -value.imag
    return out


@inline
def _turn(tracks: Split) -> complex:
    return complex(_inner(tracks[1:], tracks[:-1], -1.0)[_ZERO])


@kernel
def _summarise(tracks: Split, out: Float32) -> None:
    """Write the channels, from the cross, mirrored cross, two auto and two mirrored auto tracks."""
    turn, mirror_turn = _turn(tracks[0]), _turn(tracks[1])
    short, long = _smoothed(tracks[0], _SHORT, turn), _smoothed(tracks[0], _LONG, turn)
    mirror = _smoothed(tracks[1], _LONG, mirror_turn)
    peak = _write_power(tracks[0], 0.0, out[0])
    short_peak, long_peak = _write_power(short, 0.0, out[1]), _write_power(long, 0.0, out[2])
    _write(_write_split(short, out[3], out[4]) * np.complex64(-1j), 1.0, out[5])
    lasting = _inner(tracks[0, 2:], tracks[0, :-2], -1.0) * np.complex64(
        cmath.rect(1.0, -2 * cmath.phase(turn))
    )
    _write(lasting, peak, out[6])
    _write(lasting * np.complex64(-1j), peak, out[7])
    _write_power(_smoothed(tracks[1], _SHORT, mirror_turn), short_peak, out[8])
    _write_power(mirror, long_peak, out[9])
    led_short = _times_peak(short, short)
    led_long = _times_peak(long, long)
    led_mirror = _times_peak(mirror, mirror)
    strays = []
    for end in range(2):
        own, sign = out[10 + 11 * end :], 2.0 * end - 1.0
        auto_short = _smoothed(tracks[2 + end], _SHORT, 1 + 0j)
        auto_long = _smoothed(tracks[2 + end], _LONG, 1 + 0j)
        _write_power(tracks[2 + end], 0.0, own[0])
        level = _write_power(auto_short, 0.0, own[1])
        _write_power(auto_long, 0.0, own[2])
        _write_split(auto_short, own[3], own[4])
        _write_power(_smoothed(tracks[4 + end], _SHORT, _turn(tracks[4 + end])), level, own[5])
        match = _inner(led_short, auto_short, -1.0)
        _write(match, match[_ZERO].real, own[6])
        match = _inner(led_long, auto_long, -1.0)
        _write(match, match[_ZERO].real, own[7])
        _write(_inner(led_mirror, auto_long, sign), match[_ZERO].real, own[8])
        _write(
            _inner(led_long, led_mirror, sign), _inner(led_long, led_long, -1.0)[_ZERO].real, own[9]
        )
        # The source's own autocorrelation, and this link's paths, cancel in the difference.
        first, second = _times_peak(led_short, auto_short), _times_peak(auto_short, led_short)
        scale = _inner(first, first, -1.0)[_ZERO].real
        _write_power(_less(first, second, False), scale, own[10])
        strays.append((_less(first, second, end == 1), float(scale)))
    _write(_inner(strays[0][0], strays[1][0], 1.0), math.sqrt(strays[0][1] * strays[1][1]), out[32])


@inline
def _band(weights: Float32, levels: Float32) -> tuple[float, float]:
    """The centre and the RMS width of the weighted signal, in cycles a sample."""
    size, mean, whole = weights.size, join(splat(0.0), splat(0.0)), splat(0.0)
    first, second = levels[0], levels[1]
    for k in range(0, size, LANES):
        share = load(weights, k) * (load(first, k) + load(second, k))
        mean, whole = mean + phasor(frequencies(k, size)) * share, whole + share
    centre = complex(total(mean.real), total(mean.imag)) * (1 / total(whole))
    return cmath.phase(centre) / (2 * math.pi), math.sqrt(
        -2 * math.log(min(abs(centre) + 1e-30, 1.0))
    ) / (2 * math.pi)


@kernel
def _mirror(spectrum: Split, out: Split) -> None:
    size = spectrum.size // 2
    for k in range(size):
        source = np.uint64(2 * (-k & (size - 1)) - (-k & (LANES - 1)))
        place = np.uint64(2 * k - (k & (LANES - 1)))
        out[place] = spectrum[source]
        out[place + np.uint64(LANES)] = spectrum[source + np.uint64(LANES)]


@kernel
def _follow_paths(
    plan: Plan,
    spectra: Split,
    noise: tuple[float, float],
    weights: Float32,
    aligned: Split,
    first: int,
    scale: float,
    tracks: Split,
) -> None:
    """Write the six tracks (kind, segment, lag) from the bins from `first` on."""
    size = weights.size
    mirrors, work, spare = table(2, 2 * size), table(6, 2 * BINS), scratch(2 * BINS)
    flat = work.reshape(-1)
    for segment in range(tracks.shape[1]):
        x0 = spectra[0, 2 * size * segment :][: 2 * size]
        x1 = spectra[1, 2 * size * segment :][: 2 * size]
        m0, m1 = mirrors[0], mirrors[1]
        _mirror(x0, m0)
        _mirror(x1, m1)
        if size < BINS:
            flat[:] = 0.0
        for wide in range(first, first + min(size, BINS), LANES):
            k, place = wide & (size - 1), wide & (BINS - 1)
            a, b, weight = get(x0, k), get(x1, k), load(weights, k) * scale
            turned = a * get(aligned, k) * scale
            put(flat, place, turned * conj(b))
            put(flat, BINS + place, turned * get(m1, k))
            put(flat, 2 * BINS + place, join((power(a) - noise[0]) * weight, splat(0.0)))
            put(flat, 3 * BINS + place, join((power(b) - noise[1]) * weight, splat(0.0)))
            put(flat, 4 * BINS + place, a * get(m0, k) * weight)
            put(flat, 5 * BINS + place, b * get(m1, k) * weight)
        for kind in range(6):
            fft(plan, work[kind], spare, work[kind])
            keep_window(work[kind], tracks[kind, segment])


@kernel
def gather_evidence(
    welch: Welch,
    plan: Plan,
    references: Complex64,
    others: Complex64,
    pairs: Int64,
    pilots: Float64,
    out: Float32,
    places: Float64,
) -> None:
    """Write each pair's channels (pair, channel, lag), from its strongest lag and if it is steady.

    `places` (pair, 2) takes the lag that the middle stands for, NaN if there is none, and the
    signal's RMS width in cycles a sample. `plan` is for `BINS`.
    """
    size, segments = welch.plan.size, welch.starts.size
    spectra, levels, gains = table(2, 2 * size * segments), table(2, size), table(2, size)
    cross, powers = table(segments, 2 * size), table(segments, size)
    whitening, weights, aligned = scratch(size), scratch(size), scratch(2 * size)
    moved = scratch(2 * others.shape[1])
    tracks = table(6 * segments, 2 * LAGS).reshape(6, segments, -1)
    for pair in range(pairs.shape[0]):
        out[pair], places[pair] = 0.0, math.nan
        if math.isnan(pilots[pair, 0]):
            continue
        shift, steady = round(pilots[pair, 0]), pilots[pair, 1] != 0
        copy_padded(others[pairs[pair, 1]].view(np.float32), 2 * shift, moved)
        describe(
            welch, 1, steady, references[pairs[pair, 0]], spectra[0], powers, levels[0], gains[0]
        )
        describe(
            welch, 1, steady, moved.view(np.complex64), spectra[1], powers, levels[1], gains[1]
        )
        weigh_by_power(levels, gains, whitening, weights)
        cross_blocks(spectra, 1, 0, cross)
        weigh_by_coherence(cross, pilots[pair, 0] - shift, whitening, weights)
        lag = narrow(welch, cross, weights, pilots[pair, 0] - shift).lag
        lag = lag if abs(lag) < size / 16 else pilots[pair, 0] - shift
        centre, width = _band(weights, levels)
        if not math.isfinite(width):
            continue
        align(weights, lag, aligned)
        # Bins keep their own frequencies, from -1/2 up, so that the lags between samples are right.
        first = min(
            max(round((centre * size - BINS / 2) / LANES) * LANES, -size // 2),
            max(size // 2 - BINS, -size // 2),
        )
        noise = quantile(levels[0], 0.0), quantile(levels[1], 0.0)
        level = 1e-30
        for k in range(size):
            level += weights[k] * math.sqrt(levels[0, k] * levels[1, k])
        _follow_paths(plan, spectra, noise, weights, aligned, first, 1 / level, tracks)
        _summarise(tracks, out[pair])
        places[pair, 0], places[pair, 1] = shift + lag, width
