"""`skyfix demo`."""

from pathlib import Path
from typing import Annotated

import typer

from skyfix.cli.common import Json, Seed, Workers, print_json, print_table, progress_bars

__all__ = ["demo"]


def demo(
    out: Annotated[Path, typer.Option(help="The folder for report.html.")] = Path("skyfix-demo"),
    trials: Annotated[int, typer.Option(help="Trials at each point of the map.")] = 6,
    solver: Annotated[
        str, typer.Option(help="skywave, one-hop, sdp, sdp-clarabel and so on.")
    ] = "skywave",
    seed: Seed = 0,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Map the error of a six-receiver HF network, from simulated waveforms, and write a report."""
    from skyfix.io.files import writable_folder
    from skyfix.report.demo import write_report
    from skyfix.studies.demo import run_demo
    from skyfix.studies.summary import summary_records, summary_table

    writable_folder(out)
    with progress_bars() as progress:
        over_map, inside = run_demo(
            seed=seed, trials=trials, solver=solver, workers=workers, progress=progress
        )
    report, whole = out / "report.html", summary_records(over_map)[0]
    write_report(over_map, inside, report)
    if json:
        print_json(
            {"report": str(report), "seed": seed, "map": whole, "snr": summary_records(inside)}
        )
        return
    print("Position error inside the network, simulated:")
    print_table(*summary_table(inside.sel(snr_db=[-10, 0, 20]), intervals=False))
    print(f"Over the whole map at {whole['snr_db']:g} dB: median {whole['median_km']:.1f} km")
    print(f"Report: {report}")
