"""Named statements that must be true of each row, or of the table. Null is not true."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

from rowgate.errors import ContractError
from rowgate.report import CheckResult, Report
from rowgate.sql_checks.columns import EMPTY_HINT
from rowgate.sql_checks.results import NO_ROWS, Claim, report, require_policy, unused_keys
from rowgate.sql_checks.scans import Scans, Value, bracketed, clause_of, from_where
from rowgate.wording import plural

if TYPE_CHECKING:
    from rowgate.sql_checks.statements import Statement

Checks = Mapping[str, Mapping[str, Any]]
_KEYS = ("check_statement", "partition_clause", "on_fail", "accept_none")
_MORE_THAN_A_CONDITION = re.compile(r"(?i)\b(group\s+by|having|qualify|order\s+by|limit)\b(?![^(]*\))")


@dataclass(frozen=True)
class _Measures:
    rows: Value
    failures: Value  # how often the statement is not true
    per_row: Callable[[], bool]
    observed: Mapping[str, Value] = field(default_factory=dict)


def require_valid(checks: Checks) -> None:
    if not checks:
        raise ContractError("checks holds no check.")
    for name, check in checks.items():
        if not isinstance(check, Mapping) or "check_statement" not in check:
            raise ContractError(f'{name}: Write a check like {{"check_statement": "COUNT(*) > 0"}}.')
        require_policy(check.get("on_fail", "block"))


def check_table(scans: Scans, checks: Checks, source: str, dialect: str, accept_none: bool, on_fail: str) -> Report:
    """`dialect` is sqlglot's name for it, if it has one."""
    from rowgate.sql_checks.statements import read_statement

    require_valid(checks)
    planned, counted = [], set()
    for name, check in checks.items():
        statement = read_statement(str(check["check_statement"]).strip(), dialect)
        clause = clause_of(check.get("partition_clause"))
        counted |= {clause} if statement.states_row_count else set()
        claim = Claim(str(name), "rule", " ".join(statement.text.split()), check.get("on_fail", on_fail))
        planned.append((claim, _measures(scans, statement, clause), clause, check.get("accept_none", accept_none)))
    results = [_judge(claim, found, accepts, clause in counted) for claim, found, clause, accepts in planned]
    notes = [note for name, check in checks.items() for note in unused_keys(name, check, _KEYS)]
    return report(scans.table, source, results, max(int(found.rows()) for _, found, *_ in planned), notes=notes)


def _measures(scans: Scans, statement: Statement, clause: str | None) -> _Measures:
    reshaped = any(_MORE_THAN_A_CONDITION.search(part or "") for part in (scans.clause, clause))
    if statement.judges == "unknown" or reshaped:
        flags = f"SELECT {_fails(statement.text)} AS fails\n{from_where(scans.table, scans.clause, clause)}"
        sql = f"SELECT COUNT(*) AS c0, COUNT(fails) AS c1 FROM (\n{flags}\n) flags"
        counts = cache(lambda: scans.fetch(sql).first() or (0, 0))
        rows = (lambda: counts()[0]) if reshaped else scans.scope(clause).count()
        return _Measures(rows, lambda: counts()[1], lambda: counts()[0] != 1)
    scope = scans.scope(clause, shares=statement.narrows)
    if statement.judges == "rows":
        return _Measures(scope.count(), scope.select(f"COUNT({scope.only(_fails(statement.text))})"), lambda: True)
    text, aggregates = statement.narrowed(scope.only)
    observed = {" ".join(label.split()): scope.select(sql) for label, sql in aggregates.items()}
    return _Measures(scope.count(), scope.select(_fails(text)), lambda: False, observed)


def _fails(statement: str) -> str:
    return f"CASE WHEN {bracketed(statement)} THEN NULL ELSE 1 END"


def _judge(claim: Claim, found: _Measures, accept_none: bool, count_is_stated: bool) -> CheckResult:
    rows, failures = int(found.rows()), int(found.failures() or 0)
    observed = {label: value() for label, value in found.observed.items()}
    if failures and found.per_row():
        return claim.judged(False, observed, f"not true of {failures:,} of {plural(rows, 'row')}", failed_rows=failures)
    if failures:
        return claim.judged(False, observed, "" if observed else "it is not true", "" if rows else "There are no rows.")
    may_be_empty = accept_none or (count_is_stated and not found.per_row())
    return claim.judged(bool(rows or may_be_empty), observed, NO_ROWS, EMPTY_HINT)
