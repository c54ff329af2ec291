"""Station and delay tables, and `skyfix locate --tdoa`."""

import contextlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skyfix import InputError, read_delays, read_stations
from tests import twins
from tests.networks import PAPER

PLACES = {"Cape Town": (-33.9, 18.425), "Lima": (-12.05, -77.04), "Oslo": (59.9, 10.75)}
CLEAN = "name,lat_deg,lon_deg\nCape Town,-33.9,18.425\nLima,-12.05,-77.04\nOslo,59.9,10.75\n"
HEADER = "fix,station,reference,tdoa_us\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", " , ").replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace(",", "   ").replace("Cape Town", '"Cape Town"'),
        "Our receivers, 2027\n\n" + CLEAN.replace("\nLima", "\n,,\n\n# spare\nLima"),
        CLEAN.replace("name,lat_deg,lon_deg", "Station,Latitude (°),LONG,notes"),
        "lon,lat,name\n18.425 E,33.9°S,Cape Town\nW77.04,12.05s,Lima\n10.75°,N 59.9,Oslo",
    ],
)
def test_station_tables_as_people_save_them(text, saved):
    assert read_stations(saved(text)) == PLACES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        (CLEAN.replace("lon_deg", "x"), "column lon_deg"),
        (CLEAN.replace("name,", "name,lat,"), "given twice"),
        (CLEAN[:21], "no rows"),
        (CLEAN.replace("59.9", "95.9"), "line 4: lat_deg 95.9 is beyond 90"),
        (CLEAN.replace("59.9", "59.9E"), "line 4: lat_deg '59.9E' is not a number"),
        (CLEAN.replace("-33.9", "-33.9S"), "line 2"),
        (CLEAN.replace("59.9", "nan"), "not a number"),
        (CLEAN.replace("59.9", "59,9"), "line 4: 4 cells under 3 headers"),
        (CLEAN.replace("18.425", '"18,425"'), "is ambiguous"),
        (CLEAN + "OSLO,1,2", "line 5: OSLO is listed twice"),
        (CLEAN.replace("Lima", ""), "no name"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_station_table_is_explained(text, message, saved):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read_stations(saved(text))


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("tdoa_us", "1000"),
        ("TDOA (µs)", "1e3"),
        ("tdoa_ms", "1"),
        ("tdoa_us", '"1,000.0"'),
        ("tdoa_us", '"1.000,000"'),
        ("tdoa_us", '"1 000,0"'),
        ("Delay [s]", ".001"),
        ("tdoa_km", "299.792458"),
    ],
)
def test_every_unit_gives_the_same_delay(header, value, saved):
    text = f"station,reference,{header},sigma\nlima,OSLO,{value},{value}\n"
    text += "Oslo,Oslo,0,\nCape Town,Lima,,\n"
    table = read_delays(saved(text), PLACES)
    assert (table.fixes, table.stations) == (["1"], ["Oslo", "Lima", "Cape Town"])
    assert table.pairs.tolist() == [[0, 1], [1, 2]]
    assert_allclose([table.tdoa_s[0], table.sigma_s[0]], [[1e-3, np.nan]] * 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("station,reference,tdoa\nLima,Oslo,1", "tdoa has no known unit"),
        (
            "station,reference,tdoa_us,sigma_samples\nLima,Oslo,1,1",
            "sigma_samples has no known unit",
        ),
        ("station,reference,tdoa_us,tdoa_km\nLima,Oslo,1,1", "given twice"),
        ("station,reference,tdoa_us,sigma_us\nLima,Oslo,1,0", "line 2: sigma must be positive"),
        (HEADER + "a,Rome,Oslo,1", "line 2: the station 'Rome' is not in the station table"),
        (HEADER + "a,Lima,Oslo,1\na,Lima,Oslo,2", "line 3: this pair is given twice"),
        (HEADER + "a,Lima,Oslo,1\n,Cape Town,Oslo,2", "line 3: the fix column is empty"),
        ("station;reference;tdoa_us\nLima;Oslo;1,5\nOslo;Lima;1.234", "line 3: .* ambiguous"),
        (HEADER + "a,Lima,Lima,1", "against itself"),
        (HEADER + "a,Lima,Oslo,1", "names 2 stations"),
        (HEADER + "a,Lima,Oslo,\na,Cape Town,Oslo,", "holds no delay"),
    ],
)
def test_a_bad_delay_table_is_explained(text, message, saved):
    with pytest.raises(InputError, match=message):
        read_delays(saved(text), PLACES)


@given(st.integers(0, len(CLEAN)), st.text('",;\t\n\r\0 .-eN#°1', max_size=6))
def test_any_typing_gives_valid_stations_or_an_input_error(tmp_path_factory, place, typed):
    path = tmp_path_factory.mktemp("tables") / "stations.csv"
    path.write_text(CLEAN[:place] + typed + CLEAN[place:], "utf-8")
    with contextlib.suppress(InputError):
        assert np.all(np.abs(list(read_stations(path).values())) <= (90, 360))


@pytest.fixture
def locate(saved, run_cli):
    rows = "".join(f"s{i},{lat},{lon}\n" for i, (lat, lon) in enumerate(PAPER))
    stations = saved("name,lat_deg,lon_deg\n" + rows, "stations.csv")
    return lambda text, *more: run_cli(
        "locate", "--tdoa", saved(HEADER + text), "--stations", stations, *more
    )


def rows_of(fix, point, pairs, hops=1):
    paths_us = 1e6 * twins.paths_m(PAPER, point, hops=np.array(hops)) / twins.LIGHT_M_S
    return "".join(f"{fix},s{b},s{a},{paths_us[b] - paths_us[a]:.3f}\n" for a, b in pairs)


def test_each_fix_of_a_table_keeps_its_place(locate):
    text = rows_of("noon", (31, 112), [(0, i) for i in range(1, 6)], [1, 1, 2, 1, 1, 1])
    text += rows_of("thin", (31, 112), [(2, 3)]) + rows_of(
        "dusk", (28, 109), [(4, 1), (1, 0), (5, 0), (2, 5)]
    )
    status, output, _ = locate(text, "--json")
    noon, thin, dusk = json.loads(output)["fixes"]
    assert status == 0
    assert_allclose(
        [(fix["lat_deg"], fix["lon_deg"]) for fix in (noon, dusk)],
        [(31, 112), (28, 109)],
        atol=0.01,
    )
    assert [each["mode"] for each in noon["receivers"]] == ["1F", "1F", "2F", "1F", "1F", "1F"]
    assert set(noon["ellipse95"]) == {"major_km", "minor_km", "azimuth_deg"}
    assert (thin["fix"], thin["lat_deg"], thin["status"]) == ("thin", None, "too-few-delays")
    assert [line.split()[0] for line in locate(text)[1].splitlines()] == [
        "Fix",
        "noon",
        "thin",
        "dusk",
    ]


def test_one_fix_is_shown_whole_and_no_fix_exits_non_zero(locate):
    text = rows_of("a", (31, 112), [(0, i) for i in range(1, 6)])
    assert "Position: 31.00" in locate(text, "--solver", "one-hop")[1].replace("30.99", "31.00")
    status, output, message = locate("a,s1,s0,90000\na,s2,s0,-70000\n")
    assert (status, output) == (1, "")
    assert "longer than any path" in message


@pytest.mark.parametrize(
    "arguments", [[], ["--tdoa", "x.csv"], ["a.wav", "--tdoa", "x.csv"], ["a.wav"]]
)
def test_a_wrong_command_line_gets_one_message(arguments, run_cli):
    status, output, message = run_cli("locate", *arguments)
    assert (status, output, len(message.splitlines())) == (2, "", 1)
