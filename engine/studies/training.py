"""`train`: a model from data to a weight file, with a checkpoint to resume from."""

import itertools
import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from skyfix.checks import as_count, as_number, as_seed, choose
from skyfix.errors import InputError, SkyfixError
from skyfix.io.files import total_memory, writable_folder
from skyfix.io.tables import write_table
from skyfix.models.network import Architecture, Network
from skyfix.models.training import Epoch, Examples, Recipe, Resident, device_memory, fit
from skyfix.models.weights import (
    MODELS,
    SHIPPED,
    build_network,
    load_tensors,
    load_weights,
    parameter_count,
    save_weights,
)
from skyfix.studies.examples import MIX, Fetched, Origin, open_origin
from skyfix.studies.scenario_files import AnyScenario
from skyfix.tdoa.features import MAX_LAG_S

__all__ = ["Trained", "train"]

Progress = Callable[[str, int, int], None]

_PAPER = Recipe(
    optimiser="adamw",
    learning_rate=1e-3,
    weight_decay=1e-4,
    batch_size=64,
    epochs=300,
    patience=20,
    seed=0,
)
_LAG_NET = Recipe(
    optimiser="muon",
    learning_rate=4e-3,
    weight_decay=0.03,
    batch_size=128,
    epochs=14,
    patience=None,
    seed=0,
)
_RECIPES = dict.fromkeys(MODELS, _PAPER) | {
    "lag-net": _LAG_NET,
    "dense": replace(_PAPER, epochs=40),
}
_SEARCH = tuple(itertools.product((1e-4, 1e-3, 1e-2), (0.2, 0.3, 0.5)))  # learning rate and dropout
_MIX_SAMPLES, _PAPER_SAMPLES, _MOST_VALIDATION = 480_000, 96_000, 12_000
_FINE_TUNING = 0.1  # of the learning rate
_SCALING_SAMPLES = 512


@dataclass(frozen=True)
class Trained:
    """The weight file, its learning curve, and the settings that gave the best validation loss."""

    weights: Path
    model: str
    parameters: int
    learning_rate: float
    dropout: float
    history: list[Epoch]


def _examples(
    origin: Origin,
    inputs: tuple[str, ...],
    split: str,
    count: int,
    workers: int | None,
    progress: Progress,
) -> Examples:
    """In memory if they fit in half of it; else waveforms are fetched a batch at a time."""
    size = count * sum(each.nbytes for each in origin.fetch(inputs, split, np.arange(1)).values())
    host = total_memory()

    def advance(done: int) -> None:
        progress(f"{split.capitalize()} samples", done, count)

    if size <= 0.5 * min(host, device_memory() or (4e9 if "iq" in inputs else host)):
        return Resident(origin.gather(inputs, split, count, workers, advance))
    if "iq" not in inputs:
        raise InputError(
            f"samples={count} would take {size / 1e9:.0f} GB, over half of the memory; "
            "ask for fewer"
        )
    assert origin.stored
    ranks = np.array_split(np.arange(count), -(-count // 2000))
    labels = [origin.stored(origin.indices(split, each), ("tdoa_s",))["tdoa_s"] for each in ranks]
    return Fetched(
        origin, inputs, split, np.flatnonzero(np.isfinite(np.concatenate(labels))), workers
    )


def _check_folder(checkpoint: Path, identity: dict[str, Any], force: bool) -> None:
    """Refuse, or clear, what another run left."""
    weights = checkpoint.with_name("weights.safetensors")
    found = load_tensors(checkpoint)[1].get("identity", {}) if checkpoint.exists() else {}
    differing = [key for key, value in identity.items() if found.get(key) != value]
    if differing and (checkpoint.exists() or weights.exists()) and not force:
        raise InputError(
            f"{checkpoint.parent} holds a run with another {differing[0]} setting; "
            "choose another folder, or pass --force"
        )
    if differing:
        checkpoint.unlink(missing_ok=True)


def _architecture(model: str, origin: Origin, dropout: float, variance_head: bool) -> Architecture:
    if model == "lag-net":
        return Architecture(name=model, dropout=0.0)
    if not origin.samples:
        raise InputError(
            f"only lag-net can learn from the {MIX}, whose signals differ in rate and length"
        )
    lags = math.floor(MAX_LAG_S * origin.sample_rate_hz + 1e-9)
    shape = {
        "sample_rate_hz": float(origin.sample_rate_hz),
        "samples": origin.samples,
        "lags": lags,
    }
    return Architecture(name=model, dropout=dropout, variance_head=bool(variance_head), **shape)  # type: ignore[arg-type]


def _save(
    trained: Trained, network: Network, architecture: Architecture, identity: dict[str, Any]
) -> None:
    notes = identity | {"skyfix": version("skyfix"), "epochs_run": len(trained.history)}
    save_weights(trained.weights, network, architecture, notes)
    write_table(trained.weights.with_name("curve.csv"), Epoch._fields, trained.history)


def train(
    data: AnyScenario | None = None,
    *,
    out: str | PathLike[str],
    model: str | None = None,
    init: str | PathLike[str] | None = None,
    samples: int | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    dropout: float = 0.3,
    variance_head: bool = False,
    search: bool = False,
    seed: int = 0,
    force: bool = False,
    workers: int | None = None,
    progress: Progress = lambda stage, done, total: None,
) -> Trained:
    """Train a delay model into the folder `out`. The same call resumes from its last epoch.

    Args:
        data: A corpus's path, a scenario, or "mix". By default the mix for lag-net, else `iri`.
        model: lag-net (the default), dense, paper, or one of the paper's variants.
        init: Weights to fine-tune, or "lag-net" for the shipped ones. They fix the model, and the
            default learning rate is a tenth of the usual.
        samples: How many of the training split to use.
        epochs, batch_size, learning_rate: By default, the model's own.
        dropout, variance_head: For every model but lag-net.
        search: Try the paper's three learning rates and three dropout rates, and keep the best.
        force: Start again in a folder that holds another run.
        workers: Threads that make the samples. JAX uses every core, or a GPU if it sees one.
        progress: Takes a stage's name, how much more of it is done, and its size.
    """
    start = None if init is None else load_weights(SHIPPED if init == "lag-net" else Path(init))
    name = model or (start[1].name if start else "lag-net")
    usual, seed = choose("model", name, _RECIPES), as_seed(seed)
    origin = open_origin((MIX if name == "lag-net" else "iri") if data is None else data, seed)
    architecture = _architecture(
        name, origin, as_number("dropout", dropout, minimum=0, maximum=0.9), variance_head
    )
    if name == "lag-net" and (search or variance_head):
        raise InputError(
            "search and variance_head are for the other models; lag-net always gives a sigma"
        )
    if search and (start or learning_rate is not None):
        raise InputError("search tries its own learning rates, on fresh weights")
    if start and replace(start[1], dropout=architecture.dropout) != architecture:
        raise InputError(f"init={init} is {start[1]}, but this run needs {architecture}")
    most = origin.size("train")
    usual_count = (
        most if origin.splits is not None else _PAPER_SAMPLES if origin.samples else _MIX_SAMPLES
    )
    counts = {
        "train": as_count(
            "samples", usual_count if samples is None else samples, minimum=2, maximum=most
        )
    }
    counts["validation"] = min(
        max(counts["train"] // 8, 16), _MOST_VALIDATION, origin.size("validation")
    )
    if not counts["validation"]:
        raise InputError(f"{data} has no validation samples; a corpus needs at least 10 samples")
    rate = (
        usual.learning_rate * (_FINE_TUNING if start else 1)
        if learning_rate is None
        else learning_rate
    )
    recipe = replace(
        usual,
        seed=seed,
        epochs=as_count(
            "epochs", usual.epochs if epochs is None else epochs, minimum=1, maximum=10**5
        ),
        batch_size=as_count(
            "batch_size",
            usual.batch_size if batch_size is None else batch_size,
            minimum=2,
            maximum=2**16,
        ),
        learning_rate=as_number("learning_rate", rate, above=0, maximum=1),
    )
    runs = []
    for rate, drop in _SEARCH if search else [(recipe.learning_rate, architecture.dropout)]:
        own = replace(recipe, learning_rate=rate), replace(architecture, dropout=drop)
        identity = {"data": origin.identity, "samples": counts["train"], "init": init and str(init)}
        identity = json.loads(json.dumps(asdict(own[1]) | asdict(own[0]) | identity))
        runs.append(
            (Path(out, f"checkpoint{f'-{rate:g}-{drop:g}' * search}.safetensors"), identity, *own)
        )
    writable_folder(Path(out))
    for checkpoint, identity, *_ in runs:
        _check_folder(checkpoint, identity, force)

    inputs = build_network(architecture, seed).inputs
    training, validation = (
        _examples(origin, inputs, *each, workers, progress) for each in counts.items()
    )
    results: list[tuple[Trained, Network, Architecture, dict[str, Any]]] = []
    for checkpoint, identity, recipe, architecture in runs:
        network = start[0] if start else build_network(architecture, seed)
        if not start:
            network.measure_scales(
                next(training.batches([np.arange(min(len(training), _SCALING_SAMPLES))]))
            )
        elif hasattr(network, "dropout"):
            network.dropout = architecture.dropout
        stage = (
            f"Steps at {recipe.learning_rate:g}, dropout {architecture.dropout:g}"
            if search
            else "Steps"
        )
        try:
            network, history = fit(
                network,
                recipe,
                training,
                validation,
                checkpoint,
                identity=identity,
                progress=partial(progress, stage),
            )
        except SkyfixError:
            if not search or (checkpoint == runs[-1][0] and not results):
                raise
            continue  # this learning rate diverged
        about = name, parameter_count(network), recipe.learning_rate, architecture.dropout
        results.append(
            (
                Trained(Path(out, "weights.safetensors"), *about, history),
                network,
                architecture,
                identity,
            )
        )
    best = min(results, key=lambda result: min(each.validation_loss for each in result[0].history))
    _save(*best)
    return best[0]
