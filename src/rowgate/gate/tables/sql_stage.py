"""Stages a table or a query inside its database. The rows never reach Python."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from rowgate import bookkeeping
from rowgate.checks.plan import Plan
from rowgate.checks.shapes import QueryCheck
from rowgate.databases.session import QueryFailed
from rowgate.databases.source import DatabaseSource
from rowgate.engines.findings import Findings
from rowgate.engines.sql.translate import connect
from rowgate.errors import ContractError, SourceError
from rowgate.gate.columns import Outgoing
from rowgate.gate.destination_keys import DestinationKey
from rowgate.gate.destinations import Destination, Quarantine
from rowgate.gate.run_log import FingerprintEngine, build_fingerprint
from rowgate.gate.tables.checksums import RowSet
from rowgate.gate.tables.destination import TableDestination
from rowgate.gate.tables.quarantine import TableQuarantine
from rowgate.gate.tables.retained_keys import RetainedKeys
from rowgate.gate.tables.writer import Name, reading_from
from rowgate.run.measuring import Job


class SqlStage:
    in_sql: Literal[True] = True

    def __init__(
        self,
        destination: Destination,
        quarantine: Quarantine | None,
        source: DatabaseSource,
        job: Job,
        columns: Sequence[Outgoing],
        keys: Mapping[str, DestinationKey],
    ) -> None:
        inside = isinstance(destination, TableDestination) and destination.writer.session is source.session
        if not inside or not isinstance(quarantine, TableQuarantine | None):
            raise ContractError(
                "Rows in a database are published inside it. Name tables there as the destination and the quarantine,"
                " by the same URL or connection as the data. Or read the rows into a frame and publish that."
            )
        assert isinstance(destination, TableDestination)
        self._destination, self._writer, self._source, self._job, self._keys = (
            destination,
            destination.writer,
            source,
            job,
            keys,
        )
        self._quoted = source.session.dialect.identifier
        self.columns = [column for column in columns if column.present]
        self.rejected: list[Name] = []  # a table for each time that rows were set aside
        names = [column.name for column in self.columns]
        names += _find_queried_columns(source, job.plan, names) if destination.writer.temporary else []
        self._cells = [f"{self.raw(name)} AS {self._quoted(name)}" for name in names]
        self._number = self.raw(bookkeeping.ROW)

        picking = job.part(replace(job.plan, checks=())).in_sql(source)
        picking.require_sound_where()
        numbered = [f"ROW_NUMBER() OVER () AS {self._quoted(bookkeeping.ROW)}"] if quarantine else []
        try:
            select = f"SELECT {', '.join([*self._cells, *numbered])}\n{picking.rows.clauses()}"
            self._table = self._writer.scratch(destination.table, select)
            self.held = {column.name: column for column in self._writer.columns(self._table)}
        except QueryFailed as failure:
            raise SourceError(
                f"Cannot stage {source.relation} in {source.session}. {failure.explain(bool(job.plan.sensitive))}"
            ) from None

    @property
    def has_rejected_rows(self) -> bool:
        return bool(self.rejected)

    def compute_fingerprint(self) -> int:
        """Return a fingerprint of all staged rows, valid or rejected, that ignores the order of rows."""
        columns = [self.held[name] for name in sorted(column.name for column in self.columns)]
        with self._destination.writing():
            checksum = RowSet(self._writer, columns, f"FROM {self._writer.alias_table(self._table)}").compute_checksum()
        return build_fingerprint(checksum, FingerprintEngine.SQL)

    def raw(self, column: str) -> str:
        return f"{self._quoted('this')}.{self._quoted(column)}"

    def remaining(self, *more: str) -> DatabaseSource:
        """The staged rows that are not rejected, with the source's columns and no others but `more`."""
        qualified, row = self._source.session.qualified, self._quoted(bookkeeping.ROW)
        clauses = f"FROM {qualified(self._table)} AS {self._quoted('this')}"
        if self.rejected:
            gone = " UNION ALL ".join(f"SELECT {row} FROM {qualified(table)}" for table in self.rejected)
            clauses += f"\nLEFT JOIN (SELECT DISTINCT {row} FROM ({gone}) AS g) AS gone ON gone.{row} = {self._number}"
            clauses += f"\nWHERE gone.{row} IS NULL"
        return reading_from(self._source, f"(\nSELECT {', '.join([*self._cells, *more])}\n{clauses}\n)")

    def measure(self, plan: Plan) -> Findings:
        source, ids = self.remaining(), {check.id for check in plan.checks}
        kept = {
            id: RetainedKeys(self._destination).select_parent_rows(key, source)
            for id, key in self._keys.items()
            if id in ids and self._destination.held
        }
        with self._destination.writing(), self._writer.read_only():
            self._run = self._job.part(plan).in_sql(source, kept)
            return self._run.measure(self._job.samples)

    def set_aside(self, ids: Sequence[str]) -> int:
        dialect, flags = self._source.session.dialect, {id: self._run.flags[id] for id in ids}
        text = dialect.string
        parts = [
            f"CASE WHEN {flag.fails} THEN {text(',' + json.dumps(id, ensure_ascii=False))} ELSE {text('')} END"
            for id, flag in flags.items()
        ]
        failed = dialect.concat([text("["), f"SUBSTR({dialect.concat(parts)}, 2)", text("]")])
        rows = replace(self._run.rows, source=self.remaining(self._number))
        clauses = rows.clauses(
            connect("OR", (flag.fails for flag in flags.values())), joins=[f.join for f in flags.values() if f.join]
        )
        items = [*self._cells, self._number, f"{failed} AS {self._quoted(bookkeeping.FAILED)}"]
        with self._destination.writing(), self._writer.lenient():
            self.rejected.append(
                table := self._writer.scratch(self._destination.table, f"SELECT {', '.join(items)}\n{clauses}")
            )
            return int(self._source.session.value(f"SELECT COUNT(*) FROM {self._source.session.qualified(table)}"))


def _find_queried_columns(source: DatabaseSource, plan: Plan, staged_names: Sequence[str]) -> list[str]:
    """Return the dropped columns that a query rule names. Only a stage that no other session can read gets them."""
    queries = [(check.rule.query or "").casefold() for check in plan.checks if isinstance(check, QueryCheck)]
    dropped_names = [
        column.name for column in source.layout.columns if not column.hidden and column.name not in staged_names
    ]
    return [name for name in dropped_names if any(name.casefold() in query for query in queries)]
