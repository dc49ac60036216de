"""Detects that an input file changed while it was read, so that a verdict covers one version of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rowgate.errors import SourceError

if TYPE_CHECKING:
    from rowgate.sources.files import DataFile


class FileVersion(NamedTuple):
    device: int
    inode: int
    size: int
    modified_ns: int
    changed_ns: int  # unlike the modification time, a writer cannot restore it


def read_file_version(path: Path) -> FileVersion | None:
    """None if `path` is not accessible."""
    try:
        status = path.stat()
    except OSError:
        return None
    return FileVersion(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@contextmanager
def verify_unchanged(files: Iterable[DataFile]) -> Iterator[None]:
    """Raise SourceError on exit if one of `files` no longer has its recorded version.

    That error replaces any error from the block, which would blame the file's content for the concurrent write.
    """
    import polars as pl  # a SQL check imports this module, and must not load Polars

    try:
        yield
    except Exception, pl.exceptions.PanicException:
        _compare_versions(files)
        raise
    _compare_versions(files)


def _compare_versions(files: Iterable[DataFile]) -> None:
    for file in files:
        if file.version is not None and read_file_version(file.path) != file.version:
            raise SourceError(
                f"{file.name} changed while it was being read. Run again after its writer has finished."
            ) from None
