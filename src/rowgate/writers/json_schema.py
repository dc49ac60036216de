"""A JSON Schema for one row, as a JSON object."""

import zlib
from typing import Any

from rowgate.contract.constraints import LIMITS, Constraint
from rowgate.contract.model import Column, Contract
from rowgate.expressions import types
from rowgate.writers.keywords import shared_keyword
from rowgate.writers.losses import Loss, is_firm
from rowgate.writers.native import plain

_TYPES = {"integer": "integer", "float": "number", "decimal": "number", "boolean": "boolean"}
_TYPES |= {"array": "array", "object": "object"} | dict.fromkeys(("string", *types.TEMPORAL), "string")
_FORMATS = {"date": "date", "time": "time", "datetime": "date-time", "duration": "duration"}
_RANGES = {**types.INTEGER_RANGES, "year": (1, 9999)}
_NO_SUCH = "JSON Schema has no such check. It is left out."
_ONE_ROW = "JSON Schema sees one row at a time, and runs no SQL. It is left out."


def json_schema(contract: Contract, lost: list[Loss]) -> dict[str, Any]:
    key = contract.primary_key.columns if contract.primary_key else ()
    columns = {name: contract.spelt(name) for name in contract.columns}
    schema: dict[str, Any] = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": contract.name}
    schema |= {"description": contract.description, "type": "object", **_fields(columns, "", lost, key)}
    if contract.extra_columns == "forbid":
        schema["additionalProperties"] = False
    checks = [*["primary_key"] * bool(key), *(f"{'+'.join(each.columns)}.unique" for each in contract.unique_keys)]
    checks += [*(f"{'+'.join(each.columns)}.foreign_key" for each in contract.foreign_keys), *contract.rules]
    checks += ["empty"] * (not contract.allow_empty) + ["ordered"] * contract.ordered
    lost += [Loss(id, _ONE_ROW) for id in checks]
    absent = [
        name for name, column in columns.items() if not column.optional and name not in schema.get("required", ())
    ]
    lost += [
        Loss(f"{name}.missing_column", "A row may leave out a null, so the column may be absent.") for name in absent
    ]
    lost += [Loss(name, "JSON Schema has no such setting.", False) for name in _settings(contract)]
    return {name: value for name, value in schema.items() if value is not None}


def _settings(contract: Contract) -> list[str]:
    written = plain(contract.model_copy(update={"read": contract.read.model_copy(update={"keep_empty_text": False})}))
    own = [key for key in ("source", "read", "max_quarantined") if key in written]
    return own + ["extra_columns"] * (contract.extra_columns == "drop")


def _fields(columns: dict[str, Column], prefix: str, lost: list[Loss], key: tuple[str, ...] = ()) -> dict[str, Any]:
    required = [name for name, column in columns.items() if name in key or _is_required(column)]
    properties = {name: value_schema(column, prefix + name, lost, name in key) for name, column in columns.items()}
    return {"properties": properties} | ({"required": required} if required else {})


def _is_required(column: Column) -> bool:
    return bool(column.required and column.required.as_native() and is_firm(column.required))


def value_schema(column: Column, place: str, lost: list[Loss], in_key: bool = False) -> dict[str, Any]:
    kind, nullable = column.type.kind, not (in_key or _is_required(column))
    schema: dict[str, Any] = {"description": column.description} if column.description else {}
    if kind in _TYPES:
        schema["type"] = [_TYPES[kind], "null"] if nullable else _TYPES[kind]
    elif not nullable:
        schema["not"] = {"type": "null"}
    schema |= _of_type(column, place, lost)
    for name, constraint in column.constraints():
        if not is_firm(constraint):
            lost.append(Loss(f"{place}.{name}", "JSON Schema has no warnings and no tolerances. It is left out."))
        elif (keywords := _keywords(name, constraint, column, nullable)) is None:
            lost.append(Loss(f"{place}.{name}", _NO_SUCH))
        elif name == "json_schema" or keywords.keys() & schema.keys():
            schema.setdefault("allOf", []).append(keywords)
        else:
            schema |= keywords
    lost += [Loss(f"{place}.unique", _ONE_ROW)] * bool(column.unique and column.unique.value)
    settings = ("sensitive", "tags", "decimal_char", "group_char", "bare_number", "true_values", "false_values")
    written = plain(column)
    for setting in (*settings, "missing_values") if isinstance(written, dict) else ():
        lost += [Loss(f"{place}.{setting}", "JSON Schema has no such setting.", False)] * (setting in written)
    schema |= {"items": value_schema(column.items, f"{place}[]", lost)} if column.items else {}
    return schema | (_fields(column.columns, f"{place}.", lost) if column.columns else {})


def _of_type(column: Column, place: str, lost: list[Loss]) -> dict[str, Any]:
    type = column.type
    if type.kind == "decimal" or type.name in ("float32", "geopoint", "geojson", "list"):
        lost.append(Loss(f"{place}.type", f"JSON Schema has no {type}, so this is any {_TYPES[type.kind]}."))
    if type.name in _RANGES:
        return dict(zip(("minimum", "maximum"), _RANGES[type.name], strict=True))
    if type.name == "yearmonth":
        return {"pattern": "^[0-9]{4}-(0[1-9]|1[0-2])$"}
    if type.kind in _FORMATS and column.format:
        lost.append(Loss(f"{place}.format", "JSON Schema has dates and times only as in ISO 8601."))
    if type.kind in _FORMATS:
        return {"format": _FORMATS[type.kind]}
    if type.kind == "string" and column.format:
        return {"contentEncoding": "base64"} if column.format == "binary" else {"format": column.format}
    return {}


def _keywords(name: str, constraint: Constraint, column: Column, nullable: bool) -> dict[str, Any] | None:
    kind, value = column.type.kind, constraint.as_native()
    if name == "required" or value is None:
        return {} if name == "required" else None
    if name == "enum":
        return {"enum": [*map(column.typed, value), *[None] * nullable]}
    if name == "json_schema":  # a reference in it would now start from another root
        whole = {"$id": f"urn:rowgate:{zlib.crc32(str(value).encode()):08x}", **value}
        return whole if "$ref" in str(value) else dict(value)
    if name in LIMITS and kind not in types.NUMERIC:  # JSON Schema bounds only numbers
        return None
    return shared_keyword(name, value, column)
