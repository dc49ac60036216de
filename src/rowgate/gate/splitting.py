"""Splits rows in memory, and hands both parts back in the caller's library."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from rowgate import bookkeeping
from rowgate.batches import ROW
from rowgate.contract.model import Contract
from rowgate.errors import ContractError
from rowgate.gate.audit import audit
from rowgate.gate.columns import incoming, published, require_no_bookkeeping
from rowgate.gate.cutting import cut_frame, library_of, like, rejected_record, valid_record
from rowgate.gate.local_stage import LocalStage
from rowgate.gate.rejects import Rejects, failed_ids, raw_records
from rowgate.gate.typed import TypedRows
from rowgate.report import Report, TableReport
from rowgate.run import Run
from rowgate.sources.frames import reading
from rowgate.spool import Spool
from rowgate.tables import Table, in_database


class Split(NamedTuple):
    valid: Any
    rejected: Any
    report: Report


def settled(data: Any, contract: Contract) -> Any:
    """Data that can be gone through twice."""
    if isinstance(data, pl.LazyFrame):
        with reading("the lazy frame", contract):
            return data.collect()
    if contract.model and isinstance(data, Mapping | contract.model):
        return [data]
    if isinstance(data, pl.DataFrame) or library_of(data) == "pandas":
        return data
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        with reading("the Arrow data", contract):
            return sys.modules["pyarrow"].table(data) if library_of(data) == "pyarrow" else pl.DataFrame(data)
    return list(data) if hasattr(data, "__iter__") and not isinstance(data, str | bytes | dict) else data


def split(run: Run, data: Any, run_id: str) -> Split:
    """`data` is what the run's one table reads."""
    parts: list[Any] = []

    def check(table: Table) -> TableReport:
        assert table.contract
        source, job = run.prepare(table)
        if in_database(source):
            raise ContractError("split works in memory. For a table in a database, use publish with a quarantine.")
        contract, columns = table.contract, incoming(table.contract, source.layout)
        flagged = [check.id for check in job.plan.checks if check.rejects_rows]
        require_no_bookkeeping(columns, flagged)
        as_records = isinstance(data, list) or (source.layout.validated and not library_of(data))
        as_it_is = bool(library_of(data)) and not source.layout.text
        if source.layout.validated and as_records:
            source.instances, source.keeps_raw = [], not isinstance(data, list)  # type: ignore[union-attr]
        spool, staged = Spool(in_memory=True), [] if as_records or as_it_is else columns
        stage = LocalStage(source, job, staged, spool, {}, run.on_batch(table, source))  # type: ignore[arg-type]
        outcome = audit(stage, job.plan, (), contract.max_quarantined, table.name, table.source)
        report = replace(outcome.report, read=source.read, notes=source.notes)
        if not outcome.split and report.rows:
            stage.reject_all([result.id for result in report.checks if result.status in ("failed", "error")])
            report = replace(report, bad_rows=report.rows)
        notes = _notes(stage, flagged, run_id)
        if as_records:
            parts.extend(_records(data, source, stage, notes, contract))
        elif as_it_is:
            parts.extend(cut_frame(data, stage.rejected, notes, contract))
        else:
            valid = TypedRows.valid(stage, published(contract, columns), "A frame").collect()
            rejected = TypedRows.rejected(Rejects(stage, run_id), "A frame").collect()
            rejected = rejected.hstack(notes.get_columns()[len(bookkeeping.ALWAYS) :])
            parts.extend(like(data, frame) for frame in (valid, rejected))
        return report

    report = run.report(check)
    if report.status == "error" or not parts:
        report.raise_if_failed()
    return Split(parts[0], parts[1], report)


def _notes(stage: LocalStage, ids: Sequence[str], run_id: str) -> pl.DataFrame:
    """For each rejected row: its position, why and when it was rejected, and whether it fails each check."""
    positions = pl.Series(dtype=pl.UInt32) if stage.rejected is None else stage.rejected.arg_true()
    masks = ((id, stage.failing(id)) for id in dict.fromkeys((*stage.reasons, *ids)))
    rejected = pl.Series([False]) if stage.rejected is None else stage.rejected  # one False filters out every row
    found = {id: mask.filter(rejected) for id, mask in masks if mask is not None}
    found = {id: mask.fill_null(False) if mask.has_nulls() else mask for id, mask in found.items()}
    clear = pl.Series([False]).new_from_index(0, len(positions))
    return pl.DataFrame(
        [
            positions.cast(pl.Int64).alias(bookkeeping.ROW),
            failed_ids({id: found[id] for id in stage.reasons}).alias(bookkeeping.FAILED),
            pl.Series(bookkeeping.RUN_ID, [run_id]).new_from_index(0, len(positions)),
            *(found.get(id, clear).alias(bookkeeping.FLAG_PREFIX + id) for id in ids),
        ]
    )


def _records(
    data: Any, source: Any, stage: LocalStage, notes: pl.DataFrame, contract: Contract
) -> tuple[list[Any], list[Any]]:
    """A model's valid records are its instances. The rejected ones are as they came."""
    added = dict(zip(notes[bookkeeping.ROW], notes.iter_rows(named=True), strict=True))
    if contract.model:
        valid = [instance for at, instance in enumerate(source.instances) if at not in added]
    else:
        valid = [valid_record(record, contract) for at, record in enumerate(data) if at not in added]
    if isinstance(data, list):
        return valid, [rejected_record(data[at], note, contract) for at, note in added.items()]
    rejected = []
    for batch, positions in stage.set_aside_rows():
        for at, row, record in zip(positions, batch[ROW], raw_records(batch), strict=True):
            rejected.append(rejected_record(record, added[at] | {bookkeeping.ROW: row}, contract))
    return valid, rejected
