"""A JSON Schema that describes one row as an object, or the table as an array of them."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from pydantic import ValidationError

from rowgate import limits
from rowgate.contract.base import Invalid, KeyPath, Problem, problems_in
from rowgate.contract.model import Unchecked
from rowgate.loaders.imported import FORMAT_PATTERNS, STRING_FORMATS, EcmaPattern, Imported, at, shaped
from rowgate.models.constraints import NotNull, Present
from rowgate.wording import quote, snake_case

_MOMENTS = {"date": "date", "time": "time", "date-time": "datetime", "duration": "duration"}
_TYPES = ("string", "integer", "number", "boolean", "array", "object")
_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
# Each keyword that a contract has a key for, by the type that it applies to.
_SAME = {
    "string": {"minLength": "min_length", "maxLength": "max_length"},
    "array": {"minItems": "min_length", "maxItems": "max_length"},
    "object": {"minProperties": "min_length", "maxProperties": "max_length"},
    **{type: {keyword: snake_case(keyword) for keyword in _NUMBERS} for type in ("integer", "number")},
}
_FOR_ONE_TYPE = {
    **{keyword: type for type, keywords in _SAME.items() for keyword in keywords},
    **dict.fromkeys(("pattern", "format", "contentEncoding"), "string"),
    **dict.fromkeys(("items", "prefixItems", "additionalItems", "unevaluatedItems", "uniqueItems"), "array"),
    **dict.fromkeys(("contains", "minContains", "maxContains"), "array"),
    **dict.fromkeys(("properties", "required", "additionalProperties", "patternProperties", "propertyNames"), "object"),
    **dict.fromkeys(("dependentRequired", "dependentSchemas", "dependencies", "unevaluatedProperties"), "object"),
}
_FOR_ANY_TYPE = ("type", "enum", "const", "not", "allOf", "anyOf", "oneOf", "if", "then", "else", "$ref", "$dynamicRef")
_ASSERTING = frozenset({*_FOR_ONE_TYPE, *_FOR_ANY_TYPE})


def holds_text(path: KeyPath) -> bool:
    return bool(path) and path[-1] in ("pattern", "description", "title") and path[-2:-1] != ("properties",)


def json_schema(schema: Mapping[str, Any]) -> Imported:
    """Raises Invalid."""
    reader = _Reader(schema)
    try:
        contract = Imported.model_validate(reader.table())
    except ValidationError as error:
        raise Invalid(*map(_in_schema, problems_in(error))) from None
    contract._unchecked = tuple(reader.unchecked)
    return contract


def _in_schema(problem: Problem) -> Problem:
    return tuple("properties" if key == "columns" else key for key in problem[0] if key != "value"), problem[1]


class _Reader:
    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root = root
        self.unchecked: list[Unchecked] = []
        self._open: list[str] = []
        self._nodes = 0

    def table(self) -> dict[str, Any]:
        row, _ = self._flat(self._root, ())
        keys: dict[str, Any] = {"name": row.get("title"), "description": row.get("description"), "allow_empty": True}
        keys["read"] = {"keep_empty_text": True}
        if row.get("type") == "array" or "properties" not in row:
            counts = {"minItems": ">=", "maxItems": "<="}
            keys["rules"] = {
                key: f"COUNT(*) {sign} {row[key]}" for key, sign in counts.items() if type(row.get(key)) is int
            }
            self._cannot(row.keys() - {"type", "items", *keys["rules"]}, "", None)
            row, _ = self._flat(row.get("items", {}), ("items",))
        if not row.get("properties"):
            raise Invalid(((), "To describe a table, a JSON Schema needs `properties`."))
        keys["columns"] = self._fields(row, (), "", None)
        closed = [key for key in ("additionalProperties", "unevaluatedProperties") if isinstance(row.get(key), bool)]
        keys["extra_columns"] = "forbid" if any(row[key] is False for key in closed) else "keep"
        self._cannot(row.keys() - {"type", "properties", "required", *closed}, "", None)
        return keys

    def _cannot(self, keywords: Any, place: str, column: str | None) -> None:
        for keyword in sorted(_ASSERTING.intersection(keywords)):
            reason = f"Rowgate cannot check {keyword} on {'this value' if place else 'whole rows'}."
            self.unchecked.append(Unchecked(f"{place}.{keyword}" if place else keyword, "json_schema", column, reason))

    def _flat(self, schema: Any, path: KeyPath) -> tuple[dict[str, Any], list[str]]:
        """With references, a lone allOf and a choice of null written out. Also gives the references followed."""
        flat = {} if schema is True else {"not": {}} if schema is False else dict(shaped(schema, dict, path))
        followed: list[str] = []
        while len(followed) < limits.NESTING:
            reference, nullable = flat.get("$ref"), False
            key = next((key for key in ("allOf", "anyOf", "oneOf") if isinstance(flat.get(key), list)), "")
            options = [option for option in flat.get(key, ()) if key == "allOf" or option != {"type": "null"}]
            if isinstance(reference, str) and reference.startswith("#") and reference not in (*self._open, *followed):
                key, inner = "$ref", self._referred(reference, (*path, "$ref"))
                followed.append(reference)
            elif len(options) == 1:
                inner, nullable = options[0], len(flat[key]) > 1
            else:
                break
            own = {name: value for name, value in flat.items() if name != key}
            if (
                not isinstance(inner, dict)
                or _has_own_root(inner)
                or any(own[k] != inner[k] for k in _ASSERTING & own.keys() & inner.keys())
            ):
                break
            flat = inner | own | ({"nullable": True} if nullable else {})
        return flat, followed

    def _referred(self, reference: str, path: KeyPath) -> Any:
        found: Any = self._root
        for step in unquote(reference).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            try:
                found = found[int(key) if isinstance(found, list) else key]
            except KeyError, IndexError, TypeError, ValueError:
                raise Invalid((path, f"There is nothing at {quote(reference)}.")) from None
        return found

    def _fields(self, schema: Mapping[str, Any], path: KeyPath, prefix: str, column: str | None) -> dict[str, Any]:
        required = [str(name) for name in at(schema, "required", list, path)]
        fields = {}
        for name, entry in (
            at(schema, "properties", dict, path)
            | {n: {} for n in required if n not in at(schema, "properties", dict, path)}
        ).items():
            keys, nullable = self._column(entry, (*path, "properties", name), prefix + name, column or name)
            if name in required:
                keys |= {"required": True} if not nullable else {"required": Present()} if column else {}
            else:  # a table cannot tell a null from a key that one record leaves out
                keys |= {"optional": True} if not column else {} if nullable else {"required": NotNull()}
            fields[name] = keys
        return fields

    def _column(self, given: Any, path: KeyPath, place: str, column: str) -> tuple[dict[str, Any], bool]:
        """Its keys, and whether it may be null."""
        self._nodes += 1
        if self._nodes > 2 * limits.COLUMNS or len(path) > 2 * limits.NESTING:
            raise Invalid((path, "With its references written out, the schema is too large."))
        if isinstance(given, dict) and _has_own_root(given):
            given = {"allOf": [given]} | {key: given[key] for key in ("type", "description") if key in given}
        schema, followed = self._flat(given, path)
        if schema.get("$ref") in self._open and "type" not in schema:  # it holds itself, at any depth
            schema |= {key: value for key, value in self._referred(schema["$ref"], path).items() if key == "type"}
        allowed = [schema.pop("const")] if "const" in schema and "enum" not in schema else schema.pop("enum", None)
        type, nullable = _type_of(schema, None if allowed is None else shaped(allowed, list, (*path, "enum")), path)
        keys: dict[str, Any] = {"type": type, "description": at(schema, "description", str, path) or None}
        if allowed := [value for value in allowed or () if value is not None]:
            keys["enum"] = allowed
        if type != "any":  # a keyword for another type has no effect
            applies = {"integer": "number"}.get(type, type)
            schema = {key: value for key, value in schema.items() if _FOR_ONE_TYPE.get(key, applies) == applies}
        for end in ("minimum", "maximum"):  # in draft 4, a bound says whether it is exclusive
            if (
                isinstance(schema.get(strict := f"exclusive{end.title()}"), bool)
                and schema.pop(strict)
                and end in schema
            ):
                schema[strict] = schema.pop(end)
        keys |= {own: schema.pop(keyword) for keyword, own in _SAME.get(type, {}).items() if keyword in schema}
        if type == "string":
            keys |= self._text(schema, path, place, column, keys)
        self._open += followed
        if type == "array" and isinstance(schema.get("items"), dict) and "prefixItems" not in schema:
            items, may_be_null = self._column(schema.pop("items"), (*path, "items"), f"{place}[]", column)
            keys["items"] = items | ({} if may_be_null else {"required": True})
        if type == "object" and schema.keys() & {"properties", "required"}:
            keys["columns"] = self._fields(schema, path, f"{place}.", column)
            schema["properties"] = dict.fromkeys(at(schema, "properties", dict, path), True)
            schema.pop("required", None)
        del self._open[len(self._open) - len(followed) :]
        rest = {key: value for key, value in schema.items() if key in _ASSERTING}
        if type not in ("array", "object") or re.search(
            r"'\$ref': '(?!#/(?:\$defs|definitions|components)/)", str(rest)
        ):
            self._cannot(rest, place, column)
        elif rest.keys() - {"properties"}:
            keys["json_schema"] = {"value": self._standing_alone(rest)}
        return keys, nullable

    def _text(
        self, schema: dict[str, Any], path: KeyPath, place: str, column: str, keys: Mapping[str, Any]
    ) -> dict[str, Any]:
        format = "byte" if schema.pop("contentEncoding", None) == "base64" else str(schema.get("format"))
        schema.pop("format", None)
        pattern = shaped(schema.pop("pattern"), str, (*path, "pattern")) if "pattern" in schema else None
        if format in _MOMENTS and pattern is None and not keys.keys() & {"min_length", "max_length"}:
            return {"type": _MOMENTS[format]}
        found: dict[str, Any] = {"format": STRING_FORMATS.get(format)}
        if format in _MOMENTS or (format in FORMAT_PATTERNS and pattern is not None):
            reason = f"Beside a pattern or a length, Rowgate takes the format {format} as a description."
            self.unchecked.append(Unchecked(f"{place}.format", "format", column, reason, is_prose=True))
        return found | {"pattern": FORMAT_PATTERNS.get(format) if pattern is None else EcmaPattern(value=pattern)}

    def _standing_alone(self, schema: dict[str, Any]) -> dict[str, Any]:
        """With what its references need."""
        if "$ref" not in str(schema):
            return schema
        return schema | {key: self._root[key] for key in ("$defs", "definitions", "components") if key in self._root}


def _has_own_root(schema: Mapping[str, Any]) -> bool:
    """Whether its references start from itself."""
    return "$id" in schema and "'$ref'" in str(schema)


def _type_of(schema: dict[str, Any], allowed: list[Any] | None, path: KeyPath) -> tuple[str, bool]:
    """Takes out the keywords that it uses."""
    written = schema.get("type", [])
    names = set(map(str, written if isinstance(written, list) else [written]))
    if unknown := sorted(names - {*_TYPES, "null"}):
        raise Invalid(((*path, "type"), f"JSON Schema has no type {quote(unknown[0])}."))
    nullable = schema.get("nullable") is True or (
        (not names or "null" in names) and (allowed is None or None in allowed)
    )
    if schema.get("not") == {"type": "null"}:
        nullable = not schema.pop("not")
    by_class = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}
    types = names - {"null"} or {by_class[type(value)] for value in allowed or () if value is not None}
    types = types or {_FOR_ONE_TYPE[keyword] for keyword in schema if keyword in _FOR_ONE_TYPE}
    types -= {"integer"} if "number" in types else set()
    if len(types) == 1:
        schema.pop("type", None)
    return types.pop() if len(types) == 1 else "any", nullable
