"""Typed sources: Polars frames, and what other frames are converted to."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import polars as pl

from rowgate.batches import ROW, BatchSource, get_rounded_flag, value_of
from rowgate.contract.model import Contract
from rowgate.errors import SourceError
from rowgate.expressions import types
from rowgate.expressions.types import DataType
from rowgate.header import match_header
from rowgate.layout import Layout, Stored
from rowgate.wording import shorten

_BY_POLARS_NAME = {
    **{name: types.TYPES[name] for name in (*types.INTEGER_RANGES, "float32", "float64", "boolean", *types.TEMPORAL)},
    **dict.fromkeys(("string", "categorical", "enum"), types.STRING),
    **dict.fromkeys(("int128", "uint128"), types.INTEGER),
    **dict.fromkeys(("list", "array"), types.TYPES["array"]),
    "float16": types.TYPES["number"],
    **dict.fromkeys(("struct", "map"), types.TYPES["object"]),
    "null": types.NULL,
}


def stored_type(dtype: pl.DataType) -> DataType:
    if isinstance(dtype, pl.Decimal):
        return types.decimal(dtype.scale, dtype.precision or types.MAX_DIGITS)
    return _BY_POLARS_NAME.get(type(dtype).__name__.lower(), types.ANY)


class Converted(NamedTuple):
    """A column for Polars. It has a type and a label where its dtype does not tell what the source held."""

    values: pl.Series
    type: DataType | None = None
    label: str = ""
    rounded: pl.Series | None = None  # true where the conversion lost digits


def unreadable(rows: int, label: str) -> Converted:
    """A column of a type that fits no declared one."""
    return Converted(pl.Series([label]).new_from_index(0, rows), types.ANY, label)


@lru_cache(maxsize=256)
def typed_layout(
    contract: Contract,
    labels: tuple[str, ...],
    dtypes: tuple[pl.DataType | tuple[DataType, str], ...],
    file: str | None = None,
    from_polars: bool = True,
) -> tuple[Layout, dict[str, int]]:
    header = match_header(labels, contract, text=False, file=file)
    described = [dtype if isinstance(dtype, tuple) else (stored_type(dtype), type_label(dtype)) for dtype in dtypes]
    columns = [Stored(name, *described[at]) for name, at in header.positions.items()]
    for place, (name, at) in enumerate(header.positions.items()):
        column, dtype = contract.columns.get(name), dtypes[at]
        if from_polars and column and column.exact and not column.exact.validate_dtype(dtype):
            label, wanted = (type_name(type, column.conceals) for type in (dtype, column.exact.dtype))
            columns[place] = replace(columns[place], label=label, wanted=wanted)
    return Layout(tuple(columns), header.faults), header.positions


def type_name(dtype: Any, sensitive: bool) -> str:
    return type_label(dtype) if sensitive and "Enum" in str(dtype) else shorten(str(dtype))


def type_label(dtype: pl.DataType) -> str:
    """An Enum's own name lists its categories, which may be sensitive."""
    return type(dtype).__name__


class FrameSource(BatchSource):
    """A frame in memory, which is one batch."""

    in_memory = True

    def __init__(
        self,
        columns: Sequence[Converted],
        labels: Sequence[str],
        height: int,
        contract: Contract,
        from_polars: bool = False,
    ) -> None:
        self._columns = [column.values for column in columns]
        self._rounded_masks = [column.rounded for column in columns]
        self._height = height
        self.labels = labels
        dtypes = tuple((column.type, column.label) if column.type else column.values.dtype for column in columns)
        self.layout, self._positions = typed_layout(contract, tuple(labels), dtypes, None, from_polars)
        self.schemas = [{n: pl.Object() if isinstance(d, tuple) else d for n, d in zip(labels, dtypes, strict=True)}]

    @property
    def has_unnamed_values(self) -> bool:
        named_indexes = set(self._positions.values())
        return any(
            pl.select(build_has_values(pl.lit(values), values.dtype)).item()
            for index, values in enumerate(self._columns)
            if self.labels[index] == "" and index not in named_indexes
        )

    def as_frame(self) -> pl.DataFrame:
        return pl.DataFrame(dict(zip(self.labels, self._columns, strict=True)))

    def batches(self, columns: Collection[str]) -> Iterator[pl.DataFrame]:
        wanted = [self._columns[at].alias(value_of(name)) for name, at in self._positions.items() if name in columns]
        for name, index in self._positions.items():
            if name in columns and (rounded := self._rounded_masks[index]) is not None and rounded.any():
                wanted.append(rounded.alias(get_rounded_flag(name)))
        if wanted:
            yield pl.DataFrame(wanted).with_row_index(ROW)
        else:
            yield pl.int_range(self._height, eager=True).to_frame(ROW)


def build_has_values(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """An aggregate that is true if `column` has a value other than null and blank text."""
    if dtype == pl.String:
        return (column.str.strip_chars() != "").any()
    return column.is_not_null().any()


def polars_source(frame: pl.DataFrame, contract: Contract) -> FrameSource:
    return FrameSource(
        [Converted(column) for column in frame.get_columns()], frame.columns, frame.height, contract, from_polars=True
    )


@contextmanager
def reading(name: str, contract: Contract) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, TypeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        if own := cause.partition("SourceError: ")[2]:  # Polars 1 wraps what a Python source raises
            raise SourceError(own) from None
        if contract.sensitive and not isinstance(error, OSError) and "parquet" not in cause:
            cause = f"{type(error).__name__}. Its text is withheld, because it may quote sensitive values"
        raise SourceError(f"Cannot read {name}: {cause.rstrip('.')}.") from None
