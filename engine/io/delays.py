"""The delay table: `fix,station,reference,tdoa_us`, with an optional sigma column."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from skyfix.checks import MAX_STATIONS
from skyfix.errors import InputError
from skyfix.geodesy import LIGHT_M_S
from skyfix.io.tables import SECONDS, Row, Table, read_table
from skyfix.kernels.arrays import Float64, Int64

__all__ = ["DelayTable", "read_delays"]

_SECONDS = SECONDS | {"km": 1e3 / LIGHT_M_S, "m": 1 / LIGHT_M_S}
_SPELLINGS = {
    "fix": r"fix(_?(id|name|no|number))?",
    "station": r"(station|receiver)(_?name)?",
    "reference": r"ref(erence)?(_?(station|receiver|name))?",
    "tdoa": r"(tdoa|delay)(_?[a-z]{1,2}|_(?!sigma|std)[a-z]+)?",
    "sigma": r"(tdoa_|delay_)?(sigma|std)(_?[a-z]{1,2}|_[a-z]+)?",
}
_MOST_CELLS = 10**8  # fixes times distinct pairs
_MISSING = ("", "nan", "na", "n/a")


@dataclass(frozen=True)
class DelayTable:
    """A table in the form that `solve` takes. Station 0 is the first row's reference.

    `tdoa_s` and `sigma_s` are (fix, pair), with NaN where the table gives nothing.
    """

    fixes: list[str]
    stations: list[str]
    stations_deg: Float64
    pairs: Int64
    tdoa_s: Float64
    sigma_s: Float64


def _unit_s(table: Table, column: str, default: float | None) -> float:
    """Seconds in the unit that ends a column's header."""
    header = table.headers.get(column, "")
    unit = header
    for word in ("tdoa", "delay", "sigma", "std"):
        unit = unit.removeprefix(word).lstrip("_")
    if unit in _SECONDS:
        return _SECONDS[unit]
    if unit or default is None:
        raise InputError(
            f"{table.path}: the column {header} has no known unit; end its name with one of "
            f"{', '.join('_' + each for each in _SECONDS)}"
        )
    return default


def _value(table: Table, row: Row, column: str) -> float:
    return np.nan if row[1].get(column, "").lower() in _MISSING else table.number(row, column)


def read_delays(
    path: str | PathLike[str], stations: Mapping[str, tuple[float, float]]
) -> DelayTable:
    """Read delays between the stations that `stations` places, whatever their letter case.

    Without a `fix` column the table is one fix. A bare `sigma` has the delay's unit.
    """
    table = read_table(Path(path), _SPELLINGS, required={"station", "reference", "tdoa"})
    delay_unit_s = _unit_s(table, "tdoa", None)
    sigma_unit_s = _unit_s(table, "sigma", delay_unit_s)
    known = {name.casefold(): name for name in stations}
    fixes: dict[str, int] = {}
    names: dict[str, int] = {}
    pairs: dict[tuple[int, int], int] = {}
    cells: dict[tuple[int, int], tuple[float, float]] = {}

    def index(row: Row, column: str) -> int:
        if (name := known.get(row[1][column].casefold())) is None:
            raise table.error(row, f"the {column} {row[1][column]!r} is not in the station table")
        return names.setdefault(name, len(names))

    for row in table.rows:
        fix, ends = row[1].get("fix", "1"), (index(row, "reference"), index(row, "station"))
        delay_s = _value(table, row, "tdoa") * delay_unit_s
        sigma_s = _value(table, row, "sigma") * sigma_unit_s
        if not fix:
            raise table.error(row, "the fix column is empty; name the fix on every row")
        if ends[0] == ends[1]:  # people list the reference too
            if abs(delay_s) > 0:
                raise table.error(row, "a station's delay against itself must be 0")
            continue
        if sigma_s < 1e-15 or sigma_s > 1:
            raise table.error(row, "sigma must be positive, and at most 1 s")
        cell = fixes.setdefault(fix, len(fixes)), pairs.setdefault(ends, len(pairs))
        if cell in cells:
            raise table.error(
                row, "this pair is given twice for one fix; tell them apart in a fix column"
            )
        cells[cell] = delay_s, sigma_s
    if not 3 <= len(names) <= MAX_STATIONS:
        raise InputError(f"{path} names {len(names)} stations; a fix needs 3 to {MAX_STATIONS}")
    if len(fixes) * len(pairs) > _MOST_CELLS:
        raise InputError(
            f"{path}: its fixes times its distinct pairs exceed {_MOST_CELLS:,}; split it"
        )
    values = np.full((len(fixes), len(pairs), 2), np.nan)
    for cell, both in cells.items():
        values[cell] = both
    if np.isnan(values[..., 0]).all():
        raise InputError(f"{path} holds no delay")
    return DelayTable(
        fixes=list(fixes),
        stations=list(names),
        stations_deg=np.array([stations[name] for name in names]),
        pairs=np.array(list(pairs)),
        tdoa_s=values[..., 0],
        sigma_s=values[..., 1],
    )
