"""A tapped delay line with fractional delays and fading gains: the HF paper's (3)."""

import numpy as np

from skyfix.kernels.arrays import Complex64, Float64, Int64, Records
from skyfix.kernels.dense_taps import add_dense_taps, is_dense
from skyfix.kernels.fading import doppler_filter
from skyfix.kernels.jit import kernel
from skyfix.kernels.paths import TILE, Sent, Transit
from skyfix.kernels.single_tap import add_tap

__all__ = ["receive"]

_STRETCH = 8 * TILE  # samples that stay in the second-level cache while each path is added


@kernel
def receive(
    sources: Complex64,
    source_start: int,
    paths: Records,
    bins: Float64,
    origin: int,
    sent: Sent,
    seed: int,
    keys: Int64,
    start: int,
    out: Complex64,
) -> None:
    """Write what each link delivers, (link, time), from sample `start`, a multiple of the tile.

    The length is a multiple of 64. `sources` (source, time) begin at `source_start`, are zero
    outside their array, and each feed an equal share of the links. `paths` (link, path) hold at
    the sample `origin`, and `keys` are each link's trial and stream.
    """
    for link in range(out.shape[0]):
        source = sources[link * sources.shape[0] // out.shape[0]].view(np.float32)
        key = (seed, keys[link, 0], keys[link, 1], 0)
        for offset in range(0, out.shape[1], _STRETCH):
            first, stretch = start + offset, out[link, offset : offset + _STRETCH]
            stretch[:] = 0
            lead, age = first - source_start, first - origin
            transit = Transit(source, lead, first, age, key, bins, sent, stretch)
            for path in paths[link]:
                if path["level"] == path["growth"] == 0.0:
                    continue
                doppler = doppler_filter(path["spread"], path["spectrum"])
                if is_dense(transit, path, doppler):
                    add_dense_taps(transit, path, doppler)
                    continue
                for index in range(path["bins"]):
                    add_tap(transit, path, index, doppler)
