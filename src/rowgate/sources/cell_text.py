"""Spells values as text that the parsers read back."""

import polars as pl

from rowgate.contract.model import Column
from rowgate.contract.spelling import directives
from rowgate.engines.polars.nested import json_text
from rowgate.expressions.values import canonical_json
from rowgate.sources.nested_series import flatten_items, get_list_dtype, is_map, replace_fields, replace_items

_CLOCK = "%H:%M:%S%.f"
_IN_UTC = {"%f": "%6f", "%z": "+00:00", "%Z": "UTC"}
_POINTS = {None: ("", ", ", ""), "array": ("[", ", ", "]"), "object": ('{"lon": ', ', "lat": ', "}")}


def standard_text(values: pl.Series) -> pl.Series:
    """ISO 8601 for times, JSON for nested values, and base64 for bytes."""
    dtype = values.dtype
    if isinstance(dtype, pl.Datetime):
        return in_utc(values).dt.to_string(f"%Y-%m-%dT{_CLOCK}{'Z' if dtype.time_zone else ''}")
    if dtype == pl.Time:
        return values.dt.to_string(_CLOCK)
    if dtype == pl.Duration:
        return duration_text(values, "{}PT{}H{}M{}S")
    if dtype == pl.Binary:
        return values.bin.encode("base64")
    if dtype in (pl.List(pl.String), pl.List(pl.Int64)):
        return as_json(values)
    if dtype.is_nested():
        cells = _format_non_json_parts(values).to_list()
        return pl.Series(values.name, [None if v is None else canonical_json(v) for v in cells], pl.String)
    return values.cast(pl.String)


def _format_non_json_parts(values: pl.Series) -> pl.Series:
    """Replace with their standard text the nested parts that `str` of the Python value would not preserve.

    Python's times have no nanoseconds, and no parser reads the `str` of a timedelta or of bytes.
    """
    if isinstance(values.dtype, pl.Struct):
        return replace_fields(values, [_format_non_json_parts(field) for field in values.struct.unnest()])
    if list_dtype := get_list_dtype(values.dtype):
        lists = values.cast(list_dtype)
        items = flatten_items(lists)
        formatted = _format_non_json_parts(items)
        if formatted.dtype == items.dtype:
            return values
        lists = replace_items(lists, formatted)
        if is_map(values.dtype):
            return lists.cast(pl.Map(*(field.dtype for field in formatted.struct.unnest())))
        return lists
    has_nanoseconds = values.dtype in (pl.Datetime, pl.Time) and (values.dt.nanosecond() % 1000 != 0).any()
    if has_nanoseconds or values.dtype in (pl.Duration, pl.Binary):
        return standard_text(values)
    return values


def as_json(values: pl.Series) -> pl.Series:
    """Nulls stay null."""
    inside = pl.struct("v").struct.json_encode().str.slice(len('{"v":')).str.strip_suffix("}")
    return values.to_frame("v").select(pl.when(pl.col("v").is_not_null()).then(inside).alias(values.name)).to_series()


def spelt_text(values: pl.Series, column: Column) -> pl.Series:
    """As the contract says that the column is written. Nulls stay null."""
    dtype, name = values.dtype, column.type.name
    if dtype == pl.Boolean and column.true_values and column.false_values:
        words = [column.true_values[0], column.false_values[0]]
        return values.replace_strict([True, False], words, default=None, return_dtype=pl.String)
    if dtype in (pl.Date, pl.Time, pl.Datetime) and "%" in (column.format or ""):
        format = "".join(_IN_UTC.get(part, part) for part in directives(column.format or ""))
        moments = pl.select(pl.date(2000, 1, 1).dt.combine(pl.lit(values))).to_series() if dtype == pl.Time else values
        return in_utc(moments.cast(pl.Datetime) if dtype == pl.Date else moments).dt.to_string(format)
    if name == "geopoint" and isinstance(dtype, pl.List):
        before, between, after = _POINTS[column.format]
        return before + values.cast(pl.List(pl.String)).list.join(between) + after
    if name == "list" and isinstance(dtype, pl.List):
        items = column.items or Column()
        each = pl.element().map_batches(lambda flat: spelt_text(flat, items), pl.String, is_elementwise=True)
        return values.list.eval(each).list.join(column.delimiter)
    # To these constraints a struct's null field is an absent key, so it is written as one.
    whole = column.json_schema or column.enum or (name == "object" and (column.min_length or column.max_length))
    text = json_text(_format_non_json_parts(values)) if whole and dtype.is_nested() else standard_text(values)
    if name == "year":
        return text.str.zfill(4)
    if name == "number" and isinstance(dtype, pl.Decimal):
        text = without_padding(text, dtype)
    marked = dtype.is_numeric() and column.decimal_char != "."
    return text.str.replace(".", column.decimal_char, literal=True) if marked else text


def without_padding(decimals: pl.Series, dtype: pl.Decimal) -> pl.Series:
    return decimals.str.strip_chars_end("0").str.strip_suffix(".") if dtype.scale else decimals


def in_utc(moments: pl.Series) -> pl.Series:
    zoned = getattr(moments.dtype, "time_zone", None)
    return moments.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if zoned else moments


def duration_text(durations: pl.Series, form: str) -> pl.Series:
    """`form` has places for the sign, hours, minutes and seconds."""
    digits = {"ms": 3, "us": 6, "ns": 9}[getattr(durations.dtype, "time_unit", "us")]
    units = pl.first().to_physical()
    seconds, fraction = units.abs() // 10**digits, (units.abs() % 10**digits).cast(pl.String).str.zfill(digits)
    rest = pl.format("{}.{}", seconds % 60, fraction).str.strip_chars_end("0").str.strip_chars_end(".")
    sign = pl.when(units < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    text = pl.format(form, sign, seconds // 3600, seconds // 60 % 60, rest)
    return durations.to_frame().select(text.alias(durations.name)).to_series()
