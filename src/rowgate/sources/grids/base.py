"""What every grid offers."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from rowgate.batches import LEFTOVER
from rowgate.layout import Fault
from rowgate.wording import plural

# A chunk has ROW, perhaps LINE, LEFTOVER and row faults, and for each position the cell's text: null if the row has
# no such cell. Where cells have types of their own, it also has each cell's kind: null for plain text.
Chunk = Callable[[], pl.DataFrame]


def cell_at(position: int) -> str:
    return f"cell{position}"


def kind_at(position: int) -> str:
    return f"kind{position}"


def tree_at(position: int) -> str:
    return f"tree{position}"


class Grid:
    name: str
    names: list[str]  # of its files. If they are several, its chunks have FILE
    labels: list[str | None]  # None for a column that has no header cell, and should be empty
    read: dict[str, Any]
    notes: list[str]
    faults: list[Fault]
    row_faults: tuple[str, ...] = ()
    skips_blank_rows = True
    has_nulls = False  # if so, empty text outside the contract is a value
    wanted: Sequence[int] = ()  # set before reading: the positions that chunks must have
    looked_into: Sequence[int] = ()  # those of them that may come as trees
    constants: Mapping[str, str | None] = {}  # cells that all its rows have, unless it has the column itself
    complete = True
    progress = 0.0
    last_row = 0

    def __init__(self, name: str) -> None:
        self.name, self.names = name, [name]
        self.labels, self.read, self.notes, self.faults = [], {}, [], []

    def constant(self, name: str, chunk: pl.DataFrame) -> pl.Series:
        """One of its `constants`, for each row of a chunk."""
        return pl.Series([self.constants[name]], dtype=pl.String).new_from_index(0, chunk.height)

    def chunks(self) -> Iterator[Chunk]:
        """Chunks are made in order, and may then be called from any thread."""
        raise NotImplementedError


def mark_extra_cells(chunk: pl.DataFrame, fault: pl.Expr, leftover: pl.Expr) -> pl.DataFrame:
    marks = {"extra_cell": fault, LEFTOVER: leftover}
    return chunk.with_columns(**{name: pl.coalesce(name, new) if name in chunk else new for name, new in marks.items()})


def as_leftover(cells: object) -> str:
    """Bytes that are not in the file's encoding are kept as escapes, such as \\xe9."""
    text = cells if isinstance(cells, str) else json.dumps(cells, ensure_ascii=False, default=str)
    text = re.sub("[\udc80-\udcff]", lambda byte: f"\\x{ord(byte[0]) & 0xFF:02x}", text)
    return text.encode(errors="backslashreplace").decode()


def ragged(cells: int, width: int) -> str:
    return f"The row has {plural(cells, 'cell')}, but the header has {width:,}."
