"""A file as the place where rejected rows go."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, BinaryIO

import polars as pl

from rowgate import bookkeeping
from rowgate.batches import ROW_FAULTS, value_of
from rowgate.contract.model import Contract
from rowgate.contract.reading import Read
from rowgate.errors import DestinationError
from rowgate.gate.columns import Outgoing, incoming
from rowgate.gate.destinations import Delivery, Destination, Retention
from rowgate.gate.files import formats
from rowgate.gate.files.place import AtPlace, Place
from rowgate.gate.files.quarantine_rows import DuplicateFilter, conformed, not_a_quarantine, quarantine_schema
from rowgate.gate.rejects import Rejects
from rowgate.gate.typed import TypedRows
from rowgate.sources import quarantines
from rowgate.sources.opening import open_files, scan_parquet
from rowgate.threads import batches_of

if TYPE_CHECKING:
    from rowgate.gate.destinations import AnyStage

_Part = tuple[Sequence[Outgoing], Iterator[pl.DataFrame]]


class FileQuarantine(AtPlace):
    def __init__(self, place: Place, delivery: Delivery) -> None:
        super().__init__(place)
        self._delivery, self.format = delivery, place.format
        self._read = Read(encoding=delivery.contract.read.encoding)

    def require_quarantine(self) -> None:
        with self.place.writing():
            if self.place.size() and not self._is_quarantine():
                raise not_a_quarantine(self.name)

    def _is_quarantine(self) -> bool:
        if self.format == "parquet":
            return bookkeeping.is_quarantine(scan_parquet(self.place.file()).collect_schema())
        return quarantines.looks_quarantined(self.place.file(), self._read.encoding)

    def has_outdated_rows(self, retention: Retention) -> bool:
        self.lock()
        with self.place.writing():
            if retention is Retention.ALL or not self.place.size():
                return False
            if retention is Retention.NONE:
                return True
            return self._has_run_id()

    def _has_run_id(self) -> bool:
        contract = Contract(columns={bookkeeping.RUN_ID: "string"}, missing_values=[], read=self._read)
        if self.format == "parquet":
            run_ids = scan_parquet(self.place.file()).select(bookkeeping.RUN_ID).unique().collect().to_series()
            return self._delivery.run_id in run_ids
        batches = open_files([self.place.file()], contract).batches([bookkeeping.RUN_ID])
        return any(self._delivery.run_id in batch[value_of(bookkeeping.RUN_ID)] for batch in batches)

    def prepare(self, stage: AnyStage, destination: Destination, retention: Retention) -> None:
        assert not stage.in_sql
        self.lock()
        self._retention, self._duplicates = retention, DuplicateFilter(self._delivery.run_id)
        with self.place.writing():
            if retention.keeps_all_rows and not stage.has_rejected_rows and self.place.size() is not None:
                return
            extend = retention is not Retention.NONE and bool(self.place.size())
            with self.place.staging(getattr(destination, "place", destination)) as file:
                write = self._write_parquet if self.format == "parquet" else self._write_text
                write(file, Rejects(stage, self._delivery.run_id, contract=self._delivery.contract), extend)

    def commit(self) -> None:
        with self.place.writing():
            self.place.commit()
            self.place.reload()

    def _staying(self, run_ids: str) -> pl.Expr:
        if self._retention is Retention.OTHER_RUNS:
            return pl.col(run_ids).ne_missing(self._delivery.run_id)
        return pl.lit(True)

    def _write_parquet(self, file: BinaryIO, rejects: Rejects, extend: bool) -> None:
        rows = TypedRows.rejected(rejects, self.name)
        if not extend:
            formats.write_parquet(file, rows.schema, rows.frames())
            return
        old = scan_parquet(self.place.file()).filter(self._staying(bookkeeping.RUN_ID))
        schema = quarantine_schema(old.collect_schema(), rows.schema)
        conform = partial(conformed, schema=schema, contract=self._delivery.contract)
        old_frames, new_frames = map(conform, batches_of(old)), map(conform, rows.frames())
        if self._retention is Retention.ALL_DISTINCT:
            old_frames = map(self._duplicates.add_existing_rows, old_frames)
            new_frames = map(self._duplicates.select_new_rows, new_frames)
        formats.write_parquet(file, schema, chain(old_frames, new_frames))

    def _write_text(self, file: BinaryIO, rejects: Rejects, extend: bool) -> None:
        parts: list[_Part] = [(rejects.columns, rejects.batches())]
        if extend:
            parts.insert(0, self._earlier())
        if extend and self._retention is Retention.ALL_DISTINCT:
            parts = self._skip_duplicates(*parts)
        names = list(dict.fromkeys(column.name for columns, _ in parts for column in columns))
        names.sort(key=lambda name: name in bookkeeping.NAMES)
        dialect = formats.CsvDialect("\t" if self.format == "tsv" else ",")
        with formats.open_text_writer(file, self.format, self._read.encoding, self.name) as text:
            if self.format != "jsonl":
                text.write(dialect.header(quarantines.defused(pl.Series(names)).to_list()))
            for columns, batches in parts:
                for batch in batches:
                    if self.format == "jsonl":
                        text.write(formats.json_lines(batch, columns))
                        continue
                    cells = {
                        c.name: quarantines.defused(formats.csv_cells(batch, c)).replace("", None) for c in columns
                    }
                    nothing = pl.Series(dtype=pl.String).clear(batch.height)
                    text.write(dialect.lines([cells.get(name, nothing) for name in names]))

    def _skip_duplicates(self, old: _Part, new: _Part) -> list[_Part]:
        """Return both parts, without the new rows that are among the old rows. The old rows must be read first."""
        (old_columns, old_batches), (new_columns, new_batches) = old, new

        def read_old_batches() -> Iterator[pl.DataFrame]:
            for batch in old_batches:
                self._duplicates.add_existing_rows(_select_texts(batch, old_columns))
                yield batch

        distinct = (
            batch.filter(self._duplicates.find_new_rows(_select_texts(batch, new_columns))) for batch in new_batches
        )
        return [(old_columns, read_old_batches()), (new_columns, distinct)]

    def _earlier(self) -> _Part:
        """The rows that are there, each cell as it is."""
        files = [self.place.file()]
        found = open_files(
            files, Contract(columns=dict.fromkeys(bookkeeping.ALWAYS, "any"), read=self._read)
        ).layout.columns
        contract = Contract(columns={column.name: "any" for column in found}, missing_values=[], read=self._read)
        source = open_files(files, contract)

        def batches() -> Iterator[pl.DataFrame]:
            for batch in source.batches(contract.columns):
                if any(batch[fault].is_not_null().any() for fault in ROW_FAULTS if fault in batch):
                    raise DestinationError(
                        f"{self.name} has a broken row, so rows cannot be added to it. Mend or move it."
                    )
                yield batch.filter(self._staying(value_of(bookkeeping.RUN_ID)))

        return incoming(contract, source.layout), batches()


def _select_texts(batch: pl.DataFrame, columns: Sequence[Outgoing]) -> pl.DataFrame:
    return pl.DataFrame(formats.csv_cells(batch, column).replace("", None).alias(column.name) for column in columns)
