"""A site: a scene, its sensors and frequency, and the area that emitters are sought in."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike

from skyfix.checks import as_count, as_number, as_numbers
from skyfix.draws import Stream, uniform, within
from skyfix.errors import InputError
from skyfix.kernels.arrays import Float64
from skyfix.urban.scenes import Building, MapErrors, Scene, as_points
from skyfix.urban.tracing import Paths, as_carrier, trace

__all__ = ["Sensors", "Site", "as_site"]

_MOST_SENSORS, _RINGS = 32, 8

Sensors = Mapping[str, Sequence[float]] | ArrayLike
Area = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Site:
    """A scene with its sensors and frequency. `area_m` is west, east, south and north."""

    scene: Scene
    names: tuple[str, ...]
    sensors_m: Float64
    carrier_hz: float
    area_m: Area
    heights_m: tuple[float, ...]
    step_m: float
    errors: MapErrors

    def world(self, seed: int, number: int) -> Scene:
        """A draw of the map's errors, in which no building has grown over a sensor."""
        drawn = self.scene.perturbed(self.errors, seed=seed, world=number)
        places = shapely.points(self.sensors_m[:, :2])
        buildings = [
            before
            if np.any(after.footprint.intersects(places) & (self.sensors_m[:, 2] <= after.height_m))
            else after
            for before, after in zip(self.scene.buildings, drawn.buildings, strict=True)
        ]
        return replace(drawn, buildings=buildings)

    def trace(self, scene: Scene, points_m: Float64, **options: Any) -> Paths:
        return trace(scene, self.sensors_m, points_m, carrier_hz=self.carrier_hz, **options)

    def grid_m(self) -> Float64:
        """The points that lie outside the map's buildings."""
        west, east, south, north = self.area_m
        axes = (
            np.arange(low, high + 1e-6, self.step_m) for low, high in ((south, north), (west, east))
        )
        points_m = np.stack(
            np.meshgrid(self.heights_m, *axes, indexing="ij")[::-1], axis=-1
        ).reshape(-1, 3)
        return points_m[self.scene.in_the_open(points_m)]

    def halo_m(self) -> Float64:
        """Rings of points round the area, ever further apart, which stand for the outside."""
        low_m, high_m = np.reshape(self.area_m, (2, 2)).T
        area, size_m = shapely.box(*low_m, *high_m), float(np.max(high_m - low_m))
        shares = np.linspace(
            0, 1, int(np.clip(area.length / (2 * self.step_m), 64, 512)), endpoint=False
        )
        rings = shapely.boundary(
            shapely.buffer(area, np.geomspace(6 * self.step_m, min(2 * size_m, 5e3), _RINGS))
        )
        plan_m = shapely.get_coordinates(
            shapely.line_interpolate_point(rings[:, np.newaxis], shares, normalized=True)
        )
        points_m = np.column_stack((plan_m, np.full(len(plan_m), np.median(self.heights_m))))
        return points_m[self.scene.in_the_open(points_m)]

    def depth_m(self, points_m: Float64) -> Float64:
        """How far within the area each point lies; below zero if it is outside."""
        west, east, south, north = self.area_m
        return np.minimum(points_m[:, :2] - (west, south), (east, north) - points_m[:, :2]).min(
            axis=1
        )

    def scatter_m(self, scene: Scene, count: int, seed: int) -> Float64:
        """Up to so many random places in the area and in the open, at the grid's heights."""
        east, north, up = uniform(seed, np.arange(10 * count), Stream.GEOMETRY, 3).T
        heights_m = np.array(self.heights_m)[(up * len(self.heights_m)).astype(int)]
        points_m = np.column_stack(
            (within(self.area_m[:2], east), within(self.area_m[2:], north), heights_m)
        )
        return points_m[scene.in_the_open(points_m)][:count]

    def described(self) -> dict[str, Any]:
        """In JSON's kinds of value."""
        buildings = [
            vars(each) | {"footprint": each.footprint.wkb_hex} for each in self.scene.buildings
        ]
        scene = {
            "buildings": buildings,
            "ground": self.scene.ground,
            "origin_deg": self.scene.origin_deg,
            "notes": self.scene.notes,
        }
        return vars(self) | {
            "scene": scene,
            "sensors_m": self.sensors_m.tolist(),
            "errors": asdict(self.errors),
        }

    @staticmethod
    def restored(table: Mapping[str, Any]) -> "Site":
        """From what `described` gave."""
        stored = table["scene"]
        buildings = [
            Building(**each | {"footprint": shapely.from_wkb(each["footprint"])})
            for each in stored["buildings"]
        ]
        scene = Scene(
            buildings,
            stored["ground"],
            stored["origin_deg"] and tuple(stored["origin_deg"]),
            stored["notes"],
        )
        return Site(
            scene,
            tuple(table["names"]),
            np.array(table["sensors_m"]),
            table["carrier_hz"],
            tuple(table["area_m"]),
            tuple(table["heights_m"]),
            table["step_m"],
            MapErrors(**table["errors"]),
        )


def as_site(
    scene: Scene,
    sensors_m: Sensors,
    *,
    carrier_hz: float,
    area_m: ArrayLike | None = None,
    step_m: float = 3.0,
    heights_m: ArrayLike = 1.5,
    errors: MapErrors | None = None,
) -> Site:
    """Check the arguments of these names of `build_database`."""
    if not isinstance(scene, Scene) or not isinstance(errors, MapErrors | None):
        raise InputError("scene must be a skyfix.urban.Scene, and errors a skyfix.urban.MapErrors")
    sensors = as_points(
        "sensors_m", list(sensors_m.values()) if isinstance(sensors_m, Mapping) else sensors_m
    )
    as_count("the number of sensors", len(sensors), minimum=3, maximum=_MOST_SENSORS)
    names = (
        tuple(sensors_m)
        if isinstance(sensors_m, Mapping)
        else tuple(f"S{i + 1}" for i in range(len(sensors)))
    )
    scene.require_outside([f"the sensor {name}" for name in names], sensors)
    if area_m is None:
        corners_m = np.vstack(
            (sensors[:, :2], shapely.get_coordinates([each.footprint for each in scene.buildings]))
        )
        area_m = np.column_stack(
            (np.floor(corners_m.min(axis=0)), np.ceil(corners_m.max(axis=0)))
        ).ravel()
    area = as_numbers("area_m", area_m, -40e3, 40e3)
    if area.shape != (4,) or area[0] >= area[1] or area[2] >= area[3]:
        raise InputError(f"area_m={area.tolist()} must be west, east, south and north, in metres")
    heights = np.unique(as_numbers("heights_m", heights_m, 0.01, 10e3))
    if not heights.size:
        raise InputError("heights_m is empty")
    step = as_number("step_m", step_m, minimum=0.05, maximum=1000)
    return Site(
        scene,
        names,
        sensors,
        as_carrier(carrier_hz),
        tuple(area.tolist()),
        tuple(heights.tolist()),
        step,
        errors or MapErrors(),
    )
