"""Refuses a Parquet file with an INTERVAL, on which Polars panics without naming the column."""

import os
import re

from rowgate.errors import SourceError
from rowgate.sources.files import DataFile
from rowgate.wording import listing, quote

# A schema element in compact Thrift: 12 fixed bytes, a repetition, a name after its length, and converted type 21.
_INTERVAL = re.compile(rb"\x15\x0e\x15\x18\x15[\x00\x02\x04]\x18[\x80-\xff]?[\x00-\x7f]([^\x00-\x1f]*)\x25\x2a")
_TAIL = 8  # the footer's length, and PAR1


def refuse_intervals(file: DataFile) -> None:
    if found := [quote(name.decode(errors="replace")) for name in _INTERVAL.findall(_footer(file))]:
        raise SourceError(
            f"Cannot read {file.name}: Parquet's INTERVAL type is not supported, and is used for {listing(found)}."
            " Write it as a number of seconds or as text."
        )


def _footer(file: DataFile) -> bytes:
    """Empty if it is not at hand. The reader then says what is wrong."""
    if file.compression:
        return b""
    try:
        with file.path.open("rb") as stream:
            stream.seek(-_TAIL, os.SEEK_END)
            length, magic = int.from_bytes(stream.read(4), "little"), stream.read()
            stream.seek(-_TAIL - length, os.SEEK_END)
            return stream.read(length) if magic == b"PAR1" else b""
    except OSError:
        return b""
