"""The ways in which a column of cells might be read, and which of them some cells allow."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from rowgate.contract.model import Column
from rowgate.drafting import names
from rowgate.expressions import types
from rowgate.sources.cells import typed_cells
from rowgate.sources.parsers.syntax import only_where
from rowgate.sources.spellings import spelling_options

# Leading zeros, phone numbers, more digits than a float keeps, and codes like 12E3.
_CODE = r"\A\s*(?:0[0-9][0-9.,]*|\+[0-9]{7,}|[0-9]{16,}|[0-9]+[eE][0-9]+)\s*\z"
_NATIVE_NUMBERS = {"number", "sheet number", "rounded number"}
_PLAIN = Column()


@dataclass(frozen=True)
class Cells:
    """Cells that hold something. `kinds` is null for plain text, and None if all of it is."""

    text: pl.Series
    kinds: pl.Series | None = None

    def __len__(self) -> int:
        return len(self.text)

    def where(self, keep: pl.Series) -> Cells:
        return (
            self
            if keep.all()
            else Cells(self.text.filter(keep), self.kinds if self.kinds is None else self.kinds.filter(keep))
        )

    def written_like(self, pattern: str) -> pl.Series:
        found = self.text.str.contains(pattern)
        return found if self.kinds is None else found & self.kinds.is_null()

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(
            {"text": self.text, "kind": self.text.clear(len(self)) if self.kinds is None else self.kinds}
        )

    def distinct(self, most: int, beside: Cells | None = None) -> Cells:
        """Up to `most` of them, from all over, after those `beside`."""
        if self.kinds is None and not beside:
            return Cells(self.text.gather_every(len(self) // most + 1).unique(maintain_order=True))
        spread = self.frame().gather_every(len(self) // most + 1)
        both = pl.concat([beside.frame(), spread] if beside else [spread]).unique(maintain_order=True)
        return Cells(both["text"], both["kind"] if both["kind"].is_not_null().any() else None)


@dataclass(frozen=True)
class Reading:
    type: str
    spelling: dict[str, Any]
    syntax: str | None = None  # what text must match, where the parser would take too much

    @cached_property
    def column(self) -> Column:
        return _PLAIN.model_copy(update={"type": types.TYPES[self.type], "missing_values": (), **self.spelling})

    def values(self, cells: Cells) -> pl.Series:
        """Null where a cell is not of this reading."""
        values = typed_cells(cells.text, cells.kinds, self.column, strict=False).values
        if self.syntax:
            fitting = cells.text.str.contains(rf"\A(?:{self.syntax})\z")
            native = cells.kinds is not None and self.type != "yearmonth"
            values = only_where(values, fitting | cells.kinds.is_not_null() if native else fitting)  # type: ignore[union-attr]
        return only_where(values, ~cells.written_like(_CODE)) if self.is_numeric else values

    @property
    def is_numeric(self) -> bool:
        return self.column.type.kind in types.NUMERIC

    @property
    def day_first(self) -> bool | None:
        """None unless the day and the month are two numbers at its start."""
        order = re.match(r"%([dm]).%[dm]", self.column.format or "")
        return order[1] == "d" if order else None


@dataclass(frozen=True)
class Choice:
    """`reading` is None if the cells are plain text. Unless `exact`, it is only the nearest."""

    reading: Reading | None = None
    exact: bool = False
    rival: Reading | None = None  # reads every cell too, as other values


def choose(cells: Cells, name: str, *, quoted_numbers: bool, decimal_mark: str | None) -> Choice:
    """If `quoted_numbers`, text can be a number or a Boolean. `decimal_mark` settles 1,234 and 1.234."""
    nearest, most = None, len(cells) // 2 - 1
    candidates = _candidates(cells, name, quoted_numbers)
    for reading in candidates:
        values = reading.values(cells)
        if not values.has_nulls():
            rival = _rival(reading, values, candidates, cells)
            if rival and reading.is_numeric and decimal_mark:
                return Choice(reading if reading.column.decimal_char == decimal_mark else rival, True)
            return Choice(reading, True, rival)
        if values.count() > max(most, 0):
            nearest, most = reading, values.count()
    return Choice(nearest)


def are_codes(cells: Cells) -> bool:
    return bool(cells.written_like(_CODE).any() and cells.text.str.contains(r"\A[-+0-9.,eE\s]+\z").all())


def _rival(reading: Reading, values: pl.Series, others: Iterator[Reading], cells: Cells) -> Reading | None:
    if reading.day_first is not None:
        swapped = re.sub(r"%([dm])(.)%([dm])", r"%\3\2%\1", reading.spelling["format"], count=1)
        rival = Reading(reading.type, {"format": swapped}, reading.syntax)
        return None if rival.values(cells).has_nulls() else rival
    if not reading.is_numeric or not cells.written_like(r"[.,][0-9]{3}\b").any():
        return None
    for other in others:
        if other.is_numeric and other.column.decimal_char != reading.column.decimal_char:
            alternative = other.values(cells)
            if not alternative.has_nulls() and (alternative != values).any():
                return other
    return None


def _candidates(cells: Cells, name: str, quoted_numbers: bool) -> Iterator[Reading]:
    """The narrowest first."""
    kinds = set() if cells.kinds is None else set(cells.kinds.drop_nulls())
    written = (cells.text if cells.kinds is None else cells.text.filter(cells.kinds.is_null())).str.strip_chars()
    with_digits = _commonest_shape_first(written.filter(written.str.contains("[0-9]")))
    mostly_digits = 2 * len(with_digits) >= len(written) > 0

    if "boolean" in kinds or (quoted_numbers and not kinds and len(with_digits) < len(written)):
        if kinds or written.str.contains("(?i)true|false").any():
            yield Reading("boolean", {})
        yield from _spelt("boolean", written)
    if mostly_digits and names.is_day(name):
        yield Reading("date", {"format": "%Y%m%d"}, "(?:19|20)[0-9]{6}")
    as_text = names.is_code(name) and not kinds - {"sheet number"}
    mostly_numbers = mostly_digits and 2 * with_digits.str.contains("[0-9][-/:][0-9]").sum() <= len(written)
    if (kinds & _NATIVE_NUMBERS or (quoted_numbers and mostly_numbers)) and not as_text and not are_codes(cells):
        yield from _numbers(with_digits)
    native = {"time" if kind == "clock" else kind for kind in kinds}
    for type in ("date", "datetime", "time", "duration"):
        if type in native or (mostly_digits and (type != "duration" or "T" in with_digits[0])):
            yield Reading(type, {})
    if mostly_digits:
        yield Reading("yearmonth", {}, "[12][0-9]{3}-(?:0[1-9]|1[0-2])")
        for type in ("time", "datetime") if ":" in with_digits[0] else ("date",):
            yield from _spelt(type, with_digits)
    for type, bracket in (("object", "{"), ("array", "[")):
        if type in kinds or (quoted_numbers and written.str.starts_with(bracket).any()):
            yield Reading(type, {})


def _commonest_shape_first(texts: pl.Series) -> pl.Series:
    if len(texts) < 3:
        return texts
    shape = pl.col("text").str.replace_all(r"\w+", "w")
    return texts.to_frame("text").sort(pl.len().over(shape), descending=True, maintain_order=True).to_series()


def _numbers(written: pl.Series) -> Iterator[Reading]:
    yield Reading("integer", {})
    yield Reading("number", {})
    if not len(written):
        return
    # Any text may surround a number that is not bare, so every cell is held to the first one's sign.
    sign = written.head(1).str.extract(r"([\p{Sc}%])")[0]
    syntax = sign and rf"[-+\s]*{re.escape(sign)}[-0-9.,'\s]+|[-+0-9.,'\s]+{re.escape(sign)}\s*"
    digits = written.head(1).str.replace_all("[^0-9]", "")
    for type in ("number",) if sign else ("integer", "number"):
        for reading in _spelt(type, digits):
            spelling = reading.spelling | ({"bare_number": False} if sign else {})
            yield from [Reading(type, spelling, syntax)] if spelling else []


def _spelt(type: str, written: pl.Series) -> Iterator[Reading]:
    for option in spelling_options(types.TYPES[type].kind, written):
        spelling = {key: value for key, value in option.items() if value != getattr(_PLAIN, key)}
        format = spelling.get("format", "")
        if format not in ("%Y%m%d", "%Y-%m"):  # any eight digits may be the first, and the second has its own type
            yield Reading(type, spelling, r"\s*[0-9]{2}\.[0-9]{2}\..*" if ".%y" in format else None)  # not 1.2.10
