"""Collects the rejected rows of each table, whole and masked, for a workbook."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import compress
from typing import TYPE_CHECKING, Any

from rowgate import bookkeeping, limits
from rowgate.checks.placeholders import UNMASKED_ROW_NOTE
from rowgate.checks.shapes import Check, RowCheck, UniqueCheck
from rowgate.contract.model import Contract
from rowgate.expressions.values import canonical_json
from rowgate.layout import ROW_FAULTS, Layout
from rowgate.outputs.workbook import SURPLUS_COLUMN, Row, Sheet
from rowgate.report import TableReport
from rowgate.run.measuring import Job
from rowgate.run.verdict import judge
from rowgate.tables import Table, in_database
from rowgate.wording import MASK

if TYPE_CHECKING:
    from rowgate.gate.local_stage import LocalStage
    from rowgate.tables import Source


@dataclass
class Collector:
    sheets: list[Sheet] = field(default_factory=list)

    def check(self, table: Table, source: Source, job: Job, on_batch: Callable[[int], None]) -> TableReport:
        """As a plain check, while keeping the rows."""
        assert table.contract
        if in_database(source):
            run = job.in_sql(source)
            report = judge(job.plan, run.measure(job.samples), name=table.name, source=table.source)
            if ids := _rejecting(report, job):
                names = [column.name for column in source.layout.columns if not column.hidden]
                found = run.failing_rows(ids, names, self._room(len(names)))
                self._add(table, report, job, source.layout, names, ((cells, failed, {}) for cells, failed in found))
            return report
        from rowgate.gate.columns import incoming
        from rowgate.gate.local_stage import LocalStage
        from rowgate.spool import Spool

        if source.layout.validated:
            source.keeps_raw = True  # type: ignore[union-attr]
        with closing(Spool()) as spool:
            columns = incoming(table.contract, source.layout)
            stage = LocalStage(source, job, columns, spool, {}, on_batch)  # type: ignore[arg-type]
            report = judge(job.plan, stage.measure(job.plan), name=table.name, source=table.source)
            self.take(table, report, job, stage)
        return report

    def take(self, table: Table, report: TableReport, job: Job, stage: LocalStage) -> None:
        from rowgate.gate.rejects import Rejects

        if stage.rejected is None and (ids := _rejecting(report, job)):
            stage.set_aside(ids)
        if stage.rejected is not None:
            rejects = Rejects(stage, "")
            self._add(table, report, job, stage.layout, rejects.names, rejects.rows(self._room(len(rejects.names))))

    def _room(self, width: int) -> int:
        used = sum(len(sheet.rows) * (len(sheet.columns) + 2) for sheet in self.sheets)
        return max(min(limits.WORKBOOK_ROWS, (limits.WORKBOOK_CELLS - used) // (width + 2)), 100)

    def _add(
        self,
        table: Table,
        report: TableReport,
        job: Job,
        layout: Layout,
        names: Sequence[str],
        rows: Iterator[tuple[Sequence[Any], Sequence[str], Mapping[str, Any]]],
    ) -> None:
        """Each row is its cells, the ids that rejected it, and its bookkeeping."""
        assert table.contract
        sensitive = table.contract.sensitive
        shown, masked = _disclosed(table.contract, layout, names)
        checks = {check.id: check for check in job.plan.checks}
        reasons = {id: _reason(check) for id, check in checks.items()}
        sheet = Sheet(report, [names[at] for at in shown], rows=[], masked_columns=set())
        for cells, failed, notes in rows:
            # A sensitive value may have slid into any cell of a broken row, or been swallowed by a stray quote.
            broken = any(checks[id].kind in ROW_FAULTS for id in failed)
            texts = [_text(cells[at]) for at in shown]
            row_reasons = [(id in ROW_FAULTS and notes.get(id)) or reasons[id] for id in failed]
            if sensitive:
                hidden = [
                    broken or at in masked or "\n" in text or "\r" in text
                    for at, text in zip(shown, texts, strict=True)
                ]
                masked_columns = set(compress(sheet.columns, hidden))
                has_literal_mask = any(
                    text.strip() == MASK and not hide for text, hide in zip(texts, hidden, strict=True)
                )
                if has_literal_mask and masked_columns <= sensitive:
                    row_reasons.append(f"{UNMASKED_ROW_NOTE}.")
                texts = [MASK if hide else text for text, hide in zip(texts, hidden, strict=True)]
                sheet.masked_columns.update(masked_columns)
            surplus = notes.get(bookkeeping.EXTRA_CELLS) or ""
            if sensitive and surplus:
                surplus = MASK
                sheet.masked_columns.add(SURPLUS_COLUMN)
            sheet.rows.append(
                Row(
                    notes.get(bookkeeping.FILE),
                    notes.get(bookkeeping.ROW),
                    notes.get("line"),
                    texts,
                    {name for id in failed for name in checks[id].columns or [checks[id].column or ""]},
                    row_reasons,
                    surplus,
                )
            )
        self.sheets.append(sheet)


def _rejecting(report: TableReport, job: Job) -> list[str]:
    failed = {result.id for result in report.checks if result.status == "failed"}
    return [check.id for check in job.plan.checks if check.rejects_rows and check.id in failed]


def _disclosed(contract: Contract, layout: Layout, names: Sequence[str]) -> tuple[list[int], set[int]]:
    """The positions of the columns to show, and of those to mask."""
    others = {at for at, name in enumerate(names) if name not in contract.columns}
    secret = set(map(_loosely, contract.sensitive))
    masked = {
        at for at, name in enumerate(names) if name in contract.sensitive or (at in others and _loosely(name) in secret)
    }
    # A sensitive column that is missing may be there under another name, or be taken for the header.
    missing = contract.sensitive - {column.name for column in layout.columns}
    shown = [at for at in range(len(names)) if not (missing and at in others)]
    return shown, masked | others if contract.model and contract.sensitive else masked


def _loosely(name: str) -> str:
    return "".join(filter(str.isalpha, name.casefold()))


def _reason(check: Check) -> str:
    if isinstance(check, UniqueCheck):
        return f"{' and '.join(check.columns)}: another row has the same."
    if isinstance(check, RowCheck) and check.column and check.kind != "validator":
        return f"{check.place} {check.problem}."
    return f"{check.place or check.id}: expected {check.expected}."


def _text(cell: Any) -> str:
    if isinstance(cell, dict | list):
        return canonical_json(cell)
    return "" if cell is None else json.dumps(cell) if isinstance(cell, bool) else str(cell)
