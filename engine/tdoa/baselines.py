"""The HF paper's classical baselines beyond GCC: FS-GCC, and a leading edge in place of MATE."""

import math

import numpy as np

from skyfix.kernels import gcc
from skyfix.kernels.arrays import Float64
from skyfix.kernels.lanes import LANES
from skyfix.kernels.subbands import BANDS, SHARE, band_correlations
from skyfix.tdoa.classical import strongest_peak, summit
from skyfix.tdoa.delays import Delays, Pairs
from skyfix.tdoa.segments import plan_segments

__all__ = ["fs_gcc", "leading_edge"]

_PARABOLA = 0.1  # samples: the error of one through a narrow peak
_EDGE = 0.5  # of the strongest peak's magnitude
_OVER_NOISE = 3.7  # times the median magnitude, which Rayleigh noise passes at one lag in 10,000


def _judged(
    lags: Float64, pairs: Pairs, rate_hz: float, max_lag_s: float, resolution: float
) -> Delays:
    """Neither method has a test or a sigma of its own: both are GCC-PHAT's, at its resolution."""
    phat = strongest_peak(gcc.PHAT, pairs, rate_hz, max_lag_s)
    sigma_s = np.hypot(resolution * phat.sigma_s, _PARABOLA / rate_hz)
    return Delays(np.where(np.isnan(phat.delay_s), np.nan, lags / rate_hz), sigma_s)


def leading_edge(pairs: Pairs, sample_rate_hz: float, max_lag_s: float) -> Delays:
    """The earliest peak of the ML correlation that clears the noise and half the strongest."""
    welch = plan_segments(pairs.others.shape[1], sample_rate_hz, max_lag_s)
    maps = np.empty((len(pairs.rows), 1, 2 * welch.lags + 1), np.float32)
    gcc.correlate(welch, np.array([gcc.ML]), *pairs, np.empty((0, 2)), maps)
    curves = maps[:, 0]
    strongest, noise = curves.max(axis=1, keepdims=True), np.median(curves, axis=1, keepdims=True)
    least = np.clip(_OVER_NOISE * noise, _EDGE * strongest, strongest)
    tall = (curves >= least) & (np.diff(curves, append=0) <= 0)
    return _judged(
        summit(curves, np.argmax(tall, axis=1)) - welch.lags, pairs, sample_rate_hz, max_lag_s, 1.0
    )


def fs_gcc(weighted: bool, pairs: Pairs, sample_rate_hz: float, max_lag_s: float) -> Delays:
    """The peak of the first singular vector of the bands' correlations."""
    welch = plan_segments(pairs.others.shape[1], sample_rate_hz, max_lag_s)
    half = LANES * math.ceil((welch.lags + 1) / LANES)
    whole = np.empty((len(pairs.rows), BANDS, 2 * half), np.complex64)
    band_correlations(welch, *pairs, whole)
    bands = whole[..., half - welch.lags : half + welch.lags + 1]
    if weighted:
        # A band counts from 0, if its mean magnitude is noise's, to 1 if it is one clean path's.
        width = welch.plan.size // SHARE
        window = np.sin(np.pi * (np.arange(width) + 0.5) / width) ** 2
        clean = np.abs(np.fft.fft(window, welch.plan.size))[np.arange(-welch.lags, welch.lags + 1)]
        noise = math.sqrt(math.pi / 2 * np.mean(clean**2))
        shares = np.maximum(
            (noise - np.abs(bands).mean(axis=-1, keepdims=True)) / (noise - clean.mean()), 0
        )
        bands = bands * shares.astype(np.float32)
    mixtures = np.linalg.eigh(bands @ bands.conj().transpose(0, 2, 1))[1][..., -1]
    curves = np.abs(mixtures.conj()[:, np.newaxis] @ bands)[:, 0]
    return _judged(
        summit(curves, curves.argmax(axis=1)) - welch.lags, pairs, sample_rate_hz, max_lag_s, SHARE
    )
