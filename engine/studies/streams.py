"""A corpus's samples as a stream of batches, with nothing on disk."""

from collections.abc import Iterator

import numpy as np

from skyfix.checks import as_count, choose
from skyfix.parallel import prefetched, worker_count
from skyfix.studies.samples import MOST_SAMPLES, SPLITS, Sampler, indices_of
from skyfix.studies.scenario_files import AnyScenario, load_scenario
from skyfix.tdoa.features import Batch

__all__ = ["stream_samples"]


def stream_samples(
    scenario: AnyScenario = "iri",
    *,
    batch_size: int,
    seed: int,
    split: str = "train",
    count: int | None = None,
    start: int = 0,
    iq: bool = True,
    augment: bool = True,
    prefetch: int | None = None,
    workers: int | None = None,
) -> Iterator[Batch]:
    """Yield a split's samples in order, as dictionaries of NumPy arrays with a corpus's names.

    Args:
        scenario, seed, iq, augment: As for `write_corpus`, whose samples these are.
        batch_size: Samples in a batch; the last may have fewer.
        split: "train", "validation" or "test".
        count, start: How many of the split's samples, from which. By default there is no end.
        prefetch: Batches that are made ahead; by default two for each worker.
        workers: Threads; None uses every core. The samples do not depend on it.
    """
    sampler = Sampler(load_scenario(scenario), seed, iq, augment)
    code = choose("split", split, SPLITS)
    size = as_count("batch_size", batch_size, minimum=1, maximum=2**20)
    last = MOST_SAMPLES // 10
    start = as_count("start", start, maximum=last)
    end = last if count is None else start + as_count("count", count, maximum=last - start)
    ahead = (
        2 * worker_count(workers)
        if prefetch is None
        else as_count("prefetch", prefetch, maximum=10_000)
    )

    def make(first: int) -> Batch:
        return sampler.gather(indices_of(code, np.arange(first, min(first + size, end))), workers=1)

    return prefetched(make, range(start, end, size), ahead=ahead, workers=worker_count(workers))
