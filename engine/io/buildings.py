"""Building outlines and their tags, from OpenStreetMap (.osm, .pbf) and GeoJSON."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import osmium
import shapely

from skyfix.errors import InputError
from skyfix.io.files import read_text

__all__ = ["Outline", "read_outlines"]

_KEYS = ("building", "building:part")
_LIMIT_MB = 500


class Outline(NamedTuple):
    """The geometry is None if the file's is broken, or is no area."""

    geometry: Any
    tags: dict[str, Any]


def _from_osm(path: Path) -> list[Outline]:
    tagged, areas, factory = {}, {}, osmium.geom.WKBFactory()
    try:
        for each in (
            osmium.FileProcessor(path).with_areas().with_filter(osmium.filter.KeyFilter(*_KEYS))
        ):
            if not isinstance(each, osmium.osm.Area):
                tagged[each.type_str(), each.id] = dict(each.tags)
            elif each.num_rings()[0]:
                key = "w" if each.from_way() else "r", each.orig_id()
                areas[key] = shapely.from_wkb(factory.create_multipolygon(each))
    except (RuntimeError, osmium.InvalidLocationError) as error:
        raise InputError(f"{path} is not a readable OpenStreetMap file: {error}") from error
    return [Outline(areas.get(key), tags) for key, tags in tagged.items()]


def _from_geojson(path: Path) -> list[Outline]:
    try:
        content = json.loads(read_text(path, limit_mb=_LIMIT_MB))
        features = content["features"] if content["type"] == "FeatureCollection" else [content]
        tags = [
            {key.lower(): value for key, value in (each.get("properties") or {}).items()}
            for each in features
        ]
        shapes = shapely.from_geojson(
            [json.dumps(each["geometry"]) for each in features], on_invalid="ignore"
        )
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a GeoJSON feature, or a collection of them") from error
    # An export from OpenStreetMap holds other things too. In any other file, all are buildings.
    marked = [any(each.get(key) for key in _KEYS) for each in tags]
    return [
        Outline(shape if shapely.get_dimensions(shape) == 2 else None, own)
        for shape, own, is_building in zip(shapes, tags, marked, strict=True)
        if is_building or not any(marked)
    ]


def read_outlines(path: Path) -> list[Outline]:
    """Every building in a file, in the file's own coordinates."""
    if not path.is_file():
        raise InputError(f"{path}: No such file")
    if path.suffix.lower() in (".geojson", ".json"):
        return _from_geojson(path)
    if path.stat().st_size > _LIMIT_MB * 10**6:
        raise InputError(f"{path} is larger than the limit of {_LIMIT_MB} MB; cut out your area")
    return _from_osm(path)
