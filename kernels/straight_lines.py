"""Gauss-Newton on straight paths, in a flat frame of two or three dimensions."""

import math

import numpy as np

from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.linear import factor, substitute
from skyfix.kernels.status import Status
from skyfix.kernels.verdict import RIVAL, misfit_limit

__all__ = ["fit_straight_lines"]

_WIDEST = 100.0  # sigma, in units of the network's size
_FARTHEST = 1e3


@kernel
def _linearise(
    stations: Float64, arrivals: Float64, weights: Float64, point: Float64, sums: Float64
) -> float:
    """Chi-square at a point. `sums` takes the normal matrix, the gradient and two scratch rows."""
    size = point.size
    sums[:] = 0.0
    slope, mean_slope = sums[size + 1], sums[size + 2]
    weight = mean = cost = 0.0
    for i in range(arrivals.size):  # West's running, weighted mean takes out the emission time
        distance = 1e-24
        for axis in range(size):
            slope[axis] = point[axis] - stations[i, axis]
            distance += slope[axis] ** 2
        distance = math.sqrt(distance)
        share = weights[i] / (weight + weights[i])
        pull, residual = weight * share, arrivals[i] - distance - mean
        weight, mean, cost = weight + weights[i], mean + share * residual, cost + pull * residual**2
        for axis in range(size):
            slope[axis] = slope[axis] / distance - mean_slope[axis]
            mean_slope[axis] += share * slope[axis]
            sums[size, axis] += pull * slope[axis] * residual
            for other in range(axis + 1):
                sums[axis, other] += pull * slope[axis] * slope[other]
    return cost


@inline
def _descend(
    stations: Float64,
    arrivals: Float64,
    weights: Float64,
    point: Float64,
    start: Float64,
    sums: Float64,
) -> tuple[float, int]:
    """Levenberg and Marquardt's damped steps. Gives the cost (inf on failure) and the steps."""
    size, damping, best = point.size, 1e-6, math.inf
    for iteration in range(1, 200):
        cost = _linearise(stations, arrivals, weights, point, sums)
        if cost <= best:
            if best - cost < 1e-7 * (1e-6 + cost):
                return cost, iteration
            best, damping = cost, 0.1 * damping
            for axis in range(size):
                start[axis] = point[axis]
        elif damping > 1e3:
            return best, iteration
        else:
            damping = max(30 * damping, 1e-4)
            _linearise(stations, arrivals, weights, start, sums)
        trace = reach = 0.0
        for axis in range(size):
            trace += sums[axis, axis]
        for axis in range(size):
            sums[axis, axis] += damping * trace
        factor(sums[:size])
        substitute(sums[:size], sums[size])
        for axis in range(size):
            point[axis] = start[axis] + sums[size, axis]
            reach += start[axis] ** 2
        if not reach < _FARTHEST**2:
            break
    return math.inf, 0


@kernel
def fit_straight_lines(
    stations: Float64,
    arrivals: Float64,
    weights: Float64,
    starts: Float64,
    points: Float64,
    covariances: Float64,
    status: Int64,
    iterations: Int64,
) -> None:
    """Descend from each of a row's `starts` (row, start, axis), which are spoilt; keep the best.

    Lengths are in units of the network's size, about its centre. Weights are inverse variances.
    """
    size, freedom = stations.shape[1], stations.shape[0] - stations.shape[1] - 1
    sums, start, costs = np.empty((size + 3, size)), np.empty(size), np.empty(starts.shape[1])
    for row in range(arrivals.shape[0]):
        ends, covariance, best = starts[row], covariances[row], 0
        for index in range(costs.size):
            costs[index], steps = math.inf, 0
            if math.isfinite(ends[index].sum()):
                costs[index], steps = _descend(
                    stations, arrivals[row], weights[row], ends[index], start, sums
                )
            if costs[index] <= costs[best]:
                best, iterations[row] = index, steps
        if costs[best] == math.inf:
            status[row] = Status.NO_SOLUTION.value
            continue
        _linearise(stations, arrivals[row], weights[row], ends[best], sums)
        poor, rivalled = costs[best] > misfit_limit(freedom), False
        inflation = costs[best] / max(freedom, 1) if poor else 1.0
        for index in range(costs.size):
            apart = 0.0
            for a in range(size):
                for b in range(size):
                    gaps = (ends[index, a] - ends[best, a]) * (ends[index, b] - ends[best, b])
                    apart += sums[max(a, b), min(a, b)] * gaps
            rivalled |= costs[index] - costs[best] < RIVAL * inflation < apart
        if size == 3:  # level with masts of one height, only the curvature bounds the height
            sums[2, 2] += 1.0
        factor(sums[:size])
        trace = 0.0
        for axis in range(size):
            points[row, axis] = ends[best, axis]
            for other in range(size):
                covariance[axis, other] = inflation if other == axis else 0.0
            substitute(sums[:size], covariance[axis])
            trace += covariance[axis, axis] / inflation
        verdict = Status.POOR_FIT if poor else Status.AMBIGUOUS if rivalled else Status.OK
        status[row] = (verdict if trace < _WIDEST**2 else Status.DEGENERATE).value
