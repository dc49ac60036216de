"""Runs a plan in a database: one scan for row and table checks, then keys and groups, then samples of what failed."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from itertools import batched, compress
from typing import Any

from rowgate.checks.plan import Plan
from rowgate.checks.shapes import AggregateCheck, Check, QueryCheck, ReferenceCheck, RowCheck, UniqueCheck
from rowgate.databases.dialect import Unsupported
from rowgate.databases.session import QueryFailed
from rowgate.databases.source import DatabaseSource
from rowgate.engines.findings import Finding, Findings
from rowgate.engines.queries import QueryRule
from rowgate.engines.sql import flags
from rowgate.engines.sql.aggregates import GroupRule, spoilt, table_rule
from rowgate.engines.sql.examples import Failed, add_examples
from rowgate.engines.sql.flags import Flag, Referred
from rowgate.engines.sql.rows import Rows
from rowgate.engines.sql.scan import Row, Scan
from rowgate.engines.sql.translate import Hazard, connect
from rowgate.errors import CheckError, ContractError, SourceError
from rowgate.expressions.tree import Expr

Reader = Callable[[Row], Finding]
# What a foreign key refers to: a table of this database, the condition under which a row has no match, or a finding.
Target = Referred | Expr | Finding
_CHECKS_IN_A_SAMPLE_QUERY, _JOINS_IN_A_QUERY = 300, 50


class SqlRun:
    def __init__(
        self,
        plan: Plan,
        source: DatabaseSource,
        parents: Mapping[str, Target],
        now: datetime,
        kept: Mapping[str, Referred],
    ) -> None:
        """`kept` has, for some keys, the rows of a destination that stay beside these."""
        self._kept = kept
        self._plan = plan
        self._session = source.session
        self._whole = Rows(source, now)
        try:
            self.rows = self._whole.where(plan.where)
        except Unsupported as error:
            raise CheckError(f"where: {error}") from None
        self.flags: dict[str, Flag] = {}
        self._findings: dict[str, Finding] = {}
        self._scanned: dict[Check, Callable[[Scan], Reader]] = {}
        self._separate: dict[Check, GroupRule | QueryRule] = {}
        self._probes: dict[Check, tuple[Rows, Sequence[Hazard]]] = {}
        self._row_count = 0
        self._bad: tuple[frozenset[str], int] = (frozenset(), 0)
        for number, check in enumerate(plan.checks):
            with self._unless_refused(check):
                self._prepare(check, parents, f"k{number}")

    def statements(self) -> list[str]:
        """The queries that run whatever the data holds."""
        scans = [scan.sql() for group in self._scan_groups() for scan, _ in self._packed(group)]
        counts = [flag.screen or flag.count for flag in self.flags.values() if flag.count and not flag.surplus]
        return [*scans, *counts, *(work.sql for work in self._separate.values())]

    def require_sound_where(self) -> None:
        if reason := self._met(self._whole, self.rows.hazards):
            raise CheckError(f"where: {reason}")

    def measure(self, samples: int) -> Findings:
        self.require_sound_where()
        for group in self._scan_groups():
            self._scan(group)
        for check in self._plan.checks:
            with self._unless_refused(check):
                self._finish(check, samples)
        if samples:
            self._add_examples(samples)
        return Findings(self._row_count, self._findings, self._count_failing_any)

    def _prepare(self, check: Check, parents: Mapping[str, Target], alias: str) -> None:
        match check:
            case RowCheck():
                self.flags[check.id] = flags.predicate(check.fails, self.rows)
            case UniqueCheck():
                self.flags[check.id] = flags.unique_flag(check, self.rows, alias)
            case ReferenceCheck():
                target = parents[check.id] if check.parent else Referred(self._whole, check.own_parent_key, check.key)
                if isinstance(target, Finding):
                    self._findings[check.id] = target
                elif isinstance(target, Expr):
                    self.flags[check.id] = flags.predicate(target, self.rows)
                else:
                    self.flags[check.id], hazards = flags.reference_flag(self.rows, target, alias)
                    self._probes[check] = (target.rows, hazards)
            case AggregateCheck() if check.group_by:
                self._separate[check] = rule = GroupRule(check, self.rows)
                self._probes[check] = (self.rows, rule.rows.hazards[len(self.rows.hazards) :])
            case AggregateCheck():
                table_rule(check, Scan(self.rows))  # to find out now if it can be translated
                self._scanned[check] = partial(table_rule, check)
            case QueryCheck():
                covered = self.rows.where(check.covers)
                this = f"SELECT {self.rows.source.all_columns} {covered.clauses()}"
                harmless = self.rows.source.fields.keys() - self._plan.sensitive if self._plan.sensitive else None
                self._separate[check] = QueryRule(check, self._session, this, harmless)
                self._probes[check] = (self.rows, covered.hazards[len(self.rows.hazards) :])
        if check.id in self._kept:
            other, alias = self._kept[check.id], f"{alias}d"
            self.flags[check.id], hazards = flags.beside_kept(self.flags[check.id], self.rows, other, alias)
            self._probes[check] = (other.rows, hazards)
        flag = self.flags.get(check.id)
        if flag and (flag.surplus or flag.hazards or not flag.count):
            self._scanned[check] = partial(self._counter, check, flag)

    def _counter(self, check: Check, flag: Flag, scan: Scan) -> Reader:
        hazards, covered = scan.hazards(flag.hazards), None
        if flag.surplus:
            key = scan.each_row(flag.surplus)
            failed = scan.result(scan.aggregate(f"COUNT({key}) - COUNT(DISTINCT {key})"))
        elif flag.count:
            failed = scan.result(scan.aggregate("COUNT(*)"))  # any row may fail, until its own query has run
        else:
            failed = scan.count(scan.each_row(flag.fails))
        if isinstance(check, RowCheck) and check.covers:
            covered = scan.count(scan.each_row(self.rows.translator()(check.covers)))
        return lambda row: spoilt(hazards, row) or Finding(row[failed], None if covered is None else row[covered])

    def _scan_groups(self) -> list[list[Check]]:
        apart = self.rows.dialect.distinct_slows_scan
        keys: list[Check] = [check for check in self._scanned if apart and _counts_distinct(check)]
        return [[check for check in self._scanned if check not in keys], *filter(None, [keys])]

    def _packed(self, checks: Sequence[Check]) -> Iterator[tuple[Scan, Callable[[Row], None]]]:
        """As few scans as the database's limits allow, each with the function that takes in its row."""
        scan = self._new_scan()
        readers: dict[Check, Reader] = {}
        for check in checks:
            if scan.is_full():
                yield self._closed(scan, readers)
                scan, readers = self._new_scan(), {}
            readers[check] = self._scanned[check](scan)
        yield self._closed(scan, readers)

    def _new_scan(self) -> Scan:
        scan = Scan(self.rows)
        scan.result(scan.aggregate("COUNT(*)"))
        return scan

    def _closed(self, scan: Scan, readers: Mapping[Check, Reader]) -> tuple[Scan, Callable[[Row], None]]:
        # Rows that fail these are bad however many they are, so this scan can count the bad rows too.
        strict = [check.id for check in readers if check.rejects_rows and check.blocks and not check.tolerance]
        strict = [id for id in strict if not self.flags[id].count and self.rows.dialect.fence is not None]
        bad = scan.count(connect("OR", (scan.each_row(self.flags[id].fails) for id in strict))) if strict else None

        def take(row: Row) -> None:
            self._row_count = row[0]
            self._findings |= {check.id: read(row) for check, read in readers.items()}
            if bad is not None and not any(self._findings[id].error for id in strict):
                self._bad = (frozenset(strict), row[bad])

        return scan, take

    def _scan(self, checks: Sequence[Check]) -> None:
        for scan, take in self._packed(checks):
            try:
                take(self._session.fetch(scan.sql()).rows[0])
            except QueryFailed as failure:
                self._isolate([check for check in checks if check.id not in self._findings], failure)
                return

    def _isolate(self, checks: Sequence[Check], failure: QueryFailed) -> None:
        """Find the checks that the database cannot run, by halving. The others still get their verdict."""
        if not checks:
            source = self.rows.source
            raise SourceError(f"Cannot read {source.relation} in {self._session}. {self._explained(failure)}")
        if not self._row_count:
            self._scan([])
        if len(checks) == 1:
            self._findings[checks[0].id] = Finding(error=self._explained(failure))
        else:
            self._scan(checks[: len(checks) // 2])
            self._scan(checks[len(checks) // 2 :])

    def _finish(self, check: Check, samples: int) -> None:
        finding, flag = self._findings.get(check.id), self.flags.get(check.id)
        if finding and (finding.error or finding.skipped):
            return
        if check in self._probes and (reason := self._met(*self._probes[check])):
            self._findings[check.id] = Finding(error=reason)
        elif check in self._separate:
            self._findings[check.id] = self._separate[check].measure(samples)
        elif flag and flag.count and (finding is None or finding.failed_rows):
            distinct = flag.screen and not self._number(flag.screen)
            self._findings[check.id] = Finding(0 if distinct else self._number(flag.count))

    def _number(self, sql: str) -> int:
        return int(self._session.fetch(sql).rows[0][0] or 0)

    def _met(self, rows: Rows, hazards: Sequence[Hazard]) -> str | None:
        for condition, reason in hazards:
            try:
                if self._session.fetch(f"{rows.select([], condition)}\nLIMIT 1").rows:
                    return reason
            except QueryFailed as failure:
                return self._explained(failure)
        return None

    def _add_examples(self, samples: int) -> None:
        failed = [
            Failed(check, self.flags[check.id], finding)
            for check in self._plan.checks
            if check.id in self.flags and (finding := self._findings[check.id]).failed_rows
        ]
        # A join has to finish before the first row comes, so the checks that need none go apart.
        for joins, size in ((False, _CHECKS_IN_A_SAMPLE_QUERY), (True, _JOINS_IN_A_QUERY)):
            group = [each for each in failed if bool(each.flag.join) == joins]
            for together in batched(group, size, strict=False):
                with suppress(QueryFailed):  # the verdict stands without them
                    add_examples(together, self.rows, self._plan.key, samples)

    def _count_failing_any(self, ids: Collection[str]) -> int:
        counted, count = self._bad
        if {id for id in counted if self._findings[id].failed_rows} == set(ids):
            return count
        if len(ids) == 1:
            return self._findings[next(iter(ids))].failed_rows
        chosen = [self.flags[id] for id in ids]
        clauses = self.rows.clauses(connect("OR", (f.fails for f in chosen)), joins=[f.join for f in chosen if f.join])
        try:
            self._bad = (frozenset(ids), self._number(f"SELECT COUNT(*)\n{clauses}"))
        except QueryFailed as failure:
            raise CheckError(f"The bad rows could not be counted. {self._explained(failure)}") from None
        return self._bad[1]

    def failing_rows(
        self, ids: Sequence[str], names: Sequence[str], most: int
    ) -> Iterator[tuple[list[Any], list[str]]]:
        """The cells of rows that fail any of these checks, and the checks that each fails."""
        chosen = [self.flags[id] for id in ids]
        items = [*map(self.rows.shown, names), *(flag.fails for flag in chosen)]
        sql = self.rows.select(
            items, connect("OR", (f.fails for f in chosen)), joins=[f.join for f in chosen if f.join]
        )
        order = ", ".join(str(names.index(name) + 1) for name in self._plan.key if name in names)
        try:
            found = self._session.fetch(f"{sql}{f' ORDER BY {order}' if order else ''} LIMIT {most}").rows
        except QueryFailed as failure:
            raise CheckError(f"The bad rows could not be read. {self._explained(failure)}") from None
        for row in found:
            yield list(map(self.rows.read_shown, names, row, strict=False)), list(compress(ids, row[len(names) :]))

    def _explained(self, failure: QueryFailed) -> str:
        return failure.explain(bool(self._plan.sensitive))

    @contextmanager
    def _unless_refused(self, check: Check) -> Iterator[None]:
        try:
            yield
        except (Unsupported, ContractError) as error:
            self._findings[check.id] = Finding(error=str(error))
        except QueryFailed as failure:
            self._findings[check.id] = Finding(error=self._explained(failure))


def _counts_distinct(check: Check) -> bool:
    if isinstance(check, AggregateCheck):
        return any(node.op == "count_distinct" for node in check.expect.walk())
    return isinstance(check, UniqueCheck)
