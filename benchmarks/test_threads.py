"""Two threads against one, through the public calls."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import skyfix
from benchmarks.test_correlation import pairs
from benchmarks.test_fading import MODES
from benchmarks.test_one_hop import delays
from tests.networks import PAPER
from tests.signals import RATE_HZ


@pytest.fixture(scope="module")
def calls():
    reference, other, _ = pairs(5.0, 2048)
    delays_s, *_ = delays(200_000)
    rate = {"sample_rate_hz": RATE_HZ}
    return {
        "fading": (
            2048,
            lambda **w: skyfix.apply_channel(other, preset=MODES, seed=1, **rate, **w),
        ),
        "maps": (2048, lambda **w: skyfix.gcc_maps(reference, other, **rate, **w)),
        "first arrivals": (
            1024,
            lambda **w: (
                skyfix.estimate_tdoa(
                    reference[:1024], other[:1024], method="first-arrival", **rate, **w
                ).delay_s
            ),
        ),
        "one-hop": (
            200_000,
            lambda **w: skyfix.solve(PAPER, delays_s, method="one-hop", **w).lat_deg,
        ),
    }


@pytest.mark.parametrize("workers", [2, 1])
@pytest.mark.parametrize("name", ["fading", "maps", "first arrivals", "one-hop"])
def test_threads(name, workers, calls, race):
    items, call = calls[name]
    assert_array_equal(call(workers=1).view(np.uint8), call(workers=2).view(np.uint8))
    peer = {"peer": "skyfix on one thread", "target": 1.8} if workers == 1 else {}
    race(f"Two threads: {name}", lambda: call(workers=workers), items=items, **peer)
