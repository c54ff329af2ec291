"""The urban tracer beside Sionna RT, MUSIC beside a NumPy loop, and the campus study.

Sionna RT needs LLVM 19, named in DRJIT_LIBLLVM_PATH. The campus is in ../shared/data/buildings.
"""

import json
import os

import numpy as np
import pytest
import shapely
from scipy import signal

from benchmarks.clock import command, seconds
from skyfix import urban
from skyfix.studies.campus import CAMPUS_AREA_M, CAMPUS_SENSORS_M
from skyfix.urban.impulses import resolve_paths
from skyfix.urban.responses import CYCLES, measure_responses
from skyfix.urban.sites import as_site
from tests.conftest import real_data
from tests.urban.test_impulses import BAND, heard

LINK, MUSIC = "An urban link, on every core", "MUSIC on one response"
ORIGIN_DEG = (39.0983, -77.1585)


@pytest.fixture
def site():
    scene = urban.read_scene(real_data("buildings") / "rockville_campus.osm", origin_deg=ORIGIN_DEG)
    return as_site(scene, CAMPUS_SENSORS_M, carrier_hz=2.4e9, area_m=CAMPUS_AREA_M)


def sionna_scene(rt, scene):
    """A prism for each building, whose faces share their corners, on a square of ground."""
    import mitsuba

    def solid(name, footprint, height_m, material):
        corners, faces = {}, []

        def add(*points):
            faces.append([corners.setdefault(each, len(corners)) for each in points])

        for roof in shapely.orient_polygons(
            shapely.constrained_delaunay_triangles(footprint)
        ).geoms:
            add(*((*each, height_m) for each in roof.exterior.coords[:3]))
        for ring in (
            shapely.get_rings(shapely.get_parts(shapely.orient_polygons(footprint)))
            if height_m
            else ()
        ):
            for a, b in zip(ring.coords[:-1], ring.coords[1:], strict=True):
                add((*a, 0), (*b, 0), (*b, height_m))
                add((*a, 0), (*b, height_m), (*a, height_m))
        mesh = mitsuba.Mesh(name, len(corners), len(faces))
        values = mitsuba.traverse(mesh)
        values["vertex_positions"] = np.ravel(list(corners)).astype(np.float32)
        values["faces"] = np.ravel(faces).astype(np.uint32)
        values.update()
        return rt.SceneObject(mi_mesh=mesh, name=name, radio_material=materials[material])

    names = {scene.ground, *(each.material for each in scene.buildings)}
    materials = {name: rt.ITURadioMaterial(name, name, thickness=10.0) for name in names}
    theirs = rt.load_scene()
    theirs.edit(
        add=[
            solid("ground", shapely.box(-600, -600, 600, 600), 0, scene.ground),
            *(
                solid(f"b{i}", each.footprint, each.height_m, each.material)
                for i, each in enumerate(scene.buildings)
            ),
        ]
    )
    theirs.frequency = 2.4e9
    theirs.tx_array = theirs.rx_array = rt.PlanarArray(
        num_rows=1, num_cols=1, pattern="iso", polarization="V"
    )
    return theirs


def test_links(site, reported, score):
    rt = (
        pytest.importorskip("sionna.rt")
        if "DRJIT_LIBLLVM_PATH" in os.environ
        else pytest.skip("no LLVM")
    )
    points_m = site.scatter_m(site.scene, 4000, 1001)
    theirs = sionna_scene(rt, site.scene)
    solver = rt.PathSolver()
    for index, place in enumerate(site.sensors_m.tolist()):
        theirs.add(rt.Transmitter(f"s{index}", position=place))
    for index, place in enumerate(points_m[:100].tolist()):
        theirs.add(rt.Receiver(f"p{index}", position=place))

    def solve():
        paths = solver(
            theirs,
            max_depth=3,
            samples_per_src=10**5,
            max_num_paths_per_src=10**6,
            refraction=False,
            diffraction=True,
        )
        return np.hypot(*(each.numpy()[:, 0, :, 0] for each in paths.a)).swapaxes(
            0, 1
        ), paths.tau.numpy().swapaxes(0, 1)

    (gains, delays_s), ours = solve(), site.trace(site.scene, points_m[:100], max_paths=200)
    best = np.argsort(-gains, axis=-1)[..., :5]
    gains, delays_s = (np.take_along_axis(each, best, axis=-1) for each in (gains, delays_s))
    found = np.any(np.abs(ours.delay_s[..., None, :] - delays_s[..., None]) < 0.05e-9, axis=-1)
    assert found[gains > 0].mean() > 0.9
    score("Sionna RT's five strongest paths that we find, %", 100 * found[gains > 0].mean())
    score(
        "Links whose five strongest are no weaker than its, %",
        100 * np.mean(np.all(np.abs(ours.gain[..., :5]) > 0.9 * gains, axis=-1)),
    )
    ours_s = seconds(lambda: site.trace(site.scene, points_m, max_paths=5))
    reported(LINK, np.divide(ours_s, 4 * len(points_m)))
    reported(LINK, np.divide(seconds(solve), 400), peer="Sionna RT, 1e5 samples", target=50)


def test_the_database(site, tmp_path, score):
    table = tmp_path / "sensors.csv"
    table.write_text(
        "name,x,y,z\n"
        + "".join(f"{name},{x},{y},{z}\n" for name, (x, y, z) in CAMPUS_SENSORS_M.items())
    )
    arguments = (
        "urban",
        "trace",
        real_data("buildings") / "rockville_campus.osm",
        "--sensors",
        table,
        "--worlds",
        0,
    )
    arguments += (
        "--origin",
        "39.0983,-77.1585",
        "--area-m",
        "-330,330,-330,330",
        "--carrier-mhz",
        2400,
    )
    site.trace(site.scene, site.sensors_m + 1)  # compiles
    run = command(*arguments, "--out", tmp_path / "db.npz", "--json")
    assert 42_000 < json.loads(run.output)["points"] < 44_000
    score("The campus database, whole command: seconds", run.seconds, "at most 60")
    score("The campus database: peak memory, GB", run.gigabytes, "under 2")


def numpy_music(responses):
    """The textbook's, with the same smoothing, grid and thresholds."""
    grid, flip, out = np.arange(1024) / 16 - 24, np.eye(24)[::-1], []
    steering = np.exp(-2j * np.pi * np.outer(np.arange(24), grid) / 64)
    for spectrum, noise in zip(responses.spectra[:, 0], responses.noise[:, 0], strict=True):
        vectors = np.lib.stride_tricks.sliding_window_view(spectrum, 24)
        covariance = vectors.T @ vectors.conj() / len(vectors)
        values, directions = np.linalg.eigh((covariance + flip @ covariance.conj() @ flip) / 2)
        order = min(np.sum(values > max(1e-4 * values[-1], 5 * noise)), 10)
        curve = 1 / np.sum(np.abs(directions[:, :-order].conj().T @ steering) ** 2, axis=0)
        peaks = signal.find_peaks(curve)[0]
        delays = grid[peaks[np.argsort(-curve[peaks])[:order]]]
        gains = np.linalg.lstsq(np.exp(-2j * np.pi * np.outer(CYCLES, delays)), spectrum)[0]
        out.append(delays[np.argsort(-np.abs(gains))[:5]])
    return out


@pytest.fixture(scope="module")
def responses():
    iq, waveform = heard(
        np.random.default_rng(1001),
        [[100, 101.3, 103, 106, 108.5]],
        np.array([[1, 0.7, 0.5, 0.35, 0.25]]),
        trials=1024,
    )
    return measure_responses(iq, waveform=waveform, **BAND)


def music(responses):
    return resolve_paths(responses, 1e6, music=True, count=5, workers=1)


def test_music(responses, race, score):
    race(MUSIC, lambda: music(responses), items=1024)
    iq, waveform = heard(
        np.random.default_rng(1001), [[100.1, 100.433]], np.ones((1, 2)), trials=2000
    )
    delays_us = np.sort(1e6 * urban.estimate_paths(iq, waveform=waveform, count=2, **BAND).delay_s)
    score(
        "MUSIC, equal paths 1/3B apart at 20 dB: each within 1/6B, %",
        100 * np.mean(np.all(np.abs(delays_us - (100.1, 100.433)) < 1 / 6, axis=-1)),
    )


def test_music_in_numpy(responses, race):
    some = responses.rows(slice(128))
    ours = 1e6 * (music(some).delay_s[:, 0] - some.peak_s)
    assert np.mean(np.abs(np.sort(ours) - np.sort(numpy_music(some))) < 0.05) > 0.98
    race(MUSIC, lambda: numpy_music(some), items=128, peer="a NumPy loop", target=3)


def test_the_campus_study(tmp_path, score):
    arguments = (
        "urban",
        "study",
        real_data("buildings") / "rockville_campus.osm",
        "--origin",
        "39.0983,-77.1585",
    )
    run = command(*arguments, "--seed", 1001, "--out", tmp_path, "--json")
    score("The campus study, whole command: seconds", run.seconds)
    for row in json.loads(run.output)["summary"]:
        assert row["p90_m"] > 0
        limit = {4e6: "at most 18", 20e6: "at most 9"}.get(row["bandwidth_hz"], "") * (
            row["regressor"] == "matcher"
        )
        score(
            f"campus, {row['bandwidth_hz'] / 1e6:g} MHz, {row['waveform']}, "
            f"{row['regressor']}: 90 %, m",
            row["p90_m"],
            limit,
        )
