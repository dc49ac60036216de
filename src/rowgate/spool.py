"""Holds batches for a later pass: in memory at first, and past a limit in a file that has no name."""

import os
import tempfile
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl

from rowgate.batches import compact, only, text_of, value_of
from rowgate.errors import RowgateError, SourceError
from rowgate.threads import run_ahead

MEMORY_BYTES = 2**26
_VIEW_BYTES = 16  # what each string takes beside its text, and Polars' estimate leaves out
_Places = Mapping[str, tuple[int, int, bool]]  # where each column starts in the file, its size, and whether it is text


def size_of(column: pl.Series) -> int:
    return int(column.estimated_size()) + _VIEW_BYTES * len(column) * (column.dtype == pl.String)


class Spool:
    """Its file goes when it does."""

    def __init__(
        self, folder: Path | None = None, *, in_memory: bool = False, failure: type[RowgateError] = SourceError
    ) -> None:
        """If `in_memory`, the rows are there anyway."""
        self._folder, self._failure = folder, failure
        self._room = None if in_memory else MEMORY_BYTES
        self._file: IO[bytes] | None = None
        self._batches: list[pl.DataFrame | Future[_Places]] = []
        self._writing: Future[_Places] | None = None

    def __len__(self) -> int:
        return len(self._batches)

    def add(self, batch: pl.DataFrame) -> None:
        if self._room is not None and self._room > 0:
            self._room -= sum(map(size_of, batch))
        if self._room is None or self._room > 0 or pl.Object in batch.dtypes:
            self._batches.append(compact(batch) if self._room is not None and self._batches else batch)
            return
        if self._writing:
            self._writing.result()
        else:
            self._thread = ThreadPoolExecutor(1)
        self._writing = self._thread.submit(self._write, batch)
        self._batches.append(self._writing)

    def close(self) -> None:
        if self._writing:
            self._thread.shutdown()
        if self._file:
            self._file.close()

    def _write(self, batch: pl.DataFrame) -> _Places:
        places: dict[str, tuple[int, int, bool]] = {}
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            file = self._file
            for column in batch:
                twin = text_of(column.name.removeprefix(value_of("")))  # a string's value is often its text
                if twin in places and column.dtype == pl.String and column.equals(batch[twin]):
                    places[column.name] = places[twin]
                    continue
                start = file.seek(0, os.SEEK_END)
                if text := column.dtype == pl.String:  # which Parquet holds in a third of the room
                    column.to_frame().write_parquet(file, compression="uncompressed", statistics=False)
                else:
                    column.to_frame().write_ipc(file, compat_level=pl.CompatLevel.newest())
                places[column.name] = (start, file.seek(0, os.SEEK_END) - start, text)
        except (OSError, pl.exceptions.ComputeError) as error:
            cause, advice = getattr(error, "strerror", None) or error, " TMPDIR can name another." * (not self._folder)
            folder = self._folder or tempfile.gettempdir()
            raise self._failure(f"Cannot stage the rows in the folder {folder}: {cause}.{advice}") from None
        return places

    def read(self, names: Collection[str], numbers: Iterable[int] | None = None) -> Iterator[pl.DataFrame]:
        """Each batch, or those with these numbers, with those of the columns that it has."""
        chosen = self._batches if numbers is None else [self._batches[number] for number in numbers]
        jobs = (partial(self._read, batch, names) for batch in chosen)
        return run_ahead(jobs) if self._writing else (job() for job in jobs)

    def _read(self, batch: pl.DataFrame | Future[_Places], names: Collection[str]) -> pl.DataFrame:
        if isinstance(batch, pl.DataFrame):
            return only(batch, names)
        wanted = {name: place for name, place in batch.result().items() if name in names}
        assert self._file
        found = {
            (at, size, text): (pl.read_parquet if text else pl.read_ipc)(
                os.pread(self._file.fileno(), size, at)
            ).to_series()
            for at, size, text in set(wanted.values())
        }
        return pl.DataFrame({name: found[place] for name, place in wanted.items()})
