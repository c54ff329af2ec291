"""The one place where work is spread over cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from skyfix.checks import as_count

__all__ = ["rows_per_chunk", "run_chunks"]

_CHUNK_SAMPLES = 250_000  # 2 MB of I/Q: under a millisecond of work, and still in the cache


def rows_per_chunk(samples_per_row: int) -> int:
    """How many signals of this length make one chunk."""
    return max(_CHUNK_SAMPLES // max(samples_per_row, 1), 1)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_chunks(
    work: Callable[[slice], None],
    count: int,
    *,
    chunk: int,
    workers: int | None,
    progress: Callable[[int], None] | None = None,
) -> None:
    """Call `work` on consecutive slices of `count` rows, from `workers` threads or every core.

    The slices do not depend on `workers`. `progress` is told how many rows each one finished.
    """
    threads = _cores() if workers is None else as_count("workers", workers, minimum=1, maximum=4096)
    threads = min(threads, -(-count // chunk))
    # Threads take from one iterator, which costs less than a future for each chunk.
    starts = iter(range(0, count, chunk))

    def drain() -> None:
        try:
            for start in starts:
                stop = min(start + chunk, count)
                work(slice(start, stop))
                if progress:
                    progress(stop - start)
        finally:  # after an error or Ctrl-C, leave nothing for the other threads to start
            for _ in starts:
                pass

    if threads <= 1:
        drain()
        return
    with ThreadPoolExecutor(threads - 1) as pool:
        helpers = [pool.submit(drain) for _ in range(threads - 1)]
        drain()
    for helper in helpers:
        helper.result()
