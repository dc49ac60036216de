"""The parts of a contract that span columns or rows: keys and rules."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import Field, WithJsonSchema, model_validator

from rowgate.contract.base import AmountField, Invalid, Names, Part, Policy
from rowgate.expressions.tree import AGGREGATES, Expr
from rowgate.wording import quote

Scalar = Annotated[Any, WithJsonSchema({"type": ["number", "string", "boolean"]})]


def key_id(columns: Sequence[str], kind: str) -> str:
    """The id of a check on these columns together, like email+day.unique."""
    return f"{'+'.join(columns)}.{kind}"


class Key(Policy):
    """Columns whose values, taken together, appear in one row only."""

    shorthand = "columns"
    columns: Names


class Reference(Part):
    table: str | None = Field(default=None, description="The table referred to. Leave it out for this table.")
    columns: Names | None = Field(
        default=None, description="Its columns, if their names differ from the referring ones."
    )


class ForeignKey(Policy):
    """Columns whose values must exist in another table, or in other columns of this one."""

    columns: Names
    references: Reference

    @property
    def parent_columns(self) -> tuple[str, ...]:
        return self.references.columns or self.columns

    @model_validator(mode="after")
    def _same_width(self) -> Self:
        if len(self.parent_columns) != len(self.columns):
            raise ValueError("A foreign key must refer to as many columns as it has.")
        return self


@dataclass(frozen=True)
class TypedRule:
    expect: Expr
    aggregates: Mapping[str, Expr]
    where: Expr | None


_BOUNDS = ("minimum", "exclusive_minimum", "maximum", "exclusive_maximum")
_QUERY_TESTS = ("equals", "within", *_BOUNDS, "negate", "all_true", "no_rows")


class Rule(Policy):
    """A SQL condition on each row, each group or the table; or a query, with a test of its result."""

    shorthand = "expect"
    description: str | None = None
    expect: str | None = Field(
        default=None, description="A SQL condition. If it aggregates, it is judged once per group."
    )
    where: str | None = Field(default=None, description="A SQL condition that picks the rows the rule covers.")
    group_by: Names | None = Field(default=None, description="The columns that form groups for an aggregating rule.")

    query: str | None = Field(default=None, description="One SELECT, or a .sql file. `this` is the rows under check.")
    equals: Scalar = Field(default=None, description="The value that the query must give.")
    within: AmountField | None = Field(default=None, description="How far from `equals` the value may be.")
    minimum: Scalar = Field(default=None, description="The lowest value that the query may give.")
    maximum: Scalar = Field(default=None, description="The highest value that the query may give.")
    exclusive_minimum: Scalar = Field(default=None, description="The query's value is above this.")
    exclusive_maximum: Scalar = Field(default=None, description="The query's value is below this.")
    negate: bool = Field(default=False, description="The value must differ from `equals`, or lie outside the bounds.")
    all_true: bool = Field(default=False, description="The query gives at least one row, and every value is true.")
    no_rows: bool = Field(default=False, description="The query gives no rows.")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.expect is None) == (self.query is None):
            raise ValueError("A rule has either `expect` or `query`.")
        tests = [name for name in _QUERY_TESTS if name in self.model_fields_set]
        if self.expect is not None and tests:
            raise Invalid(((tests[0],), "This is a test for a `query`. An `expect` rule holds its own test."))
        if self.query is not None:
            if sum([self.equals is not None, bool(self.bounds), self.all_true, self.no_rows]) != 1:
                raise ValueError("A query needs one test: equals, minimum and/or maximum, all_true or no_rows.")
            if self.within is not None and self.equals is None:
                raise Invalid((("within",), "This goes with `equals`."))
            if self.negate and (self.all_true or self.no_rows):
                raise Invalid((("negate",), "This goes with `equals` or with bounds."))
            if self.group_by or self.tolerance:
                raise ValueError("A query takes no group_by or tolerance. Put them in its SQL and its test.")
        return self

    @property
    def bounds(self) -> dict[str, Any]:
        return {name: bound for name in _BOUNDS if (bound := getattr(self, name)) is not None}

    def sql(self, identifier: Callable[[str], str]) -> str:
        """The query, for a database that quotes a name in this way."""
        return self.query or ""

    def typed_where(self, columns: Mapping[str, Expr]) -> Expr | None:
        if self.where is None:
            return None
        from rowgate.expressions.parser import parse_filter

        with _at("where"):
            return parse_filter(self.where, columns)

    def typed(self, columns: Mapping[str, Expr]) -> TypedRule:
        """Parse an `expect` rule, given what each column name stands for."""
        from rowgate.expressions.parser import parse_condition

        where = self.typed_where(columns)
        with _at("expect"):
            condition = parse_condition(self.expect or "", columns)
        if self.group_by and not condition.aggregates:
            raise Invalid((("group_by",), "Only a rule that aggregates, such as COUNT(*) <= 20, has groups."))
        if condition.aggregates:
            if loose := [name for name in _unaggregated(condition.expr) if name not in (self.group_by or ())]:
                message = f"The rule aggregates, so {quote(loose[0])} must be inside an aggregate or in group_by."
                raise Invalid((("expect",), message))
            if self.tolerance and not self.group_by:
                raise Invalid((("tolerance",), "A table rule has no failing rows to tolerate. Widen its condition."))
        return TypedRule(condition.expr, condition.aggregates, where)


def _unaggregated(expr: Expr) -> Iterator[str]:
    if expr.op == "column":
        yield expr.value
    elif expr.op not in AGGREGATES:
        for arg in expr.args:
            yield from _unaggregated(arg)


@contextmanager
def _at(key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise Invalid(((key,), str(error))) from None
