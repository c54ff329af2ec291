"""A calibration's file: JSON with a format version."""

import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path

from skyfix.errors import InputError, require_format
from skyfix.io.files import read_text, staged
from skyfix.io.settings import build
from skyfix.ionosphere.calibration import Calibration

__all__ = ["read_calibration", "write_calibration"]

_KEY, _VERSION = "skyfix_calibration", 1


def write_calibration(calibration: Calibration, path: str | PathLike[str]) -> None:
    """Save a calibration, replacing any file of that name."""
    with staged(Path(path).parent) as folder:
        text = json.dumps({_KEY: _VERSION} | asdict(calibration), indent=1)
        (folder / Path(path).name).write_text(text + "\n", encoding="utf-8")


def read_calibration(path: str | PathLike[str]) -> Calibration:
    """Open what `skyfix calibrate` saved."""
    try:
        table = json.loads(read_text(Path(path), limit_mb=10))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not a calibration: it is not JSON ({error})") from error
    if not isinstance(table, dict) or _KEY not in table:
        raise InputError(f"{path} is not a calibration from `skyfix calibrate`")
    require_format(path, table.pop(_KEY), _VERSION)
    try:
        return build(Calibration, table)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
