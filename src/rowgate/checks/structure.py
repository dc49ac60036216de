"""Checks on the shape of a table and of the file that holds it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from rowgate.checks.shapes import Check, EmptyCheck, RowCheck, Settled
from rowgate.contract.base import Policy
from rowgate.contract.model import Contract
from rowgate.expressions import tree
from rowgate.layout import Fault, Layout

_EXPECTED = {
    "missing_column": "the column to be there",
    "extra_column": "no columns but the contract's",
    "duplicate_column": "each column name once",
    "extra_cell": "no more cells in a row than the header has",
    "missing_cell": "no fewer cells in a row than the header has",
    "malformed": "a file that can be read from start to end",
    "hash": "the declared hash",
    "bytes": "the declared size",
    "descriptor": "a valid descriptor",
    "source": "data that can be read",
}
_WORST_FIRST = ("error", "failed", "warned")
_MOST_MESSAGES = 20


def structure_checks(contract: Contract, layout: Layout) -> Iterator[Check]:
    faults = {check.id: check for check in fault_checks(layout.faults, layout.passed)}
    for name, column in contract.columns.items():
        id = f"{name}.missing_column"
        if id in faults:
            yield faults.pop(id)
        elif layout.readable and not column.optional:
            yield _settled("missing_column", name, "passed")
    if contract.extra_columns == "forbid" and layout.readable and all(f.kind != "extra_column" for f in layout.faults):
        yield _settled("extra_column", None, "passed")
    yield from faults.values()
    for kind in layout.row_faults:
        if kind not in faults and kind in _EXPECTED:
            yield RowCheck(id=kind, kind=kind, expected=_EXPECTED[kind], problem="is broken", fails=tree.flag(kind))
    if not contract.allow_empty:
        yield EmptyCheck(id="empty", kind="empty", expected="at least one row", policy=Policy())


def fault_checks(faults: Iterable[Fault], looked_for: Iterable[str]) -> Iterator[Settled]:
    alike: dict[tuple[str, str | None], list[Fault]] = defaultdict(list)
    for fault in faults:
        alike[fault.kind, fault.column].append(fault)
    yield from (_settled(kind, None, "passed") for kind in looked_for if (kind, None) not in alike)
    for (kind, column), group in alike.items():
        group.sort(key=lambda fault: _WORST_FIRST.index(fault.status))
        messages = list(dict.fromkeys(fault.message for fault in group))
        if len(messages) > _MOST_MESSAGES:
            messages[_MOST_MESSAGES:] = [f"And {len(messages) - _MOST_MESSAGES:,} more."]
        message = ("\n" if kind == "descriptor" else " ").join(messages)
        yield replace(_settled(kind, column, group[0].status, message), file=group[0].file)


def _settled(kind: str, column: str | None, status: str, message: str | None = None) -> Settled:
    id = kind if column is None else f"{column}.{kind}"
    return Settled(id=id, kind=kind, column=column, expected=_EXPECTED[kind], status=status, message=message)
