"""The demo's report."""

from pathlib import Path

import xarray

from skyfix.report.pages import data_uri, write_page
from skyfix.report.study import error_maps, gdop_map, sweep_curves
from skyfix.studies.summary import series_of, summary_records, summary_table

__all__ = ["write_report"]


def write_report(over_map: xarray.Dataset, inside: xarray.Dataset, path: Path) -> None:
    """Draw the demo's maps and curves, and write the page."""
    maps = [*error_maps(over_map), gdop_map(over_map, series_of(over_map)[0].receivers)]
    write_page(
        "demo.html",
        path,
        seed=over_map.attrs["seed"],
        trials=over_map.sizes["trial"],
        whole=summary_records(over_map)[0],
        maps=[(data_uri(each.figure), each.caption) for each in maps],
        curves=[(data_uri(each.figure), each.caption) for each in sweep_curves(inside)],
        summary=summary_table(inside, intervals=False),
    )
