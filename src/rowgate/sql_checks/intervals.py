"""Compares a day's metrics with those of an earlier day."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

from rowgate.errors import ContractError, SourceError
from rowgate.report import CheckResult
from rowgate.showing import plain
from rowgate.sql_checks.queries import as_number
from rowgate.sql_checks.results import Claim, Fetch, require_policy
from rowgate.wording import listing, quote

_FORMULAS: dict[str, Callable[[float, float], float]] = {
    "max_over_min": lambda now, then: max(now, then) / min(now, then),
    "relative_diff": lambda now, then: abs(now - then) / then,
}
_ZERO_HINT = "If that is fine, pass ignore_zero=True."


def require_valid(thresholds: Mapping[str, Any], formula: str | None) -> None:
    if formula not in _FORMULAS:
        raise ContractError(f"ratio_formula is one of {listing(_FORMULAS)}, not {quote(formula)}.")
    if not thresholds:
        raise ContractError("metrics_thresholds holds no metric.")
    for metric, given in thresholds.items():
        check = _expanded(given)
        if as_number(check.get("threshold")) is None or check.keys() - {"threshold", "on_fail"}:
            raise ContractError(f'{metric}: Give a number, or {{"threshold": 1.5, "on_fail": "warn"}}.')
        require_policy(check.get("on_fail", "block"))


def _expanded(given: Any) -> Mapping[str, Any]:
    return given if isinstance(given, Mapping) else {"threshold": given}


@dataclass(frozen=True)
class Interval:
    table: str
    date_column: str
    day: str
    earlier_day: str
    formula: str
    ignore_zero: bool | None  # None lets a zero pass, unless the metric dropped to it or the day has no rows

    def check(self, fetch: Fetch, thresholds: Mapping[str, Any], on_fail: str) -> list[CheckResult]:
        require_valid(thresholds, self.formula)
        then, now = (self._read(fetch, list(thresholds), day) for day in (self.earlier_day, self.day))
        has_rows = cache(lambda: bool(as_number(self._read(fetch, ["COUNT(*)"], self.day)[0])))
        results = []
        for (metric, given), earlier, current in zip(thresholds.items(), then, now, strict=True):
            check = _expanded(given)
            expected = f"{self.formula} of {self.day} and {self.earlier_day} < {check['threshold']}"
            claim = Claim(metric, "rule", expected, check.get("on_fail", on_fail))
            results.append(self._judge(claim, float(check["threshold"]), current, earlier, has_rows))
        return results

    def _read(self, fetch: Fetch, metrics: Sequence[str], day: str) -> Sequence[Any]:
        sql = f"SELECT {', '.join(metrics)} FROM {self.table} WHERE {self.date_column}='{day}'"
        rows = list(islice(fetch(sql).rows, 2))
        if len(rows) > 1:
            raise SourceError(f"The metrics give several rows for {day}. Make each an aggregate, like SUM(amount).")
        return rows[0] if rows else [None] * len(metrics)

    def _judge(
        self, claim: Claim, limit: float, current: Any, earlier: Any, has_rows: Callable[[], bool]
    ) -> CheckResult:
        observed = {self.day: current, self.earlier_day: earlier}
        found = f"got {plain(current)} and {plain(earlier)}".replace("None", "null")
        now, then = as_number(current), as_number(earlier)
        if now is None or then is None:
            return claim.judged(False, observed, found)
        if now and then:
            ratio = _FORMULAS[self.formula](now, then)
            return claim.judged(ratio < limit, {**observed, "ratio": ratio}, f"{found}, which gives {ratio:.4g}")
        if self.ignore_zero is not None:
            return claim.judged(self.ignore_zero, observed, found)
        return claim.judged(bool(now or (not then and has_rows())), observed, found, _ZERO_HINT)
