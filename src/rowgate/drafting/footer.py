"""Tells totals and notes at the end of a file from data. A footer is known by its text, never by its place alone."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from rowgate.batches import FILE, ROW, text_of
from rowgate.drafting import personal
from rowgate.drafting.profiles import Profile, TableProfile
from rowgate.sources.spellings import TOTALS, is_null_word
from rowgate.wording import plural

_MOST_ROWS = 10
_FIRST_ROWS = 1_000  # that are searched for a footer's label
_ROUNDING = 0.005  # how far a total may be from the sum of rounded values
_NOTE = re.compile(
    r"(?i)\W*(?:sources?|notes?|quelle|generated|exported|copyright|end of)\b|\*+ ?|©|\((?=\d+ rows?)",
)
_FENCE = "```"  # it closes a table that was copied out of Markdown


@dataclass(frozen=True)
class Footer:
    """The last `rows` rows, if they start at this one."""

    rows: int
    number: int
    cells: dict[str, str]  # those that are filled
    apart: bool  # a blank row stands above it
    short: bool  # it has too few cells to be a row of the table

    @property
    def column(self) -> str:
        return next(iter(self.cells), "")

    @property
    def label(self) -> str:
        return self.cells.get(self.column, "")

    @property
    def says_total(self) -> bool:
        return bool(TOTALS.fullmatch(self.label.rstrip(" :*")))

    @property
    def is_quotable(self) -> bool:
        return not (personal.by_content([self.label]) or re.search(r"(?i)\b(?:by|von|par|por|door)\b", self.label))

    def settings(self) -> Iterator[dict[str, Any]]:
        """The ways to leave it out, the best first. A note with a date or a count will read otherwise tomorrow."""
        if self.label == _FENCE:
            yield {"comment_char": _FENCE}
            return
        opening = _NOTE.match(self.label)
        if opening and self.rows == 1 and (re.search("[0-9]", self.label) or not self.is_quotable):
            yield {"comment_char": opening[0]}
        if self.is_quotable:
            yield {"footer_rows": self.rows, "footer_label": self.label}

    def holds(self, settings: Mapping[str, Any], above: TableProfile) -> bool:
        """Whether it is unlike the rows above it."""
        column = above.columns[self.column]
        among_words = column.type.kind in ("string", "any")
        if "comment_char" in settings:  # it leaves out any row that starts so
            return self.label == _FENCE or not (among_words or _may_start(settings["comment_char"], column))
        if len(self.cells) > 1:
            return self._adds_up(above.columns)
        is_marked = bool(_NOTE.match(self.label)) and (self.apart or bool(re.search("[:©]", self.label)))
        return not among_words or self.short or is_marked

    def _adds_up(self, columns: Mapping[str, Profile]) -> bool:
        """A firm may be called Total. Its figure is no sum, or its row is as full as the others."""
        others = {name: cell for name, cell in self.cells.items() if name != self.column}
        words = [
            cell
            for name, cell in others.items()
            if columns[name].sum is None and not (is_null_word(cell) or TOTALS.match(cell) or cell.lower() == "all")
        ]
        has_gap = any(column.filled > column.missing for name, column in columns.items() if name not in self.cells)
        return (has_gap or not words) and any(_is_sum(cell, columns[name]) for name, cell in others.items())

    def remark(self, settings: Mapping[str, Any]) -> str:
        if "comment_char" in settings:
            return "The last row is a note. Rows that start with comment_char are left out."
        return f"Left out at the end, where footer_label is found: {plural(self.rows, 'row')} of totals or notes."


def _may_start(mark: str, column: Profile) -> bool:
    """Whether a later figure may: `*4` is provisional, and `(4.50)` is an accountant's negative."""
    return mark.endswith("*") or (mark == "(" and column.type.kind == "float")


def _is_sum(cell: str, column: Profile) -> bool:
    """A total is often written with a sign or a thousands mark that its column lacks."""
    for mark in ".,":
        digits = re.sub(f"[^0-9{mark}]", "", cell).replace(",", ".")
        is_number = re.fullmatch(r"[0-9]*\.?[0-9]+", digits)
        if is_number and column.sum and math.isclose(float(digits), abs(column.sum), rel_tol=_ROUNDING):
            return True
    return False


class Ends:
    """The first and the last rows of a file, kept as its batches pass."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns
        self._start = self._end = pl.DataFrame()

    def add(self, batch: pl.DataFrame) -> None:
        self._start = self._start if self._start.height else batch.head(_FIRST_ROWS)
        self._end = pl.concat([self._end, batch.tail(_MOST_ROWS + 1)], how="diagonal").tail(_MOST_ROWS + 1)

    def footers(self) -> list[Footer]:
        """Where a footer may start, the longest first."""
        found: list[Footer] = []
        for rows in range(1, self._end.height if self._end.height > 2 and len(self._columns) > 1 else 0):
            footer = self._last(rows)
            if not footer or (len(footer.cells) > 1 and not footer.says_total):
                break
            is_note = _NOTE.match(footer.label) or (footer.apart and re.search(r"[^\W\d] ", footer.label))
            if footer.label == _FENCE or ((footer.says_total or is_note) and self._is_alone(footer)):
                found.insert(0, footer)
        return found

    def label_of(self, rows: int) -> str | None:
        """What tells the last rows from data, where the user says that they are a footer."""
        footer = self._last(rows)
        is_label = footer and footer.is_quotable and re.fullmatch(r"\D+", footer.label) and self._is_alone(footer)
        return footer.label if footer and is_label and not personal.are_people([footer.label]) else None

    def _last(self, rows: int) -> Footer | None:
        """Several files need not end alike, so they get none."""
        if rows >= self._end.height or FILE in self._end:
            return None
        row = self._end.row(-rows, named=True)
        cells = {name: text for name in self._columns if (text := (row.get(text_of(name)) or "").strip())}
        apart = row[ROW] > self._end[ROW][-rows - 1] + 1
        return Footer(rows, row[ROW], cells, apart, short=row.get("missing_cell") is not None)

    def _is_alone(self, footer: Footer) -> bool:
        """The reader looks for the label in every column."""
        texts = [text_of(name) for name in self._columns if text_of(name) in self._start]
        found = (pl.col(ROW) < footer.number) & pl.any_horizontal(
            pl.col(text).str.strip_chars() == footer.label for text in texts
        )
        return not any(rows.select(found.any()).item() for rows in (self._start, self._end))
