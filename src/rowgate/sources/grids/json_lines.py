"""JSON Lines, in blocks. Lines of the contract's shape are decoded by Polars; the others are read one by one."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

from rowgate.batches import LINE, ROW
from rowgate.contract.model import Column, Contract
from rowgate.errors import SourceError
from rowgate.sources.files import Damaged, DataFile, damaged_archive, get_encoding
from rowgate.sources.grids import json_shapes
from rowgate.sources.grids.base import Chunk, Grid, cell_at, kind_at, tree_at
from rowgate.sources.grids.lines import Lines, decoded
from rowgate.sources.grids.records import RecordGrid, line_record, not_text
from rowgate.threads import run_ahead

_BLOCK_BYTES = 2**22
_SAMPLES = 300
_MOST_PATTERN = 200_000  # characters


def numbered_lines(file: DataFile, contract: Contract) -> Iterator[tuple[list[bytes], list[int] | range, float]]:
    """Blocks of the lines that are not blank, with their numbers, and the share of the file that is read."""
    encoding = get_encoding(file.format, contract.read)
    with file.open() as stream:
        lines, count = Lines(stream, file.name, encoding), 0
        while block := lines.block(_BLOCK_BYTES):
            if not count and re.match(rb"\s*\[\s*\n", block):
                advice = "It looks like one JSON array: name it .json."
                raise Damaged(f"{file.name} does not have a record on each line, so none could be checked. {advice}")
            if not count and encoding != contract.read.encoding and b"\0" in block:  # JSON in UTF-8 has no NUL
                advice = f"To read it as {contract.read.encoding}, also set {contract.setting('format', 'jsonl')}."
                raise Damaged(f"{file.name} is not {encoding} text, so none of its rows could be checked. {advice}")
            found = block.splitlines()
            numbers: list[int] | range = range(count + 1, (count := count + len(found)) + 1)
            if b"" in found or any(map(bytes.isspace, found)):
                numbers = [number for number, line in zip(numbers, found, strict=True) if line.strip()]
                found = [line for line in found if line.strip()]
            if found:
                yield found, numbers, stream.progress
        if lines.undecodable or stream.damaged:
            raise not_text(file, contract) if lines.undecodable else damaged_archive(file.name)


def json_lines_grid(file: DataFile, contract: Contract) -> Grid:
    encoding = get_encoding(file.format, contract.read)
    first = next(numbered_lines(file, contract), ([], [], 0))[0]
    head, long = first[:_SAMPLES], len(first) >= _SAMPLES or sum(map(len, first)) > _BLOCK_BYTES // 2
    samples = [line_record(decoded(line), file.name, encoding) for line in head]
    if long and isinstance(next((s for s in samples if isinstance(s, dict | list)), None), dict):
        grid: Grid = _StreamedGrid(file, contract, samples)
    else:
        numbered = [
            pair for found, numbers, _ in numbered_lines(file, contract) for pair in zip(found, numbers, strict=True)
        ]
        records = [line_record(decoded(line), file.name, encoding) for line, _ in numbered]
        grid = RecordGrid(file.name, records, contract, [number for _, number in numbered])
    grid.read = {"format": file.format, "encoding": encoding}
    return grid


class _StreamedGrid(RecordGrid):
    """A first pass finds the keys, and which lines have the shape."""

    def __init__(self, file: DataFile, contract: Contract, samples: list[Any]) -> None:
        self._file, self._contract, self.name = file, contract, file.name
        keys = dict.fromkeys(json_shapes.key_order([sample for sample in samples if isinstance(sample, dict)]))
        self._columns = {key: contract.columns[key] for key in keys if key in contract.columns}
        keyed = {name for key in (contract.primary_key, *contract.unique_keys) if key for name in key.columns}
        exact = [key for key, column in self._columns.items() if key in keyed or column.unique]
        self._pattern = json_shapes.record_pattern(self._columns, samples, exact)
        self._shaped: list[pl.Series] = []
        layouts = {tuple(keys): None}
        for shaped, others in run_ahead(partial(self._survey, found) for found, _, _ in numbered_lines(file, contract)):
            self._shaped.append(shaped)
            layouts |= others
        super().__init__(file.name, [*map(dict.fromkeys, layouts), {}], contract)

    def _survey(self, lines: list[bytes]) -> tuple[pl.Series, dict[tuple[str, ...], None]]:
        try:
            texts = pl.Series(lines, dtype=pl.Binary).cast(pl.String)
            shaped = texts.str.contains(self._pattern if len(self._pattern) < _MOST_PATTERN else r"\A\z")
        except pl.exceptions.PolarsError:
            shaped = pl.repeat(False, len(lines), eager=True)
        records = self._parsed(lines, (~shaped).arg_true())
        return shaped, {tuple(record): None for record in records if isinstance(record, dict)}

    def _parsed(self, lines: list[bytes], positions: pl.Series) -> list[Any]:
        encoding = get_encoding(self._file.format, self._contract.read)
        return [line_record(decoded(lines[at]), self.name, encoding) for at in positions]

    def chunks(self) -> Iterator[Chunk]:
        wanted = {at: self._keys[at] for at in self.wanted}
        dtypes: dict[str, Any] = {
            key: json_shapes.decoded_type(self._columns.get(key, Column())) for key in wanted.values()
        }
        # A nested value is decoded only for the checks that look inside it. For others, its text is needed.
        quick = not self._spellings and all(
            dtypes[key] and (at in self.looked_into or not dtypes[key].is_nested()) for at, key in wanted.items()
        )
        self.last_row = 1
        for block, (lines, numbers, progress) in enumerate(numbered_lines(self._file, self._contract)):
            if block >= len(self._shaped) or len(self._shaped[block]) != len(lines):
                raise SourceError(f"{self.name} changed while it was being read.")
            places = pl.DataFrame(
                {ROW: pl.int_range(self.last_row + 1, self.last_row + 1 + len(lines), eager=True), LINE: numbers}
            )
            self.last_row, self.progress = self.last_row + len(lines), progress
            yield partial(self._block, lines, places, self._shaped[block] & (quick and bool(wanted)), dtypes)

    def _block(
        self, lines: list[bytes], places: pl.DataFrame, shaped: pl.Series, dtypes: dict[str, Any]
    ) -> pl.DataFrame:
        parts = []
        if shaped.any():
            texts = pl.Series(lines, dtype=pl.Binary).filter(shaped).cast(pl.String)
            records = json_shapes.decode_json(texts, pl.Struct(dtypes), refused_as_null=True)
            if records.has_nulls():
                shaped = shaped.clone().scatter(shaped.arg_true().filter(records.is_null()), False)
            parts.append(self._cells(records.drop_nulls().struct.unnest()).hstack(places.filter(shaped)))
        if not shaped.all():
            others = (~shaped).arg_true()
            parts.append(places[others].hstack(self.frame(self._parsed(lines, others)).get_columns()))
        return parts[0] if len(parts) == 1 else pl.concat(parts, how="diagonal").sort(ROW)

    def _cells(self, records: pl.DataFrame) -> pl.DataFrame:
        cells = []
        for at in self.wanted:
            values = records[self._keys[at]]
            value, dtype = pl.lit(values), values.dtype
            if dtype.is_nested():
                kind = "array" if dtype == pl.List else "object"
                cells.append(value.alias(tree_at(at)))
                text: pl.Expr = pl.when(value.is_not_null()).then(pl.lit("[]" if kind == "array" else "{}"))
            else:
                kind = {pl.String: None, pl.Boolean: "boolean"}.get(type(dtype), "number")  # type: ignore[assignment]
                text = value.cast(pl.String).str.strip_suffix(".0") if dtype == pl.Float64 else value.cast(pl.String)
            cells.append(text.fill_null("").alias(cell_at(at)))
            if kind or values.has_nulls():
                cells.append(
                    pl.when(value.is_null()).then(pl.lit("null")).otherwise(pl.lit(kind, pl.String)).alias(kind_at(at))
                )
        return pl.select(cells)
