"""Which values a database's column would cut, round or refuse. They are found before anything is written."""

import re
from collections.abc import Iterator
from decimal import Decimal

from rowgate.checks.shapes import Guard
from rowgate.expressions import functions, tree, types
from rowgate.expressions.arithmetic import as_float, calculate
from rowgate.expressions.digits import FLOAT_DIGITS
from rowgate.expressions.regex import parse_regex
from rowgate.expressions.tree import Expr, compare, literal
from rowgate.expressions.types import DataType
from rowgate.expressions.values import NUMBER_SYNTAX
from rowgate.gate.columns import Outgoing
from rowgate.gate.tables.writer import Held, Writer

_MOST_FLOAT_DIGITS = 17  # that a float's text can have
_FRACTION_DIGITS = {"timestamp_s": 0, "timestamp_ms": 3, "timestamp_ns": 9}
_NAME_LENGTH = 63
_abs = functions.FUNCTIONS["ABS"]


def capacity_guard(
    column: Outgoing, held: Held, type: DataType | None, writer: Writer, destination: str, *, replaces_null: bool
) -> Guard | None:
    """`type` is what the held column is to a check, or None if the values are not converted."""
    faults = [] if type is None else list(_faults(column.value, held, type, writer))
    if replaces_null:
        faults.append(tree.is_null(column.value))
    if not faults:
        return None
    return Guard(
        id=f"{column.name}.destination",
        kind="destination",
        column=column.name,
        columns=(column.name,),
        expected=f"a value that {held.sql_type} in {destination} holds unchanged",
        problem=f"would not be held unchanged by {held.sql_type} in {destination}",
        fails=tree.any_of(*faults),
    )


def _faults(value: Expr, held: Held, type: DataType, writer: Writer) -> Iterator[Expr]:
    size, scale = held.size
    if value.kind == "string":
        yield from _text_faults(value, held)
        if writer.takes_text_for_numbers(held):
            yield functions.matches(value, parse_regex(rf"\s*{NUMBER_SYNTAX}\s*").anchored())
    elif value.kind in ("datetime", "time"):
        digits = size if size is not None else _FRACTION_DIGITS.get(held.base, writer.fraction_digits)
        if digits < 6:
            micros = Expr("date_part", types.INTEGER, (value,), "microsecond")
            yield compare("ne", calculate("remainder", micros, literal(10 ** (6 - digits))), literal(0))
        if digits < 9 and value.kind == "datetime":  # a calculation keeps microseconds, and a comparison all digits
            yield compare("ne", value, tree.pick("coalesce", [value, value]))
    elif value.kind in types.NUMERIC and type.kind in types.NUMERIC:
        if held.base == "money":
            size, scale = 19, 2
        if type.kind == "integer":
            yield from _exact_faults(value, 0, *types.INTEGER_RANGES.get(type.name, (None, None)))
        elif size is not None and scale is not None and writer.session.dialect.types_columns:
            largest = Decimal(f"{'9' * size}e{-scale}") if size <= types.MAX_DIGITS else None
            yield from _exact_faults(value, scale, largest and largest.copy_negate(), largest)
        elif type.kind == "decimal" and not type.unbounded:
            yield from _exact_faults(value, type.scale, None, None)
        if type.kind == "float":
            yield from _float_faults(value, type)
        if value.kind == "float" and writer.session.dialect.nan == "absent":
            yield functions.FUNCTIONS["ISNAN"](value)


def _text_faults(value: Expr, held: Held) -> Iterator[Expr]:
    if (longest := _NAME_LENGTH if held.base == "name" else held.size[0]) is not None:
        yield compare("gt", functions.length(value), literal(longest))
    if held.base == "uuid":  # it gives back this spelling, whatever it was given
        yield tree.negate(functions.matches(value, parse_regex("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").anchored()))
    if held.base in ("char", "character"):  # they forget it
        yield functions.FUNCTIONS["ENDS_WITH"](value, literal(" "))
    if held.base == "enum":  # MySQL would take "PAID" for "paid"
        options = re.findall(r"'((?:[^']|'')*)'", held.sql_type)
        yield tree.negate(tree.is_in(value, [literal(option.replace("''", "'")) for option in options]))


def _exact_faults(value: Expr, scale: int, low: int | Decimal | None, high: int | Decimal | None) -> Iterator[Expr]:
    if scale < 0:
        yield compare("ne", calculate("remainder", value, literal(10**-scale)), literal(0))
    elif scale <= types.MAX_DIGITS and (rounded := functions.round_to(value, scale)) != value:
        changed = compare("ne", rounded, value)
        # From this size on, all of a float's digits stand before the last place.
        small = tree.negate(compare("ge", _abs(value), literal(10.0 ** (_MOST_FLOAT_DIGITS - 1 - scale))))
        yield tree.all_of(changed, small) if value.kind == "float" else changed
    own: tuple[int | Decimal, int | Decimal] | None = types.INTEGER_RANGES.get(value.type.name)
    if value.kind == "decimal" and not value.type.unbounded:
        largest = Decimal(f"{'9' * value.type.precision}e{-value.type.scale}")
        own = (largest.copy_negate(), largest)
    if low is not None and high is not None and not (own and low <= own[0] and own[1] <= high):
        yield tree.negate(tree.all_of(compare("ge", value, literal(low)), compare("le", value, literal(high))))


def _float_faults(value: Expr, type: DataType) -> Iterator[Expr]:
    number = as_float(value, "A float column")
    if value.kind == "integer":
        yield tree.any_of(compare("gt", value, literal(2**53)), compare("lt", value, literal(-(2**53))))
    elif value.kind == "decimal" and value.type.precision > FLOAT_DIGITS:
        yield compare(
            "ne",
            Expr("cast", value.type if value.type.unbounded else types.decimal(value.type.scale), (number,)),
            value,
        )
    if type.name == "float32" and value.type.name != "float32":
        kept = compare("eq", Expr("through_float32", types.FLOAT, (number,)), number)
        yield tree.negate(tree.any_of(kept, functions.FUNCTIONS["ISNAN"](number)))
