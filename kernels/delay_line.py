"""A tapped delay line with fractional delays and fading gains: the HF paper's (3)."""

import math

import numpy as np

from skyfix.kernels.arrays import Complex64, Float32, Float64, Int64, Records, copy_padded, scratch
from skyfix.kernels.fading import doppler_filter, fade
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, Lanes, join, load, splat, store, unzip
from skyfix.kernels.noise import add_noise
from skyfix.kernels.sinc import WIDTH, fill_sinc

__all__ = ["receive"]

_GROUP = 4 * LANES  # samples filtered together, to keep eight sums in flight
_TILE = 2048  # samples whose window and gains stay in the first-level cache


@inline
def _interpolate(window: Float32, weights: Float32, n: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """A group of filtered samples from sample `n` of `window`, whose parts alternate."""
    a = b = c = d = e = f = g = h = splat(0.0)
    # Weights eight apart meet the same vectors of samples, so this order shares the loads.
    for phase in range(LANES // 2):
        for turn in range(2 * WIDTH // LANES):
            weight = weights[phase + turn * LANES // 2]
            i = 2 * (n + phase) + turn * LANES
            a += load(window, i) * weight
            b += load(window, i + LANES) * weight
            c += load(window, i + 2 * LANES) * weight
            d += load(window, i + 3 * LANES) * weight
            e += load(window, i + 4 * LANES) * weight
            f += load(window, i + 5 * LANES) * weight
            g += load(window, i + 6 * LANES) * weight
            h += load(window, i + 7 * LANES) * weight
    return unzip(a, b), unzip(c, d), unzip(e, f), unzip(g, h)


@inline
def _add(delayed: Lanes, real: Float32, imag: Float32, n: int, out: Complex64) -> None:
    store(out, n, load(out, n) + delayed * join(load(real, n), load(imag, n)))


@kernel
def _add_tile(
    window: Float32, weights: Float32, real: Float32, imag: Float32, out: Complex64
) -> None:
    """Add gain times delayed signal to whole groups. No weights means a whole-sample delay."""
    if weights.size == 0:
        for n in range(0, out.size, LANES):
            i = 2 * (n + WIDTH // 2 - 1)
            _add(unzip(load(window, i), load(window, i + LANES)), real, imag, n, out)
        return
    for n in range(0, out.size, _GROUP):
        a, b, c, d = _interpolate(window, weights, n)
        _add(a, real, imag, n, out)
        _add(b, real, imag, n + LANES, out)
        _add(c, real, imag, n + 2 * LANES, out)
        _add(d, real, imag, n + 3 * LANES, out)


@kernel
def receive(
    sources: Complex64,
    taps: Records,
    noise_amplitudes: Float64,
    seed: int,
    trials: Int64,
    first_stream: int,
    out: Complex64,
) -> None:
    """Pass each trial's source through each of its links, and add white noise.

    The axes are `sources` (trial, time), `taps` (trial, link, tap), `noise_amplitudes` (trial,
    link) and `out` (trial, link, time). The source is zero outside its array. A link draws on
    stream `first_stream + link`: its noise on substream 0, and its taps on the ones after.
    """
    window, sinc = scratch(2 * (_TILE + WIDTH)), scratch(WIDTH)
    real, imag = scratch(_TILE + LANES), scratch(_TILE + LANES)
    samples = out.shape[2]
    whole = samples - samples % _GROUP
    last_tile = np.empty(_TILE, np.complex64)  # takes the tile that does not end on a group
    ragged = whole - whole % _TILE if whole < samples else samples
    for signal in range(out.shape[0] * out.shape[1]):
        row, link = divmod(signal, out.shape[1])
        source, received = sources[row].view(np.float32), out[row, link]
        received[:] = 0
        last_tile[:] = 0
        for index in range(taps.shape[2]):
            tap = taps[row, link, index]
            key = (seed, trials[row], first_stream + link, index + 1)
            stride, doppler = doppler_filter(tap)
            lag = math.ceil(tap["delay"])
            weights = sinc[: WIDTH if lag != tap["delay"] else 0]
            fill_sinc(lag - tap["delay"], 1.0, weights)
            for start in range(0, samples, _TILE):
                count = min(_TILE, samples - start + -samples % _GROUP)
                target = received[start : start + count] if start < ragged else last_tile[:count]
                fade(key, tap, stride, doppler, start, real[: count + LANES], imag[: count + LANES])
                first = start - lag - (WIDTH // 2 - 1)
                copy_padded(source, 2 * first, window[: 2 * (count + WIDTH)])
                _add_tile(window, weights, real, imag, target)
        for n in range(ragged, samples):
            received[n] = last_tile[n - ragged]
        if noise_amplitudes[row, link] > 0:
            key = (seed, trials[row], first_stream + link, 0)
            add_noise(key, noise_amplitudes[row, link], received)
