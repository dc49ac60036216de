"""Typed sources that are read in batches: Parquet files and lazy frames."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from rowgate.batches import FILE, ROW, BatchSource, flag_of, get_rounded_flag, text_of, value_of
from rowgate.contract.model import Contract
from rowgate.errors import SourceError
from rowgate.expressions import types
from rowgate.layout import Layout, Stored
from rowgate.sources.file_versions import verify_unchanged
from rowgate.sources.frames import build_has_values, reading, stored_type, type_label, typed_layout
from rowgate.sources.parquet_runs import run_batches
from rowgate.sources.precision import find_rounded_numbers
from rowgate.threads import batches_of

if TYPE_CHECKING:
    from rowgate.sources.hive import FolderCell

_BATCH_CELLS = 4_000_000


class Part(NamedTuple):
    name: str
    frame: pl.LazyFrame
    folders: Mapping[str, FolderCell] = {}  # cells that all its rows have, unless the frame has the column itself
    path: Path | None = None  # if it is all of this Parquet file


class LazySource(BatchSource):
    """One or more lazy frames. If `named`, each row says which it is from."""

    def __init__(self, parts: Sequence[Part], contract: Contract, named: bool = False) -> None:
        self._contract, self._named = contract, named
        self._parts: list[tuple[Part, dict[str, int]]] = []
        self.schemas: list[dict[str, pl.DataType]] = []
        layouts: list[Layout] = []
        for part in parts:
            with reading(part.name, contract):
                schema = dict(part.frame.collect_schema())
            folders = {column: cell for column, cell in part.folders.items() if column not in schema}
            schema |= {column: cell.value.dtype for column, cell in folders.items()}
            is_alike = (
                bool(layouts) and not layouts[-1].faults and list(schema.items()) == list(self.schemas[-1].items())
            )
            if not is_alike:
                labels, dtypes = tuple(schema), tuple(schema.values())
                layout, positions = typed_layout(contract, labels, dtypes, part.name if named else None)
                layouts.append(layout)
            self.schemas.append(self.schemas[-1] if is_alike else schema)
            self._parts.append((part._replace(folders=folders), positions))
        layout, self._widened = _merged(layouts, contract)
        self._loose = {name for part, _ in self._parts for name, cell in part.folders.items() if cell.unparsed}
        columns = (replace(column, loose=column.name in self._loose) for column in layout.columns)
        self.layout = replace(layout, columns=tuple(columns)) if self._loose else layout

    @property
    def has_unnamed_values(self) -> bool:
        for (part, positions), schema in zip(self._parts, self.schemas, strict=True):
            if "" in schema and "" not in positions:
                with reading(part.name, self._contract):
                    if part.frame.select(build_has_values(pl.col(""), schema[""])).collect().item():
                        return True
        return False

    def batches(self, columns: Collection[str]) -> Iterator[pl.DataFrame]:
        with verify_unchanged(self.files):
            yield from self._read_batches(columns)

    def _read_batches(self, columns: Collection[str]) -> Iterator[pl.DataFrame]:
        known = [column.name for column in self.layout.columns if column.name in columns]
        size, done = max(_BATCH_CELLS // (len(known) + 1), 10_000), 0
        for _, run in groupby(range(len(self._parts)), self._run_of):
            numbers = list(run)
            positions = {name: at for name in known if (at := self._parts[numbers[0]][1].get(name)) is not None}
            parts = [self._parts[number][0] for number in numbers]
            if len(parts) > 1:
                yield from self._of_run(parts, len(self.schemas[done]), positions, size, done)
            else:
                yield from self._of_one(parts[0], positions, size, bool(self.schemas[done]))
            self.progress = (done := done + len(parts)) / len(self._parts)

    def _run_of(self, number: int) -> object:
        """Equal for neighbours that one scan can read."""
        part, _ = self._parts[number]
        return (id(self.schemas[number]), len(part.folders)) if part.path and not self._loose else number

    def _of_one(self, part: Part, positions: Mapping[str, int], size: int, has_columns: bool) -> Iterator[pl.DataFrame]:
        values = {name: pl.nth(at + 1) for name, at in positions.items()}
        wanted = [value.alias(value_of(name)) for name, value in values.items()]
        if not wanted and has_columns:  # a source in Python, such as Delta, has no rows without a column
            wanted.append(pl.nth(1).is_null().alias("unused"))
        for name in self._loose.intersection(values):
            wanted += _flags(name, values[name], part.folders.get(name))
        if self._named:
            wanted.append(pl.lit(part.name).alias(FILE))
        cells = [pl.lit(cell.value).first().alias(column) for column, cell in part.folders.items()]
        frame = part.frame.with_columns(cells) if cells else part.frame
        numbered = frame.with_row_index("rowgate:row").select(pl.first().alias(ROW), *wanted)
        with reading(part.name, self._contract):
            yield from map(self._widen_columns, batches_of(numbered, size))

    def _widen_columns(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Cast the columns whose type differs between files, and flag the numbers that Float64 rounds."""
        for name, dtype in self._widened.items():
            if value_of(name) not in batch:
                continue
            original = batch[value_of(name)]
            widened = original.cast(dtype)
            batch = batch.with_columns(widened)
            if dtype == pl.Float64 and (rounded := find_rounded_numbers(original, widened)).any():
                batch = batch.with_columns(rounded.alias(get_rounded_flag(name)))
        return batch

    def _of_run(
        self, parts: Sequence[Part], width: int, positions: Mapping[str, int], size: int, done: int
    ) -> Iterator[pl.DataFrame]:
        folders, names = list(parts[0].folders), pl.Series(FILE, [part.name for part in parts])
        stored = {name: at for name, at in positions.items() if at < width - len(folders)}
        constants = {
            name: pl.concat(part.folders[folders[at - width]].value for part in parts).rechunk()
            for name, at in positions.items()
            if name not in stored
        }
        last_file, last_row = 0, -1
        try:
            with reading(parts[0].name, self._contract):
                for columns, files, rows in run_batches([p.path for p in parts if p.path], list(stored.values()), size):
                    values = dict(zip(stored, columns, strict=True))
                    values |= {name: cells.gather(files) for name, cells in constants.items()}
                    last_file, last_row = files[-1], rows[-1]
                    self.progress = (done + last_file) / len(self._parts)
                    series = (column.alias(value_of(name)) for name, column in values.items())
                    batch = pl.DataFrame([rows.cast(pl.get_index_type()).alias(ROW), *series, names.gather(files)])
                    yield self._widen_columns(batch)
        except SourceError:  # alone, a file can be read after all, or is named as the damaged one
            for part in parts[last_file:]:
                yield from (batch.filter(pl.col(ROW) > last_row) for batch in self._of_one(part, positions, size, True))
                last_row = -1


def _flags(name: str, value: pl.Expr, cell: FolderCell | None) -> list[pl.Expr]:
    """A folder's name is text, so it can fail to parse."""
    if cell and cell.unparsed:
        return [pl.lit(True).alias(flag_of("unparsed", name)), pl.lit(cell.text).alias(text_of(name))]
    return [value.is_null().alias(flag_of("missing", name))]


def _merged(layouts: list[Layout], contract: Contract) -> tuple[Layout, dict[str, pl.DataType]]:
    """One layout for files that may differ, and the types that some of their numbers must be widened to."""
    if len(layouts) == 1:
        return layouts[0], {}
    versions: dict[str, dict[Stored, None]] = {}
    for layout in layouts:
        for column in layout.columns:
            versions.setdefault(column.name, {})[column] = None
    faults = tuple(fault for layout in layouts for fault in layout.faults)
    absent = {fault.column for fault in faults if fault.kind == "missing_column"}
    columns: list[Stored] = []
    widened: dict[str, pl.DataType] = {}
    for name, stored in versions.items():
        declared = contract.columns[name].type if name in contract.columns else types.ANY
        typed = [(column, column.type) for column in stored if column.type and column.type.kind != "null"]
        misfit = next((column for column, type in typed if column.wanted or not type.fits(declared)), None)
        distinct = {type for _, type in typed}
        kinds = {type.kind for type in distinct}
        if name in absent:
            continue
        if misfit or len(distinct) <= 1 or kinds == {"integer"}:
            columns.append(misfit or (typed[0][0] if typed else next(iter(stored))))
        elif kinds <= types.NUMERIC:
            scale = max(type.scale for type in distinct)
            widened[name] = pl.Float64() if "float" in kinds else pl.Decimal(types.MAX_DIGITS, scale)
            columns.append(Stored(name, stored_type(widened[name]), type_label(widened[name])))
        else:
            widened[name] = pl.String()
            columns.append(Stored(name, types.STRING, "String"))
    return Layout(tuple(columns), faults), widened
