"""A study: a scenario, where its transmitter is put, the methods compared and what is swept."""

import dataclasses
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from skyfix.checks import as_count, as_number, as_positions, as_stations, choose
from skyfix.draws import check_span
from skyfix.errors import InputError
from skyfix.field.signals import station_pairs
from skyfix.kernels.arrays import Float64
from skyfix.solvers.batch import DEFAULT_SOLVER, Solver, as_solver
from skyfix.studies.scenario import Scenario
from skyfix.studies.scenario_files import AnyScenario, from_table, load_scenario, to_table
from skyfix.tdoa.estimators import DEFAULT_ESTIMATOR, Method, as_estimator, named

__all__ = ["TRUE_DELAYS", "Grid", "Study"]

TRUE_DELAYS = "true-delays"
"""Stands in for an estimator, to show the error that the ionosphere alone causes."""

_ROWS = {"waveform": "", "delay": "delay-errors", "bound": "bound"}
_MOST_POINTS, _MOST_CASES = 10**7, 10_000


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Points from the low to the high end of two ranges: `step_deg` apart, or `count` each way."""

    lat_deg: tuple[float, float]
    lon_deg: tuple[float, float]
    step_deg: float | None = None
    count: int | None = None

    def __post_init__(self) -> None:
        check_span("lat_deg", self.lat_deg, -90, 90)
        check_span("lon_deg", self.lon_deg, -360, 360)
        if (self.step_deg is None) == (self.count is None):
            raise InputError("a grid needs either step_deg or count")
        spans = np.ptp(self.lat_deg), np.ptp(self.lon_deg)
        if self.step_deg is not None:
            as_number(
                "step_deg",
                self.step_deg,
                minimum=max(
                    np.sqrt(np.prod(spans) / _MOST_POINTS), max(spans) / _MOST_POINTS, 1e-9
                ),
            )
        as_count(
            "count",
            self.count or 1 * (self.count is None),
            minimum=1,
            maximum=int(_MOST_POINTS**0.5),
        )

    def axes(self) -> tuple[Float64, Float64]:
        def axis(low: float, high: float) -> Float64:
            if self.step_deg is None:
                return np.linspace(low, high, self.count if high > low and self.count else 1)
            return low + self.step_deg * np.arange(int((high - low) / self.step_deg + 1e-9) + 1.0)

        return axis(*self.lat_deg), axis(*self.lon_deg)

    def points_deg(self) -> Float64:
        """(point, 2), a row of latitude at a time."""
        return np.stack(np.meshgrid(*self.axes(), indexing="ij"), axis=-1).reshape(-1, 2)


def _set(table: dict[str, Any], key: str, value: Any) -> None:
    *outer, last = key.split(".")
    inner: Any = table
    try:
        for part in outer:
            inner = inner[int(part) - 1] if isinstance(inner, list) else inner[part]
        if last == "kind":  # the old kind's settings mean nothing to the new one
            inner.clear()
        inner[last] = to_table(value)
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"sweep.{key}: the scenario has no table {'.'.join(outer)}") from error


def _label(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(to_table(value), default=str)[:80]


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    """Monte Carlo trials of a network, which every method sees alike.

    Attributes:
        scenario: A `Scenario`, a built-in name or a TOML file.
        depth: "waveform" simulates I/Q. "delay" draws the scenario's `delay_errors` instead, and
            "bound" gives the Cramér-Rao bound for them.
        trials: At each point.
        points_deg, grid: The transmitter's places. With neither, the scenario draws one a trial.
        estimators, solvers: Every estimator is run into every solver. Each is a list of names,
            settings or functions, or a table of them by name. "true-delays" is the floor.
        pairs: As for `locate`.
        sweep: Lists of values by a scenario's key, such as "snr_db" or "channel.f107". Every
            combination is run.
    """

    scenario: AnyScenario
    depth: Literal["waveform", "delay", "bound"] = "waveform"
    trials: int = 100
    points_deg: ArrayLike | None = None
    grid: Grid | None = None
    estimators: Sequence[Method] | Mapping[str, Method] = (DEFAULT_ESTIMATOR,)
    solvers: Sequence[str | Solver] | Mapping[str, str | Solver] = (DEFAULT_SOLVER,)
    pairs: Literal["all", "reference"] = "all"
    sweep: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "scenario", load_scenario(self.scenario))
        choose("depth", self.depth, _ROWS)
        as_count("trials", self.trials, minimum=1, maximum=2**32)
        station_pairs(3, self.pairs)
        if not isinstance(self.grid, Grid | None) or (self.grid and self.points_deg is not None):
            raise InputError("a study takes either points_deg or a skyfix.Grid")
        if self.points_deg is not None and not self.points.size:
            raise InputError("points_deg is empty")
        for each in named(self.estimators).values():
            if each != TRUE_DELAYS:
                as_estimator(each, "estimator")
        for solver in named(self.solvers).values():
            as_solver(solver, "solver")
        for key, values in self.sweep.items():
            if not isinstance(values, list | tuple | np.ndarray) or not len(values):
                raise InputError(f"sweep.{key} must be a list of values")
        if np.prod([len(values) for values in self.sweep.values()], dtype=float) > _MOST_CASES:
            raise InputError(f"a sweep may have at most {_MOST_CASES:,} combinations")
        for case in self.cases:
            if len(case.receivers) < 3:
                raise InputError(
                    "a study needs a scenario with 3 or more receivers; "
                    "`skyfix evaluate` takes a pair"
                )
            as_stations(case.stations_deg)

    @cached_property
    def cases(self) -> list[Scenario]:
        """A scenario for each combination of the sweep, the last key changing fastest."""
        cases, scenario = [], load_scenario(self.scenario)
        own = {f.name for f in dataclasses.fields(Scenario)}
        for values in itertools.product(*self.sweep.values()):
            changes = dict(zip(self.sweep, values, strict=True))
            # Only the tables that change are taken apart, so that a clip in memory can stay.
            touched = {key.split(".")[0] for key in changes}
            table = {
                name: to_table(each) if name in touched else each
                for name in own
                if (each := getattr(scenario, name)) is not None
            }
            for key in sorted(changes, key=lambda key: (key.count("."), not key.endswith(".kind"))):
                _set(table, key, changes[key])
            cases.append(from_table(table, "sweep", Path()) if changes else scenario)
        return cases

    @cached_property
    def points(self) -> Float64:
        """(point, 2); one row of NaN if each trial draws its own."""
        if self.grid:
            return self.grid.points_deg()
        if self.points_deg is None:
            return np.full((1, 2), np.nan)
        return as_positions("points_deg", self.points_deg).reshape(-1, 2)

    @property
    def methods(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The estimators and the solvers by name, or what stands for them at this depth."""
        estimators = {_ROWS[self.depth]: None} if _ROWS[self.depth] else named(self.estimators)
        return estimators, {"cramer-rao": None} if self.depth == "bound" else named(self.solvers)

    @property
    def swept(self) -> dict[str, list[Any]]:
        """Each key's values as a coordinate: numbers if they all are, and else distinct text."""
        axes = {}
        for key, values in self.sweep.items():
            numbers = all(
                isinstance(each, int | float | np.number) and not isinstance(each, bool)
                for each in values
            )
            labels = [float(each) if numbers else _label(each) for each in values]
            long = not numbers and (
                len(set(labels)) < len(labels) or max(len(str(each)) for each in labels) > 40
            )
            axes[key.replace(".", "_")] = (
                [f"#{i + 1}" for i in range(len(labels))] if long else labels
            )
        return axes
