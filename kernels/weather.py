"""The ionosphere's departures from its monthly median: F and G of the HF paper's (1), and waves.

A random field is a sum of sixteen plane waves whose complex amplitudes are AR(1) processes. At any
one place it is exactly Gaussian and AR(1); over trials, its correlation in space is Gaussian.
"""

import math

import numpy as np

from skyfix.kernels.arrays import Float32, Int64, get, put, scratch
from skyfix.kernels.earth import MEAN_RADIUS_M, Vector, dot, normalised
from skyfix.kernels.elementary import phasor
from skyfix.kernels.jit import inline
from skyfix.kernels.lanes import LANES, join, splat, total
from skyfix.kernels.noise import gaussian_block

__all__ = ["Weather", "draw_weather", "fluctuations", "new_weather", "travelling", "twilight"]

Weather = tuple[Float32, Int64]
"""The waves of one trial about one time, and that trial and the steps which they were drawn for."""

# Critical frequencies take the paper's step. Heights that moved so fast would shift every signal
# by several hertz, so they and the thicknesses take one that is thirty times as long.
_STEPS_S = (60.0, 1800.0)
_RHO = math.exp(-0.1)  # ten steps make the correlation time
_MEMORY = 70  # steps, after which an innovation has fallen by 60 dB
_GAIN = math.sqrt((1 - _RHO**2) / (1 - _RHO ** (2 * _MEMORY)) * 2 / LANES)

# Complex lanes: wave vectors (x + j y, then z + j spare), then two fields at two steps, twice.
_XY, _Z, _FIELDS = 0, LANES, 2 * LANES

_DUSK_ONSET_H, _DUSK_DECAY_H, _DAWN_H = 0.5, 1.5, 3.0
_DUSK_PEAK = 0.75 * 4 ** (-1 / 3)  # of the product of that onset and decay


@inline
def new_weather() -> Weather:
    return scratch(2 * 10 * LANES), np.full(3, -(2**62), np.int64)


@inline
def draw_weather(weather: Weather, seed: int, trial: int, stream: int, time_s: float) -> None:
    """Make `weather` that of this trial and time, unless it is already."""
    waves, drawn = weather
    if drawn[0] != trial:
        xy, z = gaussian_block((seed, trial, stream, 0), 0)
        put(waves, _XY, xy)
        put(waves, _Z, z)
    for pace in range(2):
        step = math.floor(time_s / _STEPS_S[pace])
        if drawn[0] == trial and drawn[1 + pace] == step:
            continue
        drawn[1 + pace] = step
        a0 = b0 = a1 = b1 = join(splat(0.0), splat(0.0))
        for age in range(_MEMORY, -1, -1):
            a, b = gaussian_block((seed, trial, stream, 1 + pace), step + 1 - age)
            if age > 0:
                a0, b0 = a0 * _RHO + a, b0 * _RHO + b
            if age < _MEMORY:
                a1, b1 = a1 * _RHO + a, b1 * _RHO + b
        first = _FIELDS + 4 * LANES * pace
        put(waves, first, a0)
        put(waves, first + LANES, a1)
        put(waves, first + 2 * LANES, b0)
        put(waves, first + 3 * LANES, b1)
    drawn[0] = trial


@inline
def _field(weather: Weather, index: int, turn: Float32, time_s: float) -> float:
    waves, drawn = weather
    before = total((get(waves, _FIELDS + 2 * LANES * index) * turn).real)
    after = total((get(waves, _FIELDS + 2 * LANES * index + LANES) * turn).real)
    share = time_s / _STEPS_S[index // 2] - drawn[1 + index // 2]
    return _GAIN * (before * (1 - share) + after * share)


@inline
def fluctuations(
    weather: Weather, point: Vector, time_s: float, correlation_m: float
) -> tuple[float, float, float, float]:
    """Unit Gaussians for foF2, foE, the heights and the thicknesses; straight between steps."""
    scale = math.sqrt(2.0) * MEAN_RADIUS_M / (2 * math.pi * correlation_m)
    xy, z = get(weather[0], _XY), get(weather[0], _Z)
    turn = phasor((xy.real * point[0] + xy.imag * point[1] + z.real * point[2]) * scale)
    return (
        _field(weather, 0, turn, time_s),
        _field(weather, 1, turn, time_s),
        _field(weather, 2, turn, time_s),
        _field(weather, 3, turn, time_s),
    )


@inline
def travelling(
    weather: Weather, point: Vector, time_s: float, length_m: float, period_s: float
) -> float:
    """A unit sine wave that spreads in rings from a random place on Earth."""
    spare = weather[0][2 * _Z + LANES :]
    source = normalised((float(spare[0]), float(spare[1]), float(spare[2])))
    distance_m = MEAN_RADIUS_M * math.acos(min(max(dot(point, source), -1.0), 1.0))
    turns = distance_m / length_m - time_s / period_s % 1.0
    return math.sin(2 * math.pi * turns + math.atan2(spare[3], spare[4]))


@inline
def twilight(lat: float, local_h: float, month: float) -> float:
    """A dip of up to 1 that decays after sunset, and a half sine after sunrise.

    `month` counts from the middle of January. Both terms fade towards polar day and night.
    """
    declination = -0.4091 * math.cos(2 * math.pi * (month + 0.8) / 12)
    cos = min(max(-math.tan(lat) * math.tan(declination), -1.0), 1.0)
    half_day_h = 12 / math.pi * math.acos(cos)
    dawn_h, dusk_h = (local_h - 12 + half_day_h) % 24, (local_h - 12 - half_day_h) % 24
    dawn = math.sin(math.pi * min(dawn_h / _DAWN_H, 1.0))
    dusk = (1 - math.exp(-dusk_h / _DUSK_ONSET_H)) * math.exp(-dusk_h / _DUSK_DECAY_H)
    return (dawn - dusk / _DUSK_PEAK) * math.sqrt(1 - cos * cos)
