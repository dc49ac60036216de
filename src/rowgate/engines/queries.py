"""Runs a `query` rule in a database, and tests its result. Files and frames borrow DuckDB for it."""

import math
import operator
import re
from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from rowgate.checks.shapes import QueryCheck
from rowgate.databases.session import Result, Session
from rowgate.databases.statements import may_reveal, one_select, with_this
from rowgate.engines.findings import Example, Finding
from rowgate.expressions import types
from rowgate.expressions.values import NUMBER_SYNTAX, as_utc, parse_value
from rowgate.wording import MASK, plural, quote

_MOST_DISTINCT_ROWS = 10_000
_WITHIN = {
    "minimum": operator.ge,
    "exclusive_minimum": operator.gt,
    "maximum": operator.le,
    "exclusive_maximum": operator.lt,
}
_TEMPORAL = {datetime: types.DATETIME, date: types.DATE, time: types.TIME, timedelta: types.DURATION}


class QueryRule:
    def __init__(self, check: QueryCheck, session: Session, this: str, harmless: Collection[str] | None) -> None:
        """`this` selects the rows under check. If some columns are sensitive, `harmless` names the others."""
        self._rule, self._session = check.rule, session
        query = one_select(check.rule.sql(session.dialect.identifier), session.dialect)
        self._masked = harmless is not None and may_reveal(query, session.dialect, harmless)
        self._query = with_this(query, this, session.dialect)
        if self._rule.all_true:
            self.sql = f"{self._select('DISTINCT *')}\nLIMIT {_MOST_DISTINCT_ROWS + 1}"
        else:
            self.sql = self._select("COUNT(*)") if self._rule.no_rows else f"{self._select('*')}\nLIMIT 2"

    def _select(self, items: str) -> str:
        return f"SELECT {items} FROM (\n{self._query}\n) AS result"

    def measure(self, samples: int) -> Finding:
        result = self._session.fetch(self.sql)
        try:
            if self._rule.no_rows:
                return self._no_rows(result.rows[0][0], samples)
            return self._all_true(result) if self._rule.all_true else self._one_value(result)
        except ValueError as error:
            return Finding(error=str(error))

    def _no_rows(self, count: int, samples: int) -> Finding:
        finding = Finding(failed_rows=count, holds=not count, observed={"rows": count})
        if count and samples:
            result = self._session.fetch(f"{self._select('*')}\nLIMIT {samples}")
            finding.examples = [Example(self._cells(result, row)) for row in result.rows]
        return finding

    def _all_true(self, result: Result) -> Finding:
        for row in result.rows:
            if odd := [value for value in row if value is not None and not isinstance(value, int | float | Decimal)]:
                raise ValueError(f"all_true needs Booleans or numbers, but the query gave {_kind(odd[0])}.")
            if not all(value and value == value for value in row):
                return Finding(holds=False, observed=self._cells(result, row))
        if len(result.rows) > _MOST_DISTINCT_ROWS:
            raise ValueError(f"The query gave over {_MOST_DISTINCT_ROWS:,} different rows. Make its values Booleans.")
        return Finding(holds=True if result.rows else None)

    def _one_value(self, result: Result) -> Finding:
        if len(result.rows) > 1 or len(result.description) != 1:
            given = "several rows" if len(result.rows) > 1 else plural(len(result.description), "column")
            raise ValueError(f"The query must give one value, but gave {given}.")
        value = result.rows[0][0] if result.rows else None
        observed = {"result": MASK if self._masked and value is not None else value}
        return Finding(holds=None if value is None else self._meets(value), observed=observed)

    def _meets(self, value: Any) -> bool:
        return value == value and self._matches(value) != self._rule.negate

    def _matches(self, value: Any) -> bool:
        rule = self._rule
        if rule.equals is None:
            given = [(_WITHIN[name], bound) for name, bound in rule.bounds.items()]
            if isinstance(value, str) and any(re.fullmatch(NUMBER_SYNTAX, str(bound)) for _, bound in given):
                raise ValueError("The query gave text, which cannot be compared with a number.")
            return all(holds(*_comparable(value, bound)) for holds, bound in given)
        value, wanted = _comparable(value, rule.equals)
        if not rule.within:
            return bool(value == wanted)
        if not isinstance(value, Decimal):
            raise ValueError(f"`within` needs a number, but the query gave {_kind(value)}.")
        return bool(abs(value - wanted) <= rule.within.number * (abs(wanted) / 100 if rule.within.percent else 1))

    def _cells(self, result: Result, row: Sequence[Any]) -> dict[str, Any]:
        names = [column[0] for column in result.description]
        labels = [name if name not in names[:at] else f"{name}#{at + 1}" for at, name in enumerate(names)]
        if self._masked:  # a column's name can be made of values too, as in a pivot
            return {f"column {at + 1}": MASK for at in range(len(names))}
        return dict(zip(labels, row, strict=True))


def _comparable(value: Any, written: Any) -> tuple[Any, Any]:
    """The query's value, and what the rule wants in the same type."""
    try:
        if isinstance(value, int | float | Decimal):
            number = Decimal(repr(value) if isinstance(value, float) and math.isfinite(value) else value)
            return number, Decimal(written) if isinstance(written, bool) else parse_value(written, types.FLOAT)
        if type(value) in _TEMPORAL:
            wanted = parse_value(written, _TEMPORAL[type(value)])
            return as_utc(value) if isinstance(value, datetime) else value, wanted
        if isinstance(value, str) and isinstance(written, str | date):
            return value, str(written)
    except ValueError:
        pass
    raise ValueError(f"The query gave {_kind(value)}, which cannot be compared with {quote(written)}.")


def _kind(value: Any) -> str:
    if isinstance(value, int | float | Decimal):
        return "a number"
    return "text" if isinstance(value, str) else f"a {type(value).__name__}"
