"""Turns a column of JSON text into Polars' nested types: as the contract declares them, and else as the values are."""

import io
import json
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import polars as pl

from rowgate.batches import map_distinct
from rowgate.contract.model import Column
from rowgate.engines.polars.nested import json_text
from rowgate.expressions import tree, types
from rowgate.expressions.values import canonical_json
from rowgate.gate.columns import Outgoing
from rowgate.gate.values import declared_dtype
from rowgate.sources.cells import typed_cells
from rowgate.sources.grids.json_shapes import canonical_pattern, decode_json, decoded_type
from rowgate.sources.nested_series import find_lists_with_item, flatten_items, replace_fields
from rowgate.sources.precision import can_be_rounded, find_rounded

UNDECODABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


def shape_of(batches: Iterable[pl.Series], column: Column) -> pl.DataType:
    """The type that all the values decode to, with text where the contract declares a plain value."""
    shapes = [pl.DataFrame(schema={"value": _declared_shape(column)})]
    for texts in batches:
        irregular = texts.filter(~_are_regular(texts, column))
        if len(distinct := _with_text_leaves(irregular.unique(maintain_order=True), column)):
            lines = io.StringIO(('{"value":' + distinct + "}").str.join("\n").item())
            shapes.append(pl.read_ndjson(lines, infer_schema_length=None).clear())
    return pl.concat(shapes, how="vertical_relaxed").dtypes[0]


def decoded(texts: pl.Series, column: Column, shape: pl.DataType) -> tuple[pl.Series, pl.Series]:
    """The values, and which of them are not what their text says."""
    regular = _are_regular(texts, column)
    quick, quick_changed = _parse_parts(decode_json(texts.filter(regular), _with_numbers(shape, column)), column)
    if regular.all():
        return quick, quick_changed
    others = _with_text_leaves(texts.filter(~regular), column)
    unparsed = decode_json(others, shape)
    values, changed = _parse_parts(unparsed, column)
    changed |= json_text(unparsed).ne_missing(map_distinct(others, without_null_keys, pl.String()))
    order = pl.concat([regular.arg_true(), (~regular).arg_true()]).arg_sort()
    return pl.concat([quick, values]).gather(order), pl.concat([quick_changed, changed]).gather(order)


def _parse_parts(unparsed: pl.Series, column: Column) -> tuple[pl.Series, pl.Series]:
    """The values, and a mask of those in which a declared part lost digits."""
    values = parsed(unparsed, column)
    return values, _find_rounded_parts(unparsed, values, column)


def _find_rounded_parts(unparsed: pl.Series, values: pl.Series, column: Column) -> pl.Series:
    rounded = pl.repeat(False, len(values), eager=True)
    if unparsed.dtype == values.dtype:
        return rounded
    if isinstance(unparsed.dtype, pl.List) and column.items:
        rounded_items = _find_rounded_parts(flatten_items(unparsed), flatten_items(values), column.items)
        return find_lists_with_item(unparsed, rounded_items)
    if isinstance(unparsed.dtype, pl.Struct):
        for name, part in (column.columns or {}).items():
            rounded |= _find_rounded_parts(unparsed.struct.field(name), values.struct.field(name), part)
        return rounded
    return find_rounded(unparsed.cast(pl.String), values, column) if can_be_rounded(column) else rounded


def _are_regular(texts: pl.Series, column: Column) -> pl.Series:
    """Which are null, or have the declared parts in their own types and no others. These need no Python."""
    pattern = canonical_pattern(column)
    return texts.is_null() if pattern is None else texts.str.contains(pattern).fill_null(True)


def _with_numbers(shape: Any, column: Column | None) -> Any:
    if column and isinstance(shape, pl.List):
        return pl.List(_with_numbers(shape.inner, column.items))
    if column and isinstance(shape, pl.Struct):
        return pl.Struct({f.name: _with_numbers(f.dtype, (column.columns or {}).get(f.name)) for f in shape.fields})
    return decoded_type(column) if column and column.type.kind in ("integer", "float", "boolean") else shape


def parsed(values: pl.Series, column: Column | None) -> pl.Series:
    if column is None or not _is_described(column):
        return values
    if isinstance(values.dtype, pl.List):
        inner = parsed(pl.Series(dtype=values.dtype.inner), column.items).dtype
        return values.list.eval(
            pl.element().map_batches(lambda flat: parsed(flat, column.items), inner, is_elementwise=True)
        )
    if isinstance(values.dtype, pl.Struct):
        order = list(dict.fromkeys([*(column.columns or ()), *values.struct.fields]))
        fields = [
            parsed(field, (column.columns or {}).get(field.name)).alias(field.name)
            for field in map(values.struct.field, order)
        ]
        return replace_fields(values, fields)
    leaf = column.as_part()
    found = typed_cells(values, None, leaf, strict=False).values if values.dtype == pl.String else values
    if found.null_count() > values.null_count() and not leaf.missing_values:
        raise pl.exceptions.ComputeError("a value does not fit its declared type")
    return found.cast(declared_dtype(Outgoing("", column, tree.column("", column.type)), None))


def without_null_keys(text: str) -> str:
    def present(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return {key: value for key, value in pairs if value is not None}

    return canonical_json(json.loads(text, parse_float=Decimal, object_pairs_hook=present))


def _is_described(column: Column) -> bool:
    return bool(column.items or column.columns) if column.type.kind in types.NESTED else column.type != types.ANY


def _declared_shape(column: Column) -> pl.DataType:
    if column.type.kind == "array":
        return pl.List(_declared_shape(column.items) if column.items else pl.Null)
    if column.columns:
        return pl.Struct({name: _declared_shape(part) for name, part in column.columns.items()})
    return pl.String() if _is_described(column) else pl.Null()


def _with_text_leaves(texts: pl.Series, column: Column) -> pl.Series:
    """A decoder would round a long number, and could not tell 2 from "2"."""

    def spelt(value: Any, part: Column | None) -> Any:
        if part is None or value is None or isinstance(value, str) or not _is_described(part):
            return value
        if isinstance(value, list):
            return [spelt(item, part.items) for item in value]
        if isinstance(value, dict):
            return {key: spelt(item, (part.columns or {}).get(key)) for key, item in value.items()}
        if isinstance(value, bool):
            return (part.true_values if value else part.false_values)[0]
        return canonical_json(value).replace(".", part.decimal_char)

    if not _is_described(column):
        return texts
    return map_distinct(
        texts, lambda text: canonical_json(spelt(json.loads(text, parse_float=Decimal), column)), pl.String()
    )
