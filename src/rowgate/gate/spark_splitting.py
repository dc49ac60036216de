"""Splits a frame inside Spark, and hands both parts back as Spark DataFrames."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rowgate import bookkeeping
from rowgate.contract.model import Contract
from rowgate.databases.systems.spark import Spark
from rowgate.gate.audit import audit
from rowgate.gate.columns import incoming, require_no_bookkeeping
from rowgate.gate.cutting import dropped_columns
from rowgate.gate.spark_stage import SparkStage
from rowgate.gate.splitting import Split
from rowgate.report import TableReport
from rowgate.run import Run
from rowgate.tables import Table, in_database


def split(run: Run, run_id: str) -> Split:
    parts: list[Any] = []

    def check(table: Table) -> TableReport:
        assert table.contract
        source, job = run.prepare(table)
        assert in_database(source)
        flagged = [check.id for check in job.plan.checks if check.rejects_rows]
        require_no_bookkeeping(incoming(table.contract, source.layout), flagged)
        stage = SparkStage(source, job)
        outcome = audit(stage, job.plan, (), table.contract.max_quarantined, table.name, table.source)
        report = outcome.report
        if report.status != "error":
            if not outcome.split and report.rows:
                stage.reject_all([result.id for result in report.checks if result.status == "failed"])
                report = replace(report, bad_rows=report.rows)
            parts.extend(_cut(stage, source.labels, _notes(stage, flagged, run_id), table.contract))
        return replace(report, read=source.read, notes=source.notes)

    report = run.report(check)
    if report.status == "error" or not parts:
        report.raise_if_failed()
    return Split(parts[0], parts[1], report)


def _notes(stage: SparkStage, ids: Sequence[str], run_id: str) -> dict[str, str]:
    """For each rejected row: its position, why and when it was rejected, and whether it fails each check."""
    text = Spark().string
    reasons = [f"IF({stage.fails(id)}, {text(id)}, NULL)" for id in stage.reasons] or [text("")]
    return {
        bookkeeping.ROW: stage.position(),
        bookkeeping.FAILED: f"FILTER(ARRAY({', '.join(reasons)}), reason -> reason IS NOT NULL)",
        bookkeeping.RUN_ID: text(run_id),
        **{bookkeeping.FLAG_PREFIX + id: stage.fails(id) for id in ids},
    }


def _cut(stage: SparkStage, labels: Sequence[str], notes: Mapping[str, str], contract: Contract) -> tuple[Any, Any]:
    def without(dropped: Collection[str]) -> tuple[list[str], list[str]]:
        kept = [at for at, label in enumerate(labels) if label not in dropped]
        return [stage.cells[at] for at in kept], [labels[at] for at in kept]

    (cells, names), (all_cells, all_names) = map(without, dropped_columns(labels, contract))
    with stage.working():
        return stage.valid(cells).toDF(*names), stage.rejected([*all_cells, *notes.values()]).toDF(*all_names, *notes)
