"""The urban paper's fingerprint, five paths at each sensor, and its preparation for a regressor."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skyfix.geodesy import LIGHT_M_S
from skyfix.kernels.arrays import Float32, Float64
from skyfix.urban.impulses import resolve_paths
from skyfix.urban.responses import Responses

__all__ = ["PATHS", "Scaling", "fingerprints", "scaling_of"]

PATHS = 5

_PADDING_DB = -40.0
_OUTLIER, _COLLINEAR = 6.0, 0.98


def fingerprints(responses: Responses, bandwidth_hz: float, workers: int | None) -> Float32:
    """(batch, sensor, path, 2): MUSIC's delays in metres, and powers in dB.

    Both count from the mean of the sensors' strongest paths, which takes out the transmit time and
    power. A missing path is padded with its sensor's strongest, 40 dB down.
    """
    paths = resolve_paths(responses, bandwidth_hz, music=True, count=PATHS, workers=workers)
    values = np.ma.masked_invalid(
        np.stack(
            (
                paths.delay_s * LIGHT_M_S,
                20 * np.log10(np.abs(paths.gain) + 1e-30) + 0 * paths.delay_s,
            ),
            axis=-1,
        )
    )
    values -= values[:, :, :1].mean(axis=1, keepdims=True)
    padding = values[:, :, :1].filled(0) + np.array([0, _PADDING_DB])
    return np.where(np.ma.getmaskarray(values), padding, values.data).astype(np.float32)


class Scaling(NamedTuple):
    """For z-scores. A feature that was removed has a scale of 0."""

    feature_means: Float64
    feature_scales: Float64

    def __call__(self, prints: Float32) -> Float32:
        return ((prints - self.feature_means) * self.feature_scales).astype(np.float32)


def scaling_of(prints: Float32) -> tuple[Scaling, NDArray[np.bool_]]:
    """Less any feature that is collinear with an earlier one; and the rows that are no outliers."""
    flat = prints.reshape(len(prints), -1).astype(float)
    scores = (flat - flat.mean(axis=0)) / (flat.std(axis=0) + 1e-9)
    usual = np.abs(scores).max(axis=1) < _OUTLIER
    means, deviations = flat[usual].mean(axis=0), flat[usual].std(axis=0) + 1e-9
    scores = (flat[usual] - means) / deviations
    repeated = np.any(np.tril(np.abs(scores.T @ scores) / len(scores), -1) > _COLLINEAR, axis=1)
    scales = np.where(repeated | (deviations < 1e-6), 0, 1 / deviations)
    return Scaling(means.reshape(prints.shape[1:]), scales.reshape(prints.shape[1:])), usual
