"""Figures of single fixes: their ellipses on a map, and the correlations behind them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skyfix.kernels.arrays import Float64
from skyfix.report.figures import plain, styles
from skyfix.report.maps import Sites, beside, draw_ground, mark_sites
from skyfix.solvers import Fixes

__all__ = ["correlation_panels", "fix_maps"]

_MOST_PANELS = 15


def _draw_fixes(
    axes: Axes,
    fixes: Mapping[str, Fixes],
    truth_deg: Sequence[float] | None,
    centre_deg: float,
    label: bool,
) -> None:
    for (name, each), style in zip(fixes.items(), styles(), strict=False):
        text = plain(name) + " (no fix)" * math.isnan(each.lat_deg[0]) if label else None
        axes.plot(
            beside(each.lon_deg, centre_deg),
            each.lat_deg,
            style["marker"],
            color=style["color"],
            label=text,
            zorder=4,
        )
        if np.isfinite(each.lat_deg[0]):
            lat_deg, lon_deg = each.outline_deg(0).T
            axes.fill(beside(lon_deg, centre_deg), lat_deg, fill=False, color=style["color"])
    if truth_deg is not None:
        axes.plot(
            beside(truth_deg[1], centre_deg),
            truth_deg[0],
            "k*",
            markersize=13,
            label="Transmitter" if label else None,
            zorder=3,
        )


def fix_maps(fixes: Mapping[str, Fixes], sites: Sites, truth_deg: Sequence[float] | None) -> Figure:
    """The network, and beside it a close view of the fixes with their 95 % ellipses."""
    figure = Figure(figsize=(11, 5.4), layout="constrained")
    wide, close = figure.subplots(1, 2)
    found = [each for each in fixes.values() if np.isfinite(each.lat_deg[0])]
    near = [
        *([] if truth_deg is None else [[truth_deg]]),
        *([(each.lat_deg[0], each.lon_deg[0])] for each in found),
    ]
    tightest = sorted(found, key=lambda each: each.ellipse95.major_m[0])[:1]
    views: dict[Any, list[Any]] = {
        wide: [list(sites.values()), *near],
        close: [*near, *(each.outline_deg(0) for each in tightest)] or [list(sites.values())],
    }
    centre_deg = np.concatenate(views[close])[0, 1]
    for axes, places in views.items():
        lat_deg, lon_deg = np.concatenate(places).T
        draw_ground(axes, lat_deg, beside(lon_deg, centre_deg), margin=0.15)
        _draw_fixes(axes, fixes, truth_deg, centre_deg, axes is wide)
    mark_sites(wide, sites, colour="#009e73")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def correlation_panels(
    lags_s: Float64, curves: Mapping[str, Float64], marks: Mapping[str, Float64]
) -> Figure:
    """A panel for each of the first pairs' correlations, with each mark's delay for that pair."""
    shown = list(curves.items())[:_MOST_PANELS]
    columns = min(len(shown), 3)
    rows = math.ceil(len(shown) / columns)
    figure = Figure(figsize=(11, 0.9 + 2 * rows), layout="constrained")
    for index, (title, curve) in enumerate(shown):
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.plot(1e3 * lags_s, curve, color="#777777", linewidth=0.8)
        for (name, delays_s), style in zip(marks.items(), styles(), strict=False):
            height = np.interp(delays_s[index], lags_s, curve)
            axes.plot(
                1e3 * delays_s[index],
                height,
                style["marker"],
                color=style["color"],
                fillstyle="none",
                markersize=8,
                label=None if index else plain(name),
            )
        axes.set_title(plain(title), fontsize=10)
        axes.set(ylim=(0, None), xmargin=0)
    figure.supxlabel("Delay, ms", fontsize=10)
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    return figure
