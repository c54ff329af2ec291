"""From I/Q to a position: errors in simulation, and the time for a segment and for files."""

import json
from dataclasses import replace

import numpy as np
import pytest

import skyfix
from benchmarks.clock import command, seconds
from skyfix import LinkMode, Study, run_study
from tests import signals, twins
from tests.kiwi_files import BLOCK, kiwi_bytes
from tests.signals import RATE_HZ

PAPER = replace(skyfix.load_scenario("paper"), snr_db=10.0)


def test_the_paper_scenario(score):
    study = Study(
        scenario="paper",
        trials=4000,
        estimators=["lag-net", "true-delays"],
        sweep={"snr_db": [-10, 0, 20]},
    )
    results = run_study(study, seed=1004).squeeze("solver")
    ours, floor = results["overall_mean_km"].to_numpy()
    assert np.isfinite(ours).all()
    score("paper, true delays: mean error, km", floor[0])
    for i, (snr_db, limit) in enumerate(zip((-10, 0, 20), (2.5, 1.2, 1.1), strict=True)):
        score(f"paper, {snr_db} dB: mean error, km", ours[i])
        score(f"paper, {snr_db} dB: that over the floor", ours[i] / floor[i], f"at most {limit}")
        score(f"paper, {snr_db} dB: no fix, %", 100 * results["overall_failure_rate"][0, i])
        score(f"paper, {snr_db} dB: in the ellipse, %", 100 * results["overall_coverage"][0, i])


@pytest.mark.parametrize("scenario", ["iri", "iri-mismatch"])
def test_under_the_ionosphere(scenario, score):
    """The paper's solver is given our delays, which are better than its own network's."""
    ours = Study(
        scenario=scenario,
        trials=2000,
        estimators=["lag-net", "gcc-phat"],
        solvers=["skywave", "skywave-mirror", "fixed-height"],
        sweep={"snr_db": [10]},
    )
    results = run_study(ours, seed=1004).squeeze()
    theirs = run_study(replace(ours, solvers=["sdp"], pairs="reference"), seed=1004).squeeze()
    (mean_km, mirror_km, _), (_, _, fixed_km) = results["overall_mean_km"].to_numpy()
    assert np.isfinite(mean_km)
    score(f"{scenario}, 10 dB: mean error, km", mean_km)
    score(f"{scenario}: median error, km", results["overall_median_km"][0, 0])
    score(f"{scenario}: no fix, %", 100 * results["overall_failure_rate"][0, 0])
    score(f"{scenario}: in the ellipse, %", 100 * results["overall_coverage"][0, 0], "at least 90")
    score(f"{scenario}, skywave-mirror: mean error, km", mirror_km)
    rivals = {"gcc-phat and fixed-height": fixed_km}
    rivals |= {
        f"{name} and sdp": theirs["overall_mean_km"].sel(estimator=name).item()
        for name in ours.estimators
    }
    for name, km in rivals.items():
        score(f"{scenario}, {name}: mean error, km", km, f"at least {2 * mean_km:.1f}")


@pytest.mark.parametrize("scenario", ["paper", "iri"])
def test_one_segment(scenario, score):
    chosen = replace(skyfix.load_scenario(scenario), snr_db=10.0)
    (iq, truth), times = skyfix.simulate(chosen, seed=1004, count=100), []
    for i in range(100):
        told = (
            {"time": truth.time[i], "carrier_hz": truth.carrier_hz[i]} if scenario == "iri" else {}
        )
        times.append(
            seconds(
                lambda i=i, told=told: skyfix.locate(
                    iq[i], chosen.stations_deg, sample_rate_hz=RATE_HZ, **told
                ),
                2,
            )[1]
        )
    assert min(times) > 0
    score(
        f"One segment of {scenario}{', with rays' * bool(told)}: median, ms",
        1e3 * np.median(times),
        "at most 25",
    )


def test_six_kiwisdr_files(tmp_path, score):
    scenario = replace(PAPER, sample_rate_hz=12_001, duration_s=700 * BLOCK / 12_001)
    (iq,), truth = skyfix.simulate(scenario, seed=1004)
    paths = [tmp_path / f"20240624T091500Z_7230000_{name}_iq.wav" for name in scenario.names]
    for path, row, (name, place) in zip(paths, iq, scenario.receivers.items(), strict=True):
        path.write_bytes(kiwi_bytes(3000 * row, 119_718 + np.arange(700) * BLOCK / 12_001))
        (tmp_path / f"{name}.txt").write_text(f"struct('coord', {list(place)})")
    runs = [command("locate", *paths, "--json") for _ in range(4)][1:]
    (fix,) = json.loads(runs[0].output)["fixes"]
    assert twins.ground_range_m((fix["lat_deg"], fix["lon_deg"]), truth.transmitter_deg[0]) < 40e3
    score(
        "Six 30 s KiwiSDR files, whole command: seconds",
        np.median([run.seconds for run in runs]),
        "at most 5",
    )
    score("The same, with --out: seconds", command("locate", *paths, "--out", tmp_path).seconds)


@pytest.mark.parametrize("fault", ["clock", "position", "noise"])
def test_one_faulty_receiver_of_seven(fault, score):
    """A clock is off by 1 to 5 ms either way, and a position by 300 to 800 km."""
    scenario = replace(PAPER, receivers={**PAPER.receivers, "Lanzhou": (36.1, 103.8)})
    rng, errors_m, named = np.random.default_rng(1004), [], []
    for faulty in list(range(7)) * 4:
        iq, truth = skyfix.simulate(scenario, seed=1004, count=25, first_trial=25 * len(named))
        stations = scenario.stations_deg
        clean = skyfix.locate(iq, stations, sample_rate_hz=RATE_HZ)
        if fault == "clock":
            iq[:, faulty] = signals.delayed(
                iq[:, faulty], rng.uniform(1e-3, 5e-3, 25) * rng.choice((-1, 1), 25) * RATE_HZ
            )
        elif fault == "position":
            step = rng.uniform(300e3, 800e3) * np.exp(2j * np.pi * rng.random())
            stations[faulty] += np.divide(
                (step.real, step.imag), twins.metres_per_degree(stations[faulty, 0])[::-1]
            )
        else:
            iq[:, faulty] = signals.noise(rng, *iq[:, 0].shape)
        fixes = skyfix.locate(iq, stations, sample_rate_hz=RATE_HZ)
        errors_m.append([each.error_m(truth.transmitter_deg).mean() for each in (fixes, clean)])
        named.append(np.isin(fixes.modes[:, faulty], (LinkMode.OUTLIER, LinkMode.NONE)))
    assert np.isfinite(errors_m).all()
    score(
        f"One of seven with a wrong {fault}: error over that with none",
        np.divide(*np.mean(errors_m, axis=0)),
        "at most 2",
    )
    score(f"One of seven with a wrong {fault}: named, %", 100 * np.mean(named))


def test_the_demo(tmp_path, score):
    runs = [command("demo", "--out", tmp_path, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert runs[0].output == runs[1].output
    score("skyfix demo, compiling: seconds", runs[0].seconds, "at most 90")
    score("skyfix demo, after that: seconds", runs[1].seconds, "at most 20")
