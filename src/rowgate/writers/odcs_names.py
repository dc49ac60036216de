"""The words that reading and writing ODCS must agree on."""

from collections.abc import Mapping
from typing import Any

from rowgate.contract.base import Invalid, KeyPath

OWN_PROPERTY = "rowgate"
SENSITIVE = "confidential"  # the classification that says no more than `sensitive` does
LOGICAL_TYPES = {name: name for name in ("string", "integer", "boolean", "date", "time", "array", "object")}
LOGICAL_TYPES |= {"float": "number", "decimal": "number", "datetime": "timestamp", "duration": "string"}
_OPEN = ("", "public", "open", "internal", "general", "none", "unclassified", "unrestricted")
_PRIVATE_TAGS = ("pii", "sensitive")


def is_private(tags: Mapping[str, str]) -> bool:
    """A classification can be any word, so one that is not known to be harmless is not."""
    tagged = any(name.lower() in _PRIVATE_TAGS and value.lower() != "false" for name, value in tags.items())
    return tagged or tags.get("classification", "").strip().lower() not in _OPEN


def own_keys(element: Mapping[str, Any], path: KeyPath) -> dict[str, Any]:
    """Keys of a Rowgate contract, for what the standard cannot say."""
    listed = element.get("customProperties")
    keys: dict[str, Any] = {}
    for number, entry in enumerate(listed if isinstance(listed, list) else ()):
        if isinstance(entry, dict) and entry.get("property") == OWN_PROPERTY:
            if not isinstance(entry.get("value"), dict):
                raise Invalid(((*path, "customProperties", number), "Its value should be keys of a Rowgate contract."))
            keys |= entry["value"]
    return keys


def with_own_keys(element: dict[str, Any], keys: Mapping[str, Any]) -> dict[str, Any]:
    return element | ({"customProperties": [{"property": OWN_PROPERTY, "value": dict(keys)}]} if keys else {})
