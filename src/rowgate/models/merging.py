"""Puts what a contract adds around a model together with what the model declares."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rowgate.contract.base import Invalid, KeyPath, Part, Policy
from rowgate.contract.constraints import Constraint
from rowgate.models.describing import CONSTRAINTS, Place, describe
from rowgate.models.importing import import_model, is_model
from rowgate.wording import quote, suggestion

_EXTRA_COLUMNS = {"allow": "keep", "forbid": "forbid"}


def with_model(data: Mapping[str, Any]) -> dict[str, Any]:
    """A contract's keys, with the model's columns filled in."""
    model = import_model(data["model"], Path()) if isinstance(data["model"], str) else data["model"]
    if not is_model(model):
        raise Invalid((("model",), "This should be a Pydantic model, or name one like models:Order."))
    extra_columns = _EXTRA_COLUMNS.get(model.model_config.get("extra") or "", "drop")
    if data.get("extra_columns", extra_columns) != extra_columns:
        raise Invalid((("extra_columns",), "The model decides this, with `extra` in its model_config."))
    own = {"name": model.__name__, "description": model.__doc__ and inspect.cleandoc(model.__doc__)}
    columns = _fields(describe(model), data.get("columns") or {}, ("columns",))
    return {**own, **data, "model": model, "columns": columns, "extra_columns": extra_columns}


def _fields(place: Place, added: Any, path: KeyPath) -> dict[str, Any]:
    if not isinstance(added, Mapping):
        raise Invalid((path, "This should be a mapping of names to values."))
    names = [name for name in place.parts if name is not None]
    for name in (name for name in added if name not in names):
        raise Invalid(((*path, name), f"The model has no field {quote(name)}.{suggestion(str(name), names)}"))
    return {name: _column(place.parts[name], added.get(name), (*path, name)) for name in names}


def _column(place: Place, given: Any, path: KeyPath) -> dict[str, Any]:
    added = _as_written(given, "type")
    column = place.column | added
    nested = len(path) > 2
    for key in (key for key in added if key in place.column):
        if key in (*CONSTRAINTS.values(), "enum") or (
            key == "required" and _as_written(added[key], "value").keys() <= Policy.model_fields.keys()
        ):
            column[key] = _with_policy(place.column[key], _as_written(added[key], "value"), (*path, key))
        elif key in ("type", "format", "required") and nested and str(added[key]) != str(place.column[key]):
            raise Invalid(((*path, key), "Inside a value, the model decides this."))
    if None in place.parts:
        column["items"] = _column(place.parts[None], added.get("items"), (*path, "items"))
    elif place.parts:
        column["columns"] = _fields(place, added.get("columns") or {}, (*path, "columns"))
    return column


def _with_policy(declared: Any, added: dict[str, Any], path: KeyPath) -> Any:
    value = declared.value if isinstance(declared, Constraint) else declared
    if "value" in added and _spelt(added["value"]) != _spelt(value):
        raise Invalid(
            (
                path,
                f"The model sets this to {value}. Here it takes on_fail and tolerance. For another limit, add a rule.",
            )
        )
    written = added | {"value": value}
    return type(declared).model_validate(written) if isinstance(declared, Constraint) else written


def _spelt(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return sorted(map(str, value))
    return str(value).removesuffix(".0")


def _as_written(given: Any, shorthand: str) -> dict[str, Any]:
    if isinstance(given, Part):
        return {key: getattr(given, key) for key in given.model_fields_set}
    return {} if given is None else dict(given) if isinstance(given, Mapping) else {shorthand: given}
