"""Spark, classic or Connect. Threads share a SparkSession, so none of its settings is changed, and none has a say.

Its own timestamp functions go by the session's zone, so a datetime and a time are whole numbers of microseconds.
With ANSI mode on an error quotes the value in the logs, and with it off a number wraps, so whatever can fail is tried.
"""

import logging
import re
import sys
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from time import sleep
from typing import Any, ClassVar

from rowgate.databases import java_patterns
from rowgate.databases.dialect import Dialect, Field, Native, Unsupported, decimal_type
from rowgate.databases.relations import Relation, is_spark_connect
from rowgate.databases.session import Cause, Described, Result, Session
from rowgate.databases.spark_frames import SparkFrame
from rowgate.databases.spark_nested import TypedValue
from rowgate.errors import ContractError
from rowgate.expressions import types
from rowgate.expressions.digits import INT64_DIGITS
from rowgate.expressions.regex import Regex
from rowgate.expressions.types import DataType

_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_MICROS = {"second": 10**6, "minute": 60 * 10**6, "hour": 3_600 * 10**6, "day": 86_400 * 10**6}
_CALENDAR_UNITS = ("year", "quarter", "month", "week")
_A_DAY = f"{_MICROS['day']}L"
_SAFE_SCALE = 6  # Spark gives up the places past these to make room for a result of over 38 digits
_AS_STORED = {
    "byte": "int8",
    "short": "int16",
    "integer": "int32",
    "long": "int64",
    "boolean": "boolean",
    "date": "date",
}
_AS_JSON = (
    "TO_JSON({0}, MAP('ignoreNullFields', 'false', 'timeZone', 'UTC',"
    " 'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS', 'timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS'))"
)
_CLOCK = f"PMOD({{0}}, {_A_DAY})"
_DAY = f"DATE_FROM_UNIX_DATE(CAST(({{0}} - {_CLOCK}) DIV {_A_DAY} AS INT))"
_MIDNIGHT = f"TRY_MULTIPLY(CAST(UNIX_DATE({{0}}) AS BIGINT), {_A_DAY})"
_SINCE_MIDNIGHT = "((HOUR({0}) * 3600L + MINUTE({0}) * 60L) * {1} + CAST(EXTRACT(SECOND FROM {0}) * {1} AS BIGINT))"
_TRIED = {
    **{
        f"{op}.{size}": f"TRY_{op.upper()}({{0}}, {{1}})"
        for op in ("add", "subtract")
        for size in ("large", "duration")
    },
    "multiply.large": "TRY_MULTIPLY({0}, {1})",
    "add_days": "DATE_FROM_UNIX_DATE(TRY_ADD(UNIX_DATE({0}), {1}))",
    "add_months": f"TRY_ADD({_MIDNIGHT.format(f'ADD_MONTHS({_DAY}, {{1}})')}, {_CLOCK})",
    "add_micros": "TRY_ADD({0}, {1})",
    "micros_between": "TRY_SUBTRACT({0}, {1})",
    "date_to_datetime": _MIDNIGHT,
    **dict.fromkeys(("sum.integer", "sum.decimal"), "TRY_SUM(CAST({0} AS DECIMAL(38, {1})))"),
    "sum.duration": "TRY_SUM({0})",
}


class Spark(Dialect):
    name = sqlglot = "spark"
    title = "Spark"
    identifier_quote = "`"
    null_on_failure = frozenset({*_TRIED, "round"})
    extremes_skip_nulls = True
    distinct_slows_scan = True  # each distinct value would carry all the other counts through a shuffle
    type_names: ClassVar = {
        **Dialect.type_names,
        "string": "STRING",
        "float": "DOUBLE",
        "decimal": "DECIMAL(38, 0)",
        "time": "BIGINT",
        "datetime": "BIGINT",
    }
    forms: ClassVar = {
        **Dialect.forms,
        **_TRIED,
        "not": "(! {0})",  # NOT could be a function's name, which slows the parser
        "is_nan": "ISNAN({0})",
        "divide": "TRY_DIVIDE({0}, {1})",
        "overflowed": "FALSE",  # such a result is null
        "round_float": "ROUND({0}, 0)",
        # Their results are BIGINT. A float of this size is whole already.
        **{op: f"IF(ABS({{0}}) < 9E15D, CAST({op.upper()}({{0}}) AS DOUBLE), {{0}})" for op in ("floor", "ceil")},
        # Java gives NaN for 1 to an endless power.
        "power": "IF({0} = 1 AND ISNAN({1}) OR ABS({0}) = 1 AND ABS({1}) = DOUBLE('inf'), 1D, POWER({0}, {1}))",
        "narrow": "CAST({0} AS INT)",
        "position": "INSTR({0}, {1})",
        **{f"trim.{side}": f"TRIM({side.upper()} {{1}} FROM {{0}})" for side in ("leading", "trailing", "both")},
        "parse": "TRY_CAST({0} AS DECIMAL(38, 0))",
        "parse.float": "TRY_CAST({0} AS DOUBLE)",
        "parse.date": "TRY_CAST({0} AS DATE)",
        "nanos": "(CAST({0} AS DECIMAL(19, 0)) * 1000)",
        "datetime_to_date": _DAY,
        "datetime_to_time": _CLOCK,
        "days_between": "(CAST(UNIX_DATE({0}) AS BIGINT) - UNIX_DATE({1}))",
        **{f"date_part.{unit}.of_day": f"{unit.upper()}({{0}})" for unit in ("year", "quarter", "month", "day")},
        "date_part.doy.of_day": "DAYOFYEAR({0})",
        "date_part.isodow.of_day": "(WEEKDAY({0}) + 1)",
        **{
            f"date_part.{unit}": f"(PMOD({{0}}, {_MICROS[larger]}L) DIV {_MICROS[unit]}L)"
            for unit, larger in (("second", "minute"), ("minute", "hour"), ("hour", "day"))
        },
        **{f"date_trunc.{unit}.of_day": _MIDNIGHT.format(f"TRUNC({{0}}, '{unit}')") for unit in _CALENDAR_UNITS},
        **{f"date_trunc.{unit}": f"({{0}} - PMOD({{0}}, {micros}L))" for unit, micros in _MICROS.items()},
        **{f"size.{kind}": "ARRAY_SIZE({0})" for kind in ("json_array", "json_object")},
        "json.exact": "TRY_CAST({0} AS DECIMAL(38, {1}))",
        "json.datetime": "UNIX_MICROS(TRY_CAST({0} || IF(SUBSTR({0}, 20) RLIKE '[Z+-]', '', 'Z') AS TIMESTAMP_LTZ))",
        "any_value": "FIRST({0})",
        "stddev": "IF(COUNT({0}) > 1, STDDEV_SAMP({0}), NULL)",
        "quantile": "PERCENTILE({0}, {1})",
        "member.float": "({0} + FLOAT(0))",  # a long IN list tells -0.0 from 0.0
    }

    def field(self, raw: str, native: Native, declared: DataType | None) -> Field:
        if native.type in _AS_STORED:
            return Field(raw, raw, types.TYPES[_AS_STORED[native.type]], constant="{0}")
        match native.type:
            case "float" | "double":  # the sum keeps filters from files' statistics, which misplace NaN and -0.0
                type, shown = (types.FLOAT32, None) if native.type == "float" else (types.FLOAT, raw)
                return Field(raw, self.form("member.float", raw), type, shown=shown)
            case "decimal":
                return Field(raw, raw, decimal_type(native.precision, native.scale))
            case "string" | "char" | "varchar":  # without the cast, a constant beside a CHAR column is padded
                text = self.cast(raw, "string")
                return Field(raw, f"({text} COLLATE UTF8_BINARY)" if native.traits else text, types.STRING)
            case "timestamp":
                return Field(raw, f"UNIX_MICROS({raw})", types.DATETIME, constant="TIMESTAMP_MICROS({0})")
            case "timestamp_ntz":
                value = f"({_MIDNIGHT.format(self.cast(raw, 'date'))} + {_SINCE_MIDNIGHT.format(raw, 10**6)})"
                return Field(raw, value, types.DATETIME, order=native.type)
            case "time":
                nanos = _SINCE_MIDNIGHT.format(raw, 10**9) if (native.precision or 0) > 6 else None
                return Field(raw, _SINCE_MIDNIGHT.format(raw, 10**6), types.TIME, nanos=nanos)
            case "interval day":
                seconds = f"CAST(CAST({raw} AS INTERVAL SECOND) AS DECIMAL(19, 6))"
                return Field(raw, f"CAST({seconds} * 1000000 AS BIGINT)", types.DURATION)
            case "array" | "struct" | "map":
                type = types.TYPES["array" if native.type == "array" else "object"]
                json = _AS_JSON.format(raw)
                return Field(
                    raw, raw if _is_comparable(native) else json, type, shown=json, inside=TypedValue(self, raw, native)
                )
            case "binary":
                return Field(raw, f"HEX({raw})", types.ANY)
        return Field(raw, self.cast(raw, "string"), types.NULL if native.type == "void" else types.ANY)

    def matches(self, text: str, regex: Regex) -> str:
        return f"({text} RLIKE {self.string(java_patterns.spell(regex))})"

    def unmatchable(self, text: str, regex: Regex) -> str | None:
        if not (limit := java_patterns.depth_limit(regex)):
            return None
        openings, most = self.string(java_patterns.spell(limit[0])), limit[1]
        return f"(OCTET_LENGTH({text}) > {most} AND REGEXP_COUNT({text}, {openings}) > {most})"

    def identifier(self, name: str) -> str:
        """A session can read quoted names as patterns, so Rowgate's own stay bare."""
        return name if re.fullmatch("this|f[0-9]+", name) else super().identifier(name)

    def string(self, text: str) -> str:
        """What a backslash or ${...} means depends on the session."""
        if text.isprintable() and not re.search(r"[\\'$]", text):
            return f"'{text}'"
        return f"CAST(X'{text.encode(errors='surrogatepass').hex()}' AS STRING)"

    def literal(self, value: Any, type: DataType) -> str:
        if type.kind != "decimal":
            return super().literal(value, type)
        if value and Decimal(value).adjusted() >= types.MAX_DIGITS - type.scale:
            raise Unsupported(f"Spark cannot hold {value} with {type.scale} decimal places.")
        written = "NULL" if value is None else f"'{Decimal(value):f}'"
        whole = max(Decimal(value or 0).adjusted() + 1, 0 if type.scale else 1)
        return f"CAST({written} AS DECIMAL({min(whole + type.scale, types.MAX_DIGITS)}, {type.scale}))"

    def float_number(self, number: float) -> str:
        return super().float_number(number + 0.0)

    def moment(self, value: date | time, kind: str) -> str:
        if isinstance(value, time):
            value = datetime.combine(_EPOCH, value)
        if isinstance(value, datetime):
            return f"({(value.replace(tzinfo=None) - _EPOCH) // _MICROSECOND}L)"
        return super().moment(value, kind)

    def operand_digits(self, op: str, operands: Sequence[tuple[int, int]], digits: int) -> Sequence[int]:
        (left, left_scale), (right, right_scale) = operands
        if (left_scale + right_scale if op == "multiply" else left_scale) <= _SAFE_SCALE or op == "remainder":
            return super().operand_digits(op, operands, digits)
        room = types.MAX_DIGITS - 1
        if op != "multiply":
            return [min(left, room), min(right, room)]
        spare = room - left_scale - right_scale
        left = min(left, max(room - right, left_scale + spare // 2))
        return [left, min(right, room - left)]

    def widen(self, number: str, type: DataType, digits: int) -> str:
        if type.kind == "integer" and digits <= INT64_DIGITS:
            return self.cast(number, "integer")
        if digits < max(type.scale, 1):
            raise Unsupported("Spark would round a result with so many decimal places.")
        return f"TRY_CAST({number} AS DECIMAL({min(digits, types.MAX_DIGITS)}, {type.scale}))"

    def from_float(self, number: str, target: DataType) -> str:
        exact = self.rescale(number, types.FLOAT, target)  # by way of its text, which has 17 digits
        whole = self.rescale(f"TRY_CAST({number} AS BIGINT)", types.INTEGER, target)
        return exact if target.scale else f"COALESCE({whole}, {exact})"

    def round_exact(self, op: str, number: str, type: DataType, places: int) -> str:
        """With its scale put back, since Spark can round the two sides of a comparison to give them one type."""
        return self.rescale(self.form(op, number, places) if op == "round" else f"{op.upper()}({number})", type, type)

    def screen(self, keys: str, parts: Mapping[str, DataType]) -> str | None:
        """An integer is a bit in a word of 64, so that serial numbers make few groups. Other keys are hashed."""
        if [type.kind for type in parts.values()] == ["integer"]:
            numbers = f"SELECT {self.cast(next(iter(parts)), 'integer')} AS n FROM {keys}"
            surplus, group = "COUNT(*) - BIT_COUNT(BIT_OR(SHIFTLEFT(1L, CAST(h.n & 63 AS INT))))", "SHIFTRIGHT(h.n, 6)"
        else:  # grouping before the shuffle would cost a third of the time, and join nothing
            hashes = f"SELECT XXHASH64({', '.join(parts)}) AS n FROM {keys}"
            numbers, surplus, group = f"SELECT /*+ REPARTITION(n) */ n FROM ({hashes}) AS x", "COUNT(*) - 1", "h.n"
        return f"SELECT SUM(w.n) FROM (\nSELECT {surplus} AS n\nFROM ({numbers}) AS h\nGROUP BY {group}\n) AS w"

    def output(self, value: str, type: DataType) -> str:
        return self.cast(value, "string") if type.kind == "date" else value

    def read(self, value: Any, type: DataType) -> Any:
        if value is None or type.kind not in ("datetime", "time"):
            return super().read(value, type)
        try:
            moment = _EPOCH + value * _MICROSECOND
        except OverflowError:
            return f"{value} microseconds from 1970"
        return moment.time() if type.kind == "time" else moment


def column_at(position: int) -> str:
    """What SQL calls a frame's column."""
    return f"f{position}"


def _is_comparable(native: Native) -> bool:
    """Whether Spark can tell such values apart, and by code point."""
    return native.type not in ("map", "variant") and not native.traits and all(map(_is_comparable, native.parts))


_STREAMING = (
    "A streaming DataFrame has no end, so it cannot be checked as a whole. Call rg.check or rg.split on each batch,"
    " from writeStream.foreachBatch."
)
_LOGGERS = ("SQLQueryContextLogger", "DataFrameQueryContextLogger")  # pyspark logs errors there, values and all
_ENDED = (
    r"\[(SPARK_JOB_CANCELLED|OPERATION_CANCELED|INVALID_HANDLE|NO_ACTIVE_SESSION)|Job \d+ cancelled|.* stopped Spark"
)


class _Unlogged(logging.Filter, threading.local):
    """Drops the records of a thread while it runs Rowgate's queries."""

    active = False

    def filter(self, record: logging.LogRecord) -> bool:
        return not self.active


_UNLOGGED = _Unlogged()


class SparkSession(Session):
    dialect = Spark()
    drivers = ("pyspark.sql.session", "pyspark.sql.connect.session")
    has_cursors = False
    url_names = None
    gives_rows = False

    def __init__(
        self, database: Any, options: Mapping[str, Any], cleanup: ExitStack, timeout: float | None, writes: bool = False
    ) -> None:
        super().__init__(database, options, cleanup, timeout, writes)
        self._cleanup = cleanup
        self._tag = f"rowgate-{uuid.uuid4().hex}"
        self._remote = is_spark_connect(database)
        self._running = self._interrupted = False

    def begin_reading(self, cleanup: ExitStack) -> None:
        if loggers := sys.modules.get("pyspark.logger"):  # from PySpark 4 on
            for name in _LOGGERS:
                loggers.PySparkLogger.getLogger(name).addFilter(_UNLOGGED)

    def describe(self, relation: Relation) -> Described:
        """Its columns are known by their positions, since Spark may not tell their names apart."""
        with self.working():
            frame = self._frame_of(relation)
            if frame.isStreaming:
                raise ContractError(_STREAMING)
            columns = [
                replace(_native(field.name, field.dataType), alias=column_at(at))
                for at, field in enumerate(frame.schema)
            ]
            return Described(self.view(frame.toDF(*(column.alias for column in columns))), columns)

    def _frame_of(self, relation: Relation) -> Any:
        if isinstance(relation, SparkFrame):
            return relation.frame
        source = self.source_of(relation)
        return relation.database.sql(self.verbatim(f"SELECT * FROM {source}", relation.database))

    def view(self, frame: Any) -> str:
        """A name for the frame until the run ends."""
        name, spark = f"rowgate_{uuid.uuid4().hex}", frame.sparkSession
        # Dropping a view uncaches every frame with the same plan, so this one's is like no other.
        frame = frame.where(f"'{name}' IS NOT NULL")
        if self._remote or spark._jsparkSession.equals(self.connection._jsparkSession):
            frame.createTempView(name)
            self._cleanup.callback(self._quietly, lambda: spark.catalog.dropTempView(name))
            return name
        frame.createGlobalTempView(name)  # as for a table that a foreachBatch function has from outside
        self._cleanup.callback(self._quietly, lambda: spark.catalog.dropGlobalTempView(name))
        return f"{self.dialect.identifier(spark.conf.get('spark.sql.globalTempDatabase'))}.{name}"

    def verbatim(self, sql: str, spark: Any = None) -> str:
        """SQL in which Spark finds no ${variable} but an empty one, which it replaces once."""
        settings = (spark or self.connection).conf
        if "${" in sql and settings.get("spark.sql.variable.substitute").strip().lower() == "true":
            return sql.replace("${", "$${rowgate.nothing}{")
        return sql

    def attempt(self, sql: str) -> Result:
        with self.working():
            return self.execute(sql)

    def execute(self, sql: str) -> Result:
        frame = self.connection.sql(self.verbatim(sql))
        rows = frame.collect()
        # pyspark gives an instant as the time in Python's own zone.
        zoned = [field.dataType.typeName() == "timestamp" for field in frame.schema]
        return Result(
            [(name,) for name in frame.columns], [tuple(map(_in_utc, row, zoned, strict=True)) for row in rows]
        )

    @contextmanager
    def working(self) -> Iterator[None]:
        """Jobs that start in the block stop with the run, and their errors become QueryFailed."""
        spark = self.connection
        with self._watched(), self.translating():
            (spark.addTag if self._remote else spark.sparkContext.addJobTag)(self._tag)
            self._running = _UNLOGGED.active = True
            try:
                self.seconds_left()
                yield
            except KeyboardInterrupt:
                self._quietly(self.interrupt)
                raise
            finally:
                self._running = _UNLOGGED.active = False
                self._quietly(lambda: (spark.removeTag if self._remote else spark.sparkContext.removeJobTag)(self._tag))

    def cancel(self) -> None:
        def insist() -> None:
            while self._running:  # a query is several jobs, and an interrupt between two of them is lost
                self._quietly(self.interrupt)
                sleep(0.1)

        super().cancel()
        threading.Thread(target=insist, daemon=True).start()

    def interrupt(self) -> None:
        self._interrupted = True
        spark = self.connection
        (spark.interruptTag if self._remote else spark.sparkContext.cancelJobsWithTag)(self._tag)

    def cause(self, error: Exception) -> Cause:
        kinds, message = {cls.__name__ for cls in type(error).__mro__}, self.message(error).strip()
        if self._interrupted:
            return "timeout"
        if "AnalysisException" in kinds:
            return "absent" if message.startswith("[TABLE_OR_VIEW_NOT_FOUND]") else "statement"
        lost = kinds & {"Py4JNetworkError", "ConnectionError", "AttributeError"}  # a stopped context has no JVM
        return "fatal" if lost or re.match(_ENDED, message) else "data"

    def message(self, error: Exception) -> str:
        in_java = getattr(error, "java_exception", None)
        return str(error if in_java is None else in_java.getMessage() or in_java.toString())


def _in_utc(value: Any, zoned: bool) -> Any:
    return value.astimezone(UTC) if zoned and isinstance(value, datetime) else value


def _native(name: str, type: Any) -> Native:
    kind = type.typeName()
    match kind:
        case "struct":
            return Native(name, kind, parts=tuple(_native(field.name, field.dataType) for field in type.fields))
        case "array":
            return Native(name, kind, parts=(_native("", type.elementType),))
        case "map":
            return Native(name, kind, parts=(_native("", type.keyType), _native("", type.valueType)))
    collated = frozenset({"collated"} if getattr(type, "collation", None) not in (None, "UTF8_BINARY") else ())
    kind = "interval day" if kind == "daytimeinterval" else kind
    return Native(name, kind, getattr(type, "precision", None), getattr(type, "scale", None), collated)


SESSION = SparkSession
