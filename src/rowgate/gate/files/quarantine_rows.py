"""Merges the existing and the new rows of a quarantine, in files and in Delta tables."""

from collections.abc import Mapping

import polars as pl

from rowgate import bookkeeping
from rowgate.contract.model import Column, Contract
from rowgate.errors import DestinationError
from rowgate.sources.cell_text import spelt_text

Schema = Mapping[str, pl.DataType]


def not_a_quarantine(name: str) -> DestinationError:
    return DestinationError(f"{name} is not a quarantine, and would be overwritten. Name another place.")


def quarantine_schema(old: Schema, new: Schema) -> dict[str, pl.DataType]:
    """Rows from different kinds of source have only their text in common."""
    schema = {**old, **new}
    if any(schema[name] != dtype for name, dtype in old.items()) or bookkeeping.holds_text(schema):
        schema = {name: dtype if name in bookkeeping.NAMES else pl.String() for name, dtype in schema.items()}
        schema[bookkeeping.EXTRA_CELLS] = pl.String()
    return schema


def conformed(frame: pl.DataFrame, schema: Schema, contract: Contract) -> pl.DataFrame:
    def column(name: str, dtype: pl.DataType) -> pl.Series:
        if name not in frame:
            return pl.Series(dtype=dtype).clear(frame.height)
        declared = contract.spelt(name) if name in contract.columns else Column()
        return spelt_text(frame[name], declared) if dtype == pl.String else frame[name].cast(dtype)

    return pl.DataFrame([column(name, dtype).alias(name) for name, dtype in schema.items()])


class DuplicateFilter:
    """Finds the rejected rows that an earlier attempt of the same run already added to the quarantine."""

    def __init__(self, run_id: str) -> None:
        self._run_id = run_id
        self._hashes: list[pl.Series] = []

    def add_existing_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Record the rows of `frame` that have the run id, and return `frame`."""
        own_rows = frame.filter(frame[bookkeeping.RUN_ID] == self._run_id)
        if own_rows.height:
            self._hashes.append(_hash_frame(own_rows))
        return frame

    def find_new_rows(self, frame: pl.DataFrame) -> pl.Series:
        """Return a mask of the rows of `frame` that `add_existing_rows` has not recorded."""
        if not self._hashes:
            return pl.repeat(True, frame.height, eager=True)
        return ~_hash_frame(frame).is_in(pl.concat(self._hashes).implode())

    def select_new_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.filter(self.find_new_rows(frame))


def _hash_frame(frame: pl.DataFrame) -> pl.Series:
    from rowgate.gate.row_hashes import hash_rows

    return pl.Series(hash_rows(frame, frame.height))
