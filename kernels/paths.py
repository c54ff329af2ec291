"""A path through the channel, the HF paper's (2): its record, delays and deterministic gain."""

from typing import NamedTuple

import numpy as np

from skyfix.kernels.arrays import Complex64, Float32, Float64, Records
from skyfix.kernels.elementary import phasor_ramp, ramp
from skyfix.kernels.jit import inline
from skyfix.kernels.lanes import LANES, Lanes, load, store
from skyfix.kernels.noise import Key

__all__ = [
    "MOST_BINS",
    "PATH",
    "TILE",
    "Envelope",
    "Sent",
    "Transit",
    "add_under",
    "delay_of",
    "envelope_at",
    "key_of",
]

TILE = 2048
"""Samples whose window and gains stay in the first-level cache. A delay holds for one tile."""

MOST_BINS = 1024

PATH = np.dtype(
    [
        ("delay", np.float64),  # samples
        ("drift", np.float64),  # of the delay, a sample
        ("level", np.float64),  # multiplies the whole gain
        ("growth", np.float64),  # of the level, a sample
        ("phase", np.float64),  # turns
        ("shift", np.float64),  # of the phase, a sample
        ("steady", np.complex128),  # the gain's unfading part; only for a path of one bin
        ("scatter", np.float64),  # RMS amplitude of its fading part
        ("spread", np.float64),  # cycles a sample: two sigma, or the Lorentzian's full half-power
        ("spectrum", np.int64),
        ("first_bin", np.int64),  # its rows in a table of delay bins: offset and RMS amplitude
        ("bins", np.int64),
        ("scale", np.float64),  # samples in a unit of those offsets
        ("name", np.int64),  # tells its random numbers from those of the link's other paths
    ]
)


class Sent(NamedTuple):
    """What is known of a source, and saves work."""

    half: int  # its band needs so many samples each side of an interpolation
    is_real: bool


class Transit(NamedTuple):
    """A stretch of one signal on one link."""

    source: Float32  # its parts alternate
    lead: int  # the source's index at the stretch's first sample
    start: int  # that sample's number, a multiple of the tile
    age: int  # and how far it is from where the paths' fields hold
    key: Key
    bins: Float64
    sent: Sent
    out: Complex64


@inline
def key_of(transit: Transit, path: Records, index: int) -> Key:
    """The key of a delay bin's fading. The substreams below the first path's are the noises'."""
    seed, trial, stream, _ = transit.key
    return seed, trial, stream, (path["name"] + 1) * MOST_BINS + index


@inline
def delay_of(transit: Transit, path: Records, index: int, tile: int) -> float:
    """A bin's delay in the middle of the tile at this place in the stretch."""
    offset = path["scale"] * transit.bins[path["first_bin"] + index, 0]
    return path["delay"] + offset + path["drift"] * (transit.age + tile + TILE // 2)


Envelope = tuple[Lanes, Lanes, complex, float]
"""Sixteen samples' Doppler phase (5) and level, and how each moves on to the next sixteen."""


@inline
def envelope_at(path: Records, age: int) -> Envelope:
    turn, advance = phasor_ramp(path["phase"] + path["shift"] * age, path["shift"])
    level = ramp() * path["growth"] + (path["level"] + path["growth"] * age)
    return turn, level, advance, LANES * path["growth"]


@inline
def add_under(envelope: Envelope, value: Lanes, out: Complex64, n: int) -> Envelope:
    """Add sixteen samples under their envelope, and return that of the next."""
    turn, level, advance, growth = envelope
    store(out, n, load(out, n) + value * (turn * level))
    return turn * advance, level + growth, advance, growth
