"""Integers, floats and decimals. Nothing is rounded to fit, and nothing wraps."""

from decimal import Decimal

import polars as pl

from rowgate.batches import map_distinct
from rowgate.contract.model import Column
from rowgate.engines.polars.translate import pinned_integer
from rowgate.expressions.types import MAX_DIGITS
from rowgate.sources.parsers.syntax import only_where, spelt_like

_INT64_DIGITS = 18
_SPACES = " \u00a0\u202f\u2009"


def integers(text: pl.Series, column: Column, strict: bool) -> pl.Series:
    text = _plain(text, column, strict)
    if column.type.pinned:
        return text.cast(pinned_integer(column.type), strict=False)
    values = text.cast(pl.Int64, strict=False)
    if values.null_count() > text.null_count() and (text.str.len_bytes() > _INT64_DIGITS).any():
        fitting = text.cast(pl.Decimal(MAX_DIGITS, 0), strict=False).is_not_null()
        return only_where(text.cast(pl.Int128, strict=False), fitting)
    return values


def years(text: pl.Series, column: Column, strict: bool) -> pl.Series:
    return spelt_like(text, "[0-9]{4}").cast(pl.Int64)


def floats(text: pl.Series, column: Column, strict: bool) -> pl.Series:
    text = _plain(text, column, strict)
    values = text.cast(pl.Float32 if column.type.name == "float32" else pl.Float64, strict=False)
    # 1e400 is not infinity, and 1e-400 is not zero. So small a number takes five characters.
    doubtful = ~values.is_finite() | ((values == 0) & (text.str.len_bytes() > 4))
    meant = rf"(?i)\A(?:nan|[+-]?(?:{'inf' if strict else 'inf(?:inity)?'}|[0.]+(?:e.*)?))\z"
    if not doubtful.any() or text.filter(doubtful).str.contains(meant).all():
        return values
    return only_where(values, ~doubtful | text.str.contains(meant))


def decimals(text: pl.Series, column: Column, strict: bool) -> pl.Series:
    precision, scale = column.type.precision, column.type.scale
    text = _plain(text, column, strict)
    if text.str.contains("[0-9.][eE]").any():
        text = _without_exponent(text)
    fitting = spelt_like(text, rf"[+-]?[0-9]*(?:\.[0-9]{{0,{scale}}}0*)?")
    return only_where(fitting, fitting.str.contains("[0-9]")).cast(pl.Decimal(precision, scale), strict=False)


def _without_exponent(text: pl.Series) -> pl.Series:
    scientific = spelt_like(text, r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)[eE][+-]?[0-9]{1,2}")
    written_out = map_distinct(scientific, lambda number: format(Decimal(number), "f"), pl.String())
    return written_out.zip_with(written_out.is_not_null(), text)


def _plain(text: pl.Series, column: Column, strict: bool) -> pl.Series:
    """The text without units or thousands marks, and with a point for its decimal mark."""
    mark = pl.escape_regex(column.decimal_char)
    if not column.bare_number:
        text = _without_units(text, mark)
    if column.group_char:
        group = f"[{_SPACES}]" if column.group_char in _SPACES else pl.escape_regex(column.group_char)
        if not strict:  # with "." for thousands, 1.5 is a mistake and not fifteen
            grouped = rf"\A\s*[+-]?[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}}(?:{mark}[0-9]*)?\s*\z"
            text = only_where(text, text.str.contains(grouped) | ~text.str.strip_chars().str.contains(group))
        text = text.str.replace_all(group, "")
    if column.decimal_char != ".":
        text = only_where(text, ~text.str.contains(".", literal=True)).str.replace(mark, ".")
    return text


def _without_units(text: pl.Series, mark: str) -> pl.Series:
    cell = pl.col("text")
    parts = cell.str.extract_groups(rf"\A([^0-9]*?)((?:\B{mark})?[0-9](?:.*[0-9])?)([^0-9]*)\z").struct
    sign = pl.when(parts[0].str.contains("[-\u2212]")).then(pl.lit("-")).otherwise(pl.lit(""))
    # (12) and 12- may mean minus twelve. Dropping those marks would drop the sign.
    signed_otherwise = parts[0].str.contains(r"\(\W*\z") | parts[2].str.contains("\\A\\s*[-\u2212]")
    bare = pl.when(~signed_otherwise).then(sign + parts[1]).otherwise(cell)
    return text.to_frame("text").select(bare).to_series()
