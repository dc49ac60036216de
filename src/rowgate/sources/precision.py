"""Finds the cells whose text has more precision than their parsed value."""

import polars as pl

from rowgate.contract.model import Column
from rowgate.engines.polars.keys import significant_digits
from rowgate.expressions.values import NUMBER_SYNTAX
from rowgate.sources.cell_text import without_padding
from rowgate.sources.nested_series import find_lists_with_item, flatten_items
from rowgate.sources.parsers import parse
from rowgate.sources.parsers.moments import extract_submicrosecond_digits

_JSON_ARRAY_ITEM = r'"(?:[^"\\]|\\.)*"|[^,\[\]]+'


def can_be_rounded(column: Column) -> bool:
    """Whether the parser of `column` accepts text that it cannot represent exactly."""
    return column.type.kind in ("float", "datetime", "time", "duration") or column.type.name in ("list", "geopoint")


def find_rounded(texts: pl.Series, values: pl.Series, column: Column) -> pl.Series:
    """A mask without nulls, true where `values`, parsed from `texts`, lost digits."""
    if column.type.name == "geopoint":
        rounded = _find_rounded_items(texts.str.extract_all(NUMBER_SYNTAX), Column(type="number"))
    elif column.type.name == "list" and column.items and can_be_rounded(column.items):
        rounded = _find_rounded_list_cells(texts, column.delimiter, column.items)
    elif values.dtype.is_float():
        rounded = find_rounded_floats(texts, values)
    elif values.dtype in (pl.Datetime, pl.Time, pl.Duration):
        rounded = _find_rounded_seconds(texts, values, column)
    else:
        return pl.repeat(False, len(texts), eager=True)
    return rounded & values.is_not_null()


def find_rounded_floats(texts: pl.Series, values: pl.Series) -> pl.Series:
    """True where `texts` has digits that no decimal representation of the float has.

    Rounding to binary is part of the type for a fraction with no more digits than the type prints.
    """
    if values.dtype == pl.Float32:
        exact_digit_count, printed_digit_count, max_exact_integer = 6, 9, 2**24
    else:
        exact_digit_count, printed_digit_count, max_exact_integer = 15, 17, 2**53
    mask = pl.repeat(False, len(texts), eager=True)
    lengths = texts.str.len_bytes()
    if not (lengths > exact_digit_count).any():
        return mask
    # Two cheap upper bounds of the digit count exclude most cells before any regular expression runs.
    is_large = pl.col("value").abs() >= max_exact_integer
    is_long = lengths > printed_digit_count + len(".")
    cells = pl.DataFrame({"text": texts, "value": values}).with_row_index()
    cells = cells.filter(is_large | is_long, pl.col("value").is_finite())
    max_digit_count = pl.col("text").str.strip_chars_start("-0.").str.replace(".", "", literal=True).str.len_bytes()
    cells = cells.filter(is_large | (max_digit_count > printed_digit_count))
    digits = significant_digits(cells["text"])
    cells = cells.filter(
        is_large | (digits.str.len_bytes() > printed_digit_count),
        digits != significant_digits(cells["value"].cast(pl.String)),
    )
    mantissas = cells["text"].str.replace(r"([0-9.,])[eE][+-]?[0-9]+", "${1}")
    written_digits = mantissas.str.replace_all("[^0-9]", "").str.strip_chars_start("0")
    rounded = [not _is_decimal_expansion(*cell) for cell in zip(written_digits, cells["value"], strict=True)]
    return mask.scatter(cells["index"].filter(pl.Series(rounded, dtype=pl.Boolean)), True)


def find_rounded_numbers(numbers: pl.Series, floats: pl.Series) -> pl.Series:
    """True where `floats`, cast from `numbers`, lost digits."""
    if numbers.dtype.is_integer():
        return floats.cast(numbers.dtype, strict=False).ne_missing(numbers)
    if isinstance(numbers.dtype, pl.Decimal):
        return find_rounded_floats(without_padding(numbers.cast(pl.String), numbers.dtype), floats)
    return pl.repeat(False, len(numbers), eager=True)


def _is_decimal_expansion(digits: str, value: float) -> bool:
    """Whether `value`, printed with as many digits as `digits` has, gives `digits`, as with printf's %.18e."""
    mantissa, _, _ = f"{abs(value):.{len(digits) - 1}e}".partition("e")
    return mantissa.replace(".", "") == digits


def _find_rounded_seconds(texts: pl.Series, values: pl.Series, column: Column) -> pl.Series:
    # The search is much faster with the decimal point, which only a custom format can lack.
    has_long_fraction = texts.str.contains("[0-9]{7}" if column.format else r"\.[0-9]{7}").fill_null(False)
    if not has_long_fraction.any():
        return has_long_fraction
    # A duration's nanoseconds are never parsed, and its total in nanoseconds could overflow.
    if values.dtype == pl.Duration:
        return extract_submicrosecond_digits(texts, text_format=None) != ""
    parsed_digits = (values.dt.nanosecond() % 1000).cast(pl.String).str.zfill(3).str.strip_chars_end("0")
    return extract_submicrosecond_digits(texts, text_format=column.format).ne_missing(parsed_digits)


def _find_rounded_list_cells(texts: pl.Series, delimiter: str, item_column: Column) -> pl.Series:
    """A cell is delimited text in the contract's spelling, or a JSON array in the standard spelling."""
    rounded = _find_rounded_items(texts.str.split(delimiter), item_column)
    is_json = texts.str.starts_with("[").fill_null(False)
    if not is_json.any():
        return rounded
    json_items = texts.str.extract_all(_JSON_ARRAY_ITEM).list.eval(pl.element().str.strip_chars('"'))
    return _find_rounded_items(json_items, Column(type=item_column.type)).zip_with(is_json, rounded)


def _find_rounded_items(text_lists: pl.Series, item_column: Column) -> pl.Series:
    texts = flatten_items(text_lists)
    rounded_items = find_rounded(texts, parse(texts, item_column, strict=False), item_column)
    return find_lists_with_item(text_lists, rounded_items)
