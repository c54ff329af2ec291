"""The station table: `name,lat_deg,lon_deg`."""

import re
from os import PathLike
from pathlib import Path

from skyfix.io.tables import Row, Table, read_table

__all__ = ["SPELLINGS", "position_in", "read_stations"]

_DEGREES = r"(_?(deg|degrees|dd|n|e|deg_[ne]))?"
SPELLINGS = {
    "name": r"(station|receiver|site)(_?name)?|name|call_?sign",
    "lat_deg": rf"lat(itude)?{_DEGREES}",
    "lon_deg": rf"(lon(g|gitude)?|lng){_DEGREES}",
}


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


def read_stations(path: str | PathLike[str]) -> dict[str, tuple[float, float]]:
    """Latitude and longitude by station name. Names must differ in more than letter case."""
    table = read_table(Path(path), SPELLINGS, required=set(SPELLINGS))
    stations: dict[str, tuple[str, tuple[float, float]]] = {}
    for row in table.rows:
        name = row[1]["name"]
        if not name:
            raise table.error(row, "the station has no name")
        position = position_in(table, row)
        if stations.setdefault(name.casefold(), (name, position))[1] != position:
            raise table.error(row, f"{name} is listed twice, at different positions")
    return dict(stations.values())
