"""The report as JSON of a limited size, for an orchestrator's own database."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rowgate.outputs.parts import Limits, by_weight, fitted
from rowgate.report import Report, TableReport
from rowgate.showing import portable

MOST_BYTES = 48_000
_LONGEST_TEXT = 1_000


def bounded(report: Report) -> dict[str, Any]:
    """Statuses and totals always stay. `omitted` counts the tables, checks and samples that did not fit."""

    def draw(limits: Limits) -> str:
        cut = replace(report, tables=tuple(_table(table, limits) for table in _kept(report.tables, limits.tables)))
        omitted = {name: left for name, count in _counts(report).items() if (left := count - _counts(cut)[name])}
        stored = {**cut.to_dict(), "status": report.status, **({"omitted": omitted} if omitted else {})}
        return json.dumps(_storable(stored))

    summary: dict[str, Any] = portable(json.loads(fitted(report, MOST_BYTES, draw)))
    return summary


def _table(table: TableReport, limits: Limits) -> TableReport:
    checks = _kept(table.checks, limits.checks)
    return replace(table, checks=tuple(replace(check, samples=check.samples[: limits.samples]) for check in checks))


def _kept(parts: Sequence[Any], most: int) -> Sequence[Any]:
    return parts if len(parts) <= most else by_weight(parts)[:most]


def _counts(report: Report) -> dict[str, int]:
    checks = [check for table in report.tables for check in table.checks]
    return {"tables": len(report.tables), "checks": len(checks), "samples": sum(len(c.samples) for c in checks)}


def _storable(value: Any) -> Any:
    """PostgreSQL's JSON holds no NUL, and no half of a character."""
    if isinstance(value, str):
        text = value if len(value) <= _LONGEST_TEXT else f"{value[:_LONGEST_TEXT]}..."
        return text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_storable(key): _storable(item) for key, item in value.items()}
    return list(map(_storable, value)) if isinstance(value, list) else value
