"""Translates the expression tree to Polars, with Rowgate's meanings where Polars' own differ."""

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import polars as pl

from rowgate.batches import flag_of, tree_of, value_of
from rowgate.engines.polars import exact, nested
from rowgate.expressions.regex import ASCII_BOUNDARIES
from rowgate.expressions.tree import Expr
from rowgate.expressions.types import MAX_DIGITS, DataType
from rowgate.expressions.values import NUMBER_SYNTAX

NOW = "now"

_DTYPES: dict[str, pl.DataType] = {
    "string": pl.String(),
    "integer": pl.Int64(),
    "float": pl.Float64(),
    "boolean": pl.Boolean(),
    "date": pl.Date(),
    "time": pl.Time(),
    "datetime": pl.Datetime("us"),
    "duration": pl.Duration("us"),
}
_TRUNCATIONS = {"year": "1y", "quarter": "1q", "month": "1mo", "week": "1w", "day": "1d"} | {
    unit: f"1{unit[0]}" for unit in ("hour", "minute", "second")
}
_DATE_PARTS = {"isodow": "weekday", "doy": "ordinal_day"}
_TEXT_SYNTAX = {"integer": "[+-]?[0-9]+", "float": NUMBER_SYNTAX, "date": "[0-9]{4}-[0-9]{2}-[0-9]{2}"}
_LONG_TEXT = 256  # characters; below this, counting them all is quicker
_FEW_OPTIONS = 6  # up to here, comparing with each option beats a hash lookup


def dtype_of(type: DataType) -> pl.DataType:
    if type.kind == "decimal":
        return pl.Decimal(type.precision, type.scale)
    return pl.Float32() if type.name == "float32" else _DTYPES.get(type.kind, pl.String())


def pinned_integer(type: DataType) -> pl.DataType:
    dtype: pl.DataType = getattr(pl, type.name.title().replace("Uint", "UInt"))()
    return dtype


class Translator:
    """For frames with one schema. `computed` names the columns that already hold some nodes' values."""

    def __init__(self, schema: Mapping[str, pl.DataType], computed: Mapping[Expr, str] | None = None) -> None:
        self._schema = schema
        self._computed = computed or {}
        self._reached = pl.lit(True)  # Polars works out both branches of a choice; only the chosen one may fail

    def __call__(self, node: Expr) -> pl.Expr:
        if self._computed and node in self._computed:
            return pl.col(self._computed[node])
        if node.op in _PLAIN:
            return _PLAIN[node.op](node.value, *map(self, node.args))
        method: Callable[[Expr], pl.Expr] = getattr(self, f"_{_SHARED.get(node.op, node.op)}")
        return method(node)

    def key(self, node: Expr) -> pl.Expr:
        """The node's values at full precision, for telling them apart."""
        if node.kind not in ("datetime", "duration"):
            return self(node)
        if self._in_nanoseconds(node):
            return pl.col(value_of(node.value)).to_physical().cast(pl.Int128)
        return self(node).to_physical().cast(pl.Int128) * 1000

    def never_true(self, node: Expr) -> bool:
        return node.op == "flag" and flag_of(*node.value) not in self._schema

    def digits(self, node: Expr) -> int:
        return exact.most_digits(node, self._schema)

    def _in_nanoseconds(self, node: Expr) -> bool:
        stored = self._schema.get(value_of(node.value)) if node.op == "column" else None
        return getattr(stored, "time_unit", None) == "ns" and node not in self._computed

    def _column(self, node: Expr) -> pl.Expr:
        stored, wanted = self._schema.get(value_of(node.value), pl.Null()), dtype_of(node.type)
        values = pl.col(value_of(node.value))
        if stored == pl.Null:
            return pl.lit(None, wanted)
        if stored == wanted or node.kind in ("array", "object", "any", "decimal"):
            return values
        if isinstance(stored, pl.Datetime) and stored.time_zone:
            values = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return values.cast(pl.Int128 if node.kind == "integer" and stored in exact.WIDE_INTEGERS else wanted)

    def _literal(self, node: Expr) -> pl.Expr:
        return pl.lit(node.value, _holder(node.type, [node.value]))

    def _flag(self, node: Expr) -> pl.Expr:
        if self.never_true(node):
            return pl.lit(False)
        marks = pl.col(flag_of(*node.value))
        return marks.is_not_null() if node.value[1] is None else marks

    def _compare(self, node: Expr) -> pl.Expr:
        size, bound = node.args
        if size.op == "length" and bound.op == "literal" and _LONG_TEXT <= (bound.value or 0) < 2**29:
            compared: pl.Expr = getattr(operator, node.op)(self._length_near(size.args[0], bound.value), bound.value)
            return compared
        translate = self.key if any(map(self._in_nanoseconds, node.args)) else self
        result: pl.Expr = getattr(operator, node.op)(*map(translate, node.args))
        # Polars ranks NaN above every number and equal to itself. In a rule it follows IEEE 754.
        nans = [self(arg).is_nan() for arg in node.args if arg.kind == "float" and arg.op != "literal"]
        if not nans:
            return result
        either = reduce(operator.or_, nans)
        ieee = result | either if node.op == "ne" else result & ~either
        plain_constant = len(nans) == 1 and all(arg.value is not None for arg in node.args if arg.op == "literal")
        return ieee if plain_constant else pl.when(result.is_not_null()).then(ieee)

    def _length_near(self, text: Expr, bound: int) -> pl.Expr:
        """A character has one to four bytes, so most texts are on one side of a bound whatever they hold."""
        size = self(text).str.len_bytes()
        near = size.is_between(bound, 4 * bound)
        return pl.when(near).then(pl.when(near).then(self(text)).otherwise(pl.lit("")).str.len_chars()).otherwise(size)

    def _in(self, node: Expr) -> pl.Expr:
        (operand,) = node.args
        values, dtype = self(operand), _holder(operand.type, node.value)
        if operand.kind == "string" and operand.op == "column" and len(node.value) <= _FEW_OPTIONS:
            return reduce(operator.or_, (values == pl.lit(option) for option in node.value))
        if operand.kind == "integer" and self.digits(operand) > 19:
            dtype = pl.Int128()
        elif operand.kind == "decimal":
            dtype = pl.Decimal(MAX_DIGITS, operand.type.scale)
        return values.cast(dtype).is_in(pl.lit(pl.Series(node.value, dtype=dtype)).implode())

    def _if(self, node: Expr) -> pl.Expr:
        condition, reached = self(node.args[0]), self._reached
        self._reached = reached & condition
        then = self(node.args[1])
        self._reached = reached & ~condition.fill_null(False)
        otherwise = None if node.args[2].op == "literal" and node.args[2].value is None else self(node.args[2])
        self._reached = reached
        return pl.when(condition).then(then).otherwise(otherwise)

    def _extreme(self, node: Expr) -> pl.Expr:
        values = [self(arg) for arg in node.args]
        result = pl.max_horizontal(values) if node.op == "greatest" else pl.min_horizontal(values)
        if node.kind != "float":
            return result
        nan = pl.lit(float("nan"), dtype_of(node.type))
        return pl.when(pl.any_horizontal(value.is_nan() for value in values)).then(nan).otherwise(result)

    def _arithmetic(self, node: Expr) -> pl.Expr:
        left, right = map(self, node.args)
        if node.kind == "integer":
            return exact.integer_arithmetic(node.op, left, right, self.digits(node), self._reached)
        if node.kind == "decimal":
            return exact.decimal_arithmetic(node.op, left, right, node.type.scale, self._reached)
        return exact.OPERATORS[node.op](left, right)

    def _size(self, node: Expr) -> pl.Expr:
        (operand,) = node.args
        sizes = self(operand).map_batches(nested.size, pl.Int64, is_elementwise=True)
        decoded = operand.op == "column" and tree_of(operand.value) in self._schema
        return pl.coalesce(pl.col(tree_of(operand.value)).list.len().cast(pl.Int64), sizes) if decoded else sizes

    def _abs(self, node: Expr) -> pl.Expr:
        values = self(node.args[0])
        return (values.cast(pl.Int128) if node.kind == "integer" else values).abs()

    def _round(self, node: Expr) -> pl.Expr:
        values = self(node.args[0])
        if node.kind == "decimal":
            values = values.cast(pl.Decimal(MAX_DIGITS, node.type.scale))  # 9.99 may become 10.00
        return (
            values.round(node.value, mode="half_away_from_zero") if node.op == "round" else getattr(values, node.op)()
        )

    def _cast(self, node: Expr) -> pl.Expr:
        (operand,) = node.args
        values = self(operand)
        if node.kind == "time":
            return values.dt.time()
        if node.kind == "decimal" and operand.kind == "float":
            values = values.cast(pl.String)
        dtype = pl.Int128() if node.kind == "integer" else dtype_of(node.type)
        if node.kind in ("integer", "decimal"):
            values = pl.when(self._reached).then(values)
        return values.cast(dtype)

    def _parse(self, node: Expr) -> pl.Expr:
        text = self(node.args[0]).str.strip_chars(" ")
        sound = pl.when(text.str.contains(rf"\A(?:{_TEXT_SYNTAX[node.kind]})\z")).then(text)
        if node.kind == "date":
            values = sound.str.to_date("%Y-%m-%d", strict=False)
        else:
            values = sound.cast(pl.Int128 if node.kind == "integer" else pl.Float64, strict=False)
        if node.value:  # TRY_CAST
            return values
        reason = f"Some text cannot be cast to {node.type}. TRY_CAST gives NULL for it instead."
        return exact.unless(self._reached & text.is_not_null() & values.is_null(), values, reason)

    def _substring(self, node: Expr) -> pl.Expr:
        start, *count = (self(arg).cast(pl.Int128).clip(0, 2**31).cast(pl.Int64) for arg in node.args[1:])
        part = self._for_each_row(node.args[0]).str.slice(start - 1, *count)
        return pl.when(count[0].is_not_null()).then(part) if count else part

    def _position(self, node: Expr) -> pl.Expr:
        text, part = self._for_each_row(node.args[0]), self(node.args[1])
        # `str.find` counts bytes, so measure what stands before the first match instead.
        before = text.str.splitn(part, 2).struct[0].str.len_chars().cast(pl.Int64)
        found = text.str.contains(part, literal=True)
        return pl.when(~found).then(0).when(found & (part == "")).then(1).when(found).then(before + 1)

    def _for_each_row(self, node: Expr) -> pl.Expr:
        """Polars' string functions go wrong on a constant text whose other arguments vary."""
        return self(node) if node.columns() else pl.repeat("", pl.len()) + self(node)

    def _add_days(self, node: Expr) -> pl.Expr:
        day, days = map(self, node.args)
        shifted = day.to_physical().cast(pl.Int128) + days.cast(pl.Int128) * node.value
        return pl.when(self._reached).then(shifted).cast(pl.Int32).cast(pl.Date)


def _holder(type: DataType, values: Any) -> pl.DataType:
    wide = type.kind == "integer" and any(value is not None and abs(value) >= 2**63 for value in values)
    return pl.Int128() if wide else dtype_of(type)


def _trim(how: tuple[str, str], text: pl.Expr) -> pl.Expr:
    strip = {"leading": text.str.strip_chars_start, "trailing": text.str.strip_chars_end, "both": text.str.strip_chars}
    return strip[how[0]](how[1])


_SHARED = {
    **dict.fromkeys(("eq", "ne", "lt", "le", "gt", "ge"), "compare"),
    **dict.fromkeys(("add", "subtract", "multiply", "remainder"), "arithmetic"),
    **dict.fromkeys(("greatest", "least"), "extreme"),
    **dict.fromkeys(("floor", "ceil"), "round"),
}

# Operations that need only the node's constant and its translated arguments.
_PLAIN: dict[str, Callable[..., pl.Expr]] = {
    "now": lambda _: pl.col(NOW),
    "and": lambda _, *conditions: pl.all_horizontal(conditions),
    "or": lambda _, *conditions: pl.any_horizontal(conditions),
    "not": lambda _, condition: ~condition,
    "is_null": lambda _, value: value.is_null(),
    "is_nan": lambda _, number: number.is_nan(),
    "coalesce": lambda _, *values: pl.coalesce(values),
    "divide": lambda _, left, right: left / pl.when(right != 0).then(right),
    "power": lambda _, base, exponent: base.pow(exponent),
    "sqrt": lambda _, number: number.sqrt(),
    "ln": lambda _, number: number.log(),
    "log10": lambda _, number: number.log10(),
    "exp": lambda _, number: number.exp(),
    "bytes": lambda _, text: text.str.len_bytes().cast(pl.Int64),
    "length": lambda _, text: text.str.len_chars().cast(pl.Int64),
    "upper": lambda _, text: text.str.to_uppercase(),
    "lower": lambda _, text: text.str.to_lowercase(),
    "trim": _trim,
    "concat": lambda _, *texts: pl.concat_str(texts),
    "replace": lambda pair, text: text.str.replace_all(*pair, literal=True),
    "matches": lambda regex, text: text.str.contains(regex.for_rust or regex.render(ASCII_BOUNDARIES)),
    "add_months": lambda months, moment: moment.dt.offset_by(f"{months}mo"),
    "days_between": lambda _, end, start: end.to_physical().cast(pl.Int64) - start.to_physical().cast(pl.Int64),
    "date_part": lambda unit, moment: getattr(moment.dt, _DATE_PARTS.get(unit) or unit)().cast(pl.Int64),
    "date_trunc": lambda unit, moment: moment.dt.truncate(_TRUNCATIONS[unit]),
    "through_float32": lambda _, number: number.cast(pl.Float32).cast(pl.String).cast(pl.Float64),
    "json_text": lambda _, value: value.map_batches(nested.json_text, pl.String, is_elementwise=True),
    "fits_json_schema": lambda schema, text: text.map_batches(nested.schema_test(schema), pl.Boolean),
}
