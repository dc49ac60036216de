"""Cuts a caller's own frame or list in two, so that nothing in it is converted."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from rowgate import bookkeeping
from rowgate.contract.model import Contract


def cut_frame(data: Any, rejected: pl.Series | None, notes: pl.DataFrame, contract: Contract) -> tuple[Any, Any]:
    """`notes` has the columns that the rejected rows gain."""
    library, positions = library_of(data), notes[bookkeeping.ROW]
    extra, stale = dropped_columns(list(data.column_names if library == "pyarrow" else data.columns), contract)
    if library == "polars":
        valid, bad = _without(data, extra), _picked(_without(data, stale), rejected, positions)
        valid = in_contract_order(valid, contract) if any(c.exact for c in contract.columns.values()) else valid
        return valid if rejected is None else valid.filter(~rejected), with_columns(bad, notes)
    if library == "pandas":
        valid = data.drop(columns=extra) if rejected is None else _without(data, extra)[~rejected.to_numpy()]
        return valid, with_columns(_without(data, stale).iloc[positions.to_numpy()], notes)
    valid = data.drop_columns(extra) if rejected is None else _take(data.drop_columns(extra), (~rejected).arg_true())
    bad = _take(data.drop_columns(stale), positions)
    for column in notes:
        bad = bad.append_column(column.name, column.to_arrow())
    return valid, bad


def _picked(frame: pl.DataFrame, mask: pl.Series | None, positions: pl.Series) -> pl.DataFrame:
    """The rows at `positions`, where `mask` is true. A few are quicker to gather, and many to filter."""
    return frame[positions] if mask is None or len(positions) * 8 < frame.height else frame.filter(mask)


def without_extras(frame: Any, contract: Contract) -> Any:
    """A Polars or pandas frame without the columns that valid rows lose."""
    return _without(frame, dropped_columns(list(frame.columns), contract)[0])


def _without(frame: Any, names: Sequence[Any]) -> Any:
    if not names:
        return frame
    return frame.drop(pl.selectors.by_name(names)) if isinstance(frame, pl.DataFrame) else frame.drop(columns=names)


def with_columns(frame: Any, added: pl.DataFrame) -> Any:
    if not added.width:
        return frame
    if isinstance(frame, pl.DataFrame):
        return frame.hstack(added) if frame.width else added
    return sys.modules["pandas"].concat([frame, like(frame, added).set_axis(frame.index)], axis=1)


def in_contract_order(frame: Any, contract: Contract) -> Any:
    """A Polars or pandas frame with the contract's columns first."""
    places = {name: at for at, name in enumerate(contract.columns)}
    ranks = [places.get(str(name), len(places)) for name in frame.columns]
    order = sorted(range(len(ranks)), key=ranks.__getitem__)
    if order == sorted(order):
        return frame
    return frame[:, order] if isinstance(frame, pl.DataFrame) else frame.iloc[:, order]


def valid_record(record: Any, contract: Contract) -> Any:
    extra, _ = dropped_columns(list(record), contract)
    return {key: cell for key, cell in record.items() if key not in extra} if extra else record


def rejected_record(record: Any, note: dict[str, Any], contract: Contract) -> dict[Any, Any]:
    cells = record if isinstance(record, Mapping) else {bookkeeping.EXTRA_CELLS: record}
    _, stale = dropped_columns(list(cells), contract)
    return {key: cell for key, cell in cells.items() if key not in stale} | note


def dropped_columns(names: Sequence[Any], contract: Contract) -> tuple[list[Any], list[Any]]:
    """The columns that the valid rows lose, and those that the rejected rows lose."""
    others = [name for name in names if str(name) not in contract.columns]
    stale = [name for name in others if bookkeeping.is_bookkeeping(str(name))] * bookkeeping.is_quarantine(others)
    # A model's field can come under several names, so its frames keep all their columns.
    return others if contract.extra_columns == "drop" and not contract.model else stale, stale


def _take(table: Any, positions: pl.Series) -> Any:
    def taken(column: Any) -> Any:
        try:
            return column.take(positions.to_arrow())
        except NotImplementedError:  # pyarrow has no kernel for its view types
            return pl.Series(column).gather(positions).to_arrow().cast(column.type)

    return type(table).from_arrays(list(map(taken, table.columns)), schema=table.schema)


def like(data: Any, frame: pl.DataFrame) -> Any:
    if library_of(data) == "pandas":  # without pyarrow, which pandas does not bring
        plain = {c.name: c.to_list() if c.dtype.is_nested() or c.dtype == pl.String else c.to_numpy() for c in frame}
        return sys.modules["pandas"].DataFrame(plain)
    return frame.to_arrow() if library_of(data) == "pyarrow" else frame


def library_of(data: Any) -> str:
    """The frame library that made it, if one did."""
    modules = (cls.__module__.partition(".")[0] for cls in type(data).__mro__)
    return next((name for name in modules if name in ("polars", "pandas", "pyarrow")), "")
