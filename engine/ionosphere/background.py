"""The background's grids, kept on disk and in memory, so that PyIRI computes each only once."""

import contextlib
import hashlib
import tempfile
import threading
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from skyfix.ionosphere import iri
from skyfix.ionosphere.calibration import Calibration
from skyfix.kernels.arrays import Float32, Float64
from skyfix.kernels.sky import FIELDS

__all__ = ["EPOCH_YEARS", "Background", "background_of", "identify", "solar_level"]

EPOCH_YEARS = 5
"""The year matters only through the geomagnetic field, so it is rounded to a multiple of this."""

_BUILT_IN = ("ccir", "ursi")
_LOCK = threading.RLock()


@cache
def _folder() -> Path:
    recipe = hashlib.sha256(Path(iri.__file__).read_bytes()).hexdigest()[:8]
    return platformdirs.user_cache_path("skyfix") / f"pyiri-{version('PyIRI')}-{recipe}"


def _kept(name: str, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """An array from the cache folder. One that is missing or damaged is computed again."""
    path = _folder() / f"{name}.npy"
    with _LOCK:
        with contextlib.suppress(OSError, ValueError, EOFError):
            return np.load(path)
        array = compute()
    with contextlib.suppress(OSError):  # a folder that cannot be written only costs time
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            np.save(Path(scratch, path.name), array)
            Path(scratch, path.name).replace(path)
    return array


@cache
def _solar_curve() -> Float64:
    return _kept("solar", iri.solar_curve)


def solar_level(f107: Float64) -> Float64:
    """Where a solar flux lies between the grids' two levels."""
    return np.interp(f107, iri.FLUXES, _solar_curve())


def identify(coefficients: str) -> str:
    """A name for a set of coefficients: a folder's is taken from its contents."""
    if coefficients.lower() in _BUILT_IN:
        return coefficients.lower()
    files = iri.coefficient_files(Path(coefficients))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files.values()))
    return f"{next(iter(files))[:4]}-{digest.hexdigest()[:12]}"


class Background:
    """One epoch's grids, corrected. A month is filled in when it is first needed."""

    def __init__(self, coefficients: str, name: str, year: int, calibration: Calibration | None):
        self._name, self._year = name, year
        self._files = {} if name in _BUILT_IN else iri.coefficient_files(Path(coefficients))
        self._filled: set[int] = set()
        shape = len(iri.LATITUDES_DEG), iri.TIMES, iri.TIMES, 2 * len(FIELDS)
        self._grids = np.zeros((12, *shape), np.float32)  # pages cost memory once written
        self._factors = None if calibration is None else _correction(calibration)
        self.gyro_hz = _kept(f"field-{year}", partial(iri.gyro_grid, year))

    def grids(self, months: Iterable[int]) -> Float32:
        """All twelve grids, of which at least these are filled."""
        with _LOCK:
            for month in sorted(set(months) - self._filled):
                compute = partial(iri.month_grid, self._name[:4], self._files, self._year, month)
                self._grids[month] = _kept(f"{self._name}-{self._year}-{month + 1:02}", compute)
                if self._factors is not None:
                    self._grids[month] *= self._factors
                self._filled.add(month)
        return self._grids


def _correction(calibration: Calibration) -> Float32:
    nodes_deg = np.stack(np.meshgrid(iri.LATITUDES_DEG, iri.LONGITUDES_DEG, indexing="ij"), -1)
    local_h = np.arange(iri.TIMES) * 24 / iri.TIMES
    factors = [calibration.factors(field, nodes_deg, local_h) for field in FIELDS]
    return np.stack(2 * factors, axis=-1, dtype=np.float32)


_background = lru_cache(maxsize=4)(Background)


def background_of(
    coefficients: str, name: str, year: int, calibration: Calibration | None
) -> Background:
    """The grids for these coefficients, whose `name` is from `identify`, shared by all threads."""
    with _LOCK:
        return _background(coefficients, name, year, calibration)
