"""`skyfix plan`."""

from pathlib import Path
from typing import Annotated

import typer

from skyfix.cli import sky_options as sky
from skyfix.cli.common import Json, Seed, Workers, numbers, print_json, print_table
from skyfix.errors import InputError

__all__ = ["plan"]

_POINTS = 20


def plan(
    region: Annotated[
        str, typer.Option(metavar="SOUTH,NORTH,WEST,EAST", help="Where the transmitters are.")
    ],
    candidates: Annotated[
        Path | None,
        typer.Argument(
            help="A table of name,lat_deg,lon_deg. Without it, any place in and about the region."
        ),
    ] = None,
    choose: Annotated[int, typer.Option(help="How many sites to choose, or to add.")] = 1,
    stations: Annotated[Path | None, typer.Option(help="The receivers that exist already.")] = None,
    date: Annotated[
        str | None, typer.Option(help="With --carrier-mhz, plan for this day's ionosphere.")
    ] = None,
    hours: Annotated[list[str] | None, typer.Option(help="UTC; by default 0,4,8,12,16,20.")] = None,
    carrier_mhz: Annotated[
        list[str] | None, typer.Option(help="One frequency or more, with commas.")
    ] = None,
    f107: sky.F107 = None,
    space_weather: sky.SpaceWeatherFile = None,
    coefficients: sky.Coefficients = "ccir",
    calibration: sky.CalibrationFile = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the maps, and the network as stations.csv.")
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Choose the best sites for receivers, or where to add one."""
    import numpy as np

    from skyfix.checks import as_seed, as_times
    from skyfix.io.files import refuse_foreign, refuse_inputs
    from skyfix.io.stations import read_stations
    from skyfix.studies.planning import WORST_M, Conditions, open_sites, plan_network
    from skyfix.studies.study import Grid

    edges = numbers("--region", [region])
    if len(edges) != 4 or not edges[0] < edges[1] or edges[2] == edges[3]:
        raise InputError(
            f"--region {region!r} is not SOUTH,NORTH,WEST,EAST in degrees, such as 26,36,106,118"
        )
    west, east = edges[2] - 360 * (edges[2] > edges[3]), edges[3]  # it may cross the 180th meridian
    if edges[2] > edges[3] and east - west > 180:
        raise InputError(f"--region {region!r} has its west and east swapped")
    target = Grid(lat_deg=(edges[0], edges[1]), lon_deg=(west, east), count=_POINTS)
    conditions = Conditions()
    if date or hours or carrier_mhz or f107 or space_weather or calibration:
        if not (date and carrier_mhz):
            raise InputError("a plan over the ionosphere needs --date and --carrier-mhz")
        day = as_times("--date", date).astype("datetime64[D]")
        conditions = Conditions(
            times=day
            + (3600 * np.array(numbers("--hours", hours) or range(0, 24, 4))).astype(
                "timedelta64[s]"
            ),
            carriers_hz=[
                sky.megahertz("--carrier-mhz", each)
                for each in numbers("--carrier-mhz", carrier_mhz)
            ],
            ionosphere=sky.ionosphere_of(
                f"{day}T12:00", f107, None, space_weather, coefficients, calibration, 0.0
            ),
        )
    if out:
        refuse_inputs([out / "stations.csv"], (candidates, stations))
        refuse_foreign(out, ("stations.csv", "report.html"), beside="sites.geojson")
    existing = read_stations(stations) if stations else {}
    offered = read_stations(candidates) if candidates else open_sites(target)
    best = plan_network(
        offered,
        target.points_deg(),
        choose=choose,
        existing=existing,
        conditions=conditions,
        seed=as_seed(seed),
        workers=workers,
    )
    page = None
    if out:
        from skyfix.report.plan import write_report

        page = str(write_report(best, existing, offered, target, conditions, out))
    if json:
        sites = [
            {"name": name, "lat_deg": lat_deg, "lon_deg": lon_deg}
            for name, (lat_deg, lon_deg) in best.chosen.items()
        ]
        means = {"mean_km": best.mean_m / 1e3, "before_mean_km": best.before_mean_m / 1e3}
        print_json(
            {
                "chosen": sites,
                **means,
                "blind_share": best.blind_share,
                "exhaustive": best.exhaustive,
                "report": page,
            }
        )
        return
    print_table(
        ("Site", "Latitude", "Longitude"),
        [(name, *(f"{x:g}" for x in each)) for name, each in best.chosen.items()],
    )
    before = "as it is" if best.before == existing else "with the first candidates listed"
    print(
        f"Mean bound on the error: {best.mean_m / 1e3:.1f} km, "
        f"against {best.before_mean_m / 1e3:.1f} km {before}"
    )
    if best.blind_share:
        print(
            f"{best.blind_share:.0%} of the region cannot be located, "
            f"and counts as {WORST_M / 1e3:g} km"
        )
    if page:
        print(f"Report: {page}")
