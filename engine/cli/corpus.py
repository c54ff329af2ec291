"""`skyfix corpus`."""

from pathlib import Path
from typing import Annotated

import typer

from skyfix.cli.common import (
    Cluster,
    Force,
    Json,
    ScenarioName,
    Seed,
    Workers,
    print_json,
    progress_bar,
)

__all__ = ["corpus"]


def corpus(
    out: Annotated[Path, typer.Option(metavar="X.zarr", help="The store to write, or to resume.")],
    scenario: ScenarioName = "iri",
    count: Annotated[int, typer.Option(help="Receiver pairs, split 80/10/10.")] = 120_000,
    iq: Annotated[bool, typer.Option(help="Keep the waveforms, 123 kB a sample.")] = True,
    augment: Annotated[
        bool, typer.Option(help="Jitter, mistune and filter the training split.")
    ] = True,
    seed: Seed = 0,
    workers: Workers = None,
    cluster: Cluster = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Write a training corpus of receiver pairs: I/Q, GCC maps, channel state and labels."""
    from skyfix.studies.corpus import write_corpus

    with progress_bar("Samples") as progress:
        made = write_corpus(
            scenario,
            out=out,
            count=count,
            seed=seed,
            iq=iq,
            augment=augment,
            force=force,
            workers=workers,
            cluster=cluster,
            progress=progress,
        )
    size = sum(path.stat().st_size for path in out.rglob("*"))
    if json:
        print_json({"corpus": str(out), "count": count, "made": made, "bytes": size, "seed": seed})
    else:
        earlier = f" ({count - made:,} were there already)" if made < count else ""
        print(f"{out}: {count:,} samples{earlier}, {size / 1e9:.2f} GB")
