"""KiwiSDR I/Q recordings with GNSS time stamps, and the position files that go with them."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skyfix.errors import InputError
from skyfix.io.files import read_bytes
from skyfix.kernels.arrays import Float64, Int64

__all__ = ["Recording", "find_position", "read_kiwi"]

_LIMIT_MB = 1000  # nearly six hours at 12 kHz
_NO_RECENT_SOLUTION = 252  # and above, in the age byte

_NAME = re.compile(
    r"\d{8}T\d{6}Z_(?P<hz>\d+)(?:_(?P<station>.+?))?_iq(?: ?\(\d+\))?", re.IGNORECASE
)
_NUMBER = r"([-+]?(?:\d+\.?\d*|\.\d+))"
_COORD = re.compile(rf"""['"]coord['"]\s*,\s*\[\s*{_NUMBER}(?:\s*,\s*|\s+){_NUMBER}\s*\]""")


@dataclass(frozen=True)
class Recording:
    """One receiver's samples, and the time stamp of each block of them.

    Attributes:
        station: From the file's name; its whole stem if that is not in kiwirecorder's form.
        centre_hz: From the file's name, or None.
        nominal_rate_hz: The header's rate, which is rounded.
        samples: (time, 2), I and Q.
        block_starts: Each block's first sample.
        stamps_s: Its time in GPS seconds of the week; NaN with no recent GNSS solution.
    """

    path: Path
    station: str
    centre_hz: float | None
    nominal_rate_hz: float
    samples: NDArray[np.int16]
    block_starts: Int64
    stamps_s: Float64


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


def read_kiwi(path: Path) -> Recording:
    """Read a file made by `kiwirecorder.py -m iq --kiwi-wav`, as far as it is whole.

    A WAV library would stop after the first block, because each has a `data` chunk of its own.
    """
    content = read_bytes(path, limit_mb=_LIMIT_MB)
    rate_hz, view = _sample_rate(path, content), memoryview(content)
    block = struct.Struct("<4sIBxII4sI")
    blocks: list[memoryview] = []
    stamps_s, offset = [], 36
    while offset + block.size <= len(content):
        kiwi, size, age, seconds, nanoseconds, data, length = block.unpack_from(content, offset)
        if (kiwi, size, data, length % 4) != (b"kiwi", 10, b"data", 0) or not length:
            # What a crash or a tag editor leaves at the end is harmless; a hole is not.
            if blocks and b"kiwi\x0a\0\0\0" in content[offset + 1 :]:
                raise InputError(f"{path} is damaged at byte {offset}: a block should start there")
            break
        offset += block.size + length
        if offset <= len(content):
            blocks.append(view[offset - length : offset])
            stamps_s.append(seconds + 1e-9 * nanoseconds if age < _NO_RECENT_SOLUTION else np.nan)
    if not blocks:
        raise InputError(
            f"{path} has no time-stamped samples; record with kiwirecorder.py -m iq --kiwi-wav"
        )
    name = _NAME.fullmatch(path.stem)
    lengths = np.array([len(samples) // 4 for samples in blocks])
    return Recording(
        path=path,
        station=(name["station"] or "kiwi_noname") if name else path.stem,
        centre_hz=float(name["hz"]) if name else None,
        nominal_rate_hz=float(rate_hz),
        samples=np.frombuffer(b"".join(blocks), "<i2").reshape(-1, 2),
        block_starts=np.cumsum(lengths) - lengths,
        stamps_s=np.array(stamps_s),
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
