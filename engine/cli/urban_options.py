"""The options that describe a site, for the commands under `skyfix urban`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skyfix.cli.common import numbers
from skyfix.cli.sky_options import position
from skyfix.errors import InputError

if TYPE_CHECKING:
    from skyfix.urban.sites import Site

__all__ = [
    "Area",
    "Bandwidth",
    "Buildings",
    "DefaultHeight",
    "Frame",
    "Heights",
    "Origin",
    "Step",
    "Worlds",
    "site_of",
]

Buildings = Annotated[Path, typer.Argument(help="OpenStreetMap (.osm, .pbf) or GeoJSON.")]
Frame = Annotated[str, typer.Option(help="geographic, or local if the file holds metres.")]
Origin = Annotated[
    str | None,
    typer.Option(metavar="LAT,LON", help="Where (0, 0) is; by default the buildings' middle."),
]
Area = Annotated[
    str | None, typer.Option(metavar="WEST,EAST,SOUTH,NORTH", help="The grid's edges, in metres.")
]
Step = Annotated[float, typer.Option(help="Between the grid's points.")]
Heights = Annotated[str, typer.Option(help="The emitters' heights, with commas.")]
DefaultHeight = Annotated[float, typer.Option(help="Of buildings with neither height nor levels.")]
Worlds = Annotated[
    int, typer.Option(help="Draws of the map's errors, each of which is traced too.")
]
Bandwidth = Annotated[float, typer.Option(help="The band that the signals fill.")]


def site_of(
    buildings: Path,
    sensors: Path | None,
    carrier_mhz: float,
    frame: str,
    origin: str | None,
    area_m: str | None,
    step_m: float,
    heights_m: str,
    default_height_m: float,
) -> "Site":
    """With no table of sensors, those and the area are the campus study's."""
    from skyfix.studies.campus import CAMPUS_AREA_M, CAMPUS_SENSORS_M
    from skyfix.urban.scenes import read_scene
    from skyfix.urban.sensors import read_places
    from skyfix.urban.sites import as_site

    if not 30 <= carrier_mhz <= 100_000:
        raise InputError(
            f"--carrier-mhz {carrier_mhz:g} must be from 30 to 100,000; 2.4 GHz is 2400"
        )
    origin_deg = position("--origin", origin) if origin else None
    scene = read_scene(buildings, frame, origin_deg=origin_deg, default_height_m=default_height_m)
    return as_site(
        scene,
        read_places(sensors, scene) if sensors else CAMPUS_SENSORS_M,
        carrier_hz=1e6 * carrier_mhz,
        area_m=numbers("--area-m", [area_m]) if area_m else None if sensors else CAMPUS_AREA_M,
        step_m=step_m,
        heights_m=numbers("--heights-m", [heights_m]),
    )
