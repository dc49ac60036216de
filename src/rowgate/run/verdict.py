"""Turns an engine's findings into verdicts. This is the one place where tolerance and on_fail apply."""

from functools import lru_cache
from typing import Any

from rowgate.checks.plan import Plan
from rowgate.checks.shapes import AggregateCheck, Check, EmptyCheck, QueryCheck, Settled
from rowgate.engines.findings import Finding, Findings
from rowgate.report import CheckResult, TableReport, worst
from rowgate.run.samples import Describer
from rowgate.showing import got
from rowgate.wording import plural

_UNFINISHED = "Part of the table could not be read."


def judge(plan: Plan, findings: Findings, *, name: str, source: str) -> TableReport:
    results = [_judge(check, findings, plan) for check in plan.checks]
    judged = zip(plan.checks, results, strict=True)
    rejecting = [check.id for check, result in judged if result.status == "failed" and check.rejects_rows]
    troubled = [result.id for result in results if result.failed_rows and result.status != "passed"]
    return TableReport(
        name=name,
        source=source,
        status=worst(result.status for result in results),
        rows=findings.rows,
        bad_rows=findings.count_failing_any(rejecting) if rejecting else 0,
        spread=findings.spread_of(troubled) if troubled else None,
        checks=tuple(results),
    )


def _judge(check: Check, findings: Findings, plan: Plan) -> CheckResult:
    if isinstance(check, Settled):
        return _bare(check, check.status, check.message)
    if isinstance(check, AggregateCheck | QueryCheck | EmptyCheck) and not findings.complete:
        return _bare(check, "skipped", _UNFINISHED)
    if isinstance(check, EmptyCheck) and not findings.rows:
        where = " that meet the `where` condition" if plan.where else ""
        return _bare(check, "failed", f"The table has no rows{where}. If that is fine, set allow_empty: true.")
    finding = findings.by_check.get(check.id)
    if finding is None:
        return _bare(check, "passed")
    if finding.error or finding.skipped:
        return _bare(check, "error" if finding.error else "skipped", finding.error or finding.skipped)
    describer = Describer(check, plan)
    if isinstance(check, QueryCheck) or (isinstance(check, AggregateCheck) and not check.group_by):
        return _table_rule(check, finding, describer)
    if not finding.failed_rows:
        return _bare(check, "passed")

    covered = findings.rows if finding.covered_rows is None else finding.covered_rows
    tolerated = check.tolerance.allows(finding.failed_rows, covered)
    hint = describer.hint(finding.hint)
    message = f"{finding.failed_rows:,} of {plural(covered, 'row')} failed (expected {check.expected})."
    return _result(
        check,
        "passed" if tolerated else _failure(check),
        failed_rows=finding.failed_rows,
        message=f"{message} {hint}" if hint else message,
        hint=hint,
        samples=tuple(map(describer.sample, finding.examples)),
    )


def _table_rule(check: Check, finding: Finding, describer: Describer) -> CheckResult:
    observed = describer.observed(finding.observed or {}) or None
    if finding.holds:
        return _result(check, "passed", observed=observed)
    found = "there was no data to judge" if finding.holds is None else f"got {got(observed or {})}"
    return _result(
        check,
        _failure(check),
        failed_rows=finding.failed_rows,
        observed=observed,
        message=f"{check.expected}: {found}",
        samples=tuple(map(describer.sample, finding.examples)),
    )


def _failure(check: Check) -> str:
    return "failed" if check.blocks else "warned"


def _result(check: Check, status: str, **found: Any) -> CheckResult:
    return CheckResult(
        id=check.id,
        kind=check.kind,
        column=check.column,
        status=status,
        expected=check.expected or None,
        tolerance=str(check.tolerance) if check.tolerance else None,
        **found,
    )


@lru_cache(maxsize=8192)
def _bare(check: Check, status: str, message: str | None = None) -> CheckResult:
    return _result(check, status, message=message, file=getattr(check, "file", None))
