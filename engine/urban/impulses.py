"""The strongest paths in a frequency response: peaks of its transform, or MUSIC."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from skyfix.checks import as_count, choose
from skyfix.kernels.arrays import Complex64, Float64
from skyfix.parallel import gather_chunks
from skyfix.urban.responses import BINS, CYCLES, Responses, measure_responses

__all__ = ["Impulses", "estimate_paths", "resolve_paths"]

_GRID = 16 * BINS
_SPAN, _MOST_ORDER = 24, 10  # bins in a smoothed vector, and paths in MUSIC's model
_OVER_NOISE, _WEAKEST = 5.0, 1e-3  # for an eigenvalue or a peak, in power
_CHUNK = 256

# This takes a vector with conjugate symmetry to a real one. The real part of the covariance is then
# the forward-backward average, and its eigenvectors cost a third as much.
_EYE = np.eye(_SPAN // 2)
_TO_REAL = (
    np.block([[_EYE, 1j * _EYE], [_EYE[::-1], -1j * _EYE[::-1]]]).conj() / math.sqrt(2)
).astype(np.complex64)
_DELAYS = (np.arange(_GRID) / _GRID - 0.375) * BINS  # in units of 1 / bandwidth
_STEERING = (
    np.exp(-2j * np.pi * np.outer(_DELAYS, np.arange(_SPAN) - (_SPAN - 1) / 2) / BINS) @ _TO_REAL
).real.T.astype(np.float32)


@dataclass(frozen=True)
class Impulses:
    """Arrays are (batch, sensor, path), strongest first, and padded with NaN and 0."""

    delay_s: Float64
    gain: Complex64


def _tallest(curves: NDArray[Any], count: int) -> tuple[Float64, Float64]:
    """The delays and heights of each row's tallest local maxima, by a parabola; -inf if too few."""
    middle = curves[:, 1:-1]
    rows, places = np.nonzero((middle > curves[:, :-2]) & (middle >= curves[:, 2:]))
    before, at, after = (curves[rows, places + step].astype(float) for step in range(3))
    shifts = 0.5 * (after - before) / (2 * at - before - after)
    heights = at + 0.25 * (after - before) * shifts
    order = np.lexsort((-heights, rows))
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    kept, out = order[ranks < count], np.zeros((2, len(curves), count))
    out[1] = -np.inf
    out[:, rows[kept], ranks[ranks < count]] = (
        _DELAYS[places[kept] + 1] + shifts[kept] * BINS / _GRID,
        heights[kept],
    )
    return out[0], out[1]


def _by_peaks(spectra: Complex64, noise: Float64) -> tuple[Float64, NDArray[np.bool_]]:
    taper = np.hamming(BINS)  # or the sidelobes would pass for paths
    turned = spectra * (taper / taper.sum() * np.exp(2j * np.pi * CYCLES * _DELAYS[0])).astype(
        np.complex64
    )
    delays, powers = _tallest(np.abs(fft.ifft(turned, _GRID, norm="forward")) ** 2, _MOST_ORDER)
    return delays, powers > np.maximum(
        _WEAKEST * powers[:, :1], 3 * _OVER_NOISE * noise[:, np.newaxis] / BINS
    )


def _by_music(spectra: Complex64, noise: Float64) -> tuple[Float64, NDArray[np.bool_]]:
    """Echoes are coherent, so the covariance is smoothed over shifts in frequency."""
    vectors = (
        np.ascontiguousarray(sliding_window_view(spectra, _SPAN, axis=-1)).reshape(-1, _SPAN)
        @ _TO_REAL
    )
    parts = np.concatenate((vectors.real, vectors.imag), axis=1).reshape(len(spectra), -1, _SPAN)
    values, directions = np.linalg.eigh(parts.mT @ parts / (BINS - _SPAN + 1))
    values = values[:, : -_MOST_ORDER - 1 : -1]
    directions = directions[..., : -_MOST_ORDER - 1 : -1]
    signal = values > np.maximum(0.1 * _WEAKEST * values[:, :1], _OVER_NOISE * noise[:, np.newaxis])
    most = max(int(signal.sum(axis=1).max()), 1)
    basis = (directions * signal[:, np.newaxis]).mT[:, :most]
    shares = (basis.reshape(-1, _SPAN) @ _STEERING).reshape(len(spectra), most, _GRID)
    delays, heights = _tallest(np.einsum("bpg,bpg->bg", shares, shares), _MOST_ORDER)
    return delays, signal & (heights > 0.5 * _SPAN)


def _gains(spectra: Complex64, delays: Float64, used: NDArray[np.bool_]) -> Complex64:
    """By least squares, with a little ridge for paths that nearly coincide."""
    turns = (2 * np.pi * delays[..., np.newaxis] * CYCLES).astype(np.float32)
    waves = (np.cos(turns) + 1j * np.sin(turns)) * used[..., np.newaxis]
    gram = (waves @ waves.conj().mT).real + 1e-3 * BINS * np.eye(used.shape[1])
    return np.linalg.solve(gram, waves @ spectra[..., np.newaxis])[..., 0] * (1 + 1e-3)


def resolve_paths(
    responses: Responses, bandwidth_hz: float, *, music: bool, count: int, workers: int | None
) -> Impulses:
    """The paths in measured responses."""
    spectra, noise = responses.spectra.reshape(-1, BINS), responses.noise.ravel()

    def work(rows: slice) -> Impulses:
        scales = np.abs(spectra[rows]).max(axis=1, keepdims=True, initial=np.float32(1e-37))
        own = spectra[rows] / scales
        delays, used = (_by_music if music else _by_peaks)(
            own, noise[rows] / np.square(scales[:, 0], dtype=float)
        )
        gains = _gains(own, delays, used) * scales / np.sinc(delays / BINS)  # a bin is a mean
        order = np.argsort(-np.abs(gains), axis=1, kind="stable")[:, :count]
        delays_s = (
            np.where(used, delays / bandwidth_hz, np.nan) + responses.peak_s.reshape(-1, 1)[rows]
        )
        return Impulses(
            np.take_along_axis(delays_s, order, 1),
            np.take_along_axis(gains, order, 1).astype(np.complex64),
        )

    found = gather_chunks(work, len(spectra), chunk=_CHUNK, workers=workers)
    return Impulses(
        *(each.reshape(*responses.peak_s.shape, count) for each in vars(found).values())
    )


def estimate_paths(
    iq: ArrayLike,
    *,
    sample_rate_hz: float,
    bandwidth_hz: float,
    waveform: ArrayLike | None = None,
    method: str = "music",
    count: int = 5,
    max_delay_s: float = 20e-6,
    workers: int | None = None,
) -> Impulses:
    """Find each sensor's strongest paths.

    Args:
        iq: Complex baseband on one time grid, (batch, sensor, time) or (sensor, time).
        bandwidth_hz: The band about zero that the signal fills.
        waveform: What was sent, at the same rate; delays count from the record's start. Without it,
            the signal's spectrum is taken as flat and the loudest sensor's response as minimum
            phase, and delays count from that sensor's strongest path.
        method: "music", or the peaks of the "inverse" filter or of the "correlation".
        count: Up to 10.
        max_delay_s: How far apart the sensors' strongest paths may be.
        workers: Threads; None uses every core. The result does not depend on it.
    """
    choose("method", method, dict.fromkeys(("music", "inverse", "correlation")))
    responses = measure_responses(
        iq,
        sample_rate_hz=sample_rate_hz,
        bandwidth_hz=bandwidth_hz,
        waveform=waveform,
        inverse=method != "correlation",
        max_delay_s=max_delay_s,
        workers=workers,
    )
    return resolve_paths(
        responses,
        bandwidth_hz,
        music=method == "music",
        count=as_count("count", count, minimum=1, maximum=_MOST_ORDER),
        workers=workers,
    )
