"""The E, F1 and F2 layers over a place: the gridded background, plus the weather."""

import math
from typing import NamedTuple

import numpy as np

from skyfix.kernels.arrays import Float32, Float64, Records
from skyfix.kernels.earth import FLATTENING, Vector
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.rays import CRITICAL, HEIGHT, THICKNESS
from skyfix.kernels.weather import (
    Weather,
    draw_weather,
    fluctuations,
    new_weather,
    travelling,
    twilight,
)

__all__ = [
    "F1",
    "F2",
    "FIELDS",
    "LAYERS",
    "LINK",
    "E",
    "Sky",
    "gyro_vector",
    "look_up",
    "prepare",
    "read_layers",
]

E, F1, F2 = range(3)
LAYERS = 3

FIELDS = ("foE", "hmE", "foF1", "hmF1", "ymF1", "foF2", "hmF2", "ymF2")
"""What a grid holds, in Hz and metres, at low and then at high solar activity."""

LINK = np.dtype(
    [
        ("start", np.float64, 3),  # unit vectors
        ("end", np.float64, 3),
        ("carrier_hz", np.float64),
        ("time_s", np.float64),  # since 1970
        ("month", np.float64),  # since the middle of January, below 12
        ("solar", np.float64),  # 0 and 1 are the grids' two levels
        ("variation", np.float64),  # relative deviation of the random term
        ("sporadic_hz", np.float64),  # foEs
        ("trial", np.int64),
    ]
)

_COUNT = len(FIELDS)
_E_THICKNESS_M = 20e3
_LEDGE = 0.5  # the F1 layer forms when its semi-thickness fills this share of the way down to E
_DEEPEST = 0.9  # and no F layer fills more than this share
_SMALLEST_GAP_M = 40e3


class Sky(NamedTuple):
    grids: Float32  # (month, latitude, longitude, local time, level and field)
    gyro_hz: Float32  # (latitude, longitude, 3): the field as a vector of gyrofrequency
    seed: int
    stream: int
    twilight: float
    correlation_m: float
    wave_height_m: float
    wave_length_m: float
    wave_period_s: float


@inline
def _place(point: Vector) -> tuple[float, float]:
    """Latitude in radians, and longitude in turns from 0 to 1."""
    across = (1 - FLATTENING) * math.sqrt(point[0] ** 2 + point[1] ** 2)
    return math.atan2(point[2], across), math.atan2(point[1], point[0]) / (2 * math.pi) % 1.0


@inline
def _node(position: float, side: int, nodes: int) -> tuple[int, float]:
    """The node before (side 0) or after a position on a ring, and its weight."""
    before = math.floor(position)
    return (before + side) % nodes, position - before if side else before + 1 - position


@inline
def _corner(sky: Sky, lat: float, lon_turns: float, corner: int) -> tuple[int, int, float]:
    rows, columns = sky.gyro_hz.shape[:2]
    row, along_lat = _node((lat / math.pi + 0.5) * (rows - 1), corner & 1, rows)
    column, along_lon = _node(lon_turns * columns, corner >> 1, columns)
    return row, column, along_lat * along_lon


@inline
def gyro_vector(sky: Sky, point: Vector) -> Vector:
    lat, lon_turns = _place(point)
    x = y = z = 0.0
    for corner in range(4):
        row, column, weight = _corner(sky, lat, lon_turns, corner)
        x += weight * sky.gyro_hz[row, column, 0]
        y += weight * sky.gyro_hz[row, column, 1]
        z += weight * sky.gyro_hz[row, column, 2]
    return x, y, z


@inline
def prepare(sky: Sky, link: Records, weather: Weather) -> None:
    """Draw a link's weather, if it has any."""
    if link["variation"] or sky.wave_height_m:
        draw_weather(weather, sky.seed, link["trial"], sky.stream, link["time_s"])


@inline
def _interpolate(
    sky: Sky, link: Records, lat: float, lon_turns: float, day: float, values: Float64
) -> None:
    """Neighbours in longitude are read at one local time, where they differ least."""
    times = sky.grids.shape[3]
    values[:] = 0.0
    for month_side in range(2):
        month, along_year = _node(link["month"], month_side, 12)
        for corner in range(4 if along_year else 0):
            row, column, weight = _corner(sky, lat, lon_turns, corner)
            for time_side in range(2):
                time, along_day = _node(day * times, time_side, times)
                share = along_year * weight * along_day
                for i in range(2 * _COUNT):
                    values[i] += share * sky.grids[month, row, column, time, i]
    for i in range(_COUNT):
        values[i] += link["solar"] * (values[_COUNT + i] - values[i])


@inline
def look_up(
    sky: Sky,
    link: Records,
    weather: Weather,
    point: Vector,
    later_s: float,
    values: Float64,
    layers: Float64,
) -> None:
    """Write the layers (3, 3) a moment after the link's time. `values` is room for 16 numbers."""
    lat, lon_turns = _place(point)
    time_s = link["time_s"] + later_s
    day = (time_s % 86400.0 / 86400.0 + lon_turns) % 1.0
    _interpolate(sky, link, lat, lon_turns, day, values)
    f_scale = e_scale = lift = depth = 1.0
    if link["variation"]:
        g = fluctuations(weather, point, time_s, sky.correlation_m)
        f_scale, e_scale = 1 + link["variation"] * g[0], 1 + link["variation"] * g[1]
        lift, depth = 1 + link["variation"] * g[2], 1 + link["variation"] * g[3]
        lift, depth = max(lift, 0.7), min(max(depth, 0.3), 1.7)
    if sky.twilight:
        f_scale += sky.twilight * twilight(lat, 24 * day, link["month"])
    wave_m = 0.0
    if sky.wave_height_m:
        wave = travelling(weather, point, time_s, sky.wave_length_m, sky.wave_period_s)
        wave_m = sky.wave_height_m * wave
    floor_m = values[1] * lift
    layers[E, CRITICAL], layers[E, HEIGHT] = values[0] * max(e_scale, 0.3), floor_m
    layers[E, THICKNESS] = _E_THICKNESS_M * depth
    for layer in (F1, F2):
        critical_hz, height_m = values[3 * layer - 1], values[3 * layer]
        thickness_m = values[3 * layer + 1]
        formed = layer == F2 or thickness_m > _LEDGE * (height_m - values[1])
        gap_m = max(height_m * lift + wave_m - floor_m, layer * _SMALLEST_GAP_M)
        layers[layer, CRITICAL] = max(critical_hz * max(f_scale, 0.3), 1e5) if formed else 0.0
        layers[layer, HEIGHT] = floor_m + gap_m
        layers[layer, THICKNESS] = min(max(thickness_m * depth, 1e4), _DEEPEST * gap_m)
    # A ledge no denser than the E layer is only part of the rise from it.
    if layers[F1, CRITICAL] <= layers[E, CRITICAL]:
        layers[F1, CRITICAL] = 0.0


@kernel
def read_layers(sky: Sky, links: Records, out: Float64) -> None:
    """The layers (link, 3, 3) over each link's start."""
    weather, values = new_weather(), np.empty(2 * _COUNT)
    for row in range(links.size):
        link = links[row]
        prepare(sky, link, weather)
        x, y, z = link["start"]
        look_up(sky, link, weather, (x, y, z), 0.0, values, out[row])
