"""The Watterson test channels: two Rayleigh paths of equal power, with no Doppler shift."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType

from skyfix.channel.modes import Mode
from skyfix.checks import choose
from skyfix.errors import InputError

__all__ = ["PRESETS", "as_modes"]

_DELAY_MS_AND_SPREAD_HZ = {
    # ITU-R F.1487, by latitude
    "itu-low-quiet": (0.5, 0.5),
    "itu-low-moderate": (2, 1.5),
    "itu-low-disturbed": (6, 10),
    "itu-mid-quiet": (0.5, 0.1),
    "itu-mid-moderate": (1, 0.5),
    "itu-mid-disturbed": (2, 1),
    "itu-mid-disturbed-nvis": (7, 1),
    "itu-high-quiet": (1, 0.5),
    "itu-high-moderate": (3, 10),
    "itu-high-disturbed": (7, 30),
    # CCIR 520
    "ccir-good": (0.5, 0.1),
    "ccir-moderate": (1, 0.5),
    "ccir-poor": (2, 1),
    "ccir-flutter": (0.5, 10),
}

PRESETS: Mapping[str, tuple[Mode, ...]] = MappingProxyType(
    {
        name: tuple(
            Mode(delay_s=delay_s, power_db=10 * math.log10(0.5), doppler_spread_hz=spread_hz)
            for delay_s in (0.0, delay_ms / 1000)
        )
        for name, (delay_ms, spread_hz) in _DELAY_MS_AND_SPREAD_HZ.items()
    }
)


def as_modes(preset: str | Sequence[Mode]) -> Sequence[Mode]:
    """A preset's modes, or the user's own."""
    if isinstance(preset, str):
        return choose("preset", preset, PRESETS)
    modes = [m for m in preset if isinstance(m, Mode)] if isinstance(preset, Sequence) else []
    if not modes or len(modes) < len(preset):
        raise InputError(
            f"preset={preset!r} must be a name such as 'ccir-poor', a list of Mode, or a SkyPath"
        )
    return modes
