"""Recordings of a known transmitter: scores, receivers' biases, and a labelled corpus."""

from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from skyfix.checks import as_positions
from skyfix.errors import InputError
from skyfix.field.location import Location
from skyfix.field.peaks import median_of
from skyfix.field.scores import error_statistics
from skyfix.geodesy import LIGHT_M_S, path_length_m
from skyfix.io.corpora import create_arrays, seal
from skyfix.io.files import refuse_overwrite, require_space, staged
from skyfix.kernels.arrays import Float64
from skyfix.solvers import LinkMode
from skyfix.solvers.mirror_fit import HEIGHT_SIGMA_M, USUAL_HEIGHT_M, modelled
from skyfix.tdoa.features import axes_of, credible, features_of

__all__ = ["receiver_biases", "save_segments", "score_campaign"]

_LINK_SIGMA_M = 15e3
_TRUSTED_M = 100e3  # a label may differ by so much from the known geometry
_FURTHEST_M = 2000e3
_CHUNK_S = 1.5


def _excess_m(location: Location, truth_deg: Float64) -> tuple[Float64, Float64]:
    """Each receiver's path from the true place, and its arrival less that, about their median.

    Paths take the modes of the fix, off the mirror that fits best.
    """
    modes, arrivals = location.fixes.modes[0].astype(np.int64), location.arrivals
    if np.all(
        (modes == LinkMode.GROUND) | (modes == LinkMode.NONE) | (modes == LinkMode.OUTLIER)
    ) and np.any(modes == LinkMode.GROUND):
        modes = np.full(len(modes), LinkMode.GROUND)
    path_m, _, by_height, _ = (
        each[0]
        for each in modelled(
            truth_deg[np.newaxis], arrivals.stations_deg, modes, np.array(USUAL_HEIGHT_M)
        )
    )
    excess_m = arrivals.arrivals_m[0] - path_m
    sane = np.isfinite(excess_m) & (location.fixes.modes[0] != LinkMode.OUTLIER)
    lever = by_height[sane] - by_height[sane].mean()
    path_m = path_m + by_height * (lever @ excess_m[sane]) / (
        lever @ lever + (_LINK_SIGMA_M / HEIGHT_SIGMA_M) ** 2
    )
    excess_m = arrivals.arrivals_m[0] - path_m
    return path_m, excess_m - median_of(excess_m, 0)


def _as_truth(truth_deg: Any) -> Float64:
    if (truth := as_positions("truth_deg", truth_deg)).shape != (2,):
        raise InputError("truth_deg must be one latitude and longitude")
    return truth


def receiver_biases(location: Location, truth_deg: tuple[float, float]) -> dict[str, float]:
    """How much too late each receiver heard a known transmitter, for `biases_s`.

    On skywave this takes in that path's departure from a mirror, so it holds only near that place,
    time and frequency.
    """
    truth = _as_truth(truth_deg)
    if (away_m := location.fixes.error_m(truth)[0]) > _FURTHEST_M and not location.fixes.covers(
        truth
    ):
        raise InputError(
            f"the fix is {away_m / 1e3:,.0f} km from {truth[0]:g},{truth[1]:g}, too far for biases "
            "to explain; check that position's order and signs"
        )
    late_s = _excess_m(location, truth)[1] / LIGHT_M_S
    return {
        name: each
        for name, each in zip(location.names, late_s.tolist(), strict=True)
        if np.isfinite(each)
    }


def score_campaign(location: Location, truth_deg: tuple[float, float]) -> dict[str, Any]:
    """The fix's error, and the segments' errors as in the HF paper's Tables 5 and 6."""
    truth, segments, fixes = _as_truth(truth_deg), location.segments, location.fixes
    path_m, reference = _excess_m(location, truth)[0], segments.pairs[0, 0]
    own = segments.pairs[:, 0] == reference
    errors_km = (
        np.abs(
            segments.delays.delay_s[:, own] * LIGHT_M_S
            - path_m[segments.pairs[own, 1]]
            + path_m[reference]
        )
        / 1e3
    )
    means_km = np.ma.masked_invalid(errors_km).mean(axis=0).filled(np.nan).tolist()
    return {
        "lat_deg": truth[0],
        "lon_deg": truth[1],
        "error_km": float(path_length_m((fixes.lat_deg[0], fixes.lon_deg[0]), truth)) / 1e3,
        "in_ellipse": bool(fixes.covers(truth)[0]),
        "reference": location.names[reference],
        "delay_error_km": {
            location.names[index]: each
            for index, each in zip(segments.pairs[own, 1], means_km, strict=True)
        },
        "segments": error_statistics(segments.fixes.error_m(truth) / 1e3),
    }


def save_segments(
    location: Location, truth_deg: tuple[float, float], path: str | PathLike[str]
) -> int:
    """Write each pair's signals, 1.5 s at a time, as a corpus to fine-tune on. Return its size.

    A label is the delay that ten minutes of segments agree on, and is kept only if it is within
    100 km of the known geometry. The last two tenths of the time are for validation and test.
    """
    segments, aligned, path = location.segments, location.aligned, Path(path)
    refuse_overwrite(path, remedy="choose another name")
    trusted = np.abs(_excess_m(location, _as_truth(truth_deg))[1]) < _TRUSTED_M
    pairs = segments.pairs[trusted[segments.pairs].all(axis=1)]
    rows = [location.names.index(each.station) for each in aligned.recordings]
    length_s = min(_CHUNK_S, segments.length_s)
    each_segment = max(int(segments.length_s / _CHUNK_S + 1e-6), 1)
    starts_s = (segments.starts_s[:, np.newaxis] + length_s * np.arange(each_segment)).ravel()
    if not len(pairs) or len(starts_s) < 3:
        raise InputError(
            "a corpus needs three pieces of 1.5 s, "
            "and two receivers whose delay fits the true position"
        )
    splits = np.searchsorted(
        (min(0.8 * len(starts_s), len(starts_s) - 2), min(0.9 * len(starts_s), len(starts_s) - 1)),
        np.arange(len(starts_s)),
        side="right",
    )
    labels_s = np.diff(segments.pooled_s[:, pairs])[segments.window.repeat(each_segment), :, 0]

    def samples(index: int) -> dict[str, Any]:
        batch = features_of(
            aligned.read(starts_s[index], length_s)[np.searchsorted(rows, pairs)],
            aligned.rate_hz,
            None,
        )
        return batch | {
            "tdoa_s": labels_s[index],
            "snr_db": credible(batch["csi"][:, 0]),
            "split": np.full(len(pairs), splits[index], np.int8),
            "station": pairs,
        }

    example, count = samples(0), len(starts_s) * len(pairs)
    require_space(path.parent, len(starts_s) * sum(each.nbytes for each in example.values()))
    about = {
        "sample_rate_hz": aligned.rate_hz,
        "recordings": [each.path.name for each in aligned.recordings],
        "transmitter_deg": list(map(float, truth_deg)),
    }
    settings = {
        "scenario": about,
        "count": count,
        "iq": True,
        "generator": 0,
        "skyfix": version("skyfix"),
    }
    with staged(path.parent) as scratch:
        create_arrays(
            scratch / path.name,
            example,
            dict.fromkeys(example, len(pairs)),
            axes_of(example, aligned.rate_hz),
            settings,
        )
        arrays = {name: zarr.open_array(scratch / path.name / name, mode="r+") for name in example}
        for index in range(len(starts_s)):
            for name, values in samples(index).items():
                arrays[name][index * len(pairs) : (index + 1) * len(pairs)] = values
        seal(scratch / path.name)
    return count
