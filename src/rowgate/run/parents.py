"""Opens the table that a foreign key refers to, and gives the two sides of the key one type."""

from typing import Any

from rowgate.access import Absent
from rowgate.checks.columns import bind
from rowgate.checks.keys import comparable, encode_nullable_key
from rowgate.checks.shapes import ReferenceCheck
from rowgate.contract.model import Column, Contract
from rowgate.contract.spelling import Spelling
from rowgate.engines.findings import Finding
from rowgate.engines.parent import Parent
from rowgate.errors import SourceError
from rowgate.tables import Table
from rowgate.wording import quote


def open_parent(check: ReferenceCheck, child: Contract, table: Table, *, in_report: bool) -> Parent[Any] | Finding:
    """The parent, or the finding that settles the check. `in_report` says whether the parent is checked too."""
    described = bool(table.contract and table.contract.columns.keys() >= set(check.parent_columns))

    def unusable(reason: str) -> Finding:
        # Skipping is safe only if the parent's own checks will fail the run for the same reason.
        fails_itself = in_report and (described or any(fault.status != "warned" for fault in table.faults))
        return Finding(skipped=reason) if fails_itself else Finding(error=reason)

    if table.open is None:
        return unusable(f"The table {quote(check.parent)} could not be read.")
    contract = _parent_contract(check, child, table.contract)
    try:
        source = table.open(contract)
    except Absent as error:
        advice = f" Name it with --ref {check.parent}=DATA, or refs= in Python." if table.relation else ""
        return unusable(f"{error}{advice}")
    except SourceError as error:
        return unusable(str(error))
    if not described and not (source.layout.text or source.layout.untyped):
        contract = Contract(columns=dict.fromkeys(check.parent_columns, "any"))
    stored = {column.name: column for column in source.layout.columns}
    columns = [bind(contract, name, stored.get(name)) for name in check.parent_columns]
    if reason := next((column.unusable for column in columns if column.unusable), None):
        return unusable(f"In the table {quote(check.parent)}: {reason}")
    try:
        child_key, key = comparable(check.key, [column.subject.value for column in columns])
    except ValueError as error:
        return Finding(error=str(error))
    if check.matches_null:
        child_key, key = encode_nullable_key(*child_key), encode_nullable_key(*key)
    return Parent(source, key, child_key, unusable)


def _parent_contract(check: ReferenceCheck, child: Contract, parent: Contract | None) -> Contract:
    """A parent's key is read as its own contract says or, failing that, as the columns that refer to it are."""
    borrowed = {
        name: Column.model_construct(
            **{key: getattr(child.spelt(own), key) for key in ("type", *Spelling.model_fields)}
        )
        for own, name in zip(check.columns, check.parent_columns, strict=True)
        if parent is None or name not in parent.columns
    }
    return (
        parent.model_copy(update={"columns": {**parent.columns, **borrowed}}) if parent else Contract(columns=borrowed)
    )
