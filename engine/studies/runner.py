"""Running a study: chunks are saved as they finish, so the same call resumes."""

import json
import shutil
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray

from skyfix.checks import as_seed
from skyfix.errors import InputError
from skyfix.io.files import read_text, require_space, staged, total_memory
from skyfix.io.results import open_results, write_results
from skyfix.kernels.arrays import Records
from skyfix.parallel import run_chunks, spread, worker_count
from skyfix.solvers import Status
from skyfix.studies.outcomes import OUTCOME, Chunk, chunk_size, run_chunk
from skyfix.studies.statistics import STATISTICS, summarise
from skyfix.studies.study import Study
from skyfix.studies.study_files import AnyStudy, identity_of, load_study

__all__ = ["run_study"]

_BYTES_A_FIX = 30  # in memory while they are summarised
_BYTES_A_CELL = 400
_MOST_DRIVERS = 1024
_LIBRARIES = ("numpy", "scipy", "numba", "jax", "PyIRI")


def _difference(old: Any, new: Any) -> str:
    """The first key at which two tables differ."""
    for key in {**new, **old} if isinstance(old, dict) and isinstance(new, dict) else ():
        if old.get(key) != new.get(key):
            return f"{key}.{_difference(old.get(key), new.get(key))}".rstrip(".")
    return ""


def _prepare(folder: Path, identity: dict[str, Any], force: bool) -> bool:
    """Make the folder this run's, or refuse. Return whether the run is finished already."""
    marker, results = folder / "study.json", folder / "results.nc"
    try:
        found = json.loads(read_text(marker, limit_mb=1000)) if marker.exists() else None
    except json.JSONDecodeError:
        found = None
    if json.dumps(found) == json.dumps(identity):  # the order of receivers and methods matters too
        return results.exists()
    if not force and any(path.exists() for path in (marker, results, folder / ".chunks")):
        setting = _difference(found, identity) or "setting or order"
        raise InputError(
            f"{folder} holds a study that differs in its {setting}; "
            "choose another folder, or pass --force"
        )
    shutil.rmtree(folder / ".chunks", ignore_errors=True)
    results.unlink(missing_ok=True)
    with staged(folder) as scratch:
        (scratch / marker.name).write_text(json.dumps(identity, indent=1), encoding="utf-8")
    return False


def _dataset(study: Study, outcomes: Records, identity: dict[str, Any]) -> xarray.Dataset:
    """Outcomes (estimator, solver, case, row) under their names, with their summaries."""
    outer = {"estimator": list(study.methods[0]), "solver": list(study.methods[1])} | study.swept
    places: dict[str, Any] = {}
    if study.grid:
        places = dict(zip(("lat_deg", "lon_deg"), study.grid.axes(), strict=True))
    elif study.points_deg is not None:
        places = {"point": np.arange(len(study.points))}
    cells = outer | places
    shaped = outcomes.reshape(*map(len, cells.values()), study.trials)
    status = {
        "flag_values": np.array(list(Status), np.int8),
        "flag_meanings": " ".join(each.label for each in Status),
    }
    error = (
        "Cramer-Rao bound on the RMS error"
        if study.depth == "bound"
        else "distance from the fix to the transmitter"
    )
    about = {"error_km": {"units": "km", "long_name": error}, "status": status, "in_ellipse": {}}
    arrays: dict[str, Any] = {
        name: ((*cells, "trial"), np.ascontiguousarray(shaped[name]), about[name]) for name in about
    }
    pooled = shaped.reshape(*map(len, outer.values()), -1)
    for prefix, axes, summary in (
        ("", cells, summarise(shaped)),
        ("overall_", outer, summarise(pooled)),
    ):
        for name, (value, *ends) in summary.items():
            blank = np.nan if study.depth == "bound" and name == "coverage" else 0.0
            unit = {"units": "km" if name.endswith("km") else "1"}
            arrays[prefix + name] = (*axes,), value + blank, unit | {"long_name": STATISTICS[name]}
            arrays[f"{prefix}{name}_ci"] = (
                (*axes, "end"),
                np.stack(ends, axis=-1) + blank,
                unit | {"long_name": "95 % interval"},
            )
    coordinates = cells | {"trial": np.arange(study.trials), "end": ["low", "high"]}
    if "point" in places:
        coordinates |= {
            "lat_deg": ("point", study.points[:, 0]),
            "lon_deg": ("point", study.points[:, 1]),
        }
    networks = [dict(case.receivers) for case in study.cases]
    attributes = {
        key: json.dumps(value) if isinstance(value, dict) else value
        for key, value in identity.items()
    }
    attributes |= {
        "versions": json.dumps({name: version(name) for name in _LIBRARIES}),
        "networks": json.dumps(networks),
    }
    return xarray.Dataset(arrays, coordinates, attributes)


def run_study(
    study: AnyStudy,
    *,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    force: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> xarray.Dataset:
    """Run every trial through every method, and return each error with summaries.

    Args:
        study: A `Study`, or a scenario by name, as a TOML file or as a `Scenario`.
        out: A folder for results.nc. The same call resumes in it, and redoes nothing.
        force: Start again in a folder that holds another study.
        workers: Threads; None uses every core. The result does not depend on it.
        cluster: The address of a Dask scheduler, whose workers then run the trials.
        progress: Takes how many more trials are done, and of how many.
    """
    study, seed = load_study(study), as_seed(seed)
    worker_count(workers)
    rows, size = len(study.points) * study.trials, chunk_size(study)
    shape = *map(len, study.methods), len(study.cases), rows
    fixes = np.prod(shape, dtype=float)
    if (needed := fixes * (_BYTES_A_FIX + _BYTES_A_CELL / study.trials)) > 0.8 * total_memory():
        raise InputError(
            f"{fixes:,.0f} fixes would take {needed / 1e9:,.0f} GB of memory, and there are "
            f"{total_memory() / 1e9:.0f}; run fewer trials at a time, with different seeds"
        )
    identity, folder = identity_of(study, seed), None if out is None else Path(out)
    if folder:
        require_space(folder, int(fixes * (2 * OUTCOME.itemsize + _BYTES_A_CELL / study.trials)))
        if _prepare(folder, identity, force):
            progress(rows * len(study.cases), rows * len(study.cases))
            return open_results(folder)
    outcomes, each_case = np.empty(shape, OUTCOME), -(-rows // size)

    def work(numbers: slice) -> None:
        case, place = divmod(numbers.start, each_case)
        chunk = Chunk(case, place * size, min((place + 1) * size, rows))
        own = outcomes[:, :, case, chunk.start : chunk.stop]
        path = folder and folder / ".chunks" / f"{case}-{chunk.start}-{chunk.stop}"
        if path and path.exists() and path.stat().st_size == own.nbytes:
            own[...] = np.fromfile(path, OUTCOME).reshape(own.shape)
        else:
            own[...] = result = run(chunk)
            if path:  # a chunk that a kill cuts short has the wrong size
                path.parent.mkdir(exist_ok=True)
                result.tofile(path)
        progress(chunk.stop - chunk.start, rows * len(study.cases))

    with spread(partial(run_chunk, study, seed), workers, cluster, most=_MOST_DRIVERS) as (
        run,
        threads,
    ):
        run_chunks(work, len(study.cases) * each_case, chunk=1, workers=threads)
    results = _dataset(study, outcomes, identity)
    if folder:
        write_results(results, folder)
        shutil.rmtree(folder / ".chunks")
    return results
