"""Times each contender with pytest-benchmark, then prints and saves one table of ratios."""

import json
import os
import platform
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

RESULTS = Path(__file__).resolve().parents[1] / "build" / "benchmarks.json"

timings, scores, scalings = [], [], []


@pytest.fixture
def reported():
    """Record seconds an item, timed by other means. A peer names itself, and our target."""

    def record(work, seconds, *, peer=None, target=None):
        low, median, high = (1e6 * np.percentile(seconds, (25, 50, 75))).tolist()
        timings.append(
            {
                "work": work,
                "peer": peer,
                "target": target,
                "median_us": median,
                "iqr_us": high - low,
            }
        )

    return record


@pytest.fixture
def race(benchmark, reported):
    """Time one call that does `items` items of a work."""

    def run(work, call, *, items, **peer):
        with threadpool_limits(1):
            call()  # compiles, and fills the caches
            benchmark.pedantic(call, rounds=15)
        reported(work, np.divide(benchmark.stats.stats.data, items), **peer)

    return run


@pytest.fixture
def score():
    """Record a measured figure other than a time."""
    return lambda what, value, target="": scores.append(
        {"what": what, "value": float(value), "target": target}
    )


@pytest.fixture
def scaling():
    """Record a work's seconds and megabytes at three sizes, and a peer's seconds at two."""
    return lambda work, sizes, seconds, megabytes, peer_seconds=(): scalings.append(
        {"work": work, "sizes": sizes, "s": seconds, "mb": megabytes, "peer_s": peer_seconds}
    )


def ratios():
    ours = {row["work"]: row for row in timings if not row["peer"]}
    return [
        {
            "work": row["work"],
            "ours_us": ours[row["work"]]["median_us"],
            "ours_iqr_us": ours[row["work"]]["iqr_us"],
            "peer": row["peer"],
            "peer_us": row["median_us"],
            "peer_iqr_us": row["iqr_us"],
            "ratio": row["median_us"] / ours[row["work"]]["median_us"],
            "target": row["target"],
        }
        for row in timings
        if row["peer"] and row["work"] in ours
    ]


def pytest_terminal_summary(terminalreporter):
    rows, write = ratios(), terminalreporter.write_line
    write(f"\n{'Work':<42}{'Ours, us':>10}  {'Peer':<28}{'Peer, us':>10}{'Ratio':>9}{'Target':>8}")
    for row in rows:
        target = f"{row['target']:g}" if row["target"] else ""
        write(
            f"{row['work']:<42}{row['ours_us']:>10.3f}  {row['peer']:<28}{row['peer_us']:>10.3f}"
            f"{row['ratio']:>9.2f}{target:>8}{' MISSED' * (row['ratio'] < (row['target'] or 0))}"
        )
    write("")
    for row in scores:
        write(f"{row['what']:<72}{row['value']:>10.4g}  {row['target']}")
    if scalings:
        write(
            f"\n{'Work':<52}{'Usual':>8}{'ms: one, usual, ten times':>30}{'MB':>14}  Peer over ours"
        )
    for row in scalings:
        write(
            f"{row['work']:<52}{row['sizes'][1]:>8g}"
            + "".join(f"{1e3 * each:>10.{1 + (each < 0.01)}f}" for each in row["s"])
            + "".join(f"{each:>7.0f}" for each in row["mb"][1:])
            + "".join(f"{a / b:>8.1f}" for a, b in zip(row["peer_s"], row["s"], strict=False))
        )
    machine = {"machine": platform.platform(), "cores": os.cpu_count()}
    versions = {name: version(name) for name in ("skyfix", "numba", "numpy", "scipy")}
    RESULTS.parent.mkdir(exist_ok=True)
    results = {"format": 1, **machine, "versions": versions, "speed": rows, "scores": scores}
    results["sizes"] = scalings
    RESULTS.write_text(json.dumps(results, indent=1))
    write(f"\nSaved {RESULTS}")
