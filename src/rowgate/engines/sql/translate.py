"""Translates the expression tree to SQL, with Rowgate's meanings where the database's own differ."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import cache
from itertools import batched

from rowgate.databases.dialect import Dialect, Field, Unsupported
from rowgate.expressions import tree, types
from rowgate.expressions.digits import whole_digits
from rowgate.expressions.regex import Regex, parse_regex
from rowgate.expressions.tree import Expr
from rowgate.expressions.values import NUMBER_SYNTAX

Hazard = tuple[str, str]  # a condition that makes a check an error if any row meets it, and the reason

COMPARISONS = {"eq": "=", "ne": "<>", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OUT_OF_RANGE = "It could not be worked out: a number, a date or a CAST is out of this database's range."
_TOO_LONG = "Some text is too long for this database to match with a pattern that repeats a group."
_LARGEST_COUNT = 2**30  # of characters or days
_WHOLE_FLOATS = 2.0**52  # from here on a float has no fraction
_TERMS_IN_A_GROUP = 50
_LEAP_YEAR = "[0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][48]|[2468]0|[13579][26])00"
_YEAR = "[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9]"
_DAY = "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
DATE_SYNTAX = f"({_YEAR})-({_DAY})|({_LEAP_YEAR})-02-29"
_TEXT_SYNTAX = {
    "integer": "[+-]?0*[0-9]{1,38}",
    "float": NUMBER_SYNTAX,
    "date": DATE_SYNTAX,
}
# Where one letter becomes one letter, these are the cased letters on which every database agrees.
_PLAINLY_CASED = "\0-\u0148\u014a-\u017f\u0218-\u021b\u0386-\u038f\u0391-\u03af\u03b1-\u03ce\u0400-\u045f\u0490\u0491"
_SPECIAL_CASES = {"upper": ("ß", "SS"), "lower": ("İ", "i\u0307")}


def connect(word: str, conditions: Iterable[str]) -> str:
    """Conditions joined by AND or OR, in groups, since some parsers limit the depth of an expression."""
    terms = list(conditions)
    if len(terms) > _TERMS_IN_A_GROUP:
        return connect(word, (connect(word, group) for group in batched(terms, _TERMS_IN_A_GROUP, strict=False)))
    return terms[0] if len(terms) == 1 else "(" + f" {word} ".join(terms) + ")"


class Translator:
    """`computed` has SQL that already holds some nodes' values. `hazards` collects what would spoil the results."""

    def __init__(
        self, dialect: Dialect, fields: Mapping[str, Field], now: datetime, computed: Mapping[Expr, str] | None = None
    ) -> None:
        self.dialect = dialect
        self.hazards: list[Hazard] = []
        self._fields = fields
        self._moment = now
        self._computed = computed or {}
        self._reached: list[str] = []  # only the chosen branch of a choice can be a hazard

    def __call__(self, node: Expr) -> str:
        if self._computed and node in self._computed:
            return self._computed[node]
        method: Callable[[Expr], str] = getattr(self, f"_{_SHARED.get(node.op, node.op)}", self._plain)
        sql = method(node)
        if len(sql) > self.dialect.most_characters:
            raise Unsupported(f"Its SQL would be too long for {self.dialect.title}.")
        return sql

    def exact(self, node: Expr) -> str:
        """Text that compares by code point, or any other value as it is."""
        return self.dialect.form("exact", self(node)) if node.kind == "string" and node.op != "column" else self(node)

    def key(self, node: Expr, *, in_nanoseconds: bool = False) -> str:
        """The node's values in a form for telling them apart."""
        if in_nanoseconds or self.nanos(node):
            return self.nanos(node) or self.dialect.form("nanos", self(node))
        return self.dialect.key(self.exact(node), node.type)

    def get_ordered_field(self, node: Expr) -> Field | None:
        """Return the field of a column node, if its raw values compare exactly."""
        field = self._field(node)
        return field if field and field.order else None

    def nanos(self, node: Expr) -> str | None:
        field = self._field(node)
        return field.nanos if field else None

    def _field(self, node: Expr) -> Field | None:
        return self._fields.get(node.value) if node.op == "column" and node not in self._computed else None

    def may_be_nan(self, node: Expr) -> bool:
        """Whether it can be a NaN that the database ranks above every number."""
        if self.dialect.nan != "largest" or node.kind not in self.dialect.kinds_with_nan or node.op == "literal":
            return False
        return node.kind == "float" or any(part.op == "column" and part.kind == "decimal" for part in node.walk())

    def digits(self, node: Expr) -> int:
        return whole_digits(node, self._column_digits) + node.type.scale

    def within_range(self, number: str, node: Expr) -> str:
        """An exact result, which is a hazard if it can outgrow what the engines hold."""
        if not node.type.unbounded and self.digits(node) > self.dialect.most_digits:
            limit = 10 ** (types.MAX_DIGITS - node.type.scale)
            self._unless(self.dialect.form("overflowed", number, limit), _OUT_OF_RANGE)
        return number

    def tried(self, form: str, result: str, *operands: str) -> str:
        """The result of a form, which is a hazard if it can be null where the operands are not."""
        if form in self.dialect.null_on_failure:
            known = [f"{operand} IS NOT NULL" for operand in operands]
            self._unless(connect("AND", [f"{result} IS NULL", *known]), _OUT_OF_RANGE)
        return result

    def _column_digits(self, node: Expr) -> int:
        stored = self._fields[node.value].type if node.value in self._fields else node.type
        if stored.name in types.INTEGER_RANGES:
            return len(str(types.INTEGER_RANGES[stored.name][1]))
        return stored.precision - stored.scale + (stored.kind == "integer")

    def _unless(self, impossible: str, reason: str) -> None:
        if self._reached:
            impossible = f"(CASE WHEN {connect('AND', self._reached)} THEN {impossible} END)"
        self.hazards.append((impossible, reason))

    def _apply(self, form: str, *operands: str, constants: tuple[object, ...] = ()) -> str:
        return self.tried(form, self.dialect.form(form, *operands, *constants), *operands)

    def _plain(self, node: Expr) -> str:
        return self._apply(node.op, *map(self.exact, node.args))

    def _column(self, node: Expr) -> str:
        field = self._fields.get(node.value)
        if field is None or field.type.kind == "null":
            return self.dialect.literal(None, node.type)
        if field.hazard:
            self._unless(*field.hazard)
        return field.value

    def _literal(self, node: Expr) -> str:
        return self.dialect.literal(node.value, node.type)

    def _now(self, node: Expr) -> str:
        return self.dialect.literal(self._moment, node.type)

    def _flag(self, node: Expr) -> str:
        name, column = node.value
        field = self._fields[column]
        if name == "absent":
            return field.absent or self(tree.FALSE)
        if field.hazard and field.absent:
            self._unless(*field.hazard)
        return f"({field.raw} IS NULL)" if name == "missing" else f"({field.raw} IS NOT NULL AND {field.value} IS NULL)"

    def _within(self, node: Expr) -> str:
        from rowgate.engines.sql.inside import within_condition

        field = self._fields.get(node.value.column)
        if field is None or field.type.kind == "null":
            return self(tree.FALSE)
        condition, hazards = within_condition(node.value, field, self.dialect, self._moment)
        self.hazards += hazards
        return condition

    def _is_null(self, node: Expr) -> str:
        (operand,) = node.args
        field = self._field(operand)
        return self.dialect.form("is_null", field.raw if field and not field.loose else self(operand))

    def _connect(self, node: Expr) -> str:
        return connect(node.op.upper(), map(self, node.args))

    def _compare(self, node: Expr) -> str:
        if raw_operands := self._translate_raw_operands(*node.args):
            left, right = raw_operands
        elif any(map(self.nanos, node.args)):
            left, right = (self.key(arg, in_nanoseconds=True) for arg in node.args)
        else:
            left, right = self.exact(node.args[0]), self(node.args[1])
        result = f"({left} {COMPARISONS[node.op]} {right})"
        # Only a NaN on the greater side makes the database's answer differ from IEEE 754's.
        greater, other = node.args[::-1] if node.op in ("lt", "le") else node.args
        if not self.may_be_nan(greater) or (node.op in ("eq", "ne") and not self.may_be_nan(other)):
            return result
        nan = self.dialect.form("is_nan", right if node.op in ("lt", "le") else left)
        if other.op != "literal" or other.value is None:
            nan = f"({nan} AND {left if node.op in ('lt', 'le') else right} IS NOT NULL)"
        return f"({result} OR {nan})" if node.op == "ne" else f"({result} AND NOT {nan})"

    def _translate_raw_operands(self, left: Expr, right: Expr) -> tuple[str, str] | None:
        """Return the operands of an equivalent comparison that converts no column, if there is one."""
        left_field, right_field = self._field(left), self._field(right)
        if left_field and right_field and left_field.order and left_field.order == right_field.order:
            return left_field.raw, right_field.raw
        if left_field and left_field.order and left_field.constant and not right.columns():
            return left_field.raw, left_field.constant.format(self(right))
        if right_field and right_field.order and right_field.constant and not left.columns():
            return right_field.constant.format(self(left)), right_field.raw
        return None

    def _in(self, node: Expr) -> str:
        (operand,) = node.args
        if nanos := self.nanos(operand):
            options = [self.dialect.form("nanos", self.dialect.literal(option, operand.type)) for option in node.value]
            return f"({nanos} IN ({', '.join(options)}))"
        value, form = self.exact(operand), f"member.{operand.kind}"
        value = self.dialect.form(form, value) if self.dialect.has(form) else value
        return f"({value} IN ({', '.join(self.dialect.literal(o, operand.type) for o in node.value)}))"

    def _if(self, node: Expr) -> str:
        outer, branches = self._reached, []
        while node.op == "if":
            condition, passed = self(node.args[0]), self._reached
            self._reached = [*passed, condition]
            branches.append(f"WHEN {condition} THEN {self(node.args[1])}")
            self._reached = [*passed, f"({condition} IS NOT TRUE)"]
            node = node.args[2]
        otherwise = "" if node.op == "literal" and node.value is None else f" ELSE {self(node)}"
        self._reached = outer
        return f"(CASE {' '.join(branches)}{otherwise} END)"

    def _coalesce(self, node: Expr) -> str:
        return f"COALESCE({', '.join(map(self, node.args))})"

    def _extreme(self, node: Expr) -> str:
        values = list(map(self.exact, node.args))
        if not self.dialect.extremes_skip_nulls:
            values = [f"COALESCE({', '.join(values[at:] + values[:at])})" for at in range(len(values))]
        result = self.dialect.form(node.op, ", ".join(values))
        if node.op == "greatest" or not self.may_be_nan(node):
            return result
        largest = self.dialect.form("greatest", ", ".join(values))
        return f"(CASE WHEN {self.dialect.form('is_nan', largest)} THEN {largest} ELSE {result} END)"

    def _arithmetic(self, node: Expr) -> str:
        left, right = map(self, node.args)
        if node.kind == "float":
            return self._apply(f"{node.op}.float", left, right)
        if node.args[0].kind == "datetime":
            if node.kind == "duration":
                return self._apply("micros_between", left, right)
            return self._apply("add_micros", left, right if node.op == "add" else f"(0 - {right})")
        if node.kind == "duration":
            return self._apply(f"{node.op}.duration", left, right)
        if node.op == "multiply" and sum(arg.type.scale for arg in node.args) > self.dialect.most_scale:
            raise Unsupported(f"{self.dialect.title} would round a product with so many decimal places.")
        digits, sizes = self.digits(node), [(self.digits(arg), arg.type.scale) for arg in node.args]
        widths = self.dialect.operand_digits(node.op, sizes, digits)
        widened = list(map(self.dialect.widen, (left, right), (arg.type for arg in node.args), widths, strict=True))
        narrowed = any(width < size for width, (size, _) in zip(widths, sizes, strict=True))
        if node.op == "remainder" or (digits <= self.dialect.most_digits and not narrowed):
            return self.dialect.form(node.op, *widened)
        form = f"{node.op}.large"
        return self.within_range(self.tried(form, self.dialect.form(form, *widened), left, right), node)

    def _abs(self, node: Expr) -> str:
        number = self(node.args[0])
        if node.kind == "integer":
            number = self.dialect.widen(number, node.type, self.digits(node))
        return self.dialect.form("abs", number)

    def _round(self, node: Expr) -> str:
        number, form = self(node.args[0]), self.dialect.form
        if node.kind == "decimal":
            rounded = self.dialect.round_exact(node.op, number, node.type, node.value or 0)
            return self.tried("round", rounded, number) if self.digits(node) > self.dialect.most_digits else rounded
        if node.op != "round":
            return form(node.op, number)
        factor = self.dialect.float_number(10.0**node.value)
        scaled = f"({number} * {factor})" if node.value else number
        if self.dialect.has("round_float"):
            whole = form("round_float", scaled)
        else:  # its own ROUND goes to the even neighbour, or is not exact
            size = form("abs", scaled)
            whole = f"({form('sign', number)} * ({form('floor', f'(2 * {size})')} - {form('floor', size)}))"
        small = f"{form('abs', number)} < {self.dialect.float_number(_WHOLE_FLOATS)}"
        return f"(CASE WHEN {small} THEN {f'{whole} / {factor}' if node.value else whole} ELSE {number} END)"

    def _cast(self, node: Expr) -> str:
        (operand,), dialect = node.args, self.dialect
        if (node.kind, operand.op) == ("date", "cast") and operand.args[0].kind == "date":
            return self(operand.args[0])
        value = self(operand)
        if node.kind == "float":
            return dialect.to_float(value, operand.type)
        if node.value == "fits":
            return dialect.round_exact("round", value, operand.type, node.type.scale)
        if node.kind in ("integer", "decimal"):
            return self._to_exact(value, operand, node.type)
        if operand.kind == "boolean":
            return f"(CASE WHEN {value} THEN 'true' WHEN NOT {value} THEN 'false' END)"
        if node.kind == "string" and operand.kind not in ("integer", "date"):
            raise Unsupported(f"Databases do not agree on the text of a {operand.type}. Give the column a type.")
        return self.tried(f"{operand.kind}_to_{node.kind}", dialect.recast(value, operand.kind, node.kind), value)

    def _to_exact(self, value: str, operand: Expr, target: types.DataType) -> str:
        dialect = self.dialect
        if target.unbounded:
            return dialect.rescale(value, operand.type, target)
        room = min(target.precision, dialect.most_digits) - target.scale
        if operand.kind != "float" and not operand.type.unbounded and self.digits(operand) - operand.type.scale <= room:
            return dialect.rescale(value, operand.type, target)
        size = dialect.form("abs", dialect.to_float(value, operand.type))
        fits = f"({size} < {dialect.float_number(10.0**room)})"
        self._unless(dialect.form("not", fits), _OUT_OF_RANGE)
        fitted = f"(CASE WHEN {fits} THEN {value} END)"
        if operand.kind == "float":
            return dialect.from_float(fitted, target)
        return dialect.rescale(fitted, operand.type, target)

    def _parse(self, node: Expr) -> str:
        text = self.exact(node.args[0])
        sound = self.dialect.matches(text, parse_regex(f" *({_TEXT_SYNTAX[node.kind]}) *").anchored())
        if not node.value:
            reason = f"Some text cannot be cast to {node.type}. TRY_CAST gives NULL for it instead."
            self._unless(self.dialect.form("not", sound), reason)
        return self._apply(f"parse.{node.kind}", f"(CASE WHEN {sound} THEN TRIM({text}) END)")

    def _size(self, node: Expr) -> str:
        (operand,) = node.args
        field = self._fields.get(operand.value) if operand.op == "column" else None
        if field and field.inside:
            return self.dialect.form(f"size.json_{operand.kind}", field.inside.members)
        storage = "json_" if field and field.loose else ""
        return self.dialect.form(f"size.{storage}{operand.kind}", self(operand))

    def _case(self, node: Expr) -> str:
        text = self.exact(node.args[0])
        if not self.dialect.maps_case_in_full:
            reason = f"{self.dialect.title} changes the case of some of these letters in its own way."
            self._unless(self.dialect.matches(text, _irregular_letters(node.op)), reason)
            text = self.dialect.form("replace", text, *map(self.dialect.string, _SPECIAL_CASES[node.op]))
        return self.dialect.form(node.op, text)

    def _trim(self, node: Expr) -> str:
        return self.dialect.trim(node.value[0], self.exact(node.args[0]), node.value[1])

    def _substring(self, node: Expr) -> str:
        start, *count = map(self._bounded, node.args[1:])
        return self.dialect.form("substring", self(node.args[0]), start, *(count or [str(_LARGEST_COUNT)]))

    def _bounded(self, count: Expr) -> str:
        """A count as the narrow integer that string and date functions take."""
        if count.op == "literal" and count.value is not None:
            return self(tree.literal(max(-_LARGEST_COUNT, min(count.value, _LARGEST_COUNT))))
        number, most = self(count), _LARGEST_COUNT
        clipped = f"CASE WHEN {number} > {most} THEN {most} WHEN {number} < -{most} THEN -{most} ELSE {number} END"
        return self.dialect.form("narrow", clipped)

    def _concat(self, node: Expr) -> str:
        return self.dialect.concat(list(map(self, node.args)))

    def _replace(self, node: Expr) -> str:
        return self.dialect.form("replace", self.exact(node.args[0]), *map(self.dialect.string, node.value))

    def _matches(self, node: Expr) -> str:
        text = self.exact(node.args[0])
        if beyond := self.dialect.unmatchable(text, node.value):
            self._unless(beyond, _TOO_LONG)
            text = f"(CASE WHEN NOT {beyond} THEN {text} END)"
        return self.dialect.matches(text, node.value)

    def _add_days(self, node: Expr) -> str:
        day, days = self(node.args[0]), self._bounded(node.args[1])
        if node.args[1].op != "literal" or abs(node.args[1].value or 0) >= _LARGEST_COUNT:
            self._unless(f"(ABS({days}) >= {_LARGEST_COUNT})", _OUT_OF_RANGE)
        return self._apply("add_days", day, days if node.value > 0 else f"(0 - {days})")

    def _add_months(self, node: Expr) -> str:
        return self._apply("add_months", self(node.args[0]), constants=(node.value,))

    def _by_unit(self, node: Expr) -> str:
        if self.dialect.has(of_day := f"{node.op}.{node.value}.of_day"):
            return self.dialect.form(of_day, self(Expr("cast", types.DATE, node.args)))
        return self.dialect.form(f"{node.op}.{node.value}", self(node.args[0]), node.value)


@cache
def _irregular_letters(op: str) -> Regex:
    letters = (letter for letter in map(chr, range(0x80, 0x20000)) if getattr(letter, op)() != letter)
    is_plain = re.compile(f"[{_PLAINLY_CASED}]").match
    irregular = [letter for letter in letters if not is_plain(letter) or letter == "Σ"]  # a final sigma differs
    return parse_regex(f"[{''.join(irregular)}]")


_SHARED = {
    **dict.fromkeys(COMPARISONS, "compare"),
    **dict.fromkeys(("and", "or"), "connect"),
    **dict.fromkeys(("add", "subtract", "multiply", "remainder"), "arithmetic"),
    **dict.fromkeys(("greatest", "least"), "extreme"),
    **dict.fromkeys(("floor", "ceil"), "round"),
    **dict.fromkeys(("upper", "lower"), "case"),
    **dict.fromkeys(("date_part", "date_trunc"), "by_unit"),
}
