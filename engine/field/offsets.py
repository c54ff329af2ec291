"""Finding how far each receiver is tuned from the others, by a search over Doppler."""

import math

import numpy as np
from scipy import fft, ndimage

from skyfix.channel.signals import held, read, shifted
from skyfix.kernels.arrays import Complex64, Float64

__all__ = ["MAX_OFFSET_HZ", "find_offsets_hz", "retuned"]

MAX_OFFSET_HZ = 50.0

_SEGMENT_S, _MOST_SEGMENTS = 0.1, 40
_CLEARLY = 1.25  # times the contrast at no offset: a chirp matches nearly as well at any
_SIGNIFICANT = 7.0  # deviations of the noise


def _whitened(iq: Complex64, length: int) -> Complex64:
    """Spectra (station, segment, bin) with half-width bins. Carriers are brought down too."""
    starts = np.linspace(
        0, iq.shape[1] - length, min(2 * iq.shape[1] // length - 1, _MOST_SEGMENTS)
    ).astype(int)
    segments = iq[:, starts[:, np.newaxis] + np.arange(length)] * np.hanning(length).astype(
        np.float32
    )
    spectra = fft.fft(
        segments / (np.abs(segments).max(axis=(1, 2), keepdims=True) + 1e-30), 2 * length
    )
    powers = ndimage.uniform_filter1d(
        np.mean(np.abs(spectra) ** 2, axis=1, keepdims=True), 5, mode="wrap"
    )
    spectra /= np.sqrt(powers + 1e-7 * powers.mean(axis=-1, keepdims=True) + 1e-30)
    return spectra / np.sqrt(np.mean(np.abs(spectra) ** 2, axis=-1, keepdims=True) + 1e-30)


def _search(reference: Complex64, other: Complex64, reach: int, lags: int) -> tuple[int, float]:
    """The shift in bins with the tallest correlation, and that peak in deviations of the noise."""
    heights = []
    for shift in range(-reach, reach + 1):
        correlation = fft.fft(reference * np.roll(other, -shift, axis=-1).conj(), overwrite_x=True)
        powers = np.mean(np.abs(correlation[:, np.arange(-lags, lags + 1)]) ** 2, axis=0)
        heights.append((powers.max() / (np.median(powers) + 1e-30) - 1) * math.sqrt(len(reference)))
    best = int(np.argmax(heights))
    return (
        (best - reach, heights[best])
        if heights[best] > max(_CLEARLY * heights[reach], _SIGNIFICANT)
        else (0, heights[reach])
    )


def find_offsets_hz(
    iq: Complex64, rate_hz: float, max_lag_s: float, max_offset_hz: float
) -> Float64:
    """Each station's offset from the median station's, to about 5 Hz; 0 where none stands out."""
    length, count = fft.next_fast_len(math.ceil(max(_SEGMENT_S, 4 * max_lag_s) * rate_hz)), len(iq)
    if not max_offset_hz or iq.shape[1] < 2 * length:
        return np.zeros(count)
    spectra, bin_hz = _whitened(iq, length), rate_hz / (2 * length)
    limits = min(math.ceil(max_offset_hz / bin_hz), length // 2), math.ceil(max_lag_s * rate_hz)
    for anchor in range(min(count, 3)):  # the first may hear nothing
        shifts, heights = np.transpose(
            [
                (0, np.inf) if i == anchor else _search(spectra[anchor], spectra[i], *limits)
                for i in range(count)
            ]
        )
        if np.count_nonzero(heard := heights > _SIGNIFICANT) > max(count // 2, 1):
            return (
                np.where(heard, shifts - np.sort(shifts[heard])[(heard.sum() - 1) // 2], 0) * bin_hz
            )
    return np.zeros(count)


def retuned(iq: Complex64, offsets_hz: Float64, rate_hz: float) -> Complex64:
    """Signals (station, time) with their offsets taken out."""
    return (
        read(shifted(held(np.ascontiguousarray(iq)), -offsets_hz / rate_hz), 0, iq.shape[1])
        if offsets_hz.any()
        else iq
    )
