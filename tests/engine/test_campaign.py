"""Skywave recordings: faulty receivers, the files that a fix leaves, and a known transmitter."""

import json
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

import skyfix
from skyfix import LinkMode, locate_recordings
from skyfix.studies.recording import record_trial
from skyfix.tdoa.features import snr_db_of
from tests import signals

TRUTH = (31.0, 111.0)
PAPER = skyfix.load_scenario("paper")
SEVEN = replace(
    PAPER,
    receivers={**PAPER.receivers, "Lanzhou": (36.1, 103.8)},
    transmitter=skyfix.Region(lat_deg=TRUTH[0], lon_deg=TRUTH[1]),
    time=datetime(2025, 3, 20, 6),
    snr_db=10.0,
    duration_s=15.0,
)


def record(scenario, folder):
    quiet = {"force": False, "workers": None, "progress": lambda done, total: None}
    record_trial(scenario, folder, seed=77, trial=0, **quiet)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    record(SEVEN, folder)
    return [folder / f"{name}.sigmf-meta" for name in SEVEN.names]


@pytest.mark.parametrize("fault", ["clock", "position", "noise"])
@pytest.mark.parametrize("faulty", [0, 3])
def test_one_faulty_receiver_of_seven_is_left_out(fault, faulty, rng):
    """These faults make it hear early. One that makes it late can pass for another hop."""
    scenario = replace(SEVEN, duration_s=1.5, transmitter=PAPER.transmitter)
    iq, truth = skyfix.simulate(scenario, seed=78, count=60)
    stations = scenario.stations_deg
    clean_m = skyfix.locate(iq, stations, sample_rate_hz=signals.RATE_HZ).error_m(
        truth.transmitter_deg
    )
    if fault == "clock":
        iq[:, faulty] = np.roll(iq[:, faulty], -30, axis=-1)
    elif fault == "position":
        stations[faulty] += 0.8 * (stations[faulty] - TRUTH)
    else:
        iq[:, faulty] = signals.noise(rng, *iq[:, 0].shape)
    fixes = skyfix.locate(iq, stations, sample_rate_hz=signals.RATE_HZ)
    assert np.mean(fixes.error_m(truth.transmitter_deg)) < 2 * clean_m.mean()
    assert np.mean(np.isin(fixes.modes[:, faulty], (LinkMode.OUTLIER, LinkMode.NONE))) > 0.85


def test_a_receiver_at_the_wrong_place_is_named(recorded):
    found = locate_recordings(recorded, stations={"shanghai": (30.87, 128.58)})
    assert [each.name for each in found.receivers if each.left_out] == ["shanghai"]
    assert found.fixes.error_m(TRUTH) < 30e3


def test_more_segments_do_not_shrink_the_ionospheres_share_of_the_ellipse(recorded):
    one, ten = (locate_recordings(recorded, segment_s=1.5, max_segments=count) for count in (1, 10))
    assert len(ten.segments.fixes) == 10
    assert ten.fixes.ellipse95.major_m > 0.7 * one.fixes.ellipse95.major_m
    assert ten.fixes.covers(TRUTH)
    again = locate_recordings(recorded, segment_s=1.5, max_segments=10, workers=1)
    assert again.fixes.lat_deg == ten.fixes.lat_deg


def test_the_files_of_a_fix_agree_with_it_and_read_back(recorded, tmp_path, run_cli):
    (fix,) = json.loads(
        run_cli("locate", *recorded, "--out", tmp_path, "--truth", "31,111", "--json")[1]
    )["fixes"]
    assert fix["truth"]["error_km"] < 25
    assert max(fix["truth"]["delay_error_km"].values()) < 30
    assert [each["snr_db"] for each in fix["receivers"]] == pytest.approx([10] * 7, abs=3)
    assert (tmp_path / "report.html").read_text("utf-8").count("data:image/png") == 3
    places = {
        each["properties"]["role"]: each["geometry"]["coordinates"]
        for each in json.loads((tmp_path / "fix.geojson").read_text())["features"]
    }
    assert places["fix"] == [fix["lon_deg"], fix["lat_deg"]]
    assert np.mean(places["ellipse95"][0][1:], axis=0) == pytest.approx(places["fix"], abs=0.01)

    for table, count in (("delays.csv", 1), ("segment-delays.csv", 3)):
        arguments = "locate", "--tdoa", tmp_path / table, "--stations", tmp_path / "stations.csv"
        fixes = json.loads(run_cli(*arguments, "--out", tmp_path / "again", "--json")[1])["fixes"]
        places_deg = [(each["lat_deg"], each["lon_deg"]) for each in fixes]
        assert len(fixes) == count
        assert skyfix.path_length_m(places_deg, places["fix"][::-1]).max() < 5e3
    assert (tmp_path / "again/map.png").exists()
    assert "choose another folder" in run_cli(*arguments, "--out", tmp_path)[2]


def test_a_known_transmitter_calibrates_out_the_receivers_biases(tmp_path, run_cli):
    late = skyfix.Impairments(clock_offset_s=(-30e-6, 30e-6))
    network = replace(
        SEVEN,
        channel=skyfix.Mirror(hops=0, preset=(skyfix.Mode(k_factor=np.inf),)),
        impairments=late,
        carrier_hz=198e3,
        duration_s=2.0,
    )
    for name, place in (("known", TRUTH), ("sought", (33.0, 109.0))):
        there = skyfix.Region(lat_deg=place[0], lon_deg=place[1])
        record(replace(network, transmitter=there), tmp_path / name)
    table, sought = tmp_path / "biases.csv", sorted(tmp_path.glob("sought/*.sigmf-meta"))
    run_cli(
        "locate", *tmp_path.glob("known/*.sigmf-meta"), "--truth", "31,111", "--save-biases", table
    )
    assert locate_recordings(sought).fixes.error_m((33, 109)) > 1500
    assert (
        locate_recordings(sought, biases_s=skyfix.read_biases(table)).fixes.error_m((33, 109)) < 100
    )
    with pytest.raises(skyfix.InputError, match="name none of these"):
        locate_recordings(sought, biases_s={"Oslo": 1e-6})


def test_a_campaigns_segments_become_a_corpus_to_fine_tune_on(recorded, tmp_path, run_cli):
    store = tmp_path / "real.zarr"
    assert run_cli("locate", *recorded, "--truth", "31,111", "--save-corpus", store)[0] == 0
    corpus = skyfix.open_corpus(store)
    arrival_s = np.array(
        [
            each["arrival_s"]
            for each in json.loads(recorded[0].with_name("truth.json").read_text())["receivers"]
        ]
    )
    assert np.abs(corpus["tdoa_s"] - np.diff(arrival_s[corpus["station"]])[:, 0]).max() < 5e-6
    assert set(corpus["split"].data) == {0, 1, 2}
    tuned = skyfix.train(store, init="lag-net", out=tmp_path / "tuned", epochs=1, batch_size=16)
    assert skyfix.evaluate(store, [tuned.weights])[-1].within_30_km > 0.9


def test_the_users_own_tables_and_an_earlier_fix_are_left_alone(recorded, tmp_path, run_cli):
    (tmp_path / "stations.csv").write_text("mine")
    code, _, error = run_cli("locate", *recorded, "--out", tmp_path)
    assert (code, (tmp_path / "stations.csv").read_text()) == (2, "mine")
    assert "did not write it" in error
    fix = tmp_path / "fix"
    assert [run_cli("locate", *recorded, "--out", fix)[0] for _ in range(2)] == [0, 0]
    tables = "--tdoa", fix / "delays.csv", "--stations", fix / "stations.csv"
    assert "a fix from recordings" in run_cli("locate", *tables, "--out", fix)[2]
    again = run_cli("locate", *recorded, "--stations", fix / "stations.csv", "--out", fix)
    assert "which is an input" in again[2]


def test_biases_are_not_made_from_a_truth_with_a_lost_sign(recorded):
    with pytest.raises(skyfix.InputError, match="order and signs"):
        skyfix.receiver_biases(locate_recordings(recorded), (TRUTH[0], -TRUTH[1]))


def test_a_small_network_is_told_when_a_ground_wave_fits(tmp_path, run_cli):
    places = [(52.5, 5.2), (52.2, 5.9), (51.7, 5.6), (51.8, 4.7), (52.3, 4.5)]
    near = replace(
        SEVEN,
        receivers={f"rx{i}": each for i, each in enumerate(places)},
        transmitter=skyfix.Region(lat_deg=52.1, lon_deg=5.3),
        channel=skyfix.Mirror(hops=0, preset=(skyfix.Mode(k_factor=np.inf),)),
        duration_s=2.0,
    )
    record(near, tmp_path)
    (fix,) = json.loads(run_cli("locate", *tmp_path.glob("*-meta"), "--json")[1])["fixes"]
    assert fix["ground_wave"] == pytest.approx({"lat_deg": 52.1, "lon_deg": 5.3}, abs=0.01)


def test_a_stop_band_is_not_taken_for_the_noise(rng):
    noise = signals.band_noise(rng, 2, 15_360).astype(np.complex64)
    noise[1] += 0.1 * signals.noise(rng, 15_360)
    assert snr_db_of(noise) == pytest.approx([np.nan, 20], abs=1, nan_ok=True)
