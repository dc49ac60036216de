"""What every output says in the same words and the same order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rowgate.report import CheckResult, Report, Sample, TableReport
from rowgate.showing import show
from rowgate.wording import listing, plural

OUTCOMES = {"error": "could not be checked", "failed": "failed", "warned": "warned", "passed": "passed"}
TROUBLED = ("error", "failed", "warned")
_WEIGHTS = {status: at for at, status in enumerate((*TROUBLED, "skipped", "passed"))}


class Limits(NamedTuple):
    """How many tables to draw, how many checks of each, and how many samples of each of those."""

    tables: int
    checks: int
    samples: int


def fitted(report: Report, most_bytes: int, draw: Callable[[Limits], str]) -> str:
    """The fullest drawing that fits. Checks that passed go before the last sample of one that failed."""
    for limits in _ever_less(report, most_bytes):
        if len((text := draw(limits)).encode()) <= most_bytes:
            break
    return text


def _ever_less(report: Report, most_bytes: int) -> Iterator[Limits]:
    tables, every = len(report.tables), [check for table in report.tables for check in table.checks]
    checks = max((len(table.checks) for table in report.tables), default=0)
    troubled = max((sum(check.status != "passed" for check in table.checks) for table in report.tables), default=0)
    samples = min(max((len(check.samples) for check in every), default=0), most_bytes // 50)
    while samples > 5:
        yield Limits(tables, checks, samples)
        samples = max(samples // 2, 5)
    yield from (Limits(tables, checks, samples), Limits(tables, troubled, samples), Limits(tables, troubled, 1))
    while troubled > 3:
        yield Limits(tables, troubled, 0)
        troubled = troubled * 2 // 3
    for halvings in range(tables.bit_length() + 1):
        yield Limits(tables >> halvings, troubled, 0)


def by_weight[Part: (TableReport, CheckResult)](parts: Sequence[Part]) -> list[Part]:
    """The worst first, and then those with the most rows."""
    return sorted(parts, key=lambda part: (_WEIGHTS[part.status], -getattr(part, "failed_rows", 0)))


def count_rejected_rows(tables: Sequence[TableReport]) -> int:
    """The rows that a quarantine or `split` separated from the valid rows."""
    row_count = 0
    for table in tables:
        if table.quarantined:
            row_count += table.quarantined.rows
        elif _was_split(table):
            row_count += table.bad_rows
    return row_count


def _was_split(table: TableReport) -> bool:
    """`split` has no `quarantined` field. Bad rows fail a table unless they were separated from it."""
    if table.status == "warned":
        return True
    has_quarantine_limit = any(check.kind == "max_quarantined" for check in table.checks)
    return table.status == "failed" and table.published is None and has_quarantine_limit


def describe_rejected_rows(tables: Sequence[TableReport]) -> str | None:
    """Like "2 of 4 rows were rejected", or None if no row was."""
    rejected_count = count_rejected_rows(tables)
    if not rejected_count:
        return None
    verb = "was" if rejected_count == 1 else "were"
    return f"{rejected_count:,} of {plural(sum(table.rows for table in tables), 'row')} {verb} rejected"


def headline(report: Report) -> str:
    if rejection := describe_rejected_rows(report.tables):
        return rejection if report.ok else f"The data {OUTCOMES[report.status]}, and {rejection}"
    return f"The data {'passed, with warnings' if report.status == 'warned' else OUTCOMES[report.status]}"


def overview(report: Report) -> str:
    statuses = [table.status for table in report.tables]
    counts = [f"{statuses.count(status):,} {words}" for status, words in OUTCOMES.items() if status in statuses]
    counts += [f"{len(report.unchanged):,} unchanged and not checked"] if report.unchanged else []
    return f"{plural(len(statuses) + len(report.unchanged or ()), 'table')}: {', '.join(counts)}"


def totals(table: TableReport) -> str:
    if rejection := describe_rejected_rows([table]):
        return rejection
    if table.bad_rows:
        return f"{table.bad_rows:,} of {plural(table.rows, 'row')} {'is' if table.bad_rows == 1 else 'are'} bad"
    return plural(table.rows, "row") if table.rows or table.read else ""


def fate(table: TableReport) -> Iterator[str]:
    """What became of its rows, in sentences."""
    if (aside := table.quarantined) and aside.rows:
        yield f"Quarantined {plural(aside.rows, 'row')} in {aside.to}."
    if (sent := table.published) is None:
        return
    part = listing(f"{column}={value}" for column, value in (sent.partition or {}).items())
    place = f"{sent.to} ({part})" if part else sent.to
    if sent.status == "written" and sent.deleted_rows:
        yield f"Replaced {plural(sent.deleted_rows, 'row')} with {sent.rows:,} in {place}."
    elif sent.status == "written":
        yield f"{'Appended' if sent.mode == 'append' else 'Published'} {plural(sent.rows, 'row')} to {place}."
    elif sent.status == "repeated":
        yield f"The run {sent.run_id} had already appended these same rows to {place}, so nothing was written."
    else:
        yield f"Nothing was published: {place} is as it was."


def sample_table(check: CheckResult) -> list[dict[str, str]]:
    """A row for each sample, without the columns that are empty throughout."""
    rows = [_sample_cells(check, sample) for sample in check.samples]
    names = [name for name in (rows[0] if rows else ()) if any(row[name] for row in rows)]
    return [{name: row[name] for name in names} for row in rows]


def _sample_cells(check: CheckResult, sample: Sample) -> dict[str, str]:
    def pairs(cells: Mapping[str, Any] | None) -> str:
        return ", ".join(f"{name} = {show(value)}" for name, value in (cells or {}).items())

    shown = {check.column, *(sample.values or ())}
    return {
        "file": sample.file or "",
        "row": "" if sample.row is None else str(sample.row),
        "line": "" if sample.line in (None, sample.row) else str(sample.line),
        "index": "" if sample.index is None else str(sample.index),
        "column": sample.path or check.column or "",
        "value": show(sample.value) if check.column is not None else pairs(sample.values),
        "key": "" if shown.issuperset(sample.key or ()) else pairs(sample.key),
        "note": sample.note or "",
    }
