"""Tells from a partition's values whether it can hold a row that meets `where`."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from rowgate.batches import value_of
from rowgate.checks.columns import bind
from rowgate.contract.model import Contract
from rowgate.engines.polars.evaluate import FAILURES, compute_one
from rowgate.engines.polars.translate import NOW, Translator
from rowgate.expressions import tree
from rowgate.layout import Stored
from rowgate.sources.frames import stored_type


@dataclass(frozen=True)
class Scope:
    where: str
    now: datetime

    def may_hold(self, partitions: pl.DataFrame, contract: Contract) -> pl.Series:
        """For each row of `partitions`. What cannot be judged here is left to the check of the rows."""
        from rowgate.expressions.parser import implied_filter

        every = pl.repeat(True, partitions.height, eager=True)
        stored = {name: Stored(name, stored_type(dtype)) for name, dtype in partitions.schema.items()}
        bound = {name: bind(contract, name, stored.get(name)) for name in contract.columns}
        known = [name for name in stored if name not in bound or not bound[name].unusable]
        values = {name: tree.column(name, stored_type(dtype)) for name, dtype in partitions.schema.items()}
        frame = partitions.rename(value_of).with_columns(pl.lit(self.now, pl.Datetime("us")).alias(NOW))
        try:
            implied = implied_filter(self.where, values | {name: c.subject.value for name, c in bound.items()}, known)
            wanted = tree.any_of(implied, *(bound[name].mistyped for name in known if name in bound))
            return compute_one(frame, Translator(frame.schema)(wanted)).fill_null(False)
        except (ValueError, *FAILURES):
            return every
