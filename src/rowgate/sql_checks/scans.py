"""Gathers the aggregates of many checks, and reads them in as few queries as it can."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import batched
from typing import Any

from rowgate.errors import SourceError
from rowgate.sql_checks.results import Fetch

_MOST_ITEMS = 1_000  # in one SELECT: Oracle's limit, and below the others'
Value = Callable[[], Any]


def bracketed(sql: str) -> str:
    """It may end in a comment."""
    return f"({sql}\n)" if re.search(r"--|#|//", sql) else f"({sql})"


def from_where(table: str, *clauses: str | None) -> str:
    given = [clause for clause in clauses if clause]
    conditions = given if len(given) == 1 else map(bracketed, given)
    return f"FROM {table}" + (f"\nWHERE {' AND '.join(conditions)}" if given else "")


@dataclass
class _Scan:
    fetch: Fetch
    table: str
    clauses: tuple[str | None, ...]
    conditions: dict[str | None, None] = field(default_factory=dict)  # those that its checks apply themselves
    items: dict[str, int] = field(default_factory=dict)

    @cached_property
    def values(self) -> list[Any]:
        # Rows that no check looks at are left out, so that indexes and partitions can serve.
        wanted = None if None in self.conditions else " OR ".join(bracketed(str(c)) for c in self.conditions)
        items = [f"{item} AS c{at}" for item, at in self.items.items()]
        values: list[Any] = []
        for group in batched(items, _MOST_ITEMS, strict=False):
            selected = ",\n  ".join(group)
            rows = list(self.fetch(f"SELECT {selected}\n{from_where(self.table, *self.clauses, wanted)}").rows)
            if len(rows) != 1:
                raise SourceError(f"A query of aggregates gave {len(rows):,} rows. Make partition_clause a condition.")
            values += rows[0]
        return values


@dataclass(frozen=True)
class Scope:
    """The rows of one check, within a scan. Nothing is read until a value is called."""

    _scan: _Scan
    _condition: str | None

    def only(self, value: str) -> str:
        """An aggregate's argument, made null outside these rows."""
        return f"(CASE WHEN {bracketed(self._condition)} THEN {value} END)" if self._condition else value

    def select(self, aggregate: str) -> Value:
        at = self._scan.items.setdefault(aggregate, len(self._scan.items))
        return lambda: self._scan.values[at]

    def count(self) -> Value:
        return self.select(f"COUNT({self.only('1')})" if self._condition else "COUNT(*)")


class Scans:
    def __init__(self, fetch: Fetch, table: str, clause: str | None) -> None:
        self.fetch, self.table, self.clause = fetch, table, clause
        self._by_clause: dict[str | None, _Scan] = {}

    def scope(self, condition: str | None, shares: bool = True) -> Scope:
        """A check `shares` the one scan if it can put each of its aggregates' arguments through `only`."""
        # Some databases allow no subquery inside an aggregate.
        own = condition if not shares or re.search(r"(?i)\bselect\b", condition or "") else None
        scan = self._by_clause.setdefault(own, _Scan(self.fetch, self.table, (self.clause, own)))
        inside = None if own else condition
        scan.conditions[inside] = None
        return Scope(scan, inside)


def clause_of(given: Any) -> str | None:
    """A template that is rendered natively can give a number or a Boolean."""
    return None if given is None else str(given).strip() or None
