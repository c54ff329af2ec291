"""Two fading paths over 15,360 samples. Draws differ, so agreement is in the statistics."""

import numpy as np
from hfmodem.sabir.sim.watterson import Watterson
from scipy import fft

from skyfix import Mode, apply_channel
from tests import signals
from tests.signals import RATE_HZ

WORK = "Two-path fading, fractional delays"
DELAYS_S, SPREAD_HZ = (0.03e-3, 2.03e-3), 1.0
MODES = [
    Mode(delay_s=delay_s, power_db=-3.0103, doppler_spread_hz=SPREAD_HZ) for delay_s in DELAYS_S
]
IQ = signals.band_noise(np.random.default_rng(0), 256, 15_360).astype(np.complex64)


def ours(iq):
    return apply_channel(iq, sample_rate_hz=RATE_HZ, preset=MODES, seed=1, workers=1)


def hfmodem(iq):
    """It rounds delays to whole samples, which spares it the filter."""
    channel = Watterson("poor", RATE_HZ, np.random.default_rng(1))
    return [channel(row) for row in iq]


def plain_numpy(iq):
    rng, samples = np.random.default_rng(1), iq.shape[1]
    knots = np.arange(samples) * 64 * SPREAD_HZ / RATE_HZ
    weights = np.exp(-((np.pi * np.arange(-58, 59) / 64) ** 2))
    weights /= np.sqrt(2 * weights @ weights)
    ramps = np.exp(-2j * np.pi * np.outer(DELAYS_S, fft.fftfreq(16_384, 1 / RATE_HZ)))
    ramps, out = ramps.astype(np.complex64), np.zeros_like(iq)
    for row, received in zip(iq, out, strict=True):
        for delayed in fft.ifft(fft.fft(row, 16_384) * ramps)[:, :samples]:
            slow = np.convolve(signals.noise(rng, int(knots[-1]) + 118), weights, "valid")
            received += delayed * np.interp(knots, np.arange(slow.size), slow)
    return out


def check(channel):
    """Unit power, the Gaussian autocorrelation at 0.25 s, and half of the power in each path."""
    gain = np.array(channel(np.ones((400, 15_360), np.complex64)))[:, 100:-100]
    assert abs(np.mean(np.abs(gain) ** 2) - 1) < 0.1
    alike = np.mean(gain[:, 2560:] * gain[:, :-2560].conj()) / np.mean(np.abs(gain) ** 2)
    assert abs(alike - np.exp(-((np.pi * SPREAD_HZ * 0.25) ** 2) / 2)) < 0.05
    profile = np.mean(np.abs(channel(np.tile(np.eye(1, 200, 50, np.complex64), (2000, 1)))) ** 2, 0)
    assert np.allclose([profile[45:56].sum(), profile[66:77].sum()], 0.5, atol=0.05)


def test_ours(race):
    check(ours)
    race(WORK, lambda: ours(IQ), items=len(IQ))


def test_hfmodem(race):
    check(hfmodem)
    race(
        WORK,
        lambda: [hfmodem(IQ[i : i + 4]) and None for i in range(0, 64, 4)],
        items=64,
        peer="hfmodem Watterson",
        target=4,
    )


def test_plain_numpy(race):
    check(plain_numpy)
    race(WORK, lambda: plain_numpy(IQ[:64]), items=64, peer="plain NumPy and SciPy", target=6)
