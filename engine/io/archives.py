"""Named arrays with a description, in NumPy's .npz. Nothing in one is ever run."""

import json
import zipfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyfix.errors import InputError, require_format
from skyfix.io.files import require_space, staged

__all__ = ["read_archive", "write_archive"]

_VERSION = 1


def write_archive(
    path: str | PathLike[str], kind: str, about: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    """All at once or not at all."""
    path, text = Path(path), json.dumps({"kind": kind, "format": _VERSION, **about})
    require_space(path.parent, sum(each.nbytes for each in arrays.values()))
    with staged(path.parent) as scratch, (scratch / path.name).open("wb") as file:
        np.savez(file, about=text, **arrays)


def read_archive(
    path: str | PathLike[str], kind: str
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The description and the arrays of a file of this kind."""
    try:
        with (
            Path(path).open("rb") as file,
            np.lib.npyio.NpzFile(file, allow_pickle=False) as stored,
        ):
            arrays = dict(stored)
        about = json.loads(arrays.pop("about").item())
        found, version = about.pop("kind"), about.pop("format")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (zipfile.BadZipFile, ValueError, KeyError) as error:
        raise InputError(f"{path} is not a skyfix {kind}") from error
    if found != kind:
        raise InputError(f"{path} is a {found}, not a {kind}")
    require_format(path, version, _VERSION)
    return about, arrays
