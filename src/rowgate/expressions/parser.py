"""Turns the SQL of a rule into a typed tree, refusing whatever is not in the rule language."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from sqlglot import exp

from rowgate import limits
from rowgate.expressions import functions, tree, types
from rowgate.expressions.aggregates import AGGREGATE_FUNCTIONS, AGGREGATE_SYNONYMS, count
from rowgate.expressions.arithmetic import as_moment, calculate
from rowgate.expressions.functions import FUNCTIONS, SYNONYMS, constant
from rowgate.expressions.regex import like_regex
from rowgate.expressions.syntax import parse_syntax
from rowgate.expressions.tree import Expr, compare, literal
from rowgate.wording import quote, suggestion

_COMPARISONS: dict[type, str] = {exp.EQ: "eq", exp.NEQ: "ne", exp.LT: "lt", exp.LTE: "le", exp.GT: "gt", exp.GTE: "ge"}
_OPERATORS: dict[type, str] = {
    exp.Add: "add",
    exp.Sub: "subtract",
    exp.Mul: "multiply",
    exp.Div: "divide",
    exp.Mod: "remainder",
}
_CAST_TARGETS = {
    **dict.fromkeys(("TINYINT", "SMALLINT", "INT", "BIGINT"), types.INTEGER),
    **dict.fromkeys(("FLOAT", "DOUBLE"), types.FLOAT),
    **dict.fromkeys(("TEXT", "VARCHAR"), types.STRING),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMPTZ", "DATETIME"), types.DATETIME),
    "BOOLEAN": types.BOOLEAN,
    "DATE": types.DATE,
    "TIME": types.TIME,
}
_UNIT_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
_UNIT_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_LONGEST_INTERVAL = timedelta(days=366 * 10_000)


@dataclass(frozen=True)
class Condition:
    expr: Expr
    aggregates: Mapping[str, Expr]  # by the text that names each one in a report


def parse_condition(text: str, columns: Mapping[str, Expr]) -> Condition:
    """`columns` gives the expression that each name stands for. Raises ValueError."""
    reader = _Reader(columns)
    try:
        expr = reader.read(parse_syntax(text))
    except RecursionError:
        raise ValueError("The expression is nested too deeply.") from None
    if expr.kind != "boolean":
        raise ValueError(f"The expression must be true or false, but gives a value of type {expr.type}.")
    return Condition(expr, reader.aggregates)


def parse_filter(text: str, columns: Mapping[str, Expr]) -> Expr:
    condition = parse_condition(text, columns)
    if condition.aggregates:
        raise ValueError(f"A filter looks at one row at a time, so it cannot use {next(iter(condition.aggregates))}.")
    return condition.expr


def implied_filter(text: str, columns: Mapping[str, Expr], known: Collection[str]) -> Expr:
    """A condition on the `known` columns alone, which is true wherever the filter is. Raises ValueError."""

    def implied(node: exp.Expr) -> Expr:
        if isinstance(node := node.unnest(), exp.And | exp.Or):
            return (tree.all_of if isinstance(node, exp.And) else tree.any_of)(*map(implied, node.flatten()))
        try:
            part = (reader := _Reader(columns)).read(node)
        except ValueError:  # it names a column that only the files have
            return tree.TRUE
        usable = part.kind == "boolean" and not reader.aggregates and set(part.columns()) <= set(known)
        return part if usable else tree.TRUE

    try:
        return implied(parse_syntax(text))
    except RecursionError:
        return tree.TRUE


class _Reader:
    def __init__(self, columns: Mapping[str, Expr]) -> None:
        self._columns = columns
        self._depth = 0
        self.aggregates: dict[str, Expr] = {}

    def read(self, node: exp.Expr) -> Expr:
        self._depth += 1
        if self._depth > limits.NESTING:
            raise ValueError(f"The expression is nested more than {limits.NESTING} deep.")
        result = self._value(node) or self._predicate(node) or self._calculation(node) or self._aggregate(node)
        if result is None:
            raise ValueError(f"{quote(node.sql())} is not part of the rule language.")
        self._depth -= 1
        return result

    def _read_all(self, *nodes: exp.Expr | None) -> list[Expr]:
        return [self.read(node) for node in nodes if node]

    def _value(self, node: exp.Expr) -> Expr | None:
        match node:
            case exp.Paren():
                return self.read(node.this)
            case exp.Column() if not node.table and isinstance(node.this, exp.Identifier):
                return self._column(node.name, node.this.quoted)
            case exp.Literal() if node.is_string:
                return literal(node.this)
            case exp.Literal():
                return _number(node.this)
            case exp.Boolean():
                return literal(node.this)
            case exp.Null():
                return tree.NULL
            case exp.Interval():
                months, duration = _interval(node)
                if months:
                    raise ValueError("Months and years vary in length: they can only be added to or taken from a date.")
                return literal(duration)
            case exp.CurrentDate() | exp.CurrentTimestamp() if not node.this:
                return FUNCTIONS["TODAY" if isinstance(node, exp.CurrentDate) else "NOW"]()
        return None

    def _column(self, name: str, quoted: bool) -> Expr:
        if name in self._columns:
            return self._columns[name]
        alike = [known for known in self._columns if known.casefold() == name.casefold()]
        if len(alike) == 1 and not quoted:
            return self._columns[alike[0]]
        advice = suggestion(name, self._columns) or (" Text goes in single quotes." if quoted else "")
        raise ValueError(f"There is no column {quote(name)}.{advice}")

    def _predicate(self, node: exp.Expr) -> Expr | None:
        if type(node) in _COMPARISONS:
            if any(isinstance(side, exp.Null) for side in (node.this, node.expression)):
                raise ValueError("A comparison with NULL is never true or false. Write IS NULL or IS NOT NULL.")
            return compare(_COMPARISONS[type(node)], *self._read_all(node.this, node.expression))
        result = self._test(node)
        negated = (node.this if isinstance(node, exp.Escape) else node).args.get("negate")
        return tree.negate(result) if result and negated else result

    def _test(self, node: exp.Expr) -> Expr | None:
        match node:
            case exp.And():
                return tree.all_of(*self._read_all(*node.flatten(unnest=False)))
            case exp.Or():
                return tree.any_of(*self._read_all(*node.flatten(unnest=False)))
            case exp.Not():
                return tree.negate(self.read(node.this))
            case exp.Is() if isinstance(node.expression, exp.Null):
                return tree.is_null(self.read(node.this))
            case exp.Is() if isinstance(node.expression, exp.Boolean):
                return tree.is_true(compare("eq", *self._read_all(node.this, node.expression)))
            case exp.NullSafeEQ() | exp.NullSafeNEQ():
                left, right = self._read_all(node.this, node.expression)
                both_null = tree.all_of(tree.is_null(left), tree.is_null(right))
                same = tree.pick("coalesce", [compare("eq", left, right), both_null])
                return same if isinstance(node, exp.NullSafeEQ) else tree.negate(same)
            case exp.In() if node.expressions:
                if any(isinstance(option, exp.Null) for option in node.expressions):
                    raise ValueError("With NULL in its list, IN is never false. Write ... OR x IS NULL.")
                return tree.is_in(self.read(node.this), self._read_all(*node.expressions))
            case exp.Between() if not node.args.get("symmetric"):
                value, low, high = self._read_all(node.this, node.args["low"], node.args["high"])
                return tree.all_of(compare("ge", value, low), compare("le", value, high))
            case exp.Like() | exp.ILike():
                return self._like(node, None)
            case exp.Escape() if isinstance(node.this, exp.Like | exp.ILike):
                return self._like(node.this, constant(self.read(node.expression), types.STRING, "ESCAPE"))
        return None

    def _like(self, node: exp.Expr, escape: str | None) -> Expr:
        text, pattern = self.read(node.this), constant(self.read(node.expression), types.STRING, "A LIKE pattern")
        if escape and len(escape) > 1:
            raise ValueError("ESCAPE takes one character.")
        if isinstance(node, exp.ILike):
            text, pattern, escape = functions.change_case("lower", text), pattern.lower(), escape and escape.lower()
        return functions.matches(text, like_regex(pattern, escape))

    def _calculation(self, node: exp.Expr) -> Expr | None:
        if type(node) in _OPERATORS:
            return self._operator(_OPERATORS[type(node)], node.this, node.expression)
        match node:
            case exp.Neg() if isinstance(node.this, exp.Literal) and not node.this.is_string:
                return _number("-" + node.this.this)
            case exp.Neg():
                operand = self.read(node.this)
                return calculate("subtract", literal(timedelta() if operand.kind == "duration" else 0), operand)
            case exp.DPipe():
                return functions.concat(*self._read_all(node.this, node.expression))
            case exp.Case():
                return self._case(node)
            case exp.If():
                return tree.choose(*self._read_all(node.this, node.args["true"], node.args.get("false")))
            case exp.Cast() if not any(node.args.get(option) for option in ("format", "default", "action")):
                target = _cast_target(node.to)
                return functions.cast(self.read(node.this), target, lenient=isinstance(node, exp.TryCast))
            case exp.Extract():
                return functions.date_part(node.name.lower(), self.read(node.expression))
            case exp.Trim() if not node.args.get("collation"):
                side = (node.args.get("position") or "both").lower()
                return functions.trim(side, *self._read_all(node.this, node.expression))
            case exp.Substring():
                return _call("SUBSTRING", self._read_all(node.this, node.args.get("start"), node.args.get("length")))
            case exp.StrPosition():
                return _call("STRPOS", self._read_all(node.this, node.args["substr"], node.args.get("position")))
            case exp.Anonymous() if _name(node) not in AGGREGATE_FUNCTIONS:
                _require_known(_name(node))
                return _call(_name(node), self._read_all(*node.expressions))
        return None

    def _operator(self, op: str, left: exp.Expr, right: exp.Expr) -> Expr:
        if op == "add" and isinstance(left.unnest(), exp.Interval):
            left, right = right, left
        interval = right.unnest()
        if op in ("add", "subtract") and isinstance(interval, exp.Interval):
            months, duration = _interval(interval)
            if months:
                moment = as_moment(self.read(left), "Adding months")
                moved = Expr("add_months", types.DATETIME, (moment,), months if op == "add" else -months)
                return calculate(op, moved, literal(duration)) if duration else moved
        return calculate(op, *self._read_all(left, right))

    def _case(self, node: exp.Case) -> Expr:
        branches = node.args["ifs"]
        if len(branches) > limits.NESTING:
            raise ValueError(f"A CASE can have {limits.NESTING} branches at most.")
        conditions = self._read_all(*(branch.this for branch in branches))
        if node.this:
            conditions = [compare("eq", self.read(node.this), option) for option in conditions]
        outcomes = [branch.args["true"] for branch in branches]
        *values, result = tree.unify(self._read_all(*outcomes, node.args.get("default") or exp.Null()))
        for condition, value in reversed(list(zip(conditions, values, strict=True))):
            result = tree.choose(condition, value, result)
        return result

    def _aggregate(self, node: exp.Expr) -> Expr | None:
        call, only = (node.this, node.expression.this) if isinstance(node, exp.Filter) else (node, None)
        arguments = call.expressions
        if isinstance(call, exp.WithinGroup):
            order, call = call.expression.expressions, call.this
            if _name(call) != "QUANTILE" or any(key.args.get("desc") for key in order):
                return None
            arguments = [*(key.this for key in order), *call.expressions]
        if not isinstance(call, exp.Anonymous) or _name(call) not in AGGREGATE_FUNCTIONS:
            return None
        build = AGGREGATE_FUNCTIONS[name := _name(call)]
        if name == "COUNT" and len(arguments) == 1 and isinstance(arguments[0], exp.Distinct):
            arguments, build = arguments[0].expressions, lambda operand: count("count_distinct", operand)
        elif name == "COUNT" and len(arguments) == 1 and isinstance(arguments[0], exp.Star):
            arguments = [exp.true()]
        operands = self._read_all(*arguments)
        if only and operands:
            operands[0] = tree.choose(self.read(only), operands[0])
        if any(part.op in tree.AGGREGATES for operand in operands for part in operand.walk()):
            raise ValueError("An aggregate cannot hold another aggregate.")
        self.aggregates[node.sql(comments=False)] = result = _call(name, operands, build)
        return result


def _name(call: exp.Expr) -> str:
    name = call.name.upper()
    return SYNONYMS.get(name) or AGGREGATE_SYNONYMS.get(name) or name


def _require_known(name: str) -> None:
    if name not in FUNCTIONS:
        nearest = suggestion(name, [*FUNCTIONS, *AGGREGATE_FUNCTIONS])
        raise ValueError(f"The rule language has no function {name}.{nearest}")


def _call(name: str, arguments: Sequence[Expr], build: Callable[..., Expr] | None = None) -> Expr:
    build = build or FUNCTIONS[name]
    try:
        inspect.signature(build).bind(*arguments)
    except TypeError:
        raise ValueError(f"{name} cannot take {len(arguments)} argument{'s' * (len(arguments) != 1)}.") from None
    return build(*arguments)


def _number(text: str) -> Expr:
    try:
        return literal(float(text) if "e" in text.lower() else Decimal(text))
    except ValueError, ArithmeticError:
        raise ValueError(f"{quote(text)} is not a number.") from None


def _cast_target(target: exp.DataType) -> types.DataType:
    name = target.this.name
    if name == "DECIMAL" and target.expressions:
        return types.parse_type(f"decimal({','.join(parameter.name for parameter in target.expressions)})")
    if name not in _CAST_TARGETS or target.expressions:
        raise ValueError("CAST takes INTEGER, DOUBLE, DECIMAL(p,s), VARCHAR, BOOLEAN, DATE, TIME or TIMESTAMP.")
    return _CAST_TARGETS[name]


def _interval(node: exp.Interval) -> tuple[int, timedelta]:
    """Its months, and the rest."""
    text = f"{node.this.sql() if node.this else ''} {node.unit.sql() if node.unit else ''}".replace("'", "").lower()
    part = rf"\s*([+-]?[0-9]{{1,12}})\s*({'|'.join(_UNIT_SECONDS | _UNIT_MONTHS)})s?\s*"
    if not re.fullmatch(f"(?:{part})+", text):
        raise ValueError("Write an interval as a whole number and a unit, like INTERVAL '2' DAY.")
    parts = [(int(amount), unit) for amount, unit in re.findall(part, text)]
    months = sum(amount * _UNIT_MONTHS.get(unit, 0) for amount, unit in parts)
    seconds = sum(amount * _UNIT_SECONDS.get(unit, 0) for amount, unit in parts)
    if max(abs(seconds), abs(months) * 30 * 86_400) > _LONGEST_INTERVAL.total_seconds():
        raise ValueError("An interval can be 10,000 years at most.")
    return months, timedelta(seconds=seconds)
