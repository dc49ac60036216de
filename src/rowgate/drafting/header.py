"""Tells a header from titles and from data, where there are no column names to go by."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from rowgate.drafting import names, personal, personal_names
from rowgate.sources.spellings import are_units, is_null_word

Row = Sequence[str]
_NUMBER = re.compile(r"[-+(\u2212]?[$€£¥]? ?[.,]?[0-9][0-9.,' \u00a0\u202f]*(?:[eE][-+]?[0-9]+)? ?[%$€£)]?")
_YEAR = re.compile("(?:1[89]|2[01])[0-9]{2}")
_AGREEING = 0.7  # the share of a column's cells that make its shape


@dataclass(frozen=True)
class Top:
    """Row numbers, from 1. Without a header, `header` is None."""

    header: int | None
    data: int  # the first row of data
    units: int | None = None


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_top(head: Sequence[Row]) -> Top:
    """A header stands above the first rows that look like those below them. `head` has a row that is not blank."""
    rows = {number: [cell.strip() for cell in row] for number, row in enumerate(head, 1) if filled(row)}
    numbers = list(rows)
    body = _Body([rows[number] for number in numbers[len(numbers) // 2 :]])
    is_data = [body.takes(rows[number]) for number in numbers]
    wide = [number for number in numbers if body.is_spanned_by(rows[number])] or numbers
    # One row that looks like data may be a line such as "Exported, 2024".
    pairs = (at for at in range(len(numbers)) if all(is_data[at : at + 2]))
    start = next(pairs, is_data.index(True) if any(is_data) else None)
    if start is None or len(numbers) == 1:
        first = next((number for number in wide if len(rows[number]) >= body.reach), wide[0])
        below = [rows[number] for number in numbers if number > first]
        return Top(None, first) if _is_among(rows[first], below) else Top(first, first + 1)

    def merit(number: int) -> tuple[object, ...]:
        row = rows[number]
        is_note = row[0].endswith(":") or row[0].startswith("# ")
        return not is_note, min(filled(row), body.reach), all(each in rows for each in range(number, numbers[start]))

    unlike = [number for at, number in enumerate(numbers[:start]) if number in wide and not is_data[at]]
    above = [number for number in unlike if body.may_be_headed_by(rows[number])]
    if not above:
        return Top(None, wide[0] if wide[0] < numbers[start] else numbers[start])
    header = max(above, key=merit)
    following = numbers[numbers.index(header) + 1]
    has_units = (
        following < numbers[start] and rows[following] != rows[header] and are_units(body.measured(rows[following]))
    )
    return Top(header, header + 1, following if has_units else None)


def _shape(cell: str) -> str | None:
    """None for plain words."""
    if _NUMBER.fullmatch(cell):
        return "number"
    if cell.lower() in ("true", "false"):
        return "boolean"
    if re.fullmatch(r"\S+@\S+\.\w+", cell):
        return "address"
    if re.fullmatch("[0-9a-fA-F-]{16,}", cell):
        return "hex"
    undated = re.sub(r"(?i)\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b", "M", cell)
    return re.sub("[0-9]+", "9", undated) if re.search("[0-9]", cell) and len(cell) < 50 else None


class _Body:
    """The later rows of the head, which are data whatever stands above them."""

    def __init__(self, rows: list[list[str]]) -> None:
        reaches = sorted(max(at for at, cell in enumerate(row, 1) if cell) for row in rows)
        self.reach = reaches[len(reaches) * 3 // 4]  # how many columns the table has, at least
        self._filled = sorted(map(filled, rows))[len(rows) * 3 // 4]
        self._rows = rows
        self._shapes: dict[int, str] = {}
        self._years: set[int] = set()
        for at in range(self.reach):
            cells = [row[at] for row in rows if at < len(row) and not is_null_word(row[at])]
            for shape, count in Counter(map(_shape, cells)).most_common(1):
                if shape and count >= _AGREEING * len(cells):
                    self._shapes[at] = shape
            if any(map(_YEAR.fullmatch, cells)):
                self._years.add(at)

    def is_spanned_by(self, row: Row) -> bool:
        numbered = not row[0] and len(row) > 1 and all(row[1:])  # R and pandas give their row numbers no name
        return numbered or 2 * filled(row) > self._filled

    def may_be_headed_by(self, row: Row) -> bool:
        """A first row of data may have a gap or a word where the others have numbers. Its other cells give it away."""
        if _is_personal(row):
            return False
        if _has_label(row):
            return True
        unlabelled = self._shapes.keys() - {0} and not self._shaped(row)
        words = [at for at, cell in enumerate(row) if cell and at not in self._shapes]
        others = [other for other in self._rows if other != row]
        recurs = any(sum(other[at : at + 1] == [row[at]] for other in others) > 1 for at in words)
        return not (unlabelled or recurs or personal.are_people([row[at] for at in words]))

    def _shaped(self, row: Row) -> dict[int, str]:
        return {at: row[at] for at in self._shapes if at < len(row) and not is_null_word(row[at])}

    def measured(self, row: Row) -> list[str]:
        return [cell for at, cell in self._shaped(row).items() if self._shapes[at] in ("number", "9-9-9")]

    def takes(self, row: Row) -> bool:
        """Whether the row looks like one of these. Years and 0, 1, 2 are numbers, but may be labels."""
        if len(row) > 2 and list(row) == [str(at) for at in range(len(row))]:
            return False
        if names.is_label(row[0]) and all(other[0] != row[0] for other in self._rows if other != row):
            return False
        cells = self._shaped(row)
        years = [at for at, cell in cells.items() if _YEAR.fullmatch(cell)]
        steps = {int(row[later]) - int(row[earlier]) for earlier, later in pairwise(years)}
        labels = years if len(years) > 2 and steps in ({1}, {-1}) else [at for at in years if at not in self._years]
        alike = [
            self._shapes[at] for at, cell in cells.items() if at not in labels and _shape(cell) == self._shapes[at]
        ]
        dated = any(shape.count("9") > 2 for shape in alike)  # no column of dates is headed by a date
        return (dated or 2 * len(alike) > len(cells)) and (filled(row) > 1 or self._filled == 1)


def _is_personal(row: Row) -> bool:
    return any(personal.by_content([cell]) for cell in row)


def _has_label(row: Row) -> bool:
    """Only single words count, since "Baker Street" is no label."""
    return any(names.is_label(cell) or personal_names.by_name(cell) for cell in row if " " not in cell)


def _is_among(row: Row, below: Sequence[Row]) -> bool:
    """In a table of words alone, a label does not come again in its own column, but a value may."""
    if _is_personal(row) or _has_label(row):
        return _is_personal(row)
    others = [other for other in below if other != row or len(row) == 1]  # joined files repeat their header
    again = sum(bool(cell) and any(other[at : at + 1] == [cell] for other in others) for at, cell in enumerate(row))
    numbers = sum(_shape(cell) == "number" and not _YEAR.fullmatch(cell) for cell in row)
    return 4 * again >= len(row) or 2 * numbers > len(row) or any(personal.are_people([cell]) for cell in row)
