"""The same signals give the same fix from every kind of recording."""

import contextlib
import json
import tarfile
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import skyfix
from skyfix import InputError, locate_recordings
from skyfix.io.opening import open_recording
from tests import signals, twins
from tests.kiwi_files import STATIONS, TRANSMITTER_DEG, kiwi_bytes, write_campaign

NAMES = list(STATIONS)[:4]
NOON, NS = np.datetime64("2024-06-24T12:00:00", "ns"), np.timedelta64(1, "ns")
CENTRE_HZ = 198_000


def heard(name, start_ns, rate_hz=12_000, off_hz=0, seconds=2.5):
    """What a station records of a signal 4.8 kHz wide, which lies `off_hz` above its centre."""
    source = signals.band_noise(np.random.default_rng(7), 60_000, band=(-0.2, 0.2))
    path_m = twins.paths_m([STATIONS[name]], TRANSMITTER_DEG, hops=0)[0]
    times_s = start_ns / 1e9 + np.arange(round(seconds * rate_hz)) / rate_hz
    iq = twins.read_at(source, (times_s - path_m / twins.LIGHT_M_S) * 12_000)
    noise = signals.noise(np.random.default_rng(start_ns), iq.size)
    return 0.1 * (iq * np.exp(2j * np.pi * off_hz * times_s) + 0.1 * noise)


def start_ns(name):
    return 100_000_999 + 50_000_333 * NAMES.index(name)  # a microsecond's rounding would show


def sigmf_files(folder, name, *, datatype="cf32_le", rate_hz=12_000, off_hz=0, gap=False):
    iq = heard(name, start_ns(name), rate_hz, off_hz)
    lat, lon = STATIONS[name]
    captures = [
        {
            "core:sample_start": 0,
            "core:datetime": f"{NOON + start_ns(name) * NS}Z",
            "core:frequency": CENTRE_HZ - off_hz,
        }
    ]
    if gap:
        iq = np.delete(iq, slice(6000, 9000))
        captures.append(
            {
                "core:sample_start": 6000,
                "core:datetime": f"{NOON + (start_ns(name) + 750_000_000) * NS}Z",
            }
        )
    kind, scale, zero = {
        "cf32_le": ("<f4", 1, 0),
        "cf64_be": (">f8", 1, 0),
        "ci16_le": ("<i2", 2**15, 0),
        "cu8": ("u1", 128, 128.5),
    }[datatype]
    (iq.view(float) * scale + zero).astype(kind).tofile(folder / f"{name}.sigmf-data")
    about = {"core:version": "1.2.0", "core:datatype": datatype, "core:sample_rate": rate_hz}
    about["core:geolocation"] = {"type": "Point", "coordinates": [lon, lat, 10]}
    path = folder / f"{name}.sigmf-meta"
    path.write_text(json.dumps({"global": about, "captures": captures, "annotations": []}))
    return path


def assert_found(found):
    assert not any(each.left_out for each in found.receivers)
    true_m = twins.paths_m([STATIONS[name] for name in NAMES], TRANSMITTER_DEG, hops=0)
    late_s = [each.tdoa_s for each in found.delays[:3]] - twins.tdoa_s(true_m)
    assert np.abs(late_s).max() < 0.3e-6
    assert found.fixes.error_m(TRANSMITTER_DEG) < 100


@pytest.mark.parametrize(
    "options",
    [
        [{}] * 4,
        [{"datatype": each} for each in ("cf32_le", "cf64_be", "ci16_le", "cu8")],
        [{"gap": True}, {}, {}, {"gap": True}],
        [{}, {"rate_hz": 48_000, "off_hz": 9000}, {"rate_hz": 20_250, "off_hz": -2000}, {}],
        [{"rate_hz": 96_000, "off_hz": 31_000}] * 4,
    ],
    ids=["plain", "datatypes", "captures", "rates and centres", "a wide band"],
)
def test_sigmf(options, tmp_path):
    paths = [sigmf_files(tmp_path, name, **each) for name, each in zip(NAMES, options, strict=True)]
    found = locate_recordings(paths)
    assert_found(found)
    assert found.aligned.carrier_hz == pytest.approx(CENTRE_HZ, abs=200)
    assert abs(found.time - NOON) < np.timedelta64(1, "s")


def test_sigmf_archives_and_a_wildcard(tmp_path):
    for name in NAMES:
        sigmf_files(tmp_path, name)
    with tarfile.open(tmp_path / "north.sigmf", "w") as archive:
        for path in list(tmp_path.glob("north.sigmf-*")):
            archive.add(path, f"north/{path.name}")
            path.unlink()
    paths = sorted(tmp_path.iterdir(), key=lambda path: NAMES.index(path.stem))
    assert_found(locate_recordings(paths))


@pytest.mark.parametrize("column", ["start", "start_s", "start_ns"])
def test_plain_files_take_their_times_from_the_table(column, tmp_path):
    lines, paths = [f"Name;Latitude;Longitude;{column};Sample rate;Frequency (kHz)"], []
    for index, name in enumerate(NAMES):
        iq, start = heard(name, start_ns(name)), NOON + start_ns(name) * NS
        paths.append(tmp_path / f"rec_{name}_01.{'wav' if index % 2 else 'npy'}")
        if index % 2:
            soundfile.write(paths[-1], iq.view(float).reshape(-1, 2), 12_000)
        else:
            np.save(paths[-1], iq.view(float).reshape(-1, 2) if index else iq)
        text = {"start": start, "start_s": f"0,{start_ns(name)}", "start_ns": start.astype(int)}
        place = ";".join(f"{each:.1f}".replace(".", ",") for each in STATIONS[name])
        lines.append(f"{name};{place};{text[column]};12000;198")
    (tmp_path / "stations.csv").write_text("\n".join(lines))
    assert_found(
        locate_recordings(paths, stations=skyfix.read_station_table(tmp_path / "stations.csv"))
    )
    with pytest.raises(InputError, match="no time stamps; give its start"):
        locate_recordings([*paths[1::2], sigmf_files(tmp_path, "north")], stations=STATIONS)


def test_the_band_can_be_chosen(tmp_path):
    paths = [sigmf_files(tmp_path, name, rate_hz=48_000, off_hz=-12_000) for name in NAMES]
    for band_hz in ((195_000, 201_000), (-15_000, -9000)):
        assert_found(locate_recordings(paths, band_hz=band_hz))
    with pytest.raises(skyfix.NoFixError, match="no signal in common"):
        locate_recordings(paths, band_hz=(5000, 15_000))
    with pytest.raises(InputError, match="within 186000 to 234000 Hz"):
        locate_recordings(paths, band_hz=(100_000, 110_000))


def test_a_mistuned_receiver_is_tuned_in(tmp_path):
    paths = [sigmf_files(tmp_path, name, off_hz=35 * (name == "west")) for name in NAMES]
    paths[1].write_text(paths[1].read_text().replace(str(CENTRE_HZ - 35), str(CENTRE_HZ)))
    found = locate_recordings(paths)
    assert [each.offset_hz for each in found.receivers] == pytest.approx([0, 35, 0, 0], abs=5)
    assert found.fixes.error_m(TRANSMITTER_DEG) < 300


def test_inspect_reports_the_clock_and_its_sigmf_gives_the_same_fix(tmp_path, run_cli):
    paths = write_campaign(tmp_path, NAMES, start_s=119_718.0, faults={"west": "gap"})
    arguments = "inspect", *paths, "--sigmf", tmp_path / "copies"
    about = json.loads(run_cli(*arguments, "--out", tmp_path, "--json")[1])["recordings"][1]
    assert (about["clock"]["gaps"], about["clock"]["stamps_dropped"]) == (1, 2)
    assert about["clock"]["gaps_s"] == pytest.approx(5 * 512 / 12_001, rel=1e-4)
    assert about["clock"]["start"].startswith("2024-06-24T09:15:00")  # GPS was 18 s ahead
    assert (tmp_path / "west.png").exists()
    copied = locate_recordings([tmp_path / f"copies/{name}.sigmf-meta" for name in NAMES]).fixes
    assert locate_recordings(paths).fixes.error_m((copied.lat_deg[0], copied.lon_deg[0])) < 5
    assert "exists already" in run_cli(*arguments)[2]


def test_memory_does_not_grow_with_the_recordings(tmp_path, rng):
    def peak(blocks):
        iq = 3000 * signals.band_noise(rng, 512 * blocks)
        paths = [tmp_path / f"20240624T091500Z_77500_{name}_iq.wav" for name in NAMES[:3]]
        for path in paths:
            path.write_bytes(kiwi_bytes(iq, 1000 + np.arange(blocks) * 512 / 12_001))
        tracemalloc.start()
        try:
            locate_recordings(paths, stations=STATIONS, workers=1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(100)  # loads the kernels
    assert peak(8000) < 1.3 * peak(1000)


JUNK = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=9)
KEYS = ("sample_start", "datetime", "frequency", "global_index", "geolocation", "header_bytes")


@given(
    st.sampled_from([*KEYS, "sample_rate", "datatype", "offset", "num_channels"]),
    JUNK
    | st.lists(JUNK, max_size=2)
    | st.fixed_dictionaries({"coordinates": st.lists(JUNK, max_size=3)}),
)
def test_any_sigmf_field_gives_a_recording_or_an_input_error(tmp_path_factory, key, value):
    path = tmp_path_factory.mktemp("sigmf") / "a.sigmf-meta"
    path.with_suffix(".sigmf-data").write_bytes(bytes(800))
    about = {"core:version": "1.2.0", "core:datatype": "cf32_le", "core:sample_rate": 1000}
    capture = {"core:sample_start": 0, "core:datetime": f"{NOON}Z"}
    (capture if key in KEYS else about)[f"core:{key}"] = value
    path.write_text(json.dumps({"global": about, "captures": [capture], "annotations": []}))
    with contextlib.suppress(InputError):
        recording = open_recording(path, {})
        assert 0 < recording.clip.sample_rate_hz < np.inf
        assert np.all(recording.block_starts >= 0)
