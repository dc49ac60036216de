"""The values at one place inside a column of arrays or objects, laid out as a column of their own.

A nested value means what its JSON means, whether it is held as JSON text or in Polars' own types.
"""

import json
from decimal import Decimal
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from rowgate.batches import flag_of, value_of
from rowgate.checks.shapes import LEAF
from rowgate.contract.model import Column
from rowgate.engines.polars.examples import python_value
from rowgate.engines.polars.nested import json_text, size
from rowgate.expressions import types
from rowgate.expressions.values import canonical_json, exact_number
from rowgate.sources.cell_text import standard_text
from rowgate.sources.cells import typed_cells
from rowgate.sources.frames import stored_type
from rowgate.sources.grids.native_cells import native_columns

SIZE = "size"
_DECODE = json.JSONDecoder(parse_float=Decimal).decode
_CLASSES = {"array": list, "object": dict}
_ABSENT = object()


class Leaves:
    """`counts` says how many of them each of the parent's values holds."""

    def __init__(self, parent: Leaves | None, step: str | None, counts: Any) -> None:
        self._parent, self._step, self._counts = parent, step, counts

    @cached_property
    def _ends(self) -> Any:
        return np.cumsum(self._counts, dtype=np.int64)

    def rows(self, positions: Any) -> Any:
        """The row that holds each of these values."""
        above = positions if self._counts is None else np.searchsorted(self._ends, positions, "right")
        return self._parent.rows(above) if self._parent else above

    def path(self, position: int) -> str:
        if self._parent is None:
            return ""
        above = int(np.searchsorted(self._ends, position, "right"))
        index = position - int(self._ends[above] - self._counts[above])
        return self._parent.path(above) + (f"[{index}]" if self._step is None else f".{self._step}")

    def items(self) -> Leaves:
        raise NotImplementedError

    def field(self, name: str) -> Leaves:
        raise NotImplementedError

    def value(self, position: int) -> Any:
        raise NotImplementedError

    def batch(self, column: Column, *, parsed: bool, whole: bool) -> pl.DataFrame:
        """As a batch with the one column LEAF.

        If `parsed`, text can stand for a number or a Boolean, as in a file. Nested values have their SIZE and, if
        `whole`, their JSON.
        """
        raise NotImplementedError


class JsonLeaves(Leaves):
    def __init__(
        self, values: list[Any], parent: Leaves | None = None, step: str | None = None, counts: Any = None
    ) -> None:
        super().__init__(parent, step, counts)
        self._values = values

    @classmethod
    def from_texts(cls, texts: pl.Series) -> JsonLeaves:
        """A column of JSON text, without its nulls."""
        return cls(list(map(_DECODE, texts.drop_nulls().to_list())), counts=texts.is_not_null().to_numpy())

    def items(self) -> Leaves:
        lists = [value if type(value) is list else () for value in self._values]
        return JsonLeaves(list(chain.from_iterable(lists)), self, None, np.fromiter(map(len, lists), np.int64))

    def field(self, name: str) -> Leaves:
        values = [value.get(name, _ABSENT) for value in self._values if type(value) is dict]
        return JsonLeaves(values, self, name, np.array([type(value) is dict for value in self._values], bool))

    def value(self, position: int) -> Any:
        value = self._values[position]
        return None if value is _ABSENT else exact_number(str(value)) if isinstance(value, Decimal) else value

    def batch(self, column: Column, *, parsed: bool, whole: bool) -> pl.DataFrame:
        values, classes = self._values, set(map(type, self._values))
        absent = pl.Series([value is _ABSENT for value in values] if object in classes else [False], dtype=pl.Boolean)
        values = [None if value is _ABSENT else value for value in values] if object in classes else values
        if wanted := _CLASSES.get(column.type.name):
            fitting = [value if type(value) is wanted else None for value in values]
            sizes = pl.Series([None if value is None else len(value) for value in fitting], dtype=pl.Int64)
            texts = [None if value is None else canonical_json(value) for value in fitting] if whole else None
            missing = pl.Series([value is None for value in values], dtype=pl.Boolean)
            return _nested_batch(sizes, texts and pl.Series(texts, dtype=pl.String), missing, absent)
        if int in classes and (batch := _mostly_whole(values, classes, column, parsed, absent)) is not None:
            return batch
        return _cells_batch(values, column, parsed, absent)


def _cells_batch(values: list[Any], column: Column, parsed: bool, absent: pl.Series) -> pl.DataFrame:
    text, *kinds = native_columns([values], sheet=False)
    return _text_batch(text, kinds[0] if kinds else None, column, parsed, absent)


def _mostly_whole(
    values: list[Any], classes: set[type], column: Column, parsed: bool, absent: pl.Series
) -> pl.DataFrame | None:
    """Only the values that are not whole numbers go through text."""
    if column.type.name != "integer" or column.missing_values:
        return None
    whole = values if classes == {int} else [value if type(value) is int else None for value in values]
    numbers = pl.Series(whole, dtype=pl.Int64, strict=False)
    odd = numbers.is_null().arg_true()
    rest = _cells_batch([values[at] for at in odd], column, parsed, absent.clear())
    if rest[value_of(LEAF)].dtype != pl.Int64:
        return None
    clear = pl.repeat(False, len(values), eager=True)
    return _batch({c.name: (numbers if c.dtype == pl.Int64 else clear.clone()).scatter(odd, c) for c in rest}, absent)


class TypedLeaves(Leaves):
    def __init__(
        self,
        values: pl.Series,
        parent: Leaves | None = None,
        step: str | None = None,
        counts: Any = None,
        absent: bool = False,
    ) -> None:
        super().__init__(parent, step, counts)
        self._values = values.arr.to_list() if isinstance(values.dtype, pl.Array) else values
        self._absent = absent

    def items(self) -> Leaves:
        values = self._values
        if not isinstance(values.dtype, pl.List):
            return TypedLeaves(pl.Series(dtype=pl.Null), self, None, np.zeros(len(values), np.int64))
        flat = values.explode(empty_as_null=False, keep_nulls=False)
        return TypedLeaves(flat, self, None, values.list.len().fill_null(0).to_numpy())

    def field(self, name: str) -> Leaves:
        values = self._values
        if stored_type(values.dtype).kind != "object":
            return TypedLeaves(pl.Series(dtype=pl.Null), self, name, np.zeros(len(values), bool))
        if not isinstance(values.dtype, pl.Struct):  # a map
            maps = [text and _DECODE(text) for text in json_text(values)]
            return JsonLeaves(maps, self._parent, self._step, self._counts).field(name)
        present = values.is_not_null()
        if name not in values.struct.fields:
            return TypedLeaves(pl.Series(dtype=pl.Null).clear(int(present.sum())), self, name, present.to_numpy(), True)
        inner = values.struct.field(name)
        return TypedLeaves(inner.filter(present) if values.has_nulls() else inner, self, name, present.to_numpy())

    def value(self, position: int) -> Any:
        return python_value(self._values, position)

    def batch(self, column: Column, *, parsed: bool, whole: bool) -> pl.DataFrame:
        values, absent = self._values, pl.Series([True]).new_from_index(0, len(self._values) * self._absent)
        if column.type.name not in _CLASSES:
            return _typed_batch(values, column, parsed, absent)
        if stored_type(values.dtype).kind != column.type.kind:
            return _nested_batch(pl.Series(dtype=pl.Int64).clear(len(values)), None, values.is_null(), absent)
        sizes = (
            size(values)
            if whole or column.type.kind == "array"
            else values.is_not_null().replace_strict(True, 0, default=None)
        )
        return _nested_batch(sizes, json_text(values) if whole else None, values.is_null(), absent)


def _typed_batch(values: pl.Series, column: Column, parsed: bool, absent: pl.Series) -> pl.DataFrame:
    stored, declared = stored_type(values.dtype), column.type
    plain = (
        declared.name in ("integer", "number", "string", "boolean", "date", "datetime") and not column.missing_values
    )
    if stored.kind == "null" or (plain and stored.fits(declared)):
        return _batch({value_of(LEAF): values, flag_of("missing", LEAF): values.is_null()}, absent)
    text = standard_text(values)
    kind = (
        "number" if stored.kind in types.NUMERIC else stored.kind if stored.kind in ("boolean", *types.NESTED) else None
    )
    text = text.str.replace(r"\.0+\z", "") if kind == "number" else text
    if stored.kind in types.TEMPORAL and stored.kind == declared.kind:
        kind = stored.kind
    kinds = pl.select(pl.when(text.is_null()).then(pl.lit("null")).otherwise(pl.lit(kind, pl.String))).to_series()
    return _text_batch(text.fill_null(""), kinds, column, parsed, absent)


def _text_batch(
    text: pl.Series, kinds: pl.Series | None, column: Column, parsed: bool, absent: pl.Series
) -> pl.DataFrame:
    if not parsed and column.type.kind in ("boolean", *types.NUMERIC):
        kinds = pl.Series(dtype=pl.String).clear(len(text)) if kinds is None else kinds
        special = text.is_in(["NaN", "Infinity", "-Infinity"]) & (column.type.kind == "float")  # JSON has them as text
        kinds = kinds.zip_with(kinds.is_not_null() | special, pl.Series(["error"]))
    cells = typed_cells(text, kinds, column, strict=False)
    return _batch({series.name: series for series in cells.named(LEAF)}, absent)


def _nested_batch(sizes: pl.Series, texts: Any, missing: pl.Series, absent: pl.Series) -> pl.DataFrame:
    flags = {flag_of("missing", LEAF): missing, flag_of("unparsed", LEAF): sizes.is_null() & ~missing}
    return _batch({SIZE: sizes, **flags, **({value_of(LEAF): texts} if isinstance(texts, pl.Series) else {})}, absent)


def _batch(columns: dict[str, pl.Series], absent: pl.Series) -> pl.DataFrame:
    frame = pl.DataFrame(columns)
    return frame.hstack([absent.alias(flag_of("absent", LEAF))]) if absent.any() else frame
