"""A study's results by method and case, and as a table of text."""

import itertools
import json
import math
from typing import Any, NamedTuple

import numpy as np
import xarray

from skyfix.studies.statistics import STATISTICS

__all__ = ["Series", "series_of", "summary_records", "summary_table"]

_HEADINGS = ("Mean, km", "Median, km", "90 %, km", "No fix, %", "In ellipse, %")


class Series(NamedTuple):
    """One method in one case. `name` has only what tells it from the others."""

    name: str
    keys: dict[str, Any]
    data: xarray.Dataset
    receivers: dict[str, list[float]]


def series_of(results: xarray.Dataset, along: str | None = None) -> list[Series]:
    """Every combination of estimator, solver and swept values, but for the key `along`."""
    axes = [str(name) for name in results["overall_mean_km"].dims]
    networks = json.loads(results.attrs["networks"])
    split = [name for name in axes if name != along]
    series = []
    for indices in itertools.product(*(range(results.sizes[name]) for name in split)):
        place = dict(zip(split, indices, strict=True))
        data = results.isel(place)
        keys = {name: data[name].item() for name in split}
        parts = [
            str(value)
            if name in axes[:2]
            else f"{name} {value:g}"
            if isinstance(value, float)
            else f"{name} {value}"
            for name, value in keys.items()
            if results.sizes[name] > 1
        ]
        case = np.ravel_multi_index(
            [0, *(place.get(name, 0) for name in axes[2:])],
            [1, *(results.sizes[name] for name in axes[2:])],
        )
        series.append(
            Series(
                ", ".join(parts or [keys["estimator"], keys["solver"]]), keys, data, networks[case]
            )
        )
    return series


def summary_records(results: xarray.Dataset) -> list[dict[str, Any]]:
    """Each series' keys, and its statistics over all points with their intervals."""
    names = [name + end for name in STATISTICS for end in ("", "_ci")]
    return [
        each.keys | {name: each.data[f"overall_{name}"].to_numpy().tolist() for name in names}
        for each in series_of(results)
    ]


def _figure(value: float) -> str:
    if math.isnan(value):
        return "-"
    return (
        f"{value:.0f}"
        if value >= 100
        else f"{value:.1f}"
        if value >= 1 or not value
        else f"{value:.2g}"
    )


def summary_table(results: xarray.Dataset, *, intervals: bool) -> tuple[list[str], list[list[str]]]:
    """Headings and rows."""
    axes, rows = [str(name) for name in results["overall_mean_km"].dims], []
    for record in summary_records(results):
        row = [
            f"{record[name]:g}" if isinstance(record[name], float) else record[name]
            for name in axes
        ]
        for name in STATISTICS:
            value, low, high = (
                _figure(each * (1 if name.endswith("km") else 100))
                for each in (record[name], *record[f"{name}_ci"])
            )
            row.append(
                f"{value} ({low}\N{EN DASH}{high})"
                if intervals and "-" not in (value, low)
                else value
            )
        rows.append(row)
    return ["Estimator", "Solver", *axes[2:], *_HEADINGS], rows
