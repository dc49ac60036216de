"""Hands a plan to the engine for its source. A SQL check imports no Polars, and a file's check no SQL."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from rowgate import limits
from rowgate.checks.plan import Plan
from rowgate.checks.shapes import ReferenceCheck
from rowgate.engines.findings import Finding, Findings
from rowgate.engines.parent import Parent
from rowgate.tables import in_database

if TYPE_CHECKING:
    from rowgate.batches import BatchSource
    from rowgate.databases.source import DatabaseSource
    from rowgate.engines.polars.engine import PolarsRun
    from rowgate.engines.polars.late import Lookup
    from rowgate.engines.sql.engine import SqlRun, Target
    from rowgate.engines.sql.flags import Referred

_TOO_MANY = "The table that it refers to has over {:,} keys, and is elsewhere. Put the two in one database."


@dataclass(frozen=True)
class Job:
    plan: Plan
    parents: Mapping[ReferenceCheck, Parent[Any] | Finding]  # a finding where that settles the check
    now: datetime
    samples: int
    timeout: float | None

    def measure(self, source: BatchSource | DatabaseSource, on_batch: Callable[[int], None]) -> Findings:
        if in_database(source):
            return self.in_sql(source).measure(self.samples)
        source.looked_into = self.plan.looked_into  # type: ignore[union-attr]
        return self.in_polars(source, on_batch, {})[1]  # type: ignore[arg-type]

    def in_polars(
        self, source: BatchSource, on_batch: Callable[[int], None], lookups: Mapping[str, Lookup]
    ) -> tuple[PolarsRun, Findings]:
        from rowgate.engines.polars.engine import PolarsRun

        parents = {check.id: self._for_polars(parent) for check, parent in self.parents.items()}
        run = PolarsRun(self.plan, source, self.samples, self.now, self.timeout, lookups)
        return run, run.finish(parents, on_batch)

    def part(self, plan: Plan) -> Job:
        """The same job, for a plan with some of its checks."""
        return replace(self, plan=plan, parents={c: parent for c, parent in self.parents.items() if c in plan.checks})

    def in_sql(self, source: DatabaseSource, kept: Mapping[str, Referred] | None = None) -> SqlRun:
        from rowgate.engines.sql.engine import SqlRun

        targets = {check.id: self._for_sql(check, parent, source) for check, parent in self.parents.items()}
        return SqlRun(self.plan, source, targets, self.now, kept or {})

    def _for_polars(self, parent: Parent[Any] | Finding) -> Parent[BatchSource] | Finding:
        if isinstance(parent, Finding) or not in_database(parent.source):
            return parent
        from rowgate.engines.polars.parents import fetched_parent
        from rowgate.engines.sql.parents import fetch_keys

        keys = fetch_keys(parent, limits.KEYS_FROM_A_DATABASE, self.now)
        if isinstance(keys, Finding):
            return keys
        if len(keys) > limits.KEYS_FROM_A_DATABASE:
            return Finding(error=_TOO_MANY.format(limits.KEYS_FROM_A_DATABASE))
        return fetched_parent(parent, keys)

    def _for_sql(self, check: ReferenceCheck, parent: Parent[Any] | Finding, source: DatabaseSource) -> Target:
        from rowgate.engines.sql.flags import Referred
        from rowgate.engines.sql.parents import fetch_keys, unmatched
        from rowgate.engines.sql.rows import Rows

        if isinstance(parent, Finding):
            return parent
        most = limits.KEYS_TO_A_DATABASE if len(parent.key) == 1 else limits.COMPOSITE_KEYS_TO_A_DATABASE
        if not in_database(parent.source):
            from rowgate.engines.polars.parents import first_distinct, known_keys

            known = known_keys(parent, check.parent or "", plain=True)
            keys = known if isinstance(known, Finding) else first_distinct(known[0], most + 1)
        elif parent.source.session is source.session:
            return Referred(Rows(parent.source, self.now), parent.key, parent.child_key)
        else:
            keys = fetch_keys(parent, most, self.now)  # type: ignore[assignment]
        if isinstance(keys, Finding):
            return keys
        return Finding(error=_TOO_MANY.format(most)) if len(keys) > most else unmatched(parent.child_key, keys)
