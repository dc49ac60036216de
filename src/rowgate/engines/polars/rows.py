"""Works out every row check of a plan in one pass over each batch."""

import json
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce

import polars as pl

from rowgate.batches import ROW_FAULTS, compact, text_of
from rowgate.checks.plan import Plan
from rowgate.checks.shapes import RowCheck, error_flag
from rowgate.engines.findings import Finding
from rowgate.engines.polars.evaluate import FAILURES, compute, compute_one, explain
from rowgate.engines.polars.examples import example_at, first_true
from rowgate.engines.polars.translate import Translator

_TEXTS_TO_DIAGNOSE = 10_000


@dataclass(frozen=True)
class _Program:
    checks: tuple[RowCheck, ...]
    exprs: tuple[pl.Expr, ...]


@lru_cache(maxsize=256)
def _program(plan: Plan, schema: tuple[tuple[str, pl.DataType], ...]) -> _Program:
    translate = Translator(dict(schema))
    checks = [check for check in plan.checks if isinstance(check, RowCheck) and not translate.never_true(check.fails)]
    checks = [check for check in checks if check.fails.op != "within"]
    return _Program(tuple(checks), tuple(translate(check.fails).alias(str(at)) for at, check in enumerate(checks)))


class RowTally:
    """Counts and examples so far."""

    def __init__(self, plan: Plan, samples: int) -> None:
        self._plan = plan
        self._samples = samples
        self._partial = [check for check in plan.checks if isinstance(check, RowCheck) and check.covers]
        self._nested = [check for check in plan.checks if isinstance(check, RowCheck) and check.fails.op == "within"]
        self.findings: dict[str, Finding] = {check.id: Finding(covered_rows=0) for check in self._partial}
        self.unparsed_texts: dict[RowCheck, pl.Series] = {}

    def add(self, batch: pl.DataFrame) -> Mapping[str, pl.Series]:
        """Returns which of the batch's rows fail, for each check that some row fails."""
        schema = tuple(zip(batch.columns, batch.dtypes, strict=True))
        failing = {}
        for check, mask in (*self._masks(batch, _program(self._plan, schema)), *self._nested_masks(batch)):
            if count := mask.sum():
                failing[check.id] = mask
                self._record(check, batch, mask, int(count))
        for check in self._partial:
            finding = self.findings[check.id]
            if check.covers and not finding.error:
                covered = compute_one(batch, Translator(dict(schema))(check.covers))
                finding.covered_rows = (finding.covered_rows or 0) + int(covered.sum())
        return failing

    def _masks(self, batch: pl.DataFrame, program: _Program) -> list[tuple[RowCheck, pl.Series]]:
        try:
            return list(zip(program.checks, compute(batch, program.exprs), strict=True))
        except FAILURES:
            pass
        masks = []  # One check cannot be worked out. The others still can.
        for check, expr in zip(program.checks, program.exprs, strict=True):
            try:
                masks.append((check, compute_one(batch, expr)))
            except FAILURES as error:
                self.findings.setdefault(check.id, Finding()).error = explain(error)
        return masks

    def _nested_masks(self, batch: pl.DataFrame) -> Iterator[tuple[RowCheck, pl.Series]]:
        if not self._nested:
            return
        from rowgate.engines.polars.inside import Inside

        self._inside = Inside(batch)
        for check in self._nested:
            try:
                yield check, self._inside.mask(check.fails.value)
            except FAILURES as error:
                self.findings.setdefault(check.id, Finding()).error = explain(error)

    def _record(self, check: RowCheck, batch: pl.DataFrame, mask: pl.Series, count: int) -> None:
        finding = self.findings.setdefault(check.id, Finding())
        shown = (*check.columns, *self._plan.key)
        wanted = first_true(mask, self._samples - len(finding.examples))
        for at in wanted:
            finding.examples.append(example := example_at(batch, at, shown, check.kind))
            if check.fails.op == "within":
                self._inside.point_out(check.fails.value, at, example)
            elif (mark := error_flag(check.id).value[0]) in batch and (complaint := batch[mark][at]):
                example.path, example.inner, example.note = json.loads(complaint)
        room = _TEXTS_TO_DIAGNOSE - finding.failed_rows
        if check.kind == "type" and check.secret is None and room > 0 and (text := text_of(check.columns[0])) in batch:
            # The cells of a broken row may belong to other columns, sensitive ones too.
            whole = reduce(operator.and_, (batch[fault].is_null() for fault in ROW_FAULTS if fault in batch), mask)
            texts = compact(batch[text].filter(whole).head(room).to_frame()).to_series()
            self.unparsed_texts[check] = self.unparsed_texts.get(check, texts.clear()).append(texts)
        finding.failed_rows += count
