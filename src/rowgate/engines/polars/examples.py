"""Reads failing rows out of a batch."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from rowgate.batches import FILE, LINE, ROW, ROW_FAULTS, text_of, tree_of, value_of
from rowgate.engines.findings import Example

# The days since 1970 that Python's dates can hold, and that Polars can write.
_PYTHON_DAYS = range(-719_161, 2_932_896)
_POLARS_DAYS = 90_000_000
_FIRST_ROWS, _MOST_ROWS = 2**15, 2**21  # that are looked through at a time


def example_at(frame: pl.DataFrame, at: int, columns: Iterable[str], kind: str = "") -> Example:
    names = set(frame.columns)

    def cell(name: str) -> Any:
        return python_value(frame.get_column(name), at) if name in names else None

    def shown(name: str) -> Any:
        tree = cell(tree_of(name))
        return cell(text_of(name) if text_of(name) in names else value_of(name)) if tree is None else tree

    faults = {fault: cell(fault) for fault in ROW_FAULTS}
    return Example(
        cells={name: shown(name) for name in columns},
        file=cell(FILE),
        row=cell(ROW),
        line=cell(LINE),
        shifted=any(faults.values()),
        fault=faults.get(kind),
    )


def python_value(values: pl.Series, at: int) -> Any:
    if values.dtype == pl.String or values.dtype.is_integer():
        return values.item(at)
    one = values.slice(at, 1)
    if one.dtype == pl.Float32:
        one = one.cast(pl.String).cast(pl.Float64)  # 0.1, not 0.10000000149
    elif one.dtype in (pl.Date, pl.Datetime):
        days = one.cast(pl.Date).to_physical().item()
        if days is not None and days not in _PYTHON_DAYS:
            return f"{days:,} days from 1970-01-01" if abs(days) > _POLARS_DAYS else one.cast(pl.String).item()
    return one.to_list()[0]


def first_true(mask: pl.Series, count: int) -> list[int]:
    found: list[int] = []
    start, rows = 0, _FIRST_ROWS
    while len(found) < count and start < len(mask):
        found += [start + at for at in mask.slice(start, rows).arg_true().head(count - len(found)).to_list()]
        start, rows = start + rows, min(rows * 8, _MOST_ROWS)
    return found
