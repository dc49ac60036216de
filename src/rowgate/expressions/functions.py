"""The scalar functions of the rule language. Each takes typed arguments and returns a typed node."""

from collections.abc import Callable
from typing import Any

from rowgate.expressions import tree, types
from rowgate.expressions.arithmetic import as_float, as_moment, as_number, calculate
from rowgate.expressions.regex import Regex, parse_regex
from rowgate.expressions.tree import Expr, choose, compare, literal, require
from rowgate.expressions.types import BOOLEAN, FLOAT, INTEGER, NUMERIC, STRING, DataType
from rowgate.expressions.values import parse_value

DATE_PARTS = ("year", "quarter", "month", "day", "dow", "isodow", "doy", "hour", "minute", "second")
TRUNCATION_UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
_ZERO = literal(0)


def constant(operand: Expr, wanted: DataType, user: str) -> Any:
    if operand.op != "literal" or operand.kind != wanted.kind or operand.value is None:
        raise ValueError(f"{user} must be a constant {wanted}.")
    return operand.value


def matches(text: Expr, regex: Regex) -> Expr:
    """Whether the pattern is found in the text."""
    return Expr("matches", BOOLEAN, (require(text, STRING, "A pattern"),), regex)


def length(operand: Expr) -> Expr:
    if operand.kind in types.NESTED:
        return Expr("size", INTEGER, (operand,))
    return Expr("length", INTEGER, (require(operand, STRING, "LENGTH"),))


def change_case(op: str, text: Expr) -> Expr:
    return Expr(op, STRING, (require(text, STRING, op.upper()),))


def concat(*parts: Expr) -> Expr:
    """Null if any part is null."""
    return Expr("concat", STRING, tuple(cast(part, STRING) for part in parts))


def trim(side: str, text: Expr, characters: Expr | None = None) -> Expr:
    removed = constant(characters, STRING, "What TRIM removes") if characters else " "
    return Expr("trim", STRING, (require(text, STRING, "TRIM"),), (side, removed)) if removed else text


def date_part(unit: str, moment: Expr) -> Expr:
    if unit not in DATE_PARTS:
        raise ValueError(f"The parts of a date are {', '.join(DATE_PARTS)}.")
    if moment.kind != "time" or unit not in DATE_PARTS[-3:]:
        moment = as_moment(moment, unit.upper())
    if unit == "dow":
        return calculate("remainder", date_part("isodow", moment), literal(7))
    return Expr("date_part", INTEGER, (moment,), unit)


def date_trunc(unit: str, moment: Expr) -> Expr:
    if unit not in TRUNCATION_UNITS:
        raise ValueError(f"DATE_TRUNC takes {', '.join(TRUNCATION_UNITS)}.")
    return Expr("date_trunc", types.DATETIME, (as_moment(moment, "DATE_TRUNC"),), unit)


def date_diff(unit: str, start: Expr, end: Expr) -> Expr:
    """How many boundaries of the unit lie between the two."""
    start, end = (as_moment(moment, "DATE_DIFF") for moment in tree.unify([start, end]))
    if unit == "day":
        return calculate("subtract", cast(end, types.DATE), cast(start, types.DATE))
    if unit == "year":
        return calculate("subtract", date_part(unit, end), date_part(unit, start))
    larger = {"month": ("year", 12), "hour": ("day", 24), "minute": ("hour", 60), "second": ("minute", 60)}
    if unit not in larger:
        raise ValueError("DATE_DIFF takes year, month, day, hour, minute or second.")
    whole = calculate("multiply", date_diff(larger[unit][0], start, end), literal(larger[unit][1]))
    return calculate("add", whole, calculate("subtract", date_part(unit, end), date_part(unit, start)))


def cast(operand: Expr, target: DataType, *, lenient: bool = False) -> Expr:
    """Numbers round half away from zero. Text that does not parse is an error, or null if `lenient`."""
    pair = (operand.kind, target.kind)
    if operand.kind == "null":
        return tree.convert(operand, target)
    if operand.kind == "string" and target.kind != "string":
        if operand.op == "literal" and not lenient:
            return cast(literal(parse_value(operand.value, target)), target)
        if target.kind in ("integer", "float", "date"):
            return Expr("parse", target, (operand,), lenient)
    elif operand.kind == target.kind and target.kind != "decimal":
        return tree.convert(operand, target)
    elif set(pair) <= NUMERIC:
        rounded = operand if target.kind == "float" else round_to(operand, target.scale)
        return Expr("cast", target, (rounded,))
    elif pair == ("boolean", "integer"):
        return choose(operand, literal(1), choose(tree.negate(operand), _ZERO))
    elif pair == ("boolean", "string"):
        return choose(operand, literal("true"), choose(tree.negate(operand), literal("false")))
    elif pair in _PLAIN_CASTS:
        return Expr("cast", target, (operand,))
    raise ValueError(f"Cannot cast {operand.type} to {target}: engines do not agree on the result.")


_PLAIN_CASTS = {
    ("integer", "string"),
    ("date", "string"),
    ("date", "datetime"),
    ("datetime", "date"),
    ("datetime", "time"),
}


def round_to(number: Expr, places: int) -> Expr:
    number = as_number(number, "ROUND")
    if not 0 <= places <= types.MAX_DIGITS:
        raise ValueError(f"ROUND keeps 0 to {types.MAX_DIGITS} decimal places.")
    if number.kind != "float" and number.type.scale <= places:
        return number
    return Expr("round", number.type, (number,), places)


def _whole(op: str, number: Expr) -> Expr:
    number = as_number(number, op.upper())
    return number if number.kind == "integer" else Expr(op, number.type, (number,))


def _abs(operand: Expr) -> Expr:
    operand = operand if operand.kind == "duration" else as_number(operand, "ABS")
    return Expr("abs", operand.type, (operand,))


def _sign(number: Expr) -> Expr:
    zero = choose(compare("eq", as_number(number, "SIGN"), _ZERO), _ZERO)
    return choose(compare("gt", number, _ZERO), literal(1), choose(compare("lt", number, _ZERO), literal(-1), zero))


def _on_domain(op: str, number: Expr, outside: str) -> Expr:
    """Null outside the function's domain, like division by zero."""
    number = as_float(number, op.upper())
    return Expr(op, FLOAT, (choose(tree.negate(compare(outside, number, _ZERO)), number),))


def _is_nan(number: Expr) -> Expr:
    return Expr("is_nan", BOOLEAN, (as_float(number, "ISNAN"),))


def _count_of_characters(count: Expr, user: str) -> Expr:
    if constant(count, INTEGER, f"The length in {user}") < 0:
        raise ValueError(f"The length in {user} cannot be negative.")
    return count


def _substring(text: Expr, start: Expr, count: Expr | None = None) -> Expr:
    """Positions count from 1. Those before it hold no characters, and a negative length takes none."""
    start = require(start, INTEGER, "SUBSTRING")
    if start.op == "literal" and (start.value or 0) < 0:
        raise ValueError("SUBSTRING counts from 1. Use RIGHT for the end of a text.")
    first = _at_least(start, 1)
    args = [require(text, STRING, "SUBSTRING"), first]
    if count:
        end = calculate("add", start, require(count, INTEGER, "SUBSTRING"))
        args.append(_at_least(count if first is start else calculate("subtract", end, first), 0))
    return Expr("substring", STRING, tuple(args))


def _at_least(number: Expr, floor: int) -> Expr:
    if number.op == "literal" and number.value is not None and number.value >= floor:
        return number
    return choose(compare("lt", number, literal(floor)), literal(floor), number)


def _right(text: Expr, count: Expr) -> Expr:
    before = calculate("subtract", length(require(text, STRING, "RIGHT")), count)
    return _substring(text, calculate("add", before, literal(1)))


def _position(text: Expr, part: Expr) -> Expr:
    return Expr("position", INTEGER, (require(text, STRING, "POSITION"), require(part, STRING, "POSITION")))


def _replace(text: Expr, old: Expr, new: Expr) -> Expr:
    pair = (constant(old, STRING, "What REPLACE looks for"), constant(new, STRING, "What REPLACE puts in"))
    return Expr("replace", STRING, (require(text, STRING, "REPLACE"),), pair) if pair[0] else text


def _regex(pattern: Expr) -> Regex:
    return parse_regex(constant(pattern, STRING, "A pattern"))


def _part(unit: str) -> Callable[[Expr], Expr]:
    return lambda moment: date_part(unit, moment)


def _unit(unit: Expr) -> str:
    return str(constant(unit, STRING, "A unit of time")).lower().removesuffix("s")


NOW = Expr("now", types.DATETIME)

FUNCTIONS: dict[str, Callable[..., Expr]] = {
    "COALESCE": lambda first, *rest: tree.pick("coalesce", [first, *rest]),
    "GREATEST": lambda first, *rest: tree.pick("greatest", [first, *rest]),
    "LEAST": lambda first, *rest: tree.pick("least", [first, *rest]),
    "NULLIF": lambda value, unwanted: choose(tree.negate(tree.is_true(compare("eq", value, unwanted))), value),
    "IF": lambda condition, then, otherwise: choose(condition, then, otherwise),
    "ABS": _abs,
    "SIGN": _sign,
    "ROUND": lambda number, places=_ZERO: round_to(number, constant(places, INTEGER, "The number of places")),
    "FLOOR": lambda number: _whole("floor", number),
    "CEIL": lambda number: _whole("ceil", number),
    "MOD": lambda left, right: calculate("remainder", left, right),
    "POWER": lambda base, exponent: Expr("power", FLOAT, (as_float(base, "POWER"), as_float(exponent, "POWER"))),
    "SQRT": lambda number: _on_domain("sqrt", number, "lt"),
    "LN": lambda number: _on_domain("ln", number, "le"),
    "LOG10": lambda number: _on_domain("log10", number, "le"),
    "EXP": lambda number: Expr("exp", FLOAT, (as_float(number, "EXP"),)),
    "ISNAN": _is_nan,
    "LENGTH": length,
    "UPPER": lambda text: change_case("upper", text),
    "LOWER": lambda text: change_case("lower", text),
    "LTRIM": lambda text, characters=None: trim("leading", text, characters),
    "RTRIM": lambda text, characters=None: trim("trailing", text, characters),
    "TRIM": lambda text, characters=None: trim("both", text, characters),
    "SUBSTRING": _substring,
    "LEFT": lambda text, count: _substring(text, literal(1), _count_of_characters(count, "LEFT")),
    "RIGHT": lambda text, count: _right(text, _count_of_characters(count, "RIGHT")),
    "CONCAT": lambda first, *rest: concat(
        *(tree.pick("coalesce", [cast(part, STRING), literal("")]) for part in (first, *rest))
    ),
    "REPLACE": _replace,
    "STRPOS": _position,
    "CONTAINS": lambda text, part: compare("gt", _position(text, part), _ZERO),
    "STARTS_WITH": lambda text, part: compare("eq", _substring(text, literal(1), length(part)), part),
    "ENDS_WITH": lambda text, part: compare("eq", _right(text, length(part)), part),
    "REGEXP_FULL_MATCH": lambda text, pattern: matches(text, _regex(pattern).anchored()),
    "REGEXP_MATCHES": lambda text, pattern: matches(text, _regex(pattern)),
    "NOW": lambda: NOW,
    "TODAY": lambda: cast(NOW, types.DATE),
    "DATE": lambda moment: cast(moment, types.DATE),
    "DATE_PART": lambda unit, moment: date_part(_unit(unit), moment),
    "DATE_TRUNC": lambda unit, moment: date_trunc(_unit(unit), moment),
    "DATE_DIFF": lambda unit, start, end: date_diff(_unit(unit), start, end),
    **{unit.upper(): _part(unit) for unit in ("year", "quarter", "month", "day", "hour", "minute", "second")},
}

SYNONYMS = {
    "CEILING": "CEIL",
    "CHAR_LENGTH": "LENGTH",
    "CURRENT_DATE": "TODAY",
    "CURRENT_TIMESTAMP": "NOW",
    "IFNULL": "COALESCE",
    "IS_NAN": "ISNAN",
    "LEN": "LENGTH",
    "POW": "POWER",
    "REGEXP_CONTAINS": "REGEXP_MATCHES",
    "REGEXP_LIKE": "REGEXP_MATCHES",
    "SUBSTR": "SUBSTRING",
}
