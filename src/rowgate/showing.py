"""Values as a report shows them."""

import json
import math
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any

from rowgate.expressions.values import canonical_json
from rowgate.wording import MASK, shorten


def plain(value: Any) -> Any:
    """A value as JSON can hold it, and no longer than a report should show."""
    if value is None or isinstance(value, bool | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, memoryview):
        value = bytes(value)
    return shorten(canonical_json(value) if isinstance(value, dict | list) else str(value))


def portable(value: Any) -> Any:
    """JSON that every store takes: NaN, the infinities and integers beyond 64 bits become text."""
    return json.loads(json.dumps(value), parse_constant=str, parse_int=_within_64_bits)


def _within_64_bits(digits: str) -> int | str:
    number = int(digits)
    return number if -(2**63) <= number < 2**64 else digits


def show(value: Any) -> str:
    """A plain value inside a sentence."""
    return f'"{value}"' if isinstance(value, str) and value != MASK else _unquoted(value)


def listed(cells: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {show(value)}" for name, value in cells.items())


def got(observed: Mapping[str, Any]) -> str:
    """Plain values that a rule observed, with their labels if there are several."""
    if len(observed) == 1:
        return _unquoted(*observed.values())
    return ", ".join(f"{label} = {_unquoted(value)}" for label, value in observed.items())


def _unquoted(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
