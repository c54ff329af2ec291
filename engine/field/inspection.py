"""What one recording holds, how its clock behaved, and its copy as SigMF."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from skyfix.channel.signals import read
from skyfix.errors import InputError
from skyfix.field.clocks import Clock, fit_clock, nearest_week, time_origin
from skyfix.io.files import require_space, staged
from skyfix.io.recordings import Recording, utc_of
from skyfix.io.sigmf_files import geolocation, write_sigmf
from skyfix.kernels.arrays import Complex64, Float64
from skyfix.tdoa.features import snr_db_of

__all__ = ["describe_recording", "spectrogram", "stamp_errors_s", "to_sigmf"]

_COLUMNS, _BINS, _AVERAGED = 600, 512, 8
_CHUNK = 1 << 18


def _clock(recording: Recording) -> tuple[int | None, Clock | None]:
    week, near_s = time_origin([recording])
    return week, fit_clock(recording, week, near_s)


def stamp_errors_s(recording: Recording) -> Float64:
    """Each stamp less the fitted clock's time for it; NaN for those that are not used."""
    clock, errors_s = _clock(recording)[1], np.full(len(recording.block_starts), np.nan)
    for (first, end), times_s in zip(clock.samples, clock.times_s, strict=True) if clock else ():
        own = slice(*np.searchsorted(recording.block_starts, (first, end)))
        fitted_s = np.interp(recording.block_starts[own], (first, end), times_s)
        errors_s[own] = nearest_week(recording.stamps_s[own] - fitted_s, 0.0)
    return errors_s


def describe_recording(recording: Recording) -> dict[str, Any]:
    """In JSON's kinds of value. `clock` is None if no stamp can be used."""
    clip, (week, clock), errors_s = recording.clip, _clock(recording), stamp_errors_s(recording)
    middle = read(clip.once(), max(clip.size - _CHUNK, 0) // 2, min(clip.size, _CHUNK))
    about = {
        "file": str(recording.path),
        "format": recording.kind,
        "station": recording.station,
        "position_deg": recording.position_deg,
        "centre_hz": recording.centre_hz,
        "stated_rate_hz": clip.sample_rate_hz,
        "samples": clip.size,
        "duration_s": clip.size / clip.sample_rate_hz,
        "level_db": 10 * math.log10(np.mean(np.abs(middle) ** 2, dtype=np.float64) or math.nan),
        "snr_db": snr_db_of(middle)[0],
        "clock": None,
    }
    if clock is None:
        return about
    gaps_s = clock.times_s[1:, 0] - clock.times_s[:-1, 1]
    gaps_s = gaps_s[np.abs(gaps_s) > 0.5 / clock.rate_hz]
    return about | {
        "clock": {
            "start": None if week is None else f"{utc_of(week, clock.times_s[0, 0])}Z",
            "start_of_week_s": clock.times_s[0, 0],
            "sample_rate_hz": clock.rate_hz,
            "rate_error_ppm": 1e6 * (clock.rate_hz / clip.sample_rate_hz - 1),
            "timed_share": np.diff(clock.samples).sum() / clip.size,
            "stamps": len(errors_s),
            "stamps_dropped": int(np.isnan(errors_s).sum()),
            "jitter_us": 1e6 * math.sqrt(np.nanmean(errors_s**2)),
            "gaps": len(gaps_s),
            "gaps_s": float(gaps_s.sum()),
        }
    }


def spectrogram(recording: Recording) -> tuple[Float64, Float64, Float64]:
    """Seconds into the file, frequencies about its centre, and power in dB (frequency, time)."""
    clip = recording.clip
    length = min(_BINS * int(np.clip(clip.size / _COLUMNS / _BINS, 2, _AVERAGED)), clip.size)
    starts = np.linspace(
        0, clip.size - length, int(np.clip(2 * clip.size / length, 2, _COLUMNS))
    ).astype(int)
    pieces = np.array([read(clip.once(), start, length)[0] for start in starts.tolist()])
    hz, powers = scipy.signal.welch(
        pieces,
        clip.sample_rate_hz,
        nperseg=min(_BINS, length),
        return_onesided=False,
        detrend=False,
    )
    return (
        (starts + length / 2) / clip.sample_rate_hz,
        np.fft.fftshift(hz),
        10 * np.log10(np.fft.fftshift(powers, 1).T + 1e-30),
    )


def to_sigmf(recording: Recording, path: Path) -> None:
    """Write the samples whose time is known, a capture for each stretch, at the fitted rate."""
    (week, clock), clip = _clock(recording), recording.clip
    if clock and week is None:
        raise InputError(
            f"{recording.path}: its date is unknown, so SigMF could not hold its times; "
            "restore its name"
        )
    spans = clock.samples.astype(np.int64) if clock else np.array([[0, clip.size]])
    shared: dict[str, Any] = (
        {} if recording.centre_hz is None else {"core:frequency": recording.centre_hz}
    )
    shared |= geolocation(recording.position_deg) if recording.position_deg else {}
    captures = {
        int(start): shared
        | ({"core:datetime": f"{utc_of(week, clock.times_s[index, 0])}Z"} if clock and week else {})
        for index, start in enumerate(np.cumsum(np.diff(spans)) - np.diff(spans)[:, 0])
    }

    def chunks() -> Iterator[Complex64]:
        for first, end in spans.tolist():
            for start in range(first, end, _CHUNK):
                iq = read(clip.once(), start, min(_CHUNK, end - start))[0]
                yield iq.real if clip.is_audio else iq

    require_space(path.parent, 8 * clip.size)
    with staged(path.parent) as scratch:
        write_sigmf(
            scratch / path.name,
            chunks(),
            clock.rate_hz if clock else clip.sample_rate_hz,
            f"From {recording.path.name}",
            captures,
        )
