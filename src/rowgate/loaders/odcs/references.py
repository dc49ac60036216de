"""Finds the columns that relationships name."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from rowgate.contract.base import Invalid, KeyPath, Unenforceable
from rowgate.wording import quote, suggestion

Objects = Sequence[Mapping[str, Any]]


class Target(NamedTuple):
    table: str
    column: str


def stored_name(element: Mapping[str, Any]) -> str:
    return str(element.get("physicalName") or element.get("name") or "")


def target(reference: str, path: KeyPath, own: Objects, in_file: Callable[[str], Objects]) -> Target:
    """An object that no contract at hand describes is taken by its name, to be given with --ref."""
    file, _, inner = reference.rpartition("#")
    objects, inner = in_file(file) if file else own, inner.lstrip("/")
    by_id = re.fullmatch(r"schema/([^/]+)((?:/properties/[^/]+)+)", inner)
    first, *steps = [by_id[1], *by_id[2].split("/")[2::2]] if by_id else inner.split(".")
    if not steps or not first:
        raise Invalid((path, f"{quote(reference)} does not name a property. Write it like customers.id."))
    if len(steps) > 1:
        raise Unenforceable(f"{reference} is inside a value, and a foreign key joins whole columns.")
    keys = ("id", "name") if by_id else ("name", "physicalName")
    if (table := _find(objects, first, keys)) is None:
        if by_id and objects:
            raise Invalid((path, f"No object has the id {quote(first)}."))
        return Target(first, steps[0])
    properties = [each for each in table.get("properties") or () if isinstance(each, dict)]
    if (column := _find(properties, steps[0], keys)) is None and properties:
        names = [str(each.get(keys[0])) for each in properties]
        raise Invalid((path, f"{table.get('name')} has no property {quote(steps[0])}.{suggestion(steps[0], names)}"))
    return Target(stored_name(table) if file else str(table.get("name")), stored_name(column or {"name": steps[0]}))


def _find(elements: Objects, name: str, keys: Sequence[str]) -> Mapping[str, Any] | None:
    return next((element for key in keys for element in elements if str(element.get(key)) == name), None)
