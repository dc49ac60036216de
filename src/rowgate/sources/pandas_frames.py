"""pandas frames, whose types say less than they hold."""

from collections.abc import Collection, Iterator
from decimal import Decimal
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import polars as pl

from rowgate.contract.model import Contract
from rowgate.engines.findings import Example
from rowgate.expressions import types
from rowgate.expressions.types import DataType
from rowgate.expressions.values import canonical_json
from rowgate.sources.frames import Converted, FrameSource, unreadable
from rowgate.sources.precision import find_rounded_floats


class PandasSource(FrameSource):
    def __init__(self, frame: Any, contract: Contract) -> None:
        index = frame.index
        named = [(str(label), values) for label, values in frame.items()]
        # An index with a name is one of the table's columns, but it is never a forbidden one.
        labelled = [name for name in index.names if isinstance(name, str) and name not in frame.columns]
        levels = [name for name in labelled if name in contract.columns or contract.extra_columns == "keep"]
        named += [(name, index.get_level_values(name).to_series()) for name in levels]
        self._pending = {at: values for at, (label, values) in enumerate(named) if label not in contract.columns}
        columns = [
            _convert(values, contract.columns[label].type) if label in contract.columns else _sketch(values)
            for label, values in named
        ]
        super().__init__(columns, [label for label, _ in named], len(frame), contract)
        self._index = None if contract.sensitive else index  # it may have been made from a sensitive column

    def as_frame(self) -> pl.DataFrame:
        self._complete(list(self._pending))
        return super().as_frame()

    @property
    def has_unnamed_values(self) -> bool:
        self._complete([index for index in self._pending if self.labels[index] == ""])
        return super().has_unnamed_values

    def batches(self, columns: Collection[str]) -> Iterator[pl.DataFrame]:
        self._complete([at for name, at in self._positions.items() if name in columns and at in self._pending])
        return super().batches(columns)

    def _complete(self, positions: list[int]) -> None:
        for at in positions:
            converted = _convert(self._pending.pop(at), types.ANY)
            self._columns[at], self._rounded_masks[at] = converted.values, converted.rounded

    def annotate(self, example: Example) -> None:
        if self._index is not None and example.row is not None:
            (label,) = self._index[example.row : example.row + 1].tolist()
            example.index = None if type(label) is int and label == example.row else label


def _sketch(values: Any) -> Converted:
    """A column outside the contract is read only if `where` needs it. Until then its type is enough."""
    return _convert(values.head(1000) if values.head(1000).notna().any() else values, types.ANY)


def _convert(values: Any, declared: DataType) -> Converted:
    import numpy as np

    if hasattr(values, "sparse"):
        values = values.sparse.to_dense()
    if getattr(values.dtype, "tz", None):  # Polars knows no zone such as +05:30
        values = values.dt.tz_convert("UTC")
    try:
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
            column = pl.Series(values.to_numpy(), nan_to_null=True)
        elif values.dtype == object:
            return _from_objects(values, declared)
        else:
            column = _from_extension(values)
    except TypeError, ValueError, OverflowError, NotImplementedError, pl.exceptions.PolarsError:
        return _mixed(values, declared)
    return Converted(_as_declared(column, declared))


def _cells(values: Any) -> list[Any]:
    cells: list[Any] = values.astype(object).where(values.notna(), None).tolist()
    return cells


def _from_extension(values: Any) -> pl.Series:
    try:
        return pl.Series(pl.from_pandas(values))
    except ImportError:  # Polars needs pyarrow for this, and pandas does not bring it
        column, width = pl.Series(_cells(values)), getattr(values.dtype, "numpy_dtype", None)
        return column if width is None else column.cast(pl.Series(values.head(0).to_numpy(width)).dtype)


def _from_objects(values: Any, declared: DataType) -> Converted:
    import numpy as np

    cells = _cells(values)
    present = set(map(type, cells)) - {type(None)}

    def all_are(*classes: Any) -> bool:
        return bool(present) and all(issubclass(kind, classes) and kind is not bool for kind in present)

    if all_are(dict) or all_are(list, tuple, np.ndarray):
        # As JSON text they keep what a Polars column would lose: mixed items, and absent keys.
        texts = pl.Series([None if cell is None else canonical_json(cell) for cell in cells], dtype=pl.String)
        return Converted(texts, types.TYPES["object" if all_are(dict) else "array"], "JSON")
    if all_are(UUID, str) and UUID in present:
        cells = [None if cell is None else str(cell) for cell in cells]
    elif Decimal in present and all_are(Decimal, int):
        return _decimals([None if cell is None else Decimal(cell) for cell in cells], declared)
    elif len(present) > 1 and all_are(int, np.integer):
        cells = [None if cell is None else int(cell) for cell in cells]
    elif len(present) > 1 and all_are(Real):
        floats = [None if cell is None else float(cell) for cell in cells]
        rounded = [isinstance(cell, Integral) and int(cell) != float(cell) for cell in cells]
        return Converted(_as_declared(pl.Series(floats), declared), rounded=pl.Series(rounded))
    elif len(present) > 1 and not all_are(str):
        return _mixed(values, declared)
    column = pl.Series(cells)
    if column.dtype == pl.Object or column.null_count() != int(values.isna().sum()):
        return _mixed(values, declared)
    if getattr(column.dtype, "time_unit", None) == "us":  # Polars ignores the nanoseconds of pandas' scalars
        rounded = [bool(getattr(cell, "nanosecond", 0) or getattr(cell, "nanoseconds", 0)) for cell in cells]
        return Converted(_as_declared(column, declared), rounded=pl.Series(rounded))
    return Converted(_as_declared(column, declared))


def _decimals(cells: list[Decimal | None], declared: DataType) -> Converted:
    """Polars gives a column one scale, and silently nulls the values that then have too many digits."""
    numbers = [cell for cell in cells if cell is not None]
    if all(number.is_finite() for number in numbers):
        scale = max(0, *(-int(number.as_tuple().exponent) for number in numbers))
        if scale + max(0, *(number.adjusted() + 1 for number in numbers)) <= types.MAX_DIGITS:
            return Converted(pl.Series(cells, dtype=pl.Decimal(types.MAX_DIGITS, scale)))
    if declared.kind == "decimal":
        return unreadable(len(cells), f"Decimal, with values that need more than {types.MAX_DIGITS} digits")
    texts = pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    floats = pl.Series([None if cell is None else float(cell) for cell in cells], dtype=pl.Float64)
    return Converted(floats, rounded=find_rounded_floats(texts, floats))


def _mixed(values: Any, declared: DataType) -> Converted:
    cells = _cells(values)
    if declared.kind == "any":
        return Converted(pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String))
    first_rows: dict[str, int] = {}
    for row, cell in enumerate(cells):
        if cell is not None:
            first_rows.setdefault(type(cell).__name__, row)
    found = ", ".join(f"{name} from row {row}" for name, row in list(first_rows.items())[:5])
    return unreadable(len(cells), f"{values.dtype}, with {found}")


def _as_declared(column: pl.Series, declared: DataType) -> pl.Series:
    """pandas holds nulls as NaN, integers with nulls as floats, and dates as midnights."""
    if column.dtype.is_float():
        column = column.fill_nan(None) if column.is_nan().any() else column
        if column.null_count() == len(column) and declared.kind != "float":
            return pl.Series([None] * len(column))
        if declared.name in ("integer", "year"):
            whole = column.cast(pl.Int64, strict=False)
            return whole if whole.null_count() == column.null_count() and (whole == column).all() else column
    if declared.kind == "date" and isinstance(column.dtype, pl.Datetime) and not column.dtype.time_zone:
        days = column.cast(pl.Date)
        return days if (days.cast(column.dtype) == column).all() else column
    return column
