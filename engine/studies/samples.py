"""Training samples of any scenario: a receiver pair's signals, features, label and parameters."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from skyfix.channel.impairments import Impairments
from skyfix.channel.paths import source_range
from skyfix.channel.programmes import Am
from skyfix.channel.signals import aligned, read
from skyfix.channel.transmitter import Takes
from skyfix.checks import as_numbers, as_seed, numeric
from skyfix.draws import Stream, uniform, within
from skyfix.errors import InputError
from skyfix.geodesy import from_unit, to_unit
from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.samples import (
    MOST_JITTER,
    SLACK,
    Features,
    Links,
    finish_samples,
    simulate_samples,
)
from skyfix.kernels.sky import F2
from skyfix.parallel import rows_per_chunk, run_chunks
from skyfix.studies.scenario import Scenario
from skyfix.studies.scenario_files import AnyScenario, load_scenario
from skyfix.studies.trials import Trials, draw_setting, draw_trials
from skyfix.studies.worlds import Sky
from skyfix.tdoa.features import MAX_LAG_S, Batch, as_arrays, new_features
from skyfix.tdoa.segments import plan_segments

__all__ = [
    "MOST_SAMPLES",
    "SPLITS",
    "Sampler",
    "as_indices",
    "indices_of",
    "make_samples",
]

SPLITS = {"train": 0, "validation": 1, "test": 2}
MOST_SAMPLES = 2**50

_SPLIT_OF = np.array([0] * 8 + [1, 2], np.int8)  # by an index's last digit
_LONGEST = 2**22  # samples in one signal
_MISTUNING_HZ = (-0.3, 0.3)
_CUTOFFS = (0.6, 1.0)  # of the sampled band
_CHUNK = 250


def indices_of(split: int, ranks: Int64) -> Int64:
    """The corpus indices of a split's first, second and further samples."""
    digits = np.flatnonzero(split == _SPLIT_OF)
    return ranks // len(digits) * 10 + digits[ranks % len(digits)]


@dataclass(frozen=True)
class Sampler:
    """Makes any sample of a corpus from its index."""

    scenario: Scenario
    seed: int
    iq: bool
    augment: bool

    def __post_init__(self) -> None:
        as_seed(self.seed)
        if len(self.scenario.names) < 2 or self.scenario.samples > _LONGEST:
            raise InputError(
                f"a corpus needs two or more receivers, and signals of at most {_LONGEST:,} samples"
            )
        plan_segments(self.scenario.samples, self.scenario.sample_rate_hz, MAX_LAG_S)

    def trials(self, indices: Int64, snr_db: Float64 | None = None) -> Trials:
        """The reference and one other receiver. Each split has its own trial numbers."""
        numbers = indices + (_SPLIT_OF[indices % 10].astype(np.int64) << 56)
        others = 1 + (len(self.scenario.names) - 1) * uniform(self.seed, numbers, Stream.PAIRING, 1)
        setting = draw_setting(self.scenario, self.seed, numbers, others.astype(np.int64) * (0, 1))
        return draw_trials(self.scenario, setting, snr_db)

    def _augmentation(self, indices: Int64, numbers: Int64) -> Float64:
        draws = uniform(self.seed, numbers, Stream.AUGMENTATION, 2, 3)
        draws[..., 0] = np.floor(
            MOST_JITTER * draws[:, :1, 0]
        )  # the same at both, so the label holds
        draws[..., 1] = within(_MISTUNING_HZ, draws[..., 1]) / self.scenario.sample_rate_hz
        draws[..., 2] = within(_CUTOFFS, draws[..., 2])
        return draws * (self.augment & (_SPLIT_OF[indices % 10] == 0))[:, np.newaxis, np.newaxis]

    @property
    def _is_fused(self) -> bool:
        source, rate_hz = self.scenario.source, self.scenario.sample_rate_hz
        plain = replace(self.scenario.impairments, offset_hz=0.0) == Impairments()
        return (
            plain
            and not self.scenario.drifts
            and isinstance(source, Am)
            and source.own_rate_hz(rate_hz) == rate_hz
        )

    def _fill(self, trials: Trials, features: Features) -> None:
        """One fused kernel if it can make this scenario; else the same stages, one at a time."""
        scenario, rate_hz = self.scenario, self.scenario.sample_rate_hz
        source, faults = scenario.source, scenario.impairments
        length = aligned(0, scenario.samples + SLACK)[1]
        if not (self._is_fused and isinstance(source, Am)):
            raw = np.ascontiguousarray(read(trials.signal(), 0, length))
            finish_samples(features, raw.reshape(-1, 2, length))
            return
        paths, keys, sent = trials.routes.paths, trials.keys, source.sent(rate_hz)
        offsets = faults.faults(keys)[0] / rate_hz if np.any(faults.offset_hz) else np.empty(0)
        noise = np.sqrt(source.power * 10 ** (-trials.snr_db.repeat(2) / 10))
        links = Links(paths.records, paths.bins, sent, keys.rows, offsets, noise)
        programme = source.programme(Takes(self.seed, trials.setting.trials), rate_hz)
        span = aligned(*source_range(paths, sent.half)(0, length))
        simulate_samples(features, *programme, trials.setting.trials, span, links, length)

    def context(self, trials: Trials) -> Float64:
        """IRI's median foF2 and hmF2 midway between the receivers, for the flux that is told."""
        setting, channel = trials.setting, self.scenario.channel
        if not isinstance(channel, Sky) or trials.routes.told_f107 is None:
            return np.zeros((len(setting.trials), 2))
        middles = to_unit(setting.stations_deg)[setting.heard].sum(axis=1)
        told = channel.ionosphere.driven(f107=trials.routes.told_f107, wave_height_m=np.float64(0))
        layers = told.layers(np.column_stack(from_unit(middles)), setting.times, workers=1)
        return np.column_stack((layers.critical_hz[:, F2], layers.height_m[:, F2]))

    @property
    def chunk(self) -> int:
        """Samples to make at once: many if fused, and else as few as keep their stages small."""
        return min(
            _CHUNK, (32 if self._is_fused else 2) * rows_per_chunk(2 * self.scenario.samples)
        )

    def make(self, indices: Int64) -> Batch:
        """These samples, on the calling thread."""
        trials, rate_hz = self.trials(indices), self.scenario.sample_rate_hz
        augmentation = self._augmentation(indices, trials.setting.trials)
        features = new_features(self.scenario.samples, rate_hz, augmentation, iq=self.iq)
        truth = trials.truth()
        self._fill(trials, features)
        return as_arrays(features, rate_hz, self.context(trials)) | {
            "tdoa_s": truth.tdoa_s[:, 0],
            "split": _SPLIT_OF[indices % 10],
            "station": trials.setting.heard,
            **{
                ("start_time" if name == "time" else name): each
                for name, each in vars(truth).items()
            },
        }

    def gather(self, indices: Int64, workers: int | None) -> Batch:
        """These samples, from several threads."""
        if len(indices) <= self.chunk:
            return self.make(indices)
        first = self.make(indices[:1])
        whole = {
            name: np.empty((len(indices), *each.shape[1:]), each.dtype)
            for name, each in first.items()
        }

        def work(rows: slice) -> None:
            for name, values in self.make(indices[rows]).items():
                whole[name][rows] = values

        run_chunks(work, len(indices), chunk=self.chunk, workers=workers)
        return whole


def as_indices(indices: ArrayLike, count: int = MOST_SAMPLES) -> Int64:
    """One or more of a corpus's indices."""
    array = np.atleast_1d(numeric("indices", indices))
    if array.ndim != 1 or array.dtype.kind == "f" or not array.size:
        raise InputError("indices must be a whole number, or a list of them")
    as_numbers("indices", array, 0, count - 1)
    return array.astype(np.int64)


def make_samples(
    scenario: AnyScenario,
    indices: ArrayLike,
    *,
    seed: int,
    iq: bool = True,
    augment: bool = True,
    workers: int | None = None,
) -> Batch:
    """The samples that a corpus of this scenario and seed holds at these indices, in memory."""
    return Sampler(load_scenario(scenario), seed, iq, augment).gather(as_indices(indices), workers)
