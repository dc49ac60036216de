"""Runs a plan on a source of batches: row checks as the batches pass, keys and aggregates at the end."""

import operator
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from functools import reduce
from itertools import pairwise

import polars as pl

from rowgate.batches import BatchSource
from rowgate.checks.plan import Plan
from rowgate.engines.findings import Findings
from rowgate.engines.polars.evaluate import FAILURES, compute_one, explain
from rowgate.engines.polars.late import LateChecks, Lookup, Parents
from rowgate.engines.polars.rows import RowTally
from rowgate.engines.polars.translate import NOW, Translator
from rowgate.errors import CheckError

_MOST_STRETCHES = 50
_FEW_ROWS = 2_000  # which Python counts sooner than Polars has been called for each stretch


class PolarsRun:
    def __init__(
        self,
        plan: Plan,
        source: BatchSource,
        samples: int,
        now: datetime,
        timeout: float | None,
        lookups: Mapping[str, Lookup],
    ) -> None:
        self._plan, self._source, self._samples = plan, source, samples
        self._moment, self._timeout, self._lookups = now, timeout, lookups
        self._batch_masks: list[tuple[int, Mapping[str, pl.Series]]] = []
        self._table_masks: Mapping[str, pl.Series] = {}
        self._unions: dict[frozenset[str], pl.Series | None] = {}

    def finish(self, parents: Parents, on_batch: Callable[[int], None]) -> Findings:
        """`parents` has an entry for each reference to another table."""
        plan, source, rows = self._plan, self._source, 0
        now = pl.lit(self._moment, pl.Datetime("us")) if plan.uses_now else pl.lit(None)
        tally = RowTally(plan, self._samples)
        late = LateChecks(plan, self._samples, now, self._timeout, self._lookups, source.in_memory)
        for unfiltered in source.batches(plan.columns):
            unfiltered = unfiltered.with_columns(now.alias(NOW)) if plan.uses_now else unfiltered
            batch = under_check(unfiltered, plan, self._moment)
            self._batch_masks.append((batch.height, tally.add(batch)))
            late.add(batch, unfiltered)
            on_batch(rows := rows + batch.height)
        findings = tally.findings
        for check, texts in tally.unparsed_texts.items():
            findings[check.id].hint = source.diagnose(check.columns[0], texts, findings[check.id].failed_rows)
        findings |= late.findings(parents, source.complete)
        self._table_masks = late.masks
        for finding in findings.values():
            for example in finding.examples:
                source.annotate(example)
        return Findings(rows, findings, self._count_failing_any, source.complete, self._spread_of)

    def failing(self, id: str) -> pl.Series | None:
        """Which rows failed a check, or None if none did."""
        if id in self._table_masks or not any(id in masks for _, masks in self._batch_masks):
            return self._table_masks.get(id)
        if len(self._batch_masks) == 1:
            return self._batch_masks[0][1][id]
        none = pl.Series([False]).new_from_index(0, max(height for height, _ in self._batch_masks))
        parts = [masks[id] if id in masks else none.slice(0, height) for height, masks in self._batch_masks]
        return pl.concat(parts, rechunk=False)

    def _failing_any(self, ids: Collection[str]) -> pl.Series | None:
        if (key := frozenset(ids)) not in self._unions:
            masks = [mask for mask in map(self.failing, ids) if mask is not None]
            self._unions[key] = reduce(operator.or_, masks) if masks else None
        return self._unions[key]

    def _count_failing_any(self, ids: Collection[str]) -> int:
        return 0 if (mask := self._failing_any(ids)) is None else int(mask.sum())

    def _spread_of(self, ids: Collection[str]) -> tuple[int, ...] | None:
        if (mask := self._failing_any(ids)) is None:
            return None
        stretches = min(len(mask), _MOST_STRETCHES)
        edges = (number * len(mask) // stretches for number in range(stretches + 1))
        if len(mask) < _FEW_ROWS:
            flags = mask.to_list()
            return tuple(flags[start:end].count(True) for start, end in pairwise(edges))
        return tuple(int(mask.slice(start, end - start).sum()) for start, end in pairwise(edges))


def under_check(batch: pl.DataFrame, plan: Plan, now: datetime) -> pl.DataFrame:
    """The rows that meet the plan's `where`."""
    if plan.where is None:
        return batch
    try:
        timed = batch.with_columns(pl.lit(now, pl.Datetime("us")).alias(NOW))
        return batch.filter(compute_one(timed, Translator(batch.schema)(plan.where)))
    except FAILURES as error:
        raise CheckError(f"where: {explain(error)}") from None
