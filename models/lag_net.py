"""The default model: a distribution over the first arrivals' lag, from evidence about a peak.

The lag axis is folded at the peak, because a path leaves traces on both sides of it. At each
distance the network says how likely each link is to have a path that much earlier. The earliest on
the reference link, less the earliest on the other, is the lag; the network then weighs each lag
once more, and places a narrow density between the samples.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from skyfix.models.network import Arrays, Network

__all__ = ["LagNet"]

_CHANNELS, _SCALARS, _REACH, _MARGIN = 33, 3, 64, 8
_WIDTH, _DILATIONS = 64, (1, 2, 1, 3)
_PEAKS = 4
_LAGS = np.arange(1 - _REACH, _REACH, dtype=np.float32)
_FAR = 400.0  # a lag beyond the axis is taken as anywhere within this
_FINEST = 0.004  # the narrowest density's scale
_LOGISTIC_SIGMA = np.pi / np.sqrt(3)
_ONE_SIDE = 0.6  # a peak is whatever lies this near to its centre, or within its own width


class _Mixture(NamedTuple):
    """Logistic densities (batch, lag). The last of `log_weights` is for beyond the axis."""

    log_weights: jax.Array
    centres: jax.Array
    scales: jax.Array


def _normalised(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-3)


class _Block(nnx.Module):
    def __init__(self, dilation: int, rngs: nnx.Rngs) -> None:
        self.dilation = dilation
        self.spread = nnx.Linear(3 * _WIDTH, _WIDTH, rngs=rngs)
        small = nnx.initializers.variance_scaling(0.1, "fan_in", "normal")
        self.gather = nnx.Linear(_WIDTH, _WIDTH, kernel_init=small, rngs=rngs)

    def __call__(self, x: jax.Array) -> jax.Array:
        # As one matrix product, which a CPU does faster than a convolution.
        step, size = self.dilation, x.shape[1]
        padded = jnp.pad(_normalised(x), ((0, 0), (step, step), (0, 0)))
        near = jnp.concatenate([padded[:, i * step : i * step + size] for i in range(3)], axis=-1)
        return x + self.gather(jax.nn.silu(self.spread(near)))


def _earliest(logits: jax.Array) -> jax.Array:
    """The chance of a path at each distance and none further; at 0, of none at all."""
    further = jax.nn.log_sigmoid(-logits) @ np.tri(_REACH, k=-1, dtype=np.float32)
    return jnp.exp(further + jax.nn.log_sigmoid(logits).at[:, 0].set(0.0))


def _difference(first: jax.Array, second: jax.Array) -> jax.Array:
    """The distribution of one distance less another: the diagonals' sums, by skewing the rows."""
    joint = jnp.pad(first[:, :, None] * second[:, None, ::-1], ((0, 0), (0, 0), (0, _REACH)))
    return joint.reshape(len(first), -1)[:, :-_REACH].reshape(len(first), _REACH, -1).sum(axis=1)


class LagNet(Network):
    inputs = ("channels", "scalars")

    def __init__(self, rngs: nnx.Rngs) -> None:
        self.local = nnx.Linear(4 * _CHANNELS, _WIDTH, rngs=rngs)
        self.overall = nnx.Linear(_CHANNELS + _SCALARS, _WIDTH, rngs=rngs)
        self.distance = nnx.Param(jnp.zeros((_MARGIN + _REACH, _WIDTH)))
        self.blocks = nnx.List([_Block(dilation, rngs) for dilation in _DILATIONS])
        self.summary = nnx.Linear(3 * _WIDTH, _WIDTH, rngs=rngs)
        self.context = nnx.Linear(_WIDTH, _WIDTH, rngs=rngs)
        self.head = nnx.Linear(_WIDTH, 8, kernel_init=nnx.initializers.normal(0.01), rngs=rngs)
        self.beyond = nnx.Linear(_WIDTH, 1, rngs=rngs)

    def _features(self, batch: Arrays) -> jax.Array:
        roots = jnp.swapaxes(batch["channels"].astype(jnp.float32), 1, 2)
        # Most lags hold only noise, so a channel's geometric mean is its noise level.
        noise = jnp.mean(jnp.log(jnp.abs(roots[:, ::2]) + 1e-3), axis=1, keepdims=True)
        over_noise = 0.3 * jnp.sign(roots) * jnp.log1p(roots * roots * jnp.exp(-2 * noise))
        both = jnp.concatenate((2 * jnp.clip(roots, -2, 2), over_noise), axis=-1)
        folded = jnp.concatenate(
            (both[:, _REACH - _MARGIN :], both[:, _REACH + _MARGIN : 0 : -1]), -1
        )
        overall = jnp.concatenate((noise[:, 0] + 2.5, batch["scalars"]), axis=-1)
        return self.local(folded) + self.overall(overall)[:, None] + self.distance[...]

    def _mixture(self, batch: Arrays) -> _Mixture:
        x = self._features(batch)
        for block in self.blocks[:2]:
            x = block(x)
        pooled = x[:, _MARGIN], x[:, _MARGIN + 4 :].max(axis=1), x.mean(axis=1)
        summary = jax.nn.silu(self.summary(_normalised(jnp.concatenate(pooled, axis=-1))))
        x += self.context(summary)[:, None]
        for block in self.blocks[2:]:
            x = block(x)
        heads = self.head(x[:, _MARGIN:])
        prior = _difference(_earliest(heads[..., 0] - 5), _earliest(heads[..., 1] - 5))
        weight, offset, scale = jnp.moveaxis(
            jnp.concatenate((heads[:, :0:-1, 5:], heads[..., 2:5]), 1), -1, 0
        )
        logits = jnp.concatenate((jnp.log(prior + 1e-6) + weight, self.beyond(summary) - 5), axis=1)
        scales = _FINEST + jnp.exp(jnp.minimum(scale - 1.5, 3.0))
        return _Mixture(jax.nn.log_softmax(logits), jnp.tanh(offset) + _LAGS, scales)

    def losses(self, batch: Arrays, key: jax.Array | None) -> tuple[jax.Array, jax.Array]:
        """The label's negative log density, and a cross-entropy that keeps weight at its lag."""
        mixture, lag = self._mixture(batch), batch["lag"][:, None]
        z = jnp.abs(lag - mixture.centres) / mixture.scales
        densities = -z - 2 * jax.nn.softplus(-z) - jnp.log(mixture.scales)
        densities = jnp.pad(densities, ((0, 0), (0, 1)), constant_values=-np.log(2 * _FAR))
        nearness = jnp.maximum(1 - jnp.abs(lag - _LAGS), 0)
        wanted = jnp.concatenate((nearness, 1 - nearness.sum(axis=1, keepdims=True)), axis=1)
        loss = -0.5 * jax.nn.logsumexp(mixture.log_weights + densities, axis=1)
        best = jnp.argmax(mixture.log_weights[:, :-1], axis=1, keepdims=True)
        return loss - jnp.sum(wanted * mixture.log_weights, axis=1), jnp.take_along_axis(
            mixture.centres, best, 1
        )[:, 0]

    def predict(self, batch: Arrays) -> dict[str, jax.Array]:
        """The likeliest peaks, and a sigma: the 95 % interval about the first, over 1.96."""
        mixture = self._mixture(batch)
        weights = left = jnp.exp(mixture.log_weights[:, :-1])
        gaps = jnp.abs(mixture.centres[:, :, None] - mixture.centres[:, None])
        near = gaps < _ONE_SIDE + 2 * mixture.scales[:, :, None]
        tight = jnp.maximum(1 - gaps / (2 * _ONE_SIDE), 0)
        lags, chances, widths = [], [], []
        for _ in range(_PEAKS):
            best = jnp.argmax(jnp.sum(tight * left[:, None], axis=-1) + 1e-3 * left, axis=1)
            own = left * near[jnp.arange(len(best)), best]
            sharpened = own / mixture.scales + 1e-30
            lags.append(jnp.sum(sharpened * mixture.centres, axis=1) / sharpened.sum(axis=1))
            chances.append(own.sum(axis=1))
            widths.append(jnp.sum(own * mixture.scales, axis=1) / (chances[-1] + 1e-30))
            left -= own
        low, high = jnp.full(len(weights), np.log(_FINEST)), jnp.full(len(weights), np.log(_FAR))
        away = lags[0][:, None] - mixture.centres
        for _ in range(12):
            middle = 0.5 * (low + high)
            edges = [
                jax.nn.sigmoid((away + side * jnp.exp(middle)[:, None]) / mixture.scales)
                for side in (1, -1)
            ]
            holds = jnp.sum(weights * (edges[0] - edges[1]), axis=1) > 0.95
            low, high = jnp.where(holds, low, middle), jnp.where(holds, middle, high)
        peaks = {"lags": jnp.stack(lags, axis=1), "chances": jnp.stack(chances, axis=1)}
        return {
            "lag": lags[0],
            "sigma": jnp.exp(high) / 1.96,
            "width": _LOGISTIC_SIGMA * widths[0],
        } | peaks
