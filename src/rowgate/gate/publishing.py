"""Write, audit, publish: takes one table through the gate."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from rowgate.checks.plan import Plan
from rowgate.checks.shapes import EmptyCheck, Guard, Settled
from rowgate.contract.base import Policy
from rowgate.contract.model import Contract
from rowgate.databases.relations import Relation
from rowgate.errors import ContractError, DestinationError
from rowgate.gate import refusals
from rowgate.gate.audit import Audit, audit
from rowgate.gate.columns import Outgoing, incoming, published, require_no_bookkeeping
from rowgate.gate.committing import add_to_quarantine, commit_with_quarantine
from rowgate.gate.destination_keys import find_destination_keys, find_strict_self_references
from rowgate.gate.destinations import Delivery, Destination, Quarantine, Retention, WriteRequest
from rowgate.gate.opening import open_places, target
from rowgate.gate.partitions import Partition
from rowgate.gate.retries import Retry, select_stable_columns
from rowgate.gate.run_log import RunRecord
from rowgate.report import Published, Quarantined, Report, TableReport
from rowgate.run import Run
from rowgate.run.measuring import Job
from rowgate.tables import Table, in_database
from rowgate.wording import listing

if TYPE_CHECKING:
    from rowgate.gate.destinations import AnyStage
    from rowgate.tables import Source


@dataclass(frozen=True)
class Request:
    to: Any
    to_table: str | None
    to_format: str | None
    quarantine: Any  # False, True, or a place
    mode: str | None  # None if the caller stated none
    partition: Mapping[str, Any]
    run_id: str
    named_by_caller: bool  # whether the run id is


def publish_one(run: Run, request: Request) -> Report:
    tables = [table for table in run.chosen if table.contract]
    if len(tables) > 1:
        raise ContractError(f"Publishing takes one table. Pick one of {listing(t.name for t in tables)} with --table.")
    faults = [fault for table in run.chosen if not table.contract for fault in table.faults]
    if not tables or tables[0].contract is None or any(fault.status != "warned" for fault in faults):
        if (report := run.report()).ok:
            raise ContractError("There is no table with a schema to publish.")
        return report  # it tells what is wrong with the descriptor
    table, contract = tables[0], tables[0].contract
    if run.collector and table.relation:
        raise ContractError("Rows that are published in a database stay there. For a workbook of them, use check.")
    partition = Partition.parse(request.partition, contract)
    append = request.mode == "append"
    delivery = Delivery(
        contract=contract,
        append=append,
        partition=partition,
        run_id=request.run_id,
        remembered=append and request.named_by_caller,
        skipped=run.skip,
    )
    to = target(request.to, request.to_table, table)
    destination, quarantine = open_places(to, request.to_format, request.quarantine, table, delivery, run.access)
    gate = _Gate(
        run=replace(run, only=table.name),
        delivery=delivery,
        destination=destination,
        quarantine=quarantine,
        has_table_destination=isinstance(to, Relation),
        own_quarantine=request.quarantine is True,
        needs_empty_destination=request.mode is None and run.where is not None and not partition,
    )
    return gate.publish()


@dataclass(frozen=True, kw_only=True)
class _Gate:
    run: Run
    delivery: Delivery
    destination: Destination
    quarantine: Quarantine | None
    has_table_destination: bool
    own_quarantine: bool
    needs_empty_destination: bool

    def publish(self) -> Report:
        (table,) = self.run.chosen
        refusals.require_apart(table, self.destination, self.quarantine)
        in_place = self.destination.is_read_by(table)
        # What is read from the destination must still be true at the commit.
        if in_place and not self.delivery.append:
            self.destination.lock_as_input()
        elif self.delivery.append or self.needs_empty_destination:
            self.destination.lock()
        if self.needs_empty_destination:
            refusals.require_stated_mode(self.destination)
        (result,) = self.run.report(lambda table: self._publish_table(table, in_place)).tables
        return Report((replace(result, published=result.published or self._describe_outcome("refused")),))

    def _describe_outcome(self, status: str, *, inserted_rows: int = 0, deleted_rows: int | None = 0) -> Published:
        delivery = self.delivery
        return Published(
            to=self.destination.name,
            status=status,
            rows=inserted_rows,
            inserted_rows=inserted_rows,
            updated_rows=0,
            deleted_rows=deleted_rows,
            mode="append" if delivery.append else "replace",
            partition=delivery.partition.texts or None,
            run_id=delivery.run_id,
        )

    def _publish_table(self, table: Table, in_place: bool) -> TableReport:
        contract = self.delivery.contract
        parent_notes: list[str] = []
        source, job = self.run.prepare(table, find_parent=self._create_parent_finder(parent_notes))
        job = replace(job, plan=self._never_emptying(job.plan))
        self.run.require_skippable(check.id for check in job.plan.checks)
        if any(isinstance(check, Settled) and check.status in ("failed", "error") for check in job.plan.checks):
            return self.run.judged(table, source, job)

        refusals.require_defaults(source, contract)
        columns = published(contract, incoming(contract, source.layout))
        if self.quarantine:
            require_no_bookkeeping(columns, [])
        if in_place and not self.delivery.append:
            refusals.require_whole_copy(source, contract, self.destination, columns)
        retry = self._find_retry(job.plan)
        stage = self._create_stage(table, source, job, columns, retry, in_place=in_place)
        guards: list[Guard] = self.delivery.partition.guards(columns, job.plan, source.layout.row_faults)
        guards += self.destination.guards(columns, stage)
        limit = contract.max_quarantined if self.quarantine else None
        outcome = audit(stage, job.plan, guards, limit, table.name, table.source)
        if self.run.collector and not stage.in_sql:
            self.run.collector.take(table, outcome.report, job, stage)
        if outcome.passed:
            refusals.require_no_unnamed_values(source, contract)

        if retry:
            report = self._verify_retry(retry, stage, columns, outcome)
        elif outcome.passed:
            report = self._commit(stage, columns, job.plan, outcome.report, in_place=in_place)
        else:
            report = self._quarantine_failed_run(stage, outcome)
        return replace(report, read=source.read, notes=(*source.notes, *parent_notes, *report.notes))

    def _create_parent_finder(self, notes: list[str]) -> Callable[[str], Table] | None:
        if not self.has_table_destination:
            return None
        from rowgate.gate.tables.parent_tables import find_parent_table
        from rowgate.gate.tables.place import TablePlace

        assert isinstance(self.destination, TablePlace)
        return partial(find_parent_table, destination=self.destination, access=self.run.access, notes=notes)

    def _never_emptying(self, plan: Plan) -> Plan:
        contract = self.delivery.contract
        if self.delivery.append or contract.may_empty_a_table or not contract.allow_empty:
            return plan
        empty = EmptyCheck(id="empty", kind="empty", expected="at least one row", policy=Policy())
        return plan if "empty" in self.run.skip else replace(plan, checks=(*plan.checks, empty))

    def _find_retry(self, plan: Plan) -> Retry | None:
        record = self.destination.find_run_record() if self.delivery.remembered else None
        if record is None:
            return None
        return Retry(
            contract=self.delivery.contract,
            record=record,
            run_id=self.delivery.run_id,
            destination=self.destination,
            plan=plan,
        )

    def _create_stage(
        self,
        table: Table,
        source: Source,
        job: Job,
        columns: Sequence[Outgoing],
        retry: Retry | None,
        *,
        in_place: bool,
    ) -> AnyStage:
        keys = find_destination_keys(
            retry.list_destination_checks() if retry else job.plan.checks,
            destination_name=self.destination.name,
            partition=self.delivery.partition,
            append=self.delivery.append,
        )
        if keys:
            self.destination.lock()
        if in_database(source):
            from rowgate.gate.tables.sql_stage import SqlStage

            return SqlStage(self.destination, self.quarantine, source, job, columns, keys)
        from rowgate.gate.local_stage import LocalStage
        from rowgate.spool import Spool

        if source.layout.validated:
            has_unstable_columns = len(select_stable_columns(columns, self.delivery.contract)) < len(columns)
            needs_records = in_place or (self.delivery.remembered and has_unstable_columns)
            source.keeps_raw = bool(needs_records or self.quarantine or self.run.collector)  # type: ignore[union-attr]
        spool = Spool(
            self.destination.spill_folder, in_memory=getattr(source, "in_memory", False), failure=DestinationError
        )
        self.run.access.scratch.callback(spool.close)
        lookups = {id: lookup for id, key in keys.items() if (lookup := self.destination.lookup(key))}
        return LocalStage(source, job, columns, spool, lookups, self.run.on_batch(table, source))  # type: ignore[arg-type]

    def _verify_retry(self, retry: Retry, stage: AnyStage, columns: Sequence[Outgoing], outcome: Audit) -> TableReport:
        """Return the report of an append whose run id is committed. It writes nothing."""
        report = outcome.report
        if report.status == "error":
            return report
        fingerprint = _compute_fingerprint(stage, columns, self.delivery.contract)
        retry.require_same_input(fingerprint)
        if not outcome.passed:
            return report
        retry.require_rows_present(stage, columns, fingerprint=fingerprint, valid_count=report.rows - report.bad_rows)
        return replace(report, published=self._describe_outcome("repeated"))

    def _quarantine_failed_run(self, stage: AnyStage, outcome: Audit) -> TableReport:
        report = outcome.report
        if self.quarantine is None or report.status == "error" or not outcome.split:
            return report
        self.destination.lock()
        self.run.cancellation.raise_if_requested()
        add_to_quarantine(self.quarantine, stage, self.destination)
        return replace(report, quarantined=Quarantined(to=self.quarantine.name, rows=report.bad_rows))

    def _commit(
        self, stage: AnyStage, columns: Sequence[Outgoing], plan: Plan, report: TableReport, *, in_place: bool
    ) -> TableReport:
        delivery, destination = self.delivery, self.destination
        row_count = report.rows - report.bad_rows
        if in_place and not delivery.append:
            refusals.require_all_rows_selected(destination, report.rows)
            if delivery.contract.model and not stage.in_sql and stage.layout.validated:
                refusals.require_no_unknown_keys(stage, delivery.contract.model, destination)
        run_record = None
        if delivery.remembered:
            run_record = RunRecord(
                fingerprint=_compute_fingerprint(stage, columns, self.delivery.contract), inserted_rows=row_count
            )
        replaces_partition = bool(delivery.partition) and not delivery.append
        self_references = find_strict_self_references(plan) if replaces_partition else []
        write = WriteRequest(
            row_count=row_count,
            run_record=run_record,
            self_references=self_references,
            keeps_run_log=delivery.append or in_place,
        )
        destination.prepare(stage, columns, write)
        destination.lock()
        deleted_rows = 0 if delivery.append else destination.count_existing_rows()
        self.run.cancellation.raise_if_requested()
        if self.quarantine is None:
            destination.commit()
        else:
            note = commit_with_quarantine(destination, self.quarantine, stage, retention=self._get_retention(in_place))
            quarantined = Quarantined(to=self.quarantine.name, rows=report.bad_rows)
            report = replace(report, quarantined=quarantined, notes=(note,) if note else ())
        outcome = self._describe_outcome("written", inserted_rows=row_count, deleted_rows=deleted_rows)
        return replace(report, published=outcome)

    def _get_retention(self, in_place: bool) -> Retention:
        if in_place:  # the quarantine is the only copy of the rows that earlier runs rejected
            return Retention.ALL
        if not self.delivery.append:
            return Retention.NONE
        if self.delivery.remembered and self.own_quarantine:  # in a shared one, another table may have this run id
            return Retention.OTHER_RUNS
        return Retention.ALL


def _compute_fingerprint(stage: AnyStage, columns: Sequence[Outgoing], contract: Contract) -> int:
    if stage.in_sql:
        return stage.compute_fingerprint()
    from rowgate.gate.row_hashes import compute_stage_fingerprint

    stable_columns = select_stable_columns(columns, contract)
    return compute_stage_fingerprint(stage, stable_columns, include_records=len(stable_columns) < len(columns))
