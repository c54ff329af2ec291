"""A fix's report: where the transmitter probably is, and the evidence."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from skyfix.field.describing import Described, as_position, fix_tables, headline
from skyfix.field.location import Location
from skyfix.field.signals import network_lag_s
from skyfix.geodesy import LIGHT_M_S
from skyfix.io.files import refuse_foreign, refuse_inputs, refuse_overwrite, staged, writable_folder
from skyfix.io.geojson import point, polygon, write_geojson
from skyfix.io.tables import write_table
from skyfix.kernels.arrays import Float64
from skyfix.report.figures import COLOURS, plain, styles
from skyfix.report.fix_map import Truth, fix_map
from skyfix.report.fixes import correlation_panels
from skyfix.report.pages import data_uri, write_page
from skyfix.solvers import Arrivals, Fixes
from skyfix.tdoa.batch import correlation_profiles

__all__ = ["check_folder", "write_report", "write_table_report"]

_MOST_SERIES = 12
_DELAY_COLUMNS = ("fix", "station", "reference", "tdoa_us", "sigma_us")


def check_folder(folder: Path, inputs: Sequence[Path | None], *, recordings: bool) -> None:
    """Raise unless a report can go there, with no harm to the user's files or an earlier report."""
    always, tables = ("report.html", "fixes.csv"), ("delays.csv", "stations.csv") * recordings
    writable_folder(folder)
    refuse_inputs((folder / name for name in always + tables), inputs)
    refuse_foreign(folder, always, beside="fix.geojson")
    refuse_foreign(folder, tables, beside="segment-delays.csv")
    if not recordings:
        remedy = "it belongs to a fix from recordings, so choose another folder"
        refuse_overwrite(folder / "segment-delays.csv", remedy=remedy)


def _series(found: Location, truth_deg: Truth) -> Figure:
    segments, figure = found.segments, Figure(figsize=(11, 4.4), layout="constrained")
    delays, places = figure.subplots(1, 2)
    minutes = (segments.starts_s - segments.starts_s[0]) / 60
    pooled_s = np.array([each.tdoa_s for each in found.delays])
    for pair, style in zip(
        np.flatnonzero(segments.pairs[:, 0] == segments.pairs[0, 0])[:_MOST_SERIES],
        styles(),
        strict=False,
    ):
        away_km = (segments.delays.delay_s[:, pair] - pooled_s[pair]) * LIGHT_M_S / 1e3
        delays.plot(
            minutes,
            away_km,
            markersize=4,
            linewidth=0.7,
            label=plain(f"{found.delays[pair].station} - {found.delays[pair].reference}"),
            **style,
        )
    delays.set(xlabel="Minutes", ylabel="Delay less the pooled one, km")
    centre_deg = (
        (found.fixes.lat_deg[0], found.fixes.lon_deg[0]) if truth_deg is None else truth_deg
    )
    places.plot(
        minutes,
        segments.fixes.error_m(centre_deg) / 1e3,
        "o-",
        color=COLOURS[2],
        markersize=4,
        linewidth=0.7,
    )
    places.set(
        xlabel="Minutes",
        ylabel=f"Segment's distance from the {'fix' if truth_deg is None else 'transmitter'}, km",
        ylim=(0, None),
    )
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def _correlations(found: Location) -> Figure:
    aligned, segments = found.aligned, found.segments
    best = np.argmax(np.isfinite(segments.delays.delay_s).sum(axis=1))
    iq = aligned.read(segments.starts_s[best], min(segments.length_s, 10.0))
    rows = [each.station for each in aligned.recordings]
    shown = found.delays[:15]
    lag_s = network_lag_s(found.arrivals.stations_deg, iq.shape[1] / aligned.rate_hz)
    references, others = (
        iq[[rows.index(getattr(each, end)) for each in shown]] for end in ("reference", "station")
    )
    lags_s, curves = correlation_profiles(references, others, aligned.rate_hz, lag_s)
    titles = [f"{each.station} after {each.reference}" for each in shown]
    return correlation_panels(
        lags_s,
        dict(zip(titles, curves, strict=True)),
        {"The delay that was used": np.array([each.tdoa_s for each in shown])},
    )


def _write_fixes(
    folder: Path,
    described: Sequence[Described],
    fixes: Fixes,
    stations_deg: Float64,
    names: Sequence[str],
) -> None:
    features = [
        point(place, {"role": "receiver", "name": name})
        for name, place in zip(names, stations_deg.tolist(), strict=True)
    ]
    for row, fix in enumerate(described):
        about = {"fix": fix.get("fix"), "status": fix["status"], **fix["ellipse95"]}
        if np.isfinite(fix["lat_deg"]):
            features += [
                point((fix["lat_deg"], fix["lon_deg"]), {"role": "fix"} | about),
                polygon(fixes.outline_deg(row), {"role": "ellipse95"} | about),
            ]
        if fix["second"]:
            features.append(point(fix["second"].values(), {"role": "second"} | about))
    write_geojson(folder / "fix.geojson", features)


def _fix_rows(path: Path, labels: Sequence[object], fixes: Sequence[Described], first: str) -> None:
    rows = [
        (label, each["lat_deg"], each["lon_deg"], *each["ellipse95"].values(), each["status"])
        for label, each in zip(labels, fixes, strict=True)
    ]
    write_table(
        path, (first, "lat_deg", "lon_deg", "major_km", "minor_km", "azimuth_deg", "status"), rows
    )


def _map_section(
    arrivals: Arrivals, fixes: Fixes, names: Sequence[str], truth_deg: Truth, folder: Path
) -> dict[str, Any]:
    image = data_uri(fix_map(arrivals, fixes, names, truth_deg), folder / "map.png")
    return {
        "figures": [
            (
                image,
                "Curves of constant delay, the 95 % ellipse, and close by, "
                "the probability of each place.",
            )
        ]
    }


def write_report(found: Location, fix: Described, folder: Path) -> Path:
    """Write the page, tables and figures of a fix from recordings."""
    truth_deg = fix.get("truth") and (fix["truth"]["lat_deg"], fix["truth"]["lon_deg"])
    names = found.names
    segments = found.segments
    with staged(folder) as scratch:
        _write_fixes(scratch, [fix], found.fixes, found.arrivals.stations_deg, names)
        _fix_rows(
            scratch / "fixes.csv",
            [each["start_s"] for each in fix["segments"]],
            fix["segments"],
            "start_s",
        )
        write_table(
            scratch / "stations.csv",
            ("name", "lat_deg", "lon_deg"),
            [(each.name, each.lat_deg, each.lon_deg) for each in found.receivers],
        )
        write_table(
            scratch / "delays.csv",
            _DELAY_COLUMNS,
            [
                ("all", each.station, each.reference, 1e6 * each.tdoa_s, 1e6 * each.sigma_s)
                for each in found.delays
            ],
        )
        each_us = 1e6 * np.stack((segments.delays.delay_s, segments.delays.sigma_s), axis=-1)
        rows = [
            (i + 1, each.station, each.reference, *us)
            for i, row in enumerate(each_us.tolist())
            for each, us in zip(found.delays, row, strict=True)
        ]
        write_table(scratch / "segment-delays.csv", _DELAY_COLUMNS, rows)
        sections = [
            _map_section(found.arrivals, found.fixes, names, truth_deg, scratch),
            {"tables": fix_tables(fix)},
            {
                "title": "Correlations",
                "figures": [
                    (
                        data_uri(_correlations(found), scratch / "correlations.png"),
                        "One segment's correlation for each pair. With echoes, "
                        "the first arrivals' peak need not be the tallest.",
                    )
                ],
            },
            {
                "title": "Segments",
                "figures": [
                    (
                        data_uri(_series(found, truth_deg), scratch / "segments.png"),
                        f"Each segment of {segments.length_s:.1f} s on its own.",
                    )
                ],
            },
        ]
        write_page(
            "page.html",
            scratch / "report.html",
            title=f"Fix at {as_position(fix)}",
            lead=". ".join(headline(fix)[1:]) + ".",
            sections=sections,
        )
    return folder / "report.html"


def write_table_report(
    arrivals: Arrivals,
    fixes: Fixes,
    described: Sequence[Described],
    names: Sequence[str],
    truth_deg: Truth,
    folder: Path,
) -> Path:
    """The same for a table's fixes. `arrivals` belong to the first with a position."""
    first = int(np.argmax(np.isfinite(fixes.lat_deg)))
    with staged(folder) as scratch:
        _write_fixes(scratch, described, fixes, arrivals.stations_deg, names)
        _fix_rows(scratch / "fixes.csv", [each["fix"] for each in described], described, "fix")
        sections = [
            _map_section(arrivals, fixes.rows([first]), names, truth_deg, scratch),
            {"tables": fix_tables(described[first])},
        ]
        lead = (
            ". ".join(headline(described[first])[1:])
            + "."
            + f" This is one of {len(described)} fixes; all are in fixes.csv."
            * (len(described) > 1)
        )
        write_page(
            "page.html",
            scratch / "report.html",
            title=f"Fix at {as_position(described[first])}",
            lead=lead,
            sections=sections,
        )
    return folder / "report.html"
