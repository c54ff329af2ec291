"""What the trainer and the weight files need of a network."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
from flax import nnx

__all__ = ["Architecture", "Arrays", "Network", "Scale"]

Arrays = Mapping[str, Any]
"""A batch by name. Its labels, if it has any, are "lag"."""


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """All that fixes a network's shape. The default model fits any signal, and has zeros last."""

    name: str
    dropout: float = 0.3
    variance_head: bool = False
    sample_rate_hz: float = 0.0
    samples: int = 0
    lags: int = 0


class Scale(nnx.Variable[jax.Array]):
    """Feature scaling, which is measured on the training set and not learned."""


class Network(nnx.Module):
    inputs: tuple[str, ...]

    def measure_scales(self, batch: Arrays) -> None:
        """Set the feature scaling from some training samples."""

    def losses(self, batch: Arrays, key: jax.Array | None) -> tuple[jax.Array, jax.Array]:
        """Each sample's loss and estimated lag. A key means training, and draws the dropout."""
        raise NotImplementedError

    def predict(self, batch: Arrays) -> dict[str, jax.Array]:
        """At least each sample's "lag" and "sigma"."""
        raise NotImplementedError
