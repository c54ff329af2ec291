"""Fitting a receiver's clock to its time stamps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skyfix.errors import InputError
from skyfix.io.recordings import WEEK_S, Recording
from skyfix.kernels.arrays import Float64

__all__ = ["Clock", "fit_clock", "nearest_week", "time_origin"]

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


def time_origin(recordings: Sequence[Recording]) -> tuple[int | None, float]:
    """The GPS week that times count from, if any date is known; and a time amid the recordings."""
    timed = [
        (each.week, known[-1])
        for each in recordings
        if (known := each.stamps_s[np.isfinite(each.stamps_s)]).size
    ]
    dated = sorted(
        (round(week - last_s / WEEK_S), last_s) for week, last_s in timed if week is not None
    )
    if dated:
        return dated[len(dated) // 2][0], float(dated[len(dated) // 2][1])
    return None, float(sorted(last_s for _, last_s in timed)[len(timed) // 2]) if timed else 0.0


def fit_clock(recording: Recording, week: int | None, near_s: float) -> Clock | None:
    """The stretches whose time is known, from the start of a week; None if there is none."""
    if recording.week is not None and week is not None:
        near_s = (recording.week - week) * WEEK_S
    if recording.kind == "KiwiSDR":
        return _fitted(recording, near_s)
    known = np.isfinite(recording.stamps_s)
    edges = np.append(recording.block_starts, recording.clip.size)
    if not known.any():
        return None
    spans = np.column_stack((edges[:-1], edges[1:]))[known].astype(np.float64)
    stamps_s = recording.stamps_s[known]
    stamps_s += nearest_week(stamps_s[:1], near_s) - stamps_s[0]
    if np.any(np.diff(stamps_s) <= 0):
        raise InputError(f"{recording.path}: the times of its captures go backwards")
    return Clock(
        spans, stamps_s[:, np.newaxis] + (spans - spans[:, :1]) / recording.clip.sample_rate_hz
    )


def _fitted(recording: Recording, near_s: float) -> Clock | None:
    """Fit a line to each run of stamps that advance steadily.

    Lost blocks show only as a jump in time, so a jump ends a run.
    """
    stamps_s = nearest_week(recording.stamps_s, near_s)
    stamps_s[:_STALE_BLOCKS] = np.nan
    edges = np.append(recording.block_starts, recording.clip.size)
    lengths = np.diff(recording.block_starts)
    periods_s = np.diff(stamps_s) / lengths
    plausible = np.abs(periods_s * recording.clip.sample_rate_hz - 1) < _RATE_TOLERANCE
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
