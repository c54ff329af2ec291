"""A regional correction of the background: smooth in place and in local time."""

from dataclasses import dataclass

import numpy as np

from skyfix.checks import as_number, as_numbers, as_positions
from skyfix.errors import InputError
from skyfix.geodesy import to_unit
from skyfix.kernels.arrays import Float64
from skyfix.kernels.earth import MEAN_RADIUS_M

__all__ = ["CORRECTED", "Calibration", "Correction", "harmonics", "nearness"]

CORRECTED = ("foF2", "hmF2", "hmF1", "hmE")

_FOLLOWS = {"foF1": "foF2"}  # IRI's F1 layer is a point on the F2 layer's flank
_LARGEST_LOG = 1.0


def harmonics(local_h: Float64, terms: int) -> Float64:
    """1, cos, sin, cos 2, sin 2 and so on of the local time, on a new last axis."""
    index = np.arange(terms)
    angles = np.multiply.outer(local_h * np.pi / 12, (index + 1) // 2)
    return np.where(index % 2 | (index == 0), np.cos(angles), np.sin(angles))


def nearness(points_deg: Float64, stations_deg: Float64, reach_m: float) -> Float64:
    """A Gaussian of the chord from each point to each station, on a new last axis."""
    cosines = to_unit(points_deg) @ to_unit(stations_deg).T
    return np.exp((cosines - 1) * (MEAN_RADIUS_M / reach_m) ** 2)


@dataclass(frozen=True)
class Correction:
    """The log of one quantity's factor: a row of weights on `harmonics` for each station."""

    quantity: str
    weights: tuple[tuple[float, ...], ...]


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What `calibrate` fits. It fades with the distance from its stations, over `reach_m`.

    `coefficients` names the background that it corrects, and `period` the soundings' first and
    last day.
    """

    coefficients: str
    period: tuple[str, str]
    stations: tuple[str, ...]
    stations_deg: tuple[tuple[float, float], ...]
    reach_m: float
    corrections: tuple[Correction, ...]

    def __post_init__(self) -> None:
        as_number("reach_m", self.reach_m, minimum=1e3)
        count = len(as_positions("stations_deg", self.stations_deg))
        for correction in self.corrections:
            weights = as_numbers("weights", correction.weights, -1e6, 1e6)
            if correction.quantity not in CORRECTED or len(weights) != count:
                raise InputError(
                    f"the correction of {correction.quantity} needs a row of weights for each "
                    f"station, and must be of {', '.join(CORRECTED)}"
                )

    def factors(self, quantity: str, points_deg: Float64, local_h: Float64) -> Float64:
        """What multiplies a quantity, with the axes of the points and then of the local times."""
        near = nearness(points_deg, np.array(self.stations_deg), self.reach_m)
        logs = np.zeros((*near.shape[:-1], len(local_h)))
        for correction in self.corrections:
            if correction.quantity == _FOLLOWS.get(quantity, quantity):
                weights = np.array(correction.weights)
                logs += near @ weights @ harmonics(local_h, weights.shape[1]).T
        return np.exp(logs.clip(-_LARGEST_LOG, _LARGEST_LOG))
