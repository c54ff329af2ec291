"""`skyfix demo`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from skyfix.cli.common import Json, Seed, Workers, print_json, print_table
from skyfix.errors import InputError

__all__ = ["demo"]


def demo(
    out: Annotated[Path, typer.Option(help="The folder for report.html.")] = Path("skyfix-demo"),
    trials: Annotated[int, typer.Option(help="Trials at each point of the map.")] = 16,
    solver: Annotated[
        str, typer.Option(help="skywave, one-hop, sdp, sdp-clarabel and so on.")
    ] = "skywave",
    seed: Seed = 0,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Map the error of a six-receiver HF network, from simulated waveforms, and write a report."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from skyfix.report.demo import COLUMNS, summary_rows, write_report
    from skyfix.studies.demo import run_demo

    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise InputError(
            f"--out {out} is not a folder that can be written: {error.strerror}"
        ) from error

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True)) as bar:
        task = bar.add_task("Starting (the first run compiles)", total=None)
        result = run_demo(
            seed=seed,
            trials=trials,
            solver=solver,
            workers=workers,
            progress=lambda done, total: bar.update(
                task, advance=done, total=total, description="Trials"
            ),
        )
    report = out / "report.html"
    write_report(result, report)

    whole_map, sweep = result.map_summary(), result.sweep_summaries()
    if json:
        rows = [row._asdict() for row in sweep]
        print_json({"report": str(report), "seed": seed, "map": whole_map._asdict(), "snr": rows})
        return
    print("Position error inside the network, simulated:")
    print_table(COLUMNS, summary_rows(row for row in sweep if row.snr_db in (-10, 0, 20)))
    print(f"Over the whole map at {whole_map.snr_db:g} dB: median {whole_map.median_km:.1f} km")
    print(f"Report: {report}")
