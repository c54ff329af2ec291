"""Tables as people save them: any common separator, decimal commas, a title above the header."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from skyfix.checks import as_instant
from skyfix.errors import InputError
from skyfix.io.files import read_text

__all__ = ["SECONDS", "Row", "Table", "read_table", "write_table"]

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
"""In each unit that may end a header."""

_LIMIT_MB = 200
_SEPARATORS = (",", ";", "\t", "|", " ")
_TITLE_LINES = 100
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}(?P<mark>[.,\s])\d{3}((?P=mark)\d{3})*(?!(?P=mark))[.,]\d+"
)
_MAYBE_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")

Row = tuple[int, dict[str, str]]
"""A line number, and the text of each known column."""


@dataclass(frozen=True)
class Table:
    """`headers` maps each column that was found to its header, normalised.

    `title` is the text above the header.
    """

    path: Path
    title: str
    headers: dict[str, str]
    rows: list[Row]
    decimal_mark: str

    def error(self, row: Row, problem: str) -> InputError:
        return InputError(f"{self.path}, line {row[0]}: {problem}")

    def new_name(self, row: Row, taken: Iterable[str]) -> str:
        """The row's name, which must be none of those in any letter case."""
        if not (name := row[1]["name"]):
            raise self.error(row, "the name is missing")
        if name.casefold() in map(str.casefold, taken):
            raise self.error(row, f"{name} is listed twice")
        return name

    def time(self, row: Row, text: str) -> np.datetime64:
        """A date, with or without a time of day, in UTC."""
        tidy = re.sub(r"(?<![\d:+])(?<!\d\d:\d\d[-.])(\d)(?=[-/.: T]|$)", r"0\1", text)
        tidy = re.sub(r"^(\d{4})[/.](\d\d)[/.]", r"\1-\2-", re.sub(r"\s*UTC?$", "", tidy))
        try:
            return as_instant("time", tidy)
        except InputError as error:
            # 03/04/2024 is March to some and April to others.
            raise self.error(
                row,
                f"{text!r} is not a date from 1930 to 2069 with the year first, "
                "as 2024-03-20 12:00",
            ) from error

    def number(self, row: Row, column: str, text: str | None = None) -> float:
        """A cell, or this part of its text, as a finite number."""
        text = (row[1][column] if text is None else text).replace("\N{MINUS SIGN}", "-")
        if grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped["mark"], "")
        if _NUMBER.fullmatch(text) and math.isfinite(value := float(text.replace(",", "."))):
            doubtful = None if grouped else _MAYBE_GROUPED.fullmatch(text)
            if not doubtful or doubtful[1] in self.decimal_mark:
                return value
            problem = "is ambiguous: use one decimal mark throughout, and no thousands separator"
        else:
            problem = "is not a number"
        raise self.error(row, f"{self.headers[column]} {row[1][column]!r} {problem}")


def _normalised(header: str) -> str:
    """`TDOA (µs)` becomes `tdoa_us`."""
    header = header.casefold().replace("\N{GREEK SMALL LETTER MU}", "u")
    return "_".join(re.findall(r"[^\W_]+", header))


def _find_header(
    path: Path, lines: list[str], spellings: Mapping[str, str], required: set[str]
) -> tuple[int, str, dict[str, tuple[int, str]]]:
    """The header's line and separator, and each known column's place and header."""
    nearest: set[str] = set()
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for separator in _SEPARATORS:
            cells = next(
                csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), []
            )
            if len(cells) > 1 and not cells[0].strip():
                cells[0] = "unnamed 0"  # as pandas names it
            matches = [
                (column, (place, header))
                for place, header in enumerate(map(_normalised, cells))
                for column, pattern in spellings.items()
                if re.fullmatch(pattern, header)
            ]
            found = dict(matches)
            met = {each for each in required if found.keys() & each.split(" or ")}
            if met == required:
                if len(found) < len(matches):
                    twins = [match[1] for column, match in matches if match != found[column]]
                    raise InputError(
                        f"{path}: the column {twins[0]} is given twice, or in two ways"
                    )
                return number, separator, found
            nearest = max(nearest, met, key=len)
    raise InputError(
        f"{path} has no header with the column {', '.join(sorted(required - nearest))}"
    )


def _decimal_mark(rows: list[Row], separator: str) -> str:
    """The marks that may be taken as decimal in a number such as 1,234 or 1.234."""
    cells = (cell for _, row in rows for cell in row.values() if "," in cell)
    if any(_NUMBER.fullmatch(cell) and not _MAYBE_GROUPED.fullmatch(cell) for cell in cells):
        return ","
    return ".," if separator == ";" else "."


def read_table(path: Path, spellings: Mapping[str, str], required: set[str]) -> Table:
    """Read the columns whose normalised headers match the patterns in `spellings`.

    An entry of `required` may offer a choice, as "time or date".
    """
    try:
        text = read_text(path, limit_mb=_LIMIT_MB)
        lines = io.StringIO(text, newline=None).readlines()
        start, separator, columns = _find_header(path, lines, spellings, required)
        body = (line.strip(" \n") + "\n" for line in lines[start:])
        reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
        header = next(reader)
        cells = [(start + reader.line_num, row) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table: {error}") from error
    rows: list[Row] = []
    for number, row in cells:
        if not any(map(str.strip, row)) or row[0].startswith("# ") or row == header:
            continue
        if any(map(str.strip, row[len(header) :])):
            raise InputError(
                f"{path}, line {number}: {len(row)} cells under {len(header)} headers; "
                f"put quotes round any cell that holds {separator!r}"
            )
        row += [""] * (len(header) - len(row))
        rows.append((number, {name: row[place].strip() for name, (place, _) in columns.items()}))
    if not rows:
        raise InputError(f"{path} has a header but no rows")
    headers = {column: name for column, (_, name) in columns.items()}
    return Table(path, "".join(lines[:start]), headers, rows, _decimal_mark(rows, separator))


def _cell(value: object) -> object:
    if isinstance(value, str):  # a spreadsheet would run text that starts like a formula
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return "" if isinstance(value, float) and math.isnan(value) else value


def write_table(
    path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]], *, title: str = ""
) -> None:
    """Write CSV in which text stays text, and NaN is blank."""
    with path.open("w", newline="", encoding="utf-8") as file:
        file.write(title and f"{title}\r\n")
        csv.writer(file).writerows([map(_cell, columns), *(map(_cell, row) for row in rows)])
