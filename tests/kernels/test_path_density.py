"""The refinement's tables and likelihood, and the choice among peaks, against plain NumPy."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skyfix.kernels.path_density import BINS, RANGES, grid_likelihood, tabulate
from skyfix.kernels.rivals import choose_peaks

pytestmark = pytest.mark.interpreted

RANGES_M, BIN_M, FLOOR = np.linspace(800e3, 1200e3, RANGES), 5e3, 1e-4


def table(rng):
    range_m = rng.uniform(800e3, 1200e3, 9)
    samples = np.column_stack((range_m, range_m + rng.uniform(1e5, 3e5, 9), *rng.random((3, 9))))
    return samples, tabulate(RANGES_M, samples, 1e5, 1e4, BIN_M, FLOOR)


def test_a_table_is_a_weighted_sum_of_gaussians(rng):
    samples, ours = table(rng)
    range_m, path_m, slope, prior, likelihood = samples.T
    away_m = RANGES_M[:, None] - range_m
    weights = prior * (np.exp(-0.5 * (away_m / 1e5) ** 2) + 1e-3)
    excess_m = path_m + slope * away_m - RANGES_M[:, None]
    bumps = stats.norm.pdf(
        np.arange(BINS)[:, None, None] - 16,
        excess_m / BIN_M,
        np.hypot(1e4, 0.035 * excess_m) / BIN_M,
    )
    twin = FLOOR + np.sum(bumps * weights * likelihood, axis=-1) / weights.sum(axis=1)
    assert_allclose(ours.reshape(RANGES, 3, BINS)[:, 1], twin.T, atol=3e-5)  # cut at 4 sigma


def test_the_likelihood_sums_the_links_product_over_the_emission_time(rng):
    tables = np.array([table(rng)[1] for _ in range(5)])
    places, lateness = rng.uniform(0, RANGES - 1, (4, 5)), rng.integers(0, 30, (4, 5))
    logs, wild = np.empty(4), np.empty((4, 5))
    grid_likelihood(tables, places, lateness * 1.0, np.full(5, FLOOR), logs, wild)
    for cell, shifts in enumerate(
        lateness - np.median(lateness, axis=1, keepdims=True).astype(int)
    ):
        shares = np.maximum(1 - np.abs(places[cell, :, None] - np.arange(RANGES)), 0)
        rows = np.einsum("lr,lrb->lb", shares, tables.reshape(5, RANGES, -1))
        terms = np.take_along_axis(rows, BINS + shifts[:, None] + np.arange(BINS), axis=1)
        product = terms.prod(axis=0)
        assert logs[cell] == pytest.approx(np.log(product.sum()), abs=1e-4)
        assert_allclose(wild[cell], FLOOR * (product / terms).sum(axis=1) / product.sum(), 1e-3)


def test_runner_up_peaks_are_chosen_where_they_close(rng):
    pairs, arrivals = np.array(list(itertools.combinations(range(6), 2))), rng.uniform(0, 50, 6)
    true = np.diff(arrivals[pairs])
    peaks = np.stack((true + np.array([0, 7]), np.tile([0.8, 0.2], (15, 1))), axis=-1)
    peaks[[1, 6, 13], :, 0] = true[[1, 6, 13]] + np.array([[9, 0], [-4, 0], [6, 0]])
    found = np.empty((1, 6, 3))
    choose_peaks(pairs, peaks[None], np.full((1, 15), 0.3), found)
    assert_allclose(np.diff(found[0, :, 0][pairs]), true, atol=1e-9)
    assert np.all(found[0, :, 2] < 0)
