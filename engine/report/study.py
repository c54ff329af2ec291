"""A study's report: one page, with its figures, tables and maps also as files."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray
from matplotlib.figure import Figure

from skyfix.io.files import staged
from skyfix.io.geojson import point, write_geojson
from skyfix.io.tables import write_table
from skyfix.report.figures import Panel, box_plot, cumulative, curves
from skyfix.report.maps import Sites, beside, field_map, levels_for, point_map
from skyfix.report.pages import data_uri, write_page
from skyfix.solvers import gdop
from skyfix.studies.statistics import STATISTICS
from skyfix.studies.summary import Series, series_of, summary_table

__all__ = ["Shown", "error_maps", "gdop_map", "sweep_curves", "write_report"]

_MOST_MAPS, _MOST_LINES, _MOST_FEATURES = 12, 18, 1_000_000


class Shown(NamedTuple):
    """A figure, its file's stem and its caption."""

    stem: str
    figure: Figure
    caption: str


def error_maps(results: xarray.Dataset) -> list[Shown]:
    """The median error at each point, for the first few methods and cases, on one scale."""
    if "lat_deg" not in results.coords:
        return []
    bound, shown = json.loads(results.attrs["study"])["depth"] == "bound", []
    label = "Bound on the RMS error, km" if bound else "Median error, km"
    places = (results[name].to_numpy() for name in ("lat_deg", "lon_deg"))
    levels = levels_for(results["median_km"].to_numpy())
    lat_deg, lon_deg = places
    for number, series in enumerate(series_of(results)[:_MOST_MAPS], 1):
        medians = series.data["median_km"].where(series.data["failure_rate"] < 0.5).to_numpy()
        style: dict[str, Any] = {"label": label, "sites": series.receivers, "levels": levels}
        if medians.ndim == 2 and min(medians.shape) > 1:
            figure = field_map(lat_deg, lon_deg, medians, smooth=bound, **style)
        else:
            each = (
                np.meshgrid(lat_deg, lon_deg, indexing="ij")
                if medians.ndim == 2
                else (lat_deg, lon_deg)
            )
            figure = point_map(each[0].ravel(), each[1].ravel(), medians.ravel(), **style)
        caption = (
            f"{series.name}. Points where half of the trials or more gave no fix are left blank."
        )
        shown.append(Shown(f"map-{number}", figure, caption))
    return shown


def gdop_map(results: xarray.Dataset, receivers: Sites) -> Shown:
    """Over the study's points, or over its region and receivers."""
    scenario, sites = json.loads(results.attrs["scenario"]), np.array(list(receivers.values()))
    region = results if "lat_deg" in results.coords else scenario["transmitter"]
    lats, lons = np.ravel(region["lat_deg"]), np.ravel(region["lon_deg"])
    if "lat_deg" not in results.dims or min(len(lats), len(lons)) < 2:
        lats = np.append(lats, sites[:, 0])
        lons = beside(np.append(lons, sites[:, 1]), np.mean(lons[:2]))
        lats, lons = (
            np.array([each.min() - 2, each.max() + 2]) for each in (lats.clip(-88, 88), lons)
        )
    lat_deg, lon_deg = (np.linspace(each.min(), each.max(), 160) for each in (lats, lons))
    points_deg = np.stack(np.meshgrid(lat_deg, beside(lon_deg, 0), indexing="ij"), axis=-1)
    hops = scenario["channel"].get("hops", 1)
    values = gdop(sites, points_deg, hops=hops, known_height=len(sites) < 4)
    figure = field_map(lat_deg, lon_deg, values, label="GDOP", sites=receivers, smooth=True)
    height = (
        "" if not hops else f", with the mirror's height {'known' if len(sites) < 4 else 'unknown'}"
    )
    return Shown(
        "gdop",
        figure,
        "GDOP: kilometres of position error for each kilometre of error in the path "
        f"lengths{height}.",
    )


def sweep_curves(results: xarray.Dataset) -> list[Shown]:
    """Error against each number that was swept."""
    shown = []
    for key in map(str, results["overall_mean_km"].dims[2:]):
        if results.sizes[key] > 1 and results[key].dtype.kind == "f":
            lines = series_of(results.sortby(key), along=key)[:_MOST_LINES]
            panels = [
                Panel(
                    title,
                    {each.name: (each.data[key], each.data[f"overall_{name}"]) for each in lines},
                )
                for title, name in (
                    ("Median error, km", "median_km"),
                    ("Mean error, km", "mean_km"),
                )
            ]
            caption = (
                f"Error against {key}, over all points. "
                "Every value has the same transmitters and draws."
            )
            shown.append(
                Shown(
                    f"against-{key}",
                    curves(panels, x_label="SNR, dB" if key == "snr_db" else key),
                    caption,
                )
            )
    return shown


def _write_tables(results: xarray.Dataset, series: list[Series], folder: Path) -> None:
    names = [f"{name}{end}" for name in STATISTICS for end in ("", "_low", "_high")]

    def cells(data: xarray.Dataset, prefix: str) -> Any:
        parts = [
            (
                data[prefix + name].to_numpy().reshape(-1, 1),
                data[f"{prefix}{name}_ci"].to_numpy().reshape(-1, 2),
            )
            for name in STATISTICS
        ]
        return np.hstack([each for part in parts for each in part]).round(5)

    keys = list(series[0].keys)
    write_table(
        folder / "summary.csv",
        keys + names,
        [[*each.keys.values(), *cells(each.data, "overall_")[0].tolist()] for each in series],
    )
    if "lat_deg" not in results.coords or results["mean_km"].size > _MOST_FEATURES:
        return
    places = np.column_stack(
        [
            each.to_numpy().ravel()
            for each in xarray.broadcast(results["lat_deg"], results["lon_deg"])
        ]
    ).round(6)
    rows = [
        [*each.keys.values(), *row]
        for each in series
        for row in np.hstack((places, cells(each.data, ""))).tolist()
    ]
    write_table(folder / "points.csv", [*keys, "lat_deg", "lon_deg", *names], rows)
    first = len(keys) + 2
    features = [
        point(
            row[first - 2 : first],
            dict(zip([*keys, *STATISTICS], row[: first - 2] + row[first::3], strict=True)),
        )
        for row in rows
    ]
    receivers = {(name, tuple(place)) for each in series for name, place in each.receivers.items()}
    write_geojson(
        folder / "map.geojson",
        features + [point(place, {"receiver": name}) for name, place in sorted(receivers)],
    )


def write_report(results: xarray.Dataset, folder: Path) -> Path:
    """Write report.html, with its figures as PNG, its tables as CSV and its maps as GeoJSON."""
    series, study = series_of(results), json.loads(results.attrs["study"])
    errors_km = {each.name: each.data["error_km"].to_numpy() for each in series[:_MOST_LINES]}
    sections = {
        "Maps": [*error_maps(results), gdop_map(results, series[0].receivers)],
        "Against what was swept": sweep_curves(results),
        "Distributions": [
            Shown(
                "cdf",
                cumulative(errors_km),
                "The share of all trials within each error. A trial with no fix is within none.",
            ),
            Shown(
                "boxes",
                box_plot(errors_km),
                "Quartiles, with a notch for the median's 95 % interval, "
                "whiskers at 5 and 95 %, and some of the trials.",
            ),
        ],
    }
    with staged(folder) as scratch:
        _write_tables(results, series, scratch)
        write_page(
            "study.html",
            scratch / "report.html",
            study=study,
            settings=json.dumps(
                json.loads(results.attrs["scenario"]), indent=2, ensure_ascii=False
            ),
            seed=results.attrs["seed"],
            trials=math.prod(results["error_km"].shape[2:]),
            summary=summary_table(results, intervals=True),
            cut=len(series) > _MOST_MAPS,
            sections={
                title: [
                    (data_uri(each.figure, scratch / f"{each.stem}.png"), each.caption)
                    for each in shown
                ]
                for title, shown in sections.items()
                if shown
            },
        )
    return folder / "report.html"
