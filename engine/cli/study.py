"""`skyfix study` and `skyfix replay`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from skyfix.cli.common import (
    Cluster,
    Force,
    Json,
    ScenarioName,
    Seed,
    Workers,
    listed,
    print_json,
    print_table,
    progress_bar,
)
from skyfix.errors import InputError

__all__ = ["replay", "study"]


def study(
    scenario: ScenarioName,
    out: Annotated[
        Path, typer.Option(help="The folder for results.nc and report.html, or to resume in.")
    ],
    trials: Annotated[
        int | None, typer.Option(help="At each point, in place of the file's.")
    ] = None,
    depth: Annotated[str | None, typer.Option(help="Likewise: waveform, delay or bound.")] = None,
    estimator: Annotated[
        list[str] | None, typer.Option(help="Likewise; with commas, or repeated.")
    ] = None,
    solver: Annotated[list[str] | None, typer.Option(help="Likewise.")] = None,
    report: Annotated[
        bool, typer.Option(help="Write the report, with its figures and tables.")
    ] = True,
    seed: Seed = 0,
    workers: Workers = None,
    cluster: Cluster = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Run Monte Carlo trials of a network of receivers, and compare methods on them."""
    from skyfix.io.files import refuse_foreign
    from skyfix.studies.runner import run_study
    from skyfix.studies.study_files import load_study
    from skyfix.studies.summary import summary_records, summary_table

    changes: dict[str, Any] = {
        "trials": trials,
        "depth": depth,
        "estimators": listed(estimator) or None,
        "solvers": listed(solver) or None,
    }
    chosen = replace(
        load_study(scenario), **{key: value for key, value in changes.items() if value is not None}
    )
    if estimator and chosen.depth != "waveform":
        raise InputError(
            f"estimators need --depth waveform; at {chosen.depth} there are no signals"
        )
    if report and not force:
        refuse_foreign(out, ("points.csv", "map.geojson", "report.html"), beside="summary.csv")
    with progress_bar("Trials") as progress:
        results = run_study(
            chosen,
            seed=seed,
            out=out,
            force=force,
            workers=workers,
            cluster=cluster,
            progress=progress,
        )
    files = {"results": str(out / "results.nc")}
    if report:
        from skyfix.report.study import write_report

        files["report"] = str(write_report(results, out))
    if json:
        print_json(files | {"seed": seed, "summary": summary_records(results)})
        return
    print_table(*summary_table(results, intervals=False))
    print("\n".join(f"{name.capitalize()}: {path}" for name, path in files.items()))


def replay(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A finished study's folder.")],
    trial: Annotated[int | None, typer.Option(help="By default, the first method's worst.")] = None,
    point: Annotated[
        int | None, typer.Option(help="Counted from 0, a row of latitude at a time.")
    ] = None,
    case: Annotated[
        int | None, typer.Option(help="The sweep's combination, counted from 0.")
    ] = None,
    json: Json = False,
) -> None:
    """Run one trial of a study again, and plot it. What is not given is that of the worst error."""
    import numpy as np

    from skyfix.checks import as_count
    from skyfix.io.results import open_results
    from skyfix.report.replay import FIX_COLUMNS, against_reference_s, fix_rows, write_report
    from skyfix.studies.replay import replay_trial, stored_study

    stored, seed = stored_study(folder)
    errors_km = (
        open_results(folder)["error_km"][0, 0]
        .to_numpy()
        .reshape(len(stored.cases), -1, stored.trials)
    )
    given = {"case": case, "point": point, "trial": trial}
    among = [
        np.arange(size) if value is None else [as_count(name, value, maximum=size - 1)]
        for (name, value), size in zip(given.items(), errors_km.shape, strict=True)
    ]
    left = np.nan_to_num(errors_km[np.ix_(*among)], nan=-1)
    place = {
        name: int(each[i])
        for name, each, i in zip(
            given, among, np.unravel_index(left.argmax(), left.shape), strict=True
        )
    }
    again = replay_trial(stored, seed=seed, **place)
    title = "Case {case}, point {point}, trial {trial}".format(**place)
    page = folder / "replay-{case}-{point}-{trial}.html".format(**place)
    write_report(again, title, page)
    if json:
        fixes = [
            {
                "estimator": first,
                "solver": second,
                "lat_deg": each.lat_deg[0],
                "lon_deg": each.lon_deg[0],
                "error_km": each.error_m(again.truth.transmitter_deg)[0] / 1e3,
            }
            for (first, second), each in again.fixes.items()
        ]
        delays = {name: each.tolist() for name, each in against_reference_s(again).items()}
        print_json(
            place
            | {
                "report": str(page),
                "transmitter_deg": again.truth.transmitter_deg[0].tolist(),
                "tdoa_s": delays,
                "fixes": fixes,
            }
        )
        return
    print(f"{title}:")
    print_table(FIX_COLUMNS, fix_rows(again), text=1)
    print(f"Report: {page}")
