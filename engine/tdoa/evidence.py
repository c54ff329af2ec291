"""The default model's input: each pair's strongest peak, and the evidence of paths about it."""

import math
from typing import NamedTuple

import numpy as np

from skyfix.kernels.arrays import Float32, Float64
from skyfix.kernels.evidence import AUTO_MEANS, AUTO_POWERS, BINS, CHANNELS, LAGS, gather_evidence
from skyfix.kernels.fft import MIN_SIZE, plan_fft
from skyfix.tdoa.classical import first_peaks, summit
from skyfix.tdoa.delays import Pairs
from skyfix.tdoa.segments import segments_of

__all__ = ["Evidence", "evidence_of"]

_BIN_HZ = 10.0
_FEWEST_SEGMENTS = 4
_NEAREST_ECHO, _PAST_LOBE = 3, np.minimum(np.arange(LAGS // 2) / 5, 1)  # in lags
_WEAKEST_ECHO, _DEAF = (
    0.005,
    0.05,
)  # of the power at lag zero; above the latter, silence says nothing
_OVER_NOISE = 9.0  # times the median
_WIDEST = 0.3  # RMS, of the bins' span: a flat band that fills all of them has 0.29


class Evidence(NamedTuple):
    """Arrays with the pair as their first axis. The model applies where `centre_s` is finite."""

    channels: Float32  # (pair, channel, lag)
    scalars: Float32  # (pair, 3): logs of the lag step, the length and the bandwidth
    centre_s: Float64  # the delay at the middle lag
    step_s: float
    classical_s: Float64  # (pair, 2): the first-arrival estimator's delay and sigma
    alias_s: Float64  # that sigma where it says that the signal repeats, and else 0

    @property
    def echo_s(self) -> Float64:
        """The time between the two strongest paths at each end, (pair, 2); 0 if there is one.

        It is the tallest peak in the part of a link's autocorrelation that fades. What is steady
        is the source's own.
        """
        powers, steady = (
            self.channels[:, each, LAGS // 2 :] ** 2 for each in (AUTO_POWERS, AUTO_MEANS)
        )
        fading = powers - steady**2
        fading = (fading - np.median(fading, axis=-1, keepdims=True)) * _PAST_LOBE
        peaks = np.where(
            (fading >= np.roll(fading, 1, -1)) & (fading >= np.roll(fading, -1, -1)), fading, 0
        )
        best = _NEAREST_ECHO + peaks[..., _NEAREST_ECHO:].argmax(axis=-1)
        least = np.maximum(_OVER_NOISE * np.median(np.abs(fading), axis=-1), _WEAKEST_ECHO)
        lags = summit(fading.reshape(-1, LAGS // 2), best.ravel()).reshape(best.shape)
        unheard = np.where(least < _DEAF, 0.0, np.nan)
        return (
            np.where(peaks[..., _NEAREST_ECHO:].max(axis=-1) > least, lags * self.step_s, unheard)
            + 0 * self.centre_s[:, np.newaxis]
        )


def evidence_of(pairs: Pairs, sample_rate_hz: float, max_lag_s: float) -> Evidence:
    """Segments last about 0.1 s whatever the rate, so lags lie about 0.1 ms apart."""
    peaks = first_peaks(pairs, sample_rate_hz, max_lag_s)
    size = max(2 ** round(math.log2(sample_rate_hz / _BIN_HZ)), MIN_SIZE)
    step_s, count = size / (BINS * sample_rate_hz), len(peaks)
    channels, places = np.zeros((count, CHANNELS, LAGS), np.float32), np.full((count, 2), np.nan)
    segments = 2 * pairs.others.shape[1] / size - 1
    if segments >= _FEWEST_SEGMENTS:
        welch = segments_of(pairs.others.shape[1], size, size // 16)
        gather_evidence(welch, plan_fft(BINS), *pairs, peaks[:, 2:].copy(), channels, places)
    widths = places[:, 1] * size / BINS
    applies = np.isfinite(channels).all(axis=(1, 2)) & ((widths < _WIDEST) | (size <= BINS))
    channels[~applies] = 0
    scalars = np.empty((count, 3), np.float32)
    scalars[:, 0], scalars[:, 1] = math.log(step_s / 1e-4), math.log(np.clip(segments, 4, 128) / 29)
    scalars[:, 2] = np.log(np.nan_to_num(widths, nan=0.1).clip(1e-3, 0.4) / 0.1)
    centre_s = np.where(applies, places[:, 0], np.nan) / sample_rate_hz
    # The kernel gives the distance to a repeating signal's alias in whole samples.
    alias = np.where((peaks[:, 1] % 1 == 0) & (peaks[:, 1] > 0), peaks[:, 1], 0)
    return Evidence(
        channels, scalars, centre_s, step_s, peaks[:, :2] / sample_rate_hz, alias / sample_rate_hz
    )
