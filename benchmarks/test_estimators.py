"""The delay estimators' errors and speed."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

import skyfix
from benchmarks.test_correlation import pairs
from tests import signals
from tests.signals import RATE_HZ

PAIR = skyfix.load_scenario("pair")
METHODS = ("lag-net", "first-arrival", "gcc-phat")


@pytest.mark.parametrize("scenario", ["pair", "iri"])
def test_accuracy(scenario, score):
    scores = skyfix.evaluate(
        scenario,
        METHODS,
        snr_db=(-10, 0, 20),
        count=10_000 if scenario == "pair" else 4000,
        seed=1001,
    )
    assert len(scores) == 12
    for each in scores:
        if np.isfinite(each.snr_db):
            name = f"{scenario}, {each.snr_db:g} dB, {each.estimator}"
            score(f"{name}: within 30 km, %", 100 * each.within_30_km)
            score(f"{name}: mean error, km", each.mae_km)
            if each.estimator == "lag-net":
                score(f"{name}: refused, %", 100 * each.refused)
                score(f"{name}: within 1.96 sigma, %", 100 * each.covered, "92 to 98")


def unseen_source(kind):
    """A minute of a modulation that skyfix cannot make, so that no training sample had it."""
    rng, samples = np.random.default_rng(1001), int(60 * RATE_HZ)
    if kind == "FM":
        voice = signal.lfilter(
            *signal.butter(4, (200, 1200), "bandpass", fs=RATE_HZ), rng.normal(size=samples)
        )
        iq = np.exp(2j * np.pi * np.cumsum(voice / voice.std()) * 700 / RATE_HZ)
    else:
        symbols = (2 * rng.integers(0, 4, (samples // 4, 2)) - 3) @ (1, 1j)
        iq = signal.resample_poly(symbols, 4, 1)
    return skyfix.Recorded(clip=skyfix.Clip.of(iq.astype(np.complex64), sample_rate_hz=RATE_HZ))


@pytest.mark.parametrize("kind", ["FM", "16-QAM"])
def test_a_source_left_out_of_training(kind, score):
    others = (
        skyfix.Interferer(offset_hz=(-2000, 2000), level_db=5.0),
        skyfix.Interferer(
            source=skyfix.Fsk(), offset_hz=(-2000, 2000), level_db=-3.0, doppler_spread_hz=0.5
        ),
    )
    scenario = replace(
        PAIR, source=unseen_source(kind), impairments=skyfix.Impairments(interferers=others)
    )
    for each in skyfix.evaluate(scenario, METHODS, snr_db=10, count=2000, seed=1001)[::2]:
        assert each.pairs == 2000
        score(
            f"{kind} with interference, {each.estimator}: within 30 km, %",
            100 * each.within_30_km,
            "at least 90" * (each.estimator == "lag-net"),
        )


@pytest.mark.parametrize("snr_db", [0, 10, 20, 30])
def test_one_steady_path(snr_db, score):
    rng = np.random.default_rng(1001)
    lags, source = rng.uniform(-30, 30, 1000), signals.band_noise(rng, 1000, 15_360)
    level = 10 ** (-snr_db / 20) * 2**0.5  # the band is half of the rate
    both = [
        iq + level * signals.noise(rng, *iq.shape) for iq in (source, signals.delayed(source, lags))
    ]
    errors_s = skyfix.estimate_tdoa(*both, sample_rate_hz=RATE_HZ).delay_s - lags / RATE_HZ
    assert np.isfinite(errors_s).all()
    bound_s = skyfix.delay_bound_s(snr_db, bandwidth_hz=RATE_HZ / 2, duration_s=1.5)
    score(
        f"One steady path, {snr_db} dB: RMSE over the bound",
        np.sqrt(np.mean(errors_s**2)) / bound_s,
        "at most 1.5",
    )


def test_speed(race, reported):
    work, (*both, _) = "lag-net, I/Q to delay, on every core", pairs(5.0, 1024)
    race(work, lambda: skyfix.estimate_tdoa(*both, sample_rate_hz=RATE_HZ), items=1024)
    reported(work, [1 / 1500], peer="a goal of 1,500 a second", target=1)


def test_every_mode(score):
    """`iri` with no reduction to two components, and with the model's own Doppler spreads."""
    iri = skyfix.load_scenario("iri")
    full = replace(iri, channel=replace(iri.channel, reduced=False, doppler_spread_hz=None))
    for each in skyfix.evaluate(full, snr_db=[10], count=2000, seed=1001):
        for name, value in each._asdict().items():
            if isinstance(value, float):
                score(f"Every mode, {each.estimator}: {name}", value)
    study = skyfix.Study(
        scenario=replace(full, snr_db=10.0),
        trials=1000,
        estimators=["lag-net", "true-delays", "gcc-phat"],
    )
    results = skyfix.run_study(study, seed=1001).squeeze()
    assert np.isfinite(results["overall_mean_km"]).all()
    for estimator in study.estimators:
        for name in ("mean_km", "median_km", "coverage", "failure_rate"):
            value = results[f"overall_{name}"].sel(estimator=estimator)
            score(f"Every mode, {estimator} and skywave: {name}", value)
