"""Filters with complex weights, fixed or changing along a straight line."""

import numpy as np

from skyfix.kernels.arrays import Complex64, Float32, copy_padded, scratch
from skyfix.kernels.elementary import ramp
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, Lanes, join, load, splat, store, unzip

__all__ = ["convolve", "filter_real_run", "filter_run", "split_window"]

_TILE = 2048


@kernel
def split_window(source: Float32, start: int, spare: Float32, real: Float32, imag: Float32) -> None:
    """Fill `real` and `imag`, whole lanes, from sample `start` of an interleaved signal."""
    first = 2 * start
    if start < 0 or first + 2 * real.size > source.size:
        copy_padded(source, first, spare[: 2 * real.size])
        source, first = spare, 0
    for n in range(0, real.size, LANES):
        samples = unzip(load(source, first + 2 * n), load(source, first + 2 * n + LANES))
        store(real, n, samples.real)
        store(imag, n, samples.imag)


@inline
def _weight(weights: Float32, tap: int, row: int) -> tuple[complex, complex]:
    i, step = (
        np.uint64(tap),
        np.uint64(row),
    )  # unsigned, so Numba does not test for a negative index
    return complex(weights[i], weights[i + step]), complex(
        weights[i + step + step], weights[i + step + step + step]
    )


@inline
def filter_run(
    real: Float32, imag: Float32, n: int, weights: Float32, taps: int, place: float, step: float
) -> tuple[Lanes, Lanes]:
    """32 samples of a window's correlation with weights, from sample `n`.

    `weights` has four rows: the real and imaginary parts, and how far each moves as the place goes
    from 0 to 1. The place is `place` at sample `n`, and grows by `step` a sample.
    """
    row = weights.size // 4
    early, late = ramp() * step + place, ramp() * step + (place + LANES * step)
    a = b = c = d = e = f = g = h = splat(0.0)
    for tap in range(taps):
        base, move = _weight(weights, tap, row)
        x, y = load(real, n + tap), load(imag, n + tap)
        u, v = early * move.real + base.real, early * move.imag + base.imag
        a, b, c, d = a + x * u, b + y * v, c + x * v, d + y * u
        x, y = load(real, n + tap + LANES), load(imag, n + tap + LANES)
        u, v = late * move.real + base.real, late * move.imag + base.imag
        e, f, g, h = e + x * u, f + y * v, g + x * v, h + y * u
    return join(a - b, c + d), join(e - f, g + h)


@inline
def filter_real_run(
    real: Float32, n: int, weights: Float32, taps: int, place: float, step: float
) -> tuple[Lanes, Lanes]:
    """The same for a window with no imaginary part, at two thirds of the cost."""
    row = weights.size // 4
    a = b = c = d = join(splat(0.0), splat(0.0))
    for tap in range(taps):
        base, move = _weight(weights, tap, row)
        x, y = load(real, n + tap), load(real, n + tap + LANES)
        a, b, c, d = a + x * base, b + x * move, c + y * base, d + y * move
    early = ramp() * step + place
    return a + b * early, c + d * (early + LANES * step)


@kernel
def convolve(sources: Complex64, start: int, response: Complex64, out: Complex64) -> None:
    """Write each row's convolution with a response, from sample `start`, in whole runs of 32.

    The sources are zero outside their array.
    """
    taps = response.size
    weights = np.zeros(4 * taps, np.float32)
    for tap in range(taps):
        weights[taps - 1 - tap] = response[tap].real
        weights[2 * taps - 1 - tap] = response[tap].imag
    size = _TILE + taps + -taps % LANES
    spare, real, imag = scratch(2 * size), scratch(size), scratch(size)
    for row in range(out.shape[0]):
        source, filtered = sources[row].view(np.float32), out[row]
        for tile in range(0, filtered.size, _TILE):
            split_window(source, start + tile - (taps - 1), spare, real, imag)
            for n in range(0, min(_TILE, filtered.size - tile), 2 * LANES):
                early, late = filter_run(real, imag, n, weights, taps, 0.0, 0.0)
                store(filtered, tile + n, early)
                store(filtered, tile + n + LANES, late)
