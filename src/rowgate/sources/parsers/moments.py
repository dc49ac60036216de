"""Dates, times, datetimes and durations. Values with an offset become UTC."""

import re
from datetime import datetime

import polars as pl

from rowgate.batches import map_distinct
from rowgate.contract.model import Column
from rowgate.contract.spelling import DIRECTIVES, directives
from rowgate.expressions.values import DURATION_SECONDS, DURATION_SYNTAX, as_utc
from rowgate.sources.parsers.syntax import only_where, spelt_like

_DATE = DIRECTIVES["%Y"][0] + "-[0-9]{2}-[0-9]{2}"
_TIME = rf"[0-9]{{2}}:[0-9]{{2}}:[0-5][0-9](?:\.[0-9]+)?{DIRECTIVES['%z'][0]}?"
_ANY_DAY = "2000-01-02T"
# What stands in for the parts that a format leaves out.
_WITHOUT_MONTH = ("%j", "%V", "%W", "%U")
_STAND_INS = {
    ("%Y", "%y", "%G"): "1900",
    ("%m", "%b", "%B", *_WITHOUT_MONTH): "1",
    ("%d", *_WITHOUT_MONTH): "1",
    ("%H", "%I"): "0",
    ("%M",): "0",
}


def dates(text: pl.Series, column: Column, strict: bool) -> pl.Series:
    distinct = text.unique().drop_nulls()  # a date column has few, so slow steps run on these
    if column.format:
        days = _formatted(distinct, column.format, keep_local=True).cast(pl.Date)
        return text.replace_strict(distinct, days, default=None, return_dtype=pl.Date)
    if spelt_like(distinct, _DATE).has_nulls():
        text = spelt_like(text, _DATE)
    return text.str.to_date("%Y-%m-%d", strict=False, cache=False)


def times(text: pl.Series, column: Column, strict: bool) -> pl.Series:
    return (_formatted(text, column.format) if column.format else _standard(_ANY_DAY + text)).dt.time()


def datetimes(text: pl.Series, column: Column, strict: bool) -> pl.Series:
    return _formatted(text, column.format) if column.format else _standard(text)


def durations(text: pl.Series, column: Column, strict: bool) -> pl.Series:
    text = only_where(text, text.str.contains(rf"\A{DURATION_SYNTAX}\z") & ~text.str.contains(r"[PT]\z|[0-9]{16}"))
    parts = pl.col("text").str.extract_groups(DURATION_SYNTAX).struct
    amounts = (parts[index + 1].fill_null("0").cast(pl.Decimal(38, 6)) for index in range(len(DURATION_SECONDS)))
    seconds = pl.sum_horizontal(amount * unit for amount, unit in zip(amounts, DURATION_SECONDS, strict=True))
    signed = (seconds * 10**6).cast(pl.Int64, strict=False) * pl.when(parts[0].is_null()).then(1).otherwise(-1)
    duration = pl.when(pl.col("text").is_not_null()).then(signed.cast(pl.Duration("us")))
    return text.to_frame("text").select(duration).to_series()


def extract_submicrosecond_digits(texts: pl.Series, text_format: str | None) -> pl.Series:
    """The digits of the fraction of a second after the sixth, without trailing zeros. Never null."""
    fractions = texts.str.extract(r"[.,]([0-9]{7,})")
    if text_format and "%f" in (parts := directives(text_format)):  # its fraction need not follow a decimal mark
        syntax = [_syntax(parts, index) for index in range(len(parts))]
        syntax[parts.index("%f")] = f"(?<fraction>{syntax[parts.index('%f')]})"
        formatted = texts.str.extract_groups(rf"\A\s*{''.join(syntax)}\s*\z").struct.field("fraction")
        fractions = formatted.zip_with(formatted.is_not_null(), fractions)
    return fractions.str.slice(6).str.strip_chars_end("0").fill_null("")


def _standard(text: pl.Series) -> pl.Series:
    text = spelt_like(text, f"{_DATE}[T ]{_TIME}")
    values = pl.Series([None], dtype=pl.Datetime("us")).new_from_index(0, len(text))
    # One format reads one style of cell. Most files have one style, so the first unread cell picks the next format.
    left, tried = text, set()
    while left.null_count() < len(left):
        styles = left.drop_nulls()
        zone = "%#z" if re.search("[Z+-]", styles[0][19:]) else ""
        format = f"%Y-%m-%d{styles[0][10]}%H:%M:%S%.f{zone}"
        if format in tried:
            break
        tried.add(format)
        parsed = _strptime(left, format)
        if parsed.null_count() == text.null_count():
            return parsed
        values = parsed if len(tried) == 1 else _overlay(values, parsed)
        same_style = (left.str.slice(10, 1) == styles[0][10]) & (left.str.slice(19).str.contains("[Z+-]") == bool(zone))
        left = only_where(left, ~same_style)
    return values


def _overlay(values: pl.Series, more: pl.Series) -> pl.Series:
    if values.dtype != more.dtype:
        values, more = values.dt.cast_time_unit("us"), more.dt.cast_time_unit("us")
    return values.zip_with(values.is_not_null(), more)


def _strptime(text: pl.Series, format: str, keep_local: bool = False) -> pl.Series:
    if keep_local:
        format = format.replace("%#z", "%Z")
    values = text.str.to_datetime(format, time_unit="us", strict=False, cache=False).dt.replace_time_zone(None)
    finer = "%.f" in format and (text.str.len_bytes() > 26).any() and text.str.contains(r"\.[0-9]{6}0*[1-9]").any()
    if finer and values.dt.year().is_between(1678, 2261).all():
        return text.str.to_datetime(format, time_unit="ns", strict=False, cache=False).dt.replace_time_zone(None)
    return values


def _formatted(text: pl.Series, format: str, keep_local: bool = False) -> pl.Series:
    if format == "any":
        return map_distinct(text, lambda cell: _guess(cell, keep_local), pl.Datetime("us"))
    parts = directives(format)
    syntax = [_syntax(parts, at) for at in range(len(parts))]
    text = spelt_like(text, "".join(syntax))
    if "%f" in parts:  # Polars reads a fraction only together with a point
        at = parts.index("%f")
        if at and parts[at - 1] == ".":
            parts[at - 1] = ""
        else:
            text = text.str.replace(rf"\A({''.join(syntax[:at])})({''.join(syntax[at:])})\z", "${1}.${2}")
    renamed = {"%f": "%.f", "%z": "%#z", **({} if "%p" in parts else {"%I": "%H"})}
    absent = {choices[0]: value for choices, value in _STAND_INS.items() if not set(choices) & set(parts)}
    if set(parts) & {"%V", "%W", "%U"} and not set(parts) & {"%u", "%w", "%a", "%A"}:
        absent["%u"] = "1"
    whole_format = "".join(renamed.get(part, part) for part in parts) + "".join(f" {part}" for part in absent)
    values = _strptime(text + f" {' '.join(absent.values())}" if absent else text, whole_format, keep_local)
    if "%y" in parts:  # POSIX reads 69 as 1969
        return values.dt.offset_by("-100y").zip_with(values.dt.year().fill_null(0) == 2069, values)
    return values


def _syntax(parts: list[str], at: int) -> str:
    if parts[at] not in DIRECTIVES:
        return " +" if parts[at] == " " else pl.escape_regex(parts[at])
    syntax = DIRECTIVES[parts[at]][0]
    # With nothing between two numbers, only their full widths tell them apart.
    crowded = any(
        part in ("%Y", "%y", "%m", "%d", "%H", "%M", "%S")
        for part in parts[max(at - 1, 0) : at] + parts[at + 1 : at + 2]
    )
    return syntax.replace("{1,2}", "{2}").replace("[0-5]?", "[0-5]") if crowded else syntax


def _guess(cell: str, keep_local: bool) -> datetime | None:
    from dateutil import parser

    try:
        # Zone names are ambiguous, and dateutil would look them up on this machine: only offsets count.
        moment = parser.parse(cell, default=datetime(1900, 1, 1), tzinfos=lambda _, offset: offset or 0)
        return moment.replace(tzinfo=None) if keep_local else as_utc(moment)
    except ValueError, ArithmeticError:
        return None
