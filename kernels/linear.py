"""Small, dense, symmetric positive definite systems."""

import math

from skyfix.kernels.arrays import Float64
from skyfix.kernels.jit import kernel

__all__ = ["solve_symmetric"]


@kernel
def solve_symmetric(matrix: Float64, vector: Float64) -> None:
    """Overwrite `vector` with the solution, and the lower triangle with its Cholesky factor."""
    for i in range(vector.size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = math.sqrt(rest) if i == j else rest / matrix[j, j]
        for k in range(i):
            vector[i] -= matrix[i, k] * vector[k]
        vector[i] /= matrix[i, i]
    for i in range(vector.size - 1, -1, -1):
        vector[i] /= matrix[i, i]
        for k in range(i):
            vector[k] -= matrix[i, k] * vector[i]
