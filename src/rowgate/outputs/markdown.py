"""The report for a pull-request comment, a job summary or a chat."""

from collections.abc import Iterator
from dataclasses import replace

from rowgate.escaping import as_markdown, backticks
from rowgate.outputs.parts import OUTCOMES, TROUBLED, Limits, by_weight, fate, fitted, headline, overview, totals
from rowgate.outputs.terminal import check_details
from rowgate.report import CheckResult, Report, TableReport
from rowgate.wording import plural

MOST_BYTES = 60_000  # GitHub takes 65,536 characters in a comment
_SIGNS = {"passed": "✅", "warned": "⚠️", "failed": "❌", "error": "⛔"}


def render(report: Report) -> str:
    return fitted(report, MOST_BYTES, lambda limits: "\n\n".join(_paragraphs(report, limits)))


def _paragraphs(report: Report, limits: Limits) -> Iterator[str]:
    yield f"## {_SIGNS[report.status]} {headline(report)}"
    if len(report.tables) != 1 or report.unchanged:
        yield f"{overview(report)}."
    for table in by_weight(report.tables)[: limits.tables]:
        yield from _table(table, limits)
    if (left := len(report.tables) - limits.tables) > 0:
        yield f"And {plural(left, 'more table')}."


def _table(table: TableReport, limits: Limits) -> Iterator[str]:
    yield f"### {_SIGNS[table.status]} {as_markdown(table.name)} {OUTCOMES[table.status]}"
    statuses = [check.status for check in table.checks]
    counts = [
        f"{plural(statuses.count(status), 'check')} {status}" for status in ("passed", "skipped") if status in statuses
    ]
    yield f"In {as_markdown(table.source)}: {', '.join(filter(None, [totals(table), *counts])) or 'nothing was read'}."
    yield from map(as_markdown, fate(table))
    troubled = by_weight([check for check in table.checks if check.status in TROUBLED])
    for check in troubled[: limits.checks]:
        yield from _check(check, table.rows, limits.samples)
    if (left := len(troubled) - limits.checks) > 0:
        yield f"And {plural(left, 'more check')} that did not pass."


def _check(check: CheckResult, rows: int, samples: int) -> Iterator[str]:
    count = f" on {check.failed_rows:,} of {plural(rows, 'row')}" if 0 < check.failed_rows <= rows else ""
    yield f"{_SIGNS[check.status]} {as_markdown(check.id)} **{OUTCOMES[check.status]}**{count}"
    # In a code block no value can be markup, and chats show it aligned.
    details = "\n".join(check_details(replace(check, samples=check.samples[:samples])))
    yield f"{(fence := backticks(details, 3))}text\n{details}\n{fence}"
