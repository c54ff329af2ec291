"""Propagation modes, and the taps of the delay line that stand for them."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from skyfix.checks import as_count, as_number, choose
from skyfix.errors import InputError
from skyfix.kernels.arrays import Records
from skyfix.kernels.delay_profile import gamma_taps
from skyfix.kernels.fading import GAUSSIAN, LORENTZIAN, TAP

__all__ = ["GammaProfile", "Mode", "taps_of"]

_SPECTRA = {"gaussian": GAUSSIAN, "lorentzian": LORENTZIAN}


@dataclass(frozen=True, kw_only=True)
class GammaProfile:
    """A mode's spread in delay: mean `shape * scale_s`, RMS width `sqrt(shape) * scale_s`."""

    shape: float
    scale_s: float
    taps: int = 16

    def __post_init__(self) -> None:
        as_number("shape", self.shape, minimum=0.1, maximum=1000)
        as_number("scale_s", self.scale_s, above=0, maximum=1)
        as_count("taps", self.taps, minimum=1, maximum=1024)


@dataclass(frozen=True, kw_only=True)
class Mode:
    """One way from transmitter to receiver.

    `doppler_spread_hz` is two sigma of a Gaussian spectrum, or a Lorentzian's full width at half
    power. `k_factor` is unfading power over fading power: 0 is Rayleigh, and `math.inf` a steady
    path, whose phase is `phase_deg`. With a `profile`, the fading power is spread over taps that
    fade independently, from `delay_s` on; the unfading power stays at `delay_s`.
    """

    delay_s: float = 0.0
    power_db: float = 0.0
    doppler_spread_hz: float = 0.0
    doppler_shift_hz: float = 0.0
    spectrum: Literal["gaussian", "lorentzian"] = "gaussian"
    k_factor: float = 0.0
    phase_deg: float = 0.0
    profile: GammaProfile | None = None

    def __post_init__(self) -> None:
        as_number("delay_s", self.delay_s, minimum=-1000, maximum=1000)
        as_number("power_db", self.power_db, minimum=-300, maximum=300)
        as_number("doppler_spread_hz", self.doppler_spread_hz, minimum=0)
        as_number("doppler_shift_hz", self.doppler_shift_hz)
        as_number("phase_deg", self.phase_deg)
        choose("spectrum", self.spectrum, _SPECTRA)
        if self.k_factor != math.inf:
            as_number("k_factor", self.k_factor, minimum=0)
        if not isinstance(self.profile, GammaProfile | None):
            raise InputError(f"profile={self.profile!r} must be a GammaProfile or None")


def _components(mode: Mode) -> list[tuple[float, complex, float]]:
    """Delay in seconds, unfading gain and RMS fading gain of each of a mode's taps."""
    power = 10 ** (mode.power_db / 10)
    fading_power = power / (1 + mode.k_factor)
    steady = cmath.rect(math.sqrt(power - fading_power), math.radians(mode.phase_deg))
    if mode.profile is None:
        return [(mode.delay_s, steady, math.sqrt(fading_power))]
    delays_s, shares = np.empty((2, mode.profile.taps))
    gamma_taps(float(mode.profile.shape), float(mode.profile.scale_s), delays_s, shares)
    fading = [
        (mode.delay_s + delay_s, 0j, math.sqrt(fading_power * share))
        for delay_s, share in zip(delays_s, shares, strict=True)
    ]
    return [*fading, (mode.delay_s, steady, 0.0)] if steady else fading


def taps_of(modes: Sequence[Mode], sample_rate_hz: float) -> Records:
    """The delay line's taps for these modes."""
    taps = []
    for mode in modes:
        spread = mode.doppler_spread_hz / sample_rate_hz
        shift = mode.doppler_shift_hz / sample_rate_hz
        if spread > 1 / 8 or abs(shift) > 1 / 2:
            raise InputError(
                f"sample_rate_hz={sample_rate_hz:g} is too low for a Doppler spread of "
                f"{mode.doppler_spread_hz:g} Hz and a shift of {mode.doppler_shift_hz:g} Hz; "
                "it must be at least 8 times the spread and twice the shift"
            )
        taps += [
            (delay_s * sample_rate_hz, steady, scatter, spread, shift, _SPECTRA[mode.spectrum])
            for delay_s, steady, scatter in _components(mode)
        ]
    return np.array(taps, TAP)
