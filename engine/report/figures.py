"""Maps and curves, on Matplotlib's objects alone: no global state or display is touched."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from numpy.typing import ArrayLike

from skyfix.kernels.arrays import Float64

__all__ = ["COLOURS", "Panel", "curves", "field_map", "log_axis", "plain", "styles"]

_HALO = [patheffects.withStroke(linewidth=2.5, foreground="white")]
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#444444",
    "#009e73",
    "#cc79a7",
    "#e69f00",
)  # told apart with any colour vision


def _coastlines() -> list[Float64]:
    """Natural Earth's 1:50m coastlines (public domain), as lines of longitude and latitude.

    The file holds each point's step from the one before, in hundredths of a degree.
    """
    with files(__package__).joinpath("coastlines.npz").open("rb") as file, np.load(file) as data:
        return np.split(data["steps"].T.cumsum(axis=0) / 100, data["lengths"].cumsum()[:-1])


def _degrees(positive: str, negative: str) -> FuncFormatter:
    return FuncFormatter(lambda value, _: f"{abs(value):g}°{negative if value < 0 else positive}")


def _mark_stations(axes: Axes, stations: Mapping[str, Sequence[float]]) -> None:
    for name, (lat_deg, lon_deg) in stations.items():
        axes.plot(lon_deg, lat_deg, "^", color="#d55e00", markeredgecolor="white", markersize=10)
        axes.annotate(
            name,
            (lon_deg, lat_deg),
            xytext=(0, 8),
            textcoords="offset points",
            ha="center",
            path_effects=_HALO,
            parse_math=False,
        )


def field_map(
    lat_deg: Float64,
    lon_deg: Float64,
    values: Float64,
    *,
    levels: Sequence[float],
    label: str,
    stations: Mapping[str, Sequence[float]],
    smooth: bool,
) -> Figure:
    """A map of values (lat, lon): as contours if they are smooth, else a cell for each point."""
    figure = Figure(figsize=(6.4, 5.6), layout="constrained")
    axes = figure.add_subplot()
    colours = ListedColormap(colormaps["viridis"](np.linspace(1, 0.2, 256)))  # coasts show on all
    norm = BoundaryNorm(levels, colours.N, extend="both")
    drawn = (
        axes.contourf(lon_deg, lat_deg, values, levels, extend="both", cmap=colours, norm=norm)
        if smooth
        else axes.pcolormesh(lon_deg, lat_deg, values, cmap=colours, norm=norm)
    )
    figure.colorbar(drawn, label=label, ticks=levels, format="%g", shrink=0.85)
    axes.add_collection(
        LineCollection(_coastlines(), colors="black", linewidths=0.6), autolim=False
    )
    _mark_stations(axes, stations)
    axes.set(xlim=lon_deg[[0, -1]], ylim=lat_deg[[0, -1]])
    axes.set_aspect(1 / np.cos(np.radians(lat_deg.mean())))
    axes.xaxis.set_major_formatter(_degrees("E", "W"))
    axes.yaxis.set_major_formatter(_degrees("N", "S"))
    return figure


class Panel(NamedTuple):
    """Lines by name, each as x and y."""

    title: str
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]]
    log: bool = True


def styles() -> Iterator[dict[str, Any]]:
    """Colours with markers and dashes, so that no two of many lines look alike."""
    dashes = (dash for dash in cycle(("-", "--", ":")) for _ in COLOURS)
    return (
        {"color": c, "marker": m, "linestyle": d}
        for c, m, d in zip(cycle(COLOURS), cycle("os^DvP*"), dashes)
    )


def plain(text: str) -> str:
    """A user's name for something, which Matplotlib must neither read as mathematics nor hide."""
    return text.replace("$", r"\$").replace("_", "\N{ZERO WIDTH SPACE}_", text.startswith("_"))


def log_axis(axis: Axis) -> None:
    """Plain numbers on a logarithmic axis: at 1, 2 and 5 unless it spans many decades."""
    low, high = sorted(axis.get_view_interval())
    axis.set(
        major_locator=LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)),
        minor_locator=NullLocator(),
    )
    axis.set_major_formatter("{x:g}")


def curves(panels: Sequence[Panel], *, x_label: str) -> Figure:
    """Panels side by side. They share a legend if they have the same lines."""
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    shared = len({tuple(panel.lines) for panel in panels}) == 1
    for axes, panel in zip(row, panels, strict=True):
        for (name, (x, y)), style in zip(panel.lines.items(), styles(), strict=False):
            axes.plot(x, y, label=plain(name), markersize=5 * (np.size(x) < 40), **style)
        axes.set(xlabel=plain(x_label), ylabel=panel.title)
        if panel.log and any(np.any(np.asarray(y) > 0) for _, y in panel.lines.values()):
            axes.set_yscale("log")
            log_axis(axes.yaxis)
        axes.grid(alpha=0.25)
        if not shared:
            axes.legend(frameon=False)
    if shared and panels[0].lines:
        figure.legend(
            *row[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
        )
    return figure
