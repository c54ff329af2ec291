"""Running a network in blocks of one size, so that it compiles once and repeats exactly."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from flax import nnx
from numpy.typing import NDArray

from skyfix.models.network import Arrays, Network

__all__ = ["in_blocks", "predictor"]

_BLOCK = 4  # larger ones are hardly faster on a CPU, and a lone pair pays for all of one


def in_blocks(
    run: Callable[[Arrays], Arrays], batch: Arrays, size: int = _BLOCK
) -> dict[str, NDArray[Any]]:
    """Apply a function to blocks of a batch, the last one padded, and join the results."""
    count = len(next(iter(batch.values())))
    rows = [
        np.minimum(np.arange(start, start + size), count - 1) for start in range(0, count, size)
    ]
    parts = [run({name: values[each] for name, values in batch.items()}) for each in rows]
    return {name: np.concatenate([part[name] for part in parts])[:count] for name in parts[0]}


def predictor(network: Network) -> Callable[[Arrays], dict[str, NDArray[Any]]]:
    """`network.predict`, compiled, on NumPy arrays."""
    graph, state = nnx.split(network)
    leaves, structure = jax.tree.flatten(state)

    @jax.jit
    def run(leaves: list[jax.Array], batch: Arrays) -> dict[str, jax.Array]:
        with jax.default_matmul_precision(
            "highest"
        ):  # a GPU's default would blur a sub-sample delay
            return nnx.merge(graph, jax.tree.unflatten(structure, leaves)).predict(batch)

    return lambda batch: in_blocks(
        lambda block: run(leaves, block), {name: batch[name] for name in network.inputs}
    )
