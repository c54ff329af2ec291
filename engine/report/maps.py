"""Maps in latitude and longitude, with coastlines and receivers."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import ArrayLike
from scipy import ndimage

from skyfix.kernels.arrays import Float64
from skyfix.report.figures import plain

__all__ = ["Sites", "beside", "draw_ground", "field_map", "levels_for", "mark_sites", "point_map"]

Sites = Mapping[str, Sequence[float]]

_HALO = [patheffects.withStroke(linewidth=2.5, foreground="white")]
# Viridis reads alike with any colour vision. Its darkest end is left out, so coasts show on all.
_COLOURS = ListedColormap(colormaps["viridis"](np.linspace(1, 0.2, 256)))
_ROUND = np.outer(10.0 ** np.arange(-4, 5), (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)).ravel().round(6)
_MOST_NAMED = 20


@cache
def _coastlines() -> list[Float64]:
    """Natural Earth's 1:50m coastlines (public domain), as lines of longitude and latitude.

    The file holds each point's step from the one before, in hundredths of a degree.
    """
    with files(__package__).joinpath("coastlines.npz").open("rb") as file, np.load(file) as data:
        return np.split(data["steps"].T.cumsum(axis=0) / 100, data["lengths"].cumsum()[:-1])


@cache
def _coast_boxes() -> Float64:
    return np.array([(line.min(axis=0), line.max(axis=0)) for line in _coastlines()])


def _degrees(positive: str, negative: str) -> FuncFormatter:
    def label(value: float, _: int) -> str:
        value = round((value + 180) % 360 - 180, 6)
        return f"{abs(value):g}°{'' if value == -180 else negative if value < 0 else positive}"

    return FuncFormatter(label)


def beside(lon_deg: ArrayLike, centre_deg: float) -> Float64:
    """Longitudes moved by whole turns to lie nearest to one."""
    return (np.asarray(lon_deg) - centre_deg + 180) % 360 - 180 + centre_deg


def draw_ground(axes: Axes, lat_deg: ArrayLike, lon_deg: ArrayLike, *, margin: float = 0.0) -> None:
    """Frame these places, with a margin as a share of their extent, and draw the coasts."""
    low, high = np.array([(np.nanmin(each), np.nanmax(each)) for each in (lon_deg, lat_deg)]).T
    room = (
        margin * max(np.max(high - low), 0.1)
        + np.maximum(0.25 * (high - low)[::-1] - (high - low), 0) / 2
    )
    low, high = np.maximum(low - room, (-np.inf, -90)), np.minimum(high + room, (np.inf, 90))
    for turn in ((-360, 0), (0, 0), (360, 0)):
        shown = np.all(
            (_coast_boxes()[:, 0] + turn < high) & (_coast_boxes()[:, 1] + turn > low), axis=1
        )
        lines = [_coastlines()[index] + turn for index in np.flatnonzero(shown)]
        axes.add_collection(LineCollection(lines, colors="black", linewidths=0.6), autolim=False)
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set_aspect(1 / max(np.cos(np.radians((low[1] + high[1]) / 2)), 0.2))
    axes.xaxis.set(
        major_formatter=_degrees("E", "W"), major_locator=MaxNLocator(5, steps=[1, 2, 5, 10])
    )
    axes.yaxis.set_major_formatter(_degrees("N", "S"))


def mark_sites(axes: Axes, sites: Sites, *, colour: str = "#d55e00") -> None:
    """Triangles, with names unless there are many. The map must be framed first."""
    for name, (lat_deg, lon_deg) in sites.items():
        place = float(beside(lon_deg, sum(axes.get_xlim()) / 2)), lat_deg
        axes.plot(*place, "^", color=colour, markeredgecolor="white", markersize=10)
        if len(sites) <= _MOST_NAMED:
            axes.annotate(
                plain(name),
                place,
                (0, 8),
                textcoords="offset points",
                ha="center",
                path_effects=_HALO,
            )


def levels_for(values: ArrayLike) -> Float64:
    """About eight round numbers, evenly spaced in ratio, across most of these values."""
    known = np.asarray(values)[np.isfinite(values) & (np.asarray(values) > 0)]
    ends = np.searchsorted(_ROUND, np.percentile(known, (1, 98)) if known.size else (1, 10))
    first = int(np.clip(ends[0] - 1, 0, len(_ROUND) - 3))
    return _ROUND[first : max(ends[1], first + 2) + 1 : max((ends[1] - first + 7) // 8, 1)]


def _finish(
    figure: Figure,
    drawn: object,
    levels: Float64,
    label: str,
    lat_deg: Float64,
    lon_deg: Float64,
    sites: Sites,
    margin: float,
) -> Figure:
    axes = figure.axes[0]
    figure.colorbar(drawn, label=label, ticks=levels, format="%g", shrink=0.85)  # type: ignore[arg-type]
    places = np.reshape(list(sites.values()), (-1, 2))
    lats = np.append(lat_deg, places[:, 0])
    lons = np.append(lon_deg, beside(places[:, 1], float(np.mean(lon_deg))))
    inside = np.ptp(lats) == np.ptp(lat_deg) and np.ptp(lons) == np.ptp(lon_deg)
    draw_ground(axes, lats, lons, margin=margin if inside else 0.06)
    mark_sites(axes, sites)
    return figure


def field_map(
    lat_deg: Float64,
    lon_deg: Float64,
    values: Float64,
    *,
    label: str,
    sites: Sites,
    smooth: bool,
    levels: Float64 | None = None,
) -> Figure:
    """A map of values (lat, lon): filled contours if they are smooth, else a cell for each point.

    Cells get contour lines of their values' local geometric mean. Blank places have no value.
    """
    figure = Figure(figsize=(6.4, 5.6), layout="compressed")
    levels = levels_for(values) if levels is None else levels
    axes = figure.add_subplot()
    style: dict[str, Any] = {
        "cmap": _COLOURS,
        "norm": BoundaryNorm(levels, _COLOURS.N, extend="both"),
    }
    shown = np.clip(values, levels[0] / 2, 2 * levels[-1])
    if smooth:
        drawn = axes.contourf(lon_deg, lat_deg, shown, levels, extend="both", **style)
    else:
        drawn = axes.pcolormesh(lon_deg, lat_deg, shown, **style)  # type: ignore[assignment]
        blur = max(max(values.shape) / 50, 1.0)
        blurred = np.exp(
            ndimage.gaussian_filter(np.log(np.nan_to_num(shown, nan=2 * levels[-1])), blur)
        )
        axes.clabel(
            axes.contour(lon_deg, lat_deg, blurred, levels, colors="#333333", linewidths=0.4),
            fmt="%g",
            fontsize=7,
        )
    return _finish(figure, drawn, levels, label, lat_deg, lon_deg, sites, 0.0)


def point_map(
    lat_deg: Float64,
    lon_deg: Float64,
    values: Float64,
    *,
    label: str,
    sites: Sites,
    levels: Float64,
) -> Figure:
    """A map of values at scattered points. A point with no value is grey."""
    figure, lon_deg = Figure(figsize=(6.4, 5.6), layout="compressed"), beside(lon_deg, lon_deg[0])
    style: dict[str, Any] = {
        "cmap": _COLOURS.with_extremes(bad="#bbbbbb"),
        "norm": BoundaryNorm(levels, _COLOURS.N, extend="both"),
    }
    drawn = figure.add_subplot().scatter(
        lon_deg,
        lat_deg,
        70,
        values,
        edgecolors="black",
        linewidths=0.4,
        plotnonfinite=True,
        zorder=3,
        **style,
    )
    return _finish(figure, drawn, levels, label, lat_deg, lon_deg, sites, 0.06)
