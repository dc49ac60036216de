"""Stages a frame inside Spark. Its rows are computed once, and a Boolean column marks those that fail each check."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from typing import Any

from rowgate.checks.plan import Plan
from rowgate.databases.session import QueryFailed
from rowgate.databases.source import DatabaseSource
from rowgate.databases.systems.spark import SparkSession, column_at
from rowgate.engines.findings import Findings
from rowgate.engines.sql.flags import Flag
from rowgate.engines.sql.translate import connect
from rowgate.errors import SourceError
from rowgate.gate.tables.writer import reading_from
from rowgate.run.measuring import Job

_ID = "id"  # the number of a row's partition, and below this bit its place there
_PARTITION_BIT = 33


class SparkStage:
    """The frame has the source's columns by position, then `id`, then the marks."""

    def __init__(self, source: DatabaseSource, job: Job) -> None:
        assert isinstance(source.session, SparkSession)
        self._source, self._session, self._job = source, source.session, job
        self.cells = list(map(column_at, range(len(source.labels))))
        self.reasons: list[str] = []  # the checks that rejected rows
        self._marks: dict[str, str] = {}  # the column of each check that some row fails
        self._marked = 0
        with self.working():
            self._hold(self._cut(f"SELECT this.*, MONOTONICALLY_INCREASING_ID() AS {_ID} FROM {source.from_clause}"))

    @contextmanager
    def working(self) -> Iterator[None]:
        try:
            with self._session.working():
                yield
        except QueryFailed as failure:
            explained = failure.explain(bool(self._job.plan.sensitive))
            raise SourceError(f"Cannot stage {self._source.relation} in Spark. {explained}") from None

    def _fetch(self, sql: str) -> Sequence[Any]:
        self._session.queries += 1
        with self.working():
            return self._session.execute(sql).rows

    def _cut(self, sql: str) -> Any:
        """The rows of a query, held by the executors and without the means to compute them again."""
        self._session.queries += 1
        return self._session.connection.sql(self._session.verbatim(sql)).localCheckpoint(eager=True)

    def _hold(self, frame: Any) -> None:
        self._frame, self._view = frame, self._session.view(frame)

    @property
    def _rejected(self) -> str:
        return connect("OR", [self._marks[id] for id in self.reasons] or ["FALSE"])

    def measure(self, plan: Plan) -> Findings:
        remaining = f"(SELECT * FROM {self._view} WHERE NOT {self._rejected})" if self.reasons else self._view
        self._run = self._job.part(plan).in_sql(reading_from(self._source, remaining))
        self._findings = self._run.measure(self._job.samples)
        self._rejecting = {check.id for check in plan.checks if check.rejects_rows}
        return self._findings

    def set_aside(self, ids: Sequence[str]) -> int:
        # The first time, warnings and tolerated faults are marked too: rejected rows tell of them.
        flags = {id: flag for id, flag in self._failing().items() if id in ids or not self.reasons}
        before = self._rejected
        joined = self._mark(flags)
        self.reasons += ids
        if not joined:
            return self._findings.count_failing_any(ids)
        # The other side of a join may have changed since it was measured.
        return int(self._fetch(f"SELECT COUNT(*) FROM {self._view} WHERE {self._rejected} AND NOT {before}")[0][0])

    def reject_all(self, ids: Sequence[str]) -> None:
        """For a table that cannot be judged row by row. Rows that were not checked are not valid."""
        failing = self._failing()
        whole = [id for id in ids if id not in failing]
        self._mark(failing | dict.fromkeys(whole, Flag("TRUE")))
        self.reasons = list(ids)

    def _failing(self) -> dict[str, Flag]:
        found = self._findings.by_check
        return {id: flag for id, flag in self._run.flags.items() if id in self._rejecting and found[id].failed_rows}

    def _mark(self, flags: Mapping[str, Flag]) -> bool:
        """Mark the remaining rows that fail. Returns whether that took a join, whose outcome is then staged too."""
        names = {id: f"m{number}" for number, id in enumerate(flags, self._marked)}
        items = [f"(NOT {self._rejected} AND ({flag.fails} IS TRUE)) AS {names[id]}" for id, flag in flags.items()]
        joins = [flag.join for flag in flags.values() if flag.join]
        with self.working():
            if joins:
                rows = replace(self._run.rows, source=reading_from(self._source, self._view))
                self._hold(self._cut(f"SELECT this.*, {', '.join(items)}\n{rows.clauses(joins=joins)}"))
            else:
                self._hold(self._frame.alias("this").selectExpr("*", *map(self._session.verbatim, items)))
        self._marks, self._marked = self._marks | names, self._marked + len(names)
        return bool(joins)

    def valid(self, items: Sequence[str]) -> Any:
        return self._frame.where(f"NOT {self._rejected}").selectExpr(*items)

    def rejected(self, items: Sequence[str]) -> Any:
        return self._frame.where(self._rejected).selectExpr(*items)

    def fails(self, id: str) -> str:
        """An expression over the staged rows."""
        return self._marks.get(id, "FALSE")

    def position(self) -> str:
        """An expression for a rejected row's place in the input, from 0."""
        partition = f"CAST(SHIFTRIGHT({_ID}, {_PARTITION_BIT}) AS INT)"
        counts = f"SELECT r.p, COUNT(*) FROM (SELECT {partition} AS p FROM {self._view}) AS r GROUP BY r.p"
        sizes = dict(self._fetch(counts) if self.reasons else ())
        starts = accumulate((sizes.get(number, 0) for number in range(max(sizes, default=0))), initial=0)
        return f"(ARRAY({', '.join(f'{start}L' for start in starts)})[{partition}] + ({_ID} & {2**_PARTITION_BIT - 1}))"
