"""Takes a column out of a staged batch: typed as the contract says, or as text."""

from collections.abc import Sequence

import polars as pl

from rowgate.batches import FILE, LINE, describe_first_row, get_rounded_flag, kind_of, text_of, value_of
from rowgate.engines.polars.translate import dtype_of, pinned_integer
from rowgate.errors import DestinationError
from rowgate.expressions import types
from rowgate.gate.columns import Outgoing
from rowgate.gate.conversion import convert_values, find_changed
from rowgate.sources.cell_text import spelt_text
from rowgate.sources.cells import typed_cells
from rowgate.sources.frames import type_label
from rowgate.wording import quote, shorten


def declared_dtype(column: Outgoing, staged: pl.DataType | None) -> pl.DataType:
    """The one type of a column in all its batches. Nested values from text stay JSON text."""
    type = column.declared.type
    if (exact := column.declared.exact) and type.kind not in (*types.NESTED, "any"):
        fitting: pl.DataType = staged if staged is not None and exact.validate_dtype(staged) else exact.dtype
        return fitting
    if type.name in types.INTEGER_RANGES:
        return pinned_integer(type)
    if staged is None or staged == pl.Null or type.kind in ("decimal", "string") or type.pinned:
        return dtype_of(type)
    if type.kind == "integer":
        return staged if staged == pl.UInt64 else pl.Int64()
    return pl.Float64() if type.kind == "float" and staged.is_integer() else staged


def values_of(batch: pl.DataFrame, column: Outgoing) -> pl.Series:
    if value_of(column.name) not in batch:
        return pl.Series(column.name, dtype=pl.Null).clear(batch.height)
    values = batch[value_of(column.name)].alias(column.name)
    if values.dtype == pl.Object:
        raise DestinationError(f"Column {quote(column.name)} holds Python objects. Convert it, or drop it.")
    return values


def typed_forms(columns: Sequence[Outgoing]) -> set[str]:
    """The batch columns that typed rows are made from."""
    return {FILE, LINE, *(form(column.name) for column in columns for form in (value_of, get_rounded_flag))}


def require_whole_times(batch: pl.DataFrame, column: Outgoing, holder: str) -> None:
    """Raise DestinationError if a number or a time lost digits when it was parsed."""
    if get_rounded_flag(column.name) in batch:
        require_no_rounding(batch, column, batch[get_rounded_flag(column.name)], holder)


def require_no_rounding(batch: pl.DataFrame, column: Outgoing, rounded: pl.Series, holder: str) -> None:
    if column.type.kind == "float":
        cause = "It has more digits than a float has. Declare the column as integer, decimal or string."
    elif column.type.kind == "datetime":
        cause = "Its fraction of a second would be rounded. Nanoseconds are limited to the years 1678 to 2261."
    else:
        cause = f"It has more digits than the type {column.type} has. Declare the column as string."
    require_held(batch, column, rounded, holder, cause)


def exactly(batch: pl.DataFrame, column: Outgoing, values: pl.Series, dtype: pl.DataType, holder: str) -> pl.Series:
    """The values in another type, which must give them back."""
    if values.dtype == dtype:
        return values
    converted = convert_values(values, dtype)
    # The field names of a struct can be the keys of sensitive objects.
    label = shorten(str(dtype)) if dtype.is_nested() and not column.declared.conceals else type_label(dtype)
    require_held(batch, column, find_changed(values, converted), holder, f"The column is {label} there.")
    return converted


def require_held(batch: pl.DataFrame, column: Outgoing, changed: pl.Series, holder: str, cause: str) -> None:
    if changed.any():
        location = describe_first_row(batch, changed)
        raise DestinationError(f"{holder} cannot hold the value of {quote(column.name)} in {location}. {cause}")


def as_spelt(values: pl.Series, column: Outgoing) -> pl.Series:
    try:
        return spelt_text(values, column.declared)
    except pl.exceptions.PolarsError:
        raise DestinationError(
            f"Column {quote(column.name)} has a type that has no text. Convert it, or drop it."
        ) from None


def texts_of(batch: pl.DataFrame, column: Outgoing) -> tuple[pl.Series, pl.Series | None]:
    """Text that reads back as the same cells, and the kinds of those that JSON can hold as they came.

    A text source's cells stay as they are written, unless their own type let them be spelt otherwise.
    """
    values = values_of(batch, column)
    if text_of(column.name) not in batch:
        return as_spelt(values, column), None
    texts = batch[text_of(column.name)].alias(column.name)
    if kind_of(column.name) not in batch:
        return texts, None
    kinds = batch[kind_of(column.name)]
    misread = values.is_not_null() & typed_cells(texts, None, column.declared, False).values.ne_missing(values)
    if (misread := misread & kinds.is_not_null()).any():
        if values.dtype.is_float():  # the text can have more digits than the value
            respelled = texts.str.replace(".", column.declared.decimal_char, literal=True)
        else:
            respelled = spelt_text(values, column.declared)
        texts = respelled.zip_with(misread, texts)
    frame = pl.DataFrame({"text": texts, "kind": kinds, "misread": misread})
    present, as_came = pl.when(pl.col("kind").ne_missing("null")).then("text"), pl.when(~pl.col("misread")).then("kind")
    texts, kinds = frame.select(present, as_came)
    return texts.alias(column.name), kinds
