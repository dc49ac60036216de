"""Reads the values that a contract spells out: bounds, allowed values and literals in rules."""

import json
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Context, Decimal
from typing import Any

from rowgate.expressions.types import DataType
from rowgate.wording import quote

NUMBER_SYNTAX = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
DURATION_SYNTAX = (
    r"(-)?P(?:([0-9]+)Y)?(?:([0-9]+)M)?(?:([0-9]+)D)?(?:T(?:([0-9]+)H)?(?:([0-9]+)M)?(?:([0-9]+(?:\.[0-9]+)?)S)?)?"
)
# Seconds in each part of a duration. Years and months have their average Gregorian length.
DURATION_SECONDS = (31_556_952, 2_629_746, 86_400, 3_600, 60, 1)
_ENCODE = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, default=str).encode
_PLAIN_JSON = frozenset({int, str, bool, type(None)})
_MOST_WHOLE_DIGITS = 400


def parse_value(value: Any, type: DataType) -> Any:
    """The Python value that `value` stands for in a column of this type."""
    try:
        return _READERS[type.kind](_python(value))
    except ValueError, TypeError, ArithmeticError:
        example = _EXAMPLES.get(type.kind)
        advice = f" Write it like {example}." if example else ""
        raise ValueError(f"{quote(value)} is not a valid {type}.{advice}") from None


def canonical_json(value: Any) -> str:
    """One spelling for each JSON value, so that equal values are equal text."""
    value = _python(value)
    if isinstance(value, dict):
        pairs = sorted((str(key), canonical_json(item)) for key, item in value.items())
        return "{" + ",".join(f"{_ENCODE(key)}:{item}" for key, item in pairs) + "}"
    if isinstance(value, list | tuple):
        plain = _PLAIN_JSON.issuperset(map(type, value))
        return _ENCODE(value) if plain else "[" + ",".join(map(canonical_json, value)) + "]"
    return _json_number(value) if isinstance(value, float | Decimal) else _ENCODE(value)


def _json_number(number: float | Decimal) -> str:
    """With all of its digits. JSON has no NaN or infinity, so they are text."""
    exact = Decimal(float.__repr__(number)) if isinstance(number, float) else number
    if not exact.is_finite():
        return f'"{exact}"'
    if exact.adjusted() < _MOST_WHOLE_DIGITS and exact == exact.to_integral_value():
        return str(int(exact))
    shortest = repr(float(exact))
    return shortest if Decimal(shortest) == exact else str(exact.normalize(Context(len(exact.as_tuple().digits))))


def exact_number(text: str) -> float | Decimal:
    """A JSON number as a float, unless that would lose digits."""
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)


def duration_text(duration: timedelta) -> str:
    seconds = Decimal(abs(duration) // timedelta(microseconds=1)).scaleb(-6).normalize()
    return f"{'-' * (duration < timedelta())}PT{seconds:f}S"


def as_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _python(value: Any) -> Any:
    """NumPy's scalars and arrays as Python's own."""
    return value.tolist() if hasattr(value, "tolist") else value


def _string(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float | Decimal):
        raise TypeError
    return str(value)


def _number(value: Any) -> Decimal:
    text = _string(value).strip().replace(".inf", "inf")
    if not re.fullmatch(rf"{NUMBER_SYNTAX}|[+-]?(?i:inf|infinity)", text):
        raise ValueError
    return Decimal(text)


def _boolean(value: Any) -> bool:
    return bool(("false", "0", "true", "1").index(_string(value).lower()) // 2)


def _date(value: Any) -> date:
    return date.strptime(str(value), "%Y-%m-%d")


def _time(value: Any) -> time:
    return as_utc(datetime.combine(date(2000, 1, 2), time.fromisoformat(str(value)))).time()


def _duration(value: Any) -> timedelta:
    if isinstance(value, timedelta):
        return value
    match = re.fullmatch(DURATION_SYNTAX, value)
    if not match or value.endswith(("P", "T")):
        raise ValueError
    seconds = sum(Decimal(part or 0) * unit for part, unit in zip(match.groups()[1:], DURATION_SECONDS, strict=True))
    return timedelta(microseconds=int(seconds * 10**6) * (-1 if match[1] else 1))


def _json(value: Any) -> str:
    return canonical_json(json.loads(value) if isinstance(value, str) else value)


_READERS: dict[str, Callable[[Any], Any]] = {
    "string": _string,
    "any": _string,
    "integer": _number,
    "float": _number,
    "decimal": _number,
    "boolean": _boolean,
    "date": _date,
    "time": _time,
    "datetime": lambda value: as_utc(datetime.fromisoformat(str(value))),
    "duration": _duration,
    "array": _json,
    "object": _json,
}
_EXAMPLES = {"date": "2024-01-31", "time": "13:30:00", "datetime": "2024-01-31T13:30:00Z", "duration": "P1DT2H"}
