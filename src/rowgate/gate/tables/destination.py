"""A table in a database as a destination."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from rowgate.checks.shapes import Guard
from rowgate.contract.constraints import Required
from rowgate.engines.sql.rows import Rows
from rowgate.errors import DestinationError
from rowgate.expressions import types
from rowgate.gate.columns import Outgoing
from rowgate.gate.destination_keys import DestinationKey, describe_orphans
from rowgate.gate.destinations import WriteRequest
from rowgate.gate.run_log import RunRecord
from rowgate.gate.tables.checksums import RowSet
from rowgate.gate.tables.column_guards import build_column_guards, select_written_columns
from rowgate.gate.tables.ledger import Ledger
from rowgate.gate.tables.place import TablePlace
from rowgate.gate.tables.planning import planned, staged_column
from rowgate.gate.tables.postconditions import ExpectedRows, VerifiedWrite
from rowgate.gate.tables.retained_keys import RetainedKeys
from rowgate.gate.tables.writer import Held, Selected

if TYPE_CHECKING:
    from rowgate.engines.polars.late import Lookup
    from rowgate.gate.destinations import AnyStage
    from rowgate.gate.tables.writer import Content


class TableDestination(TablePlace):
    spill_folder = None

    @property
    def _scope(self) -> Rows:
        """The rows of the run's partition, or of the whole table."""
        return self.select_rows(self.delivery.partition)

    def lock_as_input(self) -> None:
        self.lock()
        if self.writer.lock_excludes_all_writers or not self.held:
            return
        with self.writing():
            rows = RowSet(self.writer, self.held, self._scope.clauses())
            self.writer.require_result(
                rows.build_checksum_query() + self.writer.row_lock_clause,
                "=",
                rows.compute_checksum(),
                f"Another program changed {self.name}, which is also the input, during this run. Publish again.",
            )

    def find_run_record(self) -> RunRecord | None:
        with self.writing():
            record = Ledger(self).find_record()
            return None if record is None or self._is_scope_empty() else record

    def _is_scope_empty(self) -> bool:
        return not self.held or not self.writer.session.attempt(f"SELECT 1 {self._scope.clauses()} LIMIT 1").rows

    def count_existing_rows(self) -> int:
        with self.writing():
            return self.writer.count(self._scope) if self.held else 0

    def list_stored_columns(self) -> list[str]:
        return [column.name for column in self.held if column.name not in self.traits.generated_columns]

    def guards(self, columns: Sequence[Outgoing], stage: AnyStage) -> list[Guard]:
        self._guarded = build_column_guards(self, columns, stage)
        return self._guarded

    def lookup(self, key: DestinationKey) -> Lookup | None:
        return partial(RetainedKeys(self).find_absent_keys, key) if self.held else None

    def count_present_rows(self, stage: AnyStage, columns: Sequence[Outgoing], compared_names: Sequence[str]) -> int:
        with self.writing():
            compared_columns = [column for column in columns if column.name in compared_names]
            expected = self._load_expected_rows(stage, compared_columns)
            candidates = expected.narrow_search(self._scope, self.held, self._key_names)
            stored_rows = RowSet(self.writer, self.held, candidates.clauses())
            return expected.rows.count_common_rows(stored_rows.select_columns(compared_names))

    @property
    def _key_names(self) -> Sequence[str]:
        key = self.delivery.contract.primary_key
        return key.columns if key else ()

    def prepare(self, stage: AnyStage, columns: Sequence[Outgoing], write: WriteRequest) -> None:
        self.lock()
        known = {guard.fails for guard in self._guarded}
        if any(guard.fails not in known for guard in build_column_guards(self, columns, stage)):
            raise DestinationError(f"The columns of {self.name} changed during the run. Run it again.")
        with self.writing():
            ledger = Ledger(self)
            # An empty table or partition has no run's rows, whatever its run log says.
            if not write.keeps_run_log or (ledger.exists and self._is_scope_empty()):
                ledger.remove_records(of_all_partitions=not self.held)
            if write.run_record is not None:
                ledger.add_record(write.run_record)
            if not self.held:
                created = [replace(planned(c, stage, self.writer), required=self._is_required(c)) for c in columns]
                self.writer.create_with(self.table, created, self._content(stage, columns, created))
                return
            self._queue_write(stage, select_written_columns(columns, self.held))
            for check in write.self_references:
                query = RetainedKeys(self).build_orphan_count_query(check)
                orphan_count = int(self.writer.session.attempt(query).rows[0][0])
                self.writer.require_result(query, "<=", orphan_count, describe_orphans(check, self.name))

    def _queue_write(self, stage: AnyStage, columns: Sequence[Outgoing]) -> None:
        """Queue the DELETE and the INSERT, with postconditions unless the table is known to store rows unchanged."""
        traits, scope, append = self.traits, self._scope, self.delivery.append
        stored_columns = {column.name: column for column in self.held}
        inserted_columns = [column for column in columns if column.name not in traits.generated_columns]
        targets = [stored_columns[column.name] for column in inserted_columns]
        content = self._content(stage, inserted_columns, targets)

        def queue_changes() -> None:
            if not append:
                self.writer.remove_published_rows(self.table, scope)
            self.writer.insert(self.table, targets, content)

        has_other_rows = append or bool(self.delivery.partition)
        may_change_other_rows = has_other_rows and traits.may_change_other_rows
        may_change_values = (
            traits.may_have_triggers
            or len(inserted_columns) < len(columns)
            or not all(self._has_exact_type(column, stored_columns[column.name], stage) for column in columns)
        )
        if not may_change_values and not may_change_other_rows:
            queue_changes()
            return
        verified_write = VerifiedWrite(
            expected=self._load_expected_rows(
                stage, [column for column in columns if column.present or column in inserted_columns]
            ),
            destination_name=self.name,
            table=self.table,
            stored_columns=self.held,
            scope=scope,
            key_names=self._key_names,
            append=append,
            may_change_other_rows=may_change_other_rows,
            queue_changes=queue_changes,
        )
        self.writer.change(verified_write.execute)

    def _has_exact_type(self, column: Outgoing, target: Held, stage: AnyStage) -> bool:
        """Return whether `target` stores every value of `column` that passed the guards unchanged."""
        source = staged_column(stage, column.name)
        if not column.present or (source and source.sql_type == target.sql_type):
            return True
        # The database parses text into its own types, such as a geometry. Rowgate cannot compare those with the text.
        is_opaque = self.writer.type_of(target, column.type).kind in ("any", *types.NESTED)
        return is_opaque or self.writer.is_exact_type(target)

    def _load_expected_rows(self, stage: AnyStage, columns: Sequence[Outgoing]) -> ExpectedRows:
        stored_columns = {column.name: column for column in self.held}
        definitions = [
            stored_columns[column.name]
            if self._has_exact_type(column, stored_columns[column.name], stage)
            else planned(column, stage, self.writer)
            for column in columns
        ]
        table = self.writer.create_filled_scratch(self.table, definitions, self._content(stage, columns, definitions))
        return ExpectedRows(writer=self.writer, table=table, columns=self.writer.columns(table))

    def _is_required(self, column: Outgoing) -> bool:
        key, required = self.delivery.contract.primary_key, column.declared.required
        if required is None:
            return bool(key and column.name in key.columns) and f"{column.name}.required" not in self.delivery.skipped
        return (
            type(required) is Required  # a model has other kinds, which allow null
            and required.value
            and required.on_fail == "block"
            and not required.tolerance
            and f"{column.name}.required" not in self.delivery.skipped
        )

    def _content(self, stage: AnyStage, columns: Sequence[Outgoing], targets: Sequence[Held]) -> Content:
        if stage.in_sql:
            items = [
                self.writer.converted(stage.raw(c.name), stage.held[c.name], target) if c.present else "NULL"
                for c, target in zip(columns, targets, strict=True)
            ]
            return Selected(items, f"FROM {stage.remaining().from_clause}")
        from rowgate.gate.tables.arrays import for_native
        from rowgate.gate.tables.loading import loadable
        from rowgate.gate.values import typed_forms

        names = typed_forms(columns)
        kinds = [self.writer.type_of(target, column.type).kind for column, target in zip(columns, targets, strict=True)]
        whole = [column.name for column, kind in zip(columns, kinds, strict=True) if kind == "integer"]
        native = [
            (column, target)
            for column, target in zip(columns, targets, strict=True)
            if self.writer.is_native_nested(target)
        ]
        if not native:
            return lambda: (loadable(batch, columns, self.name, whole) for batch in stage.valid(names))
        # A connection can run no other statement during a COPY.
        checked = [for_native(batch, native, self.writer, self.name) for batch in stage.valid(names)]
        return lambda: (loadable(batch, columns, self.name, whole) for batch in checked)
