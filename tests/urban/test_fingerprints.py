import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, special
from sklearn.ensemble import RandomForestRegressor

import skyfix
from skyfix import InputError, urban
from skyfix.urban import Basis, matching, regressors
from skyfix.urban.features import scaling_of
from skyfix.urban.responses import Responses
from skyfix.urban.training import Trainer
from tests import signals


def emitted(database, points_m=None, count=100):
    site = database.site
    world = site.world(78, 5)
    points_m = site.scatter_m(world, count, 78) if points_m is None else points_m
    return points_m, urban.simulate(site.trace(world, points_m), bandwidth_hz=4e6, seed=78)


def locate(locator, made, iq=None, **options):
    options = {"sample_rate_hz": made.sample_rate_hz, "waveform": made.waveform} | options
    return urban.locate(locator, made.iq if iq is None else iq, **options)


@pytest.mark.interpreted
@pytest.mark.parametrize("lines", [8, 32])
def test_shape_scores_equal_dense_algebra(lines, rng):
    waves = np.exp(-2j * np.pi * rng.random((3, 2, 4, 1)) * np.arange(lines))
    columns = waves.mean(axis=2) + 0.02 * (np.arange(lines) == 0)
    spectra = signals.noise(rng, 2, 64)
    spectra /= np.sqrt(np.mean(np.abs(spectra) ** 2, axis=1, keepdims=True))
    responses = Responses(spectra[None].astype(np.complex64), np.zeros((1, 2)), np.zeros((1, 2)))
    ours = matching._shape_scores(matching._levinson(columns), responses, 1.0, np.arange(3))

    covariances = np.array([[linalg.toeplitz(each) for each in point] for point in columns])
    turned = (
        spectra.reshape(2, lines, -1)
        * np.exp(2j * np.pi * np.outer(np.arange(256) / 256, np.arange(lines)))[:, None, :, None]
    )
    samples = turned @ turned.conj().mT / turned.shape[-1] + matching._FLOOR * np.eye(lines)
    forms = np.einsum("psij,tsji->pts", np.linalg.inv(covariances), samples).real
    twin = special.logsumexp(
        -4 * np.log(forms).sum(axis=2), axis=1
    ) - 4 / lines * np.linalg.slogdet(covariances)[1].sum(axis=1)
    assert_allclose(ours - ours[0], twin - twin[0], atol=1e-3)


@pytest.mark.parametrize("blind", [False, True])
def test_fingerprints_beat_tdoa_alone_with_honest_ellipses(blind, database, locator):
    true_m, made = emitted(database, count=250)
    fixes = locate(locator, made, **{"waveform": None} if blind else {})
    alone_m = np.linalg.norm(fixes.tdoa_m - true_m[:, :2], axis=1)
    assert np.nanpercentile(fixes.error_m(true_m), 90) < min(18, np.nanpercentile(alone_m, 90) / 4)
    assert np.mean(fixes.basis == Basis.FUSED) > 0.94
    assert np.mean(fixes.covers(true_m)) > 0.88


def test_scale_batch_and_workers_change_nothing(database, locator, tmp_path):
    _, made = emitted(database, count=20)
    whole = locate(locator, made).position_m
    locator.save(tmp_path / "model.npz")
    assert_array_equal(
        locate(urban.open_locator(tmp_path / "model.npz"), made, workers=1).position_m, whole
    )
    assert_allclose(locate(locator, made, 1e9 * made.iq[7:9]).position_m, whole[7:9], atol=0.01)


def test_every_regressor_learns_and_survives_a_file(database, tmp_path):
    (true_m, made) = emitted(database)
    trainer = Trainer(database, 4e6, None, 77, None)
    medians_m = {}
    for name in urban.REGRESSORS[1:]:
        trainer.fit(name).save(tmp_path / "model.npz")
        found_m = locate(urban.open_locator(tmp_path / "model.npz"), made).fingerprint_m
        medians_m[name] = np.nanmedian(np.linalg.norm(found_m - true_m, axis=1))
    assert max(medians_m.values()) < 30  # the area's middle would be 75 m off
    assert medians_m["forest"] < medians_m["nine-parameter"]


def test_the_stored_forest_is_scikit_learns(rng):
    prints, points_m = rng.normal(size=(300, 2, 5, 2)).astype(np.float32), rng.normal(size=(300, 3))
    forest = regressors.BASELINES["forest"]
    arrays = forest.fit(regressors.Lesson(prints[:200], points_m[:200], 1, 8, 3, 1))
    theirs = RandomForestRegressor(40, max_features=0.3, min_samples_leaf=2, random_state=3)
    theirs.fit(prints[:200].reshape(200, -1), points_m[:200])
    assert_allclose(
        forest.predict(arrays, prints[200:]),
        theirs.predict(prints[200:].reshape(100, -1)),
        atol=1e-6,
    )


def test_outliers_and_collinear_features_are_removed(rng):
    prints = rng.normal(5, 3, (2000, 1, 2, 2)).astype(np.float32)
    prints[:, 0, 1, 1], prints[0, 0, 0, 1] = -2 * prints[:, 0, 0, 0], 900
    scaling, usual = scaling_of(prints)
    assert np.flatnonzero(~usual).tolist() == [0]
    assert_allclose(scaling(prints[usual]).std(axis=0).ravel(), [1, 1, 1, 0], atol=1e-4)


def test_an_emitter_outside_the_database_falls_back_to_tdoa(database, locator, rng):
    turns = rng.uniform(0, 2 * np.pi, 40)
    _, made = emitted(
        database, np.column_stack((190 * np.cos(turns), 170 * np.sin(turns), 1.5 + 0 * turns))
    )
    fixes = locate(locator, made)
    outside = fixes.basis == Basis.OUTSIDE
    assert np.mean(fixes.basis == Basis.FUSED) < 0.1
    assert np.mean(outside) > 0.6
    assert_array_equal(fixes.position_m[outside, :2], fixes.tdoa_m[outside])


def test_a_fingerprint_that_matches_nothing_falls_back_too(database, locator, rng):
    _, made = emitted(database, count=30)
    fixes = locate(locator, made, made.iq * np.float32([1e4, 1, 1e-4, 1e-8])[:, None])
    assert np.mean(fixes.basis == Basis.FUSED) < 0.1
    assert np.any(fixes.basis == Basis.NO_MATCH)
    assert np.all(locate(locator, made, signals.noise(rng, 3, 4, 4400)).basis == Basis.NONE)


def test_three_sensors_of_four_are_enough(database, locator, rng):
    true_m, made = emitted(database, count=60)
    made.iq[:, 0] = 1e-6 * signals.noise(rng, *made.iq[:, 0].shape)
    assert np.nanmedian(locate(locator, made).error_m(true_m)) < 8


def test_calibration_takes_out_a_sensors_clock_and_gain(database, locator):
    true_m, made = emitted(database, count=160)
    made.iq[:, 2] = 3 * signals.delayed(made.iq[:, 2], 150e-9 * made.sample_rate_hz)
    known = urban.Emitters(true_m[:100], made.iq[:100], made.sample_rate_hz, made.waveform)
    refined = urban.train(database, bandwidth_hz=4e6, calibration=known, seed=77)
    before, after = (
        np.nanmedian(locate(each, made, made.iq[100:]).error_m(true_m[100:]))
        for each in (locator, refined)
    )
    assert after < before
    biases = refined.arrays["biases"] - np.median(refined.arrays["biases"], axis=1, keepdims=True)
    assert_allclose(biases[0], [0, 0, 9.5, 0], atol=3)  # the world has its own few decibels
    assert_allclose(biases[1], [0, 0, 45, 0], atol=6)


def test_windows_are_averaged(database, locator):
    _, made = emitted(database, count=3)
    joined = np.concatenate([made.iq[0], made.iq[1], 0 * made.iq[0], made.iq[0]], axis=-1)
    once, windowed = locate(locator, made), locate(locator, made, joined, windows=4)
    assert_allclose(windowed.fingerprint_m[0], once.fingerprint_m[0])


def test_several_heights_make_one_grid():
    scene = urban.Scene([urban.Building([(0, 0), (20, 0), (20, 20), (0, 20)], 8.0)])
    sensors = [(-30, -30, 20), (50, -30, 20), (10, 50, 20)]
    made = urban.build_database(
        scene,
        sensors,
        carrier_hz=1e9,
        area_m=(-9, 29, -9, 29),
        step_m=2,
        heights_m=(1.5, 12),
        worlds=0,
    )
    heights_m = made.points_m[: made.grid_size, 2]
    assert (np.sum(heights_m == 1.5), np.sum(heights_m == 12)) == (300, 400)
    with pytest.raises(InputError, match="the sensor roof, 5 m up, is inside a building"):
        urban.build_database(
            scene, dict(zip("ab", sensors, strict=False)) | {"roof": (5, 5, 5)}, carrier_hz=1e9
        )
    with pytest.raises(InputError, match="GB; widen the step"):
        urban.build_database(
            scene, sensors, carrier_hz=1e9, area_m=(-9e3, 9e3, -9e3, 9e3), step_m=0.1
        )


def test_the_commands_go_from_a_database_to_a_fix(database, tmp_path, run_cli):
    stored, model = tmp_path / "db.npz", tmp_path / "model.npz"
    database.save(stored)
    places = ["40,10", "-40,-20", "50,-70", "-45,60", "10,45"]
    for place in places:
        assert (
            run_cli(
                "urban",
                "simulate",
                stored,
                "--at",
                f"{place},1.5",
                "--bandwidth-mhz",
                4,
                "--out",
                tmp_path / place.replace(",", "_"),
            )[0]
            == 0
        )
    (tmp_path / "known.csv").write_text(
        "Folder,East (m),North (m),Height\n"
        + "".join(f"{each.replace(',', '_')},{each},1.5\n" for each in places)
    )
    waveform = "--waveform", tmp_path / "40_10/sent/waveform.sigmf-meta"
    training = "urban", "train", stored, "--bandwidth-mhz", 4, "--out", model
    assert run_cli(*training, "--known-emitters", tmp_path / "known.csv", *waveform)[0] == 0
    assert "exists already" in run_cli(*training)[2]

    files = sorted(tmp_path.glob("40_10/*.sigmf-*"))
    for options in (waveform, ("--out", tmp_path)):
        (fix,) = json.loads(run_cli("urban", "locate", model, *files, *options, "--json")[1])[
            "fixes"
        ]
        assert np.hypot(fix["east_m"] - 40, fix["north_m"] - 10) < 15
        assert (fix["basis"], fix["lat_deg"]) == ("fused", pytest.approx(52.00009, abs=2e-4))
    assert "data:image/png" in (tmp_path / "report.html").read_text("utf-8")

    meta = tmp_path / "40_10/NE.sigmf-meta"
    text = meta.read_text()
    for old, new, message in [
        ("2400000000", "5800000000", "made for 2400 MHz"),
        ("52.000", "52.001", "m from where the model has the sensor NE"),
    ]:
        meta.write_text(text.replace(old, new))
        assert message in run_cli("urban", "locate", model, *files)[2]
    for path in files[:2]:
        path.rename(path.with_stem("attic"))
    assert (
        "not for attic"
        in run_cli("urban", "locate", model, *tmp_path.glob("40_10/*.sigmf-meta"))[2]
    )
    assert (
        "is a fingerprint database, not a fingerprint model"
        in run_cli("urban", "locate", stored, *files)[2]
    )


def test_a_file_with_code_in_it_is_refused(tmp_path):
    np.savez(tmp_path / "a.npz", about=np.array([{"kind": "fingerprint model"}], object))
    with pytest.raises(InputError, match="not a skyfix fingerprint model"):
        urban.open_locator(tmp_path / "a.npz")


def test_trace_and_study_take_a_users_own_site(tmp_path, run_cli):
    sensors = tmp_path / "sensors.csv"
    sensors.write_text(
        "Sensor;X;Y;Z\n<b>a</b>;-120;-100;20\nb;120;-100;20\nc;120;100;20,5\nd;-120;100;20\n"
    )
    site = skyfix.urban.__path__[0] + "/campus.geojson", "--frame", "local", "--sensors", sensors
    site += "--carrier-mhz", 2400, "--area-m", "-60,60,-48,48", "--worlds", 1
    traced = json.loads(
        run_cli("urban", "trace", *site, "--out", tmp_path / "database.npz", "--json")[1]
    )
    assert traced["buildings"] == 12
    study = (
        "urban",
        "study",
        *site,
        "--out",
        tmp_path,
        "--bandwidth-mhz",
        4,
        "--regressor",
        "matcher",
        "--emitters",
        60,
    )
    ours, alone = json.loads(run_cli(*study, "--json")[1])["summary"][:2]
    assert ours["median_m"] < alone["median_m"] / 3
    assert skyfix.open_results(tmp_path)["error_m"].shape == (1, 2, 2, 60)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert ("Table 2" in page, "<b>a" in page) == (True, False)
    assert "traced with other settings" in run_cli(*study, "--force", "--step-m", 4)[2]
