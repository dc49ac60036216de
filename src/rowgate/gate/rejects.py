"""A local stage's rejected rows, as they came and with their bookkeeping."""

import json
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import MAXYEAR, MINYEAR
from functools import cached_property, reduce
from itertools import batched, chain, compress
from typing import Any

import polars as pl

from rowgate import bookkeeping
from rowgate.batches import FILE, LEFTOVER, LINE, RAW, ROW, ROW_FAULTS, kind_of, value_of
from rowgate.contract.model import Contract
from rowgate.engines.polars.evaluate import compute_one
from rowgate.expressions import types
from rowgate.expressions.values import exact_number
from rowgate.gate.columns import Outgoing, plain_column
from rowgate.gate.local_stage import LocalStage
from rowgate.gate.values import declared_dtype, texts_of, values_of
from rowgate.sources.frames import stored_type
from rowgate.sources.grids.native_cells import native_columns
from rowgate.sources.parsers.syntax import only_where

_BITS, _FEW_ROWS = 62, 2_000
_MAX_DURATION_HOURS = 838  # of MySQL's TIME
_WITHHELD_CELLS = "Withheld: cells of this malformed row may hold a dropped column. Copy the row from the input."


@dataclass(frozen=True)
class Rejects:
    """Its batches have a value for each of its columns, and perhaps a kind."""

    stage: LocalStage
    run_id: str
    partition: str = ""
    contract: Contract | None = None  # if given, no value of a column that it drops is included
    forces_text: bool = False  # whether typed values become text

    @property
    def _as_text(self) -> bool:
        return self.forces_text or self.stage.layout.text or self.stage.layout.validated

    def as_text_if_unportable(self, *, supports_nan: bool) -> Rejects:
        """Return the rows as text if a table's own types could not store one of their values unchanged."""
        if self._as_text:
            return self
        for batch, _ in self.stage.set_aside_rows():
            if any(_has_unportable_value(values_of(batch, column), supports_nan) for column in self.stage.columns):
                return replace(self, forces_text=True)
        return self

    @cached_property
    def names(self) -> list[str]:
        """Records that a model has seen have their own keys, which need not be its fields."""
        if not self.stage.layout.validated:
            return [column.name for column in self.stage.columns if column.present]
        records = (record for batch, _ in self.stage.set_aside_rows() for record in self._read_records(batch))
        keys = {key: None for record in records if isinstance(record, dict) for key in record}
        names = keys or dict.fromkeys(column.name for column in self.stage.columns)
        return [name for name in names if name and not bookkeeping.is_bookkeeping(name)]

    def _read_records(self, batch: pl.DataFrame) -> list[Any]:
        records = raw_records(batch)
        self._remove_ignored_keys(records)
        return records

    def _remove_ignored_keys(self, records: list[Any]) -> bool:
        """Return whether `records` had data under a key that the contract's model ignores."""
        if self.contract is None or self.contract.model is None:
            return False
        from rowgate.models.describing import describe
        from rowgate.models.ignored_keys import remove_ignored_keys

        root = describe(self.contract.model)
        removed_names = {name for record in records for name in remove_ignored_keys(record, root)}
        return not all(map(bookkeeping.is_bookkeeping, removed_names))

    @cached_property
    def _has_dropped_columns(self) -> bool:
        stage, contract = self.stage, self.contract
        if contract is None:
            return False
        if not stage.layout.validated:
            return contract.extra_columns == "drop" and any(
                c.name not in contract.columns for c in stage.layout.columns
            )
        # The layout has only the model's fields, so the first and the rejected records stand for the input.
        batches = chain(
            [next(stage.read_all_rows({RAW})).head(_FEW_ROWS)], (batch for batch, _ in stage.set_aside_rows())
        )
        return any(self._remove_ignored_keys(raw_records(batch)) for batch in batches)

    @cached_property
    def schema(self) -> dict[str, pl.DataType]:
        stage, text = self.stage, self._as_text
        schema: dict[str, pl.DataType] = dict.fromkeys(self.names, pl.String())
        for column in (column for column in stage.columns if column.present and not text):
            staged = stage.dtypes.get(value_of(column.name), pl.Null())
            schema[column.name] = declared_dtype(column, None) if staged == pl.Null else staged
        schema |= {bookkeeping.ROW: pl.Int64(), bookkeeping.FAILED: pl.List(pl.String), bookkeeping.RUN_ID: pl.String()}
        optional = {
            bookkeeping.EXTRA_CELLS: text,
            bookkeeping.FILE: FILE in stage.dtypes,
            bookkeeping.PARTITION: self.partition,
        }
        return schema | {name: pl.String() for name, wanted in optional.items() if wanted}

    @property
    def columns(self) -> list[Outgoing]:
        own = {column.name: column for column in self.stage.columns}
        if self._as_text:
            own = {name: plain_column(name, types.STRING, c.declared.missing_values) for name, c in own.items()}
        return [own.get(name) or plain_column(name, stored_type(dtype)) for name, dtype in self.schema.items()]

    def batches(self) -> Iterator[pl.DataFrame]:
        schema, stage = self.schema, self.stage
        for batch, positions in stage.set_aside_rows():
            if stage.layout.validated:
                batch, series = self._of_records(batch)
            else:
                series = [batch[ROW], *self._of_cells(batch)]
            notes = {
                bookkeeping.ROW: pl.col(ROW),
                bookkeeping.FAILED: pl.lit(failed_ids(pl.DataFrame(stage.reasons)[positions].to_dict())),
                bookkeeping.RUN_ID: pl.lit(self.run_id),
                bookkeeping.EXTRA_CELLS: pl.col(LEFTOVER) if LEFTOVER in batch else pl.lit(None),
                bookkeeping.FILE: pl.col(FILE),
                bookkeeping.PARTITION: pl.lit(self.partition),
            }
            wanted = {value_of(name): note.cast(schema[name]) for name, note in notes.items() if name in schema}
            frame = pl.DataFrame(series + batch.with_columns(**wanted).select(list(wanted)).get_columns())
            yield self._withhold_shifted_cells(frame, batch) if self._as_text and self._has_dropped_columns else frame

    def _withhold_shifted_cells(self, frame: pl.DataFrame, batch: pl.DataFrame) -> pl.DataFrame:
        """In a malformed row, the value of a dropped column can be in another column's cell or in the surplus."""
        faults = {name: batch[name].is_not_null() for name in (LEFTOVER, *ROW_FAULTS) if name in batch}
        if not faults:
            return frame
        is_malformed = reduce(operator.or_, faults.values())
        withheld = {value_of(bookkeeping.EXTRA_CELLS): pl.when(is_malformed).then(pl.lit(_WITHHELD_CELLS))}
        for name in self.names:
            # Surplus cells shift values to the right, so columns before the first dropped one keep their own.
            is_shifted = faults.get("missing_cell") if name in self.stage.leading_columns else is_malformed
            if is_shifted is not None:
                withheld[value_of(name)] = pl.when(~is_shifted).then(frame[value_of(name)])
        return frame.with_columns(**withheld)

    def rows(self, most: int) -> Iterator[tuple[list[Any], list[str], dict[str, Any]]]:
        """The first ones: their cells, the checks that rejected them, and their bookkeeping, line and faults."""
        own = [name for name in self.schema if name not in self.names and name != bookkeeping.FAILED]
        for batch, (staged, _) in zip(self.batches(), self.stage.set_aside_rows(), strict=True):
            head = batch.head(most)
            cells = [_python_values(head[value_of(name)]) for name in self.names]
            notes = pl.DataFrame({name: head[value_of(name)] for name in own})
            notes = notes.hstack([staged[name].head(most) for name in (LINE, *ROW_FAULTS) if name in staged])
            for at, failed in enumerate(head[value_of(bookkeeping.FAILED)].to_list()):
                yield [column[at] for column in cells], failed, notes.row(at, named=True)
            if (most := most - head.height) <= 0:
                return

    def _of_cells(self, batch: pl.DataFrame) -> Iterator[pl.Series]:
        for column in (column for column in self.stage.columns if column.present):
            values, kinds = texts_of(batch, column) if self._as_text else (values_of(batch, column), None)
            yield values.alias(value_of(column.name))
            yield from [kinds.alias(kind_of(column.name))] if kinds is not None else []

    def _of_records(self, batch: pl.DataFrame) -> tuple[pl.DataFrame, list[pl.Series]]:
        """What is not an object has no cells, so it is all left over."""
        records, series = self._read_records(batch), [batch[ROW]]
        for name in self.names:
            cells = [record.get(name) if isinstance(record, dict) else None for record in records]
            texts, *kinds = native_columns([cells], sheet=False)
            present = pl.Series([cell is not None for cell in cells])
            series += [only_where(texts, present).alias(value_of(name)), *(kind.alias(kind_of(name)) for kind in kinds)]
        whole = only_where(batch[RAW], pl.Series([not isinstance(record, dict) for record in records]))
        return batch.with_columns(pl.coalesce(*[LEFTOVER] * (LEFTOVER in batch), whole).alias(LEFTOVER)), series


def _has_unportable_value(values: pl.Series, supports_nan: bool) -> bool:
    dtype = values.dtype
    if dtype.is_float():
        return not supports_nan and not values.is_finite().all()
    if dtype.is_integer():
        return values.cast(pl.Int64, strict=False).null_count() > values.null_count()
    if not dtype.is_temporal():
        return False
    if (dtype == pl.Time or getattr(dtype, "time_unit", None) == "ns") and (values.to_physical() % 1000 != 0).any():
        return True
    if dtype == pl.Duration:
        return (values.dt.total_hours().abs() >= _MAX_DURATION_HOURS).any()
    return dtype != pl.Time and not values.dt.year().is_between(MINYEAR, MAXYEAR).all()


def _python_values(values: pl.Series) -> list[Any]:
    """Polars spells dates that Python cannot hold, and short floats as they were written."""
    spelt = values.dtype in (pl.Date, pl.Datetime, pl.Float32)
    return (values.cast(pl.String) if spelt else values).to_list()


def raw_records(batch: pl.DataFrame) -> list[Any]:
    def decoded(text: str) -> Any:
        try:
            return json.loads(text, parse_float=exact_number)
        except ValueError, RecursionError:
            return text

    return list(map(decoded, batch[RAW]))


def failed_ids(masks: Mapping[str, pl.Series]) -> pl.Series:
    """For each row, the ids of the masks that are true for it. Lists are slow to build, and rows fail in few ways."""
    if not masks or len(next(iter(masks.values()))) < _FEW_ROWS:
        ways: dict[tuple[bool, ...], int] = {}
        rows = zip(*(mask.to_list() for mask in masks.values()), strict=True)
        numbers = pl.Series([ways.setdefault(row, len(ways)) for row in rows], dtype=pl.UInt32)
        return _picked_lists([list(compress(masks, way)) for way in ways], numbers)
    first, *others = (_by_bits(dict(some)) for some in batched(masks.items(), _BITS, strict=False))
    return pl.select(pl.concat_list(first, *others)).to_series() if others else first


def _by_bits(masks: Mapping[str, pl.Series]) -> pl.Series:
    flags = pl.DataFrame([mask.fill_null(False).alias(str(at)) for at, mask in enumerate(masks.values())])
    bits = compute_one(flags, reduce(operator.add, (pl.nth(at).cast(pl.Int64) * 2**at for at in range(flags.width))))
    ways = bits.unique().sort()
    return _picked_lists(
        [[id for at, id in enumerate(masks) if way >> at & 1] for way in ways], ways.search_sorted(bits)
    )


def _picked_lists(ways: list[list[str]], numbers: pl.Series) -> pl.Series:
    lists = pl.Series(ways, dtype=pl.List(pl.String))
    return lists.new_from_index(0, len(numbers)) if len(ways) == 1 else lists.gather(numbers)
