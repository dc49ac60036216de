"""Compares sets of rows inside the database, without regard to their order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched

from rowgate.expressions import types
from rowgate.gate.tables.writer import Held, Selected, Writer

_MAX_CONCATENATED_PARTS = 50  # SQLite limits the depth of an expression


@dataclass(frozen=True)
class RowSet:
    """The values of `columns` in the rows that `clauses` selects from a table with the alias `this`."""

    writer: Writer
    columns: Sequence[Held]
    clauses: str

    def select_columns(self, names: Sequence[str]) -> RowSet:
        columns_by_name = {column.name: column for column in self.columns}
        return replace(self, columns=[columns_by_name[name] for name in names])

    def build_checksum_query(self) -> str:
        return f"SELECT {self._build_checksum()}\n{self.clauses}"

    def compute_checksum(self) -> int:
        """Return the sum of the rows' hashes. The checksum of a union is the sum of the checksums of its parts."""
        return self.summarize()[1]

    def summarize(self) -> tuple[int, int]:
        """Return the row count and the checksum, from one scan."""
        ((row_count, checksum),) = self.writer.session.attempt(
            f"SELECT COUNT(*), {self._build_checksum()}\n{self.clauses}"
        ).rows
        return int(row_count), int(checksum)

    def count_common_rows(self, other: RowSet) -> int:
        """Return the size of the intersection of the two multisets. Their columns correspond by position."""
        both = f"{self._select_row_keys(is_own=1)}\nUNION ALL\n{other._select_row_keys(is_own=0)}"
        counts = f"SELECT SUM(is_own) AS own_count, SUM(1 - is_own) AS other_count FROM (\n{both}\n) AS u"
        smaller_count = "CASE WHEN own_count < other_count THEN own_count ELSE other_count END"
        query = f"SELECT COALESCE(SUM({smaller_count}), 0) FROM (\n{counts}\nGROUP BY row_key\n) AS g"
        return int(self.writer.session.attempt(query).rows[0][0])

    def select_rows_not_in(self, other: RowSet) -> Selected:
        """Return the rows that equal no row of `other`. `clauses` must have no WHERE."""
        other_keys = f"SELECT DISTINCT {other._build_row_key()} AS row_key\n{other.clauses}"
        return Selected(
            [self.writer.refer_to_column(column.name) for column in self.columns],
            f"{self.clauses}\nLEFT JOIN (\n{other_keys}\n) AS o ON o.row_key = {self._build_row_key()}"
            "\nWHERE o.row_key IS NULL",
        )

    def _select_row_keys(self, *, is_own: int) -> str:
        return f"SELECT {self._build_row_key()} AS row_key, {is_own} AS is_own\n{self.clauses}"

    def _build_row_key(self) -> str:
        return self.writer.session.dialect.key(self._build_row_text(), types.STRING)

    def _build_checksum(self) -> str:
        return f"COALESCE(SUM({self.writer.hash_text(self._build_row_text())}), 0)"

    def _build_row_text(self) -> str:
        dialect = self.writer.session.dialect
        null_marker, value_marker = dialect.string("|"), dialect.string("|=")
        parts = [
            f"COALESCE({dialect.concat([value_marker, self.writer.build_cell_text(column)])}, {null_marker})"
            for column in self.columns
        ]
        groups = [dialect.concat(list(group)) for group in batched(parts, _MAX_CONCATENATED_PARTS, strict=False)]
        return dialect.form("exact", dialect.concat(groups or [null_marker]))
