"""Recordings on one grid of true time and one band, a segment at a time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # which loads `signal`, half a second of work, only if it is used
from scipy import ndimage

from skyfix.channel.clips import analytic
from skyfix.channel.signals import band_pass, filtered, held, read, shifted
from skyfix.errors import InputError, NoFixError
from skyfix.field.clocks import Clock, fit_clock, time_origin
from skyfix.io.recordings import Recording, utc_of
from skyfix.kernels.arrays import Complex64, Float64
from skyfix.kernels.resample import resample, sinc_table
from skyfix.kernels.sinc import BAND, WIDTH

__all__ = ["SHORTEST_S", "Aligned", "align", "require_three"]

SHORTEST_S = 0.5

_WIDEST_HZ = 25e3  # in a wider band, the signal is sought
_CHANNEL_HZ = 12e3
_PIECE = 1 << 19  # samples of a file in memory at once
_OCCUPIED = 2.0  # times the noise


@dataclass(frozen=True)
class Aligned:
    """The timed recordings. Times count from the start of the GPS `week`, if that is known.

    `tuning_hz` is where the grid's zero lies in each recording. `left_out` says, by name, why the
    others have no part.
    """

    recordings: list[Recording]
    clocks: list[Clock]
    spans_s: Float64
    week: int | None
    rate_hz: float
    carrier_hz: float | None
    tuning_hz: Float64
    width_hz: float | None
    left_out: dict[str, str]

    def time_of(self, seconds: float) -> np.datetime64 | None:
        return None if self.week is None else utc_of(self.week, seconds)

    def _read_one(self, index: int, times_s: Float64) -> Complex64:
        clip = self.recordings[index].clip
        clock = self.clocks[index]
        out = np.zeros(len(times_s), np.complex64)
        # Rates that differ only by the oscillators' tolerance need no narrower filter.
        cutoff = min(float(f"{self.rate_hz / clock.rate_hz:.2g}"), 1.0)
        source = analytic(clip.once(), clock.rate_hz) if clip.is_audio else clip.once()
        if self.tuning_hz[index]:
            source = shifted(source, -self.tuning_hz[index : index + 1] / clock.rate_hz)
        table = sinc_table(cutoff)
        margin = math.ceil(WIDTH / cutoff)
        step = math.ceil(_PIECE * cutoff)
        for n in range(0, len(out), step):
            positions = clock.positions(times_s[n : n + step])
            if np.isfinite(positions).any():
                first = math.floor(np.nanmin(positions)) - margin
                iq = np.ascontiguousarray(
                    read(source, first, math.ceil(np.nanmax(positions)) + margin - first)[0]
                )
                resample(iq, positions - first, table, out[n : n + step])
        return out

    def read(self, start_s: float, duration_s: float) -> Complex64:
        """(station, time); zero wherever a recording has a gap."""
        times_s = start_s + np.arange(round(duration_s * self.rate_hz)) / self.rate_hz
        iq = np.stack([self._read_one(index, times_s) for index in range(len(self.recordings))])
        if self.width_hz is None:
            return iq
        edge = self.width_hz / 2 / self.rate_hz
        return np.ascontiguousarray(
            read(filtered(held(iq), band_pass(-edge, edge, 0.2 * edge)), 0, len(times_s))
        )

    def segments_s(self, length_s: float, most: int) -> tuple[Float64, float]:
        """The starts of equal segments, at most so many and evenly spread, and their length."""
        lengths_s = np.diff(self.spans_s)[:, 0]
        length_s = min(length_s, lengths_s.max())
        count = round(lengths_s.max() / length_s)
        length_s = (
            lengths_s.max() / count
            if lengths_s.max() / length_s % 1 > 0.01 and count < 20
            else length_s
        )
        starts_s = np.concatenate(
            [a + length_s * np.arange(int((b - a) / length_s + 1e-6)) for a, b in self.spans_s]
        )
        return starts_s[
            np.linspace(0, len(starts_s) - 1, min(len(starts_s), most)).round().astype(int)
        ], length_s


def require_three(count: int, left_out: Mapping[str, str]) -> None:
    if count - len(left_out) < 3:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in left_out.items())
        raise NoFixError(f"no fix: fewer than 3 receivers are usable ({reasons})")


def _shared_spans_s(clocks: Mapping[str, Clock]) -> Float64:
    """When three or more were recording, (span, 2), passing over gaps of a few seconds."""
    stretches_s = []
    for clock in clocks.values():
        breaks = np.flatnonzero(clock.times_s[1:, 0] - clock.times_s[:-1, 1] > 5) + 1
        stretches_s += [(part[0, 0], part[-1, 1]) for part in np.split(clock.times_s, breaks)]
    edges_s, steps = np.ravel(stretches_s), np.tile((1, -1), len(stretches_s))
    order = np.argsort(edges_s, kind="stable")
    enough = np.cumsum(steps[order]) >= 3
    spans_s = edges_s[order][np.flatnonzero(np.diff(enough, prepend=False))].reshape(-1, 2)
    if not (long := np.diff(spans_s)[:, 0] >= SHORTEST_S).any():
        spans = ", ".join(
            f"{name} {clock.times_s[0, 0]:.1f} to {clock.times_s[-1, 1]:.1f}"
            for name, clock in clocks.items()
        )
        raise NoFixError(
            f"no fix: no 3 recordings overlap by {SHORTEST_S} s (GPS seconds of the week: {spans})"
        )
    return spans_s[long]


def _common_band_hz(
    recordings: Sequence[Recording], centres_hz: Float64, rates_hz: Float64
) -> tuple[float, float]:
    lows_hz = centres_hz - rates_hz / 2 * np.array([not each.clip.is_audio for each in recordings])
    low_hz, high_hz = lows_hz.max(), np.min(centres_hz + rates_hz / 2)
    if high_hz - low_hz < 0.05 * rates_hz.min():
        tuned = ", ".join(
            f"{each.path} at {hz:.0f} Hz" for each, hz in zip(recordings, centres_hz, strict=True)
        )
        raise InputError(
            f"the recordings are tuned to different frequencies, and share no band: {tuned}"
        )
    return low_hz, high_hz


def _strongest_channel_hz(wide: Aligned) -> tuple[float, float] | None:
    """The middle and width of what most receivers hear best, or None if the band is even."""
    size = 1 << round(math.log2(wide.rate_hz / 100))
    iq = wide.read(wide.spans_s[0, 0], min(np.diff(wide.spans_s[0])[0], (1 << 20) / wide.rate_hz))
    hz, powers = (
        np.fft.fftshift(each, -1)
        for each in scipy.signal.welch(
            iq, wide.rate_hz, nperseg=min(size, iq.shape[1]), return_onesided=False, detrend=False
        )
    )
    powers = ndimage.median_filter(
        powers, (1, 7)
    )  # a lone carrier, or the spike at zero, holds no delay
    levels = np.median(powers / (np.quantile(powers, 0.25, axis=1, keepdims=True) + 1e-30), axis=0)
    occupied = ndimage.binary_closing(levels > min(_OCCUPIED, (1 + levels.max()) / 2), np.ones(9))
    runs, count = ndimage.label(occupied)
    if not count or levels.max() < 1.3:
        return None
    best = hz[
        runs
        == 1
        + np.argmax(ndimage.sum_labels(np.log(np.maximum(levels, 1)), runs, range(1, count + 1)))
    ]
    return (best[0] + best[-1]) / 2, best[-1] - best[0] + 1000


def _narrowed(wide: Aligned, middle_hz: float, width_hz: float) -> Aligned:
    rate_hz = min(wide.rate_hz, max(_CHANNEL_HZ, width_hz / (2 * BAND)))
    carrier_hz = None if wide.carrier_hz is None else wide.carrier_hz + middle_hz
    own_hz = width_hz if width_hz < 0.8 * rate_hz else None
    return replace(
        wide,
        rate_hz=rate_hz,
        carrier_hz=carrier_hz,
        tuning_hz=wide.tuning_hz + middle_hz,
        width_hz=own_hz,
    )


def align(
    recordings: Sequence[Recording],
    biases_s: Mapping[str, float],
    band_hz: tuple[float, float] | None,
) -> Aligned:
    """Fit the clocks, and choose the band: the one given, or all that is shared, or its best part.

    `band_hz` is in true frequency, or else about the middle of the shared band.
    """
    week, near_s = time_origin(recordings)
    fitted = {each.station: fit_clock(each, week, near_s) for each in recordings}
    clocks = {
        name: replace(clock, times_s=clock.times_s - biases_s.get(name.casefold(), 0))
        for name, clock in fitted.items()
        if clock
    }
    left_out = {name: "no usable GNSS time stamps" for name in fitted if name not in clocks}
    require_three(len(recordings), left_out)
    spans_s = _shared_spans_s(clocks)
    for name, clock in clocks.items():
        if (
            np.max(
                np.minimum(spans_s[:, 1], clock.times_s[-1, 1])
                - np.maximum(spans_s[:, 0], clock.times_s[0, 0])
            )
            < SHORTEST_S
        ):
            left_out[name] = "not recording when the others were"
    require_three(len(recordings), left_out)
    timed = [each for each in recordings if each.station not in left_out]
    known_hz = {each.centre_hz for each in timed} - {None}
    if len(known_hz) > 1 and (unknown := [each.path for each in timed if each.centre_hz is None]):
        raise InputError(
            f"{unknown[0]} does not give its frequency, and the others differ; "
            "add a centre_hz column to the station table"
        )
    centres_hz = np.array([each.centre_hz or next(iter(known_hz), None) or 0.0 for each in timed])
    rates_hz = np.array([clocks[each.station].rate_hz for each in timed])
    low_hz, high_hz = _common_band_hz(timed, centres_hz, rates_hz)
    middle_hz = (
        centres_hz[0]
        if np.ptp(centres_hz) == 0 and low_hz < centres_hz[0]
        else (low_hz + high_hz) / 2
    )
    own = [clocks[each.station] for each in timed]
    wide = Aligned(
        timed,
        own,
        spans_s,
        week,
        min(high_hz - low_hz, rates_hz.min()),
        middle_hz if known_hz else None,
        middle_hz - centres_hz,
        None,
        left_out,
    )
    if band_hz is not None:
        edges_hz = np.subtract(band_hz, middle_hz * (min(band_hz) > wide.rate_hz / 2))
        if not -wide.rate_hz / 2 <= edges_hz[0] <= edges_hz[1] - 20 <= wide.rate_hz / 2 - 20:
            raise InputError(
                f"band_hz={band_hz} must be low, then high, 20 Hz or more apart, "
                f"within {low_hz:.0f} to {high_hz:.0f} Hz"
            )
        return _narrowed(wide, edges_hz.mean(), np.ptp(edges_hz))
    channel = _strongest_channel_hz(wide) if wide.rate_hz > _WIDEST_HZ else None
    return _narrowed(wide, *channel) if channel else wide
