"""A scenario: who transmits what, through which channel, to whom."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from skyfix.channel.impairments import Impairments
from skyfix.channel.programmes import Am
from skyfix.channel.skypath import HOLD_S
from skyfix.channel.sources import Source
from skyfix.channel.transmitter import Transmitter
from skyfix.checks import MAX_STATIONS, as_number, as_positions, as_sample_rate, as_times
from skyfix.draws import Span, check_span
from skyfix.errors import InputError
from skyfix.ionosphere.model import CARRIERS_HZ
from skyfix.kernels.arrays import Float64
from skyfix.studies.worlds import FreePair, Sky, World

__all__ = ["DelayErrors", "Region", "Scenario"]

_LONGEST_S = 30 * 86_400.0


@dataclass(frozen=True, kw_only=True)
class Region:
    """Where the transmitter is: a point, or a box from which each trial draws one."""

    lat_deg: Span
    lon_deg: Span

    def __post_init__(self) -> None:
        check_span("lat_deg", self.lat_deg, -90, 90)
        check_span("lon_deg", self.lon_deg, -360, 360)


@dataclass(frozen=True, kw_only=True)
class DelayErrors:
    """What stands in for an estimator in a study of delays alone.

    Each arrival has a Gaussian error of `sigma_s`, which the solver is told. A share of them is
    also late by a draw from `outlier_s`, as if an echo were taken, and a share is missing.
    """

    sigma_s: float = 3e-6
    outlier_share: float = 0.0
    outlier_s: Span = (0.3e-3, 3e-3)
    missing_share: float = 0.0

    def __post_init__(self) -> None:
        as_number("sigma_s", self.sigma_s, minimum=1e-12, maximum=0.1)
        as_number("outlier_share", self.outlier_share, minimum=0, maximum=1)
        check_span("outlier_s", self.outlier_s, -1, 1)
        as_number("missing_share", self.missing_share, minimum=0, maximum=1)


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """Everything that a trial is drawn from. A range of two numbers is drawn from uniformly.

    Attributes:
        receivers: Latitude and longitude by name, the reference first. A `FreePair` has none.
        snr_db: Each link's mean signal power over its noise in the sampled band. AM's carrier
            does not count.
        time: When a recording starts. By default each trial draws a month and an hour.
    """

    channel: World
    receivers: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    transmitter: Region | None = None
    source: Source = field(default_factory=Am)
    impairments: Impairments = field(default_factory=Impairments)
    sample_rate_hz: float = 10_240.0
    duration_s: float = 1.5
    carrier_hz: Span = 7.23e6
    snr_db: Span = (-10.0, 20.0)
    time: datetime | None = None
    delay_errors: DelayErrors = field(default_factory=DelayErrors)

    def __post_init__(self) -> None:
        kinds = {
            "channel": World,
            "source": Transmitter,
            "impairments": Impairments,
            "delay_errors": DelayErrors,
            "transmitter": Region | None,
        }
        for name, kind in kinds.items():
            if not isinstance(getattr(self, name), kind):  # type: ignore[arg-type]
                raise InputError(
                    f"{name}={getattr(self, name)!r} is not one of skyfix's kinds of {name}"
                )
        rate_hz = as_sample_rate(self.sample_rate_hz)
        as_number("duration_s", self.duration_s, minimum=1 / rate_hz, maximum=_LONGEST_S)
        limits_hz = CARRIERS_HZ if isinstance(self.channel, Sky) else (1e3, 1e12)
        check_span("carrier_hz", self.carrier_hz, *limits_hz)
        check_span("snr_db", self.snr_db, -200, 200)
        self.source.check_rate(rate_hz)
        self.impairments.check_rate(rate_hz)
        if self.time is not None:
            as_times("time", self.time)
        if isinstance(self.channel, FreePair):
            if self.receivers or self.transmitter:
                raise InputError("a channel of the kind 'pair' has no receivers or transmitter")
            return
        if self.transmitter is None or not 1 <= len(self.receivers) <= MAX_STATIONS:
            raise InputError(f"a scenario needs a transmitter, and 1 to {MAX_STATIONS} receivers")
        for name, position in self.receivers.items():
            as_positions(f"receivers.{name}", position)

    @property
    def samples(self) -> int:
        return round(self.duration_s * self.sample_rate_hz)

    @property
    def drifts(self) -> bool:
        """Whether a recording is long enough for its modes to be traced more than once."""
        return isinstance(self.channel, Sky) and self.duration_s > HOLD_S

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.receivers) or ("reference", "other")

    @property
    def stations_deg(self) -> Float64:
        """(station, 2); NaN for a free pair."""
        return np.array(list(self.receivers.values()) or np.full((2, 2), np.nan), np.float64)
