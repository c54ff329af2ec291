"""The wide mix of signals and channels that the default delay model is trained on."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import scipy

from skyfix.channel.clips import Clip
from skyfix.channel.impairments import Impairments, Interferer
from skyfix.channel.modems import Carrier, Chirp, Cw, Fsk, Ofdm, Psk
from skyfix.channel.noises import Coloured, Impulsive, Noise, White
from skyfix.channel.paths import SINGLE_BIN, Paths, gamma_bins, new_paths
from skyfix.channel.programmes import Am, Recorded, Ssb
from skyfix.channel.sources import Source
from skyfix.draws import Stream, uniform
from skyfix.kernels.arrays import Float64
from skyfix.studies.scenario import Scenario
from skyfix.studies.scenario_files import load_scenario
from skyfix.studies.worlds import FreePair, Setting, Sky

__all__ = ["RandomModes", "mixed_scenario"]

_MODES, _TAPS = 4, 8
_RATES_HZ = (7400.0, 8000.0, 10_240.0, 11_025.0, 12_000.0, 12_000.0, 14_000.0, 20_250.0)
_VOICES, _VOICE_S = 12, 20


def _log_uniform(low: float, high: float, draws: Float64) -> Float64:
    return low * (high / low) ** draws


@dataclass(frozen=True, kw_only=True)
class RandomModes(FreePair):
    """One to four modes a link, from steady to fluttering. None is 9 dB above the first."""

    def _paths(self, setting: Setting, arrival_s: Float64) -> Paths:
        shared = (
            uniform(setting.seed, setting.trials, Stream.HOPS, 4)
            .repeat(2, axis=0)
            .T[..., np.newaxis]
        )
        count, level, pace, offset = (
            setting.by_link(uniform, Stream.SCATTER, 4).reshape(-1, 4).T[..., np.newaxis]
        )
        lag, power, spread, shift, width, phase = np.moveaxis(
            setting.by_link(uniform, Stream.PATHS, _MODES, 6).reshape(-1, _MODES, 6), -1, 0
        )
        later = np.arange(_MODES) > 0
        exists = np.arange(_MODES) <= np.searchsorted((0.2, 0.6, 0.85), count) * (shared[0] > 0.12)
        powers = exists * 10 ** (later * (9 - 24 * power**0.8) / 10)
        spread_hz = (
            _log_uniform(0.05, 2.5, shared[1]) * _log_uniform(0.5, 2, pace) * (0.7 + 0.6 * spread)
        )
        spread_hz *= np.where(shared[2] > 0.96, 4, 1)
        scale_s = _log_uniform(5e-6, 70e-6, width) * (shared[3] > 0.7)
        records = new_paths(
            setting.rate_hz,
            delay_s=arrival_s.reshape(-1, 1) + later * (0.15e-3 + 7e-3 * lag**2) - 2 * scale_s,
            power=powers / powers.sum(axis=1, keepdims=True) * 10 ** (1.2 * (level - 0.5)),
            spread_hz=spread_hz,
            shift_hz=(2 * offset - 1) + (2 * shift - 1) * _log_uniform(0.05, 3, shared[1]),
        )
        steady = (shared[2] < 0.12) & (scale_s == 0)
        records["steady"] = steady * records["scatter"] * np.exp(2j * np.pi * phase)
        records["scatter"] *= ~steady
        records["level"], records["scale"] = exists, scale_s * setting.rate_hz
        records["first_bin"], records["bins"] = scale_s > 0, np.where(scale_s, _TAPS, 1)
        bins = np.concatenate((SINGLE_BIN, gamma_bins(2.0, _TAPS)))
        return Paths(records, bins)


@cache
def _voice(number: int, rate_hz: float) -> Clip:
    """Syllables or notes: a pulse train of wandering pitch, or hiss, through three resonances."""
    rng = np.random.default_rng([number, 0x701CE])
    parts: list[Float64] = []
    pitch_hz, glide = rng.uniform(80, 280), 0.25 * (number % 3 > 0)
    while sum(map(len, parts)) < _VOICE_S * rate_hz:
        size = int(rng.uniform(0.08, 0.35) * rate_hz)
        track_hz = (
            pitch_hz
            * rng.uniform(0.75, 1.4)
            * (1 + glide * rng.uniform(-1, 1) * np.linspace(0, 1, size))
        )
        turns, count = np.cumsum(track_hz) / rate_hz + 1e-6, int(3300 / track_hz.max())
        sound = np.sin((2 * count + 1) * np.pi * turns) / np.sin(np.pi * turns) - 1
        sound = sound * (rng.random() > 0.2) + rng.normal(size=size) * 0.1 * math.sqrt(count)
        peaks = (
            scipy.signal.iirpeak(rng.uniform(*band), 5, rate_hz)
            for band in ((300, 800), (900, 2000), (2100, 3200))
        )
        sound = np.sum(
            [
                gain * scipy.signal.lfilter(*peak, sound)
                for gain, peak in zip((1, 0.5, 0.25), peaks, strict=True)
            ],
            axis=0,
        )
        sound *= np.hanning(size) ** 0.5 * rng.uniform(0.3, 1) / np.std(sound)
        parts += [sound, np.zeros(int(rng.exponential(0.04) * rate_hz))]
    return Clip.of(np.concatenate(parts).astype(np.float32), sample_rate_hz=rate_hz)


def _source(rng: np.random.Generator, edge_hz: float, rate_hz: float) -> Source:
    """A transmission that stays within so much of zero."""
    width_hz = 2 * edge_hz * _log_uniform(0.12, 1, np.sqrt(rng.random(1))).item()
    tones, carriers = int(rng.choice((2, 2, 4, 8, 16))), int(rng.choice((16, 39, 64, 128)))
    spacing_hz, voice = width_hz / (tones + 1), _voice(int(rng.integers(_VOICES)), rate_hz)
    top_hz = min(rng.uniform(2000, 4800), edge_hz)
    sources: list[tuple[float, Source]] = [
        (
            2,
            Am(
                band_hz=(rng.uniform(50, 300), top_hz),
                knee_hz=(200.0, 4000.0),
                depth=rng.uniform(0.1, 0.5),
            ),
        ),
        (1.5, Ssb(band_hz=(300.0, min(top_hz, 3000)), sideband=rng.choice(["usb", "lsb"]).item())),
        (3, Recorded(clip=voice, modulation=rng.choice(["am", "am", "usb", "lsb"]).item())),
        (0.5, Cw(words_per_minute=rng.uniform(15, 45), rise_s=rng.uniform(1e-3, 6e-3))),
        (
            2,
            Fsk(
                tones=tones,
                spacing_hz=spacing_hz,
                baud=spacing_hz * rng.choice((0.1, 0.25, 0.5, 1)),
            ),
        ),
        (
            2,
            Psk(
                baud=width_hz / 1.5,
                phases=int(rng.choice((2, 4, 8))),
                roll_off=rng.uniform(0.15, 0.5),
            ),
        ),
        (
            1.2,
            Ofdm(
                carriers=carriers,
                spacing_hz=width_hz / (carriers + 2),
                guard=rng.uniform(0.05, 0.3),
            ),
        ),
        (0.6, Chirp(bandwidth_hz=width_hz, period_s=rng.uniform(0.06, 1))),
    ]
    odds = np.array([each[0] for each in sources])
    return sources[rng.choice(len(sources), p=odds / odds.sum())][1]


def _narrow_source(rng: np.random.Generator) -> Source:
    """One that is 80 to 1,200 Hz wide, in which nearby paths merge."""
    width_hz, tones = _log_uniform(80, 1200, rng.random(1)).item(), int(rng.choice((2, 2, 4, 8)))
    spacing_hz = width_hz / (tones + 1)
    sources: tuple[Source, ...] = (
        Ssb(band_hz=(100.0, 100 + width_hz)),
        Am(band_hz=(20.0, 20 + width_hz / 2), knee_hz=(50.0, 2000.0), depth=rng.uniform(0.1, 0.5)),
        Fsk(tones=tones, spacing_hz=spacing_hz, baud=max(spacing_hz * rng.uniform(0.1, 1), 8)),
        Psk(baud=width_hz / 1.3, phases=int(rng.choice((2, 4))), roll_off=rng.uniform(0.15, 1)),
        Cw(words_per_minute=rng.uniform(15, 45), rise_s=rng.uniform(1e-3, 6e-3)),
    )
    return sources[rng.choice(len(sources), p=(0.3, 0.1, 0.25, 0.25, 0.1))]


def _impairments(rng: np.random.Generator, rate_hz: float, off_centre_hz: float) -> Impairments:
    kinds: list[Noise] = [White(), White(), Coloured(levels_db=tuple(rng.normal(0, 5, 5)))]
    kinds.append(Impulsive(theta=rng.uniform(3.2, 6), burst_s=rng.uniform(0, 5e-3)))
    reach_hz, interferers = 0.3 * rate_hz, []
    for _ in range(rng.choice((0, 0, 0, 1, 1, 2))):
        narrow: tuple[Source, ...] = (
            Carrier(),
            Cw(),
            Fsk(spacing_hz=rng.uniform(100, 850), baud=50),
            Psk(baud=rng.uniform(30, 250)),
        )
        station = narrow[rng.integers(len(narrow))]
        loudest_db = 15.0 if isinstance(station, Carrier) else 5.0
        interferers.append(
            Interferer(
                source=station,
                offset_hz=(-reach_hz, reach_hz),
                level_db=(-20.0, loudest_db),
                doppler_spread_hz=0.3,
            )
        )
    edge_hz = rng.uniform(0.3, 0.48) * rate_hz
    return Impairments(
        noise=kinds[rng.integers(len(kinds))],
        interferers=tuple(interferers),
        offset_hz=(-2.0, 2.0)
        if rng.random() < 0.3 and off_centre_hz <= 300
        else rng.choice((0, *rng.uniform(-1, 1, 2) * off_centre_hz)).item(),
        passband_hz=(-edge_hz, edge_hz) if rng.random() < 0.2 else None,
    )


@cache
def _built_in(name: str) -> Scenario:
    return load_scenario(name)


def mixed_scenario(seed: int, number: int) -> Scenario:
    """One of endlessly many scenarios: `pair` or `iri` as they are, or random in every respect."""
    rng = np.random.default_rng([seed, number])
    kind = rng.random()
    if kind < 0.38:
        return _built_in("pair" if kind < 0.3 else "iri")
    rate_hz, narrow = rng.choice(_RATES_HZ).item(), rng.random() < 0.27
    scenario = Scenario(
        channel=RandomModes(),
        source=_narrow_source(rng)
        if narrow
        else _source(rng, min(0.42 * rate_hz - 300, 4800), rate_hz),
        impairments=_impairments(rng, rate_hz, 0.3 * rate_hz - 1300 if narrow else 300),
        sample_rate_hz=rate_hz,
        duration_s=_log_uniform(0.4, 7, rng.beta(2, 2.3, 1)).item(),
        snr_db=(-10.0, 30.0),
    )
    if kind < 0.9:
        return scenario
    sky = _built_in("iri")
    full = Sky(f107=(70.0, 200.0), kp=(0.0, 5.0), muf_share=(0.4, 0.97), taps=_TAPS, within_db=20.0)
    return replace(
        scenario,
        channel=full,
        receivers=sky.receivers,
        transmitter=sky.transmitter,
        duration_s=min(scenario.duration_s, 2.0),
    )
