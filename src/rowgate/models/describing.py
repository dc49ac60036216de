"""Reads a model's core schema: what it declares at each place, and what only Pydantic can check there."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple

import pydantic
from pydantic import BaseModel
from pydantic_core import SchemaValidator

from rowgate.contract.constraints import Required
from rowgate.errors import ContractError
from rowgate.expressions import types
from rowgate.models.annotations import why_unreadable
from rowgate.models.constraints import NotNull, Present, Search, search_regex
from rowgate.models.secrecy import holds_secret, is_secret_text

Schema = dict[str, Any]
CONSTRAINTS = {"ge": "minimum", "le": "maximum", "gt": "exclusive_minimum", "lt": "exclusive_maximum"} | {
    name: name for name in ("min_length", "max_length", "pattern")
}
ANY_DECIMAL = types.decimal(18)
_TYPES = {"int": "integer", "float": "number", "decimal": "number", "str": "string", "bool": "boolean"} | {
    **{name: name for name in ("date", "time", "datetime", "any")},
    **dict.fromkeys(("uuid", "url", "multi-host-url"), "string"),
    **dict.fromkeys(("list", "set", "frozenset", "tuple"), "array"),
    **dict.fromkeys(("dict", "model", "typed-dict", "dataclass"), "object"),
    "timedelta": "duration",
}
_FULLY_DECLARED = ("int", "float", "decimal", "str", "bool", "date", "time", "datetime", "timedelta", "any", "list")
_ONLY_IN_PYDANTIC = ("multiple_of", "tz_constraint", "now_op", "version", "strip_whitespace", "to_lower", "to_upper")
_BY_CLASS = {int: "integer", str: "string", bool: "boolean"}
_VALIDATOR = "a value that the model's own code accepts"


class DictEntry(NamedTuple):
    key: Place
    value: Place


@dataclass(eq=False)
class Place:
    """The model itself, a field, or the items of a list."""

    path: str
    column: dict[str, Any] = field(default_factory=dict)  # as a contract would have it, without its parts
    parts: dict[str | None, Place] = field(default_factory=dict)  # None for the items
    spellings: dict[str, Place] = field(default_factory=dict)  # every key by which a field can be given
    in_python: dict[str, str] = field(default_factory=dict)  # the kinds of check that need Pydantic, and what they want
    entry: DictEntry | None = None  # the types inside a dict. They are not `parts`, because they have no checks
    allows_extra_keys: bool = False
    attribute: str = ""
    nullable: bool = False
    has_default: bool = False
    none_by_default: bool = False
    has_default_factory: bool = False
    ignores_extra_keys: bool = False
    reads_unknown_keys: bool = False  # through an alias path, or a validator that runs before the fields
    exact_decimal: bool = False
    plain: bool = True  # whether its declared checks give Pydantic's verdict on a column of its own type
    sees_others: bool = False  # whether a validator's message could quote another field

    def id(self, kind: str) -> str:
        return f"{self.path}.{kind}" if self.path else kind

    def child(self, step: str | None) -> Place:
        path = self.path + "[]" if step is None else f"{self.path}.{step}" if self.path else step
        self.parts[step] = Place(path)
        return self.parts[step]

    def walk(self) -> Iterator[Place]:
        yield self
        for part in self.parts.values():
            yield from part.walk()


@lru_cache(maxsize=64)
def describe(model: type[BaseModel]) -> Place:
    root = Place("")
    _Reader(frozenset()).whole(model, root)
    if model.__pydantic_root_model__ or not root.parts:
        raise ContractError(
            f"{model.__name__} has no fields of its own. A contract needs a model with fields, not a RootModel."
        )
    return root


@lru_cache(maxsize=64)
def relaxed_validator(model: type[BaseModel], ids: frozenset[str]) -> SchemaValidator:
    """Without those checks. It makes the instance of a record that only warns, and runs what that had stopped."""
    try:
        return SchemaValidator(_Reader(ids).whole(model, Place("")), _use_prebuilt=False)
    except TypeError:
        raise ContractError("To skip or tolerate one of a model's own checks on records, get Pydantic 2.13.") from None


def input_name(name: str, alias: Any) -> str:
    """What a field is called in the data. `alias` is a text, a path, or a list of paths."""
    return next(iter(_keys(alias)), name)


def _keys(alias: Any) -> list[str]:
    if isinstance(alias, list):
        return [path[0] for path in (alias if isinstance(alias[0], list) else [alias]) if len(path) == 1]
    return [alias] if alias else []


class _Reader:
    """Each method fills in a place, and returns its schema without the relaxed checks."""

    def __init__(self, relaxed: frozenset[str]) -> None:
        self._relaxed = relaxed
        self._definitions: dict[str, Schema] = {}
        self._depth = 0
        self._open: list[str] = []
        self._config: Mapping[str, Any] = {}

    def whole(self, model: type[BaseModel], root: Place) -> Schema:
        try:
            model.model_rebuild()
        except (pydantic.PydanticUndefinedAnnotation, pydantic.PydanticUserError) as error:
            raise ContractError(f"{model.__name__} is not fully defined: {why_unreadable(error)}") from None
        schema: Schema = dict(model.__pydantic_core_schema__)
        if schema["type"] != "definitions":
            return self._read(schema, root)
        self._definitions = {definition["ref"]: definition for definition in schema["definitions"]}
        return schema | {"schema": self._read(schema["schema"], root)}

    def _read(self, schema: Schema, place: Place) -> Schema:
        schema = {key: value for key, value in schema.items() if key != "ref"}
        match schema["type"]:
            case "definition-ref" if schema["schema_ref"] not in self._open:
                self._open.append(schema["schema_ref"])
                schema = self._read(self._definitions[schema["schema_ref"]], place)
                self._open.pop()
                return schema
            case "default" | "nullable" as wrapper:
                place.nullable |= wrapper == "nullable"
                place.has_default |= wrapper == "default"
                place.has_default_factory |= "default_factory" in schema
                place.none_by_default |= schema.get("default", ...) is None
                place.plain &= not schema.get("validate_default", self._config.get("validate_default"))
                return schema | {"schema": self._read(schema["schema"], place)}
            case "function-before" | "function-after" | "function-wrap":
                place.reads_unknown_keys |= schema["type"] != "function-after"
                place.sees_others |= schema["function"]["type"] == "with-info"
                inner = self._read(schema["schema"], place)
                return inner if self._in_python(place) else schema | {"schema": inner}
            case "model":
                outer, self._config = self._config, schema.get("config", {})
                if schema.get("custom_init") or schema.get("post_init") or schema.get("root_model"):
                    self._in_python(place)
                self._class = schema["cls"]
                inner, self._config = self._read(schema["schema"], place), outer
                return schema | {"schema": inner}
            case "model-fields":
                self._depth += 1
                schema = self._fields(schema, place)
                self._depth -= 1
                return schema
            case "literal" | "enum":
                return self._choice(schema, place)
        return self._value(schema, place)

    def _in_python(self, place: Place, kind: str = "validator", wanted: str = _VALIDATOR) -> bool:
        """Returns whether that check is relaxed."""
        place.in_python[kind] = wanted
        return place.id(kind) in self._relaxed

    def _fields(self, schema: Schema, place: Place) -> Schema:
        infos, fields = self._class.model_fields, {}
        place.column["type"] = "object"
        forbidden = self._config.get("extra_fields_behavior") == "forbid"
        place.allows_extra_keys = self._config.get("extra_fields_behavior") == "allow"
        place.ignores_extra_keys = not forbidden and not place.allows_extra_keys
        if forbidden and place.path and self._in_python(place, "extra_column", "no fields but the model's"):
            schema = schema | {"extra_behavior": "ignore"}
        if "extras_schema" in schema:
            self._in_python(place)
        for name, entry in schema["fields"].items():
            alias = entry.get("validation_alias") if self._config.get("validate_by_alias", True) else None
            part = place.child(input_name(name, alias))
            place.spellings |= dict.fromkeys([name, *_keys(alias)], part) | {input_name(name, alias): part}
            part.attribute, info = name, infos[name]
            inner = self._presence(self._read(entry["schema"], part), part, is_field=True)
            if alias and not _keys(alias):  # it is read from inside another value
                self._in_python(part)
                place.reads_unknown_keys = True
            part.column |= {"description": info.description} if info.description else {}
            opaque = any(inner.in_python and not inner.parts for inner in part.walk())
            part.column |= {"sensitive": True} if holds_secret(info, in_models=opaque) else {}
            fields[name] = entry | {"schema": inner}
        return schema | {"fields": fields}

    def _presence(self, schema: Schema, place: Place, is_field: bool) -> Schema:
        nullable, optional = place.nullable or place.column["type"] == "any", place.has_default or not is_field
        place.column["optional"] = place.has_default
        if not (nullable and optional):
            place.column["required"] = (Present if nullable else NotNull if place.has_default else Required)()
        if place.id("required") not in self._relaxed:
            return schema
        inner = schema["schema"] if schema["type"] == "default" else schema
        lenient = {"type": "nullable", "schema": inner}
        default = schema if schema["type"] == "default" else {"type": "default", "default": None}
        return default | {"schema": lenient} if is_field else lenient

    def _choice(self, schema: Schema, place: Place) -> Schema:
        options = schema.get("members") or schema["expected"]
        values = [option.value if isinstance(option, Enum) else option for option in options]
        place.nullable |= None in values
        values = [value for value in values if value is not None]
        classes = set(map(type, values))
        type_name = _BY_CLASS.get(classes.pop()) if len(classes) == 1 else None
        place.column["type"] = type_name or "any"
        strict = schema.get("strict", self._config.get("strict")) and schema["type"] == "enum"
        place.plain &= not strict and (schema["type"] == "enum" or not any(isinstance(o, Enum) for o in options))
        if not type_name or schema.get("missing"):
            return {"type": "any"} if self._in_python(place) else schema
        place.column["enum"] = values
        return {"type": "any"} if place.id("enum") in self._relaxed else schema

    def _value(self, schema: Schema, place: Place) -> Schema:
        kind = schema["type"]
        place.column["type"] = _TYPES.get(kind, "any")
        if kind in ("list", "set", "frozenset") and "items_schema" in schema:
            items = place.child(None)
            schema["items_schema"] = self._presence(self._read(schema["items_schema"], items), items, is_field=False)
        elif is_secret_text(schema):
            place.column["type"], place.plain = "string", False
            return schema
        elif kind == "tagged-union" or (kind == "union" and all(map(self._is_object, schema["choices"]))):
            place.column["type"] = "object"
        if kind == "dict":
            place.entry = DictEntry(key=Place(f"{place.path}[]"), value=Place(f"{place.path}[]"))
            self._read(schema.get("keys_schema", {"type": "any"}), place.entry.key)
            self._read(schema.get("values_schema", {"type": "any"}), place.entry.value)
        if kind == "uuid":
            place.column["format"], place.plain = "uuid", False
        if kind == "decimal":
            self._digits(schema, place)
        settings = {key.removeprefix("str_"): value for key, value in self._config.items() if key.startswith("str_")}
        settings = (settings if kind == "str" else {}) | schema
        finite = kind == "float" and not settings.get("allow_inf_nan", self._config.get("allow_inf_nan", True))
        any_dict = kind == "dict" and all(
            schema.get(key, {"type": "any"})["type"] in ok
            for key, ok in (("keys_schema", ("any", "str")), ("values_schema", ("any",)))
        )
        declared = kind in (*_FULLY_DECLARED, "uuid") or any_dict
        if (finite or not declared or any(settings.get(key) for key in _ONLY_IN_PYDANTIC)) and self._in_python(place):
            schema = {key: value for key, value in schema.items() if key not in _ONLY_IN_PYDANTIC}
            schema |= {"allow_inf_nan": True} if finite else {}
        for key, name in CONSTRAINTS.items():
            if settings.get(key) is not None and kind in _TYPES and kind not in ("url", "multi-host-url"):
                value = getattr(settings[key], "pattern", settings[key])
                place.column[name] = Search(value=value) if key == "pattern" else value
                in_python = value is not settings[key] or self._config.get("regex_engine") == "python-re"
                place.plain &= kind != "datetime" and (key != "pattern" or _is_portable(value))
                if key == "pattern" and in_python:  # its $ and its flags are Python's
                    del place.column[name]
                    schema = {k: v for k, v in schema.items() if k != key} if self._in_python(place) else schema
                if place.id(name) in self._relaxed:
                    schema.pop(key, None)
        place.plain &= kind not in ("decimal", "dict", "time", "timedelta")
        return schema

    def _digits(self, schema: Schema, place: Place) -> None:
        digits, places = schema.get("max_digits"), schema.get("decimal_places")
        if places is not None and places <= (digits or types.MAX_DIGITS) <= types.MAX_DIGITS:
            place.column["type"] = f"decimal({digits or types.MAX_DIGITS},{places})"
            return
        place.exact_decimal = True
        if self._depth > 1 or place.path.endswith("[]"):  # at the top, a source's own numeric type can stand
            place.column["type"] = str(ANY_DECIMAL)
        if digits or places:
            self._in_python(place)

    def _is_object(self, choice: Any) -> bool:
        schema = choice[0] if isinstance(choice, tuple) else choice
        if schema["type"] == "definition-ref":
            schema = self._definitions[schema["schema_ref"]]
        return _TYPES.get(schema["type"]) == "object"


def _is_portable(pattern: str) -> bool:
    try:
        return bool(search_regex(pattern))
    except ValueError:
        return False
