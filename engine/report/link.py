"""One path's report: its rays and its scattering function."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

from skyfix.channel.link import COLUMNS, headline, mode_name, mode_rows
from skyfix.channel.skypath import SkyPath
from skyfix.channel.sounding import Scattering, measure_channel
from skyfix.io.files import staged
from skyfix.ionosphere.model import Links
from skyfix.ionosphere.modes import ray_tracks
from skyfix.report.figures import COLOURS
from skyfix.report.pages import data_uri, write_page

__all__ = ["write_report"]

_SHOWN_DB = 40
_BLUR_S = 30e-6
_LAYER_COLOURS = dict(zip(("F2", "E", "Es", "F1"), COLOURS, strict=False))


def _ray_figure(path: SkyPath, seed: int | None, modes: list[dict[str, Any]]) -> Figure:
    link = Links.of(
        path.ionosphere, path.from_deg, path.to_deg, path.time, path.carrier_hz, seed, 0
    )
    tracks = ray_tracks(link, path.links(seed, 0).first.code[: len(modes)])
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    axes, strongest_db = figure.add_subplot(), max(mode["power_db"] for mode in modes)
    for mode, track in zip(modes, tracks, strict=True):
        strength = max(1 + (mode["power_db"] - strongest_db) / _SHOWN_DB, 0.0)
        axes.plot(
            *track.T / 1e3,
            color=_LAYER_COLOURS[mode["layer"]],
            linestyle="-" if mode["wave"] == "O" else "--",
            linewidth=0.6 + 1.8 * strength,
            alpha=0.35 + 0.65 * strength,
            label=mode_name(mode),
        )
    axes.set(xlabel="Ground range, km", ylabel="Height, km", ylim=(0, None), xmargin=0.01)
    axes.grid(alpha=0.25)
    figure.legend(
        loc="outside right upper", frameon=False, fontsize="small", ncols=1 + (len(modes) > 16)
    )
    return figure


def _scattering_figure(scattering: Scattering) -> Figure:
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    axes = figure.add_subplot()
    # The probe is fine enough to show each tap, so they are blurred back into profiles.
    power = gaussian_filter1d(
        scattering.power, _BLUR_S / np.diff(scattering.delay_s[:2])[0], axis=0
    )
    level_db = 10 * np.log10(np.maximum(power / power.max(), 1e-9))
    drawn = axes.pcolormesh(
        1e3 * scattering.delay_s, scattering.doppler_hz, level_db.T, vmin=-_SHOWN_DB, vmax=0
    )
    figure.colorbar(drawn, label="Power, dB below the peak")
    axes.set(xlabel="Delay, ms", ylabel="Doppler shift, Hz")
    return figure


def write_report(
    path: SkyPath, seed: int | None, link: dict[str, Any], folder: Path
) -> dict[str, Any]:
    """Write report.html and its figures. Return its name, and the channel's measured spreads."""
    images, measured = {}, {}
    with staged(folder) as scratch:
        if link["modes"]:
            scattering = measure_channel(path.modes(seed=seed))
            measured = {
                name: float(value)
                for name, value in vars(scattering).items()
                if np.ndim(value) == 0
            }
            figures = {
                "rays": _ray_figure(path, seed, link["modes"]),
                "scattering": _scattering_figure(scattering),
            }
            images = {
                name: data_uri(each, scratch / f"{name}.png") for name, each in figures.items()
            }
        write_page(
            "link.html",
            scratch / "report.html",
            path=path,
            link=link,
            headline=headline(link),
            columns=COLUMNS,
            rows=mode_rows(link),
            images=images,
            measured=measured,
            is_finite=math.isfinite,
        )
    return {"report": str(folder / "report.html"), "measured": measured}
