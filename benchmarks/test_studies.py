"""Studies, clusters and plans, on every core unless a row says otherwise."""

import json
from dataclasses import replace

import numpy as np
import pytest
from distributed import LocalCluster

import skyfix
from benchmarks import numpy_pairs
from benchmarks.clock import command, seconds
from skyfix import Grid, Study, run_study
from skyfix.studies import planning
from skyfix.studies.scenario_files import scenario_text
from tests import twins
from tests.networks import PAPER, inside_paper
from tests.signals import RATE_HZ

WORK = "A waveform trial: gcc-phat, one-hop"
CLASSICAL = Study(
    scenario="paper",
    trials=4000,
    estimators=["gcc-phat"],
    solvers=["one-hop"],
    pairs="reference",
    sweep={"snr_db": [5]},
)


def test_a_million_fixes(tmp_path, score):
    file = tmp_path / "map.toml"
    grid = "grid = {lat_deg = [20, 45], lon_deg = [98, 126], count = 100}"
    file.write_text(
        scenario_text("paper").partition("[study]")[0] + f'[study]\ndepth = "delay"\n{grid}'
    )

    def study(solver, trials, *options):
        arguments = "study", file, "--solver", solver, "--trials", trials, "--json", *options
        run = command(*arguments, "--out", tmp_path / f"{solver}{trials}{len(options)}")
        assert json.loads(run.output)["summary"][0]["median_km"] < 100
        return run

    for solver, limit in (("one-hop", 5), ("sdp", 20)):
        study(solver, 1)  # compiles
        score(
            f"A million fixes, {solver}, whole command: seconds",
            study(solver, 100, "--no-report").seconds,
            f"at most {limit}",
        )
    score("A million fixes, one-hop, with the report: seconds", study("one-hop", 100).seconds)
    score(
        "Ten million fixes, with the report: peak memory, GB",
        study("one-hop", 1000).gigabytes,
        "under 1.5",
    )


def numpy_study(trials):
    rng, errors_km = np.random.default_rng(1001), []
    for point in inside_paper(rng, trials):
        paths_m = twins.paths_m(PAPER, point, rng.uniform(250e3, 350e3) + 5e3 * rng.normal(size=6))
        iq = numpy_pairs.plain(rng, paths_m / twins.LIGHT_M_S, 5.0)
        curves = twins.gcc_maps(iq[[0] * 5], iq[1:], 160, ["phat"])[:, 0]
        peaks = curves[:, 1:-1].argmax(axis=1)
        before, at, after = np.take_along_axis(curves, peaks[:, None] + np.arange(3), axis=1).T
        lags = peaks - 159 + 0.5 * (after - before) / (2 * at - before - after)
        lat, lon, _ = twins.fit_one_hop(PAPER, lags / RATE_HZ, 6e3, PAPER.mean(axis=0))
        errors_km.append(twins.ground_range_m((lat, lon), point) / 1e3)
    return np.array(errors_km)


def test_waveform_trials(race, score):
    race(WORK, lambda: run_study(replace(CLASSICAL, trials=512), workers=1), items=512)
    for pairs in ("reference", "all"):
        times = seconds(lambda pairs=pairs: run_study(replace(CLASSICAL, pairs=pairs)))
        score(
            f"Waveform trials a second, gcc-phat on {pairs} pairs, one-hop",
            4000 / np.median(times),
            "at least 1,000",
        )
    default = Study(scenario="paper", trials=1000, sweep={"snr_db": [5]})
    score(
        "Waveform trials a second, default methods",
        1000 / np.median(seconds(lambda: run_study(default))),
        "at least 70",
    )


def test_waveform_trials_in_numpy(race):
    ours = run_study(CLASSICAL)["overall_median_km"].item()
    assert np.median(numpy_study(600)) == pytest.approx(ours, rel=0.2)
    race(WORK, lambda: numpy_study(20), items=20, peer="plain NumPy and SciPy", target=10)


def test_dask(score):
    study, results = replace(CLASSICAL, pairs="all", trials=85_000), []
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    (pool_s,) = seconds(lambda: results.append(run_study(study, workers=2)), 1)
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        (dask_s,) = seconds(
            lambda: results.append(run_study(study, cluster=cluster.scheduler_address)), 1
        )
    assert results[0].equals(results[1])
    score(
        f"Two Dask workers' time over two threads', in a run of {pool_s:.0f} s",
        dask_s / pool_s,
        "at most 1.15",
    )


def test_plan(tmp_path, score, monkeypatch):
    places = np.random.default_rng(1001).uniform((18, 95), (45, 128), (40, 2))
    (tmp_path / "sites.csv").write_text(
        "name,lat,lon\n" + "".join(f"s{i},{a},{b}\n" for i, (a, b) in enumerate(places))
    )
    arguments = "plan", tmp_path / "sites.csv", "--region", "26,36,106,118", "--choose", 6, "--json"
    command(*arguments)
    run = command(*arguments)
    score("plan, 6 of 40, whole command: seconds", run.seconds, "at most 10")
    monkeypatch.setattr(planning, "_EXHAUSTIVE", np.inf)
    points = Grid(lat_deg=(26, 36), lon_deg=(106, 118), count=20).points_deg()
    best = skyfix.plan_network(skyfix.read_stations(tmp_path / "sites.csv"), points, choose=6)
    assert best.exhaustive
    score(
        "plan: its bound over the best of all 3.8 million sets",
        1e3 * json.loads(run.output)["mean_km"] / best.mean_m,
        "at most 1.02",
    )
