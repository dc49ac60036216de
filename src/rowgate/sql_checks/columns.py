"""A `column_mapping`: bounds on each column's null count, distinct count, duplicates, minimum and maximum."""

import operator
from collections.abc import Callable, Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any

from rowgate.errors import ContractError
from rowgate.expressions import types
from rowgate.expressions.values import parse_value
from rowgate.report import CheckResult, Report
from rowgate.showing import plain, show
from rowgate.sql_checks.results import NO_ROWS, Claim, comparable, report, require_policy, unused_keys
from rowgate.sql_checks.scans import Scans, clause_of
from rowgate.wording import listing, suggestion

ColumnMapping = Mapping[str, Mapping[str, Mapping[str, Any]]]

# Each metric's label, and its SQL. {value} is null outside the check's rows, and {null} is 1 for a null inside them.
_METRICS = {
    "null_check": ("nulls in {}", "COUNT({null})"),
    "distinct_check": ("distinct values of {}", "COUNT(DISTINCT {value})"),
    "unique_check": ("duplicates in {}", "COUNT({value}) - COUNT(DISTINCT {value})"),
    "min": ("MIN({})", "MIN({value})"),
    "max": ("MAX({})", "MAX({value})"),
}
_CONDITIONS: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
    "equal_to": ("=", operator.eq),
    "greater_than": (">", operator.gt),
    "geq_to": (">=", operator.ge),
    "less_than": ("<", operator.lt),
    "leq_to": ("<=", operator.le),
}
_LOWER, _UPPER = ("greater_than", "geq_to"), ("less_than", "leq_to")
_KEYS = (*_CONDITIONS, "tolerance", "partition_clause", "on_fail", "accept_none")
EMPTY_HINT = "If that is fine, pass accept_none=True."


def require_valid(mapping: ColumnMapping) -> None:
    if not any(mapping.values()):
        raise ContractError("column_mapping holds no check.")
    for column, checks in mapping.items():
        for metric, check in checks.items():
            if problem := _problem(metric, check):
                raise ContractError(f"{column}.{metric}: {problem}")
            require_policy(check.get("on_fail", "block"))


def _problem(metric: str, check: Mapping[str, Any]) -> str | None:
    if metric not in _METRICS:
        return f"There is no such check.{suggestion(metric, _METRICS) or f' Use {listing(_METRICS)}.'}"
    lower, upper = ([key for key in side if key in check] for side in (_LOWER, _UPPER))
    if ("equal_to" in check) == bool(lower or upper) or len(lower) > 1 or len(upper) > 1:
        return "Give equal_to, or else greater_than or geq_to, less_than or leq_to, or one of each."
    if lower and upper and all(isinstance(check[key], int | float | Decimal | date) for key in lower + upper):
        low, high = check[lower[0]], check[upper[0]]
        if low > high or (low == high and lower + upper != ["geq_to", "leq_to"]):
            return f"No value is both {lower[0]} {low} and {upper[0]} {high}."
    return None


def check_columns(scans: Scans, mapping: ColumnMapping, source: str, accept_none: bool | None, on_fail: str) -> Report:
    """A null metric counts as 0 unless `accept_none` is False. No rows at all pass only if it is True."""
    require_valid(mapping)
    planned, notes = [], []
    for column, checks in mapping.items():
        for metric, check in checks.items():
            label, sql = _METRICS[metric]
            label, id = label.format(column), f"{column}.{metric}"
            scope = scans.scope(clause_of(check.get("partition_clause")))
            sql = sql.format(value=scope.only(column), null=scope.only(f"CASE WHEN {column} IS NULL THEN 1 END"))
            claim = Claim(id, "rule", _expected(label, check), check.get("on_fail", on_fail), column)
            planned.append((claim, {"accept_none": accept_none, **check}, label, scope.count(), scope.select(sql)))
            notes += unused_keys(id, check, _KEYS)
    results = [_judge(claim, check, label, rows(), value()) for claim, check, label, rows, value in planned]
    return report(scans.table, source, results, max(int(rows()) for *_, rows, _ in planned), notes=notes)


def _expected(label: str, check: Mapping[str, Any]) -> str:
    bounds = " and ".join(f"{sign} {_written(check[key])}" for key, (sign, _) in _CONDITIONS.items() if key in check)
    return f"{label} {bounds}" + (f", with a tolerance of {check['tolerance']}" if check.get("tolerance") else "")


def _written(value: Any) -> str:
    return show(value) if isinstance(value, str) else str(plain(value))


def _judge(claim: Claim, check: Mapping[str, Any], label: str, rows: int, value: Any) -> CheckResult:
    observed = {label: value}
    if not rows and not check["accept_none"]:
        return claim.judged(False, observed, NO_ROWS, EMPTY_HINT)
    if value is None and check["accept_none"] is False:
        return claim.judged(False, observed)
    try:
        holds = all(
            _meets(0 if value is None else value, key, check[key], check.get("tolerance"))
            for key in _CONDITIONS
            if key in check
        )
    except TypeError, ValueError, ArithmeticError:
        return claim.judged(False, observed, f"got {show(plain(value))}, which cannot be compared with that")
    return claim.judged(holds, observed)


def _meets(value: Any, key: str, bound: Any, tolerance: Any) -> bool:
    if isinstance(value, date | time) or isinstance(bound, date):  # SQLite gives text, and so does a template
        kind = types.TIME if isinstance(value, time) else types.DATETIME
        value, bound = parse_value(value, kind), parse_value(bound, kind)
    elif isinstance(bound, str) and isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        bound = Decimal(bound)
    value, bound = comparable(value, bound)
    if not tolerance:
        return bool(_CONDITIONS[key][1](value, bound))
    value = float(value) if isinstance(value, Decimal) else value
    bound = float(bound) if isinstance(bound, Decimal) else bound
    margin = abs(bound) * float(tolerance)
    if key == "equal_to":
        return bool(bound - margin <= value <= bound + margin)
    return bool(_CONDITIONS[key][1](value, bound - margin if key in _LOWER else bound + margin))
