import json

import numpy as np
import osmium
import pytest
import shapely

from skyfix import InputError, urban
from tests.conftest import real_data

SQUARE = [(9.0, 52.0), (9.0003, 52.0), (9.0003, 52.0002), (9.0, 52.0002), (9.0, 52.0)]
OSM = """<osm version="0.6">
<node id="1" lat="52" lon="9"/><node id="2" lat="52" lon="9.0009"/>
<node id="3" lat="52.0006" lon="9.0009"/><node id="4" lat="52.0006" lon="9"/>
<node id="5" lat="52.0002" lon="9.0003"/><node id="6" lat="52.0002" lon="9.0006"/>
<node id="7" lat="52.0004" lon="9.0005"/>
<way id="1"><nd ref="1"/><nd ref="2"/><nd ref="3"/><nd ref="4"/><nd ref="1"/></way>
<way id="2"><nd ref="5"/><nd ref="6"/><nd ref="7"/><nd ref="5"/></way>
<way id="3"><nd ref="1"/><nd ref="99"/><nd ref="2"/><nd ref="1"/><tag k="building" v="yes"/></way>
<relation id="1"><member type="way" ref="1" role="outer"/><member type="way" ref="2" role="inner"/>
<tag k="type" v="multipolygon"/><tag k="building" v="yes"/>
<tag k="building:levels" v="4"/></relation>
<relation id="2"><member type="way" ref="77" role="outer"/>
<tag k="type" v="multipolygon"/><tag k="building" v="yes"/></relation>
</osm>"""


def saved(folder, *tags, ring=SQUARE):
    geometry = {"type": "Polygon", "coordinates": [ring]}
    features = [{"type": "Feature", "properties": each, "geometry": geometry} for each in tags]
    (folder / "a.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    return folder / "a.geojson"


@pytest.mark.parametrize(
    ("tags", "height_m", "note"),
    [
        ({"height": 12}, 12, None),
        ({"Height": "12,5 m"}, 12.5, None),
        ({"height": "40'"}, 12.192, None),
        ({"height": "0", "building:levels": "2"}, 6, "height assumed: 3 m a level"),
        ({"height": "tall"}, 10, "height assumed: 10 m"),
        (None, 10, "height assumed: 10 m"),
    ],
)
def test_heights_come_from_height_levels_or_the_default(tags, height_m, note, tmp_path):
    scene = urban.read_scene(saved(tmp_path, tags))
    assert scene.buildings[0].height_m == pytest.approx(height_m)
    assert scene.notes == {"material assumed: concrete": 1} | ({note: 1} if note else {})
    assert scene.buildings[0].footprint.area == pytest.approx(20.60 * 22.25, rel=1e-3)
    assert scene.to_degrees(scene.to_local_m([(52.003, 9.004)])) == pytest.approx(
        np.array([(52.003, 9.004)]), abs=1e-8
    )


def test_what_is_skipped_is_counted(tmp_path):
    tags = [{"building": "yes", "height": 9, "building:material": "Stone"}, {"building": "roof"}]
    tags += [
        {"building": "yes", "height": "0"},
        {"building": "yes", "min_height": 4},
        {"landuse": "grass"},
    ]
    scene = urban.read_scene(saved(tmp_path, *tags))
    assert [each.material for each in scene.buildings] == ["marble"]
    assert scene.notes == {"skipped: no height above ground": 1, "skipped: open underneath": 2}


def test_osm_and_pbf_keep_a_courtyard_and_count_broken_outlines(tmp_path):
    (tmp_path / "a.osm").write_text(OSM)
    with osmium.SimpleWriter(tmp_path / "a.osm.pbf") as writer:
        for each in osmium.FileProcessor(tmp_path / "a.osm"):
            writer.add(each)
    for name in ("a.osm", "a.osm.pbf"):
        scene = urban.read_scene(tmp_path / name)
        assert scene.notes["skipped: no closed outline"] == 2
        places_m = scene.to_local_m([(52.00028, 9.00047), (52.0001, 9.0001), (52.001, 9)])
        assert scene.roof_height_m(places_m).tolist() == [0, 12, 0]


def test_a_crossed_outline_still_stands():
    scene = urban.Scene([urban.Building([(0, 0), (10, 10), (10, 0), (0, 10)], 5.0)])
    assert scene.roof_height_m(np.array([(1, 5), (9, 5), (5, 1)])).tolist() == [5, 5, 0]


@pytest.mark.parametrize(
    ("name", "count"), [("rockville_campus.osm", 73), ("hannover_mhh_campus.geojson", 600)]
)
def test_real_campuses_load_with_the_height_of_their_tallest_building(name, count, rng):
    scene = urban.read_scene(real_data("buildings") / name)
    assert len(scene.buildings) == count
    for world in (scene, scene.perturbed(urban.MapErrors(), seed=77)):
        x, y = rng.uniform(-400, 400, (2, 20_000))
        tallest_m = np.max(
            [each.height_m * shapely.contains_xy(each.footprint, x, y) for each in world.buildings],
            axis=0,
        )
        assert (
            np.mean(np.abs(world.roof_height_m(np.column_stack((x, y))) - tallest_m) > 1e-9) < 1e-4
        )


def test_a_world_differs_from_its_map_as_stated():
    scene = urban.Scene([urban.Building(shapely.box(0, 0, 9, 9), 20.0)] * 3000)
    world = scene.perturbed(urban.MapErrors(), seed=77)
    figures = np.array(
        [(*each.footprint.bounds[:2], each.height_m, each.contrast) for each in world.buildings]
    )
    assert figures.std(axis=0) == pytest.approx([0.5, 0.5, 2, 0.3 / 3**0.5], rel=0.05)


def test_a_wrong_file_is_named(tmp_path):
    for text, suffix, message in [
        ("{", "geojson", "not valid JSON"),
        ("[1]", "json", "not a GeoJSON feature"),
        ('{"type": "FeatureCollection", "features": []}', "json", "has 0 usable buildings"),
        ("<html>", "osm", "not a readable OpenStreetMap file"),
        (
            saved(tmp_path, {}, ring=[(0, 0), (30, 0), (30, 20), (0, 0)]).read_text(),
            "json",
            "its frame is local",
        ),
    ]:
        (tmp_path / f"b.{suffix}").write_text(text)
        with pytest.raises(InputError, match=message):
            urban.read_scene(tmp_path / f"b.{suffix}")
