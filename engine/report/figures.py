"""Maps and curves, on Matplotlib's objects alone: no global state or display is touched."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import cycle

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from skyfix.kernels.arrays import Float64

__all__ = ["curves", "field_map"]

_HALO = [patheffects.withStroke(linewidth=2.5, foreground="white")]
_COLOURS = ("#0072b2", "#d55e00", "#444444", "#009e73")  # told apart with any colour vision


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


def curves(
    x: Float64, panels: Mapping[str, Mapping[str, Sequence[float]]], *, x_label: str
) -> Figure:
    """Panels side by side on one logarithmic scale, each with a line for each name."""
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, lines) in zip(row, panels.items(), strict=True):
        for (name, y), colour, marker in zip(lines.items(), cycle(_COLOURS), cycle("os.D")):
            axes.plot(x, y, color=colour, marker=marker, label=name)
        axes.set(xlabel=x_label, ylabel=title, yscale="log", xticks=x)
        axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
        axes.yaxis.set_major_formatter("{x:g}")
        axes.tick_params(labelleft=True)
        axes.grid(alpha=0.25)
    figure.legend(
        *row[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    return figure
