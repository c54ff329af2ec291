import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skyfix import InputError, Status, locate
from skyfix.studies import paper
from tests import signals, twins
from tests.networks import PAPER, in_ellipse
from tests.signals import RATE_HZ

POINT = (33.0, 110.0)


def heard(rng, network=PAPER, samples=15_360, hops=1):
    lags = twins.paths_m(network, POINT, hops=hops) / twins.LIGHT_M_S * RATE_HZ
    iq = signals.delayed(signals.band_noise(rng, samples), lags)
    return iq + 0.5 * signals.noise(rng, *iq.shape)


@pytest.mark.parametrize("samples", [2001, 15_360])
@pytest.mark.parametrize("estimator", ["first-arrival", "gcc-ml"])
def test_clean_signals_give_the_position(samples, estimator, rng):
    fixes = locate(heard(rng, samples=samples), PAPER, sample_rate_hz=RATE_HZ, estimator=estimator)
    assert fixes.ok.all()
    assert fixes.error_m(POINT) < 2500


def test_many_stations_and_ground_wave(rng):
    network = rng.uniform((25, 100), (40, 120), (24, 2))
    fixes = locate(
        heard(rng, network, hops=0), network, sample_rate_hz=RATE_HZ, solver="ground-wave"
    )
    assert fixes.error_m(POINT) < 300


@pytest.mark.parametrize("deaf", [0, 4])
def test_any_receiver_may_hear_nothing(deaf, rng):
    iq = heard(rng)
    iq[deaf] = signals.noise(rng, iq.shape[1])
    fixes = locate(iq, PAPER, sample_rate_hz=RATE_HZ)
    assert fixes.error_m(POINT) < 2500
    assert_array_equal(np.isnan(fixes.residuals_m[0]), np.arange(6) == deaf)


def test_three_scattered_receivers_of_twelve_are_enough(rng):
    network = np.vstack((PAPER, PAPER + 1))[[0, 2, 3, 4, 1, 6, 7, 8, 5, 9, 10, 11]]
    iq = signals.noise(rng, 12, 15_360)
    iq[::4] = heard(rng, network[::4], hops=0)
    assert locate(iq, network, sample_rate_hz=RATE_HZ, solver="ground-wave").error_m(POINT) < 1e3


def test_noise_alone_gives_no_position(rng):
    fixes = locate(signals.noise(rng, 5, 6, 9000), PAPER, sample_rate_hz=RATE_HZ)
    assert np.all(fixes.status == Status.TOO_FEW_DELAYS)


def test_the_paper_scenario_comes_near_its_floor_with_honest_ellipses():
    draw = {"seed": 78, "trials": np.arange(300)}
    points = paper.draw_transmitters(**draw)
    iq = paper.trials_at(points, np.full(300, 5.0), **draw).iq()
    fixes = locate(iq, PAPER, sample_rate_hz=RATE_HZ)
    assert np.nanmean(fixes.error_m(points)) < 10.5e3
    assert np.mean(np.isnan(fixes.lat_deg)) <= 0.005
    assert np.mean(in_ellipse(fixes, points)) > 0.9
    assert_array_equal(
        locate(iq[:9], PAPER, sample_rate_hz=RATE_HZ, workers=1).lat_deg, fixes.lat_deg[:9]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"iq": np.ones((5, 999))}, "but stations_deg has 6 stations"),
        ({"iq": np.ones(999)}, r"expected \(batch, station, time\)"),
        ({"iq": np.full((6, 999), np.nan)}, r"iq\[0, 0, 0\] is nan"),
        ({"iq": np.ones((6, 99))}, "too short"),
        ({"solver": "best"}, "solver='best' is unknown"),
        ({"estimator": "best"}, "estimator='best' is unknown"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        locate(**{"iq": np.ones((6, 999)), **arguments}, stations_deg=PAPER, sample_rate_hz=RATE_HZ)


def test_a_lone_segment_gives_what_it_does_in_a_batch_on_any_threads(rng):
    iq = np.array([heard(rng), heard(rng)])
    together = locate(iq, PAPER, sample_rate_hz=RATE_HZ)
    alone = [locate(iq[1], PAPER, sample_rate_hz=RATE_HZ, workers=each) for each in (1, 3)]
    assert_array_equal(alone[0].covariance_m2, alone[1].covariance_m2)
    assert alone[0].error_m((together.lat_deg[1], together.lon_deg[1])) < 1
