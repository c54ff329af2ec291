"""`skyfix calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skyfix.cli import sky_options as sky
from skyfix.cli.common import Force, Json, print_json, print_table
from skyfix.errors import InputError

if TYPE_CHECKING:
    from skyfix.ionosphere.fitting import Score

__all__ = ["calibrate"]

_STAGES = ("before", "fitted", "left_out")


def _described(score: "Score") -> dict[str, Any]:
    unit, scale = ("mhz", 1e6) if score.quantity == "foF2" else ("km", 1e3)
    misfits = {stage: getattr(score, stage) for stage in _STAGES}
    return {"station": score.station, "quantity": score.quantity, "soundings": score.soundings} | {
        stage: each and {f"rms_{unit}": each.rms / scale, "median_share": each.median_share}
        for stage, each in misfits.items()
    }


def _cell(misfit: dict[str, float] | None) -> str:
    if not misfit:
        return "-"
    rms = f"{misfit['rms_mhz']:.2f} MHz" if "rms_mhz" in misfit else f"{misfit['rms_km']:.1f} km"
    return f"{rms} {100 * misfit['median_share']:4.1f} %"


def calibrate(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="DIDBase exports, or tables of time, foF2 and hmF2."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The calibration to write.")] = Path("calibration.json"),
    stations: Annotated[
        Path | None,
        typer.Option(help="A table of name,lat_deg,lon_deg, for files that give no position."),
    ] = None,
    date: Annotated[
        str | None, typer.Option(help="The first day of files that hold only times of day.")
    ] = None,
    f107: Annotated[
        float | None, typer.Option(help="The 81-day mean solar flux at the time.")
    ] = None,
    space_weather: sky.SpaceWeatherFile = None,
    coefficients: sky.Coefficients = "ccir",
    force: Force = False,
    json: Json = False,
) -> None:
    """Fit a regional correction to ionosonde files, and test it on each station left out."""
    from skyfix.io.calibrations import write_calibration
    from skyfix.io.files import refuse_overwrite, replaced_input
    from skyfix.io.ionosondes import read_soundings
    from skyfix.io.space_weather import read_space_weather
    from skyfix.io.stations import read_stations
    from skyfix.ionosphere import fitting

    flux = read_space_weather(space_weather) if space_weather and f107 is None else f107
    if flux is None:  # a wrong flux would be fitted as if it were the region's
        raise InputError(
            "give the solar flux at the time of the soundings: --f107 or --space-weather"
        )
    if replaced_input([out], files):
        raise InputError(f"--out {out} is one of the input files")
    if not force:
        refuse_overwrite(out)
    records = read_soundings(
        files, f107=flux, stations=read_stations(stations) if stations else None, date=date
    )
    fitted = fitting.calibrate(records, coefficients=coefficients)
    scores = [
        _described(each)
        for each in fitting.score_calibration(fitted, records, coefficients=coefficients)
    ]
    write_calibration(fitted, out)
    corrected = [each.quantity for each in fitted.corrections]
    missed = [
        f"{s['quantity']} at {s['station']}"
        for s in scores
        if s["fitted"]["median_share"] > fitting.RULE
    ]
    if json:
        print_json(
            {
                "calibration": str(out),
                "corrected": corrected,
                "rule_met": not missed,
                "errors": scores,
            }
        )
        return
    print("RMS and median error. 'Left out' is from a fit to the other stations alone.")
    print_table(
        ("Station", "Quantity", "Soundings", "Before", "Fitted", "Left out"),
        [
            (s["station"], s["quantity"], str(s["soundings"]), *(_cell(s[k]) for k in _STAGES))
            for s in scores
        ],
    )
    print(f"Corrected: {', '.join(corrected) or 'nothing'}. ", end="")
    print(f"Still above 5 %: {', '.join(missed)}." if missed else "Every median is within 5 %.")
    print(f"Calibration: {out}")
