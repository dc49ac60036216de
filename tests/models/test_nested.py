"""Constraints inside arrays and objects mean the same in every source."""

import json
import random
from datetime import date

import polars as pl
import pytest
from helpers import checked, failures, statuses

import rowgate as rg
from rowgate.sources.grids import json_lines

LINE = {
    "sku": {"type": "string", "required": True, "pattern": "[A-Z][0-9]", "enum": ["A1", "B2", "c3", ""]},
    "count": {"type": "int8", "minimum": 1},
    "price": {"type": "decimal(4,2)", "maximum": 50},
    "weight": {"type": "number", "exclusive_minimum": 0},
    "gift": {"type": "boolean", "enum": [False]},
    "due": {"type": "date", "minimum": "2026-01-02"},
    "at": {"type": "datetime", "maximum": "2026-01-01T12:00:00"},
    "it's a/b": {"type": "array", "max_length": 2, "items": {"type": "integer", "required": True, "maximum": 5}},
}
CONTRACT = {
    "columns": {
        "id": "integer",
        "lines": {"type": "array", "min_length": 1, "items": {"type": "object", "required": True, "columns": LINE}},
        "buyer": {"type": "object", "columns": {"name": {"type": "string", "max_length": 2}, "absent": "integer"}},
    },
    "primary_key": "id",
}
WELL_TYPED = {
    "sku": ["A1", "A1", "B2", "c3", "D4", ""],
    "count": [1, 2, 3, 0, 300],
    "price": [1.25, 2.0, 50.5, 1.255, 100.0],
    "weight": [0.5, 1e-7, 3.0, 0.0],
    "gift": [False, False, True],
    "due": ["2026-01-02", "2026-03-01", "2026-01-01", "2026-02-30"],
    "at": ["2026-01-01T12:00:00", "2026-01-01 13:00:00+02:00", "2026-01-01T12:00:00.5Z", "noon"],
    "it's a/b": [[], [1, 5], [1, 2, 3], [6], [None]],
}
ILL_TYPED = ["2", " 2", "x", "true", 2, 2.0, 2.5, True, [], {}, {"a": 1}, "2.0"]


def records(seed, count, typed):
    rng = random.Random(seed)

    def cell(options):
        roll = rng.random()
        return (
            None
            if roll < 0.05
            else rng.choice(ILL_TYPED)
            if roll < 0.08 and not typed
            else rng.choice(options if roll < 0.3 else options[:2])
        )

    def line():
        return {key: cell(options) for key, options in WELL_TYPED.items() if typed or rng.random() > 0.05}

    return [
        {
            "id": id,
            "lines": cell([[cell([line()]) for _ in range(rng.randint(0, 2))]]),
            "buyer": cell([{"name": cell(["é", "ab", "abc"])}]),
        }
        for id in range(count)
    ]


def found(data, contract=CONTRACT):
    table = checked(data, contract)
    assert table.status == "failed", [check.message for check in table.checks if check.status == "error"]
    return {
        check.id: sorted((int(s.key["id"]), s.path) for s in check.samples) for check in table.checks if check.samples
    }


def as_json(database, rows):
    table = rg.table(database.url, name := database.new_name())
    rg.publish(
        [
            {key: json.dumps(cell) if key != "id" and cell is not None else cell for key, cell in row.items()}
            for row in rows
        ],
        {"columns": {"id": "integer"}},
        to=table,
    )
    kind = "jsonb" if database.name == "PostgreSQL" else "JSON"
    return rg.query(
        database.url, f"SELECT id, CAST(lines AS {kind}) AS lines, CAST(buyer AS {kind}) AS buyer FROM {name}"
    )


@pytest.mark.parametrize("seed", range(3))
def test_json_lines_parquet_and_databases_agree(seed, write, duckdb, postgresql):
    rows = records(seed, 400, typed=True)
    wanted, frame = found(rows), pl.DataFrame(rows, infer_schema_length=None)
    assert len(wanted) >= 18
    frame.write_parquet(write("a.parquet", ""))
    files = [write("a.jsonl", "\n".join(map(json.dumps, rows))), "a.parquet"]
    for data in (
        *files,
        frame,
        frame.to_pandas()[["id"]].assign(**{k: [row[k] for row in rows] for k in ("lines", "buyer")}),
        duckdb.load(frame),
        as_json(postgresql, rows),
    ):
        assert found(data) == wanted


@pytest.mark.parametrize("seed", range(3))
def test_values_of_the_wrong_type(seed, write, duckdb, postgresql, monkeypatch):
    monkeypatch.setattr(json_lines, "_BLOCK_BYTES", 30_000)
    rows = records(seed, 400, typed=False)
    rows = [row for row in rows if isinstance(row["lines"], list | None) and isinstance(row["buyer"], dict | None)]
    wanted = found(rows)
    for data in (write("a.jsonl", "\n".join(map(json.dumps, rows))), as_json(duckdb, rows), as_json(postgresql, rows)):
        assert found(data) == wanted


def test_bigquery_and_postgresqls_own_types(bigquery, postgresql):
    contract = {
        "columns": {"id": "integer", "lines": {"type": "array", "items": {"type": "object", "columns": LINE}}},
        "primary_key": "id",
    }
    line = "STRUCT('c3' AS sku, 0 AS count, NUMERIC '1.255' AS price, TRUE AS gift,"
    line += " DATE '2026-01-01' AS due, TIMESTAMP '2026-01-01 13:00:00' AS `at`, 0.0 AS weight)"
    bigquery.create("nested", f"SELECT 1 AS id, [{line}] AS lines")
    faults = [
        "sku.pattern",
        "count.minimum",
        "price.type",
        "weight.exclusive_minimum",
        "gift.enum",
        "due.minimum",
        "at.maximum",
    ]
    assert found(rg.table(bigquery.url, "mart.nested"), contract) == {
        f"lines[].{id}": [(1, f"lines[0].{id.split('.')[0]}")] for id in faults
    }
    grid = {"type": "array", "items": {"type": "array", "items": {"type": "integer", "minimum": 0}}}
    data = rg.query(postgresql.url, "SELECT 1 AS id, ARRAY[[1, 2], [3, -4]] AS grid, ARRAY['5'] AS texts")
    contract = {"columns": {"id": "integer", "grid": grid, "texts": grid["items"]}, "primary_key": "id"}
    assert found(data, contract) == {"grid[][].minimum": [(1, "grid[1][1]")], "texts[].type": [(1, "texts[0]")]}


def test_what_a_database_cannot_look_into_is_an_error(sqlite, duckdb):
    for database, items in ((sqlite, "integer"), (duckdb, {"type": "integer", "group_char": ","})):
        table = checked(
            database.load(pl.DataFrame({"a": [[1]]})), {"columns": {"a": {"type": "array", "items": items}}}
        )
        assert statuses(table) == {"a[].type": "error"}


def test_only_the_sensitive_part_is_masked():
    parts = {
        "pin": {"type": "integer", "sensitive": True},
        "day": {"type": "date", "format": "%d/%m/%Y", "maximum": "2026-01-01"},
    }
    table = checked(
        [{"a": {"pin": "12x4", "day": "02/01/2026"}}], {"columns": {"a": {"type": "object", "columns": parts}}}
    )
    assert [check.samples[0].message for check in table.checks if check.samples] == [
        "The value *** at a.pin is not a valid integer (expected a whole number).",
        'The value "02/01/2026" at a.day is out of range (expected no later than 2026-01-01).',
    ]


def test_parquet_gets_the_declared_types(write):
    parts = {"day": "date", "n": "number", "tags": {"type": "array", "items": "string"}}
    contract = {"columns": {"a": {"type": "object", "columns": parts}}}
    rg.publish(
        [{"a": {"day": "2026-01-02", "n": 1, "tags": [], "other": True}}, {"a": {"n": "2"}}], contract, to="t.parquet"
    )
    held = pl.read_parquet("t.parquet")["a"]
    assert held.to_list() == [
        {"day": date(2026, 1, 2), "n": 1.0, "tags": [], "other": True},
        {"day": None, "n": 2.0, "tags": None, "other": None},
    ]
    assert held.dtype == pl.Struct({"day": pl.Date, "n": pl.Float64, "tags": pl.List(pl.String), "other": pl.Boolean})


ODD_LINES = [
    '{"id": 1, "id": 2}',
    '{"id": 1 "s": "a"}',
    '{"id": 1,}',
    '{"id": 01}',
    '{"id": 1.0, "x": 1e2, "d": 1.10}',
    '{"s": "\\ud800", "id": "3"}',
    '{"id": 1, "s": "\\u00e9\\ud83d\\ude00\\n", "x": -0.0, "d": 0.00000001}',
    '{"id": 99999999999999999999, "x": 1e999, "d": 12345678901234567.5}',
    '{"id": 1, "s": 5, "x": "", "b": 1}',
    '{"id": 1, "s": "", "x": null, "b": null, "new": [{"a": 1}]}',
    '{"id": 1, "s": "a\tb"}',
    '{"ID": 4}',
    "[1]",
    "{}",
    "null",
]


@pytest.mark.parametrize("odd", ODD_LINES)
def test_a_long_file_reads_as_a_short_one_does(odd, write, monkeypatch):
    columns = {
        "id": "integer",
        "s": {"type": "string", "required": True},
        "x": "number",
        "d": "decimal(30,9)",
        "b": "boolean",
    }
    plain = '{"id": 7, "s": "a", "x": 0.30000000000000004, "d": 1.5, "b": true}\n'
    file = write("a.jsonl", plain * 300 + f"\r\n{odd}\n" + plain)
    streamed = rg.split(file, {"columns": columns}, run_id="r")
    monkeypatch.setattr(json_lines, "_SAMPLES", 10**6)
    whole = rg.split(file, {"columns": columns}, run_id="r")
    assert (streamed.valid.equals(whole.valid), streamed.rejected.equals(whole.rejected)) == (True, True)
    assert streamed.report == whole.report


def test_strays_among_whole_numbers():
    values = [1, -1, "x", None, "-2", 2.0, 2.5, True, -(10**20), 10**40]
    contract = {"columns": {"a": {"type": "array", "items": {"type": "integer", "minimum": 0, "required": True}}}}
    for given, low, mistyped in ((values[:8], [1, 4], [2, 6, 7]), (values, [1, 4, 8], [2, 6, 7, 9])):
        table = checked([{"a": [0, value]} for value in given], contract)
        assert failures(table) == {"a[].minimum": low, "a[].type": mistyped, "a[].required": [3]}
