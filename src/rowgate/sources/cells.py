"""Sorts a column's cells into values, missing ones and ones that are not of the column's type."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from rowgate.batches import flag_of, map_distinct, stack, value_of
from rowgate.contract.model import Column
from rowgate.contract.spelling import Spelling
from rowgate.expressions import types
from rowgate.sources.grids.native_cells import FITS
from rowgate.sources.parsers import parse
from rowgate.sources.parsers.syntax import among, only_where

_ALONE = (*types.NESTED, "datetime")  # a datetime's unit depends on the other cells of its column


@dataclass(frozen=True)
class TypedCells:
    values: pl.Series
    missing: pl.Series | None  # None where no cell is
    unparsed: pl.Series | None
    misfit_kind: str | None = None  # the kind of a cell whose own type is not the column's

    def named(self, column: str) -> list[pl.Series]:
        flags = {"missing": self.missing, "unparsed": self.unparsed}
        marked = [marks.alias(flag_of(name, column)) for name, marks in flags.items() if marks is not None]
        return [self.values.alias(value_of(column)), *marked]

    def slice(self, start: int, rows: int) -> TypedCells:
        flags = (None if marks is None else marks.slice(start, rows) for marks in (self.missing, self.unparsed))
        missing, unparsed = (marks if marks is not None and marks.any() else None for marks in flags)
        return TypedCells(self.values.slice(start, rows), missing, unparsed)


def spelt_alike(columns: Mapping[str, Column]) -> list[list[str]]:
    """The names, in groups whose cells are parsed in the same way."""
    groups: dict[object, list[str]] = {}
    for name, column in columns.items():
        spelling = (column.type, *(getattr(column, key) for key in Spelling.model_fields))
        groups.setdefault(name if column.type.kind in _ALONE else spelling, []).append(name)
    return list(groups.values())


def typed_together(texts: Sequence[pl.Series], column: Column, strict: bool) -> list[TypedCells]:
    """Columns that are spelt alike, parsed as one: in a wide table, most of the time would go to the calls."""
    if len(texts) > 1:
        rows, cells = len(texts[0]), typed_cells(pl.concat(texts), None, column, strict)
        if cells.values.dtype != pl.Int128:  # which only the column with the large number may be
            return [cells.slice(at * rows, rows) for at in range(len(texts))]
    return [typed_cells(text, None, column, strict) for text in texts]


def typed_cells(text: pl.Series, kinds: pl.Series | None, column: Column, strict: bool) -> TypedCells:
    """A null in `text` is a cell that the row lacks. That is the row's fault, so it is not missing or unparsed."""
    missing = among(text, column.missing_values)
    if kinds is not None:
        missing = (missing & kinds.ne_missing("error")) | kinds.eq_missing("null")
    any_missing = missing.any()
    present = only_where(text, ~missing) if any_missing else text
    misfit_kind = None
    if kinds is None:
        values = parse(present, column, strict)
    else:
        values, misfit_kind = _with_native(present, kinds, column, strict)
    if values.null_count() == present.null_count():
        return TypedCells(values, missing if any_missing else None, None)

    unparsed = values.is_null() & present.is_not_null()
    if not strict:  # spaces around a number do not count, and nor do those around nothing
        padded = unparsed & among(text.str.strip_chars(), column.missing_values)
        padded = padded if kinds is None else padded & kinds.is_null()
        missing, unparsed = missing | padded, unparsed & ~padded
    return TypedCells(values, missing, unparsed, misfit_kind)


def _with_native(text: pl.Series, kinds: pl.Series, column: Column, strict: bool) -> tuple[pl.Series, str | None]:
    """A cell with a type of its own is in the standard spelling, whatever the column's is, and must fit as it is."""
    kind = column.type.kind
    found = [found for found in kinds.filter(text.is_not_null()).unique(maintain_order=True) if found]
    fitting = [found for found in found if kind in FITS.get(found, ()) or (kind == "any" and found != "error")]
    native = only_where(text, among(kinds, fitting))
    values = _native_values(native, column, strict)
    if (written := only_where(text, kinds.is_null())).null_count() < len(text):
        both = stack([values.to_frame("value"), parse(written, column, strict).to_frame("value")]).to_series()
        values = both.tail(len(text)).zip_with(kinds.is_null(), both.head(len(text)))
    return values, next((misfit for misfit in found if misfit not in fitting), None)


def _native_values(text: pl.Series, column: Column, strict: bool) -> pl.Series:
    standard = Column.model_construct(type=column.type, items=column.items)
    match column.type.name:
        case "datetime":
            text = text.str.replace(r"\A[0-9-]{10}\z", "${0}T00:00:00")
        case "duration":
            text = text.str.replace(r"\A([0-9]+):([0-9]+):([0-9.]+)\z", "PT${1}H${2}M${3}S")
        case "year":
            text = text.str.zfill(4)
        case "array" | "object":  # it is in the one spelling already
            return only_where(text, text.str.starts_with("[" if column.type.name == "array" else "{"))
        case "list":
            return _native_list(text, column, strict)
        case "geopoint" | "geojson":
            standard = column
    return parse(text, standard, strict)


def _native_list(text: pl.Series, column: Column, strict: bool) -> pl.Series:
    def joined(array: str) -> str | None:
        items = json.loads(array, parse_float=str)  # a float would round a decimal item
        plain = isinstance(items, list) and all(isinstance(item, str | int | float) for item in items)
        return "\0".join(item if isinstance(item, str) else json.dumps(item) for item in items) if plain else None

    values = parse(map_distinct(text, joined, pl.String()), column.model_copy(update={"delimiter": "\0"}), strict)
    return pl.select(pl.when(text == "[]").then(pl.lit([], values.dtype)).otherwise(values)).to_series()
