"""The HF paper's experiments. Its field recordings are not public, so they are simulated."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import xarray

from skyfix.channel.impairments import Impairments
from skyfix.channel.signals import read
from skyfix.channel.skypath import SkyPath, first_component
from skyfix.channel.sounding import measure_channel
from skyfix.field.peaks import solve_delays
from skyfix.field.signals import measure_delays, station_pairs
from skyfix.geodesy import LIGHT_M_S
from skyfix.ionosphere import Ionosphere
from skyfix.kernels.arrays import Complex64, Float64
from skyfix.parallel import run_chunks
from skyfix.solvers import SOLVERS, Fixes
from skyfix.solvers.arrivals import Hints
from skyfix.studies import published
from skyfix.studies.evaluation import SNRS_DB, DelayScore, evaluate
from skyfix.studies.runner import run_study
from skyfix.studies.scenario import Region
from skyfix.studies.scenario_files import load_scenario
from skyfix.studies.study import Grid, Study
from skyfix.studies.training import Trained, train
from skyfix.studies.trials import draw_setting, draw_trials
from skyfix.studies.worlds import Sky
from skyfix.tdoa.estimators import DEFAULT_ESTIMATOR, Method

__all__ = ["SIZES", "Campaign", "Reproduction", "Size", "run_reproduction"]

Progress = Callable[[str, int, int], None]

_SEGMENT_STEP_S, _FLUX = 15, 180.0


@dataclass(frozen=True, kw_only=True)
class Size:
    """How much of each experiment is run."""

    links: int
    pulses: int | None
    samples: int
    epochs: int | None
    dense_samples: int
    search: bool
    pairs: int
    trials: int
    step_deg: float
    map_trials: int
    segments: int = 100


SIZES = {
    "quick": Size(
        links=100,
        pulses=16_384,
        samples=1024,
        epochs=3,
        dense_samples=16_000,
        search=False,
        pairs=200,
        trials=100,
        step_deg=2,
        map_trials=4,
    ),
    "full": Size(
        links=1000,
        pulses=None,
        samples=96_000,
        epochs=None,
        dense_samples=96_000,
        search=True,
        pairs=1715,
        trials=1000,
        step_deg=1,
        map_trials=50,
    ),
}


@dataclass(frozen=True)
class Campaign:
    """The first segment's signals; and by estimator, delay errors (segment, pair) and fixes."""

    first_iq: Complex64
    errors_km: dict[str, Float64]
    fixes: dict[str, Fixes]


@dataclass(frozen=True)
class Reproduction:
    size: Size
    seed: int
    channel: dict[str, Float64]
    models: dict[str, Trained]
    scores: list[DelayScore]
    studies: dict[str, xarray.Dataset]
    campaign: Campaign


def _channel_statistics(
    size: Size, seed: int, workers: int | None, progress: Progress
) -> dict[str, Float64]:
    """Table 1: links of `iri` with every mode and the model's Doppler, sounded with pulses."""
    scenario, numbers = load_scenario("iri"), np.arange(size.links)
    truth = draw_trials(scenario, draw_setting(scenario, seed, numbers)).truth()
    rows = np.full((size.links, 5), np.nan)

    def work(links: slice) -> None:
        i = links.start
        ends = {
            "from_deg": truth.transmitter_deg[i],
            "to_deg": scenario.stations_deg[i % len(scenario.names)],
        }
        path = SkyPath(
            **ends,
            time=truth.time[i],
            carrier_hz=truth.carrier_hz[i],
            ionosphere=Ionosphere(f107=truth.f107[i]),
        )
        if modes := path.modes(seed=seed, trial=i):
            strongest = [max(modes, key=lambda mode: mode.power_db)]
            every, one = (
                measure_channel(each, seed=i, pulses=size.pulses, workers=1)
                for each in (modes, strongest)
            )
            rows[i] = (
                every.delay_spread_s,
                every.doppler_spread_hz,
                one.doppler_spread_hz,
                every.coherence_bandwidth_hz,
                one.coherence_bandwidth_hz,
            )

    run_chunks(
        work,
        size.links,
        chunk=1,
        workers=workers,
        progress=lambda done: progress("Table 1", done, size.links),
    )
    places = published.XIAN_DEG, truth.time[:, np.newaxis]
    drawn, median = (
        Ionosphere().layers(*places, seed=each, trial=numbers[:, np.newaxis] * 50 + np.arange(50))
        for each in (seed, None)
    )
    names = "delay_s", "doppler_hz", "mode_doppler_hz", "coherence_hz", "mode_coherence_hz"
    return dict(zip(names, rows.T, strict=True)) | {
        "foF2": drawn.critical_hz[..., 2] / median.critical_hz[..., 2]
    }


def _campaign(
    size: Size, estimators: Mapping[str, Method], seed: int, workers: int | None
) -> Campaign:
    """Section 5.4's set-up, with every mode. It gives no SNR or flux: ours are 10 dB and 180."""
    scenario = replace(
        load_scenario("iri"),
        channel=Sky(f107=_FLUX, kp=3.0),
        transmitter=Region(lat_deg=published.XIAN_DEG[0], lon_deg=published.XIAN_DEG[1]),
        impairments=Impairments(passband_hz=(-2600.0, 2600.0)),
        time=datetime(2024, 6, 24, 9, 15),
        duration_s=size.segments * _SEGMENT_STEP_S,
        snr_db=10.0,
    )
    trials = draw_trials(scenario, draw_setting(scenario, seed, np.arange(1)))
    rate_hz = scenario.sample_rate_hz
    assert trials.routes.links
    signal = trials.signal()
    starts_s = _SEGMENT_STEP_S * np.arange(size.segments)
    stations = scenario.stations_deg
    iq = np.array(
        [
            read(signal, round(start_s * rate_hz), load_scenario("iri").samples)
            for start_s in starts_s
        ]
    )
    modes = [trials.routes.links.trace(start_s + 0.75) for start_s in starts_s]
    arrival_s = np.array(
        [np.take_along_axis(each.delay_s, first_component(each), axis=1)[:, 0] for each in modes]
    )
    errors_km, fixes = {}, {}
    hints = Hints.of(
        len(iq), len(stations), scenario.time, scenario.carrier_hz, Ionosphere(f107=_FLUX)
    )
    for name, method in estimators.items():
        ours = name == DEFAULT_ESTIMATOR
        pairs = station_pairs(len(stations), "all" if ours else "reference")
        delays = measure_delays(
            iq, stations, pairs, sample_rate_hz=rate_hz, estimator=method, workers=workers
        )
        errors_km[name] = (
            (delays.delay_s[:, pairs[:, 0] == 0] - arrival_s[:, 1:] + arrival_s[:, :1])
            * LIGHT_M_S
            / 1e3
        )
        fixes[name] = solve_delays(
            delays, pairs, stations, SOLVERS["skywave" if ours else "sdp"], workers, hints
        )
    return Campaign(iq[0], errors_km, fixes)


def run_reproduction(
    size: Size, folder: Path, *, seed: int, workers: int | None, progress: Progress
) -> Reproduction:
    """Training and studies are kept in the folder, so a run that is stopped resumes."""
    channel, models = _channel_statistics(size, seed, workers, progress), {}
    for name in (*published.TABLE_3, "dense"):
        budget = (
            {"samples": size.dense_samples}
            if name == "dense"
            else {"samples": size.samples, "search": size.search}
        )
        epochs = size.epochs and size.epochs * (4 if name == "dense" else 1)
        models[name] = train(
            "iri",
            out=folder / "models" / name,
            model=name,
            epochs=epochs,
            seed=seed,
            workers=workers,
            progress=lambda stage, done, total, name=name: progress(
                f"{name}: {stage.lower()}", done, total
            ),  # type: ignore[misc]
            **budget,  # type: ignore[arg-type]
        )
    classical = {name: name for name in (DEFAULT_ESTIMATOR, "gcc-phat", "fs-gcc", "leading-edge")}
    estimators: dict[str, Method] = {
        **classical,
        **{name: each.weights for name, each in models.items()},
    }
    scores = evaluate(
        "iri",
        estimators,
        count=size.pairs,
        seed=seed,
        workers=workers,
        progress=partial(progress, "Figures 4 and 5"),
    )
    ours = Study(scenario="paper", trials=size.trials, sweep={"snr_db": SNRS_DB})
    theirs = replace(
        ours,
        estimators={name: estimators[name] for name in published.FIGURE_9},
        solvers=["sdp"],
        pairs="reference",
    )
    grid = Grid(lat_deg=(20, 45), lon_deg=(98, 126), step_deg=size.step_deg)
    studies = {
        "ours": ours,
        "theirs": theirs,
        "map": replace(ours, grid=grid, trials=size.map_trials, sweep={"snr_db": [5]}),
    }
    results = {
        name: run_study(
            each,
            seed=seed,
            out=folder / "studies" / name,
            workers=workers,
            progress=partial(progress, f"Positions: {name}"),
        )
        for name, each in studies.items()
    }
    on_field = {
        name: each
        for name, each in estimators.items()
        if name in (DEFAULT_ESTIMATOR, *published.TABLE_5, *published.TABLE_6)
    }
    return Reproduction(
        size, seed, channel, models, scores, results, _campaign(size, on_field, seed, workers)
    )
