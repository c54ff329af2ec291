"""The ITS channel of a real path, the HF paper's (2) to (5), from the modes that rays give it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from skyfix.channel.modes import GammaProfile, Mode
from skyfix.channel.paths import Keys, Paths, gamma_bins, new_paths, passed
from skyfix.channel.signals import Signal, joined
from skyfix.checks import as_count, as_number, as_times
from skyfix.errors import InputError
from skyfix.geodesy import LIGHT_M_S, path_length_m
from skyfix.ionosphere.model import Ionosphere, Links, unrest
from skyfix.ionosphere.modes import SkyModes, muf_hz, trace_link
from skyfix.kernels.arrays import Float64, Int64, Records
from skyfix.kernels.earth import MEAN_RADIUS_M
from skyfix.kernels.paths import MOST_BINS, TILE, Sent
from skyfix.kernels.sky_modes import KINDS

__all__ = ["HOLD_S", "SkyLinks", "SkyPath", "first_component", "two_components"]

HOLD_S = 2.0
"""Modes are traced about this often."""

_SHAPE = 2.0
# By layer: E, F1, F2 and sporadic E. The roughness is an RMS height, and the churn an RMS speed.
_HEIGHTS_M = np.array([110e3, 200e3, 300e3, 105e3])
_ROUGHNESS_M = np.array([4e3, 12e3, 12e3, 2e3])
_CHURN_M_S = np.array([5.0, 10.0, 10.0, 5.0])

_DOMINANT_DB = 10.0  # a first component is at most this far below the strongest mode
_APART_S = 150e-6  # modes nearer than this, such as a ray's two waves, are one component
_LARGEST_DRIFT = 2e-5
_DOPPLER_SLACK_HZ = 0.5
_USUAL_LOSS_DB = 10.0  # beyond free space, where there is no mode to take a level from


def _taken(modes: SkyModes, index: Int64) -> SkyModes:
    return SkyModes(*(np.take_along_axis(each, index, axis=-1) for each in vars(modes).values()))


def first_component(modes: SkyModes) -> Int64:
    """The index, on a last axis of one, of the earliest mode within 10 dB of the strongest."""
    least_db = modes.power_db.max(axis=-1, keepdims=True) - _DOMINANT_DB
    return np.argmax(modes.power_db >= least_db, axis=-1, keepdims=True)


def two_components(modes: SkyModes) -> SkyModes:
    """The HF paper's reduction (5.1): the first dominant mode and the strongest one behind it.

    Each takes in the power of the modes that arrive with it.
    """
    first = first_component(modes)
    behind_s = modes.delay_s - np.take_along_axis(modes.delay_s, first, axis=-1)
    later = behind_s > _APART_S
    second = np.argmax(np.where(later, modes.power_db, -np.inf), axis=-1, keepdims=True)
    kept = _taken(modes, np.concatenate((first, second), axis=-1))
    with_second = later & (np.abs(modes.delay_s - kept.delay_s[..., 1:]) <= _APART_S)
    shares = np.stack((np.abs(behind_s) <= _APART_S, with_second), axis=-2)
    powers = np.sum(shares * 10 ** (modes.power_db[..., np.newaxis, :] / 10), axis=-1)
    with np.errstate(divide="ignore"):
        return replace(
            kept,
            code=kept.code * (powers > 0),
            power_db=10 * np.log10(powers),
            delay_s=np.where(powers > 0, kept.delay_s, np.nan),
        )


@dataclass(frozen=True, kw_only=True)
class SkyLinks:
    """Links whose modes can be traced at any time, as a channel. Arrays are (link, 1).

    `trace` takes seconds from the start, and gives modes with the axes (link, mode).
    """

    trace: Callable[[float], SkyModes]
    first: SkyModes
    range_m: Float64
    carrier_hz: Float64
    kp: Float64
    taps: int
    spread_hz: Float64 | None = None  # takes the place of the model's

    def scatter(self, modes: SkyModes) -> tuple[Float64, Float64]:
        """Each mode's RMS width in seconds and its Doppler spread, neither of which changes."""
        layer, hops = modes.code % KINDS // 4, np.maximum(modes.hops, 1)
        angle = self.range_m / (2 * MEAN_RADIUS_M * hops)
        radius_m = MEAN_RADIUS_M + _HEIGHTS_M[layer]
        up_m, across_m = radius_m - MEAN_RADIUS_M * np.cos(angle), MEAN_RADIUS_M * np.sin(angle)
        # A metre of height adds twice the cosine of the incidence to each hop's path.
        gain = 2 * up_m / np.hypot(up_m, across_m) * np.sqrt(hops) * unrest(self.kp) / LIGHT_M_S
        own_hz = 2 * gain * _CHURN_M_S[layer] * self.carrier_hz
        return gain * _ROUGHNESS_M[
            layer
        ], own_hz if self.spread_hz is None else self.spread_hz + 0 * own_hz

    def powers(self, modes: SkyModes) -> Float64:
        """Each mode's share of its link's whole power at the start."""
        total = np.sum(10 ** (self.first.power_db / 10), axis=-1, keepdims=True)
        spreading = (4 * np.pi * (self.range_m + _HEIGHTS_M[2]) * self.carrier_hz / LIGHT_M_S) ** -2
        usual = spreading * 10 ** (-_USUAL_LOSS_DB / 10)
        return 10 ** (modes.power_db / 10) / np.where(total > 0, total, usual)

    def _records(self, modes: SkyModes, rate_hz: float, skip_s: ArrayLike) -> Records:
        width_s, spread_hz = self.scatter(modes)
        exists = modes.code > 0
        records = new_paths(
            rate_hz,  # the profile's mean lies at the ray's delay
            delay_s=np.where(
                exists, modes.delay_s - np.asarray(skip_s) - width_s * math.sqrt(_SHAPE), 0
            ),
            power=1.0,
            spread_hz=spread_hz,
            shift_hz=np.where(exists, modes.doppler_hz, 0),
        )
        records["level"], records["name"] = np.sqrt(self.powers(modes)), modes.code
        records["phase"] = np.where(exists, -modes.phase_path_m * self.carrier_hz / LIGHT_M_S, 0)
        records["scale"], records["bins"] = width_s / math.sqrt(_SHAPE) * rate_hz, self.taps
        return records

    def held(self, rate_hz: float) -> Paths:
        """The paths at the start, for a signal too short for them to drift."""
        records = self._records(self.first, rate_hz, 0.0)
        records["phase"] %= 1
        return Paths(records, gamma_bins(_SHAPE, self.taps))

    def drifting(
        self, source: Signal, keys: Keys, rate_hz: float, sent: Sent, skip_s: ArrayLike = 0.0
    ) -> Signal:
        """The source through paths that follow the ionosphere, `skip_s` early."""
        size = TILE * max(round(HOLD_S * rate_hz / TILE), 1)

        @lru_cache(maxsize=4)
        def knot(index: int) -> Records:
            return self._records(self.trace(index * size / rate_hz), rate_hz, skip_s)

        @lru_cache(maxsize=2)
        def part(index: int) -> Signal:
            records = _between(knot(index), knot(index + 1), size, rate_hz)
            return passed(
                source, Paths(records, gamma_bins(_SHAPE, self.taps), index * size), keys, sent
            )

        return joined(part, size)


def _between(before: Records, after: Records, size: int, rate_hz: float) -> Records:
    """Paths that go from one set to another in `size` samples, with no step in delay or phase.

    A mode that ends, begins or jumps, as when a layer forms, fades out or in instead.
    """
    same = before["name"][..., np.newaxis] == after["name"][:, np.newaxis]
    partner = np.argmax(same, axis=-1)
    next_ = np.take_along_axis(after, partner, axis=-1)
    shift, drift = ((next_[name] - before[name]) / size for name in ("phase", "delay"))
    slack = np.abs(next_["shift"] - before["shift"]) + _DOPPLER_SLACK_HZ / rate_hz
    smooth = (np.abs(shift - before["shift"]) <= slack) & (np.abs(drift) <= _LARGEST_DRIFT)
    goes_on = same.any(axis=-1) & smooth
    old, new = before.copy(), after.copy()
    old["growth"] = (goes_on * next_["level"] - before["level"]) / size
    old["shift"], old["drift"] = np.where(goes_on, shift, before["shift"]), goes_on * drift
    begins = ~np.any(same & goes_on[..., np.newaxis], axis=1)
    new["growth"], new["level"] = begins * after["level"] / size, 0.0
    new["phase"] -= after["shift"] * size
    records = np.concatenate((old, new), axis=1)
    records["phase"] %= 1
    return records


@dataclass(frozen=True, kw_only=True, eq=False)
class SkyPath:
    """A real path, as a channel. It goes wherever a preset does.

    At the start its modes' powers sum to 1 and its first arrives with no delay. With no mode, it
    passes nothing.

    Attributes:
        from_deg, to_deg, time, carrier_hz, ionosphere: One link, as for `trace_link`.
        reduced: Keep only the HF paper's two components, instead of every mode.
        within_db: Modes this far below the strongest are dropped.
        taps: Delay bins, which fade independently, in each mode's Gamma profile.
    """

    from_deg: tuple[float, float]
    to_deg: tuple[float, float]
    time: object
    carrier_hz: float
    ionosphere: Ionosphere | None = None
    reduced: bool = False
    within_db: float = 30.0
    taps: int = 16

    def __post_init__(self) -> None:
        if self._link().records.shape:
            raise InputError("a SkyPath is one link: two places, one time and one carrier")
        as_number("within_db", self.within_db, minimum=0)
        as_count("taps", self.taps, minimum=1, maximum=MOST_BINS)

    def _link(self) -> Links:
        return Links.of(
            self.ionosphere, self.from_deg, self.to_deg, self.time, self.carrier_hz, None, 0
        )

    def links(self, seed: int | None, trials: ArrayLike) -> SkyLinks:
        """The path under each of these trials' ionospheres."""
        start, sky = as_times("time", self.time), self.ionosphere or Ionosphere()

        def trace(later_s: float) -> SkyModes:
            modes = trace_link(
                self.from_deg,
                self.to_deg,
                time=start + np.timedelta64(round(later_s * 1e6), "us"),
                carrier_hz=self.carrier_hz,
                ionosphere=sky,
                seed=seed,
                trial=trials,
                within_db=self.within_db,
                workers=1,
            )
            return two_components(modes) if self.reduced else modes

        return SkyLinks(
            trace=trace,
            first=trace(0.0),
            range_m=path_length_m(self.from_deg, self.to_deg),
            carrier_hz=np.asarray(self.carrier_hz),
            kp=np.asarray(sky.kp),
            taps=self.taps,
        )

    def muf_hz(self, *, seed: int | None = None, trial: int = 0) -> float:
        """The path's maximum usable frequency at the start."""
        where = {"time": self.time, "ionosphere": self.ionosphere, "seed": seed, "trial": trial}
        return float(muf_hz(self.from_deg, self.to_deg, **where))  # type: ignore[arg-type]

    def modes(self, *, seed: int | None = None, trial: int = 0) -> list[Mode]:
        """The modes at the start, with their whole delays. No seed gives the monthly median's."""
        links = self.links(seed, trial)
        modes = links.first
        columns = modes.delay_s, links.powers(modes), modes.doppler_hz, *links.scatter(modes)
        return [
            Mode(
                delay_s=delay_s - width_s * math.sqrt(_SHAPE),
                power_db=10 * math.log10(power),
                doppler_shift_hz=shift_hz,
                doppler_spread_hz=spread_hz,
                profile=GammaProfile(
                    shape=_SHAPE, scale_s=width_s / math.sqrt(_SHAPE), taps=self.taps
                ),
            )
            for delay_s, power, shift_hz, width_s, spread_hz in np.transpose(columns)[
                modes.code > 0
            ].tolist()
        ]
