"""A place in an object store. An upload becomes visible whole, and only over the version that the run has seen."""

import io
import json
import re
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import BinaryIO

from rowgate.access import Access
from rowgate.errors import DestinationError
from rowgate.gate.files.place import Place
from rowgate.gate.partitions import Partition
from rowgate.gate.run_log import RunLog, parse_run_log, serialize_records
from rowgate.sources.delta_folders import LOG
from rowgate.sources.files import DataFile
from rowgate.stores.base import OVERTAKEN, Changed, Stored, StoreFailed
from rowgate.stores.lease import Lease
from rowgate.stores.urls import ObjectUrl
from rowgate.tables import Table

_LISTED = "runs-"  # starts the mark of an object that has a list of runs
_ROW_COUNT_PREFIX = "rows-"


class StorePlace(Place):
    def __init__(self, url: ObjectUrl, format: str, partition: Partition, access: Access) -> None:
        super().__init__(url, format, partition, access)
        self._root = url
        self.identity = (url.cloud, url.bucket, url.key)
        self._lease: Lease | None = None
        self._staged: BinaryIO | None = None
        self._copies: dict[Stored | None, DataFile] = {}
        with self.writing():
            self._store = access.store(url)
            root = self._store.find(url.key)
            self._require_layout(bool(root and root.size), self._store.holds_any(url.as_folder))
            self._key = "/".join([url.key, *self.steps])
            self._found = self._store.find(self._key) if self.steps else root

    def _names_in(self, folders: Sequence[str]) -> Iterable[str]:
        start = self._root.as_folder + "".join(f"{folder}/" for folder in folders)
        if self.format == "delta" and self._store.holds_any(f"{start}{LOG}/"):
            return [LOG]
        inside = (each.key.removeprefix(start) for each in self._everything if each.key.startswith(start))
        return dict.fromkeys(key.partition("/")[0] for key in inside if key)

    @cached_property
    def _everything(self) -> list[Stored]:
        return list(self._store.below(self._root.as_folder))

    def _beside(self, suffix: str) -> str:
        """Readers of a folder take every object in it for data, so locks and records stay outside."""
        return self._root.with_name(f".{self._root.name}{suffix}").key

    def size(self) -> int | None:
        return self._found.size if self._found else None

    def file(self) -> DataFile:
        if self._found not in self._copies:
            self._copies[self._found] = self._copy(self._key)
        return self._copies[self._found]

    def get_recorded_row_count(self) -> int | None:
        """The count is in the object's metadata, so that a replace need not download the object."""
        match = re.fullmatch(rf"{_ROW_COUNT_PREFIX}(\d+)-\w+", (self._found and self._found.mark) or "")
        return int(match[1]) if match else None

    def _copy(self, key: str) -> DataFile:
        return DataFile(str(url := self._root.at(key)), self._access.download(url), self.format)

    def is_read_by(self, table: Table) -> bool:
        source, root = table.objects, self._root
        if source is None or (source.cloud, source.bucket) != (root.cloud, root.bucket):
            return False
        if source.key != root.key and (root.key.startswith(source.as_folder) or source.matches(root.key)):
            raise self._within_input(source)
        reached = source.key == self._key or self._key.startswith(source.as_folder) or source.matches(self._key)
        return reached and (self._found is not None or self.format == "delta")

    def lock(self) -> None:
        if self._lease:
            self._lease.renew()
            return
        self._lease = self._access.scratch.enter_context(Lease(self._store, self._beside(".rowgate-lock")))
        self._found = self._store.find(self._key)

    def read_run_log(self) -> RunLog:
        """The object's mark names the list, so the two change in one step."""
        if not (key := self._list_key(self._found.mark if self._found else None)):
            return {}
        try:
            self._store.download(key, content := io.BytesIO())
            stored = json.loads(content.getvalue())
            return parse_run_log(stored["runs"], stored.get("records", {}))
        except StoreFailed as failure:
            if failure.status != 404:
                raise
        except ValueError, KeyError, TypeError, AttributeError:
            pass
        raise DestinationError(f"{self._root.at(key)}, which lists the runs that were appended, is missing or damaged.")

    def _list_key(self, mark: str | None) -> str | None:
        return f"{self._beside('.rowgate-runs')}/{mark}" if mark and mark.startswith(_LISTED) else None

    @contextmanager
    def staging(self, guarded_like: object = None) -> Iterator[BinaryIO]:
        file = self._access.scratch.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        yield file
        self._staged = file

    def commit(self, *, run_log: RunLog | None = None, row_count: int | None = None) -> None:
        if self._staged is None:
            return
        self.lock()
        if self._store.find(self._key) != self._found:  # some stores ignore the upload's own condition
            raise Changed(OVERTAKEN)
        mark = secrets.token_hex(12)
        if run_log:
            mark = _LISTED + mark
        elif row_count is not None:
            mark = f"{_ROW_COUNT_PREFIX}{row_count}-{mark}"
        if run_log and (list_key := self._list_key(mark)):
            content = json.dumps({"runs": list(run_log), "records": serialize_records(run_log)})
            self._store.upload(list_key, io.BytesIO(content.encode()), mark, None)
        self._store.upload(self._key, self._staged, mark, self._found)
        if outdated := self._list_key(self._found.mark if self._found else None):
            with suppress(StoreFailed):
                self._store.delete(outdated)
        self._staged = None

    def reload(self) -> None:
        self._found = self._store.find(self._key)

    def begin_delta_log(self, guarded_like: object = None) -> None:
        with suppress(Changed):
            self._store.upload(f"{self._root.as_folder}{LOG}/.rowgate", io.BytesIO(), secrets.token_hex(12), None)
