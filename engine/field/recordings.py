"""From a set of KiwiSDR recordings to a fix."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from skyfix.checks import MAX_STATIONS, as_stations
from skyfix.errors import InputError, NoFixError
from skyfix.field.clocks import Clock, fit_clock, on_grid
from skyfix.field.signals import measure_delays, solve_delays, station_pairs
from skyfix.io.kiwi import Recording, find_position, read_kiwi
from skyfix.kernels.arrays import Float64
from skyfix.solvers import Fixes, LinkMode, Status
from skyfix.solvers.batch import DEFAULT_SOLVER, Solver, as_solver
from skyfix.tdoa.estimators import DEFAULT_ESTIMATOR, Method

__all__ = ["Location", "PairDelay", "Receiver", "locate_recordings"]

_GROUND_WAVE_BELOW_HZ = 500e3
_SHORTEST_S, _LONGEST_S = 0.5, 600.0

Position = tuple[float, float]


@dataclass(frozen=True)
class Receiver:
    """A receiver's part in a fix. `left_out` says why it has none, or is None."""

    name: str
    lat_deg: float
    lon_deg: float
    sample_rate_hz: float
    left_out: str | None


@dataclass(frozen=True)
class PairDelay:
    """Arrival at the station minus arrival at the reference; NaN if they share no signal."""

    station: str
    reference: str
    tdoa_s: float
    sigma_s: float


@dataclass(frozen=True)
class Location:
    """A fix from recordings. `fixes` has one row, whose stations are the receivers."""

    fixes: Fixes
    receivers: tuple[Receiver, ...]
    delays: tuple[PairDelay, ...]
    duration_s: float


def _read_all(paths: Sequence[str | PathLike[str]]) -> list[Recording]:
    if isinstance(paths, str | PathLike) or len(paths) > MAX_STATIONS:
        raise InputError(f"paths must be a list of at most {MAX_STATIONS} recordings")
    recordings = [read_kiwi(Path(path)) for path in paths]
    if len(recordings) < 3:
        raise InputError(f"a fix needs recordings from at least 3 receivers, not {len(recordings)}")
    name, count = Counter(recording.station for recording in recordings).most_common(1)[0]
    if count > 1:
        twins = ", ".join(str(each.path) for each in recordings if each.station == name)
        raise InputError(f"{twins} are all from the station {name}; give one recording for each")
    return recordings


def _centre_hz(recordings: list[Recording]) -> float | None:
    tuned = {each.centre_hz: each.path for each in recordings if each.centre_hz is not None}
    if len(tuned) > 1:
        listed = ", ".join(f"{path} at {hz:.0f} Hz" for hz, path in tuned.items())
        raise InputError(f"the recordings are tuned to different frequencies: {listed}")
    return next(iter(tuned), None)


def _fit_clocks(recordings: list[Recording]) -> dict[str, Clock]:
    stamps_s = np.concatenate([recording.stamps_s[-8:] for recording in recordings])
    known_s = np.sort(stamps_s[np.isfinite(stamps_s)])
    near_s = float(known_s[len(known_s) // 2]) if len(known_s) else 0.0
    clocks = {recording.station: fit_clock(recording, near_s) for recording in recordings}
    return {name: clock for name, clock in clocks.items() if clock}


def _shared_span_s(clocks: Mapping[str, Clock]) -> tuple[float, float]:
    """The first span in which three or more receivers were recording."""
    spans_s = np.array([clock.times_s.ravel()[[0, -1]] for clock in clocks.values()]).reshape(-1, 2)
    edges_s = np.unique(spans_s)
    middles_s = (edges_s[:-1, np.newaxis] + edges_s[1:, np.newaxis]) / 2
    counts = np.sum((spans_s[:, 0] < middles_s) & (middles_s < spans_s[:, 1]), axis=1)
    enough = np.append(counts >= 3, False)
    if not enough.any():
        return 0.0, 0.0
    first = int(np.argmax(enough))
    return edges_s[first], min(
        edges_s[first + np.argmin(enough[first:])], edges_s[first] + _LONGEST_S
    )


def _require_three(names: Sequence[str], left_out: Mapping[str, str]) -> None:
    if len(names) - len(left_out) < 3:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in left_out.items())
        raise NoFixError(f"no fix: fewer than 3 receivers are usable ({reasons})")


def _time_grid(
    names: Sequence[str], clocks: Mapping[str, Clock]
) -> tuple[Float64, float, dict[str, str]]:
    """The true times to compare, their rate, and why some receivers have no samples there."""
    left_out = {name: "no usable GNSS time stamps" for name in names if name not in clocks}
    _require_three(names, left_out)
    begin_s, end_s = _shared_span_s(clocks)
    if end_s - begin_s < _SHORTEST_S:
        spans = ", ".join(
            f"{name} {clock.times_s[0, 0]:.1f} to {clock.times_s[-1, 1]:.1f}"
            for name, clock in clocks.items()
        )
        raise NoFixError(
            f"no fix: no 3 recordings overlap by {_SHORTEST_S} s (GPS seconds of the week: {spans})"
        )
    for name, clock in clocks.items():
        if min(clock.times_s[-1, 1], end_s) - max(clock.times_s[0, 0], begin_s) < _SHORTEST_S:
            left_out[name] = "not recording when the others were"
    rate_hz = min(clock.rate_hz for name, clock in clocks.items() if name not in left_out)
    return begin_s + np.arange(int((end_s - begin_s) * rate_hz)) / rate_hz, rate_hz, left_out


def locate_recordings(
    paths: Sequence[str | PathLike[str]],
    *,
    stations: Mapping[str, Position] | None = None,
    estimator: Method = DEFAULT_ESTIMATOR,
    solver: str | Solver | None = None,
) -> Location:
    """Locate the transmitter that three or more KiwiSDR receivers recorded at once.

    Args:
        paths: One recording from each receiver.
        stations: Latitude and longitude by station name, in any letter case. These take the place
            of the receivers' position files.
        estimator: As `method` in `estimate_tdoa`.
        solver: As `method` in `solve`; by default ground wave below 500 kHz, and skywave above.

    Raises:
        NoFixError: The recordings do not support a position.
    """
    recordings = _read_all(paths)
    names, centre_hz = [recording.station for recording in recordings], _centre_hz(recordings)
    if solver is None:
        if centre_hz is None:
            raise InputError(
                f"{recordings[0].path}: the name does not give the frequency, so choose a solver: "
                f"ground-wave below 500 kHz, else {DEFAULT_SOLVER}"
            )
        solver = "ground-wave" if centre_hz < _GROUND_WAVE_BELOW_HZ else DEFAULT_SOLVER
    method = as_solver(solver, "solver")
    listed = {name.casefold(): position for name, position in (stations or {}).items()}
    positions = as_stations(
        [listed.get(each.station.casefold()) or find_position(each) for each in recordings]
    )
    clocks = _fit_clocks(recordings)
    times_s, rate_hz, left_out = _time_grid(names, clocks)
    _require_three(names, left_out)

    timed = [index for index, name in enumerate(names) if name not in left_out]
    iq = np.stack([on_grid(recordings[i], clocks[names[i]], times_s, rate_hz) for i in timed])
    delays = measure_delays(
        iq, positions[timed], station_pairs(len(timed)), sample_rate_hz=rate_hz, estimator=estimator
    )
    pairs = np.array(timed)[station_pairs(len(timed))]
    for index in set(timed) - set(pairs[np.isfinite(delays.delay_s[0])].flat):
        left_out[names[index]] = "no signal in common with the others"
    _require_three(names, left_out)

    fixes = solve_delays(delays, pairs, positions, method, workers=1)
    if np.isnan(fixes.lat_deg[0]):
        raise NoFixError(f"no fix: {Status(fixes.status[0]).reason}")
    for index in np.flatnonzero(fixes.modes[0] == LinkMode.OUTLIER).tolist():
        left_out[names[index]] = "its delay fits no mode from where the others put the transmitter"
    return Location(
        fixes=fixes,
        receivers=tuple(
            Receiver(
                name=name,
                lat_deg=float(positions[index, 0]),
                lon_deg=float(positions[index, 1]),
                sample_rate_hz=clocks[name].rate_hz if name in clocks else np.nan,
                left_out=left_out.get(name),
            )
            for index, name in enumerate(names)
        ),
        delays=tuple(
            PairDelay(names[b], names[a], float(delay_s), float(sigma_s))
            for (a, b), delay_s, sigma_s in zip(
                pairs, delays.delay_s[0], delays.sigma_s[0], strict=True
            )
        ),
        duration_s=len(times_s) / rate_hz,
    )
