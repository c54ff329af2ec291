"""The ways in which a link's first usable signal can arrive, and how likely each is."""

import math
from enum import IntEnum

from skyfix.kernels.arrays import Float64, Records
from skyfix.kernels.earth import hop_path
from skyfix.kernels.jit import inline, kernel

__all__ = [
    "E_BOOST",
    "E_DAY_COST",
    "E_HEIGHT_M",
    "MODES",
    "OUTLIER",
    "OUTLIER_COST",
    "WILD_COST",
    "E",
    "LinkMode",
    "mode_costs",
    "mode_odds",
    "mode_path",
    "set_mode",
]


class LinkMode(IntEnum):
    """What a fix made of a station's link."""

    NONE = -1  # no delay, no fix, or a method that has no modes
    GROUND = 0
    F1 = 1  # one hop off the F region
    F2 = 2  # two hops
    F3 = 3
    E = 4
    OUTLIER = 5

    @property
    def label(self) -> str:
        """The name as reports and JSON spell it: 2F is two hops off the F region."""
        return ("ground", "1F", "2F", "3F", "1E", "outlier", "none")[self]


MODES = OUTLIER = LinkMode.OUTLIER.value
E = LinkMode.E.value
E_HEIGHT_M = 110e3

E_BOOST, E_DAY_COST = 500.0, 2 * math.log(4)
"""Modes are not independent. A fifth of the time, by day or under sporadic E, the E layer carries
most links that it can reach, and its odds are this many times higher."""

_HOPS = (0, 1, 2, 3, 1, 1)
_LAYER_M = (0.0, 0.0, 0.0, 0.0, E_HEIGHT_M, 0.0)
# A mode fades out between two ranges: as the ground wave dies, or a hop nears the horizon.
_FADE_FROM_M = (50e3, 3400e3, 6800e3, 10_200e3, 2000e3)
_FADE_TO_M = (300e3, 4400e3, 8800e3, 13_200e3, 2400e3)

WILD_COST = 2 * math.log(2000e3 / math.sqrt(2 * math.pi))
"""Minus twice the log density of a delay that is wrong by up to 1,000 km, less log 2 pi."""
OUTLIER_COST = WILD_COST - 2 * math.log(0.02)


@inline
def set_mode(link: Records, mode: int) -> None:
    link["hops"], link["layer"] = _HOPS[mode], _LAYER_M[mode]
    link["trust"] = 1e-12 if mode == OUTLIER else 1.0


@inline
def mode_path(mode: int, range_m: float, height_m: float) -> tuple[float, float, float]:
    """As `hop_path`, given the F region's height."""
    return hop_path(range_m, _HOPS[mode], _LAYER_M[mode] or height_m)


@inline
def mode_odds(range_m: float, weights: Float64, e_boost: float, out: Float64) -> float:
    """Write each mode's odds at a range, given their weights near by. Gives the sum."""
    total = 1e-300
    for mode in range(MODES):
        share = (_FADE_TO_M[mode] - range_m) * (1 / (_FADE_TO_M[mode] - _FADE_FROM_M[mode]))
        out[mode] = weights[mode] * min(max(share, 0.0), 1.0) ** 2 * (e_boost if mode == E else 1)
        total += out[mode]
    return total


@kernel
def mode_costs(range_m: float, weights: Float64, e_boost: float, out: Float64) -> None:
    """Minus twice the log probability of each mode."""
    total = mode_odds(range_m, weights, e_boost, out)
    for mode in range(MODES):
        out[mode] = -2 * math.log(out[mode] / total) if out[mode] else math.inf
