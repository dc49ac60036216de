"""Finds the keys of a record that its model ignores, at any depth."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from rowgate.models.describing import Place


class UnknownKey(NamedTuple):
    container: dict[str, Any]
    name: str
    model: Place


def find_unknown_keys(value: Any, node: Place) -> Iterator[UnknownKey]:
    """Yield each key in `value` that is not a field of the model that `node` describes, and is not kept as an extra."""
    if isinstance(value, list) and None in node.parts:
        for item in value:
            yield from find_unknown_keys(item, node.parts[None])
    elif isinstance(value, dict) and node.spellings:
        for name, item in value.items():
            if name in node.spellings:
                yield from find_unknown_keys(item, node.spellings[name])
            elif node.ignores_extra_keys:
                yield UnknownKey(container=value, name=name, model=node)


def remove_ignored_keys(record: Any, root: Place) -> list[str]:
    """Remove the keys that are no input of any field from `record`, and return their names."""
    ignored_keys = [key for key in find_unknown_keys(record, root) if not key.model.reads_unknown_keys]
    for key in ignored_keys:
        del key.container[key.name]
    return [key.name for key in ignored_keys]
