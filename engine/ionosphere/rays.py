"""Single rays through layers that the user gives."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from skyfix.checks import as_numbers
from skyfix.errors import InputError
from skyfix.ionosphere.model import Layers, as_carriers
from skyfix.kernels import rays
from skyfix.kernels.arrays import Float64

__all__ = ["Rays", "trace_rays"]


@dataclass(frozen=True)
class Rays:
    """One hop of each ray; NaN for a ray that escapes. The delay is the group path over c."""

    range_m: Float64
    group_path_m: Float64
    phase_path_m: Float64
    apex_m: Float64


def _as_table(layers: Layers) -> Float64:
    columns = [
        as_numbers("critical_hz", layers.critical_hz, 0, 100e6),
        as_numbers("height_m", layers.height_m, 10e3, 2000e3),
        as_numbers("semi_thickness_m", layers.semi_thickness_m, 100, 2000e3),
    ]
    if columns[0].ndim > 1 or len({column.shape for column in columns}) > 1:
        raise InputError("layers must be one place's: three numbers, or three lists of one length")
    table = np.column_stack(columns)
    table = table[table[:, rays.CRITICAL] > 0]
    if not len(table) or table[:, rays.CRITICAL].min() < 1e3:
        raise InputError("layers need a critical frequency, in Hz; for 8 MHz pass 8e6")
    if np.any(table[:, rays.THICKNESS] >= table[:, rays.HEIGHT]):
        raise InputError("a layer's semi_thickness_m must be less than its height_m")
    return table[np.argsort(table[:, rays.HEIGHT])]


def trace_rays(layers: Layers, *, carrier_hz: ArrayLike, elevation_deg: ArrayLike) -> Rays:
    """Launch rays through one place's quasi-parabolic layers, with no magnetic field.

    `layers` may hold any number of them. Carriers and elevations broadcast.
    """
    launches = (
        as_carriers(carrier_hz),
        np.radians(as_numbers("elevation_deg", elevation_deg, 0, 90)),
    )
    try:
        shaped = np.broadcast_arrays(*launches)
    except ValueError as error:
        raise InputError("carrier_hz and elevation_deg do not broadcast") from error
    out = np.empty((4, *shaped[0].shape))
    carriers_hz, elevations = (each.flatten() for each in shaped)
    rays.trace_rays(_as_table(layers), carriers_hz, elevations, out.reshape(4, -1))
    return Rays(*out)
