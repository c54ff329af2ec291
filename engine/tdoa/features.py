"""The HF paper's inputs for a pair: normalised I/Q, three GCC maps and the channel state."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyfix.kernels import descriptors
from skyfix.kernels.arrays import Complex64, Float32, Float64
from skyfix.kernels.samples import SLACK, Features, finish_samples
from skyfix.tdoa.classical import WEIGHTINGS
from skyfix.tdoa.segments import plan_segments, segments_of

__all__ = [
    "CSI",
    "MAPS",
    "MAX_LAG_S",
    "Batch",
    "as_arrays",
    "axes_of",
    "credible",
    "features_of",
    "new_features",
    "snr_db_of",
]

Batch = dict[str, NDArray[Any]]
"""Arrays by name, each with the sample as its first axis."""

MAPS = ("phat", "scot", "ml")
CSI = ("snr_db", "offset_hz", "bandwidth_hz", "flatness", "kurtosis", "sir_db", "fof2_hz", "hmf2_m")
MAX_LAG_S = 0.02

_SNR_SAMPLES, _SNR_BINS = 1 << 18, 1024
_STOP_BAND_DB = 35.0


def new_features(samples: int, rate_hz: float, augmentation: Float64, *, iq: bool) -> Features:
    """Room for as many pairs as `augmentation` has."""
    welch, count = plan_segments(samples, rate_hz, MAX_LAG_S), len(augmentation)
    return Features(
        welch,
        np.array([WEIGHTINGS[name] for name in MAPS]),
        samples,
        augmentation,
        np.empty((count, len(MAPS), 2 * welch.lags + 1), np.float32),
        np.zeros((count, len(CSI)), np.float32),
        np.empty((count * iq, 2, 2 * samples), np.uint16),
    )


def features_of(iq: Complex64, rate_hz: float, context: Float64 | None) -> Batch:
    """The features of signals (pair, 2, time) of any level."""
    raw = np.pad(iq, ((0, 0), (0, 0), (0, SLACK)))
    raw /= np.maximum(np.abs(raw.view(np.float32)).max(axis=-1, keepdims=True), 1e-37)
    features = new_features(iq.shape[-1], rate_hz, np.zeros((len(iq), 2, 3)), iq=True)
    finish_samples(features, raw)
    return as_arrays(features, rate_hz, context)


def credible(snr_db: Float32) -> Float32:
    """NaN where the floor lies so low that it is likelier a filter's stop band than noise."""
    return np.where(snr_db < _STOP_BAND_DB, snr_db, np.float32(np.nan))


def snr_db_of(iq: Complex64) -> Float64:
    """Each row's SNR descriptor; NaN if it is silent, or as by `credible`."""
    welch = segments_of(min(iq.shape[1], _SNR_SAMPLES), _SNR_BINS, 1)
    found = np.zeros((len(iq), len(CSI)), np.float32)
    for row, out in zip(iq[:, :_SNR_SAMPLES], found, strict=True):
        descriptors.describe_signal(welch, np.ascontiguousarray(row), out)
    return np.where(iq.any(axis=1), credible(found[:, descriptors.SNR]), np.nan).astype(np.float64)


def axes_of(batch: Batch, rate_hz: float) -> dict[str, Any]:
    """The labels of the features' axes."""
    lags = batch["gcc"].shape[-1] // 2
    axes = {
        "receiver": ("reference", "other"),
        "weighting": MAPS,
        "descriptor": CSI,
        "lag": np.arange(-lags, lags + 1) / rate_hz,
    }
    return axes | (
        {"time": np.arange(batch["iq"].shape[2]) / rate_hz, "part": ("i", "q")}
        if "iq" in batch
        else {}
    )


def as_arrays(features: Features, rate_hz: float, context: Float64 | None) -> Batch:
    """What the kernel wrote, with each pair's foF2 and hmF2 where they are known and not zero."""
    csi, mask = features.csi, np.ones(features.csi.shape, bool)
    csi[:, [descriptors.OFFSET, descriptors.BANDWIDTH]] *= rate_hz
    csi[:, descriptors.DESCRIPTORS :] = 0 if context is None else context
    mask[:, descriptors.DESCRIPTORS :] = csi[:, descriptors.DESCRIPTORS :] > 0
    waveforms = (
        {"iq": features.halves.view(np.float16).reshape(len(csi), 2, -1, 2)}
        if features.halves.size
        else {}
    )
    return waveforms | {"gcc": features.gcc, "csi": csi, "csi_mask": mask}
