import json

import numpy as np
import PyIRI
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skyfix
from skyfix import Ionosphere, muf_hz, skip_distance_m, trace_link
from skyfix.ionosphere.model import Links
from skyfix.ionosphere.modes import lowest_muf_hz, ray_tracks
from tests.twins import LIGHT_M_S

DAY = np.datetime64("2025-03-15T12:00")
XIAN, BEIJING = (34.3, 108.9), (39.66, 116.26)
LINK = ("link", "--from", "34.3,108.9", "--to", "39.66N 116.26E", "--time", "2025-03-15T09:00")


def links(rng, count, reach_deg=14):
    starts = rng.uniform((-65, -180), (65, 180), (count, 2))
    times = DAY + rng.integers(0, 86_400, count).astype("m8[s]")
    return starts, starts + rng.uniform(-reach_deg, reach_deg, (count, 2)), times


def test_homing_finds_the_rays_that_a_fine_fan_finds(rng):
    """Across the field at the dip equator, the ordinary wave is that of `trace_rays`."""
    fan, checked = np.linspace(1, 89.9, 40_000), 0
    for _ in range(60):
        time, half_deg = DAY + np.timedelta64(rng.integers(86_400), "s"), rng.uniform(0.5, 12)
        ends = (7.8, 100 - half_deg), (7.8, 100 + half_deg)
        middle = np.degrees(np.arctan(np.tan(np.radians(7.8)) / np.cos(np.radians(half_deg)))), 100
        carrier_hz = rng.uniform(0.3, 0.95) * muf_hz(*ends, time=time, max_hops=1)
        modes = trace_link(*ends, time=time, carrier_hz=carrier_hz, max_hops=1, within_db=500)
        rays = skyfix.trace_rays(
            Ionosphere().layers(middle, time), carrier_hz=carrier_hz, elevation_deg=fan
        )
        excess = rays.range_m - skyfix.path_length_m(*ends)
        # Crossings that are not badly defocused, and not at the layers' discontinuities.
        for i in np.flatnonzero((excess[:-1] * excess[1:] < 0) & (np.abs(np.diff(excess)) < 1e3)):
            nearest = np.nanargmin(
                np.where(modes.wave == "O", np.abs(modes.elevation_deg - fan[i]), np.nan)
            )
            assert modes.elevation_deg[nearest] == pytest.approx(fan[i], abs=0.1)
            assert modes.delay_s[nearest] * LIGHT_M_S == pytest.approx(
                rays.group_path_m[i], rel=2e-3
            )
            checked += 1
    assert checked > 70


def test_modes_obey_geometry(rng):
    starts, ends, times = links(rng, 3000, reach_deg=20)
    where = {"time": times, "seed": 78, "trial": np.arange(3000)}
    modes = trace_link(starts, ends, carrier_hz=0.7 * muf_hz(starts, ends, **where), **where)
    assert modes.count.min() > 0
    assert np.all(np.nan_to_num(np.diff(modes.delay_s)) >= 0)
    assert set(modes.layer.flat) == {"E", "F1", "F2", ""}
    assert set(modes.ray.flat) == {
        "low",
        "high",
        "",
    }
    found, ranges_m = modes.hops > 0, skyfix.path_length_m(starts, ends)[:, None]
    assert np.all((modes.delay_s * LIGHT_M_S > modes.phase_path_m)[found])
    # Breit and Tuve: one hop takes about as long as the triangle of its elevation.
    one = (modes.hops == 1) & (modes.wave == "O") & (modes.ray == "low")
    half = ranges_m / (2 * 6371e3)
    triangle_m = 2 * 6371e3 * np.sin(half) / np.cos(np.radians(modes.elevation_deg) + half)
    assert np.median(np.abs(modes.delay_s * LIGHT_M_S / triangle_m - 1)[one]) < 0.01
    free_db = -20 * np.log10(
        4 * np.pi * modes.delay_s * 0.7 * muf_hz(starts, ends, **where)[:, None]
    )
    focus_db = (modes.power_db + modes.absorption_db + 3 - free_db)[one]
    assert -1 < np.median(focus_db) < 4
    assert focus_db.max() < 6.1


def test_a_link_is_the_same_both_ways_and_on_any_threads(rng):
    starts, ends, times = links(rng, 700)
    there = trace_link(starts, ends, time=times, carrier_hz=6e6, seed=1, workers=1)
    assert_allclose(
        trace_link(ends, starts, time=times, carrier_hz=6e6, seed=1).power_db,
        there.power_db,
        atol=0.05,
    )
    assert_array_equal(
        trace_link(starts, ends, time=times, carrier_hz=6e6, seed=1, workers=3).delay_s,
        there.delay_s,
    )


def test_doppler_is_the_rate_of_the_phase_path(rng):
    starts, ends, times = links(rng, 400)
    times = times.astype("M8[m]") + np.timedelta64(20, "s")  # clear of the random term's steps
    sky = Ionosphere(wave_height_m=5e3)
    before, now, after = (
        trace_link(
            starts,
            ends,
            time=times + np.timedelta64(ms, "ms"),
            carrier_hz=7e6,
            seed=2,
            ionosphere=sky,
        )
        for ms in (-500, 0, 500)
    )
    same = (before.code == now.code) & (after.code == now.code) & (now.ray == "low")
    error_hz = (now.doppler_hz + (after.phase_path_m - before.phase_path_m) * 7e6 / LIGHT_M_S)[same]
    assert np.std(now.doppler_hz[same]) > 0.5
    assert np.percentile(np.abs(error_hz), 99) < 0.05  # the layers' mixing changes a little too


def test_modes_end_at_the_muf_and_at_the_skip_distance(rng):
    starts, ends, times = links(rng, 1500, reach_deg=25)
    muf = muf_hz(starts, ends, time=times)
    below, above = (
        trace_link(starts, ends, time=times, carrier_hz=share * muf).count
        for share in (0.998, 1.002)
    )
    assert np.mean(below > 0) > 0.995
    assert np.mean(above > 0) < 0.005
    short = skyfix.path_length_m(starts, ends) < 2000e3
    skip_m = skip_distance_m(starts, ends, time=times, carrier_hz=muf)
    assert np.percentile(np.abs(skip_m - skyfix.path_length_m(starts, ends))[short], 98) < 10e3
    assert skip_distance_m(XIAN, BEIJING, time=DAY, carrier_hz=[2e6, 90e6]).tolist() == [0, np.inf]


def test_the_muf_agrees_with_iris_own_factor_and_the_gyrofrequency(rng):
    points = rng.uniform((-50, -180), (50, 180), (200, 2))
    f2, *_ = PyIRI.edp_update.IRI_density_1day(
        2025, 3, 15, np.array([12.0]), *points.T[::-1], np.array([300.0]), 120, PyIRI.coeff_dir
    )
    over_3000_km = muf_hz(points - (13.5, 0), points + np.array((13.5, 0)), time=DAY, max_hops=1)
    assert np.median(over_3000_km / (1e6 * f2["fo"] * f2["M3000"])) == pytest.approx(1.02, abs=0.06)
    straight_up = muf_hz(XIAN, XIAN, time=DAY) - Ionosphere().layers(XIAN, DAY).critical_hz[2]
    assert straight_up == pytest.approx(1.28e6 / 2, rel=0.1)


def test_a_networks_lowest_muf_is_the_least_of_its_links(rng):
    starts, _, times = links(rng, 300)
    ends = starts[:, None] + rng.uniform(-15, 15, (300, 5, 2))
    lowest = lowest_muf_hz(Links.of(None, starts[:, None], ends, times[:, None], 1e7, 1, 0))
    assert_allclose(
        lowest,
        muf_hz(starts[:, None], ends, time=times[:, None], seed=1, max_hops=1).min(axis=1),
        atol=2e3,
    )


def test_sporadic_e_reflects_above_the_muf_and_blankets_below_it():
    far, sky = (45.0, 122.0), Ionosphere(sporadic_e_hz=10e6)
    high = trace_link(XIAN, far, time=DAY, carrier_hz=45e6, ionosphere=sky)
    assert high.layer[: high.count].tolist() == ["Es", "Es"]
    assert high.delay_s[0] * LIGHT_M_S == pytest.approx(
        skyfix.path_length_m(XIAN, far, hops=1, height_m=105e3)
    )
    assert muf_hz(XIAN, far, time=DAY, ionosphere=sky) > 45e6 > 2 * muf_hz(XIAN, far, time=DAY)
    assert set(
        trace_link(XIAN, far, time=DAY, carrier_hz=7e6, ionosphere=sky, within_db=40).layer
    ) <= {"Es", "E", ""}


@pytest.mark.interpreted
@pytest.mark.parametrize("to", [XIAN, BEIJING, (90, 0), (-34.3, -71.1)])
def test_any_path_has_an_answer_and_its_rays_land_on_the_receiver(to):
    sky = Ionosphere(sporadic_e_hz=3e6, wave_height_m=1e4)
    where = {"time": DAY, "ionosphere": sky, "seed": 3}
    carrier_hz = 0.7 * muf_hz(XIAN, to, **where)
    modes = trace_link(XIAN, to, carrier_hz=carrier_hz, max_modes=6, **where)
    assert modes.count > 0
    assert skip_distance_m(XIAN, to, carrier_hz=carrier_hz, **where) >= 0
    tracks = ray_tracks(Links.of(sky, XIAN, to, DAY, carrier_hz, 3, 0), modes.code[: modes.count])
    for track, apex_m in zip(tracks, modes.apex_m, strict=False):
        assert track[-1] == pytest.approx((float(skyfix.path_length_m(XIAN, to)), 0), abs=500)
        assert track[:, 1].max() == pytest.approx(apex_m, abs=1)


def test_the_command_lists_modes_and_draws_them(run_cli, tmp_path):
    status, text, _ = run_cli(
        *LINK, "--carrier-mhz", 7.23, "--f107", 150, "--json", "--out", tmp_path
    )
    link = json.loads(text)
    direct = trace_link(
        XIAN, BEIJING, time="2025-03-15T09:00", carrier_hz=7.23e6, ionosphere=Ionosphere(f107=150)
    )
    assert status == 0
    assert [mode["delay_s"] for mode in link["modes"]] == direct.delay_s[: direct.count].tolist()
    assert {"layer", "hops", "delay_s", "power_db", "doppler_hz", "elevation_deg"} <= link["modes"][
        0
    ].keys()
    assert link["measured"]["delay_spread_s"] > 0
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "rays.png",
        "report.html",
        "scattering.png",
    ]
    assert "2F2 O" in run_cli(*LINK, "--carrier-mhz", 7.23)[1]


def test_above_the_muf_is_an_answer(run_cli, tmp_path):
    status, text, _ = run_cli(*LINK, "--carrier-mhz", 29, "--out", tmp_path)
    muf = muf_hz(XIAN, BEIJING, time="2025-03-15T09:00")
    assert status == 0
    assert text.startswith(f"no mode; MUF {muf / 1e6:.1f} MHz")
    assert "no mode" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--from", "108.9,34.3", "latitude comes first"),
        ("--from", "34,3,108,9", "not LAT,LON"),
        ("--time", "noon", "ISO 8601"),
        ("--carrier-mhz", 7230, "in MHz"),
        ("--f107", 5, "f107=5"),
        ("--calibration", "none.json", "No such file"),
    ],
)
def test_a_bad_option_is_named(option, value, message, run_cli):
    status, text, error = run_cli(*LINK, "--carrier-mhz", 7, option, value)
    assert (status, text) == (2, "")
    assert message in error
