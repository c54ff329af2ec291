"""The HF paper's inputs for a pair: normalised I/Q, three GCC maps and the channel state."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyfix.kernels import descriptors
from skyfix.kernels.arrays import Float64
from skyfix.kernels.samples import Features
from skyfix.tdoa.classical import WEIGHTINGS
from skyfix.tdoa.segments import plan_segments

__all__ = ["CSI", "MAPS", "MAX_LAG_S", "Batch", "as_arrays", "new_features"]

Batch = dict[str, NDArray[Any]]
"""Arrays by name, each with the sample as its first axis."""

MAPS = ("phat", "scot", "ml")
CSI = ("snr_db", "offset_hz", "bandwidth_hz", "flatness", "kurtosis", "sir_db", "fof2_hz", "hmf2_m")
MAX_LAG_S = 0.02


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
