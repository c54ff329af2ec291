"""A corpus's Zarr store: its arrays, their axes and units, and the format's version."""

import json
import warnings
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import zarr
from numpy.typing import NDArray

from skyfix.errors import InputError, require_format
from skyfix.io.files import write_uncached

if TYPE_CHECKING:
    import xarray

__all__ = ["corpus_settings", "create_arrays", "open_corpus", "seal", "storable", "write_chunks"]

_KEY, _VERSION = "skyfix_corpus", 1

_LINK, _PATH = ("receiver",), ("receiver", "path")
_LAYOUT = {  # the axes after the sample's, the unit, and the meaning
    "iq": (("receiver", "time", "part"), "1", "I and Q, at unit mean power for each receiver"),
    "gcc": (("weighting", "lag"), "1", "magnitude of the generalised cross-correlation"),
    "csi": (("descriptor",), "in each descriptor's name", "channel state; 0 where masked"),
    "csi_mask": (("descriptor",), "1", "whether each descriptor is known"),
    "tdoa_s": ((), "s", "first arrival at the other receiver minus that at the reference"),
    "split": ((), "1", "0 train, 1 validation, 2 test"),
    "station": (_LINK, "1", "place in the scenario's list of receivers"),
    "trial": ((), "1", "the trial number that fixes the sample's random draws"),
    "start_time": ((), "microseconds since 1970-01-01", "UTC"),
    "transmitter_deg": (("coordinate",), "degree", "the transmitter's position"),
    "carrier_hz": ((), "Hz", "carrier frequency"),
    "snr_db": ((), "dB", "mean signal power over the noise in the sampled band"),
    "f107": ((), "sfu", "true solar flux"),
    "arrival_s": (_LINK, "s", "first arrival"),
    "path_delay_s": (_PATH, "s", "mean delay"),
    "path_power": (_PATH, "1", "mean share of the link's power"),
    "path_width_s": (_PATH, "s", "RMS width in delay"),
    "path_shift_hz": (_PATH, "Hz", "Doppler shift"),
    "path_spread_hz": (_PATH, "Hz", "Doppler spread, two sigma"),
    "offset_hz": (_LINK, "Hz", "the receiver's mistuning, before augmentation"),
    "clock_error_ppm": (_LINK, "ppm", "how fast the receiver's clock runs"),
    "clock_offset_s": (_LINK, "s", "how late the receiver hears"),
}


def storable(values: NDArray[Any]) -> NDArray[Any]:
    """Times as the whole numbers that xarray decodes."""
    return values.view(np.int64) if values.dtype.kind == "M" else values


def create_arrays(
    path: Path,
    example: Mapping[str, NDArray[Any]],
    chunks: Mapping[str, int],
    axes: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> None:
    """Lay out an empty store for `settings["count"]` samples like the example's."""
    group = zarr.open_group(path, mode="w")
    for name, values in example.items():
        names, unit, meaning = _LAYOUT[name]
        group.create_array(
            name,
            shape=(settings["count"], *values.shape[1:]),
            dtype=storable(values).dtype,
            chunks=(min(chunks[name], settings["count"]), *values.shape[1:]),
            compressors=None,  # noise does not compress
            chunk_key_encoding={"name": "default", "separator": "."},
            dimension_names=("sample", *names),
            attributes={"units": unit, "long_name": meaning},
        )
    for name, labels in axes.items():
        values = np.array(labels, np.dtypes.StringDType() if isinstance(labels[0], str) else None)
        units: dict[str, Any] = {} if isinstance(labels[0], str) else {"units": "s"}
        group.create_array(name, data=values, dimension_names=(name,), attributes=units)
    group.attrs.update(
        {key: json.dumps(value) if key == "scenario" else value for key, value in settings.items()}
    )


def write_chunks(array: Any, first: int, values: NDArray[Any]) -> None:
    """Samples from a chunk's start on. A chunk is their plain bytes, which Zarr copies twice."""
    size, rest = array.chunks[0], ".0" * (values.ndim - 1)
    folder = array.store.root / array.path
    whole = len(values) - len(values) % size
    for start in range(0, whole, size):
        write_uncached(
            folder / f"c.{(first + start) // size}{rest}",
            values[start : start + size].reshape(-1).view(np.uint8).data,
        )
    if whole < len(values):
        array[first + whole : first + len(values)] = values[whole:]


def seal(path: Path) -> None:
    """Mark a store as whole."""
    zarr.open_group(path, mode="r+").attrs[_KEY] = _VERSION
    with warnings.catch_warnings(action="ignore"):  # that this is not yet in Zarr 3's specification
        zarr.consolidate_metadata(path)  # without it, xarray warns


def corpus_settings(path: Path) -> dict[str, Any] | None:
    """What a corpus, whole or not, was made with; None if this is no corpus."""
    try:
        settings = dict(zarr.open_group(path, mode="r").attrs)
        return (
            settings | {"scenario": json.loads(str(settings["scenario"]))}
            if "generator" in settings
            else None
        )
    except (OSError, ValueError, KeyError):
        return None


def open_corpus(path: str | PathLike[str]) -> "xarray.Dataset":
    """Open a whole corpus, lazily."""
    import xarray

    settings = corpus_settings(Path(path))
    if settings is None or _KEY not in settings:
        unfinished = settings is not None or Path(f"{Path(path)}.partial").exists()
        reason = (
            "is unfinished; run the same command again to resume"
            if unfinished
            else "is not a skyfix corpus"
            if Path(path).exists()
            else "does not exist"
        )
        raise InputError(f"{path} {reason}")
    require_format(path, settings[_KEY], _VERSION)
    return xarray.open_dataset(path, engine="zarr", cache=False)
