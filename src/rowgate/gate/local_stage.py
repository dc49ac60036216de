"""Stages a file or a frame: its batches are kept as they are checked, and masks say which rows are rejected."""

import operator
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import reduce
from typing import Literal

import polars as pl

from rowgate.batches import (
    FILE,
    LEFTOVER,
    LINE,
    RAW,
    ROW,
    ROW_FAULTS,
    BatchSource,
    compact,
    describe_first_row,
    flag_of,
    get_rounded_flag,
    kind_of,
    text_of,
    value_of,
)
from rowgate.checks.plan import Plan
from rowgate.checks.shapes import INVALID
from rowgate.engines.findings import Example, Findings, Hint
from rowgate.engines.polars.engine import PolarsRun, under_check
from rowgate.engines.polars.late import Lookup
from rowgate.errors import SourceError
from rowgate.gate.columns import Outgoing
from rowgate.gate.conversion import merge_dtypes
from rowgate.run.measuring import Job
from rowgate.sources.precision import can_be_rounded, find_rounded
from rowgate.spool import Spool
from rowgate.wording import quote


class LocalStage(BatchSource):
    in_sql: Literal[False] = False

    def __init__(
        self,
        source: BatchSource,
        job: Job,
        columns: Sequence[Outgoing],
        spool: Spool,
        lookups: Mapping[str, Lookup],
        on_batch: Callable[[int], None],
    ) -> None:
        self.layout, self.columns = source.layout, columns
        self.in_memory, self.model = source.in_memory, source.model
        self.dtypes: dict[str, pl.DataType] = {}  # for each batch column, a type for all batches
        self.leading_columns = source.leading_columns
        self.rejected: pl.Series | None = None  # for each staged row, if any is
        self.reasons: dict[str, pl.Series] = {}  # the rows that each check rejected
        self._source, self._job, self._spool = source, job, spool
        self._lookups, self._on_batch = lookups, on_batch
        self._runs: list[PolarsRun] = []

    def measure(self, plan: Plan) -> Findings:
        run, findings = self._job.part(plan).in_polars(
            self, (lambda _: None) if self._runs else self._on_batch, self._lookups
        )
        self._runs.append(run)
        return findings

    def set_aside(self, ids: Sequence[str]) -> int:
        masks = {id: self._among_all(mask).rechunk() for id in ids if (mask := self._runs[-1].failing(id)) is not None}
        self.reasons |= masks
        added = reduce(operator.or_, masks.values())
        added = added.fill_null(False) if added.has_nulls() else added
        self.rejected = added if self.rejected is None else self.rejected | added
        return int(added.sum())

    def is_zoned(self, column: str) -> bool:
        return bool(getattr(self.dtypes.get(value_of(column)), "time_zone", None))

    def reject_all(self, ids: Sequence[str]) -> None:
        """For a table that cannot be judged row by row. Rows that were not checked are not valid."""
        self.rejected = pl.repeat(True, sum(batch.height for batch in self._spool.read({ROW})), eager=True)
        self.reasons = {
            id: self.rejected if (mask := self.failing(id)) is None or not mask.any() else mask for id in ids
        }

    def failing(self, id: str) -> pl.Series | None:
        """The staged rows that fail a row check, whether or not it rejects them."""
        return self.reasons[id] if id in self.reasons else self._runs[0].failing(id)

    def _among_all(self, mask: pl.Series) -> pl.Series:
        if self.rejected is None:
            return mask
        positions = (~self.rejected).arg_true().filter(mask)
        return pl.repeat(False, len(self.rejected), eager=True).scatter(positions, True)

    def batches(self, columns: Collection[str]) -> Iterator[pl.DataFrame]:
        if self._runs:
            yield from self.valid({*_OWN, *(name for column in columns for name in _forms(column))})
            return
        plan = self._job.plan
        for batch in self._source.batches({*columns, *plan.columns, *(column.name for column in self.columns)}):
            batch = under_check(batch, plan, self._job.now)
            batch = self._flag_rounded_values(batch)
            for name, dtype in batch.schema.items():
                self.dtypes[name] = merge_dtypes(self.dtypes.get(name, pl.Null()), dtype)
            self._spool.add(batch)
            yield batch
        self.complete = self._source.complete

    def _flag_rounded_values(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Each writer refuses a flagged value, unless it writes the cell's text."""
        names = set(batch.columns)
        flags = []
        for column in self.columns:
            flag = get_rounded_flag(column.name)
            # The reader sets the flag if it has no text. Then not even the quarantine could hold the input's value.
            if flag in names and batch[flag].any():
                raise SourceError(
                    f"The value of {quote(column.name)} in {describe_first_row(batch, batch[flag])} would be rounded to"
                    f" {batch[value_of(column.name)].dtype}. Give the column one type that holds all of its values."
                )
            if text_of(column.name) in names and can_be_rounded(column.declared):
                rounded = find_rounded(batch[text_of(column.name)], batch[value_of(column.name)], column.declared)
                if rounded.any():
                    flags.append(rounded.alias(flag))
        return batch.hstack(flags) if flags else batch

    def valid(self, names: Collection[str]) -> Iterator[pl.DataFrame]:
        """The rows that remain, with those of the named batch columns that they have."""
        for start, batch in self._numbered({ROW, *names}):
            mask = None if self.rejected is None else self.rejected.slice(start, batch.height)
            yield self._picked(batch.filter(~mask), batch) if mask is not None and mask.any() else batch

    @property
    def has_rejected_rows(self) -> bool:
        return self.rejected is not None

    def read_all_rows(self, names: Collection[str]) -> Iterator[pl.DataFrame]:
        """Yield the valid and the rejected rows, with the batch columns in `names`."""
        return self._spool.read(names)

    def set_aside_rows(self) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
        """The rejected rows, and their positions in the stage."""
        if self.rejected is None:
            return
        names = {*_OWN, *(name for column in self.columns for name in _forms(column.name))}
        plain = (c.name for c in self.columns if text_of(c.name) in self.dtypes and kind_of(c.name) not in self.dtypes)
        if self.layout.text:  # such cells are kept as their text alone
            names -= set(map(value_of, plain))
        for start, batch in self._numbered(names):
            positions = self.rejected.slice(start, batch.height).arg_true()
            if len(positions):
                yield self._picked(batch[positions], batch), positions.cast(pl.Int64) + start

    def _picked(self, rows: pl.DataFrame, batch: pl.DataFrame) -> pl.DataFrame:
        """A writer gathers the rows of many batches, if each has few."""
        return rows if self.in_memory or rows.height * 4 > batch.height else compact(rows)

    def _numbered(self, names: Collection[str]) -> Iterator[tuple[int, pl.DataFrame]]:
        start = 0
        for batch in self._spool.read(names):
            yield start, batch
            start += batch.height

    def annotate(self, example: Example) -> None:
        self._source.annotate(example)

    def diagnose(self, column: str, texts: pl.Series, total: int) -> Hint | None:
        return self._source.diagnose(column, texts, total)


_OWN = (RAW, INVALID, FILE, ROW, LINE, LEFTOVER, *ROW_FAULTS)


def _forms(column: str) -> list[str]:
    return [value_of(column), text_of(column), kind_of(column), flag_of("missing", column), flag_of("unparsed", column)]
