"""What every delay estimator takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from skyfix.kernels.arrays import Complex64, Float64, Int64

__all__ = ["RIVALS", "Delays", "Estimator", "PairEstimator", "Pairs"]

RIVALS = 3


@dataclass(frozen=True)
class Delays:
    """Arrival at the other receiver minus arrival at the reference, and its standard error.

    Both are NaN where no common signal was found within the lag window. A classical estimator's
    `sigma_s` describes the peak that it picked, not the chance that this is the wrong one; the
    default's covers both. Only the default gives `probability`, that its peak is the right one, and
    on a further axis the three runner-up peaks' delays and probabilities; from others they are NaN.
    """

    delay_s: Float64
    sigma_s: Float64
    probability: Float64 = field(default_factory=lambda: np.empty(0))
    rival_s: Float64 = field(default_factory=lambda: np.empty(0))
    rival_probability: Float64 = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        for name, last in (
            ("probability", ()),
            ("rival_s", (RIVALS,)),
            ("rival_probability", (RIVALS,)),
        ):
            if not np.size(getattr(self, name)):
                object.__setattr__(self, name, np.full((*np.shape(self.delay_s), *last), np.nan))


class Estimator(Protocol):
    """A user's own estimator: it takes two (batch, time) arrays."""

    def __call__(
        self,
        reference_iq: Complex64,
        other_iq: Complex64,
        /,
        *,
        sample_rate_hz: float,
        max_lag_s: float,
    ) -> Delays: ...


class Pairs(NamedTuple):
    """Signals (signal, time), and the rows (pair, 2) of each array that are to be compared."""

    references: Complex64
    others: Complex64
    rows: Int64


PairEstimator = Callable[[Pairs, float, float], Delays]
