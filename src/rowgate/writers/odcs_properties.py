"""A column as an ODCS property."""

from typing import Any

from rowgate.contract.base import Policy
from rowgate.contract.java_formats import is_iso, to_java
from rowgate.contract.model import Column
from rowgate.contract.spelling import formatted_kind
from rowgate.expressions import types
from rowgate.expressions.pattern_texts import as_search, portable
from rowgate.writers.keywords import shared_keyword
from rowgate.writers.losses import Loss, is_firm
from rowgate.writers.native import column_keys
from rowgate.writers.odcs_names import LOGICAL_TYPES, SENSITIVE, is_private, with_own_keys
from rowgate.writers.odcs_rules import severity, threshold

ONLY_ROWGATE = "ODCS has no key for this. It is kept in customProperties, where only Rowgate reads it."
_SAME_TYPE = ("string", "integer", "number", "boolean", "date", "time", "datetime", "array", "object", "any")
_STRING_FORMATS = {"email": "email", "uri": "uri", "uuid": "uuid", "binary": "byte"}


def odcs_property(
    name: str | None, column: Column, keys: dict[str, Any], place: str, lost: list[Loss]
) -> dict[str, Any]:
    """`keys` are the column as a contract writes it. Each is taken out once the standard has said it."""
    keys, type = dict(keys), column.type
    entry: dict[str, Any] = {"name": name, "logicalType": LOGICAL_TYPES.get(type.kind)}
    entry["description"] = keys.pop("description", None)
    if type.name in _SAME_TYPE:
        keys.pop("type", None)
    options = _format(column, keys)
    quality = []
    is_plain = type.kind != "duration" and type.name not in ("yearmonth", "geopoint", "geojson", "list")
    for kind, constraint in [*column.constraints(), *[("unique", column.unique)] * ("unique" in keys)]:
        assert constraint
        if kind in ("required", "unique") and is_firm(constraint):
            entry[kind] = True
        elif is_plain and is_firm(constraint) and (option := _option(kind, constraint.value, column)):
            options |= option
        elif is_plain and (metric := _metric(kind, constraint, column)):
            quality.append(metric | threshold(constraint.tolerance) | _unit(constraint) | severity(constraint))
        else:
            continue
        del keys[kind]
    entry |= {"logicalTypeOptions": options or None, **_labels(column, keys), "quality": quality or None}
    if column.items and type.name == "array":
        del keys["items"]
        entry["items"] = odcs_property(None, column.items, column_keys(column.items), f"{place}[]", lost)
    if keys.pop("columns", None):
        parts = (column.columns or {}).items()
        entry["properties"] = [odcs_property(k, part, column_keys(part), f"{place}.{k}", lost) for k, part in parts]
    lost += [Loss(f"{place}.{key}", ONLY_ROWGATE) for key in keys]
    return with_own_keys({key: value for key, value in entry.items() if value is not None}, keys)


def _format(column: Column, keys: dict[str, Any]) -> dict[str, Any]:
    format, kind = column.format or "", column.type.kind
    written = _STRING_FORMATS.get(format) if kind == "string" else None
    if "%" in format and formatted_kind(format) == kind and (java := to_java(format)):
        if is_iso(java):  # that is read as the standard spelling, which is looser
            keys.setdefault("format", format)
            return {"format": java}
        written = java
    if written:
        keys.pop("format", None)
    return {"format": written} if written else {}


def _labels(column: Column, keys: dict[str, Any]) -> dict[str, Any]:
    tags = dict(keys.pop("tags", {}))
    classification = tags.pop("classification", None) or (
        SENSITIVE if column.sensitive and not is_private(tags) else None
    )
    keys.pop("sensitive", None)
    if is_private({**tags, "classification": classification or ""}) != column.sensitive:
        keys["sensitive"] = column.sensitive
    labels = [f"{name}:{value}" if value else name for name, value in tags.items()]
    return {"classification": classification, "tags": labels or None}


def _option(kind: str, value: Any, column: Column) -> dict[str, Any] | None:
    if kind == "json_schema":
        return value if value == {"uniqueItems": True} and column.type.kind == "array" else None
    return shared_keyword(kind, value, column)


def _metric(kind: str, constraint: Any, column: Column) -> dict[str, Any] | None:
    if kind == "required":
        return {"metric": "nullValues"}
    if kind == "unique":  # the standard counts repeats, where a tolerance counts all the rows that share a value
        return None if constraint.tolerance else {"metric": "duplicateValues"}
    if kind == "pattern":
        return {"metric": "invalidValues", "arguments": {"pattern": as_search(portable(constraint.value))}}
    if kind == "enum" and column.type.kind not in types.NESTED:
        return {"metric": "invalidValues", "arguments": {"validValues": list(map(column.typed, constraint.value))}}
    return None


def _unit(policy: Policy) -> dict[str, str]:
    return {"unit": "percent"} if policy.tolerance and policy.tolerance.percent else {}
