"""Classical closed-form positions from straight paths.

Each takes stations (station, axis), and arrivals and their inverse variances (row, station), with
station 0 as the reference, and gives points (row, axis).
"""

import numpy as np

from skyfix.kernels.arrays import Float64

__all__ = ["chan_ho", "linear", "spherical_intersections", "subspace", "weighted_linear"]


def _equations(stations: Float64, arrivals: Float64) -> Float64:
    """Rows [s, d, h] of s . x + d r = h, in the position x and range r from the reference."""
    offsets, delays = stations - stations[0], arrivals - arrivals[:, :1]
    halves = (np.sum(offsets**2, axis=1) - delays**2) / 2
    return np.dstack((np.broadcast_to(offsets, (len(delays), *offsets.shape)), delays, halves))


def _solve(matrix: Float64, right: Float64) -> Float64:
    """A ridge keeps a singular row from failing the batch; its answer is judged later."""
    ridge = 1e-14 * np.diagonal(matrix, axis1=1, axis2=2).max(axis=1) + 1e-300
    return np.linalg.solve(matrix + np.multiply.outer(ridge, np.eye(matrix.shape[1])), right)


def _fit(equations: Float64) -> tuple[Float64, Float64]:
    """The least-squares solution, the last column being the right side, and its normal matrix."""
    products = equations.mT @ equations
    return _solve(products[:, :-1, :-1], products[:, :-1, -1:])[..., 0], products[:, :-1, :-1]


def _whiten(equations: Float64, weights: Float64) -> Float64:
    """Undo the correlation that the shared reference gives the delays' errors."""
    shares = weights / weights.sum(axis=1, keepdims=True)
    return (equations - shares[:, np.newaxis] @ equations) * np.sqrt(weights)[..., np.newaxis]


def _weighted(stations: Float64, arrivals: Float64, weights: Float64) -> tuple[Float64, Float64]:
    """An equation's error is its delay's times its range, so fit twice."""
    equations = _equations(stations, arrivals)
    first, _ = _fit(_whiten(equations, weights))
    ranges = np.linalg.norm(first[:, np.newaxis, :-1] - (stations - stations[0]), axis=2)
    return _fit(_whiten(equations / (ranges[..., np.newaxis] + 1e-6), weights))


def linear(stations: Float64, arrivals: Float64, weights: Float64) -> Float64:
    """The urban paper's (15) to (18), unweighted."""
    return _fit(_equations(stations, arrivals))[0][:, :-1] + stations[0]


def weighted_linear(stations: Float64, arrivals: Float64, weights: Float64) -> Float64:
    return _weighted(stations, arrivals, weights)[0][:, :-1] + stations[0]


def chan_ho(stations: Float64, arrivals: Float64, weights: Float64) -> Float64:
    """The weighted fit, then a second in the squared coordinates, which knows that r is |x|."""
    z, information = _weighted(stations, arrivals, weights)
    z = np.copysign(np.maximum(np.abs(z), 1e-9), z)
    x, size = z[:, :-1], stations.shape[1]
    # The unknowns are the squares over x, which keeps a coordinate near zero well scaled.
    design = np.concatenate(
        (np.tile(np.eye(size), (len(z), 1, 1)), (x / z[:, -1:])[:, np.newaxis]), axis=1
    )
    weighted = design.mT @ information
    ratios = _solve(weighted @ design, weighted @ z[..., np.newaxis])[..., 0]
    return np.sign(x) * np.sqrt(np.maximum(ratios * x, 0)) + stations[0]


def subspace(stations: Float64, arrivals: Float64, weights: Float64) -> Float64:
    """Multidimensional scaling: s - x is orthogonal to the scalar products' noise subspace."""
    baselines = np.sum((stations[:, np.newaxis] - stations) ** 2, axis=2)
    values, vectors = np.linalg.eigh(
        (arrivals[:, :, np.newaxis] - arrivals[:, np.newaxis]) ** 2 - baselines
    )
    smallest = np.abs(values).argsort()[:, np.newaxis, : len(stations) - stations.shape[1] - 1]
    noise = np.take_along_axis(vectors, smallest, axis=2)
    shares = (noise @ noise.sum(axis=1)[..., np.newaxis])[..., 0]
    return shares @ stations / (shares.sum(axis=1, keepdims=True) + 1e-300)


def spherical_intersections(stations: Float64, arrivals: Float64) -> Float64:
    """The two points (row, 2, axis) where x, linear in r, has length r. NaN where r is negative."""
    solved = (
        np.linalg.pinv(stations - stations[0], rcond=1e-6)
        @ _equations(stations, arrivals)[..., -2:]
    )
    slope, base = -solved[..., 0], solved[..., 1]
    square, half = np.sum(slope**2, axis=1) - 1, np.sum(slope * base, axis=1)
    root = np.sqrt(np.maximum(half**2 - square * np.sum(base**2, axis=1), 0))
    ranges = (np.outer(root, (-1, 1)) - half[:, np.newaxis]) / (square[:, np.newaxis] + 1e-300)
    ranges[~((ranges >= 0) & (ranges < 1e3))] = np.nan
    return base[:, np.newaxis] + ranges[..., np.newaxis] * slope[:, np.newaxis] + stations[0]
