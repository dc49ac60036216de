"""Each kind of local source as the records that Pydantic would be given."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import polars as pl

from rowgate import bookkeeping
from rowgate.batches import (
    FILE,
    LEFTOVER,
    LINE,
    ROW,
    ROW_FAULTS,
    BatchSource,
    get_rounded_flag,
    kind_of,
    only,
    text_of,
    value_of,
)
from rowgate.contract.model import Column, Contract
from rowgate.contract.spelling import Spelling
from rowgate.expressions import types
from rowgate.expressions.values import exact_number
from rowgate.models.describing import Place, describe
from rowgate.sources.cell_text import as_json
from rowgate.sources.cells import typed_cells
from rowgate.sources.files import DataFile
from rowgate.sources.grids.json_lines import numbered_lines
from rowgate.sources.grids.records import json_document, rows_in
from rowgate.sources.quarantines import UNMENDED

_Faults = Mapping[int, tuple[str, str | None]]  # for each broken row, what is wrong with it, and its surplus
_BLOCK_RECORDS = 10_000
_RESENT = f'"{bookkeeping.RUN_ID}"'.encode()


@dataclass(frozen=True)
class Block:
    records: Sequence[Any]
    places: pl.DataFrame  # ROW, and perhaps LINE, FILE and the reader's rounded flags
    as_json: bool = False  # if so, each record is JSON text
    faults: _Faults = field(default_factory=dict)


Blocks = Callable[[], Iterator[Block]]


def from_objects(records: Iterable[Any], contract: Contract) -> Iterator[Block]:
    remaining, row = iter(records), 0
    while part := list(islice(remaining, _BLOCK_RECORDS)):
        resent = isinstance(part[0], dict) and bookkeeping.is_quarantine(part[0])
        cleared, faults = _resent(part, contract) if resent else (part, {})
        yield Block(cleared, _numbered(row, len(part)), faults=faults)
        row += len(part)


def from_pandas(frame: Any, contract: Contract) -> Iterator[Block]:
    named = [name for name in frame.index.names if name in contract.columns and name not in frame.columns]
    parts = (frame.iloc[start : start + _BLOCK_RECORDS] for start in range(0, len(frame), _BLOCK_RECORDS))
    cells = ((part.reset_index(named) if named else part).astype(object) for part in parts)
    return from_objects((row for part in cells for row in part.where(part.notna(), None).to_dict("records")), contract)


def from_json(files: Sequence[DataFile], contract: Contract, named: bool) -> Iterator[Block]:
    for file in files:
        row = 2  # as in any JSON file
        for texts, lines in _json_texts(file, contract):
            places = _numbered(row, len(texts)).hstack([pl.Series(LINE, lines)] if lines else [])
            faults: _Faults = {}
            if _RESENT in texts[0]:
                cleared, faults = _resent([as_data(text, as_json=True) for text in texts], contract)
                texts = [record if isinstance(record, bytes) else json.dumps(record).encode() for record in cleared]
            texts = _with_cells(texts, file) if file.folders else texts
            yield Block(texts, places.with_columns(pl.lit(file.name).alias(FILE)) if named else places, True, faults)
            row += len(texts)


def _with_cells(texts: list[bytes], file: DataFile) -> list[bytes]:
    """A folder's cells go first in each object, so that the record's own keys prevail."""
    values = {name: as_json(cell.value)[0] for name, cell in file.folders.items()}
    values |= {name: json.dumps(cell.text) for name, cell in file.folders.items() if cell.unparsed}
    cells = ",".join(f"{json.dumps(name)}:{value or 'null'}" for name, value in values.items()).encode()
    return [re.sub(rb"\A\s*\{(\s*\})?", lambda start: b"{" + cells + (start[1] or b","), text) for text in texts]


def _json_texts(file: DataFile, contract: Contract) -> Iterator[tuple[list[bytes], Sequence[int]]]:
    if file.format == "jsonl":
        yield from ((lines, numbers) for lines, numbers, _ in numbered_lines(file, contract))
        return
    records = rows_in(json_document(file, contract, json.loads), file.name, contract)
    for start in range(0, len(records), _BLOCK_RECORDS):
        yield [json.dumps(record).encode() for record in records[start : start + _BLOCK_RECORDS]], ()


def unparsed(contract: Contract) -> Contract:
    """A contract by which a table's header is found, and its cells are left as they are."""
    columns = {name: Column(optional=True, sensitive=column.conceals) for name, column in contract.columns.items()}
    return Contract(name=contract.name, read=contract.read, columns=columns)


def from_table(source: BatchSource, contract: Contract) -> Iterator[Block]:
    """`source` has been opened with `unparsed(contract)`."""
    names, fields = [column.name for column in source.layout.columns], describe(contract.model).spellings
    for batch in source.batches(names):
        for part in batch.iter_slices(_BLOCK_RECORDS):
            held = [name for name in names if value_of(name) in part]
            if source.layout.text:
                columns = [_cells(part, name, fields.get(name), contract) for name in held]
                records = [
                    {name: cell for name, cell in zip(held, row, strict=True) if cell is not _LEFT_OUT}
                    for row in zip(*columns, strict=True)
                ]
            else:
                records = pl.DataFrame([part[value_of(name)].alias(name) for name in held]).to_dicts()
            yield Block(
                records or [{}] * part.height,
                only(part, {ROW, LINE, FILE, *map(get_rounded_flag, held)}),
                faults=_faults(part),
            )


_LEFT_OUT = object()


def _cells(batch: pl.DataFrame, name: str, place: Place | None, contract: Contract) -> list[Any]:
    """Text, for Pydantic to convert, except where the contract says how it is spelt."""
    column = contract.spelt(place.path) if place else Column()
    texts = batch[text_of(name)]
    kinds = batch.get_column(kind_of(name), default=None)
    if column.type.kind != "string" and column.model_fields_set & Spelling.model_fields.keys() - {"missing_values"}:
        parsed = typed_cells(texts, kinds, column, strict=False).values
        cells = [text if value is None else value for text, value in zip(texts, parsed, strict=True)]
    else:
        cells = list(map(_json_value, texts)) if column.type.kind in types.NESTED else texts.to_list()
    empty = _LEFT_OUT if place and place.has_default else None
    is_text = column.type.kind == "string" and place and not place.has_default and not place.nullable
    missing = set(column.missing_values) - ({""} if is_text else set())
    nulls = (kinds == "null").fill_null(False) if kinds is not None else texts.is_null()
    return [empty if null or text in missing else cell for text, null, cell in zip(texts, nulls, cells, strict=True)]


def _json_value(text: str | None) -> Any:
    with suppress(ValueError, TypeError, RecursionError):
        return json.loads(text or "", parse_float=exact_number)
    return text


def _faults(batch: pl.DataFrame) -> dict[int, tuple[str, str | None]]:
    if not (present := [fault for fault in ROW_FAULTS if fault in batch]):
        return {}
    leftover = pl.col(LEFTOVER) if LEFTOVER in batch else pl.lit(None)
    broken = (
        batch.select(pl.coalesce(present).alias("fault"), leftover.alias(LEFTOVER)).with_row_index().drop_nulls("fault")
    )
    return {at: (fault, surplus) for at, fault, surplus in broken.iter_rows()}


def _numbered(first: int, count: int) -> pl.DataFrame:
    return pl.int_range(first, first + count, eager=True).to_frame(ROW)


def _resent(rows: Sequence[Any], contract: Contract) -> tuple[list[Any], _Faults]:
    """The records that a quarantine's rows stand for. It has null where a record had no key."""
    fields, records, faults = describe(contract.model).spellings, list(rows), {}
    for at, row in enumerate(rows):
        if isinstance(row, dict) and bookkeeping.is_quarantine(row):
            own = {key: cell for key, cell in row.items() if not bookkeeping.is_bookkeeping(str(key))}
            records[at] = {
                key: cell for key, cell in own.items() if cell is not None or (key in fields and fields[key].nullable)
            }
            if surplus := row.get(bookkeeping.EXTRA_CELLS):
                faults[at] = (UNMENDED, str(surplus))
    return records, faults


def as_data(record: Any, as_json: bool) -> Any:
    try:
        return json.loads(record) if as_json else record
    except ValueError, RecursionError:
        return record
