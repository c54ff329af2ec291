"""Monthly grids of the layers, and the geomagnetic field, as PyIRI gives them."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from pymap3d import enu2uvw

from skyfix.errors import InputError
from skyfix.kernels.arrays import Float32, Float64

__all__ = [
    "FLUXES",
    "LATITUDES_DEG",
    "LONGITUDES_DEG",
    "TIMES",
    "coefficient_files",
    "gyro_grid",
    "month_grid",
    "solar_curve",
]

TIMES = 48
LATITUDES_DEG = np.linspace(-90, 90, 91)
LONGITUDES_DEG = np.arange(TIMES) * 360 / TIMES  # so a step east is a step on in local time
FLUXES = np.linspace(60, 300, 481)

# An Epstein layer of thickness B becomes a parabola of this many B: see docs/ionosphere.md.
_SEMI_THICKNESS = 2.6
_GYRO_HZ_PER_NT = 27.9925
_FIELD_HEIGHT_KM = 300.0

_LAT_DEG, _LON_DEG = (
    axis.ravel()
    for axis in np.meshgrid(LATITUDES_DEG.clip(-89.99, 89.99), LONGITUDES_DEG, indexing="ij")
)


def coefficient_files(folder: Path) -> dict[str, Path]:
    """A folder's twelve monthly files by name: ccir11.asc to ccir22.asc, or else ursi11.asc on."""
    if not folder.is_dir():
        raise InputError(f"coefficients={str(folder)!r} is not 'ccir', 'ursi' or a folder")
    found = {path.name.lower(): path for path in (*folder.glob("*/*"), *folder.glob("*"))}
    sets = [[f"{kind}{month}.asc" for month in range(11, 23)] for kind in ("ccir", "ursi")]
    names = max(sets, key=lambda names: len(found.keys() & names))
    if missing := [name for name in names if name not in found]:
        raise InputError(f"{folder} lacks the coefficient file {missing[0]}; it needs all twelve")
    return {name: found[name] for name in names}


def _monthly_means(
    kind: str, files: Mapping[str, Path], year: int, month: int
) -> list[dict[str, Float64]]:
    import PyIRI

    name, hours = f"{kind}{month + 11}.asc", np.arange(TIMES) * 24 / TIMES
    with tempfile.TemporaryDirectory() as scratch:
        folder = PyIRI.coeff_dir
        if files:  # PyIRI reads every kind of coefficient from one folder
            skipped = shutil.ignore_patterns("*.nc", "*.pdf")
            folder = shutil.copytree(
                folder, Path(scratch, "all"), ignore=skipped, copy_function=shutil.copyfile
            )
            shutil.copyfile(files[name], folder / kind.upper() / name)
        try:
            with np.errstate(all="ignore"):
                f2, f1, e, *_ = PyIRI.edp_update.IRI_monthly_mean_par(
                    year, month + 1, hours, _LON_DEG, _LAT_DEG, str(folder), int(kind == "ursi")
                )
            if not np.all(f2["fo"] > 0) or not np.isfinite(f2["hm"] + f2["B_bot"]).all():
                raise ValueError("they give no F2 layer in places")
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{files.get(name, name)} does not hold coefficients in IRI's format: {error}"
            ) from error
    return [e, f1, f2]


def month_grid(kind: str, files: Mapping[str, Path], year: int, month: int) -> Float32:
    """The kernels' grid for one month, counted from 0. `files` replace PyIRI's of that `kind`."""
    e, *upper = _monthly_means(kind, files, year, month)
    fields = [1e6 * e["fo"], 1e3 * e["hm"]]
    for layer in upper:
        fields += [1e6 * layer["fo"], 1e3 * layer["hm"], 1e3 * _SEMI_THICKNESS * layer["B_bot"]]
    by_ut = np.stack(fields, axis=-1, dtype=np.float32).reshape(
        TIMES, len(LATITUDES_DEG), TIMES, -1
    )
    columns = [np.roll(by_ut[:, :, column], column, axis=0) for column in range(TIMES)]
    return np.ascontiguousarray(np.stack(columns).transpose(2, 0, 1, 3))


def gyro_grid(year: int) -> Float32:
    """IGRF at the F region, as vectors of gyrofrequency on the Earth's axes."""
    import PyIRI

    _, north, east, down, *_ = PyIRI.igrf_library.inclination(
        PyIRI.coeff_dir, float(year), _LON_DEG, _LAT_DEG, _FIELD_HEIGHT_KM, only_inc=False
    )
    vectors = np.stack(enu2uvw(east, north, -down, _LAT_DEG, _LON_DEG), axis=-1)
    return (_GYRO_HZ_PER_NT * vectors).astype(np.float32).reshape(len(LATITUDES_DEG), TIMES, 3)


def solar_curve() -> Float64:
    """Where each of `FLUXES` lies between the grids' levels, IG12 = 0 and IG12 = 100."""
    import PyIRI

    return np.array([PyIRI.main_library.F107_2_IG12(flux) / 100 for flux in FLUXES])
