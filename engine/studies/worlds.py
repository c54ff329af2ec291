"""The kinds of channel that a scenario can have. Each draws its links' paths for some trials."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skyfix.channel.modes import Mode, paths_of
from skyfix.channel.paths import Paths, new_paths
from skyfix.channel.presets import as_modes
from skyfix.channel.skypath import SkyLinks, first_component, two_components
from skyfix.checks import as_count, as_number
from skyfix.draws import Span, Stream, check_span, normal, uniform, within
from skyfix.geodesy import LIGHT_M_S, path_length_m
from skyfix.ionosphere.calibration import Calibration
from skyfix.ionosphere.iri import FLUXES
from skyfix.ionosphere.model import CARRIERS_HZ, DEFAULT_F107, DEFAULT_KP, Ionosphere, Links
from skyfix.ionosphere.modes import SkyModes, lowest_muf_hz, trace_link
from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.paths import MOST_BINS

__all__ = ["FreePair", "Mirror", "Routes", "Setting", "Sky", "World"]

_PATH_POWERS = np.array([2 / 3, 1 / 3])
_MOST_MODES = 16


class Setting(NamedTuple):
    """What is drawn before the channel. `heard` (trial, link) has the receivers in use, rising."""

    seed: int
    trials: Int64
    stations_deg: Float64
    heard: Int64
    transmitters_deg: Float64
    times: NDArray[np.datetime64]
    carriers_hz: Float64
    rate_hz: float

    @property
    def ends_deg(self) -> tuple[Float64, Float64]:
        """Each link's transmitter and receiver, to broadcast to (trial, link, 2)."""
        every = self.heard.shape[1] == len(self.stations_deg)
        return self.transmitters_deg[
            :, np.newaxis
        ], self.stations_deg if every else self.stations_deg[self.heard]

    def by_link(self, draw: Callable[..., Float64], stream: Stream, *shape: int) -> Float64:
        """Draws (trial, link, *shape) that belong to the receiver, whichever others are in use."""
        every = draw(self.seed, self.trials, stream, len(self.stations_deg), *shape)
        if self.heard.shape[1] == len(self.stations_deg):
            return every
        return every[np.arange(len(self.trials))[:, np.newaxis], self.heard]


@dataclass(frozen=True)
class Routes:
    """First arrivals (trial, link), and paths with a row for each trial and link in turn.

    `told_f107` is the flux that an estimator or solver may know. Only an ionosphere has `links`.
    """

    arrival_s: Float64
    make_paths: Callable[[], Paths]  # a study of delays alone never needs them
    carriers_hz: Float64
    f107: Float64 | None = None
    told_f107: Float64 | None = None
    links: SkyLinks | None = None

    @cached_property
    def paths(self) -> Paths:
        return self.make_paths()


@dataclass(frozen=True, kw_only=True)
class _Fading:
    preset: str | tuple[Mode, ...] | None = None

    def __post_init__(self) -> None:
        if self.preset is not None:
            as_modes(self.preset)

    def _routes(self, setting: Setting, arrival_s: Float64) -> Routes:
        return Routes(arrival_s, lambda: self._paths(setting, arrival_s), setting.carriers_hz)

    def _paths(self, setting: Setting, arrival_s: Float64) -> Paths:
        if self.preset is not None:
            modes = as_modes(self.preset)
            one = paths_of(modes, setting.rate_hz)
            records = one.records.repeat(arrival_s.size, axis=0)
            first_s = min(mode.delay_s for mode in modes)
            records["delay"] += (arrival_s.reshape(-1, 1) - first_s) * setting.rate_hz
            records["level"] = sum(10 ** (mode.power_db / 10) for mode in modes) ** -0.5
            return one._replace(records=records)
        draws = setting.by_link(uniform, Stream.PATHS, 5).reshape(-1, 5)
        records = new_paths(
            setting.rate_hz,
            delay_s=arrival_s.reshape(-1, 1) + within((0.3e-3, 3e-3), draws[:, 0:1]) * (0, 1),
            power=_PATH_POWERS,
            spread_hz=within((0.3, 1.8), draws[:, 1:2]),
            shift_hz=within((-1.0, 1.0), draws[:, 2:3]) + within((-0.5, 0.5), draws[:, 3:5]),
        )
        return Paths(records)


@dataclass(frozen=True, kw_only=True)
class FreePair(_Fading):
    """Two receivers with no geometry, whose first arrivals differ by `tdoa_s`.

    Each link is a `preset`, by name or as modes, or else the HF paper's two random paths.
    """

    kind: Literal["pair"] = "pair"
    tdoa_s: Span = (-6e-3, 6e-3)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_span("tdoa_s", self.tdoa_s, -1, 1)

    def draw(self, setting: Setting) -> Routes:
        draws = uniform(setting.seed, setting.trials, Stream.GEOMETRY, 2)
        arrival_s = (
            within(self.tdoa_s, draws[:, :1]) * setting.heard + draws[:, 1:] / setting.rate_hz
        )
        return self._routes(setting, arrival_s)


@dataclass(frozen=True, kw_only=True)
class Mirror(_Fading):
    """First arrivals take `hops` off a mirror: at a common height, plus each link's scatter.

    No hops is the ground wave. The links fade as `FreePair`'s do.
    """

    kind: Literal["mirror"] = "mirror"
    height_m: Span = (250e3, 350e3)
    scatter_m: float = 5e3
    hops: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_span("height_m", self.height_m, 50e3, 2000e3)
        as_number("scatter_m", self.scatter_m, minimum=0, maximum=100e3)
        as_count("hops", self.hops, maximum=20)

    def heights_m(self, setting: Setting) -> Float64:
        common_m = within(self.height_m, uniform(setting.seed, setting.trials, Stream.HEIGHT, 1))
        return np.abs(common_m + self.scatter_m * setting.by_link(normal, Stream.SCATTER))

    def draw(self, setting: Setting) -> Routes:
        paths_m = path_length_m(*setting.ends_deg, hops=self.hops, height_m=self.heights_m(setting))
        return self._routes(setting, paths_m / LIGHT_M_S)


@dataclass(frozen=True, kw_only=True)
class Sky:
    """Modes from the ionosphere and the ray model. The first settings are `Ionosphere`'s.

    Attributes:
        sporadic_e_chance: The share of trials that have the sporadic E layer.
        f107_error: The most, as a share, by which the flux that a solver is told is off.
        muf_share: Sets the carrier, as a share of the lowest one-hop MUF among the links.
        doppler_spread_hz: Drawn for each link, in place of the model's.
        reduced, within_db, taps: As for `SkyPath`.
    """

    kind: Literal["ionosphere"] = "ionosphere"
    f107: Span = DEFAULT_F107
    kp: Span = DEFAULT_KP
    sporadic_e_hz: Span = 0.0
    coefficients: str = Ionosphere.coefficients  # type: ignore[assignment]
    calibration: Calibration | None = None
    variation: float = Ionosphere.variation
    correlation_m: float = Ionosphere.correlation_m
    twilight: float = Ionosphere.twilight
    wave_height_m: float = Ionosphere.wave_height_m
    wave_length_m: float = Ionosphere.wave_length_m
    wave_period_s: float = Ionosphere.wave_period_s
    sporadic_e_chance: float = 1.0
    f107_error: float = 0.0
    muf_share: Span | None = None
    doppler_spread_hz: Span | None = None
    reduced: bool = False
    within_db: float = 30.0
    taps: int = 16

    def __post_init__(self) -> None:
        check_span("f107", self.f107, FLUXES[0], FLUXES[-1])
        check_span("kp", self.kp, 0, 9)
        check_span("sporadic_e_hz", self.sporadic_e_hz, 1e5 * np.any(self.sporadic_e_hz), 50e6)
        as_number("sporadic_e_chance", self.sporadic_e_chance, minimum=0, maximum=1)
        as_number("f107_error", self.f107_error, minimum=0, maximum=1)
        check_span("muf_share", 1 if self.muf_share is None else self.muf_share, 0.05, 3)
        check_span("doppler_spread_hz", self.doppler_spread_hz or 0, 0, 1000)
        as_number("within_db", self.within_db, minimum=0)
        as_count("taps", self.taps, minimum=1, maximum=MOST_BINS)
        _ = self.ionosphere

    @cached_property
    def ionosphere(self) -> Ionosphere:
        """With the default flux and Kp, and no sporadic E."""
        drawn = ("f107", "kp", "sporadic_e_hz", "name")
        return Ionosphere(
            **{f.name: getattr(self, f.name) for f in fields(Ionosphere) if f.name not in drawn}
        )

    def _carriers_hz(self, setting: Setting, sky: Ionosphere, shares: Float64) -> Float64:
        if self.muf_share is None:
            return setting.carriers_hz[:, np.newaxis]
        ends_deg = setting.transmitters_deg[:, np.newaxis], setting.stations_deg
        time, trial = setting.times[:, np.newaxis], setting.trials[:, np.newaxis]
        mufs_hz = lowest_muf_hz(Links.of(sky, *ends_deg, time, 10e6, setting.seed, trial))
        return np.clip(within(self.muf_share, shares) * mufs_hz[:, np.newaxis], *CARRIERS_HZ)

    def draw(self, setting: Setting) -> Routes:
        draws = uniform(setting.seed, setting.trials, Stream.SPACE_WEATHER, 6).T[..., np.newaxis]
        f107, kp = within(self.f107, draws[0]), within(self.kp, draws[1])
        sporadic_hz = within(self.sporadic_e_hz, draws[2]) * (draws[3] < self.sporadic_e_chance)
        sky = self.ionosphere.driven(f107=f107, kp=kp, sporadic_e_hz=sporadic_hz)
        carriers_hz = self._carriers_hz(setting, sky, draws[4])
        ends_deg = setting.ends_deg

        def trace(later_s: float) -> SkyModes:
            modes = trace_link(
                *ends_deg,
                time=setting.times[:, np.newaxis] + np.timedelta64(round(later_s * 1e6), "us"),
                carrier_hz=carriers_hz,
                ionosphere=sky,
                seed=setting.seed,
                trial=setting.trials[:, np.newaxis],
                max_modes=_MOST_MODES,
                within_db=self.within_db,
                workers=1,
            )
            flat = SkyModes(*(each.reshape(-1, _MOST_MODES) for each in vars(modes).values()))
            return two_components(flat) if self.reduced else flat

        def by_link(values: Float64) -> Float64:
            return np.broadcast_to(values, setting.heard.shape).reshape(-1, 1)

        spread_hz = None
        if self.doppler_spread_hz is not None:
            spread_hz = by_link(
                within(self.doppler_spread_hz, setting.by_link(uniform, Stream.PATHS))
            )
        links = SkyLinks(
            trace=trace,
            first=trace(0.0),
            range_m=by_link(path_length_m(*ends_deg)),
            carrier_hz=by_link(carriers_hz),
            kp=by_link(kp),
            taps=self.taps,
            spread_hz=spread_hz,
        )
        first = (
            np.zeros_like(links.first.code[:, :1]) if self.reduced else first_component(links.first)
        )
        arrival_s = np.take_along_axis(links.first.delay_s, first, axis=1).reshape(
            setting.heard.shape
        )
        told = np.clip(f107 * (1 + self.f107_error * (2 * draws[5] - 1)), FLUXES[0], FLUXES[-1])
        return Routes(
            arrival_s,
            lambda: links.held(setting.rate_hz),
            carriers_hz[:, 0],
            f107[:, 0],
            told[:, 0],
            links,
        )


World = FreePair | Mirror | Sky
