import random

import polars as pl
import pytest
from helpers import checked
from meanings import CASES


def as_csv(frame, folder):
    frame.write_csv(folder / "table.csv")
    return folder / "table.csv"


def as_parquet(frame, folder):
    frame.write_parquet(folder / "table.parquet")
    return folder / "table.parquet"


def as_file_per_row(frame, folder):
    for number, row in enumerate(frame.iter_slices(1)):
        row.write_parquet(folder / f"{number:03}.parquet")
    return folder


SOURCES = {
    "polars": lambda frame, folder: frame,
    "lazy": lambda frame, folder: frame.lazy(),
    "arrow": lambda frame, folder: frame.to_arrow(),
    "pandas": lambda frame, folder: frame.to_pandas(),
    "dicts": lambda frame, folder: frame.iter_rows(named=True),
    "parquet": as_parquet,
    "files": as_file_per_row,
    "csv": as_csv,
}


def applies(case, source):
    if source == "pandas":  # where NaN is null, and so integers with nulls are floats
        return "nan" not in repr(case.data)
    if source == "csv" and any(dtype in (pl.Duration, pl.List) for dtype in case.frame().dtypes):
        return False  # Polars cannot write them
    return not (source == "dicts" and "nanoseconds" in case.name)


def position(sample, source):
    if source == "files" and sample.file:
        return int(sample.file[-11:-8])
    return sample.row - 2 if source == "csv" else sample.row


@pytest.mark.parametrize(
    ("case", "source"),
    [
        pytest.param(case, source, id=f"{case.name}-{source}")
        for case in CASES
        for source in SOURCES
        if applies(case, source)
    ],
)
def test_the_same_verdict_on_every_source(case, source, tmp_path):
    table = checked(SOURCES[source](case.frame(), tmp_path), {"columns": case.columns, **case.contract}, **case.options)
    found = {
        check.id: (check.status, [position(sample, source) for sample in check.samples])
        for check in table.checks
        if (check.status != "passed" or check.failed_rows) and not (check.status == "skipped" and "type" in check.kind)
    }
    assert found == {id: rows if isinstance(rows, tuple) else ("failed", rows) for id, rows in case.expect.items()}
    assert case.bad_rows in (None, table.bad_rows)


@pytest.mark.parametrize("duplicates", [0, 1, 40_000])
@pytest.mark.parametrize("shape", ["dense", "sparse", "extreme", "text", "float", "composite"])
def test_keys_of_a_large_table(shape, duplicates):
    rng = random.Random(duplicates)
    numbers = [*range(-50, 120_000), *rng.choices(range(120_000), k=duplicates), None, None]
    rng.shuffle(numbers)
    number = pl.col("number")
    key = {
        "dense": {"a": number},
        "sparse": {"a": number * 1_000_003},
        "extreme": {"a": number.replace({-1: -(2**63), -2: 2**63 - 1})},
        "text": {"a": "a long shared prefix " + number.cast(pl.String)},
        "float": {"a": number / 7},
        "composite": {"a": number // 100, "b": (number % 100).cast(pl.String)},
    }[shape]
    frame = pl.DataFrame({"number": numbers}).select(**key)
    result = checked(frame, {"columns": dict.fromkeys(key, "any"), "unique_keys": [list(key)]}, samples=3).checks[-1]
    expected = (frame.is_duplicated() & frame["a"].is_not_null()).arg_true()
    assert (result.failed_rows, [sample.row for sample in result.samples]) == (
        len(expected),
        expected.head(3).to_list(),
    )
