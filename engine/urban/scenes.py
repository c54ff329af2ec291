"""Scenes: footprints extruded from flat ground, in metres east and north of an origin."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pymap3d
import shapely
from numpy.typing import ArrayLike, NDArray

from skyfix.checks import as_number, as_numbers, as_positions, as_seed, choose
from skyfix.draws import Stream, normal, uniform
from skyfix.errors import InputError
from skyfix.io.buildings import read_outlines
from skyfix.kernels.arrays import Float64
from skyfix.kernels.walls import heights_under
from skyfix.urban.geometry import Geometry, geometry_of
from skyfix.urban.materials import MATERIALS, material_of

__all__ = ["FURTHEST_M", "Building", "MapErrors", "Scene", "as_points", "read_scene"]

_LEVEL_M, _TALLEST_M = 3.0, 2000.0
FURTHEST_M, _MOST_BUILDINGS = 50e3, 100_000
_CANOPIES = ("roof", "carport", "canopy")
_LENGTH = re.compile(r"(\d+[.,]?\d*)\s*(m|met(?:er|re)s?|ft|feet|'|)(?:\s*(\d+)\")?")


@dataclass(frozen=True)
class Building:
    """`footprint` is a Shapely polygon, or its corners. `contrast` scales the permittivity."""

    footprint: Any
    height_m: float
    material: str = "concrete"
    name: str = ""
    contrast: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.footprint, shapely.Geometry):
            corners = as_numbers("footprint", self.footprint, -FURTHEST_M, FURTHEST_M)
            if corners.shape[1:] != (2,) or len(corners) < 3:
                raise InputError("footprint must be three or more corners, east and north")
            object.__setattr__(self, "footprint", shapely.Polygon(corners))
        as_number("height_m", self.height_m, above=0, maximum=_TALLEST_M)
        choose("material", self.material, MATERIALS)


@dataclass(frozen=True, kw_only=True)
class MapErrors:
    """How the world differs from its map.

    Each building is moved east and north by `position_m` and raised by `height_m`, both standard
    deviations, and its permittivity is off by up to the share `permittivity`. Each link has diffuse
    power `diffuse_db` from its rays', which decays over `diffuse_s` from the first.
    """

    position_m: float = 0.5
    height_m: float = 2.0
    permittivity: float = 0.3
    diffuse_db: float = -15.0
    diffuse_s: float = 100e-9

    def __post_init__(self) -> None:
        as_number("position_m", self.position_m, minimum=0, maximum=100)
        as_number("height_m", self.height_m, minimum=0, maximum=100)
        as_number("permittivity", self.permittivity, minimum=0, maximum=0.9)
        as_number("diffuse_db", self.diffuse_db, minimum=-200, maximum=20)
        as_number("diffuse_s", self.diffuse_s, minimum=1e-10, maximum=1e-5)


def as_points(name: str, value: ArrayLike) -> Float64:
    """Metres east, north and up, (point, 3)."""
    points = np.array(as_numbers(name, value, -FURTHEST_M, FURTHEST_M), ndmin=2, order="C")
    if points.shape[1:] != (3,):
        raise InputError(
            f"{name} has shape {np.shape(value)}; expected (count, 3): east, north, up"
        )
    if np.any(points[:, 2] <= 0):
        raise InputError(f"{name}[{np.argmin(points[:, 2])}] is not above the ground")
    return points


@dataclass(frozen=True, eq=False)
class Scene:
    """Buildings on flat ground.

    `origin_deg` is None if the scene has no place on Earth. `notes` counts what was assumed or
    skipped when it was read.
    """

    buildings: Sequence[Building]
    ground: str = "medium_dry_ground"
    origin_deg: tuple[float, float] | None = None
    notes: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "buildings", tuple(self.buildings))
        choose("ground", self.ground, MATERIALS)

    @cached_property
    def geometry(self) -> Geometry:
        return geometry_of(
            [each.footprint for each in self.buildings],
            np.array([each.height_m for each in self.buildings], float),
        )

    def roof_height_m(self, points_m: Float64) -> Float64:
        """Of the building at each point (point, 2 or 3); 0 in the open."""
        out = np.empty(len(points_m))
        heights_under(
            self.geometry.walls, self.geometry.boxes, np.array(points_m, float, order="C"), out
        )
        return out

    def in_the_open(self, points_m: Float64) -> NDArray[np.bool_]:
        """Whether each point (point, 3) lies outside the buildings."""
        return points_m[:, 2] > self.roof_height_m(points_m)

    def require_outside(self, names: Sequence[str], points_m: Float64) -> None:
        """Refuse a point that is inside a building, naming both."""
        roofs_m = self.roof_height_m(points_m)
        for name, point, roof_m in zip(names, points_m, roofs_m, strict=True):
            if point[2] <= roof_m:
                place = shapely.Point(point[:2])
                own = min(
                    self.buildings,
                    key=lambda each: (each.footprint.distance(place), -each.height_m),
                )
                raise InputError(
                    f"{name}, {point[2]:g} m up, is inside {own.name or 'a building'}, "
                    f"which is {round(roof_m, 1):g} m high"
                )

    def to_local_m(self, positions_deg: ArrayLike) -> Float64:
        """Metres east and north, from latitude and longitude on the last axis."""
        if self.origin_deg is None:
            raise InputError(
                "this scene has no place on Earth; give positions in metres, or an origin"
            )
        lat_deg, lon_deg = np.moveaxis(as_positions("positions_deg", positions_deg), -1, 0)
        return np.stack(pymap3d.geodetic2enu(lat_deg, lon_deg, 0, *self.origin_deg, 0)[:2], axis=-1)

    def to_degrees(self, points_m: Float64) -> Float64:
        """The reverse; NaN if the scene has no origin."""
        if self.origin_deg is None:
            return np.full((*points_m.shape[:-1], 2), np.nan)
        east_m, north_m = np.nan_to_num(points_m[..., 0]), np.nan_to_num(points_m[..., 1])
        found = pymap3d.enu2geodetic(east_m, north_m, 0, *self.origin_deg, 0)
        return np.stack(found[:2], axis=-1) + 0 * points_m[..., :2]

    def perturbed(self, errors: MapErrors, *, seed: int, world: int = 0) -> "Scene":
        """A world that this could be the map of. No building is left under 1 m high."""
        draw = as_seed(seed), np.array([world])
        steps = normal(*draw, Stream.BUILDINGS, len(self.buildings), 3)[0]
        contrasts = 1 + errors.permittivity * (
            2 * uniform(*draw, Stream.MATERIALS, len(steps))[0] - 1
        )
        buildings = [
            replace(
                each,
                footprint=shapely.affinity.translate(each.footprint, *errors.position_m * step[:2]),
                height_m=max(each.height_m + errors.height_m * step[2], min(each.height_m, 1.0)),
                contrast=each.contrast * contrast,
            )
            for each, step, contrast in zip(self.buildings, steps, contrasts, strict=True)
        ]
        return replace(self, buildings=buildings)


def _metres(tag: object) -> float:
    """A length as OpenStreetMap writes it; NaN if it is none."""
    if not (found := _LENGTH.fullmatch(str(tag).strip().lower())):
        return math.nan
    value = float(found[1].replace(",", "."))
    return 0.3048 * (value + int(found[3] or 0) / 12) if found[2] in ("ft", "feet", "'") else value


def _height_m(tags: Mapping[str, Any], default_m: float) -> tuple[float, str]:
    """A building's height and what was assumed for it; or 0, and why it is skipped."""
    if tags.get("building") == "no":
        return 0.0, "skipped: not a building"
    if tags.get("location") == "underground":
        return 0.0, "skipped: underground"
    if (
        tags.get("building") in _CANOPIES
        or _metres(tags.get("min_height")) > 0
        or _metres(tags.get("building:min_level")) > 0
    ):
        return 0.0, "skipped: open underneath"
    height_m = _metres(tags.get("height", tags.get("height_m")))
    levels = _metres(tags.get("building:levels", tags.get("levels")))
    if 0 < height_m <= _TALLEST_M:
        return height_m, ""
    if 0 < _LEVEL_M * levels <= _TALLEST_M:
        return _LEVEL_M * levels, f"height assumed: {_LEVEL_M:g} m a level"
    if 0 in (height_m, levels):
        return 0.0, "skipped: no height above ground"
    return default_m, f"height assumed: {default_m:g} m"


def read_scene(
    path: str | PathLike[str],
    frame: str = "geographic",
    *,
    origin_deg: tuple[float, float] | None = None,
    default_height_m: float = 10.0,
    default_material: str = "concrete",
    ground: str = "medium_dry_ground",
) -> Scene:
    """Read buildings from OpenStreetMap (.osm, .pbf) or GeoJSON.

    Args:
        frame: "geographic" if the file holds longitude and latitude, or "local" for metres.
        origin_deg: The latitude and longitude of (0, 0); by default the buildings' middle.
        default_height_m, default_material: For buildings whose tags give none.
    """
    is_local = choose("frame", frame, {"geographic": False, "local": True})
    default_m = as_number("default_height_m", default_height_m, above=0, maximum=_TALLEST_M)
    choose("default_material", default_material, MATERIALS)
    outlines, notes = read_outlines(Path(path)), Counter[str]()
    kept: list[tuple[Any, float, str, str]] = []
    for shape, tags in outlines:
        height_m, note = (
            _height_m(tags, default_m) if shape else (0.0, "skipped: no closed outline")
        )
        material = material_of(tags.get("building:material", tags.get("material")))
        notes.update([note] * bool(note))
        if height_m:
            notes.update([f"material assumed: {default_material}"] * (material is None))
            kept.append(
                (shape, height_m, material or default_material, str(tags.get("name") or ""))
            )
    if not 0 < len(kept) <= _MOST_BUILDINGS:
        raise InputError(
            f"{path} has {len(kept):,} usable buildings, and a scene takes 1 to {_MOST_BUILDINGS:,}"
        )

    shapes = np.array([each[0] for each in kept])
    origin = None if origin_deg is None else tuple(as_positions("origin_deg", origin_deg).tolist())
    if not is_local:
        lon_deg, lat_deg = shapely.get_coordinates(shapes).T
        lon_deg = np.unwrap(lon_deg, period=360)
        if np.abs(lat_deg).max() > 90 or max(np.ptp(lat_deg), np.ptp(lon_deg)) > 2:
            raise InputError(
                f"{path} does not hold the longitudes and latitudes of one town; "
                "the longitude comes first, and if it holds metres, its frame is local"
            )
        origin = origin or tuple(
            round(float(each.min() + each.max()) / 2, 6) for each in (lat_deg, lon_deg)
        )
        frame_only = Scene((), origin_deg=origin)
        shapes = shapely.transform(shapes, lambda xy: frame_only.to_local_m(xy[:, ::-1]))
    if np.abs(shapely.total_bounds(shapes)).max() > FURTHEST_M:
        raise InputError(f"{path} has buildings over {FURTHEST_M / 1e3:g} km from the origin")
    buildings = [
        Building(shapely.force_2d(shape), *each[1:])
        for shape, each in zip(shapes, kept, strict=True)
    ]
    return Scene(buildings, ground, origin, dict(sorted(notes.items())))
