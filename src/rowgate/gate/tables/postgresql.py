"""Publishing in PostgreSQL. The whole run is one transaction, so a killed one leaves nothing behind."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar

from rowgate.databases.systems.postgresql import (
    AT_UTC,
    ISO_TEXT,
    TIMESTAMPTZ,
    TIMETZ,
    PostgreSQLSession,
    convert_array_to_json,
)
from rowgate.errors import DestinationError
from rowgate.expressions.values import canonical_json
from rowgate.gate.tables.writer import Held, Name, TableTraits, Writer

if TYPE_CHECKING:
    import polars as pl

    from rowgate.gate.tables.writer import Content

_BORROWED = ("extra_float_digits", "jit", "statement_timeout")
_KINDS = {"v": "a view", "m": "a materialized view", "f": "a foreign table"}
_INTEGERS = ("smallint", "integer", "bigint")
_NAIVE_TYPES = ("date", "timestamp without time zone")
_SEND_FUNCTIONS = {
    "date": "date_send",
    "timestamp without time zone": "timestamp_send",
    TIMESTAMPTZ: "timestamptz_send",
}
_INSERT_EVENT, _DELETE_EVENT = 4, 8  # bits of pg_trigger.tgtype
# The table `c`, and its partitions and children at any depth.
_TREE_OIDS = (
    "WITH RECURSIVE tree (oid) AS"
    " (SELECT c.oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid) SELECT oid FROM tree"
)
_CASCADES_FROM_TREE = f"confrelid IN ({_TREE_OIDS}) AND confdeltype IN ('c', 'n', 'd')"
_RELATED_TABLES_QUERY = f"""
    WITH RECURSIVE ancestors (oid) AS (
        SELECT CAST({{table_oid}} AS oid)
        UNION SELECT inhparent FROM pg_inherits JOIN ancestors ON inhrelid = ancestors.oid
    )
    SELECT nspname, related.relname
    FROM pg_class AS c, pg_class AS related JOIN pg_namespace AS n ON n.oid = related.relnamespace
    WHERE c.oid = {{table_oid}} AND related.oid <> c.oid
        AND related.oid IN (SELECT oid FROM ancestors UNION ({_TREE_OIDS}))
"""
# A domain stands for its base type, which may be another domain.
_COLUMN_TYPES_QUERY = """
    WITH RECURSIVE types (name, type_oid, modifier) AS (
        SELECT attname, atttypid, atttypmod FROM pg_attribute
        WHERE attrelid = {table_oid} AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT name, typbasetype, typtypmod FROM types JOIN pg_type ON oid = type_oid WHERE typtype = 'd'
    )
    SELECT name, format_type(type_oid, modifier) FROM types JOIN pg_type ON oid = type_oid WHERE typtype <> 'd'
"""


class PostgreSQLWriter(Writer):
    session: PostgreSQLSession
    longest_name = 63
    retype = "ALTER COLUMN {0} TYPE {1} USING CAST({0} AS {1})"
    zoned_endings = ("with time zone",)
    other_exact_types = frozenset({"character varying", "character", "uuid", "money", "inet", "cidr"})
    can_store_nul = False
    lock_excludes_all_writers = True
    type_names: ClassVar = {
        **dict.fromkeys(("int8", "uint8", "int16"), "smallint"),
        **dict.fromkeys(("uint16", "int32"), "integer"),
        "integer": "bigint",
        "float32": "real",
        "float": "double precision",
        "decimal": "numeric({0},{1})",
        "string": "text",
        "boolean": "boolean",
        "date": "date",
        "time": "time without time zone",
        "datetime": "timestamp without time zone",
        "zoned": "timestamp with time zone",
        "duration": "interval",
        "json": "jsonb",
    }

    def begin(self) -> None:
        session = self.session
        with session.translating():
            if session.in_callers_transaction:
                session.execute("SELECT 1")
            self._own = session.is_idle()
        self._settings = {name: session.value(f"SHOW {name}") for name in (() if self._own else _BORROWED)}
        self._scratch: list[Name] = []
        session.begin(self.cleanup)
        # After waiting for another publisher, an older snapshot would miss its rows, and leave them among ours.
        if self._own:
            session.run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL DEFERRED")
        elif not session.value("SHOW transaction_isolation").startswith("read"):
            raise DestinationError("Publishing inside the caller's transaction needs it to be READ COMMITTED.")

    def _find(self, name: Name, what: str) -> Sequence[Any] | None:
        text = self.session.dialect.string
        schema = f"n.nspname = {text(name[-2])}" if len(name) > 1 else "pg_table_is_visible(c.oid)"
        tables = "pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace"
        return next(
            iter(self.session.run(f"SELECT {what} FROM {tables} WHERE c.relname = {text(name[-1])} AND {schema}").rows),
            None,
        )

    def resolve(self, name: Name) -> Name:
        self.require_short(name)
        if len(name) > 2 and name[:-2] != (self.session.value("SELECT current_database()"),):
            raise DestinationError(f"{'.'.join(name)} is not in the database that Rowgate is connected to.")
        for spelling in (name, tuple(part.lower() for part in name)):
            if found := self._find(spelling, "n.nspname, c.relname"):
                return tuple(found)
        return name[-2:] if len(name) > 1 else (self.session.value("SELECT current_schema()") or "public", *name)

    def lock(self, name: Name) -> None:
        table = self.session.qualified(name)
        self.session.attempt(f"SELECT pg_advisory_xact_lock(hashtextextended({self.session.dialect.string(table)}, 0))")
        if self._find(name, "c.relkind IN ('r', 'p')") == (True,):
            self.session.attempt(f"LOCK TABLE {table} IN SHARE ROW EXCLUSIVE MODE")

    def sql_types(self, name: Name) -> dict[str, str]:
        if not (table := self._find(name, "c.oid")):
            return {}
        return {row[0]: row[1] for row in self.session.run(_COLUMN_TYPES_QUERY.format(table_oid=table[0])).rows}

    def why_unsafe(self, name: Name, deletes: bool) -> str | None:
        cascading = f"{_CASCADES_FROM_TREE} AND conrelid NOT IN ({_TREE_OIDS})"
        child = f"SELECT MIN(CAST(CAST(conrelid AS regclass) AS text)) FROM pg_constraint WHERE {cascading}"
        kind, hidden, harmed = self._find(name, f"CAST(c.relkind AS text), row_security_active(c.oid), ({child})") or (
            "r",
            False,
            None,
        )
        if kind not in "rp":
            return f"it is {_KINDS.get(kind, 'not a table')}"
        if deletes and self._find(
            name, "c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)"
        ) == (True,):
            return "other tables inherit from it, and would be emptied too"
        if hidden:
            return "row-level security hides some of its rows from this role"
        return f"deleting its rows would also change {harmed}, by a foreign key" if deletes and harmed else None

    def inspect_traits(self, name: Name, *, deletes: bool) -> TableTraits:
        trigger_events = _INSERT_EVENT | _DELETE_EVENT if deletes else _INSERT_EVENT
        rule_events = "'3', '4'" if deletes else "'3'"  # INSERT and DELETE
        items = [
            # The internal triggers that have a constraint are those of foreign keys.
            f"EXISTS (SELECT FROM pg_trigger WHERE tgrelid IN ({_TREE_OIDS}) AND tgenabled <> 'D'"
            f" AND (NOT tgisinternal OR tgconstraint = 0) AND tgtype & {trigger_events} <> 0)"
            f" OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type IN ({rule_events}))",
            f"EXISTS (SELECT FROM pg_constraint WHERE {_CASCADES_FROM_TREE})",
            "ARRAY(SELECT CAST(attname AS text) FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '')",
        ]
        has_triggers, cascades, generated_columns = self._find(name, ", ".join(items)) or (False, False, ())
        return TableTraits(
            may_have_triggers=has_triggers,
            may_change_other_rows=has_triggers or (deletes and cascades),
            generated_columns=frozenset(generated_columns),
        )

    def list_tables_sharing_rows(self, name: Name) -> Sequence[Name]:
        if not (table := self._find(name, "c.oid")):
            return ()
        rows = self.session.run(_RELATED_TABLES_QUERY.format(table_oid=table[0])).rows
        return [tuple(row) for row in rows]

    def build_cell_text(self, column: Held) -> str:
        """The binary form of a date or a timestamp ignores the session's settings, and is faster than ISO text."""
        if function := _SEND_FUNCTIONS.get(column.base):
            return f"ENCODE({function}({self.refer_to_column(column.name)}), 'hex')"
        return super().build_cell_text(column)

    def hash_text(self, text: str) -> str:
        return f"hashtextextended({text}, 0)"  # hash partitions rely on it, so it is stable across versions

    def try_without_side_effects(self, name: Name, write: Callable[[], int]) -> bool:
        """The transaction's own statistics count changed rows, which avoids two scans of a large table."""
        counters = " + ".join(f"pg_stat_get_xact_tuples_{event}(oid)" for event in ("inserted", "updated", "deleted"))

        def count_changed_rows() -> int:
            found = self._find(name, f"(SELECT SUM({counters}) FROM ({_TREE_OIDS}) AS tables)")
            return int(found[0]) if found else 0

        self.session.run("SAVEPOINT rowgate_write")
        count_before = count_changed_rows()
        expected_count = write()
        if count_changed_rows() - count_before == expected_count:
            self.session.run("RELEASE SAVEPOINT rowgate_write")
            return True
        self.session.run("ROLLBACK TO SAVEPOINT rowgate_write; RELEASE SAVEPOINT rowgate_write")
        return False

    def fire_deferred_triggers(self) -> None:
        if self._own:  # in a caller's transaction, this would also check the caller's unfinished work
            self.session.attempt("SET CONSTRAINTS ALL IMMEDIATE")

    def insert_into(self, name: Name, columns: Sequence[Held]) -> str:
        return f"{super().insert_into(name, columns)} OVERRIDING SYSTEM VALUE"  # as COPY treats identity columns

    def scratch(self, like: Name, content: str | Sequence[Held]) -> Name:
        name = super().scratch(like, content)
        if isinstance(content, str):
            self.session.attempt(f"ANALYZE {self.session.qualified(name)}")
        self._scratch.append(name)
        return name

    def drop_at_end(self, name: Name) -> None:
        pass  # a rollback removes it, and so does the commit

    @contextmanager
    def read_only(self) -> Iterator[None]:
        self.session.run("SAVEPOINT rowgate_audit; SET LOCAL transaction_read_only = on")
        yield
        self.session.run("ROLLBACK TO SAVEPOINT rowgate_audit; RELEASE SAVEPOINT rowgate_audit")

    def permit_like(self, name: Name, like: Name | None) -> None:
        def grantees(table: Name | None, condition: str) -> set[str]:
            role = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END"
            found = table and self._find(table, f"ARRAY(SELECT {role} FROM aclexplode(c.relacl) WHERE {condition})")
            return set(found[0]) if found else set()

        def adjust() -> None:
            readers = grantees(like, "privilege_type = 'SELECT' AND NOT c.relrowsecurity")
            for role in sorted(grantees(name, "grantee <> c.relowner") - readers):
                self.session.attempt(f"REVOKE ALL ON {self.session.qualified(name)} FROM {role}")
            for role in sorted(readers & grantees(like, "privilege_type = 'INSERT'")):  # its other publishers
                self.session.attempt(f"GRANT SELECT, INSERT, DELETE ON {self.session.qualified(name)} TO {role}")

        self.change(adjust)

    def views_over(self, table: str) -> Sequence[Sequence[str]]:
        named = f"STRPOS(definition, {self.session.dialect.string(table)}) > 0"
        views = "SELECT schemaname, viewname, definition FROM pg_views WHERE schemaname !~ '^(pg_|information_schema)'"
        return self.session.run(f"{views} AND {named}").rows

    def nested_text(self, json_text: str) -> str:
        def written(value: object) -> str:
            if isinstance(value, list):
                return "{" + ",".join(map(written, value)) + "}"
            text = value if isinstance(value, str) else canonical_json(value)
            return "NULL" if value is None else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

        return written(json.loads(json_text, parse_float=Decimal))

    def held_as_json(self, texts: Sequence[str], target: Held) -> list[str]:
        rows = ", ".join(f"({at}, {self.session.dialect.string(text)})" for at, text in enumerate(texts))
        kept = f"CAST({convert_array_to_json(f'CAST(v AS {target.sql_type})', target.base)} AS text)"
        return [
            row[0] for row in self.session.attempt(f"SELECT {kept} FROM (VALUES {rows}) AS t (n, v) ORDER BY n").rows
        ]

    def insert(self, name: Name, columns: Sequence[Held], content: Content) -> None:
        super().insert(name, columns, content)
        self.change(partial(self._advance_sequences, name, [column for column in columns if column.base in _INTEGERS]))

    def _advance_sequences(self, name: Name, columns: Sequence[Held]) -> None:
        """Or the next row that the table numbers by itself would clash with a published one."""
        table, text = self.session.qualified(name), self.session.dialect.string
        for column in columns:
            sequence = f"pg_get_serial_sequence({text(table)}, {text(column.name)})"
            if self.session.value(f"SELECT has_sequence_privilege({sequence}, 'UPDATE')"):
                highest = f"SELECT MAX({self.names([column])}) AS id FROM {table}"
                behind = f"id > COALESCE(pg_sequence_last_value({sequence}), 0)"
                # An unused sequence has no last value, and may start above every row.
                last = f"GREATEST(id, nextval({sequence}) - 1)"
                self.session.attempt(f"SELECT setval({sequence}, {last}) FROM ({highest}) AS t WHERE {behind}")

    def converted(self, raw: str, source: Held, target: Held) -> str:
        if source.base == target.base or target.base in _INTEGERS or source.base in _INTEGERS:
            return raw
        if target.base in ("json", "jsonb") and source.base.endswith("]"):
            return convert_array_to_json(raw, source.base)
        if source.base in _NAIVE_TYPES and target.base == TIMESTAMPTZ:
            return AT_UTC.format(f"CAST({raw} AS timestamp)")
        if source.base == TIMESTAMPTZ and target.base in _NAIVE_TYPES:
            return AT_UTC.format(raw)
        # Every type reads its own text, and a float's text has all of its digits.
        text = _convert_to_text(raw, source)
        if source.base == "time without time zone" and target.base == TIMETZ:
            text += " || '+00'"
        return text if target.base.startswith(("text", "character")) else f"CAST({text} AS {target.sql_type})"

    def define(self, sql: str) -> None:
        self.change(partial(self._run_in_utc, sql))

    def _run_in_utc(self, sql: str) -> None:
        """Run DDL that contains no user SQL. A column that it changes to text gets ISO values in UTC."""
        session = self.session
        time_zone, date_style = (
            session.dialect.string(session.value(f"SHOW {name}")) for name in ("TimeZone", "DateStyle")
        )
        session.run("SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = ISO")
        session.attempt(sql)  # after a failure, the rollback restores both settings
        session.run(f"SELECT set_config('TimeZone', {time_zone}, true), set_config('DateStyle', {date_style}, true)")

    def load(self, name: Name, columns: Sequence[Held], frames: Iterator[pl.DataFrame]) -> None:
        from rowgate.gate.tables import binary_copy
        from rowgate.gate.tables.loading import add_utc_offsets, as_csv, in_blocks

        zoned_indexes = [index for index, column in enumerate(columns) if column.base in (TIMESTAMPTZ, TIMETZ)]
        # Batches of a text file can differ in type, so each run of like ones has its own COPY.
        in_utf8 = self.session.value("SHOW client_encoding") == "UTF8"
        for binary, alike in groupby(frames, lambda frame: in_utf8 and binary_copy.suits(frame.dtypes, columns)):
            if binary:
                blocks = binary_copy.binary_blocks(alike, columns)
            else:
                blocks = in_blocks((add_utc_offsets(frame, zoned_indexes) for frame in alike), as_csv)
            format = "binary" if binary else "csv, ENCODING 'UTF8'"
            self._copy(
                f"COPY {self.session.qualified(name)} ({self.names(columns)}) FROM STDIN (FORMAT {format})", blocks
            )

    def _copy(self, sql: str, blocks: Iterator[bytes]) -> None:
        self.session.attempt("SELECT 1")  # which sets the time that is left
        with self.session.translating(), self.session.cursor() as cursor:
            if hasattr(cursor, "copy_expert"):
                cursor.copy_expert(sql, _Blocks(blocks))
                return
            with cursor.copy(sql) as stream:
                for block in blocks:
                    stream.write(block)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        yield
        session, text = self.session, self.session.dialect.string
        for name in self._scratch:
            session.run(f"DROP TABLE {session.qualified(name)}")
        if not self._own:  # the caller commits
            restored = (f"set_config({text(name)}, {text(value)}, true)" for name, value in self._settings.items())
            session.run(f"SELECT {', '.join(restored)}; RELEASE SAVEPOINT rowgate; SAVEPOINT rowgate")
            return
        with self.committing(), session.translating():
            session.execute("COMMIT") if session.connection.autocommit else session.connection.commit()


def _convert_to_text(raw: str, source: Held) -> str:
    """Return SQL for the text of a column. Dates and timestamps are ISO in UTC, whatever the session's settings."""
    if source.base in _NAIVE_TYPES:
        return ISO_TEXT.format(raw)
    if source.base == TIMESTAMPTZ:
        # The offset follows the time, and precedes " BC". Infinity has none.
        return rf"REGEXP_REPLACE({ISO_TEXT.format(AT_UTC.format(raw))}, ':..:[.0-9]+', E'\\&+00')"
    return f"CAST({raw} AS text)"


class _Blocks(io.RawIOBase):
    """psycopg2 pulls its data, and takes a block of any size."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks

    def read(self, size: int = -1) -> bytes:
        return next(self._blocks, b"")


WRITER = PostgreSQLWriter
