"""Each command from the shell, on one item, a usual job and ten times that, on every core."""

import json

import numpy as np
import pytest
import soundfile

from benchmarks import awkward
from benchmarks.awkward import TIME
from benchmarks.clock import command
from skyfix.io.tables import write_table
from tests.conftest import real_data


@pytest.fixture
def sized(scaling):
    """`arguments` gives the command line for a size, and writes its input."""

    def run(work, usual, arguments, *, smallest=1):
        sizes = smallest, usual, 10 * usual
        command(*arguments(smallest))  # compiles
        # The largest first, or a study would find its finished self.
        runs = [command(*arguments(size), "--json") for size in sizes[::-1]][::-1]
        assert all(json.loads(each.output) for each in runs)
        scaling(
            work, sizes, [each.seconds for each in runs], [1e3 * each.gigabytes for each in runs]
        )

    return run


def station_table(folder, count):
    rows = [(f"rx{i:02}", *each) for i, each in enumerate(awkward.network(count).tolist())]
    write_table(folder / "stations.csv", ("name", "lat_deg", "lon_deg"), rows)
    return folder / "stations.csv"


def scenario_file(folder, stations, rate_hz=12_000):
    (folder / "mine.toml").write_text(
        f"sample_rate_hz = {rate_hz}\nduration_s = 1.50008\nsnr_db = {10 - 20 * (rate_hz > 1e6)}\n"
        f"receivers = '{station_table(folder, stations).name}'\n"
        "transmitter = {lat_deg = [44, 52], lon_deg = [3, 15]}\nchannel = {kind = 'mirror'}\n"
    )
    return folder / "mine.toml"


def test_help(score):
    runs = [command("--help") for _ in range(7)]
    assert "locate" in runs[0].output
    score("skyfix --help: seconds", np.median([run.seconds for run in runs]), "at most 0.3")


@pytest.mark.parametrize(("rate_hz", "usual"), [(12_000, 300), (1_250_000, 4)])
def test_channel(sized, tmp_path, rate_hz, usual):
    def arguments(duration_s):
        noise = np.random.default_rng(1005).integers(-999, 999, (duration_s * rate_hz + 1, 2), "i2")
        soundfile.write(tmp_path / "in.wav", noise, rate_hz)
        files = tmp_path / "in.wav", tmp_path / "out.wav"
        return "channel", *files, "--iq", "--preset", "ccir-poor", "--snr-db", 10, "--force"

    sized(f"skyfix channel, {rate_hz} Hz, by seconds", usual, arguments)


@pytest.mark.parametrize(
    ("stations", "rate_hz", "usual"), [(4, 12_000, 30), (24, 12_000, 10), (4, 1_250_000, 2)]
)
def test_recordings(sized, tmp_path, stations, rate_hz, usual):
    mine, case = (
        scenario_file(tmp_path, stations, rate_hz),
        f"{stations} at {rate_hz} Hz, by seconds",
    )

    def files(duration_s):
        return sorted((tmp_path / str(duration_s)).glob("*.sigmf-meta"))

    sized(
        f"skyfix simulate, {case}",
        usual,
        lambda n: ("simulate", mine, "--duration-s", n, "--out", tmp_path / str(n), "--force"),
    )
    sized(f"skyfix inspect, {case}", usual, lambda n: ("inspect", *files(n)))
    sized(f"skyfix locate, {case}", usual, lambda n: ("locate", *files(n)))


@pytest.mark.parametrize(("stations", "usual"), [(4, 10_000), (24, 2000)])
def test_delay_tables(sized, tmp_path, stations, usual):
    def arguments(fixes):
        rows = [
            (fix, f"rx{station:02}", "rx00", 1e6 * tdoa_s)
            for fix, row in enumerate(awkward.delays(awkward.network(stations), fixes).tolist())
            for station, tdoa_s in enumerate(row, 1)
        ]
        write_table(tmp_path / "delays.csv", ("fix", "station", "reference", "tdoa_us"), rows)
        return "locate", "--tdoa", tmp_path / "delays.csv", "--stations", table

    table = station_table(tmp_path, stations)
    sized(f"skyfix locate --tdoa, {stations} stations", usual, arguments)


@pytest.mark.parametrize("stations", [4, 24])
def test_studies(sized, tmp_path, stations):
    mine, out = scenario_file(tmp_path, stations), ("--out", tmp_path / "study", "--force")
    for depth, usual in (("delay", 10_000), ("waveform", 2400 // stations**2 + 4)):
        sized(
            f"skyfix study, {depth}, {stations} stations",
            usual,
            lambda n, depth=depth: ("study", mine, "--depth", depth, "--trials", n, *out),
        )


def test_corpora(sized, tmp_path):
    mine, out = scenario_file(tmp_path, 4), ("--force", "--out")
    sized(
        "skyfix corpus",
        1000,
        lambda n: ("corpus", mine, "--count", n, *out, tmp_path / f"{n}.zarr"),
        smallest=20,
    )
    sized("skyfix evaluate", 1000, lambda n: ("evaluate", tmp_path / f"{n}.zarr"), smallest=20)
    sized(
        "skyfix train, one epoch",
        1000,
        lambda n: ("train", tmp_path / f"{n}.zarr", "--epochs", 1, *out, tmp_path / "model"),
        smallest=20,
    )


def test_the_ionosphere(sized, score, tmp_path):
    sized(
        "skyfix plan, with rays, by candidates",
        20,
        lambda n: (
            *("plan", station_table(tmp_path, n), "--region", "44,52,3,15", "--choose", 5),
            *("--date", TIME[:10], "--carrier-mhz", "5,9"),
        ),
        smallest=6,
    )
    link = "link", "--from", "48,9", "--to", "60,25", "--time", TIME, "--carrier-mhz", 9
    score("skyfix link: seconds", min(command(*link).seconds for _ in range(2)))


def test_hannover(sized, tmp_path):
    masts = [
        (f"mast{i}", *(each - (48, 9)) * (30, 20), 30) for i, each in enumerate(awkward.network(4))
    ]
    write_table(tmp_path / "masts.csv", ("name", "east_m", "north_m", "height_m"), masts)
    site = (
        real_data("buildings") / "hannover_mhh_campus.geojson",
        "--sensors",
        tmp_path / "masts.csv",
    )

    def trace(points):
        grid = "--area-m", "-200,200,-200,200", "--step-m", 400 / points**0.5, "--worlds", 1
        out = "--force", "--out", tmp_path / f"{points}.npz"
        return "urban", "trace", *site, "--carrier-mhz", 3500, *grid, *out

    def train(points):
        out = "--force", "--out", tmp_path / "model.npz"
        return "urban", "train", tmp_path / f"{points}.npz", "--bandwidth-mhz", 7, *out

    sized("skyfix urban trace, Hannover, by points", 1000, trace, smallest=150)
    sized("skyfix urban train, Hannover, by points", 1000, train, smallest=150)
