"""A study as the [study] table of a scenario's file, and as the settings that identify a run."""

import dataclasses
import hashlib
import inspect
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from skyfix.checks import choose
from skyfix.errors import InputError
from skyfix.geodesy import path_length_m
from skyfix.io.settings import build
from skyfix.io.stations import read_stations
from skyfix.solvers.batch import DEFAULT_SOLVER, SOLVERS
from skyfix.studies.scenario import Scenario
from skyfix.studies.scenario_files import (
    from_table,
    load_scenario,
    read_settings,
    resolved,
    to_table,
)
from skyfix.studies.study import TRUE_DELAYS, Grid, Study
from skyfix.tdoa.estimators import DEFAULT_ESTIMATOR, ESTIMATORS, named

__all__ = ["AnyStudy", "check_file", "identity_of", "load_study", "study_from"]

_NEAR_M = 1500e3

AnyStudy = Study | Scenario | str | PathLike[str]


@dataclass(frozen=True, kw_only=True)
class _Table:
    depth: str = Study.depth
    trials: int = Study.trials
    points_deg: list[tuple[float, float]] | str | None = None
    grid: Grid | None = None
    estimators: list[str] | dict[str, str] | str = DEFAULT_ESTIMATOR
    solvers: list[str] | dict[str, str | dict[str, Any]] | str = DEFAULT_SOLVER
    pairs: str = Study.pairs
    sweep: dict[str, Any] = field(default_factory=dict)


def _flattened(table: Mapping[str, Any], outer: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= (
            _flattened(value, f"{outer}{key}.") if isinstance(value, dict) else {outer + key: value}
        )
    return flat


def _solver(name: str, settings: str | dict[str, Any]) -> Any:
    """A name, or a table of a name as its `kind` and what differs from that solver."""
    if isinstance(settings, str):
        return settings
    changes = dict(settings)
    usual = choose(f"study.solvers.{name}.kind", changes.pop("kind", name), SOLVERS)
    known = {each.name: getattr(usual, each.name) for each in dataclasses.fields(usual)}  # type: ignore[arg-type]
    for key, value in changes.items():
        choose(f"study.solvers.{name}", key, known)
        changes[key] = float(value) if value == "inf" else value
    return dataclasses.replace(usual, **changes)  # type: ignore[type-var]


def _swept(key: str, values: Any, folder: Path) -> Any:
    """Values with their files read. Kinds stay as they were written, which labels them."""
    if not isinstance(values, list) or key.rpartition(".")[2] not in (
        "receivers",
        "calibration",
        "coefficients",
        "file",
    ):
        return values
    return [
        str(folder / each) if key.endswith("file") else resolved(key, each, folder)
        for each in values
    ]


def _require_near(grid: Grid | None, scenario: Scenario, source: str) -> None:
    """A grid that was left as it is in a copied file would map another continent."""
    if not (grid and scenario.transmitter):
        return
    middle_deg = np.mean(scenario.transmitter.lat_deg), np.mean(scenario.transmitter.lon_deg)
    own_deg = np.vstack((scenario.stations_deg, middle_deg))
    points_deg = replace(grid, step_deg=None, count=40).points_deg()
    if (gap_m := path_length_m(points_deg[:, np.newaxis], own_deg).min()) > _NEAR_M:
        raise InputError(
            f"{source}: study.grid lies {gap_m / 1e3:,.0f} km from the receivers and from "
            "[transmitter]; move it to your region, or if it is meant, put [transmitter] inside it"
        )


def study_from(settings: Mapping[str, Any], source: str, folder: Path) -> Study:
    """Check a scenario's settings, with its [study] table."""
    scenario = from_table(
        {key: value for key, value in settings.items() if key != "study"}, source, folder
    )
    try:
        table = build(_Table, settings.get("study", {}), "study")
        points = table.points_deg
        estimators = {
            name: each
            if each in (*ESTIMATORS, TRUE_DELAYS) or not (folder / each).exists()
            else str((folder / each).absolute())
            for name, each in named(table.estimators).items()
        }
        parts: dict[str, Any] = {
            "points_deg": list(read_stations(folder / points).values())
            if isinstance(points, str)
            else points,
            "estimators": estimators,
            "solvers": {name: _solver(name, each) for name, each in named(table.solvers).items()},
            "sweep": {
                key: _swept(key, values, folder) for key, values in _flattened(table.sweep).items()
            },
        }
        return Study(scenario=scenario, **vars(table) | parts)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def load_study(study: AnyStudy) -> Study:
    """A study from a built-in scenario's name or a TOML file. A `Scenario` gets the defaults."""
    if isinstance(study, Study | Scenario):
        return study if isinstance(study, Study) else Study(scenario=study)
    loaded = study_from(read_settings(study), str(study), Path(study).parent)
    _require_near(loaded.grid, loaded.cases[0], str(study))
    return loaded


def check_file(name: str) -> None:
    """Raise if a scenario, or the study in it, is wrong."""
    (load_study if "study" in read_settings(name) else load_scenario)(name)


def _described(method: Any) -> Any:
    """A method as `study_from` takes it; or enough of the user's code to tell it from other."""
    if isinstance(method, str | PathLike):
        return (
            str(method)
            if method in (*ESTIMATORS, *SOLVERS, TRUE_DELAYS)
            else str(Path(method).absolute())
        )
    kind = next((name for name, usual in SOLVERS.items() if type(usual) is type(method)), None)
    if kind:
        return {"kind": kind} | to_table(method)
    own = method if inspect.isroutine(method) else type(method)
    code = getattr(own, "__code__", None) or getattr(own.__call__, "__code__", None)
    constants = [each for each in getattr(code, "co_consts", ()) if not inspect.iscode(each)]
    held = [cell.cell_contents for cell in getattr(own, "__closure__", None) or ()]
    held += [
        *getattr(method, "args", ()),
        *getattr(method, "keywords", {}).values(),
        *getattr(method, "__dict__", {}).values(),
    ]
    plain = [each for each in held if isinstance(each, int | float | str | tuple)]
    digest = hashlib.sha256(
        repr((getattr(code, "co_code", b""), constants, plain)).encode()
    ).hexdigest()[:16]
    return f"python:{own.__qualname__}:{digest}"


def identity_of(study: Study, seed: int) -> dict[str, Any]:
    """All that fixes a run's results, in JSON's kinds of value."""
    estimators, solvers = (
        {name: _described(each) for name, each in named(methods).items()}
        for methods in (study.estimators, study.solvers)
    )
    files = [Path(each) for each in estimators.values() if Path(each).is_absolute()]
    weights = [
        (path / "weights.safetensors" if path.is_dir() else path).read_bytes() for path in files
    ]
    table = {name: getattr(study, name) for name in ("depth", "trials", "grid", "pairs", "sweep")}
    table |= {
        "points_deg": None if study.points_deg is None else study.points,
        "estimators": estimators,
        "solvers": solvers,
    }
    identity = {
        "scenario": study.scenario,
        "study": table,
        "seed": seed,
        "skyfix": version("skyfix"),
    }
    identity["weights"] = hashlib.sha256(b"".join(weights)).hexdigest()[:16] if weights else ""
    return json.loads(json.dumps(to_table(identity), default=str))
