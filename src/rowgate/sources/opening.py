"""Picks the source for a set of files, or for an object in memory."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from rowgate import bookkeeping
from rowgate.batches import BatchSource
from rowgate.contract.model import Contract
from rowgate.contract.reading import Read
from rowgate.errors import SourceError
from rowgate.sources import parquet_runs, quarantines
from rowgate.sources.arrow_frames import arrow_source
from rowgate.sources.file_versions import verify_unchanged
from rowgate.sources.frames import FrameSource, polars_source, reading
from rowgate.sources.lazy_frames import LazySource, Part
from rowgate.wording import listing

if TYPE_CHECKING:
    from rowgate.sources.files import DataFile
    from rowgate.sources.grids.base import Grid


def open_files(
    files: Sequence[DataFile],
    contract: Contract,
    *,
    continuous: bool = False,
    passed_over: Sequence[str] = (),
    of_many: bool = False,
) -> BatchSource:
    """If `continuous`, the files are consecutive parts of one. `passed_over` are the others in their folder.

    If `of_many`, the table has other files too, so rows name theirs.
    """
    named = of_many or len(files) > 1
    with verify_unchanged(files):
        files, contract = quarantines.as_written(files, contract)
        if contract.model:
            from rowgate.sources.models.opening import model_files

            source = model_files(files, contract, named, lambda inner: _open_table(files, inner, continuous, named))
        else:
            source = _open_table(files, contract, continuous, named)
    source.files = files
    if others := dict.fromkeys([*passed_over, *(name for file in files for name in file.neighbours)]):
        source.notes += (f"Not read as data: {listing(others, 5)}.",)
    return source


def open_scan(name: str, rows: pl.LazyFrame, contract: Contract) -> BatchSource:
    if contract.model:
        from rowgate.sources.models.opening import model_object

        return model_object(rows, contract, lambda inner: _open_lazy([Part(name, rows)], inner))
    return _open_lazy([Part(name, rows)], contract)


def _open_table(files: Sequence[DataFile], contract: Contract, continuous: bool, named: bool) -> BatchSource:
    from rowgate.sources.text_table import TextTable

    parquet = [file for file in files if file.format == "parquet"]
    if len(parquet) == len(files):
        source = _open_lazy(list(map(_parquet_part, files)), contract, named)
        source.read = {"format": "parquet"}
        return source
    if parquet:
        other = next(file for file in files if file.format != "parquet")
        raise SourceError(f"{parquet[0].name} and {other.name} cannot be one table. Pick one kind, like *.parquet.")
    grids: list[Grid] = []

    def alone(file: DataFile) -> Grid:
        grid = _grid(file, contract, grids[0] if continuous and grids else None)
        grid.constants = {name: cell.text for name, cell in file.folders.items()}
        return grid

    if len(files) > 1 and not continuous:
        from rowgate.sources.grids.csv_runs import grids_of

        grids += grids_of(files, alone)
    else:
        grids.extend(map(alone, files))
    continuous = continuous and all(file.format in ("csv", "tsv") for file in files)
    return TextTable(grids, contract, continuous=continuous, named=named)


def _open_lazy(parts: Sequence[Part], contract: Contract, named: bool = False) -> BatchSource:
    source = LazySource(parts, contract, named)
    if bookkeeping.FAILED in contract.columns or not bookkeeping.holds_text(source.schemas[0]):
        return source
    from rowgate.sources.text_table import TextTable

    plain = contract.model_copy(update={"read": Read(strict=contract.read.strict)})
    return TextTable([quarantines.FrameGrid(part.name, part.frame, contract) for part in parts], plain, named=named)


def scan_parquet(file: DataFile) -> pl.LazyFrame:
    from rowgate.sources.parquet_intervals import refuse_intervals

    refuse_intervals(file)
    return parquet_runs.scan_parquet(io.BytesIO(file.content()) if file.compression else file.path.absolute())


def _parquet_part(file: DataFile) -> Part:
    return Part(file.name, scan_parquet(file), file.folders, None if file.compression else file.path.absolute())


def _grid(file: DataFile, contract: Contract, first_part: Grid | None) -> Grid:
    if file.format in ("csv", "tsv"):
        from rowgate.sources.grids.csv_grid import CsvGrid

        return CsvGrid(file, contract, first_part if isinstance(first_part, CsvGrid) else None)
    if file.format == "jsonl":
        from rowgate.sources.grids.json_lines import json_lines_grid

        return json_lines_grid(file, contract)
    if file.format == "json":
        from rowgate.sources.grids.records import json_grid

        return json_grid(file, contract)
    from rowgate.sources.grids.workbook import WorkbookGrid

    return WorkbookGrid(file, contract)


def open_records(name: str, records: Sequence[Any], contract: Contract, first_row: int) -> BatchSource:
    from rowgate.sources.grids.records import RecordGrid
    from rowgate.sources.text_table import TextTable

    return TextTable([RecordGrid(name, records, contract, first_row=first_row)], contract)


def open_object(data: Any, contract: Contract) -> BatchSource:
    if contract.model:
        from rowgate.sources.models.opening import model_object

        if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "shape"):  # it may be opened twice
            with reading("the Arrow data", contract):
                data = pl.DataFrame(data)
        return model_object(data, contract, lambda inner: _open_rows(data, inner))
    return _open_rows(data, contract)


def _open_rows(data: Any, contract: Contract) -> BatchSource:
    source = _open_object(data, contract)
    if isinstance(source, FrameSource) and bookkeeping.holds_text(source.labels):
        return _open_lazy([Part("the frame", source.as_frame().lazy())], contract)
    return source


def _open_object(data: Any, contract: Contract) -> BatchSource:
    if isinstance(data, pl.DataFrame):
        return polars_source(data, contract)
    if isinstance(data, pl.LazyFrame):
        return _open_lazy([Part("the lazy frame", data)], contract)
    # A library that is not loaded cannot have made the frame, so there is no need to import it.
    if (pandas := sys.modules.get("pandas")) and isinstance(data, pandas.DataFrame):
        from rowgate.sources.pandas_frames import PandasSource

        return PandasSource(data, contract)
    if not hasattr(data, "to_frame") and any(hasattr(data, f"__arrow_c_{form}__") for form in ("stream", "array")):
        return arrow_source(data, contract)
    what = f"a {type(data).__name__}"
    if isinstance(data, Iterable) and not isinstance(data, bytes | Mapping | io.IOBase):
        records = list(data)
        if not records or any(isinstance(record, Mapping) for record in records):
            return open_records("the records", records, contract, first_row=0)
        what += f" of {type(records[0]).__name__}s"
    raise SourceError(
        f"Rowgate cannot check {what}. Pass a path, a Polars, pandas or Arrow frame, or an iterable of dicts."
    )
