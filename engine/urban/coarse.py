"""Each point's expected level and delay at each sensor: a quick test of where an emitter can be."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from skyfix.field.peaks import median_of
from skyfix.geodesy import LIGHT_M_S
from skyfix.kernels.arrays import Float32, Float64, Int64
from skyfix.urban.database import Database
from skyfix.urban.responses import Responses

__all__ = ["Coarse", "coarse_of", "path_shares"]

_FADING_DB, _DOUBT_DB, _SILENT_DB = 3.0, 10.0, -180.0
_LEAST_M, _PEAK_WIDTHS, _UNKNOWN_M = 3.0, 0.15, 1000.0
_TAILS = 4.0  # degrees of freedom of Student's t
_NEAR_M = 8.0  # how far a calibration emitter's level holds


def path_shares(strength: Float32) -> Float32:
    """Each path's share of its link's power, (world, ..., path), over the worlds that have any."""
    powers = np.square(strength, dtype=float)
    totals = powers.sum(axis=-1, keepdims=True)
    return (powers / (totals + 1e-300) / np.maximum(np.count_nonzero(totals, axis=0), 1)).astype(
        np.float32
    )


def _measured(responses: Responses) -> Float64:
    """(2, batch, sensor), with delays from the earliest, which keeps them small."""
    earliest_s = np.fmin.reduce(responses.peak_s, axis=1, keepdims=True)
    return np.array([responses.level_db, (responses.peak_s - earliest_s) * LIGHT_M_S])


class Coarse(NamedTuple):
    """Arrays are (2, sensor, point): the level in dB, and the strongest path's length in metres."""

    means: Float32
    sigmas: Float32

    def scores(self, responses: Responses) -> Float32:
        """One emitter's log likelihood (2, point), whatever its power and transmit time."""
        heard = np.isfinite(responses.peak_s[0])
        gaps = (
            _measured(responses)[:, 0, heard, np.newaxis].astype(np.float32) - self.means[:, heard]
        )
        sigmas = self.sigmas[:, heard]
        weights = 1 / (sigmas * sigmas)
        whole = weights.sum(axis=1, keepdims=True)
        gaps -= np.sum(weights * gaps, axis=1, keepdims=True) / whole
        costs = (_TAILS + 1) / 2 * np.log(1 + gaps * gaps * weights / _TAILS) + np.log(sigmas)
        return -costs.sum(axis=1) - 0.5 * np.log(whole[:, 0])

    def residuals(self, responses: Responses, nearest: Int64) -> Float64:
        """What emitters near these points give, less what is expected, about each one's median."""
        expected = self.means[..., nearest].swapaxes(1, 2)
        gaps = _measured(responses) - expected
        return gaps - median_of(gaps, 2)[..., np.newaxis]

    def refined(
        self, responses: Responses, grid_m: Float64, known_m: Float64, nearest: Int64
    ) -> "Coarse":
        """With the levels near those emitters drawn towards theirs."""
        gaps_db, means = self.residuals(responses, nearest)[0], self.means.copy()
        near = KDTree(grid_m).sparse_distance_matrix(
            KDTree(known_m), 3 * _NEAR_M, output_type="coo_matrix"
        )
        near.data = np.exp(-0.5 * (near.data / _NEAR_M) ** 2)
        pulls, weights = (
            near @ each for each in (np.nan_to_num(gaps_db), 1.0 * np.isfinite(gaps_db))
        )
        doubt = self.sigmas[0] ** 2 / _FADING_DB**2 - 0.75
        means[0] += doubt * pulls.T / (1 + doubt * np.maximum(weights.T, 1))
        return Coarse(means, self.sigmas)


def coarse_of(database: Database, bandwidth_hz: float) -> Coarse:
    """Their means and spreads over the database's worlds."""
    totals = np.square(database.strength, dtype=float).sum(axis=-1)
    levels_db = np.ma.log10(totals) * 10
    present = np.maximum(totals.any(axis=-1, keepdims=True).sum(axis=0), 1)  # not inside a building
    lost = 1 - levels_db.count(axis=0) / present
    level_variance = levels_db.var(axis=0).filled(0) + _DOUBT_DB**2 * lost + _FADING_DB**2

    shares = path_shares(database.strength)
    paths_m = np.nan_to_num(database.delay_s) * np.float32(LIGHT_M_S)
    mean_m = np.average(paths_m, axis=(0, -1), weights=shares**2 + 1e-30)
    variance_m2 = np.sum(shares * (paths_m - mean_m[..., np.newaxis]) ** 2, axis=(0, -1))
    variance_m2 += (
        _LEAST_M**2 + (_PEAK_WIDTHS * LIGHT_M_S / bandwidth_hz) ** 2 + _UNKNOWN_M**2 * (lost == 1)
    )
    tables = (
        [levels_db.mean(axis=0).filled(_SILENT_DB), mean_m],
        np.sqrt([level_variance, variance_m2]),
    )
    return Coarse(*(np.swapaxes(each, 1, 2).astype(np.float32, order="C") for each in tables))
