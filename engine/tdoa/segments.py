"""How a signal is cut into segments for averaging."""

import math
from functools import lru_cache

import numpy as np

from skyfix.errors import InputError
from skyfix.kernels.fft import MIN_SIZE, plan_fft
from skyfix.kernels.spectra import Welch

__all__ = ["plan_segments", "segments_of"]

_FEWEST_SAMPLES = 16
_SEGMENT_PER_LAG = 5  # at the widest lag, two Hann windows still overlap by three quarters


def plan_segments(samples: int, sample_rate_hz: float, max_lag_s: float) -> Welch:
    """Half-overlapping Hann segments that cover the signal, long enough for the lag window."""
    lags = math.floor(max_lag_s * sample_rate_hz + 1e-9)
    if lags < 1:
        raise InputError(
            f"max_lag_s={max_lag_s:g} is under one sample at sample_rate_hz={sample_rate_hz:g}"
        )
    if samples <= max(2 * lags, _FEWEST_SAMPLES):
        raise InputError(
            f"the signals are {samples} samples long, too short to search max_lag_s={max_lag_s:g} "
            f"({lags} samples) both ways; lower max_lag_s or pass longer signals"
        )
    return segments_of(
        samples, max(1 << (_SEGMENT_PER_LAG * lags - 1).bit_length(), MIN_SIZE), lags
    )


@lru_cache(maxsize=8)
def segments_of(samples: int, size: int, lags: int) -> Welch:
    """The same, of a given size."""
    length = min(size, samples)
    window = np.zeros(size)
    window[:length] = np.sin(np.pi * np.arange(length) / length) ** 2
    count = math.ceil(2 * (samples - length) / length) + 1
    return Welch(
        plan=plan_fft(size),
        window=window.astype(np.float32),
        starts=np.linspace(0, samples - length, count).round().astype(np.int64),
        bandwidth=float(size * np.sum(window**4) / np.sum(window**2) ** 2),
        lags=lags,
    )
