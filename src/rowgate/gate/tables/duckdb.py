"""Publishing in DuckDB. One process at a time can write a file, so a lock between threads is enough."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, ClassVar

from rowgate.databases.dialect import Native
from rowgate.databases.session import QueryFailed
from rowgate.databases.systems.duckdb import FROM_UTC, TIMESTAMPTZ, TO_UTC, UTC_TEXT, DuckDB, DuckDBSession
from rowgate.errors import DestinationError
from rowgate.expressions import types
from rowgate.extras import library
from rowgate.gate.tables.writer import SCRATCH_PREFIX, Held, Name, TableTraits, Writer

if TYPE_CHECKING:
    import polars as pl

    from rowgate.gate.tables.writer import Content

_PUBLISHING = threading.RLock()
_FIRST_VERSION_WITH_TRIGGERS = 2
_INTEGERS = {8: "TINYINT", 16: "SMALLINT", 32: "INTEGER", 64: "BIGINT"}
_NAIVE_TYPES = ("date", "timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns")
# By the name of a Polars type, for the types that `converted` distinguishes.
_ARROW_TYPES = {"Float32": "float", "Float64": "double", "Date": "date", "Time": "time", "Datetime": "timestamp"}


class DuckDBWriter(Writer):
    session: DuckDBSession
    zoned_endings = ("with time zone",)
    other_exact_types = frozenset({"hugeint", "uhugeint", "timestamp_s", "timestamp_ms", "timestamp_ns", "uuid"})
    retype = (
        "ALTER COLUMN {0} TYPE {1} USING CASE WHEN TYPEOF({0}) = 'TIMESTAMP WITH TIME ZONE'"
        f" THEN {UTC_TEXT.format('TRY_CAST({0} AS TIMESTAMPTZ)')} ELSE CAST({{0}} AS {{1}}) END"
    )
    type_names: ClassVar = {
        **{f"{sign}int{bits}": sign.upper() + name for bits, name in _INTEGERS.items() for sign in ("", "u")},
        **{name: name.upper() for name in ("boolean", "date", "time", "json")},
        "integer": "BIGINT",
        "float32": "FLOAT",
        "float": "DOUBLE",
        "decimal": "DECIMAL({0},{1})",
        "string": "VARCHAR",
        "datetime": "TIMESTAMP",
        "zoned": "TIMESTAMP WITH TIME ZONE",
        "duration": "INTERVAL",
    }

    def begin(self) -> None:
        if self.session.in_callers_transaction or self.session.in_transaction():
            raise DestinationError(
                "DuckDB has no savepoints, so Rowgate cannot publish inside the caller's transaction."
            )
        self.session.borrow_settings(self.cleanup)

    def _where(self, name: Name) -> str:
        text = self.session.dialect.string
        database, schema = f"LOWER({text(name[0])})", f"LOWER({text(name[-2])})" if len(name) > 1 else ""
        places = {
            1: "(table_catalog = 'temp' OR (table_catalog = current_database() AND table_schema = current_schema()))",
            2: f"((table_catalog = current_database() AND LOWER(table_schema) = {schema})"
            f" OR (LOWER(table_catalog) = {schema} AND table_schema = 'main'))",
            3: f"LOWER(table_catalog) = {database} AND LOWER(table_schema) = {schema}",
        }
        return f"WHERE LOWER(table_name) = LOWER({text(name[-1])}) AND {places.get(len(name), 'FALSE')}"

    def resolve(self, name: Name) -> Name:
        listing = "SELECT table_catalog, table_schema, table_name FROM information_schema.tables"
        found = self.session.run(f"{listing} {self._where(name)} ORDER BY table_catalog <> 'temp'").rows
        return tuple(found[0]) if found else name

    def lock(self, name: Name) -> None:
        self.cleanup.enter_context(_PUBLISHING)

    def sql_types(self, name: Name) -> dict[str, str]:
        found = self.session.run(f"SELECT column_name, data_type FROM information_schema.columns {self._where(name)}")
        return {row[0]: row[1] for row in found.rows}

    def why_unsafe(self, name: Name, deletes: bool) -> str | None:
        kind = self.session.value(f"SELECT MAX(table_type) FROM information_schema.tables {self._where(name)}")
        return "it is a view" if kind == "VIEW" else None

    def inspect_traits(self, name: Name, *, deletes: bool) -> TableTraits:
        session = self.session
        has_triggers = False
        if int(library("duckdb", "duckdb").__version__.partition(".")[0]) >= _FIRST_VERSION_WITH_TRIGGERS:
            table_name = session.dialect.string(name[-1])
            has_triggers = session.value(f"SELECT COUNT(*) > 0 FROM duckdb_triggers() WHERE table_name = {table_name}")
        with_defaults = session.run(
            f"SELECT column_name FROM information_schema.columns {self._where(name)} AND column_default IS NOT NULL"
        ).rows
        return TableTraits(
            may_have_triggers=has_triggers,
            may_change_other_rows=has_triggers,
            generated_columns=frozenset(column for (column,) in with_defaults if self._is_generated(name, column)),
        )

    def _is_generated(self, name: Name, column_name: str) -> bool:
        """The catalog of DuckDB 1.5 shows a generation expression as a default."""
        try:
            self.session.run(f"EXPLAIN {self.insert_into(name, [Held(column_name, '')])} VALUES (NULL)")
        except QueryFailed as failure:
            return "generated column" in str(failure)
        return False

    def hash_text(self, text: str) -> str:
        return f"MD5_NUMBER_LOWER({text})"

    def views_over(self, table: str) -> Sequence[Sequence[str]]:
        return self.session.run(
            "SELECT database_name, schema_name, view_name, sql FROM duckdb_views() WHERE NOT internal"
        ).rows

    def held_as_json(self, texts: Sequence[str], target: Held) -> list[str]:
        rows = ", ".join(f"({at}, {self.session.dialect.string(text)})" for at, text in enumerate(texts))
        stored = _format_instants(f"TRY_CAST(CAST(v AS JSON) AS {target.sql_type})", target)
        kept = f"COALESCE(CAST(TO_JSON({stored}) AS VARCHAR), 'null')"
        return [
            row[0] for row in self.session.attempt(f"SELECT {kept} FROM (VALUES {rows}) AS t (n, v) ORDER BY n").rows
        ]

    def converted(self, raw: str, source: Held, target: Held) -> str:
        if source.base in _NAIVE_TYPES and target.base == TIMESTAMPTZ:
            return FROM_UTC.format(f"CAST({raw} AS TIMESTAMP)")
        if source.base == TIMESTAMPTZ and target.base in _NAIVE_TYPES:
            return TO_UTC.format(raw)
        if source.base == "time" and target.base == "time with time zone":
            return f"CAST(CAST({raw} AS VARCHAR) || '+00' AS TIMETZ)"
        if target.base in ("varchar", "json"):
            return _format_instants(raw, source)
        # A float's shortest text is the number that was meant.
        through_text = source.base in ("float", "double") and target.base in ("decimal", "double")
        return f"CAST({raw} AS VARCHAR)" if through_text and source.base != target.base else raw

    def insert(self, name: Name, columns: Sequence[Held], content: Content) -> None:
        # DuckDB 1.5 loads an index at the first INSERT. Until then, a DELETE leaves its keys there.
        self.session.try_to(f"{self.insert_into(name, columns[:1])} SELECT NULL WHERE FALSE")
        super().insert(name, columns, content)

    def load(self, name: Name, columns: Sequence[Held], frames: Iterator[pl.DataFrame]) -> None:
        from rowgate.engines.polars.queries import ArrowStream

        view = f"{SCRATCH_PREFIX}frame"
        for frame in frames:
            items = []
            for (label, dtype), column in zip(frame.schema.items(), columns, strict=True):
                given, raw = Held(label, _ARROW_TYPES.get(type(dtype).__name__, "")), f'"{label}"'
                nested = self.type_of(column, types.ANY).kind in types.NESTED
                items.append(f"CAST({raw} AS JSON)" if nested else self.converted(raw, given, column))
            with self.session.translating():
                self.session.connection.register(view, ArrowStream(frame))
            self.session.attempt(f"{self.insert_into(name, columns)} SELECT {', '.join(items)} FROM {view}")
            self.session.connection.unregister(view)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.session.run("BEGIN TRANSACTION")
        try:
            yield
            self.session.run("COMMIT")
        except BaseException:
            self.session.try_to("ROLLBACK")
            raise


def _format_instants(value: str, column: Held) -> str:
    """Return SQL for `value`, which has the type of `column`, with each TIMESTAMPTZ as UTC text."""
    return DuckDB().format_nested_instants(value, column.native or Native(column.name, column.base))


WRITER = DuckDBWriter
