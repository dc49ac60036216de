"""A Table Schema, version 2."""

from typing import Any

from rowgate.contract.constraints import BOUNDS, LENGTHS, Constraint
from rowgate.contract.model import Column, Contract
from rowgate.contract.spelling import DIRECTIVES, directives
from rowgate.expressions import types
from rowgate.expressions.pattern_texts import portable, respelt
from rowgate.expressions.regex import parse_regex
from rowgate.wording import camel_case
from rowgate.writers.losses import Loss, is_firm
from rowgate.writers.native import keys_of

_SPELLINGS = {
    "integer": ("group_char", "bare_number"),
    "number": ("decimal_char", "group_char", "bare_number"),
    "boolean": ("true_values", "false_values"),
    "list": ("delimiter",),
}
# By whether other columns are allowed, and whether the contract's may be absent.
_MATCHING = {(False, False): "equal", (True, False): "subset", (False, True): "superset", (True, True): "partial"}
_ITEM_TYPES = ("string", "integer", "boolean", "number", "datetime", "date", "time")
_NO_SUCH = "Table Schema has no such check. It is left out."
_REFUSED = "frictionless refuses a Table Schema with such a constraint. It is left out."
_NO_SETTING = "Table Schema has no such setting."
_NOT_FIRM = "Table Schema has no warnings and no tolerances. It is left out."


def table_schema(contract: Contract, lost: list[Loss]) -> dict[str, Any]:
    def firm(id: str, policy: Any) -> bool:
        lost.extend([Loss(id, _NOT_FIRM)] * (not is_firm(policy)))
        return is_firm(policy)

    columns = {name: contract.spelt(name) for name in contract.columns}
    spellings = {column.missing_values for column in columns.values()}
    missing = spellings.pop() if len(spellings) == 1 else contract.missing_values
    schema: dict[str, Any] = {"$schema": "https://datapackage.org/profiles/2.0/tableschema.json"}
    schema["description"] = contract.description
    schema["fields"] = [_field(name, column, missing, lost) for name, column in columns.items()]
    schema["fieldsMatch"] = _matching(contract, lost)
    schema["missingValues"] = None if missing == ("",) else list(missing)
    if (key := contract.primary_key) and firm("primary_key", key):
        schema["primaryKey"] = list(key.columns)
    unique = [key for key in contract.unique_keys if firm(f"{'+'.join(key.columns)}.unique", key)]
    schema["uniqueKeys"] = [list(key.columns) for key in unique] or None
    schema["foreignKeys"] = [
        {
            "fields": list(key.columns),
            "reference": {"resource": key.references.table or "", "fields": list(key.parent_columns)},
        }
        for key in contract.foreign_keys
        if firm(f"{'+'.join(key.columns)}.foreign_key", key)
    ] or None
    lost += [Loss(id, _NO_SUCH) for id in (*contract.rules, *["empty"] * (not contract.allow_empty))]
    written = keys_of(contract)
    read = [f"read.{key}" for key in written.get("read", ()) if key not in ("strict", "ignore_case", "keep_empty_text")]
    own = [*read, *["source"] * ("source" in written)]
    lost += [Loss(key, "This belongs to a resource of a Data Package, and not to its schema.", False) for key in own]
    lost += [Loss("max_quarantined", _NO_SETTING, False)] * ("max_quarantined" in written)
    lost += [Loss("extra_columns", _NO_SETTING, False)] * (contract.extra_columns == "drop")
    return {key: value for key, value in schema.items() if value is not None}


def _matching(contract: Contract, lost: list[Loss]) -> str | None:
    optional = [name for name, column in contract.columns.items() if column.optional]
    all_optional = bool(optional) and len(optional) == len(contract.columns)
    if not all_optional:
        lost += [Loss(f"{name}.optional", "In Table Schema, all columns may be absent or none.") for name in optional]
    matching = _MATCHING[contract.extra_columns != "forbid", all_optional]
    if contract.ordered and matching == "equal":
        return None
    lost += [Loss("ordered", "Table Schema minds the order only where it allows no other columns.")] * contract.ordered
    return matching


def _field(name: str, column: Column, missing: tuple[str, ...], lost: list[Loss]) -> dict[str, Any]:
    type, written = column.type, keys_of(column)
    wider = {"decimal": "number", "float": "number", "integer": "year" if type.name == "year" else "integer"}
    field: dict[str, Any] = {"name": name, "type": wider.get(type.kind, type.name)}
    if field["type"] != type.name:
        lost.append(Loss(f"{name}.type", f"Table Schema has no {type}, so this is any {field['type']}."))
    field |= {"description": column.description} if column.description else {}
    if column.format:
        is_moment = type.kind in types.TEMPORAL and column.format != "any"
        field["format"] = "".join(directives(column.format)) if is_moment else column.format
    field |= {camel_case(key): written[key] for key in _SPELLINGS.get(field["type"], ()) if key in written}
    field |= {"missingValues": list(column.missing_values)} if column.missing_values != missing else {}
    constraints = {}
    for kind, constraint in [*column.constraints(), *[("unique", column.unique)] * ("unique" in written)]:
        assert constraint
        if (
            kind == "json_schema"
            or (type.name, kind) == ("list", "enum")
            or (type.kind == "duration" and "imum" in kind)
        ):
            lost.append(Loss(f"{name}.{kind}", _REFUSED))
        elif not is_firm(constraint) or (value := _value(kind, constraint, column)) is None:
            lost.append(Loss(f"{name}.{kind}", _NO_SUCH if is_firm(constraint) else _NOT_FIRM))
        else:
            constraints[camel_case(kind)] = value
    lost += [Loss(f"{name}.{key}", _NO_SETTING, False) for key in ("sensitive", "tags") if key in written]
    field |= _parts(name, column, lost)
    return field | ({"constraints": constraints} if constraints else {})


def _parts(name: str, column: Column, lost: list[Loss]) -> dict[str, Any]:
    item = column.items.type.name if column.items and column.type.name == "list" else None
    if column.columns or (column.items and (item not in _ITEM_TYPES or list(keys_of(column.items)) != ["type"])):
        lost.append(Loss(f"{name}[]" if column.items else f"{name}.columns", _REFUSED))
    return {"itemType": item} if item in _ITEM_TYPES else {}


def _value(kind: str, constraint: Constraint | Any, column: Column) -> Any:
    if kind in ("required", "unique", *LENGTHS):
        return constraint.value
    if kind == "pattern":
        return respelt(portable(constraint.value), parse_regex(constraint.value), table_schema=True)
    if kind == "enum":
        return [_as_cell(option, column) for option in constraint.value]
    return _as_cell(constraint.value, column) if kind in BOUNDS else None


def _as_cell(written: Any, column: Column) -> Any:
    """Other readers parse a date in a constraint by the field's format."""
    value = column.typed(written)
    if column.type.kind not in ("date", "time", "datetime") or "%" not in (column.format or ""):
        return value
    from datetime import datetime

    moment = datetime.fromisoformat(f"1900-01-01T{value}" if column.type.kind == "time" else value)
    zoned = {"%z": "+0000", "%Z": "UTC", "%Y": f"{moment.year:04d}"}
    parts = directives(column.format or "")
    return "".join(zoned.get(part) or (moment.strftime(part) if part in DIRECTIVES else part) for part in parts)
