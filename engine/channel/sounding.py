"""A channel's statistics, measured by sending pulses through it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from skyfix.channel.apply import Preset, apply_channel
from skyfix.channel.modes import Mode
from skyfix.channel.presets import as_modes
from skyfix.channel.skypath import SkyPath
from skyfix.checks import as_count, as_number, as_sample_rate, numeric
from skyfix.errors import InputError
from skyfix.kernels.arrays import Complex64, Float64

__all__ = ["Scattering", "measure_channel", "sound_channel"]

_PULSE_SIGMA = 1.5  # samples: the spectrum is 68 dB down where the delay line's accuracy ends
_GUARD = 8  # samples that hold each half of a pulse
_USABLE = 0.4  # cycles a sample, to which a correlation over frequency can be read
_DOPPLER_BINS = 256
_DELAY_BINS = (128, 4096)
_BUDGET = 1 << 24  # samples sounded through known modes


@dataclass(frozen=True)
class Scattering:
    """A scattering function, and its moments with the probe's own width taken out.

    Attributes:
        power: The mean power gain in each cell (delay, Doppler). The cells sum to the channel's.
        delay_spread_s: The RMS width in delay.
        doppler_spread_hz: Twice the RMS width in Doppler. A Lorentzian has none, so its figure
            depends on the Doppler range.
        coherence_bandwidth_hz: Where the correlation over frequency first falls to 0.5 in
            magnitude; infinite if it does not within the band that was sounded.
    """

    delay_s: Float64
    doppler_hz: Float64
    power: Float64
    mean_delay_s: float
    delay_spread_s: float
    mean_doppler_hz: float
    doppler_spread_hz: float
    coherence_bandwidth_hz: float


def _moments(axis: Float64, powers: Float64, own_variance: float) -> tuple[float, float]:
    mean = np.average(axis, weights=powers)
    variance = np.average((axis - mean) ** 2, weights=powers)
    return float(mean), math.sqrt(max(variance - own_variance, 0.0))


def _coherence(profile: Float64) -> float:
    """In cycles a sample. The correlation is the delay profile's transform, less the pulse's."""
    frequencies = fft.rfftfreq(64 * profile.size)
    alike = np.abs(fft.rfft(profile, 64 * profile.size)) / profile.sum()
    alike = (alike * np.exp((np.pi * _PULSE_SIGMA * frequencies) ** 2))[frequencies < _USABLE]
    if not (k := np.argmax(alike <= 0.5)):
        return math.inf
    return float(np.interp(0.5, alike[[k, k - 1]], frequencies[[k, k - 1]]))


def _probe(period: int, pulses: int) -> Complex64:
    pulse = np.exp(-0.5 * ((np.arange(period) - _GUARD) / _PULSE_SIGMA) ** 2)
    return np.tile((pulse / np.linalg.norm(pulse)).astype(np.complex64), pulses)


def _cells(echoes: Complex64, period: int) -> Float64:
    """Welch's estimate (delay, Doppler), with half-overlapping Hann windows along the pulses."""
    window = np.sin(np.pi * np.arange(_DOPPLER_BINS, dtype=np.float32) / _DOPPLER_BINS) ** 2
    responses = echoes.reshape(-1, period)
    starts = range(0, len(responses) - _DOPPLER_BINS + 1, _DOPPLER_BINS // 2)
    cells = np.zeros((_DOPPLER_BINS, period))
    for start in starts:
        spectra = fft.fft(responses[start : start + _DOPPLER_BINS] * window[:, np.newaxis], axis=0)
        cells += spectra.real**2 + spectra.imag**2
    return fft.fftshift(cells, axes=0).T / (len(starts) * _DOPPLER_BINS * np.sum(window**2))


def _summary(
    cells: Float64, rate_hz: float, pulse_hz: float, first_s: float, centre_hz: float
) -> Scattering:
    if not 0 < cells.sum() < math.inf:
        raise InputError("the channel passed nothing, or something that is not finite")
    delay_s = first_s + (np.arange(len(cells)) - _GUARD) / rate_hz
    step_hz = pulse_hz / _DOPPLER_BINS
    doppler_hz = centre_hz + (np.arange(_DOPPLER_BINS) - _DOPPLER_BINS // 2) * step_hz
    profile = cells.sum(axis=1)
    delays = _moments(delay_s, profile, (_PULSE_SIGMA / rate_hz) ** 2 / 2)
    mean_hz, sigma_hz = _moments(doppler_hz, cells.sum(axis=0), step_hz**2 / 3)  # Hann's variance
    return Scattering(
        delay_s, doppler_hz, cells, *delays, mean_hz, 2 * sigma_hz, _coherence(profile) * rate_hz
    )


def sound_channel(
    channel: Callable[[Complex64], ArrayLike],
    *,
    sample_rate_hz: float,
    max_delay_s: float = 0.01,
    duration_s: float = 600.0,
) -> Scattering:
    """Measure any channel, given as a function from one signal to another of the same length.

    A pulse is sent every `max_delay_s` and 16 samples, so Doppler is seen within half of that rate.
    Noise would count as scatter: turn it off.
    """
    rate_hz = as_sample_rate(sample_rate_hz)
    span_s = as_number("max_delay_s", max_delay_s, above=0, maximum=65_536 / rate_hz)
    period = math.ceil(span_s * rate_hz) + 2 * _GUARD
    least_s = _DOPPLER_BINS * period / rate_hz
    length_s = as_number("duration_s", duration_s, minimum=least_s, maximum=2**28 / rate_hz)
    probe = _probe(period, max(int(length_s * rate_hz / period), _DOPPLER_BINS))
    echoes = numeric("the channel's output", channel(probe.copy()), real=False)
    if echoes.shape != probe.shape:
        raise InputError(f"the channel turned {probe.shape} samples into {echoes.shape}")
    return _summary(_cells(echoes, period), rate_hz, rate_hz / period, 0.0, 0.0)


def _extent(modes: Sequence[Mode]) -> tuple[Float64, Float64, float]:
    """The ends of the modes in delay and in Doppler, and the finest delay worth resolving."""
    delays_s, shifts_hz, widths_s = [], [], [math.inf]
    for mode in modes:
        reach_hz = mode.doppler_spread_hz * (2.5 if mode.spectrum == "gaussian" else 8)
        shifts_hz += [mode.doppler_shift_hz - reach_hz, mode.doppler_shift_hz + reach_hz]
        delays_s.append(mode.delay_s)
        if mode.profile:
            shape, scale_s = mode.profile.shape, mode.profile.scale_s
            delays_s.append(mode.delay_s + (shape + 4 * math.sqrt(shape) + 3) * scale_s)
            widths_s.append(math.sqrt(shape) * scale_s)
    return np.percentile(delays_s, (0, 100)), np.percentile(shifts_hz, (0, 100)), min(widths_s)


def measure_channel(
    preset: Preset, *, seed: int = 0, pulses: int | None = None, workers: int | None = None
) -> Scattering:
    """Measure a preset, a list of modes, or a real path at its start, through the delay line.

    The sample rate and the pulse rate are chosen to fit the modes. By default there are enough
    pulses for spreads good to about 1 %.
    """
    modes = preset.modes(seed=seed) if isinstance(preset, SkyPath) else as_modes(preset)
    if isinstance(preset, SkyPath) and not modes:
        raise InputError(f"the path has no mode; MUF {preset.muf_hz(seed=seed) / 1e6:.1f} MHz")
    delays_s, shifts_hz, finest_s = _extent(modes)
    span_s = np.ptp(delays_s) or 1e-3
    period = int(np.clip(64 * math.ceil(span_s / finest_s / 32), *_DELAY_BINS))
    rate_hz = (period - 2 * _GUARD - 1) / span_s
    # Time between pulses is dead, so it is cut out: the fading is sped up to match.
    pulse_hz, centre_hz = max(1.2 * np.ptp(shifts_hz), 0.01), np.mean(shifts_hz)
    haste = rate_hz / period / pulse_hz
    hurried = [
        replace(
            mode,
            delay_s=mode.delay_s - delays_s[0],
            doppler_spread_hz=haste * mode.doppler_spread_hz,
            doppler_shift_hz=haste * (mode.doppler_shift_hz - centre_hz),
        )
        for mode in modes
    ]
    count = (
        _BUDGET // period
        if pulses is None
        else as_count("pulses", pulses, minimum=1, maximum=2**28 // period)
    )
    rows = math.ceil(
        count / _DOPPLER_BINS / 2
    )  # each an independent draw, for paths that never fade
    probe = np.broadcast_to(_probe(period, 2 * _DOPPLER_BINS), (rows, 2 * _DOPPLER_BINS * period))
    echoes = apply_channel(
        probe, sample_rate_hz=rate_hz, preset=hurried, seed=seed, workers=workers
    )
    cells = sum(_cells(row, period) for row in echoes) / rows
    return _summary(np.asarray(cells), rate_hz, pulse_hz, delays_s[0], float(centre_hz))
