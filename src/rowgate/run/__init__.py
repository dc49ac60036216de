"""Checks tables: opens each, compiles its plan, has the engine measure it, and judges the findings."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from rowgate.access import Access
from rowgate.cancellation import Cancellation
from rowgate.checks.plan import Plan, compile_plan
from rowgate.checks.shapes import ReferenceCheck
from rowgate.checks.structure import fault_checks
from rowgate.contract.model import Contract
from rowgate.engines.findings import Finding, Findings
from rowgate.engines.parent import Parent
from rowgate.errors import ContractError, SourceError
from rowgate.layout import Fault, Layout
from rowgate.report import Report, TableReport
from rowgate.run.measuring import Job
from rowgate.run.parents import open_parent
from rowgate.run.verdict import judge
from rowgate.sources.files import Damaged
from rowgate.tables import Table, in_database
from rowgate.wording import listing, nearest_or_all, quote

if TYPE_CHECKING:
    from rowgate.gate.collecting import Collector
    from rowgate.tables import Source

# Called with a table's name, the rows checked so far, and the share of the table that is, if known.
Progress = Callable[[str, int, float | None], None]
_NOTHING_FOUND = Findings(0, {}, lambda ids: 0, complete=False)


@dataclass(frozen=True)
class Run:
    tables: Sequence[Table]
    access: Access
    now: datetime
    samples: int = 5
    where: str | None = None
    skip: frozenset[str] = frozenset()
    refs: Mapping[str, Table] = field(default_factory=dict)
    only: str | None = None  # the name of the one table to check
    progress: Progress | None = None
    timeout: float | None = None
    cancellation: Cancellation = field(default_factory=Cancellation)
    unchanged: Sequence[Table] = ()  # these are not checked
    collector: Collector | None = None  # keeps the rejected rows

    def report(self, check: Callable[[Table], TableReport] | None = None) -> Report:
        """`check` stands in for the plain check of a table that can be opened."""
        tables = tuple(_located(self._guarded(table, check or self._check), table) for table in self.chosen)
        if not self.unchanged:
            self.require_skippable(result.id for table in tables for result in table.checks)
        return Report(tables, tuple(table.name for table in self.unchanged if self.only in (None, table.name)))

    def require_skippable(self, ids: Iterable[str]) -> None:
        known = list(ids) if self.skip else []
        if known and (unknown := sorted(self.skip.difference(known))):
            raise ContractError(f"There is no check {quote(unknown[0])} to skip.{nearest_or_all(unknown[0], known)}")

    @property
    def chosen(self) -> list[Table]:
        chosen = [table for table in self.tables if self.only in (None, table.name)]
        if not chosen:
            names = [table.name for table in self.tables]
            raise ContractError(f"There is no table {quote(self.only)}.{nearest_or_all(self.only or '', names)}")
        return [table for table in chosen if not any(table is same for same in self.unchanged)]

    def _guarded(self, table: Table, check: Callable[[Table], TableReport]) -> TableReport:
        """Among several tables, one that cannot be read does not hide what is wrong with the others."""
        try:
            return check(table) if table.contract and table.open else self._unread(table)
        except Damaged as error:
            return self._unread(table, Fault("malformed", str(error)))
        except SourceError as error:
            if not table.family:
                raise
            return self._unread(table, Fault("source", str(error), status="error"))

    def _unread(self, table: Table, *faults: Fault) -> TableReport:
        faults = (*_own_faults(table), *faults)
        if table.contract:
            plan = compile_plan(
                table.contract, Layout(faults=faults, text=True, readable=False, passed=table.passed), None, self.skip
            )
        else:
            plan = Plan(tuple(fault_checks(faults, table.passed)), None, (), frozenset())
        return judge(plan, _NOTHING_FOUND, name=table.name, source=table.source)

    def _check(self, table: Table) -> TableReport:
        return self.judged(table, *self.prepare(table))

    def judged(self, table: Table, source: Source, job: Job) -> TableReport:
        on_batch = self.on_batch(table, source)
        if self.collector:
            verdict = self.collector.check(table, source, job, on_batch)
        else:
            verdict = judge(job.plan, job.measure(source, on_batch), name=table.name, source=table.source)
        return replace(verdict, read=source.read, notes=source.notes)

    def on_batch(self, table: Table, source: Source) -> Callable[[int], None]:
        def tell(rows: int) -> None:
            self.cancellation.raise_if_requested()
            if self.progress:
                self.progress(table.name, rows, getattr(source, "progress", None))

        return tell

    def statements(self) -> Iterator[tuple[str, list[str]]]:
        """Each table's name, and the queries that checking it would start with."""
        for table in self.chosen:
            if table.relation is None or table.contract is None or table.open is None:
                raise ContractError(f"{table.source} is not in a database, so checking it runs no SQL.")
            source, job = self.prepare(table)
            if not in_database(source):
                raise ContractError(f"{table.source} holds text that is parsed outside the database.")
            yield table.name, job.in_sql(source).statements()

    def prepare(self, table: Table, find_parent: Callable[[str], Table] | None = None) -> tuple[Source, Job]:
        """`find_parent` replaces the table's own search for the parents of foreign keys that `refs` lacks."""
        if find_parent:
            table = replace(table, sibling=find_parent)
        assert table.contract
        assert table.open
        contract = table.contract
        # A self-reference may point to any row.
        looks_around = any(key.references.table in (None, "", contract.name) for key in contract.foreign_keys)
        if self.where and table.open_within and not looks_around:
            from rowgate.sources.pruning import Scope

            source = table.open_within(contract, Scope(self.where, self.now))
        else:
            source = table.open(contract)
        layout = source.layout
        if (faults := _own_faults(table)) or table.passed:
            layout = replace(layout, faults=faults + layout.faults, passed=table.passed)
        plan = compile_plan(contract, layout, self.where, self.skip)
        if layout.validated:
            source.follow(plan)  # type: ignore[union-attr]
        references = [check for check in plan.checks if isinstance(check, ReferenceCheck) and check.parent]
        parents = {check: self._parent(check, table, contract) for check in references}
        return source, Job(plan, parents, self.now, self.samples, self.timeout)

    def _parent(self, check: ReferenceCheck, child: Table, child_contract: Contract) -> Parent[Any] | Finding:
        name = check.parent or ""
        relatives = [table for table in self.tables if table.family == child.family and table.name == name]
        table = self.refs.get(name) or (relatives[0] if len(relatives) == 1 and child.family else None)
        if table is None and child.sibling and not relatives:
            table = child.sibling(name)
        if table is None:
            problem = f"{len(relatives)} tables are named" if relatives else "It needs the table"
            passed = f" You passed {listing(map(quote, self.refs))}." if self.refs else ""
            advice = f"Pass --ref {name}=DATA, or refs= in Python.{passed}"
            return Finding(error=f"{problem} {quote(name)}. {advice}")
        return open_parent(check, child_contract, table, in_report=any(table is other for other in self.chosen))


def _located(report: TableReport, table: Table) -> TableReport:
    return replace(report, contract=str(table.descriptions[0])) if table.descriptions else report


def _own_faults(table: Table) -> tuple[Fault, ...]:
    warnings = table.contract.warnings if table.contract else ()
    return (*table.faults, *(Fault("descriptor", warning, status="warned") for warning in warnings))
