"""Changes to the columns, their types, how they are spelt, and the table's settings."""

import json
from collections.abc import Iterator
from typing import Any

from rowgate.comparing.changes import Change
from rowgate.comparing.claims import is_within
from rowgate.contract.model import Column, Contract
from rowgate.contract.reading import Read
from rowgate.expressions import types
from rowgate.expressions.types import DataType
from rowgate.wording import suggestion
from rowgate.writers.native import plain

_SPELT_BY = {
    "decimal_char": ("float", "decimal"),
    "group_char": types.NUMERIC,
    "bare_number": types.NUMERIC,
    "true_values": ("boolean",),
    "false_values": ("boolean",),
    "delimiter": ("array",),
    "format": (*types.TEMPORAL, *types.NESTED),
}
# Settings that forgive more with this value than with any other.
_LENIENT = {"group_char": ..., "bare_number": False, "strict": False, "ignore_case": True}


def places(contract: Contract) -> dict[str, Column]:
    """Each column, and each part inside one by its path."""
    found = {}
    for name in contract.columns:
        found[name] = contract.spelt(name)
        found |= {path: part.as_part() for _, path, part, _ in found[name].descendants(name)}
    return found


def _now(old: Any, new: Any) -> str:
    was, now = (json.dumps(plain(value), ensure_ascii=False, default=str) for value in (old, new))
    return f"Was {was}, and is now {now}."


def structure_changes(old: Contract, new: Contract) -> Iterator[Change]:
    before, after = places(old), places(new)
    added = [place for place in after if place not in before]
    for place in (place for place in before if place not in after and _holder(place, old) in (None, *after)):
        is_column, renamed = place in old.columns, suggestion(place, added).replace("Did you mean", "Is it now")
        message = f"The {'column' if is_column else 'part'} is removed.{renamed}"
        yield Change(None, place, message, is_column and new.extra_columns == "forbid", True)
    for place in (place for place in added if _holder(place, new) in (None, *before)):
        yield _addition(place, after[place], new, old)
    for place in (place for place in after if place in before):
        yield from _column_changes(place, before[place], after[place], place in new.columns)
    yield from _table_changes(old, new)


def _holder(place: str, contract: Contract) -> str | None:
    if place in contract.columns:
        return None
    return place.removesuffix("[]") if place.endswith("[]") else place.rpartition(".")[0]


def _addition(place: str, column: Column, new: Contract, old: Contract) -> Change:
    in_key = bool(new.primary_key and place in new.primary_key.columns)
    required = in_key or bool(column.required and column.required.on_fail == "block")
    if place.endswith("[]"):
        return Change(
            None, place, f"The items are now described, as {column.type}.", column.type != types.ANY or required
        )
    if place in new.columns and not column.optional:
        return Change(
            None, place, "The column is new, so data without it fails. `optional: true` would allow that.", True
        )
    if (
        old.extra_columns != "forbid"
        and not required
        and any(each.on_fail == "block" for _, each in column.constraints())
    ):
        return Change(
            None, place, "It is new, and may be absent. Data that has it already must now meet its constraints.", True
        )
    noun = "column" if place in new.columns else "field"
    return Change(None, place, f"The {noun} is new, and {'needs a value' if required else 'may be absent'}.", required)


def _column_changes(place: str, old: Column, new: Column, is_column: bool) -> Iterator[Change]:
    if old.type != new.type:
        yield Change(
            None, f"{place}.type", f"Was {old.type}, and is now {new.type}.", not _takes(new.type, old.type), True
        )
    if is_column and old.optional != new.optional:
        message = "The column may now be absent." if new.optional else "The column must now be there."
        yield Change(None, f"{place}.optional", message, old.optional, new.optional)
    for key in (key for key, kinds in _SPELT_BY.items() if old.type.kind in kinds and new.type.kind in kinds):
        yield from _setting(f"{place}.{key}", key, getattr(old, key), getattr(new, key))
    if old.type.kind == "boolean" == new.type.kind and (
        set(old.true_values) & set(new.false_values) or set(old.false_values) & set(new.true_values)
    ):
        yield Change(None, f"{place}.true_values", "A word now means the opposite.", breaks_readers=True)
    if (was := set(old.missing_values)) != (now := set(new.missing_values)):
        # Text that no longer means null must be of the type, and new text that does fails `required`.
        is_free = (
            new.type.kind in ("string", "any") and not new.format and not dict(new.constraints()).keys() - {"required"}
        )
        rejects = bool(was - now and (not is_free or new.unique)) or bool(
            now - was and new.required and old.type.kind in ("string", "any")
        )
        rejects |= bool(new.required) and any(_is_value(word, old) for word in now - was)
        breaks = any(_is_value(word, old) for word in now ^ was)
        yield Change(None, f"{place}.missing_values", _now(old.missing_values, new.missing_values), rejects, breaks)
    if old.sensitive != new.sensitive:
        yield Change(
            None,
            f"{place}.sensitive",
            f"Its values are {'now kept out of' if new.sensitive else 'now shown in'} reports.",
        )
    if old.description != new.description:
        yield Change(None, f"{place}.description", "The description has changed.")
    if old.tags != new.tags:
        yield Change(None, f"{place}.tags", _now(old.tags, new.tags))


def _is_value(word: str, column: Column) -> bool:
    try:
        column.typed(word)
    except ValueError:
        return word in (*column.true_values, *column.false_values) and column.type.kind == "boolean"
    return True


def _takes(new: DataType, old: DataType) -> bool:
    """Whether every source that had the old type has the new one."""
    if new.kind == "decimal" == old.kind:
        return new.scale >= old.scale and new.precision - new.scale >= old.precision - old.scale
    if new.name in ("integer", "string"):
        return old.kind == new.kind
    return new.kind == "any" or (new.name == "number" and old.kind in types.NUMERIC)


def _setting(subject: str, key: str, old: Any, new: Any) -> Iterator[Change]:
    if key.endswith("_values"):
        if set(old) != set(new):
            yield Change(None, subject, _now(old, new), not set(old) <= set(new))
    elif old != new:
        forgives = old is None if key == "group_char" else key in _LENIENT and new == _LENIENT[key]
        yield Change(None, subject, _now(old, new), not forgives)


def _table_changes(old: Contract, new: Contract) -> Iterator[Change]:
    if (was := old.extra_columns) != (now := new.extra_columns):
        # Readers of `keep` may use the other columns. Those of `forbid` and `drop` were promised that there are none.
        yield Change(None, "extra_columns", _now(was, now), now == "forbid", "keep" in (was, now) and now != "forbid")
    shared = [name for name in old.columns if name in new.columns]
    moved = shared != [name for name in new.columns if name in old.columns]
    if old.ordered != new.ordered:
        yield Change(None, "ordered", _now(old.ordered, new.ordered), new.ordered, old.ordered)
    if moved:
        by_place = new.ordered or new.read.header_row == ()
        yield Change(None, "columns", "The columns are in another order.", by_place, old.ordered)
    if old.allow_empty != new.allow_empty:
        message = f"A table without rows now {'passes' if new.allow_empty else 'fails'}."
        yield Change(None, "allow_empty", message, old.allow_empty, new.allow_empty)
    if old.max_quarantined != new.max_quarantined:
        lower = not is_within(old.max_quarantined, new.max_quarantined)
        yield Change(None, "max_quarantined", _now(old.max_quarantined, new.max_quarantined), lower)
    for key in Read.model_fields:
        yield from _setting(f"read.{key}", key, _read(old.read, key), _read(new.read, key))
    if (old.description or None) != (new.description or None):
        yield Change(None, "description", "The description has changed.")


def _read(read: Read, key: str) -> Any:
    return not read.strict if key == "ignore_case" and read.ignore_case is None else getattr(read, key)
