"""Rows that are already values: JSON, JSON Lines, a descriptor's inline data, and dicts in Python."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from operator import itemgetter, methodcaller
from typing import Any

import polars as pl

from rowgate.batches import LEFTOVER, LINE, ROW, ROW_FAULTS
from rowgate.contract.model import Contract
from rowgate.header import folded, require_width
from rowgate.sources.files import Damaged, DataFile
from rowgate.sources.grids.base import Chunk, Grid, as_leftover, ragged
from rowgate.sources.grids.header_row import HEAD_ROWS, find_header, require_no_data_above
from rowgate.sources.grids.lines import is_undecoded
from rowgate.sources.grids.native_cells import ABSENT, native_columns
from rowgate.sources.parsers.structured import DuplicateKeyError, build_unique_object, too_deep
from rowgate.wording import listing, quote

_CHUNK_ROWS = 50_000
_DUPLICATE_KEY = "A key appears twice in one object."


@dataclass(frozen=True)
class Unreadable:
    """Stands in for a record that could not be read."""

    fault: str
    content: object


class RecordGrid(Grid):
    """Records are all mappings, or all lists with a header among them."""

    row_faults = ROW_FAULTS
    skips_blank_rows = False
    has_nulls = True

    def __init__(
        self, name: str, records: Sequence[Any], contract: Contract, lines: Sequence[int] = (), first_row: int = 2
    ) -> None:
        """`first_row` is the number of the first mapping. In a file it is 2, as if the keys were a header."""
        super().__init__(name)
        self._records, self._lines = records, lines
        self._spellings: Mapping[Any, str] = {}
        self._keyed = not isinstance(
            next((r for r in records if isinstance(r, Mapping | list | tuple)), {}), list | tuple
        )
        if self._keyed:
            self._start, self._first_row = 0, first_row
            keys = {key: None for record in records if isinstance(record, dict | Mapping) for key in record}
            if not contract.read.strict and (spellings := _other_spellings(keys, contract)):
                self._spellings = spellings
                respelt = (_respelt(record, spellings) for record in records)
                keys = {key: None for record in respelt if isinstance(record, dict | Mapping) for key in record}
            keys = dict.fromkeys(contract.read.item_keys or (keys if records else contract.columns))
            if len(records) == 1 and contract.columns and not keys.keys() & contract.columns.keys():
                for key in [key for key in keys if isinstance(records[0].get(key), list)][:1]:
                    self.notes.append(f"If the rows are under {quote(key)}, set {contract.setting('property', key)}.")
            # An object's keys have no order, so they get the contract's.
            self._keys = list({name: None for name in contract.columns if name in keys} | keys)
            self.labels = [str(key).encode(errors="backslashreplace").decode() for key in self._keys]
        else:
            head = [[str(cell) for cell in row] if isinstance(row, list | tuple) else [] for row in records[:HEAD_ROWS]]
            header = find_header(head, contract)
            require_no_data_above(head, header, contract, name)
            self._start, self._first_row = header.end, 1
            self.labels = list(header.labels)
        require_width(len(self.labels), name)

    def chunks(self) -> Iterator[Chunk]:
        for start in range(self._start, len(self._records), _CHUNK_ROWS):
            end = min(start + _CHUNK_ROWS, len(self._records))
            self.last_row, self.progress = self._first_row + end - 1, end / len(self._records)
            yield partial(self._frame, start, end)

    def _frame(self, start: int, end: int) -> pl.DataFrame:
        places = [pl.int_range(self._first_row + start, self._first_row + end, eager=True).alias(ROW)]
        places += [pl.Series(LINE, self._lines[start:end])] if self._lines else []
        return pl.DataFrame(self.frame(self._records[start:end]).get_columns() + places)

    def frame(self, given: Sequence[Any]) -> pl.DataFrame:
        """The cells and faults of some records."""
        records = [_respelt(record, self._spellings) for record in given] if self._spellings else list(given)
        width = len(self.labels)
        faults: dict[str, list[str | None]] = {}
        shape: Any = dict | Mapping if self._keyed else list | tuple
        for at, record in enumerate(records):
            if not isinstance(record, shape):
                wrong_shape = f"The record is not {'an object' if self._keyed else 'an array'}."
                kind, fault = "malformed", record.fault if isinstance(record, Unreadable) else wrong_shape
                leftover = record.content if isinstance(record, Unreadable) else [record]
                records[at] = dict.fromkeys(self._keys, ABSENT) if self._keyed else [ABSENT] * width
            elif not self._keyed and len(record) != width:
                kind, fault = "extra_cell" if len(record) > width else "missing_cell", ragged(len(record), width)
                leftover = record[width:]
                records[at] = [*record, *[ABSENT] * width][:width]
            else:
                continue
            faults.setdefault(kind, [None] * len(records))[at] = fault
            faults.setdefault(LEFTOVER, [None] * len(records))[at] = as_leftover(leftover) if leftover else None
        keys: Sequence[Any] = self._keys if self._keyed else range(width)
        getters = [methodcaller("get", keys[at]) if self._keyed else itemgetter(at) for at in self.wanted]
        series = native_columns([list(map(get, records)) for get in getters], sheet=False, positions=self.wanted)
        return pl.DataFrame(series + [pl.Series(kind, notes, dtype=pl.String) for kind, notes in faults.items()])


def _other_spellings(keys: Collection[Any], contract: Contract) -> dict[Any, str]:
    """Keys that spell a column in one more way. Left as they are, their values would go unchecked."""
    if contract.read.ignore_case is False:
        return {}
    names = {folded(name): name for name in contract.columns}
    meant = {key: names[folded(str(key))] for key in keys if folded(str(key)) in names}
    spelt_in = Counter(meant.values())
    return {key: name for key, name in meant.items() if spelt_in[name] > 1 and key not in contract.columns}


def _respelt(record: Any, spellings: Mapping[Any, str]) -> Any:
    if not isinstance(record, Mapping):
        return record
    respelt = dict(record)
    for key in [key for key in record if key in spellings]:
        if spellings[key] not in respelt:
            respelt[spellings[key]] = respelt.pop(key)
    return respelt


def json_grid(file: DataFile, contract: Contract) -> RecordGrid:
    try:
        records = rows_in(json_document(file, contract, _DECODER.decode), file.name, contract)
    except DuplicateKeyError:  # decode again, to fail only the records that have one
        marked = rows_in(json_document(file, contract, _MARKING_DECODER.decode), file.name, contract)
        records = [_find_unreadable_part(record) or record for record in marked]
    grid = RecordGrid(file.name, records, contract)
    grid.read = {"format": file.format, "encoding": contract.read.encoding}
    return grid


def json_document(file: DataFile, contract: Contract, decode: Callable[[str], Any]) -> Any:
    encoding = contract.read.encoding
    try:
        return decode(file.content().decode("utf-8-sig" if encoding == "utf-8" else encoding))
    except UnicodeError:
        raise not_text(file, contract) from None
    except ValueError as error:
        advice = " If it has one record on each line, name it .jsonl." if "Extra data" in str(error) else ""
        raise Damaged(f"{file.name} is not valid JSON: {error}. None of its rows could be checked.{advice}") from None
    except RecursionError:
        raise too_deep(file.name) from None


def not_text(file: DataFile, contract: Contract) -> Damaged:
    advice = f"Save it as UTF-8, or name its encoding, such as {contract.setting('encoding', 'utf-16')}."
    return Damaged(f"{file.name} is not {contract.read.encoding} text, so none of its rows could be checked. {advice}")


def rows_in(document: Any, name: str, contract: Contract) -> list[Any]:
    """An array holds many records. An object is one, unless the contract names the key that holds them."""
    if (key := contract.read.property) is None:
        return document if isinstance(document, list) else [document]
    if not isinstance(document, dict) or not isinstance(rows := document.get(key), list):
        keys = f" Its keys are {listing(map(quote, document))}." if isinstance(document, dict) else ""
        raise Damaged(f"{name} has no array under the key {quote(key)}.{'' if contract.sensitive else keys}")
    return rows


def line_record(line: str, name: str, encoding: str) -> Any:
    if is_undecoded(line):
        return Unreadable(f"The line holds bytes that are not {encoding}. Save the file as UTF-8.", line)
    try:
        return _DECODER.decode(line)
    except DuplicateKeyError:
        return Unreadable(_DUPLICATE_KEY, line)
    except ValueError as error:
        return Unreadable(f"The line is not valid JSON: {getattr(error, 'msg', 'a number is too long')}.", line)
    except RecursionError:
        raise too_deep(name) from None


def _object(pairs: list[tuple[str, Any]]) -> Any:
    record = dict(pairs)
    return record if len(record) == len(pairs) else Unreadable(_DUPLICATE_KEY, pairs)


def _find_unreadable_part(value: Any) -> Unreadable | None:
    """If `value` holds an unreadable object at any depth, the stand-in for all of `value`."""
    if not isinstance(value, dict | list):
        return value if isinstance(value, Unreadable) else None
    pairs = list(value.items() if isinstance(value, dict) else enumerate(value))
    parts = {key: part for key, item in pairs if (part := _find_unreadable_part(item))}
    if not parts:
        return None
    content = {key: parts[key].content if key in parts else item for key, item in pairs}
    return Unreadable(_DUPLICATE_KEY, content if isinstance(value, dict) else list(content.values()))


_DECODER = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=build_unique_object)
_MARKING_DECODER = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=_object)
