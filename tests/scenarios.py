"""Trials of the built-in scenarios at chosen SNRs."""

import dataclasses

import skyfix


def pairs(snr_db, count, seed):
    """`pair`'s signals (trial, 2, time), and the true delays."""
    scenario = dataclasses.replace(skyfix.load_scenario("pair"), snr_db=snr_db)
    iq, truth = skyfix.simulate(scenario, seed=seed, count=count)
    return iq, truth.tdoa_s[:, 0]
