"""What the Polars engine reads: a source that yields a table in batches, and the columns of a batch.

A batch's own columns never clash with a user's, because every user column gets a prefix.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any

import polars as pl

from rowgate.checks.plan import Plan
from rowgate.engines.findings import Example, Hint
from rowgate.layout import Layout

if TYPE_CHECKING:
    from pydantic import BaseModel

    from rowgate.sources.files import DataFile

FILE, ROW, LINE = "file", "row", "line"
# Each of these holds, for a broken row, a sentence on what is wrong. A batch without such rows may lack it.
ROW_FAULTS = ("extra_cell", "missing_cell", "malformed")
RAW = "raw"  # a record as it came to a model, as JSON
LEFTOVER = "leftover"  # what a broken row holds beyond its cells: a JSON array, or the text that could not be read


def value_of(column: str) -> str:
    return f"value:{column}"


def text_of(column: str) -> str:
    return f"text:{column}"


def kind_of(column: str) -> str:
    """Where cells have types of their own, as in JSON. It is null for plain text."""
    return f"kind:{column}"


def tree_of(column: str) -> str:
    """A nested value that the reader has decoded. Where it is not null, the column's text and value are stand-ins."""
    return f"tree:{column}"


def flag_of(name: str, column: str | None) -> str:
    return name if column is None else f"{name}:{column}"


def get_rounded_flag(column: str) -> str:
    """The batch column that is true where the value has fewer digits than the input. Absent if there is no such row."""
    return flag_of("rounded", column)


def describe_first_row(batch: pl.DataFrame, mask: pl.Series) -> str:
    """The location in the input of the first row for which `mask` is true."""
    row = batch.filter(mask).head(1)
    location = f"line {row[LINE][0]}" if LINE in row else f"row {row[ROW][0]}"
    return f"{location} of {row[FILE][0]}" if FILE in row else location


class BatchSource:
    layout: Layout
    read: Mapping[str, Any] | None = None  # how the file was read
    notes: tuple[str, ...] = ()  # the same in words, where it is not the plain way
    complete = True  # False once rows turn out to be unreadable
    looked_into: frozenset[str] = frozenset()  # set before reading: the columns that may come as trees
    in_memory = False  # if so, keeping its batches costs nothing
    unnamed = False  # whether it has columns without a name, which no batch holds
    leading_columns: frozenset[str] = frozenset()  # of a text source: those before all undeclared ones in each header
    progress: float | None = None  # the share that has been read, if it is known
    files: Sequence[DataFile] = ()  # `batches` raises SourceError if one of them changed after it was opened
    model: type[BaseModel] | None = None  # the Pydantic model that produced the values

    @property
    def has_unnamed_values(self) -> bool:
        """Whether a column without a name has a non-empty cell in a data row. Valid after `batches` is exhausted."""
        return False

    def batches(self, columns: Collection[str]) -> Iterator[pl.DataFrame]:
        """The rows, in order. Each batch has ROW, and the value of each of `columns` that the source holds."""
        raise NotImplementedError

    def follow(self, plan: Plan) -> None:
        """Learn, before reading, which checks will run."""

    def annotate(self, example: Example) -> None:
        """Add what only the source knows about a failing row."""

    def diagnose(self, column: str, texts: pl.Series, total: int) -> Hint | None:
        """Why `total` cells, of which `texts` are the first, may have failed to parse."""
        return None


def only(frame: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    """Those of the columns that it has. `select` would take some names for patterns."""
    return pl.DataFrame([column for column in frame.get_columns() if column.name in names])


def compact(frame: pl.DataFrame) -> pl.DataFrame:
    """A few rows that were picked from a batch keep all of its text in memory, until they are copied."""
    shared = [c for c in frame.get_columns() if c.dtype in (pl.String, pl.Binary) or c.dtype.is_nested()]
    if not shared:
        return frame
    copies = pl.read_ipc(pl.DataFrame(shared).write_ipc(None, compat_level=pl.CompatLevel.newest()).getvalue())
    return pl.DataFrame({**frame.to_dict(), **copies.to_dict()})


def stack(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Join batches, keeping the finest type of each column."""
    if len(frames) == 1:
        return frames[0]
    nanoseconds = pl.Datetime("ns")
    finer = {name: nanoseconds for frame in frames for name, dtype in frame.schema.items() if dtype == nanoseconds}
    return pl.concat([frame.cast(finer, strict=False) if finer else frame for frame in frames], how="diagonal_relaxed")  # type: ignore[arg-type]


def lazily(
    read: Callable[[list[str] | None], Iterable[pl.DataFrame]], schema: Mapping[str, pl.DataType]
) -> pl.LazyFrame:
    """`read` is told the columns that are needed, or None for all."""
    from polars.io.plugins import register_io_source

    def source(
        names: list[str] | None, predicate: pl.Expr | None, most: int | None, _: object
    ) -> Iterator[pl.DataFrame]:
        for frame in chain([pl.DataFrame(schema=dict(schema))], read(names if predicate is None else None)):
            if most is not None:
                frame, most = frame.head(most), max(most - frame.height, 0)
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame if names is None else frame[:, names]

    return register_io_source(source, schema=dict(schema))


@contextmanager
def streamed(read: Callable[[], Iterable[pl.DataFrame]], schema: Mapping[str, pl.DataType]) -> Iterator[pl.LazyFrame]:
    """Frames as a lazy frame. What `read` raises leaves the block as itself, however it has been wrapped."""
    failures: list[BaseException] = []

    def watched(_: object) -> Iterator[pl.DataFrame]:
        try:
            yield from read()
        except (Exception, pl.exceptions.PanicException) as error:
            failures.append(error)
            raise RuntimeError("The rows could not be read.") from None  # a panic would look like their end

    try:
        yield lazily(watched, schema)
    finally:
        if failures:
            raise failures[0] from None


def map_distinct(values: pl.Series, function: Callable[[Any], Any], dtype: pl.DataType) -> pl.Series:
    """Apply a Python function once to each distinct value. Nulls stay null."""
    distinct = values.drop_nulls().unique()
    results: Iterable[Any] = map(function, distinct)
    return values.replace_strict(distinct, pl.Series(list(results), dtype=dtype), default=None, return_dtype=dtype)
