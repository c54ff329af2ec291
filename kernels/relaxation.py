"""The HF paper's (29) for each row of a batch."""

import math

import numpy as np

from skyfix.kernels.arrays import Float64
from skyfix.kernels.cones import write
from skyfix.kernels.interior_point import CONE, TERM, minimise
from skyfix.kernels.jit import kernel

__all__ = ["solve_relaxation"]


@kernel
def solve_relaxation(
    stations: Float64, paths: Float64, gives: Float64, margin: float, out: Float64
) -> None:
    """Write -c t0, p, c^2 q - o and the iterations taken to `out` (row, 6); NaN if they failed.

    `stations` (station, 3), `paths` (row, station) and `margin` share a unit near the network's
    size. `gives` is lambda / w for the last stations, whose residuals count.
    """
    terms, ranges = np.empty(gives.size, TERM), np.empty(stations.shape[0], CONE)
    matrix, vector = np.empty((4, 4)), np.empty(4)
    skipped = ranges.size - terms.size
    for row in range(paths.shape[0]):
        for i in range(ranges.size):
            path, x, y, z = paths[row, i], stations[i, 0], stations[i, 1], stations[i, 2]
            write(ranges[i]["slack"], (path - margin, -x, -y, -z))
            if i >= skipped:
                term = terms[i - skipped]
                term["offset"] = path * path - (x * x + y * y + z * z)
                term["give"] = gives[i - skipped]
                write(term["slope"], (2 * path, 2 * x, 2 * y, 2 * z))
        point, out[row, 4], out[row, 5] = minimise(terms, ranges, matrix, vector)
        write(
            out[row],
            point if math.isfinite(out[row, 4]) else (math.nan, math.nan, math.nan, math.nan),
        )
