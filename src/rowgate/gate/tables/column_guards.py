"""Decides whether the columns of a destination table can store the new rows unchanged."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rowgate.checks.shapes import Guard
from rowgate.errors import DestinationError
from rowgate.expressions import types
from rowgate.gate.columns import Outgoing, require_room_for, require_same_names
from rowgate.gate.tables.capacity import capacity_guard
from rowgate.gate.tables.place import TablePlace
from rowgate.gate.tables.planning import planned, staged_column
from rowgate.gate.tables.writer import Held
from rowgate.wording import quote

if TYPE_CHECKING:
    from rowgate.gate.destinations import AnyStage


def build_column_guards(destination: TablePlace, columns: Sequence[Outgoing], stage: AnyStage) -> list[Guard]:
    """Return a guard for each column that can change a value. Raise DestinationError if a type does not fit."""
    writer, traits = destination.writer, destination.traits
    stored_columns = {column.name: column for column in destination.held}
    if stored_columns and destination.delivery.contract.extra_columns == "forbid":
        input_names = {column.name for column in columns}
        names = [name for name in stored_columns if name in input_names or name not in traits.generated_columns]
        require_same_names(names, columns, destination.name)
    elif stored_columns:
        require_room_for(columns, stored_columns, destination.name)
    guards = []
    for column in select_written_columns(columns, destination.held):
        source = staged_column(stage, column.name)
        target = stored_columns.get(column.name) or planned(column, stage, writer)
        stored_type = None
        if column.present and not (source and source.sql_type == target.sql_type):
            stored_type = writer.type_of(target, column.type)
            if not _is_compatible(destination, column, stage, target, stored_type):
                message = (
                    f"Column {quote(column.name)} is {target.sql_type} in {destination.name},"
                    f" but {source.sql_type if source else column.type} in the new rows."
                )
                if column.declared.type == types.ANY:
                    message += " Declare its type in the contract."
                raise DestinationError(message)
        replaces_null = column.name in traits.null_replacing_columns
        guards.append(
            capacity_guard(column, target, stored_type, writer, str(destination.relation), replaces_null=replaces_null)
        )
    return [guard for guard in guards if guard]


def select_written_columns(columns: Sequence[Outgoing], stored_columns: Sequence[Held]) -> list[Outgoing]:
    """An absent column was checked as nulls, so its default may be stored only if it has no constraints."""
    stored_names = {column.name for column in stored_columns}
    return [
        column
        for column in columns
        if column.present or (column.name in stored_names and any(column.declared.constraints()))
    ]


def _is_compatible(
    destination: TablePlace, column: Outgoing, stage: AnyStage, target: Held, type: types.DataType
) -> bool:
    """The published table must pass its contract, as far as the database's types allow."""
    writer = destination.writer
    declared, source = column.declared.type, staged_column(stage, column.name)
    # These would be changed in ways that no guard looks for.
    narrowed = target.base.startswith("interval") and target.sql_type.lower() != "interval"
    if (
        narrowed
        or target.base == "set"
        or (source and (writer.is_native_nested(target) or source.base == "time with time zone"))
    ):
        return False
    if column.type.kind == "null" or target.base == planned(column, stage, writer).base:
        return type.kind == column.type.kind or column.type.kind not in ("boolean", "duration") or not destination.held
    if declared.kind != "any" and not declared.pinned:
        return type.fits(declared) or (not writer.session.dialect.types_columns and declared.kind == "decimal")
    alike = type.kind == column.type.kind or {type.kind, column.type.kind} <= types.NUMERIC
    return type.fits(declared) and (alike or (type.kind == "any" and column.type.kind == "string"))
