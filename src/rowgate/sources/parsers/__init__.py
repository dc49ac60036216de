"""Parses a column of text as its contract says. A cell that does not parse becomes null; nothing raises."""

from collections.abc import Callable

import polars as pl

from rowgate.contract.model import Column
from rowgate.sources.parsers import moments, numbers, structured
from rowgate.sources.parsers.syntax import among, only_where


def parse(text: pl.Series, column: Column, strict: bool) -> pl.Series:
    """`strict` keeps to Table Schema's letter where Rowgate's own contracts differ from it."""
    if column.type.kind in ("string", "any"):
        return text
    parser = _BY_NAME.get(column.type.name) or _BY_KIND[column.type.kind]
    values = parser(text, column, strict)
    if values.null_count() > text.null_count():
        # Few files pad their cells, so only a column with failures pays for trimming.
        trimmed = text.str.strip_chars()
        if (trimmed.str.len_bytes() != text.str.len_bytes()).any():
            return parser(trimmed, column, strict)
    return values


def _boolean(text: pl.Series, column: Column, strict: bool) -> pl.Series:
    true = among(text, column.true_values)
    return only_where(true, true | among(text, column.false_values))


def _list(text: pl.Series, column: Column, strict: bool) -> pl.Series:
    cells = text.str.split(column.delimiter).to_frame("item").with_row_index().explode("item", empty_as_null=True)
    items = cells.with_columns(parse(cells["item"], column.items or Column(), strict).alias("item"))
    lists = items.group_by("index", maintain_order=True).agg("item", sound=pl.col("item").null_count() == 0)
    return lists.select(pl.when("sound").then("item")).to_series()


_Parser = Callable[[pl.Series, Column, bool], pl.Series]
_BY_KIND: dict[str, _Parser] = {
    "integer": numbers.integers,
    "float": numbers.floats,
    "decimal": numbers.decimals,
    "boolean": _boolean,
    "date": moments.dates,
    "time": moments.times,
    "datetime": moments.datetimes,
    "duration": moments.durations,
    "array": structured.json_values,
    "object": structured.json_values,
}
_BY_NAME: dict[str, _Parser] = {"year": numbers.years, "list": _list, "geopoint": structured.geopoints}
