import random
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from helpers import checked, failures
from pydantic import BaseModel

import rowgate as rg

CONTRACT = {"columns": {"id": {"type": "integer", "minimum": 0}, "day": {"type": "date", "required": True}}}


@pytest.fixture(params=["parquet", "csv", "ndjson"])
def put(request, write):
    def put(folder, **columns):
        name = write(f"{folder}/part.{request.param}", "")
        getattr(pl.DataFrame(columns), f"write_{request.param}")(name)
        return Path(name)

    return put


def test_a_folders_name_is_a_cell(put):
    for day in ("2026-03-01", "__HIVE_DEFAULT_PARTITION__", "someday"):
        put(f"t/day={day}/region=a%2Fb", id=[1, 2])
    table = checked("t", {**CONTRACT, "rules": {"late": "day > '2026-03-01'"}})
    assert {id: len(rows) for id, rows in failures(table).items()} == {"day.type": 2, "day.required": 2, "late": 2}
    assert (table.check("day.type").samples[0].value, table.bad_rows) == ("someday", 6)
    rg.publish("t", {**CONTRACT, "max_quarantined": 4}, to="out.parquet", quarantine=True)
    assert pl.read_parquet("out.parquet").rows() == [(id, date(2026, 3, 1), "a/b") for id in (1, 2)]


@pytest.mark.parametrize("data", ["t", "t/*/*", "t/day=2026-03-01", "t/day=2026-03-01/*"])
def test_however_the_files_are_named(put, data):
    put("t/day=2026-03-01", id=[1])
    assert rg.check(data, CONTRACT).ok
    assert rg.check(data, {"columns": {"id": "integer"}, "extra_columns": "forbid"}).ok
    assert rg.check(data, {"columns": {"day": {"type": "date", "format": "%d/%m/%Y", "enum": ["2026-03-01"]}}}).ok


def test_where_opens_only_the_files_that_can_match(put):
    put("t/day=2026-03-01", id=[1]).write_bytes(b"\xff\0spoilt")
    put("t/day=2026-03-02", id=[2, -3], note=["a", "b"])
    table = checked("t", CONTRACT, where="note <> '' AND day BETWEEN '2026-03-02' AND CURRENT_DATE", now="2026-04-01")
    assert (table.rows, list(failures(table))) == (2, ["id.minimum"])
    assert "day=2026-03-02" in table.check("id.minimum").samples[0].file
    assert "rules out 1 of 2 files" in table.notes[-1]


@pytest.mark.slow
def test_pruning_never_changes_the_rows(put):
    rng = random.Random(1)
    for day in ("2026-03-01", "2026-03-02", "__HIVE_DEFAULT_PARTITION__", "someday"):
        for shop in ("a", "b"):
            put(f"t/day={day}/shop={shop}", id=[1, 2])
    pl.DataFrame(
        {"day": day, "shop": shop, "id": id}
        for day in ("2026-03-01", "2026-03-02", "", "someday")
        for shop in "ab"
        for id in (1, 2)
    ).write_csv("flat.csv")
    terms = ["day = '2026-03-01'", "day IS NULL", "day > '2026-03-01'", "shop = 'a'", "SHOP IN ('c')", "id = 1"]

    def condition(depth):
        if not depth:
            return rng.choice(terms)
        return rng.choice(["({} AND {})", "({} OR {})", "NOT ({} AND {})"]).format(
            condition(depth - 1), condition(depth - 1)
        )

    for where in (condition(rng.randint(0, 2)) for _ in range(25)):
        assert checked("t", CONTRACT, where=where).rows == checked("flat.csv", CONTRACT, where=where).rows, where


def test_a_files_own_column_is_what_is_checked(put):
    put("t/day=2026-03-01", id=[1], day=[date(2026, 2, 1)])
    put("t/day=2026-03-02", id=[-2], day=[date(2026, 3, 1)])
    assert list(failures(checked("t", CONTRACT, where="day = '2026-03-01'"))) == ["id.minimum"]


def test_a_self_reference_sees_every_partition(put):
    put("t/day=2026-03-01", id=[1], parent=[1])
    put("t/day=2026-03-02", id=[2], parent=[1])
    contract = {"columns": {**CONTRACT["columns"], "parent": "integer"}}
    contract["foreign_keys"] = [{"columns": ["parent"], "references": {"columns": ["id"]}}]
    assert rg.check("t", contract, where="day = '2026-03-02'").ok


def test_a_model_gets_the_cells(put):
    class Row(BaseModel, extra="forbid"):
        id: int
        day: date

    put("t/day=2026-03-01/shop=a", id=[1])
    put("t/day=someday/shop=a", id=[2])
    rg.publish("t", Row, to="out.parquet", quarantine=True)
    assert pl.read_parquet("out.parquet").rows() == [(1, date(2026, 3, 1))]


def test_a_sensitive_folder_is_masked(put):
    put("t/name=Ada", id=[-1])
    put("t/name=Bo", id=[1])
    report = rg.check("t", {"columns": {**CONTRACT["columns"], "name": {"type": "string", "sensitive": True}}})
    assert not report.ok
    assert "Ada" not in str(report.to_dict())


def test_parquet_folders_outside_the_contract_have_their_evident_type(write):
    pl.DataFrame({"id": [1, 2], "year": [2025, 2026], "code": ["007", "8"]}).write_parquet(
        "t", partition_by=["year", "code"]
    )
    for path in Path("t").rglob("*.parquet"):
        pl.read_parquet(path, hive_partitioning=False).select("id").write_parquet(path)
    rg.publish("t", {"columns": {"id": "integer"}}, to="out.parquet", where="year < 2026")
    assert pl.read_parquet("out.parquet").rows() == [(1, 2025, "007")]
    assert rg.check("t", {"columns": {"year": "int16"}}).ok


def test_linked_folders_are_read_once(put):
    put("t/day=2026-03-01", id=[1])
    put("elsewhere", id=[-2])
    for name, target in (
        ("day=2026-03-02", "../elsewhere"),
        ("latest", "day=2026-03-01"),
        ("loop", ".."),
        ("too", "../elsewhere"),
    ):
        Path("t", name).symlink_to(target)
    assert (checked("t", CONTRACT).rows, checked("t", CONTRACT).bad_rows) == (2, 1)


def test_folders_as_pandas_writes_them(write):
    frame = pl.DataFrame({"id": [1, 2], "day": date(2026, 3, 1), "_shop": ["", "a"]})
    frame.to_pandas().to_parquet("t", partition_cols=["day", "_shop"])
    contract = {"columns": {**CONTRACT["columns"], "_shop": {"type": "string", "required": True}}}
    table = checked("t", contract, where="_shop <> 'a'")
    assert (table.status, table.rows) == ("passed", 1)
