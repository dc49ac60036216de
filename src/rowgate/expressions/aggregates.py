"""The aggregate functions of the rule language. They pass over nulls, and NaN spreads to their result."""

from collections.abc import Callable

from rowgate.expressions import tree, types
from rowgate.expressions.arithmetic import as_float, as_number
from rowgate.expressions.tree import Expr
from rowgate.expressions.types import BOOLEAN, FLOAT, INTEGER


def count(op: str, operand: Expr) -> Expr:
    """`op` is count or count_distinct."""
    return Expr(op, INTEGER, (operand,))


def _sum(number: Expr) -> Expr:
    number = as_number(number, "SUM")
    if number.kind == "decimal" and not number.type.unbounded:
        return Expr("sum", types.decimal(number.type.scale), (number,))
    return Expr("sum", INTEGER if number.kind == "integer" else number.type, (number,))


def _extreme(op: str, operand: Expr) -> Expr:
    (operand,) = tree.unify([operand])
    return Expr(op, operand.type, (operand,))


def _quantile(number: Expr, share: Expr) -> Expr:
    if share.op != "literal" or share.kind not in types.NUMERIC or not 0 <= share.value <= 1:
        raise ValueError("A quantile is a constant from 0 to 1.")
    return Expr("quantile", FLOAT, (as_float(number, "A median or a quantile"),), float(share.value))


AGGREGATE_FUNCTIONS: dict[str, Callable[..., Expr]] = {
    "COUNT": lambda operand: count("count", operand),
    "COUNT_IF": lambda condition: count("count", tree.choose(condition, tree.TRUE)),
    "SUM": _sum,
    "AVG": lambda number: Expr("avg", FLOAT, (as_float(number, "AVG"),)),
    "MIN": lambda operand: _extreme("min", operand),
    "MAX": lambda operand: _extreme("max", operand),
    "BOOL_AND": lambda condition: _extreme("min", tree.require(condition, BOOLEAN, "BOOL_AND")),
    "BOOL_OR": lambda condition: _extreme("max", tree.require(condition, BOOLEAN, "BOOL_OR")),
    "STDDEV": lambda number: Expr("stddev", FLOAT, (as_float(number, "STDDEV"),)),
    "MEDIAN": lambda number: _quantile(number, tree.literal(0.5)),
    "QUANTILE": _quantile,
}

AGGREGATE_SYNONYMS = {
    "COUNTIF": "COUNT_IF",
    "PERCENTILE_CONT": "QUANTILE",
    "QUANTILE_CONT": "QUANTILE",
    "STDDEV_SAMP": "STDDEV",
}
