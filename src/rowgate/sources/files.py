"""Tells a data file by its name, and opens it, unpacked."""

from __future__ import annotations

import gzip
import io
import os
import string
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from rowgate import limits
from rowgate.contract.reading import COMPRESSIONS, Read
from rowgate.errors import SourceError
from rowgate.sources.file_versions import FileVersion, read_file_version
from rowgate.wording import quote, suggestion

if TYPE_CHECKING:
    from rowgate.sources.hive import FolderCell

FORMATS = {
    **{f".{name}": name for name in ("csv", "tsv", "parquet", "xlsx", "xls", "xlsb", "ods", "json", "jsonl")},
    ".tab": "tsv",
    ".pq": "parquet",
    ".xlsm": "xlsx",
    ".ndjson": "jsonl",
}
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile)


class Damaged(SourceError):
    """The file is there, but is not what it claims to be. That is the data's fault."""


@dataclass(frozen=True)
class DataFile:
    name: str
    path: Path
    format: str
    compression: str | None = None
    member: str | None = None  # of a zip archive
    neighbours: tuple[str, ...] = ()  # the archive's other files, which are no part of the table
    folders: Mapping[str, FolderCell] = field(default_factory=dict, compare=False)  # cells that all its rows have
    version: FileVersion | None = field(default=None, compare=False)  # of an input, from before its first read

    @contextmanager
    def open(self) -> Iterator[Unpacked]:
        with ExitStack() as opened:
            try:
                raw = opened.enter_context(self.path.open("rb"))
                stream: Any = raw
                if self.compression == "gz":
                    stream = opened.enter_context(gzip.open(raw))
                elif self.member:
                    stream = opened.enter_context(zipfile.ZipFile(raw).open(self.member))
            except zipfile.BadZipFile:
                raise damaged_archive(self.name) from None
            except (OSError, RuntimeError, NotImplementedError) as error:
                cause = error.strerror if isinstance(error, OSError) else "it is encrypted, or packed in an unknown way"
                raise SourceError(f"Cannot read {self.name}: {cause}.") from None
            yield Unpacked(stream, raw, self)

    def content(self) -> bytes:
        with self.open() as stream:
            content = io.BufferedReader(stream, 2**20).read()
        if stream.damaged:
            raise damaged_archive(self.name)
        return content


class Unpacked(io.RawIOBase):
    """A file's bytes. Where an archive is cut short they simply end, and `damaged` is set."""

    def __init__(self, stream: Any, raw: Any, file: DataFile) -> None:
        self._stream, self._raw, self._file = stream, raw, file
        self._packed_size = os.fstat(raw.fileno()).st_size
        self._unpacked_size = 0
        self.damaged = False

    @property
    def progress(self) -> float:
        return float(self._raw.tell() / max(self._packed_size, 1))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count: int = 0 if self.damaged else self._stream.readinto1(buffer)
        except _DAMAGE:
            self.damaged, count = True, 0
        except OSError as error:
            raise SourceError(f"Cannot read {self._file.name}: {error.strerror or error}.") from None
        self._unpacked_size += count
        require_modest(self._unpacked_size, self._raw.tell(), self._file.name)
        return count


def require_modest(unpacked: int, packed: int, name: str) -> None:
    if unpacked > max(limits.UNPACKED_FLOOR_BYTES, packed * limits.UNPACKED_RATIO):
        raise SourceError(
            f"{name} unpacks to over {limits.UNPACKED_FLOOR_BYTES // 2**20:,} MiB and over"
            f" {limits.UNPACKED_RATIO} times its size, which is the limit. If it is what you expect, unpack it first."
        )


def damaged_archive(name: str) -> Damaged:
    return Damaged(f"{name} is a damaged or incomplete archive. None of its rows could be checked.")


def is_hidden(relative: PurePath) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in relative.parts)


def is_data(relative: PurePath) -> bool:
    """Not a hidden file, a writer's marker such as _SUCCESS, an office lock file, a descriptor or a note."""
    folders = (part for part in relative.parts[:-1] if not (part.startswith("_") and "=" in part))  # not _day=1
    if any(part.startswith((".", "_", "~$")) for part in (*folders, relative.name)):
        return False
    suffix = relative.suffix.lower()
    described = relative.name.lower().endswith(("datapackage.json", "schema.json", ".rowgate.json"))
    return (suffix in FORMATS or suffix in COMPRESSIONS) and not described


def format_of(path: PurePath, read: Read) -> str:
    inner = PurePath(path.stem if path.suffix.lower() in COMPRESSIONS else path.name)
    return read.format or FORMATS.get(inner.suffix.lower(), "csv")


def get_encoding(file_format: str, read: Read) -> str:
    """The encoding in which a text file of `file_format` is read.

    The JSON Lines that Rowgate writes under another encoding than UTF-8 is ASCII. So an encoding that cannot read
    ASCII, such as UTF-16, applies to JSON Lines only if `read.format` declares that it describes such a file.
    """
    reads_ascii = string.printable.encode().decode(read.encoding, "replace") == string.printable
    if file_format == "jsonl" and read.format != "jsonl" and not reads_ascii:
        return "utf-8"
    return read.encoding


def describe_file(name: str, path: Path, read: Read) -> list[DataFile]:
    """One file, or each data file in a zip archive."""
    if path.suffix.lower() in (".bz2", ".xz", ".zst", ".7z", ".rar", ".tar", ".tgz"):
        raise SourceError(f"Rowgate cannot unpack {name}. It reads gz and zip.")
    compression = read.compression or COMPRESSIONS.get(path.suffix.lower())
    file = DataFile(name, path, format_of(path, read), compression, version=read_file_version(path))
    if file.compression != "zip":
        return [file]
    try:
        with zipfile.ZipFile(path) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    except zipfile.BadZipFile, NotImplementedError, UnicodeError:
        raise damaged_archive(name) from None
    except OSError as error:
        raise SourceError(f"Cannot read {name}: {error.strerror}.") from None
    require_modest(sum(entry.file_size for entry in entries), path.stat().st_size, name)
    names = sorted(entry.filename for entry in entries if not is_hidden(PurePath(entry.filename)))
    members = [member for member in names if len(names) == 1 or is_data(PurePath(member))]
    if read.member:
        if read.member not in names:
            raise Damaged(f"{name} holds no file {quote(read.member)}.{suggestion(read.member, names)}")
        members = [read.member]
    if not members:
        raise SourceError(f"There are no data files in {name}. Rowgate looks for {', '.join(FORMATS)}.")
    return [
        replace(
            file,
            name=name if len(members) == 1 else f"{name}/{member}",
            format=read.format or FORMATS.get(PurePath(member).suffix.lower(), file.format),
            member=member,
            neighbours=() if read.member else tuple(other for other in names if other not in members),
        )
        for member in members
    ]
