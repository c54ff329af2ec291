"""Segments taken together. Their noise averages out, but the ionosphere's errors do not."""

import numpy as np

from skyfix.field.peaks import median_of
from skyfix.geodesy import FlatMap, from_unit, path_length_m, to_unit
from skyfix.kernels.arrays import Float64
from skyfix.solvers import Fixes
from skyfix.tdoa.delays import Delays

__all__ = ["pooled_delays", "pooled_fix"]

_SAME_PATH_S = 60e-6
_MOST_GAIN = 10  # segments: errors from near echoes, like biases, are shared


def pooled_delays(delays: Delays) -> Delays:
    """One row from (segment, pair): the peaks that most segments agree on."""
    peaks, heard = delays.peaks(), np.isfinite(delays.delay_s)
    learned = np.isfinite(delays.probability).any(axis=0, keepdims=True).T
    peaks[..., 0, 1] = np.where(np.isfinite(delays.probability), delays.probability, heard)
    sigma_s = np.where(np.isfinite(delays.peak_sigma_s), delays.peak_sigma_s, delays.sigma_s)
    found = np.full((delays.delay_s.shape[1], peaks.shape[2], 3), np.nan)
    for pair in np.flatnonzero(heard.any(axis=0)):
        own = peaks[heard[:, pair], pair]
        sigmas_s = sigma_s[heard[:, pair], pair].repeat(own.shape[1])
        at_s, chances = np.nan_to_num(own.reshape(-1, 2)).T
        near = np.abs(at_s - at_s[:, np.newaxis]) < _SAME_PATH_S + 2 * np.minimum(
            np.hypot(sigmas_s, sigmas_s[:, np.newaxis]), 4 * np.median(sigmas_s)
        )
        for rank in range(own.shape[1]):
            members = chances * near[np.argmax(near @ chances * (chances > 0))]
            if not members.sum() > 0:
                break
            weights = members / sigmas_s**2
            mean_s, count = np.average(at_s, weights=weights), min(members.sum(), _MOST_GAIN)
            variance = max(
                np.average((at_s - mean_s) ** 2, weights=weights), members.sum() / weights.sum()
            )
            found[pair, rank] = mean_s, members.sum() / len(own), np.sqrt(variance / max(count, 1))
            chances = chances - members
    delay_s, share, peak_s = np.moveaxis(found, -1, 0)[:, np.newaxis]
    # A peak that under half of the segments saw may well be the wrong one.
    doubt_s = np.where(
        share[..., 0] < 0.5, np.nan_to_num(np.abs(delay_s[..., 1] - delay_s[..., 0])) / 2, 0
    )
    chances = np.where(learned, share, np.nan)
    echo_s = median_of(np.where(delays.echo_s > 0, delays.echo_s, np.nan), 0)
    agreeing = np.sum(np.abs(delays.echo_s - echo_s) < _SAME_PATH_S, axis=0)
    silent = np.where(
        2 * np.sum(delays.echo_s == 0, axis=0) > heard.sum(axis=0)[:, np.newaxis], 0.0, np.nan
    )
    echo_s = np.where(3 * agreeing >= heard.sum(axis=0)[:, np.newaxis], echo_s, silent)[np.newaxis]
    return Delays(
        delay_s[..., 0],
        np.hypot(peak_s[..., 0], doubt_s),
        chances[..., 0],
        peak_s[..., 0],
        delay_s[..., 1:],
        chances[..., 1:],
        echo_s,
    )


def _places_deg(fixes: Fixes) -> Float64:
    return np.column_stack((fixes.lat_deg, fixes.lon_deg))


def pooled_fix(fixes: Fixes) -> tuple[int, Fixes]:
    """The most central of several windows' fixes; and it moved to the mean of those that agree.

    Its ellipse is their average one, since the model may be wrong in the same way for hours.
    """
    rows = np.flatnonzero(fixes.status == fixes.status.min())
    if len(rows) == 1 or np.isnan(fixes.lat_deg[rows[0]]):
        return int(rows[0]), fixes.rows(rows[:1])
    places_deg = _places_deg(fixes)[rows]
    central = int(rows[np.argmin(path_length_m(places_deg, places_deg[:, np.newaxis]).sum(axis=0))])
    flat, out = FlatMap(to_unit(_places_deg(fixes)[central])), fixes.rows([central])
    places_m = flat.project(to_unit(places_deg))
    agreeing = fixes.rows(rows).holds(*places_m.T / 2)
    precisions = np.linalg.inv(fixes.covariance_m2[rows[agreeing]])
    out.covariance_m2[0] = np.linalg.inv(precisions.mean(axis=0))
    mean_m = out.covariance_m2[0] @ np.mean(precisions @ places_m[agreeing, :, np.newaxis], axis=0)
    out.lat_deg[:], out.lon_deg[:] = from_unit(flat.unproject(mean_m.T))
    return central, out
