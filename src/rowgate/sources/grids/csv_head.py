"""Works out a CSV file's delimiter and header from its first rows. The contract's column names decide."""

import re
from dataclasses import dataclass

from rowgate.contract.model import Contract
from rowgate.sources.files import Damaged, DataFile
from rowgate.sources.grids.csv_records import Cursor, Record, encoding_advice, open_cursor
from rowgate.sources.grids.header_row import HEAD_ROWS, FoundHeader, find_header, require_no_data_above

_DELIMITERS = (",", ";", "\t", "|")
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?\1*\s*', re.IGNORECASE)
_HEAD_CHARACTERS = 2**20


@dataclass(frozen=True)
class Head:
    delimiter: str
    skip_initial_space: bool
    sep_line: bool
    records: list[Record]
    header: FoundHeader
    cut_short: str | None

    def has_same_layout(self, other: Head) -> bool:
        """Whether the same bytes give the same rows under both."""
        same_dialect = (self.delimiter, self.skip_initial_space) == (other.delimiter, other.skip_initial_space)
        return same_dialect and (self.header.rows, self.header.labels) == (other.header.rows, other.header.labels)

    @property
    def data(self) -> list[list[str]]:
        """The first rows below the header that hold anything."""
        return [record.cells for record in self.records[self.header.end :] if any(map(str.strip, record.cells))]


def read_head(file: DataFile, contract: Contract) -> Head:
    read = contract.read
    best: Head | None = None
    for delimiter in _candidates(file, contract):
        head = _try(file, contract, delimiter, bool(read.skip_initial_space))
        if read.skip_initial_space is None and delimiter != " " and _might_be_spaced(head):
            head = _spaced(head, _try(file, contract, delimiter, True))
        if best is None or _merit(head, contract) > _merit(best, contract):
            best = head
        # With one column named, every delimiter fits the header equally well.
        if best.header.score == len(contract.columns) > 0 and (best.header.end <= 1 or best.header.score > 1):
            break
    assert best
    _require_readable(best, file, contract)
    require_no_data_above([record.cells for record in best.records], best.header, contract, file.name)
    return best


def possible_heads(file: DataFile, contract: Contract) -> list[Head]:
    """The first rows under each delimiter that the file may have, where there are no column names to go by."""
    heads = [_try(file, contract, mark, bool(contract.read.skip_initial_space)) for mark in _candidates(file, contract)]
    if not any(head.records and not head.records[0].fault for head in heads):
        _require_readable(heads[0], file, contract)
    return heads


def _candidates(file: DataFile, contract: Contract) -> list[str]:
    if contract.read.delimiter:
        return [contract.read.delimiter]
    with open_cursor(file, contract, ",", False) as cursor:
        if declared := _SEP_LINE.fullmatch(cursor.peek()):
            return [declared[1]]
    order = sorted(_DELIMITERS, key=lambda delimiter: delimiter != "\t") if file.format == "tsv" else list(_DELIMITERS)
    if not contract.read.strict and any(contract.spelt(name).decimal_char == "," for name in contract.columns):
        order.sort(key=lambda delimiter: delimiter == ",")
    return [delimiter for delimiter in order if delimiter not in (contract.read.quote_char, contract.read.escape_char)]


def _merit(head: Head, contract: Contract) -> tuple[int, ...]:
    header = head.header
    if header.score:
        return header.score, -header.end
    return 0, bool(header.better_row), len(header.labels) if contract.columns else len(header.labels) > 1


def skip_sep_line(cursor: Cursor) -> bool:
    """A spreadsheet does not show this line, so it is no row."""
    found = bool(_SEP_LINE.fullmatch(cursor.peek()))
    if found:
        cursor.skip_line()
    return found


def _try(file: DataFile, contract: Contract, delimiter: str, skip_initial_space: bool) -> Head:
    records: list[Record] = []
    placed = max(contract.read.header_row or (0,))
    with open_cursor(file, contract, delimiter, skip_initial_space) as cursor:
        sep_line, size = skip_sep_line(cursor), 0
        while len(records) < placed + HEAD_ROWS and (size < _HEAD_CHARACTERS or len(records) < placed + 3):
            if (record := cursor.record()) is None:
                break
            records.append(record)
            size += sum(map(len, record.cells))
        restore = str.maketrans(cursor.dialect.restore)
        cells = [[cell.translate(restore) for cell in record.cells] if restore else record.cells for record in records]
        return Head(delimiter, skip_initial_space, sep_line, records, find_header(cells, contract), cursor.cut_short)


def _might_be_spaced(head: Head) -> bool:
    return any(cell.startswith(" ") for record in head.records for cell in record.cells[1:2])


def _spaced(plain: Head, trimmed: Head) -> Head:
    """The trimmed reading, if spaces follow the delimiters in the header and, as a rule, below it.

    A cell in quotes may lack its space, or fall apart if the space is kept, so not every cell need agree.
    """

    def mostly_spaced(records: list[Record]) -> bool:
        spaced = [cell.startswith(" ") for record in records for cell in record.cells[1:] if cell]
        return 2 * sum(spaced) > len(spaced) or not spaced

    end = trimmed.header.end
    return (
        trimmed if mostly_spaced(plain.records[max(end - 1, 0) : end]) and mostly_spaced(plain.records[end:]) else plain
    )


def _require_readable(head: Head, file: DataFile, contract: Contract) -> None:
    """Without a header that can be trusted, no row can be checked."""
    header_records = [head.records[row - 1] for row in head.header.rows if row <= len(head.records)]
    suspects = header_records if head.header.score else head.records[: max(head.header.end, 1)]
    if not head.header.rows and head.header.labels:
        suspects = []
    if head.cut_short and not head.records:
        raise Damaged(f"{head.cut_short} No row of {file.name} could be checked.")
    for record in suspects:
        text = "".join(record.cells)
        if "\0" in text or (record.fault and not record.lost):
            problem = f"{file.name} is not {contract.read.encoding} text, so none of its rows could be checked."
            raise Damaged(
                f"{problem} {encoding_advice(contract)} If it is a workbook or an archive, correct its extension."
            )
        if record.fault:
            raise Damaged(
                f"The header of {file.name} has a broken quote on line {record.line}, so no row could be checked."
            )
