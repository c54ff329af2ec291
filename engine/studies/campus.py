"""The campus study: hidden emitters in a world that differs from its map, for every regressor."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import as_file, files
from typing import Any

import numpy as np
import xarray

from skyfix.checks import as_count, as_seed, choose
from skyfix.errors import InputError
from skyfix.geodesy import LIGHT_M_S
from skyfix.kernels.arrays import Float64
from skyfix.studies.outcomes import OUTCOME
from skyfix.studies.statistics import STATISTICS, summarise
from skyfix.urban.database import Database
from skyfix.urban.locating import Basis, fused_fixes
from skyfix.urban.locators import REGRESSORS
from skyfix.urban.observing import observe
from skyfix.urban.scenes import Scene, read_scene
from skyfix.urban.signals import as_bandwidth, simulate
from skyfix.urban.sites import Site, as_site
from skyfix.urban.tracing import Paths
from skyfix.urban.training import Emitters, Trainer

__all__ = [
    "CAMPUS_AREA_M",
    "CAMPUS_SENSORS_M",
    "TDOA_ALONE",
    "TRUE_WORLD",
    "Campus",
    "as_choices",
    "demo_site",
    "run_campus",
]

CAMPUS_SENSORS_M = {
    "SW": (-200, -200, 25),
    "SE": (200, -200, 25),
    "NW": (-200, 200, 25),
    "NE": (200, 200, 25),
}
CAMPUS_AREA_M = (-330, 330, -330, 330)
TDOA_ALONE = "tdoa-alone"

TRUE_WORLD = 2000  # which no database or training has
_WAVEFORMS = ("known", "blind")


@dataclass(frozen=True)
class Campus:
    """The results; and, for the report, the site and one emitter's rays."""

    results: xarray.Dataset
    site: Site
    example: Paths


def demo_site() -> Site:
    """A small campus that is made up."""
    with as_file(files("skyfix.urban") / "campus.geojson") as path:
        scene = read_scene(path, "local")
    masts_m = {
        name: (0.6 * east, 0.5 * north, 20) for name, (east, north, _) in CAMPUS_SENSORS_M.items()
    }
    return as_site(scene, masts_m, carrier_hz=2.4e9, area_m=(-150, 150, -120, 120))


def _hidden_m(site: Site, world: Scene, count: int, seed: int, workers: int | None) -> Float64:
    """Places from which two or more sensors cannot be seen."""
    points_m = site.scatter_m(world, 30 * count + 1000, seed)
    direct = site.trace(world, points_m, max_depth=0, max_paths=1, workers=workers)
    hidden_m = points_m[np.isnan(direct.delay_s[..., 0]).sum(axis=0) >= 2]
    if len(hidden_m) < count:
        raise InputError(
            "hardly any of the area is hidden from two sensors, so there is nothing to study"
        )
    return hidden_m[:count]


def as_choices(
    bandwidths_hz: Sequence[float], regressors: Sequence[str]
) -> tuple[list[float], list[str]]:
    """Both, checked and without repeats."""
    if not len(bandwidths_hz) or not len(regressors):
        raise InputError("a study needs a bandwidth and a regressor")
    known = {name: name for name in REGRESSORS}
    return [as_bandwidth(each) for each in dict.fromkeys(bandwidths_hz)], [
        choose("regressor", each, known) for each in dict.fromkeys(regressors)
    ]


def run_campus(
    database: Database,
    *,
    bandwidths_hz: Sequence[float] = (1e6, 4e6, 20e6),
    regressors: Sequence[str] = REGRESSORS,
    emitters: int = 1000,
    calibration: int = 100,
    snr_db: float = 20.0,
    seed: int = 0,
    workers: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Campus:
    """Train each regressor at each bandwidth, and locate the same simulated emitters with each."""
    site, seed = database.site, as_seed(seed)
    bands_hz, names = as_choices(bandwidths_hz, regressors)
    count = as_count("emitters", emitters, minimum=2, maximum=20_000)
    known = as_count("calibration", calibration, maximum=2000)
    world, own_seed = site.world(seed, TRUE_WORLD), seed ^ 1 << 62  # training draws from `seed`
    places_m = _hidden_m(site, world, count + known, own_seed, workers)
    paths, true_m = site.trace(world, places_m, max_paths=32, workers=workers), places_m[:count]

    axes: dict[str, list[Any]] = {
        "bandwidth_hz": bands_hz,
        "waveform": list(_WAVEFORMS),
        "regressor": [*names, TDOA_ALONE],
    }
    outcomes = np.zeros((*map(len, axes.values()), count), OUTCOME)
    positions_m = np.empty((*outcomes.shape, 2))
    delays_s = np.empty((len(bands_hz), count, len(site.names) - 1))
    for band, bandwidth_hz in enumerate(bands_hz):
        heard = simulate(
            paths,
            bandwidth_hz=bandwidth_hz,
            seed=own_seed,
            snr_db=snr_db,
            errors=site.errors,
            workers=workers,
        )
        given = Emitters(places_m[count:], heard.iq[count:], heard.sample_rate_hz, heard.waveform)
        trainer = Trainer(database, bandwidth_hz, given if known else None, seed, workers)
        modes = [
            observe(site, heard.iq[:count], heard.sample_rate_hz, bandwidth_hz, each, workers)
            for each in (heard.waveform, None)
        ]
        delays_s[band] = modes[0].delay_s[:, : len(site.names) - 1]
        for method, name in enumerate(names):
            locator = trainer.fit(name)
            for mode, observed in enumerate(modes):
                fixes, cell = fused_fixes(locator, observed), outcomes[band, mode, method]
                positions_m[band, mode, [method, -1]] = fixes.position_m[:, :2], fixes.tdoa_m
                cell["status"], cell["in_ellipse"] = fixes.basis, fixes.covers(true_m)
            progress(1, len(bands_hz) * len(names))
    errors_m = np.linalg.norm(positions_m - true_m[:, :2], axis=-1)
    outcomes["error_km"] = errors_m / 1e3

    ranges_m = np.linalg.norm(true_m[:, np.newaxis] - site.sensors_m, axis=-1)
    cells, bases = (*axes, "emitter"), {"flag_meanings": " ".join(each.label for each in Basis)}
    arrays = {
        "error_m": (cells, errors_m, {"long_name": "distance in plan from the fix to the emitter"}),
        "position_m": ((*cells, "axis"), positions_m, {}),
        "basis": (cells, np.ascontiguousarray(outcomes["status"]), bases),
        "true_m": (("emitter", "axis"), true_m[:, :2], {}),
        "true_tdoa_s": (("emitter", "sensor"), (ranges_m[:, 1:] - ranges_m[:, :1]) / LIGHT_M_S, {}),
        "measured_tdoa_s": (
            ("bandwidth_hz", "emitter", "sensor"),
            delays_s,
            {"long_name": "by GCC-PHAT"},
        ),
    }
    for name, figures in summarise(outcomes).items():
        value, *ends = np.array(figures) * (1e3 if name.endswith("_km") else 1)
        if name == "coverage":
            value[..., -1] = ends[0][..., -1] = ends[1][..., -1] = np.nan
        arrays[name.replace("_km", "_m")] = (*axes,), value, {"long_name": STATISTICS[name]}
        arrays[name.replace("_km", "_m") + "_ci"] = (*axes, "end"), np.stack(ends, axis=-1), {}
    coordinates = axes | {
        "axis": ["east", "north"],
        "sensor": list(site.names[1:]),
        "end": ["low", "high"],
    }
    settings = {key: each for key, each in site.described().items() if key != "scene"}
    settings |= {"calibration": known, "snr_db": snr_db, "worlds": len(database.delay_s) - 1}
    about = {"campus": json.dumps(settings), "seed": seed, "skyfix": version("skyfix")}
    return Campus(
        xarray.Dataset(arrays, coordinates, about), site, site.trace(world, true_m[:1], max_paths=5)
    )
