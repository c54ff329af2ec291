"""`skyfix urban study` and `skyfix urban demo`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skyfix.cli import urban_options as site
from skyfix.cli.common import (
    Force,
    Json,
    Seed,
    Workers,
    listed,
    numbers,
    print_json,
    print_table,
    progress_bars,
)

if TYPE_CHECKING:
    from skyfix.urban.sites import Site

__all__ = ["demo", "study"]


def _run(place: "Site", out: Path, worlds: int, json: bool, **options: Any) -> None:
    from skyfix.io.results import write_results
    from skyfix.report.campus import summary_table, write_report
    from skyfix.studies.campus import run_campus
    from skyfix.urban.database import kept_database

    with progress_bars() as progress:
        database = kept_database(
            out / "database.npz",
            place,
            worlds,
            options["seed"],
            options["workers"],
            partial(progress, "Points"),
        )
        campus = run_campus(database, progress=partial(progress, "Models"), **options)
    write_results(campus.results, out)
    page, (columns, rows) = write_report(campus, out), summary_table(campus.results)
    if json:
        figures = campus.results[["median_m", "mean_m", "p90_m", "coverage", "failure_rate"]]
        summary = figures.to_dataframe().reset_index().to_dict("records")
        print_json({"report": str(page), "results": str(out / "results.nc"), "summary": summary})
        return
    print("Position error of hidden emitters, simulated:")
    print_table(columns, rows)
    print(f"Report: {page}")


def study(
    buildings: site.Buildings,
    out: Annotated[Path, typer.Option(help="The folder for results.nc and report.html.")],
    sensors: Annotated[
        Path | None,
        typer.Option(
            help="As for trace. By default four 25 m masts at ±200 m, with a grid to ±330 m."
        ),
    ] = None,
    carrier_mhz: Annotated[float, typer.Option(help="The emitters' frequency.")] = 2400.0,
    bandwidth_mhz: Annotated[str, typer.Option(help="One or more, with commas.")] = "1,4,20",
    regressor: Annotated[
        list[str] | None, typer.Option(help="With commas, or repeated; by default all.")
    ] = None,
    emitters: Annotated[int, typer.Option(help="How many are located.")] = 1000,
    known_count: Annotated[int, typer.Option(help="How many more serve to calibrate.")] = 100,
    snr_db: Annotated[float, typer.Option(help="At each sensor.")] = 20.0,
    frame: site.Frame = "geographic",
    origin: site.Origin = None,
    area_m: site.Area = None,
    step_m: site.Step = 3.0,
    heights_m: site.Heights = "1.5",
    default_height_m: site.DefaultHeight = 10.0,
    worlds: site.Worlds = 4,
    seed: Seed = 0,
    workers: Workers = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Compare the regressors with TDOA alone, on simulated emitters that buildings hide."""
    from skyfix.io.files import refuse_overwrite, writable_folder
    from skyfix.studies.campus import as_choices
    from skyfix.urban.locators import REGRESSORS

    writable_folder(out)
    if not force:
        refuse_overwrite(out / "results.nc")
    bandwidths_hz, regressors = as_choices(
        [1e6 * each for each in numbers("--bandwidth-mhz", [bandwidth_mhz])],
        listed(regressor) or REGRESSORS,
    )
    place = site.site_of(
        buildings, sensors, carrier_mhz, frame, origin, area_m, step_m, heights_m, default_height_m
    )
    _run(
        place,
        out,
        worlds,
        json,
        bandwidths_hz=bandwidths_hz,
        regressors=regressors,
        emitters=emitters,
        calibration=known_count,
        snr_db=snr_db,
        seed=seed,
        workers=workers,
    )


def demo(
    out: Annotated[Path, typer.Option(help="The folder for report.html.")] = Path(
        "skyfix-urban-demo"
    ),
    seed: Seed = 0,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Locate hidden emitters on a small made-up campus, and write a report."""
    from skyfix.io.files import refuse_overwrite, writable_folder
    from skyfix.studies.campus import demo_site

    writable_folder(out)
    if not (out / "database.npz").exists():
        refuse_overwrite(out / "results.nc", remedy="choose another folder")
    _run(
        demo_site(),
        out,
        4,
        json,
        bandwidths_hz=(4e6, 20e6),
        regressors=("matcher", "knn"),
        emitters=300,
        calibration=30,
        seed=seed,
        workers=workers,
    )
