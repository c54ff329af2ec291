"""`skyfix locate`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from skyfix.cli import sky_options as sky
from skyfix.cli.common import (
    Json,
    Workers,
    no_fix_as_json,
    numbers,
    print_json,
    print_table,
    progress_bar,
)
from skyfix.errors import InputError, NoFixError

__all__ = ["locate"]

Position = tuple[float, float]


def _print_fix(fix: dict[str, Any]) -> None:
    from skyfix.field.describing import fix_tables, headline

    print(*headline(fix), sep="\n")
    for columns, rows in fix_tables(fix):
        print()
        print_table(columns, rows, text=columns[-1] == "Used")


def _from_recordings(
    files: list[Path],
    options: dict[str, Any],
    truth: Position | None,
    saved: dict[str, Path | None],
    json: bool,
) -> None:
    from skyfix.field import locate_recordings
    from skyfix.field.describing import describe_location
    from skyfix.io.files import refuse_overwrite

    refuse_overwrite(
        *(path for name in ("biases", "corpus") if (path := saved[name])),
        remedy="choose another name",
    )
    with no_fix_as_json(json), progress_bar("Segments", transient=True) as progress:
        found = locate_recordings(files, progress=progress, **options)
    fix, written = describe_location(found), {}
    if truth:
        from skyfix.field import campaign
        from skyfix.io.biases import write_biases

        fix["truth"] = campaign.score_campaign(found, truth)
        if path := saved["biases"]:
            earlier = {name.casefold(): each for name, each in (options["biases_s"] or {}).items()}
            write_biases(
                {
                    name: each + earlier.get(name.casefold(), 0)
                    for name, each in campaign.receiver_biases(found, truth).items()
                },
                path,
            )
            written["biases"] = str(path)
        if path := saved["corpus"]:
            campaign.save_segments(found, truth, path)
            written["corpus"] = str(path)
    if path := saved["report"]:
        from skyfix.report.location import write_report

        written["report"] = str(write_report(found, fix, path))
    if json:
        print_json({"fixes": [fix], **written})
        return
    _print_fix(fix)
    print(
        "".join(f"\n{name.capitalize()}: {path}" for name, path in written.items()),
        end="\n" * bool(written),
    )


def _from_table(
    tdoa: Path,
    stations: Path,
    options: dict[str, Any],
    truth: Position | None,
    out: Path | None,
    json: bool,
) -> None:
    import numpy as np

    from skyfix.field.describing import describe, fix_lines
    from skyfix.field.tables import solve_table
    from skyfix.io.delays import read_delays
    from skyfix.io.stations import read_stations

    table = read_delays(tdoa, read_stations(stations))
    batch, found = solve_table(table, **options)
    fixes = [
        {"fix": name} | fix
        for name, fix in zip(table.fixes, describe(found, table.stations), strict=True)
    ]
    for fix, error_m, held in (
        zip(fixes, found.error_m(truth), found.covers(truth), strict=True) if truth else ()
    ):
        fix["truth"] = {"error_km": error_m / 1e3, "in_ellipse": bool(held)}
    placed, written = np.flatnonzero(np.isfinite(found.lat_deg)), {}
    if out and placed.size:
        from skyfix.report.location import write_table_report

        first = batch.arrivals(table.stations_deg, slice(placed[0], placed[0] + 1))
        written["report"] = str(write_table_report(first, found, fixes, table.stations, truth, out))
    if json:
        print_json({"fixes": fixes, **written})
    elif len(fixes) > 1:
        print_table(*fix_lines(fixes), text=1)
    elif placed.size:
        _print_fix(fixes[0])
    if written and not json:
        print(f"\nReport: {written['report']}")
    if not placed.size:
        raise NoFixError(f"no fix: {'; '.join(dict.fromkeys(fix['reason'] for fix in fixes))}")


def locate(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE...]",
            help="One recording a receiver: KiwiSDR, SigMF, stereo I/Q WAV or .npy.",
        ),
    ] = None,
    tdoa: Annotated[
        Path | None,
        typer.Option(help="A table of fix,station,reference,tdoa_us, instead of recordings."),
    ] = None,
    stations: Annotated[
        Path | None,
        typer.Option(
            help="A table of name,lat_deg,lon_deg; for plain files also start and centre_hz."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the report, GeoJSON and tables.")
    ] = None,
    estimator: Annotated[
        str | None,
        typer.Option(help="lag-net (the default), first-arrival, gcc-phat and so on, or weights."),
    ] = None,
    solver: Annotated[
        str | None,
        typer.Option(
            help="skywave, ground-wave, one-hop, sdp and so on. By default skywave, "
            "but ground-wave for recordings below 500 kHz.",
        ),
    ] = None,
    band_hz: Annotated[
        str | None,
        typer.Option(
            metavar="LOW,HIGH",
            help="The signal's edges, in true frequency or about the shared band's middle.",
        ),
    ] = None,
    segment_s: Annotated[
        float | None, typer.Option(help="By default about 5, or longer for a weak signal.")
    ] = None,
    max_segments: Annotated[int, typer.Option(help="Of a long recording, so many are used.")] = 240,
    max_offset_hz: Annotated[
        float, typer.Option(help="How far the receivers' tuning may differ.")
    ] = 50.0,
    biases: Annotated[
        Path | None, typer.Option(help="A table of name,bias_us to take out.")
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(metavar="ISO", help="With --tdoa and --carrier-mhz, for the ionosphere."),
    ] = None,
    carrier_mhz: Annotated[float | None, typer.Option(help="Likewise.")] = None,
    f107: Annotated[
        float | None, typer.Option(help="The 81-day mean solar flux, if it is known.")
    ] = None,
    space_weather: sky.SpaceWeatherFile = None,
    coefficients: sky.Coefficients = "ccir",
    calibration: sky.CalibrationFile = None,
    truth: Annotated[
        str | None, typer.Option(metavar="LAT,LON", help="The known transmitter, to score against.")
    ] = None,
    save_biases: Annotated[
        Path | None, typer.Option(help="With --truth, write the receivers' biases.")
    ] = None,
    save_corpus: Annotated[
        Path | None,
        typer.Option(metavar="X.zarr", help="With --truth, write the segments to fine-tune on."),
    ] = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Locate a transmitter from recordings, or from a table of delays."""
    if bool(files) == bool(tdoa):
        raise InputError("give either recordings, or --tdoa FILE with --stations FILE")
    known = sky.position("--truth", truth) if truth else None
    if (save_biases or save_corpus) and not (known and files):
        raise InputError("--save-biases and --save-corpus need recordings, and --truth")
    if (calibration or coefficients != "ccir") and not (f107 or space_weather):
        raise InputError(
            "--calibration and --coefficients need the solar flux: --f107 or --space-weather"
        )
    told = partial(
        sky.ionosphere_of,
        f107=f107,
        kp=None,
        space_weather=space_weather,
        coefficients=coefficients,
        calibration=calibration,
        sporadic_e_mhz=0.0,
    )
    sky_at = told if f107 is not None or space_weather else None
    if out:
        from skyfix.report.location import check_folder

        check_folder(out, (tdoa, stations, biases), recordings=not tdoa)
    if tdoa:
        if not stations or estimator or band_hz or segment_s or biases:
            raise InputError(
                "--tdoa needs --stations FILE, "
                "and has no use for --estimator or other options on signals"
            )
        if (time is None) != (carrier_mhz is None) or (sky_at and not time):
            raise InputError("priors from the ionosphere need both --time and --carrier-mhz")
        carrier_hz = None if carrier_mhz is None else sky.megahertz("--carrier-mhz", carrier_mhz)
        options: dict[str, Any] = {
            "time": time,
            "carrier_hz": carrier_hz,
            "ionosphere": sky_at(time) if sky_at and time else None,
        }
        _from_table(
            tdoa,
            stations,
            options | {"solver": solver or "skywave", "workers": workers},
            known,
            out,
            json,
        )
        return
    from skyfix.io.biases import read_biases
    from skyfix.io.stations import read_station_table

    edges_hz = numbers("--band-hz", [band_hz]) if band_hz else None
    if time or carrier_mhz or len(edges_hz or (0, 0)) != 2:
        raise InputError(
            "--band-hz takes LOW,HIGH"
            if band_hz
            else "recordings give their own time and frequency; the station table can replace them"
        )
    options = {
        "estimator": estimator,
        "solver": solver,
        "band_hz": edges_hz and tuple(edges_hz),
        "segment_s": segment_s,
        "workers": workers,
    }
    options |= {"max_segments": max_segments, "max_offset_hz": max_offset_hz, "ionosphere": sky_at}
    options |= {
        "stations": stations and read_station_table(stations),
        "biases_s": biases and read_biases(biases),
    }
    _from_recordings(
        files or [],
        options,
        known,
        {"report": out, "biases": save_biases, "corpus": save_corpus},
        json,
    )
