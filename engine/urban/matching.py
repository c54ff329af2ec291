"""The default regressor: the posterior over the grid, given each sensor's band-limited response.

A point's rays, pooled over the database's worlds, give each sensor a covariance over frequency.
So rays need not be resolved, and those that the map's errors can remove count for less.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from skyfix.geodesy import LIGHT_M_S
from skyfix.kernels.arrays import Complex64, Float32, Float64, Int64
from skyfix.kernels.matching import MOST_LINES, TIMES, match_points
from skyfix.parallel import gather_chunks
from skyfix.urban.coarse import Coarse, path_shares
from skyfix.urban.database import Database
from skyfix.urban.responses import BINS, Responses

__all__ = ["Covariances", "Estimates", "Shortlists", "covariances_of", "shortlists"]

_WINDOW_S = 1.5e-6  # the least span of delays that lines tell apart
_FLOOR = 5e-3  # of a response's power: noise, and all that the model lacks
_BLURS = (0.5, 1.5)  # in steps of the grid, for what lies between its points and the halo's
_LOOKS = 4.0  # a response counts as so many independent lines
_SHORTLIST = 3072
_WAVES = np.exp(2j * np.pi * np.outer(np.arange(MOST_LINES), np.arange(TIMES)) / TIMES)
_WAVES = np.stack((_WAVES.real, _WAVES.imag), axis=1).astype(np.float32).ravel()


@dataclass(frozen=True)
class Covariances:
    """By point and sensor: the inverse's first column, scaled, and the log determinant."""

    columns: Complex64
    log_dets: Float32


def _levinson(first_columns: NDArray[np.complex128]) -> Covariances:
    column = np.ones_like(first_columns[..., :1])
    error = first_columns[..., :1].real
    log_det = np.log(error)
    for m in range(1, first_columns.shape[-1]):
        step = np.sum(first_columns[..., m:0:-1] * column, axis=-1, keepdims=True) / error
        column = np.concatenate((column, 0 * step), axis=-1)
        column -= step * column[..., ::-1].conj()
        error = error * (1 - np.abs(step) ** 2)
        log_det += np.log(error)
    return Covariances(
        (column / np.sqrt(error)).astype(np.complex64), log_det[..., 0].astype(np.float32)
    )


def _transform(
    shares: Float32, delay_s: Float32, apart_hz: float, lines: int
) -> NDArray[np.complex128]:
    """Of paths (world, point, sensor, path), at even steps of frequency."""
    waves, times_s = (
        np.moveaxis(each, 0, -1).reshape(*shares.shape[1:3], -1) for each in (shares, delay_s)
    )
    step = np.exp(-2j * np.pi * apart_hz * np.nan_to_num(times_s)).astype(np.complex64)
    out, waves = np.empty((*step.shape[:2], lines), complex), waves.astype(np.complex64)
    for line in range(lines):
        out[..., line] = waves.sum(axis=-1)
        waves *= step
    return out


def covariances_of(database: Database, bandwidth_hz: float, workers: int | None) -> Covariances:
    lines = int(np.clip(2 ** math.ceil(math.log2(_WINDOW_S * bandwidth_hz)), 8, MOST_LINES))
    errors, apart_hz = database.site.errors, bandwidth_hz / lines
    turns, diffuse = 2 * np.pi * apart_hz * np.arange(lines), 10 ** (errors.diffuse_db / 10)
    in_halo = np.arange(len(database.points_m)).reshape(-1, 1, 1) >= database.grid_size
    blurs_m = database.site.step_m * np.where(in_halo, *_BLURS[::-1])

    def work(rows: slice) -> Covariances:
        shares, delay_s = path_shares(database.strength[:, rows]), database.delay_s[:, rows]
        firsts = shares.sum(axis=-1, keepdims=True), np.fmin.reduce(delay_s, axis=-1, keepdims=True)
        out = _transform(shares, delay_s, apart_hz, lines)
        out += diffuse * _transform(*firsts, apart_hz, lines) / (1 + 1j * turns * errors.diffuse_s)
        out *= np.exp(-0.5 * (turns * blurs_m[rows] / LIGHT_M_S) ** 2) / (1 + diffuse)
        out[..., 0] = 1 + _FLOOR
        return _levinson(out)

    return gather_chunks(work, len(database.points_m), chunk=512, workers=workers)


def _shape_scores(
    covariances: Covariances, responses: Responses, bandwidth_hz: float, chosen: Int64
) -> Float64:
    """One emitter's, at some points. Interleaved subsets of the bins are its snapshots."""
    heard = np.flatnonzero(np.isfinite(responses.peak_s[0]))
    (_, sensors, lines) = covariances.columns.shape
    lags = (responses.peak_s[0, heard] - responses.peak_s[0, heard].min()) * bandwidth_hz
    spectra = responses.spectra[0, heard] * np.exp(
        -2j * np.pi * np.outer(lags, np.arange(BINS) / BINS)
    )
    spectra = (spectra / 10 ** (responses.level_db[0, heard, np.newaxis] / 20)).reshape(
        len(heard), lines, -1
    )
    products = spectra.conj() @ spectra.mT / spectra.shape[2] + _FLOOR * np.eye(lines)
    line, distance = np.ogrid[:lines, :lines]
    diagonals = products[:, np.minimum(line + distance, lines - 1), line] * (
        line + distance < lines
    )
    sums = diagonals[:, ::-1].cumsum(axis=1)[:, ::-1]
    table = np.zeros((sensors, lines, 2, MOST_LINES), np.float32)
    table[heard, :, 0, :lines], table[heard, :, 1, :lines] = sums.real, sums.imag
    out = np.empty(len(chosen))
    match_points(covariances.columns, chosen, heard, table.ravel(), _WAVES, _LOOKS, out)
    # Set against the response's own covariance, a plain response scores no higher than a rich one.
    own = _levinson(sums[:, 0] / lines).log_dets
    return out - _LOOKS / lines * (covariances.log_dets[chosen][:, heard] - own).sum(axis=1)


@dataclass(frozen=True)
class Estimates:
    """Positions (batch, 3), their spread in plan, their match, and the log odds of the halo."""

    position_m: Float64
    covariance_m2: Float64
    match: Float64
    outside: Float64


@dataclass(frozen=True)
class Shortlists:
    """Each emitter's likeliest points, scored (batch, 3, point) by level, delay and shape."""

    points_m: Float32
    scores: Float32
    in_halo: NDArray[np.bool_]

    def best_weights(self, true_m: Float64, step_m: float) -> Float64:
        """The scores' weights that put the most probability near known emitters."""
        gaps = np.linalg.norm(self.points_m[..., :2] - true_m[:, np.newaxis, :2], axis=-1) / step_m
        listed = gaps.min(axis=1) < 2
        scores, near = self.scores[listed], -0.7 * gaps[listed] ** 2
        scores = scores - scores.mean(axis=-1, keepdims=True)

        def loss(weights: Float64) -> tuple[float, Float64]:
            logs = weights.astype(np.float32) @ scores
            pulls = special.softmax(logs, axis=1) - special.softmax(logs + near, axis=1)
            misses = special.logsumexp(logs, axis=1) - special.logsumexp(logs + near, axis=1)
            return misses.mean(), np.einsum("bc,bkc->k", pulls, scores) / len(scores)

        options: dict[str, Any] = {"bounds": [(0.05, 3)] * 3, "options": {"maxiter": 10}}
        return optimize.minimize(loss, (0.8, 0.2, 1.0), jac=True, **options).x

    def posteriors(self, weights: Float64, step_m: float) -> Estimates:
        """The position is the spatial median, which a rival far away hardly moves."""
        every = weights @ self.scores
        logs, beyond = np.where(self.in_halo, -1e4, every), np.where(self.in_halo, every, -1e4)
        evidence = special.logsumexp(logs, axis=1)
        chances = pulls = special.softmax(logs, axis=1)
        for _ in range(10):
            position_m = (pulls[:, np.newaxis] @ self.points_m)[:, 0] / pulls.sum(
                axis=1, keepdims=True
            )
            away_m = self.points_m - position_m[:, np.newaxis].astype(np.float32)
            pulls = chances / (np.sqrt(np.einsum("bcx,bcx->bc", away_m, away_m)) + 0.7 * step_m)
        spread_m2 = (away_m[..., :2] * chances[..., np.newaxis]).mT @ away_m[..., :2]
        return Estimates(
            position_m,
            spread_m2 + step_m**2 / 6 * np.eye(2),
            evidence,
            special.logsumexp(beyond, axis=1) - evidence,
        )


def shortlists(
    coarse: Coarse,
    covariances: Covariances,
    points_m: Float64,
    grid_size: int,
    responses: Responses,
    bandwidth_hz: float,
) -> Shortlists:
    """For emitters that two or more sensors heard."""
    count, size = len(responses.peak_s), min(_SHORTLIST, len(points_m))
    out = Shortlists(
        np.empty((count, size, 3), np.float32),
        np.empty((count, 3, size), np.float32),
        np.empty((count, size), bool),
    )
    for row in range(count):
        own = responses.rows([row])
        scores = coarse.scores(own)
        chosen = np.sort(np.argpartition(scores.sum(axis=0), -size)[-size:])
        out.points_m[row], out.scores[row, :2] = points_m[chosen], scores[:, chosen]
        out.in_halo[row] = chosen >= grid_size
        out.scores[row, 2] = _shape_scores(covariances, own, bandwidth_hz, chosen)
    return out
