"""`skyfix inspect`."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from skyfix.cli.common import Force, Json, print_json
from skyfix.errors import InputError

__all__ = ["inspect"]


def _lines(about: dict[str, Any]) -> list[str]:
    place, centre_hz, clock = about["position_deg"], about["centre_hz"], about["clock"]
    snr_db = about["snr_db"]
    lines = [
        f"{about['file']}: {about['format']}",
        f"Station: {about['station']}, "
        + (f"at {place[0]:g}, {place[1]:g}" if place else "position unknown"),
        f"Samples: {about['duration_s']:.1f} s at {about['stated_rate_hz']:.10g} Hz, "
        + (f"tuned to {centre_hz / 1e3:.10g} kHz" if centre_hz else "frequency unknown"),
        f"Level: {about['level_db']:.1f} dB of full scale; "
        + ("SNR unknown" if math.isnan(snr_db) else f"SNR about {snr_db:.0f} dB, less any carrier"),
    ]
    if clock is None:
        return [*lines, "Clock: no usable time stamps"]
    start = clock["start"] or f"{clock['start_of_week_s']:.6f} s into an unknown GPS week"
    lines.append(
        f"Clock: from {start}; {100 * clock['timed_share']:.1f} % timed; "
        f"{clock['gaps']} gaps of {clock['gaps_s']:.3f} s in all"
    )
    if about["format"] == "KiwiSDR":
        lines.append(
            f"Stamps: {clock['stamps_dropped']} of {clock['stamps']} dropped, "
            f"the rest within {clock['jitter_us']:.2f} us RMS; "
            f"true rate {clock['sample_rate_hz']:.3f} Hz ({clock['rate_error_ppm']:+.1f} ppm)"
        )
    return lines


def inspect(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="KiwiSDR, SigMF, stereo I/Q WAV or .npy."),
    ],
    stations: Annotated[Path | None, typer.Option(help="A station table, as for locate.")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for each file's spectrogram.")] = None,
    sigmf: Annotated[
        Path | None, typer.Option(help="A folder for each file's copy as SigMF.")
    ] = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Show what recordings hold and their clocks' health; draw them, or convert them to SigMF."""
    from contextlib import suppress
    from dataclasses import replace

    from skyfix.field.inspection import describe_recording, to_sigmf
    from skyfix.io.files import file_stems, refuse_overwrite, replaced_input, writable_folder
    from skyfix.io.kiwi import find_position
    from skyfix.io.opening import open_recording
    from skyfix.io.sigmf_files import files_of
    from skyfix.io.stations import read_station_table

    rows, results = read_station_table(stations) if stations else {}, []
    recordings = [open_recording(path, rows) for path in files]
    names = [each.station for each in recordings]
    stems = (
        file_stems(names if len(set(names)) == len(names) else [path.stem for path in files])
        if out or sigmf
        else names
    )
    for recording, stem in zip(recordings, stems, strict=True):
        with suppress(InputError):
            recording = replace(
                recording, position_deg=recording.position_deg or find_position(recording)
            )
        results.append(about := describe_recording(recording))
        if out:
            from skyfix.report.inspection import recording_figure

            writable_folder(out)
            recording_figure(recording).savefig(out / f"{stem}.png", dpi=130)
            about["spectrogram"] = str(out / f"{stem}.png")
        if sigmf:
            copies = files_of(sigmf / f"{stem}.sigmf-meta")
            if replaced_input(copies, files):
                raise InputError(f"{copies[0]} is an input; choose another folder")
            if not force:
                refuse_overwrite(*copies)
            to_sigmf(recording, copies[0])
            about["sigmf"] = str(copies[0])
    if json:
        print_json({"recordings": results})
        return
    for about in results:
        first, *rest = _lines(about) + [
            f"Wrote {about[key]}" for key in ("spectrogram", "sigmf") if key in about
        ]
        print(first, *rest, sep="\n  ")
