"""A type hint as the contract of a value that travels as JSON."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal
from uuid import UUID

import polars as pl
import pytest
from pydantic import (
    AfterValidator,
    AliasPath,
    Base64Bytes,
    BaseModel,
    ConfigDict,
    Field,
    Json,
    PrivateAttr,
    RootModel,
    SecretStr,
    computed_field,
    create_model,
)
from typing_extensions import TypedDict

import rowgate as rg
from rowgate.models.hints import Hint, write_unhinted


class Colour(Enum):
    RED = "red"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(default=9, ge=0)


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"


class Tree(BaseModel):
    branches: list[Tree] = []


class Awkward(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    plain: int = Field(alias="Plain Name")
    read_otherwise: int = Field(validation_alias=AliasPath("outer", 0))
    written_otherwise: int = Field(default=0, serialization_alias="out")
    at: datetime
    pair: tuple[int, str]
    _cache: object = PrivateAttr(default_factory=object)

    @computed_field
    def twice(self) -> int:
        return self.plain * 2


@dataclass
class Point:
    x: float


class Totals(TypedDict):
    day: date


def model(annotation, **options):
    return create_model("Model", value=(annotation, Field(**options)))


def hint(annotation):
    return Hint("result", annotation, "the task")


def travel(annotation, value):
    return hint(annotation).read(json.loads(json.dumps(hint(annotation).write(value), allow_nan=False)))


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (list[Cat | Dog], [Dog(), Cat(lives=1)]),
        (dict[int, list[Cat | None]], {1: [None, Cat()]}),
        (tuple[Tree, Colour], (Tree(branches=[Tree()]), Colour.RED)),
        (RootModel[list[Cat]], RootModel[list[Cat]]([Cat()])),
        (set[UUID], {UUID(int=5)}),
        (list[Point], [Point(0.1), Point(math.inf)]),
        (Totals, {"day": date(2026, 1, 2)}),
        (list[Decimal | None], [Decimal("0.10"), None]),
        (tuple[int, timedelta, Path, bytes], (2**70, timedelta(microseconds=-1), Path("a"), b"ab")),
        (None, None),
    ],
)
def test_a_value_arrives_as_it_left(annotation, value):
    assert travel(annotation, value) == value


@pytest.mark.parametrize(
    ("annotation", "given"), [(Json[list[int]], "[1]"), (Base64Bytes, "/w=="), (float | None, math.inf)]
)
def test_fields_whose_input_is_not_their_value(annotation, given):
    kind = model(annotation)
    assert travel(kind, kind(value=given)) == kind(value=given)


def test_nan_is_not_lost():
    kind = model(float | None)
    assert math.isnan(travel(kind, kind(value=math.nan)).value)


def test_aliases_computed_fields_and_strict_mode():
    given = {"Plain Name": 1, "outer": [2], "written_otherwise": 3, "at": datetime.now(UTC), "pair": (1, "a")}
    assert travel(Awkward, Awkward(**given)).__dict__ == Awkward(**given).__dict__
    aliased = model(int, alias="Value")
    assert hint(aliased).write(aliased(Value=1)) == {"Value": 1}


def test_results_are_coerced_as_pydantic_would():
    changed = Cat()
    changed.lives = "3"
    assert hint(list[Cat]).write([{"lives": "2"}, changed]) == [
        {"kind": "cat", "lives": 2},
        {"kind": "cat", "lives": 3},
    ]
    assert hint(Iterator[int]).write(str(n) for n in range(2)) == [0, 1]
    assert hint(dict[str, Any]).write({"day": date(2026, 1, 2)}) == {"day": "2026-01-02"}
    assert write_unhinted({"a": (Dog(), date(2026, 1, 2))}, "result", "") == {"a": ({"kind": "dog"}, date(2026, 1, 2))}


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        (model(SecretStr), "hunter2"),
        (model(str, default="", exclude=True), "hunter2"),
        (model(Annotated[int, AfterValidator(lambda euros: euros * 100)]), 5),
    ],
)
def test_what_would_change_on_the_way_is_refused(kind, given):
    with pytest.raises(rg.ContractError, match=r"result\[0\].value, from the task, would not arrive") as refusal:
        hint(list[kind]).write([kind(value=given)])
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("annotation", "value", "words"),
    [
        (list[model(int) | (twin := model(int))], [twin(value=1)], r"result\[0\], from the task, would not arrive"),
        (Cat, create_model("Tiger", __base__=Cat, stripes=(int, 1))(), "would not arrive"),
        (bytes, b"\xff", "Base64Bytes"),
        (digest := model(bytes), digest(value=b"\xff"), "Base64Bytes"),
    ],
)
def test_no_class_and_no_byte_is_lost(annotation, value, words):
    with pytest.raises(rg.ContractError, match=words):
        hint(annotation).write(value)


def test_other_objects_are_taken_but_not_sent():
    frame = pl.DataFrame({"a": [1]})
    assert hint(pl.DataFrame).read(frame) is frame
    with pytest.raises(rg.ContractError, match="cannot be written as JSON"):
        hint(pl.DataFrame).write(frame)


def test_the_report_counts_and_locates():
    with pytest.raises(rg.DataFailed) as failure:
        hint(list[Cat]).read([{"lives": -n} for n in range(8)] + [{"lives": "many"}])
    (table,) = failure.value.report.tables
    assert (table.rows, table.bad_rows) == (9, 8)
    assert {check.id: check.failed_rows for check in table.checks} == {
        "result[].lives.minimum": 7,
        "result[].lives.type": 1,
    }
    assert [(sample.path, sample.value) for sample in table.checks[1].samples] == [("result[8].lives", "many")]


SENSITIVE = model(int, json_schema_extra={"sensitive": True})


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (SENSITIVE, {"value": "hunter2"}),
        (list[SENSITIVE | Cat], [{"value": "hunter2", "kind": 1}]),
        (dict[str, SENSITIVE], {"a": {"value": "hunter2"}}),
        (tuple[int, SENSITIVE], [{"value": "hunter2"}]),
        (list[SENSITIVE], {"value": "hunter2"}),
        (RootModel[list[SENSITIVE]], [{"value": "hunter2"}]),
        (list[Cat], [SENSITIVE.model_construct(value="hunter2")]),
        (int, {"value": "hunter2"}),
        (Annotated[SecretStr, Field(min_length=9)], "hunter2"),
    ],
)
def test_sensitive_values_stay_out_of_the_report(annotation, value):
    with pytest.raises(rg.DataFailed) as failure:
        hint(annotation).read(value)
    assert "hunter2" not in str(failure.value) + failure.value.report.to_json()


@pytest.mark.parametrize(
    "annotation", [int, Cat, Awkward, Tree, Point, Totals, Colour, pl.DataFrame, None, list[Cat | Dog], dict[str, Cat]]
)
@pytest.mark.parametrize("value", ["text", [[{}]], {"a": 1, "lives": None, "branches": [{"branches": 1}]}, object()])
def test_any_wrong_value_gives_a_report(annotation, value):
    with pytest.raises(rg.DataFailed, match="FAILED"):
        hint(annotation).read(value)
