"""Writing a corpus, a block at a time, so that a run that was killed can resume."""

import functools
import math
import shutil
from collections.abc import Callable
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import ArrayLike

from skyfix.checks import as_count
from skyfix.errors import InputError
from skyfix.io.corpora import (
    corpus_settings,
    create_arrays,
    open_corpus,
    seal,
    storable,
    write_chunks,
)
from skyfix.io.files import require_space
from skyfix.kernels.arrays import Int64
from skyfix.parallel import run_chunks, spread, worker_count
from skyfix.studies.samples import MOST_SAMPLES, Sampler, as_indices
from skyfix.studies.scenario_files import AnyScenario, from_table, load_scenario, to_table
from skyfix.tdoa.features import Batch, axes_of

__all__ = ["replay_samples", "sampler_of", "write_corpus"]

GENERATOR = 1
"""Goes up whenever a change to the engine makes an index give another sample."""

_BLOCK_BYTES, _IQ_CHUNK_BYTES = 10_000_000, 6_200_000
_BLOCK = 2000
_MOST_SPARE = 4  # further threads, which keep the cores busy while others wait for the disk
_MOST_DRIVERS = 32  # blocks under way on a cluster; each takes 50 MB here


def _chunk_sizes(example: Batch) -> dict[str, int]:
    """Samples in each array's chunks. The I/Q's divide the others', which are a block."""
    inner = max(_IQ_CHUNK_BYTES // example["iq"].nbytes, 1) if "iq" in example else 1
    block = max(min(_BLOCK, _BLOCK_BYTES // example["gcc"].nbytes), 1)
    inner = min(inner, block)
    return {name: inner if name == "iq" else block - block % inner for name in example}


def _write_block(
    sampler: Sampler,
    make: Callable[[Int64], Batch],
    arrays: dict[str, Any],
    rows: slice,
    progress: Callable[[int], None],
) -> None:
    inner = arrays["iq"].chunks[0] if sampler.iq else 1
    step, parts = max(sampler.chunk // inner, 1) * inner, []
    for first in range(rows.start, rows.stop, step):
        last = min(first + step, rows.stop)
        parts.append(make(np.arange(first, last)))
        if sampler.iq:
            write_chunks(arrays["iq"], first, parts[-1].pop("iq"))
        progress(last - first)
    for name in parts[0]:
        arrays[name][rows] = storable(np.concatenate([part[name] for part in parts]))


def _matches(path: Path, settings: dict[str, Any], force: bool) -> bool:
    """Whether a corpus with these settings is there. Anything else must be a corpus, and forced."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return False
    found = corpus_settings(path)
    if found is None:
        raise InputError(f"{path} exists, and is not a skyfix corpus; choose another name")
    differing = [
        key for key, value in settings.items() if found.get(key) != value and key != "skyfix"
    ]
    if differing and not force:
        raise InputError(
            f"{path} was made with another {differing[0]} setting; choose another name, "
            "or pass --force"
        )
    return not differing


def _start(sampler: Sampler, example: Batch, partial: Path, settings: dict[str, Any]) -> None:
    axes = axes_of(example, sampler.scenario.sample_rate_hz) | {"coordinate": ("lat", "lon")}
    layout = partial.with_suffix(".starting")  # so that a kill cannot leave half a layout
    create_arrays(layout, example, _chunk_sizes(example), axes, settings)
    if partial.exists():
        shutil.rmtree(partial)
    layout.rename(partial)


def write_corpus(
    scenario: AnyScenario = "iri",
    *,
    out: str | PathLike[str],
    count: int,
    seed: int = 0,
    iq: bool = True,
    augment: bool = True,
    force: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> int:
    """Write `count` samples of a scenario as Zarr, and return how many had yet to be made.

    Until it is whole, the corpus lies at `out` + ".partial", from where the same call resumes.

    Args:
        scenario: A built-in name, a TOML file or a `Scenario`.
        iq: Keep the waveforms; without them, `replay_samples` can make any again.
        augment: Jitter, mistune and filter the training split.
        force: Replace a corpus that was made with other settings.
        workers: Threads; None uses every core. The result does not depend on it.
        cluster: The address of a Dask scheduler, whose workers then make the samples.
        progress: Takes how many more samples are done, and of how many.
    """
    sampler = Sampler(load_scenario(scenario), seed, bool(iq), bool(augment))
    count = as_count("count", count, minimum=1, maximum=MOST_SAMPLES)
    worker_count(workers)
    out = Path(out).resolve()
    partial = Path(f"{out}.partial")
    settings = {
        "scenario": to_table(sampler.scenario),
        "seed": int(seed),
        "count": count,
        "iq": sampler.iq,
    }
    settings |= {"augment": sampler.augment, "generator": GENERATOR, "skyfix": version("skyfix")}
    if _matches(out, settings, force):
        return 0
    resumes, example = _matches(partial, settings, force), sampler.make(np.arange(1))
    block = min(_chunk_sizes(example)["gcc"], count)
    done = {int(mark.suffix[1:]) for mark in partial.glob(".done.*")} if resumes else set()
    left = count - sum(min(block, count - start) for start in done)
    require_space(
        out.parent, math.ceil(1.01 * (left + block) * sum(each.nbytes for each in example.values()))
    )
    if not resumes:
        _start(sampler, example, partial, settings)
    arrays = {
        name: zarr.open_array(partial / name, mode="r+").with_config({"write_empty_chunks": True})
        for name in example
    }
    progress(count - left, count)

    def work(rows: slice) -> None:
        if rows.start not in done:
            _write_block(sampler, make, arrays, rows, lambda more: progress(more, count))
            (partial / f".done.{rows.start}").touch()

    with spread(
        functools.partial(sampler.gather, workers=1), workers, cluster, most=_MOST_DRIVERS
    ) as (make, threads):
        spare = min(threads, _MOST_SPARE) if sampler.iq and not (workers or cluster) else 0
        run_chunks(work, count, chunk=block, workers=threads + spare)
    for leftover in (*partial.glob("*/*.partial"), *partial.glob(".done.*")):
        leftover.unlink()
    seal(partial)
    if out.exists():
        shutil.rmtree(out)
    partial.rename(out)
    return left


def sampler_of(path: Path) -> Sampler:
    """What makes a corpus's samples, with their I/Q."""
    settings = corpus_settings(path) or {}
    if settings["generator"] != GENERATOR:
        raise InputError(
            f"{path} was not drawn by this version of the simulator, "
            f"but by skyfix {settings['skyfix']}"
        )
    return Sampler(
        from_table(settings["scenario"], str(path), path),
        settings["seed"],
        True,
        settings["augment"],
    )


def replay_samples(
    path: str | PathLike[str], indices: ArrayLike, *, workers: int | None = None
) -> Batch:
    """Make a corpus's samples again, with their I/Q whether or not it was kept."""
    with open_corpus(path) as corpus:
        wanted = as_indices(indices, corpus.sizes["sample"])
    return sampler_of(Path(path)).gather(wanted, workers)
