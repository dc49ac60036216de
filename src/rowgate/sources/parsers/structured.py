"""Cells that hold JSON, GeoJSON or a point. Their values are JSON text, in one spelling."""

import json
from decimal import Decimal
from typing import Any, NoReturn

import polars as pl

from rowgate import limits
from rowgate.batches import map_distinct
from rowgate.contract.model import Column
from rowgate.errors import SourceError
from rowgate.expressions.values import NUMBER_SYNTAX, canonical_json

_NUMBER = rf"\s*({NUMBER_SYNTAX})\s*"
_POINT_SYNTAX = {
    None: [f"{_NUMBER},{_NUMBER}"],
    "array": [rf"\s*\[{_NUMBER},{_NUMBER}\]\s*"],
    "object": [
        rf'\s*\{{\s*"{first}"\s*:{_NUMBER},\s*"{second}"\s*:{_NUMBER}\}}\s*'
        for first, second in (("lon", "lat"), ("lat", "lon"))
    ],
}
_COORDINATE_DEPTHS = {
    "Point": 0,
    "MultiPoint": 1,
    "LineString": 1,
    "MultiLineString": 2,
    "Polygon": 2,
    "MultiPolygon": 3,
}


class DuplicateKeyError(Exception):
    """A JSON object has a key twice. A dict would keep only its last value."""


def build_unique_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` that raises DuplicateKeyError."""
    result = dict(pairs)
    if len(result) < len(pairs):
        raise DuplicateKeyError
    return result


def too_deep(source: str) -> SourceError:
    return SourceError(f"{source} holds JSON that is nested more than {limits.NESTING} deep, which is the limit.")


def require_shallow(value: Any, source: str) -> None:
    level = [value]
    for _ in range(limits.NESTING + 1):
        nested = [item for item in level if isinstance(item, dict | list)]
        if not nested:
            return
        level = [child for item in nested for child in (item.values() if isinstance(item, dict) else item)]
    raise too_deep(source)


def json_values(text: pl.Series, column: Column, strict: bool) -> pl.Series:
    wanted = list if column.type.kind == "array" else dict
    sound = {"geojson": _is_topojson if column.format else _is_geojson}.get(column.type.name, lambda _: True)

    def canonical(cell: str) -> str | None:
        try:
            value = _DECODER.decode(cell)
        except RecursionError:
            raise too_deep("A cell") from None
        except ValueError, DuplicateKeyError:
            return None
        if len(cell) > 2 * limits.NESTING:
            require_shallow(value, "A cell")
        if not isinstance(value, wanted) or not sound(value):
            return None
        return canonical_json(value).encode(errors="backslashreplace").decode()

    return map_distinct(text, canonical, pl.String())


def _not_json(constant: str) -> NoReturn:
    raise ValueError(constant)


_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=_not_json, object_pairs_hook=build_unique_object)


def geopoints(text: pl.Series, column: Column, strict: bool) -> pl.Series:
    matches = [pl.col("text").str.extract_groups(rf"\A{syntax}\z").struct for syntax in _POINT_SYNTAX[column.format]]
    # The second syntax, where there is one, has the latitude first.
    longitude = pl.coalesce(match[order] for order, match in enumerate(matches)).cast(pl.Float64)
    latitude = pl.coalesce(match[1 - order] for order, match in enumerate(matches)).cast(pl.Float64)
    on_earth = (longitude.abs() <= 180) & (latitude.abs() <= 90)
    return text.to_frame("text").select(pl.when(on_earth).then(pl.concat_list(longitude, latitude))).to_series()


def _is_geojson(value: Any) -> bool:
    if value.get("type") == "FeatureCollection":
        return isinstance(value.get("features"), list) and all(map(_is_feature, value["features"]))
    return _is_feature(value) or _is_geometry(value)


def _is_feature(value: Any) -> bool:
    match value:
        case {"type": "Feature", "geometry": geometry, "properties": dict() | None}:
            return geometry is None or _is_geometry(geometry)
    return False


def _is_geometry(value: Any) -> bool:
    match value:
        case {"type": "GeometryCollection", "geometries": list(geometries)}:
            return all(map(_is_geometry, geometries))
        case {"type": str(shape), "coordinates": list(coordinates)} if shape in _COORDINATE_DEPTHS:
            return not coordinates or _are_positions(coordinates, _COORDINATE_DEPTHS[shape], shape)
    return False


def _are_positions(value: Any, depth: int, shape: str) -> bool:
    if not isinstance(value, list):
        return False
    if depth == 0:
        return len(value) >= 2 and all(type(number) in (int, Decimal) for number in value)
    if depth == 1 and len(value) < (4 if "Polygon" in shape else 2 if "Line" in shape else 0):
        return False
    return all(_are_positions(item, depth - 1, shape) for item in value)


def _is_topojson(value: Any) -> bool:
    match value:
        case {"type": "Topology", "objects": dict(), "arcs": list()}:
            return True
        case {"type": "GeometryCollection", "geometries": list(geometries)}:
            return all(map(_is_topojson, geometries))
        case {"type": "LineString" | "MultiLineString" | "Polygon" | "MultiPolygon", "arcs": list()}:
            return True
    return _is_geometry(value) and value["type"] in ("Point", "MultiPoint")
