import shutil
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import PyIRI
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skyfix import InputError, Ionosphere

NOON = np.datetime64("2025-03-15T04:00")
XIAN = (34.3, 108.9)


def pyiri(day, hours, points, f107, ursi=0):
    f2, f1, e, *_ = PyIRI.edp_update.IRI_density_1day(
        2025,
        3,
        day,
        hours,
        points[:, 1],
        points[:, 0],
        np.array([300.0]),
        f107,
        PyIRI.coeff_dir,
        ursi,
    )
    return f2, f1, e


@pytest.mark.parametrize(
    ("day", "f107", "coefficients"), [(15, 70, "ccir"), (28, 190, "ccir"), (15, 120, "URSI")]
)
def test_the_background_is_pyiris_anywhere(day, f107, coefficients, rng):
    points, hours = rng.uniform((-90, -180), (90, 180), (300, 2)), np.array([0.3, 7.1, 12.0, 23.9])
    f2, f1, e = pyiri(day, hours, points, f107, coefficients == "URSI")
    times = np.datetime64(f"2025-03-{day}") + (hours * 3600).round().astype("m8[s]")
    ours = Ionosphere(f107=f107, coefficients=coefficients).layers(points, times[:, None])
    # The grid's interpolation, in RMS: see docs/performance.md.
    for found, expected, most in (
        (ours.critical_hz[..., 2] / 1e6, f2["fo"], 0.06),
        (ours.critical_hz[..., 0] / 1e6, e["fo"], 0.04),
        (ours.height_m[..., 2] / 1e3, f2["hm"], 1.0),
        (ours.height_m[..., 1] / 1e3, f1["hm"], 1.0),
        (ours.semi_thickness_m[..., 2] / 2.6e3, f2["B_bot"], 0.3),
    ):
        assert np.sqrt(np.mean((found - expected) ** 2)) < most


def test_the_f1_layer_is_there_by_day_only():
    layers = Ionosphere().layers(XIAN, [NOON, NOON + np.timedelta64(12, "h")])
    assert (layers.critical_hz[:, 1] > 0).tolist() == [True, False]


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # PyIRI leaves a bad file open
def test_a_folder_of_coefficients_takes_the_place_of_pyiris(tmp_path):
    folder = shutil.copytree(Path(PyIRI.coeff_dir, "CCIR"), tmp_path / "mine")
    shutil.copyfile(folder / "ccir16.asc", folder / "ccir13.asc")  # June's for March's
    mid_month = np.datetime64("2025-03-15T12:00")
    own = Ionosphere(coefficients=folder).layers(XIAN, mid_month).critical_hz[2]
    assert own == pytest.approx(
        Ionosphere().layers(XIAN, "2025-06-15T12:00").critical_hz[2], rel=1e-3
    )
    (folder / "ccir13.asc").write_text("nonsense\n")
    with pytest.raises(InputError, match=r"ccir13\.asc does not hold coefficients"):
        Ionosphere(coefficients=folder).layers(XIAN, mid_month)
    (folder / "ccir20.asc").unlink()
    with pytest.raises(InputError, match=r"lacks the coefficient file ccir20\.asc"):
        Ionosphere(coefficients=folder)


def departures(points, times, trials=4000, **settings):
    """foF2, foE, hmF2 and the F2 thickness over their medians, less one: (4, trial, ...)."""
    sky = Ionosphere(twilight=0, **settings)
    drawn = sky.layers(points, times, seed=78, trial=np.arange(trials)[:, None])
    median = sky.layers(points, times)
    ratios = [
        getattr(drawn, name)[..., i] / getattr(median, name)[..., i]
        for name, i in (
            ("critical_hz", 2),
            ("critical_hz", 0),
            ("height_m", 2),
            ("semi_thickness_m", 2),
        )
    ]
    return np.array(ratios) - 1


@pytest.mark.parametrize(("kp", "deviation"), [(2, 0.07), (0, 0.05)])
def test_the_random_term_has_its_deviation_and_independent_parts(kp, deviation):
    parts = departures(XIAN, NOON, kp=kp)[..., 0]
    assert_allclose(np.cov(parts) / deviation**2, np.eye(4), atol=0.07)  # 4,000 trials
    assert_allclose(parts.mean(axis=1), 0, atol=0.004)


def test_the_random_term_forgets_in_ten_minutes_and_over_its_distance():
    minutes, km = np.array([0, 1, 5, 10, 30]), np.array([0, 100, 500, 1000, 3000])
    in_time = departures(XIAN, NOON + minutes.astype("m8[m]"))[0]
    assert_allclose(np.corrcoef(in_time.T)[0], np.exp(-minutes / 10), atol=0.05)
    in_space = departures(np.column_stack((km / 111.2, 0 * km)), NOON)[0]
    assert_allclose(np.corrcoef(in_space.T)[0], np.exp(-0.5 * (km / 1000) ** 2), atol=0.04)


def test_the_weather_is_continuous_and_the_same_in_any_order():
    times = NOON + np.arange(-200, 200).astype("m8[s]")
    forward = Ionosphere().layers(XIAN, times, seed=1).critical_hz
    assert np.abs(np.diff(forward[:, 2]) / forward[0, 2]).max() < 0.003
    assert_array_equal(
        Ionosphere().layers(XIAN, times[::-1], seed=1, workers=1).critical_hz[::-1], forward
    )


def test_fof2_rises_after_dawn_and_dips_after_dusk():
    times = np.datetime64("2025-03-20") + np.arange(0, 1440, 5).astype("m8[m]")
    sky = Ionosphere(variation=0)
    share = (
        sky.layers((0, 0), times, seed=1).critical_hz[:, 2]
        / sky.layers((0, 0), times).critical_hz[:, 2]
        - 1
    )
    assert (share.argmax() / 12, share.argmin() / 12) == pytest.approx((7.5, 18.7), abs=0.15)
    assert (share.max(), share.min(), share[144]) == pytest.approx((0.05, -0.05, 0), abs=1e-3)


def test_a_travelling_disturbance_has_its_height_period_and_length():
    sky = Ionosphere(wave_height_m=15e3)

    def wave(points, seconds):
        times = NOON + np.array(seconds).astype("m8[s]")
        return (
            sky.layers(points, times).height_m[..., 2]
            - Ionosphere().layers(points, times).height_m[..., 2]
        )

    points = np.array([(0, 0), (0.1, 0), (0, 0.1)])
    phasors = wave(points, 0) + 1j * wave(points, 300)
    assert_allclose(np.abs(phasors), 15e3, rtol=1e-3)
    assert 2 * np.pi * 11.1 / np.linalg.norm(np.angle(phasors[1:] / phasors[0])) == pytest.approx(
        300, rel=0.01
    )


def test_times_may_be_written_in_any_usual_way():
    east = timezone(timedelta(hours=8))
    for time in (
        "2025-03-15T04:00Z",
        "2025-03-15 12:00+08:00",
        "20250315t0400z",
        datetime(2025, 3, 15, 12, tzinfo=east),
    ):
        assert_array_equal(
            Ionosphere().layers(XIAN, time).critical_hz, Ionosphere().layers(XIAN, NOON).critical_hz
        )


@pytest.mark.parametrize(
    ("settings", "time", "message"),
    [
        ({"f107": 20}, NOON, "f107=20 must be from 60 to 300"),
        ({"kp": [1, np.nan]}, NOON, "kp=nan"),
        ({"sporadic_e_hz": 5}, NOON, "sporadic_e_hz=5"),
        ({"coefficients": "cri"}, NOON, "not 'ccir', 'ursi' or a folder"),
        ({"calibration": "file.json"}, NOON, "read_calibration"),
        ({"f107": [70, 80]}, [NOON] * 3, "do not broadcast"),
        ({}, "15/03/2025", "ISO 8601"),
        ({}, 1742000000, "ISO 8601"),
        ({}, "1025-03-15", "1930 to 2069"),
    ],
)
def test_bad_input_is_named(settings, time, message):
    with pytest.raises(InputError, match=message):
        Ionosphere(**settings).layers(XIAN, time)
