"""The functions that SQLite lacks, or has with another meaning. Each gives NULL where it has no result."""

import calendar
import json
import math
import re
import sqlite3
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import Any

from pydantic_core import SchemaValidator, core_schema

from rowgate.databases.dialect import as_float32
from rowgate.expressions import types
from rowgate.expressions.values import NUMBER_SYNTAX, as_utc, parse_value

_WIDE = Context(prec=1000)
_MICROSECOND = timedelta(microseconds=1)
_ROUNDINGS = {"round": ROUND_HALF_UP, "floor": ROUND_FLOOR, "ceil": ROUND_CEILING}
_NUMBER = re.compile(NUMBER_SYNTAX)
_DATETIME = re.compile(
    r"([0-9]{4}-[0-9]{2}-[0-9]{2})(?:[T ]((?:[01][0-9]|2[0-3]):[0-9]{2}(?::[0-9]{2})?)(?:\.([0-9]{1,9}))?"
    r"(Z|[+-][0-9]{2}(?::?[0-9]{2})?)?)?"
)


def register(connection: sqlite3.Connection) -> None:
    try:
        connection.execute("SELECT rowgate_stddev(0)").fetchall()
    except sqlite3.OperationalError:  # defining them again would fail while the caller has a statement open
        for name, function in _FUNCTIONS.items():
            connection.create_function(f"rowgate_{name}", -1, _or_null(function), deterministic=True)
        connection.create_function("rowgate_matches", 2, _matches, deterministic=True)
        connection.create_aggregate("rowgate_stddev", 1, _Deviation)  # type: ignore[arg-type]


def _or_null(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        try:
            return None if None in arguments else function(*arguments)
        except ValueError, ArithmeticError:
            return None

    return call


def _matches(text: str | None, pattern: str) -> bool | None:
    return None if text is None else _matcher(pattern)(text)


@lru_cache(maxsize=1024)
def _matcher(pattern: str) -> Callable[[str], bool]:
    """Pydantic carries the linear-time engine that Polars uses. Python's own can take for ever on one value."""
    return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")).isinstance_python


def _held(number: Decimal) -> int | float:
    """Past 64 bits it is a float, like the result of SQLite's own arithmetic, and is found by that."""
    return int(number) if -(2**63) <= number < 2**63 else float(number)


def _units(number: str | float, scale: int) -> int | None:
    units = _held(Decimal(str(number)).scaleb(scale, _WIDE).to_integral_value(ROUND_HALF_UP))
    return units if isinstance(units, int) else None


def _decimal(cell: object, precision: int, scale: int) -> int | float | None:
    if isinstance(cell, bytes) or not _NUMBER.fullmatch(str(cell)):
        return None
    units = Decimal(str(cell)).scaleb(scale, _WIDE)
    return _held(units) if units.copy_abs() < 10**precision and units == units.to_integral_value() else None


def _to_multiple(units: int, zeros: int, op: str) -> int:
    return int(Decimal(units).scaleb(-zeros).to_integral_value(_ROUNDINGS[op]).scaleb(zeros))


def _whole(op: str) -> Callable[[float], float]:
    return lambda number: float(Decimal(number).to_integral_value(_ROUNDINGS[op]))


def _datetime(text: str) -> str | None:
    if not (match := _DATETIME.fullmatch(text)):
        return None
    day, clock, fraction, zone = match.groups("")
    moment = as_utc(datetime.fromisoformat(f"{day}T{clock or '00:00'}{zone}"))
    return f"{moment}.{fraction.ljust(9, '0')}"


def _time(text: str) -> str | None:
    moment = _datetime(f"2000-01-02 {text}")
    return moment and moment[11:]


def _written(moment: datetime) -> str:
    return f"{moment.isoformat(' ', 'microseconds')}000"


def _add_months(text: str, months: int) -> str:
    moment = datetime.fromisoformat(text)
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    return _written(moment.replace(year, month + 1, min(moment.day, calendar.monthrange(year, month + 1)[1])))


def _exp(number: float) -> float:
    try:
        return math.exp(number)
    except OverflowError:
        return math.inf


class _Deviation:
    """A sample's standard deviation, by Welford's method."""

    def __init__(self) -> None:
        self._count, self._mean, self._squares = 0, 0.0, 0.0

    def step(self, number: float | None) -> None:
        if number is not None:
            self._count += 1
            distance = number - self._mean
            self._mean += distance / self._count
            self._squares += distance * (number - self._mean)

    def finalize(self) -> float | None:
        return math.sqrt(self._squares / (self._count - 1)) if self._count > 1 else None


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{op: _whole(op) for op in _ROUNDINGS},
    "sqrt": math.sqrt,
    "ln": math.log,
    "log10": math.log10,
    "exp": _exp,
    "power": math.pow,
    "float": float,
    "float32": as_float32,
    "units": _units,
    "decimal": _decimal,
    "to_multiple": _to_multiple,
    "upper": str.upper,
    "lower": str.lower,
    "length": len,
    "substring": lambda text, start, count: text[start - 1 : start - 1 + count],
    "keys": lambda text: len(json.loads(text)),
    "datetime": _datetime,
    "time": _time,
    "duration": lambda text: parse_value(text, types.DURATION) // _MICROSECOND,
    "add_days": lambda day, days: str(date.fromisoformat(day) + timedelta(days)),
    "add_months": _add_months,
    "add_micros": lambda text, micros: _written(datetime.fromisoformat(text) + micros * _MICROSECOND),
    "micros_between": lambda end, start: (datetime.fromisoformat(end) - datetime.fromisoformat(start)) // _MICROSECOND,
}
