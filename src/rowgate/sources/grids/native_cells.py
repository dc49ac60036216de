"""Turns cells that have types of their own, from workbooks, JSON and Python, into text and a kind."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import polars as pl

from rowgate.expressions.values import canonical_json, duration_text
from rowgate.sources.grids.base import cell_at, kind_at
from rowgate.sources.parsers.structured import require_shallow

ABSENT = object()  # a cell beyond the end of a short row

# The kinds of column that each kind of cell can be a value of. A cell without a kind is text, and is parsed.
FITS = {
    "number": ("integer", "float", "decimal"),
    "sheet number": ("integer", "float", "decimal", "string"),
    "rounded number": ("float",),
    "boolean": ("boolean",),
    "date": ("date", "datetime"),
    "datetime": ("datetime",),
    "time": ("time",),
    "clock": ("time", "duration"),
    "duration": ("duration",),
    "array": ("array",),
    "object": ("object", "array"),
}
_EXACT_FLOATS = 2**53
_Cell = tuple[str | None, str | None]


def native_columns(columns: Sequence[Sequence[Any]], *, sheet: bool, positions: Sequence[int] = ()) -> list[pl.Series]:
    series = []
    for position, cells in zip(positions or range(len(columns)), columns, strict=True):
        texts, kinds = _column(cells, sheet)
        series.append(texts.alias(cell_at(position)))
        series += [kinds.alias(kind_at(position))] if kinds is not None else []
    return series


def _column(cells: Sequence[Any], sheet: bool) -> tuple[pl.Series, pl.Series | None]:
    present = set(map(type, cells)) - {type(None)}
    if (uniform := _uniform(cells, present, sheet)) is not None:
        texts, kind = uniform
        # A sheet's empty cell is empty text, as it would be in CSV.
        kinds = pl.select(pl.when(texts.is_null()).then(pl.lit(None if sheet else "null")).otherwise(pl.lit(kind)))
        plain_text = kind is None and (sheet or not texts.has_nulls())
        return texts.fill_null(""), None if plain_text else kinds.to_series().cast(pl.String)
    pairs = [describe(cell, sheet) for cell in cells]
    return pl.Series([text for text, _ in pairs], dtype=pl.String), pl.Series(
        [kind for _, kind in pairs], dtype=pl.String
    )


def _uniform(cells: Sequence[Any], present: set[type], sheet: bool) -> tuple[pl.Series, str | None] | None:
    """The commonest columns, without a Python call for each cell."""
    try:
        if present <= {str}:
            return pl.Series(cells, dtype=pl.String), None
        if present == {int} and not sheet:
            return pl.Series(cells, dtype=pl.Int64).cast(pl.String), "number"
    except UnicodeError, OverflowError, TypeError:
        return None
    if present == {bool}:
        return pl.Series(cells, dtype=pl.Boolean).cast(pl.String), "boolean"
    if present == {date}:
        return pl.Series(cells, dtype=pl.Date).cast(pl.String), "date"
    if present <= {Decimal, float, int} and not sheet:
        texts = pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
        if not texts.str.contains("[a-zA-Z]").any():
            return texts.str.replace(r"\.0+\z", ""), "number"
    if present <= {float, int} and sheet:
        texts = pl.Series(cells, dtype=pl.Float64).cast(pl.String).str.strip_suffix(".0")
        if not texts.str.contains(r"[a-zA-Z]|.{16}").any():
            return texts, "sheet number"
    return None


def describe(cell: Any, sheet: bool) -> _Cell:
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):  # pandas' nulls, from `to_dict`
        return "", None if sheet else "null"
    if cell is ABSENT:
        return None, None
    if sheet and type(cell) in (float, int):
        return _sheet_number(cell)
    for cell_type, reader in _READERS:
        if isinstance(cell, cell_type):
            text, kind = reader(cell)
            return text, "clock" if sheet and kind == "time" else kind
    if hasattr(cell, "tolist"):  # NumPy's scalars and arrays
        return describe(cell.tolist(), sheet)
    return (cell.value, "error") if sheet else (_encodable(str(cell)), None)


def _sheet_number(number: float) -> _Cell:
    if abs(number) >= _EXACT_FLOATS:
        return repr(float(number)), "rounded number"
    # A spreadsheet shows, and saves to CSV, 15 digits: its 0.1 + 0.2 is 0.3.
    return str(int(number)) if number == int(number) else format(Decimal(f"{number:.15g}"), "f"), "sheet number"


def _number(number: Any) -> _Cell:
    exact = Decimal(float.__repr__(number)) if isinstance(number, float) else Decimal(number)
    whole = exact.is_finite() and exact.adjusted() < 38 and exact == exact.to_integral_value()
    if whole:
        return str(int(number)), "number"  # not `exact`: above 2^53, a float's repr is another integer
    return str(exact).replace("Infinity", "INF"), "number"


def _format_duration(duration: timedelta) -> _Cell:
    nanoseconds = getattr(duration, "nanoseconds", 0)  # pandas.Timedelta has them
    if not nanoseconds:
        return duration_text(duration), "duration"
    total_nanoseconds = duration // timedelta(microseconds=1) * 1000 + nanoseconds
    sign = "-" if total_nanoseconds < 0 else ""
    return f"{sign}PT{Decimal(abs(total_nanoseconds)).scaleb(-9):f}S", "duration"


def _nested(value: Any) -> _Cell:
    require_shallow(value, "A cell")
    return _encodable(canonical_json(value)), "object" if isinstance(value, dict) else "array"


def _encodable(text: str) -> str:
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


_READERS: list[tuple[Any, Callable[[Any], _Cell]]] = [
    (str, lambda text: (_encodable(text), None)),
    (bool, lambda value: (str(value).lower(), "boolean")),
    (int | float | Decimal, _number),
    (datetime, lambda moment: (moment.isoformat(), "datetime")),
    (date, lambda day: (day.isoformat(), "date")),
    (time, lambda clock: (clock.isoformat(), "time")),
    (timedelta, _format_duration),
    (dict | list | tuple, _nested),
]
