"""Types that only a database has, and foreign keys that cross between a database and a file."""

from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest
from helpers import checked, statuses

import rowgate as rg

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


def bad_values(database, type, values, column, before=(), source="table"):
    name = database.new_name()
    rows = ", ".join(f"({value})" for value in values)
    database.sql(*before, f"CREATE TABLE {name} (x {type})", f"INSERT INTO {name} VALUES {rows}")
    data = rg.table(database.url, name) if source == "table" else rg.query(database.url, f"SELECT * FROM {name}")
    table = checked(data, {"columns": {"x": column}})
    return {
        check.kind: sorted(str(sample.value) for sample in check.samples) or check.message
        for check in table.checks
        if check.status not in ("passed", "skipped")
    }


@pytest.fixture(scope="session")  # a worker may return to this module, and the types must be created only once
def own_types(postgresql):
    postgresql.sql("CREATE TYPE mood AS ENUM ('sad', 'glad')", "CREATE DOMAIN price AS numeric(6, 2)")
    postgresql.sql("CREATE DOMAIN code AS varchar(9)", "CREATE DOMAIN feeling AS mood")


@pytest.mark.parametrize(
    ("type", "values", "column", "expected"),
    [
        (
            "numeric",
            ["'NaN'", "1e-50", "-1e-50", "1e50"],
            {"type": "number", "minimum": 0},
            {"minimum": ["-0." + "0" * 49 + "1", "NaN"]},
        ),
        (
            "numeric",
            ["1.0", "1.00", "'Infinity'"],
            {"type": "number", "unique": True, "maximum": 5},
            {"unique": ["1.0", "1.00"], "maximum": ["Infinity"]},
        ),
        ("numeric(6, 2)", ["'NaN'", "1"], {"type": "decimal(6,2)", "minimum": 0}, {"minimum": ["NaN"]}),
        ("uuid", [f"'{UUID}'"], {"type": "string", "pattern": "b.*"}, {"pattern": [UUID]}),
        ("mood", ["'sad'", "'glad'"], {"type": "string", "enum": ["glad", "mad"]}, {"enum": ["sad"]}),
        ("feeling", ["'sad'", "'glad'"], {"type": "string", "max_length": 3}, {"max_length": ["glad"]}),
        ("char(4)", ["'ab'", "'abcd'"], {"type": "string", "enum": ["ab"]}, {"enum": ["abcd"]}),
        ("price", ["1.5", "0"], {"type": "decimal(6,2)", "minimum": 1}, {"minimum": ["0.00"]}),
        ("code", ["'a'", "'A'"], {"type": "string", "enum": ["a"], "unique": True}, {"enum": ["A"]}),
        (
            "json",
            ["'{}'", "'[1]'", "'{\"a\": 1}'"],
            {"type": "object", "min_length": 1},
            {"type": ["[1]"], "min_length": ["{}"]},
        ),
        ("json", ["'[1]'", "'[1]'", "NULL"], {"type": "any", "unique": True}, {"unique": ["[1]", "[1]"]}),
        ("date", ["'infinity'", "'2024-01-01'"], {"type": "date", "maximum": "2030-01-01"}, {"maximum": ["infinity"]}),
    ],
)
def test_postgresql(postgresql, own_types, type, values, column, expected):
    assert bad_values(postgresql, type, values, column) == expected


@pytest.mark.parametrize("source", ["table", "query"])
@pytest.mark.parametrize("system", ["mariadb", "mysql"])
@pytest.mark.parametrize(
    ("type", "values", "column", "expected"),
    [
        (
            "date NOT NULL",
            ["'0000-00-00'", "'2024-02-00'", "'2024-02-01'"],
            {"type": "date", "required": True},
            {"type": ["0000-00-00", "2024-02-00"]},
        ),
        (
            "datetime",
            ["'0000-00-00'", "NULL"],
            {"type": "datetime", "required": True},
            {"type": ["0000-00-00 00:00:00"], "required": ["None"]},
        ),
        ("tinyint(1)", ["0", "1", "2"], "boolean", {"type": ["2"]}),
        ("tinyint(1)", ["0", "2"], {"type": "integer", "maximum": 1}, {"maximum": ["2"]}),
        ("bigint unsigned", [2**64 - 1, 1], {"type": "integer", "maximum": 5}, {"maximum": [str(2**64 - 1)]}),
        ("decimal(6, 2)", ["1.5", "0"], {"type": "decimal(6,2)", "minimum": 1}, {"minimum": ["0.00"]}),
        ("enum('a', 'b')", ["'a'", "'b'"], {"type": "string", "enum": ["a", "B"]}, {"enum": ["b"]}),
        ("varchar(3) CHARACTER SET latin1", ["'é'", "'e'"], {"type": "string", "enum": ["é", "😀"]}, {"enum": ["e"]}),
    ],
)
def test_mysql(request, system, source, type, values, column, expected):
    database = request.getfixturevalue(system)
    assert bad_values(database, type, values, column, ["SET sql_mode = ''"], source) == expected


@pytest.mark.parametrize(
    ("values", "column", "expected"),
    [
        (["1", "'1'", "1.5", "-1"], {"type": "integer", "minimum": 0}, {"type": ["1", "1.5"], "minimum": ["-1"]}),
        (["'2024-02-30'", "20240101", "'2024-02-29'"], "date", {"type": ["2024-02-30", "20240101"]}),
        (["0", "2", "'true'"], "boolean", {"type": ["2", "true"]}),
        (["'a'", "7", "x'00'"], {"type": "string", "required": True}, {"type": ["7", r"b'\x00'"]}),
        (["CAST(x'e9' AS TEXT)", "'ab'"], {"type": "string", "enum": ["ab"]}, {"enum": ["\ufffd"]}),
    ],
)
def test_sqlite(sqlite, values, column, expected):
    assert bad_values(sqlite, "", values, column) == expected


@pytest.mark.parametrize(
    ("type", "values"),
    [
        ("integer", [1, 2, 3]),
        ("string", ["a", "b'", "A"]),
        ("date", [date(2024, 1, day) for day in (1, 2, 3)]),
        ("datetime", [datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (1, 2, 3)]),
        ("decimal(38,2)", [Decimal("0.10"), Decimal("0.20"), Decimal("0.30")]),
    ],
)
def test_foreign_keys_between_a_file_and_a_database(database, tmp_path, type, values):
    child, parent = pl.DataFrame({"x": [*values, None]}), pl.DataFrame({"x": [*values[:2], None]})
    contract = {"columns": {"x": type}, "foreign_keys": [{"columns": ["x"], "references": {"table": "known"}}]}
    child.write_parquet(tmp_path / "child.parquet")
    parent.drop_nulls().write_csv(tmp_path / "known.csv")
    pairs = (tmp_path / "child.parquet", database.load(parent)), (database.load(child), tmp_path / "known.csv")
    for data, known in pairs:
        table = checked(data, contract, refs={"known": known})
        assert (list(statuses(table).values()), table.bad_rows) == (["failed"], 1)


@pytest.mark.parametrize(("known", "orphans"), [(0, 200), (1, 199), (190, 10)])
def test_a_key_of_two_columns_in_a_frame(database, known, orphans):
    frame = pl.DataFrame({"a": range(200), "b": map(str, range(200))})
    parent = pl.concat([frame.head(known), frame.tail(10).with_columns(pl.col("b").reverse())]).head(known * 2)
    keys = [{"columns": ["a", "b"], "references": {"table": "known"}}]
    contract = {"columns": {"a": "integer", "b": "string"}, "foreign_keys": keys}
    assert checked(database.load(frame), contract, refs={"known": parent}, samples=1).bad_rows == orphans
