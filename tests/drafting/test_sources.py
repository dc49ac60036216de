"""Layouts of files, and sources other than CSV."""

import gzip
import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from workbooks import xlsx

import rowgate as rg

BODY = "1,Lamp,2.5\n2,Desk,30.25\n3,Sofa,4\n"
HEADER = "n,item,cost\n"
TYPES = {"n": "integer", "item": "string", "cost": "number"}
UNNAMED = {"column_1": "integer", "column_2": "string", "column_3": "number"}


def types_of(draft):
    return {name: str(column.type) for name, column in draft.columns.items()}


@pytest.mark.parametrize(
    ("text", "types"),
    [
        ("\ufeff" + (HEADER + BODY).replace("\n", "\r\n"), TYPES),
        ((HEADER + BODY).replace(",", ";").replace(".", ","), TYPES),
        ((HEADER + BODY).replace(",", "\t"), TYPES),
        ((HEADER + BODY).replace(",", ", "), TYPES),
        ("sep=|\n" + (HEADER + BODY).replace(",", "|"), TYPES),
        ("Sales, by item\nExported:,2024-01-31\n\n" + HEADER + BODY, TYPES),
        ("Sales,,\n,,\n" + HEADER + BODY, TYPES),
        ("Sales\n" + HEADER + BODY, TYPES),
        ((HEADER + BODY).replace("\n", ",,\n"), TYPES),
        (HEADER + BODY.replace("\n", ",\n"), TYPES),
        (HEADER + ",,EUR\n" + BODY, {"n": "integer", "item": "string", "cost EUR": "number"}),
        ((HEADER + ",,EUR\n" + BODY).replace("\n", ",\n"), {"n": "integer", "item": "string", "cost EUR": "number"}),
        (HEADER + BODY + "Total,,36.75\n", TYPES),
        (HEADER + BODY + "Total,,36.75\n\nSource: the shop\n", TYPES),
        (BODY, UNNAMED),
        ("1,Lamp,2.5\n", UNNAMED),
        (",item,cost\n" + BODY, {"item": "string", "cost": "number"}),
        ("n,x,x\n" + BODY, {"n": "integer", "x": "string", "x#2": "number"}),
        ("land,2023,2024\nDE,1,2\nFR,3,4\n", {"land": "string", "2023": "integer", "2024": "integer"}),
        ("a,b\nx,y\nz,w\n", {"a": "string", "b": "string"}),
        ("a,b\n", {"a": "any", "b": "any"}),
        ("cost\n1,5\n2,25\n3,5\n", {"cost": "number"}),
        ("who\nSmith, Ann\nJones, Bob\n", {"who": "string"}),
        ("name,type\nid,int\nname,text\n", {"name": "string", "type": "string"}),
        ("age,10,20\nyoung,1,2\nold,3,4\n", {"age": "string", "10": "integer", "20": "integer"}),
        ("n\n1\n2\n", {"n": "integer"}),
        ("Ann,ann@example.com\nBob,bob@example.com\n", {"column_1": "string", "column_2": "string"}),
        ("Ann,red\nBob,blue\nCyd,red\n", {"column_1": "string", "column_2": "string"}),
    ],
)
def test_layouts(write, drafted, text, types):
    assert types_of(drafted(write("t.csv", text))) == types


@pytest.mark.parametrize(
    "text",
    [
        "John,Quill\nJane,Doe\nBob,Ray\n",
        "Mary Quill,Baker Street\nYve Doe,High Road\n",
        "Xan,Quill,\nYve,Doe,28\nZed,Ray,51\nWil,Fox,3\n",
        "Xan,Quill,?x,2024-01-01\nYve,Doe,28,2024-01-02\nZed,Ray,51,2024-01-02\nWil,Fox,3,2024-01-03\n",
        "Quill,DE,unsure\n" + "Doe,DE,28\nRay,FR,51\n" * 40,
    ],
)
def test_a_first_row_of_data_does_not_become_the_names(write, drafted, text):
    assert "Quill" not in drafted(write("t.csv", text)).to_yaml()


def test_a_word_where_a_nested_object_belongs(drafted):
    part = drafted([{"a": {"b": {"email": "x"}}}, {"a": {"b": "-"}}]).columns["a"].columns["b"]
    assert (part.type.name, part.sensitive) == ("any", True)


def test_the_keys_of_a_map_are_not_columns(drafted):
    draft = drafted([{"seen": {who: {"phone": "x"}}} for who in ("xan", "yve", "zed", "wil")])
    assert (draft.columns["seen"].columns, draft.sensitive) == (None, {"seen"})


def test_ragged_rows_are_announced(write):
    draft = rg.infer(write("t.csv", HEADER + BODY + "4,Rug,1,extra\n5,Bed\n" + BODY))
    assert types_of(draft) == TYPES
    assert "Will fail extra_cell: 1 row with too many cells, from row 5 on." in draft.to_yaml()
    assert [c.id for c in rg.check("t.csv", draft).tables[0].checks if c.status == "failed"] == [
        "extra_cell",
        "missing_cell",
    ]


def test_a_workbook(write, drafted):
    rows = [
        ["Sales"],
        [],
        ["n", "day", "code", "mixed"],
        *([n, date(2024, 1, n), "007", n > 1 or "x"] for n in range(1, 6)),
    ]
    draft = drafted(write("t.xlsx", xlsx([["A cover"]], rows)))
    assert types_of(draft) == {"n": "integer", "day": "date", "code": "string", "mixed": "any"}
    assert (draft.read.sheet, draft.read.header_row) == ("Sheet2", None)
    assert "Will fail: it has 1 spreadsheet error" in rg.infer(write("e.xlsx", xlsx([["n"], [1], ["=NA()"]]))).to_yaml()


RECORDS = [
    {
        "n": n,
        "code": str(n),
        "day": "2024-01-31",
        "lines": [{"sku": "A", "count": n, "note": ""}],
        "buyer": {"name": "Annika", "contact": "ann@example.com", "level": 1.5},
        "visits": {f"user{n}@example.com": 1},
        "mixed": n if n % 2 else "x",
    }
    for n in range(400)
]


@pytest.mark.parametrize("form", ["t.json", "t.jsonl", "wrapped.json", "t.jsonl.gz"])
def test_json(write, drafted, form):
    lines = "\n".join(map(json.dumps, RECORDS))
    content = {"t.json": RECORDS, "t.jsonl": lines, "wrapped.json": {"count": 400, "rows": RECORDS}}
    draft = drafted(write(form, content.get(form) or gzip.compress(lines.encode())))
    assert list(types_of(draft).values()) == ["integer", "string", "date", "array", "object", "object", "any"]
    assert types_of(draft.columns["lines"].items) == {"count": "integer", "note": "string", "sku": "string"}
    assert {name for name, part in draft.columns["buyer"].columns.items() if part.sensitive} == {"name", "contact"}
    assert draft.sensitive == {"buyer", "visits"}
    assert "example.com" not in draft.to_yaml()


def test_records_that_can_be_read_once():
    draft = rg.infer({"n": str(n), "day": date(2024, 1, 1)} for n in range(3))
    assert types_of(draft) == {"n": "integer", "day": "date"}


def test_keys_that_are_personal_give_no_draft(write):
    with pytest.raises(rg.SourceError, match="personal data") as raised:
        rg.infer(write("t.json", {"ann@example.com": {"n": 1}}))
    assert "ann@" not in str(raised.value)


FRAME = pl.DataFrame(
    {
        "id": pl.Series(range(60), dtype=pl.Int16),
        "ratio": pl.Series([0.5, float("nan"), None] * 20, dtype=pl.Float32),
        "code": ["12", "", "34"] * 20,
        "status": pl.Series(["a", "b"] * 30, dtype=pl.Categorical),
        "money": pl.Series([Decimal("1.50")] * 60, dtype=pl.Decimal(9, 2)),
        "at": pl.Series([datetime(2024, 1, 1)] * 60).dt.replace_time_zone("Europe/Berlin"),
        "clock": [time(9)] * 60,
        "took": [timedelta(hours=1)] * 60,
        "raw": [b"\xff"] * 60,
        "nothing": [None] * 60,
        "lines": [[{"count": 1, "to": "ann@example.com", "day": date(2024, 1, 1)}], [], None] * 20,
    }
)


@pytest.mark.parametrize("form", ["polars", "lazy", "arrow", "parquet"])
def test_typed_sources(drafted, form):
    FRAME.write_parquet("t.parquet")
    draft = drafted({"polars": FRAME, "lazy": FRAME.lazy(), "arrow": FRAME.to_arrow(), "parquet": "t.parquet"}[form])
    assert (
        " ".join(types_of(draft).values())
        == "integer number string string decimal(9,2) datetime time duration any any array"
    )
    assert types_of(draft.columns["lines"].items) == {"count": "integer", "to": "string", "day": "date"}
    assert (draft.primary_key.columns, draft.columns["status"].enum.value) == (("id",), ("a", "b"))
    assert draft.sensitive == {"lines"}


def test_an_arrow_stream():
    table = pa.table({"n": [1, 2]})
    assert "2 rows" in rg.infer(pa.RecordBatchReader.from_batches(table.schema, table.to_batches())).to_yaml()


def test_pandas(drafted):
    frame = pd.DataFrame({"n": [1, None], "x": [1.5, None], "mixed": [1, "a"], "inner": [{"a": 1}, {"a": 2}]})
    assert types_of(drafted(frame)) == {"n": "integer", "x": "number", "mixed": "any", "inner": "object"}


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_folder_whose_files_differ(drafted, format):
    for day, frame in (("2024-01-01", {"n": [1, 2]}), ("2024-01-02", {"n": [0.5, 1.0], "added": ["a", "b"]})):
        Path(f"t/day={day}").mkdir(parents=True)
        getattr(pl.DataFrame(frame), f"write_{format}")(f"t/day={day}/part.{format}")
    for data in ("t", f"t/*/*.{format}"):
        draft = drafted(data)
        assert types_of(draft) == {"n": "number", "day": "date", "added": "string"}
        assert [name for name, column in draft.columns.items() if column.optional] == ["added"]


def test_a_delta_table(drafted):
    pl.DataFrame({"n": [1, 2], "part": ["a", "b"]}).write_delta("t", delta_write_options={"partition_by": ["part"]})
    assert types_of(drafted("t")) == {"n": "integer", "part": "string"}


def test_periods_and_intervals_of_pandas(drafted):
    months = pd.period_range("2024-01", periods=3, freq="M")
    frame = pd.DataFrame({"month": months, "span": pd.interval_range(0, 3), "band": pd.cut([1, 2, 3], 2)})
    frame[["month", "span"]].to_parquet("t.parquet")
    for data in (frame, "t.parquet"):
        draft = drafted(data)
        if pl.__version__.startswith("1."):  # it reads a period as the number that it is stored as
            assert types_of(draft)["month"] == "integer"
        else:
            assert set(types_of(draft).values()) == {"any"}
            assert "No type stands for pandas.period" in draft.to_yaml()


def test_a_parquet_interval_is_refused_by_name(capfd, write):
    duckdb.connect().sql("COPY (SELECT 1 AS n, INTERVAL 1 DAY AS took, INTERVAL 2 DAY AS größe) TO 't.parquet'")
    with pytest.raises(rg.SourceError, match=r'INTERVAL .* "took".* "größe"'):
        rg.infer("t.parquet")
    with pytest.raises(rg.SourceError, match="INTERVAL"):
        rg.check("t.parquet", {"columns": {"n": "integer"}})
    assert not capfd.readouterr().err


def test_a_padded_word_for_missing_inside_an_object(drafted):
    records = [{"inner": {"day": day}} for day in ("2024-01-31", " NA", "2024-02-01")]
    assert types_of(drafted(records).columns["inner"]) == {"day": "date"}
