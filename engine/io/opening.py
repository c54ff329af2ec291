"""Opening a receiver's recording, whatever its format, with what the station table adds."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from skyfix.channel.clips import Clip
from skyfix.checks import as_count, as_instant, as_number
from skyfix.errors import InputError
from skyfix.io.kiwi import is_kiwi, parse_name, read_kiwi
from skyfix.io.recordings import WEEK_S, Recording, gps_time
from skyfix.io.sigmf_files import is_sigmf, open_sigmf
from skyfix.io.signals import open_signal
from skyfix.io.stations import Station
from skyfix.kernels.arrays import Int64

__all__ = ["open_recording"]


def _geolocation(path: Path, point: Any) -> tuple[float, float] | None:
    try:
        lon_deg, lat_deg = (0.0, 0.0) if point is None else map(float, point["coordinates"][:2])
        if not (abs(lat_deg) <= 90 and abs(lon_deg) <= 360):
            raise ValueError
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: core:geolocation must be a GeoJSON point, longitude first"
        ) from error
    return (lat_deg, lon_deg) if lat_deg or lon_deg else None


def _counts(path: Path, key: str, values: list[Any]) -> Int64:
    return np.array([as_count(f"{path}: core:{key}", each, maximum=2**62) for each in values])


def _read_sigmf(path: Path, rate_hz: float | None) -> Recording:
    """A capture with no time follows the one before. One on another frequency is not used."""
    file, clip = open_sigmf(path), open_signal(path, sample_rate_hz=rate_hz)
    captures = file.get_captures() or [{"core:sample_start": 0}]
    starts = _counts(path, "sample_start", [each.get("core:sample_start") for each in captures])
    indices = [each.get("core:global_index", each["core:sample_start"]) for each in captures]
    counted = _counts(path, "global_index", indices)
    if starts[0] >= (
        offset := _counts(path, "offset", [file.get_global_field("core:offset") or 0])[0]
    ):
        starts -= offset
    if np.any(np.diff(starts) <= 0) or any(each.get("core:header_bytes") for each in captures[1:]):
        raise InputError(f"{path}: its captures must be in order, with no headers between them")
    first_week, stamps_s, tuned, centres = None, np.full(len(captures), np.nan), None, []
    for index, capture in enumerate(captures):
        centres.append(tuned := capture.get("core:frequency", tuned))
        if "core:datetime" in capture:  # as text, since the package's parser stops at microseconds
            week, seconds = gps_time(
                as_instant(f"{path}: core:datetime", str(capture["core:datetime"]))
            )
            first_week = week if first_week is None else first_week
            stamps_s[index] = seconds + (week - first_week) * WEEK_S
        elif index:
            stamps_s[index] = (
                stamps_s[index - 1] + (counted[index] - counted[index - 1]) / clip.sample_rate_hz
            )
    stamps_s[[each != centres[0] for each in centres]] = np.nan
    inside = starts < clip.size
    return Recording(
        path=path,
        kind="SigMF",
        station=path.name[: path.name.lower().rindex(".sigmf")],
        clip=clip,
        centre_hz=None if centres[0] is None else as_number(f"{path}: core:frequency", centres[0]),
        position_deg=_geolocation(
            path, captures[0].get("core:geolocation") or file.get_global_field("core:geolocation")
        ),
        block_starts=starts[inside],
        stamps_s=stamps_s[inside],
        week=None
        if first_week is None
        else first_week + float(np.nanmin(stamps_s, initial=WEEK_S)) / WEEK_S,
    )


def _read_array(path: Path, rate_hz: float | None) -> Clip:
    try:
        shape, dtype = (array := np.load(path, mmap_mode="r")).shape, array.dtype
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} is not a readable .npy file: {error}") from error
    if not (len(shape) == 1 and dtype.kind == "c") and not (
        shape[1:] == (2,) and dtype.kind in "if"
    ):
        raise InputError(
            f"{path} holds {dtype} of shape {shape}; expected complex (time,), or I and Q (time, 2)"
        )
    if rate_hz is None:
        raise InputError(
            f"{path} has no sample rate; give it in a sample_rate_hz column of the station table"
        )

    def fetch(start: int, count: int) -> Any:
        part = np.array(
            np.load(path, mmap_mode="r")[start : start + count]
        )  # mapped anew, to let pages go
        return part if part.ndim == 1 else part @ np.array([1, 1j], np.complex64)

    return Clip(name=str(path), size=shape[0], sample_rate_hz=rate_hz, is_audio=False, fetch=fetch)


def _row_for(path: Path, own: str, stations: Mapping[str, Station]) -> tuple[str, Station | None]:
    """By its file column, by the recording's own name, or as the one name within that."""
    files = path.name.casefold(), path.stem.casefold(), own.casefold()
    by_file = [
        name
        for name, row in stations.items()
        if row.file and Path(row.file.casefold()).name in files
    ]
    by_name = [name for name in stations if name.casefold() == own.casefold()]
    within = [
        name
        for name in stations
        if re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", own, re.IGNORECASE)
    ]
    # A KiwiSDR's name is its own: G4FUI-2 is not G4FUI.
    names = by_file or by_name or ([] if parse_name(path)[1] else within)
    return (names[0], stations[names[0]]) if len(names) == 1 else (own, None)


def open_recording(path: Path, stations: Mapping[str, Station]) -> Recording:
    """A KiwiSDR or SigMF recording, or plain I/Q. The table's values replace the file's own."""
    own, centre_hz, _ = (
        (path.name[: path.name.lower().rindex(".sigmf")], None, None)
        if is_sigmf(path)
        else parse_name(path)
    )
    name, row = _row_for(path, own, stations)
    rate_hz = row.sample_rate_hz if row else None
    if is_sigmf(path):
        recording = _read_sigmf(path, rate_hz)
    elif is_kiwi(path):
        recording = read_kiwi(path)
    else:
        clip = (
            _read_array(path, rate_hz)
            if path.suffix.lower() == ".npy"
            else open_signal(path, iq=True, sample_rate_hz=rate_hz)
        )
        recording = Recording(
            path=path,
            kind="plain",
            station=own,
            clip=clip,
            centre_hz=centre_hz,
            week=None,
            block_starts=np.zeros(1, np.int64),
            stamps_s=np.full(1, np.nan),
        )
    if row is None:
        return recording
    recording = replace(
        recording,
        station=name,
        position_deg=row.position_deg,
        centre_hz=row.centre_hz or recording.centre_hz,
    )
    if row.start is None or recording.kind == "KiwiSDR":
        return recording
    week, seconds = (
        gps_time(row.start) if isinstance(row.start, np.datetime64) else (None, row.start)
    )
    return replace(
        recording,
        week=None if week is None else week + seconds / WEEK_S,
        block_starts=np.zeros(1, np.int64),
        stamps_s=np.array([seconds]),
    )
