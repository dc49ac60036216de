"""The report as text, for the person who has to mend the data."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.cells import cell_len

from rowgate.escaping import as_text
from rowgate.outputs.parts import TROUBLED, by_weight, describe_rejected_rows, fate, overview, sample_table, totals
from rowgate.report import CheckResult, Report, TableReport
from rowgate.showing import got
from rowgate.wording import listing, plural

_COLOURS = {"passed": "32", "warned": "33", "failed": "31", "error": "35", "bold": "1", "dim": "2"}
_INDENT = " " * 10
_WIDEST_PADDING = 70
_MOST_CHECKS_OF_A_KIND = 10  # for faults of the header, which tend to come all at once


def render(report: Report, *, colour: bool = False, observed: bool = False) -> str:
    """`observed` also lists what the table rules that passed saw."""
    return "\n".join(_Printer(colour, observed).report(report)).rstrip("\n")


@dataclass(frozen=True)
class _Printer:
    colour: bool
    observed: bool

    def _paint(self, text: str, *styles: str) -> str:
        return f"\x1b[{';'.join(_COLOURS[style] for style in styles)}m{text}\x1b[0m" if self.colour else text

    def _badge(self, status: str) -> str:
        return self._paint(status.upper().ljust(6), "bold", status)

    def report(self, report: Report) -> Iterator[str]:
        if len(report.tables) != 1 or report.unchanged:
            summary = "; ".join(filter(None, [overview(report), describe_rejected_rows(report.tables)]))
            yield f"{self._badge(report.status)}  {summary}"
            yield ""
        for table in by_weight(report.tables):
            yield from self._table(table)
            yield ""

    def _table(self, table: TableReport) -> Iterator[str]:
        name = self._paint(as_text(table.name), "bold")
        counts = totals(table)
        yield f"{self._badge(table.status)}  {name} ({as_text(table.source)})" + (counts and f": {counts}")
        for note in table.notes:
            yield self._paint(f"        {as_text(note)}", "dim")
        troubled = [check for status in TROUBLED for check in table.checks if check.status == status]
        surplus = [
            check
            for kind in ("missing_column", "extra_column")
            for check in [check for check in troubled if check.kind == kind][_MOST_CHECKS_OF_A_KIND:]
        ]
        hidden = {check.id for check in surplus}
        for check in troubled:
            if check.id not in hidden:
                yield ""
                yield from self._check(check)
        if surplus:
            yield ""
            yield f"  {self._badge('failed')}  also {as_text(listing(check.id for check in surplus))}"
        yield from [""] * bool(troubled)
        yield from self._others(table, "  " if troubled else "        ")
        for sentence in fate(table):
            yield ("  " if troubled else "        ") + self._paint(as_text(sentence), "bold")

    def _check(self, check: CheckResult) -> Iterator[str]:
        count = f": {plural(check.failed_rows, 'row')}" if check.failed_rows else ""
        allowance = f", over the tolerance of {check.tolerance}" if check.tolerance and check.failed_rows else ""
        heading = f"  {self._badge(check.status)}  {self._paint(as_text(check.id), 'bold')}"
        if not check.failed_rows and (check.message or "").startswith(f"{check.expected}: "):  # a table rule
            yield f"{heading}: " + as_text(
                (check.message or "").replace(f"{check.expected}: ", f"{check.expected}, ", 1)
            )
            return
        yield f"{heading}{count}{allowance}"
        yield from (_INDENT + line for line in self.details(check))

    def details(self, check: CheckResult) -> Iterator[str]:
        if not check.failed_rows:
            message = check.message or ""
            yield from map(as_text, message.split("\n") if check.kind in ("descriptor", "source") else [message])
            return
        yield as_text(f"Expected {check.expected}.")
        if check.samples:
            heading, *rows = _aligned(sample_table(check))
            yield self._paint(heading, "dim")
            yield from map(as_text, rows)
            if check.failed_rows > len(rows) and not check.samples[0].observed:
                yield self._paint(f"and {check.failed_rows - len(rows):,} more", "dim")
        if check.hint:
            yield as_text(check.hint)

    def _others(self, table: TableReport, indent: str) -> Iterator[str]:
        if skipped := [check for check in table.checks if check.status == "skipped"]:
            reasons = " ".join(list(dict.fromkeys(check.message or "" for check in skipped))[:3])
            ids = listing((check.id for check in skipped), 5)
            yield indent + as_text(f"{plural(len(skipped), 'check')} skipped ({ids}). {reasons}")
        if passed := [check for check in table.checks if check.status == "passed"]:
            tolerated = listing(
                f"{check.id} ({plural(check.failed_rows, 'row')})" for check in passed if check.failed_rows
            )
            within = f" Within tolerance: {as_text(tolerated)}." if tolerated else ""
            yield indent + self._paint(f"{plural(len(passed), 'check')} passed.", "passed") + within
            for check in [check for check in passed if check.observed] * self.observed:
                yield f"{indent}  " + as_text(f"{check.id}: {check.expected}, got {got(check.observed or {})}")


def check_details(check: CheckResult) -> Iterator[str]:
    """What a check expected and found, as lines of plain text."""
    return _Printer(colour=False, observed=False).details(check)


def _aligned(rows: list[dict[str, str]]) -> list[str]:
    """A heading and the rows."""
    names = list(rows[0])
    table = [names] + [[as_text(row[name]) for name in names] for row in rows]
    widths = [min(max(cell_len(row[at]) for row in table), _WIDEST_PADDING) for at in range(len(names))]

    def padded(cell: str, name: str, width: int) -> str:
        padding = " " * (width - cell_len(cell))
        return padding + cell if name in ("row", "line") else cell + padding

    return ["  ".join(map(padded, row, names, widths, strict=True)).rstrip() for row in table]
