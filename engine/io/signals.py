"""A user's audio or I/Q files, read and written a chunk at a time."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from skyfix.channel.clips import Clip
from skyfix.errors import InputError
from skyfix.io.kiwi import is_kiwi, read_kiwi
from skyfix.io.sigmf_files import files_of, is_sigmf, open_sigmf, write_sigmf

__all__ = ["encoding_for", "open_signal", "outputs_of", "write_signal"]

# Files with no header, by their ending: encoding and channels.
_RAW = {
    ".raw": ("PCM_16", 1),
    ".s16": ("PCM_16", 1),
    ".f32": ("FLOAT", 1),
    ".cs16": ("PCM_16", 2),
    ".cf32": ("FLOAT", 2),
    ".cfile": ("FLOAT", 2),
}
_WAV_LIMIT = 2**32 - 2**16
_CHUNK = 1 << 18


def _frames(path: Path, layout: dict[str, Any], start: int, count: int) -> NDArray[np.float32]:
    with path.open("rb") as file:
        return soundfile.read(file, count, start, dtype="float32", always_2d=True, **layout)[0]


def _raw_layout(path: Path) -> dict[str, Any]:
    if path.suffix.lower() not in _RAW:
        return {}
    subtype, channels = _RAW[path.suffix.lower()]
    return {
        "format": "RAW",
        "subtype": subtype,
        "channels": channels,
        "endian": "LITTLE",
        "samplerate": 1,
    }


def _open_sound(path: Path, iq: bool | None, rate_hz: float | None) -> Clip:
    if is_kiwi(path):
        clip = read_kiwi(path).clip
        return replace(clip, sample_rate_hz=rate_hz or clip.sample_rate_hz)
    layout = _raw_layout(path)
    try:
        with path.open("rb") as file, soundfile.SoundFile(file, **layout) as sound:
            size, channels, own_hz = sound.frames, sound.channels, sound.samplerate
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"{path} is not a sound file, SigMF, or raw samples named {', '.join(_RAW)}"
        ) from error
    if layout and rate_hz is None:
        raise InputError(f"{path} has no header; give its sample rate (--sample-rate-hz)")
    frames = partial(_frames, path, layout)
    if channels > 2 or (iq and channels == 1):
        raise InputError(f"{path} has {channels} channels; audio has 1 or 2, and I/Q has 2")
    if iq is None and channels == 2 and not layout:
        if any(np.ptp(frames(n, _CHUNK), axis=1).any() for n in range(0, size, _CHUNK)):
            raise InputError(
                f"{path} has two different channels, which could be I/Q or stereo sound; "
                "say which (--iq or --audio)"
            )
        iq = False
    is_audio = channels == 1 or iq is False

    def fetch(start: int, count: int) -> NDArray[Any]:
        part = frames(start, count)
        if len(part) < count:
            raise InputError(f"{path} ends at sample {start + len(part)}, before its header says")
        return part.mean(axis=1) if is_audio else part.view(np.complex64)[:, 0]

    rate_hz = float(own_hz) if rate_hz is None else rate_hz
    return Clip(name=str(path), size=size, sample_rate_hz=rate_hz, is_audio=is_audio, fetch=fetch)


def open_signal(
    path: str | PathLike[str], *, iq: bool | None = None, sample_rate_hz: float | None = None
) -> Clip:
    """Open a WAV or other sound file, a SigMF recording, or raw samples.

    `iq` says whether two channels are I and Q, or stereo sound that is mixed to one.
    `sample_rate_hz` takes the place of the file's own.
    """
    path = Path(path).absolute()
    if not is_sigmf(path):
        return _open_sound(path, iq, sample_rate_hz)
    recording = open_sigmf(path)
    rate_hz = sample_rate_hz or recording.get_global_field("core:sample_rate")
    if rate_hz is None:
        raise InputError(f"{path} has no core:sample_rate; give it (--sample-rate-hz)")
    return Clip(
        name=str(path),
        size=recording.sample_count,
        sample_rate_hz=rate_hz,
        is_audio=not recording.get_global_field("core:datatype").startswith("c"),
        fetch=recording.read_samples,
    )


def outputs_of(path: Path) -> tuple[Path, ...]:
    """The files that writing to this name makes."""
    return files_of(path) if is_sigmf(path) else (path,)


def encoding_for(path: Path, like: Clip) -> str:
    """How samples will be stored: as the clip's own were, if this kind of file can."""
    if is_sigmf(path):
        return "FLOAT"
    if layout := _raw_layout(path):
        if layout["channels"] != 2 - like.is_audio:
            raise InputError(
                f"{path}: that ending is not for {'audio' if like.is_audio else 'I/Q'}"
            )
        return layout["subtype"]
    kind, source = path.suffix[1:].upper(), Path(like.name)
    if kind not in ("WAV", "FLAC", "W64", "RF64", "AIFF"):
        raise InputError(f"{path}: end the name in .wav, .flac, .sigmf-meta or {', '.join(_RAW)}")
    if like.sample_rate_hz % 1:
        raise InputError(f"{path} cannot hold a rate of {like.sample_rate_hz} Hz; use .sigmf-meta")
    own = (
        "FLOAT"
        if is_sigmf(source)
        else _raw_layout(source).get("subtype") or soundfile.info(source).subtype
    )
    exact = own.startswith(("PCM", "FLOAT", "DOUBLE")) and soundfile.check_format(kind, own)
    return own if exact else "PCM_16"


def write_signal(path: Path, chunks: Iterable[NDArray[Any]], like: Clip, description: str) -> None:
    """Write samples of a clip's kind, rate and length."""
    if is_sigmf(path):
        source = Path(like.name)
        first = (open_sigmf(source).get_captures() or [{}])[0] if is_sigmf(source) else {}
        kept = {key: first[key] for key in ("core:frequency", "core:datetime") if key in first}
        write_sigmf(path, chunks, like.sample_rate_hz, description, {0: kept})
        return
    channels, subtype = 2 - like.is_audio, encoding_for(path, like)
    layout = _raw_layout(path) or {"channels": channels, "subtype": subtype}
    width = {"DOUBLE": 8, "PCM_16": 2, "PCM_24": 3}.get(subtype, 4)
    if path.suffix.lower() == ".wav" and like.size * channels * width > _WAV_LIMIT:
        layout["format"] = "RF64"
    with soundfile.SoundFile(
        path, "w", **layout | {"samplerate": math.ceil(like.sample_rate_hz)}
    ) as file:
        for chunk in chunks:
            file.write(np.ascontiguousarray(chunk).view(np.float32).reshape(-1, channels))
