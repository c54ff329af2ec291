"""`skyfix evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from skyfix.cli.common import (
    Json,
    Seed,
    Workers,
    listed,
    numbers,
    print_json,
    print_table,
    progress_bar,
)

__all__ = ["evaluate"]


def evaluate(
    data: Annotated[str, typer.Argument(help="A scenario, or a corpus.")] = "pair",
    estimator: Annotated[
        list[str] | None,
        typer.Option(
            help="Names or weight files, with commas or repeated. By default lag-net, "
            "first-arrival and gcc-phat."
        ),
    ] = None,
    snr_db: Annotated[
        list[str] | None, typer.Option(help="Likewise; by default -10 to 20 in steps of 5.")
    ] = None,
    count: Annotated[
        int | None, typer.Option(help="Pairs at each SNR, 1,000 by default; of a corpus, in all.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for scores.csv and scores.png.")
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Score delay estimators against SNR, on the same samples."""
    from skyfix.io.files import writable_folder
    from skyfix.studies import evaluation

    snrs_db = numbers("--snr-db", snr_db) or evaluation.SNRS_DB
    if out:
        writable_folder(out)
    methods = listed(estimator) or evaluation.ESTIMATORS
    with progress_bar("Pairs") as progress:
        scores = evaluation.evaluate(
            data,
            methods,
            snr_db=snrs_db,
            count=count,
            seed=seed,
            workers=workers,
            progress=progress,
        )
    if out:
        from skyfix.io.tables import write_table
        from skyfix.report.delays import score_curves

        write_table(out / "scores.csv", evaluation.DelayScore._fields, scores)
        score_curves(scores).savefig(out / "scores.png", dpi=130)
    if json:
        print_json({"data": data, "seed": seed, "scores": [each._asdict() for each in scores]})
    else:
        print_table(evaluation.COLUMNS, evaluation.score_rows(scores))
