"""From each pair's peaks to a fix: the set that closes around the network and fits a geometry."""

from dataclasses import replace

import numpy as np

from skyfix.geodesy import LIGHT_M_S
from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.rivals import choose_peaks
from skyfix.solvers import Fixes, LinkMode, Skywave, Status
from skyfix.solvers.arrivals import Hints
from skyfix.solvers.batch import Solver, model_sigma_s, solve_batch
from skyfix.solvers.delays import DelayBatch
from skyfix.solvers.mirror_fit import log_evidence
from skyfix.tdoa.delays import Delays

__all__ = [
    "chosen_delays",
    "delay_batch",
    "median_of",
    "solve_delays",
    "station_echoes_s",
    "without_misfits",
]

_CLOSES_S = 25e-6  # how far apart one path may look from different pairs
_PEAK_DOUBT = 1.2  # a peak's errors have heavier tails than its own sigma says
_WORTH_TRYING = -5.0  # log odds of a station's runner-up arrival
_MOST_TRIED = 3


def median_of(values: Float64, axis: int) -> Float64:
    """Of those that are not NaN; NaN if all are."""
    ordered = np.sort(values, axis)
    count = np.count_nonzero(np.isfinite(values), axis=axis, keepdims=True)
    middles = (
        np.take_along_axis(ordered, np.maximum(each, 0), axis)
        for each in ((count - 1) // 2, count // 2)
    )
    return np.squeeze(next(middles) + next(middles), axis) / 2


def station_echoes_s(delays: Delays, pairs: Int64, stations: int) -> Float64:
    """Each station's echo, (batch, station), where most of its pairs agree on one or on none."""
    ends = pairs.ravel() == np.arange(stations)[:, np.newaxis]
    each_s = np.where(ends, delays.echo_s.reshape(len(delays.echo_s), 1, -1), np.nan)
    heard_s = median_of(np.where(each_s > 0, each_s, np.nan), -1)
    agreeing, measured = (
        np.sum(each, axis=-1)
        for each in (np.abs(each_s - heard_s[..., np.newaxis]) < 4 * _CLOSES_S, each_s >= 0)
    )
    echo_s = np.where(
        2 * agreeing >= measured,
        heard_s,
        np.where(2 * np.sum(each_s == 0, axis=-1) > measured, 0.0, np.nan),
    )
    # What nearly every station hears at one lag is the source's own, such as a voice's pitch.
    alike = np.abs(echo_s - median_of(echo_s, 1)[:, np.newaxis]) < 2 * _CLOSES_S
    return np.where(
        alike & (echo_s > 0) & (alike.mean(axis=1, keepdims=True) > 0.7), np.nan, echo_s
    )


def delay_batch(
    delays: Delays, pairs: Int64, stations: int, solver: Solver, hints: Hints | None = None
) -> DelayBatch:
    """Measured delays, allowing also for what the solver's model leaves out."""
    sigma_s = np.hypot(delays.sigma_s, model_sigma_s(solver)).clip(max=1.0)
    return DelayBatch(stations, pairs, delays.delay_s, sigma_s, hints=hints)


def _matching(delays: Delays, pairs: Int64, arrival_s: Float64) -> Delays:
    """Each pair's peak that agrees with the stations' arrivals. One with none stays as it was."""
    peaks_s, wanted_s = delays.peaks()[..., 0], np.diff(arrival_s[:, pairs])
    gaps_s = np.nan_to_num(np.abs(peaks_s - wanted_s), nan=np.inf)
    agrees = gaps_s.min(axis=-1) < 3 * np.hypot(delays.peak_sigma_s, _CLOSES_S)
    chosen = gaps_s.argmin(axis=-1, keepdims=True)
    own_s = _PEAK_DOUBT * np.where(
        chosen[..., 0] > 0, np.hypot(delays.peak_sigma_s, _CLOSES_S), delays.peak_sigma_s
    )
    delay_s = np.where(agrees, np.take_along_axis(peaks_s, chosen, axis=-1)[..., 0], delays.delay_s)
    return replace(delays, delay_s=delay_s, sigma_s=np.where(agrees, own_s, delays.sigma_s))


def chosen_delays(delays: Delays, pairs: Int64, stations_deg: Float64, solver: Solver) -> Delays:
    """Delays that close. Where a station's arrival is in doubt, skywave geometry decides.

    They come back unchanged from an estimator with no runner-up peaks, or if no pairs form a loop.
    """
    count = len(stations_deg)
    if len(pairs) < count or not np.isfinite(delays.probability).any():
        return delays
    found = np.empty((len(delays.delay_s), count, 3))
    choose_peaks(pairs, delays.peaks(), np.hypot(delays.peak_sigma_s, _CLOSES_S), found)
    arrival_s, rival_s, odds = np.moveaxis(found, -1, 0)
    likeliest = np.argsort(-np.nan_to_num(odds, nan=-np.inf), axis=1)[:, :_MOST_TRIED]
    rows, ranks = np.nonzero(np.take_along_axis(odds, likeliest, axis=1) > _WORTH_TRYING)
    if rows.size and isinstance(solver, Skywave):
        doubted = np.unique(rows)
        tried, swapped = np.append(doubted, rows), likeliest[rows, ranks]
        tried_s, logs = arrival_s[tried], np.append(0 * doubted, odds[rows, swapped])
        tried_s[len(doubted) + np.arange(len(rows)), swapped] = rival_s[rows, swapped]
        batch = delay_batch(_matching(delays.rows(tried), pairs, tried_s), pairs, count, solver)
        arrivals = batch.arrivals(stations_deg)
        order = np.argsort(logs + log_evidence(arrivals, solver(arrivals)), kind="stable")
        arrival_s[tried[order]] = tried_s[order]  # each row's best comes last, and stays
    return _matching(delays, pairs, arrival_s)


def without_misfits(
    batch: DelayBatch, stations_deg: Float64, solver: Solver, workers: int | None
) -> Fixes:
    """Solve. Where the fit is poor, and good without one station, leave that out as an outlier.

    Skywave does so itself. Two stations more than a fix needs must be there, to tell which it is.
    """
    fixes = solve_batch(stations_deg, batch, solver, workers)
    heard = np.isfinite(batch.closed(slice(None))[0])
    poor = (
        (fixes.status >= Status.POOR_FIT)
        & (heard.sum(axis=1) >= 5)
        & (not isinstance(solver, Skywave))
    )
    without = np.any(batch.pairs == np.arange(batch.stations)[:, np.newaxis, np.newaxis], axis=-1)
    for row in np.flatnonzero(poor):
        sigmas_s = np.tile(batch.sigmas_s[row], (batch.stations, 1))
        tried = solve_batch(
            stations_deg,
            DelayBatch(
                batch.stations,
                batch.pairs,
                np.where(without, np.nan, batch.delays_s[row]),
                sigmas_s,
            ),
            solver,
            workers,
        )
        best = np.argmin(np.where(tried.ok, np.nansum(tried.residuals_m**2, axis=1), np.inf))
        if tried.ok[best]:
            for name, values in vars(tried).items():
                getattr(fixes, name)[row] = values[best]
            fixes.modes[row, best] = LinkMode.OUTLIER
    return fixes


def solve_delays(
    delays: Delays,
    pairs: Int64,
    stations_deg: Float64,
    solver: Solver,
    workers: int | None,
    hints: Hints | None = None,
) -> Fixes:
    """Choose among the peaks, and solve with the echoes that were heard.

    With no pairs, each delay is a station's own arrival, and its sigma that of a difference.
    """
    count = len(stations_deg)
    if len(pairs) and np.isfinite(delays.echo_s).any():
        hints = (hints or Hints.of(len(delays.delay_s), count))._replace(
            echo_m=station_echoes_s(delays, pairs, count) * LIGHT_M_S
        )
    chosen = chosen_delays(delays, pairs, stations_deg, solver)
    return solve_batch(
        stations_deg, delay_batch(chosen, pairs, count, solver, hints), solver, workers
    )
