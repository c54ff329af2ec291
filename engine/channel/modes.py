"""Propagation modes, and the paths of the delay line that stand for them."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from skyfix.channel.paths import SINGLE_BIN, Paths, gamma_bins, new_paths
from skyfix.checks import as_count, as_number, choose
from skyfix.errors import InputError
from skyfix.kernels.fading import GAUSSIAN, LORENTZIAN
from skyfix.kernels.paths import MOST_BINS

__all__ = ["GammaProfile", "Mode", "paths_of"]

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
        as_count("taps", self.taps, minimum=1, maximum=MOST_BINS)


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


def paths_of(modes: Sequence[Mode], sample_rate_hz: float) -> Paths:
    """The delay line's paths for one link with these modes."""
    rows, tables = [], [SINGLE_BIN]
    for mode in modes:
        power = 10 ** (mode.power_db / 10)
        fading_power = power / (1 + mode.k_factor)
        steady = cmath.rect(math.sqrt(power - fading_power), math.radians(mode.phase_deg))
        if mode.profile is None:
            rows.append((mode, steady, fading_power, 0, 1, 0.0))
            continue
        first = sum(map(len, tables))
        tables.append(gamma_bins(mode.profile.shape, mode.profile.taps))
        rows.append((mode, 0j, fading_power, first, mode.profile.taps, mode.profile.scale_s))
        if steady:
            rows.append((mode, steady, 0.0, 0, 1, 0.0))
    owners, steady_gains, powers, firsts, counts, scales_s = zip(*rows, strict=True)
    records = new_paths(
        sample_rate_hz,
        delay_s=np.array([[mode.delay_s for mode in owners]]),
        power=np.array(powers),
        spread_hz=np.array([mode.doppler_spread_hz for mode in owners]),
        shift_hz=np.array([mode.doppler_shift_hz for mode in owners]),
    )
    records["spectrum"] = [_SPECTRA[mode.spectrum] for mode in owners]
    records["steady"], records["first_bin"], records["bins"] = steady_gains, firsts, counts
    records["scale"] = np.multiply(scales_s, sample_rate_hz)
    return Paths(records, np.concatenate(tables))
