"""A Delta table as the place where rejected rows go."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import polars as pl

from rowgate import bookkeeping
from rowgate.gate.delta.table import DeltaTable
from rowgate.gate.destinations import Delivery, Destination, Retention
from rowgate.gate.files.place import Place
from rowgate.gate.files.quarantine_rows import DuplicateFilter, conformed, not_a_quarantine, quarantine_schema
from rowgate.gate.rejects import Rejects
from rowgate.gate.typed import TypedRows
from rowgate.threads import batches_of

if TYPE_CHECKING:
    from rowgate.gate.destinations import AnyStage


class DeltaQuarantine(DeltaTable):
    def __init__(self, place: Place, delivery: Delivery) -> None:
        super().__init__(place, bool(delivery.contract.sensitive))
        self._delivery = delivery

    def require_quarantine(self) -> None:
        if (held := self.schema) and not bookkeeping.is_quarantine(held):
            raise not_a_quarantine(self.name)

    def has_outdated_rows(self, retention: Retention) -> bool:
        self.lock()
        if retention is Retention.ALL or self.version is None:
            return False
        if retention is Retention.NONE:
            return True
        with self.failing():
            return not self._scan_own_rows().head(1).collect().is_empty()

    def _scan_own_rows(self) -> pl.LazyFrame:
        return self.rows({bookkeeping.RUN_ID: self._delivery.run_id})

    def prepare(self, stage: AnyStage, destination: Destination, retention: Retention) -> None:
        assert not stage.in_sql
        self.lock()
        label, run_id = self._delivery.partition.label, self._delivery.run_id
        rejects = Rejects(stage, run_id, label, contract=self._delivery.contract)
        rows = TypedRows.rejected(rejects.as_text_if_unportable(supports_nan=True), self.name)
        self._rows = replace(rows, schema={name: self.storable(name, dtype) for name, dtype in rows.schema.items()})
        self._retention = retention
        self._idle = retention.keeps_all_rows and not stage.has_rejected_rows and self.version is not None
        self._guarded_like = getattr(destination, "place", destination)

    def _get_replaced_values(self) -> dict[str, str] | None:
        """Return the column values of the rows to remove, or None if no row is removed."""
        label = self._delivery.partition.label
        values = {bookkeeping.PARTITION: label} if label else {}
        if self._retention is Retention.NONE:
            return values
        if self._retention is Retention.OTHER_RUNS:
            return {**values, bookkeeping.RUN_ID: self._delivery.run_id}
        return None

    def commit(self) -> None:
        if self._idle:
            return
        replaced, rows = self._get_replaced_values(), self._rows
        held = {} if replaced == {} else self.schema
        schema = quarantine_schema(held, rows.schema) if held else dict(rows.schema)
        conform = partial(conformed, schema=schema, contract=self._delivery.contract)
        duplicates = DuplicateFilter(self._delivery.run_id)
        if held and self._retention is Retention.ALL_DISTINCT:
            with self.failing(on_rows=True):
                for frame in batches_of(self._scan_own_rows()):
                    duplicates.add_existing_rows(conform(frame))
        earlier: list[pl.LazyFrame] = []
        if held and held != schema:  # the rows that stay are written anew, in the columns that all can share
            stays = (pl.col(name).ne_missing(text) if name in held else True for name, text in (replaced or {}).items())
            earlier, replaced = [self.rows().filter(pl.any_horizontal(replaced is None, *stays))], {}

        def frames() -> Iterator[pl.DataFrame]:
            yield from map(conform, chain(*map(batches_of, earlier)))
            yield from map(duplicates.select_new_rows, map(conform, rows.frames()))

        self.write(
            frames,
            schema,
            replaced,
            {},
            self._guarded_like,
            schema_mode="overwrite" if replaced == {} and self.version is not None else None,
        )
        self.reload()
