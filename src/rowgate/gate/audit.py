"""Decides which rows go on, which are set aside, and whether the run may publish. It is the same for every engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol

from rowgate.checks.plan import Plan
from rowgate.checks.shapes import Check, EmptyCheck, Guard, Settled
from rowgate.contract.base import Amount
from rowgate.engines.findings import Findings
from rowgate.report import CheckResult, TableReport, worst
from rowgate.run.verdict import judge
from rowgate.wording import plural

_STOPPING = ("failed", "error")


class Stage(Protocol):
    """The input, read once and held where the run alone can change it."""

    def measure(self, plan: Plan) -> Findings:
        """Run a plan on the rows that remain."""

    def set_aside(self, ids: Sequence[str]) -> int:
        """Reject the rows that failed these checks when last measured. Returns how many they are."""


@dataclass(frozen=True)
class Audit:
    report: TableReport
    split: bool  # whether each row is now known to be valid or rejected

    @property
    def passed(self) -> bool:
        return self.report.status not in _STOPPING


def audit(stage: Stage, plan: Plan, guards: Sequence[Guard], limit: Amount | None, name: str, source: str) -> Audit:
    """`limit` is the most rows that may be set aside, or None if there is no quarantine."""
    results: dict[str, CheckResult] = {}

    def run(checks: Sequence[Check]) -> tuple[TableReport, bool]:
        part = _part(plan, tuple(checks))
        findings = stage.measure(part)
        return judge(part, findings, name=name, source=source), findings.complete

    every = [*plan.checks, *guards]
    later = [check for check in every if limit is not None and _needs_the_remainder(check)]
    first, complete = run([check for check in every if check not in later])
    results |= {result.id: result for result in first.checks}
    rejecting = {check.id: check for check in plan.checks if check.rejects_rows}
    stopped = [r for r in first.checks if r.status == "error" or (r.status == "failed" and r.id not in rejecting)]
    split = limit is not None and complete and not stopped
    rejected = 0 if split else first.bad_rows

    failing = [result for result in first.checks if result.status == "failed"] if split else []
    while failing:
        rejected += stage.set_aside([result.id for result in failing])
        results |= {result.id: replace(result, status="warned") for result in failing}
        # Among fewer rows, what a percentage tolerated can be too many.
        tolerated = [c for id, c in rejecting.items() if results[id].status == "passed" and results[id].failed_rows]
        again = [check for check in tolerated if check.tolerance.percent]
        failing = [result for result in run(again)[0].checks if result.status in _STOPPING] if again else []
        if any(result.status == "error" for result in failing):
            results |= {result.id: result for result in failing}
            split, failing = False, []

    if later and split and (rejected < first.rows or not rejected):
        results |= {result.id: result for result in run(later)[0].checks}
    elif later:
        reason = "No rows remain." if split else "The bad rows could not be set aside."
        results |= {check.id: _skipped(check, reason) for check in later}

    checks = [results[check.id] for check in plan.checks]
    if split and limit is not None:
        checks.append(_within(limit, rejected, first.rows))
    checks += _guard_faults([results[guard.id] for guard in guards], checks)
    status = worst(check.status for check in checks)
    return Audit(replace(first, status=status, bad_rows=rejected, checks=tuple(checks)), split)


def _needs_the_remainder(check: Check) -> bool:
    if check.kind in ("partition", "placeholder"):  # these also apply to the rows that would be quarantined
        return False
    return not (check.rejects_rows or isinstance(check, Settled | EmptyCheck))


@lru_cache(maxsize=128)
def _part(plan: Plan, checks: tuple[Check, ...]) -> Plan:
    """Engines cache their work by plan. A stage has already applied `where`."""
    return replace(plan, checks=checks, where=None)


def _skipped(check: Check, reason: str) -> CheckResult:
    return CheckResult(id=check.id, kind=check.kind, column=check.column, status="skipped", message=reason)


def _within(limit: Amount, rejected: int, rows: int) -> CheckResult:
    message = None
    if rejected and rejected == rows:
        message = "Every row is bad."
    elif not limit.allows(rejected, rows):
        message = f"{rejected:,} of {plural(rows, 'row')} would be set aside, and max_quarantined is {limit}."
    return CheckResult(
        id="max_quarantined",
        kind="max_quarantined",
        status="failed" if message else "passed",
        expected=f"no more bad rows than {limit}",
        message=message,
    )


def _guard_faults(guards: Sequence[CheckResult], others: Sequence[CheckResult]) -> list[CheckResult]:
    """A row outside the partition is the data's fault. What the destination cannot hold matters only in good data."""
    faults = [result for result in guards if result.kind == "partition"]
    if any(result.status in _STOPPING for result in (*others, *faults)):
        return faults
    unheld = [result for result in guards if result.kind != "partition" and result.status in _STOPPING]
    return [*faults, *(replace(result, status="error") for result in unheld)]
