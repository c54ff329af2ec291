"""A study's trials, a chunk at a time: from the truth, through each method, to an error."""

import math
from typing import Any, NamedTuple

import numpy as np

from skyfix.channel.skypath import first_component
from skyfix.draws import Stream, normal, uniform, within
from skyfix.errors import InputError
from skyfix.field.peaks import solve_delays
from skyfix.field.signals import measure_delays, station_pairs
from skyfix.geodesy import LIGHT_M_S
from skyfix.ionosphere import Ionosphere
from skyfix.kernels.arrays import Complex64, Float64, Int64, Records
from skyfix.parallel import rows_per_chunk
from skyfix.solvers import Fixes, Skywave, Status, cramer_rao
from skyfix.solvers.arrivals import Hints
from skyfix.solvers.batch import as_solver
from skyfix.studies.information import link_information, rms_bound_m
from skyfix.studies.scenario import Scenario
from skyfix.studies.study import TRUE_DELAYS, Study
from skyfix.studies.trials import Trials, draw_setting, draw_trials
from skyfix.studies.worlds import Mirror, Sky
from skyfix.tdoa.delays import Delays

__all__ = ["OUTCOME", "Chunk", "chunk_size", "draw_chunk", "measured_delays", "run_chunk", "solved"]

OUTCOME = np.dtype([("error_km", np.float32), ("status", np.int8), ("in_ellipse", np.int8)])

_FEWEST_CHUNKS, _MOST_STEPS = 96, 32
_SKY_SCATTER_M = 11e3


class Chunk(NamedTuple):
    """Rows of one case, counted through its points and each point's trials."""

    case: int
    start: int
    stop: int


def _rows_at_once(study: Study) -> int:
    """As many as keep the work's arrays small."""
    if study.depth == "waveform":
        return 4 * rows_per_chunk(max(len(case.names) * case.samples for case in study.cases) // 2)
    links = 1536 if any(isinstance(case.channel, Sky) for case in study.cases) else 98_304
    return max(links // max(len(case.names) for case in study.cases), 1)


def chunk_size(study: Study) -> int:
    """Rows that are saved together. A long study has more, which spares a cluster's scheduler."""
    step, rows = _rows_at_once(study), len(study.cases) * len(study.points) * study.trials
    return step * min(max(rows // (step * _FEWEST_CHUNKS), 1), _MOST_STEPS)


def draw_chunk(study: Study, seed: int, chunk: Chunk) -> Trials:
    """A trial's number does not depend on the case, or on how many trials there are."""
    points, trials = np.divmod(np.arange(chunk.start, chunk.stop), study.trials)
    given_deg = None if np.isnan(study.points[0, 0]) else study.points[points]
    scenario = study.cases[chunk.case]
    return draw_trials(
        scenario, draw_setting(scenario, seed, points << 32 | trials, None, given_deg)
    )


def _with_errors(trials: Trials) -> Float64:
    model, setting = trials.scenario.delay_errors, trials.setting
    arrival_s = trials.routes.arrival_s + model.sigma_s * setting.by_link(normal, Stream.TIMING)
    if model.outlier_share or model.missing_share:
        wrong, late, lost = np.moveaxis(setting.by_link(uniform, Stream.HOPS, 3), -1, 0)
        arrival_s += (wrong < model.outlier_share) * within(model.outlier_s, late)
        arrival_s[lost < model.missing_share] = np.nan
    return arrival_s


def measured_delays(
    study: Study, trials: Trials, iq: Complex64 | None, estimator: Any
) -> tuple[Delays, Int64]:
    """What an estimator, or what stands for one, hands to the solvers; and of which pairs."""
    stations = trials.setting.stations_deg
    if iq is not None and estimator != TRUE_DELAYS:
        pairs, rate_hz = station_pairs(len(stations), study.pairs), trials.setting.rate_hz
        return measure_delays(
            iq, stations, pairs, sample_rate_hz=rate_hz, estimator=estimator, workers=1
        ), pairs
    exact = estimator == TRUE_DELAYS
    arrival_s = trials.routes.arrival_s if exact else _with_errors(trials)
    # Each arrival is set against the first that was heard, so a deaf reference loses nothing.
    first_s = np.take_along_axis(
        arrival_s, np.argmax(np.isfinite(arrival_s), axis=1, keepdims=True), axis=1
    )
    sigma_s = 0.0 if exact else math.sqrt(2) * trials.scenario.delay_errors.sigma_s
    return Delays(arrival_s - first_s, np.full(arrival_s.shape, sigma_s)), np.empty(
        (0, 2), np.int64
    )


def solved(trials: Trials, delays: Delays, pairs: Int64, solver: Any) -> Fixes:
    """Under an ionosphere, the solver is told the time, the carrier and the forecast flux."""
    setting, channel, hints = trials.setting, trials.scenario.channel, None
    if isinstance(channel, Sky) and trials.routes.told_f107 is not None:
        told = Ionosphere(
            f107=trials.routes.told_f107,
            kp=np.mean(channel.kp),
            coefficients=channel.coefficients,
            calibration=channel.calibration,
        )
        hints = Hints.of(
            len(setting.trials),
            len(setting.stations_deg),
            setting.times,
            trials.routes.carriers_hz,
            told,
        )
    return solve_delays(delays, pairs, setting.stations_deg, as_solver(solver), 1, hints)


def _bound_m(scenario: Scenario, trials: Trials) -> Float64:
    channel, sigma_s, setting = scenario.channel, scenario.delay_errors.sigma_s, trials.setting
    if isinstance(channel, Mirror):
        prior = {
            "height_m": np.mean(channel.height_m),
            "height_sigma_m": np.ptp(channel.height_m) / math.sqrt(12),
        }
        bound = cramer_rao(
            setting.stations_deg,
            setting.transmitters_deg,
            arrival_sigma_s=sigma_s,
            hops=channel.hops,
            scatter_m=channel.scatter_m,
            workers=1,
            **prior,
        )
        return np.sqrt(bound[:, 0, 0] + bound[:, 1, 1])
    assert trials.routes.links
    modes = trials.routes.links.first
    first = first_component(modes) * (not getattr(channel, "reduced", False))
    hops, elevations_deg = (
        np.take_along_axis(each, first, axis=1).reshape(setting.heard.shape)
        for each in (modes.hops, modes.elevation_deg)
    )
    terms = link_information(
        *setting.ends_deg, hops, elevations_deg, sigma_s * LIGHT_M_S, _SKY_SCATTER_M
    )
    return rms_bound_m(terms.sum(axis=-1), Skywave.height_sigma_m)


def _score(fixes: Fixes, truth_deg: Float64, out: Records) -> None:
    if not isinstance(fixes, Fixes) or len(fixes) != len(truth_deg):
        raise InputError("a solver must return skyfix.Fixes, with a row for each of its arrivals")
    out["error_km"], out["status"] = fixes.error_m(truth_deg) / 1e3, fixes.status
    out["in_ellipse"] = fixes.covers(truth_deg)


def run_chunk(study: Study, seed: int, chunk: Chunk) -> Records:
    """Outcomes (estimator, solver, row)."""
    estimators, solvers = study.methods
    out = np.zeros((len(estimators), len(solvers), chunk.stop - chunk.start), OUTCOME)
    if study.depth == "bound":
        bound_m = _bound_m(study.cases[chunk.case], draw_chunk(study, seed, chunk))
        out["error_km"] = np.where(np.isfinite(bound_m), bound_m / 1e3, np.nan)
        out["status"] = np.where(np.isfinite(bound_m), Status.OK, Status.DEGENERATE)
        return out
    heard = study.depth == "waveform" and any(each != TRUE_DELAYS for each in estimators.values())
    step = _rows_at_once(study)
    for start in range(chunk.start, chunk.stop, step):
        trials = draw_chunk(study, seed, Chunk(chunk.case, start, min(start + step, chunk.stop)))
        iq = trials.iq() if heard else None
        for row, estimator in zip(out, estimators.values(), strict=True):
            delays = measured_delays(study, trials, iq, estimator)
            for cells, solver in zip(row, solvers.values(), strict=True):
                _score(
                    solved(trials, *delays, solver),
                    trials.setting.transmitters_deg,
                    cells[start - chunk.start :][:step],
                )
    return out
