"""Tells whether a path is a Delta table or reaches into one.

A table's folder also holds files that are no longer part of it, and VACUUM deletes those that its log does not name. So
it is never read or written as a plain folder.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from rowgate.access import Access
from rowgate.errors import SourceError
from rowgate.stores.urls import ObjectUrl

LOG = "_delta_log"


def is_table(location: Path | ObjectUrl, access: Access) -> bool:
    if isinstance(location, Path):
        return os.path.isdir(location / LOG)
    found = (store := access.store(location)).find(location.key)  # reading one object needs no right to list
    return not (found and found.size) and store.holds_any(f"{location.as_folder}{LOG}/")


def tables_among(files: Iterable[str]) -> list[str]:
    """The folders whose logs hold some of these files."""
    return list(dict.fromkeys(file.partition(f"/{LOG}/")[0] for file in files if f"/{LOG}/" in file))


def up_through_partitions(folder: Path | ObjectUrl) -> Iterator[Path | ObjectUrl]:
    """The folder and, for as long as they are named like day=2026-03-01, the one above."""
    yield folder
    while "=" in folder.name:
        yield (folder := folder.parent)


def table_around(location: Path | ObjectUrl, access: Access) -> Path | ObjectUrl | None:
    """The table that has this in its own folder, or in that of a partition."""
    for folder in up_through_partitions(location.parent):
        try:
            if folder != location and is_table(folder, access):
                return folder
        except OSError as error:
            # A user may have rights in one partition only.
            if folder == location.parent or getattr(error, "status", None) != 403:
                raise
    return None


def inside_delta(table: object) -> SourceError:
    return SourceError(
        f"{table} is a Delta table, so not every file in it is data. Name the table itself, and use --where."
    )
