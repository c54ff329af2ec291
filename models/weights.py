"""Building networks by name, and their weight files: safetensors, which hold no code."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from skyfix.errors import InputError, require_format
from skyfix.models.lag_net import LagNet
from skyfix.models.network import Architecture, Network
from skyfix.models.regressors import BRANCHES, DenseNet, PaperNet

__all__ = [
    "MODELS",
    "SHIPPED",
    "build_network",
    "load_tensors",
    "load_weights",
    "parameter_count",
    "restored",
    "save_tensors",
    "save_weights",
]

MODELS = ("lag-net", "dense", *BRANCHES)
SHIPPED = Path(__file__).with_name("lag-net.safetensors")

_KEY, _VERSION = "skyfix", 1


def build_network(architecture: Architecture, seed: int) -> Network:
    """A network with fresh weights. On a GPU, the paper's convolutions run in bfloat16."""
    rngs = nnx.Rngs(jax.random.fold_in(jax.random.key(seed % 2**31), seed >> 31))
    if architecture.name == "lag-net":
        return LagNet(rngs)
    if architecture.name == "dense":
        return DenseNet(architecture, rngs)
    return PaperNet(
        architecture, jnp.float32 if jax.default_backend() == "cpu" else jnp.bfloat16, rngs
    )


def parameter_count(network: Network) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(nnx.state(network, nnx.Param)))


def _named(tree: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}


def save_tensors(path: Path, tree: Any, about: Mapping[str, Any]) -> None:
    """Write a tree's arrays by name, all at once or not at all."""
    tensors = {name: np.array(leaf, order="C") for name, leaf in _named(tree).items()}
    partial = path.with_name(f".{path.name}.partial")
    save_file(tensors, partial, metadata={_KEY: json.dumps({"format": _VERSION, **about})})
    partial.chmod(path.parent.stat().st_mode & 0o666)  # the library leaves it private
    partial.replace(path)


def load_tensors(path: Path) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    """A file's arrays, and what it says of them."""
    try:
        with safe_open(path, framework="numpy") as file:
            about = json.loads((file.metadata() or {})[_KEY])
            require_format(path, about["format"], _VERSION)
            return {name: file.get_tensor(name) for name in file.keys()}, about  # noqa: SIM118 (no dict)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} is not a readable safetensors file: {error}") from error
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} was not written by `skyfix train`") from error


def restored(tree: Any, tensors: Mapping[str, NDArray[Any]], path: Path) -> Any:
    """A tree like this one, with a file's arrays. Any that does not fit is refused by name."""
    wanted = _named(tree)
    for name in sorted(wanted.keys() | tensors.keys()):
        shapes = [each[name].shape if name in each else "absent" for each in (tensors, wanted)]
        if shapes[0] != shapes[1]:
            raise InputError(
                f"{path} does not fit the model: {name} is {shapes[0]} there, "
                f"and must be {shapes[1]}"
            )
        if not np.isfinite(tensors[name]).all():
            raise InputError(f"{path} is damaged: {name} is not finite")
    leaves = [jnp.asarray(tensors[name], leaf.dtype) for name, leaf in wanted.items()]
    return jax.tree.unflatten(jax.tree.structure(tree), leaves)


def save_weights(
    path: Path, network: Network, architecture: Architecture, notes: Mapping[str, Any]
) -> None:
    """Write a network, with its architecture and notes on its training."""
    save_tensors(
        path,
        nnx.to_pure_dict(nnx.state(network)),
        {"architecture": asdict(architecture), "notes": notes},
    )


def load_weights(path: Path) -> tuple[Network, Architecture]:
    """Read what `save_weights` wrote."""
    tensors, about = load_tensors(path)
    try:
        architecture = Architecture(**about["architecture"])
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} holds no model's weights; it may be a checkpoint") from error
    if architecture.name not in MODELS:
        raise InputError(
            f"{path} is for the model {architecture.name!r}, "
            f"which is not one of {', '.join(MODELS)}"
        )
    graph, state = nnx.split(nnx.eval_shape(lambda: build_network(architecture, 0)))
    nnx.replace_by_pure_dict(state, restored(nnx.to_pure_dict(state), tensors, path))
    return nnx.merge(graph, state), architecture
