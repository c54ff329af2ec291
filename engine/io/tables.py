"""Tables as people save them: any common separator, decimal commas, a title above the header."""

import csv
import io
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from skyfix.errors import InputError
from skyfix.io.files import read_bytes

__all__ = ["Row", "Table", "read_table"]

_LIMIT_MB = 200
_SEPARATORS = (",", ";", "\t", "|", " ")
_TITLE_LINES = 50
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}(?P<mark>[.,\s])\d{3}((?P=mark)\d{3})*(?!(?P=mark))[.,]\d+"
)
_MAYBE_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")

Row = tuple[int, dict[str, str]]
"""A line number, and the text of each known column."""


@dataclass(frozen=True)
class Table:
    """`headers` maps each column that was found to its header, normalised."""

    path: Path
    headers: dict[str, str]
    rows: list[Row]
    decimal_mark: str

    def error(self, row: Row, problem: str) -> InputError:
        return InputError(f"{self.path}, line {row[0]}: {problem}")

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
            matches = [
                (column, (place, header))
                for place, header in enumerate(map(_normalised, cells))
                for column, pattern in spellings.items()
                if re.fullmatch(pattern, header)
            ]
            found = dict(matches)
            if required <= found.keys():
                if len(found) < len(matches):
                    twins = [match[1] for column, match in matches if match != found[column]]
                    raise InputError(
                        f"{path}: the column {twins[0]} is given twice, or in two ways"
                    )
                return number, separator, found
            nearest = max(nearest, set(found), key=len)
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
    """Read the columns whose normalised headers match the patterns in `spellings`."""
    try:
        text = read_bytes(path, limit_mb=_LIMIT_MB).decode("utf-8-sig")
        lines = io.StringIO(text, newline=None).readlines()
        start, separator, columns = _find_header(path, lines, spellings, required)
        body = (line.strip(" \n") + "\n" for line in lines[start:])
        reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
        header = next(reader)
        cells = [(start + reader.line_num, row) for row in reader]
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from error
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
    return Table(path, headers, rows, _decimal_mark(rows, separator))
