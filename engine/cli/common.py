"""Options and output that the commands share."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

__all__ = ["Json", "Seed", "Workers", "print_json", "print_table"]

Seed = Annotated[int, typer.Option(help="Fixes every random draw.")]
Workers = Annotated[
    int | None, typer.Option(help="Threads to use; every core by default. Results do not change.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(result: dict[str, Any]) -> None:
    """Print a result as strict JSON, in which NaN is null."""
    print(json.dumps(_without_nan(result), allow_nan=False))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]], *, text: int = 0) -> None:
    """Print columns: the first and the last `text` to the left, and the rest to the right."""
    lines = [columns, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = ["<", *">" * (len(columns) - 1 - text), *"<" * text]
    pattern = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    print("\n".join(pattern.format(*line).rstrip() for line in lines))
