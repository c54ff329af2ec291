"""Each sensor's frequency response, measured from I/Q with a known waveform or blindly."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from skyfix.channel.signals import held, read, resampled
from skyfix.checks import as_batch, as_number, as_sample_rate, as_samples
from skyfix.errors import InputError
from skyfix.kernels.arrays import Complex64, Float64
from skyfix.parallel import gather_chunks, rows_per_chunk

__all__ = ["BINS", "CYCLES", "Responses", "measure_responses", "resample"]

BINS = 64
CYCLES = (np.arange(BINS) - (BINS - 1) / 2) / BINS
"""The bins' frequencies, as shares of the bandwidth."""

_FEWEST_LINES = 4  # of a transform, in each bin
_DETECTION = 28.0  # times the median power, which noise passes at one lag in 300 million
_BEFORE, _AFTER = 16, 48  # a response is kept for so many times 1 / bandwidth about its peak


@dataclass(frozen=True)
class Responses:
    """`spectra` is (batch, sensor, bin), with delays counted from `peak_s`, the strongest arrival.

    That is NaN for a sensor that heard nothing. `noise` is the variance of a bin's error.
    """

    spectra: Complex64
    peak_s: Float64
    noise: Float64

    @property
    def level_db(self) -> Float64:
        """The mean power gain; NaN if nothing was heard."""
        return (
            10 * np.log10(np.mean(np.abs(self.spectra.astype(complex)) ** 2, axis=-1) + 1e-300)
            + 0 * self.peak_s
        )

    def rows(self, rows: Any) -> "Responses":
        return Responses(self.spectra[rows], self.peak_s[rows], self.noise[rows])

    def centred(self, bandwidth_hz: float) -> "Responses":
        """With `peak_s` moved to the top of the band-limited response, between samples."""
        lags = np.arange(-32, 33) / 16
        waves = np.exp(2j * np.pi * np.outer(lags, CYCLES)).astype(np.complex64)
        best = np.abs(np.einsum("bsk,lk->bsl", self.spectra, waves)).argmax(axis=-1)
        return Responses(
            self.spectra * waves[best], self.peak_s + lags[best] / bandwidth_hz, self.noise
        )

    def less(self, late_s: Float64, gain_db: Float64) -> "Responses":
        """With each sensor's bias taken out."""
        scales = 10 ** (-gain_db / 20)
        spectra = self.spectra * scales.astype(np.float32)[:, np.newaxis]
        return Responses(spectra, self.peak_s - late_s, self.noise * scales**2)


def resample(iq: ArrayLike, *, from_hz: float, to_hz: float) -> Complex64:
    """Signals (batch, time) at another rate, from the same first instant.

    This is a Farrow structure: each weight is piecewise linear in the fractional delay.
    """
    batch, step = as_batch("iq", iq, "time"), as_sample_rate(from_hz) / as_sample_rate(to_hz)
    as_number("from_hz / to_hz", step, minimum=1e-3, maximum=1e3)
    rows = as_samples("iq", batch, slice(0, None))
    count = int((batch.shape[1] - 1) / step + 1e-9) + 1
    out = read(
        resampled(held(rows), np.full(len(rows), step), np.zeros(len(rows)), min(1 / step, 1)),
        0,
        count,
    )
    return out.reshape(*np.shape(iq)[:-1], count)


def _peaks(iq: Complex64, waveforms: Complex64, share: float, reach: int) -> Float64:
    """Each sensor's strongest lag, within `reach` of the clearest sensor's; NaN if it is noise."""
    length = waveforms.shape[-1]
    size = fft.next_fast_len(iq.shape[-1] + length)
    matched = fft.fft(waveforms, size).conj() * (np.abs(fft.fftfreq(size)) < share / 2)
    powers = np.roll(np.abs(fft.ifft(fft.fft(iq, size) * matched)) ** 2, length, axis=-1)
    overlapping = powers[..., length // 2 : length // 2 + iq.shape[-1] : 4]
    powers /= np.median(overlapping, axis=-1, keepdims=True) + np.float32(1e-30)
    middle = powers.max(axis=1).argmax(axis=-1)[:, np.newaxis, np.newaxis]
    near = np.clip(middle + np.arange(-reach, reach + 1), 0, size - 1)
    powers = np.take_along_axis(powers, near, axis=-1)
    lags = np.take_along_axis(near, powers.argmax(axis=-1, keepdims=True), axis=-1)[..., 0] - length
    return np.where(powers.max(axis=-1) > _DETECTION, lags, np.nan)


def _minimum_phase(powers: Float64) -> NDArray[np.complex128]:
    """The response with these powers whose energy comes earliest."""
    cepstrum = fft.ifft(np.log(powers + 1e-3 * powers.mean(axis=-1, keepdims=True) + 1e-30) / 2)
    return np.exp(
        fft.fft(cepstrum * np.r_[1, np.full(BINS // 2 - 1, 2), 1, np.zeros(BINS // 2 - 1)])
    )


def _measure(
    iq: Complex64, waveform: Complex64 | None, share: float, reach: int, inverse: bool
) -> Responses:
    """Times are in samples."""
    scales = np.abs(iq.view(np.float32)).max(axis=-1, keepdims=True) + np.float32(1e-37)
    iq = iq / scales
    loudest = np.argmax(
        np.mean(np.abs(iq) ** 2, axis=-1) * np.square(scales[..., 0], dtype=float), axis=1
    )
    sent = (
        iq[np.arange(len(iq)), loudest, np.newaxis]
        if waveform is None
        else waveform[np.newaxis, np.newaxis]
    )
    lags = _peaks(iq, sent, share, reach)

    before = math.ceil(_BEFORE / share)
    length = sent.shape[-1] + math.ceil((_BEFORE + _AFTER) / share)
    size = fft.next_fast_len(length)
    places = np.nan_to_num(lags).astype(int)[..., np.newaxis] - before + np.arange(length)
    cut = np.take_along_axis(iq, places.clip(0, iq.shape[-1] - 1), axis=-1) * (
        (places >= 0) & (places < iq.shape[-1])
    )
    edges = np.ceil((np.arange(BINS + 1) / BINS - 0.5) * share * size).astype(int)
    lines, starts, counts = np.arange(edges[0], edges[-1]), edges[:-1] - edges[0], np.diff(edges)
    heard = fft.fft(cut, size)[..., lines]
    known = fft.fft(sent, size)[..., lines] * np.exp(-2j * np.pi * lines * before / size).astype(
        np.complex64
    )

    def binned(values: NDArray[Any]) -> NDArray[Any]:
        return np.add.reduceat(values, starts, axis=-1)

    cross, energy = binned(heard * known.conj()), binned(np.abs(known) ** 2)
    usual = energy.mean(axis=-1, keepdims=True) + 1e-30
    spectra = cross / (np.maximum(energy, 1e-2 * usual) if inverse else usual)
    left = np.maximum(binned(np.abs(heard) ** 2) - np.abs(cross) ** 2 / (energy + 1e-30), 0)
    noise = np.mean(left / (counts - 1) / np.maximum(energy, 1e-2 * usual), axis=-1)
    if waveform is None:
        spectra = spectra * _minimum_phase(energy / counts / length)
        noise = noise * np.mean(energy / counts / length, axis=-1)
        lags[np.isfinite(lags).sum(axis=1) < 2] = np.nan  # the loudest matches itself
    spectra = spectra * scales * np.isfinite(lags)[..., np.newaxis]
    return Responses(
        spectra.astype(np.complex64), lags, noise * np.square(scales[..., 0], dtype=float)
    )


def measure_responses(
    iq: ArrayLike,
    *,
    sample_rate_hz: float,
    bandwidth_hz: float,
    waveform: ArrayLike | None = None,
    inverse: bool = True,
    max_delay_s: float = 20e-6,
    workers: int | None = None,
) -> Responses:
    """The arguments are those of `estimate_paths`. Not `inverse` is the matched filter."""
    batch, rate_hz = as_batch("iq", iq, "sensor", "time"), as_sample_rate(sample_rate_hz)
    share = as_number("bandwidth_hz", bandwidth_hz, above=0, maximum=rate_hz) / rate_hz
    reach = math.ceil(
        min(as_number("max_delay_s", max_delay_s, above=0) * rate_hz, batch.shape[-1])
    )
    sent = None
    if waveform is not None:
        rows = as_batch("waveform", waveform, "time")
        if len(rows) > 1 or not rows.any():
            raise InputError("waveform must be one signal, (time,), that is not all zero")
        sent = as_samples("waveform", rows, slice(0, 1))[0]
    elif batch.shape[1] < 2:
        raise InputError("without a waveform, two or more sensors are needed")
    shortest = min(batch.shape[-1], batch.shape[-1] if sent is None else sent.size)
    needed = BINS * _FEWEST_LINES / share
    if shortest < needed:
        raise InputError(
            f"the signals have {shortest} samples, and this bandwidth needs {math.ceil(needed)}"
        )
    level = 1.0 if sent is None else float(np.abs(sent).max())

    def work(rows: slice) -> Responses:
        found = _measure(
            as_samples("iq", batch, rows),
            None if sent is None else sent / np.float32(level),
            share,
            reach,
            inverse,
        )
        return Responses(
            found.spectra / np.float32(level), found.peak_s / rate_hz, found.noise / level**2
        ).centred(bandwidth_hz)

    return gather_chunks(
        work, len(batch), chunk=rows_per_chunk(batch.shape[1] * batch.shape[2]), workers=workers
    )
