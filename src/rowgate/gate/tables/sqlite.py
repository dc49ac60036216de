"""Publishing in SQLite, where a column's declared type only decides how values are converted as they go in."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, ClassVar

from rowgate.databases.systems.sqlite import SQLiteSession
from rowgate.expressions import types
from rowgate.expressions.digits import FLOAT_DIGITS
from rowgate.expressions.types import DataType
from rowgate.gate.tables.writer import Held, Name, TableTraits, Writer

if TYPE_CHECKING:
    import polars as pl

_GENERATED_CODES = (2, 3)  # in the column `hidden` of table_xinfo


class SQLiteWriter(Writer):
    session: SQLiteSession
    fraction_digits = 9
    retype = None
    lock_excludes_all_writers = True
    type_names: ClassVar = {
        **dict.fromkeys(("string", "duration", "json"), "TEXT"),
        **{name: name.upper() for name in ("integer", "boolean", "date", "time", "datetime")},
        "float": "REAL",
        "decimal": "DECIMAL({0},{1})",
        "zoned": "DATETIME",
    }

    def begin(self) -> None:
        self.session.prepare(self.cleanup)
        connection = self.session.connection
        connection.create_function("rowgate_hash", 1, _hash_bytes, deterministic=True)
        if self.session.url:  # SQLite would let a replace leave orphans
            self.session.run("PRAGMA foreign_keys = ON")
        if (
            self.session.in_callers_transaction
            and connection.isolation_level is not None
            and not connection.in_transaction
        ):
            self.session.run("BEGIN")
        self._own, self._begun = not self.session.connection.in_transaction, False
        self._undo = ExitStack()

    def drop_at_end(self, name: Name) -> None:
        super().drop_at_end(name)
        self.cleanup.push(self._undo)  # which must come first, or it would bring the table back

    def resolve(self, name: Name) -> Name:
        named = f"name = {self.session.dialect.string(name[-1])} COLLATE NOCASE"
        named += f" AND schema = {self.session.dialect.string(name[0])} COLLATE NOCASE" * (len(name) > 1)
        found = self.session.run(f"SELECT schema, name FROM pragma_table_list WHERE {named} ORDER BY schema <> 'temp'")
        return tuple(found.rows[0]) if found.rows else ("main", *name)[-2:]

    def lock(self, name: Name) -> None:
        if not self._begun:
            self.session.attempt("BEGIN IMMEDIATE" if self._own else "SAVEPOINT rowgate")
            self._begun = True
            for step in ["ROLLBACK"] if self._own else ["RELEASE rowgate", "ROLLBACK TO rowgate"]:
                self.session.finally_run(self._undo, step)
            self.cleanup.push(self._undo)

    def _pragma(self, function: str, name: Name) -> str:
        return f"pragma_{function}({', '.join(map(self.session.dialect.string, reversed(name)))})"

    def sql_types(self, name: Name) -> dict[str, str]:
        return {
            row[0]: row[1]
            for row in self.session.run(f"SELECT name, type FROM {self._pragma('table_xinfo', name)}").rows
        }

    def why_unsafe(self, name: Name, deletes: bool) -> str | None:
        schema, table = map(self.session.dialect.string, name)
        if self.session.value(f"SELECT MAX(type) FROM pragma_table_list({table}) WHERE schema = {schema}") != "table":
            return "it is not a plain table"
        others = [table for table in self._list_cascading_tables(name) if table != name[-1]] if deletes else []
        return f"deleting its rows would also change {min(others)}, by a foreign key" if others else None

    def _list_cascading_tables(self, name: Name) -> list[str]:
        """Return the tables whose rows a DELETE from table `name` can update or delete."""
        if not self.session.value("PRAGMA foreign_keys"):
            return []
        schema, table = map(self.session.dialect.string, name)
        keys = f"pragma_table_list AS t, pragma_foreign_key_list(t.name, t.schema) AS k WHERE t.schema = {schema}"
        cascading = f"k.\"table\" = {table} COLLATE NOCASE AND k.on_delete NOT IN ('NO ACTION', 'RESTRICT')"
        return [row[0] for row in self.session.run(f"SELECT t.name FROM {keys} AND {cascading}").rows]

    def inspect_traits(self, name: Name, *, deletes: bool) -> TableTraits:
        dialect = self.session.dialect
        # A temporary trigger can be on a table of any schema.
        catalogs = (
            f"SELECT type, tbl_name FROM {dialect.identifier(schema)}.sqlite_master" for schema in (name[0], "temp")
        )
        has_triggers = self.session.value(
            f"SELECT COUNT(*) > 0 FROM ({' UNION ALL '.join(catalogs)})"
            f" WHERE type = 'trigger' AND tbl_name = {dialect.string(name[-1])} COLLATE NOCASE"
        )
        columns = self.session.run(f"SELECT name, hidden, pk, type FROM {self._pragma('table_xinfo', name)}").rows
        key_columns = [(column, type.upper()) for column, _, key_position, type in columns if key_position]
        is_row_id = len(key_columns) == 1 and key_columns[0][1] == "INTEGER"
        return TableTraits(
            may_have_triggers=bool(has_triggers),
            may_change_other_rows=bool(has_triggers or (deletes and self._list_cascading_tables(name))),
            generated_columns=frozenset(column for column, hidden, _, _ in columns if hidden in _GENERATED_CODES),
            null_replacing_columns=frozenset([key_columns[0][0]] if is_row_id else []),
        )

    def is_exact_type(self, column: Held) -> bool:
        return True  # a type's name only selects an affinity, and each affinity has guards

    def hash_text(self, text: str) -> str:
        return f"rowgate_hash(CAST({text} AS BLOB))"

    def build_cell_text(self, column: Held) -> str:
        return f"QUOTE({self.refer_to_column(column.name)})"

    def type_for(self, type: DataType, zoned: bool = False) -> str | None:
        wide = type.kind == "decimal" and type.precision > FLOAT_DIGITS
        return "TEXT" if wide else super().type_for(type, zoned)

    def type_of(self, column: Held, declared: DataType) -> DataType:
        """By its affinity: which kinds of value it leaves as they are."""
        written = column.sql_type.lower()
        if not written or written == "any" or "blob" in written:
            return declared
        if "int" not in written and any(word in written for word in ("char", "clob", "text")):
            return types.STRING if declared.kind in ("integer", "float", "boolean") else declared
        if declared.kind == "string":
            return declared
        if declared.kind == "decimal" or ("int" not in written and any(w in written for w in ("real", "floa", "doub"))):
            return types.FLOAT
        return types.TYPES["int64"] if declared.kind == "integer" else declared

    def takes_text_for_numbers(self, column: Held) -> bool:
        return self.type_of(column, types.INTEGER) not in (types.INTEGER, types.STRING)

    def views_over(self, table: str) -> Sequence[Sequence[str]]:
        return self.session.run("SELECT 'main', name, sql FROM sqlite_master WHERE type = 'view'").rows

    def insert_into(self, name: Name, columns: Sequence[Held]) -> str:
        # A table's own ON CONFLICT could drop or replace rows.
        return super().insert_into(name, columns).replace("INSERT", "INSERT OR ABORT", 1)

    def load(self, name: Name, columns: Sequence[Held], frames: Iterator[pl.DataFrame]) -> None:
        import polars as pl

        from rowgate.gate.tables.loading import plain_text
        from rowgate.sources.cell_text import standard_text

        def cells(values: pl.Series) -> pl.Series:
            if values.dtype.is_integer() or values.dtype.is_float() or values.dtype == pl.Boolean:
                return values
            return standard_text(values) if values.dtype == pl.Duration else plain_text(values)

        sql = f"{self.insert_into(name, columns)} VALUES ({', '.join('?' * len(columns))})"
        self.lock(name)
        with self.session.translating():
            for frame in frames:
                self.session.seconds_left()
                self.session.connection.executemany(sql, pl.DataFrame(list(map(cells, frame))).iter_rows())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.lock(())
        if self._own:
            self.session.run("PRAGMA defer_foreign_keys = ON")
        yield
        self.session.run("COMMIT" if self._own else "RELEASE rowgate")
        self._undo.pop_all()


def _hash_bytes(content: bytes) -> int:
    """Return 32 bits, because SUM fails past 63."""
    return int.from_bytes(hashlib.blake2s(content, digest_size=4).digest())


WRITER = SQLiteWriter
