"""The reproduction's tables and figures, under the HF paper's numbers for them."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import signal

from skyfix.channel.apply import apply_channel
from skyfix.channel.programmes import Am
from skyfix.channel.skypath import SkyPath
from skyfix.channel.sources import make_signal
from skyfix.field.describing import Table
from skyfix.field.scores import ERROR_COLUMNS, error_statistics
from skyfix.geodesy import LIGHT_M_S
from skyfix.io.files import staged
from skyfix.io.tables import write_table
from skyfix.kernels.arrays import Complex64, Float64
from skyfix.report.delays import learning_curve, score_curves
from skyfix.report.figures import COLOURS, Panel, box_plot, cumulative, curves
from skyfix.report.fixes import fix_maps
from skyfix.report.pages import data_uri, write_page
from skyfix.report.study import error_maps
from skyfix.solvers import Fixes, solve
from skyfix.studies import paper, published
from skyfix.studies.reproduce import Campaign, Reproduction
from skyfix.studies.summary import series_of
from skyfix.tdoa.estimators import DEFAULT_ESTIMATOR

__all__ = ["tables_of", "write_report"]


_SNRS_DB = (-10, 0, 20)
_SOLVERS = ("skywave", "one-hop", "sdp")
_STANDS_FOR = {"dense": "ANN-TDOA", "fs-gcc": "Improved-TDOA", "gcc-phat": "TDOA-SDP"}
_RATE_HZ = paper.SCENARIO.sample_rate_hz


def _beside(ours: float, theirs: object = None) -> str:
    text = "-" if math.isnan(ours) else f"{ours:.0f}" if ours >= 100 else f"{ours:.1f}"
    return text if theirs is None else f"{text} ({theirs})"


def _pipeline(name: str) -> str:
    if name == DEFAULT_ESTIMATOR:
        return f"{name}, skywave"
    return f"{name}, sdp" + (f" (for {_STANDS_FOR[name]})" if name in _STANDS_FOR else "")


def _table_1(channel: dict[str, Float64]) -> Table:
    rows = []
    for title, name, scale, theirs in (
        ("RMS delay spread, ms", "delay_s", 1e3, "delay"),
        ("Doppler spread of the strongest mode, Hz", "mode_doppler_hz", 1, "doppler"),
        ("Doppler spread across modes, Hz", "doppler_hz", 1, "doppler"),
        ("Coherence bandwidth of the strongest mode, kHz", "mode_coherence_hz", 1e-3, "coherence"),
        ("Coherence bandwidth across modes, kHz", "coherence_hz", 1e-3, "coherence"),
    ):
        figures = scale * np.nanpercentile(channel[name], (10, 50, 90), method="nearest")
        rows.append([title, *(f"{each:.2f}" for each in figures), f"({published.TABLE_1[theirs]})"])
    rows.append(
        [
            "Variation of foF2, %",
            "",
            f"{100 * np.std(channel['foF2']):.1f}",
            "",
            f"({published.TABLE_1['foF2']})",
        ]
    )
    return ["Over links", "10 %", "Median", "90 %", "The paper"], rows


def _delay_tables(outcome: Reproduction) -> tuple[Table, Table]:
    scores = {
        (each.estimator, None if math.isnan(each.snr_db) else each.snr_db): each
        for each in outcome.scores
    }
    rows = []
    for name in (DEFAULT_ESTIMATOR, *published.FIGURE_4_5):
        theirs = [published.FIGURE_4_5.get(name, {}).get(snr, (None, None)) for snr in _SNRS_DB]  # type: ignore[attr-defined]
        ours = [scores[name, snr] for snr in _SNRS_DB]
        rows.append(
            [
                name,
                *(_beside(a.mae_km, b[0]) for a, b in zip(ours, theirs, strict=True)),
                *(_beside(100 * a.within_30_km, b[1]) for a, b in zip(ours, theirs, strict=True)),
            ]
        )
    columns = [
        "Estimator",
        *(f"{what} at {snr} dB" for what in ("MAE, km", "Within 30 km, %") for snr in _SNRS_DB),
    ]
    ablations = []
    for name in (*published.TABLE_3, DEFAULT_ESTIMATOR):
        own, (error_us, share) = scores[name, None], published.TABLE_3.get(name, (None, None))
        ablations.append(
            [
                name,
                _beside(own.mae_km * 1e9 / LIGHT_M_S, error_us),
                _beside(100 * own.within_30_km, share),
            ]
        )
    return (columns, rows), (["Model", "MAE, us", "Within 30 km, %"], ablations)


def _pipelines(outcome: Reproduction) -> dict[str, Any]:
    every = [
        each
        for name in ("ours", "theirs")
        for each in series_of(outcome.studies[name], along="snr_db")
    ]
    return {each.keys["estimator"]: each.data for each in every}


def _segment_fixes() -> dict[str, Fixes]:
    tdoa_s = -1e3 * np.array(list(published.TABLE_4_KM.values())) / LIGHT_M_S
    return {name: solve(paper.STATIONS_DEG, tdoa_s, method=name) for name in _SOLVERS}


def tables_of(outcome: Reproduction) -> dict[str, Table]:
    """Our figures by the paper's title for them, with the paper's in brackets."""
    (against_snr, ablations), campaign = _delay_tables(outcome), outcome.campaign
    positions = [
        [
            _pipeline(name),
            *(
                _beside(data["overall_mean_km"].sel(snr_db=snr).item(), each)
                for snr, each in zip(
                    _SNRS_DB, published.FIGURE_9.get(name, [None] * 3), strict=True
                )
            ),
        ]
        for name, data in _pipelines(outcome).items()
    ]
    errors_km = [each.error_m(published.XIAN_DEG) / 1e3 for each in _segment_fixes().values()]
    segment = [
        [
            name,
            *(_beside(each[i]) for each in errors_km[:-1]),
            _beside(errors_km[-1][i], published.SEGMENT_KM.get(name)),
        ]
        for i, name in enumerate(published.TABLE_4_KM)
    ]
    delays = []
    for name in (DEFAULT_ESTIMATOR, *published.TABLE_5):
        each_km = np.ma.masked_invalid(np.abs(campaign.errors_km[name])).mean(axis=0).filled(np.nan)
        delays.append(
            [name, *map(_beside, each_km), _beside(each_km.mean(), published.TABLE_5.get(name))]
        )
    field = []
    for name in (DEFAULT_ESTIMATOR, *published.TABLE_6):
        ours = error_statistics(campaign.fixes[name].error_m(published.XIAN_DEG) / 1e3).values()
        field.append(
            [_pipeline(name), *map(_beside, ours, [*published.TABLE_6.get(name, [None] * 5), None])]
        )
    return {
        "Table 1: the channel": _table_1(outcome.channel),
        "Figures 4 and 5: delays on iri": against_snr,
        "Table 3: ablations on iri": ablations,
        "Figure 9: mean position error on paper, km": (
            ["Pipeline", *(f"{snr} dB" for snr in _SNRS_DB)],
            positions,
        ),
        "Table 4: fixes from the published delays, km off": (["Delays", *_SOLVERS], segment),
        "Table 5: delay errors in a simulated campaign, km": (
            ["Estimator", *paper.NAMES[1:], "Mean"],
            delays,
        ),
        "Table 6: position errors in a simulated campaign, km": (
            ["Pipeline", *ERROR_COLUMNS],
            field,
        ),
    }


def _waveforms(signals: dict[str, Complex64], *, spectra: bool) -> Figure:
    figure = Figure(figsize=(11, 5), layout="constrained")
    grid = figure.subplots(2, len(signals) // (2 - spectra), squeeze=False, sharey="row")
    for index, (name, iq) in enumerate(signals.items()):
        axes = grid.flat[index]
        axes.plot(np.arange(iq.size) / _RATE_HZ, np.abs(iq), color=COLOURS[0], linewidth=0.3)
        axes.set(title=name, xlabel="Time, s", ylabel="Envelope")
        if spectra:
            hz, density = map(
                np.fft.fftshift,
                signal.welch(iq, _RATE_HZ, nperseg=512, return_onesided=False, detrend=False),
            )
            grid[1, index].plot(hz, 10 * np.log10(density + 1e-9), color=COLOURS[0], linewidth=0.8)
            grid[1, index].set(xlabel="Frequency, Hz", ylabel="Density, dB/Hz")
    return figure


def _series(campaign: Campaign) -> Figure:
    figure = Figure(figsize=(11, 6), layout="constrained")
    *panels, last = figure.subplots(2, 3).flat
    for axes, name, errors_km in zip(
        panels, paper.NAMES[1:], campaign.errors_km[DEFAULT_ESTIMATOR].T, strict=True
    ):
        axes.plot(errors_km, ".-", color=COLOURS[0], linewidth=0.6)
        axes.plot(
            np.where(np.abs(errors_km) > 28, errors_km, np.nan),
            "o",
            color=COLOURS[1],
            fillstyle="none",
        )
        axes.set(title=name, xlabel="Segment", ylabel="Delay error, km")
    errors_km = campaign.fixes[DEFAULT_ESTIMATOR].error_m(published.XIAN_DEG) / 1e3
    last.hist(errors_km[np.isfinite(errors_km)], 20, color=COLOURS[0])
    last.set(xlabel="Position error, km", ylabel="Segments")
    return figure


def _figures(outcome: Reproduction) -> dict[str, tuple[Figure, str]]:
    pipelines = {_pipeline(name): data for name, data in _pipelines(outcome).items()}
    at_10_db = {
        name: data["error_km"].sel(snr_db=10).to_numpy() for name, data in pipelines.items()
    }
    sent = make_signal(
        "am", sample_rate_hz=_RATE_HZ, samples=paper.SCENARIO.samples, seed=outcome.seed
    )
    path = SkyPath(
        from_deg=published.XIAN_DEG,
        to_deg=paper.STATIONS_DEG[0],
        time="2024-06-24T09:15",
        carrier_hz=7.23e6,
    )
    heard = apply_channel(
        sent,
        sample_rate_hz=_RATE_HZ,
        preset=path,
        seed=outcome.seed,
        snr_db=10,
        signal_power=Am().power,
    )
    shown = [
        each
        for each in outcome.scores
        if each.estimator in (DEFAULT_ESTIMATOR, "dense", *published.FIGURE_4_5)
    ]
    means = Panel(
        "Mean position error, km",
        {name: (data["snr_db"], data["overall_mean_km"]) for name, data in pipelines.items()},
    )
    row = list(published.TABLE_4_KM).index("Proposed")
    segment = {name: each.rows([row]) for name, each in _segment_fixes().items()}
    return {
        "3": (
            _waveforms({"Sent from Xi'an": sent, "Heard in Beijing": heard}, spectra=True),
            "AM before and after the ionosphere, at 10 dB.",
        ),
        "4-5": (score_curves(shown), "Delay error against SNR, on iri."),
        "6": (learning_curve(outcome.models["paper"].history), "The paper's network as it trains."),
        "7": (cumulative(at_10_db), "Position error on paper, at 10 dB."),
        "8": (box_plot(at_10_db), "The same, as notched boxes."),
        "9": (curves([means], x_label="SNR, dB"), "Mean position error against SNR."),
        "10": (
            error_maps(outcome.studies["map"])[0].figure,
            "The default methods at 5 dB. The paper has 8 km at the centre, "
            "and 70 to 90 at the edges.",
        ),
        "11": (
            _waveforms(
                dict(zip(paper.NAMES, outcome.campaign.first_iq, strict=True)), spectra=False
            ),
            "The simulated campaign's first segment.",
        ),
        "12": (
            fix_maps(segment, paper.SCENARIO.receivers, published.XIAN_DEG),
            "Fixes from Table 4's proposed delays, which are real.",
        ),
        "13": (
            _series(outcome.campaign),
            "The default methods over the simulated campaign. Rings mark errors above 28 km.",
        ),
    }


def write_report(outcome: Reproduction, folder: Path) -> Path:
    """Write report.html, with each figure as PNG and each table as CSV."""
    size, epochs = outcome.size, len(outcome.models["paper"].history)
    lead = (
        "The paper's figures are in brackets. All of ours are simulated but Table 4's, "
        "whose delays are the paper's own. "
        f"The paper's networks had {size.samples:,} samples for {epochs} epochs here, "
        "against 96,000 for about 150 there. "
        "Its baselines are not defined in it, so each has a stand-in."
    )
    with staged(folder) as scratch:
        sections: list[dict[str, Any]] = []
        for title, table in tables_of(outcome).items():
            write_table(scratch / f"{title.split(':')[0].lower().replace(' ', '-')}.csv", *table)
            sections.append({"title": title, "tables": [table]})
        for number, (figure, caption) in _figures(outcome).items():
            image = data_uri(figure, scratch / f"figure-{number}.png")
            sections.append(
                {"title": f"Figure {number}", "figures": [(image, caption)], "maps": number == "10"}
            )
        write_page(
            "page.html",
            scratch / "report.html",
            title="The HF paper, reproduced",
            lead=lead,
            sections=sections,
        )
    return folder / "report.html"
