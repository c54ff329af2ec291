"""Trials of a scenario: the truth that is drawn, and what the receivers hear."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skyfix.channel.paths import Keys, passed
from skyfix.channel.signals import Signal, read
from skyfix.channel.transmitter import Takes
from skyfix.checks import as_count, as_seed, as_times
from skyfix.draws import Stream, uniform, within
from skyfix.errors import InputError
from skyfix.kernels.arrays import Complex64, Float64, Int64
from skyfix.parallel import rows_per_chunk, run_chunks
from skyfix.studies.scenario import Scenario
from skyfix.studies.scenario_files import AnyScenario, load_scenario
from skyfix.studies.worlds import Routes, Setting

__all__ = ["Trials", "Truth", "draw_setting", "draw_trials", "simulate"]

_MID_MONTHS = np.arange("2025-01", "2026-01", dtype="datetime64[M]") + np.timedelta64(14, "D")
_MOST_SAMPLES = 2**31


@dataclass(frozen=True)
class Truth:
    """What the simulator knows, and no estimator may. Every array's first axis is the trial.

    Attributes:
        transmitter_deg: (trial, 2); NaN for a free pair.
        f107: NaN without an ionosphere.
        arrival_s: (trial, link): when the first dominant mode arrives; NaN if there is no mode.
        path_delay_s, path_power, path_width_s, path_shift_hz, path_spread_hz: (trial, link, path):
            each path's mean delay, share of the power, RMS width and Doppler; NaN in the padding.
        offset_hz, clock_error_ppm, clock_offset_s: (trial, link): the receivers' faults.
    """

    trial: Int64
    time: NDArray[np.datetime64]
    transmitter_deg: Float64
    carrier_hz: Float64
    snr_db: Float64
    f107: Float64
    arrival_s: Float64
    path_delay_s: Float64
    path_power: Float64
    path_width_s: Float64
    path_shift_hz: Float64
    path_spread_hz: Float64
    offset_hz: Float64
    clock_error_ppm: Float64
    clock_offset_s: Float64

    @property
    def tdoa_s(self) -> Float64:
        """Each later link's first arrival minus the reference's."""
        return self.arrival_s[:, 1:] - self.arrival_s[:, :1]


@dataclass(frozen=True)
class Trials:
    """Some trials of a scenario, drawn but not yet turned into samples."""

    scenario: Scenario
    setting: Setting
    routes: Routes
    snr_db: Float64

    @property
    def keys(self) -> Keys:
        return Keys.of(
            self.setting.seed, self.setting.trials, Stream.FIRST_LINK + self.setting.heard
        )

    def signal(self) -> Signal:
        """What is heard, with a row for each trial and link in turn."""
        scenario, keys, rate_hz = self.scenario, self.keys, self.setting.rate_hz
        source = scenario.source.signal(Takes(keys.seed, self.setting.trials), rate_hz)
        if scenario.drifts and self.routes.links:
            faded = self.routes.links.drifting(source, keys, rate_hz, scenario.source.sent(rate_hz))
        else:
            faded = passed(source, self.routes.paths, keys, scenario.source.sent(rate_hz))
        snr_db = self.snr_db.repeat(self.setting.heard.shape[1])
        powers = np.full(len(snr_db), scenario.source.power)
        return scenario.impairments.applied(faded, keys, rate_hz, powers, snr_db)

    def iq(self) -> Complex64:
        """The scenario's samples, (trial, link, time)."""
        return read(self.signal(), 0, self.scenario.samples).reshape(*self.setting.heard.shape, -1)

    def truth(self) -> Truth:
        setting, rate_hz, shape = self.setting, self.setting.rate_hz, self.setting.heard.shape
        records, bins, _ = self.routes.paths
        # Moments of each path's delay bins, from running sums over the table.
        sums = np.zeros((3, len(bins) + 1))
        sums[:, 1:] = np.cumsum(bins[:, 1] ** 2 * bins[:, 0] ** np.arange(3)[:, np.newaxis], axis=1)
        _, mean, square = (
            sums[:, records["first_bin"] + records["bins"]] - sums[:, records["first_bin"]]
        )
        power = records["level"] ** 2 * (records["scatter"] ** 2 + np.abs(records["steady"]) ** 2)
        columns = (
            (records["delay"] + records["scale"] * mean) / rate_hz,
            power,
            records["scale"] * np.sqrt(np.maximum(square - mean**2, 0)) / rate_hz,
            records["shift"] * rate_hz,
            records["spread"] * rate_hz,
        )
        f107 = np.full(shape[0], np.nan) if self.routes.f107 is None else self.routes.f107
        return Truth(
            setting.trials,
            setting.times,
            setting.transmitters_deg,
            self.routes.carriers_hz,
            self.snr_db,
            f107,
            self.routes.arrival_s,
            *(np.where(power > 0, each, np.nan).reshape(*shape, -1) for each in columns),
            *(each.reshape(shape) for each in self.scenario.impairments.faults(self.keys)),
        )


def draw_setting(
    scenario: Scenario,
    seed: int,
    trials: Int64,
    heard: Int64 | None = None,
    transmitters_deg: Float64 | None = None,
) -> Setting:
    """Draw places, times and carriers. By default every receiver is in use."""
    stations_deg, region = scenario.stations_deg, scenario.transmitter
    if heard is None:
        heard = np.arange(len(stations_deg))[np.newaxis].repeat(len(trials), axis=0)
    if transmitters_deg is None:
        spans = (region.lat_deg, region.lon_deg) if region else (np.nan, np.nan)
        draws = uniform(seed, trials, Stream.GEOMETRY, 2).T
        transmitters_deg = np.column_stack(list(map(within, spans, draws)))
    month, hour, carrier = uniform(seed, trials, Stream.CONDITIONS, 3).T
    times = _MID_MONTHS[(12 * month).astype(int)] + (86_400 * hour).astype("timedelta64[s]")
    if scenario.time is not None:
        times = as_times("time", scenario.time).repeat(len(trials))
    carriers_hz = within(scenario.carrier_hz, carrier)
    return Setting(
        seed,
        trials,
        stations_deg,
        heard,
        transmitters_deg,
        times.astype("datetime64[us]"),
        carriers_hz,
        scenario.sample_rate_hz,
    )


def draw_trials(scenario: Scenario, setting: Setting, snr_db: Float64 | None = None) -> Trials:
    """Draw the channel and, unless it is given for each trial, the SNR."""
    if snr_db is None:
        snr_db = within(scenario.snr_db, uniform(setting.seed, setting.trials, Stream.SNR))
    return Trials(scenario, setting, scenario.channel.draw(setting), snr_db)


def simulate(
    scenario: AnyScenario,
    *,
    seed: int,
    count: int = 1,
    first_trial: int = 0,
    workers: int | None = None,
) -> tuple[Complex64, Truth]:
    """Draw trials of a scenario: what each receiver hears, (trial, station, time), and the truth.

    `scenario` is a built-in name, a TOML file or a `Scenario`. A trial depends only on the seed and
    its number, never on `workers`.
    """
    scenario, seed = load_scenario(scenario), as_seed(seed)
    shape = len(scenario.names), scenario.samples
    trials = np.arange(as_count("count", count, minimum=1, maximum=2**31))
    if count * shape[0] * shape[1] > _MOST_SAMPLES:
        raise InputError(
            f"count={count} would take over 16 GB; draw the trials in parts, with first_trial"
        )
    trials += as_count("first_trial", first_trial, maximum=2**62)
    iq = np.empty((count, *shape), np.complex64)

    def work(rows: slice) -> None:
        iq[rows] = draw_trials(scenario, draw_setting(scenario, seed, trials[rows])).iq()

    run_chunks(work, count, chunk=4 * rows_per_chunk(shape[0] * shape[1]), workers=workers)
    return iq, draw_trials(scenario, draw_setting(scenario, seed, trials)).truth()
