"""`skyfix reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from skyfix.cli.common import Json, Seed, Workers, print_json, print_table, progress_bars

__all__ = ["reproduce"]


def reproduce(
    out: Annotated[Path, typer.Option(help="The folder for report.html, or to resume in.")] = Path(
        "skyfix-reproduce"
    ),
    size: Annotated[
        str, typer.Option(help="quick takes minutes; full is the paper's, and needs a GPU.")
    ] = "quick",
    seed: Seed = 0,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Redo the HF paper's figures and tables, with our numbers beside its own."""
    from skyfix.allocator import keep_all_memory
    from skyfix.checks import choose
    from skyfix.report.reproduce import tables_of, write_report
    from skyfix.studies.reproduce import SIZES, run_reproduction

    if size == "quick":
        keep_all_memory()
    with progress_bars() as progress:
        outcome = run_reproduction(
            choose("--size", size, SIZES), out, seed=seed, workers=workers, progress=progress
        )
    page, tables = write_report(outcome, out), tables_of(outcome)
    if json:
        named = {
            title: [dict(zip(columns, row, strict=True)) for row in rows]
            for title, (columns, rows) in tables.items()
        }
        print_json({"report": str(page), "size": size, "seed": seed, "tables": named})
        return
    for title, table in tables.items():
        print(f"{title}; the paper's figures are in brackets")
        print_table(*table)
        print()
    print(f"Report: {page}")
