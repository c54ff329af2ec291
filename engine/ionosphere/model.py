"""`Ionosphere`: a background, its solar drive and its disturbances."""

import copy
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyfix.checks import as_count, as_number, as_numbers, as_positions, as_seed, as_times, numeric
from skyfix.draws import Stream
from skyfix.errors import InputError
from skyfix.geodesy import to_unit
from skyfix.ionosphere.background import EPOCH_YEARS, background_of, identify, solar_level
from skyfix.ionosphere.calibration import Calibration
from skyfix.ionosphere.iri import FLUXES
from skyfix.kernels.arrays import Float64, Int64, Records
from skyfix.kernels.sky import LAYERS, LINK, Sky, read_layers
from skyfix.parallel import run_chunks

__all__ = [
    "CARRIERS_HZ",
    "DEFAULT_F107",
    "DEFAULT_KP",
    "Ionosphere",
    "Layers",
    "Links",
    "as_carriers",
    "unrest",
]

DEFAULT_F107, DEFAULT_KP = 120.0, 2.0
CARRIERS_HZ = (0.5e6, 100e6)

_CHUNK = 256
_MONTH = np.timedelta64(1, "M")
_MID_MONTH = np.timedelta64(14 * 24 + 12, "h")  # IRI's medians stand for the 15th


def unrest(kp: ArrayLike) -> Float64:
    """What Kp multiplies the random term and the scatter by: 1 at Kp 2, and 2 at Kp 9."""
    return (5 + np.asarray(kp, np.float64)) / (5 + DEFAULT_KP)


@dataclass(frozen=True)
class Layers:
    """Each array's last axis is E, F1, F2. A layer that is absent has no critical frequency."""

    critical_hz: Float64
    height_m: Float64
    semi_thickness_m: Float64


@dataclass(frozen=True, kw_only=True, eq=False)
class Ionosphere:
    """IRI's monthly median, and what departs from it.

    The first three numbers may be arrays, which broadcast with places and times.

    Attributes:
        f107: The 81-day mean of the 10.7 cm solar flux, from 60 to 300.
        kp: The planetary index. It scales the random term and each mode's scatter.
        sporadic_e_hz: The critical frequency of a sporadic E layer at 105 km; 0 for none.
        coefficients: "ccir", "ursi", or a folder of twelve monthly files in their format.
        calibration: A regional correction, from `calibrate` or `read_calibration`.
        variation: The relative deviation of the random term at Kp 2. It needs a seed.
        correlation_m: The distance at which that term's correlation has fallen to 0.61.
        twilight: The relative size of foF2's rise after dawn and dip after dusk. It needs a seed.
        wave_height_m, wave_length_m, wave_period_s: A travelling disturbance of the F layers.
    """

    f107: ArrayLike = DEFAULT_F107
    kp: ArrayLike = DEFAULT_KP
    sporadic_e_hz: ArrayLike = 0.0
    coefficients: str | os.PathLike[str] = "ccir"
    calibration: Calibration | None = None
    variation: float = 0.07
    correlation_m: float = 1000e3
    twilight: float = 0.05
    wave_height_m: float = 0.0
    wave_length_m: float = 300e3
    wave_period_s: float = 1200.0
    name: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        as_numbers("f107", self.f107, FLUXES[0], FLUXES[-1])
        as_numbers("kp", self.kp, 0, 9)
        sporadic_hz = as_numbers("sporadic_e_hz", self.sporadic_e_hz, 0, 50e6)
        as_numbers("sporadic_e_hz", sporadic_hz[sporadic_hz > 0], 1e5, 50e6)
        as_number("variation", self.variation, minimum=0, maximum=0.3)
        as_number("correlation_m", self.correlation_m, minimum=10e3)
        as_number("twilight", self.twilight, minimum=0, maximum=0.5)
        as_number("wave_height_m", self.wave_height_m, minimum=0, maximum=100e3)
        as_number("wave_length_m", self.wave_length_m, minimum=10e3)
        as_number("wave_period_s", self.wave_period_s, minimum=60)
        object.__setattr__(self, "name", identify(os.fspath(self.coefficients)))
        if not isinstance(self.calibration, Calibration | None):
            raise InputError("calibration must come from calibrate() or read_calibration(path)")
        if self.calibration and self.calibration.coefficients != self.name:
            raise InputError(
                f"the calibration corrects the {self.calibration.coefficients} coefficients, "
                f"not {self.name}; use those, or calibrate again"
            )

    def driven(self, **arrays: Float64 | np.float64) -> "Ionosphere":
        """With other values of the first three attributes, which the caller has checked."""
        other = copy.copy(self)
        vars(other).update(arrays)
        return other

    def layers(
        self,
        points_deg: ArrayLike,
        time: object,
        *,
        seed: int | None = None,
        trial: ArrayLike = 0,
        workers: int | None = None,
    ) -> Layers:
        """The layers over places (..., 2) at times, which broadcast. No seed gives the median."""
        links = Links.of(self, points_deg, points_deg, time, 10e6, seed, trial)
        out = links.run(read_layers, (LAYERS, 3), np.float64, workers)
        return Layers(*np.moveaxis(out, -1, 0))


def as_carriers(carrier_hz: ArrayLike) -> Float64:
    carriers_hz = numeric("carrier_hz", carrier_hz)
    if carriers_hz.size and 0 < (lowest := carriers_hz.min()) < 100:
        raise InputError(f"carrier_hz={lowest:g} is far below HF; for MHz pass {lowest:g}e6")
    return as_numbers("carrier_hz", carriers_hz, *CARRIERS_HZ)


def _as_trials(trial: ArrayLike) -> Int64:
    trials = numeric("trial", trial)
    for end in (trials.min(), trials.max()) if trials.size else ():
        as_count("trial", end.item(), maximum=2**63 - 1)
    return trials


def _months(times: NDArray[np.datetime64]) -> Float64:
    """Months since the middle of January 1970."""
    month = (times - _MID_MONTH).astype("datetime64[M]")
    before = month + _MID_MONTH
    return month.astype(np.int64) + (times - before) / (month + _MONTH + _MID_MONTH - before)


@dataclass(frozen=True)
class Links:
    """Checked links in the kernels' form, with the ionosphere that they pass through."""

    ionosphere: Ionosphere
    seed: int | None
    records: Records
    epochs: Int64

    @staticmethod
    def of(
        ionosphere: Ionosphere | None,
        from_deg: ArrayLike,
        to_deg: ArrayLike,
        time: object,
        carrier_hz: ArrayLike,
        seed: int | None,
        trial: ArrayLike,
    ) -> "Links":
        """Check and broadcast the arguments that every question about a link has."""
        sky = Ionosphere() if ionosphere is None else ionosphere
        if not isinstance(sky, Ionosphere):
            raise InputError(f"ionosphere={sky!r} must be a skyfix.Ionosphere")
        times = as_times("time", time)
        months = _months(times)
        ends = {
            "start": to_unit(as_positions("from_deg", from_deg)),
            "end": to_unit(as_positions("to_deg", to_deg)),
        }
        columns = {
            "carrier_hz": as_carriers(carrier_hz),
            "time_s": times.astype(np.int64) / 1e6,
            "month": months % 12,
            "solar": solar_level(np.asarray(sky.f107, np.float64)),
            "variation": unrest(sky.kp) * (0.0 if seed is None else sky.variation),
            "sporadic_hz": np.asarray(sky.sporadic_e_hz),
            "trial": _as_trials(trial),
        }
        shapes = [end.shape[:-1] for end in ends.values()] + [np.shape(c) for c in columns.values()]
        try:
            records = np.empty(np.broadcast_shapes(*shapes), LINK)
        except ValueError as error:
            raise InputError(
                "the places, times, carriers, trials and the ionosphere's arrays do not broadcast: "
                f"{', '.join(str(shape) for shape in shapes if shape)}"
            ) from error
        for name, column in (ends | columns).items():
            records[name] = column
        epochs = np.empty(records.shape, np.int64)
        epochs[...] = 1970 + EPOCH_YEARS * np.round(months / (12 * EPOCH_YEARS))
        return Links(sky, None if seed is None else as_seed(seed), records, epochs)

    def sky(self, epoch: int, months: Float64) -> Sky:
        """The kernels' view of the ionosphere, good for these months of one epoch."""
        model = self.ionosphere
        grids = background_of(os.fspath(model.coefficients), model.name, epoch, model.calibration)
        needed = np.flatnonzero(
            np.bincount(np.append(np.floor(months), np.ceil(months)).astype(int) % 12)
        )
        return Sky(
            grids.grids(needed.tolist()),
            grids.gyro_hz,
            self.seed or 0,
            int(Stream.WEATHER),
            0.0 if self.seed is None else float(model.twilight),
            float(model.correlation_m),
            float(model.wave_height_m),
            float(model.wave_length_m),
            float(model.wave_period_s),
        )

    def run(
        self,
        kernel: Callable[..., None],
        shape: tuple[int, ...],
        dtype: Any,
        workers: int | None,
        *options: float,
        grouped: bool = False,
    ) -> NDArray[Any]:
        """Call `kernel(sky, links, *options, out)`. Each link has an output of `shape`.

        If `grouped`, the links along the last axis, which share a time, have one output.
        """
        axes = self.records.shape[: self.records.ndim - grouped]
        records = self.records.reshape(-1, *self.records.shape[len(axes) :])
        epochs = (self.epochs[..., 0] if grouped else self.epochs).reshape(-1)
        out = np.empty((len(records), *shape), dtype)
        distinct = np.unique(epochs).tolist()
        for epoch in distinct:
            own = epochs == epoch if len(distinct) > 1 else slice(None)
            links, results = records[own], out[own]
            sky = self.sky(epoch, links["month"])
            _run_epoch(kernel, sky, links, options, results, workers)
            if len(distinct) > 1:
                out[own] = results
        return out.reshape((*axes, *shape))


def _run_epoch(
    kernel: Callable[..., None],
    sky: Sky,
    links: Records,
    options: tuple[float, ...],
    out: NDArray[Any],
    workers: int | None,
) -> None:
    def work(rows: slice) -> None:
        kernel(sky, links[rows], *options, out[rows])

    run_chunks(work, len(links), chunk=_CHUNK, workers=workers)
