"""Local rows in the few types that every database's bulk path takes."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

import polars as pl

from rowgate.batches import value_of
from rowgate.gate.columns import Outgoing
from rowgate.gate.values import as_spelt, exactly, require_held, require_whole_times, values_of
from rowgate.sources.cell_text import duration_text, in_utc, standard_text
from rowgate.threads import run_ahead

_BLOCK_ROWS = 50_000


def loadable(
    batch: pl.DataFrame, columns: Sequence[Outgoing], holder: str, whole: Collection[str] = ()
) -> pl.DataFrame:
    """The columns are named c0, c1 and so on, and times are UTC. Those in `whole` go to integer columns."""
    fractional = [name for name in map(value_of, whole) if name in batch and not batch[name].dtype.is_integer()]
    batch = batch.cast(dict.fromkeys(fractional, pl.Int128)) if fractional else batch  # COPY takes 2, but not 2.0
    return pl.DataFrame([_loadable(batch, column, holder).alias(f"c{at}") for at, column in enumerate(columns)])


def _loadable(batch: pl.DataFrame, column: Outgoing, holder: str) -> pl.Series:
    values = values_of(batch, column)
    dtype = values.dtype
    require_whole_times(batch, column, holder)
    if dtype == pl.Time:
        require_held(batch, column, values.to_physical() % 1000 != 0, holder, "It has nanoseconds.")
    if dtype == pl.Duration:
        return exactly(batch, column, values, pl.Duration("us"), holder)
    if dtype in (pl.Int128, pl.UInt128):
        return values.cast(pl.String)
    if column.type.name in ("array", "object"):
        return as_spelt(values, column)
    if dtype == pl.Float16:
        return values.cast(pl.Float32)
    return in_utc(values) if dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean else standard_text(values)


def plain_text(values: pl.Series) -> pl.Series:
    """As SQL writes constants."""
    if values.dtype == pl.Duration:
        return duration_text(values, "{}{}:{}:{}")
    return standard_text(values).str.replace("T", " ") if values.dtype == pl.Datetime else standard_text(values)


def add_utc_offsets(frame: pl.DataFrame, column_indexes: Sequence[int]) -> pl.DataFrame:
    """Make UTC explicit in the columns at `column_indexes`. A server reads naive text in the session's time zone."""
    columns = [frame.to_series(index) for index in column_indexes]
    return frame.with_columns(
        (plain_text(values) + (" 00:00:00+00:00" if values.dtype == pl.Date else "+00:00")).alias(values.name)
        for values in columns
        if values.dtype.is_temporal()
    )


def in_blocks(frames: Iterator[pl.DataFrame], encode: Callable[[pl.DataFrame], bytes]) -> Iterator[bytes]:
    """They are made in other threads, while the server takes in the last one."""
    return run_ahead(partial(encode, part) for frame in frames for part in frame.iter_slices(_BLOCK_ROWS))


def as_csv(frame: pl.DataFrame) -> bytes:
    frame = pl.DataFrame([plain_text(values) if values.dtype == pl.Duration else values for values in frame])
    # A line that is a bare \. would end the COPY.
    return frame.write_csv(
        include_header=False, quote_style="non_numeric" if frame.width == 1 else "necessary"
    ).encode()
