"""A table in a database as the place where rejected rows go."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rowgate import bookkeeping
from rowgate.contract.model import Contract
from rowgate.databases.relations import Relation
from rowgate.engines.sql.rows import Rows
from rowgate.errors import DestinationError
from rowgate.expressions import types
from rowgate.gate.columns import plain_column
from rowgate.gate.destinations import Delivery, Destination, Retention
from rowgate.gate.tables.checksums import RowSet
from rowgate.gate.tables.ledger import having
from rowgate.gate.tables.place import TablePlace
from rowgate.gate.tables.planning import planned
from rowgate.gate.tables.writer import Held, Selected, Writer

if TYPE_CHECKING:
    import polars as pl

    from rowgate.gate.destinations import AnyStage
    from rowgate.gate.local_stage import LocalStage
    from rowgate.gate.rejects import Rejects
    from rowgate.gate.tables.sql_stage import SqlStage
    from rowgate.gate.tables.writer import Content

_NUL_SYMBOL = "\N{SYMBOL FOR NULL}"
_LABELS = Contract(
    columns={name: {"type": "string", "optional": True} for name in (bookkeeping.RUN_ID, bookkeeping.PARTITION)}
)


class TableQuarantine(TablePlace):
    def __init__(self, relation: Relation, writer: Writer, delivery: Delivery) -> None:
        super().__init__(relation, writer, delivery)
        self._text = writer.type_for(types.STRING) or ""
        self._is_committed = False

    def require_quarantine(self) -> None:
        if self.held and not bookkeeping.is_quarantine([column.name for column in self.held]):
            raise DestinationError(f"{self.name} is not a quarantine, and would be overwritten. Name another table.")

    def shares_transaction_with(self, destination: Destination) -> bool:
        return isinstance(destination, TablePlace) and destination.writer is self.writer

    def has_outdated_rows(self, retention: Retention) -> bool:
        self.lock()
        if retention is Retention.ALL or not self.held:
            return False
        return retention is Retention.NONE or self._has_run_id()

    def _has_run_id(self) -> bool:
        with self.writing():
            return self.writer.count(self._select_own_rows()) > 0

    def _select_own_rows(self) -> Rows:
        return self.writer.rows(self.table, _LABELS).where(having({bookkeeping.RUN_ID: self.delivery.run_id}))

    def prepare(self, stage: AnyStage, destination: Destination, retention: Retention) -> None:
        if self._is_committed:  # the commit ended the transaction, and released its locks
            with self.writing():
                self.writer.begin()
            self._locked = False
        self.lock()
        self.require_quarantine()
        with self.writing():
            wanted = self._staged_columns(stage) if stage.in_sql else self._local_columns(stage)
            if self.held:
                targets = self._widened(wanted)
                self._remove_outdated_rows(retention)
            else:
                self.writer.create(self.table, targets := wanted)
                self.writer.permit_like(self.table, getattr(destination, "table", None))
            if not stage.has_rejected_rows:
                return
            content = self._select_staged(stage, wanted, targets) if stage.in_sql else self._read_local(stage, targets)
            if retention is Retention.ALL_DISTINCT and set(targets) <= set(self.held) and self._has_run_id():
                content = self._skip_duplicates(targets, content)
            self.writer.insert(self.table, targets, content)

    def commit(self) -> None:
        super().commit()
        self._is_committed = True

    def _skip_duplicates(self, targets: Sequence[Held], content: Content) -> Selected:
        """Return the rows of `content` that no earlier attempt of this run has added."""
        table = self.writer.create_filled_scratch(self.table, targets, content)
        new_rows = RowSet(self.writer, targets, f"FROM {self.writer.alias_table(table)}")
        return new_rows.select_rows_not_in(RowSet(self.writer, targets, self._select_own_rows().clauses()))

    def _staged_columns(self, stage: SqlStage) -> list[Held]:
        """In the source's own types, since a rejected value may not fit the contract's."""
        typed = self.writer.session.dialect.types_columns
        staged = [(stage.held[column.name], column.value.kind in ("string", "null")) for column in stage.columns]
        columns = [
            Held(held.name, self._text if text and typed else held.sql_type if typed else "") for held, text in staged
        ]
        labels = [bookkeeping.FAILED, bookkeeping.RUN_ID, *[bookkeeping.PARTITION] * bool(self.delivery.partition)]
        return [
            *columns,
            Held(bookkeeping.ROW, self.writer.type_for(types.INTEGER) or ""),
            *(Held(name, self._text) for name in labels),
        ]

    def _local_columns(self, stage: LocalStage) -> list[Held]:
        from rowgate.sources.frames import stored_type

        rejects = self._rejects(stage)
        as_came = [
            column if column.declared.type.pinned else plain_column(column.name, stored_type(dtype))
            for column, dtype in zip(rejects.columns, rejects.schema.values(), strict=True)
        ]
        columns = [planned(column, stage, self.writer) for column in as_came]
        return [Held(column.name, self._text) if column.name == bookkeeping.FAILED else column for column in columns]

    def _rejects(self, stage: LocalStage) -> Rejects:
        from rowgate.gate.rejects import Rejects

        rejects = Rejects(stage, self.delivery.run_id, self.delivery.partition.label, contract=self.delivery.contract)
        return rejects.as_text_if_unportable(supports_nan=self.writer.session.dialect.nan != "absent")

    def _widened(self, wanted: Sequence[Held]) -> list[Held]:
        """Columns that it lacks are added. One that has held another type becomes text, which loses nothing."""
        held, writer = {column.name: column for column in self.held}, self.writer
        alter, text = f"ALTER TABLE {writer.session.qualified(self.table)}", Held("", self._text)
        targets = []
        for column in wanted:
            old = held.get(column.name)
            if old is None:
                writer.define(f"{alter} ADD COLUMN {writer.definitions([column])[1:-1]}")
            elif writer.retype and old.base != text.base and not _same_type(old, column):
                writer.define(f"{alter} {writer.retype.format(writer.names([column]), self._text)}")
                old = Held(column.name, self._text)
            targets.append(old or column)
        mixed = any(not _same_type(target, column) for target, column in zip(targets, wanted, strict=True))
        if mixed and writer.retype and bookkeeping.EXTRA_CELLS not in [*held, *(column.name for column in wanted)]:
            writer.define(f"{alter} ADD COLUMN {writer.definitions([Held(bookkeeping.EXTRA_CELLS, self._text)])[1:-1]}")
        return targets

    def _remove_outdated_rows(self, retention: Retention) -> None:
        if retention.keeps_all_rows:
            return
        labels = {bookkeeping.PARTITION: self.delivery.partition.label} if self.delivery.partition else {}
        if retention is Retention.OTHER_RUNS:
            labels[bookkeeping.RUN_ID] = self.delivery.run_id
        rows = self.writer.rows(self.table, _LABELS)
        self.writer.remove(rows.where(having(labels)) if labels else rows)

    def _select_staged(self, stage: SqlStage, wanted: Sequence[Held], targets: Sequence[Held]) -> Selected:
        session = self.writer.session
        constants = {bookkeeping.RUN_ID: self.delivery.run_id, bookkeeping.PARTITION: self.delivery.partition.label}
        items = [
            session.dialect.string(constants[column.name])
            if column.name in constants
            else self.writer.converted(stage.raw(column.name), stage.held.get(column.name, column), target)
            for column, target in zip(wanted, targets, strict=True)
        ]
        tables = " UNION ALL ".join(f"SELECT * FROM {session.qualified(table)}" for table in stage.rejected)
        return Selected(items, f"FROM ({tables}) AS {session.dialect.identifier('this')}")

    def _read_local(self, stage: LocalStage, targets: Sequence[Held]) -> Content:
        from rowgate.gate.tables.loading import loadable

        rejects = self._rejects(stage)

        def read_frames() -> Iterator[pl.DataFrame]:
            for batch in rejects.batches():
                frame = loadable(batch, rejects.columns, self.name)
                yield frame if self.writer.can_store_nul else _replace_nul_characters(frame, targets)

        return read_frames


def _replace_nul_characters(frame: pl.DataFrame, targets: Sequence[Held]) -> pl.DataFrame:
    """Return `frame` with the symbol for NUL instead of each NUL, so that a rejected cell cannot stop the run."""
    for values, target in zip(frame.get_columns(), targets, strict=True):
        if values.dtype.to_python() is not str:
            continue
        # An escaped backslash is matched too, so that the text after it is not taken for an escape.
        replacements = {"\\\\": "\\\\", "\\u0000": _NUL_SYMBOL} if "json" in target.base else {"\0": _NUL_SYMBOL}
        frame = frame.with_columns(values.str.replace_many(replacements))
    return frame


def _same_type(old: Held, new: Held) -> bool:
    """MySQL shows a width with an integer type, which makes no difference to what it holds."""
    if old.base.endswith("int"):
        return old.base == new.base and ("unsigned" in old.sql_type) == ("unsigned" in new.sql_type)
    return old.sql_type.lower() == new.sql_type.lower() or (old.base, new.base) == ("longtext", "json")
