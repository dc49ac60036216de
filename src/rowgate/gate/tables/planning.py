"""Chooses the types of the tables that Rowgate makes."""

from typing import TYPE_CHECKING

from rowgate.errors import DestinationError
from rowgate.expressions import types
from rowgate.gate.columns import Outgoing
from rowgate.gate.tables.writer import Held, Writer
from rowgate.wording import quote

if TYPE_CHECKING:
    from rowgate.gate.destinations import AnyStage


def staged_column(stage: AnyStage, name: str) -> Held | None:
    return stage.held.get(name) if stage.in_sql else None


def planned(column: Outgoing, stage: AnyStage | None, writer: Writer) -> Held:
    """From the contract. Where that leaves the type open, it is the source's."""
    declared, source = column.declared.type, stage and staged_column(stage, column.name)
    type = column.type
    exact = type.kind == "decimal" and writer.session.dialect.types_columns
    if declared.name == "number" and not exact and type.name != "float32":
        type = types.FLOAT  # today's whole numbers may be tomorrow's fractions
    elif type.kind == "integer" and not declared.pinned:
        type = type if type.name == "uint64" else types.INTEGER
    if source and _keeps_its_type(column, source, writer):
        return Held(column.name, source.sql_type, native=source.native)
    if source:
        zoned = type.kind == "datetime" and source.base.endswith(writer.zoned_endings)
    else:
        zoned = bool(stage and not stage.in_sql and stage.is_zoned(column.name))
    sql_type = writer.type_for(types.STRING if type.kind == "any" and not column.present else type, zoned)
    if sql_type is None:
        raise DestinationError(
            f"Rowgate cannot load the type of {quote(column.name)} into a database. Cast it to a string first."
        )
    return Held(column.name, sql_type)


def _keeps_its_type(column: Outgoing, source: Held, writer: Writer) -> bool:
    """The width that a query gives to text or to whole numbers may not hold tomorrow's."""
    type = column.type
    if source.base.endswith("hugeint"):
        return True
    if column.declared.type == types.ANY:
        return type.kind not in ("string", "integer", "null") or not writer.session.dialect.types_columns
    return type.kind in types.NESTED or type.unbounded or source.base == "timestamp_ns"
