"""The checks that need every row: keys, aggregates, queries and users' own expressions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

import polars as pl

from rowgate.batches import FILE, LINE, ROW, ROW_FAULTS, BatchSource, only, text_of, value_of
from rowgate.checks.plan import Plan
from rowgate.checks.shapes import AggregateCheck, Check, PolarsCheck, QueryCheck, ReferenceCheck, UniqueCheck
from rowgate.engines.findings import ALREADY_PUBLISHED, Example, Finding
from rowgate.engines.parent import Parent
from rowgate.engines.polars import keys
from rowgate.engines.polars.aggregates import measure_aggregates
from rowgate.engines.polars.evaluate import FAILURES, explain
from rowgate.engines.polars.examples import example_at, first_true
from rowgate.engines.polars.own_rules import broken_rows
from rowgate.engines.polars.parents import key_parts, key_values, known_keys
from rowgate.engines.polars.parts import AT, Held, Parts
from rowgate.engines.polars.translate import NOW
from rowgate.wording import plural

# Given rows, says which have a whole key that the destination's kept rows lack.
Lookup = Callable[[Parts], pl.Series]
Parents = Mapping[str, Parent[BatchSource] | Finding]
_Measured = UniqueCheck | ReferenceCheck | AggregateCheck | QueryCheck
_FINER = {"float": keys.significant_digits, "datetime": keys.finest_digits}


@lru_cache(maxsize=64)
def _late_checks(plan: Plan) -> tuple[list[_Measured | PolarsCheck], frozenset[str]]:
    """The checks, and the batch columns to keep for them."""
    late = [check for check in plan.checks if isinstance(check, _Measured | PolarsCheck)]
    shown = _shown_columns(name for check in late for name in (*check.columns, *plan.key))
    return late, shown.union(*map(_used_columns, late))


@lru_cache(maxsize=1024)
def _used_columns(check: Check) -> frozenset[str]:
    used = {name for expr in check.expressions() for name in expr.columns()}.union(getattr(check, "visible", ()))
    return frozenset({ROW, NOW, *ROW_FAULTS, *map(value_of, used)})


def _shown_columns(names: Iterable[str]) -> frozenset[str]:
    return frozenset({FILE, ROW, LINE, *ROW_FAULTS, *(form(name) for name in names for form in (value_of, text_of))})


@dataclass
class LateChecks:
    plan: Plan
    samples: int
    now: pl.Expr
    timeout: float | None
    lookups: Mapping[str, Lookup]
    in_memory: bool  # whether the source's rows are there anyway
    masks: dict[str, pl.Series] = field(default_factory=dict)  # the rows that fail each check

    def __post_init__(self) -> None:
        self._checks, self._kept = _late_checks(self.plan)
        self._rows = self._unfiltered = Held(self.in_memory)
        if self.plan.where and any(isinstance(check, ReferenceCheck) and not check.parent for check in self._checks):
            self._unfiltered = Held(self.in_memory)

    def add(self, batch: pl.DataFrame, unfiltered: pl.DataFrame) -> None:
        """`unfiltered` is the batch before `where`."""
        if self._checks:
            self._rows.add(only(batch, self._kept))
        if self._unfiltered is not self._rows:
            self._unfiltered.add(only(unfiltered, self._kept))

    def findings(self, parents: Parents, complete: bool) -> dict[str, Finding]:
        """`parents` has an entry for each reference to another table."""
        if not self._rows:
            self.add(nothing := pl.DataFrame(schema={ROW: pl.Int64, NOW: pl.Datetime("us")}), nothing)
        own = [check for check in self._checks if isinstance(check, PolarsCheck)]
        broken = broken_rows(own, self._parts(own[0]), bool(self.plan.sensitive)) if own else {}
        findings = {}
        for check in self._checks:
            try:
                if isinstance(check, PolarsCheck):
                    rows = broken[check.id]
                    findings[check.id] = rows if isinstance(rows, Finding) else self._failing(check, rows)
                else:
                    findings[check.id] = self._measure(check, parents, complete)
            except FAILURES as error:
                findings[check.id] = Finding(error=explain(error))
        return findings

    def _parts(self, check: Check, *more: str) -> Parts:
        return self._rows.parts(_used_columns(check).union(more))

    def _measure(self, check: _Measured, parents: Parents, complete: bool) -> Finding:
        if isinstance(check, UniqueCheck):
            return self._duplicates(check)
        rows = self._parts(check)
        if isinstance(check, AggregateCheck):
            return measure_aggregates(check, rows, self.now, self.samples, partial(self._examples, check.columns))
        if isinstance(check, QueryCheck):
            from rowgate.engines.polars.queries import measure_query

            return measure_query(check, self.plan, rows, self.samples, self.timeout)
        if check.parent:
            parent = parents[check.id]
            return parent if isinstance(parent, Finding) else self._orphans(check, rows, parent)
        if not complete:
            return Finding(skipped="Part of the table could not be read.")
        every = self._unfiltered.parts(_used_columns(check))
        mask = keys.orphans(key_parts(rows, check.key), key_parts(every, check.own_parent_key))
        if check.id in self.lookups and mask.any():
            mask &= self.lookups[check.id](rows)
        return self._failing(check, mask)

    def _orphans(self, check: ReferenceCheck, rows: Parts, parent: Parent[BatchSource]) -> Finding:
        known = known_keys(parent, check.parent or "")
        if isinstance(known, Finding):
            return known
        finding = self._failing(check, keys.orphans(key_parts(rows, parent.child_key), known[0]))
        finding.hint = known[1]
        return finding

    def _duplicates(self, check: UniqueCheck) -> Finding:
        finer = {text_of(part.value): _FINER[part.kind] for part in check.key if part.kind in _FINER}

        def as_written(rows: pl.DataFrame) -> pl.DataFrame:
            digits = [digits_of(rows[text]) for text, digits_of in finer.items() if text in rows]
            return key_values(rows, check.key).hstack(digits)

        rows = self._parts(check)
        either = mask = keys.repeated(values := key_parts(rows, check.key))
        if mask is not None and finer:
            either = mask = keys.repeated(values := self._parts(check, *finer).map(as_written))
        if check.id in self.lookups and rows.rows:
            published = pl.concat(map(keys.complete, values)) & ~self.lookups[check.id](rows)
            either = published if mask is None else mask | published
        if either is None:
            return Finding()
        finding = self._failing(check, either)
        shown = dict(zip(first_true(either, self.samples), finding.examples, strict=True))
        for example in finding.examples:
            example.note = ALREADY_PUBLISHED
        if mask is None or not (repeats := [at for at in shown if mask[at]]):
            return finding
        repeated = as_written(self._rows.take(repeats, _used_columns(check).union(finer)))
        twins = keys.twins(values, mask, repeated.with_columns(pl.Series(AT, repeats)))
        for at, twin, (_, count) in zip(repeats, self._examples((), [at for at, _ in twins]), twins, strict=True):
            place = f"row {twin.row}" + (f" of {twin.file}" if twin.file != shown[at].file else "")
            others = " and " + plural(count - 2, "other row") if count > 2 else ""
            shown[at].note = f"Also on {place}{others}."
        return finding

    def _failing(self, check: Check, mask: pl.Series) -> Finding:
        if not (count := int(mask.sum())):
            return Finding()
        self.masks[check.id] = mask
        return Finding(count, examples=self._examples((*check.columns, *self.plan.key), first_true(mask, self.samples)))

    def _examples(self, names: Sequence[str], positions: list[int]) -> list[Example]:
        if not positions:
            return []
        rows = self._rows.take(positions, _shown_columns(names))
        return [example_at(rows, at, names) for at in range(rows.height)]
