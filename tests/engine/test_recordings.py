import json

import pytest

from skyfix import InputError, NoFixError, locate_recordings
from tests import twins
from tests.kiwi_files import STATIONS, TRANSMITTER_DEG, write_campaign

THREE, FIVE = list(STATIONS)[:3], list(STATIONS)


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (THREE, {}),
        (THREE, {"start_s": 604_798.0}),
        (THREE, {"faults": {"west": "gap"}}),
        (THREE, {"rates_hz": {"north": 20_251, "west": 11_999}}),
        (FIVE, {"centre_hz": 7_230_000}),
    ],
)
def test_made_up_recordings_give_their_transmitter(tmp_path, names, options):
    found = locate_recordings(write_campaign(tmp_path, names, **options))
    assert found.fixes.ok.all()
    # At HF the ionosphere model has its say, although these signals came off a plain mirror.
    assert found.fixes.error_m(TRANSMITTER_DEG) < (5000 if "centre_hz" in options else 500)
    assert not any(receiver.left_out for receiver in found.receivers)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("no-gnss", "GNSS"), ("noise", "no signal in common"), ("late", "not recording")],
)
def test_a_faulty_receiver_is_named_and_left_out(tmp_path, fault, reason):
    paths = write_campaign(tmp_path, FIVE, faults={"north": fault})
    found = locate_recordings(paths)
    assert found.fixes.error_m(TRANSMITTER_DEG) < 500
    assert [each.name for each in found.receivers if each.left_out] == ["north"]
    assert reason in found.receivers[0].left_out
    with pytest.raises(NoFixError, match="north"):
        locate_recordings(paths[:3])


def test_recordings_that_do_not_belong_together_are_refused(tmp_path):
    paths = write_campaign(tmp_path, THREE)
    other = write_campaign(tmp_path, ["isle"], centre_hz=60_000)
    for given, message in [
        (paths[:2], "at least 3 receivers, not 2"),
        ([*paths, paths[0]], "all from the station north"),
        (paths + other, "different frequencies"),
        (paths[0], "must be a list"),
    ]:
        with pytest.raises(InputError, match=message):
            locate_recordings(given)


def test_renamed_files_take_a_station_table_and_a_solver(tmp_path, run_cli):
    folder = tmp_path / "renamed"
    folder.mkdir()
    originals = zip(write_campaign(tmp_path, THREE), THREE, strict=True)
    paths = [path.rename(folder / f"{name}.wav") for path, name in originals]
    table = tmp_path / "stations.csv"
    table.write_text(
        "name,lat_deg,lon_deg\n"
        + "".join(f"{n.upper()},{a},{b}\n" for n, (a, b) in STATIONS.items())
    )
    status, _, message = run_cli("locate", *paths, "--stations", table)
    assert (status, "choose a solver" in message) == (2, True)
    status, text, _ = run_cli("locate", *paths, "--stations", table, "--solver", "ground-wave")
    assert status == 0
    assert "Position: 49.50" in text or "Position: 49.49" in text


def test_no_fix_prints_no_position_and_exits_non_zero(tmp_path, run_cli):
    paths = write_campaign(tmp_path, THREE, faults={"south": "noise"})
    status, text, message = run_cli("locate", *paths, "--json")
    assert (status, json.loads(text)["fixes"]) == (1, [])
    assert message.startswith("skyfix: no fix")
    assert "no signal in common" in json.loads(text)["reason"]


def test_dcf77_is_found_from_three_real_receivers(real_kiwi, run_cli):
    status, text, _ = run_cli("locate", *real_kiwi.glob("dcf77/*.wav"), "--json")
    (fix,) = json.loads(text)["fixes"]
    error_m = twins.ground_range_m((fix["lat_deg"], fix["lon_deg"]), (50.0152, 9.0112))
    assert (status, fix["status"]) == (0, "ok")
    assert [each["used"] for each in fix["receivers"]] == [True] * 3
    assert error_m < 20e3
    assert error_m < 1e3 * fix["ellipse95"]["major_km"]
