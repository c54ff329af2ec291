import json
import pickle

import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import save_file

import skyfix
from skyfix import InputError, estimate_tdoa, train
from skyfix.models import lag_net, regressors, weights
from skyfix.models.network import Architecture
from tests import scenarios, signals
from tests.signals import RATE_HZ

SHAPE = {"sample_rate_hz": RATE_HZ, "samples": 15_360, "lags": 204}
SHORT = skyfix.Scenario(
    channel=skyfix.FreePair(preset=(skyfix.Mode(),)), duration_s=0.25, snr_db=10
)
BATCH = {
    "iq": np.zeros((2, 2, 15_360, 2), np.float16),
    "gcc": np.zeros((2, 3, 409), np.float32),
    "csi": np.zeros((2, 8), np.float32),
    "csi_mask": np.ones((2, 8), bool),
}


def build(name, **options):
    return weights.build_network(Architecture(name=name, **SHAPE, **options), 0)


def shapes(function, *arguments):
    return [each.shape[1:] for each in jax.tree.leaves(jax.eval_shape(function, *arguments))]


@pytest.fixture(scope="module")
def paper():
    return build("paper")


def test_the_papers_network_has_table_2s_shapes(paper):
    assert shapes(lambda iq: paper.waveform.stages(iq, False), BATCH["iq"]) == [
        (7630, 64),
        (1907, 64),
        (954, 128),
    ]
    first = np.zeros((2, 409, 3), np.float32)
    assert shapes(lambda x: (y := paper.maps[0](x, False), paper.maps[1](y, False)), first) == [
        (205, 64),
        (103, 128),
    ]
    assert shapes(lambda batch: paper.embeddings(batch, None), BATCH) == [(128,), (128,), (32,)]
    assert (paper.fusion.kernel.shape, paper.last.kernel.shape) == ((288, 128), (128, 1))


def test_the_variants_keep_their_branches(paper):
    variants = {name: nnx.eval_shape(lambda name=name: build(name)) for name in regressors.BRANCHES}
    assert [each.fusion.kernel.shape[0] for each in variants.values()] == [288, 288, 256, 128, 128]
    assert weights.parameter_count(paper) == 177_025
    assert weights.parameter_count(variants["paper-separable"]) < 0.45 * weights.parameter_count(
        paper
    )


def test_sinc_filters_pass_their_bands(paper):
    gains = np.abs(np.fft.rfft(paper.waveform.filters(), 4096, axis=0))
    low, width = np.asarray(paper.waveform.low[...]), np.asarray(paper.waveform.width[...])
    assert_allclose(np.diff(np.log(low)), np.log(low[1] / low[0]), rtol=1e-3)
    assert_allclose(
        gains.argmax(axis=0)[35:-1] / 4096, (low + width / 2 + 0.001)[35:-1], atol=0.003
    )
    assert gains[:, -2].max() == pytest.approx(1, abs=0.03)


def test_loss_11_and_the_mask(paper):
    assert_allclose(regressors.composite_loss(np.array([2.0, -10.0])), [2 + 1, 50 + 16])
    known = {
        "gcc": BATCH["gcc"],
        "iq": BATCH["iq"][:, :, :200],
        "csi_mask": np.arange(8) < [[6], [6]],
    }
    first, second = (
        paper.predict(known | {"csi": np.full((2, 8), 1.0) + x * (np.arange(8) == 7)})["lag"]
        for x in (0, 9)
    )
    assert_array_equal(first, second)


def test_lag_nets_prior_is_the_earliest_path_on_each_link(rng):
    logits = rng.normal(-3, 2, (2, 1, 64)).astype(np.float32)
    chances = 1 / (1 + np.exp(-logits[:, 0]))
    chances[:, 0] = 1
    leads = [[p[u] * np.prod(1 - p[u + 1 :]) for u in range(64)] for p in chances]
    found = lag_net._difference(*map(lag_net._earliest, logits))[0]
    assert_allclose(found, np.convolve(leads[0], leads[1][::-1]), atol=1e-6)
    assert found.sum() == pytest.approx(1, abs=1e-5)


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    out = tmp_path_factory.mktemp("dense")
    return train(SHORT, out=out, model="dense", samples=3000, epochs=8, variance_head=True, seed=1)


def test_a_trained_model_learns_and_is_an_estimator(dense):
    (score, _) = skyfix.evaluate(SHORT, [dense.weights], snr_db=10, count=200, seed=80)
    assert score.mae_km < 200
    assert 0.85 < score.covered <= 1
    assert dense.history[-1].validation_loss < dense.history[0].validation_loss
    assert len(dense.weights.with_name("curve.csv").read_text().splitlines()) == 9
    noise = signals.noise(np.random.default_rng(0), 2, 2560)
    assert np.isnan(
        estimate_tdoa(*noise, sample_rate_hz=RATE_HZ, method=dense.weights.parent).delay_s
    )
    with pytest.raises(InputError, match="take 2560 samples at 10240 Hz"):
        estimate_tdoa(*noise, sample_rate_hz=8000, method=dense.weights)


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    settings, steps = {"model": "paper-separable", "samples": 16, "batch_size": 8, "epochs": 3}, []

    def interrupt(stage, done, total):
        steps.append(stage)
        if steps.count("Steps") == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(SHORT, out=tmp_path / "cut", progress=interrupt, **settings)
    assert len(weights.load_tensors(tmp_path / "cut" / "checkpoint.safetensors")[1]["history"]) == 1
    resumed, whole = (
        train(SHORT, out=tmp_path / name, **settings).weights.read_bytes()
        for name in ("cut", "whole")
    )
    assert resumed == whole
    with pytest.raises(InputError, match=r"another epochs setting.*--force"):
        train(SHORT, out=tmp_path / "cut", **settings | {"epochs": 4})


def test_the_command_fine_tunes_the_shipped_model_on_a_corpus(tmp_path, run_cli):
    skyfix.write_corpus("pair", out=tmp_path / "x.zarr", count=80, iq=False, seed=80)
    arguments = (
        tmp_path / "x.zarr",
        "--init",
        "lag-net",
        "--out",
        tmp_path / "tuned",
        "--epochs",
        2,
        "--batch-size",
        32,
    )
    result = json.loads(run_cli("train", *arguments, "--json")[1])
    assert (result["model"], len(result["history"]), result["learning_rate"]) == (
        "lag-net",
        2,
        4e-4,
    )
    assert (tmp_path / "tuned" / "curve.png").stat().st_size > 10_000
    before, after = (
        weights.load_tensors(path)[0]["head.kernel"]
        for path in (weights.SHIPPED, tmp_path / "tuned" / "weights.safetensors")
    )
    assert 0 < np.abs(after - before).max() < 0.01
    options = "--estimator", f"{result['weights']},gcc-phat", "--out", tmp_path, "--json"
    scores = json.loads(run_cli("evaluate", tmp_path / "x.zarr", *options)[1])["scores"]
    assert [each["pairs"] for each in scores if each["snr_db"] is None] == [8, 8]
    assert (tmp_path / "scores.csv").read_text().startswith("estimator,snr_db,pairs,mae_km")


def test_the_search_keeps_the_best_of_its_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("skyfix.studies.training._SEARCH", ((1e-7, 0.2), (1e-3, 0.5)))
    best = train(SHORT, out=tmp_path, model="dense", samples=1000, epochs=4, search=True)
    assert (best.learning_rate, best.dropout) == (1e-3, 0.5)


def test_the_mix_is_wide_and_repeats():
    from skyfix.studies.examples import open_origin
    from skyfix.studies.mix import mixed_scenario

    kinds = {
        (type(each.channel).__name__, each.source.kind)
        for each in (mixed_scenario(1, n) for n in range(400))
    }
    assert {kind for _, kind in kinds} == {
        "am",
        "ssb",
        "cw",
        "fsk",
        "psk",
        "ofdm",
        "chirp",
        "recorded",
    }
    assert {world for world, _ in kinds} == {"FreePair", "RandomModes", "Sky"}
    first, second = (
        open_origin("mix", 80).gather(("channels",), "train", 96, workers, lambda _: None)
        for workers in (1, 2)
    )
    assert_array_equal(first["channels"], second["channels"])


def test_weights_that_do_not_fit_are_refused_by_name(tmp_path):
    tensors, about = weights.load_tensors(weights.SHIPPED)
    path, iq = tmp_path / "w.safetensors", scenarios.pairs(10.0, 1, seed=80)[0][0]
    changes = [
        (
            tensors | {"head.kernel": np.zeros((3, 8), "f4")},
            about,
            r"head\.kernel is \(3, 8\) there, and must be \(64, 8\)",
        ),
        (tensors | {"extra": np.zeros(1, "f4")}, about, "extra is"),
        (tensors | {"head.bias": np.full(8, np.nan, "f4")}, about, r"head\.bias is not finite"),
        (tensors, about | {"format": 2}, "upgrade"),
        (tensors, about | {"architecture": {"name": "resnet"}}, "'resnet'"),
    ]
    for changed, said, message in changes:
        save_file(changed, path, metadata={"skyfix": json.dumps(said)})
        with pytest.raises(InputError, match=message):
            estimate_tdoa(*iq, sample_rate_hz=RATE_HZ, method=path)
    path.write_bytes(pickle.dumps(tensors))
    with pytest.raises(InputError, match="not a readable safetensors file"):
        estimate_tdoa(*iq, sample_rate_hz=RATE_HZ, method=path)
    assert weights.SHIPPED.stat().st_size < 5e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "papre"}, "did you mean 'paper'"),
        ({"model": "dense", "data": "mix"}, "only lag-net"),
        ({"model": "dense", "init": "lag-net"}, "this run needs"),
        ({"samples": 10**10}, "over half of the memory"),
        ({"data": "none.zarr"}, "does not exist"),
    ],
)
def test_bad_input_is_named(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(out=tmp_path, **options)


def test_a_built_in_scenario_wins_over_a_folder_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pair").mkdir()
    assert len(skyfix.evaluate("pair", ["gcc-phat"], snr_db=[10], count=4)) == 2


def test_a_corpus_is_not_scored_at_an_snr_that_it_lacks(tmp_path):
    skyfix.write_corpus("pair", out=tmp_path / "c.zarr", count=100, seed=77, iq=False)
    (whole,) = skyfix.evaluate(tmp_path / "c.zarr", ["gcc-phat"], snr_db=[50])
    assert np.isnan(whole.snr_db)
    assert whole.pairs == 10


def test_a_folder_that_is_no_corpus_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a skyfix corpus"):
        skyfix.open_corpus(tmp_path)
