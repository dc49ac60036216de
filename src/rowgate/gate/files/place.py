"""Where a table's file lies: at a path or a URL, or in a partition's folder below it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import BinaryIO

import polars as pl

from rowgate.access import Absent, Access
from rowgate.errors import DestinationError
from rowgate.gate.destinations import FORMATS_BY_SUFFIX
from rowgate.gate.files.partition_directories import (
    format_directory_name,
    is_directory_of_column,
    select_directories,
    select_partition_paths,
)
from rowgate.gate.files.retained_keys import SourceOpener
from rowgate.gate.partitions import Partition
from rowgate.gate.run_log import RunLog
from rowgate.sources import hive
from rowgate.sources.delta import DeltaAddress
from rowgate.sources.delta_folders import LOG
from rowgate.sources.files import FORMATS, DataFile
from rowgate.sources.listing import Listing, list_files
from rowgate.sources.locations import open_listing
from rowgate.sources.opening import open_files
from rowgate.stores.urls import ObjectUrl
from rowgate.tables import Table
from rowgate.wording import first_line


class Place:
    """What a destination and a quarantine need of a disk or an object store. Its methods may raise OSError."""

    identity: object
    spill_folder: Path | None = None

    def __init__(self, location: Path | ObjectUrl, format: str, partition: Partition, access: Access) -> None:
        self._access = access
        self._location, self.name, self.format, self.partition = location, str(location), format, partition
        self.steps: list[str] = []  # from the table's root to its file, if it has partition directories

    @property
    def _has_partition_directories(self) -> bool:
        return bool(self.partition) and self.format != "delta"

    def sibling(self, ending: str) -> Path | ObjectUrl:
        """Where a table lies whose name has this ending too."""
        location = self._location
        if isinstance(location, Path) and location.name in ("", ".."):
            location = location.resolve()
        name = PurePath(location.name)
        suffix = name.suffix if name.suffix.lower() in FORMATS_BY_SUFFIX else ""
        return location.with_name(location.name.removesuffix(suffix) + ending + suffix)

    def size(self) -> int | None:
        """Of its file, or None if there is none."""
        raise NotImplementedError

    def file(self) -> DataFile:
        raise NotImplementedError

    def get_recorded_row_count(self) -> int | None:
        """Return the `row_count` that `commit` stored with the current file, if it did."""
        return None

    def find_files(self, partition: Partition, *, include_own_file: bool) -> SourceOpener | None:
        """Return a function that opens the data files in `partition`, of any tool, or None if it has none."""
        if not self.steps:
            return partial(open_files, [self.file()]) if include_own_file and self.size() else None
        reference = str(self._location)
        try:
            listing = list_files(reference, Path(), self._access)
        except Absent:
            return None
        directories = {entry.folders for entry in listing.entries}
        directories |= {PurePath(name).parts[:-1] for name in listing.passed_over}
        selected = select_partition_paths(directories, partition)
        if not include_own_file or not self.size():
            selected.discard(tuple(self.steps[:-1]))
        for name in listing.passed_over:
            if (directory := PurePath(name).parts[:-1]) and directory in selected:
                raise DestinationError(f"Cannot compare keys with {name} in {self.name}: its format is unknown.")
        entries = [entry for entry in listing.entries if entry.folders in selected]
        return partial(open_listing, reference, Listing(entries, [])) if entries else None

    def is_read_by(self, table: Table) -> bool:
        """Raises DestinationError if it would become a part of the input."""
        raise NotImplementedError

    def lock(self) -> None:
        raise NotImplementedError

    def read_run_log(self) -> RunLog:
        """Return the runs that were appended to its file."""
        raise NotImplementedError

    def staging(self, guarded_like: object = None) -> AbstractContextManager[BinaryIO]:
        """The file that `commit` makes visible. A quarantine is no more readable than what it is `guarded_like`."""
        raise NotImplementedError

    def commit(self, *, run_log: RunLog | None = None, row_count: int | None = None) -> None:
        """Make the staged file visible, unless another program has changed the existing file since `lock`.

        Args:
            run_log: Replaces the file's run log. None for a quarantine, which has none.
            row_count: The number of rows in the staged file, if it is known.
        """
        raise NotImplementedError

    def reload(self) -> None:
        """Take the file that `commit` wrote as the existing file, so that it can be replaced again."""
        raise NotImplementedError

    def delta_address(self) -> DeltaAddress:
        return DeltaAddress.of(self._location, self._access)

    def begin_delta_log(self, guarded_like: object = None) -> None:
        """So that the files of a first write that is killed are never taken for a plain folder's."""
        raise NotImplementedError

    def _names_in(self, folders: Sequence[str]) -> Iterable[str]:
        """What lies in a folder below the root."""
        raise NotImplementedError

    def _require_layout(self, is_file: bool, is_folder: bool) -> None:
        """The arguments tell what is at the root now."""
        if is_file and (self.partition or self.format == "delta"):
            kind = "Delta" if self.format == "delta" else "partitioned"
            raise DestinationError(f"{self.name} is a file, but a {kind} table is a folder.")
        if self.format == "delta":
            if LOG not in (names := list(self._names_in([]))) and any(name[0] != "." for name in names):
                raise DestinationError(f"{self.name} holds other files, and is not a Delta table. Name another place.")
        elif is_folder and not self.partition:
            raise DestinationError(
                f"{self.name} is not a plain file, so it cannot be replaced in one step."
                " To write one of its partitions, name it with --partition."
            )
        if self._has_partition_directories:
            self._resolve_steps()

    def _resolve_steps(self) -> None:
        """Set `steps` to the partition's existing directories, however their values are written, or to new ones."""
        file_name = f"data.{self.format}"
        self._require_same_layout()
        for column_name in self.partition.values:
            names = self._list_visible_names(self.steps)
            for name in names:
                if not is_directory_of_column(name, column_name):
                    raise self._create_layout_error([*self.steps, name])
            matches = select_directories(names, self.partition, column_name)
            if len(matches) > 1:
                paths = " and ".join("/".join([*self.steps, name]) for name in sorted(matches))
                raise DestinationError(
                    f"{self.name} has several directories for one partition: {paths}. Merge or remove them."
                )
            self.steps.append(matches[0] if matches else format_directory_name(self.partition, column_name))
        for name in self._list_visible_names(self.steps):
            if name != file_name:
                raise self._create_layout_error([*self.steps, name])
        self.steps.append(file_name)

    def _require_same_layout(self) -> None:
        """Raise DestinationError if an existing partition has other columns or another format. One stands for all."""
        path: list[str] = []
        while names := self._list_visible_names(path):
            path.append(min(names))
        if not path or "=" in path[-1]:  # there is no file to compare with
            return
        column_names = list(hive.named_values(path[:-1]))
        file_format = FORMATS.get(PurePath(path[-1].removesuffix(".gz")).suffix.lower(), self.format)
        if set(column_names) != set(self.partition.values) or file_format != self.format:
            raise self._create_layout_error(path)

    def _list_visible_names(self, directories: Sequence[str]) -> list[str]:
        """Return the names in a directory below the root, except hidden files and markers such as _SUCCESS."""
        return [name for name in self._names_in(directories) if name[0] != "." and (name[0] != "_" or "=" in name)]

    def _create_layout_error(self, path: Sequence[str]) -> DestinationError:
        directories = [format_directory_name(self.partition, column_name) for column_name in self.partition.values]
        message = (
            f"{self.name} holds {'/'.join(path)}, which would stand beside the new rows."
            f" Rowgate replaces a partition as one file, {'/'.join(directories)}/data.{self.format}."
        )
        if any(is_directory_of_column(path[-1], column_name) for column_name in self.partition.values):
            message += " Name the partition's columns in the folders' order."
        return DestinationError(message)

    def _within_input(self, source: object) -> DestinationError:
        return DestinationError(
            f"{self.name} would be part of the input, {source}, and be read again. Put it elsewhere."
        )

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            cause = getattr(error, "strerror", None) or first_line(error)
            raise DestinationError(f"Cannot write {self.name}: {cause.rstrip('.')}.") from None


class AtPlace:
    """What every destination and quarantine outside a database does alike."""

    def __init__(self, place: Place) -> None:
        self.place, self.name, self.identity = place, place.name, place.identity

    @property
    def spill_folder(self) -> Path | None:
        return self.place.spill_folder

    def is_read_by(self, table: Table) -> bool:
        with self.place.writing():
            return self.place.is_read_by(table)

    def is_named_in(self, query: str) -> bool:
        return False  # a query on local rows can read no file

    def lock(self) -> None:
        with self.place.writing():
            self.place.lock()

    def lock_as_input(self) -> None:
        self.lock()

    def shares_transaction_with(self, destination: object) -> bool:
        return False
