"""The training loop: schedule, clipping, early stopping, checkpoints and exact resume."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from numpy.typing import NDArray

from skyfix.errors import SkyfixError
from skyfix.models.inference import in_blocks
from skyfix.models.network import Arrays, Network
from skyfix.models.weights import load_tensors, restored, save_tensors

__all__ = ["Epoch", "Examples", "Recipe", "Resident", "device_memory", "fit"]

_WARM_UP_EPOCHS = 5
_CLIP = 1.0
_PART = 32


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """`optimiser` is "adamw", the paper's, or "muon". No `patience` means no early stop."""

    optimiser: str
    learning_rate: float
    weight_decay: float
    batch_size: int
    epochs: int
    patience: int | None
    seed: int


class Epoch(NamedTuple):
    """Errors are on the validation set, in lags."""

    epoch: int
    train_loss: float
    validation_loss: float
    mean_error: float
    rms_error: float
    seconds: float


class Examples(Protocol):
    def __len__(self) -> int: ...

    def batches(self, rows: Iterable[NDArray[np.int64]]) -> Iterator[Arrays]: ...


def device_memory() -> int:
    """The bytes that JAX may use on its accelerator; 0 on a CPU."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)


class Resident:
    """Examples that stay in memory: the accelerator's, if there is one."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = jax.device_put(dict(arrays)) if device_memory() else dict(arrays)

        def take(arrays: Arrays, rows: NDArray[np.int64]) -> Arrays:
            return {name: values[rows] for name, values in arrays.items()}

        self._take = jax.jit(take) if device_memory() else take

    def __len__(self) -> int:
        return len(self._arrays["lag"])

    def batches(self, rows: Iterable[NDArray[np.int64]]) -> Iterator[Arrays]:
        return (self._take(self._arrays, each) for each in rows)


def _optimiser(recipe: Recipe, steps: int) -> optax.GradientTransformation:
    """Cosine annealing after the paper's five epochs of warm-up, or a twentieth of a short run."""
    whole = recipe.epochs * steps
    warm_up = min(_WARM_UP_EPOCHS * steps, whole // 20)
    rate = optax.warmup_cosine_decay_schedule(
        0.0 if warm_up else recipe.learning_rate, recipe.learning_rate, warm_up, whole
    )
    if recipe.optimiser == "muon":
        rule = optax.contrib.muon(rate, weight_decay=recipe.weight_decay, consistent_rms=0.2)
    else:
        rule = optax.adamw(rate, weight_decay=recipe.weight_decay)
    return optax.chain(optax.clip_by_global_norm(_CLIP), rule)


class _Trainer:
    """The compiled steps. A state is a dictionary of plain arrays, which a checkpoint can hold."""

    def __init__(self, network: Network, recipe: Recipe, steps: int) -> None:
        self._graph: nnx.GraphDef[Network]
        self._graph, learned, *rest = nnx.split(network, nnx.Param, ...)
        self._optimiser, self._key = _optimiser(recipe, steps), jax.random.key(recipe.seed % 2**31)
        weights = {"learned": nnx.to_pure_dict(learned), "rest": nnx.to_pure_dict(rest[0])}
        self.first = {
            "weights": weights,
            "moments": self._optimiser.init(weights["learned"]),
            "step": jnp.zeros((), int),
        }
        # Without batch statistics a batch can go in parts, which stay in a CPU's cache.
        self._divisible = not weights["rest"] and not device_memory()
        self.step, self._score = jax.jit(self._step), jax.jit(self._scored)

    def network(self, weights: Arrays) -> Network:
        return nnx.merge(self._graph, weights["learned"], weights["rest"], copy=True)

    def _gradients(self, state: Arrays, batch: Arrays) -> tuple[tuple[jax.Array, Arrays], Arrays]:
        def loss_of(learned: Arrays) -> tuple[jax.Array, Arrays]:
            network = self.network({"learned": learned, "rest": state["weights"]["rest"]})
            losses, _ = network.losses(batch, jax.random.fold_in(self._key, state["step"]))
            return losses.mean(), nnx.to_pure_dict(nnx.state(network, nnx.Not(nnx.Param)))

        return jax.value_and_grad(loss_of, has_aux=True)(state["weights"]["learned"])

    def _step(self, state: Arrays, batch: Arrays) -> tuple[Arrays, jax.Array]:
        learned = state["weights"]["learned"]
        if self._divisible and len(batch["lag"]) % _PART == 0:
            parts = jax.tree.map(lambda each: each.reshape(-1, _PART, *each.shape[1:]), batch)
            results = jax.lax.map(lambda part: self._gradients(state, part), parts)
            (loss, rest), gradients = jax.tree.map(lambda each: each.mean(axis=0), results)
        else:
            (loss, rest), gradients = self._gradients(state, batch)
        updates, moments = self._optimiser.update(gradients, state["moments"], learned)
        weights = {"learned": optax.apply_updates(learned, updates), "rest": rest}
        return {"weights": weights, "moments": moments, "step": state["step"] + 1}, loss

    def _scored(self, weights: Arrays, batch: Arrays) -> Arrays:
        losses, lags = self.network(weights).losses(batch, None)
        return {"loss": losses, "error": jnp.abs(lags - batch["lag"])}

    def score(self, weights: Arrays, examples: Examples, size: int) -> tuple[float, float, float]:
        rows = np.array_split(np.arange(len(examples)), range(size, len(examples), size))
        parts = [
            in_blocks(lambda block: self._score(weights, block), each, size)
            for each in examples.batches(rows)
        ]
        losses, errors = (
            np.concatenate([part[name] for part in parts], dtype=float)
            for name in ("loss", "error")
        )
        return float(losses.mean()), float(errors.mean()), math.sqrt(np.mean(errors**2))


def _stops(history: list[Epoch], recipe: Recipe) -> bool:
    best = min(history, key=lambda each: each.validation_loss).epoch if history else 0
    return len(history) >= recipe.epochs or len(history) - best >= (recipe.patience or math.inf)


def fit(
    network: Network,
    recipe: Recipe,
    training: Examples,
    validation: Examples,
    checkpoint: Path,
    *,
    identity: Any,
    progress: Callable[[int, int], None],
) -> tuple[Network, list[Epoch]]:
    """Train, and return the network of the best validation loss, with the learning curve.

    Each epoch saves the `checkpoint`, with `identity`. If there is one, training resumes from it.
    """
    size = min(recipe.batch_size, len(training))
    steps = len(training) // size
    trainer = _Trainer(network, recipe, steps)
    state, best, history = trainer.first, trainer.first["weights"], list[Epoch]()
    if checkpoint.exists():
        tensors, about = load_tensors(checkpoint)
        state, best = restored((state, best), tensors, checkpoint)
        history = [Epoch(*each) for each in about["history"]]
    progress(len(history) * steps, recipe.epochs * steps)
    while not _stops(history, recipe):
        began, losses = time.perf_counter(), []
        order = np.random.default_rng([recipe.seed, len(history)]).permutation(len(training))
        for batch in training.batches(order[: steps * size].reshape(steps, size)):
            state, loss = trainer.step(state, batch)
            losses.append(loss)
            losses[-3:][0].block_until_ready()  # a little ahead of the device, but no more
            progress(1, recipe.epochs * steps)
        mean_loss, seconds = float(np.mean(jax.device_get(losses))), time.perf_counter() - began
        scores = trainer.score(state["weights"], validation, size)
        if not math.isfinite(mean_loss + scores[0]):
            raise SkyfixError(
                f"training diverged in epoch {len(history) + 1}; lower the learning rate"
            )
        if all(scores[0] < each.validation_loss for each in history):
            best = state["weights"]
        history.append(Epoch(len(history) + 1, mean_loss, *scores, seconds))
        save_tensors(checkpoint, (state, best), {"identity": identity, "history": history})
    return trainer.network(best), history
