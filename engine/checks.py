"""Checks on arguments. Each raises an `InputError` that names the argument and what is wrong."""

import difflib
import math
import numbers
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyfix.errors import InputError
from skyfix.kernels.arrays import Complex64, Float64, magnitude_scale

__all__ = [
    "MAX_STATIONS",
    "as_batch",
    "as_count",
    "as_instant",
    "as_number",
    "as_numbers",
    "as_positions",
    "as_sample_rate",
    "as_samples",
    "as_seed",
    "as_stations",
    "as_times",
    "choose",
    "numeric",
]

Choice = TypeVar("Choice")

MAX_STATIONS = 256


def as_number(
    name: str,
    value: object,
    *,
    minimum: float = -math.inf,
    maximum: float = math.inf,
    above: float = -math.inf,
) -> float:
    """A finite real number in a range."""
    number = np.asarray(value) if isinstance(value, numbers.Real | np.ndarray) else np.array("")
    if number.ndim or number.dtype.kind not in "iuf" or not np.isfinite(number):
        raise InputError(f"{name}={value!r} is not a finite number")
    if number <= above:
        raise InputError(f"{name}={value} must be above {above:g}")
    if number < minimum:
        raise InputError(f"{name}={value} must be at least {minimum:g}")
    if number > maximum:
        raise InputError(f"{name}={value} must be at most {maximum:g}")
    return float(number)


def as_count(name: str, value: object, *, minimum: int = 0, maximum: int) -> int:
    """A whole number in a range."""
    if not isinstance(value, numbers.Integral) or not minimum <= int(value) <= maximum:
        raise InputError(f"{name}={value!r} must be a whole number from {minimum} to {maximum:,}")
    return int(value)


def as_sample_rate(sample_rate_hz: object) -> float:
    """A sample rate."""
    return as_number("sample_rate_hz", sample_rate_hz, above=0, maximum=1e12)


def as_seed(seed: object) -> int:
    """A seed that the kernels' generator takes."""
    return as_count("seed", seed, maximum=2**63 - 1)


def choose(name: str, value: object, table: Mapping[str, Choice]) -> Choice:
    """Look a name up, suggesting the nearest one if it is unknown."""
    if isinstance(value, str) and value in table:
        return table[value]
    nearest = difflib.get_close_matches(str(value).lower(), table, n=1)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    raise InputError(f"{name}={value!r} is unknown{hint}; choose from {', '.join(table)}")


def numeric(name: str, value: ArrayLike, *, real: bool = True) -> NDArray[Any]:
    """An array of numbers, not copied if it is one already."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array: its rows differ in length") from error
    if array.dtype.kind not in ("iuf" if real else "iufc"):
        raise InputError(f"{name} must hold {'real ' * real}numbers, not {array.dtype}")
    return array


def as_numbers(name: str, value: ArrayLike, minimum: float, maximum: float) -> Float64:
    """An array of real numbers in a range."""
    array = np.asarray(numeric(name, value), np.float64)
    if not minimum <= array.min(initial=minimum) <= array.max(initial=minimum) <= maximum:
        wrong = array[~((array >= minimum) & (array <= maximum))][0]
        raise InputError(f"{name}={wrong:g} must be from {minimum:g} to {maximum:g}")
    return array


def _as_time(name: str, value: object) -> np.datetime64:
    try:
        time = datetime.fromisoformat(value.strip().upper()) if isinstance(value, str) else value
    except ValueError:
        time = None
    if not isinstance(time, datetime):
        raise InputError(f"{name}={value!r} is not a time such as '2024-03-20T12:00' (ISO 8601)")
    return np.datetime64(time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time)


def as_times(name: str, value: object) -> NDArray[np.datetime64]:
    """Times to the microsecond, from ISO text, `datetime` or `datetime64`. No zone means UTC."""
    times = np.asarray(value)
    if times.dtype.kind != "M":
        times = np.reshape([_as_time(name, each) for each in times.ravel().tolist()], times.shape)
    times = times.astype("datetime64[us]")
    known = (times >= np.datetime64("1930")) & (times < np.datetime64("2070"))
    if not known.all():
        raise InputError(f"{name}={times[~known][0]} is not within the years 1930 to 2069")
    return times


def as_instant(name: str, text: object) -> np.datetime64:
    """One time, keeping the nanoseconds of its text."""
    digits = re.search(r"[.,]\d{6}(\d{1,3})", str(text))
    return as_times(name, text).flat[0] + np.timedelta64(
        int(digits[1].ljust(3, "0")) if digits else 0, "ns"
    )


def as_batch(name: str, value: ArrayLike, *axes: str, real: bool = False) -> NDArray[Any]:
    """An array with the axes (batch, *axes). One item alone becomes a batch of one."""
    array = numeric(name, value, real=real)
    if array.ndim not in (len(axes), len(axes) + 1) or 0 in array.shape[-len(axes) :]:
        raise InputError(f"{name} has shape {array.shape}; expected (batch, {', '.join(axes)})")
    return array if array.ndim > len(axes) else array[np.newaxis]


def as_samples(name: str, batch: NDArray[Any], rows: slice) -> Complex64:
    """Rows of a batch as contiguous, finite complex64.

    This works a chunk at a time, so that no whole batch is copied and the check warms the cache.
    """
    chunk = batch[rows]
    if chunk.dtype != np.complex64 or not (chunk.flags.c_contiguous and chunk.flags.writeable):
        # Numba would compile every kernel again for a read-only array.
        with np.errstate(over="ignore"):
            chunk = np.array(chunk, np.complex64, order="C")
    if not math.isfinite(magnitude_scale(chunk.reshape(-1).view(np.float32))):
        row, *rest = np.unravel_index(np.argmin(np.abs(chunk) < 1e36), chunk.shape)
        place = (rows.start + row, *rest)
        raise InputError(
            f"{name}[{', '.join(map(str, place))}] is {batch[place]}; "
            "samples must be finite (no NaN) and fit in complex64"
        )
    return chunk


def as_positions(name: str, value: ArrayLike) -> Float64:
    """Latitudes and longitudes in degrees, on the last axis."""
    positions = np.require(numeric(name, value), np.float64, ["C", "W"])
    if positions.shape[-1:] != (2,):
        raise InputError(
            f"{name} has shape {positions.shape}; its last axis must be latitude, longitude"
        )
    limits = (positions[..., 0], 90), (positions, 360)
    if not all(
        -most <= part.min(initial=0) and part.max(initial=0) <= most for part, most in limits
    ):
        place = np.argwhere(~(np.abs(positions) <= (90, 360)))[0]
        raise InputError(
            f"{name}[{', '.join(map(str, place))}] is {positions[tuple(place)]}; expected "
            "latitude (-90 to 90), then longitude (-360 to 360), in degrees"
        )
    return positions


def as_stations(stations_deg: ArrayLike) -> Float64:
    """A network's positions, (station, 2)."""
    stations = as_positions("stations_deg", stations_deg)
    if stations.ndim != 2:
        raise InputError(f"stations_deg has shape {stations.shape}; expected (station, 2)")
    if not 3 <= len(stations) <= MAX_STATIONS:
        raise InputError(
            f"stations_deg has {len(stations)} stations; a fix needs 3 to {MAX_STATIONS}"
        )
    return stations
