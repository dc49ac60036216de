"""Reads a CSV or JSON Lines destination with the readers of `check`, to verify an append."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import polars as pl

from rowgate.batches import LINE, ROW_FAULTS
from rowgate.contract.model import Contract
from rowgate.errors import DestinationError
from rowgate.sources.files import Damaged, DataFile, Unpacked, get_encoding
from rowgate.sources.grids.base import cell_at
from rowgate.sources.grids.csv_grid import CsvGrid
from rowgate.sources.grids.json_lines import numbered_lines
from rowgate.sources.grids.json_shapes import decode_json
from rowgate.sources.grids.lines import decoded
from rowgate.sources.grids.records import Unreadable, line_record
from rowgate.threads import run_ahead


@dataclass(frozen=True, kw_only=True)
class OpenDataFile(DataFile):
    """A file that has no path. Each `open` starts at its first byte, so only one may be in use at a time."""

    handle: IO[bytes]

    @contextmanager
    def open(self) -> Iterator[Unpacked]:
        with os.fdopen(os.dup(self.handle.fileno()), "rb") as stream:
            stream.seek(0)
            yield Unpacked(stream, stream, self)


def build_malformed_error(name: str, cause: str) -> DestinationError:
    return DestinationError(f"Cannot append to {name}, which is malformed. {cause}")


@contextmanager
def translate_read_errors(name: str) -> Iterator[None]:
    """A run would report `Damaged` as a fault of its input."""
    try:
        yield
    except Damaged as error:
        raise build_malformed_error(name, str(error)) from None
    except UnicodeDecodeError as error:
        raise build_malformed_error(name, f"It is not {error.encoding} text.") from None


def read_appended_cells(grid: CsvGrid, existing_line_count: int) -> Iterator[pl.DataFrame]:
    """The cells of the rows after line `existing_line_count`. Raises DestinationError for any malformed row."""
    for chunk in run_ahead(grid.chunks()):
        if fault_columns := [name for name in ROW_FAULTS if name in chunk]:
            faults = chunk.select(LINE, pl.coalesce(fault_columns).alias("fault")).drop_nulls()
            if faults.height:
                line, fault = faults.row(0)
                raise build_malformed_error(grid.name, f"Line {line:,}: {fault}")
        yield chunk.filter(pl.col(LINE) > existing_line_count).select(map(cell_at, range(len(grid.labels))))


def hash_rows(cells: Sequence[pl.Series]) -> pl.Series:
    """Null and empty text hash alike, because both are an empty cell."""
    return pl.DataFrame([texts.fill_null("").alias(str(index)) for index, texts in enumerate(cells)]).hash_rows()


def require_json_objects(file: DataFile, contract: Contract) -> None:
    """Raise DestinationError unless each line of `file` is a JSON object in the contract's encoding."""
    encoding = get_encoding(file.format, contract.read)
    for lines, line_numbers, _ in numbered_lines(file, contract):
        for index in _find_undecodable_lines(lines):
            record = line_record(decoded(lines[index]), file.name, encoding)
            if not isinstance(record, dict):
                fault = record.fault if isinstance(record, Unreadable) else "The record is not an object."
                raise build_malformed_error(file.name, f"Line {line_numbers[index]:,}: {fault}")


def _find_undecodable_lines(lines: list[bytes]) -> Sequence[int]:
    """The indexes of the lines that Polars does not decode as objects. Python's decoder judges those."""
    try:
        texts = pl.Series(lines, dtype=pl.Binary).cast(pl.String)
    except pl.exceptions.PolarsError:
        return range(len(lines))
    records = decode_json(texts, pl.Struct({"rowgate:absent": pl.String}), refused_as_null=True)
    return (records.is_null() | ~texts.str.starts_with("{")).arg_true().to_list()
