"""`skyfix link`."""

from pathlib import Path
from typing import Annotated

import typer

from skyfix.cli import sky_options as sky
from skyfix.cli.common import Json, print_json, print_table

__all__ = ["link"]


def link(
    from_: Annotated[str, typer.Option("--from", metavar="LAT,LON", help="The transmitter.")],
    to: Annotated[str, typer.Option(metavar="LAT,LON", help="The receiver.")],
    time: Annotated[
        str, typer.Option(metavar="ISO", help="Such as 2024-03-20T12:00; UTC by default.")
    ],
    carrier_mhz: Annotated[float, typer.Option(help="The frequency.")],
    f107: sky.F107 = None,
    kp: sky.Kp = None,
    space_weather: sky.SpaceWeatherFile = None,
    coefficients: sky.Coefficients = "ccir",
    calibration: sky.CalibrationFile = None,
    sporadic_e_mhz: sky.SporadicE = 0.0,
    seed: Annotated[
        int | None,
        typer.Option(help="Draws a disturbed ionosphere, instead of the monthly median."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="A folder for report.html, with the rays and the scattering function."),
    ] = None,
    json: Json = False,
) -> None:
    """List the skywave modes of one path, with its MUF and skip distance."""
    from skyfix.channel.link import COLUMNS, describe_link, headline, mode_rows
    from skyfix.channel.skypath import SkyPath

    path = SkyPath(
        from_deg=sky.position("--from", from_),
        to_deg=sky.position("--to", to),
        time=time,
        carrier_hz=sky.megahertz("--carrier-mhz", carrier_mhz),
        ionosphere=sky.ionosphere_of(
            time, f107, kp, space_weather, coefficients, calibration, sporadic_e_mhz
        ),
        within_db=60.0,
    )
    result = describe_link(path, seed)
    if out:
        from skyfix.report.link import write_report

        result |= write_report(path, seed, result, out)
    if json:
        print_json(result)
        return
    if result["modes"]:
        print_table(COLUMNS, mode_rows(result))
    print(headline(result))
    if out:
        print(f"Report: {result['report']}")
