"""Counter-based random numbers: a draw is a pure function of its key and its position.

The generator is Threefry-4x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, SC 2011). Its key is
(seed, trial) and its counter (position, stream, substream).
"""

from skyfix.kernels.arrays import Complex64, Float64, Int64, scratch
from skyfix.kernels.elementary import log, phasor
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.lanes import LANES, Lanes, lane_numbers, load, root, store, to_floats

__all__ = ["BLOCK", "WHITE", "Key", "add_noise", "draw_uniform", "gaussian_block"]

Key = tuple[int, int, int, int]
"""Seed and trial, each below 2^63; stream, below 2^32; and substream, taken modulo that."""

Words = tuple[Lanes, Lanes, Lanes, Lanes]

BLOCK = 2 * LANES
"""Complex Gaussian samples from one call of the generator."""

WHITE = 0
"""The substream of a link's white noise."""

_WORD = 0xFFFFFFFF
_PARITY = 0x1BD11BDA
_EVEN_ROTATIONS = (10, 26, 11, 21, 13, 27, 23, 5)
_ODD_ROTATIONS = (6, 20, 17, 11, 25, 10, 18, 20)


@inline
def _mix(a: Lanes, b: Lanes, bits: int) -> tuple[Lanes, Lanes]:
    a = a + b
    return a, ((b << bits) | (b >> (32 - bits))) ^ a


@inline
def _four_rounds(x: Words, r: tuple[int, ...], k0: int, k1: int, k2: int, k3: int) -> Words:
    a, b, c, d = x
    a, b = _mix(a, b, r[0])
    c, d = _mix(c, d, r[1])
    a, d = _mix(a, d, r[2])
    c, b = _mix(c, b, r[3])
    a, b = _mix(a, b, r[4])
    c, d = _mix(c, d, r[5])
    a, d = _mix(a, d, r[6])
    c, b = _mix(c, b, r[7])
    return a + k0, b + k1, c + k2, d + (k3 & _WORD)


@inline
def _threefry(key: Key, block: int) -> Words:
    """Four words for each of the sixteen positions from 16 `block`."""
    seed, trial, stream, substream = int(key[0]), int(key[1]), int(key[2]), int(key[3])
    k0, k1, k2, k3 = seed & _WORD, seed >> 32, trial & _WORD, trial >> 32
    k4 = _PARITY ^ k0 ^ k1 ^ k2 ^ k3
    position = block * LANES
    zero = lane_numbers() & 0
    x = (
        lane_numbers() + (position & _WORD) + k0,
        zero + (position >> 32 & _WORD) + k1,
        zero + stream + k2,
        zero + (substream & _WORD) + k3,
    )
    x = _four_rounds(x, _EVEN_ROTATIONS, k1, k2, k3, k4 + 1)
    x = _four_rounds(x, _ODD_ROTATIONS, k2, k3, k4, k0 + 2)
    x = _four_rounds(x, _EVEN_ROTATIONS, k3, k4, k0, k1 + 3)
    x = _four_rounds(x, _ODD_ROTATIONS, k4, k0, k1, k2 + 4)
    return _four_rounds(x, _EVEN_ROTATIONS, k0, k1, k2, k3 + 5)


@inline
def _box_muller(radius_words: Lanes, angle_words: Lanes) -> Lanes:
    # All 32 bits go into the radius, so each part reaches 6.7 standard deviations.
    radius = root(abs(log((to_floats(radius_words) + 0.5) * 2.0**-32)))
    return phasor(to_floats(angle_words >> 8) * 2.0**-24) * radius


@inline
def gaussian_block(key: Key, block: int) -> tuple[Lanes, Lanes]:
    """Samples 32 `block` onward of a stream of circular Gaussians with unit power."""
    a, b, c, d = _threefry(key, block)
    return _box_muller(a, b), _box_muller(c, d)


@kernel
def draw_uniform(seed: int, trials: Int64, stream: int, substream: int, out: Float64) -> None:
    """Fill `out` (trial, draw) with numbers that are uniform on the open interval (0, 1)."""
    block = scratch(LANES)
    for row in range(trials.size):
        for i in range(out.shape[1]):
            if i % LANES == 0:
                words = _threefry((seed, trials[row], stream, substream), i // LANES)[0]
                store(block, 0, (to_floats(words >> 9) + 0.5) * 2.0**-23)
            out[row, i] = block[i % LANES]


@kernel
def add_noise(
    seed: int, keys: Int64, substream: int, amplitudes: Float64, start: int, iq: Complex64
) -> None:
    """Add white circular Gaussian noise of these amplitudes to `iq` (row, time).

    `keys` holds each row's trial and stream. `start` and the length are whole blocks.
    """
    for row in range(iq.shape[0]):
        key = (seed, keys[row, 0], keys[row, 1], substream)
        amplitude = amplitudes[row]
        signal = iq[row]
        for n in range(0, signal.size if amplitude else 0, BLOCK):
            first, second = gaussian_block(key, (start + n) // BLOCK)
            store(signal, n, load(signal, n) + first * amplitude)
            store(signal, n + LANES, load(signal, n + LANES) + second * amplitude)
