"""`skyfix locate`."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skyfix.cli.common import Json, print_json, print_table

if TYPE_CHECKING:
    from skyfix.solvers import Fixes

__all__ = ["locate"]


def _described(fixes: "Fixes") -> list[dict[str, Any]]:
    """Each fix as its JSON object."""
    from skyfix.solvers import Status

    ellipses = zip(*(axis.tolist() for axis in fixes.ellipse95), strict=True)
    return [
        {
            "lat_deg": float(fixes.lat_deg[row]),
            "lon_deg": float(fixes.lon_deg[row]),
            "ellipse95": {"major_km": major / 1e3, "minor_km": minor / 1e3, "azimuth_deg": azimuth},
            "status": Status(fixes.status[row]).label,
            "reason": Status(fixes.status[row]).reason,
            "height_km": float(fixes.height_m[row]) / 1e3,
            "second": None
            if math.isnan(fixes.second_deg[row, 0])
            else dict(zip(("lat_deg", "lon_deg"), fixes.second_deg[row].tolist(), strict=True)),
        }
        for row, (major, minor, azimuth) in enumerate(ellipses)
    ]


def _position(fix: dict[str, Any]) -> str:
    lat, lon = fix["lat_deg"], fix["lon_deg"]
    return f"{abs(lat):.4f} {'S' if lat < 0 else 'N'}, {abs(lon):.4f} {'W' if lon < 0 else 'E'}"


def _shown(value: float, pattern: str) -> str:
    return "-" if math.isnan(value) else format(value, pattern)


def _print_fix(fix: dict[str, Any]) -> None:
    ellipse = fix["ellipse95"]
    print(f"Position: {_position(fix)}")
    print(
        f"95 % ellipse: semi-axes {ellipse['major_km']:.1f} and {ellipse['minor_km']:.1f} km, "
        f"the major at {ellipse['azimuth_deg']:.0f} degrees"
    )
    print(f"Status: {fix['status']} ({fix['reason']})")
    if fix["second"]:
        print(f"Second position: {_position(fix['second'])}")
    if not math.isnan(fix["height_km"]):
        print(f"Mirror height: {fix['height_km']:.0f} km")


def _print_recordings(fix: dict[str, Any]) -> None:
    _print_fix(fix)
    print(f"Compared: {fix['duration_s']:.1f} s\n")
    print_table(
        ("Receiver", "Position", "Rate, Hz", "Residual, km", "Used"),
        [
            (
                each["name"],
                _position(each),
                _shown(each["sample_rate_hz"], ".3f"),
                _shown(each["residual_km"], "z.1f"),
                "yes" if each["used"] else f"no: {each['left_out']}",
            )
            for each in fix["receivers"]
        ],
        text=1,
    )
    print()
    print_table(
        ("Station - reference", "TDOA, us", "Sigma, us"),
        [
            (
                f"{each['station']} - {each['reference']}",
                _shown(each["tdoa_s"] * 1e6, "z.1f"),
                _shown(each["sigma_s"] * 1e6, ".1f"),
            )
            for each in fix["delays"]
        ],
    )


def locate(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="KiwiSDR recordings, one a receiver.")
    ],
    stations: Annotated[
        Path | None,
        typer.Option(help="A table of name,lat_deg,lon_deg, in place of the position files."),
    ] = None,
    estimator: Annotated[
        str | None, typer.Option(help="first-arrival (the default), gcc-phat, gcc-ml and so on.")
    ] = None,
    solver: Annotated[
        str | None, typer.Option(help="By default ground-wave below 500 kHz, else one-hop.")
    ] = None,
    json: Json = False,
) -> None:
    """Locate a transmitter from GNSS-stamped KiwiSDR recordings."""
    from skyfix.field import locate_recordings
    from skyfix.io.stations import read_stations
    from skyfix.tdoa.estimators import DEFAULT_ESTIMATOR

    found = locate_recordings(
        files,
        stations=read_stations(stations) if stations else None,
        estimator=estimator or DEFAULT_ESTIMATOR,
        solver=solver,
    )
    (fix,) = _described(found.fixes)
    fix["duration_s"], fix["delays"] = found.duration_s, [asdict(each) for each in found.delays]
    fix["receivers"] = [asdict(each) | {"used": not each.left_out} for each in found.receivers]
    for each in fix["receivers"]:
        each["residual_km"] = each.pop("residual_m") / 1e3
    if json:
        print_json({"fixes": [fix]})
    else:
        _print_recordings(fix)
