"""One real path, described for a person or a program."""

import math
from typing import Any

import numpy as np

from skyfix.channel.skypath import SkyPath
from skyfix.checks import as_times
from skyfix.ionosphere import Ionosphere, skip_distance_m

__all__ = ["COLUMNS", "describe_link", "headline", "mode_name", "mode_rows"]

COLUMNS = (
    "Mode",
    "Delay ms",
    "Power dB",
    "Elevation",
    "Apex km",
    "Doppler Hz",
    "Spread Hz",
    "Width us",
)

_FIELDS = (
    "layer",
    "hops",
    "ray",
    "wave",
    "delay_s",
    "power_db",
    "elevation_deg",
    "doppler_hz",
    "apex_m",
    "absorption_db",
)


def describe_link(path: SkyPath, seed: int | None) -> dict[str, Any]:
    """Its modes at the start, its MUF and its skip distance, in JSON's kinds of value."""
    links, sky = path.links(seed, 0), path.ionosphere or Ionosphere()
    columns = {name: getattr(links.first, name) for name in _FIELDS}
    columns["delay_spread_s"], columns["doppler_spread_hz"] = links.scatter(links.first)
    skip_m = skip_distance_m(
        path.from_deg,
        path.to_deg,
        time=path.time,
        carrier_hz=path.carrier_hz,
        ionosphere=sky,
        seed=seed,
    )
    return {
        "modes": [
            {name: each[i].item() for name, each in columns.items()}
            for i in range(links.first.count)
        ],
        "muf_mhz": path.muf_hz(seed=seed) / 1e6,
        "skip_km": float(skip_m) / 1e3,
        "range_km": float(links.range_m) / 1e3,
        "carrier_mhz": path.carrier_hz / 1e6,
        "time": f"{np.datetime_as_string(as_times('time', path.time), 's')}Z",
        "f107": np.asarray(sky.f107).item(),
        "kp": np.asarray(sky.kp).item(),
        "seed": seed,
    }


def mode_name(mode: dict[str, Any]) -> str:
    """Such as `2F2 O` or `1F2 X high`."""
    return f"{mode['hops']}{mode['layer']} {mode['wave']}" + " high" * (mode["ray"] == "high")


def mode_rows(link: dict[str, Any]) -> list[list[str]]:
    """The cells under `COLUMNS`."""
    return [
        [
            mode_name(mode),
            f"{1e3 * mode['delay_s']:.3f}",
            f"{mode['power_db']:.1f}",
            f"{mode['elevation_deg']:.1f}",
            f"{mode['apex_m'] / 1e3:.0f}",
            f"{mode['doppler_hz']:z.2f}",
            f"{mode['doppler_spread_hz']:.2f}",
            f"{1e6 * mode['delay_spread_s']:.0f}",
        ]
        for mode in link["modes"]
    ]


def headline(link: dict[str, Any]) -> str:
    """Such as `no mode; MUF 9.1 MHz; ...`."""
    skip_km, count = link["skip_km"], len(link["modes"])
    skip = f"skip distance {skip_km:.0f} km" if skip_km else "no skip zone"
    return (
        f"{count or 'no'} mode{'s' * (count > 1)}; MUF {link['muf_mhz']:.1f} MHz; "
        f"range {link['range_km']:.0f} km; {skip if math.isfinite(skip_km) else 'no ray returns'}; "
        f"F10.7 {link['f107']:.0f}"
    )
