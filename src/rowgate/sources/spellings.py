"""The usual ways to write numbers, dates, Booleans and missing values, and rows that are not data."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from rowgate.expressions.types import NUMERIC

_DATE_FORMATS = [
    *(
        separator.join(order)
        for separator in "/.-"
        for year in ("%Y", "%y")
        for order in (("%d", "%m", year), ("%m", "%d", year))
    ),
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y-%m"),
    *(
        shape.replace("%b", month)
        for month in ("%b", "%B")
        for shape in ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y")
    ),
    *("%d-%b-%y", "%b-%Y", "%b %Y", "%B %Y"),
]
_TIME_FORMATS = ["%H:%M:%S", "%H:%M", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S.%f"]
_NUMBER_SPELLINGS: list[dict[str, Any]] = [
    {"decimal_char": decimal, "group_char": group}
    for decimal, group in [(",", None), (".", ","), (",", "."), (".", " "), (",", " "), (".", "'"), (".", None)]
]
_BOOLEAN_WORDS = [
    ("yes", "no"),
    ("y", "n"),
    ("t", "f"),
    ("true", "false"),
    ("ja", "nein"),
    ("oui", "non"),
    ("wahr", "falsch"),
]
_NULL_WORD = re.compile(
    r"|-+|\.+|\?|n/?a|n\.a\.|nan|nat|null|none|nil|\\N|#N/A|<NA>|\(null\)|missing|[:\u2013\u2014]", re.IGNORECASE
)
NULL_WORDS = rf"(?i)\A\s*(?:{_NULL_WORD.pattern})\s*\z"
TOTALS = re.compile(
    r"\W*(?:grand |sub-?)?(?:totals?|totales?|totaal|sum|summe|somme|gesamt\w*|合計|合计)\b", re.IGNORECASE
)
_UNIT = re.compile(
    r"[(\[].*[)\]]|[%$€£]|°[CF]|[kmc]?[mgl]|k?Wh?|EUR|USD|GBP|pcs|units?|(?i:[ymd]{2,4}([-/.][ymd]{2,4}){2})"
)


def spelling_options(kind: str, values: pl.Series) -> Iterator[dict[str, Any]]:
    """Settings under which the values might be of this kind. The first value decides which dates are tried."""
    if kind in NUMERIC:
        spellings = _NUMBER_SPELLINGS
        if kind == "integer":
            spellings = [{"group_char": mark, "decimal_char": "," if mark == "." else "."} for mark in ",. '"]
        has_units = values.str.contains(r"[^0-9.,' \u00a0\u202f+-]").any()
        plausible = values.str.contains(
            r"\A[-+]?(?:\p{Sc}|[A-Z]{3} )|(?:[\p{Sc}%]| \p{L}{1,3})\z|\A[-+0-9.,' ]+\z"
        ).all()
        if plausible or not has_units:
            yield from ({**spelling, "bare_number": not has_units} for spelling in [{}, *spellings])
    elif kind == "boolean":
        for true, false in _BOOLEAN_WORDS:
            found = {word: [value for value in values.head(20) if value.lower() == word] for word in (true, false)}
            if any(found.values()):
                style = str.upper if values[0].isupper() else str.title if values[0].istitle() else str
                yield {"true_values": found[true] or [style(true)], "false_values": found[false] or [style(false)]}
    elif kind == "time":
        yield from ({"format": format} for format in _TIME_FORMATS)
    elif kind in ("date", "datetime"):
        clocks = [f"{joint}{time}" for joint in " T" for time in _TIME_FORMATS] if ":" in values[0] else [""]
        days = [day for day in _DATE_FORMATS if _could_start(values[0], day)]
        yield from ({"format": day + clock} for day in days for clock in clocks)


def _could_start(value: str, day_format: str) -> bool:
    return all(mark in value for mark in re.sub("%.", "", day_format))


def are_units(cells: Sequence[str]) -> bool:
    """Whether cells that stand where numbers and dates belong look like their units."""
    wordy = bool(cells) and not any(re.match(r"[^\w(\[]*\d", cell) for cell in cells)
    return wordy and (len(cells) > 1 or bool(_UNIT.fullmatch(cells[0])))


def is_null_word(cell: str) -> bool:
    return bool(_NULL_WORD.fullmatch(cell.strip()))
