"""Remembers the run ids that have been appended to a file.

The record and the file cannot change in one step. So a run is first noted with the mark of its staged file, which
a rename keeps. If the run dies, the file at the destination tells whether it got as far as the rename.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rowgate import paths
from rowgate.errors import DestinationError
from rowgate.gate.files import atomic
from rowgate.gate.run_log import RunLog, parse_run_log, serialize_records


class Ledger:
    """Use it while the place is locked."""

    def __init__(self, path: Path, label: str, file: Path, stage: Callable[[Path], atomic.StagedFile]) -> None:
        """`label` names the partition that `file` is."""
        self._path, self._label, self._file, self._stage = path, label, file, stage
        try:
            self._partitions: dict[str, Any] = json.loads(self._path.read_bytes()) if paths.exists(self._path) else {}
            entry = self._partitions.get(self._label, {"runs": []}) if paths.exists(file) else {"runs": []}
            arrived = "mark" in entry and entry["mark"] == get_file_version(file)
            self.run_log = parse_run_log(entry["next" if arrived else "runs"], entry.get("records", {}))
        except ValueError, KeyError, TypeError, AttributeError:
            raise DestinationError(f"{self._path}, which lists the runs that were appended, is damaged.") from None

    def intend(self, run_log: RunLog, staged: Path) -> None:
        if run_log or self._label in self._partitions:
            records = serialize_records({**self.run_log, **run_log})
            mark = get_file_version(staged)
            self._save(
                {"runs": list(self.run_log), "next": list(run_log), "mark": mark, "records": records}, data_file=staged
            )

    def confirm(self, run_log: RunLog) -> None:
        if self._label in self._partitions:
            self._save({"runs": list(run_log), "records": serialize_records(run_log)}, data_file=self._file)

    def _save(self, entry: dict[str, Any], *, data_file: Path) -> None:
        """The log gets the permissions of `data_file`, because the fingerprint of one row could be guessed."""
        self._partitions[self._label] = entry
        staged = self._stage(self._path)
        staged.file.write(json.dumps(self._partitions).encode())
        staged.permit_like(data_file)
        staged.flush()
        staged.commit()


def get_file_version(path: Path) -> list[int]:
    found = path.stat()
    return [found.st_ino, found.st_size, found.st_mtime_ns]
