"""What sensors hear of emitters among buildings: I/Q, or the responses that it would give."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from skyfix.channel import paths as delay_line
from skyfix.channel.impairments import Impairments
from skyfix.channel.signals import held, read
from skyfix.checks import as_count, as_number, as_seed
from skyfix.draws import Stream, uniform, within
from skyfix.kernels.arrays import Complex64, Float32, Float64, Int64
from skyfix.parallel import gather_chunks, rows_per_chunk, run_chunks
from skyfix.urban.responses import BINS, CYCLES, Responses
from skyfix.urban.scenes import MapErrors
from skyfix.urban.tracing import Paths

__all__ = ["Heard", "as_bandwidth", "ideal_responses", "simulate"]

_OVERSAMPLING = 1.25
_DIFFUSE_TAPS = 12
_POWERS_DB = (-20.0, 20.0)
_STARTS = (50.0, 150.0)  # samples
_IDEAL_NOISE = 10**-3.5  # of a response's power, as 4,096 samples at 20 dB give


@dataclass(frozen=True)
class Heard:
    """Signals (emitter, sensor, time), and the waveform that every emitter sent."""

    iq: Complex64
    waveform: Complex64
    sample_rate_hz: float


def as_bandwidth(bandwidth_hz: object) -> float:
    return as_number("bandwidth_hz", bandwidth_hz, minimum=1e4, maximum=500e6)


def _with_diffuse(
    delay_s: Float32 | Float64, gain: Complex64, errors: MapErrors, seed: int, trials: Int64
) -> tuple[Float64, Complex64]:
    """Paths (trial, sensor, path), and after them Rayleigh taps at exponential delays."""
    lag, size, phase = np.moveaxis(
        uniform(seed, trials, Stream.SCATTER, gain.shape[1], _DIFFUSE_TAPS, 3), -1, 0
    )
    power = np.sum(np.abs(gain.astype(complex)) ** 2, axis=-1, keepdims=True) * 10 ** (
        errors.diffuse_db / 10
    )
    first_s = np.nan_to_num(np.fmin.reduce(delay_s, axis=-1, keepdims=True))
    taps = np.sqrt(-np.log(size) * power / _DIFFUSE_TAPS) * np.exp(2j * np.pi * phase)
    delays_s = (
        np.where(np.isnan(delay_s), first_s, delay_s),
        first_s - errors.diffuse_s * np.log(lag),
    )
    return np.concatenate(delays_s, axis=-1), np.concatenate((gain, taps), axis=-1)


def _waveform(samples: int, seed: int) -> Complex64:
    """Random QPSK on every subcarrier in the band, at unit power."""
    inside = np.abs(fft.fftfreq(samples)) < 0.5 / _OVERSAMPLING
    symbols = 1j ** np.floor(4 * uniform(seed, np.zeros(1, np.int64), Stream.SOURCE, samples)[0])
    return fft.ifft(symbols * inside / math.sqrt(inside.mean()), norm="ortho").astype(np.complex64)


def simulate(
    paths: Paths,
    *,
    bandwidth_hz: float,
    seed: int,
    snr_db: float = 20.0,
    samples: int = 4096,
    errors: MapErrors | None = None,
    workers: int | None = None,
) -> Heard:
    """Put an emitter at each traced point, with a random start and power.

    The sample rate is 1.25 times the bandwidth.

    Args:
        snr_db: Each link's mean power over its noise. A link with no path gets the weakest's noise.
        samples: The waveform's length. The records are a little longer.
        errors: Gives the diffuse power.
        workers: Threads; None uses every core. The result does not depend on it.
    """
    rate_hz, seed = _OVERSAMPLING * as_bandwidth(bandwidth_hz), as_seed(seed)
    snr = as_number("snr_db", snr_db, minimum=-100, maximum=200)
    waveform = _waveform(as_count("samples", samples, minimum=512, maximum=2**22), seed)
    sensors, emitters, _ = paths.gain.shape
    length = samples + 256 + math.ceil(np.nanmax(paths.delay_s, initial=0) * rate_hz)
    iq = np.empty((emitters, sensors, length), np.complex64)

    def work(rows: slice) -> None:
        trials = np.arange(rows.start, rows.stop)
        delay_s, gain = paths.delay_s[:, rows].swapaxes(0, 1), paths.gain[:, rows].swapaxes(0, 1)
        gain = gain * np.exp(-2j * np.pi * paths.carrier_hz * np.nan_to_num(delay_s))
        start, level = uniform(seed, trials, Stream.CONDITIONS, 2).T[..., np.newaxis, np.newaxis]
        gain *= 10 ** (within(_POWERS_DB, level) / 20)
        delay_s, gain = _with_diffuse(delay_s, gain, errors or MapErrors(), seed, trials)
        powers = np.sum(np.abs(gain) ** 2, axis=-1)
        powers = np.where(
            powers, powers, powers.min(axis=1, keepdims=True, where=powers > 0, initial=1e-6)
        )
        delay_s = (delay_s + within(_STARTS, start) / rate_hz).reshape(powers.size, -1)
        records = delay_line.new_paths(
            rate_hz, delay_s=delay_s, power=0.0, spread_hz=0.0, shift_hz=0.0
        )
        records["steady"], records["level"] = gain.reshape(delay_s.shape), 1.0
        keys = delay_line.Keys.of(seed, trials, Stream.FIRST_LINK + np.arange(sensors)[np.newaxis])
        faded = delay_line.passed(
            held(np.tile(waveform, (len(trials), 1))), delay_line.Paths(records), keys
        )
        signal = Impairments().applied(
            faded, keys, rate_hz, powers.ravel(), np.full(powers.size, snr)
        )
        iq[rows] = read(signal, 0, length).reshape(-1, sensors, length)

    run_chunks(work, emitters, chunk=rows_per_chunk(sensors * length), workers=workers)
    return Heard(iq, waveform, rate_hz)


def ideal_responses(
    delay_s: Float32,
    strength: Float32,
    bandwidth_hz: float,
    errors: MapErrors,
    seed: int,
    workers: int | None,
) -> Responses:
    """Responses straight from paths (point, sensor, path), which take random phases."""

    def work(rows: slice) -> Responses:
        trials, shape = np.arange(rows.start, rows.stop), strength.shape[1:]
        gain = strength[rows] * np.exp(2j * np.pi * uniform(seed, trials, Stream.PATHS, *shape))
        delays_s, gain = _with_diffuse(delay_s[rows], gain, errors, seed, trials)
        peak_s = delay_s[rows, :, 0].astype(float)
        lags = bandwidth_hz * np.nan_to_num(delays_s - peak_s[..., np.newaxis])
        turns, gain = -2j * np.pi * lags, gain * np.sinc(lags / BINS)
        waves = (gain * np.exp(turns * CYCLES[0])).astype(np.complex64)
        step = np.exp(turns / BINS).astype(np.complex64)
        spectra = np.empty((*peak_s.shape, BINS), np.complex64)
        for index in range(BINS):
            spectra[..., index] = waves.sum(axis=-1)
            waves *= step
        return Responses(spectra, peak_s, _IDEAL_NOISE * np.sum(np.abs(gain) ** 2, axis=-1))

    return gather_chunks(work, len(delay_s), chunk=512, workers=workers)
