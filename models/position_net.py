"""The urban paper's network: one hidden layer, from fingerprints to a position in a slice."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from numpy.typing import NDArray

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
    inputs, wanted = jnp.asarray(features, jnp.float32), jnp.asarray(targets, jnp.float32)

    def fit(key: jax.Array, rows: jax.Array) -> Any:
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
    layers = nnx.to_pure_dict(jax.jit(jax.vmap(fit))(keys, members))
    return {
        f"{layer}_{name}": np.asarray(values)
        for layer, own in layers.items()
        for name, values in own.items()
    }


def run_network(weights: dict[str, Array], features: Array) -> Array:
    """One slice's outputs."""
    network = PositionNet(*weights["hidden_kernel"].shape, rngs=nnx.Rngs(0))  # type: ignore[misc]
    nnx.update(
        network,
        {
            layer: {name: weights[f"{layer}_{name}"] for name in ("kernel", "bias")}
            for layer in ("hidden", "last")
        },
    )
    return np.asarray(network(jnp.asarray(features, jnp.float32)))
