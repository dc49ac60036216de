"""Keeps report files out of destinations and quarantines."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rowgate.databases.relations import Relation
from rowgate.databases.urls import DatabaseUrl, is_database
from rowgate.errors import ContractError
from rowgate.report import Report

DATASET_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".delta")
_QUARANTINE_ENDING = "_quarantine"
_DATABASE_SIDECAR_ENDINGS = ("-journal", "-wal", "-shm", ".wal", ".tmp")  # SQLite's, then DuckDB's
_STATE_FILE_NAME = re.compile(r"\..*\.rowgate-(runs|lock|stage)", re.DOTALL)


class ProtectedPath(NamedTuple):
    """A file or directory that holds rows. It need not exist yet."""

    path: Path
    description: str


def list_protected_paths(*, destination: object, quarantine: object) -> list[ProtectedPath]:
    """The arguments are `to` and `quarantine_to` of a publish, or None.

    The default quarantine is always included, because an earlier or a later run may use it.
    """
    protected_paths = [*_list_database_files(destination), *_list_database_files(quarantine)]
    if destination_path := _parse_local_path(destination):
        protected_paths.append(ProtectedPath(destination_path, "the destination"))
        if default_quarantine_path := _get_default_quarantine_path(destination_path):
            protected_paths.append(ProtectedPath(default_quarantine_path, "the quarantine"))
    quarantine_path = _parse_local_path(quarantine)
    if quarantine_path and not _is_table_name(quarantine, destination=destination):
        protected_paths.append(ProtectedPath(quarantine_path, "the quarantine"))
    return protected_paths


def list_reported_paths(report: Report) -> list[ProtectedPath]:
    """The destinations and quarantines that `report` names."""
    protected_paths = []
    for table in report.tables:
        protected_paths += list_protected_paths(
            destination=table.published.to if table.published else None,
            quarantine=table.quarantined.to if table.quarantined else None,
        )
    return protected_paths


def require_outside_datasets(output: str | os.PathLike[str], protected_paths: Sequence[ProtectedPath]) -> None:
    """Raises ContractError if `output` collides with a protected path, or with a dataset recognised on disk."""
    name = os.fspath(output)
    if "\0" in name:
        raise ContractError("The name of a report file cannot contain a NUL character.")
    enclosing_paths = _list_enclosing_paths(Path(output))
    for path, description in protected_paths:
        if _is_same_path(Path(output), path):
            raise ContractError(f"{name} would overwrite {description}, {path}. Name another file.")
        if any(_is_same_path(enclosing_path, path) for enclosing_path in enclosing_paths):
            raise ContractError(f"{name} is inside {description}, {path}. Name a file outside it.")
        if any(_is_same_path(Path(output), enclosing_path) for enclosing_path in _list_enclosing_paths(path)):
            raise ContractError(f"{name} is a parent directory of {description}, {path}. Name another file.")
    for path in enclosing_paths:
        if dataset_description := _identify_dataset(path, ignored_paths=enclosing_paths):
            raise ContractError(f"Cannot write the report file {name}: {path} is {dataset_description}. Name another.")


def _list_database_files(location: object) -> Iterator[ProtectedPath]:
    database = location.database if isinstance(location, Relation) else None
    if isinstance(location, str | os.PathLike) and is_database(location):
        with suppress(ContractError):  # the run itself reports a malformed URL
            database = DatabaseUrl.parse(os.fspath(location))
    if isinstance(database, DatabaseUrl) and database.is_file and "\0" not in database.path:
        yield ProtectedPath(database.file, "the database")
        for ending in _DATABASE_SIDECAR_ENDINGS:
            yield ProtectedPath(Path(os.path.realpath(database.file) + ending), "a working file of the database")


def _parse_local_path(location: object) -> Path | None:
    if not isinstance(location, str | os.PathLike) or is_database(location):
        return None
    text = os.fspath(location)
    return None if not text or "://" in text or "\0" in text else Path(text)


def _is_table_name(quarantine: object, *, destination: object) -> bool:
    """Beside a destination table, a bare name is a table in the same database."""
    if not isinstance(quarantine, str) or os.sep in quarantine or quarantine.lower().endswith(DATASET_SUFFIXES):
        return False
    return destination is None or isinstance(destination, Relation) or is_database(destination)


def _get_default_quarantine_path(destination: Path) -> Path | None:
    if destination.name in ("", ".."):
        destination = Path(os.path.realpath(destination))
    if not destination.name:  # the root directory has no sibling
        return None
    suffix = destination.suffix if destination.suffix.lower() in DATASET_SUFFIXES else ""
    return destination.with_name(destination.name.removesuffix(suffix) + _QUARANTINE_ENDING + suffix)


def _list_enclosing_paths(path: Path) -> list[Path]:
    """`path` and its ancestors, with links resolved. A link inside a dataset belongs to it, wherever it points."""
    resolved_path = Path(os.path.realpath(path))
    written_path = Path(os.path.abspath(path))
    written_ancestors = (Path(os.path.realpath(parent)) for parent in written_path.parents)
    return list(dict.fromkeys([resolved_path, *resolved_path.parents, *written_ancestors]))


def _is_same_path(first: Path, second: Path) -> bool:
    try:
        return os.path.samefile(first, second)  # also detects hard links and case-insensitive file systems
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def _identify_dataset(path: Path, *, ignored_paths: Sequence[Path]) -> str | None:
    """Describes `path` if its name or its content shows that it belongs to a destination or a quarantine."""
    if _STATE_FILE_NAME.fullmatch(path.name):
        return "reserved for a destination's run-id log, lock or stage"
    if _has_quarantine_name(path):
        return "reserved for a quarantine"
    return _identify_dataset_directory(path, ignored_paths=ignored_paths)


def _has_quarantine_name(path: Path) -> bool:
    if path.suffix.lower() in DATASET_SUFFIXES:
        return path.stem.endswith(_QUARANTINE_ENDING)
    if not path.name.endswith(_QUARANTINE_ENDING):
        return False
    # Without a suffix the name may be a coincidence, so the destination must exist.
    destination = path.parent / path.name.removesuffix(_QUARANTINE_ENDING)
    return _identify_dataset_directory(destination, ignored_paths=()) is not None


def _identify_dataset_directory(path: Path, *, ignored_paths: Sequence[Path]) -> str | None:
    if os.path.isdir(path / "_delta_log"):
        return "a Delta table"
    if _is_partitioned_dataset(path, ignored_paths=ignored_paths):
        return "a partitioned table"
    return None


def _is_partitioned_dataset(directory: Path, *, ignored_paths: Sequence[Path]) -> bool:
    """True if `directory` holds only `column=value` directories, hidden entries and `ignored_paths`."""
    partitions = []
    try:
        with os.scandir(directory) as entries:
            for entry in entries:
                if "=" in entry.name and entry.is_dir():
                    partitions.append(Path(entry.path))
                elif not entry.name.startswith((".", "_")) and Path(entry.path) not in ignored_paths:
                    return False
        return any(map(_has_partition_file, partitions))
    except OSError:
        return False


def _has_partition_file(partition: Path) -> bool:
    """A publish names each partition's file data.<format>."""
    for _, directory_names, file_names in os.walk(partition):
        if any(f"data{suffix}" in file_names for suffix in DATASET_SUFFIXES):
            return True
        directory_names[:] = [name for name in directory_names if "=" in name]
    return False
