"""Sensors' SigMF recordings: reading them for a site that they must fit, and simulating them."""

import json
import math
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from skyfix.channel.signals import read
from skyfix.errors import InputError, NoFixError
from skyfix.field.alignment import Aligned
from skyfix.field.clocks import fit_clock, time_origin
from skyfix.field.recordings import open_all
from skyfix.io.files import file_stems, refuse_overwrite, staged
from skyfix.io.recordings import Recording
from skyfix.io.sigmf_files import files_of, geolocation, write_sigmf
from skyfix.io.signals import open_signal
from skyfix.kernels.arrays import Complex64
from skyfix.urban.locating import UrbanFixes, locate
from skyfix.urban.locators import Locator
from skyfix.urban.responses import resample
from skyfix.urban.signals import Heard
from skyfix.urban.sites import Site

__all__ = ["locate_recordings", "read_signals", "read_waveform", "write_recordings"]

Paths = Sequence[str | PathLike[str]]

_MOVED_M, _RETUNED = 5.0, 0.05
_WINDOW, _MOST_WINDOWS, _LONGEST_WAVEFORM = 16_384, 16, 2**20
_WAVEFORM = "waveform"
_NOON = "2025-01-01T12:00:00Z"


def _in_order(site: Site, paths: Paths) -> list[Recording]:
    """One recording for each of the site's sensors, which were where it has them."""
    recordings = open_all(paths, {}, "its first capture needs core:datetime, to the nanosecond")
    found = {each.station.casefold(): each for each in recordings}
    stems = [stem.casefold() for stem in file_stems(site.names)]
    if strangers := [found[name].station for name in found if name not in stems]:
        raise InputError(
            f"the model was made for the sensors {', '.join(site.names)}, not for {strangers[0]}"
        )
    for name, stem, place_m in zip(site.names, stems, site.sensors_m, strict=True):
        if stem not in found:
            raise InputError(f"there is no recording from the sensor {name}")
        own = found[stem]
        if own.position_deg and site.scene.origin_deg:
            moved_m = np.linalg.norm(site.scene.to_local_m(own.position_deg) - place_m[:2])
            if moved_m > _MOVED_M:
                raise InputError(
                    f"{own.path} was recorded {moved_m:.0f} m from where the model has the "
                    f"sensor {name}"
                )
        if own.centre_hz and abs(own.centre_hz / site.carrier_hz - 1) > _RETUNED:
            raise InputError(
                f"{own.path} is at {own.centre_hz / 1e6:g} MHz, "
                f"and the model was made for {site.carrier_hz / 1e6:g} MHz"
            )
    return [found[stem] for stem in stems]


def read_waveform(path: str | PathLike[str], rate_hz: float) -> Complex64:
    """A recording of what is sent, at this rate."""
    clip = open_signal(path, iq=True)
    if clip.size > _LONGEST_WAVEFORM:
        raise InputError(f"{path} has over {_LONGEST_WAVEFORM:,} samples; a part of it is enough")
    iq = np.ascontiguousarray(read(clip.once(), 0, clip.size)[0])
    return (
        iq
        if clip.sample_rate_hz == rate_hz
        else resample(iq, from_hz=clip.sample_rate_hz, to_hz=rate_hz)
    )


def _aligned(site: Site, paths: Paths, bandwidth_hz: float) -> Aligned:
    """With one span, from zero, in which all recorded."""
    recordings = _in_order(site, paths)
    week, near_s = time_origin(recordings)
    clocks = [clock for each in recordings if (clock := fit_clock(each, week, near_s))]
    start_s = max(each.times_s[0, 0] for each in clocks)
    end_s = min(each.times_s[-1, 1] for each in clocks)
    if len(clocks) < len(recordings) or end_s <= start_s:
        raise NoFixError("no fix: there is no time at which every sensor was recording")
    rate_hz = min(each.clip.sample_rate_hz for each in recordings)
    centres_hz = np.array(
        [each.centre_hz or recordings[0].centre_hz or site.carrier_hz for each in recordings]
    )
    if rate_hz < bandwidth_hz + np.ptp(centres_hz):
        raise InputError(
            f"the model was trained for {bandwidth_hz / 1e6:g} MHz of bandwidth, "
            "which the recordings do not share"
        )
    # Counted from the start, times keep their picoseconds.
    clocks = [type(each)(each.samples, each.times_s - start_s) for each in clocks]
    tuning_hz = np.median(centres_hz) - centres_hz
    return Aligned(
        recordings,
        clocks,
        np.array([[0, end_s - start_s]]),
        None,
        rate_hz,
        None,
        tuning_hz,
        None,
        {},
    )


def _first_samples(aligned: Aligned, most: int) -> Complex64:
    return aligned.read(0.0, min(aligned.spans_s[0, 1], most / aligned.rate_hz))


def read_signals(
    site: Site, paths: Paths, bandwidth_hz: float, most: int
) -> tuple[Complex64, float]:
    """Up to `most` samples (sensor, time) on one grid, from when all recorded; and its rate."""
    aligned = _aligned(site, paths, bandwidth_hz)
    return _first_samples(aligned, most), aligned.rate_hz


def locate_recordings(
    locator: Locator,
    paths: Paths,
    *,
    waveform: str | PathLike[str] | None = None,
    workers: int | None = None,
) -> UrbanFixes:
    """One fix from a SigMF recording of each sensor, named after it, over up to 16 windows.

    `waveform` is a recording of what was sent. It is left out of `paths` if it is among them.
    """
    if waveform and not isinstance(paths, str | PathLike):
        paths = [
            each
            for each in paths
            if Path(each).resolve().with_suffix("") != Path(waveform).resolve().with_suffix("")
        ]
    aligned = _aligned(locator.site, paths, locator.bandwidth_hz)
    rate_hz = aligned.rate_hz
    sent = read_waveform(waveform, rate_hz) if waveform else None
    length = (
        math.ceil(_WINDOW * rate_hz / locator.bandwidth_hz)
        if sent is None
        else max(2 * sent.size, _WINDOW)
    )
    iq = _first_samples(aligned, _MOST_WINDOWS * length)
    return locate(
        locator,
        iq,
        sample_rate_hz=rate_hz,
        waveform=sent,
        windows=max(iq.shape[1] // length, 1),
        workers=workers,
    )


def write_recordings(
    site: Site, heard: Heard, truth: dict[str, Any], folder: Path, *, force: bool
) -> None:
    """The first emitter's recording at each sensor; and its waveform and truth.json in `sent`."""
    names = [f"{stem}.sigmf-meta" for stem in file_stems(site.names)]
    if not force:
        refuse_overwrite(
            folder / "sent", *(path for name in names for path in files_of(folder / name))
        )
    capture = {"core:datetime": _NOON, "core:frequency": site.carrier_hz}
    with staged(folder) as scratch:
        for name, iq, place_deg in zip(
            names, heard.iq[0], site.scene.to_degrees(site.sensors_m), strict=True
        ):
            where = geolocation(place_deg.tolist()) if site.scene.origin_deg else {}
            write_sigmf(
                scratch / name, [iq], heard.sample_rate_hz, "Simulated", {0: capture | where}
            )
    with staged(folder / "sent") as scratch:
        write_sigmf(
            scratch / f"{_WAVEFORM}.sigmf-meta",
            [heard.waveform],
            heard.sample_rate_hz,
            "What was sent",
            {0: {}},
        )
        (scratch / "truth.json").write_text(
            json.dumps({"skyfix_truth": 1} | truth, indent=1), encoding="utf-8"
        )
