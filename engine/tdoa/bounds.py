"""Lower bounds on the standard error of a delay, for one steady path in Gaussian noise."""

import numpy as np
from numpy.typing import ArrayLike

from skyfix.checks import as_number, as_numbers
from skyfix.errors import InputError
from skyfix.kernels.arrays import Float64

__all__ = ["delay_bound_s", "paper_delay_bound_s"]


def _spectrum(bandwidth_hz: float, shape: ArrayLike | None) -> tuple[Float64, Float64]:
    """Frequencies at the middles of even steps across the band, and a density of mean 1."""
    width_hz = as_number("bandwidth_hz", bandwidth_hz, above=0)
    density = (
        np.ones(1000) if shape is None else as_numbers("spectrum", shape, 0, np.finfo(float).max)
    )
    if density.ndim != 1 or np.count_nonzero(density) < 2:
        raise InputError(
            "spectrum must be a list of powers across the band, two or more of them above 0"
        )
    return (
        (np.arange(density.size) + 0.5) / density.size - 0.5
    ) * width_hz, density / density.mean()


def _spread(frequencies_hz: Float64, weights: Float64) -> Float64:
    """The mean over the band of weight times frequency squared, from the weighted centre."""
    centre_hz = np.average(frequencies_hz + 0 * weights, weights=weights, axis=-1, keepdims=True)
    return np.mean(weights * (frequencies_hz - centre_hz) ** 2, axis=-1)


def delay_bound_s(
    snr_db: ArrayLike, *, bandwidth_hz: float, duration_s: float, spectrum: ArrayLike | None = None
) -> Float64:
    """The Cramér-Rao bound with both receivers noisy (Knapp and Carter, 1976).

    `snr_db` is each receiver's, within the band. `spectrum` gives the signal's power at even steps
    across the band, without any carrier; by default it is flat.
    """
    frequencies_hz, density = _spectrum(bandwidth_hz, spectrum)
    snrs = 10 ** (as_numbers("snr_db", snr_db, -200, 200)[..., np.newaxis] / 10) * density
    cells = bandwidth_hz * as_number("duration_s", duration_s, above=0)
    return (8 * np.pi**2 * cells * _spread(frequencies_hz, snrs**2 / (1 + 2 * snrs))) ** -0.5


def paper_delay_bound_s(
    snr_db: ArrayLike, *, bandwidth_hz: float, spectrum: ArrayLike | None = None
) -> Float64:
    """The HF paper's (33). It leaves out the time-bandwidth product, so estimators can beat it."""
    snrs = 10 ** (as_numbers("snr_db", snr_db, -200, 200) / 10)
    return (8 * np.pi**2 * _spread(*_spectrum(bandwidth_hz, spectrum)) * snrs) ** -0.5
