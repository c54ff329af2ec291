"""What every delay estimator takes and gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from skyfix.kernels.arrays import Complex64, Float64, Int64

__all__ = ["Delays", "Estimator", "PairEstimator", "Pairs"]

_FURTHER_AXES = {
    "probability": (),
    "peak_sigma_s": (),
    "rival_s": (3,),
    "rival_probability": (3,),
    "echo_s": (2,),
}


def _nothing() -> Float64:
    return np.empty(0)


@dataclass(frozen=True)
class Delays:
    """Arrival at the other receiver minus arrival at the reference, and its standard error.

    Both are NaN where no common signal was found within the lag window. A classical estimator's
    `sigma_s` describes the peak that it picked, not the chance that this is the wrong one; the
    default's covers both. Only the default gives the other arrays; from others they are NaN.

    Attributes:
        probability: That its peak is the right one.
        peak_sigma_s: The standard error if it is.
        rival_s, rival_probability: On a further axis, three runner-up peaks.
        echo_s: On a further axis, the time between the two strongest paths at the reference and at
            the other receiver; 0 if no second path was heard.
    """

    delay_s: Float64
    sigma_s: Float64
    probability: Float64 = field(default_factory=_nothing)
    peak_sigma_s: Float64 = field(default_factory=_nothing)
    rival_s: Float64 = field(default_factory=_nothing)
    rival_probability: Float64 = field(default_factory=_nothing)
    echo_s: Float64 = field(default_factory=_nothing)

    def __post_init__(self) -> None:
        for name, last in _FURTHER_AXES.items():
            if not np.size(getattr(self, name)):
                object.__setattr__(self, name, np.full((*np.shape(self.delay_s), *last), np.nan))

    @staticmethod
    def joined(parts: Sequence["Delays"]) -> "Delays":
        """Several, end to end along the first axis."""
        return Delays(
            **{
                name: np.concatenate([vars(each)[name] for each in parts])
                for name in vars(parts[0])
            }
        )

    def rows(self, rows: Any) -> "Delays":
        """The delays at an index into the first axis."""
        return Delays(**{name: values[rows] for name, values in vars(self).items()})

    def peaks(self) -> Float64:
        """The first and the runner-up peaks, (..., peak, 2): delay and probability."""
        first = np.stack((self.delay_s, self.probability), axis=-1)[..., np.newaxis, :]
        return np.concatenate(
            (first, np.stack((self.rival_s, self.rival_probability), axis=-1)), axis=-2
        )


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
