"""The rejected rows as a workbook, for whoever has to mend them. Every cell of theirs is text."""

import io
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from rowgate.checks.placeholders import MASKED_COLUMNS_HEADER, REASON_COLUMN, SUMMARY_HEADER, SUMMARY_SHEET
from rowgate.outputs.parts import OUTCOMES, TROUBLED, by_weight, fate, headline, totals
from rowgate.report import Report, TableReport
from rowgate.wording import MASK, plural, shorten

_LONGEST_CELL, _MOST_COLUMNS = 16_000, 16_000  # Excel takes 32,767 halves of characters, and 16,384 columns
SURPLUS_COLUMN = "Left over"
_MASK_INSTRUCTION = (
    f"A cell that shows {MASK} is masked. Enter its real value before the row is sent again,"
    f' and keep the column "{REASON_COLUMN}" if you save the sheet as CSV.'
)
_STYLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "heading": {"bold": True, "bottom": 1, "bg_color": "#EEEEEE"},
    "bad": {"bg_color": "#FFC7CE", "font_color": "#9C0006", "bold": True, "border": 1},
    "prose": {"text_wrap": True},
    "strong": {"bold": True},
}


class Row(NamedTuple):
    file: str | None
    number: int | None
    line: int | None
    cells: Sequence[str]
    bad: Collection[str]  # the columns at fault
    reasons: Sequence[str]
    surplus: str


class Sheet(NamedTuple):
    table: TableReport
    columns: Sequence[str]
    rows: list[Row]
    masked_columns: set[str]  # those with at least one masked cell

    @property
    def cut(self) -> str | None:
        if not 0 < len(self.rows) < self.table.bad_rows:
            return None
        last = self.rows[-1]
        place = "" if last.number is None else f" after row {last.number:,}" + (f" of {last.file}" if last.file else "")
        return f"Cut{place}: these are {len(self.rows):,} of the {plural(self.table.bad_rows, 'rejected row')}."


def render(report: Report, sheets: Sequence[Sheet]) -> bytes:
    import xlsxwriter

    with xlsxwriter.Workbook(content := io.BytesIO(), {"constant_memory": True}) as book:
        styles = {
            name: book.add_format({"num_format": "@", "valign": "top", **style}) for name, style in _STYLES.items()
        }
        styles["number"] = book.add_format({"valign": "top", "align": "left"})
        book.set_properties({"author": "Rowgate"})
        titles = _titles(sheets)
        _summary(_Page(book.add_worksheet(SUMMARY_SHEET), styles), report, sheets, titles)
        for sheet, title in zip(sheets, titles, strict=True):
            _rows(_Page(book.add_worksheet(title), styles), sheet)
    return content.getvalue()


class _Page:
    def __init__(self, sheet: Any, styles: dict[str, Any]) -> None:
        self.sheet, self._styles, self.height = sheet, styles, 0
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})

    def add(self, cells: Sequence[tuple[str | int, str]]) -> None:
        for at, (value, style) in enumerate(cells[:_MOST_COLUMNS]):
            if isinstance(value, int):
                self.sheet.write_number(self.height, at, value, self._styles["number"])
                continue
            text = shorten(value, _LONGEST_CELL).encode(errors="backslashreplace").decode()
            if text.startswith("<r>"):  # which the library would take for markup of its own
                self.sheet.write_rich_string(self.height, at, "<", "r", text[2:], self._styles[style])
            elif text:
                self.sheet.write_string(self.height, at, text, self._styles[style])
            else:
                self.sheet.write_blank(self.height, at, None, self._styles[style])
        self.height += 1

    def widths(self, widths: Sequence[int]) -> None:
        for at, width in enumerate(widths[:_MOST_COLUMNS]):
            self.sheet.set_column(at, at, width)


def _titles(sheets: Sequence[Sheet]) -> list[str]:
    """Excel wants them short, different whatever their case, and free of some signs."""
    taken, titles = {SUMMARY_SHEET.casefold(), "history"}, []
    for number, sheet in enumerate(sheets, 1):
        title = re.sub(r"[^\w .-]|[^\0-\uffff]", "_", sheet.table.name)[:25].strip()
        title = title if title and title.casefold() not in taken else f"{title} ({number})"
        taken.add(title.casefold())
        titles.append(title)
    return titles


def _summary(page: _Page, report: Report, sheets: Sequence[Sheet], titles: Sequence[str]) -> None:
    page.widths([24, 28, 22, 10, 90])
    page.add([(f"{headline(report)}.", "strong")])
    page.add([(name, "heading") for name in SUMMARY_HEADER])
    listed = {
        (sheet.table.name, sheet.table.source): (sheet, title) for sheet, title in zip(sheets, titles, strict=True)
    }
    for table in by_weight(report.tables):
        words = " ".join(_about(table, listed.get((table.name, table.source))))
        page.add(
            [
                (table.name, "strong"),
                ("", "plain"),
                (OUTCOMES[table.status], "strong"),
                (table.rows, ""),
                (words, "prose"),
            ]
        )
        for check in by_weight([check for check in table.checks if check.status in TROUBLED]):
            groups = [sample.message for sample in check.samples if sample.observed]  # their rows are not rejected
            result, count = (OUTCOMES[check.status], "plain"), (check.failed_rows or "", "plain")
            page.add(
                [
                    ("", "plain"),
                    (check.id, "plain"),
                    result,
                    count,
                    ("\n".join([check.message or "", *groups]), "prose"),
                ]
            )
    _add_masked_columns(page, sheets, titles)


def _add_masked_columns(page: _Page, sheets: Sequence[Sheet], titles: Sequence[str]) -> None:
    """The workbook reader uses this list to distinguish a mask from the same text in ordinary data."""
    if not any(sheet.masked_columns for sheet in sheets):
        return
    page.add([])
    page.add([(_MASK_INSTRUCTION, "strong")])
    page.add([(label, "heading") for label in MASKED_COLUMNS_HEADER])
    for sheet, title in zip(sheets, titles, strict=True):
        for column_name in sorted(sheet.masked_columns):
            page.add([(title, "plain"), (column_name, "plain")])


def _about(table: TableReport, listed: tuple[Sheet, str] | None) -> Iterator[str]:
    yield f"In {table.source}: {totals(table) or 'nothing was read'}."
    if listed:
        yield f'The sheet "{listed[1]}" lists the rejected rows.'
        yield from filter(None, [listed[0].cut])
    yield from fate(table)


def _rows(page: _Page, sheet: Sheet) -> None:
    places: dict[str, Callable[[Row], str | int | None]] = {
        "File": lambda row: row.file,
        "Row": lambda row: row.number,
        "Line": lambda row: row.line,
    }
    if all(row.line == row.number for row in sheet.rows):
        del places["Line"]
    places = {name: of for name, of in places.items() if any(of(row) is not None for row in sheet.rows)}
    has_surplus, first = any(row.surplus for row in sheet.rows), sheet.rows[:200]
    headings = [*places, REASON_COLUMN, *sheet.columns, *[SURPLUS_COLUMN] * has_surplus]
    sizes = [max(len(name), *(len(row.cells[at]) for row in first), 6) + 3 for at, name in enumerate(sheet.columns)]
    page.widths([*(24 if name == "File" else 9 for name in places), 60, *(min(size, 40) for size in sizes), 30])
    page.add([(heading, "heading") for heading in headings])
    page.sheet.freeze_panes(1, len(places))
    for row in sheet.rows:
        place = [("" if (value := of(row)) is None else value, "plain") for of in places.values()]
        cells = [
            (text, "bad" if name in row.bad else "plain") for name, text in zip(sheet.columns, row.cells, strict=True)
        ]
        page.add([*place, ("\n".join(row.reasons), "prose"), *cells, *[(row.surplus, "bad")] * bool(row.surplus)])
    page.sheet.autofilter(0, 0, len(sheet.rows), min(len(headings), _MOST_COLUMNS) - 1)
    if sheet.cut:
        page.height += 1
        page.add([(sheet.cut, "strong")])
