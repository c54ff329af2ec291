"""CelesTrak's space-weather files, as CSV or in their fixed-width text."""

import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skyfix.checks import as_times
from skyfix.errors import InputError
from skyfix.io.files import read_text
from skyfix.io.tables import Table, read_table
from skyfix.ionosphere.iri import FLUXES
from skyfix.ionosphere.model import DEFAULT_KP
from skyfix.kernels.arrays import Float64

__all__ = ["SpaceWeather", "read_space_weather"]

_SLOTS = [f"kp{slot}" for slot in range(1, 9)]
_FLUX = "f10_7_obs_center81"
_SPELLINGS = {name: name for name in ("date", _FLUX, *_SLOTS)}
_LONGEST_GAP_DAYS = 31  # the far forecast has a row a month

# FORMAT(I4,I3,I3,I5,I3,8I3,I4,8I4,I4,F4.1,I2,I4,F6.1,I2,5F6.1); the flux is the last but one.
_TEXT_ROW = re.compile(r"\d{4} [ \d]\d [ \d]\d ")
_TEXT_COLUMNS = {_FLUX: slice(118, 124)} | {
    name: slice(18 + 3 * slot, 21 + 3 * slot) for slot, name in enumerate(_SLOTS)
}


@dataclass(frozen=True)
class SpaceWeather:
    """Each day's observed flux, as its centred 81-day mean, and its eight Kp; NaN where blank."""

    name: str
    days: NDArray[np.datetime64]
    f107: Float64
    kp: Float64

    def at(self, time: object) -> tuple[Float64, Float64]:
        """F10.7 and Kp at these times, for `Ionosphere`. Where the file has no Kp, it is 2."""
        times = as_times("time", time)
        days = times.astype("datetime64[D]")
        before = np.searchsorted(self.days, days, side="right") - 1
        after = np.searchsorted(self.days, days).clip(max=len(self.days) - 1)
        gaps = (self.days[after] - self.days[before]).astype(int)
        known = (days >= self.days[0]) & (days <= self.days[-1]) & (gaps <= _LONGEST_GAP_DAYS)
        if not known.all():
            raise InputError(
                f"{self.name} has no solar flux for {days[~known][0]}; "
                f"its rows run from {self.days[0]} to {self.days[-1]}"
            )
        kp = self.kp[before, (times - days) // np.timedelta64(3, "h")]
        flux = np.interp(days.astype(int), self.days.astype(int), self.f107)
        return flux.clip(*FLUXES[[0, -1]]), np.where((gaps == 0) & np.isfinite(kp), kp, DEFAULT_KP)


def _text_table(path: Path, lines: list[str]) -> Table:
    rows = [
        (
            number,
            {"date": "-".join(line[:10].split())}
            | {k: line[v].strip() for k, v in _TEXT_COLUMNS.items()},
        )
        for number, line in enumerate(lines, 1)
        if _TEXT_ROW.match(line)
    ]
    return Table(path, "", _SPELLINGS, rows, ".")


def read_space_weather(path: str | PathLike[str]) -> SpaceWeather:
    """Read a file such as SW-All.csv or SW-Last5Years.txt."""
    lines = read_text(Path(path), limit_mb=50).splitlines()
    if "BEGIN OBSERVED" in map(str.strip, lines[:100]):
        table = _text_table(Path(path), lines)
    else:
        table = read_table(Path(path), _SPELLINGS, required=set(_SPELLINGS))
    rows = [row for row in table.rows if row[1][_FLUX]]
    if not rows:
        raise InputError(f"{path} has no row with the observed flux's centred 81-day mean")
    days, order = np.unique(
        np.array([table.time(row, row[1]["date"]) for row in rows], "datetime64[D]"),
        return_index=True,
    )
    columns = (_FLUX, *_SLOTS)
    values = np.array(
        [[table.number(row, c) if row[1][c] else np.nan for c in columns] for row in rows]
    )
    if (
        wrong := (values[:, 0] < 40)
        | (values[:, 0] > 500)
        | np.any(np.abs(values[:, 1:] - 45) > 45, axis=1)
    ).any():
        raise table.error(
            rows[np.argmax(wrong)], "expected a flux of 40 to 500, and Kp in tenths, 0 to 90"
        )
    return SpaceWeather(str(path), days, values[order, 0], values[order, 1:] / 10)
