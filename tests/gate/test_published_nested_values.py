"""Nested values in Parquet and Delta: appends, inputs whose files differ in type, and models."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Literal, TypedDict

import polars as pl
import pytest
from deltalake import DeltaTable
from pydantic import AwareDatetime, BaseModel, ConfigDict, create_model

import rowgate as rg
from rowgate.sources.nested_series import HAS_MAP_TYPE

ANY_COLUMN = {"columns": {"v": "any"}}
destinations = pytest.mark.parametrize("to", ["out.parquet", "out.delta"])


@pytest.fixture(autouse=True)
def use_empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_values(path):
    frame = pl.DataFrame(DeltaTable(path).scan()) if path.endswith(".delta") else pl.read_parquet(path)
    return (frame.sort("id") if "id" in frame else frame)["v"].to_list()


def append_value(to, row_id, value):
    rg.publish(pl.DataFrame({"id": [row_id], "v": [value]}), ANY_COLUMN, to=to, mode="append")


def write_parquet_directory(columns):
    Path("in").mkdir()
    for index, values in enumerate(columns):
        pl.DataFrame({"id": index, "v": values}).write_parquet(f"in/{index}.parquet")
    return "in"


@destinations
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([1], [date(2024, 1, 1)]),
        ([1], [True]),
        ([1], ["7"]),
        ([1], [1.5]),
        ([1], [[1]]),
        (["a"], [7]),
        ([0.5], [2**53 + 1]),
        ([date(2024, 1, 1)], [datetime(2024, 1, 1)]),
        ({"a": 1}, {"b": 1}),
        ({"a": 1}, {"a": 1, "b": 2}),
        ({"a": 1}, {"a": True}),
        ([{"a": [1]}], [{"a": []}, None, {"a": ["7"]}]),
        ({"a": 1, "b": []}, {"a": "x", "b": [1]}),
    ],
)
def test_append_of_nested_value_that_column_would_change_is_refused(to, old, new):
    append_value(to, 1, old)
    with pytest.raises(rg.DestinationError, match='"v" in row 0'):
        append_value(to, 2, new)
    assert read_values(to) == [old]


@destinations
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([0.5], [1, None], [1.0, None]),
        ([1], [], []),
        ([1], [None], [None]),
        ({"a": 1, "b": 2}, {"b": 3, "a": 4}, {"a": 4, "b": 3}),
        ({"a": 1, "b": 2}, {"b": 3}, {"a": None, "b": 3}),
        ({"a": 1}, {"a": 2, "b": None}, {"a": 2}),
        ([{"a": 1, "b": "x"}], [None, {"b": "y", "a": 2}], [None, {"a": 2, "b": "y"}]),
    ],
)
def test_append_of_nested_value_that_fits_keeps_old_and_new_values(to, old, new, expected):
    append_value(to, 1, old)
    append_value(to, 2, new)
    assert read_values(to) == [old, expected]


@destinations
def test_append_of_json_text_to_integer_lists_names_the_line(write, to):
    append_value(to, 1, [1])
    source = write("in.jsonl", '{"id":2,"v":[]}\n{"id":3,"v":null}\n{"id":4,"v":["7"]}\n')
    with pytest.raises(rg.DestinationError, match='"v" in line 3'):
        rg.publish(source, {"columns": {"id": "integer", "v": "array"}}, to=to, mode="append")


def test_append_of_list_with_other_length_to_parquet_array_is_refused():
    pl.DataFrame({"v": pl.Series([[1, 2]], dtype=pl.Array(pl.Int64, 2))}).write_parquet("out.parquet")
    with pytest.raises(rg.DestinationError, match='"v" in row 1'):
        rg.publish(pl.DataFrame({"v": [[3, 4], [5]]}), ANY_COLUMN, to="out.parquet", mode="append")


@destinations
@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([[[]], [[1, 2]]], [[], [1, 2]]),
        ([[[None]], [[[1]]]], [[None], [[1]]]),
        ([[{"a": 1}], [{"a": 2, "b": "x"}]], [{"a": 1, "b": None}, {"a": 2, "b": "x"}]),
        ([[[{"a": []}]], [[{"b": 1, "a": [2]}]]], [[{"a": [], "b": None}], [{"a": [2], "b": 1}]]),
        ([[[1]], [[0.5]]], [[1], [0.5]]),
        ([pl.Series([1], dtype=pl.Int8), [300]], [1, 300]),
        ([pl.Series(["a"], dtype=pl.Enum(["a"])), ["b"]], ["a", "b"]),
        (
            [pl.Series([datetime(2026, 1, 1)], dtype=pl.Datetime("ms")), [datetime(2026, 1, 1, microsecond=1)]],
            [datetime(2026, 1, 1), datetime(2026, 1, 1, microsecond=1)],
        ),
    ],
)
def test_publish_of_parquet_files_with_compatible_types_keeps_all_values(to, order, columns, expected):
    rg.publish(write_parquet_directory(order(columns)), ANY_COLUMN, to=to)
    assert read_values(to) == list(order(expected))


@destinations
def test_publish_of_parquet_files_with_incompatible_items_names_the_file(to):
    with pytest.raises(rg.DestinationError, match=r'"v" in row 0 of in/1\.parquet'):
        rg.publish(write_parquet_directory([[[1]], [["7"]]]), ANY_COLUMN, to=to)


def test_quarantine_of_parquet_files_whose_struct_gains_a_field_keeps_the_field():
    source = write_parquet_directory([[{"a": 1}], [{"a": 1}], [{"a": 2, "b": "x"}]])
    contract = {"columns": {"id": {"type": "integer", "maximum": 1}, "v": "object"}}
    rg.publish(source, contract, to="out.parquet", quarantine=True)
    assert read_values("out_quarantine.parquet") == [{"a": 2, "b": "x"}]


class Shelf(BaseModel):
    counts: dict[str, int]


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    breed: str


class Labels(BaseModel):
    model_config = ConfigDict(extra="allow")
    name: str


class Size(TypedDict, total=False):
    width: int
    height: int


def publish_with_model(annotation, values, to, mode="replace"):
    model = create_model("Row", v=annotation)
    rg.publish([{"v": value} for value in values], model, to=to, mode=mode)
    return model


def validate_published_values(model, to):
    return [row.v for row in rg.split(to, model).valid]


@destinations
@pytest.mark.parametrize(
    ("annotation", "values"),
    [
        (dict[str, int], [{"nails": 1}, {"bolts": 2}, {}]),
        (dict[str, int | None] | None, [{"nails": None}, None, {"bolts": 2}]),
        (dict[int, float], [{1: 1.0}, {2: 0.5}]),
        (dict[str, dict[str, list[int]]], [{"a": {"b": [1]}}, {"c": {"d": []}}]),
        (dict[str, AwareDatetime], [{"a": datetime(2026, 1, 1, tzinfo=UTC)}, {"b": datetime(2026, 1, 2, tzinfo=UTC)}]),
        (dict[str, list[Cat]], [{"a": [Cat(kind="cat", lives=9)]}, {"b": [Cat(kind="cat", lives=1)]}]),
        (list[Shelf], [[Shelf(counts={"nails": 1})], [Shelf(counts={"bolts": 2})]]),
    ],
)
def test_publish_of_model_dict_validates_to_the_input_or_is_refused_without_map_type(to, annotation, values):
    if HAS_MAP_TYPE:
        assert validate_published_values(publish_with_model(annotation, values, to), to) == values
    else:
        with pytest.raises(rg.DestinationError, match='"v" in row 0'):
            publish_with_model(annotation, values, to)


@destinations
@pytest.mark.parametrize(
    ("annotation", "values"),
    [
        (dict[str, int], [{"nails": 1}, {"nails": 2}]),
        (dict[str, Any], [{"a": 1, "b": "x"}, {"a": 2, "b": None}]),
        (Cat | Dog, [Cat(kind="cat", lives=9), Dog(kind="dog", breed="pug")]),
    ],
)
def test_publish_of_model_objects_that_a_struct_preserves_validates_to_the_input(to, annotation, values):
    assert validate_published_values(publish_with_model(annotation, values, to), to) == values


@destinations
@pytest.mark.parametrize(
    ("annotation", "values"),
    [
        (dict[str, Any], [{"a": 1}, {"b": "x"}]),
        (Size, [{"width": 1}, {"height": 2}]),
        (Labels, [{"name": "a"}, {"name": "b", "colour": "red"}]),
    ],
)
def test_publish_of_model_objects_that_would_gain_keys_is_refused(to, annotation, values):
    with pytest.raises(rg.DestinationError, match='"v" in row 0'):
        publish_with_model(annotation, values, to)


@destinations
def test_append_of_model_object_to_struct_with_more_fields_is_refused(to):
    publish_with_model(dict[str, Any], [{"a": 1, "b": 2}], to)
    with pytest.raises(rg.DestinationError, match='"v" in row 0'):
        publish_with_model(dict[str, Any], [{"a": 1}], to, mode="append")


@destinations
def test_append_of_model_dict_keeps_old_and_new_values(to):
    publish_with_model(dict[str, float], [{"a": 0.5}], to)
    publish_with_model(dict[str, float], [{"a": 1.0}], to, mode="append")
    assert sorted(value["a"] for value in read_values(to)) == [0.5, 1.0]


@pytest.mark.parametrize(
    ("annotation", "values"),
    [
        (dict[str, Cat], [{key: Cat(kind="cat", lives=9)} for key in "ab"]),
        (dict[str, dict[str, Cat]], [{key: {key: Cat(kind="cat", lives=9)}} for key in "ab"]),
    ],
)
def test_publish_of_model_dict_of_models_to_delta_is_refused(annotation, values):
    with pytest.raises(rg.DestinationError, match='"v"'):
        publish_with_model(annotation, values, "out.delta")
