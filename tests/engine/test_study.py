"""Studies: their depths, their statistics, and runs that are stopped and resumed."""

import csv
import json
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal

import skyfix
from skyfix import Grid, InputError, Study, run_study
from skyfix.studies import runner
from skyfix.studies.outcomes import OUTCOME
from skyfix.studies.scenario_files import scenario_text
from skyfix.studies.statistics import summarise

GRID = Grid(lat_deg=(28, 34), lon_deg=(108, 116), step_deg=4)
DELAYS = Study(scenario="paper", depth="delay", trials=50, grid=GRID, solvers=["one-hop", "sdp"])
NETWORK = scenario_text("paper").partition("[study]")[0]


def saved(folder, study, network=NETWORK):
    (folder / "own.toml").write_text(f"{network}[study]\n{study}", "utf-8")
    return folder / "own.toml"


def test_trials_of_a_matched_solver_meet_the_bound():
    told = skyfix.OneHop(height_sigma_m=100e3 / 12**0.5, scatter_m=5e3)
    trials = run_study(replace(DELAYS, trials=3000, solvers=[told]), seed=77)["error_km"]
    bound = run_study(replace(DELAYS, depth="bound", trials=1), seed=77)["error_km"]
    assert trials.dims == ("estimator", "solver", "lat_deg", "lon_deg", "trial")
    assert_allclose(np.sqrt((trials**2).mean("trial")), bound[..., 0], rtol=0.1)


def test_methods_share_their_trials_whatever_else_is_run():
    whole = run_study(DELAYS, seed=77, workers=1)
    part = run_study(replace(DELAYS, solvers=["sdp"], trials=20), seed=77, workers=3)
    assert_array_equal(part["error_km"][0, 0], whole["error_km"][0, 1, ..., :20])
    assert not np.any(run_study(DELAYS, seed=78)["error_km"] == whole["error_km"])


def test_a_sweep_runs_every_combination():
    sweep = {"delay_errors.sigma_s": [1e-6, 1e-4], "channel.scatter_m": [0, 5e3, 20e3]}
    means = run_study(replace(DELAYS, solvers=["one-hop"], sweep=sweep), seed=77)["overall_mean_km"]
    assert means.dims[2:] == ("delay_errors_sigma_s", "channel_scatter_m")
    assert np.all(means.diff("delay_errors_sigma_s") > 0)
    assert np.all(means.diff("channel_scatter_m") > 0)


def test_missing_and_wrong_delays_are_drawn_as_stated():
    sweep = {"delay_errors": [{"missing_share": 0.5}, {"outlier_share": 0.2}]}
    results = run_study(replace(DELAYS, trials=400, solvers=["one-hop"], sweep=sweep), seed=77)
    assert results["overall_failure_rate"][0, 0, 0] == pytest.approx(
        22 / 64, abs=0.05
    )  # under 3 of 6
    assert np.mean(results["error_km"][0, 0, 1] < 40) == pytest.approx(0.8**6, abs=0.07)


def test_waveforms_come_near_the_floor_with_honest_ellipses():
    methods = ["lag-net", "gcc-phat", "true-delays"]
    study = Study(scenario="paper", trials=200, estimators=methods, sweep={"snr_db": [0]})
    results = run_study(study, seed=77)
    ours, phat, floor = results["overall_mean_km"].to_numpy().ravel()
    assert ours < 1.25 * floor < phat / 3
    assert results["overall_coverage"][0] > 0.9


def test_under_the_ionosphere_rays_beat_a_mirror():
    study = Study(
        scenario="iri", trials=150, solvers=["skywave", "fixed-height"], sweep={"snr_db": [10]}
    )
    results = run_study(study, seed=77)
    ours, fixed = results["overall_mean_km"].to_numpy().ravel()
    assert ours < 0.6 * fixed
    assert results["overall_coverage"][0, 0] > 0.86  # 90 %, less the doubt of 150 trials


def test_intervals_hold_the_true_values_19_times_in_20(rng):
    outcomes = np.zeros((3000, 200), OUTCOME)
    found = rng.random(outcomes.shape) > 0.1
    outcomes["error_km"] = np.where(found, rng.rayleigh(size=outcomes.shape), np.nan)
    outcomes["in_ellipse"] = found & (rng.random(outcomes.shape) < 0.8)
    true = (np.sqrt(np.pi / 2), np.sqrt(2 * np.log(2)), np.sqrt(2 * np.log(10)), 0.1, 0.8)
    summary = summarise(outcomes)
    for value, (_, low, high) in zip(true, summary.values(), strict=True):
        assert 0.93 < np.mean((low <= value) & (value <= high)) < 0.985
    assert_allclose(summary["p90_km"][0], np.nanquantile(outcomes["error_km"], 0.9, axis=1), 1e-5)


def test_a_users_own_methods_plug_in_and_are_told_apart(tmp_path):
    def lazy(reference, other, *, sample_rate_hz, max_lag_s):
        return skyfix.Delays(np.zeros(len(other)), np.full(len(other), 1e-4))

    def moved(by_deg):
        return lambda arrivals: replace(
            fixes := skyfix.OneHop()(arrivals), lat_deg=fixes.lat_deg + by_deg
        )

    study = Study(
        scenario="paper", trials=8, estimators=[lazy, "true-delays"], solvers={"own": moved(1)}
    )
    means = run_study(study, out=tmp_path)["overall_mean_km"]
    assert means.sel(estimator="true-delays", solver="own") == pytest.approx(111, abs=12)
    with pytest.raises(InputError, match=r"in its study\.solvers\.own"):
        run_study(replace(study, solvers={"own": moved(2)}), out=tmp_path)
    with pytest.raises(InputError, match=r"must return skyfix\.Fixes"):
        run_study(replace(study, solvers=[lambda arrivals: None]))


def test_a_resumed_run_redoes_no_finished_chunk(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "chunk_size", lambda study: 70)
    run, done = runner.run_chunk, []

    def interrupted(study, seed, chunk):
        done.append(chunk.start)
        if len(done) == 3:
            raise KeyboardInterrupt
        return run(study, seed, chunk)

    monkeypatch.setattr(runner, "run_chunk", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_study(DELAYS, out=tmp_path, workers=1)
    with pytest.raises(InputError, match="no finished study"):
        skyfix.open_results(tmp_path)
    with pytest.raises(InputError, match="in its seed"):
        run_study(DELAYS, out=tmp_path, seed=1)
    resumed = run_study(DELAYS, out=tmp_path, workers=1)
    assert run_study(DELAYS, out=tmp_path).equals(resumed)
    assert done == [0, 70, 140, 140, 210, 280]
    assert run_study(DELAYS).equals(resumed)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_command_resumes_after_a_signal(stop, tmp_path, run_cli):
    arguments = ["study", saved(tmp_path, 'depth = "delay"\ntrials = 400000\nsolvers = "one-hop"')]
    arguments += ["--out", tmp_path / "out", "--no-report", "--workers", "1"]
    script = "from skyfix.cli import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", script, *arguments], stderr=subprocess.PIPE
    ) as run:
        while run.poll() is None and not any(tmp_path.glob("out/.chunks/*")):
            time.sleep(0.005)
        run.send_signal(stop)
        assert b"Traceback" not in run.communicate()[1]
    assert not (tmp_path / "out/results.nc").exists()
    assert run_cli(*arguments)[0] == 0
    assert xarray.load_dataset(tmp_path / "out/results.nc").equals(run_study(arguments[1]))


def test_the_report_is_whole_and_keeps_names_as_text(tmp_path, run_cli):
    evil = "=<script>$x^$</script>"
    study = f'depth = "delay"\ntrials = 20\nsolvers = {{"{evil}" = "one-hop"}}\n'
    study += "grid = {lat_deg = [28, 34], lon_deg = [108, 116], count = 3}\n"
    study += "sweep = {delay_errors.sigma_s = [1e-6, 1e-5]}"
    file = saved(tmp_path, study, NETWORK.replace("Beijing", f'"{evil}"'))
    status, text, _ = run_cli("study", file, "--out", tmp_path, "--json")
    page, results = (tmp_path / "report.html").read_text("utf-8"), skyfix.open_results(tmp_path)
    assert status == 0
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert {each[:15] for each in re.findall(r'(?:src|href)="(.*?)"', page)} == {"data:image/png;"}
    assert {"map-1", "gdop", "cdf", "boxes"} < {each.stem for each in tmp_path.glob("*.png")}
    with (tmp_path / "points.csv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    assert rows[0]["solver"] == f"'{evil}"
    assert_allclose([float(row["mean_km"]) for row in rows], results["mean_km"].data.ravel(), 1e-4)
    first = json.loads((tmp_path / "map.geojson").read_text("utf-8"))["features"][1]
    assert first["geometry"]["coordinates"] == [112, 28]
    assert first["properties"]["p90_km"] == pytest.approx(results["p90_km"].data.flat[1], 1e-4)
    assert json.loads(text)["summary"][1]["median_km"] == results["overall_median_km"].data.flat[1]
    assert json.loads(results.attrs["scenario"])["receivers"][evil] == [39.66, 116.26]


@pytest.mark.parametrize("depth", ["waveform", "delay"])
def test_any_trial_replays_to_its_stored_error(depth, tmp_path, run_cli):
    study = f'depth = "{depth}"\ntrials = 5\npoints_deg = [[30, 110], [33, 114]]\n'
    file = saved(tmp_path, study + "sweep = {snr_db = [-5, 5]}")
    run_cli("study", file, "--out", tmp_path, "--seed", 77, "--no-report")
    errors_km = skyfix.open_results(tmp_path)["error_km"][0, 0]
    worst = json.loads(run_cli("replay", tmp_path, "--json")[1])
    assert worst["fixes"][0]["error_km"] == pytest.approx(errors_km.data.max(), rel=1e-6)
    again = skyfix.replay_trial(file, seed=77, case=1, point=1, trial=3)
    (fixes,) = again.fixes.values()
    assert fixes.error_m((33, 114))[0] / 1e3 == pytest.approx(errors_km.data[1, 1, 3], rel=1e-6)


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ("trails = 5", r"study\.trails.*trials"),
        ('solvers = ["one_hop"]', "did you mean 'one-hop'"),
        ('solvers = {own = {kind = "one-hop", hieght_m = 1}}', "did you mean 'height_m'"),
        ('depth = "waves"', "depth='waves'"),
        ("sweep = {snr = [1]}", "snr.*snr_db"),
        ("sweep = {snr_db = 1}", "must be a list"),
        ("sweep = {chanel.hops = [1]}", "no table chanel"),
        ("grid = {lat_deg = [0, 1], lon_deg = [0, 1]}", "step_deg or count"),
        (
            "trials = 4e9\ngrid = {lat_deg = [30, 31], lon_deg = [110, 111], count = 99}",
            "GB of memory",
        ),
    ],
)
def test_a_wrong_study_is_named_before_it_runs(study, message, tmp_path):
    with pytest.raises(InputError, match=message):
        run_study(saved(tmp_path, study), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_grid_left_on_another_continent_is_refused(tmp_path, run_cli):
    text = run_cli("scenario", "paper")[1].replace("lon_deg = [98, 126]", "lon_deg = [-99, -80]")
    (tmp_path / "mine.toml").write_text(text)
    assert "study.grid lies" in run_cli("study", tmp_path / "mine.toml", "--out", tmp_path)[2]


def test_the_command_drops_no_estimator_and_replaces_no_table_of_the_users(tmp_path, run_cli):
    study = "study", "paper", "--depth", "delay", "--out", tmp_path
    assert "--depth waveform" in run_cli(*study, "--estimator", "gcc-phat")[2]
    (tmp_path / "points.csv").write_text("mine")
    assert (run_cli(*study)[0], (tmp_path / "points.csv").read_text()) == (2, "mine")
