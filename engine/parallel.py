"""The one place where work is spread over cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from typing import TypeVar

import numpy as np

from skyfix.allocator import undo_dask_trimming
from skyfix.checks import as_count
from skyfix.errors import InputError, SkyfixError

__all__ = [
    "gather_chunks",
    "in_processes",
    "prefetched",
    "rows_per_chunk",
    "run_chunks",
    "spread",
    "worker_count",
]

Item = TypeVar("Item")
Result = TypeVar("Result")

_CHUNK_SAMPLES = 250_000  # 2 MB of I/Q: under a millisecond of work, and still in the cache
_CONNECT_S = 10


def rows_per_chunk(samples_per_row: int) -> int:
    """How many signals of this length make one chunk."""
    return max(_CHUNK_SAMPLES // max(samples_per_row, 1), 1)


def worker_count(workers: int | None) -> int:
    """`workers`, or the number of cores that this process may use."""
    if workers is not None:
        return as_count("workers", workers, minimum=1, maximum=4096)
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
    threads = min(worker_count(workers), -(-count // chunk))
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


def gather_chunks(
    work: Callable[[slice], Result], count: int, *, chunk: int, workers: int | None
) -> Result:
    """Run chunks that each return a dataclass of arrays, and join those along their first axis."""
    if count <= chunk:
        worker_count(workers)
        return work(slice(0, count))
    whole: list[Result] = []
    allocation = threading.Lock()

    def place(rows: slice) -> None:
        part = work(rows)
        with allocation:
            if not whole:
                shapes = {k: ((count, *v.shape[1:]), v.dtype) for k, v in vars(part).items()}
                whole.append(type(part)(**{name: np.empty(*each) for name, each in shapes.items()}))
        for name, values in vars(part).items():
            getattr(whole[0], name)[rows] = values

    run_chunks(place, count, chunk=chunk, workers=workers)
    return whole[0]


def prefetched(
    work: Callable[[Item], Result], items: Iterable[Item], *, ahead: int, workers: int | None
) -> Iterator[Result]:
    """The results in order, while threads work up to `ahead` items in advance."""
    pool, pending = ThreadPoolExecutor(worker_count(workers)), deque[Future[Result]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_processes(function: Callable[[Item], Result], workers: int) -> Callable[[Item], Result]:
    """A function that holds the GIL, made fit for threads: each call waits on a worker process.

    Unlike the standard library's, loky's workers need no `__main__` guard in the user's script.
    """
    import loky

    executor = loky.get_reusable_executor(workers)
    return lambda item: executor.submit(function, item).result()


def _on_worker(function: Callable[[Item], Result], expected: str, item: Item) -> Result:
    if version("skyfix") != expected:
        raise SkyfixError(
            f"a worker has skyfix {version('skyfix')}, not {expected}; results would differ"
        )
    undo_dask_trimming()
    return function(item)


@contextmanager
def spread(
    function: Callable[[Item], Result], workers: int | None, cluster: str | None, *, most: int
) -> Iterator[tuple[Callable[[Item], Result], int]]:
    """A function for the pool's threads, and how many of them to start.

    With the address of a Dask scheduler, each call waits on one of its workers, and two threads
    feed each of theirs. Results come back here, so the workers need no shared disk, and the
    scheduler gives a dead worker's tasks to another.
    """
    if cluster is None:
        yield function, worker_count(workers)
        return
    try:
        import distributed
    except ImportError as error:
        raise SkyfixError("a cluster needs Dask; install skyfix with its `dask` extra") from error
    try:
        client = distributed.Client(cluster, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {cluster}: {error}") from error
    with client:
        client.wait_for_workers(1)
        task = partial(_on_worker, function, version("skyfix"))
        threads = (
            worker_count(workers) if workers else min(2 * sum(client.nthreads().values()), most)
        )
        yield lambda item: client.submit(task, item, pure=False).result(), threads
