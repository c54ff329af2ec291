import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
import sigmf
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

import skyfix
from skyfix import InputError, load_scenario, simulate
from skyfix.studies.scenario_files import BUILT_IN, from_table, to_table
from skyfix.studies.trials import draw_setting, draw_trials

OWN = """
time = 2025-03-15T12:00:00Z
snr_db = 20
receivers = "sites.csv"
source = {kind = "recorded", file = "voice.wav", modulation = "am"}
transmitter = {lat_deg = 47, lon_deg = 8}
channel = {kind = "Ionosphere", f107 = 150}

[impairments]
noise = "impulsive"
interferers = [{source = "mfsk", offset_hz = [-2000, 2000], level_db = -10}]
"""


def drawn(name, count=3000):
    scenario = load_scenario(name)
    return draw_trials(scenario, draw_setting(scenario, 78, np.arange(count)))


def test_pair_draws_what_it_is_defined_by():
    truth = drawn("pair").truth()
    for values, low, high in (
        (truth.tdoa_s, -6e-3, 6e-3),
        (truth.snr_db, -10, 20),
        (np.diff(truth.path_delay_s), 0.3e-3, 3e-3),
        (truth.path_spread_hz, 0.3, 1.8),
    ):
        assert_allclose(
            np.quantile(values, (0, 0.25, 0.5, 1)),
            low + (high - low) * np.array((0, 0.25, 0.5, 1)),
            atol=0.03 * (high - low),
        )
    assert_allclose(truth.path_power[0], [[2 / 3, 1 / 3]] * 2)
    assert np.var(truth.path_shift_hz) == pytest.approx(1 / 3 + 1 / 12, rel=0.05)


def test_iri_draws_its_carrier_under_the_muf_and_drops_no_trial():
    trials = drawn("iri")
    truth, stations = trials.truth(), trials.setting.stations_deg
    sky = skyfix.Ionosphere(f107=truth.f107[:, None])
    where = {
        "time": truth.time[:, None],
        "ionosphere": sky,
        "seed": 78,
        "trial": truth.trial[:, None],
    }
    shares = truth.carrier_hz / skyfix.muf_hz(
        truth.transmitter_deg[:, None], stations, max_hops=1, **where
    ).min(axis=1)
    assert_allclose(np.quantile(shares, (0, 0.5, 1)), (0.6, 0.75, 0.9), atol=0.01)
    assert len(np.unique(truth.time.astype("M8[M]"))) == 12
    assert np.ptp(truth.f107) > 129
    assert np.mean(np.isnan(truth.arrival_s)) < 1e-3
    assert truth.path_power.shape[1:] == (6, 2)
    assert_allclose(truth.path_delay_s[..., 0], truth.arrival_s, atol=1e-9)
    modes = skyfix.trace_link(
        truth.transmitter_deg[:, None], stations, carrier_hz=truth.carrier_hz[:, None], **where
    )
    assert np.mean(np.any(modes.delay_s == truth.arrival_s[..., None], axis=-1)) > 0.999
    assert_array_equal(trials.routes.told_f107, truth.f107)


def test_iri_mismatch_misleads_and_adds_sporadic_e():
    routes = drawn("iri-mismatch").routes
    assert_allclose(np.quantile(routes.told_f107 / routes.f107, (0, 1)), (0.7, 1.3), atol=0.01)
    assert np.mean(
        np.any(routes.links.first.layer.reshape(3000, -1) == "Es", axis=1)
    ) == pytest.approx(0.19, abs=0.03)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_trial_depends_only_on_its_seed_and_number(name):
    iq, truth = simulate(name, seed=78, count=40, workers=2)
    again, alone = simulate(
        from_table(json.loads(json.dumps(to_table(load_scenario(name)))), name, Path()),
        seed=78,
        first_trial=37,
    )
    assert_array_equal(again[0], iq[37])
    assert_array_equal(alone.arrival_s[0], truth.arrival_s[37])


def test_a_receiver_in_the_skip_zone_hears_only_noise():
    scenario = skyfix.Scenario(
        channel=skyfix.Sky(),
        receivers={"near": (47.5, 8.0), "far": (30.0, 8.0)},
        transmitter=skyfix.Region(lat_deg=47, lon_deg=8),
        time="2025-03-15T12:00",
        carrier_hz=19e6,
        snr_db=10,
    )
    iq, truth = simulate(scenario, seed=78, count=20)
    assert np.isnan(truth.arrival_s[:, 0]).all()
    assert np.isfinite(truth.arrival_s[:, 1]).all()
    assert np.mean(np.abs(iq[:, 0]) ** 2) == pytest.approx(0.009, rel=0.01)
    assert np.mean(np.abs(iq[:, 1]) ** 2) > 0.5


@pytest.fixture
def own(tmp_path, rng):
    (tmp_path / "sites.csv").write_text(
        "name,lat,lon\nBerlin,52.5,13.4\n../Rome,41.9,12.5\nMadrid,40.4,356.3\n"
    )
    soundfile.write(tmp_path / "voice.wav", 0.1 * rng.normal(size=60_000), 8000)
    (tmp_path / "own.toml").write_text(OWN)
    return tmp_path / "own.toml"


def test_simulate_writes_sigmf_with_time_and_place_and_the_truth_apart(own, run_cli):
    out = own.parent / "out"
    result = json.loads(
        run_cli("simulate", own, "--out", out, "--duration-s", 30, "--seed", 5, "--json")[1]
    )
    truth = json.loads((out / "truth.json").read_text())
    iq, drawn = simulate(dataclasses.replace(load_scenario(own), duration_s=30), seed=5)
    assert [Path(each).parent for each in result["recordings"]] == [out] * 3
    for path, expected, receiver in zip(
        result["recordings"], iq[0], truth["receivers"], strict=True
    ):
        recording = sigmf.fromfile(path)
        recording.validate()
        assert_array_equal(recording.read_samples(), expected)
        assert recording.get_captures()[0]["core:datetime"] == "2025-03-15T12:00:00.000000Z"
        assert len(receiver["paths"]) > 1
    assert recording.get_captures()[0]["core:geolocation"]["coordinates"] == pytest.approx(
        [-3.7, 40.4]
    )
    assert [each["tdoa_s"] for each in truth["receivers"][1:]] == drawn.tdoa_s[0].tolist()
    assert (truth["lat_deg"], truth["lon_deg"]) == (47, 8)
    assert "lat_deg" not in Path(path).read_text()
    assert "--force" in run_cli("simulate", own, "--out", out)[2]
    assert (
        "GB free"
        in run_cli("simulate", "paper", "--out", own.parent / "x", "--duration-s", 2.5e6)[2]
    )


def test_a_built_in_scenario_can_be_written_out_and_edited(run_cli, tmp_path):
    (tmp_path / "mine.toml").write_text(
        "\ufeff" + run_cli("scenario", "iri")[1], encoding="utf-8", newline="\r\n"
    )
    assert load_scenario(tmp_path / "mine.toml") == load_scenario("iri")
    assert "did you mean 'iri-mismatch'" in run_cli("scenario", "iri-mismach")[2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("snr_db", "snr_bd", r"snr_bd is not a key here \(did you mean snr_db\?\)"),
        ("f107 =", "f10 =", r"channel.f10 is not a key here \(did you mean f107\?\)"),
        ("level_db", "level", r"impairments.interferers.1.level is not a key"),
        ("150", "15", "in channel, f107=15.0 must be at least 60"),
        ("db = 20", "db = true", "snr_db = 'true' is wrong"),
        ("db = 20", "db = [20, 0]", r"range \[low, high\]"),
        ("db = 20", "db = 20 dB", "not valid TOML.*line 3"),
        ('"Ionosphere"', '"iono"', "channel.kind='iono' is unknown"),
        (", lon_deg = 8", "", "transmitter.lon_deg is missing"),
        ("T12:00:00Z", "", "time="),
        ("voice.wav", "none.wav", "none.wav: No such file"),
        ("time =", "format = 2\ntime =", "upgrade"),
    ],
)
def test_errors_name_the_file_and_the_key(old, new, message, own):
    own.write_text(OWN.replace(old, new))
    with pytest.raises(InputError, match=f"own.toml.*{message}"):
        load_scenario(own)
