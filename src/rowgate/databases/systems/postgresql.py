"""PostgreSQL, through psycopg or psycopg2."""

import math
import os
import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any, ClassVar
from urllib.parse import quote

from rowgate.databases import patterns
from rowgate.databases.dialect import Dialect, Field, Native, Unsupported, decimal_type
from rowgate.databases.relations import Relation
from rowgate.databases.session import UNREPEATABLE, Cause, Described, QueryFailed, Result, Session
from rowgate.databases.urls import DatabaseUrl
from rowgate.expressions import types
from rowgate.expressions.regex import Regex
from rowgate.expressions.types import DataType
from rowgate.extras import library

_FLAVOUR = patterns.Flavour(
    {**patterns.LOOKAROUND, r"\A": "^", r"\z": "$"},
    lambda point: f"\\u{point:04x}" if point < 0x10000 else f"\\U{point:08x}",
    most_repeats=255,
    knows_scripts=False,
)
TIMESTAMPTZ, TIMETZ = "timestamp with time zone", "time with time zone"
# Converts timestamptz to a UTC timestamp, and back. An offset avoids the lookup of a zone name for each row.
AT_UTC = "({0} AT TIME ZONE INTERVAL '0')"
# Unlike a cast to text, JSON ignores DateStyle.
ISO_TEXT = "REPLACE(TO_JSONB({0}) #>> ARRAY[]::text[], 'T', ' ')"
_WITH_DEFAULT_OFFSET = r"REGEXP_REPLACE({0}, '(:..:[.0-9]+)$', E'\\1Z')"
_AS_STORED = {
    "smallint": "int16",
    "integer": "int32",
    "bigint": "int64",
    "real": "float32",
    "double precision": "float64",
    "boolean": "boolean",
    "date": "date",
    "time without time zone": "time",
    "timestamp without time zone": "datetime",
}
_CONVERTED = {
    "oid": ("uint32", "CAST({0} AS bigint)"),
    TIMETZ: ("time", f"CAST({AT_UTC} AS time)"),
    "interval": ("duration", "CAST(EXTRACT(EPOCH FROM {0}) * 1000000 AS bigint)"),
}
_PLACES_FOR_A_PART = 4  # testing one part costs about as much as matching this many places
_TEXT = ("text", "character varying", "character", "name", "citext", "uuid", "inet", "cidr", "macaddr", "xml")


class PostgreSQL(Dialect):
    name, title, sqlglot = "postgresql", "PostgreSQL", "postgres"
    kinds_with_nan = ("float", "decimal")
    most_scale = float("inf")
    fence = " OFFSET '0'"  # without the quotes, the planner would not scan in parallel
    distinct_slows_scan = True  # it makes the whole scan serial
    extremes_skip_nulls = True
    type_names: ClassVar = {**Dialect.type_names, "string": "text", "decimal": "numeric"}
    forms: ClassVar = {
        **Dialect.forms,
        "bytes": "OCTET_LENGTH(CONVERT_TO({0}, 'UTF8'))",
        "is_nan": "({0} = 'NaN')",
        "round_float": None,
        "log10": "LOG({0})",
        "through_float32": "CAST(CAST(CAST({0} AS real) AS text) AS double precision)",
        "narrow": "CAST({0} AS integer)",
        "exact": '({0} COLLATE "C")',
        "upper": '(UPPER({0} COLLATE "und-x-icu") COLLATE "C")',
        "lower": '(LOWER({0} COLLATE "und-x-icu") COLLATE "C")',
        "trim.both": "BTRIM({0}, {1})",
        "parse": "CAST({0} AS numeric)",
        "parse.float": "CAST({0} AS double precision)",
        "parse.date": "CAST({0} AS date)",
        "add_days": "({0} + {1})",
        "add_months": "({0} + {1} * INTERVAL '1 month')",
        "add_micros": "({0} + {1} * INTERVAL '1 microsecond')",
        "micros_between": "CAST(EXTRACT(EPOCH FROM {0} - {1}) * 1000000 AS bigint)",
        "date_part": "CAST(FLOOR(EXTRACT({1} FROM {0})) AS integer)",
        "date_trunc": "DATE_TRUNC('{1}', {0})",
        "size.array": "COALESCE(ARRAY_LENGTH({0}, 1), CARDINALITY({0}))",
        "size.json_array": "JSONB_ARRAY_LENGTH({0})",
        "size.json_object": "JSONB_ARRAY_LENGTH(JSONB_PATH_QUERY_ARRAY({0}, 'strict $.*'))",
        "json.of": "TO_JSONB({0})",
        "json.kind": "JSONB_TYPEOF({0})",
        "json.text": '(({0} #>> ARRAY[]::text[]) COLLATE "C")',
        "json.field": "({0} -> {1})",
        "json.item": "{0}.v",
        "json.any_item": "EXISTS (SELECT FROM JSONB_ARRAY_ELEMENTS(CASE WHEN JSONB_TYPEOF({0}) = 'array' THEN {0} END)"
        " AS {1} (v) WHERE {2})",
        "json.exact": "CAST({0} AS numeric)",
        "json.datetime": AT_UTC.format(f"CAST({_WITH_DEFAULT_OFFSET} AS {TIMESTAMPTZ})"),
        "date_to_string": ISO_TEXT,
        "count_if": "COUNT(*) FILTER (WHERE {0})",
        "min.boolean": "BOOL_AND({0})",
        "max.boolean": "BOOL_OR({0})",
        "quantile": "PERCENTILE_CONT({1}) WITHIN GROUP (ORDER BY {0})",
    }

    def __init__(self, encoding: str = "UTF8") -> None:
        self._encoding = encoding

    def field(self, raw: str, native: Native, declared: DataType | None) -> Field:
        text = self.cast(raw, "string")
        if native.type in _AS_STORED:
            return Field(raw, raw, types.TYPES[_AS_STORED[native.type]], constant="{0}")
        if native.type == TIMESTAMPTZ:
            return Field(raw, AT_UTC.format(raw), types.DATETIME, constant=AT_UTC, order=TIMESTAMPTZ)
        if native.type in _CONVERTED:
            name, form = _CONVERTED[native.type]
            return Field(raw, form.format(raw), types.TYPES[name])
        if native.type == "numeric":
            return Field(raw, raw, decimal_type(native.precision, native.scale))
        if native.type == "money":
            return Field(raw, self.cast(raw, "decimal"), types.UNBOUNDED_DECIMAL)
        if "array" in native.traits:
            json = convert_array_to_json(raw, native.type)
            return Field(raw, raw, types.TYPES["array"], shown=self.cast(json, "string"), json=json)
        if native.type in ("json", "jsonb") and declared and declared.kind in types.NESTED:
            value = f"(CASE WHEN JSONB_TYPEOF(CAST({raw} AS jsonb)) = '{declared.kind}' THEN CAST({raw} AS jsonb) END)"
            return Field(raw, value, declared, loose=True, shown=text)
        value = self.form("exact", raw if native.type == "text" else text)
        if native.type not in _TEXT and "enum" not in native.traits:
            return Field(raw, value, types.ANY)
        hazard = None
        if self._encoding not in ("UTF8", "LATIN1"):  # in the others, codes are not Unicode's
            hazard = (f"({value} ~ '[^[:ascii:]]')", f"The database holds text that is not ASCII in {self._encoding}.")
        searchable = native.type in ("text", "character varying")
        return Field(raw, value, types.STRING, constant="{0}" if searchable else None, hazard=hazard)

    def matches(self, text: str, regex: Regex) -> str:
        return self._by_place(text, regex) or f"({text} ~ {self.string(patterns.spell(regex, _FLAVOUR))})"

    def _by_place(self, text: str, regex: Regex) -> str | None:
        """PostgreSQL builds a pattern's states anew for each row, so a code like AB-[0-9]{6} is quicker by parts."""
        like, classes, width = "", [], 0
        for token, count in patterns.fixed_width(regex) or ():
            character = patterns.only_character(token)
            if character is None:
                others = self.string(patterns.spell_opposite(token, _FLAVOUR))
                classes.append(f"SUBSTR({text}, {width + 1}, {count}) !~ {others}")
            like += count * ("_" if character is None else "\\" * (character in "%_\\") + character)
            width += count
        if not like or "\0" in like or len(classes) * _PLACES_FOR_A_PART > width:
            return None
        return f"({' AND '.join([f'{text} LIKE {self.string(like)}', *classes])})"

    def string(self, text: str) -> str:
        if "\0" in text:
            raise Unsupported("PostgreSQL's text cannot hold the character NUL.")
        # An E string reads the same with standard_conforming_strings on or off.
        return "E" + super().string(text.replace("\\", "\\\\")) if "\\" in text else super().string(text)

    def from_float(self, number: str, target: DataType) -> str:
        return super().from_float(self.cast(number, "string"), target)  # a direct cast keeps 15 digits

    def round_exact(self, op: str, number: str, type: DataType, places: int) -> str:
        return self.form(op, self.cast(number, "decimal"), places)

    def output(self, value: str, type: DataType) -> str:
        if type.kind in ("date", "datetime"):
            return ISO_TEXT.format(value)
        return super().output(value, type)


def convert_array_to_json(array: str, array_type: str) -> str:
    """Return SQL for the jsonb of `array`. TO_JSONB alone writes timestamptz items in the session's time zone."""
    if array_type != f"{TIMESTAMPTZ}[]":
        return f"TO_JSONB({array})"
    item = f"(TO_JSONB({AT_UTC.format('u.item')}) #>> ARRAY[]::text[])"
    item += " || CASE WHEN ISFINITE(u.item) THEN '+00:00' ELSE '' END"
    items = f"SELECT JSONB_AGG({item} ORDER BY u.n) FROM UNNEST({array}) WITH ORDINALITY AS u (item, n)"
    # UNNEST would flatten more dimensions. Their items keep the session's offset, which names the same instant.
    return f"(CASE WHEN ARRAY_NDIMS({array}) = 1 THEN ({items}) ELSE TO_JSONB({array}) END)"


_IDLE = 0
_CONNECT_SECONDS = 30
# Every extra_float_digits above 0, such as the default, gives the same exact text. No expression can replace it.
# JIT compilation of a wide query takes longer than it saves.
_SETTINGS = "SET LOCAL extra_float_digits = 3; SET LOCAL jit = off"
_TRAITS = {"A": "array", "E": "enum"}


class PostgreSQLSession(Session):
    dialect = PostgreSQL()
    drivers = ("psycopg", "psycopg2")

    def connect(self, url: DatabaseUrl) -> Any:
        patience = max(2, math.ceil(min(self.seconds_left() or _CONNECT_SECONDS, _CONNECT_SECONDS)))
        defaults = {"fallback_application_name": "rowgate", "client_encoding": "utf8", "keepalives_idle": "60"}
        if "PGCONNECT_TIMEOUT" not in os.environ:
            defaults["connect_timeout"] = str(patience)
        login = {name: value for name, value in (("user", url.user), ("password", url.password)) if value}
        return library("psycopg", "postgres").connect(
            f"postgresql://{url.address}/{quote(url.path, safe='')}",
            autocommit=True,
            prepare_threshold=None,
            **(defaults | login | dict(url.settings)),
        )

    def begin_reading(self, cleanup: ExitStack) -> None:
        if self.begin(cleanup):
            self.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            return
        self.run("SET LOCAL transaction_read_only = on")
        if self.value("SHOW transaction_isolation").startswith("read"):
            self.notes = (UNREPEATABLE,)

    def is_idle(self) -> bool:
        return bool(self.connection.info.transaction_status == _IDLE)

    def begin(self, cleanup: ExitStack) -> bool:
        """Start what `cleanup` rolls back. False if that is a savepoint in the caller's transaction."""
        with self.translating():
            own = self.is_idle()
            self.dialect = PostgreSQL(self.connection.info.parameter_status("server_encoding"))
        if not own:
            self.run("SAVEPOINT rowgate")
            self.finally_run(cleanup, "ROLLBACK TO SAVEPOINT rowgate; RELEASE SAVEPOINT rowgate")
        elif self.connection.autocommit:
            self.run("BEGIN")
            self.finally_run(cleanup, "ROLLBACK")
        else:
            cleanup.callback(self._quietly, self.connection.rollback)
        self.run(_SETTINGS)
        return own

    def describe(self, relation: Relation) -> Described:
        try:
            return self._locked(relation)
        except QueryFailed as failure:
            folded = tuple(part.lower() for part in relation.name or ())
            if failure.cause != "absent" or folded in ((), relation.name):
                raise
        return self._locked(relation.sibling(folded))  # as PostgreSQL reads a name without quotes

    def _locked(self, relation: Relation) -> Described:
        if relation.name:
            # A snapshot taken before the lock would see a table that is being truncated and loaded as empty.
            with suppress(QueryFailed):  # some relations cannot be locked
                self.attempt(f"LOCK TABLE {self.qualified(relation.name)} IN ACCESS SHARE MODE")
        return super().describe(relation)

    def natives(self, source: str, name: tuple[str, ...] | None) -> Sequence[Native]:
        columns = self.attempt(f'SELECT * FROM {source} AS "this" LIMIT 0').description
        codes = ", ".join(str(column.type_code) for column in columns) or "0"
        listing = f"SELECT oid, format_type(oid, NULL), CAST(typcategory AS text) FROM pg_type WHERE oid IN ({codes})"
        known = {
            code: (type.rpartition(".")[2], _TRAITS.get(category, ""))
            for code, type, category in self.run(listing).rows
        }
        return [
            Native(c.name, known[c.type_code][0], c.precision, c.scale, frozenset({known[c.type_code][1]}))
            for c in columns
        ]

    def attempt(self, sql: str) -> Result:
        left = self.seconds_left()
        limit = "" if left is None else f"; SET LOCAL statement_timeout = {min(math.ceil(left * 1000), 2**31 - 1)}"
        self.run(f"SAVEPOINT rowgate_step{limit}")
        try:
            result = self.run(sql)
        except QueryFailed:
            self.run("ROLLBACK TO SAVEPOINT rowgate_step; RELEASE SAVEPOINT rowgate_step")
            raise
        self.run("RELEASE SAVEPOINT rowgate_step")
        return result

    def execute(self, sql: str) -> Result:
        try:
            return super().execute(sql)
        except NotImplementedError:
            # psycopg parses timestamptz and interval text only in the default DateStyle and IntervalStyle.
            row_factory = sys.modules["psycopg.rows"].tuple_row
            with sys.modules["psycopg"].Cursor(self.connection, row_factory=row_factory) as cursor:
                cursor.execute(sql, binary=True)
                return Result(cursor.description, cursor.fetchall())

    def cursor(self) -> Any:
        if hasattr(self.connection, "row_factory"):
            return sys.modules["psycopg"].ClientCursor(
                self.connection, row_factory=sys.modules["psycopg.rows"].tuple_row
            )
        return self.connection.cursor(cursor_factory=sys.modules["psycopg2.extensions"].cursor)

    def interrupt(self) -> None:
        self.connection.cancel()

    def cause(self, error: Exception) -> Cause:
        state = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)
        if state is None:
            return "data" if type(error).__name__ in ("DataError", "ValueError", "UnicodeEncodeError") else "fatal"
        if state == "57014":
            return "timeout"
        if state in ("42P01", "3F000"):
            return "absent"
        if state[:2] in ("08", "40", "53", "57", "58") or state in ("25P02", "25P03", "55P03"):
            return "fatal"
        return "statement" if state[:2] in ("42", "0A", "25", "54") else "data"

    def message(self, error: Exception) -> str:
        primary = getattr(getattr(error, "diag", None), "message_primary", None)
        return primary or re.sub(r"^(connection (failed|to server .*? failed): )+(FATAL: +)?", "", str(error))


SESSION = PostgreSQLSession
