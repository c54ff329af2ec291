"""Tables of places in a scene, such as its sensors: in metres, or by latitude and longitude."""

import math
from os import PathLike
from pathlib import Path

from skyfix.errors import InputError
from skyfix.io import stations
from skyfix.io.tables import read_table
from skyfix.urban.scenes import FURTHEST_M, Scene

__all__ = ["read_places"]

_METRES = r"(_(m|metres|meters))?"
_SPELLINGS = stations.SPELLINGS | {
    "name": stations.SPELLINGS["name"] + r"|sensor(_?name)?|folder",
    "east_m": rf"(east(ing)?|x){_METRES}",
    "north_m": rf"(north(ing)?|y){_METRES}",
    "height_m": rf"(height|up|z|mast|mast_height){_METRES}",
}
_REQUIRED = {"name", "east_m or lon_deg", "north_m or lat_deg", "height_m"}


def read_places(path: str | PathLike[str], scene: Scene) -> dict[str, tuple[float, float, float]]:
    """Metres east, north and above the ground, by name."""
    table = read_table(Path(path), _SPELLINGS, _REQUIRED)
    is_local = {"east_m", "north_m"} <= table.headers.keys()
    if not is_local and not {"lat_deg", "lon_deg"} <= table.headers.keys():
        raise InputError(f"{path} needs both east_m and north_m, or both lat_deg and lon_deg")
    places: dict[str, tuple[float, float, float]] = {}
    for row in table.rows:
        name = table.new_name(row, places)
        if is_local:
            east_m, north_m = table.number(row, "east_m"), table.number(row, "north_m")
        else:
            east_m, north_m = scene.to_local_m(stations.position_in(table, row)).tolist()
        if (away_km := math.hypot(east_m, north_m) / 1e3) > FURTHEST_M / 1e3:
            raise table.error(row, f"{name} is {away_km:,.0f} km from the scene's origin")
        if not (height_m := table.number(row, "height_m")) > 0:
            raise table.error(row, f"{name} is not above the ground")
        places[name] = east_m, north_m, height_m
    return places
