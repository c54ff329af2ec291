"""`evaluate`: delay estimators against SNR, all on the same samples of a test split."""

import math
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skyfix.checks import as_count, as_numbers, as_seed
from skyfix.errors import InputError
from skyfix.geodesy import LIGHT_M_S
from skyfix.kernels.arrays import Complex64, Float64, Int64
from skyfix.kernels.descriptors import DESCRIPTORS
from skyfix.parallel import rows_per_chunk, run_chunks
from skyfix.studies.examples import as_pairs, is_corpus, open_origin
from skyfix.studies.samples import SPLITS, Sampler, indices_of
from skyfix.studies.scenario_files import AnyScenario, load_scenario
from skyfix.tdoa.estimators import Method, as_estimator, named
from skyfix.tdoa.features import MAX_LAG_S
from skyfix.tdoa.learned import Learned

__all__ = ["COLUMNS", "ESTIMATORS", "SNRS_DB", "DelayScore", "evaluate", "score_rows"]

SNRS_DB = (-10.0, -5.0, 0.0, 5.0, 10.0, 15.0, 20.0)
ESTIMATORS = ("lag-net", "first-arrival", "gcc-phat")
COLUMNS = (
    "Estimator",
    "SNR, dB",
    "Pairs",
    "MAE, km",
    "RMSE, km",
    "Within 30 km",
    "Refused",
    "In 95 %",
)

_MOST_PAIRS = 10**7
_NEAR_DB = 2.5

Drawn = tuple[Complex64, Float64, Float64, Float64]
"""Signals (pair, 2, time), true delays, SNRs, and the ionosphere's two descriptors."""


class DelayScore(NamedTuple):
    """Errors are in range. A refusal is a miss in `within_30_km`, and is left out of the others.

    `covered` is the share of errors within 1.96 sigma. `snr_db` is NaN for all SNRs together.
    """

    estimator: str
    snr_db: float
    pairs: int
    mae_km: float
    rmse_km: float
    within_30_km: float
    refused: float
    covered: float


def score_rows(scores: Sequence[DelayScore]) -> list[list[str]]:
    """The cells under `COLUMNS`."""
    return [
        [
            each.estimator,
            "all" if math.isnan(each.snr_db) else f"{each.snr_db:g}",
            str(each.pairs),
            *(f"{km:.2f}" if km < 100 else f"{km:.0f}" for km in (each.mae_km, each.rmse_km)),
            *(f"{100 * share:.1f} %" for share in (each.within_30_km, each.refused, each.covered)),
        ]
        for each in scores
    ]


def _score(name: str, snr_db: float, errors_km: Float64, sigmas_km: Float64) -> DelayScore:
    found = np.isfinite(errors_km)
    kept = errors_km[found] if found.any() else np.array([np.nan])
    covered = np.mean(kept <= 1.96 * sigmas_km[found]) if found.any() else np.nan
    figures = (
        kept.mean(),
        np.sqrt(np.mean(kept**2)),
        np.mean(errors_km <= 30),
        1 - found.mean(),
        covered,
    )
    return DelayScore(name, snr_db, len(errors_km), *map(float, figures))


def _source(
    data: AnyScenario, snrs_db: Float64, count: int | None, seed: int
) -> tuple[Callable[[Int64], Drawn], int, float, int]:
    """What draws some of the pairs, how many there are, their sample rate and their length."""
    if isinstance(data, str | PathLike) and is_corpus(data):
        origin = open_origin(data, seed)

        def stored(ranks: Int64) -> Drawn:
            iq, batch = origin.labelled("test", ranks)
            return iq, batch["tdoa_s"], batch["snr_db"], batch["csi"][:, DESCRIPTORS:]

        if not (size := origin.size("test")):
            raise InputError(f"{data} has no test samples; a corpus needs at least 10 samples")
        return (
            stored,
            as_count("count", size if count is None else count, minimum=1, maximum=size),
            origin.sample_rate_hz,
            origin.samples,
        )
    sampler = Sampler(load_scenario(data), seed, iq=False, augment=False)
    each = as_count(
        "count", 1000 if count is None else count, minimum=1, maximum=_MOST_PAIRS // len(snrs_db)
    )

    def drawn(rows: Int64) -> Drawn:
        trials = sampler.trials(indices_of(SPLITS["test"], rows % each), snrs_db[rows // each])
        return (
            trials.iq(),
            np.diff(trials.routes.arrival_s)[:, 0],
            trials.snr_db,
            sampler.context(trials),
        )

    return drawn, each * len(snrs_db), sampler.scenario.sample_rate_hz, sampler.scenario.samples


def evaluate(
    data: AnyScenario = "pair",
    estimators: Sequence[Method] | Mapping[str, Method] = ESTIMATORS,
    *,
    snr_db: ArrayLike = SNRS_DB,
    count: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[DelayScore]:
    """Score estimators at each SNR, and then over all of them.

    Args:
        data: A scenario, whose test split is drawn at each SNR, or a corpus's path. A corpus's
            test samples count at the nearest SNR, if it is within 2.5 dB. Pairs with no true
            delay are left out.
        estimators: Names, weight files or functions, as for `estimate_tdoa`; or a table of them.
        count: Pairs at each SNR, 1,000 by default; of a corpus, how many in all.
        workers: Threads; None uses every core. The result does not depend on it.
    """
    methods = {name: as_estimator(each, "estimator") for name, each in named(estimators).items()}
    snrs_db = np.unique(as_numbers("snr_db", snr_db, -200, 200))
    if not snrs_db.size:
        raise InputError("snr_db must hold at least one SNR")
    draw, total, rate_hz, samples = _source(data, snrs_db, count, as_seed(seed))
    errors_km, sigmas_km = np.empty((2, len(methods), total))
    true_snrs_db, labelled = np.empty(total), np.empty(total, bool)

    def work(rows: slice) -> None:
        iq, tdoa_s, true_snrs_db[rows], context = draw(np.arange(rows.start, rows.stop))
        labelled[rows], pairs = np.isfinite(tdoa_s), as_pairs(iq)
        for index, method in enumerate(methods.values()):
            told = {"context": context} if isinstance(method, Learned) else {}
            found = method(pairs, rate_hz, MAX_LAG_S, **told)
            errors_km[index, rows] = np.abs(found.delay_s - tdoa_s) * LIGHT_M_S / 1e3
            sigmas_km[index, rows] = np.multiply(found.sigma_s, LIGHT_M_S / 1e3)

    run_chunks(
        work,
        total,
        chunk=rows_per_chunk(samples),
        workers=workers,
        progress=lambda done: progress(done, total),
    )
    if not labelled.any():
        raise InputError("no pair has a true delay: in each, a receiver hears no mode")
    nearest = np.searchsorted((snrs_db[1:] + snrs_db[:-1]) / 2, true_snrs_db)
    known = labelled & (np.abs(true_snrs_db - snrs_db[nearest]) <= _NEAR_DB)
    groups = {snr: known & (nearest == index) for index, snr in enumerate(snrs_db.tolist())} | {
        math.nan: labelled
    }
    return [
        _score(name, snr, errors_km[index, own], sigmas_km[index, own])
        for index, name in enumerate(methods)
        for snr, own in groups.items()
        if own.any()
    ]
