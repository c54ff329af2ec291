"""`skyfix simulate` and `skyfix scenario`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from skyfix.cli import sky_options as sky
from skyfix.cli.common import (
    Force,
    Json,
    ScenarioName,
    Seed,
    Workers,
    print_json,
    print_table,
    progress_bar,
)

__all__ = ["scenario", "simulate"]


def scenario(name: ScenarioName) -> None:
    """Print a built-in scenario's TOML, to save and edit; or check a file of your own."""
    from skyfix.studies.scenario_files import scenario_text
    from skyfix.studies.study_files import check_file

    check_file(name)
    print(scenario_text(name), end="")


def simulate(
    scenario: ScenarioName,
    out: Annotated[Path, typer.Option(help="The folder for the recordings and truth.json.")],
    trial: Annotated[int, typer.Option(help="Which of the seed's trials to record.")] = 0,
    duration_s: Annotated[float | None, typer.Option(help="In place of the scenario's.")] = None,
    snr_db: Annotated[float | None, typer.Option(help="Likewise.")] = None,
    transmitter: Annotated[str | None, typer.Option(metavar="LAT,LON", help="Likewise.")] = None,
    time: Annotated[str | None, typer.Option(metavar="ISO", help="Likewise.")] = None,
    carrier_mhz: Annotated[float | None, typer.Option(help="Likewise.")] = None,
    seed: Seed = 0,
    workers: Workers = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Write what each receiver of a scenario hears as SigMF, and the truth in a file apart."""
    from skyfix.checks import as_times
    from skyfix.studies.recording import record_trial
    from skyfix.studies.scenario import Region
    from skyfix.studies.scenario_files import load_scenario
    from skyfix.studies.worlds import Sky

    loaded = load_scenario(scenario)
    changes: dict[str, Any] = {"duration_s": duration_s, "snr_db": snr_db}
    if transmitter:
        lat_deg, lon_deg = sky.position("--transmitter", transmitter)
        changes["transmitter"] = Region(lat_deg=lat_deg, lon_deg=lon_deg)
    if time:
        changes["time"] = as_times("--time", time).item()
    if carrier_mhz is not None:
        changes["carrier_hz"] = sky.megahertz(
            "--carrier-mhz", carrier_mhz, minimum=1e-3, maximum=1e5
        )
        if isinstance(loaded.channel, Sky):
            changes["channel"] = replace(loaded.channel, muf_share=None)
    loaded = replace(loaded, **{key: value for key, value in changes.items() if value is not None})
    with progress_bar("Samples") as progress:
        truth = record_trial(
            loaded, out, seed=seed, trial=trial, force=force, workers=workers, progress=progress
        )
    if json:
        files = [str(out / each["file"]) for each in truth["receivers"]]
        print_json({"recordings": files, "truth": str(out / "truth.json")})
        return
    print_table(
        ("Receiver", "Paths", "File"),
        [
            (each["name"], str(len(each["paths"]) or "no mode"), str(out / each["file"]))
            for each in truth["receivers"]
        ],
        text=1,
    )
    print(
        f"{loaded.duration_s:g} s at {truth['carrier_hz'] / 1e6:.3f} MHz. Truth: "
        f"{out / 'truth.json'}"
    )
