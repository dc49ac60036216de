"""Reads a quarantine that is sent again, whatever the contract says of the layout of its source."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from rowgate import bookkeeping
from rowgate.batches import ROW
from rowgate.contract.model import Column, Contract
from rowgate.contract.reading import Read
from rowgate.sources.cell_text import spelt_text
from rowgate.sources.files import FORMATS, DataFile, get_encoding
from rowgate.sources.grids.base import Chunk, Grid, cell_at, kind_at, mark_extra_cells
from rowgate.threads import batches_of

_LONGEST_HEADER = 2**20
_CHUNK_ROWS = 100_000
# What a spreadsheet would run, also behind the apostrophes that stop it. A signed number is no formula.
_FORMULA = r"\A'*\s*(?:[=@]|[+-].*[^0-9.,eE+\s-])"
UNMENDED = f"The row was broken when it was quarantined. Mend it, and empty its {bookkeeping.EXTRA_CELLS} cell."


def defused(cells: pl.Series) -> pl.Series:
    return cells.str.replace(f"(?s){_FORMULA}", "'${0}")


def restored(cells: pl.Series) -> pl.Series:
    return cells.str.replace(rf"(?s)\A'({_FORMULA[2:]})", "${1}")


def as_written(files: Sequence[DataFile], contract: Contract) -> tuple[Sequence[DataFile], Contract]:
    """A quarantine has a plain header and no footer, and is in the format that its name says."""
    plain = Read(strict=contract.read.strict, encoding=contract.read.encoding)
    if contract.read == plain:
        return files, contract
    named = [replace(file, format=FORMATS.get(file.path.suffix.lower(), file.format)) for file in files]
    if not all(looks_quarantined(file, plain.encoding) for file in named):
        return files, contract
    return named, contract.model_copy(update={"read": plain})


def looks_quarantined(file: DataFile, encoding: str) -> bool:
    if file.format not in ("csv", "tsv", "jsonl"):  # too dear to open twice
        return "quarantine" in file.name.lower()
    encoding = get_encoding(file.format, Read(encoding=encoding))
    with file.open() as stream:
        line = io.BufferedReader(stream).readline(_LONGEST_HEADER).decode(encoding, "ignore")
    return all(name in line for name in bookkeeping.ALWAYS)


def flag_unmended(frame: pl.DataFrame, position: int) -> pl.DataFrame:
    """A ragged row has been cut to size, so only its surplus tells that it is still broken."""
    surplus = pl.col(cell_at(position))
    broken = pl.when(surplus.str.strip_chars() != "")
    return mark_extra_cells(frame, broken.then(pl.lit(UNMENDED)), broken.then(surplus))


class FrameGrid(Grid):
    """Text that has been kept in a typed frame. Columns that were mended into other types become text again."""

    row_faults = ("extra_cell",)
    skips_blank_rows = False

    def __init__(self, name: str, frame: pl.LazyFrame, contract: Contract) -> None:
        super().__init__(name)
        self._frame = frame
        self.labels = list(names := frame.collect_schema().names())
        self._columns = [contract.spelt(name) if name in contract.columns else Column() for name in names]

    def chunks(self) -> Iterator[Chunk]:
        for frame in batches_of(self._frame, _CHUNK_ROWS):
            series = [pl.int_range(self.last_row, self.last_row + frame.height, eager=True).alias(ROW)]
            for at, (values, column) in enumerate(zip(frame, self._columns, strict=True)):
                series.append(spelt_text(values, column).fill_null("").alias(cell_at(at)))
                series.append(pl.select(pl.when(values.is_null()).then(pl.lit("null")).alias(kind_at(at))).to_series())
            self.last_row += frame.height
            yield pl.DataFrame(series).clone
