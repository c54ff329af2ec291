"""The delays between aligned recordings, a segment at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skyfix.checks import as_count, as_number
from skyfix.field.alignment import SHORTEST_S, Aligned
from skyfix.field.offsets import find_offsets_hz
from skyfix.field.signals import measure_delays, network_lag_s, station_pairs
from skyfix.kernels.arrays import Float64, Int64
from skyfix.parallel import prefetched, worker_count
from skyfix.tdoa.delays import Delays
from skyfix.tdoa.estimators import Method
from skyfix.tdoa.features import snr_db_of

__all__ = ["Measured", "Survey"]

_SEGMENT_S, _LONG_SEGMENT_S = 5.0, 60.0
_MOST_SAMPLES = 1 << 24  # in one segment, of all receivers together


class Measured(NamedTuple):
    """`delays` is (segment, pair) and `snrs_db` (segment, station), for the aligned recordings."""

    starts_s: Float64
    length_s: float
    pairs: Int64
    delays: Delays
    snrs_db: Float64

    @property
    def heard(self) -> Float64:
        """The share of segments in which each station has a delay with any other."""
        ends = np.any(self.pairs[..., np.newaxis] == np.arange(self.snrs_db.shape[1]), axis=1)
        return np.mean(np.isfinite(self.delays.delay_s) @ ends, axis=0)


@dataclass(frozen=True)
class Survey:
    """How recordings are to be compared. The settings are those of `locate_recordings`."""

    aligned: Aligned
    stations_deg: Float64
    estimator: Method
    segment_s: float | None
    max_segments: int
    workers: int | None

    @property
    def _longest_s(self) -> float:
        return max(_MOST_SAMPLES / (len(self.stations_deg) * self.aligned.rate_hz), 0.05)

    def _plan(self) -> tuple[Float64, float]:
        most = as_count("max_segments", self.max_segments, minimum=1, maximum=100_000)
        if self.segment_s is None:
            return self.aligned.segments_s(min(_SEGMENT_S, self._longest_s), most)
        limits = {"minimum": min(SHORTEST_S, self._longest_s), "maximum": self._longest_s}
        return self.aligned.segments_s(as_number("segment_s", self.segment_s, **limits), most)

    def tuned(self, max_offset_hz: float) -> "Survey":
        """With each receiver's offset from the others found in the middle segment, and undone."""
        starts_s, length_s = self._plan()
        offsets_hz = find_offsets_hz(
            self.aligned.read(starts_s[len(starts_s) // 2], length_s),
            self.aligned.rate_hz,
            network_lag_s(self.stations_deg, length_s),
            as_number("max_offset_hz", max_offset_hz, minimum=0),
        )
        tuning_hz = self.aligned.tuning_hz + offsets_hz
        return replace(self, aligned=replace(self.aligned, tuning_hz=tuning_hz))

    def _over(
        self, starts_s: Float64, length_s: float, progress: Callable[[int, int], None]
    ) -> Measured:
        pairs = station_pairs(len(self.stations_deg))

        def work(start_s: float) -> tuple[Delays, Float64]:
            iq = self.aligned.read(start_s, length_s)
            delays = measure_delays(
                iq,
                self.stations_deg,
                pairs,
                sample_rate_hz=self.aligned.rate_hz,
                estimator=self.estimator,
                workers=1,
            )
            progress(1, len(starts_s))
            return delays, snr_db_of(iq)

        threads = worker_count(self.workers)
        results = prefetched(work, starts_s.tolist(), ahead=threads, workers=threads)
        parts, snrs_db = zip(*results, strict=True)
        return Measured(starts_s, length_s, pairs, Delays.joined(parts), np.array(snrs_db))

    def measure(self, progress: Callable[[int, int], None]) -> Measured:
        """In longer segments, if none were asked for and more receivers are then heard."""
        found = self._over(*self._plan(), progress)
        starts_s, length_s = self.aligned.segments_s(
            min(_LONG_SEGMENT_S, self._longest_s), -(-self.max_segments // 12)
        )
        if self.segment_s is None and found.heard.min() < 0.5 and length_s > 1.5 * found.length_s:
            again = self._over(starts_s, length_s, lambda done, total: None)
            found = max(found, again, key=lambda each: np.count_nonzero(each.heard >= 0.5))

        # Unrelated signals match now and then, so a pair must match in a fair share of segments.
        matched = np.isfinite(found.delays.delay_s)
        rare = matched.mean(axis=0) <= 0.25 * matched.any(axis=1).mean()
        for values in vars(found.delays).values():
            values[:, rare] = np.nan
        return found
