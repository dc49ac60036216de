"""`BatchSource.has_unnamed_values` distinguishes data under a blank header from a trailing delimiter."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pydantic import BaseModel

import rowgate as rg
from rowgate.sources.files import describe_file
from rowgate.sources.opening import open_files, open_object


class Car(BaseModel):
    mpg: int


def read_has_unnamed_values(source):
    list(source.batches(["mpg"]))
    return source.has_unnamed_values


def open_csv(directory, text, contract):
    path = directory / "cars.csv"
    path.write_text(text)
    return open_files(describe_file(path.name, path, contract.read), contract)


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        (",mpg\nSaloon,21\n", {}, True),
        ("mpg, \n21,\n23,Estate\n", {}, True),
        ("mpg,\n21,\n23, \n", {}, False),
        ("mpg,name\n21,Saloon\n", {}, False),
        (",mpg\n,21\nTotal,21\n", {"read": {"footer_rows": 1}}, False),
        (",mpg\nSaloon,21\n", {"columns": {"": "string", "mpg": "integer"}}, False),
        (",mpg\nSaloon,21\n", {"extra_columns": "forbid"}, False),
    ],
)
def test_has_unnamed_values_for_csv_is_true_only_for_unreported_data(tmp_path, text, settings, expected):
    contract = rg.Contract(**{"columns": {"mpg": "integer"}, **settings})
    assert read_has_unnamed_values(open_csv(tmp_path, text, contract)) is expected


def test_has_unnamed_values_for_csv_with_model_is_true(tmp_path):
    assert read_has_unnamed_values(open_csv(tmp_path, ",mpg\nSaloon,21\n", rg.load(Car))) is True


@pytest.mark.parametrize(("value", "expected"), [("Saloon", True), (0, True), ("", False), (None, False)])
@pytest.mark.parametrize("build_data", [list, pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.Table.from_pylist])
def test_has_unnamed_values_for_object_is_true_only_for_non_empty_cell(build_data, value, expected):
    source = open_object(build_data([{"": value, "mpg": 21}]), rg.Contract(columns={"mpg": "integer"}))
    assert read_has_unnamed_values(source) is expected


def test_has_unnamed_values_for_pandas_value_after_sampled_rows_is_true():
    frame = pd.DataFrame({"": [""] * 2000 + ["Saloon"], "mpg": 21})
    assert read_has_unnamed_values(open_object(frame, rg.Contract(columns={"mpg": "integer"}))) is True
