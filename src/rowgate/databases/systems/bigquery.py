"""BigQuery, in its standard SQL. A datetime is a DATETIME, and a wide number a BIGNUMERIC.

It has no read-only transaction, so a table is read as it stood when the run began.
"""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from decimal import Decimal
from functools import cached_property
from typing import IO, Any, ClassVar

from rowgate.databases import patterns
from rowgate.databases.dialect import Dialect, Field, Native, decimal_type
from rowgate.databases.relations import Relation
from rowgate.databases.session import Cause, Described, Result, Session
from rowgate.databases.statements import one_select
from rowgate.databases.urls import DatabaseUrl
from rowgate.errors import ContractError, SourceError
from rowgate.expressions import types
from rowgate.expressions.regex import Regex
from rowgate.expressions.types import DataType
from rowgate.extras import library

_AS_STORED = {
    **dict.fromkeys(("int64", "integer"), "int64"),
    **dict.fromkeys(("float64", "float"), "float64"),
    **dict.fromkeys(("bool", "boolean"), "boolean"),
    **{name: name for name in ("date", "time", "datetime")},
}
_MICROS = {"YEAR": 31_557_600e6, "MONTH": 2_592_000e6, "DAY": 86_400e6, "HOUR": 3_600e6, "MINUTE": 60e6} | {
    "SECOND": 1e6,
    "MICROSECOND": 1,
}


class BigQuery(Dialect):
    name = sqlglot = "bigquery"
    title = "BigQuery"
    nan = "ieee"
    most_characters = 900_000
    bills_each_scan = True
    type_names: ClassVar = {
        **Dialect.type_names,
        "string": "STRING",
        "integer": "INT64",
        "float": "FLOAT64",
        "decimal": "BIGNUMERIC",
        "boolean": "BOOL",
        "datetime": "DATETIME",
        "duration": "INT64",
    }
    forms: ClassVar = {
        **Dialect.forms,
        "is_nan": "IS_NAN({0})",
        "overflowed": "(ABS({0}) >= BIGNUMERIC '{1}')",
        "narrow": "CAST({0} AS INT64)",
        "parse": "CAST({0} AS BIGNUMERIC)",
        "parse.float": "CAST({0} AS FLOAT64)",
        "parse.date": "CAST({0} AS DATE)",
        "add_days": "DATE_ADD({0}, INTERVAL {1} DAY)",
        "add_months": "DATETIME_ADD({0}, INTERVAL {1} MONTH)",
        "add_micros": "DATETIME_ADD({0}, INTERVAL {1} MICROSECOND)",
        "micros_between": "DATETIME_DIFF({0}, {1}, MICROSECOND)",
        "days_between": "DATE_DIFF({0}, {1}, DAY)",
        "date_part": "EXTRACT({1} FROM {0})",
        "date_part.isodow": "(MOD(EXTRACT(DAYOFWEEK FROM {0}) + 5, 7) + 1)",
        "date_part.doy": "EXTRACT(DAYOFYEAR FROM {0})",
        "date_trunc": "DATETIME_TRUNC({0}, {1})",
        "date_trunc.week": "DATETIME_TRUNC({0}, ISOWEEK)",
        "size.array": "ARRAY_LENGTH({0})",
        "size.json_array": "ARRAY_LENGTH(JSON_QUERY_ARRAY({0}))",
        "json.of": "TO_JSON({0})",
        "json.kind": "JSON_TYPE({0})",
        "json.text": "JSON_VALUE({0})",
        "json.field": "({0})[{1}]",
        "json.item": "{0}",
        "json.any_item": "EXISTS (SELECT 1 FROM UNNEST(JSON_QUERY_ARRAY({0})) AS {1} WHERE {2})",
        "json.exact": "CAST({0} AS BIGNUMERIC)",
        "json.datetime": "DATETIME(CAST({0} AS TIMESTAMP), 'UTC')",
        "any_value": "ANY_VALUE({0})",
        "count_if": "COUNTIF({0})",
        "sum.integer": "SUM(CAST({0} AS BIGNUMERIC))",
        "sum.decimal": "SUM(CAST({0} AS BIGNUMERIC))",
        # Floats cannot partition a window, and NaN joins nothing.
        "key.float": "(CASE WHEN {0} = 0 THEN '0' ELSE CAST({0} AS STRING) END)",
        "key.array": "NULLIF(TO_JSON_STRING({0}), 'null')",
        "key.object": "NULLIF(TO_JSON_STRING({0}), 'null')",
    }

    def field(self, raw: str, native: Native, declared: DataType | None) -> Field:
        json = f"TO_JSON_STRING({raw})"
        if "repeated" in native.traits:
            return Field(raw, raw, types.TYPES["array"], shown=json)
        if native.type in _AS_STORED:
            return Field(raw, raw, types.TYPES[_AS_STORED[native.type]], constant="{0}")
        match native.type:
            case "string":
                return Field(
                    raw, f"COLLATE({raw}, '')" if "collated" in native.traits else raw, types.STRING, constant="{0}"
                )
            case "timestamp":
                return Field(raw, f"DATETIME({raw}, 'UTC')", types.DATETIME, constant="TIMESTAMP({0}, 'UTC')")
            case "numeric" if native.precision is None:
                return Field(raw, raw, types.decimal(9))
            case "numeric" | "bignumeric":
                return Field(raw, raw, decimal_type(native.precision, native.scale or 0))
            case "interval":
                parts = (f"EXTRACT({unit} FROM {raw}) * {int(micros)}" for unit, micros in _MICROS.items())
                return Field(raw, f"({' + '.join(parts)})", types.DURATION)
            case "record" | "struct":
                return Field(raw, raw, types.TYPES["object"], shown=json)
            case "json" if declared and declared.kind in types.NESTED:
                value = f"(CASE WHEN JSON_TYPE({raw}) = '{declared.kind}' THEN {raw} END)"
                return Field(raw, value, declared, loose=True, shown=json)
        return Field(raw, f"(CASE WHEN {raw} IS NOT NULL THEN {json} END)", types.ANY)

    def matches(self, text: str, regex: Regex) -> str:
        return f"REGEXP_CONTAINS({text}, {self.string(patterns.spell(regex, patterns.RE2))})"

    def identifier(self, name: str) -> str:
        return _quoted(name, "`")

    def string(self, text: str) -> str:
        return _quoted(text, "'")

    def exact_number(self, number: Decimal, scale: int) -> str:
        if number == number.to_integral_value() and abs(number) < 2**63:
            return super().exact_number(Decimal(int(number)), scale)
        return f"BIGNUMERIC '{number:f}'"

    def from_float(self, number: str, target: DataType) -> str:
        return super().from_float(self.cast(number, "string"), target)

    def round_exact(self, op: str, number: str, type: DataType, places: int) -> str:
        return self.form(op, self.cast(number, "decimal"), places)  # these turn an INT64 into a float


def _quoted(text: str, mark: str) -> str:
    def escaped(character: str) -> str:
        if character in (mark, "\\"):
            return "\\" + character
        return character if character.isprintable() else f"\\U{ord(character):08x}"

    return mark + "".join(map(escaped, text)) + mark


_MOVING = "BigQuery keeps no snapshot of a view, a query or an external table, so each query read it anew."


class BigQuerySession(Session):
    dialect = BigQuery()
    drivers = ("google.cloud.bigquery",)
    has_cursors = False
    url_names = "project"
    known_options = ("location", "labels", "maximum_bytes_billed")

    def __init__(
        self, database: Any, options: Mapping[str, Any], cleanup: ExitStack, timeout: float | None, writes: bool
    ) -> None:
        self._api = library("google.cloud.bigquery", "bigquery")
        self._job: Any = None
        self._processed = self._billed = 0
        if isinstance(database, DatabaseUrl):
            options = {**dict(database.settings), **options}
        super().__init__(getattr(database, "_client", database), _typed(options), cleanup, timeout, writes)

    def connect(self, url: DatabaseUrl) -> Any:
        return self._api.Client(project=url.address or None)

    def begin_reading(self, cleanup: ExitStack) -> None:
        pass

    def statistics(self) -> dict[str, Any]:
        return {**super().statistics(), "bytes_processed": self._processed, "bytes_billed": self._billed}

    @cached_property
    def _default_dataset(self) -> str | None:
        if self.url and self.url.path:
            return f"{self.connection.project}.{self.url.path}"
        dataset = getattr(self.connection.default_query_job_config, "default_dataset", None)
        return str(dataset) if dataset else None

    @cached_property
    def _snapshot(self) -> str:
        """By the service's clock, since a time in its future is refused."""
        return f" FOR SYSTEM_TIME AS OF TIMESTAMP_MICROS({self.value('SELECT UNIX_MICROS(CURRENT_TIMESTAMP())')})"

    def table_id(self, name: Sequence[str]) -> str:
        written = ".".join(name)
        if "." in written:
            return written if written.count(".") > 1 else f"{self.connection.project}.{written}"
        if self._default_dataset is None:
            raise SourceError(f"Name the dataset too, like mart.{written}.")
        return f"{self._default_dataset}.{written}"

    def qualified(self, name: Sequence[str]) -> str:
        return self.dialect.identifier(self.table_id(name))

    def describe(self, relation: Relation) -> Described:
        if relation.name is None:
            sql = one_select(relation.sql or "", self.dialect)
            with self.translating():
                schema = self._start(sql, dry_run=True).schema
            return Described(f"(\n{sql}\n)", list(map(_native, schema)), notes=(_MOVING,))
        with self.translating():
            table = self.connection.get_table(self.table_id(relation.name), timeout=self.seconds_left())
        by_arrival = table.time_partitioning is not None and table.time_partitioning.field is None
        stored = table.table_type == "TABLE" and "*" not in table.table_id
        return Described(
            self.qualified(relation.name),
            list(map(_native, table.schema)),
            after_alias=self._snapshot if stored else "",
            hidden=[Native("_PARTITIONTIME", "timestamp"), Native("_PARTITIONDATE", "date")] if by_arrival else (),
            notes=() if stored or table.table_type == "SNAPSHOT" else (_MOVING,),
        )

    def attempt(self, sql: str) -> Result:
        return self.run(sql)

    def execute(self, sql: str) -> Result:
        job = self._job = self._start(sql)
        try:
            rows = job.result(timeout=self.seconds_left())
            result = Result([(column.name,) for column in rows.schema], [row.values() for row in rows])
        except BaseException:
            self._quietly(job.cancel)  # or it would run on, and be billed
            raise
        self._processed += job.total_bytes_processed or 0
        self._billed += job.total_bytes_billed or 0
        return result

    def load(self, file: IO[bytes], name: Sequence[str], columns: Sequence[str]) -> None:
        """Add JSON Lines to a table of text columns."""
        config = self._api.LoadJobConfig(source_format="NEWLINE_DELIMITED_JSON", write_disposition="WRITE_APPEND")
        config.schema = [self._api.SchemaField(column, "STRING") for column in columns]
        config.labels = {"tool": "rowgate", **self.options.get("labels", {})}
        place = {"location": self.options.get("location"), "job_config": config}
        self._job = self.connection.load_table_from_file(file, self.table_id(name), rewind=True, **place)
        self._job.result(timeout=self.seconds_left())

    def _start(self, sql: str, dry_run: bool = False) -> Any:
        inherited = self.connection.default_query_job_config
        config = self._api.QueryJobConfig(use_legacy_sql=False, dry_run=dry_run)
        config.labels = {**getattr(inherited, "labels", {}), "tool": "rowgate", **self.options.get("labels", {})}
        if self._default_dataset:
            config.default_dataset = self._default_dataset
        if (cap := self.options.get("maximum_bytes_billed")) is not None:
            config.maximum_bytes_billed = max(cap - self._billed, 1)  # 0 would mean no cap
        if (left := self.seconds_left()) is not None:
            config.job_timeout_ms = math.ceil(left * 1000)
        retries = {} if left is None else {"retry": self._api.DEFAULT_RETRY.with_deadline(left)}
        return self.connection.query(sql, config, location=self.options.get("location"), timeout=left, **retries)

    def interrupt(self) -> None:
        self._job.cancel()

    def cause(self, error: Exception) -> Cause:
        reasons = {detail.get("reason") for detail in getattr(error, "errors", ())}
        if isinstance(error, TimeoutError) or type(error).__name__ == "RetryError" or reasons & {"timeout", "stopped"}:
            return "timeout"
        if getattr(error, "code", None) == 404:
            return "absent"
        if "invalidQuery" not in reasons and "invalid" not in reasons:
            return "fatal"
        return "statement" if re.search(r"at \[\d+:\d+\]$", self.message(error)) else "data"

    def message(self, error: Exception) -> str:
        details = [detail.get("message") for detail in getattr(error, "errors", ())]
        return str(next(filter(None, details), None) or getattr(error, "message", error))


def _typed(options: Mapping[str, Any]) -> dict[str, Any]:
    typed = dict(options)
    try:
        if isinstance(labels := typed.get("labels"), str):
            typed["labels"] = dict(label.split(":") for label in labels.split(","))
        if typed.get("maximum_bytes_billed") is not None:
            typed["maximum_bytes_billed"] = int(typed["maximum_bytes_billed"])
    except ValueError:
        raise ContractError("Write labels like team:sales,job:daily, and maximum_bytes_billed as a number.") from None
    return typed


def _native(column: Any) -> Native:
    traits = {"repeated": column.mode == "REPEATED", "collated": column.to_api_repr().get("collation")}
    present = frozenset(trait for trait, held in traits.items() if held)
    return Native(column.name, column.field_type.lower(), column.precision, column.scale, present)


SESSION = BigQuerySession
