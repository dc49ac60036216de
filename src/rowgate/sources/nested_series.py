"""Vectorized access to the parts of List, Array, Struct and Map series."""

from collections.abc import Sequence
from typing import Any

import polars as pl

HAS_MAP_TYPE = hasattr(pl, "Map")  # added in Polars 2


def is_map(dtype: pl.DataType) -> bool:
    return HAS_MAP_TYPE and isinstance(dtype, pl.Map)


def get_list_dtype(dtype: Any) -> pl.List | None:
    """The List type with the same content as a List, an Array or a Map. None for any other `dtype`."""
    if is_map(dtype):
        return pl.List(pl.Struct({"key": dtype.key, "value": dtype.value}))
    if isinstance(dtype, pl.List | pl.Array):
        return pl.List(dtype.inner)
    return None


def flatten_items(lists: pl.Series) -> pl.Series:
    return lists.explode(empty_as_null=False, keep_nulls=False)


def find_lists_with_item(lists: pl.Series, item_mask: pl.Series) -> pl.Series:
    """For each list, whether `item_mask` is true for one of its items. The mask is aligned with `flatten_items`."""
    mask = pl.repeat(False, len(lists), eager=True)
    if not item_mask.any():
        return mask
    end_offsets = lists.list.len().fill_null(0).cum_sum()
    return mask.scatter(end_offsets.search_sorted(item_mask.arg_true(), side="right").unique().sort(), True)


def replace_items(lists: pl.Series, items: pl.Series) -> pl.Series:
    """Lists of the same lengths as `lists` that hold `items`, which is aligned with `flatten_items`."""
    lengths = lists.list.len().cast(pl.Int64)
    offsets = lengths.cum_sum() - lengths
    indexes = pl.int_ranges(offsets, offsets + lengths, eager=True)
    gather = pl.element().map_batches(items.gather, items.dtype, is_elementwise=True)
    return indexes.list.eval(gather).alias(lists.name)


def replace_fields(structs: pl.Series, fields: Sequence[pl.Series]) -> pl.Series:
    """Structs of `fields` that are null where `structs` is null."""
    if not fields:
        return structs
    rebuilt = pl.DataFrame(fields).to_struct(structs.name)
    return pl.select(pl.when(structs.is_not_null()).then(rebuilt)).to_series()
