"""Quality rules. A metric that may only be small is a check on rows, so that it names them; others judge the table."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from rowgate.contract.base import Invalid, KeyPath, Unenforceable
from rowgate.contract.model import Column
from rowgate.expressions.sql_text import name_in_sql, text_in_sql
from rowgate.expressions.values import NUMBER_SYNTAX
from rowgate.loaders.imported import EcmaPattern, at, shaped
from rowgate.loaders.odcs.keys import OPERATORS, is_descriptive
from rowgate.loaders.odcs.queries import marked, query_rule, query_template
from rowgate.wording import quote, shorten, suggestion
from rowgate.writers.odcs_rules import exported_rule

if TYPE_CHECKING:
    from rowgate.loaders.odcs.objects import ObjectReader
    from rowgate.loaders.odcs.properties import Property

_METRICS = {name: name for name in ("nullValues", "missingValues", "invalidValues", "duplicateValues", "rowCount")}
# Version 3.0 left the names to each tool.
_METRICS |= dict.fromkeys(("nullCheck", "nullCount"), "nullValues") | {"missingCount": "missingValues"}
_METRICS |= {"duplicateCount": "duplicateValues", "validValues": "invalidValues", "invalidCount": "invalidValues"}
_ARGUMENTS = {
    "missingValues": ["missingValues"],
    "invalidValues": ["validValues", "pattern"],
    "duplicateValues": ["properties"],
}
_BESIDE_ARGUMENTS = ("validValues", "missingValues", "pattern")  # where version 3.0 has them
_MILD = ("info", "warning", "warn", "low", "minor", "trivial")
_TESTS = dict(
    zip(OPERATORS, ("equals", "equals", "exclusive_minimum", "minimum", "exclusive_maximum", "maximum"), strict=False)
)
_SIGNS = {"equals": "=", "minimum": ">=", "exclusive_minimum": ">", "maximum": "<=", "exclusive_maximum": "<"}


class Quality:
    def __init__(self, entry: Any, path: KeyPath, table: ObjectReader, owner: Property | None) -> None:
        self._entry: dict[str, Any] = shaped(entry, dict, path)
        self._path, self._table, self._owner = path, table, owner
        table.look_over(self._entry, "rule", path)
        self._name = self._text("id") or self._text("name")
        self._metric = self._text("metric") or self._text("rule")
        self._type = self._text("type") or ("library" if self._metric else "sql" if self._text("query") else "text")
        self._policy = {"on_fail": "warn" if self._text("severity").strip().lower() in _MILD else "block"}
        self._arguments = self._entry | at(self._entry, "arguments", dict, path)

    def _text(self, key: str) -> str:
        return str(at(self._entry, key, str, self._path))

    def add(self) -> None:
        try:
            if (
                self._name == "empty"
                and self._entry.items() >= {"metric": "rowCount", "mustBeGreaterThan": 0}.items()
                and (self._policy["on_fail"] == "block")
            ):
                self._table.keys["allow_empty"] = False
            elif rule := exported_rule(self._entry, self._path):
                self._table.add_rule(self._id(), rule, self._path)
            elif self._type == "library":
                self._add_metric()
            elif self._type == "sql":
                self._add_query()
            elif self._type == "custom":
                raise Unenforceable(f"This rule is written for {self._text('engine') or 'another tool'}.")
            elif self._type != "text":
                raise Invalid(((*self._path, "type"), "A rule's type is text, library, sql or custom."))
            elif self._tests() or self._arguments.keys() & {"validValues", "pattern", "implementation"}:
                raise Unenforceable("This rule has a test, but no metric or query to apply it to.")
            else:
                words = shorten(" ".join(self._text("description").split()))
                self._cannot(f"Prose only: {words}" if words else "Prose only.", is_prose=True)
        except Unenforceable as error:
            self._cannot(str(error))

    def _id(self) -> str:
        kind = self._metric if self._type == "library" and self._metric else self._type
        return self._table.free_id(self._name or (f"{self._owner.place}_{kind}" if self._owner else kind))

    def _cannot(self, reason: str, is_prose: bool = False) -> None:
        column = self._owner.column if self._owner else None
        written = str({key: value for key, value in self._entry.items() if not is_descriptive(key)})
        self._table.cannot(self._id(), "query" if self._type == "sql" else "rule", column, reason, is_prose, written)

    def _tests(self) -> list[dict[str, Any]]:
        """Each has the keys of a `query` rule's test. The ends of a range lie outside it, as the standard says."""
        bounds: dict[str, Any] = {}
        others = []
        for operator in (operator for operator in OPERATORS if self._entry.get(operator) is not None):
            value, negation = self._entry[operator], {"negate": True} if "Not" in operator else {}
            if operator in _TESTS:
                test = {_TESTS[operator]: value if _TESTS[operator] == "equals" else self._number(value, operator)}
            elif isinstance(value, list) and len(value) == 2:
                low, high = sorted(self._number(end, operator) for end in value)
                test = {"exclusive_minimum": low, "exclusive_maximum": high}
            else:
                raise Invalid(((*self._path, operator), "This should be a list of two numbers."))
            if negation or "equals" in test or test.keys() & bounds.keys():
                others.append(test | negation)
            else:
                bounds |= test
        return [bounds] * bool(bounds) + others

    def _number(self, value: Any, operator: str) -> Decimal:
        if isinstance(value, bool) or not re.fullmatch(NUMBER_SYNTAX, str(value)) or abs(float(value)) > 1e30:
            raise Invalid(((*self._path, operator), "This should be a number."))
        return Decimal(str(value))

    def _add_query(self) -> None:
        if not self._text("query"):
            raise Invalid((self._path, "A rule of type sql needs a query."))
        if self._owner and self._owner.is_nested and re.search(r"\{(property|column|field)\}", self._text("query")):
            raise Unenforceable("{property} stands for a whole column, and this rule is on a value inside one.")
        try:
            column = self._owner.column if self._owner else None
            template = query_template(self._text("query"), self._table.own_names, column, self._table.server)
        except ValueError as error:
            raise Unenforceable(str(error)) from None
        self._add_queries(template, self._tests())

    def _add_queries(self, template: str, tests: Sequence[dict[str, Any]]) -> None:
        if not tests:
            raise Unenforceable("The rule has no operator, such as mustBe, to test its result with.")
        for test in tests:
            self._table.add_rule(self._id(), query_rule(template, test | self._common()), self._path)

    def _common(self) -> dict[str, Any]:
        return self._policy | {"description": self._text("description") or None}

    def _add_metric(self) -> None:
        if (metric := _METRICS.get(self._metric)) is None:
            raise Unenforceable(
                f"Rowgate does not know the metric {quote(self._metric)}.{suggestion(self._metric, _METRICS)}"
            )
        if (unit := self._text("unit").lower()) not in ("", "rows", "percent") or (metric, unit) == (
            "rowCount",
            "percent",
        ):
            raise Unenforceable(f"Rowgate cannot count {metric} in the unit {quote(unit)}.")
        given = [
            *at(self._entry, "arguments", dict, self._path),
            *(key for key in _BESIDE_ARGUMENTS if key in self._entry),
        ]
        for key in (key for key in given if key not in _ARGUMENTS.get(metric, ())):
            raise Unenforceable(
                f"{metric} takes no argument {quote(key)}.{suggestion(key, _ARGUMENTS.get(metric, ()))}"
            )
        tests = self._tests() or ([] if metric == "rowCount" else [{"equals": 0}])
        tests = [{k: v if k == "negate" else self._number(v, "mustBe") for k, v in test.items()} for test in tests]
        percent = unit == "percent"
        if metric == "rowCount":
            self._add_table_rule("COUNT(*)", tests, percent)
        elif metric == "duplicateValues":
            self._add_duplicates(tests, percent)
        elif self._owner is None:
            raise Unenforceable(f"{metric} counts the values of a property, and this rule is on the object.")
        else:
            self._add_values(metric, self._owner, tests, percent)

    def _add_table_rule(self, count: str, tests: Sequence[dict[str, Any]], percent: bool) -> None:
        if not tests:
            raise Unenforceable("The rule has no operator, such as mustBeGreaterThan.")
        # Multiplied out, a share is compared exactly. In a table without rows it is 0.
        value, scale = (f"{count} * 100", " * GREATEST(COUNT(*), 1)") if percent else (count, "")

        def condition(test: dict[str, Any]) -> str:
            holds = " AND ".join(
                f"{value} {_SIGNS[key]} {end:f}{scale}" for key, end in test.items() if key != "negate"
            )
            return f"NOT ({holds})" if "negate" in test else holds

        self._table.add_rule(self._id(), {"expect": " AND ".join(map(condition, tests))} | self._common(), self._path)

    def _add_duplicates(self, tests: Sequence[dict[str, Any]], percent: bool) -> None:
        """The count is of the rows that repeat an earlier one."""
        if self._owner and self._owner.is_nested:
            raise Unenforceable("Rowgate counts duplicates in whole columns, and not in values inside them.")
        path = (*self._path, "arguments")
        named = [self._table.column_of(name, path) for name in at(self._arguments, "properties", list, path)]
        columns = [self._owner.column] if self._owner and not named else named or list(self._table.keys["columns"])
        if _tolerance(tests, percent) in ("0", "0%") and self._table.add_key(columns, self._policy, self._name):
            return
        if len(columns) == 1:
            name = name_in_sql(columns[0])
            self._add_table_rule(f"(COUNT({name}) - COUNT(DISTINCT {name}))", tests, percent)
            return
        key, filled = ", ".join(map(marked, columns)), " AND ".join(f"{marked(name)} IS NOT NULL" for name in columns)
        groups = f"(SELECT COUNT(*) AS n FROM this WHERE {filled} GROUP BY {key}) AS repeated"
        count = "SUM(n - 1) * 100.0 / (SELECT COUNT(*) FROM this)" if percent else "SUM(n - 1)"
        self._add_queries(f"SELECT COALESCE({count}, 0) FROM {groups}", tests)

    def _add_values(self, metric: str, owner: Property, tests: Sequence[dict[str, Any]], percent: bool) -> None:
        name = name_in_sql(owner.column)
        constraints: dict[str, Any] = {} if metric == "invalidValues" else {"required": True}
        conditions = [] if metric == "invalidValues" else [f"{name} IS NOT NULL"]
        if metric == "missingValues" and (words := self._missing_words(owner)):
            constraints, conditions = {}, [*conditions, f"{name} NOT IN ({_literals(owner, words)})"]
        if metric == "invalidValues":
            if valid := [value for value in at(self._arguments, "validValues", list, self._path) if value is not None]:
                constraints["enum"] = valid
                conditions.append(f"{name} IN ({_literals(owner, valid, self._path)})")
            if pattern := at(self._arguments, "pattern", str, self._path):
                constraints["pattern"] = pattern
                conditions.append(self._found_in(owner, pattern))
            if not conditions:
                raise Unenforceable("The rule needs validValues or a pattern among its arguments.")
        holds, tolerance = " AND ".join(conditions), _tolerance(tests, percent)
        policy = self._policy | {"tolerance": tolerance}
        if tolerance and len(constraints) == 1:
            ((kind, value),) = constraints.items()
            written = {"value": value} | policy
            constraint = EcmaPattern.model_validate(written) if kind == "pattern" else written
            if (kind != "pattern" or owner.keys["type"] == "string") and self._table.add_constraint(
                owner, kind, constraint, self._name
            ):
                return
        if owner.is_nested:
            raise Unenforceable("Inside a value, Rowgate takes one upper limit on nulls, valid values or a pattern.")
        if tolerance:
            self._table.add_rule(self._id(), {"expect": holds} | self._common() | policy, self._path)
        else:
            self._add_table_rule(f"COUNT(*) FILTER (WHERE NOT ({holds}))", tests, percent)

    def _found_in(self, owner: Property, pattern: str) -> str:
        try:
            EcmaPattern(value=pattern).regex()
        except ValueError as error:
            raise Invalid(((*self._path, "arguments", "pattern"), str(error))) from None
        if owner.keys["type"] == "any":
            owner.keys["type"] = "string"
        if owner.keys["type"] not in ("string", "integer", "date"):
            raise Unenforceable(f"A pattern cannot be matched with a value of type {owner.keys['type']}.")
        name = name_in_sql(owner.column)
        text = name if owner.keys["type"] == "string" else f"CAST({name} AS VARCHAR)"
        return f"REGEXP_MATCHES({text}, {text_in_sql(pattern)})"

    def _missing_words(self, owner: Property) -> list[Any]:
        """Those that are values of the column. A text source that holds one of the others has a null there."""
        words = [word for word in at(self._arguments, "missingValues", list, self._path) if word is not None]
        if words and owner.keys["type"] == "any":
            owner.keys["type"] = "string"
        column, values = _bare(owner), []
        for word in words:
            try:
                column.typed(word)
                values.append(word)
            except ValueError:
                owner.keys["missing_values"] = list(dict.fromkeys([*owner.keys.get("missing_values", [""]), word]))
        return values


def _bare(owner: Property) -> Column:
    return Column(type=owner.keys["type"], format=owner.keys.get("format"))


def _literals(owner: Property, values: Sequence[Any], path: KeyPath = ()) -> str:
    try:
        typed = list(map(_bare(owner).typed, values))
    except ValueError as error:
        raise Invalid(((*path, "arguments"), str(error))) from None
    return ", ".join(text_in_sql(value) if isinstance(value, str) else str(value).upper() for value in typed)


def _tolerance(tests: Sequence[dict[str, Any]], percent: bool) -> str | None:
    """The most that may fail, if that is all that the tests say."""
    if len(tests) != 1 or len(tests[0]) != 1:
        return None
    ((test, limit),) = tests[0].items()
    if test == "equals" and not limit:
        return "0"
    if test not in ("maximum", "exclusive_maximum") or limit < 0 or (test == "exclusive_maximum" and not limit):
        return None
    if percent:
        return f"{'<' * (test == 'exclusive_maximum')}{limit:f}%" if limit <= 100 else None
    return str(math.floor(limit) if test == "maximum" else math.ceil(limit) - 1)
