"""Reading KiwiSDR files, and fitting their clocks."""

import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skyfix import InputError
from skyfix.field.clocks import fit_clock
from skyfix.io.kiwi import find_position, read_kiwi
from skyfix.io.opening import open_recording
from tests.kiwi_files import BLOCK, kiwi_bytes

RATE_HZ = 12_001.37
IQ = np.arange(40 * BLOCK) * (1 - 1j)


def stamps(start_s=1000.0):
    return start_s + np.arange(40) * BLOCK / RATE_HZ


def saved(folder, content=None, name="20240624T091500Z_77500_ab_iq.wav"):
    path = folder / name
    path.write_bytes(kiwi_bytes(IQ, stamps()) if content is None else content)
    return path


def samples(recording):
    return 2**15 * recording.clip.fetch(0, recording.clip.size)


def clock_of(recording, near_s):
    return fit_clock(recording, None, near_s)


def test_every_block_is_read(tmp_path):
    recording = read_kiwi(saved(tmp_path))
    assert_array_equal(samples(recording), IQ)
    assert_array_equal(2**15 * recording.clip.fetch(500, 1100), IQ[500:1600])
    assert_allclose(recording.stamps_s, stamps(), atol=1e-9, rtol=0)


@pytest.mark.parametrize(
    ("name", "station", "centre_hz"),
    [
        ("20240624T091500Z_77500_kirk_michael_iq.wav", "kirk_michael", 77_500),
        ("20240624T091500Z_9996000_iq.wav", "kiwi_noname", 9_996_000),
        ("20240624T091500Z_77500_0_iq (1).WAV", "0", 77_500),
        ("attic.wav", "attic", None),
    ],
)
def test_the_name_gives_station_and_frequency(tmp_path, name, station, centre_hz):
    recording = read_kiwi(saved(tmp_path, name=name))
    assert (recording.station, recording.centre_hz) == (station, centre_hz)


@pytest.mark.parametrize("cut", [1, 2048, 2060])
def test_a_killed_recorder_loses_only_its_last_block(tmp_path, cut):
    assert read_kiwi(saved(tmp_path, kiwi_bytes(IQ, stamps())[:-cut])).clip.size == 39 * BLOCK


def test_what_is_no_recording_is_named(tmp_path):
    whole = kiwi_bytes(IQ, stamps())
    with (tmp_path / "huge.wav").open("wb") as huge:
        huge.write(whole)
        huge.truncate(11 * 10**9)
    for path, message in [
        (saved(tmp_path, whole[:100], "cut.wav"), "cut.wav has no time-stamped samples"),
        (saved(tmp_path, b"", "empty.wav"), "empty.wav is not a sound file"),
        (saved(tmp_path, whole[:22] + b"\1" + whole[23:], "am.wav"), "am.wav is not 16-bit I/Q"),
        (saved(tmp_path, whole[:5000] + whole[5100:], "hole.wav"), "hole.wav is damaged at byte"),
        (tmp_path / "huge.wav", "huge.wav is larger than the limit"),
        (tmp_path / "absent.wav", "absent.wav: No such file"),
        (tmp_path, "Is a directory"),
    ]:
        with pytest.raises(InputError, match=message):
            open_recording(path, {})


@given(st.integers(0, 11), st.integers(0, 53), st.binary(max_size=8), st.integers(0, 30_000))
def test_any_damage_gives_a_true_clock_or_an_input_error(tmp_path_factory, block, byte, junk, size):
    content = bytearray(kiwi_bytes(IQ, stamps()))
    place = block * 2074 + byte
    content[place : place + len(junk)] = junk
    with contextlib.suppress(InputError):
        clock = clock_of(read_kiwi(saved(tmp_path_factory.mktemp("kiwi"), content[:size])), 1000)
        if clock:
            assert_allclose(clock.times_s, 1000 + clock.samples / RATE_HZ, atol=5e-6, rtol=0)


@pytest.mark.parametrize("start_s", [1000.0, 604_799.0])  # the second runs over the week's end
@pytest.mark.parametrize("fault", ["none", "stale start", "long stale start", "wild stamp", "gap"])
def test_the_clock_is_true_despite_bad_stamps(tmp_path, start_s, fault, rng):
    times_s = stamps(start_s) + rng.normal(0, 1e-7, 40)
    place, error_s = {
        "none": (0, 0),
        "stale start": (slice(3), [-start_s, -300, -200]),
        "long stale start": (slice(6), 500),
        "wild stamp": (20, 0.01),
        "gap": (slice(20, 23), np.nan),
    }[fault]
    times_s[place] += error_s
    recording = read_kiwi(saved(tmp_path, kiwi_bytes(IQ, times_s)))
    clock = clock_of(recording, start_s)
    assert clock.rate_hz == pytest.approx(RATE_HZ, abs=0.01)
    # Each sample's value is its true number, so it must be found at its true time.
    numbers = np.arange(0, 40 * BLOCK, 7)
    positions = clock.positions(start_s + numbers / RATE_HZ)
    known = np.isfinite(positions)
    assert known.mean() > 0.8
    values = np.interp(positions[known], np.arange(recording.clip.size), samples(recording).real)
    assert_allclose(values, numbers[known], atol=0.01)


@pytest.mark.parametrize("age", [252, 255])
def test_stamps_with_no_gnss_solution_give_no_clock(tmp_path, age):
    assert clock_of(read_kiwi(saved(tmp_path, kiwi_bytes(IQ, stamps(), age=age))), 1000) is None


@pytest.mark.parametrize("place", ["iq/ab.txt", "iq/gnss_pos/ab.txt", "gnss_pos/ab.txt"])
@pytest.mark.parametrize("coord", ["[-33.5,151.25]", "[ -33.50 , +151.25 ]", "[-33.5 151.25]"])
def test_the_position_file_is_found(tmp_path, place, coord):
    (tmp_path / "iq").mkdir()
    (tmp_path / place).parent.mkdir(exist_ok=True)
    (tmp_path / place).write_text(
        f"\ufeffd.ab = struct( 'coord',{coord}, 'port', 8073);\r\n", "utf-8"
    )
    assert find_position(read_kiwi(saved(tmp_path / "iq"))) == (-33.5, 151.25)


@pytest.mark.parametrize("text", [None, "system('ls')", "'coord', [0,0]", "'coord', [151.2,-33.5]"])
def test_a_missing_or_unusable_position_is_named(tmp_path, text):
    if text:
        (tmp_path / "ab.txt").write_text(text)
    with pytest.raises(InputError, match=r"ab\.txt"):
        find_position(read_kiwi(saved(tmp_path)))


def test_real_clocks_fit_to_a_fraction_of_a_microsecond(real_kiwi):
    paths = sorted(real_kiwi.glob("*/*.wav"))
    assert len(paths) == 6
    for recording in map(read_kiwi, paths):
        clock = clock_of(recording, recording.stamps_s[-1])
        if recording.station == "G7UAK":  # it never had a GNSS solution
            assert clock is None
            continue
        assert clock.samples.shape == (1, 2)
        assert clock.rate_hz == pytest.approx(recording.clip.sample_rate_hz, abs=0.5)
        positions = clock.positions(recording.stamps_s[3:])
        assert_allclose(positions, recording.block_starts[3:], atol=0.5e-6 * clock.rate_hz, rtol=0)
