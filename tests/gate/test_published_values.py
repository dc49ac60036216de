"""Each published number and time equals the input's, or the run is refused."""

import json
import random
import struct
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from pydantic import BaseModel

import rowgate as rg

UNSAFE_INTEGER = 2**53 + 1
NUMBER = {"columns": {"v": "number"}}
typed_destinations = pytest.mark.parametrize(
    "to", ["out.parquet", "out.delta", "sqlite:///out.sqlite", "duckdb:///out.duckdb"]
)


@pytest.fixture(autouse=True)
def use_empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_csv(*cells):
    pl.DataFrame({"v": cells}).write_csv("in.csv")
    return "in.csv"


def write_json_lines(*literals):
    Path("in.jsonl").write_text("".join(f'{{"v":{literal}}}\n' for literal in literals))
    return "in.jsonl"


def write_parquet_directory(*columns):
    Path("in").mkdir()
    for index, values in enumerate(columns):
        pl.DataFrame({"v": values}).write_parquet(f"in/{index}.parquet")
    return "in"


def read_json_values(path):
    return [json.loads(line, parse_float=Decimal)["v"] for line in Path(path).read_text().splitlines()]


ROUNDED_CELLS = [
    ("number", "1", str(UNSAFE_INTEGER)),
    ("number", "1", f"-{UNSAFE_INTEGER}.0"),
    ("number", "1", "9.007199254740993e15"),
    ("number", "1", "1234567890123456.78"),
    ("number", "1", "0.12345678901234567890123"),
    ("float32", "1", "16777217"),
    ({"type": "number", "decimal_char": ",", "group_char": "."}, "1", "9.007.199.254.740.993,0"),
    ({"type": "number", "bare_number": False}, "1", f"{UNSAFE_INTEGER} EUR"),
    ("datetime", "2026-01-01T00:00:00", "2026-01-01T00:00:00.1234560001"),
    ({"type": "datetime", "format": "any"}, "1 Jan 2026", "1 Jan 2026 1:02:03,1234567"),
    ({"type": "datetime", "format": "%Y %S:%f"}, "9999 01:5", "2026 01:1234567"),
    ({"type": "list", "items": "number"}, "1,2", f"1,{UNSAFE_INTEGER}"),
    ("geopoint", "1, 2", "1.12345678901234567890123, 2"),
]


@typed_destinations
@pytest.mark.parametrize(("column", "exact_cell", "rounded_cell"), ROUNDED_CELLS)
def test_publish_of_rounded_cell_to_typed_destination_names_column_and_line(to, column, exact_cell, rounded_cell):
    with pytest.raises(rg.DestinationError, match='"v" in line 3'):
        rg.publish(write_csv(exact_cell, rounded_cell), {"name": "t", "columns": {"v": column}}, to=to)


@pytest.mark.parametrize("to", ["out.parquet", "out.jsonl", "duckdb:///out.duckdb"])
@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("duration", "PT0.0000019S"),
        ("time", "01:02:03.0000000001"),
        ({"type": "time", "format": "any"}, "1:02:03.1234567"),
        ({"type": "list", "items": "duration"}, "PT1S,PT0.0000019S"),
    ],
)
def test_publish_of_rounded_seconds_names_column_and_line(to, column, cell):
    with pytest.raises(rg.DestinationError, match='"v" in line 2'):
        rg.publish(write_csv(cell), {"name": "t", "columns": {"v": column}}, to=to)


@pytest.mark.parametrize(("column", "exact_cell", "rounded_cell"), ROUNDED_CELLS)
def test_publish_of_rounded_cell_to_csv_keeps_its_text(column, exact_cell, rounded_cell):
    rg.publish(write_csv(exact_cell, rounded_cell), {"columns": {"v": column}}, to="out.csv")
    assert pl.read_csv("out.csv", infer_schema=False)["v"].to_list() == [exact_cell, rounded_cell]


LONG_NUMBER_SOURCES = {
    "csv": lambda number: write_csv("1", str(number)),
    "records": lambda number: [{"v": 1}, {"v": number}],
    "short jsonl": lambda number: write_json_lines(1, number),
    "streamed jsonl": lambda number: write_json_lines(*[1.5] * 400, number),
}
long_number_sources = pytest.mark.parametrize("build_source", LONG_NUMBER_SOURCES.values(), ids=LONG_NUMBER_SOURCES)
long_numbers = pytest.mark.parametrize("number", [UNSAFE_INTEGER, Decimal("123456789012.345678901")])


@long_number_sources
@long_numbers
def test_publish_of_long_number_to_json_lines_keeps_its_digits(build_source, number):
    rg.publish(build_source(number), NUMBER, to="out.jsonl")
    assert read_json_values("out.jsonl")[-1] == number


@long_number_sources
@long_numbers
def test_publish_of_long_number_to_parquet_is_refused(build_source, number):
    with pytest.raises(rg.DestinationError, match="more digits than a float"):
        rg.publish(build_source(number), NUMBER, to="out.parquet")


def test_publish_of_long_number_record_to_csv_with_decimal_comma_keeps_its_digits():
    rg.publish([{"v": Decimal("123456789012.345678901")}], NUMBER | {"decimal_char": ","}, to="out.csv")
    assert Path("out.csv").read_text() == 'v\n"123456789012,345678901"\n'


def test_publish_of_long_number_in_other_spelling_to_json_lines_is_refused():
    with pytest.raises(rg.DestinationError, match='"v" in line 2'):
        rg.publish(write_csv(f"{UNSAFE_INTEGER},0"), NUMBER | {"decimal_char": ","}, to="out.jsonl")


@pytest.mark.parametrize("format_float", [repr, "{:.17g}".format, "{:.18e}".format, "{:.40e}".format])
def test_publish_of_printed_floats_keeps_each_float(format_float):
    generator = random.Random(1)
    any_bits = struct.unpack("500d", generator.randbytes(4000))
    floats = [0.1, 1e23, 2.0**53, *(generator.random() for _ in range(500)), *(x for x in any_bits if x == x)]
    rg.publish(write_csv(*map(format_float, floats)), NUMBER, to="out.parquet")
    assert pl.read_parquet("out.parquet")["v"].to_list() == floats


@pytest.mark.parametrize("column", ["integer", "number"])
def test_publish_of_large_float_record_keeps_its_value(column):
    rg.publish([{"v": 2.0**62}], {"columns": {"v": column}}, to="out.parquet")
    assert pl.read_parquet("out.parquet")["v"].to_list() == [2**62]


def test_publish_of_decimal_list_from_json_keeps_its_digits():
    column = {"type": "list", "items": "decimal(30,2)"}
    rg.publish(write_json_lines("[12345678901234567.89]"), {"columns": {"v": column}}, to="out.parquet")
    assert pl.read_parquet("out.parquet")["v"].to_list() == [[Decimal("12345678901234567.89")]]


def test_publish_with_rounded_value_only_in_rejected_row_writes_the_other_rows():
    contract = {"columns": {"v": {"type": "number", "maximum": 10}}}
    rg.publish(write_csv("1", "2", str(UNSAFE_INTEGER)), contract, to="out.parquet", quarantine=True)
    assert pl.read_parquet("out.parquet")["v"].to_list() == [1, 2]
    assert pl.read_parquet("out_quarantine.parquet")["v"].to_list() == [str(UNSAFE_INTEGER)]


@pytest.mark.parametrize("value", [0.1, Decimal("0.100000000")])
def test_append_of_short_fraction_to_float32_column_writes_the_float_that_prints_as_it(value):
    pl.DataFrame({"v": pl.Series([1], dtype=pl.Float32)}).write_parquet("out.parquet")
    rg.publish(pl.DataFrame({"v": [value]}), NUMBER, to="out.parquet", mode="append")
    assert pl.read_parquet("out.parquet")["v"].cast(pl.String).to_list() == ["1.0", "0.1"]


def test_check_of_long_number_passes():
    assert rg.check(write_csv(str(UNSAFE_INTEGER)), NUMBER).ok


MIXED_TYPE_SOURCES = {
    "integer file": lambda: write_parquet_directory([0.5], [1, UNSAFE_INTEGER]),
    "integer files in one scan": lambda: write_parquet_directory([0.5], [1], [1, UNSAFE_INTEGER]),
    "decimal file": lambda: write_parquet_directory([0.5], [Decimal("0.1"), Decimal("12345678901234567.89")]),
    "pandas objects": lambda: pd.DataFrame({"v": pd.Series([0.5, UNSAFE_INTEGER], dtype=object)}),
    "pandas decimals": lambda: pd.DataFrame({"v": [Decimal("Infinity"), Decimal(UNSAFE_INTEGER)]}),
}


@pytest.mark.parametrize("to", ["out.parquet", "out.csv", "out.jsonl", "out.delta", "sqlite:///out.sqlite"])
@pytest.mark.parametrize("build_source", MIXED_TYPE_SOURCES.values(), ids=MIXED_TYPE_SOURCES)
def test_publish_of_mixed_number_types_that_round_names_column_and_row(build_source, to):
    with pytest.raises(rg.SourceError, match='"v" in row 1'):
        rg.publish(build_source(), NUMBER | {"name": "t"}, to=to)


def test_publish_of_mixed_number_types_through_model_is_refused():
    class Reading(BaseModel):
        v: Decimal

    with pytest.raises(rg.SourceError, match='"v" in row 0'):
        rg.publish(write_parquet_directory([0.5], [UNSAFE_INTEGER]), Reading, to="out.parquet")


def test_publish_of_mixed_number_types_that_fit_keeps_the_values():
    rg.publish(write_parquet_directory([0.5], [2**53], [Decimal("0.1")]), NUMBER, to="out.parquet")
    assert pl.read_parquet("out.parquet")["v"].to_list() == [0.5, 2**53, 0.1]


@pytest.mark.parametrize(("nanoseconds", "expected"), [(1900, "PT0.000001900S"), (-1900, "-PT0.000001900S")])
def test_publish_of_nanosecond_timedelta_record_to_csv_keeps_its_digits(nanoseconds, expected):
    rg.publish([{"v": pd.Timedelta(nanoseconds, "ns")}], {"columns": {"v": "duration"}}, to="out.csv")
    assert Path("out.csv").read_text() == f"v\n{expected}\n"


def test_publish_of_nanosecond_timestamp_among_pandas_objects_is_refused():
    moments = [pd.Timestamp("9999-01-01"), pd.Timestamp("2026-01-01 00:00:00.000000001")]
    frame = pd.DataFrame({"v": pd.Series(moments, dtype=object)})
    # Polars 1 converts the column to microseconds. Polars 2 cannot convert it, which fails `column_type`.
    expected_error = rg.SourceError if pl.__version__.startswith("1.") else rg.DataFailed
    with pytest.raises(expected_error, match='"v"'):
        rg.publish(frame, {"columns": {"v": "datetime"}}, to="out.parquet")


@pytest.mark.parametrize("to", ["out.parquet", "out.delta"])
@pytest.mark.parametrize(
    ("part", "exact", "rounded"),
    [
        ("number", "1.5", str(UNSAFE_INTEGER)),
        ("number", "1.5", "123456789012.345678901"),
        ("float32", "0.1", "16777217"),
        ("datetime", '"2026-01-01T00:00:00"', '"2026-01-01T00:00:00.0000001"'),
    ],
)
def test_publish_of_rounded_nested_part_names_column_and_line(to, part, exact, rounded):
    column = {"type": "array", "items": {"type": "object", "columns": {"x": part}}}
    source = write_json_lines(f'[{{"x":{exact}}}]', "null", "[]", f'[null,{{"x":{rounded}}}]', "[]")
    with pytest.raises(rg.DestinationError, match='"v" in line 4'):
        rg.publish(source, {"columns": {"v": column}}, to=to)


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (pl.Series([1]).cast(pl.Datetime("ns")), "1970-01-01T00:00:00.000000001"),
        (pl.Series([1]).cast(pl.Time), "00:00:00.000000001"),
        (pl.Series([1]).cast(pl.Duration("ns")), "PT0H0M0.000000001S"),
        (pl.Series([timedelta(days=1)]), "PT24H0M0S"),
        (pl.Series([b"\xff"]), "/w=="),
        (pl.Series([datetime(2026, 1, 1)]), "2026-01-01 00:00:00"),
    ],
)
def test_publish_of_typed_nested_part_to_json_lines_keeps_its_value(items, expected):
    frame = items.to_frame("x").select(v=pl.struct("x").implode())
    rg.publish(frame, {"columns": {"v": "array"}}, to="out.jsonl")
    assert read_json_values("out.jsonl") == [[{"x": expected}]]


@pytest.mark.parametrize(
    ("name", "content", "check_id"),
    [
        ("in.jsonl", '{"v":[{"a":1}]}\n{"v":[{"a":1,"a":2}]}\n', "malformed"),
        ("in.json", '[{"v":[{"a":1}]},{"v":[{"a":1,"a":2}]}]', "malformed"),
        ("in.csv", 'v\n"[{""a"":1}]"\n"[{""a"":1,""a"":2}]"\n', "v.type"),
    ],
)
def test_check_of_duplicate_key_in_nested_object_fails_its_row(write, name, content, check_id):
    table = rg.check(write(name, content), {"columns": {"v": "array"}}).tables[0]
    assert [sample.row for sample in table.check(check_id).samples] == [3]


def test_publish_of_whitespace_only_row_to_csv_is_refused():
    frame = pl.DataFrame({"a": ["x", " "], "b": ["y", "\t"]})
    with pytest.raises(rg.DestinationError, match=r"row 1.*blank line"):
        rg.publish(frame, {"columns": {"a": "string", "b": "string"}}, to="out.csv")
