import gzip
import sys
import uuid
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import checked, failures, statuses

import rowgate as rg


def one_column(declared, **constraints):
    return {"columns": {"a": {"type": declared, **constraints}}}


@pytest.mark.parametrize(
    ("declared", "values", "fits"),
    [
        ("integer", pl.Series([1], dtype=pl.UInt8), True),
        ("integer", pl.Series([1], dtype=pl.Int128), True),
        ("integer", [1.0], False),
        ("integer", ["1"], False),
        ("integer", [True], False),
        ("int32", pl.Series([1], dtype=pl.Int32), True),
        ("int32", [1], False),
        ("number", [1], True),
        ("number", [Decimal("1.5")], True),
        ("float64", pl.Series([1], dtype=pl.Float32), False),
        ("decimal(5,2)", [1.5], False),
        ("string", pl.Series(["x"], dtype=pl.Categorical), True),
        ("string", [b"x"], False),
        ("date", [datetime(2024, 1, 1)], False),
        ("datetime", [date(2024, 1, 1)], False),
        ("array", [[1]], True),
        ("object", [{"b": 1}], True),
        ("any", [b"x"], True),
        ("date", [None], True),
        ("date", pl.Series([None], dtype=pl.String), False),
    ],
)
def test_nothing_is_cast(declared, values, fits):
    table = checked(pl.DataFrame({"a": values}), one_column(declared, unique=True))
    assert statuses(table) == ({} if fits else {"a.column_type": "failed", "a.unique": "skipped"})


def test_a_number_column_keeps_its_exactness():
    frame = pl.DataFrame({"a": [2**53 + 1, 2**53], "d": [Decimal("0.1"), Decimal("0.1")]})
    columns = {"a": {"type": "number", "maximum": 2**53, "unique": True}, "d": "number"}
    assert failures(checked(frame, {"columns": columns, "rules": {"r": "d + 0.2 = 0.3"}})) == {"a.maximum": [0]}


def test_categories_and_untyped_nulls_meet_constraints():
    frame = pl.DataFrame({"a": pl.Series(["b", "a"], dtype=pl.Enum(["b", "a"])), "n": None})
    columns = {
        "a": {"type": "string", "enum": ["a", "z"]},
        "n": {"type": "decimal(5,2)", "required": True, "minimum": 1},
    }
    assert failures(checked(frame, {"columns": columns, "rules": {"r": "a < 'b'"}})) == {
        "a.enum": [0],
        "r": [0],
        "n.required": [0, 1],
    }


def test_nested_values():
    frame = pl.DataFrame({"a": [[1, 2], [], [1, 2], None], "o": [{"n": 1}, {"n": None}, {"n": 9}, None]})
    columns = {
        "a": {"type": "array", "min_length": 1, "unique": True, "enum": [[1, 2]]},
        "o": {"type": "object", "json_schema": {"required": ["n"], "properties": {"n": {"maximum": 5}}}},
    }
    expected = {"a.min_length": [1], "a.enum": [1], "a.unique": [0, 2], "o.json_schema": [1, 2]}
    assert failures(checked(frame, {"columns": columns})) == expected
    records = frame.to_dicts()
    records[1]["o"] = {}
    assert failures(checked(records, {"columns": columns})) == expected


def test_frame_columns_match_exactly():
    table = checked(pl.DataFrame({"A": [1]}), one_column("integer"))
    assert table.check("a.missing_column").message == 'Column "a" is missing. Did you mean "A"?'


@pytest.mark.parametrize("data", [pd.DataFrame([[1, 2]], columns=["a", "a"]), pa.table([[1], [2]], names=["a", "a"])])
def test_a_column_name_that_appears_twice(data):
    assert statuses(checked(data, one_column("integer"))) == {"a.duplicate_column": "failed"}


@pytest.mark.parametrize("data", [pl.DataFrame({"a": []}), pl.LazyFrame({"a": []}), pd.DataFrame({"a": []}), []])
def test_a_table_without_rows(data):
    contract = one_column("integer", unique=True) | {"rules": {"g": {"expect": "SUM(a) > 0", "group_by": "a"}}}
    assert statuses(checked(data, contract)) == {"empty": "failed"}


def test_arrow_batches_and_streams():
    batch = pa.record_batch({"a": [1, 0]})
    for data in (batch, pa.RecordBatchReader.from_batches(batch.schema, [batch])):
        assert failures(checked(data, one_column("integer", minimum=1))) == {"a.minimum": [1]}


@pytest.mark.parametrize("data", [5, b"a\n1", {"a": [1]}, [1, 2], pl.Series([1]), np.zeros((2, 2))], ids=range(6))
def test_what_is_no_table_is_refused(data):
    with pytest.raises(rg.SourceError, match="cannot check"):
        rg.check(data, one_column("integer"))


@pytest.mark.parametrize("with_pyarrow", [True, False])
@pytest.mark.parametrize(
    ("declared", "values", "fits"),
    [
        ("integer", [1, np.nan], True),
        ("integer", [1.5, np.nan], False),
        ("integer", [np.inf, np.nan], False),
        ("integer", pd.array([1, None], dtype="Int16"), True),
        ("int16", pd.array([1, None], dtype="Int16"), True),
        ("integer", pd.Series([1, None], dtype=object), True),
        ("integer", pd.Series([1, "2", None], dtype=object), False),
        ("integer", pd.Series([1, True, None], dtype=object), False),
        ("number", pd.Series([1, 2.5, None], dtype=object), True),
        ("decimal(5,3)", [Decimal("1.5"), Decimal("1.125"), None], True),
        ("string", ["x", np.nan], True),
        ("string", pd.Series(["x", 1, None], dtype=object), False),
        ("string", pd.Categorical(["x", None]), True),
        ("string", [np.nan], True),
        ("boolean", [True, None], True),
        ("date", [date(2024, 1, 1), None], True),
        ("date", pd.to_datetime(["2024-01-01", None]), True),
        ("date", pd.to_datetime(["2024-01-01 10:00", None]), False),
        ("date", pd.Series([date(2024, 1, 1), datetime(2024, 1, 1, 5), None], dtype=object), False),
        ("datetime", pd.to_datetime(["2024-01-01 10:00+02:00", None]), True),
        ("duration", pd.to_timedelta(["1h", None]), True),
        ("array", [np.array([1]), None], True),
        ("array", [[1, "a"], None], True),
        ("object", [{"x": 1}, {"x": "a"}, None], True),
        ("string", [uuid.UUID(int=1), None], True),
        ("integer", pd.arrays.SparseArray([1, 0, np.nan]), True),
        ("datetime", pd.to_datetime(["2024-01-01 10:00+05:30", None]), True),
        ("number", [Decimal(1) / 3, Decimal(10**15), Decimal("Infinity"), None], True),
        ("decimal(20,2)", [Decimal(1) / 3, Decimal(10**15), None], False),
        ("any", pd.Series([1, "2", None], dtype=object), True),
    ],
)
def test_pandas_types(declared, values, fits, with_pyarrow, monkeypatch):
    frame = pd.DataFrame({"a": values, "other": [object()] * len(values), "wide": Decimal(2) ** -99 + 10**20})
    if not with_pyarrow:
        monkeypatch.setattr(sys.modules["polars._utils.construction.dataframe"], "_PYARROW_AVAILABLE", False)
    table = checked(frame, one_column(declared, required=True))
    assert failures(table) == ({"a.required": [len(frame) - 1]} if fits else {"a.column_type": []})


def test_pandas_objects_are_judged_like_the_same_dicts():
    records = [
        {"d": Decimal(1) / 3, "o": {"x": None}, "u": 1},
        {"d": Decimal(10**15), "o": {"y": 1}, "u": pd.NA},
    ]
    columns = {
        "d": {"type": "number", "maximum": np.int64(1000)},
        "o": {"type": "object", "json_schema": {"required": ["x"]}},
        "u": {"required": True, "enum": [1, 2]},
    }
    for data in (records, pd.DataFrame(records)):
        assert failures(checked(data, {"columns": columns})) == {
            "d.maximum": [1],
            "o.json_schema": [1],
            "u.required": [1],
        }


def test_a_mixed_pandas_column_says_where_it_changes():
    table = checked(pd.DataFrame({"a": ["x", "y", 5]}), one_column("string"))
    assert "str from row 0, int from row 2" in table.check("a.column_type").message


def test_arrow_types_that_polars_lacks(tmp_path):
    table = pa.table(
        {
            "zoned": pa.array([datetime(2024, 1, 1, 10)], pa.timestamp("us", "+05:30")),
            "day": pa.array([date(2024, 1, 1)], pa.date64()),
            "wide": pa.array([Decimal("1.5")], pa.decimal256(50, 1)),
            "unused": pa.array([Decimal(10**45)], pa.decimal256(50, 0)),
        }
    )
    columns = {"zoned": "datetime", "day": "date", "wide": "decimal(3,1)"}
    assert rg.check(table, {"columns": columns, "rules": {"r": "HOUR(zoned) = 10 AND wide = 1.5"}}).ok
    pq.write_table(table.select(["zoned"]), tmp_path / "a.parquet")
    report = rg.check(tmp_path / "a.parquet", {"columns": {"zoned": "datetime"}, "rules": {"r": "HOUR(zoned) = 9"}})
    assert report.tables[0].check("r").samples[0].values == {"zoned": "2024-01-01T15:30:00+05:30"}


def test_a_column_without_a_name(write):
    contract = {"columns": {"": {"type": "integer", "minimum": 1}, "a": "string"}, "extra_columns": "forbid"}
    assert failures(checked(pl.DataFrame({"": [0], "a": "x"}), contract)) == {".minimum": [0]}
    assert failures(checked(write("a.csv", ",a\n0,x\n"), contract)) == {".minimum": [2]}


def test_a_parent_without_rows_or_types():
    contract = one_column("integer") | {"foreign_keys": [{"columns": "a", "references": {"table": "parent"}}]}
    table = checked(pl.DataFrame({"a": [1]}), contract, refs={"parent": pl.DataFrame({"a": []})})
    assert failures(table) == {"a.foreign_key": [0]}


def test_the_pandas_index():
    frame = pd.DataFrame({"a": [1, 0], "k": ["x", "y"]})
    (sample,) = checked(frame.set_index("k"), one_column("integer", minimum=1)).check("a.minimum").samples
    assert (sample.row, sample.index) == (1, "y")
    assert failures(checked(frame.set_index("a"), one_column("integer", minimum=1))) == {"a.minimum": [1]}


def test_a_folder_is_one_table(write):
    write("parts/_SUCCESS", ""), write("parts/README.md", "notes"), write("parts/.hidden.csv", "junk")
    write("parts/1.csv", "a,b\n1,x\n"), write("parts/deep/2.CSV.GZ", gzip.compress(b"b;a\ny;2\nz;1\n"))
    for data in ("parts", "parts/**/[12].*"):
        samples = checked(data, one_column("integer", unique=True)).check("a.unique").samples
        assert [(Path(sample.file).name, sample.row) for sample in samples] == [("1.csv", 2), ("2.CSV.GZ", 3)]
    assert "Not read as data: README.md, _SUCCESS." in checked("parts", one_column("integer")).notes
    write("parts/3.csv", "b\nx\n")
    assert (
        checked("parts", one_column("integer"))
        .check("a.missing_column")
        .message.startswith(f'Column "a" is missing in {Path("parts/3.csv")}')
    )


def test_parquet_files_that_differ(write):
    pl.DataFrame({"a": pl.Series([1], dtype=pl.Int8)}).write_parquet(write("k=v/1.parquet", ""))
    pl.DataFrame({"x": [0], "a": [1.0]}).write_parquet("k=v/2.parquet")
    assert checked("k=v", one_column("number", unique=True)).check("a.unique").failed_rows == 2
    assert statuses(checked("k=v", one_column("integer"))) == {"a.column_type": "failed"}
    write("k=v/3.csv", "a\n1\n")
    with pytest.raises(rg.SourceError, match="cannot be one table"):
        rg.check("k=v", one_column("integer"))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_name_with_brackets_is_a_name(write, suffix):
    getattr(pl.DataFrame({"a": [1]}), f"write_{suffix}")(write(f"d1.{suffix}", ""))
    getattr(pl.DataFrame({"a": [0]}), f"write_{suffix}")(f"d[1].{suffix}")
    assert checked(f"d[1].{suffix}", one_column("integer", minimum=1)).status == "failed"


def test_a_panic_is_not_the_end_of_the_rows(tmp_path):
    """Polars panics on a file that is shorter than a Delta table's log says."""
    pl.DataFrame({"id": [1]}).write_delta(tmp_path)
    next(tmp_path.rglob("*.parquet")).write_text("cut")
    with pytest.raises(rg.SourceError):
        rg.check(pl.scan_delta(tmp_path), {"columns": {"id": {"type": "integer", "minimum": 0}}, "allow_empty": True})
