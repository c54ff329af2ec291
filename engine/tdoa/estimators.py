"""The delay estimators by name."""

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import TypeVar

from skyfix.checks import choose
from skyfix.errors import InputError
from skyfix.tdoa.baselines import fs_gcc, leading_edge
from skyfix.tdoa.classical import WEIGHTINGS, first_arrival, strongest_peak
from skyfix.tdoa.delays import Estimator, PairEstimator
from skyfix.tdoa.learned import load_estimator, shipped

__all__ = ["DEFAULT_ESTIMATOR", "ESTIMATORS", "Method", "as_estimator", "named"]

Method = str | PathLike[str] | Estimator
Each = TypeVar("Each")

ESTIMATORS: Mapping[str, PairEstimator] = MappingProxyType(
    {
        "lag-net": shipped,
        "first-arrival": first_arrival,
        **{f"gcc-{name}": partial(strongest_peak, code) for name, code in WEIGHTINGS.items()},
        "fs-gcc": partial(fs_gcc, False),
        "fs-gcc-weighted": partial(fs_gcc, True),
        "leading-edge": leading_edge,
    }
)
DEFAULT_ESTIMATOR = "lag-net"


def as_estimator(method: Method, name: str = "method") -> PairEstimator:
    """An estimator from its name, from a weight file or its folder, or the user's own."""
    if callable(method):
        return lambda pairs, sample_rate_hz, max_lag_s: method(
            pairs.references[pairs.rows[:, 0]],
            pairs.others[pairs.rows[:, 1]],
            sample_rate_hz=sample_rate_hz,
            max_lag_s=max_lag_s,
        )
    is_path = isinstance(method, str | PathLike) and method not in ESTIMATORS
    if is_path and (Path(method).suffix or Path(method, "weights.safetensors").exists()):
        return load_estimator(method)
    try:
        return choose(name, method, ESTIMATORS)
    except InputError as error:
        raise InputError(f"{error}, or the folder that `skyfix train` wrote") from None


def named(methods: Sequence[Each] | Mapping[str, Each]) -> dict[str, Each]:
    """Estimators or solvers, each under a name of its own."""
    if isinstance(methods, Mapping):
        table = dict(methods)
    else:
        listed = list(methods) if isinstance(methods, list | tuple) else [methods]
        names = [
            str(each)
            if isinstance(each, str | PathLike)
            else getattr(each, "__name__", type(each).__name__)
            for each in listed
        ]
        table = dict(zip(names, listed, strict=True))  # type: ignore[arg-type]
        if len(table) < len(listed):
            raise InputError(
                f"two of the methods {', '.join(names)} share a name; pass a dictionary of them"
            )
    if not table:
        raise InputError("there must be at least one method")
    return table
