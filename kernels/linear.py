"""Small, dense, symmetric positive definite systems."""

import math

from skyfix.kernels.arrays import Float64
from skyfix.kernels.jit import kernel

__all__ = ["factor", "substitute"]


@kernel
def factor(matrix: Float64) -> None:
    """Overwrite the lower triangle with its Cholesky factor, the diagonal inverted.

    A pivot that rounding has eaten is kept small and positive, so the factor always exists.
    """
    for i in range(matrix.shape[0]):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            if i == j:
                matrix[i, i] = 1 / math.sqrt(max(rest, 1e-15 * matrix[i, i] + 1e-200))
            else:
                matrix[i, j] = rest * matrix[j, j]


@kernel
def substitute(factored: Float64, vector: Float64) -> None:
    """Overwrite `vector` with the solution of a factored system."""
    for i in range(vector.size):
        for k in range(i):
            vector[i] -= factored[i, k] * vector[k]
        vector[i] *= factored[i, i]
    for i in range(vector.size - 1, -1, -1):
        vector[i] *= factored[i, i]
        for k in range(i):
            vector[k] -= factored[i, k] * vector[i]
