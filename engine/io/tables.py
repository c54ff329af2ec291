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
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")

Row = tuple[int, dict[str, str]]
"""A line number, and the text of each known column."""


@dataclass(frozen=True)
class Table:
    """`headers` maps each column that was found to its header, normalised."""

    path: Path
    headers: dict[str, str]
    rows: list[Row]
    decimal_commas: bool

    def error(self, row: Row, problem: str) -> InputError:
        return InputError(f"{self.path}, line {row[0]}: {problem}")

    def number(self, row: Row, column: str, text: str | None = None) -> float:
        """A cell, or this part of its text, as a finite number."""
        text = (row[1][column] if text is None else text).replace("\N{MINUS SIGN}", "-")
        if _NUMBER.fullmatch(text) and math.isfinite(value := float(text.replace(",", "."))):
            if self.decimal_commas or not _MAYBE_THOUSANDS.fullmatch(text):
                return value
            problem = "is ambiguous: write it with a decimal point and no thousands separator"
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
    rows, decimal_commas = [], separator == ";"
    for number, row in cells:
        if not any(map(str.strip, row)) or row[0].startswith("# ") or row == header:
            continue
        if any(map(str.strip, row[len(header) :])):
            raise InputError(
                f"{path}, line {number}: {len(row)} cells under {len(header)} headers; "
                f"put quotes round any cell that holds {separator!r}"
            )
        row += [""] * (len(header) - len(row))
        known = {column: row[place].strip() for column, (place, _) in columns.items()}
        rows.append((number, known))
        decimal_commas = decimal_commas or any(
            "," in cell and _NUMBER.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell)
            for cell in known.values()
        )
    if not rows:
        raise InputError(f"{path} has a header but no rows")
    return Table(
        path, {column: name for column, (_, name) in columns.items()}, rows, decimal_commas
    )
