"""What is measured of emitters before any model is asked: responses, and the TDOA fix."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skyfix.checks import as_batch
from skyfix.errors import InputError
from skyfix.geodesy import LIGHT_M_S
from skyfix.kernels.arrays import Float32, Float64, Int64
from skyfix.solvers import LocalFixes, Status, solve_local
from skyfix.tdoa import estimate_tdoa
from skyfix.urban.features import fingerprints
from skyfix.urban.responses import Responses, measure_responses
from skyfix.urban.sites import Site

__all__ = ["Observed", "observe"]

_ECHO_S, _SIGMA_S = 3e-6, 100e-9


def _pairs(site: Site) -> Int64:
    return np.array(list(combinations(range(len(site.names)), 2)))


@dataclass(frozen=True, eq=False)
class Observed:
    """`delay_s` (batch, pair) is GCC-PHAT's for every pair, as in the urban paper."""

    site: Site
    bandwidth_hz: float
    blind: bool
    responses: Responses
    delay_s: Float64
    workers: int | None

    def less(self, biases: Float64) -> "Observed":
        """Without each sensor's bias, (2, sensor), in dB and in metres."""
        if not biases.any():
            return self
        late_s = biases[1] / LIGHT_M_S
        delay_s = self.delay_s - np.diff(late_s[_pairs(self.site)])[:, 0]
        return Observed(
            self.site,
            self.bandwidth_hz,
            self.blind,
            self.responses.less(late_s, biases[0]),
            delay_s,
            self.workers,
        )

    @cached_property
    def heard(self) -> Int64:
        """How many sensors heard each emitter."""
        return np.isfinite(self.responses.peak_s).sum(axis=1)

    @property
    def usable(self) -> Int64:
        """The rows that three or more heard."""
        return np.flatnonzero(self.heard >= 3)

    @cached_property
    def prints(self) -> Float32:
        return fingerprints(self.responses, self.bandwidth_hz, self.workers)

    @cached_property
    def tdoa(self) -> LocalFixes:
        """In plan. A second solve allows for the slant to an emitter at the grid's mean height."""
        count, pairs, sensors_m = len(self.delay_s), _pairs(self.site), self.site.sensors_m
        if np.isnan(self.delay_s).all():
            return LocalFixes(
                np.full((count, 2), np.nan),
                np.full((count, 2, 2), np.nan),
                np.full(count, Status.TOO_FEW_DELAYS),
                np.zeros(count, np.int64),
            )
        first = solve_local(
            sensors_m[:, :2], self.delay_s, pairs=pairs, sigma_s=_SIGMA_S, workers=self.workers
        )
        ranges_m = np.linalg.norm(first.position_m[:, np.newaxis] - sensors_m[:, :2], axis=-1)
        slant_m = np.nan_to_num(
            np.hypot(ranges_m, sensors_m[:, 2] - np.mean(self.site.heights_m)) - ranges_m
        )
        delay_s = self.delay_s - np.diff(slant_m[:, pairs])[..., 0] / LIGHT_M_S
        return solve_local(
            sensors_m[:, :2], delay_s, pairs=pairs, sigma_s=_SIGMA_S, workers=self.workers
        )


def observe(
    site: Site,
    iq: ArrayLike,
    sample_rate_hz: float,
    bandwidth_hz: float,
    waveform: ArrayLike | None,
    workers: int | None,
) -> Observed:
    """From signals (batch, sensor, time)."""
    batch = as_batch("iq", iq, "sensor", "time")
    if batch.shape[1] != len(site.names):
        raise InputError(
            f"iq has {batch.shape[1]} sensors, but the model was made for {', '.join(site.names)}"
        )
    pairs = _pairs(site)
    reach_s = (
        np.linalg.norm(np.diff(site.sensors_m[pairs], axis=1), axis=-1).max() / LIGHT_M_S
        + _ECHO_S
        + 2 / bandwidth_hz
    )
    rate: dict[str, Any] = {"sample_rate_hz": sample_rate_hz, "workers": workers}
    responses = measure_responses(
        batch, bandwidth_hz=bandwidth_hz, waveform=waveform, max_delay_s=reach_s, **rate
    )
    delays_s = [
        estimate_tdoa(
            batch[:, a], batch[:, b], max_lag_s=reach_s, method="gcc-phat", **rate
        ).delay_s
        for a, b in pairs
    ]
    return Observed(
        site, bandwidth_hz, waveform is None, responses, np.column_stack(delays_s), workers
    )
