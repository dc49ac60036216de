"""CSV and TSV. Regular records go to Polars in blocks; only the others are read one by one."""

import io
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rowgate.batches import LEFTOVER, LINE, ROW, ROW_FAULTS
from rowgate.contract.model import Contract
from rowgate.header import match_header, require_width
from rowgate.layout import Fault
from rowgate.sources.files import DataFile
from rowgate.sources.grids.base import Chunk, Grid, as_leftover, cell_at, ragged
from rowgate.sources.grids.csv_head import Head, read_head, skip_sep_line
from rowgate.sources.grids.csv_records import Cursor, Dialect, Record, open_cursor
from rowgate.sources.grids.csv_scan import Records, Syntax, scan
from rowgate.sources.grids.header_row import header_notes
from rowgate.sources.grids.lines import is_undecoded
from rowgate.wording import listing, quote

BLOCK_BYTES = 2**23
_BLOCK_BYTES_PER_COLUMN = 2**16  # each column costs a few calls a block, so wide files need larger blocks
_LARGEST_BLOCK = 2**26
_DELIMITER_NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas"}


class CsvGrid(Grid):
    row_faults = ROW_FAULTS

    def __init__(self, file: DataFile, contract: Contract, first_part: CsvGrid | None = None) -> None:
        """`first_part` is given for the later parts of a table that is cut into files with one header."""
        super().__init__(file.name)
        self._file, self._contract, self._first_part = file, contract, first_part
        self._head: Head = first_part._head if first_part else read_head(file, contract)
        head, read = self._head, contract.read
        self.labels = list(head.header.labels)
        require_width(len(self.labels), file.name)
        self._needed = len(self.labels)
        if not read.strict:
            self._forgive_trailing_delimiters()
        self.skips_blank_rows = len(self.labels) > 1  # in one column, "" is a writer's way to say "an empty value"
        self.read = {"format": file.format, "encoding": read.encoding, "delimiter": head.delimiter}
        self.read["header_row"] = head.header.end or None
        if not first_part:
            self._describe()

    @property
    def head(self) -> Head:
        return self._head

    def _forgive_trailing_delimiters(self) -> None:
        while self._needed and not (self.labels[self._needed - 1] or "").strip():
            self._needed -= 1
        # One row with an empty cell too many may have slipped. If every row has them, it is how the file is written.
        rows = self._head.data
        widths = {len(cells) for cells in rows}
        if len(rows) > 1 and len(widths) == 1 and not any("".join(cells[len(self.labels) :]).strip() for cells in rows):
            self.labels += [None] * (widths.pop() - len(self.labels))

    def _describe(self) -> None:
        head, contract = self._head, self._contract
        line = "" if head.header.score or not contract.columns else head.delimiter.join(head.header.labels)
        if line.startswith(("{", "[")):
            self.notes.append("This looks like JSON. If it is, name the file .json or .jsonl, or set its format.")
        elif len(self.labels) == 1 and (mark := next((mark for mark in ";\t|," if mark in line), None)):
            self.notes.append(f"The header looks like it needs {contract.setting('delimiter', mark)}.")
        else:
            self.notes += header_notes(head.header, contract)
        usual = "\t" if self._file.format == "tsv" else ","
        if head.delimiter != (contract.read.delimiter or usual) and len(self.labels) > 1:
            found = f"Cells are separated by {_DELIMITER_NAMES.get(head.delimiter, quote(head.delimiter))}"
            if contract.read.strict:
                message = f"{found}, which is not declared. Set {contract.setting('delimiter', head.delimiter)}."
                self.faults.append(Fault("descriptor", message, status="warned"))
            else:
                self.notes.append(f"{found}.")
        if head.skip_initial_space and contract.read.skip_initial_space is None:
            self.notes.append("A space follows each separator. It was ignored.")
        if not head.records:
            self.notes.append("The file is empty.")

    def chunks(self) -> Iterator[Chunk]:
        if not self.labels:
            return
        head = self._head
        size = min(max(BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * len(self.labels)), _LARGEST_BLOCK)
        with open_cursor(self._file, self._contract, head.delimiter, head.skip_initial_space) as cursor:
            self._pass_header(cursor)
            while data := cursor.block(size):
                yield self._chunk(cursor, data)
                self.progress = cursor.stream.progress
            if cursor.cut_short:
                self.complete = False
                fault = f"{cursor.cut_short} Row {self.last_row + 1:,} and any after it could not be checked."
                lost = [(self.last_row + 1, Record([], cursor.lines + 1, fault))]
                yield partial(self._irregular, lost)

    def _pass_header(self, cursor: Cursor) -> None:
        """Move to the first row of data. A later part may repeat the header, or start with data."""
        skip_sep_line(cursor)
        header = self._head.header
        if self._first_part is None:
            self.last_row = header.end
            for _ in range(header.end):
                cursor.record()
        elif header.rows:
            with open_cursor(self._file, self._contract, self._head.delimiter, self._head.skip_initial_space) as ahead:
                skip_sep_line(ahead)
                opening = [ahead.record() for _ in range(header.end)]
            if [record and record.cells for record in opening] == [r.cells for r in self._head.records[: header.end]]:
                for _ in opening:
                    cursor.record()

    def plain_header(self) -> bytes | None:
        """The first line, if any file that starts with it and has regular records is read as this one is."""
        head, read = self._head, self._contract.read
        options = (read.comment_char, read.escape_char, read.line_terminator, read.footer_rows, read.footer_label)
        if any(options) or read.encoding != "utf-8" or len(f"{head.delimiter}{read.quote_char}".encode()) > 2:
            return None
        if head.header.rows != (1,) or head.header.score < len(self._contract.columns) or head.sep_line:
            return None
        plain_labels = len(self.labels) > 1 and all(label and label == label.strip() for label in self.labels)
        if not plain_labels or head.skip_initial_space or self.faults:
            return None
        if match_header(self.labels, self._contract, text=True).faults:
            return None
        with self._file.open() as stream:
            line = io.BufferedReader(stream).readline(BLOCK_BYTES)
        is_whole = (
            line.endswith(b"\n") and b"\r" not in line[:-2] and not any("\n" in (each or "") for each in self.labels)
        )
        return line if is_whole else None

    @property
    def syntax(self) -> Syntax:
        """Of a file with a plain header."""
        return self._syntax(Dialect(self._head.delimiter, self._contract.read.quote_char, False), None)

    def _syntax(self, dialect: Dialect, escape: str | None) -> Syntax:
        read = self._contract.read
        return Syntax(
            ord(dialect.delimiter),
            ord(dialect.quote),
            len(self.labels),
            read.double_quote,
            dialect.skip_initial_space,
            read.comment_char.encode()[0] if read.comment_char else None,
            (escape or "").encode()[:1] + b" " * (dialect.skip_initial_space and dialect.delimiter == " "),
        )

    def _chunk(self, cursor: Cursor, data: bytes) -> Chunk:
        dialect, first_line = cursor.dialect, cursor.lines + 1
        records = scan(data, syntax := self._syntax(dialect, cursor.escape))
        regular, rows, irregular = self._sort_records(cursor, records)
        lines = records.lines[:-1] + first_line
        return partial(self._frame, records, regular, rows[regular], lines[regular], irregular, dialect, syntax)

    def _sort_records(self, cursor: Cursor, records: Records) -> tuple[Any, Any, list[tuple[int, Record]]]:
        """Read the irregular records. Returns which others stand, the row number of each, and those that were read."""
        regular, count = records.regular.copy(), len(records.starts)
        steps = np.ones(count, dtype=np.int64)  # how many rows each listed record turned out to be
        lines_before, last_line = cursor.lines, cursor.lines + int(records.lines[-1])
        irregular: list[tuple[int, Record]] = []
        doubtful = np.flatnonzero(~regular & ~records.empty).tolist()
        starts = records.starts.tolist() if doubtful else []
        resume, surplus = 0, 0
        for index in doubtful:
            if index < resume:
                continue
            cursor.enter(records.data, starts[index], lines_before + int(records.lines[index]))
            resume, taken = index + 1, 0
            while record := cursor.record():
                taken += 1
                irregular.append((self.last_row + index + surplus + taken, record))
                self.complete &= not record.lost
                while resume < count and starts[resume] < cursor.offset:
                    resume += 1
                if cursor.offset == (starts[resume] if resume < count else len(records.data)):
                    break
            if (taken, resume) != (1, index + 1):
                regular[index:resume], steps[index:resume], steps[index] = False, 0, taken
                surplus += taken - (resume - index)
            last_line = max(last_line, cursor.lines)
        cursor.enter(b"", 0, last_line)
        rows = self.last_row + np.cumsum(steps)
        self.last_row = int(rows[-1])
        return regular, rows, irregular

    def _frame(
        self,
        records: Records,
        regular: Any,
        rows: Any,
        lines: Any,
        irregular: list[tuple[int, Record]],
        dialect: Dialect,
        syntax: Syntax,
    ) -> pl.DataFrame:
        frame = regular_cells(records, regular, syntax)
        cells = pl.col(frame.columns)
        if dialect.skip_initial_space:
            frame = frame.select(cells.str.strip_chars_start(" "))
        frame = frame.hstack([pl.Series(ROW, rows), pl.Series(LINE, lines)])
        if irregular:
            frame = pl.concat([frame, self._irregular(irregular)], how="diagonal").sort(ROW)
        return frame.with_columns(cells.str.replace_many(dialect.restore)) if dialect.restore else frame

    def _irregular(self, records: list[tuple[int, Record]]) -> pl.DataFrame:
        width = len(self.labels)
        rows = []
        for row, record in records:
            cells: list[str | None] = list(record.cells[:width])
            extra = missing = leftover = None
            if record.fault:
                cells = [None if cell is None or is_undecoded(cell) else cell for cell in cells]
                leftover = as_leftover(record.cells)
            elif not cells or ((self.skips_blank_rows or len(record.cells) > 1) and not "".join(record.cells).strip()):
                continue
            elif len(record.cells) > width:
                extra = f"{ragged(len(record.cells), self._needed)} A cell that holds the separator needs quotes."
                leftover = as_leftover(record.cells[width:])
            elif len(cells) < self._needed:
                missing = ragged(len(cells), self._needed) + self._lacking(len(cells))
            rows.append(
                (*cells, *[None] * (width - len(cells)), row, record.line, extra, missing, record.fault, leftover)
            )
        schema = dict.fromkeys(map(cell_at, range(width)), pl.String) | {ROW: pl.Int64, LINE: pl.Int64}
        return pl.DataFrame(rows, schema=schema | dict.fromkeys((*ROW_FAULTS, LEFTOVER), pl.String), orient="row")

    def _lacking(self, cells: int) -> str:
        names = [quote(label.strip()) for label in self.labels[cells : self._needed] if label]
        return f" It ends before {listing(names, 3)}." if self._head.header.score and names else ""


def regular_cells(records: Records, chosen: Any, syntax: Syntax) -> pl.DataFrame:
    schema = dict.fromkeys(map(cell_at, range(syntax.width)), pl.String)
    if not chosen.any():
        return pl.DataFrame(schema=schema)
    content, delimiter = records.content(chosen), chr(syntax.delimiter)
    # Polars takes some first bytes for a BOM or for compression. Then it gets a harmless first row.
    misleading = content[0] in b"\xef\x1fx("
    first_row = ("0" + delimiter * (syntax.width - 1) + "\n").encode()
    frame = pl.read_csv(
        first_row + content if misleading else content,
        has_header=False,
        schema=schema,
        separator=delimiter,
        quote_char=chr(syntax.quote),
        empty_string_is_null=False,
    )
    return frame.slice(1) if misleading else frame
