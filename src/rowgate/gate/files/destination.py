"""A file, or a directory of partitions, as a destination."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rowgate.batches import ROW, value_of
from rowgate.checks.shapes import Guard, ReferenceCheck
from rowgate.engines.polars.late import Lookup
from rowgate.errors import SourceError
from rowgate.gate.columns import Outgoing
from rowgate.gate.destination_keys import DestinationKey
from rowgate.gate.destinations import Delivery, WriteRequest
from rowgate.gate.files.place import AtPlace, Place
from rowgate.gate.files.retained_keys import KeyReader
from rowgate.gate.files.writer import FileWriter
from rowgate.gate.run_log import RunRecord
from rowgate.sources.files import DataFile
from rowgate.sources.opening import open_files

if TYPE_CHECKING:
    from rowgate.gate.destinations import AnyStage
    from rowgate.gate.local_stage import LocalStage


class FileDestination(AtPlace):
    def __init__(self, place: Place, delivery: Delivery) -> None:
        super().__init__(place)
        self._delivery, self.format = delivery, place.format
        self._writer = FileWriter(place, delivery.contract)
        self._contract = self._writer.contract
        self._key_reader = KeyReader(self.name, self._contract)

    def find_run_record(self) -> RunRecord | None:
        with self.place.writing():
            record = self.place.read_run_log().get(self._delivery.run_id)
        return None if record is None or self.count_existing_rows() == 0 else record

    def count_existing_rows(self) -> int | None:
        with self.place.writing():
            if not self.place.size():
                return 0
            if (recorded_count := self.place.get_recorded_row_count()) is not None:
                return recorded_count
        try:
            source = open_files([self.place.file()], self._contract)
            row_count = sum(batch.height for batch in source.batches(()))
        except SourceError:
            return None  # a corrupt file can still be replaced
        return row_count if source.complete else None

    def list_stored_columns(self) -> list[str]:
        if not self.place.size():
            return []
        # Another contract could leave columns out of the layout, or report them as errors.
        contract = self._contract.model_copy(update={"extra_columns": "keep"})
        return [column.name for column in open_files([self.place.file()], contract).layout.columns]

    def guards(self, columns: Sequence[Outgoing], stage: AnyStage) -> list[Guard]:
        return []  # a file is written before it is visible, so each value is tried for real

    def lookup(self, key: DestinationKey) -> Lookup | None:
        with self.place.writing():
            open_retained = self.place.find_files(key.partition, include_own_file=self._delivery.append)
        return open_retained and self._key_reader.create_lookup(key.reference, open_retained)

    def count_present_rows(self, stage: AnyStage, columns: Sequence[Outgoing], compared_names: Sequence[str]) -> int:
        """Append to a temporary copy, so that the old and the new rows went through the same conversions."""
        from rowgate.gate.row_hashes import count_common_rows, hash_frames

        assert not stage.in_sql
        with self.place.writing(), tempfile.TemporaryDirectory(dir=self.spill_folder, prefix=".") as directory:
            path = Path(directory, "combined")
            with path.open("wb") as file:
                self._writer.write_rows(file, stage, columns, extend=True)
            source = open_files([DataFile(self.name, path, self.format)], self._contract)
            hashes = hash_frames(source.batches(compared_names), list(map(value_of, compared_names)))
        existing_count = len(hashes) - sum(batch.height for batch in stage.valid({ROW}))
        return count_common_rows(hashes[existing_count:], hashes[:existing_count])

    def prepare(self, stage: AnyStage, columns: Sequence[Outgoing], write: WriteRequest) -> None:
        assert not stage.in_sql
        self._write = write
        for check in write.self_references:
            self._require_no_new_orphans(check, stage)
        with self.place.writing(), self.place.staging() as file:
            extend = self._delivery.append and bool(self.place.size())
            self._writer.write_rows(file, stage, columns, extend=extend)

    def _require_no_new_orphans(self, check: ReferenceCheck, stage: LocalStage) -> None:
        all_partitions = self._delivery.partition.select_columns(())
        with self.place.writing():
            open_retained = self.place.find_files(all_partitions, include_own_file=False)
            open_replaced = self.place.find_files(self._delivery.partition, include_own_file=True)
        if open_retained and open_replaced:
            self._key_reader.require_no_new_orphans(
                check, open_retained=open_retained, open_replaced=open_replaced, stage=stage
            )

    def commit(self) -> None:
        with self.place.writing():
            run_log = dict(self.place.read_run_log()) if self._write.keeps_run_log else {}
            if self._write.run_record is not None:
                run_log[self._delivery.run_id] = self._write.run_record
            self.place.commit(run_log=run_log, row_count=None if self._delivery.append else self._write.row_count)
