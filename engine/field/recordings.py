"""From a set of recordings to a fix."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skyfix.checks import MAX_STATIONS, as_number, as_stations
from skyfix.errors import InputError, NoFixError
from skyfix.field.alignment import Aligned, align, require_three
from skyfix.field.combining import pooled_delays, pooled_fix
from skyfix.field.location import Location, PairDelay, Receiver, Segments
from skyfix.field.offsets import MAX_OFFSET_HZ
from skyfix.field.peaks import (
    chosen_delays,
    delay_batch,
    median_of,
    station_echoes_s,
    without_misfits,
)
from skyfix.field.segments import Measured, Survey
from skyfix.geodesy import LIGHT_M_S
from skyfix.io.kiwi import find_position
from skyfix.io.opening import open_recording
from skyfix.io.recordings import Recording
from skyfix.io.stations import Station
from skyfix.ionosphere import Ionosphere
from skyfix.ionosphere.model import CARRIERS_HZ
from skyfix.kernels.arrays import Float64
from skyfix.solvers import Arrivals, Fixes, LinkMode, Status
from skyfix.solvers.arrivals import Hints
from skyfix.solvers.batch import DEFAULT_SOLVER, Solver, as_solver, solve_batch
from skyfix.tdoa.delays import Delays
from skyfix.tdoa.estimators import DEFAULT_ESTIMATOR, Method, as_estimator

__all__ = ["locate_recordings", "open_all"]

_GROUND_WAVE_BELOW_HZ = 500e3
_WINDOW_S = 600.0
_UNHEARD = "no signal in common with the others: is its time or frequency wrong?"
_UNTIMED = (
    "give its start in a start column of the station table (--stations), "
    "or record with kiwirecorder.py -m iq --kiwi-wav"
)
_MISFIT = (
    "its delay fits no mode from where the others put the transmitter: "
    "is its clock or position wrong?"
)

Paths = Sequence[str | PathLike[str]]
Progress = Callable[[int, int], None]
Told = Ionosphere | Callable[..., Ionosphere] | None


def open_all(
    paths: Paths, stations: Mapping[str, Station | tuple[float, float]], remedy: str = _UNTIMED
) -> list[Recording]:
    """Three or more timed recordings, each from another station. `remedy` is for untimed ones."""
    if isinstance(paths, str | PathLike) or len(paths) > MAX_STATIONS:
        raise InputError(f"paths must be a list of at most {MAX_STATIONS} recordings")
    rows = {
        name: each if isinstance(each, Station) else Station(position_deg=each)
        for name, each in stations.items()
    }
    files = [Path(path) for path in paths]
    # A wildcard takes in both files of a SigMF pair.
    recordings = [
        open_recording(path, rows)
        for path in files
        if path.suffix != ".sigmf-data" or path.with_suffix(".sigmf-meta") not in files
    ]
    if len(recordings) < 3:
        raise InputError(f"a fix needs recordings from at least 3 receivers, not {len(recordings)}")
    name, count = Counter(recording.station for recording in recordings).most_common(1)[0]
    if count > 1:
        twins = ", ".join(str(each.path) for each in recordings if each.station == name)
        raise InputError(f"{twins} are all from the station {name}; give one recording for each")
    for each in recordings:
        if each.kind != "KiwiSDR" and np.isnan(each.stamps_s).all():
            raise InputError(f"{each.path} has no time stamps; {remedy}")
    return recordings


def _methods(
    recordings: list[Recording], estimator: Method | None, solver: str | Solver | None
) -> tuple[Method, Solver]:
    """Those that were asked for, or the defaults for the recordings' frequency."""
    if solver is None:
        tuned_hz = next((each.centre_hz for each in recordings if each.centre_hz), None)
        if tuned_hz is None:
            raise InputError(
                f"{recordings[0].path}: neither the file nor the station table gives the "
                f"frequency, so choose a solver: ground-wave below 500 kHz, else {DEFAULT_SOLVER}"
            )
        solver = "ground-wave" if tuned_hz < _GROUND_WAVE_BELOW_HZ else DEFAULT_SOLVER
    estimator = estimator or ("first-arrival" if solver == "ground-wave" else DEFAULT_ESTIMATOR)
    as_estimator(estimator, "estimator")
    return estimator, as_solver(solver, "solver")


def _as_biases(biases_s: Mapping[str, float], names: list[str]) -> dict[str, float]:
    late_s = {
        name.casefold(): as_number(f"the bias of {name}", each) for name, each in biases_s.items()
    }
    if late_s and not late_s.keys() & set(map(str.casefold, names)):
        raise InputError(f"the biases name none of these receivers: {', '.join(names)}")
    return late_s


def _hints(aligned: Aligned, times_s: Float64, echo_s: Float64, ionosphere: Told) -> Hints:
    rows, stations = echo_s.shape
    hints = Hints.of(rows, stations)
    if aligned.week is not None and CARRIERS_HZ[0] <= (aligned.carrier_hz or 0) <= CARRIERS_HZ[1]:
        times = np.array([aligned.time_of(each) for each in times_s])
        sky = ionosphere(times[0]) if callable(ionosphere) else ionosphere
        hints = Hints.of(rows, stations, times, aligned.carrier_hz, sky)
    return hints._replace(echo_m=echo_s * LIGHT_M_S)


class _Solved(NamedTuple):
    """The fix; the delays and arrivals of its most central window; and each segment's own."""

    fixes: Fixes
    delays: Delays
    arrivals: Arrivals
    segments: Segments


def _solve(
    found: Measured,
    aligned: Aligned,
    positions: Float64,
    solver: Solver,
    ionosphere: Told,
    workers: int | None,
) -> _Solved:
    """Pool the segments of each window, solve the windows, and pool their fixes."""
    (starts_s, length_s, pairs, delays, _), count = found, len(positions)
    _, window = np.unique((starts_s - starts_s[0]) // _WINDOW_S, return_inverse=True)
    pooled = Delays.joined(
        [pooled_delays(delays.rows(window == each)) for each in range(window.max() + 1)]
    )
    middles_s, echo_s = starts_s + length_s / 2, station_echoes_s(pooled, pairs, count)
    hints = _hints(
        aligned, np.bincount(window, middles_s) / np.bincount(window), echo_s, ionosphere
    )
    pooled = chosen_delays(pooled, pairs, positions, solver)
    batch = delay_batch(pooled, pairs, count, solver, hints)
    central, fixes = pooled_fix(without_misfits(batch, positions, solver, workers))
    if np.isnan(fixes.lat_deg[0]):
        raise NoFixError(f"no fix: {Status(fixes.status[0]).reason}")

    delays = chosen_delays(delays, pairs, positions, solver)
    misfit = np.any(fixes.modes[0, pairs] == LinkMode.OUTLIER, axis=1)
    kept = replace(delays, delay_s=np.where(misfit, np.nan, delays.delay_s))
    singly = delay_batch(
        kept, pairs, count, solver, _hints(aligned, middles_s, echo_s[window], ionosphere)
    )
    each_fix = solve_batch(positions, singly, solver, workers)
    pooled_s = batch.closed(slice(None))[0] / LIGHT_M_S
    return _Solved(
        fixes,
        pooled.rows(central),
        batch.arrivals(positions, slice(central, central + 1)),
        Segments(starts_s, length_s, pairs, delays, each_fix, window, pooled_s),
    )


def locate_recordings(
    paths: Paths,
    *,
    stations: Mapping[str, Station | tuple[float, float]] | None = None,
    estimator: Method | None = None,
    solver: str | Solver | None = None,
    band_hz: tuple[float, float] | None = None,
    segment_s: float | None = None,
    max_segments: int = 240,
    max_offset_hz: float = MAX_OFFSET_HZ,
    biases_s: Mapping[str, float] | None = None,
    ionosphere: Told = None,
    workers: int | None = None,
    progress: Progress = lambda done, total: None,
) -> Location:
    """Locate the transmitter that three or more receivers recorded at once.

    Args:
        paths: One recording from each: KiwiSDR, SigMF, stereo I/Q WAV or .npy.
        stations: By name in any letter case, positions or the rows of `read_station_table`. These
            take the place of what the files say.
        estimator, solver: As `method` in `estimate_tdoa` and in `solve`. Below 500 kHz the
            defaults are first-arrival and ground-wave.
        band_hz: The signal's edges, in true frequency or about the shared band's middle.
        segment_s: By default about 5 s, or up to a minute if the signal is weak.
        max_segments: Of a longer recording, so many are used, evenly spread.
        max_offset_hz: How far the receivers' tuning may differ.
        biases_s: By name, how much too late each receiver hears.
        ionosphere: For skywave's priors; or a function that gives one for the recordings' time.
        workers: Threads; None uses every core. The result does not depend on it.
        progress: Takes how many more segments are done, and of how many.

    Raises:
        NoFixError: The recordings do not support a position.
    """
    recordings = open_all(paths, stations or {})
    estimator, method = _methods(recordings, estimator, solver)
    names = [each.station for each in recordings]
    positions = as_stations([each.position_deg or find_position(each) for each in recordings])
    aligned = align(recordings, _as_biases(biases_s or {}, names), band_hz)
    timed = np.array([names.index(each.station) for each in aligned.recordings])
    survey = Survey(aligned, positions[timed], estimator, segment_s, max_segments, workers).tuned(
        max_offset_hz
    )
    found = survey.measure(progress)
    left_out = aligned.left_out | {names[index]: _UNHEARD for index in timed[found.heard == 0]}
    require_three(len(names), left_out)

    pairs = timed[found.pairs]
    fixes, delays, arrivals, segments = _solve(
        found._replace(pairs=pairs), survey.aligned, positions, method, ionosphere, workers
    )
    left_out |= {names[i]: _MISFIT for i in np.flatnonzero(fixes.modes[0] == LinkMode.OUTLIER)}
    assert arrivals.hints
    figures = np.column_stack(
        (positions, np.full((len(names), 3), np.nan), arrivals.hints.echo_m[0] / LIGHT_M_S)
    )
    figures[timed, 2] = [each.rate_hz for each in aligned.clocks]
    figures[timed, 3] = median_of(found.snrs_db, 0)
    figures[timed, 4] = survey.aligned.tuning_hz - aligned.tuning_hz
    receivers = tuple(
        Receiver(name, lat, lon, rate_hz, snr_db, offset_hz, echo_s, left_out.get(name))
        for name, (lat, lon, rate_hz, snr_db, offset_hz, echo_s) in zip(
            names, figures.tolist(), strict=True
        )
    )
    rows = zip(pairs, delays.delay_s.tolist(), delays.sigma_s.tolist(), strict=True)
    return Location(
        fixes,
        receivers,
        tuple(PairDelay(names[b], names[a], *each) for (a, b), *each in rows),
        segments,
        arrivals,
        survey.aligned,
    )
