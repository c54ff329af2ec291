import json
import tracemalloc

import numpy as np
import pytest
import sigmf
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

import skyfix
from tests import signals

TONE = 0.3 * np.sin(2 * np.pi * 1000 * np.arange(80_000) / 8000)


@pytest.fixture
def channel(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("tone.wav", TONE, 8000, "FLOAT")
    return lambda *arguments: run_cli("channel", *arguments)


def test_iq_files_give_what_the_library_gives(channel, rng):
    iq = (0.1 * signals.noise(rng, 300_000)).astype(np.complex64)
    expected = skyfix.apply_channel(iq, sample_rate_hz=12_000, preset="ccir-poor", seed=4)
    soundfile.write("in.wav", iq.view(np.float32).reshape(-1, 2), 12_000, "FLOAT")
    iq.tofile("in.cf32")
    options = "--preset", "ccir-poor", "--seed", 4
    assert channel("in.wav", "a.sigmf-meta", *options, "--iq")[0] == 0
    assert_array_equal(sigmf.fromfile("a.sigmf-meta").read_samples(), expected)
    channel("in.cf32", "b.cf32", *options, "--sample-rate-hz", 12_000)
    assert_array_equal(np.fromfile("b.cf32", np.complex64), expected)
    channel("a.sigmf-data", "c.wav", "--preset", "awgn")
    assert_array_equal(
        soundfile.read("c.wav", dtype="float32")[0].view(np.complex64)[:, 0], expected
    )
    assert "--iq or --audio" in channel("in.wav", "d.wav", *options)[2]


def test_audio_stays_audio_and_is_shifted_as_by_a_receiver(channel):
    soundfile.write("stereo.wav", np.column_stack((TONE, TONE)), 8000, "PCM_24")
    channel("stereo.wav", "out.wav", "--preset", "awgn", "--offset-hz", 50)
    out, rate_hz = soundfile.read("out.wav")
    assert (rate_hz, out.shape, soundfile.info("out.wav").subtype) == (8000, TONE.shape, "PCM_24")
    assert_allclose(
        out[500:-500], 0.3 * np.sin(2 * np.pi * 1050 * np.arange(500, 79_500) / 8000), atol=1e-3
    )


@pytest.mark.parametrize(("options", "share"), [((), 1), (("--noise-bandwidth-hz", 3000), 4 / 3)])
def test_the_snr_of_audio_is_in_the_stated_band(options, share, channel):
    channel("tone.wav", "out.wav", "--preset", "awgn", "--snr-db", 10, *options)
    assert np.var(soundfile.read("out.wav")[0] - TONE) == pytest.approx(
        0.1 * share * np.var(TONE), rel=0.02
    )


def test_whole_numbers_are_lowered_instead_of_clipped(channel):
    soundfile.write("loud.wav", 3 * TONE, 8000, "PCM_16")
    gain_db = json.loads(channel("loud.wav", "out.flac", "--preset", "ccir-poor", "--json")[1])[
        "gain_db"
    ]
    channel("tone.wav", "exact.wav", "--preset", "ccir-poor")
    assert gain_db < -1
    assert_allclose(
        soundfile.read("out.flac")[0],
        3 * 10 ** (gain_db / 20) * soundfile.read("exact.wav")[0],
        atol=2e-4,
    )


def test_a_long_file_goes_down_a_real_path_in_constant_memory(channel):
    soundfile.write("long.wav", np.tile(TONE, 100), 8000, "FLOAT")
    path = (
        "--from",
        "34.3,108.9",
        "--to",
        "39.66,116.26",
        "--time",
        "2025-03-15T12:00",
        "--carrier-mhz",
        7.23,
    )
    assert "At the start: " in channel("tone.wav", "short.wav", *path)[1]
    tracemalloc.start()
    channel("long.wav", "out.wav", *path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # the file as I/Q would take 64 MB
    assert_array_equal(soundfile.read("out.wav", 79_000)[0], soundfile.read("short.wav", 79_000)[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("tone.wav", "out.wav"), "either --preset"),
        (("tone.wav", "tone.wav", "--preset", "awgn", "--force"), "is the input"),
        (("tone.wav", "notes.wav", "--preset", "awgn"), "--force"),
        (("notes.wav", "out.wav", "--preset", "awgn"), "not a sound file"),
        (("none.wav", "out.wav", "--preset", "awgn"), "No such file"),
        (("none.sigmf-meta", "out.wav", "--preset", "awgn"), "No such file"),
        (("tone.wav", "out.mp4", "--preset", "awgn"), "end the name in"),
        (("tone.wav", "out.wav", "--preset", "poor"), "ccir-poor"),
        (("tone.wav", "out.wav", "--preset", "awgn", "--noise", "impulsive"), "need --snr-db"),
        (("tone.wav", "out.wav", "--preset", "awgn", "--tone", "1500"), "two numbers"),
    ],
)
def test_bad_input_is_named_and_nothing_is_lost(arguments, message, channel, tmp_path):
    (tmp_path / "notes.wav").write_text("my notes")
    status, _, error = channel(*arguments)
    assert status == 2
    assert message in error
    assert sorted(path.name for path in tmp_path.iterdir()) == ["notes.wav", "tone.wav"]
    assert (tmp_path / "notes.wav").read_text() == "my notes"
