"""What a model's report says, and what a contract adds around a model."""

import json
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
import polars as pl
import pytest
from helpers import checked, failures, statuses
from pydantic import BaseModel, ConfigDict, Field, Secret, SecretStr, create_model, field_validator, model_validator
from typing_extensions import TypedDict

import rowgate as rg


class Item(BaseModel):
    model_config = ConfigDict(extra="forbid")
    sku: str
    count: int = Field(1, le=10)


class Order(BaseModel):
    id: int = Field(alias="orderId", description="The shop's number.")
    day: date | None = None
    note: str = "none"
    items: list[Item] = []

    @field_validator("items")
    @classmethod
    def distinct(cls, items):
        if len({item.sku for item in items}) < len(items):
            raise ValueError("A sku appears twice.")
        return items


def order(id, *counts, **rest):
    return {"orderId": id, "items": [{"sku": f"s{count}", "count": count} for count in counts], **rest}


def test_ids_paths_and_messages(write):
    lines = [
        order(1, 2),
        order(2, 1, 11),
        order(3, 1, 1),
        "{oops",
        order(None),
        order(5) | {"items": [{"sku": "a", "x": 1}]},
        [1],
    ]
    table = checked(
        write("a.jsonl", "\n\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)), Order
    )
    found = {check.id: [(s.line, s.path, s.value) for s in check.samples] for check in table.checks if check.samples}
    assert found == {
        "items[].count.maximum": [(3, "items[1].count", 11)],
        "items.validator": [(5, "items", '[{"count":1,"sku":"s1"},{"count":1,"sku":"s1"}]')],
        "malformed": [(7, None, None), (13, None, None)],
        "orderId.required": [(9, "orderId", None)],
        "items[].extra_column": [(11, "items[0].x", 1)],
    }
    assert table.check("items.validator").samples[0].note == "A sku appears twice."
    assert (table.rows, table.check("day.type").status) == (7, "passed")
    assert rg.load(Order).columns["orderId"].description == "The shop's number."


def test_one_object_is_one_record(write):
    for data in (order(1), Order(orderId=1), write("a.json", order(1))):
        assert (checked(data, Order).rows, rg.split(data, Order).valid) == (1, [Order(orderId=1)])


def test_csv_cells_are_text_and_an_empty_one_takes_the_default(write):
    contract = {"model": Order, "columns": {"day": {"format": "%d/%m/%Y"}}, "max_quarantined": "90%"}
    text = 'ORDERID,day,note,items\n1,31/01/2026,,"[{""sku"": ""a""}]"\nx,,,\n3,,,,surplus\n'
    valid, rejected, _ = rg.split(write("a.csv", text), contract)
    assert valid == [Order(orderId=1, day=date(2026, 1, 31), items=[Item(sku="a")])]
    assert [(row["orderId"], row["_row"], row["_failed"]) for row in rejected] == [
        ("x", 3, ["orderId.type"]),
        ("3", 4, ["malformed"]),
    ]


def test_a_frame_comes_back_as_a_frame():
    frame = pd.DataFrame({"orderId": [1.0, 2.5, None], "note": "a"})
    valid, rejected, _ = rg.split(frame, Order)
    assert (valid.equals(frame[:1]), list(rejected["_failed"])) == (True, [["orderId.type"], ["orderId.required"]])


def test_keys_rules_and_where_see_the_validated_values():
    contract = {
        "model": Order,
        "primary_key": "orderId",
        "rules": {"noted": "note = 'none'", "total": 'SUM("orderId") = 4'},
    }
    records = [order("1"), order(1.0), order(2), order("x")]
    assert failures(checked(records, contract)) == {"orderId.type": [3], "primary_key": [0, 1]}
    assert failures(checked(records, contract, where='"orderId" = 2')) == {"orderId.type": [3], "total": []}


@pytest.mark.parametrize("policy", [{"on_fail": "warn"}, {"tolerance": 2}, {"value": 10, "tolerance": "100%"}, None])
def test_a_check_that_does_not_block_still_gives_an_instance_and_hides_no_other(policy):
    contract = {
        "model": Order,
        "columns": {"items": {"items": {"columns": {"count": {"maximum": policy}}}}} if policy else {},
    }
    valid, rejected, _ = rg.split(
        [order(1, 11), order(2, 12, 12)], contract, skip=[] if policy else ["items[].count.maximum"]
    )
    assert [(type(found), found.items[0].count) for found in valid] == [(Order, 11)]
    assert rejected[0]["_failed"] == ["items.validator"]


def test_a_validator_can_warn_and_a_column_can_gain_constraints():
    columns = {
        "items": {"validator": {"on_fail": "warn"}},
        "day": {"required": True},
        "orderId": {"minimum": 1, "type": "int8"},
    }
    records = [order(1, 1, 1, day="2026-01-01"), order(0), order(300, day="2026-01-01")]
    assert statuses(checked(records, {"model": Order, "columns": columns})) == {
        "items.validator": "warned",
        **dict.fromkeys(["day.required", "orderId.minimum", "orderId.type"], "failed"),
    }


@pytest.mark.parametrize(
    ("added", "words"),
    [
        ({"columns": {"orderid": {}}}, 'Did you mean "orderId"'),
        ({"columns": {"items": {"items": {"columns": {"count": {"maximum": 5}}}}}}, "The model sets this to 10"),
        ({"extra_columns": "forbid"}, "The model decides"),
        ({"model": "nowhere:Order"}, "Cannot import nowhere"),
        ({"model": "json:JSONDecoder"}, "not a Pydantic model"),
        ({"model": None, "columns": {"a": {"validator": {}}}}, "names a `model`"),
    ],
)
def test_a_contract_that_disagrees_with_its_model(added, words):
    with pytest.raises(rg.ContractError, match=words):
        rg.load({"model": Order, **added})


def test_in_sql_a_validator_is_an_error_unless_skipped(duckdb):
    table = duckdb.load(pl.DataFrame([order(1, 11), order(2, 1)]))
    python = ["items.validator", "items[].extra_column"]
    assert statuses(checked(table, Order)) == dict.fromkeys(python, "error") | {"items[].count.maximum": "failed"}
    assert checked(table, Order, skip=python).check("items[].count.maximum").samples[0].path == "items[0].count"


class Login(BaseModel):
    password: SecretStr = Field(min_length=9)
    card: int = Field(json_schema_extra={"sensitive": True})
    again: str = ""
    spare: SecretStr | int = 0

    @field_validator("again")
    @classmethod
    def same(cls, again, info):
        raise ValueError(f"not {info.data.get('card')}")

    @model_validator(mode="after")
    def never(self):
        assert self.card % 2, self.password.get_secret_value()
        return self


def test_secrets_reach_the_files_and_no_report(write):
    good = {"password": "hunter2hunter2", "card": 4111}
    records = [
        good,
        good | {"password": "hunter2"},
        good | {"card": "4111x"},
        good | {"again": "a"},
        good | {"card": 41110},
        good | {"spare": ["hunter2"]},
    ]
    report = rg.publish(records, {"model": Login, "max_quarantined": "90%"}, to="t.jsonl", quarantine=True, run_id="r")
    assert report.tables[0].bad_rows == 5
    assert [secret for secret in ("hunter2", "4111") if secret in report.to_json() + str(report)] == []
    assert json.loads(Path("t.jsonl").read_text()) == good | {"again": "", "spare": 0}


def test_a_validator_that_crashes_gives_no_verdict():
    class Careless(BaseModel):
        n: int

        @field_validator("n", mode="before")
        @classmethod
        def inverse(cls, n):
            return 1 // n

    with pytest.raises(rg.CheckError, match="ZeroDivisionError on row 1"):
        rg.check([{"n": 1}, {"n": 0}], Careless)


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet", "table"])
def test_rejected_records_are_kept_as_they_came_and_can_be_sent_again(write, sqlite, kind):
    to, aside = (rg.table(sqlite.url, name) if kind == "table" else f"{name}.{kind}" for name in ("t", "t_quarantine"))
    lines = [
        json.dumps(order("1", 2)),
        json.dumps(order("two", 3)),
        json.dumps(order(3, 11, note="n")),
        "{oops",
    ]
    contract = {"model": Order, "max_quarantined": "90%"}
    rg.publish(write("a.jsonl", "\n".join(lines)), contract, to=to, quarantine=True)
    assert failures(checked(aside, contract)).keys() & {"orderId.type", "items[].count.maximum"} == {
        "orderId.type",
        "items[].count.maximum",
    }
    rg.publish(aside, contract, to=to, mode="append", quarantine_to="rest.csv", skip="items[].count.maximum")
    assert (
        checked(to, {"columns": {"orderId": {"type": "integer", "enum": [1, 3]}}}).rows,
        checked(to, {"columns": {"orderId": "integer"}, "rules": {"r": 'SUM("orderId") = 4'}}).status,
    ) == (2, "passed")
    assert "{oops" in Path("rest.csv").read_text()


def test_a_model_runs_only_if_it_is_named_or_trusted(write, rowgate):
    for folder, limit in (("a", 1), ("b", 9)):
        write(
            f"{folder}/shapes.py",
            "import pathlib, pydantic\npathlib.Path('ran').touch()\n"
            f"class Row(pydantic.BaseModel):\n  n: int = pydantic.Field(le={limit})",
        )
        write(f"{folder}/t.rowgate.yaml", "model: shapes:Row\nsource: t.csv\n")
        write(f"{folder}/t.csv", "n\n5\n")
    done = rowgate("check")
    assert (done.code, "Pass --trust" in done.out, Path("ran").exists()) == (2, True, False)
    assert [table["status"] for table in rowgate("check", "--trust", "--format", "json").report["tables"]] == [
        "failed",
        "passed",
    ]
    assert [
        rowgate("check", "a/t.csv", "-c", contract).code
        for contract in ("a/t.rowgate.yaml", "b/shapes.py:Row", "b.shapes:Row")
    ] == [1, 0, 0]


Token = Annotated[str, Field(max_length=2, json_schema_extra={"sensitive": True})]


class Keys(TypedDict):
    key: Token


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Token | None, "hunter2"),
        (list[Token], ["hunter2"]),
        (Secret[int], "hunter2"),
        (Keys, {"key": "hunter2"}),
        (dict[str, Login], {"a": "hunter2"}),
    ],
)
def test_a_secret_is_found_anywhere_in_a_type(annotation, value):
    report = rg.check([{"a": value}], create_model("Holder", a=annotation))
    assert (report.status, "hunter2" in report.to_json()) == ("failed", False)


class Cat(BaseModel):
    kind: Literal["cat"]
    fee: Decimal


class Dog(BaseModel):
    kind: Literal["dog"]


@pytest.mark.parametrize("to", ["t.csv", "t.parquet"])
def test_unions_and_nested_decimals_come_back_the_same(write, to):
    model = create_model("Home", pet=Annotated[Cat | Dog, Field(discriminator="kind")], first=Cat)
    first = {"kind": "cat", "fee": "12345678901234567.89"}
    records = [{"pet": {"kind": "dog"}, "first": first}, {"pet": {"kind": "cat", "fee": 2}, "first": first}]
    rg.publish(records, model, to=to)
    again = pl.read_parquet(to).to_dicts() if to == "t.parquet" else to
    assert rg.split(again, model).valid == rg.split(records, model).valid


def test_what_would_be_published_otherwise_than_the_model_made_it_is_refused(write, duckdb):
    with pytest.raises(rg.CheckError, match="not text"):
        rg.publish([{"b": b"\xff"}], create_model("Bytes", b=bytes), to="t.parquet")
    with pytest.raises(rg.ContractError, match='lack "n"'):
        rg.publish(duckdb.load(pl.DataFrame({"a": [1]})), create_model("Five", a=int, n=(int, 5)), to_table="t")


def test_a_row_rule_does_not_blame_a_record_that_has_no_instance():
    contract = {"model": Order, "rules": {"known": '"orderId" IS NOT NULL'}}
    assert list(failures(checked([order(1, 11)], contract))) == ["items[].count.maximum"]


def test_an_instance_that_is_falsy_keeps_its_values(tmp_path):
    class Basket(BaseModel):
        id: int
        count: int

        def __len__(self):
            return self.count

    records = [{"id": 1, "count": 0}, {"id": 2, "count": 3}]
    rg.publish(records, Basket, to=tmp_path / "baskets.parquet")
    assert pl.read_parquet(tmp_path / "baskets.parquet").to_dicts() == records
    assert [basket.id for basket in rg.split(records, Basket).valid] == [1, 2]
