"""Test signals, made without skyfix."""

import numpy as np

RATE_HZ = 10_240.0


def noise(rng, *shape):
    """White, circular, of unit power."""
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)


def band_noise(rng, *shape, band=(-0.25, 0.25)):
    """Periodic noise of unit power, flat over a band in cycles a sample."""
    frequencies = np.fft.fftfreq(shape[-1])
    inside = (frequencies >= band[0]) & (frequencies <= band[1])
    return np.fft.ifft(np.fft.fft(noise(rng, *shape)) * inside) / np.sqrt(inside.mean())


def delayed(iq, samples):
    """An exact, circular delay; `samples` broadcasts over the leading axes."""
    turns = np.asarray(samples)[..., None] * np.fft.fftfreq(iq.shape[-1])
    return np.fft.ifft(np.fft.fft(iq) * np.exp(-2j * np.pi * turns))


def error_db(actual, expected):
    return 10 * np.log10(np.mean(np.abs(actual - expected) ** 2) / np.mean(np.abs(expected) ** 2))
