"""Converts a series to another type at any depth, and finds the values that the conversion changed."""

from typing import Any

import polars as pl

from rowgate.expressions import types
from rowgate.sources.frames import stored_type
from rowgate.sources.nested_series import (
    find_lists_with_item,
    flatten_items,
    get_list_dtype,
    is_map,
    replace_fields,
    replace_items,
)


def is_convertible(source: pl.DataType, target: pl.DataType) -> bool:
    """Polars also casts between kinds, such as a date to an integer, which gives another value."""
    kinds = {stored_type(source).kind, stored_type(target).kind}
    return (len(kinds) == 1 and is_map(source) == is_map(target)) or kinds <= types.NUMERIC


def convert_values(values: pl.Series, dtype: Any) -> pl.Series:
    """`values` as `dtype`. Struct fields match by name. A part that `dtype` cannot represent becomes null."""
    if values.dtype == dtype:
        return values
    if values.null_count() == len(values) or not is_convertible(values.dtype, dtype):
        return _build_nulls(values.name, dtype, len(values))
    if isinstance(dtype, pl.Struct):
        fields = [convert_values(_get_field(values, field.name), field.dtype) for field in dtype.fields]
        return replace_fields(values, fields) if fields else _build_nulls(values.name, dtype, len(values))
    if list_dtype := get_list_dtype(dtype):
        lists = _to_list(values)
        values = replace_items(lists, convert_values(flatten_items(lists), list_dtype.inner))
        if isinstance(dtype, pl.Array):
            values = pl.select(pl.when(values.list.len() == dtype.size).then(values)).to_series()
    try:
        return values.cast(dtype, strict=False)
    except pl.exceptions.PolarsError:
        return _build_nulls(values.name, dtype, len(values))


def find_changed(original: pl.Series, converted: pl.Series) -> pl.Series:
    """A mask without nulls, true where `converted`, from `convert_values`, does not equal `original`.

    A null struct field equals an absent one.
    """
    if original.dtype == converted.dtype:
        return pl.repeat(False, len(original), eager=True)
    is_lost = original.is_not_null() & converted.is_null()
    if converted.null_count() == len(converted):
        return is_lost
    if isinstance(original.dtype, pl.Struct):
        changed = is_lost
        for name in original.struct.fields:
            changed = changed | find_changed(original.struct.field(name), _get_field(converted, name))
        return changed
    if get_list_dtype(original.dtype):
        lists = pl.select(pl.when(~is_lost).then(_to_list(original))).to_series()
        changed_items = find_changed(flatten_items(lists), flatten_items(_to_list(converted)))
        return is_lost | find_lists_with_item(lists, changed_items)
    # 0.1 is preserved by a Float32 that prints as 0.1.
    if converted.dtype == pl.Float32 and not original.dtype.is_integer():
        converted = converted.cast(pl.String)
    try:
        return converted.cast(original.dtype, strict=False).ne_missing(original)
    except pl.exceptions.PolarsError:
        return original.is_not_null()


def merge_dtypes(first: Any, second: Any) -> Any:
    """A type for the values of both types. Where there is none it is `first`, and `find_changed` reports the loss."""
    if first == pl.Null:
        return second
    if first == second or not is_convertible(first, second):
        return first
    if is_map(first):
        return pl.Map(merge_dtypes(first.key, second.key), merge_dtypes(first.value, second.value))
    if isinstance(first, pl.List | pl.Array):
        return pl.List(merge_dtypes(first.inner, second.inner))
    if isinstance(first, pl.Struct):
        fields = dict(first.to_schema())
        for field in second.fields:
            fields[field.name] = merge_dtypes(fields.get(field.name, pl.Null()), field.dtype)
        return pl.Struct(fields)
    return _merge_scalar_dtypes(first, second)


def resolve_null_dtypes(existing: Any, new: Any) -> Any:
    """`existing`, with each part of type Null replaced by the corresponding part of `new`."""
    if existing == pl.Null:
        return new
    if isinstance(existing, pl.List) and isinstance(new, pl.List | pl.Array):
        return pl.List(resolve_null_dtypes(existing.inner, new.inner))
    if isinstance(existing, pl.Struct) and isinstance(new, pl.Struct):
        new_fields = new.to_schema()
        return pl.Struct(
            {
                field.name: resolve_null_dtypes(field.dtype, new_fields.get(field.name, pl.Null()))
                for field in existing.fields
            }
        )
    return existing


def _merge_scalar_dtypes(first: pl.DataType, second: pl.DataType) -> pl.DataType:
    if isinstance(first, pl.Datetime | pl.Duration) and isinstance(second, pl.Datetime | pl.Duration):
        time_unit = min(first.time_unit, second.time_unit, key=("ns", "us", "ms").index)
        return pl.Datetime(time_unit, first.time_zone) if isinstance(first, pl.Datetime) else pl.Duration(time_unit)
    if stored_type(first).kind == "string":
        return pl.String()
    if not first.is_numeric():
        return first
    # The supertype of UInt64 and a signed type has 128 bits, which few Parquet readers support.
    if pl.UInt64 in (first, second) and (first.is_signed_integer() or second.is_signed_integer()):
        return first
    frames = [pl.DataFrame(schema={"value": dtype}) for dtype in (first, second)]
    return pl.concat(frames, how="vertical_relaxed").dtypes[0]


def _to_list(values: pl.Series) -> pl.Series:
    return values.cast(get_list_dtype(values.dtype) or values.dtype)


def _get_field(structs: pl.Series, name: str) -> pl.Series:
    if name in structs.struct.fields:
        return structs.struct.field(name)
    return _build_nulls(name, pl.Null(), len(structs))


def _build_nulls(name: str, dtype: pl.DataType, length: int) -> pl.Series:
    return pl.Series(name, dtype=dtype).clear(length)
