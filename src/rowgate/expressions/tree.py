"""Expression nodes, and the constructors that type them.

Constructors make every conversion explicit, so a translator never relies on its engine's coercions:
the operands of a comparison, and the branches of a choice, always share one kind.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from rowgate import limits
from rowgate.expressions import types
from rowgate.expressions.types import BOOLEAN, MAX_DIGITS, NUMERIC, TEMPORAL, DataType
from rowgate.expressions.values import parse_value

AGGREGATES = frozenset({"count", "count_distinct", "sum", "avg", "min", "max", "stddev", "quantile"})
MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}  # the same order, with its operands swapped


@dataclass(frozen=True)
class Expr:
    """An operation on `args`. `value` is its constant part: a literal, a column's name, a unit, a pattern."""

    op: str
    type: DataType
    args: tuple[Expr, ...] = ()
    value: Any = None
    size: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", 1 + sum(arg.size for arg in self.args))
        if self.size > limits.RULE_NODES:
            raise ValueError(f"The expression has more than {limits.RULE_NODES:,} parts.")

    @property
    def kind(self) -> types.Kind:
        return self.type.kind

    def walk(self) -> Iterator[Expr]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def columns(self) -> tuple[str, ...]:
        """The columns that it reads, in order of appearance."""
        return tuple(dict.fromkeys(node.value for node in self.walk() if node.op == "column"))

    def conjuncts(self) -> list[Expr]:
        """The conditions that AND joins, at any depth."""
        return [part for arg in self.args for part in arg.conjuncts()] if self.op == "and" else [self]


def column(name: str, type: DataType) -> Expr:
    return Expr("column", type, value=name)


def flag(name: str, column: str | None = None) -> Expr:
    """A fact about a row or a cell that only its reader knows, such as text that did not parse. Never null."""
    return Expr("flag", BOOLEAN, value=(name, column))


_LITERAL_TYPES: dict[type, DataType] = {
    type(None): types.NULL,
    bool: BOOLEAN,
    str: types.STRING,
    float: types.FLOAT,
    date: types.DATE,
    time: types.TIME,
    datetime: types.DATETIME,
    timedelta: types.DURATION,
}


def literal(value: Any) -> Expr:
    if type(value) not in (int, Decimal):
        return Expr("literal", _LITERAL_TYPES[type(value)], value=value)
    number = Decimal(value)
    exponent = number.as_tuple().exponent
    if not isinstance(exponent, int) or max(number.adjusted() + 1, 0) + max(-exponent, 0) > MAX_DIGITS:
        return literal(float(number))
    if exponent >= 0:
        return Expr("literal", types.INTEGER, value=int(number))
    return Expr("literal", types.decimal(-exponent), value=number)


NULL, TRUE, FALSE = literal(None), literal(True), literal(False)


def convert(operand: Expr, target: DataType) -> Expr:
    """Widen `operand` to a type that can hold it."""
    if operand.op == "literal":
        return Expr("literal", target, value=_convert_value(operand, target))
    same_width = (operand.type.name == "float32") == (target.name == "float32")
    if operand.kind == target.kind and operand.type.scale == target.scale and same_width:
        return operand
    return Expr("cast", target, (operand,))


def _convert_value(operand: Expr, target: DataType) -> Any:
    if operand.value is None or operand.kind == target.kind:
        return operand.value
    if target.kind == "float":
        return float(operand.value)
    return parse_value(operand.value, target)


def unify(operands: Sequence[Expr]) -> tuple[Expr, ...]:
    """The operands, converted to the one type that holds them all."""
    target = _common_type([operand for operand in operands if operand.kind != "null"])
    return tuple(convert(operand, target) for operand in operands)


def _common_type(operands: list[Expr]) -> DataType:
    if any(operand.kind in TEMPORAL for operand in operands):
        # Quoted text beside a date or a time stands for one.
        texts = [operand for operand in operands if operand.op == "literal" and operand.kind == "string"]
        operands = [operand for operand in operands if operand not in texts]
        if operands[0].kind == "date" and any(":" in (text.value or "") for text in texts):
            operands.append(Expr("literal", types.DATETIME))
    kinds = {operand.kind for operand in operands}
    if not kinds:
        return types.NULL
    if "any" in kinds:
        raise ValueError('A column of type "any" cannot be compared or combined. Give it a type.')
    if kinds <= NUMERIC:
        return _common_number(operands)
    if kinds == {"date", "datetime"}:
        return types.DATETIME
    if len(kinds) > 1:
        first = operands[0].type
        other = next(operand.type for operand in operands if operand.kind != first.kind)
        raise ValueError(f"Cannot combine {first} with {other}.")
    if kinds & types.NESTED:
        raise ValueError(f"A value of type {operands[0].type} cannot be compared or combined.")
    return operands[0].type


def _common_number(operands: list[Expr]) -> DataType:
    # A float32 0.1 is not the float64 0.1, so constants take the width of the column beside them.
    if {operand.type.name for operand in operands if operand.op != "literal"} == {"float32"}:
        return types.FLOAT32
    kinds = {operand.kind for operand in operands}
    if "float" in kinds:
        return types.FLOAT
    if any(operand.type.unbounded for operand in operands):
        return types.UNBOUNDED_DECIMAL
    return types.decimal(max(operand.type.scale for operand in operands)) if "decimal" in kinds else types.INTEGER


def require(operand: Expr, wanted: DataType, user: str) -> Expr:
    """`operand`, which `user` needs to be of the wanted kind."""
    if operand.kind == "null":
        return convert(operand, wanted)
    if operand.kind != wanted.kind:
        raise ValueError(f"{user} needs a value of type {wanted}, not {operand.type}.")
    return operand


def compare(op: str, left: Expr, right: Expr) -> Expr:
    """`op` is eq, ne, lt, le, gt or ge. Beside NaN only `ne` is true."""
    return Expr(op, BOOLEAN, unify([left, right]))


def all_of(*conditions: Expr) -> Expr:
    return _connect("and", conditions, TRUE)


def any_of(*conditions: Expr) -> Expr:
    return _connect("or", conditions, FALSE)


def _connect(op: str, conditions: Sequence[Expr], neutral: Expr) -> Expr:
    args = tuple(require(condition, BOOLEAN, op.upper()) for condition in conditions if condition != neutral)
    if len(args) > 1:
        return Expr(op, BOOLEAN, args)
    return args[0] if args else neutral


def negate(condition: Expr) -> Expr:
    return Expr("not", BOOLEAN, (require(condition, BOOLEAN, "NOT"),))


def is_null(operand: Expr) -> Expr:
    return Expr("is_null", BOOLEAN, (operand,))


def is_in(operand: Expr, options: Sequence[Expr]) -> Expr:
    if any(option.op != "literal" or option.value is None for option in options):
        return any_of(*(compare("eq", operand, option) for option in options))
    operand, *options = unify([operand, *options])
    return Expr("in", BOOLEAN, (operand,), tuple(option.value for option in options))


def choose(condition: Expr, then: Expr, otherwise: Expr = NULL) -> Expr:
    """`then` where the condition is true; `otherwise` where it is false or null."""
    if otherwise.kind == "null":
        branches: tuple[Expr, ...] = (then, convert(otherwise, then.type))
    else:
        branches = unify([then, otherwise])
    return Expr("if", branches[0].type, (require(condition, BOOLEAN, "A condition"), *branches))


def pick(op: str, operands: Sequence[Expr]) -> Expr:
    """`op` is coalesce, greatest or least. All three pass over nulls."""
    args = unify(operands)
    return Expr(op, args[0].type, args) if len(args) > 1 else args[0]


def is_true(condition: Expr) -> Expr:
    return pick("coalesce", [require(condition, BOOLEAN, "A condition"), FALSE])
