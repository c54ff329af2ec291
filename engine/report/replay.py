"""One replayed trial's page."""

from pathlib import Path

import numpy as np

from skyfix.geodesy import LIGHT_M_S
from skyfix.kernels.arrays import Float64
from skyfix.report.fixes import correlation_panels, fix_maps
from skyfix.report.pages import data_uri, write_page
from skyfix.solvers import Status
from skyfix.studies.replay import Replay
from skyfix.tdoa.batch import correlation_profiles
from skyfix.tdoa.features import MAX_LAG_S

__all__ = ["FIX_COLUMNS", "against_reference_s", "fix_rows", "write_report"]

FIX_COLUMNS = ("Estimator", "Solver", "Error, km", "Ellipse, km", "Status")


def against_reference_s(replay: Replay) -> dict[str, Float64]:
    """The true delay of each further station, and each estimator's; NaN if it was not compared."""
    found = {"true": replay.truth.tdoa_s[0]}
    for name, (delays, pairs) in replay.delays.items():
        arrival_s = (
            delays.delay_s[0].copy()
            if not len(pairs)
            else np.append(0, np.full(len(found["true"]), np.nan))
        )
        arrival_s[pairs[pairs[:, 0] == 0, 1]] = delays.delay_s[0, : len(pairs)][pairs[:, 0] == 0]
        found[name] = arrival_s[1:] - arrival_s[0]
    return found


def fix_rows(replay: Replay) -> list[list[str]]:
    """The cells under `FIX_COLUMNS`."""
    return [
        [
            *method,
            f"{each.error_m(replay.truth.transmitter_deg)[0] / 1e3:.1f}",
            f"{each.ellipse95.major_m[0] / 1e3:.0f} by {each.ellipse95.minor_m[0] / 1e3:.0f}",
            Status(each.status[0]).label,
        ]
        for method, each in replay.fixes.items()
    ]


def write_report(replay: Replay, title: str, path: Path) -> None:
    names = replay.scenario.names
    rate_hz = replay.scenario.sample_rate_hz
    delays_s = against_reference_s(replay)
    fixes = {", ".join(method): each for method, each in replay.fixes.items()}
    shown = [
        (
            data_uri(
                fix_maps(fixes, replay.scenario.receivers, replay.truth.transmitter_deg[0].tolist())
            ),
            "Each method's fix, with its 95 % ellipse.",
        )
    ]
    if replay.iq is not None:
        lag_s = min(
            max(1.2 * np.nanmax(np.abs(delays_s["true"]), initial=0) + MAX_LAG_S / 3, 2 / rate_hz),
            replay.scenario.duration_s / 3,
        )
        lags_s, maps = correlation_profiles(
            replay.iq[[0] * (len(names) - 1)], replay.iq[1:], rate_hz, lag_s
        )
        figure = correlation_panels(
            lags_s,
            {f"{name} after {names[0]}": each for name, each in zip(names[1:], maps, strict=True)},
            delays_s,
        )
        shown.append(
            (
                data_uri(figure),
                "The correlation with the reference, and the delays that were found.",
            )
        )
    rows = [
        [name, *(f"{each[i] * LIGHT_M_S / 1e3:.1f}" for each in delays_s.values())]
        for i, name in enumerate(names[1:])
    ]
    tables = (FIX_COLUMNS, fix_rows(replay)), (["Delay as range, km", *delays_s], rows)
    lead = (
        f"Simulated, at {replay.truth.snr_db[0]:.1f} dB and "
        f"{replay.truth.carrier_hz[0] / 1e6:.3f} MHz."
    )
    write_page(
        "page.html", path, title=title, lead=lead, sections=[{"tables": tables, "figures": shown}]
    )
