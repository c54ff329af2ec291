"""Corpora: a sample's cost beside NumPy's, and the whole command. These take some minutes."""

import os
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import fft

import skyfix
from benchmarks import numpy_pairs
from benchmarks.clock import command, seconds
from skyfix.channel.noises import White
from skyfix.channel.paths import Keys
from skyfix.channel.signals import Stretch
from skyfix.io.files import write_uncached
from tests import twins
from tests.signals import RATE_HZ

WORK, MAPS = "A pair sample, with its three maps", ("phat", "scot", "ml")


def ours(count, scenario="pair"):
    batch = skyfix.make_samples(scenario, np.arange(count), seed=1001, iq=False, workers=1)
    return batch["gcc"], batch["tdoa_s"]


def with_numpy(count, chunk):
    """A sample at a time if there is no chunk."""
    rng, maps = np.random.default_rng(1001), []
    arrival_s, snr_db = rng.uniform(-6e-3, 6e-3, (count, 1)) * (0, 1), rng.uniform(-10, 20, count)
    for i in range(0, count, chunk or 1):
        if chunk:
            iq = numpy_pairs.batched(rng, arrival_s[i : i + chunk], snr_db[i : i + chunk])
        else:
            iq = numpy_pairs.plain(rng, arrival_s[i], snr_db[i])[None]
        maps.append(twins.gcc_maps(iq[:, 0], iq[:, 1], 204, MAPS))
    return np.concatenate(maps), arrival_s[:, 1]


def check(maps, tdoa_s):
    """Draws differ, so agreement is in how often PHAT finds the delay, and in peaks' heights."""
    hits = np.abs((maps[:, 0].argmax(axis=1) - 204) / RATE_HZ - tdoa_s) < 1e-4
    assert hits.mean() == pytest.approx(0.45, abs=0.045)
    assert_allclose(
        maps.max(axis=2).mean(axis=0), ours(2000)[0].max(axis=2).mean(axis=0), rtol=0.05
    )


def test_ours(race):
    check(*ours(2000))
    race(WORK, lambda: ours(1000), items=1000)


def test_plain_numpy(race):
    check(*with_numpy(2000, None))
    race(WORK, lambda: with_numpy(64, None), items=64, peer="plain NumPy and SciPy", target=10)


def test_batched_numpy(race):
    check(*with_numpy(2000, 8))
    chunk = min((1, 2, 4, 8, 16, 64), key=lambda n: min(seconds(lambda: with_numpy(128, n))))
    race(WORK, lambda: with_numpy(256, chunk), items=256, peer="batched complex64", target=3.5)


def test_the_floor(race):
    """The maps' 61 transforms and the source's one in pocketfft, and the noise in our kernel."""
    short, long = (np.ones(shape, np.complex64) for shape in ((61, 1024), 16_384))
    keys = Keys.of(1, np.arange(16), np.arange(2)[None])
    stretch = Stretch(0, np.zeros((32, 15_360), np.complex64))

    def floor():
        White().add(keys, np.ones(32), stretch)
        for batch in (short, long) * 16:
            fft.fft(batch)

    race(WORK, floor, items=16, peer="its FFTs and noise alone", target=0.67)


def test_the_command(tmp_path, score):
    def corpus(scenario, count, *options):
        run = command("corpus", scenario, "--count", count, "--out", tmp_path / "c", *options)
        assert skyfix.open_corpus(tmp_path / "c").sizes["sample"] == count
        size = sum(each.stat().st_size for each in tmp_path.rglob("*"))
        shutil.rmtree(tmp_path / "c")
        return run, size

    for scenario in ("pair", "iri"):
        corpus(scenario, 2000)  # compiles, and fills the ionosphere's cache
    (pair, _), (iri, _) = (corpus(each, 120_000, "--no-iq") for each in ("pair", "iri"))
    score("corpus pair, 120,000, --no-iq: seconds", pair.seconds, "at most 30")
    score("corpus iri: over that", iri.seconds / pair.seconds, "at most 1.5")
    score(
        "corpus pair: one thread over that",
        corpus("pair", 120_000, "--no-iq", "--workers", 1)[0].seconds / pair.seconds,
    )
    score("corpus pair: peak memory, GB", pair.gigabytes, "under 1.5")
    score("corpus iri: peak memory, GB", iri.gigabytes, "under 1.5")
    score(
        "corpus pair, 1,200,000: peak memory, GB",
        corpus("pair", 1_200_000, "--no-iq")[0].gigabytes,
        "the same",
    )

    def write():
        block = os.urandom(6_000_000)
        for index in range(size // len(block)):
            write_uncached(tmp_path / str(index), memoryview(block))

    os.sync()
    whole, size = corpus("pair", 120_000)
    os.sync()
    (disk_s,) = seconds(write, 1)
    shutil.rmtree(tmp_path)
    score("corpus pair with I/Q: GB", size / 1e9)
    score("corpus pair with I/Q: seconds", whole.seconds)
    score("writing as many bytes: seconds", disk_s)
    score(
        "corpus with I/Q: over the slower of that and --no-iq",
        whole.seconds / max(disk_s, pair.seconds),
        "at most 1.3",
    )
    score("corpus with I/Q: peak memory, GB", whole.gigabytes, "under 1.5")
