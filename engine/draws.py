"""Random parameters. Each is fixed by its seed, trial and stream."""

import math
from enum import IntEnum

import numpy as np
from scipy.special import ndtri

from skyfix.checks import as_number
from skyfix.errors import InputError
from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.noise import draw_uniform

__all__ = ["Span", "Stream", "check_span", "normal", "uniform", "within"]

Span = float | tuple[float, float]
"""A number, or a range from which one is drawn uniformly."""


class Stream(IntEnum):
    """What each stream is for. Renumbering one would change every simulated result."""

    GEOMETRY = 0
    SOURCE = 1
    PROGRAMME = 2
    PATHS = 3
    HEIGHT = 4
    SCATTER = 5
    TIMING = 6
    HOPS = 7
    WEATHER = 8
    CONDITIONS = 9
    RECEIVERS = 10
    PAIRING = 11
    AUGMENTATION = 12
    SPACE_WEATHER = 13
    SNR = 14
    BUILDINGS = 15
    MATERIALS = 16
    FIRST_LINK = 1024  # and one more for each further link
    INTERFERER = 65536  # added to each of the others, once more for each further interferer


def uniform(seed: int, trials: Int64, stream: int, *shape: int, block: int = 0) -> Float64:
    """Numbers in (0, 1), with the axes (trial, *shape). Each `block` has its own."""
    draws = np.empty((trials.size, math.prod(shape)))
    draw_uniform(seed, trials, int(stream), block, draws)
    return draws.reshape(trials.size, *shape)


def normal(seed: int, trials: Int64, stream: int, *shape: int) -> Float64:
    """Standard normal numbers, with the axes (trial, *shape)."""
    return ndtri(uniform(seed, trials, stream, *shape))


def within(span: Span, draws: Float64) -> Float64:
    """Spread uniform draws over a span."""
    low, high = span if isinstance(span, tuple | list) else (span, span)
    return low + (high - low) * draws


def check_span(name: str, span: Span, minimum: float, maximum: float) -> None:
    """Refuse anything but a number, or two in order, within limits."""
    ends = span if isinstance(span, tuple | list) else (span, span)
    numbers = [as_number(name, end, minimum=minimum, maximum=maximum) for end in ends]
    if len(numbers) != 2 or numbers[0] > numbers[1]:
        hint = "; across the 180th meridian, write [172, 184]" * name.endswith("lon_deg")
        raise InputError(f"{name}={span!r} must be a number, or a range [low, high]{hint}")
