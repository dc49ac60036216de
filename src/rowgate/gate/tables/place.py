"""What a destination table and a quarantine table share."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec

from rowgate.access import Access
from rowgate.checks.columns import bind
from rowgate.databases.relations import Relation
from rowgate.databases.source import DatabaseSource
from rowgate.databases.statements import names_table
from rowgate.databases.urls import DatabaseUrl
from rowgate.engines.sql.rows import Rows
from rowgate.errors import DestinationError
from rowgate.expressions.tree import Expr
from rowgate.gate.destinations import Delivery
from rowgate.gate.partitions import Partition
from rowgate.gate.tables.writer import Held, Name, TableTraits, Writer
from rowgate.tables import Table


def open_writer(relation: Relation, access: Access, delivery: Delivery) -> Writer:
    """Tables in the same database are then read through its session."""
    assert access.databases
    session = access.databases.writing(relation)
    home = f"rowgate.gate.tables.{session.dialect.name}"
    if not find_spec(home):
        raise DestinationError(f"Rowgate checks tables in {session.dialect.title}, but cannot publish to them.")
    writer: Writer = import_module(home).WRITER(session, access.scratch, bool(delivery.contract.sensitive))
    return writer


class TablePlace:
    def __init__(self, relation: Relation, writer: Writer, delivery: Delivery) -> None:
        self.relation, self.writer, self.delivery = relation, writer, delivery
        self.name = (
            f"{relation} in {relation.database}" if isinstance(relation.database, DatabaseUrl) else str(relation)
        )
        self._locked = False
        with self.writing():
            self.table: Name = writer.resolve(relation.name or ())
        self.identity: object = (id(writer), _folded(self.table))
        self.held: list[Held] = []  # empty while there is no such table
        self._inspect()

    def writing(self) -> AbstractContextManager[None]:
        return self.writer.writing(self.name)

    def _inspect(self) -> None:
        with self.writing():
            self.held = self.writer.columns(self.table)
            deletes = not self.delivery.append
            reason = self.held and self.writer.why_unsafe(self.table, deletes)
            self.traits = (
                self.writer.inspect_traits(self.table, deletes=deletes) if self.held and not reason else TableTraits()
            )
        if reason:
            raise DestinationError(f"Rowgate cannot publish safely to {self.name}: {reason}.")

    def lock(self) -> None:
        if not self._locked:
            with self.writing():
                self.writer.lock(self.table)
            self._locked = True
            self._inspect()  # another run may have made it meanwhile

    def select_rows(self, partition: Partition) -> Rows:
        rows = self.writer.rows(self.table, self.delivery.contract)
        return rows.where(self.match_partition(rows, partition)) if partition else rows

    def match_partition(self, rows: Rows, partition: Partition) -> Expr:
        return partition.holds(self.bind_columns(rows.source, list(partition.values)))

    def bind_columns(self, source: DatabaseSource, names: Sequence[str]) -> dict[str, Expr]:
        """Return the values of the contract's columns `names` in `source`."""
        stored = {column.name: column for column in source.layout.columns}
        return {name: bind(self.delivery.contract, name, stored.get(name)).subject.value for name in names}

    def is_read_by(self, table: Table) -> bool:
        source = table.relation
        if source is None or source.identity != self.relation.identity:
            return False
        if source.name is None:
            return self.is_named_in(source.sql or "")
        with self.writing():
            return _folded(self.writer.resolve(source.name)) in self._with_views

    def is_named_in(self, query: str) -> bool:
        return any(self._names(query, name) for name in self._with_views.values())

    @cached_property
    def _with_views(self) -> dict[Name, Name]:
        """The table, the tables that share its rows, and the views that read those at any remove."""
        with self.writing():
            found = [self.table, *self.writer.list_tables_sharing_rows(self.table)]
            for name in found:
                views = {tuple(view): sql for *view, sql in self.writer.views_over(name[-1])}
                found += [view for view, sql in views.items() if view not in found and self._names(sql, name)]
        return {_folded(name): name for name in found}

    def _names(self, query: str, table: Name) -> bool:
        with self.writing():
            named = names_table(query, table[-1], self.writer.session.dialect)
            return any(_folded(self.writer.resolve(name)) == _folded(table) for name in named)

    def commit(self) -> None:
        with self.writing():
            self.writer.commit()


def _folded(name: Name) -> Name:
    return tuple(map(str.casefold, name))
