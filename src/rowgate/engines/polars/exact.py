"""Integer and decimal arithmetic that is exact or raises. Polars' own wraps, floors and drops digits."""

import operator
from collections.abc import Callable, Mapping

import polars as pl

from rowgate.batches import value_of
from rowgate.errors import CheckError
from rowgate.expressions.digits import INT64_DIGITS, whole_digits
from rowgate.expressions.tree import Expr
from rowgate.expressions.types import MAX_DIGITS

WIDE_INTEGERS = (pl.UInt64(), pl.Int128(), pl.UInt128())
OPERATORS: dict[str, Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
}
_STORED_DIGITS = {8: 3, 16: 5, 32: 10, 64: 19}


def most_digits(node: Expr, schema: Mapping[str, pl.DataType]) -> int:
    """How many digits an integer expression can reach. It picks the narrowest type that cannot wrap."""

    def of_column(column: Expr) -> int:
        stored = schema.get(value_of(column.value), pl.Null())
        if stored in WIDE_INTEGERS:
            return 20 if stored == pl.UInt64 else MAX_DIGITS + 1
        return _STORED_DIGITS[int(str(stored).lstrip("UInt"))] if stored.is_integer() else 1

    return whole_digits(node, of_column)


def integer_arithmetic(op: str, left: pl.Expr, right: pl.Expr, digits: int, reached: pl.Expr) -> pl.Expr:
    if op == "remainder":
        return _remainder(left.cast(pl.Int128), right.cast(pl.Int128)).cast(pl.Int128 if digits > 19 else pl.Int64)
    if digits > MAX_DIGITS:
        return decimal_arithmetic(op, left, right, 0, reached).cast(pl.Int128)
    dtype = pl.Int64 if digits <= INT64_DIGITS else pl.Int128
    return OPERATORS[op](left.cast(dtype), right.cast(dtype))


def decimal_arithmetic(op: str, left: pl.Expr, right: pl.Expr, scale: int, reached: pl.Expr) -> pl.Expr:
    """Polars' decimals raise on overflow, and give a product the larger scale of the two."""
    result = pl.Decimal(MAX_DIGITS, scale)
    left = pl.when(reached).then(left).cast(result)
    if op != "remainder":
        return OPERATORS[op](left, right if op == "multiply" and scale else right.cast(result))
    units = _remainder(left.to_physical(), right.cast(result).to_physical())
    return units.cast(pl.Decimal(MAX_DIGITS, 0)) * pl.lit(f"1e-{scale}").cast(result)


def _remainder(left: pl.Expr, right: pl.Expr) -> pl.Expr:
    """As in SQL: it has the sign of the left side."""
    divisor = pl.when(right != 0).then(right.abs()).otherwise(1)
    return pl.when(right != 0).then(left.sign() * (left.abs() % divisor))


def unless(impossible: pl.Expr, values: pl.Expr, reason: str) -> pl.Expr:
    """`values`, but the check is an error if `impossible` is ever true."""

    def refuse(flags: pl.Series) -> pl.Series:
        if flags.any():
            raise CheckError(reason)
        return flags.fill_null(False)

    return pl.when(~impossible.map_batches(refuse, pl.Boolean, is_elementwise=True)).then(values)
