"""The ordinary and extraordinary waves, as waves in a plasma without a field, and their loss."""

import math

from skyfix.kernels.earth import MEAN_RADIUS_M
from skyfix.kernels.jit import inline

__all__ = ["EXTRAORDINARY", "ORDINARY", "absorption_db", "equivalent_plasma", "obliquity"]

ORDINARY, EXTRAORDINARY = range(2)

_ABSORBING_RADIUS_M = MEAN_RADIUS_M + 100e3


@inline
def equivalent_plasma(wave: int, fall: float, y2: float, along2: float) -> tuple[float, float]:
    """The factor k for which n^2 = 1 - k X equals Appleton and Hartree's where 1 - n^2 is `fall`.

    `y2` is Y^2, and `along2` the part of it along the wave normal. The second result is
    -(f / 2k) dk/df: the group path gains that share of its excess over the phase path.
    """
    # With d = 1 / k - 1, their formula is a cubic in d. The X wave has its smallest root, and the
    # O wave the middle one.
    clear, across2 = 1 - fall, y2 - along2
    low, high = -math.sqrt(y2), -math.sqrt(along2)
    if wave == ORDINARY:
        low, high = 0.0, min(-high, clear / fall)
    d, slope = low if wave == EXTRAORDINARY else high, 1.0
    for _ in range(30):
        rest = clear - fall * d
        value = rest * (d * d - along2) + d * across2
        slope = 2 * d * rest - fall * (d * d - along2) + across2
        if (value > 0.0) == (wave == ORDINARY):
            high = d
        else:
            low = d
        step = value / slope if value else 0.0
        inside = low <= d - step <= high
        d = d - step if inside else 0.5 * (low + high)
        if (inside and abs(step) < 1e-6) or high - low < 1e-12:  # Newton squares the error
            break
    dispersion = -(clear - fall * d) * d * d / (slope * (1 + d)) if abs(slope) > 1e-12 else 0.0
    return 1 / (1 + d), dispersion


@inline
def obliquity(p: float, radius_m: float) -> float:
    """The cosine of a straight ray's angle of incidence at this radius."""
    return math.sqrt(1 - (p / radius_m) ** 2)


@inline
def absorption_db(wave: int, carrier_hz: float, gyro_hz: float, foe_hz: float, p: float) -> float:
    """One hop's loss in the D region, from foE as in VOACAP. The X wave has f - fH for f + fH."""
    index = max(0.1, math.exp(0.8445e-6 * foe_hz - 2.937) - 0.04)
    mhz = 1e-6 * abs(carrier_hz + (gyro_hz if wave == ORDINARY else -gyro_hz))
    return 677.2 * index / ((mhz**1.98 + 10.2) * obliquity(p, _ABSORBING_RADIUS_M))
