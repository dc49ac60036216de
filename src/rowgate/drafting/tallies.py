"""Builds the profile of one column as its batches pass."""

import json
from dataclasses import replace
from decimal import Decimal
from itertools import starmap
from typing import Any

import polars as pl

from rowgate.drafting import personal, personal_names
from rowgate.drafting.profiles import KEY_KINDS, MOST_ENUM_VALUES, RANGED, Occurrences, Profile, unpinned
from rowgate.drafting.readings import Cells, Choice, Reading, are_codes, choose
from rowgate.engines.polars.keys import repeated
from rowgate.engines.polars.parts import Held
from rowgate.expressions import types
from rowgate.expressions.types import DataType
from rowgate.sources.cell_text import in_utc, standard_text
from rowgate.sources.frames import stored_type
from rowgate.sources.grids.native_cells import FITS, native_columns
from rowgate.sources.spellings import NULL_WORDS
from rowgate.wording import plural

_WITNESSES = 1_000  # cells that a reading is chosen by
_LOOKED_AT = 200  # cells of each batch that are looked at for personal data
_MOST_FIELDS = 100  # an object with more keys is a map
_DEEPEST = 8
_NEARLY = 0.8  # the share of cells that must parse for the others to look like mistakes
_DECODE = json.JSONDecoder(parse_float=Decimal).decode


class Tally:
    """What is counted alike for typed values and for cells of text."""

    def __init__(self, may_be_key: bool = False) -> None:
        self._may_be_key = may_be_key
        self.restart()

    def restart(self) -> None:
        self._seen = Profile(values={})
        self._keys = Held() if self._may_be_key else None

    def add_missing(self, count: int) -> None:
        self._seen.missing += count

    def _add_text(self, text: pl.Series) -> None:
        """Call it before the cells are counted as filled."""
        seen = self._seen
        if seen.values is not None:
            seen.values = _with_values(seen.values, text, seen.filled)
        if not seen.personal:
            addresses = text.filter(text.str.contains("@", literal=True)).head(_LOOKED_AT)
            seen.personal = personal.by_content(pl.concat([_spread(text), addresses]).to_list())

    def _add_range(self, values: pl.Series) -> None:
        values = values.filter(values.is_finite()) if values.dtype.is_float() else in_utc(values)
        if not values.count():
            return
        seen, extremes = self._seen, values.gather([values.arg_min() or 0, values.arg_max() or 0])
        if (
            extremes.dtype in (pl.Date, pl.Datetime)
            and not extremes.dt.year().is_between(1, 9999).fill_null(False).all()
        ):
            return  # Python cannot hold them
        ends: list[Any] = extremes.to_list()
        ends += [] if seen.low is None else [seen.low, seen.high]
        seen.low, seen.high = min(ends), max(ends)

    def _add_keys(self, values: pl.Series) -> None:
        if self._keys is None:
            return
        start = values.head(_WITNESSES)
        kind = stored_type(values.dtype).kind
        if kind not in KEY_KINDS or self._seen.missing or start.n_unique() < len(start):
            self._keys = None
        else:
            self._keys.add(values.to_frame("key"))

    def _finished(self) -> Profile:
        seen = self._seen
        distinct = bool(self._keys and not seen.missing and repeated(self._keys.parts(["key"])) is None)
        found = seen.personal or personal.by_content(seen.values or ())
        return replace(seen, distinct=distinct, personal=found, remarks=[])


def _spread(values: pl.Series) -> pl.Series:
    return values.gather_every(len(values) // _LOOKED_AT + 1)


def _with_values(known: dict[str, Occurrences], text: pl.Series, start: int) -> dict[str, Occurrences] | None:
    if text.head(_WITNESSES).n_unique() > MOST_ENUM_VALUES:
        return None
    at = pl.col("at")
    groups = text.to_frame("text").with_row_index("at").group_by("text").agg(pl.len(), first=at.min(), last=at.max())
    for value, rows, first, last in groups.head(MOST_ENUM_VALUES + 1).iter_rows():
        before = known.get(value, Occurrences(0, start + first, None))
        known[value] = Occurrences(before.rows + rows, before.first, start + last)
    return known if len(known) <= MOST_ENUM_VALUES else None


class TypedTally(Tally):
    """A column of a frame or a Parquet file."""

    def __init__(self, stored: DataType, may_be_key: bool = False, depth: int = 0) -> None:
        super().__init__(may_be_key)
        self._type, self._depth = unpinned(stored), depth
        self._items: TypedTally | None = None
        self._fields: dict[str, TypedTally] = {}
        self._extension: str | None = None  # such as pandas.period
        self.whole = True  # whether its floats have no fractions

    def add(self, values: pl.Series) -> None:
        self.add_missing(values.null_count())
        values, kind = values.drop_nulls(), self._type.kind
        if isinstance(values.dtype, pl.BaseExtension):
            self._extension, values = values.dtype.ext_name(), values.ext.storage()
        if kind == "string":
            self._add_text(values := values.cast(pl.String))
        elif kind in RANGED:
            self._add_range(values)
            self.whole = (
                self.whole
                and values.dtype.is_float()
                and (values.cast(pl.Int64, strict=False) == values).sum() == len(values)
            )
        if self._depth < _DEEPEST and isinstance(values.dtype, pl.List | pl.Array):
            items = values.explode(empty_as_null=False, keep_nulls=False)
            self._items = self._part(self._items, items)
        elif (
            self._depth < _DEEPEST
            and isinstance(values.dtype, pl.Struct)
            and not personal.by_content(values.struct.fields)
        ):
            for part in values.struct.unnest():
                self._fields[part.name] = self._part(self._fields.get(part.name), part)
        elif kind in ("integer", "any", *types.NESTED) and values.dtype != pl.Object and not self._seen.personal:
            self._seen.personal = personal.by_content(standard_text(_spread(values)).to_list())
        self._add_keys(values)
        self._seen.filled += len(values)

    def _part(self, tally: TypedTally | None, values: pl.Series) -> TypedTally:
        tally = tally or TypedTally(stored_type(values.dtype), depth=self._depth + 1)
        if tally._type != unpinned(stored_type(values.dtype)):  # files differ here
            tally._type = types.ANY
        tally.add(values)
        return tally

    def profile(self) -> Profile:
        profile = self._finished()
        profile.type = self._type
        if self._extension:
            profile.remarks.append(f"No type stands for {self._extension}. Convert the column to check its values.")
        profile.items = self._items.profile() if self._items and self._type.kind == "array" else None
        if self._type.kind == "object":
            profile.fields = {name: tally.profile() for name, tally in self._fields.items()}
            for part in profile.fields.values():
                part.missing = profile.filled - part.filled
        return profile


class CellTally(Tally):
    """A column of text, or of cells with types of their own. The first cells suggest a reading, and the rest test it.

    If the reading changes on the way, the tally is `stale`: restart it, and give it the cells again.
    """

    def __init__(self, name: str, *, quoted_numbers: bool, may_be_key: bool = False, depth: int = 0) -> None:
        self._name, self._quoted_numbers, self._depth = name, quoted_numbers, depth
        self._witnesses: Cells | None = None
        self._choice = Choice()
        self._decimal_mark: str | None = None
        self._items: CellTally | None = None
        self._fields: dict[str, CellTally] | None = {}  # None once its keys turn out to be data
        super().__init__(may_be_key)

    def restart(self) -> None:
        super().restart()
        self._stale = False
        self._kinds: set[str | None] = set()
        self._null_words: dict[str, None] = {}
        self._null_cells = self._misfits = self._errors = 0
        for part in self._parts():
            part.restart()

    def _parts(self) -> list[CellTally]:
        return [*([self._items] if self._items else []), *(self._fields or {}).values()]

    @property
    def stale(self) -> bool:
        return self._stale or any(part.stale for part in self._parts())

    @property
    def decimal_mark(self) -> str | None:
        """The one that its numbers show beyond doubt."""
        reading, cells = self._choice.reading, self._witnesses
        if not (reading and cells and reading.is_numeric and self._choice.exact) or self._choice.rival:
            return None
        return reading.column.decimal_char if cells.written_like("[.,]").any() else None

    def settle(self, decimal_mark: str) -> None:
        """Read 1,234 or 1.234 as the rest of the file suggests."""
        if self._witnesses and self._choice.rival and self._choice.rival.is_numeric:
            self._decimal_mark = decimal_mark
            self._choose(self._witnesses)

    def add(self, text: pl.Series, kinds: pl.Series | None) -> None:
        """A null in `text` is a cell that its row lacks."""
        empty = text.is_null() if self._depth else (text == "").fill_null(True)
        if kinds is not None:
            self._errors += int((errors := kinds.eq_missing("error")).sum())
            empty = empty | errors | kinds.eq_missing("null")
        cells = Cells(text, kinds).where(~empty)
        self.add_missing(len(text) - len(cells))
        if not cells:
            return
        self._kinds.update([None] if cells.kinds is None else cells.kinds.unique())
        values = self._read(cells)
        reading = self._choice.reading if self._choice.exact else None
        kind = reading.column.type.kind if reading else "string"
        if kind in types.NESTED:
            self._add_parts(values.drop_nulls(), kind)
        else:
            self._add_text(cells.text)
        if kind in RANGED or kind == "boolean":
            self._add_range(values)
        if kind in types.NUMERIC:
            self._seen.sum = (self._seen.sum or 0.0) + float(values.cast(pl.Float64).sum())
        self._add_keys(values if reading else cells.text)
        self._seen.filled += len(cells)

    def _read(self, cells: Cells) -> pl.Series:
        """The values under the reading, which is chosen anew for as long as some cell refutes it."""
        while True:
            reading, rival = self._choice.reading, self._choice.rival
            if self._witnesses and not reading:
                return cells.text
            values = reading.values(cells) if reading else cells.text.clear(len(cells))
            if not (rival or values.has_nulls()):
                return values
            unread = cells.where(values.is_null())
            is_null_word = unread.written_like(NULL_WORDS)
            misfits = unread.where(~is_null_word)
            if rival and not misfits:
                misfits = cells.where(values.is_not_null() & rival.values(cells).is_null())
            if not misfits or (reading and not self._choice.exact):
                break
            self._choose(misfits.distinct(_WITNESSES, self._witnesses))
        self._misfits += len(misfits)
        self._null_cells += int(is_null_word.sum())
        self._null_words |= dict.fromkeys(unread.text.filter(is_null_word).unique(maintain_order=True))
        return values

    def _choose(self, witnesses: Cells) -> None:
        before, self._witnesses = self._choice, witnesses
        self._choice = choose(
            witnesses, self._name, quoted_numbers=self._quoted_numbers, decimal_mark=self._decimal_mark
        )
        if self._seen.filled and before.reading:
            # What was counted as text still holds, but keys and parts were taken from the values.
            from_values = bool(self._keys) or before.reading.column.type.kind in types.NESTED
            changed = self._choice.reading not in (None, before.reading) or self._choice.rival not in (
                None,
                before.rival,
            )
            self._stale |= changed or (from_values and not self._choice.exact)
        if self._choice.reading != before.reading or not self._choice.exact:
            self._seen.low = self._seen.high = self._seen.sum = None
            self._keys = None if self._seen.filled else self._keys

    def _add_parts(self, texts: pl.Series, kind: str) -> None:
        if self._depth < _DEEPEST:
            values = list(map(_DECODE, texts.to_list()))
            if kind == "array":
                self._items = self._part(self._items, self._name, [item for value in values for item in value])
                return
            keys = {key: None for value in values for key in value}
            if self._fields is not None and _are_fields([*(self._fields | keys)]):
                for key in keys:
                    self._fields[key] = self._part(self._fields.get(key), key, [value.get(key) for value in values])
                return
        self._fields = None
        self._add_text(texts)

    def _part(self, tally: CellTally | None, name: str, values: list[Any]) -> CellTally:
        tally = tally or CellTally(name, quoted_numbers=False, depth=self._depth + 1)
        if values:
            text, *kinds = native_columns([values], sheet=False)
            tally.add(text, kinds[0] if kinds else None)
        return tally

    def profile(self) -> Profile:
        profile, reading = self._finished(), self._choice.reading
        profile.from_text = True
        if self._errors:
            profile.remarks.append(f"Will fail: it has {plural(self._errors, 'spreadsheet error')}, such as #N/A.")
        if reading and self._holds(reading, profile):
            self._describe(reading, profile)
            if self._depth and self._null_cells and profile.type.kind in types.NESTED:  # there, no text means null
                return Profile(filled=profile.filled, missing=profile.missing, personal=_personal_inside("", profile))
        elif profile.filled:
            fits_text = all(kind is None or "string" in FITS.get(kind, ()) for kind in self._kinds)
            profile.type, profile.low, profile.high = types.STRING if fits_text else types.ANY, None, None
            if remark := self._why_text(profile):
                profile.remarks.append(remark)
            if remark or not self._witnesses:
                profile.values = None
        return profile

    def _holds(self, reading: Reading, profile: Profile) -> bool:
        if not self._choice.exact or self._choice.rival:
            return False
        if "true_values" in reading.spelling:  # F alone may be a sex, and NO a country
            return bool(profile.low != profile.high)
        return not (profile.personal and reading.is_numeric and self._kinds == {None})

    def _describe(self, reading: Reading, profile: Profile) -> None:
        profile.type, profile.spelling, profile.values = reading.column.type, dict(reading.spelling), None
        profile.filled, profile.missing = profile.filled - self._null_cells, profile.missing + self._null_cells
        profile.distinct &= not profile.missing
        usual = [] if self._depth else [""]
        if (words := list(dict.fromkeys([*usual, *self._missing_values(reading)]))) != usual:
            profile.spelling["missing_values"] = words
        if "%y" in reading.spelling.get("format", ""):
            profile.remarks.append("Years of two digits are read as 1969 to 2068.")
        if self._items and reading.type == "array" and (items := self._items.profile()).filled:
            profile.items = items
        if reading.type == "object":
            profile.fields = {key: tally.profile() for key, tally in (self._fields or {}).items()}
            parts = list(profile.fields.values())
            for part in parts:
                part.missing = profile.filled - part.filled
            if len(parts) > 3 and all(part.missing > part.filled for part in parts):  # its keys are data after all
                inside = (found for key, part in profile.fields.items() if (found := _personal_inside(key, part)))
                profile.personal, profile.fields = next(inside, None), {}

    def _missing_values(self, reading: Reading) -> list[str]:
        """Spaces count inside a nested value, and in a type that is held as text, such as yearmonth."""
        padded = self._null_words if self._depth or reading.column.type.kind == "string" else ()
        return [*map(str.strip, self._null_words), *padded]

    def _why_text(self, profile: Profile) -> str | None:
        reading, rival = self._choice.reading, self._choice.rival
        if reading and rival:
            doubt = "The decimal mark cannot be told from a thousands mark"
            doubt = doubt if reading.is_numeric else "Day and month cannot be told apart"
            return f"{doubt}. Set either {self._setting(reading)} or {self._setting(rival)}."
        filled = profile.filled - self._null_cells
        if reading and self._misfits and self._misfits <= max((1 - _NEARLY) * filled, filled >= 3):
            return f"Nearly {self._setting(reading)}, but for {self._misfits:,} of {plural(filled, 'value')}."
        if self._witnesses and are_codes(self._witnesses):
            return "Kept as text: a number would lose a leading zero or digits."
        return "Its values are of several types." if profile.type == types.ANY else None

    def _setting(self, reading: Reading) -> str:
        words = list(dict.fromkeys(["", *self._missing_values(reading)]))
        null_words = {"missing_values": words} if self._null_words else {}
        keys = [
            f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in (reading.spelling | null_words).items()
        ]
        return f"{{{', '.join([f'type: {reading.type}', *keys])}}}"


def _personal_inside(name: str, part: Profile) -> str | None:
    inner = [*part.fields.items(), *([(name, part.items)] if part.items else [])]
    return part.personal or personal_names.by_name(name) or next(filter(None, starmap(_personal_inside, inner)), None)


def _are_fields(keys: list[str]) -> bool:
    """The keys of a map are data: there are many, or they are numbers, dates, ids or addresses."""
    numbered = any(key[:1].isdigit() or sum(map(str.isdigit, key)) > 3 for key in keys)
    return len(keys) <= _MOST_FIELDS and not numbered and not personal.by_content(keys)
