"""A model's inputs and labels, from a corpus, a scenario's stream, or the wide mix."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from skyfix.errors import InputError
from skyfix.io.corpora import corpus_settings, open_corpus
from skyfix.kernels.arrays import Complex64, Float64, Int64
from skyfix.parallel import prefetched, run_chunks
from skyfix.studies.corpus import sampler_of
from skyfix.studies.mix import mixed_scenario
from skyfix.studies.samples import SPLITS, Sampler, indices_of
from skyfix.studies.scenario_files import BUILT_IN, AnyScenario, load_scenario, to_table
from skyfix.tdoa.delays import Pairs
from skyfix.tdoa.evidence import evidence_of
from skyfix.tdoa.features import MAX_LAG_S, Batch

__all__ = ["MIX", "Fetched", "Origin", "as_pairs", "is_corpus", "open_origin"]

MIX = "mix"

_GROUP = 16  # samples of the mix that share a scenario
_ENDLESS = 2**40


def as_pairs(iq: Complex64) -> Pairs:
    """Signals (pair, 2, time), as estimators take them."""
    rows = np.ascontiguousarray(iq).reshape(2 * len(iq), -1)
    return Pairs(rows, rows, np.arange(len(rows)).reshape(-1, 2))


def _complex(halves: Any) -> Complex64:
    return halves.astype(np.float32).view(np.complex64)[..., 0]


def _evidence(iq: Complex64, tdoa_s: Float64, rate_hz: float) -> Batch:
    found = evidence_of(as_pairs(iq), rate_hz, MAX_LAG_S)
    lag = ((tdoa_s - found.centre_s) / found.step_s).astype(np.float32)
    return {"channels": found.channels.astype(np.float16), "scalars": found.scalars, "lag": lag}


def is_corpus(data: object) -> bool:
    """A built-in scenario's name means that scenario, even beside a folder of the same name."""
    if not isinstance(data, str | PathLike) or data in BUILT_IN:
        return False
    return Path(data).is_dir() or Path(data).suffix == ".zarr"


@dataclass(frozen=True)
class Origin:
    """Where samples come from. With no `stored` it is the mix, which has no one rate or length.

    `stored` takes corpus indices and the names of the arrays that are wanted.
    """

    identity: Any
    seed: int
    sample_rate_hz: float = 0.0
    samples: int = 0
    stored: Callable[[Int64, tuple[str, ...]], Batch] | None = None
    splits: Int64 | None = None

    def size(self, split: str) -> int:
        return _ENDLESS if self.splits is None else int(np.sum(self.splits == SPLITS[split]))

    def indices(self, split: str, ranks: Int64) -> Int64:
        if self.splits is None:
            return indices_of(SPLITS[split], ranks)
        return np.flatnonzero(self.splits == SPLITS[split])[ranks]

    def labelled(self, split: str, ranks: Int64) -> tuple[Complex64, Batch]:
        """Signals (pair, 2, time), with their labels, SNRs and descriptors."""
        assert self.stored
        batch = self.stored(self.indices(split, ranks), ("iq", "tdoa_s", "snr_db", "csi"))
        return _complex(batch["iq"]), batch

    def fetch(self, inputs: tuple[str, ...], split: str, ranks: Int64) -> Batch:
        """A network's inputs and its label, "lag", which is NaN where there is none."""
        if self.stored is None:
            scenario = mixed_scenario(self.seed, 3 * int(ranks[0] // _GROUP) + SPLITS[split])
            trials = Sampler(scenario, self.seed, iq=False, augment=False).trials(
                self.indices(split, ranks)
            )
            return _evidence(
                trials.iq(), np.diff(trials.routes.arrival_s)[:, 0], scenario.sample_rate_hz
            )
        if "channels" in inputs:
            iq, batch = self.labelled(split, ranks)
            return _evidence(iq, batch["tdoa_s"], self.sample_rate_hz)
        batch = self.stored(self.indices(split, ranks), (*inputs, "tdoa_s"))
        lag = (batch["tdoa_s"] * self.sample_rate_hz).astype(np.float32)
        return {name: batch[name] for name in inputs} | {"lag": lag}

    def gather(
        self,
        inputs: tuple[str, ...],
        split: str,
        count: int,
        workers: int | None,
        progress: Callable[[int], None],
    ) -> Batch:
        """The first `count` of a split, less those that have no label."""
        first = self.fetch(inputs, split, np.arange(1))
        whole = {
            name: np.empty((count, *each.shape[1:]), each.dtype) for name, each in first.items()
        }

        def work(rows: slice) -> None:
            for name, values in self.fetch(inputs, split, np.arange(rows.start, rows.stop)).items():
                whole[name][rows] = values

        chunk = _GROUP if self.stored is None else 40 if {"iq", "channels"} & set(inputs) else 1600
        run_chunks(work, count, chunk=chunk, workers=workers, progress=progress)
        known = np.isfinite(whole["lag"])
        if not (kept := np.count_nonzero(known)):
            raise InputError(
                f"no {split} sample has both a label and a signal that can be detected"
            )
        # The last ones fill the gaps, so that nothing large is copied.
        for values in whole.values():
            values[np.flatnonzero(~known[:kept])] = values[kept:][known[kept:]]
        return {name: values[:kept] for name, values in whole.items()}


@dataclass(frozen=True)
class Fetched:
    """Examples too large to keep, which are read or made again for each batch."""

    origin: Origin
    inputs: tuple[str, ...]
    split: str
    ranks: Int64
    workers: int | None

    def __len__(self) -> int:
        return len(self.ranks)

    def batches(self, rows: Iterable[Int64]) -> Iterator[Batch]:
        def fetch(each: Int64) -> Batch:
            return self.origin.fetch(self.inputs, self.split, self.ranks[each])

        return prefetched(fetch, rows, ahead=4, workers=self.workers)


def _made_by(sampler: Sampler) -> Callable[[Int64, tuple[str, ...]], Batch]:
    def stored(indices: Int64, names: tuple[str, ...]) -> Batch:
        return Sampler(sampler.scenario, sampler.seed, "iq" in names, sampler.augment).gather(
            indices, 1
        )

    return stored


def open_origin(data: AnyScenario, seed: int) -> Origin:
    """The mix, a corpus by its path, or any scenario."""
    if isinstance(data, str) and data == MIX:
        return Origin(MIX, seed)
    if not isinstance(data, str | PathLike) or not is_corpus(data):
        scenario = load_scenario(data)
        stored = _made_by(Sampler(scenario, seed, iq=True, augment=True))
        return Origin(to_table(scenario), seed, scenario.sample_rate_hz, scenario.samples, stored)
    corpus, settings = open_corpus(data), corpus_settings(Path(data)) or {}
    made = None if "iq" in corpus else sampler_of(Path(data))

    def read(indices: Int64, names: tuple[str, ...]) -> Batch:
        if made and "iq" in names:
            return made.gather(indices, 1)
        return {name: corpus[name][indices].to_numpy() for name in names}

    rate_hz = settings["scenario"]["sample_rate_hz"]
    samples = made.scenario.samples if made else corpus.sizes["time"]
    return Origin(settings, seed, rate_hz, samples, read, corpus["split"].to_numpy())
