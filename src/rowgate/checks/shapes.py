"""The shapes that a check can take. An engine knows these, and nothing of constraints or rules."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rowgate.contract.base import Amount, Policy
from rowgate.contract.model import Column
from rowgate.contract.rules import Rule
from rowgate.expressions import tree
from rowgate.expressions.tree import Expr

LEAF = "leaf"
INVALID = "invalid"  # the row fault of a record from which its model made no instance


def error_flag(id: str) -> Expr:
    """True where a model failed a record on this check. The batch column holds the path, value and message as JSON."""
    return tree.flag(f"error:{id}")


@dataclass(frozen=True, eq=False)
class Within:
    """The constant of a `within` node, which is true for a row if `fails` is for some value inside its column."""

    column: str
    steps: tuple[str | None, ...]  # a field's name, or None for each item
    leaf: Column
    fails: Expr  # over the one column LEAF


@dataclass(frozen=True, kw_only=True, eq=False)
class Check:
    id: str
    kind: str
    expected: str  # completes "Expected ..."
    columns: tuple[str, ...] = ()  # the cells that a sample shows
    column: str | None = None
    policy: Policy | None = None  # structure has none: it always blocks
    secret: bool | None = None  # whether its own value is sensitive, if that is only a part of the column's

    @property
    def place(self) -> str:
        """The column, or the path inside it, that its id names. Nothing for a rule or the primary key."""
        return self.id.removesuffix(f".{self.kind}") if self.column and self.id.endswith(f".{self.kind}") else ""

    @property
    def blocks(self) -> bool:
        return self.policy is None or self.policy.on_fail == "block"

    @property
    def tolerance(self) -> Amount:
        return self.policy.tolerance if self.policy else Amount()

    @property
    def rejects_rows(self) -> bool:
        """Whether a quarantine would take the rows that fail it."""
        return False

    def expressions(self) -> tuple[Expr, ...]:
        return ()


@dataclass(frozen=True, kw_only=True, eq=False)
class Settled(Check):
    """Decided without reading a row."""

    status: str
    message: str | None = None
    file: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class RowCheck(Check):
    fails: Expr  # a row fails where this is true, not where it is null
    problem: str  # completes "The value ... in column ..." or, without a column, "The row ..."
    covers: Expr | None = None  # the rows that a percentage tolerance is taken of
    near: tuple[str, ...] = ()

    @property
    def rejects_rows(self) -> bool:
        return True

    def expressions(self) -> tuple[Expr, ...]:
        return (self.fails,)


@dataclass(frozen=True, kw_only=True, eq=False)
class Guard(RowCheck):
    """What a destination asks of rows. One that fails is not bad data, so it stops the run and is never set aside."""

    @property
    def rejects_rows(self) -> bool:
        return False


@dataclass(frozen=True, kw_only=True, eq=False)
class UniqueCheck(Check):
    """Every row that shares its key fails. Keys with a null part are passed over."""

    key: tuple[Expr, ...]
    nullable_value: Expr | None = None  # if null equals null: the one column, which `key` encodes without nulls

    @property
    def rejects_rows(self) -> bool:
        return True

    def expressions(self) -> tuple[Expr, ...]:
        return self.key


@dataclass(frozen=True, kw_only=True, eq=False)
class ReferenceCheck(Check):
    """A row fails if its key is not in the parent. Keys with a null part are passed over."""

    key: tuple[Expr, ...]
    parent: str | None  # None for the table itself
    parent_columns: tuple[str, ...]
    own_parent_key: tuple[Expr, ...] = ()
    matches_null: bool = False  # whether a null in its one column matches a null in the parent

    @property
    def rejects_rows(self) -> bool:
        return self.parent is not None

    def expressions(self) -> tuple[Expr, ...]:
        return self.key + self.own_parent_key


@dataclass(frozen=True, kw_only=True, eq=False)
class AggregateCheck(Check):
    """The table, or each group, fails unless `expect` is true."""

    expect: Expr
    aggregates: Mapping[str, Expr]
    covers: Expr | None = None
    group_by: tuple[Expr, ...] = ()

    def expressions(self) -> tuple[Expr, ...]:
        return (self.expect, *self.group_by, *([self.covers] if self.covers else []))


@dataclass(frozen=True, kw_only=True, eq=False)
class QueryCheck(Check):
    """A user's own SELECT, and a test of its result."""

    rule: Rule
    visible: tuple[str, ...]  # the columns that `this` has
    covers: Expr | None = None

    def expressions(self) -> tuple[Expr, ...]:
        return (self.covers,) if self.covers else ()


@dataclass(frozen=True, kw_only=True, eq=False)
class PolarsCheck(Check):
    """A user's own Polars expression. A row fails where it is false."""

    holds: Any
    exact: Mapping[str, Any]  # each of the contract's columns, and its `Column.exact`

    @property
    def visible(self) -> tuple[str, ...]:
        return tuple(self.exact)

    @property
    def rejects_rows(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True, eq=False)
class EmptyCheck(Check):
    """Fails if there are no rows under check."""
