"""SigMF recordings, through the `sigmf` package."""

import tarfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyfix.errors import InputError
from skyfix.io.geojson import point

__all__ = ["files_of", "geolocation", "is_sigmf", "open_sigmf", "write_sigmf"]

_ENDINGS = (".sigmf-meta", ".sigmf-data", ".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")


def is_sigmf(path: Path) -> bool:
    return path.name.lower().endswith(_ENDINGS)


def files_of(path: Path) -> tuple[Path, Path]:
    """The metadata and data files of the pair that either of them names."""
    if path.suffix not in _ENDINGS[:2]:
        raise InputError(
            f"{path}: SigMF is written as a pair of files; end the name in .sigmf-meta"
        )
    return path.with_suffix(_ENDINGS[0]), path.with_suffix(_ENDINGS[1])


def open_sigmf(path: Path) -> Any:
    """A recording of one channel, whose samples stay on disk."""
    import sigmf

    if not path.is_file():
        raise InputError(f"{path}: No such file")
    try:
        with warnings.catch_warnings(
            action="ignore"
        ):  # of a cut file, which is read as far as it goes
            recording = sigmf.fromfile(path, skip_checksum=True)
    except (
        sigmf.error.SigMFError,
        tarfile.TarError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
    ) as error:
        raise InputError(f"{path} is not a readable SigMF recording: {error}") from error
    if recording.data_file is None and recording.data_buffer is None:
        raise InputError(f"{path} has no data file beside it")
    if recording.num_channels != 1:
        raise InputError(f"{path} has {recording.num_channels} channels; save one to a file")
    return recording


def geolocation(position_deg: Sequence[float]) -> dict[str, Any]:
    """A capture's field for a latitude and longitude."""
    return {"core:geolocation": point(position_deg, {})["geometry"]}


def write_sigmf(
    path: Path,
    chunks: Iterable[NDArray[Any]],
    sample_rate_hz: float,
    description: str,
    captures: Mapping[int, Mapping[str, Any]],
) -> None:
    """Write complex64 or float32 chunks with each capture's fields by its first sample."""
    import sigmf

    meta, data = files_of(path)
    datatype = "cf32_le"
    with data.open("wb") as file:
        for chunk in chunks:
            datatype = "cf32_le" if np.iscomplexobj(chunk) else "rf32_le"
            file.write(np.ascontiguousarray(chunk).data)
    fields = {
        "datatype": datatype,
        "sample_rate": sample_rate_hz,
        "description": description,
        "recorder": "skyfix",
    }
    recording = sigmf.SigMFFile(
        data_file=data, global_info={f"core:{k}": v for k, v in fields.items()}
    )
    for start, capture in captures.items():
        recording.add_capture(start, dict(capture))
    recording.tofile(meta)
