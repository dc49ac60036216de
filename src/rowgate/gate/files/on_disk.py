"""A place on a disk. A file is written beside it, and renamed."""

import glob
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from rowgate import paths
from rowgate.access import Access
from rowgate.errors import DestinationError
from rowgate.gate.files import atomic
from rowgate.gate.files.ledger import Ledger, get_file_version
from rowgate.gate.files.place import Place
from rowgate.gate.partitions import Partition
from rowgate.gate.run_log import RunLog
from rowgate.sources.delta_folders import LOG
from rowgate.sources.files import DataFile
from rowgate.tables import Table


class DiskPlace(Place):
    def __init__(self, path: Path, format: str, partition: Partition, access: Access) -> None:
        super().__init__(path, format, partition, access)
        self._given, self._cleanup, self._locked = path, access.scratch, False
        self._staged: atomic.StagedFile | None = None
        with self.writing():
            self.identity = self._root = Path(os.path.realpath(path))  # a link stays, and what it points to is replaced
            self._require_layout(paths.is_file(self._root), paths.is_dir(self._root))
            self._path = self._root.joinpath(*self.steps)
            if format != "delta" and paths.exists(self._path) and not self._path.is_file():
                raise DestinationError(f"{self.name} is not a plain file, so it cannot be replaced in one step.")
            # The temporary folder may be small, or in memory.
            self.spill_folder = next(folder for folder in self._path.parents if folder.is_dir())

    def _names_in(self, folders: Sequence[str]) -> Iterable[str]:
        return os.listdir(folder) if (folder := self._root.joinpath(*folders)).is_dir() else ()

    @cached_property
    def _workplace(self) -> Path:
        """For stages, locks and records. Readers of a folder take every file in it for data, so these stay outside."""
        parent = self._root.parent
        parent.mkdir(parents=True, exist_ok=True)
        cut_off = self._root.is_dir() and (self._root.is_mount() or not os.access(parent, os.W_OK))
        return self._root if cut_off else parent

    def size(self) -> int | None:
        return self._path.stat().st_size if paths.exists(self._path) else None

    def file(self) -> DataFile:
        return DataFile(str(self._given.joinpath(*self.steps)), self._path, self.format)

    @property
    def _any_partition(self) -> str:
        return "*=*/" * (len(self.steps) - 1) + self._path.name

    def is_read_by(self, table: Table) -> bool:
        for path in table.paths:
            folder = path.is_dir() and self._root.parent.is_relative_to(os.path.realpath(path))
            if folder or (not path.exists() and self._root.match(os.path.realpath(path))):
                raise self._within_input(path)

        def reaches(path: Path) -> bool:
            if path.is_dir():
                return self._path.is_relative_to(os.path.realpath(path))
            found = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))
            return any(other.exists() and other.samefile(self._path) for other in found)

        return self._path.exists() and any(map(reaches, table.paths))

    def lock(self) -> None:
        if not self._locked:
            atomic.lock(self._cleanup, self._workplace, self._root.name)
            self._locked = True
            self._locked_version = self._get_version()

    def _get_version(self) -> list[int] | None:
        return get_file_version(self._path) if paths.is_file(self._path) else None

    def read_run_log(self) -> RunLog:
        return self._ledger().run_log

    def _ledger(self) -> Ledger:
        path = atomic.hidden(self._workplace, self._root.name, ".rowgate-runs")
        return Ledger(path, self.partition.label, self._path, self._stage)

    def _stage(self, target: Path) -> atomic.StagedFile:
        atomic.clear_leavings(self._workplace)
        return atomic.StagedFile(self._cleanup, self._workplace, target)

    @contextmanager
    def staging(self, guarded_like: object = None) -> Iterator[BinaryIO]:
        staged = self._stage(self._path)
        yield staged.file
        table = self if guarded_like is None else guarded_like
        if isinstance(table, DiskPlace) and table.format != "delta":
            staged.permit_like(table._permissions())
            staged.narrow(self._path.stat().st_mode if self._path.exists() else ~0)
        elif self._path.exists():  # the table's readers are not known here, so a new file is its owner's alone
            staged.permit_like(self._path)
        staged.flush()
        self._staged = staged

    def _permissions(self) -> Path | None:
        """A file that is as readable as the table is, or will be."""
        if self._staged:
            return self._staged.path
        others = self._root.glob(self._any_partition) if self.steps else ()
        return self._path if self._path.exists() else min(others, default=None)

    def commit(self, *, run_log: RunLog | None = None, row_count: int | None = None) -> None:
        if self._staged is None:
            return
        if run_log is None:
            self._rename_staged_file(self._staged)
            return
        ledger = self._ledger()
        ledger.intend(run_log, self._staged.path)
        self._rename_staged_file(self._staged)
        with suppress(OSError):  # the intent is enough
            ledger.confirm(run_log)

    def _rename_staged_file(self, staged: atomic.StagedFile) -> None:
        if self._get_version() != self._locked_version:  # other programs ignore the lock
            raise DestinationError(f"Another program changed {self.name} during this run. Publish again.")
        staged.commit()
        self._staged = None

    def reload(self) -> None:
        self._locked_version = self._get_version()

    def begin_delta_log(self, guarded_like: object = None) -> None:
        if guarded_like is not None and not self._root.exists():
            like = guarded_like if isinstance(guarded_like, DiskPlace) and guarded_like.format == "delta" else None
            self._root.mkdir(0o777 if like and not like._root.exists() else 0o700, parents=True)
            if like and like._root.exists() and like._root.stat().st_gid == self._root.stat().st_gid:
                shutil.copymode(like._root, self._root)
        (self._root / LOG).mkdir(parents=True, exist_ok=True)
