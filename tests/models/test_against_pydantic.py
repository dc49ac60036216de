"""Rowgate rejects the records that Pydantic rejects, whichever way it takes them."""

import copy
import json
import random
import warnings
from datetime import date
from decimal import Decimal
from enum import Enum, IntEnum
from typing import Annotated, Literal
from uuid import UUID

import polars as pl
import pytest
from helpers import checked
from pydantic import (
    AliasChoices,
    AliasPath,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    SecretStr,
    ValidationError,
    create_model,
    field_validator,
    model_validator,
    validator,
)

import rowgate as rg


class Colour(Enum):
    RED, BLUE = "red", "blue"


class Level(IntEnum):
    LOW, HIGH = 1, 2


class Line(BaseModel):
    sku: str = Field(pattern=r"(?:[A-Z])\d+$", max_length=4)
    count: int = Field(1, gt=0)


class Declared(BaseModel):
    n: int = Field(ge=0, lt=10)
    x: float | None = Field(le=2.5)
    word: str = Field("ab", min_length=2, pattern="b")
    kind: Literal["a", "b"]
    colour: Colour | None = None
    level: Level = Level.LOW
    day: date = Field(gt=date(2026, 1, 1))
    lines: list[Line] = Field(max_length=2)
    grid: list[list[Annotated[int, Field(ge=0)] | None]]


class Strict(Declared):
    model_config = ConfigDict(strict=True, extra="forbid")


with warnings.catch_warnings(action="ignore"):

    class Coded(BaseModel):
        model_config = ConfigDict(populate_by_name=True, str_strip_whitespace=True, extra="allow")
        number: int = Field(alias="n", multiple_of=2)
        word: str = Field(validation_alias=AliasChoices("word", "kind"), min_length=2)
        first: int = Field(0, validation_alias=AliasPath("grid", 0, 0))
        x: float = Field(0, allow_inf_nan=False)

        @validator("word")
        def old_style(cls, word, values):
            assert len(word) != values.get("number"), "the same"
            return word.upper()

        @field_validator("number", mode="before")
        @classmethod
        def from_words(cls, value):
            return 2 if value == "b" else value

        @model_validator(mode="after")
        def together(self):
            if self.x > self.number + 2:
                raise ValueError("too far")
            return self


class Tree(BaseModel):
    sku: str | int = 0
    lines: list[Tree] = []


class Unusual(BaseModel):
    id: UUID | None = None
    link: HttpUrl | None = None
    at: AwareDatetime | None = None
    x: Decimal | None = Field(None, max_digits=3, decimal_places=1)
    n: int | Literal["a"]
    word: SecretStr = Field(min_length=2)
    lines: list[Tree]
    grid: tuple[set[int], ...]
    counts: dict[str, int] = {}


GOOD = {
    "n": 4,
    "x": 1.5,
    "word": "ab",
    "kind": "a",
    "colour": "red",
    "level": 2,
    "day": date(2026, 2, 1),
    "lines": [{"sku": "A1", "count": 2}],
    "grid": [[1, 2], []],
}
SAME_TYPE = {
    "n": [-1, 0, 2, 9, 10, 3],
    "x": [2.5, 2.6, float("nan"), float("-inf"), 9.0],
    "word": ["b", "aa", "é b", " b ", ""],
    "kind": ["b", "A"],
    "colour": ["blue", "RED"],
    "level": [1, 3],
    "day": [date(2026, 1, 1), date(2026, 1, 2)],
    "lines": [[], [None], [{"sku": sku, "count": 1} for sku in ("xA٣", "A1\n")], [{"sku": "A1", "count": 1}] * 3],
    "grid": [[[-1]], [None], [[None, 3]], []],
}
SAME_TYPE["lines"] += [
    [{"sku": sku, "count": count}] for sku, count in (("xA٣", 1), ("A1234", 1), ("A1", 0), ("A1", None))
]
ANY_TYPE = [
    None,
    True,
    "4",
    "b",
    4.0,
    4.5,
    "2026-02-01",
    [],
    {},
    ["x"],
    {"a": 1},
    10**30,
    "http://a.b",
    "2026-01-01T00:00:00Z",
]
MODELS = [Declared, Strict, Coded, Unusual]


def records(seed, typed):
    rng = random.Random(seed)
    for _ in range(150):
        record = copy.deepcopy(GOOD)
        for key in rng.sample(
            sorted(GOOD if typed else [*GOOD, "id", "link", "at", "counts", "number"]), rng.randint(0, 2)
        ):
            record[key] = rng.choice([*SAME_TYPE.get(key, []), *([None] if typed else rng.sample(ANY_TYPE, 4))])
        if not typed and rng.random() < 0.2:
            del record[rng.choice(sorted(record))]
        yield record


def refused(validate, given):
    def fails(record):
        try:
            validate(record)
        except ValidationError:
            return True
        return False

    positions = [at for at, record in enumerate(given) if fails(record)]
    assert positions
    return positions


def bad_rows(data, model, first=0):
    table = checked(data, model)
    rows = sorted({sample.row - first for check in table.checks for sample in check.samples})
    assert table.bad_rows == len(rows)
    return rows


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", MODELS)
def test_dicts_and_json(model, seed, write):
    given = list(records(seed, typed=False))
    wanted = refused(model.model_validate, given)
    assert bad_rows(iter(given), model) == wanted
    valid, rejected, _ = rg.split(given, model)
    assert [row["_row"] for row in rejected] == wanted
    assert repr(valid) == repr([model.model_validate(record) for at, record in enumerate(given) if at not in wanted])

    lines = [json.dumps(record, default=str) for record in given]
    wanted = refused(model.model_validate_json, lines)
    assert bad_rows(write("a.jsonl", "\n".join(lines)), model, first=2) == wanted
    assert bad_rows(write("a.json", f"[{','.join(lines)}]"), model, first=2) == wanted


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", MODELS)
def test_frames(model, seed, write):
    frame = pl.DataFrame(list(records(seed, typed=True)), infer_schema_length=None)
    wanted = refused(model.model_validate, frame.to_dicts())
    frame.write_parquet(write("a.parquet", ""))
    for data in (frame, frame.lazy(), frame.to_arrow(), frame.to_arrow().to_reader(), "a.parquet"):
        assert bad_rows(data, model) == wanted
    in_columns = "n.column_type" in [check.id for check in checked(frame, model).checks]
    assert in_columns == (model is Declared)


@pytest.mark.parametrize("seed", range(3))
def test_tables_in_a_database(seed, duckdb, postgresql):
    frame = pl.DataFrame(list(records(seed, typed=True)), infer_schema_length=None).with_row_index("at")
    wanted = refused(Declared.model_validate, frame.to_dicts())
    loose = {"columns": {"at": "integer", "lines": "array", "grid": "array"}}
    rg.publish(frame, loose, to=(in_jsonb := rg.table(postgresql.url, postgresql.new_name())))
    for table, database in ((duckdb.load(frame), duckdb), (in_jsonb, postgresql)):
        name = database.new_name()
        contract = {"model": create_model("Numbered", __base__=Declared, at=int), "max_quarantined": "100%"}
        rg.publish(table, contract, to=rg.table(database.url, name), quarantine=True)
        assert [at for (at,) in database.sql(f'SELECT "at" FROM {name}_quarantine ORDER BY 1')] == wanted


@pytest.mark.parametrize("to", ["t.jsonl", "t.csv", "t.parquet"])
@pytest.mark.parametrize("model", [Declared, Unusual])
def test_what_is_published_validates_to_the_same_instances(model, to, write):
    given = [
        record | {"counts": {"a": 1}}
        for record in records(0, typed=True)
        if record["word"] and record["x"] == record["x"]
    ]
    contract = {"model": model, "max_quarantined": "100%"}
    rg.publish(given, contract, to=to, quarantine=True)
    wanted = rg.split(given, contract).valid
    again = rg.split(pl.read_parquet(to).to_dicts() if to.endswith("parquet") else to, contract)
    assert (again.valid, again.rejected) == (wanted, [])
    assert len(wanted) > 20
