"""Profiles a table or a query by aggregates. A few rows are fetched, only to see which aggregates are worth asking."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rowgate.databases.session import QueryFailed
from rowgate.databases.source import DatabaseSource
from rowgate.drafting import names, personal, personal_names
from rowgate.drafting.catalogues import declared_for
from rowgate.drafting.profiles import (
    KEY_KINDS,
    MOST_ENUM_VALUES,
    RANGED,
    Declared,
    Occurrences,
    Probe,
    Profile,
    TableProfile,
    unpinned,
)
from rowgate.engines.sql.rows import Rows
from rowgate.engines.sql.scan import Row, Scan
from rowgate.errors import SourceError
from rowgate.expressions import tree, types
from rowgate.expressions.aggregates import AGGREGATE_FUNCTIONS, count
from rowgate.expressions.functions import FUNCTIONS
from rowgate.expressions.tree import Expr
from rowgate.expressions.types import DataType
from rowgate.run import Run
from rowgate.tables import Table
from rowgate.wording import listing, plural

_SAMPLE_ROWS = 200
_MIN, _MAX = AGGREGATE_FUNCTIONS["MIN"], AGGREGATE_FUNCTIONS["MAX"]
_OF_ANY_CELL = ("integer", "number", "date", "datetime", "string")


def profile_relation(source: DatabaseSource, run: Run, table: Table) -> TableProfile:
    declared, remarks = Declared(), [f"Will fail: {fault.message}" for fault in source.layout.faults]
    try:
        declared = declared_for(source)
    except QueryFailed as failure:
        remarks.append(f"Declared keys and comments could not be read. {failure.explain(True)}")
    try:
        found = {name: _type_of(name, Rows(source, run.now)) for name in source.labels if name in source.fields}
        probe = Probe(columns={name: {"type": type} for name, type in found.items()})
        profile = _measured(
            Rows(DatabaseSource(source.session, source.relation, probe), run.now), found, table.name, declared
        )
    except QueryFailed as failure:
        raise SourceError(f"Cannot read {source.relation} in {source.session}. {failure.explain(True)}") from None
    profile.remarks += remarks
    _drop_broken(profile, run, table)
    return profile


def _type_of(name: str, rows: Rows) -> DataType:
    """Where a cell can be of another type than its column, as in SQLite or in JSON, the first type that all fit."""
    stored, native = rows.source.fields[name], rows.source.natives[name]
    own = unpinned(stored.type)
    if not rows.dialect.types_columns:
        declared = [] if own.kind == "string" else [own.name]
        choices = [*declared, *_OF_ANY_CELL]
    elif native.type in ("json", "jsonb"):
        choices, own = ["object", "array"], types.ANY
    elif own.kind == "boolean" and "int" in native.type:
        choices = ["boolean", "integer"]
    elif stored.loose and own.kind == "time":
        choices = ["time", "duration"]
    else:
        return own

    def any_row(*conditions: str) -> bool:
        query = f"{rows.select([], f'({stored.raw} IS NOT NULL)', *conditions)}\nLIMIT 1"
        return bool(rows.source.session.fetch(query).rows)

    if not any_row():
        return own if native.type else types.ANY
    for choice in map(types.TYPES.__getitem__, dict.fromkeys(choices)):
        if not any_row(f"({rows.dialect.field(stored.raw, native, choice).value} IS NULL)"):
            return choice
    return types.ANY


def _measured(rows: Rows, found: Mapping[str, DataType], table: str, declared: Declared) -> TableProfile:
    cells = {name: tree.column(name, rows.source.fields[name].type) for name in found}
    samples = _samples(
        rows, [name for name, type in found.items() if type.kind not in {*RANGED, "boolean"} - {"integer"}]
    )
    keys = [] if declared.primary_key else names.likely_keys(list(found), table)
    wanted: dict[tuple[str, str], Expr] = {("", "rows"): count("count", tree.TRUE)}
    for name, cell in cells.items():
        kind = found[name].kind
        wanted[name, "filled"] = count("count", cell)
        if rows.source.fields[name].loose:
            wanted[name, "misfits"] = AGGREGATE_FUNCTIONS["COUNT_IF"](tree.flag("unparsed", name))
        if kind in RANGED and cell.kind != "null":
            wanted[name, "low"], wanted[name, "high"] = _MIN(cell), _MAX(cell)
        if kind == "string":  # so that a column which is empty in the first rows is looked at too
            wanted[name, "last"] = _MAX(cell)
            wanted[name, "address"] = _MAX(tree.choose(FUNCTIONS["CONTAINS"](cell, tree.literal("@")), cell))
        sample = samples.get(name, [])
        if name in keys and kind in KEY_KINDS and len(set(sample)) == len(sample):
            wanted[name, "distinct"] = count("count_distinct", cell)
    totals = dict(_aggregates(rows, wanted))

    profile = TableProfile(totals["", "rows"], {}, declared=declared)
    order = next((cell for cell in cells.values() if cell.kind in ("date", "datetime")), None)
    for name, type in found.items():
        filled, sample = totals[name, "filled"], samples.get(name, [])
        witnesses = [*sample, *filter(None, (totals.get((name, what)) for what in ("last", "address")))]
        column = profile.columns[name] = Profile(type, filled=filled, missing=profile.rows - filled)
        column.low, column.high = totals.get((name, "low")), totals.get((name, "high"))
        column.distinct = totals.get((name, "distinct")) == profile.rows
        column.personal = personal.by_content(witnesses) or personal.by_content(declared.enums.get(name, ()))
        if misfits := totals.get((name, "misfits")):
            column.remarks.append(f"Will fail: it has {plural(misfits, 'value')} that the type {type} does not allow.")
        if (
            type.kind == "string"
            and name not in declared.enums
            and 0 < len(set(witnesses)) <= MOST_ENUM_VALUES
            and not (column.personal or personal_names.by_name(name))
        ):
            column.values = _values(rows, cells[name], order)
            column.personal = personal.by_content(column.values or ())
    return profile


def _samples(rows: Rows, columns: Sequence[str]) -> dict[str, list[str]]:
    if not columns:
        return {}
    found = rows.source.session.fetch(f"{rows.select(list(map(rows.shown, columns)))}\nLIMIT {_SAMPLE_ROWS}").rows
    return {name: [str(row[at]) for row in found if row[at] is not None] for at, name in enumerate(columns)}


def _reader(scan: Scan, node: Expr) -> Callable[[Row], Any]:
    return scan.value(scan.reduced(node, scan.rows.translator(), scan.rows.translator(), None), node.type)


def _aggregates(rows: Rows, wanted: Mapping[tuple[str, str], Expr]) -> Iterator[tuple[tuple[str, str], Any]]:
    """In as few scans as the database's limits allow."""
    waiting = list(wanted)
    while waiting:
        scan, readers = Scan(rows), {}
        while waiting and not scan.is_full():
            label = waiting.pop()
            readers[label] = _reader(scan, wanted[label])
        (row,) = rows.source.session.fetch(scan.sql()).rows
        yield from ((label, read(row)) for label, read in readers.items())


def _values(rows: Rows, cell: Expr, order: Expr | None) -> dict[str, Occurrences] | None:
    """A table has no order of its own, so its first column of dates stands in."""
    scan = Scan(rows.where(tree.negate(tree.is_null(cell))), [cell])
    value, size = scan.value(scan.groups[cell], cell.type), _reader(scan, count("count", tree.TRUE))
    first, last = (_reader(scan, extreme(order)) if order else lambda _: None for extreme in (_MIN, _MAX))
    groups = rows.source.session.fetch(f"{scan.sql()}\nLIMIT {MOST_ENUM_VALUES + 1}").rows
    values = {value(row): Occurrences(size(row), first(row), last(row)) for row in groups}
    return values if len(values) <= MOST_ENUM_VALUES else None


def _drop_broken(profile: TableProfile, run: Run, table: Table) -> None:
    """Some databases do not enforce their keys, and others compare text less strictly than Rowgate."""
    declared = profile.declared

    def holds(what: str, columns: Sequence[str], enum: list[str] | None = None, **key: Any) -> bool:
        involved = [name for name in profile.columns if name in columns or what == "foreign key"]
        failure = "it names a column that is hidden"
        if set(columns) <= profile.columns.keys():
            contract = Probe(
                columns={name: {"type": profile.columns[name].type, "enum": enum} for name in involved},
                allow_empty=True,
                **key,
            )
            checks = replace(run, tables=[replace(table, contract=contract)], samples=0).report().tables[0].checks
            broken = [check for check in checks if check.status in ("failed", "error") and check.kind != "type"]
            if not broken:
                return True
            rows = broken[0].failed_rows
            failure = f"it is broken in {plural(rows, 'row')}" if rows else "it could not be checked"
        profile.remarks.append(f"The declared {what} ({listing(columns)}) is left out, because {failure}.")
        return False

    if declared.primary_key and not holds("primary key", declared.primary_key, primary_key=declared.primary_key):
        declared.primary_key = []
    declared.enums = {name: labels for name, labels in declared.enums.items() if holds("ENUM", [name], labels)}
    others = [key for key in declared.unique_keys if set(key) != set(declared.primary_key)]
    declared.unique_keys = [key for key in others if holds("unique key", key, unique_keys=[key])]
    declared.foreign_keys = [
        key for key in declared.foreign_keys if holds("foreign key", key["columns"], foreign_keys=[key])
    ]
