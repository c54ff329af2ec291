import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skyfix
from skyfix import InputError, Ionosphere, read_soundings, read_space_weather

SITES = {"North": (45.0, 10.0), "South": (38.0, 15.0), "West": (41.0, 2.0)}
TIMES = np.datetime64("2025-03-16") + np.arange(0, 2 * 1440, 30).astype("m8[m]")
CSV_HEAD = "DATE,BSRN,ND,KP1,KP2,KP3,KP4,KP5,KP6,KP7,KP8,KP_SUM,"
CSV_HEAD += "F10.7_OBS,F10.7_DATA_TYPE,F10.7_OBS_CENTER81\n"


def truth(position):
    """IRI with foF2 a fifth too low by day, and with heights that are nearly right."""
    layers = Ionosphere(f107=140).layers(position, TIMES)
    local_h = np.arange(len(TIMES)) / 2 + position[1] / 15
    return layers.critical_hz[:, 2] * np.exp(
        0.1 - 0.1 * np.cos(np.pi * local_h / 12)
    ), layers.height_m[:, 2] * 1.02


@pytest.fixture
def soundings(tmp_path):
    lines = ["station,lat,lon,time,foF2 (MHz),hmF2"]
    for name, position in SITES.items():
        for index, (time, fo, hm) in enumerate(zip(TIMES, *truth(position), strict=True)):
            lines.append(
                f"{name},{position[0]},{position[1]},{time},"
                f"{fo / 1e6 * (1 + (index == 7)):.3f},{hm / 1e3:.1f}"
            )
    (tmp_path / "all.csv").write_text("\n".join(lines))
    return tmp_path / "all.csv"


def test_a_calibration_corrects_its_region_by_the_five_percent_rule(soundings, tmp_path, run_cli):
    out = tmp_path / "fit.json"
    result = json.loads(run_cli("calibrate", soundings, "--f107", 140, "--out", out, "--json")[1])
    assert (result["corrected"], result["rule_met"]) == (["foF2"], True)
    first = result["errors"][0]
    assert first["left_out"]["median_share"] < 0.03 < 0.08 < first["before"]["median_share"]
    sky = Ionosphere(f107=140, calibration=skyfix.read_calibration(out))
    assert_allclose(sky.layers((42, 9), TIMES).critical_hz[:, 2], truth((42, 9))[0], rtol=0.03)
    far = (-40, -170)
    assert_allclose(
        sky.layers(far, TIMES).critical_hz,
        Ionosphere(f107=140).layers(far, TIMES).critical_hz,
        rtol=1e-3,
    )
    with pytest.raises(InputError, match="corrects the ccir coefficients"):
        Ionosphere(coefficients="ursi", calibration=sky.calibration)
    assert "--force" in run_cli("calibrate", soundings, "--f107", 140, "--out", out)[2]
    assert (
        "input files"
        in run_cli("calibrate", soundings, "--f107", 140, "--out", soundings, "--force")[2]
    )
    assert "solar flux" in run_cli("calibrate", soundings)[2]


def test_a_calibration_of_format_1_opens(tmp_path):
    stored = {
        "skyfix_calibration": 1,
        "coefficients": "ccir",
        "period": ["2025-01-01", "2025-01-02"],
        "stations": ["A"],
    }
    stored |= {
        "stations_deg": [[40, 10]],
        "reach_m": 2.5e6,
        "corrections": [{"quantity": "hmE", "weights": [[0.05]]}],
    }
    (path := tmp_path / "fit.json").write_text(json.dumps(stored))
    sky = Ionosphere(calibration=skyfix.read_calibration(path))
    assert sky.layers((40, 10), TIMES[0]).height_m[0] == pytest.approx(
        110e3 * np.exp(0.05), rel=1e-3
    )
    for change, message in (
        ({"skyfix_calibration": 2}, "upgrade"),
        ({"reach_m": "far"}, "reach_m"),
        ({"stations_deg": []}, "stations_deg"),
    ):
        path.write_text(json.dumps(stored | change))
        with pytest.raises(InputError, match=message):
            skyfix.read_calibration(path)


def test_real_stations_left_out_gain_a_third(real_ionosondes, tmp_path, run_cli):
    (tmp_path / "sites.csv").write_text(
        "name,lat,lon\nAT138,38,23.5\nFF051,51.7,1.5W\nRO041,41.9,12.5\nVT139,40.6,17.8"
    )
    files = sorted((real_ionosondes / "2022-10-25").glob("*.dat"))
    options = (
        "--stations",
        tmp_path / "sites.csv",
        "--date",
        "2022-10-24",
        "--f107",
        129,
        "--out",
        tmp_path / "fit.json",
    )
    errors = json.loads(run_cli("calibrate", *files, *options, "--json")[1])["errors"]
    before, after = (
        np.mean([e[stage]["rms_mhz"] for e in errors if e["quantity"] == "foF2"])
        for stage in ("before", "left_out")
    )
    assert before == pytest.approx(1.13, abs=0.05)
    assert after < 2 / 3 * before


def test_a_real_didbase_export_is_read_less_its_doubtful_rows(real_ionosondes):
    (record,) = read_soundings([real_ionosondes / "didbase-export-MHJ45.txt"], f107=71)
    assert (record.station, record.position_deg) == ("MHJ45", (42.6, 288.5))
    assert record.values["foF2"][:2].tolist() == [2.575e6, 2.575e6]
    assert record.times[1] == np.datetime64("2019-12-30T00:10")


@pytest.mark.parametrize(
    "text",
    [
        "time,foF2,hmF2\n2025-03-16T23:45Z,5.5,300\n2025-03-17T00:15Z,6.25,\n",
        "\ufeffRome\nDate;UT;FOF2 [MHz];hmF2 [km]\n2025/3/16;23:45;5,5;300\n\n"
        "2025/3/17;0:15;6,25;---\n",
        "\tfoF2\thmF2\r\n23:45\t5.5\t300\r\n00:00\t\t\r\n00:15\t6.25\t999.9\r\n",
        ",time,foF2,hmF2\n0,2025-03-17 00:45:00+01:00,5.5,300\n"
        "1,2025-03-17 00:15:00 UTC,6.25,NaN\n",
        "# Location: GEO 45.0N 10.0E, URSI-Code North X\n# foF2 [MHz] - F2\n"
        "#Time  CS foF2 QD hmF2 QD\n"
        "2025-03-16T23:45:00.000Z 999 5.5 // 300 //\n2025-03-17T00:00:00.000Z 5 9.9 // 300 //\n"
        "2025-03-17T00:15:00.000Z -1 6.25 // --- __\n",
    ],
)
def test_soundings_as_people_save_them(text, tmp_path):
    (tmp_path / "north.txt").write_text(text, encoding="utf-8", newline="")
    (record,) = read_soundings(
        [tmp_path / "north.txt"], f107=100, stations=SITES, date="2025-03-16"
    )
    assert_array_equal(record.times, np.array(["2025-03-16T23:45", "2025-03-17T00:15"], "M8[m]"))
    assert_array_equal(
        [record.values["foF2"], record.values["hmF2"]], [[5.5e6, 6.25e6], [300e3, np.nan]]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,TEC\n2025-03-16T00:00,5", "foF2 or hmF2"),
        ("time,foF2\n12:00,5", "--date"),
        ("time,foF2\n03/04/2025 12:00,5", "year first"),
        ("time,foF2\n2025-03-16,5", "no time of day"),
        ("time,foF2\n2025-03-16T00:00,5500", "line 2: foF2 5500 is not from 0.3 to 30 MHz"),
        ("time,foF2\n2025-03-16T00:00,", "no usable sounding"),
        ("station,time,foF2\nEast,2025-03-16T00:00,5", "no position for East"),
    ],
)
def test_doubtful_soundings_are_refused_with_the_cause(text, message, tmp_path):
    (tmp_path / "north.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_soundings([tmp_path / "north.csv"], f107=100, stations=SITES)


def fixed_width(date, kps, flux):
    head = f"{date} 2613  5" + "".join(f"{kp:>3}" for kp in kps)
    return f"{head:<92} 111.1 0 112.2 113.3 114.4{flux:6.1f} 116.6\n"


@pytest.mark.parametrize(
    "text",
    [
        CSV_HEAD
        + (
            "2025-03-15,1,1,7,10,20,33,40,50,60,90,310,200,OBS,150\n"
            "2025-04-01,1,2,,,,,,,,,,100,PRM,167\n"
        ),
        "DATATYPE CssiSpaceWeather\nBEGIN OBSERVED\n"
        + fixed_width("2025 03 15", (7, 10, 20, 33, 40, 50, 60, 90), 150)
        + "END OBSERVED\n"
        + fixed_width("2025 04 01", [""] * 8, 167),
    ],
)
def test_celestrak_files_give_flux_and_kp(text, tmp_path, run_cli):
    (path := tmp_path / "SW").write_text(text)
    weather = read_space_weather(path)
    assert_allclose(
        weather.at(["2025-03-15T02:59", "2025-03-15T09:00", "2025-03-20T00:00"]),
        [[150, 150, 155], [0.7, 3.3, 2]],
    )
    link = (
        "link",
        "--from",
        "0,0",
        "--to",
        "5,5",
        "--carrier-mhz",
        7,
        "--space-weather",
        path,
        "--json",
    )
    assert json.loads(run_cli(*link, "--time", "2025-03-15T22:00")[1])["kp"] == 9
    assert "no solar flux for 2025-04-02" in run_cli(*link, "--time", "2025-04-02T00:00")[2]
