"""Small CSV files with one header, read together. Each file that is read alone costs milliseconds."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rowgate.batches import FILE, LINE, ROW
from rowgate.errors import SourceError
from rowgate.sources.files import DataFile
from rowgate.sources.grids.base import Chunk, Grid
from rowgate.sources.grids.csv_grid import BLOCK_BYTES, CsvGrid, regular_cells
from rowgate.sources.grids.csv_scan import Records, scan

_SMALL_BYTES = 2**20
_NUMBER = "file number"


def grids_of(files: Sequence[DataFile], alone: Callable[[DataFile], Grid]) -> Iterator[Grid]:
    """A file joins a run if it has the header of the one before, and every record in it is regular."""
    at = 0
    while at < len(files):
        yield (leader := alone(first := files[at]))
        at += 1
        if not isinstance(leader, CsvGrid) or at == len(files) or (header := leader.plain_header()) is None:
            continue
        while bodies := list(_bodies(files, at, first, header)):
            sound = _Joined(bodies, leader).sound_files()
            start = 0
            for end in (*np.flatnonzero(~sound).tolist(), len(bodies)):
                yield from [CsvRun(leader, files[at + start : at + end], header)] if start < end else []
                yield from [alone(files[at + end])] if end < len(bodies) else []
                start = end + 1
            at += len(bodies)


def _bodies(files: Sequence[DataFile], start: int, first: DataFile, header: bytes) -> Iterator[bytes]:
    """Up to a block of them."""
    size = 0
    for file in map(files.__getitem__, range(start, len(files))):
        alike = (file.format, file.folders.keys()) == (first.format, first.folders.keys())
        if size > BLOCK_BYTES or not alike or (body := _body(file, header)) is None:
            return
        size += len(body)
        yield body


def _body(file: DataFile, header: bytes) -> bytes | None:
    """What follows the header, with a line end at its end."""
    try:
        if file.compression or file.path.stat().st_size > _SMALL_BYTES:
            return None
        content = file.path.read_bytes()
    except OSError:
        return None
    if len(content) <= len(header) or not content.startswith(header):
        return None
    return content[len(header) :] + b"\n" * (not content.endswith(b"\n"))


class _Joined:
    def __init__(self, bodies: Sequence[bytes], leader: CsvGrid) -> None:
        self.records: Records = scan(b"".join(bodies), leader.syntax)
        self._ends = np.cumsum([len(body) for body in bodies])
        self.files = self._ends.searchsorted(self.records.starts, side="right")  # the one that each record starts in

    def sound_files(self) -> Any:
        sound = self.records.ends[self.records.ends.searchsorted(self._ends)] == self._ends
        sound[1:] &= sound[:-1].copy()  # a record that runs on spoils the next file too
        sound[self.files[~self.records.regular & ~self.records.empty]] = False
        return sound


class CsvRun(Grid):
    def __init__(self, leader: CsvGrid, files: Sequence[DataFile], header: bytes) -> None:
        super().__init__(files[0].name)
        self._leader, self._files, self._header = leader, files, header
        self.labels, self.read, self.notes = leader.labels, leader.read, leader.notes
        self.row_faults, self.names = leader.row_faults, [file.name for file in files]
        self.constants = dict.fromkeys(files[0].folders)

    def chunks(self) -> Iterator[Chunk]:
        bodies = [body for file in self._files if (body := _body(file, self._header))]
        self.progress = 1.0
        yield partial(self._frame, bodies)

    def _frame(self, bodies: list[bytes]) -> pl.DataFrame:
        if len(bodies) < len(self._files) or not (joined := _Joined(bodies, self._leader)).sound_files().all():
            raise SourceError(f"{self.name}, or a file after it, changed while it was being read.")
        records, regular = joined.records, joined.records.regular
        firsts = joined.files.searchsorted(joined.files)[regular]
        rows, lines = np.flatnonzero(regular) - firsts + 2, records.lines[:-1][regular] - records.lines[firsts] + 2
        numbers = pl.Series(_NUMBER, joined.files[regular])
        places = [pl.Series(ROW, rows), pl.Series(LINE, lines), pl.Series(FILE, self.names).gather(numbers), numbers]
        return regular_cells(records, regular, self._leader.syntax).hstack(places)

    def constant(self, name: str, chunk: pl.DataFrame) -> pl.Series:
        return pl.Series([file.folders[name].text for file in self._files], dtype=pl.String).gather(chunk[_NUMBER])
