"""MySQL 8 and MariaDB, through PyMySQL, mysqlclient or Connector/Python.

Text is compared in a binary collation that does not pad.
"""

import math
import os
import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, ClassVar
from urllib.parse import urlsplit

from rowgate.databases import patterns
from rowgate.databases.dialect import Dialect, Field, Native, Unsupported, decimal_type
from rowgate.databases.session import UNREPEATABLE, Cause, QueryFailed, Result, Session
from rowgate.databases.urls import DatabaseUrl
from rowgate.errors import ContractError
from rowgate.expressions import types
from rowgate.expressions.regex import Regex, parse_regex
from rowgate.expressions.types import DataType
from rowgate.extras import library
from rowgate.wording import listing, quote

_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 32, "int": 32, "bigint": 64, "year": 16}
_TEXT = ("char", "varchar", "tinytext", "text", "mediumtext", "longtext", "enum", "set", "uuid", "inet4", "inet6")
_TRUNCATIONS = {"year": "%Y-01-01", "month": "%Y-%m-01", "day": "%Y-%m-%d", "hour": "%Y-%m-%d %H:00:00"} | {
    "minute": "%Y-%m-%d %H:%i:00",
    "second": "%Y-%m-%d %H:%i:%s",
}
_MOST_SCALE = 30
TO_SESSION_ZONE = "CONVERT_TZ({0}, '+00:00', @@session.time_zone)"


def _build_search_bound(function: str, days: int) -> str:
    """Return a template for a local time that bounds a UTC constant, also if the offset changes within `days`."""
    # The limits are outside the range of TIMESTAMP, and keep the date arithmetic from overflowing.
    constant = "LEAST(GREATEST({0}, TIMESTAMP '1960-01-01 00:00:00'), TIMESTAMP '2200-01-01 00:00:00')"
    with_other_offset = f"{TO_SESSION_ZONE.format(f'{constant} + INTERVAL {days} DAY')} - INTERVAL {days} DAY"
    return f"{function}({TO_SESSION_ZONE.format(constant)}, {with_other_offset})"


_TIMESTAMP_BOUNDS = (_build_search_bound("LEAST", days=1), _build_search_bound("GREATEST", days=-1))


class MySQL(Dialect):
    name = sqlglot = "mysql"
    title = "MySQL"
    identifier_quote = "`"
    collation: ClassVar[str] = "utf8mb4_0900_bin"
    nan = "absent"
    most_scale = _MOST_SCALE
    null_on_failure = frozenset({"add_days", "add_months", "add_micros"})
    fence = None
    plans_anti_joins = False
    maps_case_in_full = False
    type_names: ClassVar = {
        "string": "CHAR CHARACTER SET utf8mb4",
        "integer": "SIGNED",
        "float": "DOUBLE",
        "decimal": "DECIMAL(65, 0)",
        "boolean": "SIGNED",
        "date": "DATE",
        "time": "TIME(6)",
        "datetime": "DATETIME(6)",
        "duration": "SIGNED",
    }
    forms: ClassVar = {
        **Dialect.forms,
        "is_nan": "({0} <> {0})",
        "remainder": "(MOD({0}, NULLIF({1}, 0)) + 0)",  # MariaDB's own can be a negative zero, which is not 0
        "round_float": None,
        "through_float32": "CAST(CAST(CAST({0} AS FLOAT) AS CHAR) AS DOUBLE)",
        "narrow": "CAST({0} AS SIGNED)",
        "upper": "UPPER({0} COLLATE utf8mb4_unicode_520_ci)",
        "lower": "LOWER({0} COLLATE utf8mb4_unicode_520_ci)",
        "position": "LOCATE({1}, {0})",
        "parse": "CAST({0} AS DECIMAL(65, 0))",
        "parse.float": "CAST({0} AS DOUBLE)",
        "parse.date": "CAST({0} AS DATE)",
        "add_days": "({0} + INTERVAL {1} DAY)",
        "add_months": "({0} + INTERVAL {1} MONTH)",
        "add_micros": "({0} + INTERVAL {1} MICROSECOND)",
        "micros_between": "TIMESTAMPDIFF(MICROSECOND, {1}, {0})",
        "days_between": "DATEDIFF({0}, {1})",
        "date_part": "EXTRACT({1} FROM {0})",
        "date_part.isodow": "(WEEKDAY({0}) + 1)",
        "date_part.doy": "DAYOFYEAR({0})",
        **{
            f"date_trunc.{unit}": f"CAST(DATE_FORMAT({{0}}, '{to}') AS DATETIME(6))"
            for unit, to in _TRUNCATIONS.items()
        },
        "date_trunc.quarter": "CAST(MAKEDATE(YEAR({0}), 1) + INTERVAL QUARTER({0}) - 1 QUARTER AS DATETIME(6))",
        "date_trunc.week": "CAST(DATE({0}) - INTERVAL WEEKDAY({0}) DAY AS DATETIME(6))",
        "size.json_array": "JSON_LENGTH({0})",
        "size.json_object": "JSON_LENGTH({0})",
        # Long text is cut short when it is sorted, and is not indexed in a derived table.
        "key.string": "CAST(UNHEX(SHA2({0}, 256)) AS BINARY(32))",
        "key.any": "CAST(UNHEX(SHA2({0}, 256)) AS BINARY(32))",
        "key.float": "(CASE WHEN {0} = 0 THEN 0e0 ELSE {0} END)",
    }

    def __init__(self, *, has_ambiguous_views: bool = False) -> None:
        """`has_ambiguous_views` is true for MySQL, but not MariaDB, in a session whose time zone can repeat an hour."""
        self.has_ambiguous_views = has_ambiguous_views

    def convert_to_utc(self, column: str) -> str:
        """Return SQL for a TIMESTAMP column as a UTC DATETIME. The zero timestamp gives NULL.

        UNIX_TIMESTAMP reads the stored instant. Any other function gets the session's local time, which is ambiguous
        in the repeated hour of a DST change.
        """
        stored = f"UNIX_TIMESTAMP({column})"
        seconds = f"NULLIF({stored}, 0)"
        if self.has_ambiguous_views:
            # Through a view or a derived table, even UNIX_TIMESTAMP gets local time and picks the earlier instant.
            # A materialized copy is exact but slow, so it is made only within a day of a repeated hour.
            copied = f"(SELECT UNIX_TIMESTAMP(copied.v) FROM (SELECT {column} AS v) AS copied)"
            span = f"UNIX_TIMESTAMP({column} + INTERVAL 1 DAY) - UNIX_TIMESTAMP({column} - INTERVAL 1 DAY)"
            seconds = (
                f"CASE WHEN {stored} = 0 THEN NULL WHEN {span} > 2 * 86400 THEN GREATEST({stored}, {copied})"
                f" ELSE {stored} END"
            )
        return f"(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL {seconds} SECOND)"

    def format_as_utc(self, column: str) -> str:
        """Return SQL for a TIMESTAMP column as UTC text, which also represents the zero timestamp."""
        return f"COALESCE({self.cast(self.convert_to_utc(column), 'string')}, {self.cast(column, 'string')})"

    def form(self, name: str, *operands: object) -> str:
        if name == "exact":
            return f"({operands[0]} COLLATE {self.collation})"
        sql = super().form(name, *operands)
        return self.form("exact", sql) if name in ("upper", "lower") else sql

    def field(self, raw: str, native: Native, declared: DataType | None) -> Field:
        text, wanted = self.cast(raw, "string"), declared.kind if declared else None

        def loose(sound: str, type: DataType, shown: str, constant: str | None = None) -> Field:
            return Field(raw, f"(CASE WHEN {sound} THEN {raw} END)", type, loose=True, shown=shown, constant=constant)

        match native.type:
            case "bit" if native.precision == 1:
                return Field(raw, f"({raw} = 1)", types.BOOLEAN)
            case name if name in _INTEGER_BITS and native.precision == 1 and wanted == "boolean":
                return loose(f"{raw} IN (0, 1)", types.BOOLEAN, raw)
            case "tinyint" if native.precision == 1 and wanted is None:
                return Field(raw, f"({raw} <> 0)", types.BOOLEAN)
            case name if name in _INTEGER_BITS:
                type = types.TYPES[f"{'u' * ('unsigned' in native.traits)}int{_INTEGER_BITS[name]}"]
                return Field(raw, self.cast(raw, "integer") if name == "year" else raw, type)
            case "decimal":
                return Field(raw, raw, decimal_type(native.precision, native.scale))
            case "float" | "double":
                return Field(raw, self.cast(raw, "float"), types.FLOAT32 if native.type == "float" else types.FLOAT)
            case "timestamp":
                value, shown = self.convert_to_utc(raw), self.format_as_utc(raw)
                return Field(raw, value, types.DATETIME, loose=True, shown=shown, search_bounds=_TIMESTAMP_BOUNDS)
            case "date" | "datetime":  # they can hold 0000-00-00 and 2024-02-31
                type = types.DATE if native.type == "date" else types.DATETIME
                sound = f"YEAR({raw}) > 0 AND DAYOFMONTH({raw}) BETWEEN 1 AND DAYOFMONTH(LAST_DAY({raw}))"
                return loose(sound, type, text, "{0}")
            case "time" if wanted == "duration":
                return Field(
                    raw,
                    f"TIMESTAMPDIFF(MICROSECOND, DATE '2000-01-01', TIMESTAMP(DATE '2000-01-01', {raw}))",
                    types.DURATION,
                )
            case "time":
                within_a_day = f"{raw} >= TIME '00:00:00' AND {raw} < TIME '24:00:00'"
                value = f"(CASE WHEN {within_a_day} THEN {self.cast(raw, 'time')} END)"
                return Field(raw, value, types.TIME, loose=True, shown=text)
            case "json" | "longtext" if declared and declared.kind in types.NESTED:  # MariaDB's JSON is LONGTEXT
                sound = f"CASE WHEN JSON_VALID({raw}) THEN JSON_TYPE({raw}) = '{declared.kind.upper()}' END"
                return loose(sound, declared, text)
            case name if name in _TEXT:
                searchable = name in ("char", "varchar")
                return Field(raw, self.form("exact", text), types.STRING, constant="{0}" if searchable else None)
        return Field(raw, self.form("exact", text) if native.type == "json" else f"HEX({raw})", types.ANY)

    def matches(self, text: str, regex: Regex) -> str:
        return f"({text} REGEXP {self._pattern(regex)})"

    def _pattern(self, regex: Regex) -> str:
        return self.string("(?-x)" + patterns.spell(regex, patterns.BACKTRACKING))

    def string(self, text: str) -> str:
        # Hexadecimal reads the same with NO_BACKSLASH_ESCAPES or EMPTY_STRING_IS_NULL, and in any character set.
        return f"_utf8mb4'{text}'" if re.fullmatch(r"[ -&(-\[\]-~]+", text) else f"_utf8mb4 X'{text.encode().hex()}'"

    def literal(self, value: Any, type: DataType) -> str:
        if value is not None and type.kind in ("date", "time", "datetime"):
            text = value.isoformat("microseconds") if type.kind == "time" else value  # MySQL's IN compares their text
            return f"{type.kind.replace('datetime', 'timestamp').upper()} '{text}'"
        return super().literal(value, type)

    def float_number(self, number: float) -> str:
        if not math.isfinite(number):
            raise Unsupported(f"{self.title} has no infinity.")
        return f"({number!r}{'' if 'e' in repr(number) else 'e0'})"

    def widen(self, number: str, type: DataType, digits: int) -> str:
        if type.kind == "integer":
            return super().widen(number, type, digits)
        return f"CAST({number} AS DECIMAL(65, {min(type.scale, _MOST_SCALE)}))"

    def rescale(self, number: str, source: DataType, target: DataType) -> str:
        return number if source.kind == target.kind else super().rescale(number, source, target)

    def from_float(self, number: str, target: DataType) -> str:
        return self.widen(number, target, self.most_digits)

    def concat(self, parts: list[str]) -> str:
        return f"CONCAT({', '.join(parts)})"

    def trim(self, side: str, text: str, characters: str) -> str:
        if len(characters) == 1:
            return f"TRIM({side.upper()} {self.string(characters)} FROM {text})"
        run = "[" + "".join(f"\\x{{{ord(character):x}}}" for character in characters) + "]+"
        pattern = {"leading": rf"\A{run}", "trailing": rf"{run}\z", "both": rf"\A{run}|{run}\z"}[side]
        return f"REGEXP_REPLACE({text}, {self._pattern(parse_regex(pattern))}, {self.string('')})"


class MariaDB(MySQL):
    title = "MariaDB"
    collation = "utf8mb4_nopad_bin"


_CONNECT_SECONDS = 30
_SETTINGS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "ssl_verify_cert", "ssl_verify_identity")
_IN_A_TRANSACTION = "Transaction characteristics can't be changed"
_TYPES_BY_CODE = {0: "decimal", 1: "tinyint", 2: "smallint", 3: "int", 4: "float", 5: "double", 7: "timestamp"} | {
    8: "bigint",
    9: "mediumint",
    10: "date",
    11: "time",
    12: "datetime",
    13: "year",
    14: "date",
    16: "bit",
    245: "json",
    246: "decimal",
    255: "geometry",
}
_CAUSES: dict[Cause, tuple[int, ...]] = {
    "absent": (1049, 1146),
    "statement": (1046, 1052, 1054, 1060, 1064, 1137, 1142, 1143, 1235, 1305, 1792),
    "timeout": (1317, 1969, 3024),
    "fatal": (0, 1021, 1037, 1053, 1114, 1153, 1205, 1213, 1412, 1927, 2006, 2013, 2055, 4031),
}
_REOPENED, _PATTERN_GAVE_UP = 1137, 1139


class MySQLSession(Session):
    dialect: MySQL = MySQL()
    drivers = ("pymysql", "MySQLdb", "mysql")

    def connect(self, url: DatabaseUrl) -> Any:
        settings: dict[str, Any] = {name: value for name, value in url.settings if name != "charset"}
        if unknown := sorted(settings.keys() - set(_SETTINGS)):
            raise ContractError(f"A MySQL URL has no setting {quote(unknown[0])}. It takes {listing(_SETTINGS)}.")
        address = urlsplit(f"//{url.address}")
        self._dial = partial(
            library("pymysql", "mysql").connect,
            host=address.hostname,
            port=address.port or 0,
            user=url.user or None,
            password=(url.password or os.environ.get("MYSQL_PWD", "")).encode(),
            database=url.path or None,
            charset="utf8mb4",
            autocommit=True,
            read_default_file="~/.my.cnf",
            connect_timeout=min(self.seconds_left() or _CONNECT_SECONDS, _CONNECT_SECONDS),
            # The server enforces the timeout. This is for a server that has stopped answering.
            read_timeout=None if (left := self.seconds_left()) is None else left + 5,
            **settings,
        )
        return self._dial()

    def begin_reading(self, cleanup: ExitStack) -> None:
        if self.begin(cleanup, "REPEATABLE READ"):
            for name, value in self.get_exact_copy_variables().items():
                self.finally_run(cleanup, f"SET {name} = {self.value(f'SELECT @@session.{name}')}")
                self.run(f"SET {name} = {value}")
            self.run("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
            self.finally_run(cleanup, "ROLLBACK")
            return
        # An open transaction cannot be made read-only, so whatever a stored function writes is undone.
        self.run("SAVEPOINT rowgate")
        self.finally_run(cleanup, "RELEASE SAVEPOINT rowgate")
        self.finally_run(cleanup, "ROLLBACK TO SAVEPOINT rowgate")
        if any(level.startswith("READ") for _, level in self.run("SHOW VARIABLES LIKE 't%isolation'").rows):
            self.notes = (UNREPEATABLE,)

    def begin(self, cleanup: ExitStack, isolation: str) -> bool:
        """Prepare for a transaction. False if the caller is in one already."""
        version, time_zone, system_zone = self.run("SELECT VERSION(), @@session.time_zone, @@system_time_zone").rows[0]
        time_zone = system_zone if time_zone == "SYSTEM" else time_zone
        self.is_utc = time_zone in ("UTC", "+00:00")
        has_fixed_offset = self.is_utc or re.fullmatch(r"[+-]\d+:\d+", time_zone) is not None
        self.dialect = MariaDB() if "MariaDB" in version else MySQL(has_ambiguous_views=not has_fixed_offset)
        self._limit = "max_statement_time" if isinstance(self.dialect, MariaDB) else "max_execution_time"
        self.finally_run(cleanup, f"SET {self._limit} = {self.value(f'SELECT @@session.{self._limit}')}")
        try:
            self.run(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
        except QueryFailed as failure:
            if _IN_A_TRANSACTION not in str(failure):
                raise
            return False
        return True

    def get_exact_copy_variables(self) -> dict[str, int]:
        """Return the variables with which a query copies TIMESTAMP values exactly. Set them outside a transaction.

        With NO_ZERO_DATE, MySQL otherwise copies through local time. They change the result of no SELECT.
        """
        return {"explicit_defaults_for_timestamp": 0} if self.dialect.has_ambiguous_views else {}

    def natives(self, source: str, name: tuple[str, ...] | None) -> Sequence[Native]:
        if name:
            return [_declared(column, type) for column, type, *_ in self.attempt(f"SHOW COLUMNS FROM {source}").rows]
        columns = self.attempt(f"SELECT * FROM {source} AS `this` LIMIT 0").description
        # Text and bytes share their type codes.
        charsets = ", ".join(f"CHARSET(MAX(`this`.{self.dialect.identifier(column[0])}))" for column in columns)
        (found,) = self.attempt(f"SELECT {charsets} FROM {source} AS `this` WHERE FALSE").rows
        return [_computed(column, charset) for column, charset in zip(columns, found, strict=True)]

    def attempt(self, sql: str) -> Result:
        if (left := self.seconds_left()) is not None:
            milliseconds = math.ceil(left * 1000)
            self.run(
                f"SET {self._limit} = {milliseconds / 1000 if isinstance(self.dialect, MariaDB) else milliseconds}"
            )
        try:
            result = self.run(sql)
        except KeyboardInterrupt:
            self.cancel()  # the server would run on after the connection closes
            raise
        self.seconds_left()  # some functions give a made-up value when they are stopped
        if "REGEXP" in sql and any(code == _PATTERN_GAVE_UP for _, code, _ in self.run("SHOW WARNINGS").rows):
            raise QueryFailed("a pattern took too many steps on some value", "statement")
        return result

    def interrupt(self) -> None:
        if self.url:  # it takes a second connection, and a caller's login is not known
            with self._dial() as other:
                other.cursor().execute(f"KILL QUERY {self.connection.thread_id()}")

    def cursor(self) -> Any:
        cursors = sys.modules.get(f"{type(self.connection).__module__.partition('.')[0]}.cursors")
        return self.connection.cursor(cursors.Cursor) if cursors else self.connection.cursor()

    def cause(self, error: Exception) -> Cause:
        code = error.args[0] if error.args and isinstance(error.args[0], int) else 0
        return next((cause for cause, codes in _CAUSES.items() if code in codes), "data")

    def message(self, error: Exception) -> str:
        if error.args[:1] == (_REOPENED,):
            return "a query cannot read a temporary table twice. Use an ordinary table"
        return str(error.args[1] or "the connection is closed") if len(error.args) > 1 else str(error)


def _declared(name: str, type: str | bytes) -> Native:
    text = type.decode() if isinstance(type, bytes) else type
    match = re.match(r"(\w+)(?:\((\d+)(?:,(\d+))?\))?( unsigned)?", text.lower())
    assert match
    size = [int(number) if number else None for number in match.group(2, 3)]
    return Native(name, match[1], size[0], size[1], frozenset({"unsigned"} if match[4] else ()))


def _computed(column: Sequence[Any], charset: str) -> Native:
    name, code, _, length, _, scale, *_ = column
    type = _TYPES_BY_CODE.get(code, "blob" if charset == "binary" else "longtext")
    if type == "decimal" and length:
        length -= bool(scale)  # its length counts the decimal mark, and perhaps a sign
    return Native(name, type, length, scale)


SESSION = MySQLSession
