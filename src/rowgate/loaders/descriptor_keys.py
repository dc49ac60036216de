"""The keys of Data Package descriptors, and warnings for keys that look like them but do nothing."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any

from rowgate.contract.base import KeyPath
from rowgate.wording import quote


class InvalidDescriptor(Exception):
    """A descriptor breaks the standard in a way that leaves its meaning unclear."""


CONSTRAINT_KEYS = (
    *("required", "unique", "minLength", "maxLength", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("pattern", "enum", "jsonSchema"),
)
SPELLING_KEYS = ("decimalChar", "groupChar", "bareNumber", "trueValues", "falseValues", "delimiter")

# The keys that change what is checked, by the part of a descriptor that they belong in.
_ACTIVE = {
    "constraints": CONSTRAINT_KEYS,
    "field": ("type", "format", "constraints", "missingValues", "categories", "itemType", *SPELLING_KEYS),
    "schema": ("fields", "fieldsMatch", "primaryKey", "uniqueKeys", "foreignKeys", "missingValues"),
    "dialect": (
        *("delimiter", "lineTerminator", "quoteChar", "doubleQuote", "escapeChar", "nullSequence", "skipInitialSpace"),
        *("header", "headerRows", "headerJoin", "commentRows", "commentChar", "caseSensitiveHeader", "headerCase"),
        *("sheetNumber", "sheetName", "property", "itemType", "itemKeys"),
    ),
    "resource": ("path", "data", "schema", "dialect", "encoding", "format", "compression", "hash", "bytes"),
    "package": ("resources",),
}
_DESCRIPTIVE = frozenset(
    {"$schema", "name", "title", "description", "type", "example", "examples", "mediatype", "profile", "scheme"}
    | {"sources", "source", "licenses", "categoriesOrdered", "rdfType", "csvddfVersion", "dataset", "updated"}
)
# Whose keys might have been put in each part by mistake.
_NEIGHBOURS = {
    "constraints": ("field",),
    "field": ("constraints", "schema"),
    "schema": ("dialect", "constraints"),
    "dialect": ("resource", "schema"),
    "resource": ("schema", "dialect"),
    "package": ("schema", "resource"),
}
_TEXT_KEYS = frozenset(
    {"name", "title", "description", "version", "hash", "path", "resource", "fields", "primaryKey", "uniqueKeys"}
    | {"enum", "pattern", "categories", "value", "missingValues", "trueValues", "falseValues", "nullSequence"}
)
_PLACES = {
    "constraints": "a field's constraints",
    "field": "a field",
    "schema": "a resource's schema",
    "dialect": "a resource's dialect",
    "resource": "a resource",
    "package": "the package",
}


def idle_keys(descriptor: Mapping[str, Any], part: str, subject: str) -> Iterator[str]:
    """The standard allows any extra key, so a misspelt one would otherwise pass in silence."""
    for key in map(str, descriptor):
        if key in _ACTIVE[part] or (key in _DESCRIPTIVE and part != "constraints"):
            continue
        warning = f"{quote(key)} in {subject} is not enforced."
        for home in (part, *_NEIGHBOURS[part]):
            known = {name.lower(): name for name in _ACTIVE[home] if name not in _DESCRIPTIVE}
            nearness = 0.8 if home == part else 0.9
            if close := difflib.get_close_matches(key.lower().replace("_", ""), known, n=1, cutoff=nearness):
                meant = known[close[0]]
                place = "" if home == part else f", in {_PLACES[home]}"
                yield f"{warning} " + (
                    f"It belongs{place[1:]}." if meant == key else f"Did you mean {quote(meant)}{place}?"
                )
                break
        else:
            if part == "constraints" or key in ("arrayItem", "checklist"):
                yield f"{warning} The standard has no such constraint."


def holds_text(path: KeyPath) -> bool:
    """In YAML, whether the value is text however it looks: a field named 2024, the code 007."""
    keys = [key for key in path if isinstance(key, str)]
    return bool(keys) and keys[-1] in _TEXT_KEYS and "jsonSchema" not in keys and "data" not in keys


def expect(value: Any, kind: Any, subject: str) -> Any:
    if not isinstance(value, kind):
        noun = {dict: "an object", list: "an array", str: "a string", int: "a whole number"}[kind]
        raise InvalidDescriptor(f"{subject} must be {noun}.")
    return value
