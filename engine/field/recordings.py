"""From a set of recordings to a fix."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from skyfix.checks import MAX_STATIONS, as_count, as_number, as_stations
from skyfix.errors import InputError, NoFixError
from skyfix.field.alignment import SHORTEST_S, Aligned, align, require_three
from skyfix.field.combining import pooled_delays, pooled_fix
from skyfix.field.location import Location, PairDelay, Receiver, Segments
from skyfix.field.offsets import MAX_OFFSET_HZ, find_offsets_hz
from skyfix.field.peaks import (
    chosen_delays,
    delay_batch,
    median_of,
    station_echoes_s,
    without_misfits,
)
from skyfix.field.signals import measure_delays, network_lag_s, station_pairs
from skyfix.geodesy import LIGHT_M_S
from skyfix.io.kiwi import find_position
from skyfix.io.opening import open_recording
from skyfix.io.recordings import Recording
from skyfix.io.stations import Station
from skyfix.ionosphere import Ionosphere
from skyfix.ionosphere.model import CARRIERS_HZ
from skyfix.kernels.arrays import Float64, Int64
from skyfix.parallel import prefetched, worker_count
from skyfix.solvers import LinkMode, Status
from skyfix.solvers.arrivals import Hints
from skyfix.solvers.batch import DEFAULT_SOLVER, Solver, as_solver, solve_batch
from skyfix.tdoa.delays import Delays
from skyfix.tdoa.estimators import DEFAULT_ESTIMATOR, Method, as_estimator
from skyfix.tdoa.features import snr_db_of

__all__ = ["locate_recordings"]

_GROUND_WAVE_BELOW_HZ = 500e3
_SEGMENT_S, _LONG_SEGMENT_S, _WINDOW_S = 5.0, 60.0, 600.0
_MOST_SAMPLES = 1 << 24  # in one segment, of all receivers together
_MISFIT = "its delay fits no mode from where the others put the transmitter: is its clock or position wrong?"

Paths = Sequence[str | PathLike[str]]
Progress = Callable[[int, int], None]


def _open_all(
    paths: Paths, stations: Mapping[str, Station | tuple[float, float]]
) -> list[Recording]:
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
            raise InputError(
                f"{each.path} has no time stamps; give its start in a start column of the station table "
                "(--stations), or record with kiwirecorder.py -m iq --kiwi-wav"
            )
    return recordings


def _measure(
    aligned: Aligned,
    stations: Float64,
    estimator: Method,
    plan: tuple[Float64, float],
    workers: int | None,
    progress: Progress,
) -> tuple[Delays, Float64]:
    """Each segment's delays, and each receiver's SNR in it."""
    (starts_s, length_s), pairs = plan, station_pairs(len(stations))

    def work(start_s: float) -> tuple[Delays, Float64]:
        iq = aligned.read(start_s, length_s)
        delays = measure_delays(
            iq, stations, pairs, sample_rate_hz=aligned.rate_hz, estimator=estimator, workers=1
        )
        progress(1, len(starts_s))
        return delays, snr_db_of(iq)

    parts, snrs_db = zip(
        *prefetched(work, starts_s.tolist(), ahead=worker_count(workers), workers=workers),
        strict=True,
    )
    return Delays(
        **{name: np.concatenate([getattr(each, name) for each in parts]) for name in vars(parts[0])}
    ), np.array(snrs_db)


def _heard(delays: Delays, pairs: Int64, stations: int) -> Float64:
    """The share of segments in which each station has a delay with any other."""
    return np.mean(
        np.isfinite(delays.delay_s) @ np.any(pairs[..., np.newaxis] == np.arange(stations), axis=1),
        axis=0,
    )


def _hints(
    aligned: Aligned,
    times_s: Float64,
    echo_s: Float64,
    ionosphere: Ionosphere | Callable[..., Ionosphere] | None,
) -> Hints:
    hints = Hints.of(*echo_s.shape)
    if aligned.week is not None and CARRIERS_HZ[0] <= (aligned.carrier_hz or 0) <= CARRIERS_HZ[1]:
        times = np.array([aligned.time_of(each) for each in times_s])
        hints = Hints.of(
            *echo_s.shape,
            times,
            aligned.carrier_hz,
            ionosphere(times[0]) if callable(ionosphere) else ionosphere,
        )
    return hints._replace(echo_m=echo_s * LIGHT_M_S)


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
    ionosphere: Ionosphere | Callable[..., Ionosphere] | None = None,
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
        band_hz: The signal's edges, in true frequency or about the recordings' centre.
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
    recordings = _open_all(paths, stations or {})
    names, tuned_hz = (
        [each.station for each in recordings],
        [each.centre_hz for each in recordings if each.centre_hz],
    )
    if solver is None and not tuned_hz:
        raise InputError(
            f"{recordings[0].path}: neither the file nor the station table gives the frequency, so "
            f"choose a solver: ground-wave below 500 kHz, else {DEFAULT_SOLVER}"
        )
    solver = solver or ("ground-wave" if tuned_hz[0] < _GROUND_WAVE_BELOW_HZ else DEFAULT_SOLVER)
    method, estimator = (
        as_solver(solver, "solver"),
        estimator or ("first-arrival" if solver == "ground-wave" else DEFAULT_ESTIMATOR),
    )
    as_estimator(estimator, "estimator")
    positions = as_stations([each.position_deg or find_position(each) for each in recordings])
    late_s = {
        name.casefold(): as_number(f"the bias of {name}", each)
        for name, each in (biases_s or {}).items()
    }
    if late_s and not late_s.keys() & set(map(str.casefold, names)):
        raise InputError(f"the biases name none of these receivers: {', '.join(names)}")
    aligned = align(recordings, late_s, band_hz)
    timed, left_out = (
        np.array([names.index(each.station) for each in aligned.recordings]),
        dict(aligned.left_out),
    )

    longest_s = max(_MOST_SAMPLES / (len(timed) * aligned.rate_hz), 0.05)
    wanted_s = (
        _SEGMENT_S
        if segment_s is None
        else as_number(
            "segment_s", segment_s, minimum=min(SHORTEST_S, longest_s), maximum=longest_s
        )
    )
    most = as_count("max_segments", max_segments, minimum=1, maximum=100_000)
    plan = aligned.segments_s(min(wanted_s, longest_s), most)
    sample = aligned.read(plan[0][len(plan[0]) // 2], plan[1])
    reach_hz = as_number("max_offset_hz", max_offset_hz, minimum=0)
    offsets_hz = find_offsets_hz(
        sample, aligned.rate_hz, network_lag_s(positions[timed], plan[1]), reach_hz
    )
    aligned, local = (
        replace(aligned, tuning_hz=aligned.tuning_hz + offsets_hz),
        station_pairs(len(timed)),
    )
    delays, snrs_db = _measure(aligned, positions[timed], estimator, plan, workers, progress)
    longer, shares = (
        aligned.segments_s(min(_LONG_SEGMENT_S, longest_s), -(-most // 12)),
        _heard(delays, local, len(timed)),
    )
    if segment_s is None and shares.min() < 0.5 and longer[1] > 1.5 * plan[1]:
        again = _measure(
            aligned, positions[timed], estimator, longer, workers, lambda done, total: None
        )
        if np.count_nonzero(_heard(again[0], local, len(timed)) >= 0.5) > np.count_nonzero(
            shares >= 0.5
        ):
            plan, (delays, snrs_db) = longer, again

    # Unrelated signals match now and then, so a pair must match in a fair share of the segments.
    rare = np.mean(np.isfinite(delays.delay_s), axis=0) <= 0.25 * np.mean(
        np.isfinite(delays.delay_s).any(axis=1)
    )
    for values in vars(delays).values():
        values[:, rare] = np.nan
    for index in timed[_heard(delays, local, len(timed)) == 0]:
        left_out[names[index]] = "no signal in common with the others"
    require_three(len(names), left_out)

    (starts_s, length_s), pairs = plan, timed[local]
    _, window = np.unique((starts_s - starts_s[0]) // _WINDOW_S, return_inverse=True)
    parts = [pooled_delays(delays.rows(window == each)) for each in range(window.max() + 1)]
    pooled = Delays(
        **{name: np.concatenate([getattr(each, name) for each in parts]) for name in vars(parts[0])}
    )
    middles_s = np.bincount(window, starts_s) / np.bincount(window) + length_s / 2
    hints = _hints(aligned, middles_s, station_echoes_s(pooled, pairs, len(names)), ionosphere)
    pooled = chosen_delays(pooled, pairs, positions, method)
    batch = delay_batch(pooled, pairs, len(names), method, hints)
    central, fixes = pooled_fix(without_misfits(batch, positions, method, workers))
    if np.isnan(fixes.lat_deg[0]):
        raise NoFixError(f"no fix: {Status(fixes.status[0]).reason}")
    misfits = np.flatnonzero(fixes.modes[0] == LinkMode.OUTLIER)
    left_out |= {names[index]: _MISFIT for index in misfits.tolist()}

    delays = chosen_delays(delays, pairs, positions, method)
    kept = replace(
        delays, delay_s=np.where(np.isin(pairs, misfits).any(axis=1), np.nan, delays.delay_s)
    )
    each_hints = _hints(
        aligned, starts_s + length_s / 2, hints.echo_m[window] / LIGHT_M_S, ionosphere
    )
    each_fix = solve_batch(
        positions, delay_batch(kept, pairs, len(names), method, each_hints), method, workers
    )
    measured = np.full((len(names), 4), np.nan)
    measured[timed, :3] = np.column_stack(
        ([each.rate_hz for each in aligned.clocks], median_of(snrs_db, 0), offsets_hz)
    )
    measured[:, 3] = hints.echo_m[central] / LIGHT_M_S
    return Location(
        fixes=fixes,
        receivers=tuple(
            Receiver(name, *row, left_out.get(name))
            for name, row in zip(names, np.hstack((positions, measured)).tolist(), strict=True)
        ),  # type: ignore[call-arg]
        delays=tuple(
            PairDelay(names[b], names[a], float(delay_s), float(sigma_s))
            for (a, b), delay_s, sigma_s in zip(
                pairs, pooled.delay_s[central], pooled.sigma_s[central], strict=True
            )
        ),
        segments=Segments(
            starts_s,
            length_s,
            pairs,
            delays,
            each_fix,
            window,
            batch.closed(slice(None))[0] / LIGHT_M_S,
        ),
        arrivals=batch.arrivals(positions, slice(central, central + 1)),
        aligned=aligned,
    )
