"""Array types and scratch memory for kernels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, Lanes, join, larger, load, splat, store, total

__all__ = [
    "Complex64",
    "Float32",
    "Float64",
    "Int64",
    "Records",
    "Split",
    "copy_padded",
    "element",
    "get",
    "magnitude_scale",
    "put",
    "scratch",
]

Complex64 = NDArray[np.complex64]
Float32 = NDArray[np.float32]
Float64 = NDArray[np.float64]
Int64 = NDArray[np.int64]
Records = Any
"""A structured array, or one of its records."""

Split = NDArray[np.float32]
"""Complex numbers as 16 real parts, 16 imaginary parts, and so on: lanes load with no shuffle."""


@kernel
def scratch(size: int) -> Float32:
    """Uninitialised floats that start on a cache line, so that no vector straddles two."""
    memory = np.empty(size + LANES, np.float32)
    skip = (-np.int64(memory.ctypes.data) % 64) // 4
    return memory[skip : skip + size]


@inline
def get(array: Split, index: int) -> Lanes:
    """Read the sixteen complex numbers from `index`, a multiple of 16."""
    return join(load(array, 2 * index), load(array, 2 * index + LANES))


@inline
def put(array: Split, index: int, value: Lanes) -> None:
    """Write the sixteen complex numbers from `index`, a multiple of 16."""
    store(array, 2 * index, value.real)
    store(array, 2 * index + LANES, value.imag)


@inline
def element(array: Split, index: int) -> complex:
    """Read one complex number."""
    real = 2 * index - index % LANES
    return complex(float(array[real]), float(array[real + LANES]))


@kernel
def copy_padded(source: Float32, start: int, target: Float32) -> None:
    """Fill `target` from `source[start:]`, with zeros for whatever lies outside `source`."""
    first = min(max(-start, 0), target.size)
    last = max(min(source.size - start, target.size), first)
    whole = last - (last - first) % LANES
    for i in range(first):
        target[i] = 0.0
    for i in range(first, whole, LANES):
        store(target, i, load(source, start + i))
    for i in range(whole, last):
        target[i] = source[start + i]
    for i in range(last, target.size):
        target[i] = 0.0


@kernel
def magnitude_scale(values: Float32) -> float:
    """Between 1 and 32 times the largest magnitude; NaN if any value is not finite."""
    even = odd = poison = splat(0.0)
    whole = values.size - values.size % (2 * LANES)
    for i in range(0, whole, 2 * LANES):
        first, second = load(values, i), load(values, i + LANES)
        even, odd = larger(abs(first), even), larger(abs(second), odd)
        poison = poison + (first * 0.0 + second * 0.0)
    rest = 0.0
    for i in range(whole, values.size):
        rest = max(rest, abs(values[i])) + 0.0 * values[i]
    return total(larger(even, odd) * 0.0625) * 16.0 + total(poison) + rest
