"""The standard's keys: those that change what is checked, those that describe, and those that it does not have."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any

from rowgate.contract.base import Invalid, KeyPath
from rowgate.wording import quote

OPERATORS = (
    *("mustBe", "mustNotBe", "mustBeGreaterThan", "mustBeGreaterOrEqualTo", "mustBeLessThan", "mustBeLessOrEqualTo"),
    *("mustBeBetween", "mustNotBeBetween"),
)
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_ELEMENT = ("id", "name", "physicalName", "description", "logicalType", "quality", "relationships", "properties")
_ACTIVE = {
    "contract": ("apiVersion", "kind", "schema", "servers", "name", "slaProperties"),
    "object": _ELEMENT,
    "property": (
        *_ELEMENT,
        *("logicalTypeOptions", "required", "unique", "primaryKey", "primaryKeyPosition", "items", "enum", "map"),
        *("classification", "semanticType", "tags"),
    ),
    "rule": (
        *("id", "name", "description", "type", "metric", "rule", "arguments", "unit", "query", "severity", "engine"),
        *("implementation", "validValues", "missingValues", "pattern", *OPERATORS),
    ),
    "options": (
        *("format", "pattern", "minLength", "maxLength", "multipleOf", "minItems", "maxItems", "uniqueItems"),
        *("minProperties", "maxProperties", "required", "defaultTimezone", "dimensions", *_BOUNDS),
    ),
}
_DESCRIBES = ("tags", "customProperties", "authoritativeDefinitions")
_DESCRIBES_ELEMENT = (*_DESCRIBES, "physicalType", "businessName", "deprecated", "synonyms")
_DESCRIPTIVE = {
    "contract": (
        *_DESCRIBES,
        *("id", "version", "status", "tenant", "domain", "dataProduct", "description", "context", "support", "price"),
        *("team", "roles", "slaDefaultElement", "contractCreatedTs"),
    ),
    "object": (*_DESCRIBES_ELEMENT, "dataGranularityDescription", "context"),
    "property": (
        *_DESCRIBES_ELEMENT,
        *("partitioned", "partitionKeyPosition", "encryptedName", "criticalDataElement", "examples"),
        *("transformSourceObjects", "transformLogic", "transformDescription"),
    ),
    "rule": (*_DESCRIBES, "dimension", "method", "businessImpact", "schedule", "scheduler"),
    "options": ("timezone", "elementType", "distanceMetric", "embeddingModel", "embeddingModelVersion", "normalized"),
}
_TEXT_KEYS = frozenset(
    {"id", "name", "physicalName", "description", "classification", "tags", "server", "database", "schema", "dataset"}
    | {"value", "enum", "validValues", "missingValues", "pattern", "format", "properties", "multipleOf", *_BOUNDS}
)
_OTHER_SPELLINGS = {"nullable": "required", "notnull": "required", "type": "logicalType", "fields": "properties"}


def holds_text(path: KeyPath) -> bool:
    """In YAML, whether the value is text however it looks: a property named 2024, the code 007."""
    keys = [key for key in path if isinstance(key, str)]
    return bool(keys) and keys[-1] in _TEXT_KEYS and "customProperties" not in keys


def is_descriptive(key: str) -> bool:
    return key == "description" or (key != "tags" and any(key in keys for keys in _DESCRIPTIVE.values()))


def descriptive_keys(mapping: Mapping[str, Any], part: str) -> list[str]:
    return [key for key, value in mapping.items() if key in _DESCRIPTIVE[part] and key not in _ACTIVE[part] and value]


def stray_keys(mapping: Mapping[str, Any], part: str, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    """Warnings for keys that the standard lacks. One that looks like a constraint is refused, or it would pass."""
    for key in map(str, mapping):
        if key in _ACTIVE[part] or key in _DESCRIPTIVE[part]:
            continue
        known = {name.lower(): name for name in _ACTIVE[part]}
        spelt = _OTHER_SPELLINGS.get(key.lower(), key).lower().replace("_", "")
        if part == "property" and spelt != "required" and spelt in map(str.lower, _ACTIVE["options"]):
            raise Invalid(((*path, key), "This belongs in logicalTypeOptions."))
        close = difflib.get_close_matches(spelt, known, n=1, cutoff=0.8)
        advice = f" Did you mean {quote(known[close[0]])}?" if close else ""
        if close or part == "options":
            raise Invalid(((*path, key), f"The standard has no key {quote(key)} here.{advice}"))
        yield (*path, key), "The standard has no such key, so it is not enforced."
