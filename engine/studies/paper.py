"""The `paper` scenario's network, and its trials at chosen points."""

import numpy as np

from skyfix.kernels.arrays import Float64, Int64
from skyfix.studies.scenario_files import load_scenario
from skyfix.studies.trials import Trials, draw_setting, draw_trials

__all__ = [
    "NAMES",
    "SCENARIO",
    "STATIONS_DEG",
    "draw_transmitters",
    "first_arrivals_s",
    "trials_at",
]

SCENARIO = load_scenario("paper")
NAMES, STATIONS_DEG = SCENARIO.names, SCENARIO.stations_deg


def draw_transmitters(*, seed: int, trials: Int64) -> Float64:
    """Positions (trial, 2) inside the network."""
    return draw_setting(SCENARIO, seed, trials).transmitters_deg


def trials_at(transmitters_deg: Float64, snr_db: Float64, *, seed: int, trials: Int64) -> Trials:
    """Trials with these transmitters and SNRs."""
    return draw_trials(
        SCENARIO, draw_setting(SCENARIO, seed, trials, None, transmitters_deg), snr_db
    )


def first_arrivals_s(transmitters_deg: Float64, *, seed: int, trials: Int64) -> Float64:
    """Each link's one-hop travel time, (trial, station)."""
    return trials_at(
        transmitters_deg, np.zeros(len(trials)), seed=seed, trials=trials
    ).routes.arrival_s
