"""The urban paper's network: one hidden layer, from fingerprints to a position in a slice."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from numpy.typing import NDArray

from skyfix.models.inference import in_blocks
from skyfix.models.network import Arrays

__all__ = ["PositionNet", "fit_networks", "run_network"]

_STEPS, _BATCH, _RATE = 4000, 128, 1e-2
Array = NDArray[Any]


class PositionNet(nnx.Module):
    def __init__(self, inputs: int, width: int, rngs: nnx.Rngs) -> None:
        self.hidden = nnx.Linear(inputs, width, rngs=rngs)
        self.last = nnx.Linear(width, 3, rngs=rngs)

    def __call__(self, features: jax.Array) -> jax.Array:
        return self.last(jnp.tanh(self.hidden(features)))


def fit_networks(
    features: Array, targets: Array, members: Array, width: int, seed: int
) -> dict[str, Array]:
    """Each slice's weights, by least squares. `members` (slice, draw) lists the rows of each."""
    graph = nnx.graphdef(PositionNet(features.shape[1], width, nnx.Rngs(0)))
    optimiser = optax.adam(optax.cosine_decay_schedule(_RATE, _STEPS))
    data = jnp.asarray(features, jnp.float32), jnp.asarray(targets, jnp.float32)

    def fit(key: jax.Array, rows: jax.Array, inputs: jax.Array, wanted: jax.Array) -> Any:
        def loss(weights: Any, batch: jax.Array) -> jax.Array:
            return jnp.mean((nnx.merge(graph, weights)(inputs[batch]) - wanted[batch]) ** 2)

        def step(state: Any, key: jax.Array) -> tuple[Any, None]:
            gradients = jax.grad(loss)(state[0], jax.random.choice(key, rows, (_BATCH,)))
            updates, moments = optimiser.update(gradients, state[1])
            return (optax.apply_updates(state[0], updates), moments), None

        first = nnx.state(PositionNet(features.shape[1], width, nnx.Rngs(key)))
        return jax.lax.scan(step, (first, optimiser.init(first)), jax.random.split(key, _STEPS))[0][
            0
        ]

    keys = jax.random.split(jax.random.key(seed % 2**31), len(members))
    layers = nnx.to_pure_dict(jax.jit(jax.vmap(fit, (0, 0, None, None)))(keys, members, *data))
    return {
        f"{layer}_{name}": np.asarray(values)
        for layer, own in layers.items()
        for name, values in own.items()
    }


@jax.jit
def _run(weights: dict[str, Array], batch: Arrays) -> Arrays:
    network = PositionNet(*weights["hidden_kernel"].shape, rngs=nnx.Rngs(0))  # type: ignore[misc]
    layers = {
        layer: {name: weights[f"{layer}_{name}"] for name in ("kernel", "bias")}
        for layer in ("hidden", "last")
    }
    nnx.update(network, layers)
    return {"outputs": network(batch["features"])}


def run_network(weights: dict[str, Array], features: Array) -> Array:
    """One slice's outputs."""
    batch = {"features": features.astype(np.float32)}
    return in_blocks(partial(_run, weights), batch, _BATCH)["outputs"]
