"""Finds the header among a file's first rows. The contract's column names decide."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from rowgate.contract.model import Contract
from rowgate.header import folded
from rowgate.sources.files import Damaged
from rowgate.sources.parsers import parse

HEAD_ROWS = 100  # how far down a header is looked for


@dataclass(frozen=True)
class FoundHeader:
    labels: list[str]
    rows: tuple[int, ...]  # its row numbers; none if the file has no header
    score: int  # how many of the contract's columns it names
    better_row: int | None = None  # a row that names more of them, but that the contract rules out

    @property
    def end(self) -> int:
        return max(self.rows, default=0)


def find_header(head: Sequence[Sequence[str]], contract: Contract) -> FoundHeader:
    """The header is the first row that names the most of the contract's columns, unless the contract places it."""
    read = contract.read
    filled = [
        number for number, cells in enumerate(head, 1) if any(map(str.strip, cells)) and number not in read.skip_rows
    ]
    if read.header_row == ():
        width = len(head[filled[0] - 1]) if filled else 0
        names = list(contract.columns) or [f"column {number + 1}" for number in range(width)]
        return FoundHeader(names, (), len(names) if width == len(names) else 0)

    wanted = {folded(name) for name in contract.columns}

    def candidate(rows: tuple[int, ...]) -> FoundHeader:
        labels = _joined([head[row - 1] for row in rows if row <= len(head)], read.header_join)
        return FoundHeader(
            labels, rows, len(wanted.intersection(folded(label) for label in labels if len(label) < 1000))
        )

    best = first = candidate(read.header_row or tuple(filled[:1]))
    for row in filled:
        if best.score == len(wanted):
            break
        if (other := candidate((row,))).score > best.score:
            best = other
    if read.header_row or read.strict:
        return FoundHeader(first.labels, first.rows, first.score, None if best is first else best.end)
    return best


def _joined(rows: list[Sequence[str]], joint: str) -> list[str]:
    """In a header of several rows, an upper label also covers the empty cells to its right."""
    if len(rows) == 1:
        return list(rows[0])
    width = max(map(len, rows), default=0)
    parts: list[list[str]] = [[] for _ in range(width)]
    for depth, cells in enumerate(rows, 1):
        label = ""
        for position in range(width):
            own = cells[position].strip() if position < len(cells) else ""
            label = own if own or depth == len(rows) else label
            parts[position] += [label] * bool(label)
    return [joint.join(labels) for labels in parts]


def require_no_data_above(head: Sequence[Sequence[str]], header: FoundHeader, contract: Contract, name: str) -> None:
    """What stands above a header is not checked. Sorting a file can put its rows there."""
    if contract.read.header_row or header.end <= 1:
        return
    width = len(header.labels)
    above = {
        row: cells
        for row, cells in enumerate(head[: header.end - 1], 1)
        if len(cells) == width and row not in contract.read.skip_rows and not cells[0].rstrip().endswith(":")
    }
    filled = {row: cells for row, cells in above.items() if 2 * sum(bool(cell.strip()) for cell in cells) > width}
    by_label = {folded(name): contract.spelt(name) for name in contract.columns}
    columns = {at: by_label.get(folded(label)) for at, label in enumerate(header.labels)}
    typed = {at: column for at, column in columns.items() if column and column.type.kind not in ("string", "any")}
    parsed: Counter[int] = Counter()
    for at, column in typed.items() if filled else ():
        texts = pl.Series([cells[at].encode(errors="replace").decode() for cells in filled.values()])
        parsed.update(
            row for row, sound in zip(filled, parse(texts, column, False).is_not_null(), strict=True) if sound
        )
    # One number may be the year in a title. Two in a row, or three such rows, are data.
    likely = list(parsed) if typed else list(filled) * (width > 2)
    if len(likely) >= 3 or max(parsed.values(), default=0) >= 2:
        raise Damaged(
            f"The header of {name} is on row {header.end}, but row {min(likely)} above it looks like data, so no row"
            f" was checked. Move the header to the top, or set {contract.setting('header_row', header.end)}."
        )


def header_notes(header: FoundHeader, contract: Contract) -> Iterator[str]:
    if header.better_row:
        setting = contract.setting("header_row", [header.better_row] if contract.read.strict else header.better_row)
        yield f"Row {header.better_row} looks like the header. If it is, set {setting}."
    elif header.end > 1 and not contract.read.header_row:
        yield f"The header is on row {header.end}. What stands above it was not checked."
    elif header.labels and header.rows and contract.columns and not header.score:
        setting = contract.setting("header_row", False)
        yield f"No row names the contract's columns. If the file has no header, set {setting}."
