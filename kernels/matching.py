"""How well measured responses fit each point's covariance over frequency, at the best start time.

A covariance is Toeplitz, so its inverse follows from one column (Gohberg and Semencul), and the
quadratic form is a trigonometric polynomial in the unknown transmit time.
"""

import math

import numpy as np

from skyfix.kernels.arrays import Complex64, Float32, Float64, Int64, scratch
from skyfix.kernels.elementary import exp, log
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, Lanes, join, larger, load, splat, store, total

__all__ = ["MOST_LINES", "TIMES", "match_points"]

MOST_LINES, TIMES = 32, 256
_ROW = 2 * MOST_LINES + LANES


@inline
def _from(parts: Float32, start: int, apart: int) -> Lanes:
    return join(load(parts, start), load(parts, start + apart))


@inline
def _polynomial(column: Complex64, sums: Float32, first: int, work: Float32, out: Float32) -> None:
    """`sums` holds, for each line from `first` on, the data's products at each distance."""
    size = column.size
    for i in range(size):
        work[i], work[_ROW + i] = column[i].real, column[i].imag
        if i:
            work[2 * _ROW + i], work[3 * _ROW + i] = column[size - i].real, -column[size - i].imag
    for m in range(0, size, LANES):
        value = join(splat(0.0), splat(0.0))
        for i in range(size - m):
            forward = _from(work, i + m, _ROW) * column[i].conjugate()
            backward = _from(work, 2 * _ROW + i + m, _ROW) * complex(
                work[2 * _ROW + i], -work[3 * _ROW + i]
            )
            value += (forward - backward) * _from(
                sums, (first + i) * 2 * MOST_LINES + m, MOST_LINES
            )
        store(out, m, value.real)
        store(out, MOST_LINES + m, value.imag)


@kernel
def match_points(
    columns: Complex64,
    chosen: Int64,
    sensors: Int64,
    sums: Float32,
    waves: Float32,
    weight: float,
    out: Float64,
) -> None:
    """For each chosen point, the log of the mean over time of the product of Q^-weight.

    `columns` is (point, sensor, line). `waves` has each distance's cosine and sine by time.
    """
    size = columns.shape[2]
    work = scratch(4 * _ROW)
    terms = scratch(2 * MOST_LINES)
    logs = scratch(TIMES)
    work[:] = 0.0
    for place in range(chosen.size):
        logs[:] = 0.0
        for sensor in sensors:
            _polynomial(columns[chosen[place], sensor], sums, sensor * size, work, terms)
            for time in range(0, TIMES, 2 * LANES):
                a = b = splat(0.5 * terms[0])
                c = d = splat(0.0)
                for m in range(1, size):
                    start, real, imag = 2 * m * TIMES + time, terms[m], terms[MOST_LINES + m]
                    a, b = a + load(waves, start) * real, b + load(waves, start + LANES) * real
                    c = c + load(waves, start + TIMES) * imag
                    d = d + load(waves, start + TIMES + LANES) * imag
                store(logs, time, load(logs, time) - log(larger(a + c, splat(1e-6))) * weight)
                store(
                    logs,
                    time + LANES,
                    load(logs, time + LANES) - log(larger(b + d, splat(1e-6))) * weight,
                )
        top, summed = np.float32(-1e30), splat(0.0)
        for time in range(TIMES):
            top = max(top, logs[time])
        for time in range(0, TIMES, LANES):
            summed += exp(load(logs, time) - top)
        out[place] = top + math.log(total(summed) / TIMES)
