"""The likelihood of arrivals over a grid of places, from samples of each link's path.

A link's table is the density of its excess path, path less range, at each of a few ranges.
"""

import math

import numpy as np

from skyfix.kernels.arrays import Float32, Float64, scratch
from skyfix.kernels.elementary import exp, ramp
from skyfix.kernels.jit import kernel
from skyfix.kernels.lanes import LANES, load, splat, store, total

__all__ = ["BINS", "RANGES", "grid_likelihood", "tabulate"]

RANGES, BINS = 12, 256

_MARGIN = 16  # bins below an excess of zero
_ROW = 3 * BINS  # a table's row is padded on both sides, so that a shifted one can be read whole


@kernel
def tabulate(
    ranges_m: Float64, samples: Float64, reach_m: float, blur_m: float, bin_m: float, floor: float
) -> Float32:
    """One link's table at evenly spaced `ranges_m`, as a probability for each bin.

    `samples` (sample, 5) hold a range, the path and its slope there, a prior weight and a
    likelihood. Those within about `reach_m` of a range count for it. `floor` is added everywhere.
    """
    table = scratch(RANGES * _ROW)
    table[:] = floor
    weights = np.empty(samples.shape[0])
    for index, range_m in enumerate(ranges_m):
        for k in range(weights.size):
            weights[k] = samples[k, 3] * (
                math.exp(-0.5 * ((range_m - samples[k, 0]) / reach_m) ** 2) + 1e-3
            )
        row, whole = table[index * _ROW + BINS :], max(weights.sum(), 1e-300)
        for k in range(weights.size):
            excess_m = samples[k, 1] + samples[k, 2] * (range_m - samples[k, 0]) - range_m
            centre, width = excess_m / bin_m + _MARGIN, math.hypot(blur_m, 0.035 * excess_m) / bin_m
            if not (weights[k] > 0.0 and -BINS < centre < 2 * BINS):
                continue
            height = weights[k] * samples[k, 4] / (whole * width * math.sqrt(2 * math.pi))
            for i in range(
                max(int(centre - 4 * width), 0), min(int(centre + 4 * width) + 1, BINS), LANES
            ):
                away = (ramp() + (i - centre)) * (1 / width)
                store(row, i, load(row, i) + exp(away * away * -0.5) * height)
    return table


@kernel
def grid_likelihood(
    tables: Float32,
    places: Float64,
    lateness: Float64,
    floors: Float64,
    logs: Float64,
    wild: Float64,
) -> None:
    """Write each cell's log likelihood, summed over the bins of the emission time.

    `places` (cell, link) is each range in rows of the link's table, and `lateness` the arrival less
    the range, in bins. `wild` takes the chance that the floor explains a link.
    """
    links = places.shape[1]
    terms, product, ordered = scratch(links * BINS), scratch(BINS), np.empty(links)
    for cell in range(places.shape[0]):
        ordered[:] = lateness[cell]
        ordered.sort()
        scale = 0.0
        product[:] = 1.0
        for link in range(links):
            row = min(int(places[cell, link]), RANGES - 2)
            share = places[cell, link] - row
            shift = min(max(round(lateness[cell, link] - ordered[links // 2]), -BINS), BINS)
            table, start, summed = tables[link], row * _ROW + BINS + shift, splat(0.0)
            for i in range(0, BINS, LANES):
                value = load(table, start + i) * (1 - share) + load(table, start + _ROW + i) * share
                store(terms, link * BINS + i, value)
                summed += load(product, i) * value
            # The product is kept near one, so that many links cannot underflow it.
            whole = total(summed)
            scale += math.log(whole)
            for i in range(0, BINS, LANES):
                store(
                    product,
                    i,
                    load(product, i) * load(terms, link * BINS + i) * (1 / whole) + 1e-25,
                )
        logs[cell] = scale
        for link in range(links if wild.size else 0):
            summed = splat(0.0)
            for i in range(0, BINS, LANES):
                summed += load(product, i) / load(terms, link * BINS + i)
            wild[cell, link] = floors[link] * total(summed)
