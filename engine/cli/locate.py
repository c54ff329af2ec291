"""`skyfix locate`."""

from pathlib import Path
from typing import Annotated

import typer

from skyfix.cli.common import Json, Workers, print_json
from skyfix.errors import InputError, NoFixError

__all__ = ["locate"]


def _from_recordings(
    files: list[Path], stations: Path | None, estimator: str | None, solver: str | None, json: bool
) -> None:
    from skyfix.cli.fix_output import describe_location, print_location
    from skyfix.field import locate_recordings
    from skyfix.io.stations import read_stations
    from skyfix.tdoa.estimators import DEFAULT_ESTIMATOR

    positions = read_stations(stations) if stations else None
    found = locate_recordings(
        files, stations=positions, estimator=estimator or DEFAULT_ESTIMATOR, solver=solver
    )
    fix = describe_location(found)
    if json:
        print_json({"fixes": [fix]})
    else:
        print_location(fix)


def _from_table(
    tdoa: Path, stations: Path, solver: str | None, workers: int | None, json: bool
) -> None:
    from skyfix.cli.fix_output import describe, print_fix, print_fixes
    from skyfix.field import locate_table
    from skyfix.io.delays import read_delays
    from skyfix.io.stations import read_stations
    from skyfix.solvers import Status
    from skyfix.solvers.batch import DEFAULT_SOLVER

    table = read_delays(tdoa, read_stations(stations))
    found = locate_table(table, solver=solver or DEFAULT_SOLVER, workers=workers)
    fixes = [
        {"fix": name} | fix
        for name, fix in zip(table.fixes, describe(found, table.stations), strict=True)
    ]
    failed = found.status.min() > Status.POOR_FIT
    if json:
        print_json({"fixes": fixes})
    elif len(fixes) > 1:
        print_fixes(fixes)
    elif not failed:
        print_fix(fixes[0])
    if failed:
        raise NoFixError(f"no fix: {'; '.join(dict.fromkeys(fix['reason'] for fix in fixes))}")


def locate(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE...]", help="KiwiSDR recordings, one a receiver."),
    ] = None,
    tdoa: Annotated[
        Path | None,
        typer.Option(help="A table of fix,station,reference,tdoa_us, instead of recordings."),
    ] = None,
    stations: Annotated[
        Path | None,
        typer.Option(
            help="A table of name,lat_deg,lon_deg. Recordings may have position files instead."
        ),
    ] = None,
    estimator: Annotated[
        str | None, typer.Option(help="first-arrival (the default), gcc-phat, gcc-ml and so on.")
    ] = None,
    solver: Annotated[
        str | None,
        typer.Option(
            "--solver",
            "--method",
            help="skywave, ground-wave, one-hop, sdp and so on. By default skywave, "
            "but ground-wave for recordings below 500 kHz.",
        ),
    ] = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Locate a transmitter from KiwiSDR recordings, or from a table of delays."""
    if bool(files) == bool(tdoa):
        raise InputError("give either recordings, or --tdoa FILE with --stations FILE")
    if files:
        _from_recordings(files, stations, estimator, solver, json)
    elif tdoa and stations and not estimator:
        _from_table(tdoa, stations, solver, workers, json)
    else:
        raise InputError("--tdoa needs --stations FILE, and has no use for --estimator")
