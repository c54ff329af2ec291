"""Options and output that the commands share."""

import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any

import typer

from skyfix.errors import InputError, NoFixError

__all__ = [
    "Cluster",
    "Force",
    "Json",
    "ScenarioName",
    "Seed",
    "Workers",
    "listed",
    "no_fix_as_json",
    "numbers",
    "print_json",
    "print_table",
    "progress_bar",
    "progress_bars",
]

Seed = Annotated[int, typer.Option(help="Fixes every random draw.")]
Workers = Annotated[
    int | None, typer.Option(help="Threads to use; every core by default. Results do not change.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
Force = Annotated[bool, typer.Option("--force", help="Replace output that exists already.")]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler, such as tcp://head:8786, to run on."),
]
ScenarioName = Annotated[
    str,
    typer.Argument(metavar="SCENARIO", help="A TOML file, or pair, paper, iri or iri-mismatch."),
]


@contextmanager
def progress_bars(*, transient: bool = False) -> Iterator[Callable[[str, int, int], None]]:
    """Bars on standard error, moved by a stage's name, how much more is done, and its size."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(
        *columns,
        console=Console(stderr=True),
        redirect_stdout=False,
        transient=transient,
        disable=transient and not sys.stderr.isatty(),
    ) as bars:
        first = bars.add_task("Starting (the first run compiles)", total=None)
        tasks: dict[str, TaskID] = {}
        lock = threading.Lock()

        def advance(stage: str, done: int, total: int) -> None:
            with lock:
                if stage not in tasks:
                    tasks[stage] = bars.add_task(stage) if tasks else first
            bars.update(tasks[stage], advance=done, total=total, description=stage)

        try:
            yield advance
        finally:
            bars.update(first, visible=bool(tasks))


@contextmanager
def progress_bar(unit: str, *, transient: bool = False) -> Iterator[Callable[[int, int], None]]:
    """The same, for work of one stage."""
    with progress_bars(transient=transient) as advance:
        yield partial(advance, unit)


def listed(values: Sequence[str] | None) -> list[str]:
    """The items of an option that may be repeated, or hold several between commas."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]


def numbers(option: str, values: Sequence[str] | None) -> list[float]:
    """The same, as finite numbers."""
    try:
        found = [float(each) for each in listed(values)]
    except ValueError as error:
        raise InputError(f"{option} takes numbers, with commas between them: {error}") from error
    if not all(map(math.isfinite, found)):
        raise InputError(f"{option} takes finite numbers")
    return found


def print_json(result: dict[str, Any]) -> None:
    """Print a result as strict JSON, in which NaN is null."""
    from pydantic_core import to_json

    print(to_json(result, inf_nan_mode="null", ensure_ascii=True).decode())


@contextmanager
def no_fix_as_json(json: bool) -> Iterator[None]:
    """With `--json`, finding no position is an answer too."""
    try:
        yield
    except NoFixError as error:
        if json:
            print_json({"fixes": [], "reason": str(error)})
        raise


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]], *, text: int = 0) -> None:
    """Print columns: the first and the last `text` to the left, and the rest to the right."""
    lines = [columns, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = ["<", *">" * (len(columns) - 1 - text), *"<" * text]
    pattern = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    print("\n".join(pattern.format(*line).rstrip() for line in lines))
