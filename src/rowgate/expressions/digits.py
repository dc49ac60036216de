"""Bounds the size of exact numbers, so that an engine can pick the narrowest type that cannot overflow."""

from collections.abc import Callable

from rowgate.expressions.tree import Expr
from rowgate.expressions.types import MAX_DIGITS

INT64_DIGITS = 18  # every number of this many digits fits
FLOAT_DIGITS = 15  # a float64 always keeps this many
_COUNT_DIGITS = 12  # no table has more rows, and no text more characters
_SMALL_RESULTS = ("count", "count_distinct", "length", "bytes", "size", "position", "date_part", "days_between")
_GROWTH = {**dict.fromkeys(("add", "subtract", "abs", "round", "floor", "ceil"), 1), "sum": _COUNT_DIGITS}


def whole_digits(node: Expr, of_column: Callable[[Expr], int]) -> int:
    """How many digits an integer or a decimal can have before its decimal mark."""
    if node.op == "literal":
        return len(str(abs(int(node.value or 0))))
    if node.op == "column":
        return of_column(node)
    if node.op in _SMALL_RESULTS:
        return _COUNT_DIGITS
    if node.op == "cast" and node.args[0].type.unbounded:
        return node.type.precision - node.type.scale
    operands = [whole_digits(arg, of_column) for arg in node.args if arg.kind in ("integer", "decimal")]
    if not operands or (node.op == "cast" and node.kind == "integer"):
        return MAX_DIGITS + 1
    return sum(operands) if node.op == "multiply" else max(operands) + _GROWTH.get(node.op, 0)
