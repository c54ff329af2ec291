import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal

from skyfix import InputError, urban
from skyfix.urban import Building, Scene
from tests.twins import LIGHT_M_S

ORACLE = Path(__file__).parents[1] / "data" / "ray-oracle"
BLOCK = Scene([Building([(0, 0), (60, 0), (60, 40), (0, 40)], 30.0, name="the block")])


def trace(scene, sensors_m, points_m, **options):
    return urban.trace(
        scene, sensors_m, points_m, **{"carrier_hz": 2.4e9, "max_paths": 3000} | options
    )


def town(rng, count=9):
    """Buildings at any angle, some of which overlap; and places above ground and roofs."""
    boxes = (
        shapely.box(x, y, x + w, y + d)
        for x, y, w, d in rng.uniform((-70, -70, 12, 12), (50, 50, 45, 45), (count, 4))
    )
    scene = Scene(
        [
            Building(shapely.affinity.rotate(each, rng.uniform(0, 90)), rng.uniform(4, 25))
            for each in boxes
        ]
    )
    places_m = rng.uniform((-90, -90, 1), (90, 90, 25), (12, 3))
    places_m[:4, 2] = 1.5
    places_m[:, 2] += scene.roof_height_m(places_m)
    return scene, places_m


@pytest.mark.parametrize(
    "name", ["specular_d3", "specular_d3_H", "roof_d2", "diffraction_d1", "mixed_d2", "mixed_d3"]
)
def test_every_path_of_sionna_rt_is_found(name):
    oracle = json.loads((ORACLE / f"{name}.json").read_text())
    scene = urban.read_scene(ORACLE / "scene.json", frame="local")
    solver, horizontal = oracle["settings"]["solver"], name.endswith("_H")
    for link in oracle["links"]:
        ours = trace(
            scene,
            link["tx"],
            link["rx"],
            max_depth=solver["max_depth"],
            diffraction=solver["diffraction"],
            polarisation="horizontal" if horizontal else "vertical",
        )
        routes = [ours.route_m(0, 0, path)[1:-1] for path in np.flatnonzero(ours.gain)]
        for path in link["paths"]:
            vertices = np.reshape(path["vertices"], (-1, 3))
            (own,) = (
                i
                for i, each in enumerate(routes)
                if each.shape == vertices.shape and np.allclose(each, vertices, atol=0.02)
            )
            assert 1e9 * ours.delay_s[0, 0, own] == pytest.approx(path["delay_ns"], abs=0.001)
            # At depth 3, its own gains for some of these paths differ from those at depth 2.
            if name != "mixed_d3":
                gain = complex(path["a_re"], path["a_im"]) * (-1 if horizontal else 1)
                assert ours.gain[0, 0, own] == pytest.approx(gain, rel=0.01, abs=0)
        if not solver["diffraction"]:
            assert len(routes) == len(link["paths"])


@pytest.mark.interpreted
def test_open_ground_gives_the_two_ray_model():
    paths = trace(Scene([]), (0, 0, 10), (0, 100, 2), max_paths=3)
    lengths_m, eta = np.hypot(100, (8, 12)), 13.7426 - 1.0921j
    sine = 12 / lengths_m[1]
    root = np.sqrt(eta - 1 + sine**2)
    assert_allclose(paths.delay_s[0, 0], [*lengths_m / LIGHT_M_S, np.nan])
    free = LIGHT_M_S / 2.4e9 / (4 * np.pi * lengths_m)
    assert_allclose(
        paths.gain[0, 0],
        [free[0], free[1] * (eta * sine - root) / (eta * sine + root), 0],
        rtol=1e-4,
    )
    assert_allclose(
        paths.sensor_angles_deg[0, 0, :2],
        np.degrees([(0, -np.arctan(0.08)), (0, -np.arctan(0.12))]),
        atol=1e-4,
    )
    assert_allclose(
        paths.point_angles_deg[0, 0, :2],
        np.degrees([(np.pi, np.arctan(0.08)), (np.pi, -np.arctan(0.12))]),
        atol=1e-4,
    )


@pytest.mark.interpreted
@pytest.mark.parametrize(
    ("wedges", "across_m"),
    [("sionna", (30, -30)), ("continuous", (30, -30)), ("continuous", (-30, -30))],
)
@pytest.mark.parametrize("polarisation", ["vertical", "horizontal"])
def test_diffraction_closes_the_step_where_a_ray_ends(wedges, across_m, polarisation):
    """The first boundary is the shadow of the corner at (0, 0), and the second its reflection's."""
    points_m = [(across_m[0] + step, across_m[1], 12) for step in (-1e-4, 1e-4)]
    paths = trace(
        BLOCK,
        (-20, 20, 15),
        points_m,
        max_depth=1,
        max_paths=9,
        wedges=wedges,
        polarisation=polarisation,
    )
    fields = np.nansum(
        paths.gain * np.exp(-2j * np.pi * 2.4e9 * paths.delay_s) * (paths.kinds[..., 0] != 2),
        axis=-1,
    )[0]
    assert np.count_nonzero(paths.gain[0, 0]) != np.count_nonzero(paths.gain[0, 1])
    assert abs(fields[0] - fields[1]) < 0.03 * abs(fields[0])


@pytest.mark.parametrize("seed", range(77, 81))
def test_paths_are_the_same_both_ways_and_pass_through_nothing(seed):
    scene, places_m = town(np.random.default_rng(seed))
    there = trace(scene, places_m[::2], places_m[1::2])
    back = trace(scene, places_m[1::2], places_m[::2])
    assert set(there.kinds.flat) == {0, 1, 2, 3, 4}
    assert_allclose(np.sort(there.delay_s), np.sort(back.delay_s).swapaxes(0, 1), rtol=1e-9)
    shares = np.linspace(0.002, 0.998, 300)[:, None, None]
    routes = [there.route_m(*each) for each in np.argwhere(there.gain)[::7]]
    x, y, z = np.concatenate(
        [(each[:-1] + shares * np.diff(each, axis=0)).reshape(-1, 3) for each in routes]
    ).T
    for each in scene.buildings:
        assert not np.any(
            shapely.contains_xy(each.footprint.buffer(-1e-3), x, y) & (z < each.height_m - 1e-3)
        )


def test_specular_paths_equal_a_search_over_every_chain_of_walls(rng):
    scene, places_m = town(rng, 5)
    walls, (start, *ends) = scene.geometry.walls, places_m[::-1]
    origins = np.column_stack((walls["x"], walls["y"], 0 * walls["x"]))
    along = np.column_stack((walls["dx"], walls["dy"], 0 * walls["x"]))
    normals = np.cross(along, (0, 0, 1))

    def length_m(chain, end):
        images = [start]
        for i in chain:
            images.append(images[-1] - 2 * ((images[-1] - origins[i]) @ normals[i]) * normals[i])
        route = [end]
        for i, image in zip(chain[::-1], images[:0:-1], strict=True):
            ahead, behind = (route[-1] - origins[i]) @ normals[i], (origins[i] - image) @ normals[i]
            route.append(image + (route[-1] - image) * behind / (ahead + behind + 1e-99))
            if not (
                min(ahead, behind) > 1e-9
                and 0 < (route[-1] - origins[i]) @ along[i] < walls["length"][i]
                and route[-1][2] < walls["high"][i]
            ):
                return np.nan
        route = np.array([*route, start])
        samples = (
            route[:-1] + np.linspace(1e-4, 1 - 1e-4, 4000)[:, None, None] * np.diff(route, axis=0)
        ).reshape(-1, 3)
        return (
            np.nan
            if np.any(samples[:, 2] < scene.roof_height_m(samples))
            else np.linalg.norm(end - images[-1])
        )

    chains = [
        each for depth in range(3) for each in itertools.product(range(len(walls)), repeat=depth)
    ]
    ours = trace(scene, start, ends, max_depth=2, diffraction=False)
    only_walls = np.all(ours.kinds[0] <= 1, axis=-1) & (ours.gain[0] != 0)
    assert only_walls.sum() > 3
    for end, delays_s, own in zip(ends, ours.delay_s[0], only_walls, strict=True):
        lengths_m = np.array([length_m(chain, end) for chain in chains])
        assert_allclose(
            np.sort(delays_s[own]) * LIGHT_M_S, np.sort(lengths_m[np.isfinite(lengths_m)])
        )


def test_batches_workers_and_the_number_kept_change_no_path(rng):
    scene, places_m = town(rng)
    points_m = rng.uniform((-90, -90, 1), (90, 90, 20), (150, 3))
    whole = trace(scene, places_m[-3:], points_m, workers=2)
    assert np.all(np.diff(np.abs(whole.gain)) <= 1e-6 * np.abs(whole.gain[..., 1:]))
    assert not whole.gain[:, points_m[:, 2] < scene.roof_height_m(points_m)].any()
    assert_array_equal(
        trace(scene, places_m[-3:], points_m, max_paths=5, workers=1).gain, whole.gain[..., :5]
    )
    for index in range(0, 150, 15):
        assert_array_equal(
            trace(scene, places_m[-1], points_m[index]).gain[0, 0], whole.gain[2, index]
        )


@pytest.mark.interpreted
def test_houses_that_touch_trace_as_one():
    halves = [Building(shapely.box(x, 0, x + 30, 40), 30.0) for x in (0, 30)]
    inner = Building(shapely.box(20, 10, 40, 20), 8.0)
    whole, parts = (
        trace(each, (-20, -30, 35), (75, 20, 1.5), max_paths=20)
        for each in (BLOCK, Scene([*halves, inner]))
    )
    assert_allclose(parts.gain, whole.gain, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensors_m": [(-5, 0, 9), (5, 5, 9)]}, "sensor 1, 9 m up, is inside the block"),
        ({"points_m": [(1, 2)]}, r"expected \(count, 3\)"),
        ({"points_m": [(1, 2, 0)]}, "not above the ground"),
        ({"points_m": [(1, np.nan, 3)]}, "points_m=nan"),
        ({"carrier_hz": 2.4}, "for 2.4 GHz pass 2.4e9"),
        ({"max_depth": 4}, "max_depth=4"),
        ({"polarisation": "V"}, "choose from vertical"),
        ({"points_m": np.ones((10**6, 3)), "max_paths": 10**5}, "GB"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        trace(BLOCK, **{"sensors_m": (-5, 0, 9), "points_m": (-9, 9, 2)} | options)
