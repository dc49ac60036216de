"""Compares two versions of a contract."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rowgate.comparing.changes import Change, Diff
from rowgate.comparing.guarantees import guarantee_changes
from rowgate.comparing.structure import structure_changes
from rowgate.contract.model import Contract
from rowgate.writers.imported import as_native
from rowgate.writers.losses import Loss


def compare(old: Sequence[Contract], new: Sequence[Contract]) -> Diff:
    """Tables are paired by name, unless each side has one."""
    if len(old) == len(new) == 1:
        return Diff(tuple(_table_changes(old[0], new[0])))
    before, after = ({contract.name: contract for contract in side} for side in (old, new))
    changes = []
    for name in before | after:
        if name not in after:
            changes.append(Change(name, "table", "The table is removed.", breaks_readers=True))
        elif name not in before:
            changes.append(Change(name, "table", "The table is new."))
        else:
            changes += _table_changes(before[name], after[name])
    return Diff(tuple(changes))


def _table_changes(old: Contract, new: Contract) -> Iterator[Change]:
    opaque: tuple[list[Loss], list[Loss]] = ([], [])
    before, after = as_native(old, opaque[0]), as_native(new, opaque[1])
    if type(old) is not type(new) and "json" not in f"{old.source}{new.source}".lower():
        # This comes with the format, and matters only in JSON.
        after = after.model_copy(
            update={"read": after.read.model_copy(update={"keep_empty_text": before.read.keep_empty_text})}
        )
    changes = [*structure_changes(before, after), *guarantee_changes(before, after, opaque)]
    for place, now in new.physical_types.items():
        if (was := old.physical_types.get(place, now)).lower().replace(" ", "") != now.lower().replace(" ", ""):
            changes.append(Change(None, f"{place}.physicalType", f"Was {was}, and is now {now}.", breaks_readers=True))
    if old.name == new.name and old.stored_name != new.stored_name:
        message = f"The table was stored as {old.stored_name}, and is now {new.stored_name}."
        changes.append(Change(None, "physicalName", message, breaks_readers=True))
    return (replace(change, table=new.name or old.name) for change in changes)
