"""`skyfix demo`."""

from pathlib import Path
from typing import Annotated

import typer

from skyfix.cli.common import Json, Seed, Workers, print_json, print_table, progress_bar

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
    from skyfix.io.files import writable_folder
    from skyfix.report.demo import COLUMNS, summary_rows, write_report
    from skyfix.studies.demo import run_demo

    writable_folder(out)
    with progress_bar("Trials") as progress:
        result = run_demo(
            seed=seed, trials=trials, solver=solver, workers=workers, progress=progress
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
