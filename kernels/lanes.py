"""Sixteen numbers as one value, so that a kernel is vector code by construction.

Each function here is written in NumPy, on arrays of sixteen: that is its definition, and what runs
when the JIT is off. `lanes_codegen` gives Numba the same functions, and the arithmetic operators,
as LLVM vector instructions, which LLVM maps to AVX-512, AVX2 or NEON.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "LANES",
    "Lanes",
    "as_floats",
    "as_words",
    "fused",
    "join",
    "lane_numbers",
    "larger",
    "load",
    "nearest",
    "root",
    "smaller",
    "splat",
    "store",
    "to_floats",
    "total",
    "transpose",
    "unzip",
]

LANES = 16

Lanes = NDArray[Any]
"""Sixteen float32, uint32 or complex64. A scalar operand is cast to the lanes' type."""


class _Shared(np.ndarray[Any, Any]):
    """Compiled lanes are values, so `a = b = splat(0); a += 1` must leave `b` alone here too."""

    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        return self + other


def _span(array: NDArray[Any], start: int, count: int = LANES) -> NDArray[Any]:
    if not 0 <= start <= array.size - count:
        raise IndexError(f"lanes from {start} lie outside an array of {array.size}")
    return array[start : start + count]


def load(array: NDArray[Any], start: int) -> Lanes:
    """Read sixteen neighbours from a contiguous 1-D array."""
    return _span(array, start).copy()


def store(array: NDArray[Any], start: int, value: Lanes) -> None:
    """Write sixteen neighbours to a contiguous 1-D array."""
    _span(array, start)[:] = value


def splat(value: float) -> Lanes:
    """One float in every lane."""
    return np.full(LANES, value, np.float32).view(_Shared)


def lane_numbers() -> Lanes:
    """The words 0 to 15."""
    return np.arange(LANES, dtype=np.uint32)


def join(real: Lanes, imag: Lanes) -> Lanes:
    """Complex lanes from their parts."""
    return (real + 1j * imag).astype(np.complex64)


def unzip(first: Lanes, second: Lanes) -> Lanes:
    """Complex lanes from 32 floats in which real and imaginary parts alternate."""
    return np.concatenate((first, second)).view(np.complex64)


def fused(a: float, b: float, c: float) -> float:
    """a b + c on plain numbers, in one instruction where the processor has it."""
    return a * b + c


def total(value: Lanes) -> float:
    """The sum of float lanes."""
    return float(value.sum())


def root(value: Lanes) -> Lanes:
    """Square roots."""
    return np.sqrt(value)


def nearest(value: Lanes) -> Lanes:
    """The nearest whole numbers, as floats."""
    return np.rint(value)


def larger(first: Lanes, second: Lanes) -> Lanes:
    """The larger of each two floats; the second if either is NaN."""
    return np.where(first > second, first, second)


def smaller(first: Lanes, second: Lanes) -> Lanes:
    """The smaller of each two floats; the second if either is NaN."""
    return np.where(first < second, first, second)


def to_floats(words: Lanes) -> Lanes:
    """The nearest floats to unsigned words."""
    return words.astype(np.float32)


def as_floats(words: Lanes) -> Lanes:
    """The floats that have these bits."""
    return words.view(np.float32)


def as_words(floats: Lanes) -> Lanes:
    """The bits of floats."""
    return floats.astype(np.float32).view(np.uint32)  # NumPy widens lanes beside a float64 scalar


def transpose(
    source: NDArray[np.float32],
    source_start: int,
    source_step: int,
    target: NDArray[np.float32],
    target_start: int,
    target_step: int,
) -> None:
    """Transpose a 16 x 16 block, whose rows lie a step apart in each array."""
    rows = np.array([load(source, source_start + row * source_step) for row in range(LANES)])
    for row in range(LANES):
        store(target, target_start + row * target_step, rows[:, row])
