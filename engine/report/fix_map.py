"""The map of one fix: its probability, its curves of constant delay, and the receivers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from skyfix.geodesy import FlatMap, from_unit, to_unit
from skyfix.kernels.arrays import Float64
from skyfix.report.figures import COLOURS, plain, styles
from skyfix.report.maps import beside, draw_ground, mark_sites
from skyfix.solvers import Arrivals, Fixes, LinkMode
from skyfix.solvers.mirror_fit import cost_over, modelled
from skyfix.solvers.refinement import posterior_of

__all__ = ["Truth", "fix_map"]

Truth = Sequence[float] | None

_CELLS = 121
_LEVELS = (0, 0.5, 0.8, 0.95, 0.99)
_SCATTER_M = 11e3
_MOST_CURVES = 12


def _probability(arrivals: Arrivals, fix: Fixes) -> tuple[Float64, Float64]:
    """A grid of places (cell, cell, 2) about the fix, and each one's probability."""
    if np.isnan(fix.height_m[0]) and (posterior := posterior_of(arrivals, fix)):
        return posterior.points_deg, posterior.probability
    variances, directions = np.linalg.eigh(fix.covariance_m2[0])
    sigmas = np.stack(np.meshgrid(*[np.linspace(-5, 5, _CELLS)] * 2), axis=-1).reshape(-1, 2)
    flat = FlatMap(to_unit(np.array([fix.lat_deg[0], fix.lon_deg[0]])))
    points_deg = np.column_stack(
        from_unit(flat.unproject(sigmas @ (directions * np.sqrt(variances).clip(10, 1e6)).T))
    )
    costs = cost_over(points_deg, arrivals, fix, _SCATTER_M)
    costs = costs - costs.min()
    # The solver has learnt the errors' size from the residuals, so the costs take its scale.
    near = np.sum(sigmas**2, axis=1) < 4
    weights = np.exp(-0.5 * costs * np.mean(np.sum(sigmas[near] ** 2, axis=1)) / costs[near].mean())
    return points_deg.reshape(_CELLS, _CELLS, 2), (weights / weights.sum()).reshape(_CELLS, _CELLS)


def _draw_curves(
    axes: Any, arrivals: Arrivals, fix: Fixes, names: Sequence[str], label: bool
) -> None:
    """Where each station's delay from the first would be as measured, on its mode."""
    lat_deg, lon_deg = np.meshgrid(
        *(np.linspace(low, high, _CELLS) for low, high in (axes.get_ylim(), axes.get_xlim()))
    )
    modes, place_deg = fix.modes[0].astype(np.int64), (fix.lat_deg[0], fix.lon_deg[0])
    points_deg = np.vstack(
        (place_deg, np.column_stack((lat_deg.ravel(), beside(lon_deg.ravel(), 0))))
    )
    path_m = modelled(points_deg, arrivals.stations_deg, modes, fix.height_m[:1]).path_m
    misses_m = path_m[1:] - path_m[0] - fix.residuals_m[0]
    used = np.flatnonzero(np.isfinite(misses_m[0]) & (modes != LinkMode.OUTLIER))
    for station, style in zip(used[1 : _MOST_CURVES + 1], styles(), strict=False):
        gaps_m = (misses_m[:, station] - misses_m[:, used[0]]).reshape(lat_deg.shape)
        if gaps_m.min() < 0 < gaps_m.max():
            axes.contour(
                lon_deg,
                lat_deg,
                gaps_m,
                [0],
                colors=style["color"],
                linestyles=style["linestyle"],
                linewidths=1,
            )
        if label:
            axes.plot(
                [],
                [],
                color=style["color"],
                linestyle=style["linestyle"],
                label=plain(f"{names[station]} - {names[used[0]]}"),
            )


def fix_map(arrivals: Arrivals, fix: Fixes, names: Sequence[str], truth_deg: Truth) -> Figure:
    figure, centre_deg = Figure(figsize=(11, 5.8), layout="compressed"), fix.lon_deg[0]
    wide, close = figure.subplots(1, 2)
    marks = {
        "Fix": ("P", "black", (fix.lat_deg[0], centre_deg)),
        "Second position": ("X", "#666666", fix.second_deg[0]),
        "Transmitter": ("*", COLOURS[1], truth_deg),
    }
    shown = {
        name: each
        for name, each in marks.items()
        if each[2] is not None and np.isfinite(each[2][0])
    }
    outline_deg, (cells_deg, probability) = fix.outline_deg(0), _probability(arrivals, fix)
    near_deg = np.vstack((outline_deg, *([] if truth_deg is None else [truth_deg])))
    for axes, places_deg, margin in (
        (wide, np.vstack((arrivals.stations_deg, *(each[2] for each in shown.values()))), 0.12),
        (close, near_deg, 0.35),
    ):
        draw_ground(axes, places_deg[:, 0], beside(places_deg[:, 1], centre_deg), margin=margin)
        _draw_curves(axes, arrivals, fix, names, axes is wide)
        axes.fill(
            beside(outline_deg[:, 1], centre_deg),
            outline_deg[:, 0],
            fill=False,
            color="black",
            linewidth=1,
        )
        for name, (marker, colour, (lat_deg, lon_deg)) in shown.items():
            axes.plot(
                beside(lon_deg, centre_deg),
                lat_deg,
                marker,
                color=colour,
                markersize=11,
                markeredgecolor="white",
                label=name if axes is wide else None,
            )
    order, held = np.argsort(-probability, axis=None), np.empty(probability.shape)
    held.flat[order] = np.cumsum(probability.flat[order]) - probability.flat[order] / 2
    drawn = close.contourf(
        beside(cells_deg[..., 1], centre_deg),
        cells_deg[..., 0],
        100 * held,
        100 * np.array(_LEVELS),
        cmap="Blues_r",
        alpha=0.8,
        zorder=0,
    )
    figure.colorbar(drawn, label="Smallest region with this probability, %", shrink=0.7)
    mark_sites(
        wide, dict(zip(names, arrivals.stations_deg.tolist(), strict=True)), colour="#009e73"
    )
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure
