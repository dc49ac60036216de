"""Reads CSV one record at a time with the standard library. This is the slow path, and it defines what a file means."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from rowgate import limits
from rowgate.contract.model import Contract
from rowgate.errors import SourceError
from rowgate.sources.files import DataFile, Unpacked
from rowgate.sources.grids.lines import LINE, Lines, decoded, is_undecoded

_STAND_INS = "\x1f\x1e\x1d\x1c\x01\x02\x03\x04\x05\x06\x07"


class Record(NamedTuple):
    cells: list[str]
    line: int
    fault: str | None = None
    lost: bool = False  # whether its lines may have held other rows


@dataclass
class Dialect:
    """One-byte marks. Longer ones are swapped for stand-ins in the text, which `restore` undoes in the cells."""

    delimiter: str
    quote: str
    skip_initial_space: bool
    restore: dict[str, str] = field(default_factory=dict)


def encoding_advice(contract: Contract) -> str:
    western, wide = (contract.setting("encoding", name) for name in ("cp1252", "utf-16"))
    return f'Save the file as UTF-8, or name its encoding: {western} for Excel\'s CSV, {wide} for its "Unicode Text".'


@contextmanager
def open_cursor(file: DataFile, contract: Contract, delimiter: str, skip_initial_space: bool) -> Iterator[Cursor]:
    with file.open() as stream:
        yield Cursor(stream, file.name, contract, Dialect(delimiter, contract.read.quote_char, skip_initial_space))


class Cursor:
    """A place in a CSV file. It hands out blocks of whole lines, and single records from any line start."""

    def __init__(self, stream: Unpacked, name: str, contract: Contract, dialect: Dialect) -> None:
        self._name = name
        self._contract = contract
        self._read = read = contract.read
        self._file = Lines(stream, name, read.encoding)
        self._block, self.offset = b"", 0
        self.stream = stream
        self.dialect = dialect
        self.lines = 0  # how many have been read
        self._swap_long_marks()
        csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
        self._reader = csv.reader(
            iter(self._line, ""),
            delimiter=dialect.delimiter,
            quotechar=dialect.quote,
            doublequote=read.double_quote,
            escapechar=self.escape,
            skipinitialspace=dialect.skip_initial_space,
            strict=True,
        )

    @property
    def escape(self) -> str | None:
        return None if self._read.escape_char == self._read.quote_char else self._read.escape_char

    @property
    def cut_short(self) -> str | None:
        """Why the text ended before the file did."""
        if self._file.undecodable:
            return f"The file is not {self._read.encoding} text from here on. {encoding_advice(self._contract)}"
        return "The archive is damaged or incomplete." if self.stream.damaged else None

    def block(self, size: int) -> bytes:
        return self._file.block(size)

    def enter(self, block: bytes, offset: int, lines: int) -> None:
        """Read records from inside a block that has been handed out. The file goes on where the block ends."""
        self._block, self.offset, self.lines = block, offset, lines

    def peek(self) -> str:
        match = LINE.match(self._block, self.offset)
        return decoded(match[0] if match else self._file.peek())

    def skip_line(self) -> None:
        self._line()

    def record(self) -> Record | None:
        start = self.lines + 1
        if self._read.comment_char and self.peek().startswith(self._read.comment_char):
            self.skip_line()
            return Record([], start)
        try:
            cells = next(self._reader, None)
        except csv.Error as error:
            return self._broken(str(error), start)
        if cells is None:
            return None
        text = "".join(cells)
        if len(text) > limits.CELL_CHARACTERS and max(map(len, cells)) > limits.CELL_CHARACTERS:
            raise self._cell_too_large(start)
        if is_undecoded(text):
            fault = f"The row holds bytes that are not {self._read.encoding}. {encoding_advice(self._contract)}"
            return Record(cells, start, fault)
        return Record(cells, start)

    def _cell_too_large(self, line: int) -> SourceError:
        limit = f"{limits.CELL_CHARACTERS:,} characters"
        return SourceError(f"Line {line:,} of {self._name} has a cell of over {limit}, which is the limit.")

    def _broken(self, error: str, start: int) -> Record:
        if "field limit" in error and self.lines == start:
            raise self._cell_too_large(start)
        if "field limit" in error or "end of data" in error:
            self.offset = len(self._block)
            self._file.replace(b"")
            fault = f"A quote on line {start:,} is never closed. This row and all after it could not be checked."
        elif self.lines > start:
            fault = (
                f"A quote on line {start:,} is not closed where it should be."
                f" The rows on lines {start:,} to {self.lines:,} could not be checked."
            )
        else:
            fault = "Text follows a closing quote, so the row could not be checked. Write a quote inside quotes twice."
        return Record([], start, fault, lost=True)

    def _line(self) -> str:
        if match := LINE.match(self._block, self.offset):
            line, self.offset = match[0], match.end()
        else:
            line = self._file.line()
        self.lines += bool(line)
        return decoded(line)

    def _swap_long_marks(self) -> None:
        dialect, ending = self.dialect, self._read.line_terminator
        odd_ending = ending and ending not in ("\n", "\r\n", "\r")
        long_marks = [mark for mark in (dialect.delimiter, dialect.quote) if len(mark.encode()) > 1]
        if not odd_ending and not long_marks:
            return
        text = decoded(self._file.everything())
        if odd_ending:
            text, long_marks = text.rstrip("\r\n"), [*long_marks, "\r", "\n"]
        unused = [mark for mark in _STAND_INS if mark not in text]
        if len(unused) < len(long_marks):
            raise SourceError(f"{self._name} holds so many control characters that it cannot be a text table.")
        swaps = dict(zip(long_marks, unused, strict=False))
        if ending and odd_ending:
            swaps = {ending: "\n"} | swaps
        text = re.sub("|".join(map(re.escape, sorted(swaps, key=len, reverse=True))), lambda mark: swaps[mark[0]], text)
        dialect.delimiter = swaps.get(dialect.delimiter, dialect.delimiter)
        dialect.quote = swaps.get(dialect.quote, dialect.quote)
        dialect.restore = {stand_in: mark for mark, stand_in in swaps.items()}
        self._file.replace(text.encode(errors="surrogateescape"))
