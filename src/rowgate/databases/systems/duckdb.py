"""DuckDB. An error would end the caller's transaction, so whatever can fail is written to give NULL."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar

from rowgate.databases import patterns
from rowgate.databases.dialect import Dialect, Field, Native, decimal_type
from rowgate.databases.session import Cause, QueryFailed, Result, Session
from rowgate.databases.urls import DatabaseUrl
from rowgate.errors import SourceError
from rowgate.expressions import types
from rowgate.expressions.digits import INT64_DIGITS
from rowgate.expressions.regex import Regex
from rowgate.expressions.types import DataType
from rowgate.extras import library

TIMESTAMPTZ = "timestamp with time zone"
# A cast between TIMESTAMP and TIMESTAMPTZ uses the session's time zone and calendar, so it is only for infinity.
TO_UTC = "(CASE WHEN ISFINITE({0}) THEN MAKE_TIMESTAMP(EPOCH_US({0})) ELSE CAST({0} AS TIMESTAMP) END)"
FROM_UTC = "(CASE WHEN ISFINITE({0}) THEN MAKE_TIMESTAMPTZ(EPOCH_US({0})) ELSE CAST({0} AS TIMESTAMPTZ) END)"
UTC_TEXT = f"(CAST({TO_UTC} AS VARCHAR) || CASE WHEN ISFINITE({{0}}) THEN '+00' ELSE '' END)"
_WITH_DEFAULT_OFFSET = r"REGEXP_REPLACE({0}, '(:..:[.0-9]+)$', '\1Z')"
_AS_STORED = {
    **{
        f"{sign}{name}": f"{sign}int{bits}"
        for name, bits in (("tinyint", 8), ("smallint", 16), ("integer", 32), ("bigint", 64))
        for sign in ("", "u")
    },
    "hugeint": "integer",
    "float": "float32",
    "double": "float64",
    "boolean": "boolean",
    "date": "date",
    "time": "time",
    "timestamp": "datetime",
}
_CONVERTED = {
    **dict.fromkeys(("uhugeint", "bignum"), ("integer", "CAST({0} AS HUGEINT)")),
    **dict.fromkeys(("timestamp_s", "timestamp_ms"), ("datetime", "CAST({0} AS TIMESTAMP)")),
    "time_ns": ("time", "CAST({0} AS TIME)"),
    "time with time zone": ("time", "CAST(TIMEZONE(INTERVAL 0 HOUR, {0}) AS TIME)"),
    "interval": ("duration", "EPOCH_US({0})"),
}
_TRIED = {
    "add.large": "TRY({0} + {1})",
    "subtract.large": "TRY({0} - {1})",
    "multiply.large": "TRY({0} * {1})",
    "add_days": "TRY({0} + {1})",
    "add_months": "TRY({0} + TO_MONTHS({1}))",
    "add_micros": "TRY({0} + TO_MICROSECONDS({1}))",
    "micros_between": "TRY(EPOCH_US({0}) - EPOCH_US({1}))",
}


class DuckDB(Dialect):
    name = sqlglot = "duckdb"
    title = "DuckDB"
    null_on_failure = frozenset(_TRIED)
    extremes_skip_nulls = True
    maps_case_in_full = False
    type_names: ClassVar = {**Dialect.type_names, "float": "DOUBLE"}
    forms: ClassVar = {
        **Dialect.forms,
        **_TRIED,
        "is_nan": "ISNAN({0})",
        "remainder": "({0} % NULLIF({1}, 0))",
        "overflowed": "(ABS(CAST({0} AS DOUBLE)) >= {1})",
        "through_float32": "CAST(CAST(TRY_CAST({0} AS FLOAT) AS VARCHAR) AS DOUBLE)",
        "narrow": "CAST({0} AS INTEGER)",
        "nul": "CHR(0)",
        "exact": '({0} COLLATE "binary")',
        "bytes": "STRLEN({0})",
        "length": "LENGTH({0})",
        "parse": "TRY_CAST({0} AS HUGEINT)",
        "parse.float": "TRY_CAST({0} AS DOUBLE)",
        "parse.date": "TRY_CAST({0} AS DATE)",
        "nanos": "(CAST(EPOCH_US({0}) AS HUGEINT) * 1000)",
        "date_part": "DATE_PART('{1}', {0})",
        # Without COALESCE, DuckDB 1.5 rewrites a comparison with DATE_TRUNC wrongly.
        "date_trunc": "COALESCE(DATE_TRUNC('{1}', {0}), {0})",
        "size.array": "LEN({0})",
        "size.json_array": "JSON_ARRAY_LENGTH({0})",
        "size.json_object": "LEN(JSON_KEYS({0}))",
        "json.of": "TO_JSON({0})",
        "json.kind": "(CASE JSON_TYPE({0}) WHEN 'VARCHAR' THEN 'string' WHEN 'BIGINT' THEN 'number'"
        " WHEN 'UBIGINT' THEN 'number' WHEN 'DOUBLE' THEN 'number' ELSE LOWER(JSON_TYPE({0})) END)",
        "json.text": "JSON_EXTRACT_STRING({0}, '$')",
        "json.field": "JSON_EXTRACT({0}, {1})",
        "json.item": "{0}",
        "json.any_item": "LIST_BOOL_OR(LIST_TRANSFORM(JSON_EXTRACT({0}, '$[*]'), LAMBDA {1}: {2}))",
        "json.exact": "TRY_CAST({0} AS DECIMAL(38, {1}))",
        "json.datetime": f"MAKE_TIMESTAMP(EPOCH_US(TRY_CAST({_WITH_DEFAULT_OFFSET} AS TIMESTAMPTZ)))",
        "quantile": "QUANTILE_CONT({0}, {1})",
    }

    def field(self, raw: str, native: Native, declared: DataType | None) -> Field:
        text = self.cast(raw, "string")
        if native.type in _AS_STORED:
            return Field(raw, raw, types.TYPES[_AS_STORED[native.type]], constant="{0}")
        if native.type in _CONVERTED:
            name, form = _CONVERTED[native.type]
            return Field(raw, form.format(raw), types.TYPES[name])
        match native.type:
            case "decimal":
                return Field(raw, raw, decimal_type(native.precision, native.scale))
            case "timestamp with time zone":
                return Field(raw, TO_UTC.format(raw), types.DATETIME, constant=FROM_UTC, order=TIMESTAMPTZ)
            case "timestamp_ns":
                value = f"CAST(DATE_TRUNC('microsecond', {raw}) AS TIMESTAMP)"
                return Field(raw, value, types.DATETIME, shown=text, nanos=f"CAST(EPOCH_NS({raw}) AS HUGEINT)")
            case "varchar":
                return Field(raw, self.form("exact", raw), types.STRING, constant="{0}")
            case "enum" | "uuid":
                return Field(raw, self.form("exact", text), types.STRING)
            case "list" | "struct" | "map":
                json = self.form("json.of", self.format_nested_instants(raw, native))
                type = types.TYPES["array" if native.type == "list" else "object"]
                return Field(raw, raw, type, shown=self.cast(json, "string"), json=json)
            case "json" if declared and declared.kind in types.NESTED:
                value = f"(CASE WHEN JSON_TYPE({raw}) = '{declared.kind.upper()}' THEN {raw} END)"
                return Field(raw, value, declared, loose=True, shown=text)
        return Field(raw, self.form("exact", text), types.NULL if native.type == "null" else types.ANY)

    def format_nested_instants(self, value: str, native: Native, depth: int = 0) -> str:
        """Return SQL for `value` with each TIMESTAMPTZ in it as UTC text, not as text in the session's time zone."""
        if native.type == TIMESTAMPTZ:
            return UTC_TEXT.format(value)
        if not native.parts:
            return value
        if native.type == "list":
            item = self.format_nested_instants(f"item{depth}", native.parts[0], depth + 1)
            return f"LIST_TRANSFORM({value}, LAMBDA item{depth}: {item})"
        if native.type == "map":
            entries = Native("", "list", parts=(Native("", "struct", parts=native.parts),))
            return f"MAP_FROM_ENTRIES({self.format_nested_instants(f'MAP_ENTRIES({value})', entries, depth)})"
        fields = []
        for part in native.parts:
            field = self.format_nested_instants(f"STRUCT_EXTRACT({value}, {self.string(part.name)})", part, depth)
            fields.append(f"{self.identifier(part.name)} := {field}")
        return f"(CASE WHEN {value} IS NOT NULL THEN STRUCT_PACK({', '.join(fields)}) END)"

    def matches(self, text: str, regex: Regex) -> str:
        return f"REGEXP_MATCHES({text}, {self.string(patterns.spell(regex, patterns.RE2))})"

    def json_field(self, json: str, name: str) -> str:
        return super().json_field(json, "/" + name.replace("~", "~0").replace("/", "~1"))

    def widen(self, number: str, type: DataType, digits: int) -> str:
        narrow = digits <= INT64_DIGITS
        if type.kind == "integer":
            return f"CAST({number} AS {'BIGINT' if narrow else 'HUGEINT'})"
        return f"CAST({number} AS DECIMAL({INT64_DIGITS if narrow else types.MAX_DIGITS}, {type.scale}))"

    def from_float(self, number: str, target: DataType) -> str:
        # Its shortest text is the number that was meant. A direct cast multiplies, and brings out stray digits.
        return self.rescale(self.cast(number, "string") if target.scale else number, types.FLOAT, target)


_POLICY = "current_transaction_invalidation_policy"
_ENDED = "DuckDB has ended the caller's transaction. Roll it back, and check outside one."
_CAUSES: dict[str, Cause] = {
    **dict.fromkeys(("BinderException", "ParserException", "CatalogException", "PermissionException"), "statement"),
    **dict.fromkeys(("ConnectionException", "FatalException", "OutOfMemoryException"), "fatal"),
    "InterruptException": "timeout",
}


class DuckDBSession(Session):
    dialect = DuckDB()
    drivers = ("duckdb", "_duckdb", "duckdb_engine")
    url_names = "file"
    _own_transaction = False
    _borrowed: Mapping[str, str] = {}  # the settings to put back

    def connect(self, url: DatabaseUrl) -> Any:
        duckdb = library("duckdb", "duckdb")
        if not self.writes and not url.file.is_file():
            raise SourceError(f"There is no database file {url.file}.")
        path = str(url.file.absolute())
        try:
            connection = duckdb.connect(path, read_only=not self.writes)
        except duckdb.ConnectionException:  # this process has it open for writing
            connection = duckdb.connect(path)
        connection.execute("SET enable_progress_bar = false")
        return connection

    def begin_reading(self, cleanup: ExitStack) -> None:
        self._own_transaction = not self.in_transaction()
        self.borrow_settings(cleanup)
        if self._own_transaction:
            self.run("BEGIN TRANSACTION READ ONLY")
            self.finally_run(cleanup, "ROLLBACK")
        self._survive_bad_statements()

    def in_transaction(self) -> bool:
        # Trying to begin one would end the caller's.
        return bool(self.value("SELECT txid_current()") == self.value("SELECT txid_current()"))

    def _survive_bad_statements(self) -> None:
        if _POLICY in self._borrowed:  # it lasts for one transaction
            self.run(f"SET {_POLICY} = 'SYNTACTIC_ERRORS_DO_NOT_INVALIDATE'")

    def borrow_settings(self, cleanup: ExitStack) -> None:
        major_version = int(library("duckdb", "duckdb").__version__.partition(".")[0])
        if major_version < 2 or self.value("SELECT current_setting('lock_configuration')"):
            return
        self._borrowed = {_POLICY: self.value(f"SELECT current_setting('{_POLICY}')")}
        cleanup.callback(self._quietly, self._return_settings)

    def _return_settings(self) -> None:
        restore = "; ".join(f"SET {name} = {self.dialect.string(value)}" for name, value in self._borrowed.items())
        # An aborted transaction takes no SET. It is put back aborted, or the caller's next writes would commit.
        self.execute(f"ROLLBACK; {restore}; BEGIN; SELECT error('aborted')" if self._aborted() else restore)

    def _aborted(self) -> bool:
        try:
            self.run("SELECT 1")
        except QueryFailed:
            return True
        return False

    def natives(self, source: str, name: tuple[str, ...] | None) -> Sequence[Native]:
        columns = self.attempt(f'SELECT * FROM {source} AS "this" LIMIT 0').description
        return [_native(column[0], column[1]) for column in columns]

    def attempt(self, sql: str) -> Result:
        try:
            return super().attempt(sql)
        except QueryFailed as failure:
            if self.writes or not self._aborted():
                raise
            # DuckDB has no savepoints: a statement that fails on the data ends the transaction.
            if not self._own_transaction:
                raise SourceError(f"A query failed. {failure.explain(sensitive=True)} {_ENDED}") from None
            self.run("ROLLBACK; BEGIN TRANSACTION READ ONLY")
            self._survive_bad_statements()
            raise
        except SourceError as error:
            if self.writes or self._own_transaction or not self._aborted():
                raise
            raise SourceError(f"{error} {_ENDED}") from None

    def execute(self, sql: str) -> Result:
        # A cursor would be another connection, without the caller's temporary tables and transaction.
        self.connection.execute(sql)
        return Result(self.connection.description or (), self.connection.fetchall())

    def interrupt(self) -> None:
        self.connection.interrupt()

    def cause(self, error: Exception) -> Cause:
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt) or str(error) == "Query interrupted":
            raise KeyboardInterrupt
        if re.match(r"(Catalog|Binder) Error: (Table|Schema|Catalog) .* does not exist", str(error)):
            return "absent"
        return _CAUSES.get(type(error).__name__, "data")


def _native(name: str, driver_type: Any) -> Native:
    """`parts` is filled only for a nested type that contains TIMESTAMPTZ."""
    type = str(driver_type).lower()
    parts: tuple[Native, ...] = ()
    if TIMESTAMPTZ in type and driver_type.id in ("list", "array", "struct", "map"):
        children = driver_type.children[:1] if driver_type.id == "array" else driver_type.children  # omits the size
        if all(child_name for child_name, _ in children):
            parts = tuple(_native(child_name, child_type) for child_name, child_type in children)
    if type.endswith("]"):
        return Native(name, "list", parts=parts)
    if sized := re.fullmatch(r"decimal\((\d+),\s*(\d+)\)", type):
        return Native(name, "decimal", int(sized[1]), int(sized[2]))
    return Native(name, type.partition("(")[0].strip('"'), parts=parts)


SESSION = DuckDBSession
