"""What a receiver adds to a signal, and what it does to it."""

from dataclasses import dataclass, field

import numpy as np

from skyfix.channel.modems import Carrier
from skyfix.channel.noises import Noise, White, row_draws
from skyfix.channel.paths import Keys, Paths, new_paths, passed
from skyfix.channel.signals import (
    Signal,
    Stretch,
    aligned,
    band_pass,
    filtered,
    mapped,
    read,
    resampled,
    shifted,
)
from skyfix.channel.sources import Source
from skyfix.channel.transmitter import Takes, Transmitter
from skyfix.checks import as_number
from skyfix.draws import Span, Stream, check_span, uniform, within
from skyfix.errors import InputError
from skyfix.kernels.arrays import Float32, Float64

__all__ = ["Impairments", "Interferer"]

_MOST_INTERFERERS = 1000
_INTERFERER_DELAYS_S = (0.0, 10e-3)
_SKIRT = 0.05  # of a filter's width


@dataclass(frozen=True, kw_only=True)
class Interferer:
    """Another transmitter. Each receiver hears it over a Rayleigh path of its own, 0 to 10 ms long.

    `level_db` is its mean power over the wanted signal's. A range is drawn from for each receiver,
    and one for `offset_hz` for each trial. A spread of 0 is a steady path.
    """

    source: Source = field(default_factory=Carrier)
    offset_hz: Span = 1000.0
    level_db: Span = 0.0
    doppler_spread_hz: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.source, Transmitter):
            raise InputError(f"source={self.source!r} must be a source, such as skyfix.Fsk()")
        check_span("offset_hz", self.offset_hz, -1e12, 1e12)
        check_span("level_db", self.level_db, -200, 200)
        as_number("doppler_spread_hz", self.doppler_spread_hz, minimum=0)

    def signal(self, station: int, keys: Keys, rate_hz: float, powers: Float64) -> Signal:
        """What each row hears of it, beside a wanted signal of these powers."""
        self.source.check_rate(rate_hz, np.abs(self.offset_hz).max())
        takes = Takes(keys.seed, keys.rows[:, 0].copy(), station)
        own = Keys(keys.seed, keys.rows + np.array([0, station * Stream.INTERFERER]))
        delay, level, phase = row_draws(own, 3).T[..., np.newaxis]
        offset = uniform(takes.seed, takes.trials, takes.stream(Stream.RECEIVERS), 1)
        paths = new_paths(
            rate_hz,
            delay_s=within(_INTERFERER_DELAYS_S, delay),
            power=powers[:, np.newaxis]
            * 10 ** (within(self.level_db, level) / 10)
            / self.source.power,
            spread_hz=self.doppler_spread_hz,
            shift_hz=within(self.offset_hz, offset),
        )
        if not self.doppler_spread_hz:
            paths["steady"], paths["scatter"] = paths["scatter"] * np.exp(2j * np.pi * phase), 0.0
        return passed(self.source.signal(takes, rate_hz), Paths(paths), own)


@dataclass(frozen=True, kw_only=True)
class Impairments:
    """A receiver's faults and surroundings. A range is drawn from for each receiver and trial.

    Attributes:
        noise: The kind of noise that `snr_db` sets the level of.
        interferers: Other carriers and stations.
        offset_hz: Moves everything that it hears up in frequency.
        clock_error_ppm: How much too fast its sample clock runs.
        clock_offset_s: How much too late everything appears to it.
        passband_hz: The -6 dB edges of its filter, which adds no delay.
    """

    noise: Noise = field(default_factory=White)
    interferers: tuple[Interferer, ...] = ()
    offset_hz: Span = 0.0
    clock_error_ppm: Span = 0.0
    clock_offset_s: Span = 0.0
    passband_hz: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.noise, Noise):
            raise InputError(f"noise={self.noise!r} must be a kind such as skyfix.Impulsive()")
        listed = isinstance(self.interferers, tuple | list)
        if not listed or not all(isinstance(each, Interferer) for each in self.interferers):
            raise InputError("interferers must be a list of skyfix.Interferer")
        if len(self.interferers) > _MOST_INTERFERERS:
            raise InputError(f"there may be at most {_MOST_INTERFERERS} interferers")
        check_span("offset_hz", self.offset_hz, -1e12, 1e12)
        check_span("clock_error_ppm", self.clock_error_ppm, -1e4, 1e4)
        check_span("clock_offset_s", self.clock_offset_s, -10, 10)
        if self.passband_hz is not None:
            check_span("passband_hz", self.passband_hz, -1e12, 1e12)
            if not np.ptp(self.passband_hz):
                raise InputError(f"passband_hz={self.passband_hz} must be a range [low, high]")

    def check_rate(self, rate_hz: float) -> None:
        """Refuse frequencies that lie outside the sampled band."""
        for name in ("offset_hz", "passband_hz"):
            if np.abs(getattr(self, name) or 0).max() > rate_hz / 2:
                raise InputError(
                    f"{name}={getattr(self, name)} lies outside the sampled band, "
                    f"±{rate_hz / 2:g} Hz"
                )
        if self.passband_hz and np.ptp(self.passband_hz) < rate_hz / 2000:
            raise InputError(
                f"passband_hz={self.passband_hz} is under 1/2000 of the sample rate wide"
            )

    def faults(self, keys: Keys) -> tuple[Float64, Float64, Float64]:
        """Each row's frequency offset, clock error and clock offset."""
        spans = self.offset_hz, self.clock_error_ppm, self.clock_offset_s
        drawn = any(isinstance(span, tuple | list) for span in spans)
        draws = row_draws(keys, 3).T if drawn else np.zeros((3, len(keys.rows)))
        offset_hz, error_ppm, late_s = map(within, spans, draws)
        return offset_hz, error_ppm, late_s

    def applied(
        self, signal: Signal, keys: Keys, rate_hz: float, powers: Float64, snr_db: Float64
    ) -> Signal:
        """What receivers make of the delay line's output, given each row's wanted power."""
        self.check_rate(rate_hz)
        for station, interferer in enumerate(self.interferers, 1):
            signal = _sum(signal, interferer.signal(station, keys, rate_hz, powers), 1.0)
        offset_hz, error_ppm, late_s = self.faults(keys)
        if np.any(self.offset_hz):
            signal = shifted(signal, offset_hz / rate_hz)
        if np.any(self.clock_error_ppm) or np.any(self.clock_offset_s):
            signal = resampled(signal, 1 / (1 + 1e-6 * error_ppm), -late_s * rate_hz)
        amplitudes = np.sqrt(powers * 10 ** (-snr_db / 10))
        if amplitudes.any() and isinstance(self.noise, White):
            signal = _with_white(signal, self.noise, keys, amplitudes)
        elif amplitudes.any() and not isinstance(self.noise, White):
            noise = self.noise.signal(keys, rate_hz, row_draws(keys, 4)[:, 3])
            signal = _sum(signal, noise, amplitudes.astype(np.float32)[:, np.newaxis])
        if self.passband_hz is None:
            return signal
        low, high = np.divide(self.passband_hz, rate_hz)
        return filtered(signal, band_pass(low, high, _SKIRT * (high - low)))


def _sum(signal: Signal, other: Signal, scale: float | Float32) -> Signal:
    return mapped(
        lambda start, count: read(signal, start, count) + scale * read(other, start, count)
    )


def _with_white(signal: Signal, noise: White, keys: Keys, amplitudes: Float64) -> Signal:
    """Every stage before this one makes a new array each time, so the noise is added in place."""

    def make(start: int, count: int) -> Stretch:
        stretch = signal(start, count)
        if aligned(stretch.start, stretch.iq.shape[1]) != (stretch.start, stretch.iq.shape[1]):
            first, size = aligned(start, count)
            stretch = Stretch(first, np.ascontiguousarray(read(lambda *_: stretch, first, size)))
        noise.add(keys, amplitudes, stretch)
        return stretch

    return make
