"""The fingerprint database: a grid's rays through the map, and through draws of its errors."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from skyfix.checks import as_count, as_seed
from skyfix.errors import InputError
from skyfix.io.archives import read_archive, write_archive
from skyfix.io.files import total_memory
from skyfix.kernels.arrays import Float32, Float64
from skyfix.urban.scenes import MapErrors, Scene
from skyfix.urban.sites import Sensors, Site, as_site

__all__ = [
    "Database",
    "build_database",
    "fill_database",
    "kept_database",
    "open_database",
]

_KIND, _PATHS = "fingerprint database", 8


@dataclass(frozen=True, eq=False)
class Database:
    """`delay_s` and `strength`, the gain's magnitude, are (world, point, sensor, path).

    World 0 is the map. Paths are strongest first, and padded with NaN and 0. The points are
    the grid's, and then the halo's.
    """

    site: Site
    seed: int
    points_m: Float64
    delay_s: Float32
    strength: Float32

    @property
    def grid_size(self) -> int:
        return int(np.sum(self.site.depth_m(self.points_m) > -self.site.step_m))

    def save(self, path: str | PathLike[str]) -> None:
        arrays = {name: getattr(self, name) for name in ("points_m", "delay_s", "strength")}
        write_archive(path, _KIND, {"site": self.site.described(), "seed": self.seed}, arrays)


def open_database(path: str | PathLike[str]) -> Database:
    """Read what `Database.save` wrote."""
    about, arrays = read_archive(path, _KIND)
    return Database(Site.restored(about["site"]), about["seed"], **arrays)


def fill_database(
    site: Site, worlds: int, seed: int, workers: int | None, progress: Callable[[int, int], None]
) -> Database:
    """Trace a site's grid."""
    count, seed = 1 + as_count("worlds", worlds, maximum=100), as_seed(seed)
    west, east, south, north = site.area_m
    points = (
        ((east - west) / site.step_m + 1)
        * ((north - south) / site.step_m + 1)
        * len(site.heights_m)
    )
    if (size := points * len(site.names) * _PATHS * (16 * count + 130)) > 0.8 * total_memory():
        raise InputError(
            f"{points:,.0f} points would take {size / 1e9:,.0f} GB; widen the step, "
            "or narrow the area"
        )
    grid_m = site.grid_m()
    points_m = np.concatenate((grid_m, site.halo_m()))
    delay_s, strength = np.empty((2, count, len(points_m), len(site.names), _PATHS), np.float32)
    for number in range(count):
        scene = site.world(seed, number) if number else site.scene
        paths = site.trace(
            scene,
            points_m,
            max_paths=_PATHS,
            workers=workers,
            progress=lambda done, total: progress(done, count * total),
        )
        delay_s[number] = paths.delay_s.swapaxes(0, 1)
        strength[number] = np.abs(paths.gain).swapaxes(0, 1)
    if np.count_nonzero(strength[0, : len(grid_m), :, 0].any(axis=1)) < 50:
        raise InputError("under 50 points of the grid lie in the open and reach a sensor")
    return Database(site, seed, points_m, delay_s, strength)


def kept_database(
    path: Path,
    site: Site,
    worlds: int,
    seed: int,
    workers: int | None,
    progress: Callable[[int, int], None],
) -> Database:
    """The same, from a file if that holds it already. Another database there is left alone."""
    if not path.exists():
        (database := fill_database(site, worlds, seed, workers, progress)).save(path)
        return database
    database = open_database(path)
    settings = [json.dumps(each.described()) for each in (database.site, site)]
    if (settings[0], len(database.delay_s) - 1, database.seed) == (settings[1], worlds, seed):
        return database
    raise InputError(f"{path} was traced with other settings; choose another folder, or delete it")


def build_database(
    scene: Scene,
    sensors_m: Sensors,
    *,
    carrier_hz: float,
    area_m: ArrayLike | None = None,
    step_m: float = 3.0,
    heights_m: ArrayLike = 1.5,
    errors: MapErrors | None = None,
    worlds: int = 4,
    seed: int = 0,
    workers: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Database:
    """Trace a grid of points outside the buildings.

    Args:
        sensors_m: East, north and up, by name or as (sensor, 3).
        area_m: West, east, south and north; by default round the buildings and sensors.
        heights_m: The emitters' heights, one or several.
        errors, worlds: The grid is traced again through so many draws of the map's errors.
        workers: Threads; None uses every core. The result does not depend on it.
        progress: Takes how many more points are done, and of how many.
    """
    site = as_site(
        scene,
        sensors_m,
        carrier_hz=carrier_hz,
        area_m=area_m,
        step_m=step_m,
        heights_m=heights_m,
        errors=errors,
    )
    return fill_database(site, worlds, seed, workers, progress)
