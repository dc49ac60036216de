"""Publishing in BigQuery. It has no locks, so of two runs that race, the later to commit is refused."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from rowgate.databases.session import QueryFailed
from rowgate.databases.systems.bigquery import BigQuerySession
from rowgate.expressions.types import DataType
from rowgate.gate.tables.writer import Held, Name, Selected, TableTraits, Writer

if TYPE_CHECKING:
    import polars as pl

    from rowgate.gate.tables.writer import Content

_EXPIRY = "OPTIONS (expiration_timestamp = TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL 24 HOUR))"
_STANDARD_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}
_NUMERIC_SCALE, _NUMERIC_WHOLE_DIGITS = 9, 29


class BigQueryWriter(Writer):
    session: BigQuerySession
    temporary = ""  # a stage that a killed run leaves expires
    retype = "ALTER COLUMN {0} SET DATA TYPE {1}"
    zoned_endings = ("timestamp",)
    type_names: ClassVar = {
        **{name: name.upper() for name in ("string", "date", "time", "datetime", "json")},
        "integer": "INT64",
        "float": "FLOAT64",
        "decimal": "NUMERIC({0}, {1})",
        "boolean": "BOOL",
        "zoned": "TIMESTAMP",
        "duration": "INTERVAL",
    }

    def begin(self) -> None:
        self._turns: list[str] = []
        self._script: list[str] = []
        self._creations: list[str] = []

    def resolve(self, name: Name) -> Name:
        return tuple(self.session.table_id(name).rsplit(".", 2))

    def lock(self, name: Name) -> None:
        """Each commit counts up a table of one row, and asserts that no other has done so since now."""
        turns = self.session.qualified(self.beside(name, "_{}_turn"))
        self.session.attempt(f"CREATE TABLE IF NOT EXISTS {turns} AS SELECT 0 AS turn")
        turn = self.session.value(f"SELECT MAX(turn) FROM {turns}")
        self._turns += [
            f"ASSERT (SELECT MAX(turn) FROM {turns}) = {turn} AS 'Another run published first. Run this one again'",
            f"UPDATE {turns} SET turn = turn + 1 WHERE TRUE",
        ]

    def _table(self, name: Name) -> Any:
        try:
            with self.session.translating():
                return self.session.connection.get_table(
                    self.session.table_id(name), timeout=self.session.seconds_left()
                )
        except QueryFailed as failure:
            if failure.cause != "absent":
                raise
            return None

    def sql_types(self, name: Name) -> dict[str, str]:
        return {column.name: self._written(column) for column in getattr(self._table(name), "schema", ())}

    def _written(self, column: Any) -> str:
        type: str = _STANDARD_NAMES.get(column.field_type, column.field_type)
        if column.fields:
            fields = (
                f"{self.session.dialect.identifier(field.name)} {self._written(field)}" for field in column.fields
            )
            type = f"STRUCT<{', '.join(fields)}>"
        elif column.max_length or column.precision:
            type += f"({column.max_length})" if column.max_length else f"({column.precision}, {column.scale or 0})"
        return f"ARRAY<{type}>" if column.mode == "REPEATED" else type

    def why_unsafe(self, name: Name, deletes: bool) -> str | None:
        kind = self._table(name).table_type
        return None if kind == "TABLE" else f"its type is {kind}"

    def type_for(self, type: DataType, zoned: bool = False) -> str | None:
        wide = type.scale > _NUMERIC_SCALE or type.precision - type.scale > _NUMERIC_WHOLE_DIGITS
        return f"{'BIG' * (type.kind == 'decimal' and wide)}{super().type_for(type, zoned) or ''}" or None

    def scratch_sql(self, name: Name, body: str, selects: bool) -> str:
        table = f"CREATE TABLE {self.session.qualified(name)}"
        return f"{table} {_EXPIRY} {body}" if selects else f"{table} {body} {_EXPIRY}"

    def converted(self, raw: str, source: Held, target: Held) -> str:
        if source.base == target.base:
            return raw
        if target.base == "json":
            return f"PARSE_JSON({raw}, wide_number_mode => 'exact')" if source.base == "string" else f"TO_JSON({raw})"
        through_text = source.base == "float64" and "numeric" in target.base
        return f"CAST({f'CAST({raw} AS STRING)' if through_text else raw} AS {target.base.upper()})"

    def change(self, step: str | Callable[[], object]) -> None:
        assert isinstance(step, str)
        self._script.append(step)

    def define(self, sql: str) -> None:
        self.session.attempt(sql)

    def inspect_traits(self, name: Name, *, deletes: bool) -> TableTraits:
        return TableTraits()

    def is_exact_type(self, column: Held) -> bool:
        return True  # each of its scalar types has guards

    def hash_text(self, text: str) -> str:
        return f"CAST(CONCAT('0x', SUBSTR(TO_HEX(MD5({text})), 1, 8)) AS INT64)"

    def require_result(self, query: str, comparison: Literal["=", "<="], expected: int, message: str) -> None:
        self.change(f"ASSERT ({query}) {comparison} {expected} AS {self.session.dialect.string(message.rstrip('.'))}")

    def create_filled_scratch(self, like: Name, columns: Sequence[Held], content: Content) -> Name:
        name = self.scratch(like, columns)
        self.session.attempt(f"{self.insert_into(name, columns)}\n{self._selected(like, columns, content).sql}")
        return name

    def create_with(self, name: Name, columns: Sequence[Held], content: Content) -> None:
        selected = self._selected(name, columns, content)
        items = [f"{item} AS {self.names([column])}" for item, column in zip(selected.items, columns, strict=True)]
        select = Selected(items, selected.clauses).sql
        self._creations.append(f"CREATE TABLE {self.session.qualified(name)} {self.definitions(columns)} AS\n{select}")

    def insert(self, name: Name, columns: Sequence[Held], content: Content) -> None:
        super().insert(name, columns, self._selected(name, columns, content))

    def load(self, name: Name, columns: Sequence[Held], frames: Iterator[pl.DataFrame]) -> None:
        self.session.attempt(f"{self.insert_into(name, columns)}\n{self._selected(name, columns, lambda: frames).sql}")

    def _selected(self, like: Name, columns: Sequence[Held], content: Content) -> Selected:
        """A load job cannot join a transaction, so local rows go to a stage first, as text."""
        if isinstance(content, Selected):
            return content
        import polars as pl

        from rowgate.gate.tables.loading import plain_text

        texts = [Held(f"c{at}", "STRING") for at in range(len(columns))]
        stage = self.scratch(like, texts)
        with self.session.translating(), tempfile.TemporaryFile() as file:
            for frame in content():
                file.write(pl.DataFrame(list(map(plain_text, frame))).write_ndjson().encode())
            if file.tell():
                self.session.load(file, stage, [column.name for column in texts])
        items = [self.converted(text.name, text, column) for text, column in zip(texts, columns, strict=True)]
        return Selected(items, f"FROM {self.session.qualified(stage)}")

    def commit(self) -> None:
        script, creations, self._script, self._creations = self._script, self._creations, [], []
        with self.committing():
            if script:
                self.session.attempt(";\n".join(["BEGIN TRANSACTION", *self._turns, *script, "COMMIT TRANSACTION"]))
            for creation in creations:  # it is one step, and fails if another run made the table first
                self.session.attempt(creation)


WRITER = BigQueryWriter
