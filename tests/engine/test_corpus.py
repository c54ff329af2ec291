import dataclasses
import itertools
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal

import skyfix
from skyfix import InputError, make_samples, open_corpus, stream_samples, write_corpus
from skyfix.kernels.samples import _to_halves
from skyfix.studies import corpus, samples
from tests import twins
from tests.signals import RATE_HZ


def assert_same(found, expected):
    for name, values in expected.items():
        assert_array_equal(found[name], values, err_msg=name)


def complex_of(batch):
    return batch["iq"].astype(np.float32).view(np.complex64)[..., 0]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "iri.zarr"
    write_corpus(out=path, count=130, seed=79)
    return path


def test_xarray_opens_it_with_named_axes_units_and_its_settings(stored):
    data = xarray.open_zarr(stored)
    assert data["gcc"].sizes == {"sample": 130, "weighting": 3, "lag": 409}
    assert data["iq"].dims == ("sample", "receiver", "time", "part")
    assert data["iq"].dtype == np.float16
    assert data["csi"].shape == data["csi_mask"].shape == (130, 8)
    assert data["csi_mask"].all()
    assert (data["tdoa_s"].attrs["units"], data["lag"].attrs["units"]) == ("s", "s")
    assert np.bincount(data["split"]).tolist() == [104, 13, 13]
    assert (data.attrs["seed"], data.attrs["skyfix_corpus"]) == (79, 1)
    assert json.loads(data.attrs["scenario"])["channel"]["muf_share"] == [0.6, 0.9]
    assert set(data["station"].to_numpy()[:, 1]) == {1, 2, 3, 4, 5}
    assert_allclose((data["iq"].astype("f4") ** 2).sum("part").mean("time"), 1, atol=1e-3)


def test_any_sample_can_be_made_again_or_streamed(stored):
    data = open_corpus(stored)
    assert_same(data.isel(sample=[129, 4]), skyfix.replay_samples(stored, [129, 4]))
    for split, code in samples.SPLITS.items():
        batches = list(
            stream_samples(batch_size=7, seed=79, split=split, start=2, count=11, workers=2)
        )
        joined = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        assert_same(data.isel(sample=np.flatnonzero(data["split"] == code)[2:13]), joined)
    endless = stream_samples("pair", batch_size=2, seed=1, iq=False)
    assert [len(batch["gcc"]) for batch in itertools.islice(endless, 3)] == [2, 2, 2]


@pytest.mark.parametrize("name", ["pair", "iri"])
def test_the_fused_kernel_equals_the_stages_and_the_twin(name, monkeypatch):
    fused = make_samples(name, np.arange(20), seed=79)
    monkeypatch.setattr(samples.Sampler, "_is_fused", False)
    assert_same(make_samples(name, np.arange(20), seed=79), fused)
    fused = make_samples(name, np.arange(20), seed=79, augment=False)
    iq = complex_of(fused).astype(complex)
    assert_allclose(
        fused["gcc"], twins.gcc_maps(iq[:, 0], iq[:, 1], 204, ("phat", "scot", "ml")), atol=0.01
    )  # float16


@pytest.mark.interpreted
def test_halves_are_numpys(rng):
    values = (rng.normal(size=500) * 10 ** rng.uniform(-3, 2, 500)).astype(np.float32)
    out = np.empty(500, np.uint16)
    _to_halves(values, 2.0, out)
    assert_allclose(out.view(np.float16), (2 * values).astype(np.float16), atol=2**-14)


def test_only_the_training_split_is_augmented_and_the_label_holds():
    steady = skyfix.Scenario(
        channel=skyfix.FreePair(preset=(skyfix.Mode(k_factor=np.inf),)), snr_db=20
    )
    plain, changed = (
        make_samples(steady, np.arange(100), seed=79, augment=each) for each in (False, True)
    )
    assert_array_equal(np.any(plain["gcc"] != changed["gcc"], axis=(1, 2)), plain["split"] == 0)
    iq = complex_of(changed)
    found = skyfix.estimate_tdoa(iq[:, 0], iq[:, 1], sample_rate_hz=RATE_HZ, method="first-arrival")
    assert_allclose(found.delay_s, plain["tdoa_s"], atol=1e-6)
    assert 0.3 < np.abs(changed["csi"][:, 1]).max() < 0.61


def test_pair_has_its_scenarios_difficulty():
    for snr_db, share in ((-10, 0.32), (20, 0.47)):
        batch = make_samples(
            dataclasses.replace(skyfix.load_scenario("pair"), snr_db=snr_db),
            np.arange(2000),
            seed=79,
            iq=False,
        )
        errors_s = (batch["gcc"][:, 0].argmax(axis=1) - 204) / RATE_HZ - batch["tdoa_s"]
        assert np.mean(np.abs(errors_s) < 1e-4) == pytest.approx(share, abs=0.04)
        assert not batch["csi_mask"][:, 6:].any()
        assert not batch["csi"][:, 6:].any()


def test_descriptors_measure_the_signal():
    flat = skyfix.Am(knee_hz=1e6)
    faults = skyfix.Impairments(offset_hz=(-3, 3))
    scenario = skyfix.Scenario(
        channel=skyfix.FreePair(preset=(skyfix.Mode(k_factor=np.inf),)),
        source=flat,
        impairments=faults,
        snr_db=(0, 20),
    )
    batch = make_samples(scenario, np.arange(60), seed=79, augment=False)
    snr_db, offset_hz, bandwidth_hz, flatness, kurtosis, _ = batch["csi"].T[:6]
    assert_allclose(snr_db, batch["snr_db"], atol=0.5)
    assert_allclose(offset_hz, np.diff(batch["offset_hz"])[:, 0], atol=0.02)
    assert_allclose(bandwidth_hz, 5100, rtol=0.06)
    assert_allclose(kurtosis, np.mean(np.abs(complex_of(batch)) ** 4, axis=(1, 2)), rtol=1e-3)
    assert np.corrcoef(np.log(flatness), batch["snr_db"])[0, 1] < -0.99


def test_the_ionospheres_descriptors_come_from_what_is_told():
    batch = make_samples("iri-mismatch", np.arange(200), seed=79, iq=False)
    stations = skyfix.load_scenario("iri").stations_deg[batch["station"]].mean(axis=1)
    true = (
        skyfix.Ionosphere(f107=batch["f107"])
        .layers(stations, batch["start_time"])
        .critical_hz[:, 2]
    )
    assert 0.05 < np.std(batch["csi"][:, 6] / true) < 0.2


def test_workers_and_chunk_sizes_change_nothing(stored, tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "_BLOCK", 17)
    monkeypatch.setattr(samples, "_CHUNK", 3)
    write_corpus(out=tmp_path / "small.zarr", count=130, seed=79, workers=3)
    assert open_corpus(tmp_path / "small.zarr").equals(open_corpus(stored))


def test_a_killed_run_does_not_open_and_resumes_to_the_same_arrays(tmp_path, run_cli):
    out, command = tmp_path / "x.zarr", ["corpus", "iri", "--count", "14000", "--no-iq", "--out"]
    script = "from skyfix.cli import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", script, *command, out, "--workers", "1"], stderr=subprocess.DEVNULL
    ) as run:
        while not list(tmp_path.glob("*/.done.*")) and run.poll() is None:
            time.sleep(0.01)
        run.send_signal(signal.SIGKILL)
    assert not out.exists()
    for path in (out, tmp_path / "x.zarr.partial"):
        with pytest.raises(InputError, match="unfinished"):
            open_corpus(path)
    assert "another seed" in run_cli(*command, out, "--seed", 1)[2]
    assert 0 < json.loads(run_cli(*command, out, "--json")[1])["made"] < 14_000
    run_cli(*command, tmp_path / "whole.zarr")
    assert open_corpus(out).identical(open_corpus(tmp_path / "whole.zarr"))
    assert "iq" not in open_corpus(out)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["whole.zarr", "x.zarr"]


def test_nothing_is_overwritten_unasked_and_space_is_checked(tmp_path):
    out, settings = tmp_path / "x.zarr", {"scenario": "pair", "count": 10}
    assert [write_corpus(out=out, **settings) for _ in range(2)] == [10, 0]
    with pytest.raises(InputError, match=r"another iq setting.*--force"):
        write_corpus(out=out, iq=False, **settings)
    with pytest.raises(InputError, match="GB free"):
        write_corpus("pair", out=out, count=10**10, force=True)
    assert "iq" in open_corpus(out)
    write_corpus(out=out, iq=False, force=True, **settings)
    assert "iq" not in open_corpus(out)
    with pytest.raises(InputError, match="not a skyfix corpus"):
        write_corpus(out=tmp_path, force=True, **settings)
    with pytest.raises(InputError, match="indices=10 must be from 0 to 9"):
        skyfix.replay_samples(out, [10])
