"""Concatenates two Polars or two pandas frames without changing a value."""

import sys
from collections.abc import Hashable
from typing import Any

import polars as pl


class ConcatenationError(Exception):
    """The frames cannot be concatenated without changing a value. The message contains no cell value."""


def concatenate_frames(stored: Any, added: Any, *, fixed_schema: bool) -> Any:
    """Return the rows of `stored`, then those of `added`. A column that one frame lacks is null in its rows.

    With `fixed_schema`, the values of `added` must fit the types of `stored`, as in a database table.
    """
    if len(stored) == 0 and not fixed_schema:
        return added
    if isinstance(stored, pl.DataFrame):
        return _concatenate_polars(stored, added, fixed_schema=fixed_schema)
    return _concatenate_pandas(stored, added, fixed_schema=fixed_schema)


def _build_type_error(name: Hashable) -> ConcatenationError:
    return ConcatenationError(f"The stored and the new values of column {name!r} have incompatible types.")


def _concatenate_polars(stored: pl.DataFrame, added: pl.DataFrame, *, fixed_schema: bool) -> pl.DataFrame:
    stored_columns, added_columns = stored.to_dict(), added.to_dict()
    for name, stored_column in stored_columns.items():
        added_column = added_columns.get(name)
        if added_column is None or added_column.dtype == stored_column.dtype:
            continue
        if _is_lossless_cast(added_column, stored_column.dtype):
            added_columns[name] = _cast_column(added_column, stored_column.dtype)
        elif not fixed_schema and _is_lossless_cast(stored_column, added_column.dtype):
            stored_columns[name] = _cast_column(stored_column, added_column.dtype)
        else:
            raise _build_type_error(name)
    return pl.concat([pl.DataFrame(stored_columns), pl.DataFrame(added_columns)], how="diagonal")


def _cast_column(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.null_count() == len(column):  # Polars has no cast between some types, even for nulls
        return pl.Series(column.name, dtype=dtype).clear(len(column))
    return column.cast(dtype)


def _is_lossless_cast(column: pl.Series, dtype: pl.DataType) -> bool:
    if column.null_count() == len(column):
        return True
    # A round trip alone would accept 1 as "1", or a naive timestamp as UTC.
    if _get_type_category(column.dtype) != _get_type_category(dtype):
        return False
    try:
        return column.cast(dtype).cast(column.dtype).equals(column)
    except pl.exceptions.PolarsError:
        return False


def _get_type_category(dtype: Any) -> Hashable:
    """Equal for two types that differ only in width, precision, encoding or time zone."""
    if dtype.is_integer() or dtype.is_float():
        return "number"
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        return "string"
    if isinstance(dtype, pl.Datetime):
        return "naive datetime" if dtype.time_zone is None else "aware datetime"
    if isinstance(dtype, pl.List | pl.Array):
        return "list", _get_type_category(dtype.inner)
    if isinstance(dtype, pl.Struct):
        return tuple((field.name, _get_type_category(field.dtype)) for field in dtype.fields)
    return str(dtype.base_type())


def _concatenate_pandas(stored: Any, added: Any, *, fixed_schema: bool) -> Any:
    pandas = sys.modules["pandas"]
    if stored.index.names != added.index.names:
        raise ConcatenationError("The stored and the new rows have different index names.")
    if not stored.columns.is_unique or not added.columns.is_unique:
        raise ConcatenationError("A column name occurs more than once.")
    merged = pandas.concat([stored, added])
    for original, result in ((stored, merged.iloc[: len(stored)]), (added, merged.iloc[len(stored) :])):
        for name, column in original.items():
            if not _has_same_values(column, result[name]):
                raise _build_type_error(name)
    if fixed_schema:
        for name, column in stored.items():
            if merged[name].dtype != column.dtype and not pandas.api.types.is_string_dtype(merged[name].dropna()):
                raise _build_type_error(name)
    return merged


def _has_same_values(original: Any, result: Any) -> bool:
    """Whether the pandas column `original` survived its promotion to the dtype of `result`."""
    if original.dtype == result.dtype or original.isna().all():
        return True
    if result.dtype == object and original.dtype.kind != "O":
        return False  # numbers or timestamps among other objects, which a typed format cannot store
    return bool(original.dropna().astype(object).array.equals(result.dropna().astype(object).array))
