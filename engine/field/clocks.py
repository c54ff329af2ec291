"""Fitting a receiver's clock to its time stamps, and resampling onto a grid of true time."""

from dataclasses import dataclass

import numpy as np

from skyfix.io.kiwi import Recording
from skyfix.kernels.arrays import Complex64, Float64
from skyfix.kernels.resample import resample, sinc_table

__all__ = ["WEEK_S", "Clock", "fit_clock", "nearest_week", "on_grid"]

WEEK_S = 604_800

_STALE_BLOCKS = 2  # the server stamps a stream's first blocks with old times
_STEP_S = 5e-6  # healthy stamps stray by 0.2 us; more than this is a jump
_SHORTEST_RUN, _LONGEST_RUN = 4, 1024  # blocks under one line; oscillators drift over minutes
_RATE_TOLERANCE = 1e-3  # between the header's rate and the fitted one


@dataclass(frozen=True)
class Clock:
    """The stretches of a recording whose time is known, in order, as (stretch, begin and end)."""

    samples: Float64
    times_s: Float64

    @property
    def rate_hz(self) -> float:
        return float(np.diff(self.samples).sum() / np.diff(self.times_s).sum())

    def positions(self, times_s: Float64) -> Float64:
        """The fractional sample number at each time; NaN outside the stretches."""
        stretch = np.maximum(np.searchsorted(self.times_s[:, 0], times_s, side="right") - 1, 0)
        (begin_s, end_s), (first, last) = self.times_s[stretch].T, self.samples[stretch].T
        share = (times_s - begin_s) / (end_s - begin_s)
        # Lines that meet may miss each other by a fraction of a sample.
        within = (times_s >= begin_s) & (times_s <= end_s + _STEP_S)
        return np.where(within, first + share * (last - first), np.nan)


def nearest_week(times_s: Float64, near_s: float) -> Float64:
    """Times of the week, moved by whole weeks to lie nearest to one."""
    return times_s - WEEK_S * np.round((times_s - near_s) / WEEK_S)


def fit_clock(recording: Recording, near_s: float) -> Clock | None:
    """Fit a line to each run of stamps that advance steadily; None if there is no such run.

    Lost blocks show only as a jump in time, so a jump ends a run. Times are in the week nearest to
    `near_s`.
    """
    stamps_s = nearest_week(recording.stamps_s, near_s)
    stamps_s[:_STALE_BLOCKS] = np.nan
    edges = np.append(recording.block_starts, len(recording.samples))
    lengths = np.diff(recording.block_starts)
    periods_s = np.diff(stamps_s) / lengths
    plausible = np.abs(periods_s * recording.nominal_rate_hz - 1) < _RATE_TOLERANCE
    if not plausible.any():
        return None
    period_s = np.median(periods_s[plausible])
    jumps = np.flatnonzero(~(np.abs(periods_s - period_s) * lengths < _STEP_S)) + 1
    samples, times_s = [], []
    for run in np.split(np.arange(len(stamps_s)), jumps):
        if len(run) >= _SHORTEST_RUN:
            for part in np.array_split(run, -(-len(run) // _LONGEST_RUN)):
                samples.append(edges[[part[0], part[-1] + 1]])
                line = np.polynomial.Polynomial.fit(edges[part], stamps_s[part] - near_s, 1)
                times_s.append(line(samples[-1]) + near_s)
    if not samples:
        return None
    spans, spans_s = np.array(samples, np.float64), np.array(times_s)
    # Time can only jump forward. Keep what agrees in that with the longest run.
    longest = int(np.argmax(np.diff(spans)))
    keep = [longest]
    for index in range(longest + 1, len(spans)):
        if spans_s[index, 0] > spans_s[keep[-1], 1] - period_s:
            keep.append(index)
    for index in reversed(range(longest)):
        if spans_s[index, 1] < spans_s[keep[0], 0] + period_s:
            keep.insert(0, index)
    return Clock(spans[keep], spans_s[keep])


def on_grid(recording: Recording, clock: Clock, times_s: Float64, rate_hz: float) -> Complex64:
    """The recording at these true times, which lie 1 / `rate_hz` apart; zero in its gaps."""
    iq = recording.samples.astype(np.float32).view(np.complex64).ravel()
    out = np.empty(len(times_s), np.complex64)
    # Rates that differ only by the oscillators' tolerance need no narrower filter.
    cutoff = min(round(rate_hz / clock.rate_hz, 2), 1.0)
    resample(iq, clock.positions(times_s), sinc_table(cutoff), out)
    return out
