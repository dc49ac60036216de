"""Verifies, inside the transaction, that a write stored exactly the checked rows and changed no others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from rowgate.engines.sql.rows import Rows
from rowgate.errors import DestinationError
from rowgate.expressions import types
from rowgate.gate.tables.checksums import RowSet
from rowgate.gate.tables.writer import Held, Name, Writer
from rowgate.wording import quote

_MAX_FILTER_CANDIDATES = 8


@dataclass(frozen=True, kw_only=True)
class ExpectedRows:
    """A scratch table with the valid rows, which no trigger, default or lossy column type has changed."""

    writer: Writer
    table: Name
    columns: Sequence[Held]

    @property
    def rows(self) -> RowSet:
        return RowSet(self.writer, self.columns, f"FROM {self.writer.alias_table(self.table)}")

    def narrow_search(self, rows: Rows, stored_columns: Sequence[Held], key_names: Sequence[str]) -> Rows:
        """Return a subset of `rows` with every row that can equal an expected row, which an index may find."""
        stored_types = {column.name: column.sql_type for column in stored_columns}
        # Comparing text needs the same collation on both sides, which only some databases derive.
        kinds = ["integer", "date", "datetime"]
        if self.writer.session.dialect.plans_anti_joins:
            kinds.append("string")
        candidates = [
            column.name
            for column in self.columns
            if stored_types.get(column.name) == column.sql_type and self.writer.type_of(column, types.ANY).kind in kinds
        ]
        candidates = [name for name in key_names if name in candidates] or candidates[:_MAX_FILTER_CANDIDATES]
        if not candidates:
            return rows
        references = list(map(self.writer.refer_to_column, candidates))
        # A column with a null scores 0, because IN does not find nulls.
        scores = (f"CASE WHEN COUNT({raw}) = COUNT(*) THEN COUNT(DISTINCT {raw}) ELSE 0 END" for raw in references)
        (distinct_counts,) = self.writer.session.attempt(f"SELECT {', '.join(scores)}\n{self.rows.clauses}").rows
        distinct_count, raw = max(zip(distinct_counts, references, strict=True))
        if not distinct_count:
            return rows
        return replace(rows, conditions=(*rows.conditions, f"{raw} IN (SELECT {raw} {self.rows.clauses})"))


@dataclass(frozen=True, kw_only=True)
class VerifiedWrite:
    """`queue_changes` queues the DELETE and the INSERT on the writer. It may be called twice."""

    expected: ExpectedRows
    destination_name: str
    table: Name
    stored_columns: Sequence[Held]
    scope: Rows  # the run's partition, or the whole table
    key_names: Sequence[str]
    append: bool
    may_change_other_rows: bool
    queue_changes: Callable[[], None]

    def execute(self) -> None:
        """Apply the changes, and raise DestinationError if a postcondition fails."""
        writer = self.expected.writer
        region = self.scope  # has all the new rows
        if self.append:
            region = self.expected.narrow_search(region, self.stored_columns, self.key_names)
        if not self.may_change_other_rows:
            self._write_and_verify(region)
            return
        if writer.try_without_side_effects(self.table, lambda: self._write_and_count_changes(region)):
            return
        checksum_before = self._compute_checksum_outside(region)
        self._write_and_verify(region)
        if self._compute_checksum_outside(region) != checksum_before:
            raise DestinationError(
                f"Publishing to {self.destination_name} would also update, delete or insert other rows in it,"
                " through a trigger, a rule or a foreign key with an ON DELETE action."
            )

    def _write_and_count_changes(self, region: Rows) -> int:
        deleted_count = 0 if self.append else self.expected.writer.count(region)
        return deleted_count + self._write_and_verify(region)

    def _write_and_verify(self, region: Rows) -> int:
        """Return the number of inserted rows."""
        writer, expected_rows = self.expected.writer, self.expected.rows
        names = [column.name for column in expected_rows.columns]
        stored_rows = RowSet(writer, self.stored_columns, region.clauses()).select_columns(names)
        count_before, checksum_before = stored_rows.summarize() if self.append else (0, 0)
        self.queue_changes()
        writer.apply_changes()
        writer.fire_deferred_triggers()
        count_after, checksum_after = stored_rows.summarize()
        expected_count, expected_checksum = expected_rows.summarize()
        if count_after - count_before != expected_count:
            raise DestinationError(
                f"{self.destination_name} would hold {count_after - count_before:,} of the new rows, not"
                f" {expected_count:,}. A trigger or a rule changes what is written."
            )
        if checksum_after - checksum_before != expected_checksum:
            raise DestinationError(self._describe_changed_values(stored_rows, expected_count))
        return expected_count

    def _compute_checksum_outside(self, region: Rows) -> int:
        writer = self.expected.writer
        whole_table = RowSet(writer, self.stored_columns, f"FROM {writer.alias_table(self.table)}")
        return whole_table.compute_checksum() - replace(whole_table, clauses=region.clauses()).compute_checksum()

    def _describe_changed_values(self, stored_rows: RowSet, expected_count: int) -> str:
        for column in stored_rows.columns:
            expected_values = self.expected.rows.select_columns([column.name])
            if expected_values.count_common_rows(stored_rows.select_columns([column.name])) < expected_count:
                return (
                    f"{self.destination_name} would store other values in {quote(column.name)} than were checked."
                    f" Its type ({column.sql_type}), a generation expression or a trigger changes them."
                )
        return f"{self.destination_name} would store other values than were checked. A trigger or a rule changes them."
