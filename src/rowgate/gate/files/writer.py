"""Writes the valid rows of a stage as one Parquet, CSV or JSON Lines file."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO, TextIO

import polars as pl

from rowgate.batches import kind_of, text_of
from rowgate.contract.model import Contract
from rowgate.contract.reading import Read
from rowgate.errors import DestinationError
from rowgate.gate.column_types import shared_type
from rowgate.gate.columns import Outgoing, require_same_names
from rowgate.gate.files import formats, read_back
from rowgate.gate.files.place import Place
from rowgate.gate.local_stage import LocalStage
from rowgate.gate.typed import TypedRows
from rowgate.gate.values import require_held, typed_forms
from rowgate.header import match_header
from rowgate.sources.grids.csv_grid import CsvGrid
from rowgate.sources.opening import scan_parquet
from rowgate.threads import batches_of, run_ahead

_PIECE = 2**22  # characters
_BLOCK_ROWS = 100_000


class FileWriter:
    """`contract` reads the written file back."""

    def __init__(self, location: Place, source_contract: Contract) -> None:
        self._location, self._source_contract = location, source_contract
        self.name, self.format = location.name, location.format
        read = source_contract.read
        # A contract's other settings describe its source's layout, which is not copied.
        marks = {"delimiter": None if self.format == "tsv" else read.delimiter, "quote_char": read.quote_char}
        usable: dict[str, Any] = {name: mark for name, mark in marks.items() if mark and len(mark.encode()) == 1}
        self.read = Read(encoding=read.encoding, strict=read.strict, **usable)
        self.contract = source_contract.model_copy(update={"read": self.read, "model": None})
        self._dialect = formats.CsvDialect(
            self.read.delimiter or ("\t" if self.format == "tsv" else ","),
            self.read.quote_char,
            comment=read.comment_char,
        )

    def write_rows(self, file: BinaryIO, stage: LocalStage, columns: Sequence[Outgoing], *, extend: bool) -> None:
        """Write the valid rows of `stage` to `file`, after the rows of the existing file if `extend` is true."""
        if self.format == "parquet":
            self._write_parquet(file, stage, columns, extend)
        elif self.format == "jsonl":
            self._write_json_lines(file, stage, columns, extend)
        elif extend:
            self._append_csv(file, stage, columns)
        else:
            self._write_csv(file, stage, columns)

    def _write_parquet(self, file: BinaryIO, stage: LocalStage, columns: Sequence[Outgoing], extend: bool) -> None:
        rows = TypedRows.valid(stage, columns, self.name)
        earlier: Iterator[pl.DataFrame] = iter(())
        if extend:
            old = scan_parquet(self._location.file())
            schema, by_name = old.collect_schema(), {column.name: column for column in columns}
            require_same_names(list(schema), columns, self.name)
            vacant = old.select(pl.all().is_null().all()).collect().row(0, named=True)
            merged = {
                name: rows.schema[name]
                if vacant[name]
                else shared_type(by_name[name], dtype, rows.schema[name], self.name)
                for name, dtype in schema.items()
            }
            rows = replace(rows, columns=[by_name[name] for name in schema], schema=merged)
            kept = (
                (pl.lit(None) if vacant[name] else pl.nth(at)).cast(merged[name]).alias(name)
                for at, name in enumerate(schema)
            )
            earlier = batches_of(old.with_columns(kept))
        formats.write_parquet(file, rows.schema, chain(earlier, rows.frames()))

    def _write_json_lines(self, file: BinaryIO, stage: LocalStage, columns: Sequence[Outgoing], extend: bool) -> None:
        if extend:
            existing = self._location.file()
            with read_back.translate_read_errors(self.name):
                read_back.require_json_objects(existing, self.contract)
            with existing.path.open("rb") as stream:
                shutil.copyfileobj(stream, file)
                stream.seek(-1, os.SEEK_END)
                if stream.read() not in (b"\n", b"\r"):
                    file.write(b"\n")
        with formats.open_text_writer(file, self.format, self.read.encoding, self.name) as text:
            blocks = _read_blocks(stage, columns)
            text.writelines(run_ahead(partial(self._format_json, block, columns) for block in blocks))

    def _write_csv(self, file: BinaryIO, stage: LocalStage, columns: Sequence[Outgoing]) -> None:
        def format_block(block: pl.DataFrame) -> str:
            return self._dialect.lines(self._build_csv_cells(block, columns))

        with formats.open_text_writer(file, self.format, self.read.encoding, self.name) as text:
            text.write(self._dialect.header([column.name for column in columns]))
            text.writelines(run_ahead(partial(format_block, block) for block in _read_blocks(stage, columns)))

    def _append_csv(self, file: BinaryIO, stage: LocalStage, columns: Sequence[Outgoing]) -> None:
        """The result is built in a readable file, and copied to `file` once it reads back as old and new rows."""
        existing = self._location.file()
        with read_back.translate_read_errors(self.name), TemporaryFile(dir=self._location.spill_folder) as result:
            existing_grid = CsvGrid(existing, self.contract)
            columns = self._order_like_header(columns, existing_grid)
            with formats.open_text_writer(result, self.format, self.read.encoding, self.name) as text:
                existing_line_count, line_ending = _copy_lines(existing.path, self.read.encoding, text)
                dialect = replace(
                    self._dialect,
                    delimiter=existing_grid.head.delimiter,
                    ending=line_ending,
                    space_after_delimiter=existing_grid.head.skip_initial_space,
                )
                row_hashes = self._write_hashed_rows(text, stage, columns, dialect)
            result.flush()
            result_file = read_back.OpenDataFile(existing.name, existing.path, existing.format, handle=result)
            grid = CsvGrid(result_file, self.contract)
            if not grid.head.has_same_layout(existing_grid.head):
                raise DestinationError(
                    f"Cannot append to {self.name}: with the new rows, its header or its separator would be read"
                    " differently. Publish it again with mode replace."
                )
            self._verify_appended_rows(
                read_back.read_appended_cells(grid, existing_line_count), row_hashes, stage, columns
            )
            result.seek(0)
            shutil.copyfileobj(result, file)

    def _write_hashed_rows(
        self, text: TextIO, stage: LocalStage, columns: Sequence[Outgoing], dialect: formats.CsvDialect
    ) -> pl.Series:
        """Write the valid rows as CSV, and return the hash of each row's cells."""

        def format_block(block: pl.DataFrame) -> tuple[str, pl.Series]:
            cells = self._build_csv_cells(block, columns)
            return dialect.lines(cells), read_back.hash_rows(cells)

        row_hashes = pl.Series(dtype=pl.UInt64)
        for lines, block_hashes in run_ahead(partial(format_block, block) for block in _read_blocks(stage, columns)):
            text.write(lines)
            row_hashes.append(block_hashes)
        return row_hashes

    def _verify_appended_rows(
        self, chunks: Iterator[pl.DataFrame], row_hashes: pl.Series, stage: LocalStage, columns: Sequence[Outgoing]
    ) -> None:
        row_count = 0
        for cells in chunks:
            expected = row_hashes.slice(row_count, cells.height)
            differs = read_back.hash_rows(cells.get_columns()).head(len(expected)) != expected
            if differs.any():
                index = differs.arg_true()[0]
                self._require_same_cells(stage, columns, row_count + index, cells.row(index))
            row_count += cells.height
        if row_count != len(row_hashes):
            cause = f"{len(row_hashes):,} new rows would read back as {row_count:,}."
            raise read_back.build_malformed_error(self.name, cause)

    def _require_same_cells(
        self, stage: LocalStage, columns: Sequence[Outgoing], row_index: int, actual_cells: Sequence[str | None]
    ) -> None:
        """Raise DestinationError for the first cell of the valid row `row_index` that differs from `actual_cells`."""
        for block in _read_blocks(stage, columns):
            if row_index < block.height:
                break
            row_index -= block.height
        row = block.slice(row_index, 1)
        for column, actual in zip(columns, actual_cells, strict=True):
            differs = formats.csv_cells(row, column).fill_null("") != (actual or "")
            require_held(row, column, differs, self.name, "In that file's dialect it would read back as another value.")

    def _require_legible(self, block: pl.DataFrame, columns: Sequence[Outgoing]) -> None:
        key = self.contract.primary_key
        for column in columns:
            demanded = column.declared.required
            required = bool((key and column.name in key.columns) or (demanded and demanded.value))
            required &= not self._source_contract.model  # to a model, empty text is text
            formats.require_all_digits(block, column, self.format, self.name)
            formats.require_legible(block, column, required=required, json=self.format == "jsonl", holder=self.name)

    def _format_json(self, block: pl.DataFrame, columns: Sequence[Outgoing]) -> str:
        self._require_legible(block, columns)
        return formats.json_lines(block, columns)

    def _build_csv_cells(self, block: pl.DataFrame, columns: Sequence[Outgoing]) -> list[pl.Series]:
        self._require_legible(block, columns)
        cells = [formats.csv_cells(block, column) for column in columns]
        if not self.read.encoding.startswith("utf"):
            for column, texts in zip(columns, cells, strict=True):
                formats.require_encodable(block, column, texts, self.read.encoding, self.name)
        if len(cells) > 1:
            cause = "Every cell of the row is empty, so it would read as a blank line."
            require_held(block, columns[0], _find_blank_rows(cells), self.name, cause)
        return cells

    def _order_like_header(self, columns: Sequence[Outgoing], grid: CsvGrid) -> list[Outgoing]:
        positions = match_header(grid.labels, self.contract, text=True).positions
        names = {at: name for name, at in positions.items()}
        labels = [names.get(at, label or "") for at, label in enumerate(grid.labels)]
        require_same_names(labels, columns, self.name)
        by_name = {column.name: column for column in columns}
        return [by_name[label] for label in labels]


def _read_blocks(stage: LocalStage, columns: Sequence[Outgoing]) -> Iterator[pl.DataFrame]:
    names = {form(column.name) for column in columns for form in (text_of, kind_of)}
    for batch in stage.valid(names | typed_forms(columns)):
        yield from batch.iter_slices(_BLOCK_ROWS)


def _find_blank_rows(cells: Sequence[pl.Series]) -> pl.Series:
    """The reader skips a row whose cells are all empty or whitespace."""
    is_blank = pl.repeat(True, len(cells[0]), eager=True)
    for texts in cells:
        is_blank &= texts.fill_null("").str.strip_chars() == ""
        if not is_blank.any():
            break
    return is_blank


def _copy_lines(path: Path, encoding: str, target: TextIO) -> tuple[int, str]:
    """Copy the text at `path` to `target`, and terminate its last line. Returns the line count and the line ending."""
    line_count, is_terminated = 0, True
    with path.open(encoding=encoding, newline="") as source:
        while piece := source.read(_PIECE) + source.readline():  # whole lines, so that no CRLF is split
            target.write(piece)
            line_count += piece.count("\n") + piece.count("\r") - piece.count("\r\n")
            is_terminated = piece.endswith(("\n", "\r"))
        line_ending = source.newlines if isinstance(source.newlines, str) else "\n"
    if not is_terminated:
        target.write(line_ending)
        line_count += 1
    return line_count, line_ending
