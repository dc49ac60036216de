"""A run that fails only adds to the quarantine, and no dropped column reaches it."""

from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from publish_targets import CONTRACT, DATABASE_KINDS, UNPARTITIONED_KINDS, build_orders, create_target
from pydantic import AliasPath, BaseModel, Field

import rowgate as rg

DROPPING_CONTRACT = CONTRACT | {"extra_columns": "drop"}
SECRET = "hunter2"


@pytest.fixture(params=UNPARTITIONED_KINDS)
def target(request):
    return create_target(request, request.param)


@pytest.mark.parametrize("mode", ["replace", "append"])
def test_failed_runs_add_each_rejected_row_once_and_remove_none(target, mode):
    target.publish(build_orders(1, -2), quarantine=True, run_id="first")

    for ids in ([-3], [-3], [-4]):
        with pytest.raises(rg.DataFailed):
            target.publish(build_orders(*ids), quarantine=True, mode=mode, run_id="second")

    assert target.read_ids() == [1]
    assert target.read_quarantined_ids() == [2, 3, 4]


@pytest.mark.parametrize("ids", [[11], [11, -12]])
def test_replace_that_a_delta_constraint_refuses_keeps_the_quarantine(request, ids):
    import deltalake

    target = create_target(request, "delta")
    target.publish(build_orders(1, -2), quarantine=True)
    deltalake.DeltaTable(target.location).alter.add_constraint({"small_id": "id < 10"})

    with pytest.raises(rg.DestinationError, match="constraints"):
        target.publish(build_orders(*ids), quarantine=True)

    assert 2 in target.read_quarantined_ids()


@pytest.mark.parametrize("quarantine_kind", ["csv", "parquet", "delta", "sqlite", "duckdb", "mariadb"])
def test_quarantine_elsewhere_is_replaced_only_after_the_destination(request, quarantine_kind):
    target, quarantine = create_target(request, "postgresql"), create_target(request, quarantine_kind)
    target.create("id bigint CHECK (id < 10), day text, amount bigint")
    target.publish(build_orders(1, -2), quarantine_to=quarantine.location)

    with pytest.raises(rg.DestinationError, match="check constraint"):
        target.publish(build_orders(11, -3), quarantine_to=quarantine.location)
    assert quarantine.read_ids() == [2, 3]

    target.publish(build_orders(4, -5), quarantine_to=quarantine.location)
    assert quarantine.read_ids() == [5]


def test_quarantine_table_of_a_file_destination_is_replaced(request):
    target, quarantine = create_target(request, "parquet"), create_target(request, "postgresql")

    for ids in ([1, -2], [3, -4]):
        target.publish(build_orders(*ids), quarantine_to=quarantine.location)

    assert quarantine.read_ids() == [4]


def test_dropped_column_is_not_in_the_quarantine(target):
    target.publish(build_orders(1, -2).with_columns(secret=pl.lit(SECRET)), DROPPING_CONTRACT, quarantine=True)

    assert target.read_quarantined_ids() == [2]
    assert "secret" not in target.read_frame(suffix="_quarantine").columns


@pytest.mark.parametrize("kind", DATABASE_KINDS)
def test_dropped_column_of_a_table_is_in_neither_stage_nor_quarantine(request, kind):
    target = create_target(request, kind)
    source = target.database.load(build_orders(1, -2).with_columns(secret=pl.lit(SECRET)))
    rules = {"staged_rows": {"query": "SELECT * FROM this", "no_rows": True, "on_fail": "warn"}}

    table = target.publish(source, DROPPING_CONTRACT | {"rules": rules}, quarantine=True)

    assert list(table.check("staged_rows").samples[0].values) == ["id", "day", "amount"]
    assert "secret" not in target.read_frame(suffix="_quarantine").columns


@pytest.mark.parametrize("kind", ["sqlite", "duckdb", "postgresql"])
def test_where_and_query_rule_can_read_a_dropped_column_in_a_private_stage(request, kind):
    target = create_target(request, kind)
    source = target.database.load(build_orders(1, 2, -3).with_columns(region=pl.Series(["eu", "us", "eu"])))
    rules = {"one_region": {"query": "SELECT COUNT(DISTINCT region) FROM this", "equals": 1}}

    target.publish(source, DROPPING_CONTRACT | {"rules": rules}, where="region = 'eu'", quarantine=True)

    assert target.read_ids() == [1]
    assert "region" not in target.read_frame(suffix="_quarantine").columns


@pytest.mark.parametrize(
    ("name", "content", "quarantined_id"),
    [
        ("in.csv", f"id,day,amount,secret\n1,mon,1,x\n2,mon,tue,2,{SECRET}\n", 2),
        ("in.csv", f"id,secret,day,amount\n1,x,mon,1\n2,a,{SECRET},mon,2\n", 2),
        ("in.csv", f"id,day,amount,secret\n1,mon,1,x\n2,mon,{SECRET}\n", None),
        ("in.jsonl", f'{{"id": 1, "day": "mon", "amount": 1, "secret": "x"}}\n{{"id": 2, "secret": "{SECRET}"\n', None),
    ],
    ids=["surplus cell", "shifted right", "shifted left", "invalid JSON"],
)
def test_dropped_value_in_a_malformed_row_is_not_in_the_quarantine(write, name, content, quarantined_id):
    rg.publish(write(name, content), DROPPING_CONTRACT, to="out.csv", quarantine=True)

    assert SECRET not in Path("out_quarantine.csv").read_text()
    assert pl.read_csv("out_quarantine.csv")["id"].to_list() == [quarantined_id]
    assert not rg.check("out_quarantine.csv", DROPPING_CONTRACT).ok


def test_key_that_a_model_ignores_is_not_in_the_quarantine(write):
    class Order(BaseModel):
        amount: int = Field(ge=0, validation_alias="total")

    rg.publish([{"total": 1}, {"total": -1, "secret": SECRET}], Order, to="out.jsonl", quarantine=True)

    assert SECRET not in Path("out_quarantine.jsonl").read_text()
    assert pl.read_ndjson("out_quarantine.jsonl")["total"].to_list() == [-1]


class Address(BaseModel):
    city: str


class Customer(BaseModel):
    age: int = Field(ge=0)
    addresses: list[Address]


def test_nested_key_that_a_model_ignores_is_not_in_the_quarantine(write):
    records = [{"age": age, "addresses": [{"city": "Oslo", "street": SECRET}]} for age in (1, -1)]

    rg.publish(records, Customer, to="out.jsonl", quarantine=True)

    assert pl.read_ndjson("out_quarantine.jsonl")["addresses"].to_list() == [[{"city": "Oslo"}]]


def test_key_that_an_alias_path_reads_is_in_the_quarantine(write):
    class Order(BaseModel):
        amount: int = Field(ge=0, validation_alias=AliasPath("price", "net"))

    rg.publish([{"price": {"net": 1}}, {"price": {"net": -1}}], Order, to="out.jsonl", quarantine=True)

    assert pl.read_ndjson("out_quarantine.jsonl")["price"].to_list() == [{"net": -1}]


@pytest.mark.parametrize("path", ["data.parquet", "data.jsonl"])
def test_publish_in_place_with_nested_key_that_a_model_ignores_is_refused(write, path):
    rg.publish(
        [{"age": 1, "addresses": [{"city": "Oslo", "street": "Storgata"}]}],
        {"columns": {"addresses": "array", "age": "integer"}},
        to=path,
    )

    with pytest.raises(rg.DestinationError, match=r'would lose the values of "addresses\[\]\.street"'):
        rg.publish(path, Customer, to=path)


def test_corrected_append_removes_the_rejected_rows_of_its_failed_attempt(target):
    options = {"quarantine": True, "mode": "append"}
    target.publish(build_orders(1, -2), run_id="first", **options)
    with pytest.raises(rg.DataFailed):
        target.publish(build_orders(-3), run_id="second", **options)

    target.publish(build_orders(3), run_id="second", **options)

    assert target.read_quarantined_ids() == [2]


def test_column_with_a_blank_header_and_values_is_refused_unless_dropped(target, write):
    path = write("in.csv", ",id,day,amount\nSaloon,1,mon,1\n")

    with pytest.raises(rg.DestinationError, match="blank header"):
        target.publish(path)

    assert target.publish(path, DROPPING_CONTRACT).published.inserted_rows == 1


def test_empty_column_with_a_blank_header_is_omitted(write):
    rg.publish(write("in.csv", "id,day,amount,\n1,mon,1,\n"), CONTRACT, to="out.csv")

    assert Path("out.csv").read_text() == "id,day,amount\n1,mon,1\n"


UNUSUAL_VALUES = {
    "NUL": ("string", pl.Series(["a", "a\0b"])),
    "NUL in JSON": ("array", pl.Series([["a"], ["a\0b", "\\u0000"]])),
    "NaN": ("number", pl.Series([1.5, float("nan")])),
    "infinity": ("number", pl.Series([1.5, float("inf")])),
    "nanoseconds": ("datetime", pl.Series([0, 1]).cast(pl.Datetime("ns"))),
    "large year": ("datetime", pl.Series([datetime(2026, 1, 1)] * 2).dt.offset_by(pl.Series(["0y", "10000y"]))),
}


@pytest.mark.parametrize("description", UNUSUAL_VALUES)
@pytest.mark.parametrize("kind", ["delta", *DATABASE_KINDS])
def test_rejected_value_that_the_database_lacks_is_quarantined(request, kind, description):
    target, (type_name, values) = create_target(request, kind), UNUSUAL_VALUES[description]
    contract = CONTRACT | {"columns": CONTRACT["columns"] | {"v": type_name}}

    target.publish(build_orders(1, -2).with_columns(v=values), contract, quarantine=True)

    assert target.read_ids() == [1]
    assert target.read_frame(suffix="_quarantine")["v"].null_count() == 0


@pytest.mark.parametrize("kind", ["delta", *DATABASE_KINDS])
def test_rejected_nanoseconds_are_quarantined_as_text(request, kind):
    target, (type_name, values) = create_target(request, kind), UNUSUAL_VALUES["nanoseconds"]
    contract = CONTRACT | {"columns": CONTRACT["columns"] | {"v": type_name}}

    target.publish(build_orders(1, -2).with_columns(v=values), contract, quarantine=True)

    assert target.read_frame(suffix="_quarantine")["v"].to_list() == ["1970-01-01T00:00:00.000000001"]
