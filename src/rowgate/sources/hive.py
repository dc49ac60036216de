"""Reads the names of folders, such as day=2026-03-01, as cells of the rows in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

import polars as pl

from rowgate.contract.model import Column, Contract
from rowgate.engines.polars.translate import dtype_of, pinned_integer
from rowgate.expressions import types
from rowgate.sources.cell_text import spelt_text, standard_text
from rowgate.sources.cells import typed_cells
from rowgate.wording import MASK

NULL_DIRECTORY_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True, eq=False)
class FolderCell:
    text: str | None  # spelt as the contract says
    value: pl.Series  # of one row
    unparsed: bool

    @property
    def is_certain(self) -> bool:
        """Some writers put empty text in the folder for null."""
        return not self.unparsed and not (self.value.dtype == pl.String and self.value.has_nulls())


Cells = Mapping[str, FolderCell]


def named_values(folders: Sequence[str]) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in folders)
    return {unquote(name): unquote(value) for name, equals, value in pairs if name and equals}


def folder_cells(files: Sequence[Mapping[str, str]], contract: Contract, typed: bool) -> list[Cells]:
    """The cells for each file's named values. If `typed`, those outside the contract may be integers or dates."""
    cells = {}
    for name in dict.fromkeys(name for values in files for name in values):
        # How the files are laid out must not fail a contract that forbids other columns.
        if name in contract.columns or not (contract.extra_columns == "forbid" or contract.model):
            written = list(dict.fromkeys(values[name] for values in files if name in values))
            texts = pl.Series([None if text == NULL_DIRECTORY_VALUE else text for text in written], dtype=pl.String)
            column = contract.spelt(name) if name in contract.columns else _evident(texts) if typed else Column()
            if typed and column.type.kind in ("string", "any"):  # as in the files, where no text stands for null
                column = column.model_copy(update={"missing_values": ()})
            cells[name] = dict(zip(written, _cells(texts, column), strict=True))
    return [{name: cells[name][text] for name, text in values.items() if name in cells} for values in files]


def without_sensitive(path: str, contract: Contract) -> str:
    def shown(part: str) -> str:
        return f"{part.partition('=')[0]}={MASK}" if contract.sensitive.intersection(named_values([part])) else part

    *folders, file = path.split("/")
    return "/".join([*map(shown, folders), file]) if "=" in path and contract.sensitive else path


def _evident(texts: pl.Series) -> Column:
    """The type that gives back every text as it is written, so that 007 stays text."""
    for column in (Column(type="integer"), Column(type="date")):
        if standard_text(typed_cells(texts, None, column, strict=True).values).equals(texts):
            return column
    return Column()


def _cells(texts: pl.Series, column: Column) -> list[FolderCell]:
    """Writers spell folders in the standard way, whatever the spelling inside the files is."""
    if (misspelt := typed_cells(texts, None, column, strict=False).unparsed) is not None:
        days = texts.str.replace(r"[ T]00:00:00(\.0+)?\z", "") if column.type.kind == "date" else texts  # from pandas
        standard = typed_cells(days, None, Column(type=column.type), strict=False).values
        texts = spelt_text(standard, column).zip_with(misspelt & standard.is_not_null(), texts)
    cells = typed_cells(texts, None, column, strict=False)
    values, unparsed = cells.values.cast(_dtype(column, cells.values.dtype), strict=False), cells.unparsed
    return [
        FolderCell(text, values.slice(at, 1), unparsed is not None and bool(unparsed[at]))
        for at, text in enumerate(texts)
    ]


def _dtype(column: Column, parsed: pl.DataType) -> pl.DataType:
    if column.exact:
        exact: pl.DataType = column.exact.dtype
        return exact
    if column.type.name in types.INTEGER_RANGES:
        return pinned_integer(column.type)
    return dtype_of(column.type) if column.type.pinned else parsed
