"""Standard SQL for each operation, and what a dialect may change.

Every dialect holds a datetime as UTC, and a duration as a whole number of microseconds. The session keeps the user's
settings, so no expression may depend on its time zone or date format.
"""

import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, ClassVar, Literal, Protocol

from rowgate.escaping import enclosed
from rowgate.expressions import types
from rowgate.expressions.digits import INT64_DIGITS
from rowgate.expressions.regex import Regex
from rowgate.expressions.types import DataType

_MICROSECOND = timedelta(microseconds=1)
_MOMENTS: dict[str, type[date | time]] = {"date": date, "time": time, "datetime": datetime}


class Unsupported(Exception):
    """This database cannot give a check Rowgate's meaning, so the check is an error."""


@dataclass(frozen=True)
class Native:
    """A column as the database describes it."""

    name: str
    type: str  # in lower case, without parameters
    precision: int | None = None
    scale: int | None = None
    traits: frozenset[str] = frozenset()
    parts: tuple[Native, ...] = ()  # an array's item, a map's key and value, or a struct's fields
    alias: str | None = None  # what SQL calls it, if not by its name


class NestedValue(Protocol):
    """An array, an object, or a value inside one. Each string is an expression."""

    @property
    def kind(self) -> str:
        """JSON's name for its type, or NULL if its key is absent."""

    @property
    def text(self) -> str: ...

    @property
    def members(self) -> str:
        """What has as many members as the array or the object."""

    @property
    def typed(self) -> Field | None:
        """The value as it is stored, if all the values at its place have one type."""

    def field(self, name: str) -> NestedValue: ...

    def item(self, alias: str) -> NestedValue: ...

    def any_item(self, alias: str, condition: str) -> str:
        """`condition` is over `item(alias)`."""


@dataclass(frozen=True)
class Field:
    """How SQL reads one column. Each string is an expression."""

    raw: str
    value: str  # in the dialect's form for `type`, and null where the cell is not of that type
    type: DataType
    loose: bool = False  # its cells can be of another type
    shown: str | None = None  # what a sample shows, if not the value
    constant: str | None = None  # the form of a constant that an index or a partition of `raw` can be searched for
    nanos: str | None = None  # nanoseconds since 1970, if it is finer than its value
    hazard: tuple[str, str] | None = None  # a condition under which the value cannot be used, and why
    absent: str | None = None  # for a value inside JSON, whether its key is not there at all
    order: str | None = None  # `raw` compares exactly, and faster, with `constant` and with a field of the same order
    search_bounds: tuple[str, str] | None = None  # lower and upper bound templates, where no `constant` is exact
    json: str | None = None  # the JSON of a native nested value, if the form "json.of" depends on the session
    inside: NestedValue | None = None  # the way into it, if that is not JSON


class Dialect:
    name: ClassVar[str]
    title: ClassVar[str]
    sqlglot: ClassVar[str]
    identifier_quote: ClassVar[str] = '"'

    nan: ClassVar[Literal["largest", "ieee", "absent"]] = "largest"
    kinds_with_nan: ClassVar[tuple[str, ...]] = ("float",)
    most_digits: ClassVar[int] = types.MAX_DIGITS
    most_scale: ClassVar[float] = types.MAX_DIGITS  # past it, a product is rounded
    null_on_failure: ClassVar[frozenset[str]] = frozenset()  # forms that give NULL where they have no result

    types_columns: ClassVar[bool] = True  # if not, each cell has a type of its own
    most_columns: ClassVar[int] = 1_000
    most_characters: ClassVar[int] = 4_000_000
    fence: ClassVar[str | None] = ""  # keeps a subquery's columns from being worked out twice; None if nothing does
    distinct_slows_scan: ClassVar[bool] = False
    plans_anti_joins: ClassVar[bool] = True  # if not, NOT EXISTS reads the parent once for each row
    bills_each_scan: ClassVar[bool] = False

    type_names: ClassVar[Mapping[str, str]] = {
        "string": "VARCHAR",
        "integer": "BIGINT",
        "float": "DOUBLE PRECISION",
        "decimal": "DECIMAL",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "time": "TIME",
        "datetime": "TIMESTAMP",
        "duration": "BIGINT",
    }
    # A form of None, or none at all, is an operation that the dialect lacks.
    forms: ClassVar[Mapping[str, str | None]] = {
        "not": "(NOT {0})",
        "is_null": "({0} IS NULL)",
        "add": "({0} + {1})",
        "subtract": "({0} - {1})",
        "multiply": "({0} * {1})",
        "divide": "({0} / NULLIF({1}, 0))",
        "remainder": "MOD({0}, NULLIF({1}, 0))",
        "overflowed": "(ABS({0}) >= {1})",
        "abs": "ABS({0})",
        "sign": "SIGN({0})",
        "floor": "FLOOR({0})",
        "ceil": "CEIL({0})",
        "round": "ROUND({0}, {1})",
        "round_float": "ROUND({0})",
        "power": "POWER({0}, {1})",
        "sqrt": "SQRT({0})",
        "ln": "LN({0})",
        "log10": "LOG10({0})",
        "exp": "EXP({0})",
        "greatest": "GREATEST({0})",
        "least": "LEAST({0})",
        "exact": "{0}",
        "length": "CHAR_LENGTH({0})",
        "bytes": "OCTET_LENGTH({0})",
        "upper": "UPPER({0})",
        "lower": "LOWER({0})",
        "trim.leading": "LTRIM({0}, {1})",
        "trim.trailing": "RTRIM({0}, {1})",
        "trim.both": "TRIM({0}, {1})",
        "substring": "SUBSTR({0}, {1}, {2})",
        "position": "STRPOS({0}, {1})",
        "replace": "REPLACE({0}, {1}, {2})",
        "days_between": "({0} - {1})",
        "count_if": "COUNT(CASE WHEN {0} THEN 1 END)",
        "sum": "SUM({0})",
        "avg": "AVG({0})",
        "min": "MIN({0})",
        "max": "MAX({0})",
        "any_value": "MIN({0})",
        "stddev": "STDDEV_SAMP({0})",
    }
    extremes_skip_nulls: ClassVar[bool] = False
    maps_case_in_full: ClassVar[bool] = True

    def has(self, form: str) -> bool:
        return self.forms.get(form) is not None

    def form(self, name: str, *operands: object) -> str:
        """`name.detail` falls back on the form `name`."""
        template = self.forms.get(name, self.forms.get(name.partition(".")[0]))
        if template is None:
            raise Unsupported(f"Rowgate cannot run this check in {self.title}.")
        return template.format(*operands)

    def field(self, raw: str, native: Native, declared: DataType | None) -> Field:
        """`raw` is the column's qualified name. `declared` is its type in the contract, if it is there."""
        raise NotImplementedError

    def matches(self, text: str, regex: Regex) -> str:
        raise NotImplementedError

    def unmatchable(self, text: str, regex: Regex) -> str | None:
        """A condition under which the text is too much for the database's matcher."""
        return None

    def json_field(self, json: str, name: str) -> str:
        return self.form("json.field", json, self.string(name))

    def identifier(self, name: str) -> str:
        return enclosed(name, self.identifier_quote)

    def string(self, text: str) -> str:
        """A constant that holds `text` and nothing else, whatever the session's settings."""
        parts = [enclosed(part, "'") for part in text.split("\0")]
        return parts[0] if len(parts) == 1 else "(" + f" || {self.form('nul')} || ".join(parts) + ")"

    def literal(self, value: Any, type: DataType) -> str:
        if value is None:
            return self.cast("NULL", type.kind if type.kind in self.type_names else "string")
        match type.kind:
            case "boolean":
                return "TRUE" if value else "FALSE"
            case "integer" | "decimal":
                return self.exact_number(Decimal(value), type.scale)
            case "float":
                return self.float_number(as_float32(value) if type.name == "float32" else value)
            case "duration":
                return self.exact_number(Decimal(value // _MICROSECOND), 0)
            case "date" | "time" | "datetime":
                return self.moment(value, type.kind)
        return self.string(value)

    def exact_number(self, number: Decimal, scale: int) -> str:
        return f"({number:f})" if number.is_signed() else f"{number:f}"

    def float_number(self, number: float) -> str:
        return self.cast(f"'{number!r}'", "float")

    def moment(self, value: date | time, kind: str) -> str:
        return f"{self.type_names[kind]} '{value}'"

    def cast(self, value: str, kind: str) -> str:
        return f"CAST({value} AS {self.type_names[kind]})"

    def operand_digits(self, op: str, operands: Sequence[tuple[int, int]], digits: int) -> Sequence[int]:
        """How wide to make each operand, given its digits and its scale, for an exact result of `digits`."""
        return [digits, digits]

    def widen(self, number: str, type: DataType, digits: int) -> str:
        """An exact number, in a type with room for results of this many digits in all."""
        if type.kind == "integer" and digits <= INT64_DIGITS:
            return self.cast(number, "integer")
        return self.cast(number, "decimal")

    def rescale(self, number: str, source: DataType, target: DataType) -> str:
        """An exact number as another exact type that holds it."""
        return self.widen(number, target, self.most_digits)

    def to_float(self, number: str, source: DataType) -> str:
        return self.cast(number, "float")

    def from_float(self, number: str, target: DataType) -> str:
        """A float that is already rounded, as an exact type that holds it."""
        return self.form("round", self.cast(number, "decimal"), target.scale)

    def round_exact(self, op: str, number: str, type: DataType, places: int) -> str:
        """`op` is round, floor or ceil."""
        return self.form(op, number, places)

    def concat(self, parts: list[str]) -> str:
        return f"({' || '.join(parts)})"

    def trim(self, side: str, text: str, characters: str) -> str:
        return self.form(f"trim.{side}", text, self.string(characters))

    def recast(self, value: str, source: str, kind: str) -> str:
        """A value of one kind as another."""
        return self.form(form, value) if self.has(form := f"{source}_to_{kind}") else self.cast(value, kind)

    def key(self, value: str, type: DataType) -> str:
        """A form in which equal values, NaN too, can be grouped and joined."""
        return self.form(f"key.{type.kind}", value) if self.has(f"key.{type.kind}") else value

    def screen(self, keys: str, parts: Mapping[str, DataType]) -> str | None:
        """A query that gives 0 or NULL only if the keys are distinct, where that is quicker than COUNT(DISTINCT)."""
        return None

    def output(self, value: str, type: DataType) -> str:
        """Drivers fail on dates that Python cannot hold, so those travel as text."""
        return self.cast(value, "string") if type.kind in _MOMENTS else value

    def read(self, value: Any, type: DataType) -> Any:
        """The Python value of an `output`."""
        try:
            match type.kind:
                case _ if value is None:
                    return None
                case "boolean":
                    return bool(value)
                case "integer":
                    return int(value)
                case "decimal":
                    return Decimal(value)
                case "float":
                    return _shortest(value) if type.name == "float32" else float(value)
                case "duration":
                    return int(value) * _MICROSECOND
                case "date" | "time" | "datetime":
                    return _MOMENTS[type.kind].fromisoformat(value)
        except ValueError, ArithmeticError:
            pass
        return value


def decimal_type(precision: int | None, scale: int | None) -> DataType:
    if precision is None or scale is None or not 0 <= scale <= precision <= types.MAX_DIGITS:
        return types.UNBOUNDED_DECIMAL
    return types.decimal(scale, precision)


def as_float32(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)


def _shortest(number: float) -> float:
    """0.1, not 0.10000000149."""
    candidates = (float(f"{number:.{digits}g}") for digits in range(1, 10))
    return next((short for short in candidates if as_float32(short) == as_float32(number)), number)
