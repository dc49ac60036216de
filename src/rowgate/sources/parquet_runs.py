"""Parquet files with one schema, in one scan. Each scan of its own costs milliseconds."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from rowgate.threads import batches_of

_PATH = "rowgate:path"


def scan_parquet(content: Any, **options: Any) -> pl.LazyFrame:
    # Polars panics on a zone such as +05:30 unless told to let it be. Rowgate uses only the instants.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    return pl.scan_parquet(content, glob=False, hive_partitioning=False, **options)


def run_batches(
    paths: Sequence[Path], positions: Sequence[int], size: int
) -> Iterator[tuple[list[pl.Series], pl.Series, pl.Series]]:
    """The columns at these positions, and for each row the number of its file and its own number there."""
    numbers = {str(path): number for number, path in enumerate(paths)}
    rows = scan_parquet(list(numbers), include_file_paths=_PATH).select(*map(pl.nth, positions), _PATH)
    current, seen = -1, 0
    for batch in batches_of(rows, size):
        if not batch.height:
            continue
        files, starts, at = [], [], 0
        for length, path in batch[_PATH].rle().struct.unnest().iter_rows():
            current, seen = numbers[path], seen if numbers[path] == current else 0
            files.append(current)
            starts.append(at - seen)
            at, seen = at + length, seen + length
        runs = batch[_PATH].rle_id()
        places = pl.int_range(batch.height, eager=True) - pl.Series(starts, dtype=pl.Int64).gather(runs)
        columns = batch.drop(_PATH)
        yield (columns.rechunk() if len(files) > 8 else columns).get_columns(), pl.Series(files).gather(runs), places
