"""The FFT that kernels use: one power-of-two transform, vectorised within itself.

A signal of 16 m samples is read as m rows of 16 lanes. Transforms of length m run down the lanes;
after a twiddle and a transposition, transforms of length 16 finish the job in natural order.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from skyfix.kernels.arrays import Complex64, Split, get, put
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, Lanes, join, transpose

__all__ = ["MIN_SIZE", "Plan", "fft", "plan_fft"]

MIN_SIZE = LANES * LANES


class Plan(NamedTuple):
    size: int
    roots: Complex64  # exp(-2 pi j i / m)
    twiddles: Split  # exp(-2 pi j row lane / size)


@cache
def plan_fft(size: int) -> Plan:
    """Tables for a transform whose size is a power of two, at least `MIN_SIZE`."""
    rows = np.arange(size // LANES)
    twiddles = np.exp(-2j * np.pi * np.outer(rows, np.arange(LANES)) / size)
    return Plan(
        size,
        np.exp(-2j * np.pi * rows / rows.size).astype(np.complex64),
        np.stack((twiddles.real, twiddles.imag), axis=1).astype(np.float32).ravel(),
    )


@inline
def _butterfly(source: Split, index: int, step: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    a, b = get(source, index), get(source, index + step)
    c, d = get(source, index + 2 * step), get(source, index + 3 * step)
    turned = join(b.imag - d.imag, d.real - b.real)  # -j (b - d)
    return (a + c) + (b + d), (a - c) + turned, (a + c) - (b + d), (a - c) - turned


@inline
def _radix_4(plan: Plan, length: int, source: Split, target: Split) -> None:
    """One Stockham pass, which turns transforms of `length` into ones of a quarter of it."""
    quarter, stride = plan.size // 4, plan.size // length
    for group in range(length // 4):
        root = group * stride // LANES
        w1, w2, w3 = plan.roots[root], plan.roots[2 * root], plan.roots[3 * root]
        for i in range(0, stride, LANES):
            a, b, c, d = _butterfly(source, group * stride + i, quarter)
            first = 4 * group * stride + i
            put(target, first, a)
            put(target, first + stride, b * w1)
            put(target, first + 2 * stride, c * w2)
            put(target, first + 3 * stride, d * w3)


@inline
def _last_pass_and_twiddle(plan: Plan, length: int, data: Split) -> None:
    step = plan.size // length
    for i in range(0, step, LANES):
        if length == 4:
            a, b, c, d = _butterfly(data, i, step)
            put(data, i + 2 * step, c * get(plan.twiddles, i + 2 * step))
            put(data, i + 3 * step, d * get(plan.twiddles, i + 3 * step))
        else:
            a, b = get(data, i) + get(data, i + step), get(data, i) - get(data, i + step)
        put(data, i, a * get(plan.twiddles, i))
        put(data, i + step, b * get(plan.twiddles, i + step))


@kernel
def fft(plan: Plan, data: Split, spare: Split, out: Split) -> None:
    """Write the forward transform of `data` to `out`, which may be `data`; the inputs are spoilt.

    The inverse transform, times the size, is the conjugate of the transform of the conjugate.
    """
    rows = plan.size // LANES
    length = rows
    while length > 4:
        _radix_4(plan, length, data, spare)
        data, spare = spare, data
        length //= 4
    _last_pass_and_twiddle(plan, length, data)
    for i in range(0, rows, LANES):
        transpose(data, 2 * LANES * i, 2 * LANES, spare, 2 * i, 2 * rows)
        transpose(data, 2 * LANES * i + LANES, 2 * LANES, spare, 2 * i + LANES, 2 * rows)
    _radix_4(plan, LANES, spare, data)
    quarter = plan.size // 4
    for i in range(0, quarter, LANES):
        a, b, c, d = _butterfly(data, i, quarter)
        put(out, i, a)
        put(out, i + quarter, b)
        put(out, i + 2 * quarter, c)
        put(out, i + 3 * quarter, d)
