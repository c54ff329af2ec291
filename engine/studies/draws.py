"""A scenario's random parameters. Each is fixed by its seed, trial and stream."""

from enum import IntEnum

import numpy as np
from scipy.special import ndtri

from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.noise import draw_uniform

__all__ = ["Stream", "normal", "uniform"]


class Stream(IntEnum):
    """What each stream is for. Renumbering one would change every simulated result."""

    GEOMETRY = 0
    KNEE = 1
    PROGRAMME = 2
    PATHS = 3
    HEIGHT = 4
    SCATTER = 5
    TIMING = 6
    HOPS = 7
    FIRST_LINK = 1024  # and one more for each further link


def uniform(seed: int, trials: Int64, stream: Stream, *shape: int) -> Float64:
    """Numbers in (0, 1), with the axes (trial, *shape)."""
    draws = np.empty((trials.size, int(np.prod(shape))))
    draw_uniform(seed, trials, stream.value, draws)
    return draws.reshape(trials.size, *shape)


def normal(seed: int, trials: Int64, stream: Stream, *shape: int) -> Float64:
    """Standard normal numbers, with the axes (trial, *shape)."""
    return ndtri(uniform(seed, trials, stream, *shape))
