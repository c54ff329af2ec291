"""Curves and distributions, on Matplotlib's objects alone: no global state or display."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, LogLocator, NullLocator
from numpy.typing import ArrayLike

from skyfix.kernels.arrays import Float64

__all__ = ["COLOURS", "Panel", "box_plot", "cumulative", "curves", "log_axis", "plain", "styles"]

COLOURS = (
    "#0072b2",
    "#d55e00",
    "#444444",
    "#009e73",
    "#cc79a7",
    "#e69f00",
)  # told apart with any colour vision
_LEAST_KM = 1e-4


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
    ticks = LogLocator(subs=(1,) if high > 3000 * low else (1, 2, 5))
    axis.set(major_locator=ticks if high > 8 * low else AutoLocator(), minor_locator=NullLocator())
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


def cumulative(errors_km: Mapping[str, Float64], unit: str = "km") -> Figure:
    """The share of trials within each error. A trial with no fix is never within it."""
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    axes, shares = figure.add_subplot(), np.linspace(0, 1, 1001)[1:]
    for (name, errors), style in zip(errors_km.items(), styles(), strict=False):
        ordered = np.sort(errors, axis=None)[np.ceil(shares * errors.size).astype(int) - 1]
        axes.plot(
            np.maximum(ordered, _LEAST_KM),
            100 * shares,
            label=plain(name),
            markevery=100,
            markersize=5,
            **style,
        )
    _error_axis(axes, errors_km)
    axes.set(xlabel=f"Position error, {unit}", ylabel="Trials within it, %", ylim=(0, 100))
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def _median_interval(errors: Float64) -> Float64:
    """By ranks. Matplotlib's is symmetric, and can end below zero, off a logarithmic axis."""
    half = min(0.98 / np.sqrt(max(errors.size, 1)), 0.25)
    return np.quantile(errors, (0.5 - half, 0.5 + half)) if errors.size else np.full(2, np.nan)


def box_plot(errors_km: Mapping[str, Float64]) -> Figure:
    """Notched boxes, whiskers at 5 and 95 %, and some 300 trials as dots."""
    figure = Figure(figsize=(11, 1.2 + 0.5 * len(errors_km)), layout="constrained")
    axes = figure.add_subplot()
    found = [np.maximum(each[np.isfinite(each)], _LEAST_KM) for each in errors_km.values()]
    labels = [plain(name) for name in errors_km]
    axes.boxplot(
        found,
        notch=True,
        conf_intervals=[_median_interval(each) for each in found],
        whis=(5, 95),
        showfliers=False,
        orientation="horizontal",
        tick_labels=labels,
        widths=0.6,
        medianprops={"color": "black"},
    )
    for row, (errors, style) in enumerate(zip(found, styles(), strict=False), 1):
        dots = errors[:: max(errors.size // 300, 1)]
        axes.plot(
            dots,
            row + 0.5 * (np.arange(dots.size) * 0.618 % 1 - 0.5),
            ".",
            color=style["color"],
            markersize=3,
            alpha=0.5,
        )
    _error_axis(axes, errors_km)
    axes.invert_yaxis()
    return figure


def _error_axis(axes: Axes, errors_km: Mapping[str, Float64]) -> None:
    found = [each[np.isfinite(each)] for each in errors_km.values()]
    ends = [
        np.percentile(each[:: max(each.size // 10_000, 1)], (2, 99.5))
        for each in found
        if each.size
    ] or [np.array([1.0, 10.0])]
    axes.set(
        xlabel="Position error, km",
        xscale="log",
        xlim=(max(np.min(ends) / 1.3, _LEAST_KM), 1.3 * max(np.max(ends), _LEAST_KM)),
    )
    log_axis(axes.xaxis)
    axes.grid(alpha=0.25)
