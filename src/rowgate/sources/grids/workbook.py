"""Workbooks: xlsx, xls, xlsb and ods."""

import io
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import dropwhile, islice
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from rowgate.batches import ROW
from rowgate.checks.placeholders import (
    MASK_PATTERN,
    MASKED_COLUMNS_HEADER,
    REASON_COLUMN,
    SHORTENED_PATTERN,
    SUMMARY_HEADER,
    SUMMARY_SHEET,
    UNMASKED_ROW_NOTE,
)
from rowgate.contract.model import Contract
from rowgate.errors import SourceError
from rowgate.header import folded, require_width
from rowgate.sources.files import Damaged, DataFile, require_modest
from rowgate.sources.grids.base import Chunk, Grid, cell_at
from rowgate.sources.grids.header_row import HEAD_ROWS, FoundHeader, find_header, header_notes, require_no_data_above
from rowgate.sources.grids.native_cells import describe, native_columns
from rowgate.wording import listing, quote, suggestion

_CHUNK_ROWS = 50_000


class WorkbookGrid(Grid):
    row_faults = ("extra_cell",)

    def __init__(self, file: DataFile, contract: Contract) -> None:
        super().__init__(file.name)
        self._file, self._contract = file, contract
        try:
            book = CalamineWorkbook.from_filelike(self._content())
            sheet, self._sheet, self._header = self._choose(book)
            summary_rows = _read_summary_rows(book)
        except PasswordError:
            raise SourceError(f"{file.name} is protected by a password. Save a copy without one.") from None
        except (CalamineError, zipfile.BadZipFile) as error:
            if "limit exceeded" in str(error):
                raise SourceError(f"A sheet of {file.name} spans more cells than the limit, 100 million.") from None
            problem = f"{file.name} is damaged, incomplete or not a workbook."
            raise Damaged(f"{problem} None of its rows could be checked.") from None
        require_no_data_above(_texts(self._sheet, self._header.end), self._header, contract, file.name)
        self.labels = list(self._header.labels)
        if self._sheet.end:
            self.labels += [""] * (self._sheet.end[1] + 1 - len(self.labels))
        if contract.extra_columns == "forbid":
            named = max((position for position, label in enumerate(self.labels) if label), default=-1) + 1
            self.labels[named:] = [None] * (len(self.labels) - named)
        self._placeholder_conditions: dict[int, pl.Expr] = {}
        if summary_rows is not None or has_reason_column(self.labels, contract):
            masked_columns = _get_masked_columns(summary_rows or [], sheet)
            self._placeholder_conditions = build_placeholder_conditions(self.labels, contract, masked_columns)
        self.read = {"format": file.format, "sheet": sheet, "header_row": self._header.end or None}
        self.notes += header_notes(self._header, contract)
        if contract.read.sheet is None and (others := [name for name in book.sheet_names if name != sheet]):
            self.notes.append(f"Sheet {quote(sheet)} was checked, and not {listing(map(quote, others))}.")

    def heads(self) -> dict[str, list[list[str]]]:
        """The first rows of each sheet that the contract allows."""
        book = CalamineWorkbook.from_filelike(self._content())
        names = self._candidates(book)
        return {name: self._head(book.get_sheet_by_name(name, load_merged_cells=False)) for name in names}

    def _head(self, sheet: Any) -> list[list[str]]:
        require_width(sheet.end[1] + 1 if sheet.end else 0, self.name)
        return _texts(sheet, max(self._contract.read.header_row or (0,)) + HEAD_ROWS)

    def _content(self) -> io.BytesIO:
        content = io.BytesIO(self._file.content())
        if zipfile.is_zipfile(content):
            unpacked = sum(entry.file_size for entry in zipfile.ZipFile(content).infolist())
            require_modest(unpacked, len(content.getbuffer()), self.name)
        content.seek(0)
        return content

    def _choose(self, book: CalamineWorkbook) -> tuple[str, Any, FoundHeader]:
        """The sheet that the contract names, or else the first whose header fits best."""
        best: tuple[str, Any, FoundHeader] | None = None
        for name in self._candidates(book):
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            header = find_header(self._head(sheet), self._contract)
            if best is None or header.score > best[2].score:
                best = name, sheet, header
            if header.score == len(self._contract.columns) or self._contract.read.strict:
                break
        if best is None:
            raise Damaged(f"{self.name} has no sheet of cells.")
        return best

    def _candidates(self, book: CalamineWorkbook) -> list[str]:
        wanted, names = self._contract.read.sheet, book.sheet_names
        if wanted is None:
            sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        if isinstance(wanted, str) and wanted in names:
            return [wanted]
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
            return [names[int(wanted) - 1]]
        advice = suggestion(str(wanted), names) or f" Its sheets are {listing(map(quote, names))}."
        raise Damaged(f"{self.name} has no sheet {quote(wanted)}.{advice}")

    def chunks(self) -> Iterator[Chunk]:
        rows = _cells(self._sheet, None)
        comment = self._contract.read.comment_char
        for start in range(self._header.end, len(rows), _CHUNK_ROWS):
            part = rows[start : start + _CHUNK_ROWS]
            if comment:
                part = [[None] * len(row) if str(row[0]).startswith(comment) else row for row in part]
            self.last_row = start + len(part)
            self.progress = self.last_row / len(rows)
            yield partial(self._frame, part, start + 1)

    def _frame(self, rows: list[list[Any]], first_row: int) -> pl.DataFrame:
        columns: list[Any] = list(zip(*rows, strict=True))
        columns += [[None] * len(rows)] * (len(self.labels) - len(columns))
        numbers = pl.int_range(first_row, first_row + len(rows), eager=True).alias(ROW)
        frame = pl.DataFrame([*native_columns(columns, sheet=True), numbers])
        require_no_placeholders(frame, self, self._placeholder_conditions)
        return frame


def _read_summary_rows(book: CalamineWorkbook) -> list[list[str]] | None:
    """The summary of a workbook of rejected rows, or None for any other workbook."""
    worksheet_names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if SUMMARY_SHEET not in worksheet_names:
        return None
    try:
        sheet = book.get_sheet_by_name(SUMMARY_SHEET, load_merged_cells=False)
        if any(tuple(row[: len(SUMMARY_HEADER)]) == SUMMARY_HEADER for row in _texts(sheet, HEAD_ROWS)):
            return _texts(sheet, None)
    except CalamineError, Damaged:
        pass  # Rowgate's summary is always readable, and a user's own must not stop the check of another sheet
    return None


def _get_masked_columns(summary_rows: Sequence[Sequence[str]], sheet_name: str) -> set[str]:
    listed_rows = dropwhile(lambda row: tuple(row[:2]) != MASKED_COLUMNS_HEADER, summary_rows)
    return {row[1] for row in islice(listed_rows, 1, None) if row[0] == sheet_name}


def has_reason_column(labels: Sequence[str | None], contract: Contract) -> bool:
    return REASON_COLUMN in labels and REASON_COLUMN not in contract.columns


def build_placeholder_conditions(
    labels: Sequence[str | None], contract: Contract, masked_columns: Collection[str] = ()
) -> dict[int, pl.Expr]:
    """By column index, what is true for a masked or shortened cell. `masked_columns` is empty if they are unknown."""
    names = [folded(label or "") for label in labels]
    masked_names = set(map(folded, masked_columns))
    if not masked_names.issubset(names):  # a masked column may have been renamed
        masked_names = set(names)
    masked_names.update(map(folded, contract.sensitive))
    may_mask_other_columns = pl.lit(bool(contract.sensitive) and not masked_columns)
    if REASON_COLUMN in labels:
        reasons = pl.col(cell_at(labels.index(REASON_COLUMN))).fill_null("")
        may_mask_other_columns &= ~reasons.str.contains(UNMASKED_ROW_NOTE, literal=True)
    contract_names = set(map(folded, contract.columns))
    conditions = {}
    for index, name in enumerate(names):
        is_dropped = contract.extra_columns == "drop" and name not in contract_names
        if labels[index] == REASON_COLUMN or is_dropped:
            continue
        text = pl.col(cell_at(index))
        is_masked = text.str.contains(MASK_PATTERN)
        if name not in masked_names:
            is_masked &= may_mask_other_columns
        conditions[index] = is_masked | text.str.contains(SHORTENED_PATTERN)
    return conditions


def require_no_placeholders(chunk: pl.DataFrame, grid: Grid, conditions: Mapping[int, pl.Expr]) -> None:
    """Refuses the whole run, because a quarantine would keep a placeholder that could no longer be recognised."""
    locations = []
    for index, condition in conditions.items():
        row_numbers = chunk.select(pl.col(ROW).filter(condition)).to_series()
        if len(row_numbers):
            noun = "row" if len(row_numbers) == 1 else "rows"
            locations.append(
                f"column {quote(grid.labels[index] or index + 1)} ({noun} {listing(map(str, row_numbers), 5)})"
            )
    if locations:
        raise SourceError(
            f"{grid.name} has cells that Rowgate masked or shortened in a workbook of rejected rows:"
            f" {listing(locations, 5)}. Enter the real value in each cell, or correct the quarantine instead."
        )


def _texts(sheet: Any, rows: int | None) -> list[list[str]]:
    return [[describe(cell, sheet=True)[0] or "" for cell in row] for row in _cells(sheet, rows)]


def _cells(sheet: Any, rows: int | None) -> list[list[Any]]:
    try:
        cells: list[list[Any]] = sheet.to_python(
            skip_empty_area=False, nrows=rows, preserve_errors=True, empty_as_none=True
        )
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # calamine's, which cannot be imported
            raise
        advice = "The usual cause is a large number in a cell that is formatted as a date."
        raise Damaged(f"Sheet {quote(sheet.name)} could not be read, so no row was checked. {advice}") from None
    return cells
