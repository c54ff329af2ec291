"""Elementary functions on lanes, to float32 accuracy. Numba has no vector `log` or `sin`."""

import math

from skyfix.kernels.jit import inline
from skyfix.kernels.lanes import (
    LANES,
    Lanes,
    as_floats,
    as_words,
    join,
    lane_numbers,
    larger,
    nearest,
    splat,
    to_floats,
    total,
)

__all__ = [
    "conj",
    "delay_turn",
    "exp",
    "frequencies",
    "log",
    "phasor",
    "phasor_ramp",
    "power",
    "ramp",
    "summed",
]

_ROOT_HALF_BITS = 0x3F3504F3
_ONE_BITS = 0x3F800000


@inline
def ramp() -> Lanes:
    """The floats 0 to 15."""
    return to_floats(lane_numbers())


@inline
def conj(z: Lanes) -> Lanes:
    return join(z.real, -z.imag)


@inline
def power(z: Lanes) -> Lanes:
    return z.real * z.real + z.imag * z.imag


@inline
def summed(z: Lanes) -> complex:
    return complex(total(z.real), total(z.imag))


@inline
def log(x: Lanes) -> Lanes:
    """Natural logarithm of positive, normal floats."""
    # x = m 2^e with m in [sqrt(1/2), sqrt(2)), and log m = 2 atanh((m - 1) / (m + 1)).
    bits = as_words(x) + (_ONE_BITS - _ROOT_HALF_BITS)
    exponent = to_floats(bits >> 23) - 127.0
    mantissa = as_floats((bits & 0x007FFFFF) + _ROOT_HALF_BITS)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    s2 = s * s
    return exponent * math.log(2.0) + s * (2.0 + s2 * (2 / 3 + s2 * (2 / 5 + s2 * (2 / 7))))


@inline
def exp(x: Lanes) -> Lanes:
    """The exponential, up to x = 87. Below -80 it stays at e^-80."""
    x = larger(x, splat(-80.0))
    whole = nearest(x * (1 / math.log(2.0)))
    y = x - whole * math.log(2.0)
    series = 1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720)))
    # Adding 2^23 leaves a whole number in the low bits, from where it moves into the exponent.
    scale = as_floats(as_words(whole + (2.0**23 + 127)) << 23)
    return (1.0 + y * (1.0 + y * (1 / 2 + y * series))) * scale


@inline
def phasor(turns: Lanes) -> Lanes:
    """exp(2 pi j turns)."""
    # Taylor series of the half angle, which lies within a quarter turn; then square.
    x = (turns - nearest(turns)) * math.pi
    y = x * x
    sin = 1 / 120 + y * (-1 / 5040 + y * (1 / 362880 + y * (-1 / 39916800)))
    sin = x + x * y * (-1 / 6 + y * sin)
    cos = -1 / 720 + y * (1 / 40320 + y * (-1 / 3628800 + y * (1 / 479001600)))
    cos = 1.0 + y * (-1 / 2 + y * (1 / 24 + y * cos))
    return join((cos - sin) * (cos + sin), 2.0 * sin * cos)


@inline
def phasor_ramp(turns: float, step: float) -> tuple[Lanes, complex]:
    """exp(2 pi j (turns + step lane)), and the factor that moves it on by sixteen steps."""
    angle = 2.0 * math.pi * LANES * step
    first = phasor(ramp() * (step - math.floor(step + 0.5)) + (turns - math.floor(turns)))
    return first, complex(math.cos(angle), math.sin(angle))


@inline
def frequencies(k: int, size: int) -> Lanes:
    """The frequencies, in cycles a sample, of sixteen bins from bin `k` of a transform."""
    return (ramp() + (k if 2 * k < size else k - size)) * (1 / size)


@inline
def delay_turn(k: int, size: int, lag: float) -> Lanes:
    """exp(-2 pi j frequency lag) for those bins, accurate however long the lag."""
    turns = -lag * (k if 2 * k < size else k - size) / size
    return phasor(ramp() * (-lag / size) + (turns - math.floor(turns)))
