"""The `pair` scenario's signals in NumPy and SciPy: as one would write it first, and tuned."""

import numpy as np
from scipy import fft, signal

from tests.signals import RATE_HZ

SAMPLES, SIZE = 15_360, 16_384
_KNOTS, _STRIDE = 256, 256  # fading is drawn at 40 Hz


def _programme_gain(hz, knee_hz):
    gain = ((hz >= 100) & (hz <= 2500)) / np.sqrt(1 + (hz / knee_hz) ** 2)
    return gain * 0.3 / np.sqrt(np.sum(gain**2, axis=-1, keepdims=True))


def _paths(rng, arrival_s):
    """Each path's delay and Doppler shift (..., link, 2), and each link's spread."""
    link = (*np.shape(arrival_s), 1)
    delay_s = arrival_s[..., None] + rng.uniform(0.3e-3, 3e-3, link) * (0, 1)
    shift_hz = rng.uniform(-1, 1, link) + rng.uniform(-0.5, 0.5, delay_s.shape)
    return delay_s, shift_hz, rng.uniform(0.3, 1.8, link)


def plain(rng, arrival_s, snr_db):
    """One trial's signals (link, time), in float64."""
    hz, t = fft.fftfreq(SIZE, 1 / RATE_HZ), np.arange(SAMPLES) / RATE_HZ
    shape = _programme_gain(np.abs(hz), rng.uniform(500, 2500)) * np.sqrt(SIZE)
    spectrum = fft.fft(rng.normal(size=SIZE)) * shape
    spectrum[0] = SIZE
    out = np.zeros((len(arrival_s), SAMPLES), complex)
    for row, delays_s, shifts_hz, (spread_hz,) in zip(out, *_paths(rng, arrival_s), strict=True):
        weights = np.exp(-((np.pi * spread_hz * np.arange(-128, 129) / 40) ** 2))
        for power, delay_s, shift_hz in zip((2 / 3, 1 / 3), delays_s, shifts_hz, strict=True):
            noise = rng.normal(size=(320, 2)) @ (1, 1j) * np.sqrt(power / 2 / (weights @ weights))
            slow = signal.convolve(noise, weights, "valid")
            gain = np.interp(40 * t, np.arange(slow.size), slow) * np.exp(2j * np.pi * shift_hz * t)
            row += gain * fft.ifft(spectrum * np.exp(-2j * np.pi * hz * delay_s))[:SAMPLES]
        noise = rng.normal(size=SAMPLES) + 1j * rng.normal(size=SAMPLES)
        row += 0.3 * 10 ** (-snr_db / 20) / np.sqrt(2) * noise
    return out / np.sqrt(np.mean(np.abs(out) ** 2, axis=1, keepdims=True))


def _noise(rng, *shape):
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


def batched(rng, arrival_s, snr_db):
    """Signals (trial, link, time) in complex64, with real transforms and no full-rate `exp`."""
    count, bins = len(arrival_s), 4096  # the programme ends below that bin
    hz = np.arange(bins) * RATE_HZ / SIZE
    shape = _programme_gain(hz, rng.uniform(500, 2500, (count, 1))) * SIZE / 2
    spectrum = _noise(rng, count, bins) * shape.astype(np.float32)
    spectrum[:, 0] = SIZE
    delay_s, shift_hz, spread_hz = _paths(rng, arrival_s)
    coarse, fine = (
        np.exp(-2j * np.pi * delay_s[..., None] * each).astype(np.complex64)
        for each in (hz[::64], hz[:64])
    )
    ramps = (coarse[..., None] * fine[..., None, :]).reshape(*delay_s.shape, bins)
    delayed = fft.irfft(ramps * spectrum[:, None, None], SIZE)[..., :SAMPLES]

    away_hz = fft.fftfreq(_KNOTS, _STRIDE / RATE_HZ) - shift_hz[..., None]
    weights = np.exp(-((away_hz / spread_hz[..., None]) ** 2))
    weights *= np.sqrt(np.array([[1 / 3], [1 / 6]]) / np.sum(weights**2, axis=-1, keepdims=True))
    knots = fft.fft(_noise(rng, *weights.shape) * weights.astype(np.float32))[..., :61, None]
    gains = np.diff(knots, axis=-2) * np.linspace(0, 1, _STRIDE, False, dtype=np.float32)
    gains += knots[..., :-1, :]
    gains = gains.reshape(delayed.shape)
    gains *= delayed

    out = _noise(rng, *arrival_s.shape, SAMPLES)
    out *= (0.3 / np.sqrt(2) * 10 ** (-snr_db / 20)).astype(np.float32)[:, None, None]
    out += gains[:, :, 0]
    out += gains[:, :, 1]
    parts = out.view(np.float32)
    parts *= np.sqrt(SAMPLES / np.einsum("ijk,ijk->ij", parts, parts))[..., None]
    return out
