"""The demo's report: one HTML file that needs nothing else."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from skyfix.report.figures import Panel, curves, field_map
from skyfix.report.pages import data_uri, write_page
from skyfix.solvers import gdop
from skyfix.studies import paper
from skyfix.studies.demo import Demo, Summary

__all__ = ["COLUMNS", "summary_rows", "write_report"]

COLUMNS = ("Delays from", "SNR, dB", "Median, km", "Mean, km", "Within 30 km", "Flagged", "No fix")

_STATIONS = dict(zip(paper.NAMES, paper.STATIONS_DEG.tolist(), strict=True))


def summary_rows(summaries: Iterable[Summary]) -> list[tuple[str, ...]]:
    """Text under `COLUMNS`."""
    return [
        (
            row.estimator,
            f"{row.snr_db:g}",
            *("-" if math.isnan(km) else f"{km:.1f}" for km in (row.median_km, row.mean_km)),
            *(f"{share:.0%}" for share in (row.within_30_km, row.flagged, row.no_fix)),
        )
        for row in summaries
    ]


def _error_map(demo: Demo) -> Figure:
    return field_map(
        demo.lat_deg,
        demo.lon_deg,
        np.median(np.nan_to_num(demo.map.error_km, nan=1e5), axis=-1),
        levels=(7, 10, 15, 20, 30, 45, 70),
        label="Median error, km",
        stations=_STATIONS,
        smooth=False,
    )


def _gdop_map(demo: Demo) -> Figure:
    lat_deg, lon_deg = (np.linspace(a[0], a[-1], 200) for a in (demo.lat_deg, demo.lon_deg))
    points_deg = np.stack(np.meshgrid(lat_deg, lon_deg, indexing="ij"), axis=-1)
    return field_map(
        lat_deg,
        lon_deg,
        gdop(paper.STATIONS_DEG, points_deg),
        levels=(1.2, 1.5, 2, 3, 5, 10, 20),
        label="GDOP",
        stations=_STATIONS,
        smooth=True,
    )


def _snr_curves(demo: Demo) -> Figure:
    rows = demo.sweep_summaries()
    panels = [
        Panel(
            title,
            {
                name: (demo.snr_db, [getattr(r, field) for r in rows if r.estimator == name])
                for name in demo.sweeps
            },
        )
        for title, field in (("Median error, km", "median_km"), ("Mean error, km", "mean_km"))
    ]
    return curves(panels, x_label="SNR, dB")


def write_report(demo: Demo, path: Path) -> None:
    """Draw the demo's maps and curves, and write the page."""
    write_page(
        "demo.html",
        path,
        demo=demo,
        whole_map=demo.map_summary(),
        error_map=data_uri(_error_map(demo)),
        gdop_map=data_uri(_gdop_map(demo)),
        snr_curves=data_uri(_snr_curves(demo)),
        columns=COLUMNS,
        rows=summary_rows(demo.sweep_summaries()),
    )
