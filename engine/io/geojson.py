"""GeoJSON (RFC 7946): longitude first, from -180 to 180, and no NaN."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from skyfix.kernels.arrays import Float64

__all__ = ["point", "polygon", "write_geojson"]

Feature = dict[str, Any]


def _feature(kind: str, coordinates: Any, properties: Mapping[str, Any]) -> Feature:
    return {
        "type": "Feature",
        "geometry": {"type": kind, "coordinates": coordinates},
        "properties": dict(properties),
    }


def _wrapped(lon_deg: float) -> float:
    return lon_deg if abs(lon_deg) <= 180 else (lon_deg + 180) % 360 - 180


def point(position_deg: Iterable[float], properties: Mapping[str, Any]) -> Feature:
    lat_deg, lon_deg = position_deg
    return _feature("Point", [_wrapped(lon_deg), lat_deg], properties)


def polygon(ring_deg: Float64, properties: Mapping[str, Any]) -> Feature:
    """From an anticlockwise ring of latitude and longitude, whole across the 180th meridian."""
    ring = (
        np.column_stack((np.unwrap(ring_deg[:, 1], period=360), ring_deg[:, 0])).round(6).tolist()
    )
    return _feature("Polygon", [[*ring, ring[0]]], properties)


def write_geojson(path: Path, features: Iterable[Feature]) -> None:
    collection = {"type": "FeatureCollection", "features": list(features)}
    path.write_bytes(to_json(collection, inf_nan_mode="null"))
