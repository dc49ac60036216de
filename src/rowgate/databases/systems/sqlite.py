"""SQLite, where each cell has its own type.

A decimal is held as a whole number of its smallest unit, and dates and times as ISO text of one length. The functions
whose names start with rowgate_ are in `sqlite_functions`.
"""

import signal
import sqlite3
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date, datetime, time
from decimal import Context, Decimal
from typing import Any, ClassVar

from rowgate.databases import sqlite_functions
from rowgate.databases.dialect import Dialect, Field, Native
from rowgate.databases.session import Cause, Result, Session
from rowgate.databases.urls import DatabaseUrl
from rowgate.errors import SourceError
from rowgate.expressions import types
from rowgate.expressions.digits import INT64_DIGITS
from rowgate.expressions.regex import ASCII_BOUNDARIES, Regex
from rowgate.expressions.types import DataType

_WIDE = Context(prec=200)
_AFFINITIES = {"bool": "boolean", "int": "integer", "datetime": "datetime", "timestamp": "datetime", "date": "date"} | {
    "time": "time",
    **dict.fromkeys(("real", "floa", "doub", "num", "dec"), "number"),
}
_KEPT_CHARACTERS = {"year": 4, "month": 7, "day": 10, "hour": 13, "minute": 16, "second": 19}
_EPOCH = "0001-01-01 00:00:00.000000000"
_PLACES = {"year": "1, 4", "month": "6, 2", "day": "9, 2", "hour": "-18, 2", "minute": "-15, 2", "second": "-12, 2"}


class SQLite(Dialect):
    name = sqlglot = "sqlite"
    title = "SQLite"
    nan = "absent"
    most_digits = INT64_DIGITS
    null_on_failure = frozenset(
        {
            "add.float",
            "subtract.float",
            "multiply.float",
            "power",
            "parse.integer",
            "add_days",
            "add_months",
            "add_micros",
        }
    )
    types_columns = False
    fence = " LIMIT -1 OFFSET 0"
    plans_anti_joins = False
    type_names: ClassVar = {"string": "TEXT", "integer": "INTEGER", "float": "REAL"}
    forms: ClassVar = {
        **Dialect.forms,
        **{name: f"rowgate_{name}({{0}})" for name in ("floor", "ceil", "sqrt", "ln", "log10", "exp", "stddev")},
        **{name: f"rowgate_{name}({{0}})" for name in ("upper", "lower")},
        "power": "rowgate_power({0}, {1})",
        "round_float": "rowgate_round({0})",
        "is_nan": "({0} <> {0})",
        "remainder": "({0} % {1})",
        "overflowed": "(TYPEOF({0}) = 'real')",
        "narrow": "({0})",
        "greatest": "MAX({0})",
        "least": "MIN({0})",
        "nul": "CHAR(0)",
        "exact": "({0} COLLATE BINARY)",
        "bytes": "LENGTH(CAST({0} AS BLOB))",
        "length": "(CASE WHEN INSTR({0}, CHAR(0)) THEN rowgate_length({0}) ELSE LENGTH({0}) END)",
        "substring": "rowgate_substring({0}, {1}, {2})",
        "position": "INSTR({0}, {1})",
        "parse.integer": "rowgate_units({0}, 0)",
        "parse.float": "rowgate_float({0})",
        "parse.date": "{0}",
        "date_to_string": "{0}",
        "date_to_datetime": f"({{0}} || '{_EPOCH[10:]}')",
        "datetime_to_date": "SUBSTR({0}, 1, 10)",
        "datetime_to_time": "SUBSTR({0}, 12)",
        "add_days": "rowgate_add_days({0}, {1})",
        "add_months": "rowgate_add_months({0}, {1})",
        "add_micros": "rowgate_add_micros({0}, {1})",
        "micros_between": "rowgate_micros_between({0}, {1})",
        "days_between": "CAST(JULIANDAY({0}) - JULIANDAY({1}) AS INTEGER)",
        **{f"date_part.{unit}": f"CAST(SUBSTR({{0}}, {place}) AS INTEGER)" for unit, place in _PLACES.items()},
        "date_part.quarter": "((SUBSTR({0}, 6, 2) + 2) / 3)",
        "date_part.isodow": "((STRFTIME('%w', SUBSTR({0}, 1, 10)) + 6) % 7 + 1)",
        "date_part.doy": "CAST(STRFTIME('%j', SUBSTR({0}, 1, 10)) AS INTEGER)",
        **{f"date_trunc.{unit}": f"(SUBSTR({{0}}, 1, {n}) || '{_EPOCH[n:]}')" for unit, n in _KEPT_CHARACTERS.items()},
        "date_trunc.quarter": "(SUBSTR({0}, 1, 5) || PRINTF('%02d', (SUBSTR({0}, 6, 2) - 1) / 3 * 3 + 1)"
        f" || '{_EPOCH[7:]}')",
        "date_trunc.week": f"(DATE(SUBSTR({{0}}, 1, 10), '-6 days', 'weekday 1') || '{_EPOCH[10:]}')",
        "size.json_array": "JSON_ARRAY_LENGTH({0})",
        "size.json_object": "rowgate_keys({0})",
    }

    def field(self, raw: str, native: Native, declared: DataType | None) -> Field:
        type = declared or types.TYPES[next((name for part, name in _AFFINITIES.items() if part in native.type), "any")]
        held, hazard = f"TYPEOF({raw})", None
        sound, value = f"{held} = 'text'", raw
        shown = f"(+{raw})"  # the sign changes no value, but hides the column's type from a caller's converters
        match type.kind:
            case "any":
                return Field(raw, self.form("exact", self.cast(raw, "string")), types.STRING, shown=shown)
            case "integer":
                sound = f"{held} = 'integer'"
                if type.pinned:
                    sound += " AND {} BETWEEN {} AND {}".format(raw, *types.INTEGER_RANGES[type.name])
            case "boolean":
                sound = f"{held} = 'integer' AND {raw} IN (0, 1)"
            case "float":
                sound = f"{held} IN ('real', 'integer')"
                value = f"rowgate_float32({raw})" if type.name == "float32" else self.cast(raw, "float")
            case "decimal":
                sound, value = "1", f"rowgate_decimal({raw}, {type.precision}, {type.scale})"
                if type.precision > INT64_DIGITS:
                    hazard = (self.form("overflowed", value), "A value has more digits than SQLite can calculate with.")
            case "date":
                sound += f" AND DATE({raw}, '+0 days') = {raw} COLLATE BINARY AND {raw} >= '0001-'"
            case "time" | "datetime" | "duration":
                value = f"rowgate_{type.kind}({raw})"
            case "array" | "object":
                sound += f" AND CASE WHEN JSON_VALID({raw}) THEN JSON_TYPE({raw}) = '{type.kind}' END"
        value = value if sound == "1" else f"(CASE WHEN {sound} THEN {value} END)"
        return Field(raw, value, type, loose=True, shown=shown, hazard=hazard)

    def matches(self, text: str, regex: Regex) -> str:
        return f"rowgate_matches({text}, {self.string(regex.render(ASCII_BOUNDARIES))})"

    def literal(self, value: Any, type: DataType) -> str:
        return "NULL" if value is None else super().literal(value, type)

    def exact_number(self, number: Decimal, scale: int) -> str:
        return super().exact_number(Decimal(int(number.scaleb(scale, _WIDE))), 0)

    def float_number(self, number: float) -> str:
        # SQLite's own reading of a fraction can be off in the last bit.
        return f"({number!r})" if number.is_integer() and abs(number) < 1e15 else f"rowgate_float('{number!r}')"

    def moment(self, value: date | time, kind: str) -> str:
        if isinstance(value, datetime | time):
            return f"'{value.isoformat(timespec='microseconds').replace('T', ' ')}000'"
        return f"'{value}'"

    def widen(self, number: str, type: DataType, digits: int) -> str:
        return number

    def rescale(self, number: str, source: DataType, target: DataType) -> str:
        shift = target.scale - source.scale
        return f"({number} {'*' if shift > 0 else '/'} {10 ** abs(shift)})" if shift else number

    def to_float(self, number: str, source: DataType) -> str:
        return f"({number} / 1e{source.scale})" if source.scale else self.cast(number, "float")

    def from_float(self, number: str, target: DataType) -> str:
        return f"rowgate_units({number}, {target.scale})"

    def round_exact(self, op: str, number: str, type: DataType, places: int) -> str:
        return f"rowgate_to_multiple({number}, {type.scale - places}, '{op}')"

    def output(self, value: str, type: DataType) -> str:
        return value

    def read(self, value: Any, type: DataType) -> Any:
        if type.kind == "decimal" and value is not None:
            return Decimal(value).scaleb(-type.scale, _WIDE)
        return super().read(value, type)


_BUSY_SECONDS = 30
_FATAL = ("BUSY", "LOCKED", "NOMEM", "IOERR", "CORRUPT", "FULL", "CANTOPEN", "NOTADB")
_UNUSABLE = ("Cannot operate on a closed database", "SQLite objects created in a thread")


class SQLiteSession(Session):
    dialect = SQLite()
    drivers = ("sqlite3",)
    url_names = "file"

    def connect(self, url: DatabaseUrl) -> Any:
        if not self.writes and not url.file.is_file():
            raise SourceError(f"There is no database file {url.file}.")
        patience = min(self.seconds_left() or _BUSY_SECONDS, _BUSY_SECONDS)
        connection = sqlite3.connect(url.file.absolute(), timeout=patience, isolation_level=None)
        connection.set_progress_handler(lambda: None, 1_000_000)  # Python handles signals only while it runs
        return connection

    def prepare(self, cleanup: ExitStack) -> None:
        with self.translating():
            sqlite_functions.register(self.connection)
        # A cell can hold bytes that are not UTF-8, and a caller's own factory may not give text.
        cleanup.callback(setattr, self.connection, "text_factory", self.connection.text_factory)
        self.connection.text_factory = lambda cell: cell.decode(errors="replace")

    def begin_reading(self, cleanup: ExitStack) -> None:
        self.prepare(cleanup)
        self.finally_run(cleanup, f"PRAGMA query_only = {self.value('PRAGMA query_only')}")
        self.run("PRAGMA query_only = 1")
        if not self.connection.in_transaction:
            self.run("BEGIN")
            self.finally_run(cleanup, "ROLLBACK")

    def natives(self, source: str, name: tuple[str, ...] | None) -> Sequence[Native]:
        columns = self.attempt(f'SELECT * FROM {source} AS "this" LIMIT 0').description
        declared = {}
        if name:
            *schema, table = map(self.dialect.identifier, name)
            declared = {
                row[1]: row[2] for row in self.run(f"PRAGMA {'.'.join([*schema, 'table_xinfo'])}({table})").rows
            }
        return [Native(column[0], declared.get(column[0], "").lower()) for column in columns]

    def execute(self, sql: str) -> Result:
        # sqlite3 swallows a KeyboardInterrupt that is raised within a statement.
        in_main = threading.current_thread() is threading.main_thread()
        if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            return super().execute(sql)
        pressed = []

        def stop(*_: object) -> None:
            pressed.append(True)
            self.interrupt()

        signal.signal(signal.SIGINT, stop)
        try:
            return super().execute(sql)
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            if pressed:
                raise KeyboardInterrupt

    def cursor(self) -> Any:
        cursor = self.connection.cursor()
        cursor.row_factory = None
        return cursor

    def interrupt(self) -> None:
        self.connection.interrupt()

    def cause(self, error: Exception) -> Cause:
        code, text = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_"), str(error)
        if code == "INTERRUPT":
            return "timeout"
        if code.startswith(_FATAL) or (not code and text.startswith(_UNUSABLE)):
            return "fatal"
        if text.startswith("no such table"):
            return "absent"
        return "statement" if text.startswith("no such") or text.endswith("syntax error") else "data"


SESSION = SQLiteSession
