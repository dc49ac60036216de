"""A contract in Rowgate's own format, as briefly as it can be written."""

from collections.abc import Mapping
from datetime import date, time, timedelta
from typing import Any

from rowgate.contract.base import Amount, KeyPath, Part
from rowgate.contract.constraints import LIMITS, Constraint, Constraints, JsonSchema, Unique
from rowgate.contract.model import Column, Contract
from rowgate.contract.reading import Read
from rowgate.contract.spelling import Spelling
from rowgate.expressions.types import TEMPORAL, DataType
from rowgate.expressions.values import duration_text

_FIRST = ("name", "description", "source", "model", "read", "type", "value", *Spelling.model_fields, "optional")
_LAST = ("on_fail", "tolerance", "sensitive", "description", "tags", "items", "columns")


def native_text(contract: Contract, comments: Mapping[KeyPath, str]) -> str:
    """`comments` are by the path of their key. That of the empty path stands at the top."""
    from rowgate.writers.yaml_text import as_yaml

    def on_one_line(path: KeyPath, value: Any) -> bool:
        if not path or path in (("columns",), ("rules",), ("foreign_keys",)):
            return False
        commented_inside = any(len(other) > len(path) and other[: len(path)] == path for other in deep)
        has_parts = path[0] == "columns" and path[-1] == "columns" and len(path) > 2
        return not (commented_inside or has_parts or (path[0] != "foreign_keys" and _needs_lines(value)))

    deep = [path for path in comments if len(path) > 2 or path[:1] == ("read",)]
    return as_yaml(native_data(contract), on_one_line, comments)


def _needs_lines(value: Any) -> bool:
    if isinstance(value, Mapping):
        return isinstance(value.get("columns"), Mapping) or any(map(_needs_lines, value.values()))
    return isinstance(value, str) and ("\n" in value or len(value) > 100)


def native_data(contract: Contract) -> dict[str, Any]:
    """What `rg.load` takes for the same contract."""
    data = keys_of(contract, last=())
    for name, column in contract.columns.items():
        data["columns"][name] = _brief(column, column_keys(column, contract))
    return data


def column_keys(column: Column, table: Contract | None = None) -> dict[str, Any]:
    """A default is written too where the table says otherwise. Inside a value, empty text is not missing by default."""
    if table is None:
        keys = keys_of(column, also=column.model_fields_set & {"missing_values"})
    else:
        own = column.model_fields_set & Spelling.model_fields.keys()
        keys = keys_of(column, also={key for key in own if getattr(table, key) != getattr(column, key)})
    return {"type": str(column.type)} | {key: _as_typed(key, value, column) for key, value in keys.items()}


def keys_of(part: Part, also: set[str] | None = None, last: tuple[str, ...] = _LAST) -> dict[str, Any]:
    """Those that differ from their defaults, as plain data."""
    fields = type(part).model_fields
    first = [key for key in _FIRST if key not in last]
    keys = [key for key in first if key in fields] + [key for key in fields if key not in (*first, *last)]
    found = {}
    for key in keys + [key for key in last if key in fields]:
        value = getattr(part, key)
        if key in (also or ()) or _always_written(part, key) or value != _default(fields[key]):
            found[key] = plain(value)
    if isinstance(part, Column):
        found = {
            key: value for key, value in found.items() if key not in Constraints.model_fields or value is not False
        }
    if isinstance(part, Read) and "header_row" in found:
        rows = found["header_row"]
        found["header_row"] = rows[0] if len(rows) == 1 else rows or False
    return {key: value for key, value in found.items() if value != {} or key == "value"}


def _default(field: Any) -> Any:
    return field.get_default(call_default_factory=True)


def _always_written(part: Part, key: str) -> bool:
    return key == "value" and isinstance(part, Constraint | Unique)


def plain(value: Any) -> Any:
    match value:
        case Column():
            return _brief(value, column_keys(value))
        case Part():
            return _brief(value, keys_of(value, last=_LAST[:2]))
        case Mapping():
            return {key: plain(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(plain, value))
        case Amount() if not value.percent:
            return int(value.number)
        case Amount() | DataType():
            return str(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return duration_text(value)
    return value


def _brief(part: Part, keys: dict[str, Any]) -> Any:
    if keys.get("value") is True and len(keys) > 1:
        del keys["value"]
    if list(keys) != [part.shorthand] or (isinstance(part, JsonSchema) and "value" in part.value):
        return keys
    return keys[part.shorthand or ""]


def _as_typed(key: str, written: Any, column: Column) -> Any:
    """A file's bounds and allowed values were read as text. Numbers and Booleans are written without quotes."""
    if key not in (*LIMITS, "enum"):
        return written
    if isinstance(written, dict):
        return {inner: _as_typed(key, item, column) if inner == "value" else item for inner, item in written.items()}
    if isinstance(written, list):
        return [_as_typed(key, item, column) for item in written]
    is_text = isinstance(written, str) and column.type.kind not in TEMPORAL
    return column.typed(written) if is_text else written
