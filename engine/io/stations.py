"""The station table: `name,lat_deg,lon_deg`."""

import re
from dataclasses import dataclass
from decimal import Decimal
from os import PathLike
from pathlib import Path

import numpy as np

from skyfix.errors import InputError
from skyfix.io.tables import SECONDS, Row, Table, read_table

__all__ = ["SPELLINGS", "Station", "position_in", "read_station_table", "read_stations"]

_DEGREES = r"(_?(deg|degrees|dd|n|e|deg_[ne]))?"
SPELLINGS = {
    "name": r"(station|receiver|site)(_?name)?|name|call_?sign",
    "lat_deg": rf"lat(itude)?{_DEGREES}",
    "lon_deg": rf"(lon(g|gitude)?|lng){_DEGREES}",
}
_OF_RECORDINGS = {
    "file": r"file(_?name)?|path|recording",
    "start": r"start(_?time)?(_(utc|s|ms|us|ns))?|time(_utc)?|(date_?time|timestamp)(_utc)?",
    "sample_rate_hz": r"(sampl(e|ing)_?rate|rate|fs)(_[km]?hz)?",
    "centre_hz": r"((cent(re|er)|carrier)(_freq(uency)?)?|freq(uency)?)(_[km]?hz)?",
}
_HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6}


@dataclass(frozen=True, kw_only=True)
class Station:
    """A row of the table. `start` is its recording's: a time, or seconds from a shared zero."""

    position_deg: tuple[float, float]
    file: str | None = None
    start: np.datetime64 | float | None = None
    sample_rate_hz: float | None = None
    centre_hz: float | None = None


def _angle(table: Table, row: Row, column: str, hemispheres: str, limit: float) -> float:
    """Decimal degrees, with a sign or a hemisphere's letter before or after."""
    text = row[1][column].upper()
    letter = f"[{hemispheres}]"
    lettered = re.fullmatch(rf"({letter})\s*([\d.,]+)°?|([\d.,]+)\s*°?\s*({letter})", text)
    value = table.number(
        row, column, (lettered[2] or lettered[3]) if lettered else text.rstrip("° ")
    )
    if abs(value) > limit:
        raise table.error(row, f"{column} {row[1][column]} is beyond {limit:g} degrees")
    return -value if lettered and hemispheres[1] in text else value


def position_in(table: Table, row: Row) -> tuple[float, float]:
    """A row's latitude and longitude."""
    return _angle(table, row, "lat_deg", "NS", 90), _angle(table, row, "lon_deg", "EW", 360)


def _hertz(table: Table, row: Row, column: str) -> float | None:
    if not row[1].get(column):
        return None
    unit = table.headers[column].rpartition("_")[2]
    if unit not in _HERTZ and column == "centre_hz":
        raise InputError(
            f"{table.path}: the column {table.headers[column]} has no unit; call it centre_hz, "
            "centre_khz or centre_mhz"
        )
    if not (value := table.number(row, column) * _HERTZ.get(unit, 1)) > 0:
        raise table.error(row, f"{table.headers[column]} must be above 0")
    return value


def _start(table: Table, row: Row) -> np.datetime64 | float | None:
    if not (text := row[1].get("start")):
        return None
    unit = table.headers["start"].rpartition("_")[2]
    if unit in SECONDS:
        # A number that large is Unix time, whose nanoseconds a float would lose.
        if abs(value := table.number(row, "start") * SECONDS[unit]) < 3e5:
            return value
        if not 1e8 < value < 3e9:
            raise table.error(
                row, f"start {text} is neither Unix time nor an offset of under three days"
            )
        return np.datetime64(
            int(Decimal(text.replace(",", ".")) * round(1e9 * SECONDS[unit])), "ns"
        )
    if not re.search(r"\d[T ]\d", text.upper()):
        raise table.error(
            row,
            f"start {text!r} needs a date and a time of day; for seconds, call the column start_s",
        )
    return table.time(row, text)


def _read(path: Path, spellings: dict[str, str]) -> dict[str, Station]:
    table = read_table(path, spellings, required=set(SPELLINGS))
    stations: dict[str, tuple[str, Station]] = {}
    for row in table.rows:
        if not (name := row[1]["name"]):
            raise table.error(row, "the station has no name")
        station = Station(
            position_deg=position_in(table, row),
            file=row[1].get("file") or None,
            start=_start(table, row),
            sample_rate_hz=_hertz(table, row, "sample_rate_hz"),
            centre_hz=_hertz(table, row, "centre_hz"),
        )
        if stations.setdefault(name.casefold(), (name, station))[1] != station:
            raise table.error(row, f"{name} is listed twice, at different positions or times")
    return dict(stations.values())


def read_stations(path: str | PathLike[str]) -> dict[str, tuple[float, float]]:
    """Latitude and longitude by station name. Names must differ in more than letter case."""
    return {name: each.position_deg for name, each in _read(Path(path), SPELLINGS).items()}


def read_station_table(path: str | PathLike[str]) -> dict[str, Station]:
    """The same, with the columns that describe plain recordings."""
    return _read(Path(path), SPELLINGS | _OF_RECORDINGS)
