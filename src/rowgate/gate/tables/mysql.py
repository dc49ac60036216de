"""Publishing in MySQL and MariaDB, where each CREATE and ALTER commits by itself."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from rowgate.databases.session import QueryFailed
from rowgate.databases.systems.mysql import TO_SESSION_ZONE, MariaDB, MySQLSession
from rowgate.engines.sql.rows import Rows
from rowgate.errors import DestinationError
from rowgate.gate.tables.checksums import RowSet
from rowgate.gate.tables.writer import SCRATCH_PREFIX, Held, Name, Selected, TableTraits, Writer

if TYPE_CHECKING:
    import polars as pl

    from rowgate.gate.tables.writer import Content

_INTEGERS = {8: "tinyint", 16: "smallint", 32: "int", 64: "bigint"}
# Nothing is cut to fit or numbered anew, and a bad date can travel to the quarantine.
_MODES = ("STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO", "ALLOW_INVALID_DATES")
_UNWANTED_MODES = (
    "TRADITIONAL",
    "NO_ZERO_DATE",
    "NO_ZERO_IN_DATE",
    "ERROR_FOR_DIVISION_BY_ZERO",
    "EMPTY_STRING_IS_NULL",
)
# With these, a statement that stores rows fails where a plain SELECT only warns.
_STRICT_MODES = ("TRADITIONAL", "STRICT_ALL_TABLES", "STRICT_TRANS_TABLES", "ERROR_FOR_DIVISION_BY_ZERO")
_ALTERED_VALUE_CODES = (1048, 1263, 1264, 1265, 1366, 1406)  # warnings that a column stored another value
_MAX_WARNING_COUNT = 65_535
_STATEMENT_BYTES = 2**20


class MySQLWriter(Writer):
    session: MySQLSession
    longest_name = 64
    fraction_digits = 0
    temporary = ""  # a query could not name a temporary table twice
    delete = "DELETE `this`"
    retype = "MODIFY {0} {1}"
    other_exact_types = frozenset({"varchar", "char", "text", "mediumtext", "enum", "mediumint", "timestamp", "bit"})
    row_lock_clause = " FOR UPDATE"
    type_names: ClassVar = {
        **{f"int{bits}": name for bits, name in _INTEGERS.items()},
        **{f"uint{bits}": f"{name} unsigned" for bits, name in _INTEGERS.items()},
        **dict.fromkeys(("datetime", "zoned"), "datetime(6)"),
        **dict.fromkeys(("time", "duration"), "time(6)"),
        "integer": "bigint",
        "float32": "float",
        "float": "double",
        "decimal": "decimal({0},{1})",
        "string": "longtext character set utf8mb4",
        "boolean": "tinyint(1)",
        "date": "date",
        "json": "json",
    }

    def begin(self) -> None:
        session = self.session
        promised = session.in_callers_transaction and not session.value("SELECT @@session.autocommit")
        if promised or not session.begin(self.cleanup, "READ COMMITTED"):
            raise DestinationError(
                "Staging would commit the caller's open transaction. Commit it or roll it back first."
            )
        modes, autocommit = session.run("SELECT @@session.sql_mode, @@session.autocommit").rows[0]
        session.finally_run(self.cleanup, f"SET sql_mode = '{modes}', autocommit = {int(autocommit)}")
        self._modes = [mode for mode in modes.split(",") if mode and mode not in _UNWANTED_MODES] + list(_MODES)
        if session.dialect.has_ambiguous_views:
            # It makes MySQL copy a TIMESTAMP through local time. Between equal types, invalid dates copy without it.
            self._modes = [mode for mode in self._modes if mode != "ALLOW_INVALID_DATES"]
        session.run(f"SET sql_mode = '{','.join(self._modes)}', autocommit = 1")
        self._user_modes: list[str] = modes.split(",")
        self._is_lenient = False
        self._renames: list[str] = []

    @contextmanager
    def _override_variables(self, **values: str | int) -> Iterator[None]:
        """Set session variables for the duration of the block."""

        def build_statement(new_values: Iterable[str | int]) -> str:
            literals = (self.session.dialect.string(value) if isinstance(value, str) else value for value in new_values)
            return "SET " + ", ".join(f"{name} = {literal}" for name, literal in zip(values, literals, strict=True))

        (previous_values,) = self.session.run(f"SELECT {', '.join(f'@@session.{name}' for name in values)}").rows
        self.session.run(build_statement(values.values()))
        try:
            yield
        finally:
            self.session.try_to(build_statement(previous_values))

    def _use_utc(self) -> AbstractContextManager[None]:
        """Only for statements that evaluate no user SQL: no query, view, trigger or column default."""
        return self._override_variables(time_zone="+00:00")

    def _about(self, name: Name, schema: str = "table_schema", table: str = "table_name") -> str:
        folded = self.session.value("SELECT @@lower_case_table_names")
        same = "{0} = {1}" if folded else "{0} = {1} AND CAST({0} AS BINARY) = CAST({1} AS BINARY)"
        pairs = zip((schema, table), map(self.session.dialect.string, name), strict=True)
        return " AND ".join(same.format(*pair) for pair in pairs)

    def resolve(self, name: Name) -> Name:
        self.require_short(name)
        if len(name) == 1 and (database := self.session.value("SELECT DATABASE()")):
            name = (database, *name)
        if len(name) != 2:
            raise DestinationError(f"Name the table with its database, like shop.{name[-1]}.")
        return tuple(map(str.lower, name)) if self.session.value("SELECT @@lower_case_table_names") else name

    def _hold(self, key: str) -> None:
        while not self.session.attempt(f"SELECT GET_LOCK('{key}', 1)").rows[0][0]:
            continue
        self.session.finally_run(self.cleanup, f"DO RELEASE_LOCK('{key}')")

    def lock(self, name: Name) -> None:
        self._hold("rowgate_" + hashlib.sha256(self.session.qualified(name).encode()).hexdigest()[:40])

    def sql_types(self, name: Name) -> dict[str, str]:
        type = "CONCAT(column_type, COALESCE(CONCAT(' character set ', character_set_name), ''))"
        found = self.session.run(
            f"SELECT column_name, {type} FROM information_schema.columns WHERE {self._about(name)}"
        )
        return {column: type.decode() if isinstance(type, bytes) else type for column, type in found.rows}

    def why_unsafe(self, name: Name, deletes: bool) -> str | None:
        engines = "information_schema.tables LEFT JOIN information_schema.engines USING (engine)"
        engine, safe = self.session.run(f"SELECT engine, transactions FROM {engines} WHERE {self._about(name)}").rows[0]
        if safe != "YES":
            return f"its engine, {engine}, has no transactions" if engine else "it is a view"
        others = [table for table in self._list_cascading_tables(name) if table != name] if deletes else []
        return f"deleting its rows would also change {min(others)[-1]}, by a foreign key" if others else None

    def _list_cascading_tables(self, name: Name) -> list[Name]:
        """Return the visible tables whose rows a DELETE from table `name` can update or delete."""
        is_parent = self._about(name, "unique_constraint_schema", "referenced_table_name")
        found = self.session.run(
            "SELECT constraint_schema, table_name FROM information_schema.referential_constraints"
            f" WHERE {is_parent} AND delete_rule NOT IN ('NO ACTION', 'RESTRICT')"
        )
        return [tuple(row) for row in found.rows]

    def _has_trigger_privilege(self, name: Name | None) -> bool:
        """Return whether the role has it on table `name`, or on every table if `name` is None.

        The catalog shows a trigger only to a role with this privilege, and a foreign key only to one with a privilege
        on its child table.
        """
        grants = [row[0].replace("\\", "").replace('"', "`") for row in self.session.run("SHOW GRANTS").rows]
        if any(grant.startswith("REVOKE") for grant in grants):  # a partial revoke of a global privilege
            return False
        scopes = ["*.*"]
        if name:
            scopes += [f"`{name[0]}`.*", f"`{name[0]}`.`{name[1]}`"]
        pattern = rf"GRANT [A-Z_, ]*\b(ALL PRIVILEGES|TRIGGER)\b[A-Z_, ]* ON ({'|'.join(map(re.escape, scopes))}) TO "
        return any(re.match(pattern, grant) for grant in grants)

    def inspect_traits(self, name: Name, *, deletes: bool) -> TableTraits:
        session = self.session
        events = "'INSERT', 'DELETE'" if deletes else "'INSERT'"
        is_on_table = self._about(name, "event_object_schema", "event_object_table")
        trigger_count = session.value(
            f"SELECT COUNT(*) FROM information_schema.triggers WHERE {is_on_table} AND event_manipulation IN ({events})"
        )
        columns = session.run(
            "SELECT column_name, COALESCE(generation_expression, '') <> '',"
            " LOCATE('auto_increment', extra) > 0 OR (data_type = 'timestamp' AND is_nullable = 'NO')"
            f" FROM information_schema.columns WHERE {self._about(name)}"
        ).rows
        return TableTraits(
            may_have_triggers=bool(trigger_count) or not self._has_trigger_privilege(name),
            # A trigger cannot change other rows of its own table.
            may_change_other_rows=deletes and name in self._list_cascading_tables(name),
            generated_columns=frozenset(column for column, is_generated, _ in columns if is_generated),
            null_replacing_columns=frozenset(column for column, _, replaces_null in columns if replaces_null),
        )

    def hash_text(self, text: str) -> str:
        return f"CAST(CONV(SUBSTR(SHA2({text}, 256), 1, 15), 16, 10) AS UNSIGNED)"

    def remove_published_rows(self, name: Name, rows: Rows) -> None:
        """A foreign key needs an index, and can be in a schema that the role cannot see."""
        index_count = self.session.value(
            f"SELECT COUNT(*) FROM information_schema.statistics WHERE {self._about(name)}"
        )
        if not index_count or self._has_trigger_privilege(None):
            self.remove(rows)
        else:
            self.change(partial(self._delete_without_cascades, name, rows))

    def _delete_without_cascades(self, name: Name, rows: Rows) -> None:
        """Try the DELETE with foreign keys on, so that they can refuse it. Then undo it, and run it with them off."""
        session, statement = self.session, f"{self.delete} {rows.clauses('TRUE')}"
        all_rows = RowSet(self, self.columns(name), f"FROM {self.alias_table(name)}")
        cascades_to_itself = name in self._list_cascading_tables(name)
        session.run("SAVEPOINT rowgate_delete")
        session.attempt(statement)
        checksum_with_cascades = all_rows.compute_checksum() if cascades_to_itself else None
        session.run("ROLLBACK TO SAVEPOINT rowgate_delete")
        with self._override_variables(foreign_key_checks=0):
            session.attempt(statement)
        if cascades_to_itself and all_rows.compute_checksum() != checksum_with_cascades:
            raise DestinationError(
                f"Replacing rows in {name[-1]} would also change other rows in it, by a foreign key."
            )

    def views_over(self, table: str) -> Sequence[Sequence[str]]:
        named = f"LOCATE({self.session.dialect.string(table)}, view_definition) AND table_schema <> 'sys'"
        return self.session.run(
            f"SELECT table_schema, table_name, view_definition FROM information_schema.views WHERE {named}"
        ).rows

    def scratch_name(self, like: Name, own: str) -> Name:
        """A stage's lock is held for as long as its run lives. One without is what a killed run left."""
        stages = f"table_schema = {self.session.dialect.string(like[0])}"
        stages += f" AND table_name REGEXP '^{SCRATCH_PREFIX}[0-9a-f]{{16}}$'"
        for (stale,) in self.session.run(f"SELECT table_name FROM information_schema.tables WHERE {stages}").rows:
            if self.session.value(f"SELECT IS_FREE_LOCK('{stale}')"):
                with suppress(QueryFailed):  # it may be another user's
                    self.session.attempt(f"DROP TABLE IF EXISTS {self.session.qualified((like[0], stale))}")
        try:
            self.session.run(f"DROP TABLE IF EXISTS {self.session.qualified((like[0], own))}")
        except QueryFailed:
            raise DestinationError(
                f"Publishing to {like[-1]} needs a scratch table, which this role could not remove afterwards."
                f" Grant it CREATE and DROP on the database {like[0]}."
            ) from None
        self._hold(own)
        return (like[0], own)

    def scratch(self, like: Name, content: str | Sequence[Held]) -> Name:
        """A SELECT may hold the user's query or view, so it runs in the user's sql_mode."""
        if not isinstance(content, str) or self._is_lenient:
            return super().scratch(like, content)
        sql_mode = ",".join(mode for mode in self._user_modes if mode not in _STRICT_MODES)
        exact_copy = self.session.get_exact_copy_variables()
        with self._override_variables(sql_mode=sql_mode, sql_notes=0, max_error_count=_MAX_WARNING_COUNT, **exact_copy):
            name = super().scratch(like, content)
            codes = [code for _, code, _ in self.session.run("SHOW WARNINGS").rows]
        if len(codes) < _MAX_WARNING_COUNT and set(codes).isdisjoint(_ALTERED_VALUE_CODES):
            return name
        # The user's sql_mode may have replaced a value, such as a stored 2024-02-31. The writer's keeps it or fails.
        self.session.attempt(f"DROP TABLE {self.session.qualified(name)}")
        return super().scratch(like, content)

    def scratch_sql(self, name: Name, body: str, selects: bool) -> str:
        table = f"CREATE TABLE {self.session.qualified(name)}"
        return f"{table} ENGINE = InnoDB {body}" if selects else f"{table} {body} ENGINE = InnoDB"

    @contextmanager
    def lenient(self) -> Iterator[None]:
        self._is_lenient = True
        try:
            with self._override_variables(sql_mode=",".join(mode for mode in self._modes if "STRICT" not in mode)):
                yield
        finally:
            self._is_lenient = False

    @contextmanager
    def read_only(self) -> Iterator[None]:
        sql_mode = ",".join(self._user_modes)  # query rules are user SQL
        with self._override_variables(sql_mode=sql_mode, **self.session.get_exact_copy_variables()):
            self.session.run("START TRANSACTION READ ONLY")
            try:
                yield
            finally:
                self.session.try_to("ROLLBACK")

    def define(self, sql: str) -> None:
        with self._use_utc():  # a TIMESTAMP column that becomes text gets no offset
            self.session.attempt(sql)

    def create(self, name: Name, columns: Sequence[Held]) -> None:
        self.define(self.scratch_sql(name, self.definitions(columns), selects=False))

    def create_with(self, name: Name, columns: Sequence[Held], content: Content) -> None:
        stage = self.scratch(name, columns)
        self.insert(stage, columns, content)
        self._renames.append(f"RENAME TABLE {self.session.qualified(stage)} TO {self.session.qualified(name)}")

    def converted(self, raw: str, source: Held, target: Held) -> str:
        """In MariaDB, DATETIME to TIMESTAMP is exact in a repeated hour only if `insert` runs the statement."""
        dialect = self.session.dialect
        if source.base == "timestamp" and target.base in ("date", "datetime"):
            return f"COALESCE({dialect.convert_to_utc(raw)}, {raw})"
        if source.base == "timestamp" != target.base:
            return dialect.format_as_utc(raw)
        if target.base == "timestamp" and not self.session.is_utc:
            return self._convert_to_timestamp(raw, source, target)
        return f"CAST({raw} AS CHAR)" if source.base == "float" != target.base else raw

    def _convert_to_timestamp(self, raw: str, source: Held, target: Held) -> str:
        dialect = self.session.dialect
        if isinstance(dialect, MariaDB):  # it accepts no offset in text
            return raw if source.base == "timestamp" else TO_SESSION_ZONE.format(raw)
        if source.sql_type == target.sql_type:
            return raw
        # MySQL copies between TIMESTAMP columns of different precisions through local time.
        utc_value = dialect.convert_to_utc(raw) if source.base == "timestamp" else dialect.cast(raw, "datetime")
        return f"COALESCE(CONCAT({utc_value}, '+00:00'), {dialect.cast(raw, 'string')})"

    def insert(self, name: Name, columns: Sequence[Held], content: Content) -> None:
        conversion_suffix = TO_SESSION_ZONE.partition("{0}")[2]
        if not isinstance(content, Selected) or not any(item.endswith(conversion_suffix) for item in content.items):
            super().insert(name, columns, content)
            return

        def insert_selected(table: Name) -> None:
            self.session.attempt(f"{self.insert_into(table, columns)}\n{content.sql}")

        self.change(partial(self._write_instants, name, columns, insert_selected))

    def load(self, name: Name, columns: Sequence[Held], frames: Iterator[pl.DataFrame]) -> None:
        from rowgate.gate.tables.loading import add_utc_offsets

        zoned_indexes = [index for index, column in enumerate(columns) if column.base == "timestamp"]
        if self.session.is_utc or not zoned_indexes:
            self._insert_frames(name, columns, frames)
        elif isinstance(self.session.dialect, MariaDB):
            self._write_instants(name, columns, partial(self._insert_frames, columns=columns, frames=frames))
        else:
            self._insert_frames(name, columns, (add_utc_offsets(frame, zoned_indexes) for frame in frames))

    def _write_instants(self, name: Name, columns: Sequence[Held], write_rows: Callable[[Name], None]) -> None:
        """Call `write_rows` in UTC, while the defaults and triggers of table `name` run in the session's time zone.

        No local time names both instants of a repeated hour, but MariaDB's copy between TIMESTAMP columns is exact.
        """
        if name[-1].startswith(SCRATCH_PREFIX):
            with self._use_utc():
                write_rows(name)
            return
        buffer_name = (name[0], SCRATCH_PREFIX + os.urandom(8).hex())
        buffer_table = self.session.qualified(buffer_name)
        definitions = self.definitions([Held(column.name, f"{column.sql_type} NULL") for column in columns])
        # Unlike other DDL, this does not commit the transaction.
        self.session.attempt(f"CREATE TEMPORARY TABLE {buffer_table} {definitions} ENGINE = InnoDB")
        try:
            with self._use_utc():
                write_rows(buffer_name)
            self.session.attempt(f"{self.insert_into(name, columns)} SELECT * FROM {buffer_table}")
        finally:
            self.session.try_to(f"DROP TEMPORARY TABLE {buffer_table}")

    def _insert_frames(self, name: Name, columns: Sequence[Held], frames: Iterator[pl.DataFrame]) -> None:
        """In long INSERTs, since LOAD DATA LOCAL is usually switched off, and turns errors into warnings."""
        import polars as pl

        from rowgate.gate.tables.loading import plain_text

        def constants(values: pl.Series) -> pl.Series:
            if values.dtype == pl.String:
                return "_utf8mb4 X'" + values.str.encode("hex") + "'"
            return (
                values.cast(pl.Int8).cast(pl.String) if values.dtype == pl.Boolean else "'" + plain_text(values) + "'"
            )

        for frame in frames:
            cells = pl.DataFrame([constants(values).fill_null("NULL").alias(values.name) for values in frame])
            rows = cells.select(row=pl.format("({})", pl.concat_str(pl.all(), separator=",")))
            statement = pl.col("row").str.len_bytes().cast(pl.Int64).cum_sum() // _STATEMENT_BYTES
            for values in rows.group_by(statement.alias("at"), maintain_order=True).agg(pl.col("row").str.join(","))[
                "row"
            ]:
                self.session.attempt(f"{self.insert_into(name, columns)} VALUES {values}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        # The postconditions need one snapshot, and FOR UPDATE must also lock out new rows.
        self.session.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        self.session.run("START TRANSACTION")
        try:
            yield
            with self.committing():
                self.session.run("COMMIT")
                for rename in self._renames:
                    self.session.run(rename)
        finally:
            self.session.try_to("ROLLBACK")


WRITER = MySQLWriter
