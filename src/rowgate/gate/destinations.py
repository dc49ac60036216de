"""What the gate asks of a place that takes rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from rowgate.checks.shapes import Guard, ReferenceCheck
from rowgate.contract.model import Contract
from rowgate.gate.columns import Outgoing
from rowgate.gate.destination_keys import DestinationKey
from rowgate.gate.partitions import Partition
from rowgate.gate.run_log import RunRecord
from rowgate.tables import Table

if TYPE_CHECKING:
    from rowgate.engines.polars.late import Lookup
    from rowgate.gate.local_stage import LocalStage
    from rowgate.gate.tables.sql_stage import SqlStage

    AnyStage = LocalStage | SqlStage

FORMATS_BY_SUFFIX = {
    **{f".{name}": name for name in ("parquet", "csv", "tsv", "jsonl", "delta")},
    ".pq": "parquet",
    ".tab": "tsv",
    ".ndjson": "jsonl",
}


class Retention(Enum):
    """Which rows of a quarantine stay when a run adds its rejected rows."""

    NONE = auto()
    OTHER_RUNS = auto()  # the rows of a retry replace those with the same run id
    ALL = auto()
    ALL_DISTINCT = auto()  # as ALL, but rows that an earlier attempt of the run already added are not added again

    @property
    def keeps_all_rows(self) -> bool:
        return self in (Retention.ALL, Retention.ALL_DISTINCT)


@dataclass(frozen=True)
class Delivery:
    """How this run's rows meet those that are there."""

    contract: Contract
    append: bool
    partition: Partition
    run_id: str
    remembered: bool  # whether a repeat of this run id must write nothing
    skipped: frozenset[str]  # the ids of checks that were left out


@dataclass(frozen=True, kw_only=True)
class WriteRequest:
    """What a destination must commit, and the postconditions that it verifies first."""

    row_count: int
    run_record: RunRecord | None  # None if the run log does not record this run
    keeps_run_log: bool  # whether the rows of earlier runs stay, as in an append or a publish in place
    self_references: Sequence[ReferenceCheck]  # the foreign keys for which no retained row may become an orphan


class Sink(Protocol):
    """A destination or a quarantine. Nothing that it does is visible before `commit`."""

    name: str
    identity: object  # equal for two names of one place

    def is_read_by(self, table: Table) -> bool: ...

    def commit(self) -> None: ...


class Quarantine(Sink, Protocol):
    def require_quarantine(self) -> None:
        """Raises DestinationError if something else is in its place."""

    def shares_transaction_with(self, destination: Destination) -> bool:
        """Return whether `commit` also commits `destination`, atomically."""

    def has_outdated_rows(self, retention: Retention) -> bool:
        """Return whether `prepare` with `retention` may remove rows."""

    def prepare(self, stage: AnyStage, destination: Destination, retention: Retention) -> None:
        """Stage the rejected rows of `stage`. It can be called again after `commit`."""


class Destination(Sink, Protocol):
    @property
    def spill_folder(self) -> Path | None:
        """Where local rows wait if they outgrow memory, if not in the temporary folder."""

    def is_named_in(self, query: str) -> bool: ...

    def lock(self) -> None:
        """Wait for other publishers, and keep them out until the run ends."""

    def lock_as_input(self) -> None:
        """Lock it before it is read as the input. `commit` then fails if another program has changed it."""

    def find_run_record(self) -> RunRecord | None:
        """Return the record of a committed append with this run id, unless all rows were replaced or removed since."""

    def count_existing_rows(self) -> int | None:
        """Return the number of rows in the run's partition or table, or None if they cannot be read."""

    def list_stored_columns(self) -> list[str]:
        """Return the names of the existing columns whose values a replace would erase if the input lacks them."""

    def guards(self, columns: Sequence[Outgoing], stage: AnyStage) -> list[Guard]:
        """Raises DestinationError if the columns do not fit."""

    def lookup(self, key: DestinationKey) -> Lookup | None:
        """Return a function that finds keys of local rows among the retained rows, or None if no row is retained."""

    def count_present_rows(self, stage: AnyStage, columns: Sequence[Outgoing], compared_names: Sequence[str]) -> int:
        """Return how many valid rows of `stage` each equal a different existing row in `compared_names`."""

    def prepare(self, stage: AnyStage, columns: Sequence[Outgoing], write: WriteRequest) -> None:
        """Stage the valid rows of `stage`."""
