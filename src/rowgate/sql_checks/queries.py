"""Tests of every row of one query: that its values are true, equal to a value, or between two bounds."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from rowgate.expressions.values import NUMBER_SYNTAX
from rowgate.report import CheckResult
from rowgate.showing import plain
from rowgate.sql_checks.results import Claim, Fetch, Rows, comparable
from rowgate.wording import quote


def all_true(rows: Rows, id: str, on_fail: str) -> CheckResult:
    return _each_row(Claim(id, "query", "every value is true", on_fail), rows, lambda row: all(map(_is_true, row)))


def all_equal(rows: Rows, id: str, on_fail: str, wanted: str, tolerance: float | None) -> CheckResult:
    """Values are compared as numbers if `wanted` is one, and else as text."""
    number = as_number(wanted)

    def matches(value: Any) -> bool:
        if number is None:
            return wanted in (str(value), value.isoformat() if isinstance(value, datetime) else None)
        if (found := as_number(value)) is None:
            return False
        if tolerance:
            return number - abs(number) * tolerance <= found <= number + abs(number) * tolerance
        return found == number

    expected = f"every value = {quote(wanted) if number is None else wanted}"
    expected += f", with a tolerance of {tolerance}" if tolerance and number is not None else ""
    return _each_row(Claim(id, "query", expected, on_fail), rows, lambda row: all(map(matches, row)))


def bound_of(threshold: Any, fetch: Fetch) -> Any:
    """A threshold that is not a number is a query."""
    number = as_number(threshold)
    return (fetch(str(threshold)).first() or [None])[0] if number is None else number


def all_between(rows: Rows, id: str, on_fail: str, low: Any, high: Any) -> CheckResult:
    def at_most(small: Any, large: Any) -> bool:
        small, large = comparable(small, large)
        try:
            return bool(small <= large)
        except TypeError, ArithmeticError:
            return False

    claim = Claim(id, "query", f"the result is between {_bound(low)} and {_bound(high)}", on_fail)
    firsts = Rows(rows.names[:1], (row[:1] for row in rows.rows))
    return _each_row(claim, firsts, lambda row: at_most(low, row[0]) and at_most(row[0], high))


def as_number(value: Any) -> int | float | None:
    """Whole numbers keep all their digits."""
    try:
        whole = isinstance(value, int) or (isinstance(value, str | Decimal) and re.fullmatch(r"-?\d+", str(value)))
        return int(value) if whole else float(value)
    except TypeError, ValueError:
        return None


def _bound(value: Any) -> str:
    return "null" if value is None else str(plain(value))


def _is_true(value: Any) -> bool:
    if isinstance(value, bytes | bytearray | memoryview):  # as MySQL gives a BIT
        return any(bytes(value)) and _is_true(bytes(value).decode("latin-1"))
    if isinstance(value, str) and re.fullmatch(NUMBER_SYNTAX, value.strip()):
        return float(value) != 0
    return bool(value) and not (isinstance(value, str) and value.strip().lower() == "false")


def _each_row(claim: Claim, rows: Rows, holds: Callable[[Sequence[Any]], bool]) -> CheckResult:
    first = None
    for at, row in enumerate(rows.rows):
        first = row if first is None else first
        if not row or not holds(row):
            hint = f"That is row {at + 1:,}. To judge the first row alone, limit the query to it." if at else ""
            return claim.judged(False, rows.labelled(row), hint=hint)
    if first is None:
        return claim.judged(False, {}, "the query gave no rows")
    return claim.judged(True, rows.labelled(first))
