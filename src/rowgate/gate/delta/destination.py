"""A Delta table as the place where valid rows go."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from rowgate.checks.shapes import Guard
from rowgate.engines.polars.late import Lookup
from rowgate.errors import DestinationError
from rowgate.gate.column_types import shared_type
from rowgate.gate.columns import Outgoing, require_room_for
from rowgate.gate.delta.table import DeltaTable
from rowgate.gate.destination_keys import DestinationKey
from rowgate.gate.destinations import Delivery, WriteRequest
from rowgate.gate.files.place import Place
from rowgate.gate.files.retained_keys import KeyReader, SourceOpener
from rowgate.gate.partitions import Partition
from rowgate.gate.run_log import RunRecord
from rowgate.gate.typed import TypedRows
from rowgate.gate.values import require_held, typed_forms, values_of
from rowgate.sources.opening import open_scan
from rowgate.threads import batches_of
from rowgate.wording import quote

if TYPE_CHECKING:
    from rowgate.gate.destinations import AnyStage
    from rowgate.gate.local_stage import LocalStage

_IN_PLACE_KEY = "rowgate.in_place"  # marks an overwrite that keeps the valid rows of earlier runs


class DeltaDestination(DeltaTable):
    def __init__(self, place: Place, delivery: Delivery) -> None:
        super().__init__(place, bool(delivery.contract.sensitive))
        self._delivery, self._partition = delivery, delivery.partition
        self._constants = _get_constants(delivery.partition)
        self._key_reader = KeyReader(self.name, delivery.contract.model_copy(update={"model": None}))

    def lock_as_input(self) -> None:
        self.lock()
        _ = self.version  # loaded before the input is, so that the commit conflicts with every later version

    def find_run_record(self) -> RunRecord | None:
        """The log notes the version at which each run id was appended, and at which each partition was replaced."""
        if self.version is None:
            return None
        get_value = self.version.transaction_version
        with self.failing():
            if (appended := get_value(self._get_transaction_id("appended"))) is None:
                return None
            replaced = map(get_value, (_replaced(""), _replaced(self._partition.label)))
            later = self.version.history(count) if (count := self.version.version() - appended) else []
            if any((at or 0) > appended for at in replaced) or _undone(appended, later):
                return None
            record = RunRecord(
                fingerprint=get_value(self._get_transaction_id("fingerprint")),
                inserted_rows=get_value(self._get_transaction_id("inserted")),
            )
        return record if self.count_existing_rows() else None

    def _get_transaction_id(self, field_name: str) -> str:
        """Application transactions, unlike commit metadata, survive the clean-up of the log."""
        return f"rowgate:{field_name}:{self._partition.label}:{self._delivery.run_id}"

    def count_existing_rows(self) -> int:
        if self.version is None:
            return 0
        with self.failing():
            return int(self.rows(self._constants).select(pl.len()).collect().item())

    def list_stored_columns(self) -> list[str]:
        return list(self.schema)

    def _in_partition(self) -> pl.Expr:
        held = self.schema
        if lacking := [name for name in self._partition.values if name not in held]:
            raise DestinationError(f"{self.name} has no column {quote(lacking[0])}.")
        each = (
            pl.col(name).eq_missing(pl.lit(value).cast(held[name])) for name, value in self._partition.values.items()
        )
        return pl.all_horizontal(True, *each)

    def guards(self, columns: Sequence[Outgoing], stage: AnyStage) -> list[Guard]:
        if held := self.schema:
            require_room_for(columns, held, self.name)
        return []  # each value is tried for real, before anything is written

    def lookup(self, key: DestinationKey) -> Lookup | None:
        if self.version is None:
            return None
        return self._key_reader.create_lookup(key.reference, self._open_retained(key.partition))

    def _open_retained(self, partition: Partition) -> SourceOpener:
        is_replaced = pl.lit(False) if self._delivery.append else self._in_partition()
        return partial(open_scan, self.name, self.rows(_get_constants(partition)).filter(~is_replaced))

    def count_present_rows(self, stage: AnyStage, columns: Sequence[Outgoing], compared_names: Sequence[str]) -> int:
        from rowgate.gate.row_hashes import count_common_rows, hash_frames

        assert not stage.in_sql
        self._convert_rows(stage, columns)
        existing_rows = self.rows(self._constants).select(pl.selectors.by_name(compared_names))
        with self.failing(on_rows=True):
            existing_hashes = hash_frames(batches_of(existing_rows), compared_names)
        return count_common_rows(hash_frames(self._frames(), compared_names), existing_hashes)

    def prepare(self, stage: AnyStage, columns: Sequence[Outgoing], write: WriteRequest) -> None:
        assert not stage.in_sql
        self.lock()
        self._write = write
        self._convert_rows(stage, columns)
        if self.version is None:
            return
        for check in write.self_references:
            self._key_reader.require_no_new_orphans(
                check,
                open_retained=self._open_retained(self._partition.select_columns(())),
                open_replaced=partial(open_scan, self.name, self.rows(self._constants)),
                stage=stage,
            )

    def _convert_rows(self, stage: LocalStage, columns: Sequence[Outgoing]) -> None:
        """Prepare `_frames` to yield the valid rows in the table's types."""
        held = self.schema
        columns = [column for column in columns if not held or column.present or column.name in held]
        typed = TypedRows.valid(stage, columns, self.name)
        own = {name: self.storable(name, dtype) for name, dtype in typed.schema.items()}
        if held:
            require_room_for(columns, held, self.name)  # `guards` may have seen a version from before the lock
            own = {c.name: shared_type(c, held[c.name], typed.schema[c.name], self.name) for c in columns}
        self._rows, self._schema = replace(typed, schema=own), held or own
        folders = self.version.metadata().partition_columns if held else []
        texts = [column for column in columns if column.name in folders and own[column.name] == pl.String]
        for batch in stage.valid(typed_forms(texts)) if texts else ():
            for column in texts:
                empty = values_of(batch, column).cast(pl.String) == ""
                require_held(batch, column, empty, self.name, "In a partition column, Delta reads empty text as null.")
        # A value that does not fit should stop the run before its quarantine is written.
        if own != typed.schema or typed.shapes:
            deque(self._rows.frames(), maxlen=0)

    def _frames(self) -> Iterator[pl.DataFrame]:
        for frame in self._rows.frames():
            yield pl.DataFrame(
                frame[name] if name in frame else pl.Series(name, dtype=dtype).clear(frame.height)
                for name, dtype in self._schema.items()
            )

    def commit(self) -> None:
        delivery, partition = self._delivery, self._partition
        self.write(
            self._frames,
            self._schema,
            None if delivery.append else self._constants,
            self._list_transactions(),
            metadata={_IN_PLACE_KEY: "true"} if self._write.keeps_run_log and not delivery.append else None,
            partition_by=list(partition.values) if partition and self.version is None else None,
        )

    def _list_transactions(self) -> dict[str, int]:
        record = self._write.run_record
        if not self._write.keeps_run_log:
            return {_replaced(self._partition.label): self.next_version_number}
        if record is None:
            return {}
        values = {
            "appended": self.next_version_number,
            "fingerprint": record.fingerprint,
            "inserted": record.inserted_rows,
        }
        return {self._get_transaction_id(name): value for name, value in values.items() if value is not None}


def _get_constants(partition: Partition) -> dict[str, str | bool]:
    texts = partition.texts
    return {name: value if isinstance(value, bool) else texts[name] for name, value in partition.values.items()}


def _replaced(label: str) -> str:
    return f"rowgate:replaced:{label}"


def _undone(appended: int, later: Sequence[Mapping[str, Any]]) -> bool:
    """Whether another program has since overwritten the table, or restored it. `later` has the newest commit first."""
    reaches = math.inf
    for commit in later:
        details, restored = commit.get("operationParameters", {}), commit.get("operation") == "RESTORE"
        if commit["version"] > reaches or _IN_PLACE_KEY in commit:
            continue
        if restored and details.get("version") is not None:
            reaches = int(details["version"])
        elif details.get("mode") == "Overwrite" and details.get("predicate") in (None, "[]"):
            return True
    return reaches < appended
