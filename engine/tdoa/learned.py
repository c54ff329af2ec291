"""Estimators from weight files. JAX is imported when the first one runs."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from skyfix.errors import InputError
from skyfix.kernels.arrays import Float64
from skyfix.tdoa.classical import first_peaks
from skyfix.tdoa.delays import Delays, Pairs
from skyfix.tdoa.evidence import evidence_of
from skyfix.tdoa.features import Batch, features_of

if TYPE_CHECKING:
    from skyfix.models.network import Architecture

__all__ = ["Learned", "load_estimator", "shipped"]

_LOCK = threading.Lock()
_AGREEMENT = 3.0  # sigmas


@dataclass(frozen=True, eq=False)
class Learned:
    """A trained network as an estimator."""

    architecture: "Architecture"
    predict: Callable[[Batch], Batch]

    def __call__(
        self, pairs: Pairs, sample_rate_hz: float, max_lag_s: float, context: Float64 | None = None
    ) -> Delays:
        """`context` (pair, 2) is IRI's foF2 and hmF2, for the HF paper's network."""
        if self.architecture.name == "lag-net":
            return self._first_arrivals(pairs, sample_rate_hz, max_lag_s)
        return self._regressed(pairs, sample_rate_hz, max_lag_s, context)

    def _first_arrivals(self, pairs: Pairs, rate_hz: float, max_lag_s: float) -> Delays:
        evidence = evidence_of(pairs, rate_hz, max_lag_s)
        classical_s, classical_sigma_s = evidence.classical_s.T
        if np.isnan(evidence.centre_s).all():
            return Delays(classical_s, classical_sigma_s)
        found = self.predict(
            {"channels": evidence.channels.astype(np.float16), "scalars": evidence.scalars}
        )
        peaks_s = evidence.centre_s[:, np.newaxis] + found["lags"] * evidence.step_s
        chances = np.where(np.isnan(peaks_s), np.nan, found["chances"])
        delay_s, sigma_s = peaks_s[:, 0], found["sigma"] * np.float64(evidence.step_s)
        # On a clean peak the classical estimate is at the bound, which is finer than the network.
        finer = (classical_sigma_s < sigma_s) & (sigma_s < 0.1 * evidence.step_s)
        finer &= np.abs(delay_s - classical_s) < _AGREEMENT * sigma_s
        classical = finer | np.isnan(delay_s)
        delay_s, sigma_s = np.where(classical, evidence.classical_s.T, (delay_s, sigma_s))
        sigma_s = np.maximum(sigma_s, evidence.alias_s)
        outside = np.abs(delay_s) > max_lag_s + 1 / rate_hz
        delay_s[outside] = sigma_s[outside] = chances[outside] = peaks_s[outside] = np.nan
        own_s = np.where(classical, sigma_s, np.minimum(found["width"] * evidence.step_s, sigma_s))
        own_s = np.maximum(own_s, evidence.alias_s)
        echo_s = np.where(outside[:, np.newaxis], np.nan, evidence.echo_s)
        return Delays(
            delay_s, sigma_s, chances[:, 0], own_s, peaks_s[:, 1:], chances[:, 1:], echo_s
        )

    def _regressed(
        self, pairs: Pairs, rate_hz: float, max_lag_s: float, context: Float64 | None
    ) -> Delays:
        own, samples = self.architecture, pairs.others.shape[1]
        if (rate_hz, samples) != (own.sample_rate_hz, own.samples):
            raise InputError(
                f"these {own.name} weights take {own.samples} samples at "
                f"{own.sample_rate_hz:g} Hz, "
                f"not {samples} at {rate_hz:g} Hz"
            )
        iq = np.stack((pairs.references[pairs.rows[:, 0]], pairs.others[pairs.rows[:, 1]]), axis=1)
        found = self.predict(features_of(iq, rate_hz, context))
        # A regressor answers whatever it is shown, so whether there is a signal is judged apart.
        heard = np.isfinite(first_peaks(pairs, rate_hz, max_lag_s)[:, 0])
        delay_s, sigma_s = np.where(
            heard, np.array([found["lag"], found["sigma"]], float) / rate_hz, np.nan
        )
        return Delays(delay_s.clip(-max_lag_s, max_lag_s), sigma_s)


@lru_cache(maxsize=8)
def _loaded(path: Path, changed_ns: int) -> Learned:
    from skyfix.models.inference import predictor
    from skyfix.models.weights import load_weights

    network, architecture = load_weights(path)
    return Learned(architecture, predictor(network))


def load_estimator(path: str | PathLike[str]) -> Learned:
    """The weights that `skyfix train` wrote: the file, or its folder."""
    file = Path(path, "weights.safetensors") if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file}: No such file")
    with _LOCK:
        return _loaded(file.resolve(), file.stat().st_mtime_ns)


def shipped(pairs: Pairs, sample_rate_hz: float, max_lag_s: float) -> Delays:
    """The default model, with the weights in the package."""
    from skyfix.models.weights import SHIPPED

    return load_estimator(SHIPPED)(pairs, sample_rate_hz, max_lag_s)
