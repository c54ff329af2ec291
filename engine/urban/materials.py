"""Building and ground materials, from Table 3 of ITU-R P.2040."""

import math

from skyfix.checks import choose

__all__ = ["MATERIALS", "material_of", "permittivity"]

MATERIALS = {
    "concrete": (5.24, 0.0, 0.0462, 0.7822, 1, 100),
    "brick": (3.91, 0.0, 0.0238, 0.16, 1, 40),
    "plasterboard": (2.73, 0.0, 0.0085, 0.9395, 1, 100),
    "wood": (1.99, 0.0, 0.0047, 1.0718, 0.001, 100),
    "glass": (6.31, 0.0, 0.0036, 1.3394, 0.1, 100),
    "marble": (7.074, 0.0, 0.0055, 0.9262, 1, 60),
    "metal": (1.0, 0.0, 1e7, 0.0, 1, 100),
    "very_dry_ground": (3.0, 0.0, 0.00015, 2.52, 1, 10),
    "medium_dry_ground": (15.0, -0.1, 0.035, 1.63, 1, 10),
    "wet_ground": (30.0, -0.4, 0.15, 1.30, 1, 10),
}
"""Permittivity a f^b and conductivity c f^d in S/m, for f in GHz between the last two."""

_ALIKE = {
    "concrete": ("cement_block", "reinforced_concrete", "plaster", "pebbledash", "render"),
    "brick": ("bricks", "masonry"),
    "wood": ("timber", "timber_framing"),
    "glass": ("mirror",),
    "marble": ("stone", "sandstone", "limestone", "granite"),
    "metal": ("steel", "aluminium", "metal_plates"),
}
_VACUUM_F_M = 8.8541878128e-12


def material_of(tag: object) -> str | None:
    """The material that a file's word stands for, if any does."""
    word = str(tag).strip().lower()
    return next((name for name in MATERIALS if word in (name, *_ALIKE.get(name, ()))), None)


def permittivity(material: str, carrier_hz: float) -> complex:
    """Complex and relative. Beyond a material's range, its constants are the nearer end's."""
    a, b, c, d, lowest, highest = choose("material", material, MATERIALS)
    ghz = min(max(carrier_hz / 1e9, lowest), highest)
    return complex(a * ghz**b, -c * ghz**d / (2 * math.pi * carrier_hz * _VACUUM_F_M))
