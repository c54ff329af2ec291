"""KiwiSDR I/Q recordings with GNSS time stamps, and the position files that go with them."""

import contextlib
import mmap
import re
import struct
from array import array
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import numpy as np

from skyfix.channel.clips import Clip
from skyfix.errors import InputError
from skyfix.io.files import read_bytes
from skyfix.io.recordings import WEEK_S, Recording, gps_time
from skyfix.kernels.arrays import Complex64

__all__ = ["find_position", "is_kiwi", "parse_name", "read_kiwi"]

_LIMIT_GB = 10  # two days at 12 kHz
_HEADER = 36
_BLOCK = struct.Struct("<4sIBxII4sI")
_NO_RECENT_SOLUTION = 252  # and above, in the age byte

_NAME = re.compile(
    r"(?P<time>\d{8}T\d{6}Z)_(?P<hz>\d+)(?:_(?P<station>.+?))?_iq(?: ?\(\d+\))?", re.IGNORECASE
)
_NUMBER = r"([-+]?(?:\d+\.?\d*|\.\d+))"
_COORD = re.compile(rf"""['"]coord['"]\s*,\s*\[\s*{_NUMBER}(?:\s*,\s*|\s+){_NUMBER}\s*\]""")


def parse_name(path: Path) -> tuple[str, float | None, float | None]:
    """The station, frequency and time in GPS weeks from kiwirecorder's name; else the stem."""
    name, weeks = _NAME.fullmatch(path.stem), None
    if not name:
        return path.stem, None, None
    with contextlib.suppress(ValueError):
        time = datetime.strptime(name["time"].upper(), "%Y%m%dT%H%M%SZ")
        if 2000 <= time.year < 2070:  # a computer with no clock starts in 1970
            week, seconds = gps_time(np.datetime64(time, "ns"))
            weeks = week + seconds / WEEK_S
    return name["station"] or "kiwi_noname", float(name["hz"]), weeks


def is_kiwi(path: Path) -> bool:
    """Whether a time stamp follows the WAV header. Other readers would see only the first block."""
    try:
        with path.open("rb") as file:
            return file.read(_HEADER + 4)[_HEADER:] == b"kiwi"
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _sample_rate(path: Path, content: bytes) -> int:
    if len(content) < 36 or content[:4] != b"RIFF" or content[8:16] != b"WAVEfmt ":
        raise InputError(f"{path} is not a KiwiSDR recording: it has no WAV header")
    _, encoding, channels, rate, _, _, bits = struct.unpack_from("<IHHIIHH", content, 16)
    if (encoding, channels, bits) != (1, 2, 16) or not rate:
        raise InputError(
            f"{path} is not 16-bit I/Q ({channels} channels of {bits} bits at {rate} Hz); "
            "record with kiwirecorder.py -m iq --kiwi-wav"
        )
    return rate


def _index(path: Path, file: BinaryIO, size: int) -> tuple["array[int]", "array[float]"]:
    """Each whole block's number of samples, and its stamp."""
    counts, stamps_s, offset = array("q"), array("d"), _HEADER
    while len(head := file.read(_BLOCK.size)) == _BLOCK.size:
        kiwi, own, age, seconds, nanoseconds, data, length = _BLOCK.unpack(head)
        if (kiwi, own, data, length % 4) != (b"kiwi", 10, b"data", 0) or not length:
            # What a crash or a tag editor leaves at the end is harmless; a hole is not.
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if counts and content.find(b"kiwi\x0a\0\0\0", offset + 1) >= 0:
                    raise InputError(
                        f"{path} is damaged at byte {offset}: a block should start there"
                    )
            break
        offset = file.seek(length, 1)
        if offset <= size:
            counts.append(length // 4)
            stamps_s.append(seconds + 1e-9 * nanoseconds if age < _NO_RECENT_SOLUTION else np.nan)
    return counts, stamps_s


def read_kiwi(path: Path) -> Recording:
    """Index a file made by `kiwirecorder.py -m iq --kiwi-wav`, as far as it is whole."""
    if (size := path.stat().st_size) > _LIMIT_GB * 1e9:
        raise InputError(f"{path} is larger than the limit of {_LIMIT_GB} GB for such a file")
    with path.open("rb") as file:
        rate_hz = _sample_rate(path, file.read(_HEADER))
        counts, stamps_s = _index(path, file, size)
    if not counts:
        raise InputError(
            f"{path} has no time-stamped samples; record with kiwirecorder.py -m iq --kiwi-wav"
        )
    edges = np.cumsum(np.append(0, counts))

    def fetch(start: int, count: int) -> Complex64:
        first, last = np.searchsorted(edges, (start, start + count - 1), side="right") - 1
        begin = _HEADER + (first + 1) * _BLOCK.size + 4 * start
        words = np.fromfile(
            path, "<i2", 2 * count + (last - first) * _BLOCK.size // 2, offset=begin
        )
        heads = 2 * (edges[first + 1 : last + 1] - start) + np.arange(last - first) * (
            _BLOCK.size // 2
        )
        samples = np.delete(words, (heads[:, np.newaxis] + np.arange(_BLOCK.size // 2)).ravel())
        return (samples * np.float32(2**-15)).view(np.complex64)

    station, centre_hz, week = parse_name(path)
    return Recording(
        path=path,
        kind="KiwiSDR",
        station=station,
        clip=Clip(
            name=str(path),
            size=int(edges[-1]),
            sample_rate_hz=float(rate_hz),
            is_audio=False,
            fetch=fetch,
        ),
        centre_hz=centre_hz,
        block_starts=edges[:-1],
        stamps_s=np.array(stamps_s),
        week=week,
    )


def find_position(recording: Recording) -> tuple[float, float]:
    """Latitude and longitude from the station's file, beside the recording or in `gnss_pos`.

    The file is a line of Octave. It is matched as text, never run.
    """
    folder = recording.path.absolute().parent
    folders = (folder, folder / "gnss_pos", folder.parent / "gnss_pos")
    names = (recording.station, recording.station.replace("-", "_"))
    candidates = (place / f"{name}.txt" for place in folders for name in names)
    path = next((path for path in candidates if path.is_file()), None)
    if path is None:
        raise InputError(
            f"{recording.path}: no position for {recording.station}; put {recording.station}.txt "
            "beside the recording or in gnss_pos/, or list the station in a table (--stations)"
        )
    found = _COORD.search(read_bytes(path, limit_mb=1).decode("latin-1"))
    if not found:
        raise InputError(f"{path} has no position; expected struct('coord', [LAT,LON], ...)")
    lat_deg, lon_deg = float(found[1]), float(found[2])
    if abs(lat_deg) > 90 or abs(lon_deg) > 360 or lat_deg == lon_deg == 0:
        raise InputError(
            f"{path}: [{found[1]},{found[2]}] is not a receiver's latitude and longitude"
        )
    return lat_deg, lon_deg
