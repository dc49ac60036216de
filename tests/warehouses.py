"""Puts a Polars frame into each kind of database, in the types that its users would pick."""

import itertools
import math
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from urllib.parse import urlsplit

import duckdb
import polars as pl
import psycopg
import pymysql

import rowgate as rg

_NUMBERS = itertools.count()


class Unstorable(Exception):
    """The database has no type for one of the frame's values."""


class Warehouse:
    quote_mark, placeholder, types = '"', "%s", {}

    def __init__(self, url):
        self.url = url

    @staticmethod
    def new_name():
        return f"t{next(_NUMBERS)}"

    def quoted(self, name):
        return self.quote_mark + name.replace(self.quote_mark, self.quote_mark * 2) + self.quote_mark

    def sql(self, *statements):
        """The rows of the last statement."""
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else None

    def load(self, frame, name=None):
        name = name or self.new_name()
        columns = ", ".join(f"{self.quoted(column.name)} {self.type_of(column)}" for column in frame)
        rows = [tuple(map(self.stored, row)) for row in frame.iter_rows()]
        self.sql(f"DROP TABLE IF EXISTS {self.quoted(name)}", f"CREATE TABLE {self.quoted(name)} ({columns})")
        target = self.quoted(name).replace("%", "%%") if self.placeholder == "%s" else self.quoted(name)
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute("BEGIN")
            if rows:
                cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join([self.placeholder] * frame.width)})", rows)
            cursor.execute("COMMIT")
        return rg.table(self.url, (name,))

    def type_of(self, column):
        dtype = column.dtype
        if dtype == pl.Datetime("ns") and (column.dt.nanosecond() % 1000 != 0).any():
            raise Unstorable("nanoseconds")
        if isinstance(dtype, pl.Decimal):
            return f"DECIMAL({dtype.precision}, {dtype.scale})"
        name = "Zoned" if getattr(dtype, "time_zone", None) else type(dtype).__name__
        if name not in self.types:
            raise Unstorable(name)
        return self.types[name]

    def stored(self, value):
        return value


class PostgreSQL(Warehouse):
    name = "PostgreSQL"
    types = {
        **dict.fromkeys(("Int8", "UInt8", "Int16"), "smallint"),
        "Int32": "integer",
        "Int64": "bigint",
        "Float32": "real",
        "Float64": "float8",
        "String": "text",
        "Boolean": "boolean",
        "Date": "date",
        "Time": "time",
        "Datetime": "timestamp",
        "Zoned": "timestamptz",
        "Duration": "interval",
        "List": "bigint[]",
    }

    def connect(self):
        return psycopg.connect(self.url, autocommit=True)


class MySQL(Warehouse):
    name, quote_mark = "MySQL", "`"
    types = {
        "Int8": "tinyint",
        "UInt8": "tinyint unsigned",
        "Int16": "smallint",
        "Int32": "int",
        "Int64": "bigint",
        "UInt64": "bigint unsigned",
        "Float32": "float",
        "Float64": "double",
        "String": "text",
        "Boolean": "bool",
        "Date": "date",
        "Time": "time(6)",
        "Datetime": "datetime(6)",
        "Zoned": "timestamp(6) null",
        "Duration": "time(6)",
        "List": "json",
    }

    def connect(self, **options):
        url = urlsplit(self.url)
        login = {"host": url.hostname, "port": url.port, "user": url.username, "password": url.password}
        options = {"autocommit": True, "init_command": "SET time_zone = '+00:00'", **options}
        return pymysql.connect(**login, database=url.path[1:], **options)

    def stored(self, value):
        if isinstance(value, float) and not math.isfinite(value):
            raise Unstorable("NaN")
        if isinstance(value, list):
            return str(value)
        return value.astimezone(UTC) if getattr(value, "tzinfo", None) else value


class MariaDB(MySQL):
    name = "MariaDB"


class SQLite(Warehouse):
    name, placeholder = "SQLite", "?"
    types = {
        **dict.fromkeys(("Int8", "UInt8", "Int16", "Int32", "Int64"), "INTEGER"),
        **dict.fromkeys(("Float32", "Float64"), "REAL"),
        **dict.fromkeys(("Datetime", "Zoned"), "DATETIME"),
        **dict.fromkeys(("Duration", "List"), "TEXT"),
        "String": "TEXT COLLATE NOCASE",
        "Boolean": "BOOLEAN",
        "Date": "DATE",
        "Time": "TIME",
    }

    def connect(self):
        return sqlite3.connect(self.url.removeprefix("sqlite:///"), isolation_level=None)

    def load(self, frame, name=None):
        return super().load(frame.with_columns(pl.col(pl.Datetime("ns")).cast(pl.String)), name)

    def type_of(self, column):
        wide = isinstance(column.dtype, pl.Decimal) and (column.abs().max() or 0) > 10**12
        return "TEXT" if wide else super().type_of(column)

    def stored(self, value):
        if isinstance(value, float) and math.isnan(value):
            raise Unstorable("NaN")
        if isinstance(value, timedelta):
            return f"{'-' * (value < timedelta())}PT{abs(value.total_seconds())}S"
        return str(value) if isinstance(value, date | time | Decimal | list) else value


class DuckDB(Warehouse):
    name = "DuckDB"

    def connect(self):
        return duckdb.connect(self.url.removeprefix("duckdb:///"))

    def load(self, frame, name=None):
        name = name or self.new_name()
        with self.connect() as connection:
            connection.register("frame", frame.to_arrow())
            connection.execute(f"CREATE OR REPLACE TABLE {self.quoted(name)} AS FROM frame")
        return rg.table(self.url, (name,))


class BigQuery(Warehouse):
    """`url` is a client."""

    name = "BigQuery"
    types = {
        **dict.fromkeys(("Int8", "UInt8", "Int16", "Int32", "Int64"), "INT64"),
        "Float64": "FLOAT64",
        "String": "STRING",
        "Boolean": "BOOL",
        "Date": "DATE",
        "Time": "TIME",
        "Datetime": "DATETIME",
        "Zoned": "TIMESTAMP",
        "Duration": "INTERVAL",
        "List": "ARRAY<INT64>",
    }

    def quoted(self, name):
        return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"

    def sql(self, *statements):
        return [[row.values() for row in self.url.query(statement).result()] for statement in statements][-1]

    def load(self, frame, name=None):
        name = name or self.new_name()
        types = [self.type_of(column) for column in frame]
        fields = ", ".join(f"{self.quoted(column)} {type}" for column, type in zip(frame.columns, types, strict=True))
        rows = (", ".join(map(self.constant, row, types, strict=True)) for row in frame.iter_rows())
        structs = ", ".join(f"STRUCT<{fields}>({row})" for row in rows)
        self.create(name, f"SELECT r.* FROM UNNEST(ARRAY<STRUCT<{fields}>>[{structs}]) AS r")
        return rg.table(self.url, ("mart", name))

    def create(self, name, sql):
        self.url.create(name, sql)

    def type_of(self, column):
        if isinstance(column.dtype, pl.Decimal):
            return "NUMERIC" if column.dtype.scale <= 9 and (column.abs().max() or 0) < 10**29 else "BIGNUMERIC"
        return super().type_of(column)

    @staticmethod
    def constant(value, type):
        if value is None or isinstance(value, list):
            return "NULL" if value is None else str(value)
        if isinstance(value, timedelta):
            return f"INTERVAL {int(value.total_seconds())} SECOND"
        text = value.isoformat(" ") if isinstance(value, datetime) else str(value)
        escaped = "".join(
            letter if letter.isalnum() or letter in " .:+-" else f"\\U{ord(letter):08x}" for letter in text
        )
        return f"CAST('{escaped}' AS {type})"


class Spark(Warehouse):
    """`url` is a SparkSession. Its frames read Parquet, since Spark works out a local table's cells without a job."""

    name, quote_mark = "Spark", "`"
    types = {
        **dict.fromkeys(("Int8", "UInt8", "Int16", "Int32", "Int64", "Float32", "Float64", "String", "Boolean"), "{}"),
        **dict.fromkeys(("Date", "Datetime", "Zoned", "List", "Struct", "Null"), "{}"),
        "Time": "TIME '00:00:00' + {} * INTERVAL '0.000001' SECOND",
        "Duration": "{} * INTERVAL '0 00:00:00.000001' DAY TO SECOND",
    }

    def __init__(self, url, folder=None):
        self.url, self.folder = url, folder

    def type_of(self, column):
        return "{}" if isinstance(column.dtype, pl.Decimal) else super().type_of(column)

    def load(self, frame, name=None):
        cells = [self.type_of(column).format(f"c{at}") for at, column in enumerate(frame)]
        stored = frame.with_columns(
            pl.col(pl.Time).cast(pl.Int64) // 1000,
            pl.col(pl.Duration).dt.total_microseconds(),
            pl.col(pl.Datetime("ns")).dt.cast_time_unit("us"),
        )
        stored.columns = [f"c{at}" for at in range(frame.width)]
        stored.write_parquet(path := self.folder / f"{name or self.new_name()}.parquet")
        return self.url.read.parquet(str(path)).selectExpr(*cells).toDF(*frame.columns)
