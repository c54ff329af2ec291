"""Ionosonde files: DIDBase exports and plain tables."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skyfix.checks import as_number, as_times
from skyfix.errors import InputError
from skyfix.io import stations as station_table
from skyfix.io.space_weather import SpaceWeather
from skyfix.io.tables import Row, Table, read_table
from skyfix.ionosphere.fitting import Soundings
from skyfix.ionosphere.iri import FLUXES

__all__ = ["read_soundings"]

Position = tuple[float, float]

# The unit, and the range in it that a sounding can have.
_QUANTITIES = {
    "foF2": ("MHz", 1e6, 0.3, 30),
    "hmF2": ("km", 1e3, 100, 1000),
    "hmF1": ("km", 1e3, 90, 500),
    "hmE": ("km", 1e3, 60, 200),
}
_SPELLINGS = {
    "time": r"(date_?)?time(stamp)?(_utc?)?|utc?(_time)?",
    "date": r"date(_utc?)?|day",
    "unnamed": "unnamed_0",
    "confidence": "cs",
    **{name: f"{name.lower()}(_{unit.lower()})?" for name, (unit, *_) in _QUANTITIES.items()},
    **station_table.SPELLINGS,
}
_REQUIRED = {"time or date or unnamed", " or ".join(_QUANTITIES)}

_LEAST_CONFIDENCE = 50  # of DIDBase's autoscaling score; 999 is scaled by hand, and -1 unknown
_BLANK = re.compile(r"[-_/]*|nan|n/?a|null|none|#n/a", re.IGNORECASE)
_FILL_VALUES = (0.0, -1.0, 999.0, 999.9, 9999.0, -999.0, -9999.0, 99.9)
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?")
_LOCATION = re.compile(r"GEO\s+(-?[\d.]+)([NS])\s+(-?[\d.]+)([EW]),\s*URSI-Code\s+(\w+)")


def _times(table: Table, rows: Sequence[Row], first_day: object) -> NDArray[np.datetime64]:
    """Each row's time. Bare times of day start a new day whenever they go back."""
    column = "time" if "time" in table.headers or "date" in table.headers else "unnamed"
    texts = [" ".join(filter(None, (cells.get("date"), cells.get(column)))) for _, cells in rows]
    clocks = [_TIME_OF_DAY.fullmatch(text) for text in texts]
    if not all(clocks):
        for row, text in zip(rows, texts, strict=True):
            if ":" not in text or (clocks[0] and not _TIME_OF_DAY.fullmatch(text)):
                raise table.error(row, f"{text!r} has no time of day, such as 12:00")
        return np.array([table.time(row, text) for row, text in zip(rows, texts, strict=True)])
    if first_day is None:
        raise InputError(f"{table.path} has times of day but no dates; give its first day (--date)")
    seconds = np.array([list(map(int, each.groups("0"))) for each in clocks if each]) @ (
        3600,
        60,
        1,
    )
    steps = np.diff(seconds, prepend=0)
    if (muddled := (steps < 0) & (steps > -6 * 3600)).any():
        raise table.error(
            rows[int(np.argmax(muddled))], "the times go back, but not to a new day; add dates"
        )
    day = as_times("date", first_day).astype("datetime64[D]")
    return day + (seconds + 86_400 * np.cumsum(steps < 0)).astype("timedelta64[s]")


def _value(table: Table, row: Row, quantity: str) -> float:
    unit, scale, least, most = _QUANTITIES[quantity]
    if _BLANK.fullmatch(row[1][quantity]):
        return np.nan
    value, score = table.number(row, quantity), row[1].get("confidence")
    if (
        score
        and not _BLANK.fullmatch(score)
        and 0 <= table.number(row, "confidence") < _LEAST_CONFIDENCE
    ):
        return np.nan
    if least <= value <= most and value not in _FILL_VALUES:
        return scale * value
    if value in _FILL_VALUES:
        return np.nan
    raise table.error(row, f"{quantity} {value:g} is not from {least} to {most} {unit}")


def _site(table: Table, row: Row, listed: Mapping[str, Position]) -> tuple[str, Position]:
    located = _LOCATION.search(table.title)
    name = row[1].get("name") or (located[5] if located else table.path.stem)
    if name.casefold() in listed:
        return name, listed[name.casefold()]
    if {"lat_deg", "lon_deg"} <= table.headers.keys():
        return name, station_table.position_in(table, row)
    if not located:
        raise InputError(f"{table.path}: no position for {name}; list it in a table (--stations)")
    signs = -1 if located[2] == "S" else 1, -1 if located[4] == "W" else 1
    return name, (signs[0] * float(located[1]), signs[1] * float(located[3]))


def read_soundings(
    paths: Sequence[str | PathLike[str]],
    *,
    f107: float | SpaceWeather,
    stations: Mapping[str, Position] | None = None,
    date: object = None,
) -> list[Soundings]:
    """Read ionosonde files into one record a station.

    Args:
        paths: DIDBase exports, or tables of time and any of foF2 (MHz), hmF2, hmF1 and hmE (km).
        f107: The 81-day mean solar flux at the time, or a file's from `read_space_weather`.
        stations: Positions by name, for files that give none. A file with no station column is
            named by its stem.
        date: The first day of files that hold only times of day.
    """
    if not isinstance(f107, SpaceWeather):
        as_number("f107", f107, minimum=FLUXES[0], maximum=FLUXES[-1])
    listed = {name.casefold(): position for name, position in (stations or {}).items()}
    sites: dict[str, tuple[str, Position]] = {}
    found: dict[str, dict[np.datetime64, dict[str, float]]] = {}
    for path in [paths] if isinstance(paths, str | PathLike) else paths:
        table = read_table(Path(path), _SPELLINGS, _REQUIRED)
        by_site: dict[tuple[str, Position], list[Row]] = {}
        for row in table.rows:
            by_site.setdefault(_site(table, row, listed), []).append(row)
        for (name, position), rows in by_site.items():
            if sites.setdefault(name.casefold(), (name, position))[1] != position:
                raise table.error(rows[0], f"{name} is given at two positions")
            for time, row in zip(_times(table, rows, date), rows, strict=True):
                values = {each: _value(table, row, each) for each in _QUANTITIES if each in row[1]}
                if known := {each: value for each, value in values.items() if value > 0}:
                    found.setdefault(name.casefold(), {}).setdefault(time, {}).update(known)
    records = []
    for key, (name, position) in sites.items():
        if key not in found:
            raise InputError(f"{name} has no usable sounding: each is blank, or of low confidence")
        times = np.array(sorted(found[key]))
        columns = {
            q: np.array([found[key][time].get(q, np.nan) for time in times]) for q in _QUANTITIES
        }
        flux = f107.at(times)[0] if isinstance(f107, SpaceWeather) else f107
        records.append(
            Soundings(station=name, position_deg=position, times=times, values=columns, f107=flux)
        )
    return records
