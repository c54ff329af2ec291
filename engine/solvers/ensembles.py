"""Samples of what each link's first arrival and echo could be, about a place."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from skyfix.channel.skypath import two_components
from skyfix.draws import Stream, uniform, within
from skyfix.geodesy import LIGHT_M_S, mirror_paths, path_length_m
from skyfix.ionosphere import Ionosphere, trace_link
from skyfix.ionosphere.iri import FLUXES
from skyfix.ionosphere.model import DEFAULT_F107
from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.earth import MEAN_RADIUS_M
from skyfix.kernels.link_modes import LinkMode
from skyfix.kernels.sky_modes import KINDS
from skyfix.solvers.arrivals import Hints

__all__ = ["SHORTEST_ECHO_M", "Ensemble", "members", "mirror_ensemble", "ray_ensemble"]

SHORTEST_ECHO_M = 75e3
"""A nearer echo is not resolved by an HF channel's few kilohertz."""

_SEED = 2**63 - 1  # the solver's own draws, which share nothing with a simulation's
_FAINTEST_ECHO_DB = -15.0
# What no forecast knows: the flux, as a deviation of its log if it is told and if not; sporadic E;
# and travelling disturbances.
_FLUX_DOUBT, _FLUX_UNKNOWN = 0.12, 0.35
_SPORADIC_CHANCE, _SPORADIC_HZ, _WAVE_M = 0.12, (3e6, 8e6), 8e3
_LONGEST_HOP_M = 3400e3


class Ensemble(NamedTuple):
    """Arrays (member, link). The path is NaN where there is no mode, and the echo 0 for none."""

    range_m: Float64
    path_m: Float64
    slope: Float64  # of the path in the range
    echo_m: Float64
    weight: Float64
    mode: Int64

    @staticmethod
    def joined(parts: Iterable["Ensemble"]) -> "Ensemble":
        return Ensemble._make(map(np.concatenate, zip(*parts, strict=True)))


def members(first: int, count: int) -> Float64:
    """Uniform draws (member, 6), the same in every call."""
    return uniform(_SEED, np.arange(first, first + count), Stream.GEOMETRY, 6)


def ray_ensemble(points_deg: Float64, stations_deg: Float64, hints: Hints, first: int) -> Ensemble:
    """A member for each point, each traced through another draw of the ionosphere of one row."""
    _, _, flux, sporadic, critical, _ = members(first, len(points_deg)).T[..., np.newaxis]
    told = hints.f107[0]
    usual, doubt = (told, _FLUX_DOUBT) if np.isfinite(told) else (DEFAULT_F107, _FLUX_UNKNOWN)
    sky = (hints.ionosphere or Ionosphere()).driven(
        f107=np.clip(usual * np.exp(doubt * ndtri(flux)), FLUXES[0], FLUXES[-1]),
        sporadic_e_hz=(sporadic < _SPORADIC_CHANCE) * within(_SPORADIC_HZ, critical),
        wave_height_m=np.float64(_WAVE_M),
    )
    ends_deg = (points_deg[:, np.newaxis], stations_deg)
    trials = first + np.arange(len(points_deg))[:, np.newaxis]
    where = {
        "time": hints.times[0],
        "carrier_hz": hints.carriers_hz[0],
        "seed": _SEED,
        "trial": trials,
    }
    modes = two_components(
        trace_link(*ends_deg, ionosphere=sky, max_modes=12, within_db=25, workers=1, **where)
    )
    path_m, later_m = np.moveaxis(modes.delay_s * LIGHT_M_S, -1, 0)
    audible = (later_m - path_m > SHORTEST_ECHO_M) & (
        modes.power_db[..., 1] > modes.power_db[..., 0] + _FAINTEST_ECHO_DB
    )
    layer, hops = modes.code[..., 0] % KINDS // 4, modes.hops[..., 0]
    # Every link was heard, which speaks against a member in which some are not.
    weight = np.isfinite(path_m) * np.exp(-1.5 * np.sum(np.isnan(path_m), axis=1, keepdims=True))
    mode = np.where(layer % 3 == 0, LinkMode.E, np.minimum(hops, LinkMode.F3))
    slope = np.cos(np.radians(modes.elevation_deg[..., 0]))
    return Ensemble(
        path_length_m(*ends_deg),
        path_m,
        slope,
        np.where(audible, later_m - path_m, 0),
        weight,
        mode,
    )


def mirror_ensemble(
    points_deg: Float64, stations_deg: Float64, height_m: float, scatter_m: float
) -> Ensemble:
    """Each link takes the fewest hops off a mirror, or seldom one more, and its echo another."""
    range_m, count = path_length_m(points_deg[:, np.newaxis], stations_deg), len(points_deg)
    ranks = (np.arange(count) * 0.618034 + 0.3) % 1
    heights_m = np.maximum(
        height_m + scatter_m * ndtri(ranks.clip(0.005, 0.995)), 0.01 * MEAN_RADIUS_M
    )[:, np.newaxis]
    further = np.arange(count)[:, np.newaxis] % 3 == 0
    hops = np.ceil(range_m / _LONGEST_HOP_M).clip(1).astype(np.int64) + further
    path_m, slope, _ = mirror_paths(range_m, hops, heights_m)
    echo_m = mirror_paths(range_m, hops + 1, heights_m)[0] - path_m
    return Ensemble(
        range_m,
        path_m,
        slope,
        echo_m,
        np.where(further, 0.12, 1.0) + 0 * range_m,
        np.minimum(hops, LinkMode.F3),
    )
