"""The type of an existing Parquet or Delta column after rows are added to it."""

import polars as pl

from rowgate.errors import DestinationError
from rowgate.expressions import types
from rowgate.gate.columns import Outgoing
from rowgate.gate.conversion import resolve_null_dtypes
from rowgate.sources.frames import stored_type
from rowgate.wording import quote


def shared_type(column: Outgoing, old: pl.DataType, new: pl.DataType, holder: str) -> pl.DataType:
    """The type of a column that is added to. It stays, unless it has only ever held empty or null parts."""
    held, wanted = stored_type(old), stored_type(new)
    alike = held.kind == wanted.kind or {held.kind, wanted.kind} <= types.NUMERIC or wanted.kind == "null"
    if not alike or not held.fits(column.declared.type):
        raise DestinationError(f"Column {quote(column.name)} is {held} in {holder}, but {column.type} in the new rows.")
    dtype: pl.DataType = resolve_null_dtypes(old, new)
    return dtype
