"""Arrow tables, batches and streams."""

import sys
from typing import Any

import polars as pl

from rowgate.contract.model import Contract
from rowgate.expressions.types import MAX_DIGITS
from rowgate.sources.frames import Converted, FrameSource, polars_source, reading, unreadable


def arrow_source(data: Any, contract: Contract) -> FrameSource:
    with reading("the Arrow data", contract):
        if (pyarrow := sys.modules.get("pyarrow")) is None:
            return polars_source(pl.DataFrame(data), contract)
        # By column, because Polars refuses a whole table for one name that appears twice, or one type that it lacks.
        table = pyarrow.table(data)
        columns = [_convert(column, pyarrow) for column in table.columns]
        return FrameSource(columns, table.column_names, len(table), contract)


def _convert(column: Any, pyarrow: Any) -> Converted:
    stored = column.type
    if pyarrow.types.is_timestamp(stored) and stored.tz:  # Polars knows no zone such as +05:30
        column = column.cast(pyarrow.timestamp(stored.unit, "UTC"))
    elif pyarrow.types.is_date64(stored):
        column = column.cast(pyarrow.date32())
    elif pyarrow.types.is_decimal256(stored):
        try:
            column = column.cast(pyarrow.decimal128(MAX_DIGITS, stored.scale))
        except ValueError:
            return unreadable(len(column), str(stored))
    return Converted(pl.Series(column))
