"""Plans of a site, and the reports of the campus study and of one urban fix."""

import json
from pathlib import Path

import numpy as np
import shapely
import xarray
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from shapely.plotting import patch_from_polygon

from skyfix.field.describing import Table, as_cell
from skyfix.geodesy import LIGHT_M_S
from skyfix.io.files import staged
from skyfix.io.tables import write_table
from skyfix.report.figures import COLOURS, Panel, cumulative, curves, plain
from skyfix.report.pages import data_uri, write_page
from skyfix.studies.campus import TDOA_ALONE, Campus
from skyfix.urban.locating import Basis, UrbanFixes
from skyfix.urban.sites import Site
from skyfix.urban.tracing import Paths

__all__ = ["summary_table", "write_fix_report", "write_report"]


_CREDIT = "Buildings from OpenStreetMap are © OpenStreetMap contributors, under the ODbL."
_TABLE_2 = (
    ("2 - 1", 0.333, 0.114, 0.344, 94),
    ("3 - 1", 0.27, 1.76, 0.266, 96),
    ("4 - 1", 0.266, 0.15, 0.238, 79),
)
_MOST_DRAWN = 400


def _plan(axes: Axes, site: Site) -> PatchCollection:
    shown = [
        (part, each.height_m)
        for each in sorted(site.scene.buildings, key=lambda each: each.height_m)
        for part in shapely.get_parts(each.footprint)
    ]
    roofs = PatchCollection(
        [patch_from_polygon(part) for part, _ in shown],
        cmap="Greys",
        edgecolor="#777777",
        linewidth=0.4,
    )
    heights_m = [height_m for _, height_m in shown]
    roofs.set(array=heights_m, clim=(0, 1.6 * max(heights_m, default=1)))
    axes.add_collection(roofs)
    for name, (east_m, north_m, _) in zip(site.names, site.sensors_m, strict=True):
        axes.plot(
            east_m, north_m, "^", color="black", markeredgecolor="white", markersize=10, zorder=5
        )
        axes.annotate(plain(name), (east_m, north_m), (6, 6), textcoords="offset points", zorder=5)
    west, east, south, north = site.area_m
    corners_m = np.vstack((site.sensors_m[:, :2], (west, south), (east, north)))
    (left, bottom), (right, top) = corners_m.min(axis=0) - 15, corners_m.max(axis=0) + 15
    axes.set(
        aspect="equal", xlim=(left, right), ylim=(bottom, top), xlabel="East, m", ylabel="North, m"
    )
    return roofs


def _rays(site: Site, paths: Paths) -> Figure:
    figure = Figure(figsize=(8, 6.5), layout="compressed")
    axes = figure.add_subplot()
    bar = figure.colorbar(_plan(axes, site), label="Height, m", shrink=0.7)
    bar.ax.set_ylim(0, max((each.height_m for each in site.scene.buildings), default=1))
    for sensor, path in np.argwhere(np.isfinite(paths.delay_s[:, 0])):
        east_m, north_m, _ = paths.route_m(sensor, 0, path).T
        axes.plot(
            east_m,
            north_m,
            color=COLOURS[(0, 1, 3, 4, 5)[sensor % 5]],
            linewidth=0.7 if path else 2,
        )
    axes.plot(*paths.points_m[0, :2], "*", color="black", markeredgecolor="white", markersize=15)
    return figure


def _scatter(site: Site, results: xarray.Dataset) -> Figure:
    """One bandwidth's fixes, each tied to its emitter; and their errors about the origin."""
    figure = Figure(figsize=(11, 9.5), layout="compressed")
    true_m = results["true_m"].to_numpy()[:_MOST_DRAWN]
    reach_m = 1.2 * float(results["p90_m"].sel(regressor=TDOA_ALONE).fillna(100))
    for (plan, cloud), index, colour in zip(
        figure.subplots(2, 2).T, (-1, 0), (COLOURS[1], COLOURS[0]), strict=True
    ):
        own = results.isel(regressor=index)
        found_m = own["position_m"].to_numpy()
        _plan(plan, site)
        plan.plot(
            *np.stack((true_m, found_m[:_MOST_DRAWN])).T.swapaxes(1, 2), color=colour, linewidth=0.4
        )
        plan.plot(*found_m[:_MOST_DRAWN].T, ".", color=colour, markersize=3)
        plan.set_title(f"{own['regressor'].item()}: 90 % within {own['p90_m'].item():.0f} m")
        cloud.plot(*(found_m - results["true_m"].to_numpy()).T, ".", color=colour, markersize=3)
        cloud.set(
            aspect="equal",
            xlim=(-reach_m, reach_m),
            ylim=(-reach_m, reach_m),
            xlabel="Error east, m",
            ylabel="Error north, m",
        )
        cloud.grid(alpha=0.25)
    return figure


def summary_table(results: xarray.Dataset) -> Table:
    """A row for each bandwidth and method. Errors are with a known waveform, but for one column."""
    rows = []
    for band_hz in results["bandwidth_hz"].to_numpy():
        for method in results["regressor"].to_numpy():
            own, blind = (
                results.sel(bandwidth_hz=band_hz, regressor=method, waveform=each)
                for each in ("known", "blind")
            )
            fallen = (
                np.nan
                if method == TDOA_ALONE
                else own["basis"].isin([Basis.OUTSIDE, Basis.NO_MATCH]).mean()
            )
            metres = (*(own[name] for name in ("median_m", "mean_m", "p90_m")), blind["p90_m"])
            shares = own["coverage"], fallen, own["failure_rate"]
            rows.append(
                [
                    str(method),
                    f"{band_hz / 1e6:g}",
                    *(as_cell(float(each), ".1f") for each in metres),
                    *(as_cell(100 * float(each), ".1f") for each in shares),
                ]
            )
    return [
        "Method",
        "MHz",
        "Median, m",
        "Mean, m",
        "90 %, m",
        "90 % blind, m",
        "In ellipse, %",
        "Fell back, %",
        "No fix, %",
    ], rows


def _table_2(site: Site, results: xarray.Dataset) -> Table:
    """The delays that the fused position implies, against the measured ones."""
    rows = [
        [
            f"The paper's {name}",
            "1",
            f"{abs(measured - true):.3f}",
            f"{abs(ours - true):.3f}",
            f"{cut}",
        ]
        for name, true, measured, ours, cut in _TABLE_2
    ]
    for band_hz in results["bandwidth_hz"].to_numpy():
        own = results.sel(bandwidth_hz=band_hz, waveform="known").isel(regressor=0)
        plan_m = np.linalg.norm(
            own["position_m"].to_numpy()[:, np.newaxis] - site.sensors_m[:, :2], axis=-1
        )
        ranges_m = np.hypot(plan_m, site.sensors_m[:, 2] - np.mean(site.heights_m))
        implied_s = (ranges_m[:, 1:] - ranges_m[:, :1]) / LIGHT_M_S
        before, after = (
            1e6 * abs(each - own["true_tdoa_s"]).mean("emitter").to_numpy()
            for each in (own["measured_tdoa_s"], implied_s)
        )
        rows += [
            [
                f"{name} - {site.names[0]}",
                f"{band_hz / 1e6:g}",
                f"{a:.3f}",
                f"{b:.3f}",
                f"{100 * (1 - b / a):.0f}",
            ]
            for name, a, b in zip(site.names[1:], before, after, strict=True)
        ]
    return ["Delay", "MHz", "Error as measured, µs", "With fingerprints, µs", "Reduction, %"], rows


def write_report(campus: Campus, folder: Path) -> Path:
    """Write report.html, with its figures as PNG and its tables as CSV."""
    site, known = campus.site, campus.results.sel(waveform="known")
    widest = known.sel(bandwidth_hz=known["bandwidth_hz"].max())
    at = f"at {widest['bandwidth_hz'].item() / 1e6:g} MHz"
    methods, settings = known["regressor"].to_numpy().tolist(), json.loads(known.attrs["campus"])
    ordered = known.sortby("bandwidth_hz")
    panels = [
        Panel(
            title,
            {
                name: (ordered["bandwidth_hz"] / 1e6, ordered[key].sel(regressor=name))
                for name in methods
            },
        )
        for title, key in (("Median error, m", "median_m"), ("90th percentile, m", "p90_m"))
    ]
    figures = {
        "rays": (
            _rays(site, campus.example),
            "One emitter's five strongest rays to each sensor; the strongest are bold.",
        ),
        "scatter": (
            _scatter(site, widest),
            f"Fixes {at}, each tied to its emitter, and their errors.",
        ),
        "cdf": (
            cumulative(
                {name: widest["error_m"].sel(regressor=name).to_numpy() for name in methods},
                unit="m",
            ),
            f"The share of emitters within each error, {at}.",
        ),
    }
    if known.sizes["bandwidth_hz"] > 1:
        figures["bandwidth"] = curves(panels, x_label="Bandwidth, MHz"), "Error against bandwidth."
    tables = {"summary": summary_table(campus.results), "table-2": _table_2(site, campus.results)}
    lead = (
        f"Simulated: {known.sizes['emitter']:,} emitters, each hidden from two or more sensors, at "
        f"{settings['snr_db']:g} dB in a world that differs from the map. Each regressor had "
        f"{settings['calibration']} calibration emitters, and is fused with the TDOA fix."
    )
    with staged(folder) as scratch:
        for name, (columns, rows) in tables.items():
            cells = [["" if cell == "-" else cell for cell in row] for row in rows]
            write_table(scratch / f"{name}.csv", columns, cells)
        images = [
            (data_uri(figure, scratch / f"{name}.png"), caption)
            for name, (figure, caption) in figures.items()
        ]
        sections = [
            {"tables": [tables["summary"]]},
            {
                "title": "Buildings and rays",
                "figures": images[:1],
                "maps": True,
                "text": _CREDIT * bool(site.scene.origin_deg),
            },
            {"title": "TDOA alone, and fused", "figures": images[1:]},
            {
                "title": "The urban paper's Table 2",
                "text": (
                    "Its rows are one real emitter's. "
                    f"Ours are mean absolute errors with {methods[0]}."
                ),
                "tables": [tables["table-2"]],
            },
        ]
        write_page(
            "page.html",
            scratch / "report.html",
            title="Location among buildings",
            lead=lead,
            sections=sections,
            coastlines=False,
        )
    return folder / "report.html"


def write_fix_report(site: Site, fixes: UrbanFixes, lines: list[str], folder: Path) -> Path:
    """The first fix on the site's plan, under some lines about it."""
    figure = Figure(figsize=(9, 7), layout="compressed")
    axes = figure.add_subplot()
    _plan(axes, site)
    major_m, minor_m, azimuth_deg = (each[0] for each in fixes.ellipse95)
    axes.add_patch(
        Ellipse(
            tuple(fixes.position_m[0, :2]),
            2 * major_m,
            2 * minor_m,
            angle=90 - azimuth_deg,
            fill=False,
            color=COLOURS[0],
        )
    )
    for name, place_m, marker, colour in (
        ("TDOA alone", fixes.tdoa_m, "X", COLOURS[1]),
        ("Fix", fixes.position_m, "+", COLOURS[0]),
    ):
        axes.plot(*place_m[0, :2], marker, color=colour, markersize=9, label=name)
    if site.depth_m(fixes.position_m)[0] < 0:
        axes.autoscale()
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    with staged(folder) as scratch:
        sections = [
            {
                "figures": [
                    (data_uri(figure, scratch / "map.png"), "The fix, with its 95 % ellipse.")
                ],
                "text": _CREDIT * bool(site.scene.origin_deg),
            }
        ]
        write_page(
            "page.html",
            scratch / "report.html",
            title=lines[0],
            lead=". ".join(lines[1:]) + ".",
            sections=sections,
            coastlines=False,
        )
    return folder / "report.html"
