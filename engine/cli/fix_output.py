"""Fixes as JSON objects, and those objects as text."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from skyfix.cli.common import print_table
from skyfix.field.recordings import Location
from skyfix.solvers import Fixes, LinkMode, Status

__all__ = ["describe", "describe_location", "print_fix", "print_fixes", "print_location"]

Described = dict[str, Any]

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


def describe_location(found: Location) -> Described:
    (fix,) = describe(found.fixes, [receiver.name for receiver in found.receivers])
    for entry, receiver in zip(fix["receivers"], found.receivers, strict=True):
        entry.update(asdict(receiver), used=not receiver.left_out)
    return fix | {"duration_s": found.duration_s, "delays": list(map(asdict, found.delays))}


def _shown(value: float, pattern: str) -> str:
    return "-" if math.isnan(value) else format(value, pattern)


def _position(place: Described) -> str:
    lat, lon = place["lat_deg"], place["lon_deg"]
    return f"{abs(lat):.4f} {'S' if lat < 0 else 'N'}, {abs(lon):.4f} {'W' if lon < 0 else 'E'}"


def _link(receiver: Described) -> tuple[str, str, str]:
    return receiver["name"], receiver["mode"] or "-", _shown(receiver["residual_km"], "z.1f")


def _print_headline(fix: Described) -> None:
    ellipse = fix["ellipse95"]
    print(f"Position: {_position(fix)}")
    print(
        f"95 % ellipse: semi-axes {ellipse['major_km']:.1f} and {ellipse['minor_km']:.1f} km, "
        f"the major at {ellipse['azimuth_deg']:.0f} degrees"
    )
    print(f"Status: {fix['status']} ({fix['reason']})")
    if fix["second"]:
        print(f"Second position: {_position(fix['second'])}")
    if not math.isnan(fix["height_km"]):
        print(f"Mirror height: {fix['height_km']:.0f} km")
    print()


def print_fix(fix: Described) -> None:
    _print_headline(fix)
    print_table(("Receiver", "Mode", "Residual, km"), map(_link, fix["receivers"]))


def print_fixes(fixes: Sequence[Described]) -> None:
    """A line for each fix."""
    print_table(
        ("Fix", "Lat, deg", "Lon, deg", "Major, km", "Minor, km", "Azimuth", "Status"),
        [
            (
                fix["fix"],
                *(_shown(fix[name], ".4f") for name in ("lat_deg", "lon_deg")),
                *(_shown(value, ".1f") for value in fix["ellipse95"].values()),
                fix["status"] + (f"; or {_position(fix['second'])}" if fix["second"] else ""),
            )
            for fix in fixes
        ],
        text=1,
    )


def print_location(fix: Described) -> None:
    _print_headline(fix)
    print_table(
        ("Receiver", "Mode", "Residual, km", "Position", "Rate, Hz", "Used"),
        [
            (
                *_link(each),
                _position(each),
                _shown(each["sample_rate_hz"], ".3f"),
                "yes" if each["used"] else f"no: {each['left_out']}",
            )
            for each in fix["receivers"]
        ],
        text=1,
    )
    print()
    print_table(
        (f"Delays over {fix['duration_s']:.1f} s", "TDOA, us", "Sigma, us"),
        [
            (
                f"{each['station']} - {each['reference']}",
                _shown(each["tdoa_s"] * 1e6, "z.1f"),
                _shown(each["sigma_s"] * 1e6, ".1f"),
            )
            for each in fix["delays"]
        ],
    )
