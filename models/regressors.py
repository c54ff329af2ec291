"""Networks that regress one number: the HF paper's (Table 2), and a dense stand-in for ANN-TDOA."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from skyfix.models.network import Architecture, Arrays, Network, Scale

__all__ = ["BRANCHES", "DenseNet", "PaperNet", "composite_loss"]

BRANCHES = {
    "paper": ("iq", "gcc", "csi"),
    "paper-separable": ("iq", "gcc", "csi"),
    "paper-no-csi": ("iq", "gcc"),
    "paper-waveform": ("iq",),
    "paper-gcc": ("gcc",),
}

_HUBER_SAMPLES = 4.0
_SINC_FILTERS, _SINC_TAPS, _STREAMS, _MAPS, _DESCRIPTORS = 64, 101, 4, 3, 8
_LOWEST, _NARROWEST = 0.003, 0.002  # cycles a sample


def composite_loss(errors: jax.Array) -> jax.Array:
    """The paper's (11), in samples."""
    return 0.5 * errors**2 + 0.5 * optax.losses.huber_loss(errors, delta=_HUBER_SAMPLES)


def _dropped(x: jax.Array, rate: float, key: jax.Array | None, layer: int) -> jax.Array:
    if key is None:
        return x
    return nnx.Dropout(rate)(x, deterministic=False, rngs=jax.random.fold_in(key, layer))


class _Regressor(Network):
    def __init__(self, architecture: Architecture, rngs: nnx.Rngs) -> None:
        self.dropout, self.variance_head = architecture.dropout, architecture.variance_head
        self.lag_scale = Scale(jnp.ones(()))
        self.last = nnx.Linear(128, 1 + self.variance_head, rngs=rngs)

    def _hidden(self, batch: Arrays, key: jax.Array | None) -> jax.Array:
        raise NotImplementedError

    def measure_scales(self, batch: Arrays) -> None:
        self.lag_scale[...] = jnp.std(batch["lag"]) + 1.0

    def _outputs(self, batch: Arrays, key: jax.Array | None) -> tuple[jax.Array, jax.Array]:
        out = self.last(
            _dropped(self._hidden(batch, key).astype(jnp.float32), self.dropout, key, 0)
        )
        # With no variance head, all that is known of the error is the labels' own spread.
        sigma = jnp.exp(jnp.clip(out[:, -1], -10, 3) * self.variance_head)
        return out[:, 0] * self.lag_scale[...], sigma * self.lag_scale[...]

    def losses(self, batch: Arrays, key: jax.Array | None) -> tuple[jax.Array, jax.Array]:
        lag, sigma = self._outputs(batch, key)
        errors = lag - batch["lag"]
        return jnp.log(sigma) + 0.5 * (
            errors / sigma
        ) ** 2 if self.variance_head else composite_loss(errors), lag

    def predict(self, batch: Arrays) -> dict[str, jax.Array]:
        return dict(zip(("lag", "sigma"), self._outputs(batch, None), strict=True))


class DenseNet(_Regressor):
    """Two hidden layers on the three GCC maps."""

    inputs = ("gcc",)

    def __init__(self, architecture: Architecture, rngs: nnx.Rngs) -> None:
        super().__init__(architecture, rngs)
        self.first = nnx.Linear(_MAPS * (2 * architecture.lags + 1), 256, rngs=rngs)
        self.second = nnx.Linear(256, 128, rngs=rngs)

    def _hidden(self, batch: Arrays, key: jax.Array | None) -> jax.Array:
        maps = (batch["gcc"] / (batch["gcc"].max(axis=-1, keepdims=True) + 1e-9)) ** 2
        return jax.nn.relu(self.second(jax.nn.relu(self.first(maps.reshape(len(maps), -1)))))


class _Norm(nnx.BatchNorm):
    """With PyTorch's momentum, as the paper had."""

    def __init__(self, features: int, dtype: Any, rngs: nnx.Rngs) -> None:
        super().__init__(features, momentum=0.9, dtype=dtype, rngs=rngs)


class _Conv(nnx.Module):
    """A convolution of stride 2 with same padding, batch normalisation and ReLU."""

    def __init__(
        self, shape: tuple[int, int, int], separable: bool, dtype: Any, rngs: nnx.Rngs
    ) -> None:
        before, after, taps = shape
        options: dict[str, Any] = {"use_bias": False, "dtype": dtype, "rngs": rngs}
        own: dict[str, Any] = {"feature_group_count": before} if separable else {}
        self.conv = nnx.Conv(
            before, before if separable else after, taps, strides=2, **own | options
        )
        self.pointwise = nnx.Linear(before, after, **options) if separable else None
        self.norm = _Norm(after, dtype, rngs)

    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        x = self.conv(x) if self.pointwise is None else self.pointwise(self.conv(x))
        return jax.nn.relu(self.norm(x, use_running_average=not training))


class _Waveform(nnx.Module):
    """SincNet. Each band-pass filter takes a learned mixture of both receivers' I and Q."""

    def __init__(self, separable: bool, dtype: Any, rngs: nnx.Rngs) -> None:
        edges = np.geomspace(_LOWEST, 0.5 - _NARROWEST, _SINC_FILTERS + 1, dtype=np.float32)
        self.low, self.width = nnx.Param(jnp.array(edges[:-1])), nnx.Param(jnp.diff(edges))
        self.mixture = nnx.Param(0.5 * jax.random.normal(rngs.params(), (_STREAMS, _SINC_FILTERS)))
        self.norm, self.dtype = _Norm(_SINC_FILTERS, dtype, rngs), dtype
        self.first = _Conv((_SINC_FILTERS, 64, 7), separable, dtype, rngs)
        self.second = _Conv((64, 128, 5), separable, dtype, rngs)
        self.skip = nnx.Linear(_SINC_FILTERS, 128, dtype=dtype, rngs=rngs)

    def filters(self) -> jax.Array:
        """(tap, filter), each with a gain of one in its band."""
        low = jnp.minimum(jnp.abs(self.low[...]), 0.5 - _NARROWEST)
        high = jnp.minimum(low + _NARROWEST + jnp.abs(self.width[...]), 0.5)
        times = np.arange(_SINC_TAPS)[:, None] - _SINC_TAPS // 2
        ideal = 2 * high * jnp.sinc(2 * high * times) - 2 * low * jnp.sinc(2 * low * times)
        return ideal * np.hamming(_SINC_TAPS)[:, None]

    def stages(self, iq: jax.Array, training: bool) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The outputs, (batch, time, channel), of Table 2's three rows before the last pooling."""
        streams = jnp.swapaxes(iq, 1, 2).reshape(len(iq), -1, _STREAMS).astype(self.dtype)
        kernel = (self.filters()[:, None] * self.mixture[...]).astype(self.dtype)
        bands = jax.lax.conv_general_dilated(
            streams, kernel, (2,), "VALID", dimension_numbers=("NWC", "WIO", "NWC")
        )
        bands = jax.nn.relu(self.norm(bands, use_running_average=not training))
        x = self.first(bands, training)
        pooled = x[:, : x.shape[1] // 2 * 2].reshape(len(x), -1, 2, x.shape[2]).max(axis=2)
        return bands, pooled, self.second(pooled, training)

    def __call__(self, iq: jax.Array, training: bool) -> jax.Array:
        bands, _, deep = self.stages(iq, training)
        # The skip is linear, so downsampling and adding it before the pooling is adding it after.
        return deep.mean(axis=1, dtype=jnp.float32) + self.skip(
            bands.mean(axis=1, dtype=jnp.float32)
        )


class PaperNet(_Regressor):
    """Table 2, or the part of it that one of Table 3's ablations keeps."""

    def __init__(self, architecture: Architecture, dtype: Any, rngs: nnx.Rngs) -> None:
        super().__init__(architecture, rngs)
        branches, separable = BRANCHES[architecture.name], architecture.name == "paper-separable"
        self.inputs = branches + ("csi_mask",) * ("csi" in branches)
        if "iq" in branches:
            self.waveform = _Waveform(separable, dtype, rngs)
        if "gcc" in branches:
            self.maps = nnx.List(
                [_Conv(shape, separable, dtype, rngs) for shape in ((_MAPS, 64, 9), (64, 128, 7))]
            )
        if "csi" in branches:
            self.csi_mean = Scale(jnp.zeros(_DESCRIPTORS))
            self.csi_scale = Scale(jnp.ones(_DESCRIPTORS))
            self.state = nnx.List([nnx.Linear(size, 32, rngs=rngs) for size in (_DESCRIPTORS, 32)])
        self.fusion = nnx.Linear(
            sum(32 if each == "csi" else 128 for each in branches), 128, rngs=rngs
        )
        self.norm = _Norm(128, jnp.float32, rngs)

    def measure_scales(self, batch: Arrays) -> None:
        super().measure_scales(batch)
        if "csi" in self.inputs:
            known = np.ma.array(
                np.asarray(batch["csi"], np.float64), mask=~np.asarray(batch["csi_mask"])
            )
            self.csi_mean[...] = jnp.array(known.mean(axis=0).filled(0), jnp.float32)
            # A descriptor that training never saw is scaled away.
            self.csi_scale[...] = jnp.array((1 / known.std(axis=0)).filled(0), jnp.float32)

    def embeddings(self, batch: Arrays, key: jax.Array | None) -> list[jax.Array]:
        """Each branch's vector."""
        training, parts = key is not None, []
        if "iq" in self.inputs:
            parts.append(self.waveform(batch["iq"], training))
        if "gcc" in self.inputs:
            x = self.maps[0](jnp.swapaxes(batch["gcc"], 1, 2), training)
            parts.append(self.maps[1](x, training).mean(axis=1, dtype=jnp.float32))
        if "csi" in self.inputs:
            x = (batch["csi"] - self.csi_mean[...]) * self.csi_scale[...] * batch["csi_mask"]
            x = _dropped(jax.nn.relu(self.state[0](x)), self.dropout, key, 1)
            parts.append(jax.nn.relu(self.state[1](x)))
        return parts

    def _hidden(self, batch: Arrays, key: jax.Array | None) -> jax.Array:
        x = self.fusion(jnp.concatenate(self.embeddings(batch, key), axis=-1))
        return jax.nn.relu(self.norm(x, use_running_average=key is None))
