"""Receivers' timing biases: a table of `name,bias_us` under a line that gives its format."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from skyfix.errors import require_format
from skyfix.io import stations
from skyfix.io.files import staged
from skyfix.io.tables import read_table, write_table

__all__ = ["read_biases", "write_biases"]

_TITLE, _VERSION = "# skyfix biases, format ", 1


def write_biases(biases_s: Mapping[str, float], path: str | PathLike[str]) -> None:
    """Save how much too late each receiver hears."""
    with staged(Path(path).parent) as folder:
        rows = [(name, round(1e6 * bias_s, 4)) for name, bias_s in biases_s.items()]
        write_table(
            folder / Path(path).name, ("name", "bias_us"), rows, title=f"{_TITLE}{_VERSION}"
        )


def read_biases(path: str | PathLike[str]) -> dict[str, float]:
    """Seconds by station name. A table that was typed needs no format line."""
    table = read_table(
        Path(path), {"name": stations.SPELLINGS["name"], "bias_us": "bias_us"}, {"name", "bias_us"}
    )
    if stated := re.search(rf"{_TITLE}(\d+)", table.title):
        require_format(path, int(stated[1]), _VERSION)
    biases_s: dict[str, float] = {}
    for row in table.rows:
        name = table.new_name(row, biases_s)
        biases_s[name] = 1e-6 * table.number(row, "bias_us")
    return biases_s
