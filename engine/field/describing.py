"""Fixes as JSON objects, and those objects as text."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from skyfix.field.location import Location
from skyfix.field.scores import ERROR_COLUMNS
from skyfix.geodesy import path_length_m
from skyfix.solvers import Fixes, GroundWave, LinkMode, Status

__all__ = [
    "Described",
    "Table",
    "as_cell",
    "as_position",
    "describe",
    "describe_location",
    "fix_lines",
    "fix_tables",
    "headline",
]

Described = dict[str, Any]
Table = tuple[list[str], list[list[str]]]

_GROUND_WAVE_M = 300e3
_LABELS = {mode.value: mode.label for mode in LinkMode} | {LinkMode.NONE.value: None}


def describe(fixes: Fixes, names: Sequence[str]) -> list[Described]:
    """Each fix, with an entry for each of the stations that it was solved from."""
    ellipses = list(zip(*(axis.tolist() for axis in fixes.ellipse95), strict=True))
    verdicts = {
        status.value: {"status": status.label, "reason": status.reason} for status in Status
    }
    lists = {name: values.tolist() for name, values in vars(fixes).items()}
    return [
        {
            "lat_deg": lists["lat_deg"][row],
            "lon_deg": lists["lon_deg"][row],
            "ellipse95": {"major_km": major / 1e3, "minor_km": minor / 1e3, "azimuth_deg": azimuth},
            **verdicts[lists["status"][row]],
            "height_km": lists["height_m"][row] / 1e3,
            "second": None
            if math.isnan(lists["second_deg"][row][0])
            else dict(zip(("lat_deg", "lon_deg"), lists["second_deg"][row], strict=True)),
            "receivers": [
                {"name": name, "mode": _LABELS[mode], "residual_km": residual_m / 1e3}
                for name, mode, residual_m in zip(
                    names, lists["modes"][row], lists["residuals_m"][row], strict=True
                )
            ],
        }
        for row, (major, minor, azimuth) in enumerate(ellipses)
    ]


def _ground_wave(found: Location) -> Described | None:
    """Where a ground wave from near by would fit. A small network cannot tell it from skywave."""
    heard_deg = found.arrivals.stations_deg[np.isfinite(found.arrivals.arrivals_m[0])]
    is_small = path_length_m(heard_deg[0], heard_deg).max() < 2 * _GROUND_WAVE_M
    if len(heard_deg) < 4 or not is_small or np.all(found.fixes.modes <= LinkMode.GROUND):
        return None
    fit = GroundWave()(found.arrivals)
    place = {"lat_deg": fit.lat_deg[0], "lon_deg": fit.lon_deg[0]}
    near = fit.ok[0] and path_length_m(list(place.values()), heard_deg).max() < _GROUND_WAVE_M
    return place if near else None


def describe_location(found: Location) -> Described:
    """The fix, with its receivers, its delays and each segment's own fix."""
    (fix,) = describe(found.fixes, found.names)
    for entry, receiver in zip(fix["receivers"], found.receivers, strict=True):
        entry.update(asdict(receiver), used=not receiver.left_out)
    starts_s = (found.segments.starts_s - found.segments.starts_s[0]).round(6).tolist()
    segments = [
        {"start_s": start_s}
        | {key: each[key] for key in ("lat_deg", "lon_deg", "ellipse95", "status")}
        for start_s, each in zip(starts_s, describe(found.segments.fixes, found.names), strict=True)
    ]
    return fix | {
        "ground_wave": _ground_wave(found),
        "time": None if found.time is None else f"{found.time}Z",
        "carrier_hz": found.aligned.carrier_hz,
        "bandwidth_hz": found.aligned.width_hz or found.aligned.rate_hz,
        "duration_s": found.duration_s,
        "delays": list(map(asdict, found.delays)),
        "segments": segments,
    }


def as_cell(value: float, pattern: str) -> str:
    """A number for a table, or a dash for NaN."""
    return "-" if math.isnan(value) else format(value, pattern)


def as_position(place: Described, digits: int = 4) -> str:
    lat, lon = place["lat_deg"], place["lon_deg"]
    north, east = "S" if lat < 0 else "N", "W" if lon < 0 else "E"
    return f"{abs(lat):.{digits}f} {north}, {abs(lon):.{digits}f} {east}"


def headline(fix: Described) -> list[str]:
    """Lines about the fix itself, its position first."""
    ellipse = fix["ellipse95"]
    lines = [
        f"Position: {as_position(fix)}",
        f"95 % ellipse: semi-axes {ellipse['major_km']:.1f} and {ellipse['minor_km']:.1f} km, "
        f"the major at {ellipse['azimuth_deg']:.0f} degrees",
        f"Status: {fix['status']} ({fix['reason']})",
    ]
    if fix["second"]:
        lines.append(f"Second position: {as_position(fix['second'])}")
    if near := fix.get("ground_wave"):
        lines.append(f"A ground wave from {as_position(near)} fits too: see --solver ground-wave")
    if not math.isnan(fix["height_km"]):
        lines.append(f"Mirror height: {fix['height_km']:.0f} km")
    if fix.get("carrier_hz"):
        lines.append(
            f"Band: {fix['bandwidth_hz'] / 1e3:.1f} kHz about {fix['carrier_hz'] / 1e3:.1f} kHz"
        )
    if truth := fix.get("truth"):
        lines.append(
            f"Error: {truth['error_km']:.1f} km, "
            f"{'inside' if truth['in_ellipse'] else 'outside'} the ellipse"
        )
    return lines


def fix_tables(fix: Described) -> list[Table]:
    """The receivers; and for recordings the delays, and any scores."""
    columns = ["Receiver", "Mode", "Residual, km"]
    rows = [
        [each["name"], each["mode"] or "-", as_cell(each["residual_km"], "z.1f")]
        for each in fix["receivers"]
    ]
    if "delays" not in fix:
        return [(columns, rows)]
    for row, each in zip(rows, fix["receivers"], strict=True):
        row += [
            as_cell(each["snr_db"], "z.0f"),
            as_cell(each["offset_hz"], "z.0f"),
            as_cell(1e3 * each["echo_s"] or math.nan, ".2f"),
        ]
        row += [as_position(each), "yes" if each["used"] else f"no: {each['left_out']}"]
    delays = [
        [
            f"{each['station']} - {each['reference']}",
            as_cell(each["tdoa_s"] * 1e6, "z.1f"),
            as_cell(each["sigma_s"] * 1e6, ".1f"),
        ]
        for each in fix["delays"]
    ]
    tables = [
        ([*columns, "SNR, dB", "Offset, Hz", "Echo, ms", "Position", "Used"], rows),
        ([f"Delays over {fix['duration_s']:.1f} s", "TDOA, us", "Sigma, us"], delays),
    ]
    if truth := fix.get("truth"):
        errors = [[name, as_cell(km, ".1f")] for name, km in truth["delay_error_km"].items()]
        tables.append(([f"Segments' delays after {truth['reference']}", "Mean error, km"], errors))
        figures = [as_cell(each, ".1f") for each in truth["segments"].values()]
        tables.append(
            (["Segments", *ERROR_COLUMNS], [[f"{len(fix['segments'])}, error in km", *figures]])
        )
    return tables


def fix_lines(fixes: Sequence[Described]) -> Table:
    """A row for each fix."""
    scored = "truth" in fixes[0]
    rows = [
        [
            fix["fix"],
            *(as_cell(fix[name], ".4f") for name in ("lat_deg", "lon_deg")),
            *(as_cell(value, ".1f") for value in fix["ellipse95"].values()),
            *([as_cell(fix["truth"]["error_km"], ".1f")] if scored else []),
            fix["status"] + (f"; or {as_position(fix['second'])}" if fix["second"] else ""),
        ]
        for fix in fixes
    ]
    return [
        "Fix",
        "Lat, deg",
        "Lon, deg",
        "Major, km",
        "Minor, km",
        "Azimuth",
        *["Error, km"] * scored,
        "Status",
    ], rows
