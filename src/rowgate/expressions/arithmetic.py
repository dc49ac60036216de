"""Types the operators + - * / and %, for numbers and for time."""

from rowgate.expressions import types
from rowgate.expressions.tree import Expr, convert, unify
from rowgate.expressions.types import DATETIME, NUMERIC

_SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "remainder": "%"}


def calculate(op: str, left: Expr, right: Expr) -> Expr:
    if {left.kind, right.kind} <= NUMERIC | {"null"}:
        return _numbers(op, left, right)
    if op in ("add", "subtract"):
        result = _times(op, left, right) or (_times(op, right, left) if op == "add" else None)
        if result:
            return result
    raise ValueError(f"Cannot calculate {left.type} {_SYMBOLS[op]} {right.type}.")


def as_float(operand: Expr, user: str) -> Expr:
    return convert(as_number(operand, user), types.FLOAT)


def as_number(operand: Expr, user: str) -> Expr:
    if operand.kind not in NUMERIC | {"null"}:
        raise ValueError(f"{user} needs a number, not a value of type {operand.type}.")
    if operand.kind == "null":
        return convert(operand, types.INTEGER)
    return convert(operand, types.FLOAT) if operand.kind == "float" else operand


def as_moment(operand: Expr, user: str) -> Expr:
    if operand.kind not in ("date", "datetime", "null"):
        raise ValueError(f"{user} needs a date or a datetime, not a value of type {operand.type}.")
    return convert(operand, DATETIME)


def _numbers(op: str, left: Expr, right: Expr) -> Expr:
    symbol = _SYMBOLS[op]
    left, right = as_number(left, symbol), as_number(right, symbol)
    if op == "divide":
        return Expr(op, types.FLOAT, (as_float(left, symbol), as_float(right, symbol)))
    args = unify([left, right])
    result = args[0].type
    if op == "multiply" and result.unbounded:
        args = (left, right)
    elif op == "multiply" and result.kind == "decimal":
        args = tuple(convert(arg, types.decimal(arg.type.scale)) for arg in (left, right))
        result = types.decimal(left.type.scale + right.type.scale)
    if op == "remainder" and result.kind == "float":
        raise ValueError("% needs integers or decimals: a floating-point remainder is not exact.")
    return Expr(op, result, args)


def _times(op: str, left: Expr, right: Expr) -> Expr | None:
    if op == "subtract" and "string" in (left.kind, right.kind) and left.kind != right.kind:
        left, right = unify([left, right])
    match left.kind, right.kind, op:
        case "date", "integer", _:
            return Expr("add_days", types.DATE, (left, right), 1 if op == "add" else -1)
        case "date", "date", "subtract":
            return Expr("days_between", types.INTEGER, (left, right))
        case "date" | "datetime", "date" | "datetime", "subtract":
            return Expr(op, types.DURATION, (convert(left, DATETIME), convert(right, DATETIME)))
        case "date" | "datetime", "duration", _:
            return Expr(op, DATETIME, (convert(left, DATETIME), right))
        case "duration", "duration", _:
            return Expr(op, types.DURATION, (left, right))
    return None
