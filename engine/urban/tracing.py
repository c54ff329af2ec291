"""`trace`: the strongest paths between sensors and points among buildings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import wofz

from skyfix.checks import MAX_STATIONS, as_count, as_number, choose
from skyfix.errors import InputError
from skyfix.geodesy import LIGHT_M_S
from skyfix.io.files import total_memory
from skyfix.kernels.arrays import Complex64, Float32, Float64, Int64, Records
from skyfix.kernels.beams import BEAM
from skyfix.kernels.fields import TRANSITION_END, Radio
from skyfix.kernels.lanes import LANES
from skyfix.kernels.routes import MOST_STOPS
from skyfix.kernels.sightings import COLUMNS, SIGHTING, file_sightings
from skyfix.kernels.tracer import PATH, City, View, trace_points, view_from
from skyfix.parallel import prefetched, run_chunks
from skyfix.urban.materials import permittivity
from skyfix.urban.scenes import Scene, as_points

__all__ = ["INTERACTIONS", "Paths", "as_carrier", "trace"]

INTERACTIONS = ("", "wall", "ground", "roof", "edge")
"""The names of `Paths.kinds`."""

_CHUNK = 32


@dataclass(frozen=True)
class Paths:
    """Arrays are (sensor, point, path), strongest first, and padded with NaN and 0.

    Attributes:
        gain: Between isotropic antennas. The baseband gain is this times exp(-2 pi j f delay).
        kinds: On a further axis, each interaction from the sensor's end, as in `INTERACTIONS`.
        vertices_m: On two further axes, where they are.
    """

    delay_s: Float64
    gain: Complex64
    kinds: NDArray[np.int8]
    vertices_m: Float32
    sensors_m: Float64
    points_m: Float64
    carrier_hz: float

    def _angles_deg(self, at_sensor: bool) -> Float64:
        ends_m = self.sensors_m[:, np.newaxis, np.newaxis], self.points_m[:, np.newaxis]
        here_m, next_m = ends_m if at_sensor else ends_m[::-1]
        for stop in reversed(range(MOST_STOPS)) if at_sensor else range(MOST_STOPS):
            next_m = np.where(
                self.kinds[..., stop, np.newaxis], self.vertices_m[..., stop, :], next_m
            )
        east, north, up = np.moveaxis(next_m - here_m, -1, 0) + 0 * self.delay_s
        return np.degrees(
            np.stack(
                (np.arctan2(east, north) % (2 * np.pi), np.arctan2(up, np.hypot(east, north))),
                axis=-1,
            )
        )

    @property
    def sensor_angles_deg(self) -> Float64:
        """On a further axis, each path's azimuth east of north and elevation at the sensor."""
        return self._angles_deg(True)

    @property
    def point_angles_deg(self) -> Float64:
        """The same from the point."""
        return self._angles_deg(False)

    def route_m(self, sensor: int, point: int, path: int) -> Float64:
        """One path's corners, (corner, 3), from the sensor to the point."""
        between_m = self.vertices_m[sensor, point, path, self.kinds[sensor, point, path] > 0]
        return np.vstack((self.sensors_m[sensor], between_m, self.points_m[point]))


def as_carrier(carrier_hz: object) -> float:
    """A frequency at which buildings are many wavelengths across."""
    carrier = as_number("carrier_hz", carrier_hz, maximum=100e9)
    if carrier < 30e6:
        raise InputError(f"carrier_hz={carrier:g} is under 30 MHz; for 2.4 GHz pass 2.4e9")
    return carrier


def _city(
    scene: Scene,
    carrier_hz: float,
    horizontal: bool,
    lit_sign: float,
    depth: int,
    diffraction: bool,
) -> City:
    geometry, ground = scene.geometry, permittivity(scene.ground, carrier_hz)
    etas = np.array(
        [
            *(permittivity(each.material, carrier_hz) * each.contrast for each in scene.buildings),
            ground,
        ]
    )
    walls, edges = geometry.walls.copy(), geometry.edges.copy()
    walls["eta"], walls["low_eta"] = etas[geometry.owners].T
    edges["eta"] = walls["eta"][geometry.edge_walls]
    x, y = walls["x"], walls["y"]
    roots = np.linspace(0, TRANSITION_END, 2048)
    transition = np.sqrt(1j * np.pi) * wofz(roots * np.exp(0.75j * np.pi))
    radio = Radio(2 * np.pi * carrier_hz / LIGHT_M_S, horizontal, ground, lit_sign)
    return City(
        walls,
        geometry.boxes,
        _in_lanes(
            (
                x,
                y,
                x + walls["length"] * walls["dx"],
                y + walls["length"] * walls["dy"],
                walls["high"],
            )
        ),
        edges,
        geometry.corners,
        transition.astype(np.complex64),
        radio,
        float(walls["high"].min(initial=np.inf)),
        depth,
        diffraction,
    )


def _in_lanes(columns: Iterable[NDArray[Any]]) -> Float32:
    return np.pad(
        np.array(list(columns), np.float32), ((0, 0), (0, LANES)), constant_values=1
    ).ravel()


def _view(city: City, sensors_m: Float64, highest_m: float, workers: int | None) -> View:
    def look(sensor: int) -> tuple[Records, Records, Int64]:
        tables = np.empty(1, BEAM), np.empty(1, SIGHTING)
        beams, count, sightings, sighted = view_from(
            city, tuple(sensors_m[sensor]), highest_m, *tables
        )
        parents = np.count_nonzero(beams["level"][:count] < city.depth)  # no path needs the rest
        keys = MOST_STOPS * sightings["edge"][:sighted] + sightings["stops"][:sighted]
        counts = np.bincount(keys, minlength=MOST_STOPS * len(city.edges))
        return beams[:parents].copy(), sightings[:sighted], counts

    beams, parts, counts = zip(
        *prefetched(look, range(len(sensors_m)), ahead=len(sensors_m), workers=workers), strict=True
    )
    starts = np.append(0, np.cumsum(sum(counts)))
    sightings, places = np.empty(starts[-1], SIGHTING), starts.copy()
    columns = np.ones(COLUMNS * (len(sightings) + LANES), np.float32)
    for sensor, own in enumerate(parts):
        file_sightings(own, sensor, places, sightings, columns)
    first_beams = np.cumsum([0, *map(len, beams)])
    return View(sensors_m, np.concatenate(beams), first_beams, sightings, columns, starts)


def trace(
    scene: Scene,
    sensors_m: ArrayLike,
    points_m: ArrayLike,
    *,
    carrier_hz: float,
    max_depth: int = 3,
    diffraction: bool = True,
    max_paths: int = 16,
    polarisation: str = "vertical",
    wedges: str = "sionna",
    workers: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Paths:
    """Find the direct path, reflections off walls, ground and roofs, and one diffraction.

    Args:
        sensors_m, points_m: East, north and up, (count, 3). A point inside a building has no path.
        max_depth: Interactions on a path, up to 3.
        max_paths: So many of the strongest are kept. Fewer are faster to find.
        polarisation: "vertical" or "horizontal", at both ends.
        wedges: "sionna" has the diffraction coefficient of Sionna RT 2.2. "continuous" differs in
            one sign, which keeps the total field continuous where a reflection ends.
        workers: Threads; None uses every core. The result does not depend on it.
        progress: Takes how many more points are done, and of how many.
    """
    if not isinstance(scene, Scene):
        raise InputError("scene must be a skyfix.urban.Scene, as from read_scene")
    sensors, points = as_points("sensors_m", sensors_m), as_points("points_m", points_m)
    as_count("the number of sensors", len(sensors), minimum=1, maximum=MAX_STATIONS)
    scene.require_outside([f"sensor {index}" for index in range(len(sensors))], sensors)
    shape = len(sensors), len(points), as_count("max_paths", max_paths, minimum=1, maximum=100_000)
    if (size := 2 * PATH.itemsize * np.prod(shape, dtype=float)) > 0.8 * total_memory():
        raise InputError(
            f"these paths would take {size / 1e9:,.0f} GB; trace fewer points at a time"
        )
    horizontal = choose("polarisation", polarisation, {"vertical": False, "horizontal": True})
    lit_sign = choose("wedges", wedges, {"sionna": -1.0, "continuous": 1.0})
    depth = as_count("max_depth", max_depth, maximum=MOST_STOPS)
    city = _city(scene, as_carrier(carrier_hz), horizontal, lit_sign, depth, bool(diffraction))
    view = _view(city, sensors, float(points[:, 2].max(initial=0)), workers)
    out = np.zeros(shape, PATH)
    outside = scene.in_the_open(points)

    def work(rows: slice) -> None:
        trace_points(city, view, points, rows.start + np.flatnonzero(outside[rows]), out)

    run_chunks(
        work,
        len(points),
        chunk=_CHUNK,
        workers=workers,
        progress=lambda done: progress(done, len(points)),
    )
    absent = out["strength"] == 0
    out["delay"][absent], out["points"][absent] = np.nan, np.nan
    return Paths(
        out["delay"].copy(),
        out["gain"].copy(),
        out["kinds"].copy(),
        out["points"].copy(),
        sensors,
        points,
        float(carrier_hz),
    )
