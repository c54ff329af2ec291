"""One trial of a study, run again with everything that it passed through."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from skyfix.checks import as_count, as_seed
from skyfix.errors import InputError
from skyfix.io.results import open_results
from skyfix.kernels.arrays import Complex64, Int64
from skyfix.solvers import Fixes
from skyfix.studies.outcomes import Chunk, draw_chunk, measured_delays, solved
from skyfix.studies.scenario import Scenario
from skyfix.studies.study import Study
from skyfix.studies.study_files import AnyStudy, load_study, study_from
from skyfix.studies.trials import Truth
from skyfix.tdoa.delays import Delays

__all__ = ["Replay", "replay_trial", "stored_study"]


@dataclass(frozen=True)
class Replay:
    """`iq` is (station, time), or None in a study of delays. Other arrays have a batch of one.

    `delays` has each estimator's, with their pairs; no pairs means an arrival for each station.
    `fixes` is by estimator and solver.
    """

    scenario: Scenario
    truth: Truth
    iq: Complex64 | None
    delays: dict[str, tuple[Delays, Int64]]
    fixes: dict[tuple[str, str], Fixes]


def stored_study(folder: str | PathLike[str]) -> tuple[Study, int]:
    """The study that a folder's results came from, and its seed."""
    about = open_results(folder).attrs
    if about["skyfix"] != version("skyfix"):
        raise InputError(
            f"{folder} was run by skyfix {about['skyfix']}, whose trials may differ; "
            "replay it there"
        )
    if '"python:' in about["study"]:
        raise InputError(
            f"{folder} ran your own Python methods; pass the Study to skyfix.replay_trial"
        )
    settings = json.loads(about["scenario"]) | {"study": json.loads(about["study"])}
    return study_from(settings, str(folder), Path(folder)), int(about["seed"])


def replay_trial(
    study: AnyStudy, *, seed: int = 0, trial: int, point: int = 0, case: int = 0
) -> Replay:
    """Run one trial. A grid's points, and a sweep's cases, count with the last axis fastest."""
    study = load_study(study)
    if study.depth == "bound":
        raise InputError("a study of the bound has no trials to replay")
    row = as_count("point", point, maximum=len(study.points) - 1) * study.trials
    row += as_count("trial", trial, maximum=study.trials - 1)
    trials = draw_chunk(
        study,
        as_seed(seed),
        Chunk(as_count("case", case, maximum=len(study.cases) - 1), row, row + 1),
    )
    iq, (estimators, solvers) = trials.iq() if study.depth == "waveform" else None, study.methods
    delays = {name: measured_delays(study, trials, iq, each) for name, each in estimators.items()}
    fixes = {
        (first, second): solved(trials, *delays[first], each)
        for first in delays
        for second, each in solvers.items()
    }
    return Replay(trials.scenario, trials.truth(), None if iq is None else iq[0], delays, fixes)
