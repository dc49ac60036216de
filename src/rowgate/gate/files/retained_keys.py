"""Compares the keys of new rows with those of the rows that stay in a file, a directory or a Delta table."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from rowgate.batches import BatchSource
from rowgate.checks.shapes import ReferenceCheck
from rowgate.contract.model import Contract
from rowgate.engines.findings import Finding
from rowgate.engines.polars import keys
from rowgate.engines.polars.late import Lookup
from rowgate.engines.polars.parents import key_parts, known_keys
from rowgate.engines.polars.parts import Parts
from rowgate.errors import DestinationError
from rowgate.expressions.tree import Expr
from rowgate.gate.destination_keys import describe_orphans
from rowgate.run.parents import open_parent
from rowgate.tables import Table

SourceOpener = Callable[[Contract], BatchSource]


@dataclass(frozen=True)
class KeyReader:
    """Reads keys from parts of the destination `name`, as `contract` describes them."""

    name: str
    contract: Contract

    def create_lookup(self, key: ReferenceCheck, open_retained: SourceOpener) -> Lookup:
        def find_absent(rows: Parts) -> pl.Series:
            retained_keys, child_key = self._read_keys(key, open_retained)
            return keys.orphans(key_parts(rows, child_key), retained_keys)

        return find_absent

    def require_no_new_orphans(
        self, check: ReferenceCheck, *, open_retained: SourceOpener, open_replaced: SourceOpener, stage: BatchSource
    ) -> None:
        """Raise DestinationError if a retained row refers to a replaced row whose key the valid rows lack."""
        reversed_check = replace(
            check, columns=check.parent_columns, key=check.own_parent_key, parent_columns=check.columns
        )
        references, _ = self._read_keys(reversed_check, open_retained)

        def find_orphans(open_parents: SourceOpener) -> pl.Series:
            return keys.orphans(references, self._read_keys(check, open_parents)[0])

        lost_parent = ~find_orphans(open_replaced) & find_orphans(lambda _: stage)
        if lost_parent.any() and (lost_parent & find_orphans(open_retained)).any():
            raise DestinationError(describe_orphans(check, self.name))

    def _read_keys(self, check: ReferenceCheck, open_source: SourceOpener) -> tuple[Parts, tuple[Expr, ...]]:
        """Return the values of `check.parent_columns`, and `check.key` converted to the same types."""
        table = Table(self.name, self.name, self.contract, open_source)
        parent = open_parent(check, self.contract, table, in_report=False)
        if isinstance(parent, Finding):
            raise self._create_error(parent)
        known = known_keys(parent, self.name)
        if isinstance(known, Finding):
            raise self._create_error(known)
        return known[0], parent.child_key

    def _create_error(self, finding: Finding) -> DestinationError:
        return DestinationError(f"Cannot compare keys with those in {self.name}. {finding.error}")
