"""A table of one or more grids, parsed as the contract says."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import polars as pl

from rowgate import bookkeeping
from rowgate.batches import FILE, LEFTOVER, LINE, ROW, ROW_FAULTS, BatchSource, compact, kind_of, only, text_of, tree_of
from rowgate.contract.model import Column, Contract
from rowgate.contract.reading import Read
from rowgate.engines.findings import Example, Hint
from rowgate.header import Header, folded, match_header
from rowgate.layout import Layout, Stored
from rowgate.sources import hints, quarantines
from rowgate.sources.cell_text import as_json
from rowgate.sources.cells import TypedCells, spelt_alike, typed_cells, typed_together
from rowgate.sources.file_versions import verify_unchanged
from rowgate.sources.grids.base import Chunk, Grid, cell_at, kind_at, mark_extra_cells, tree_at
from rowgate.sources.grids.workbook import (
    WorkbookGrid,
    build_placeholder_conditions,
    has_reason_column,
    require_no_placeholders,
)
from rowgate.sources.parsers.syntax import only_where
from rowgate.threads import run_ahead
from rowgate.wording import listing, plural, quote

_SMALLEST_BATCH = 10_000  # rows; small files are joined up to this, because each batch has a fixed cost
_MOST_NOTES = 10
_IN_FOOTER = "footer"
_HAS_UNNAMED_VALUE = "has unnamed value"


class TextTable(BatchSource):
    def __init__(
        self, grids: Sequence[Grid], contract: Contract, *, continuous: bool = False, named: bool = False
    ) -> None:
        """If `continuous`, row numbers run on from each grid to the next. If `named`, rows name their file."""
        self._grids, self._contract, self._continuous = grids, contract, continuous
        self._several = named
        self._labels = [[*grid.labels, *_lacking(grid)] for grid in grids]
        self._headers = [
            match_header(labels, contract, text=True, file=grid.name if named else None)
            for grid, labels in zip(grids, self._labels, strict=True)
        ]
        faults = [fault for grid in grids for fault in grid.faults]
        faults += [fault for header in self._headers[: 1 if continuous else None] for fault in header.faults]
        names = dict.fromkeys(name for header in self._headers for name in header.positions)
        for name, column in contract.columns.items():
            if not column.optional and any(name not in header.positions for header in self._headers):
                names.pop(name, None)
        row_faults = tuple(kind for kind in ROW_FAULTS if any(kind in grid.row_faults for grid in grids))
        self.layout = Layout(tuple(map(Stored, names)), tuple(faults), text=True, row_faults=row_faults)
        self.read = grids[0].read if all(grid.read == grids[0].read for grid in grids) else None
        self.notes = self._notes()
        self._unnamed_indexes = [
            _find_unnamed_columns(grid, header) for grid, header in zip(grids, self._headers, strict=True)
        ]
        self.unnamed = any(self._unnamed_indexes)
        self._has_unnamed_values = False
        self.leading_columns = frozenset.intersection(
            *(header.find_leading_columns(contract) for header in self._headers)
        )
        self._placeholder_conditions = [_build_placeholder_conditions(grid, contract) for grid in grids]
        self._remarks: dict[tuple[str | None, int | None], str] = {}
        self._misfit_kinds: dict[str, str] = {}
        self._sound_texts: dict[str, list[str]] = {}

    @property
    def has_unnamed_values(self) -> bool:
        return self._has_unnamed_values

    def batches(self, columns: Collection[str]) -> Iterator[pl.DataFrame]:
        others = Column(missing_values=()) if all(grid.has_nulls for grid in self._grids) else Column()
        wanted = {
            column.name: self._contract.spelt(column.name) if column.name in self._contract.columns else others
            for column in self.layout.columns
            if column.name in columns
        }
        if self._contract.read.keep_empty_text and all(grid.has_nulls for grid in self._grids):
            wanted = {name: _with_empty_text(column) for name, column in wanted.items()}
        rows = _joined(map(self._record_unnamed_values, self._trimmed(run_ahead(self._chunks(wanted)))))
        groups = spelt_alike(wanted)
        with verify_unchanged(self.files):
            yield from run_ahead(partial(self._parsed, frame, wanted, groups) for frame in rows)
        self.complete = all(grid.complete for grid in self._grids)

    def _record_unnamed_values(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Runs after the footer is removed, because a footer's cells are not data."""
        if _HAS_UNNAMED_VALUE not in frame:
            return frame
        if frame[_HAS_UNNAMED_VALUE].any():
            self._has_unnamed_values = True
        return frame.drop(_HAS_UNNAMED_VALUE)

    def _chunks(self, wanted: Collection[str]) -> Iterator[partial[tuple[int, pl.DataFrame]]]:
        for index, grid in enumerate(self._grids):
            if self._continuous and index:
                grid.last_row = self._grids[index - 1].last_row
            positions = {name: at for name, at in self._headers[index].positions.items() if at < len(grid.labels)}
            grid.wanted = [at for name, at in positions.items() if name in wanted] + self._unnamed_indexes[index]
            grid.looked_into = [at for name, at in positions.items() if name in self.looked_into]
            if (
                self._headers[index].extra_cells is not None
                or self._placeholder_conditions[index]
                or self._must_be_empty(index)
                or self._contract.read.footer_label
            ):
                grid.wanted = range(len(grid.labels))
            for chunk in grid.chunks():
                yield partial(self._named, index, chunk, wanted)
                self.progress = (index + grid.progress) / len(self._grids)

    def _named(self, index: int, chunk: Chunk, wanted: Collection[str]) -> tuple[int, pl.DataFrame]:
        """A chunk's data rows, with the wanted columns under their names."""
        grid, positions, read = self._grids[index], self._headers[index].positions, self._contract.read
        frame = chunk()
        require_no_placeholders(frame, grid, self._placeholder_conditions[index])
        if grid.skips_blank_rows:
            frame = _without_blank_rows(frame, len(grid.labels))
        if read.skip_rows:
            frame = frame.filter(~pl.col(ROW).is_in(read.skip_rows))
        if spare := self._must_be_empty(index):
            frame = _flag_stray_cells(frame, spare)

        if (extra_cells := self._headers[index].extra_cells) is not None:
            frame = quarantines.flag_unmended(frame, extra_cells)
        defused = grid.read.get("format") in ("csv", "tsv") and bookkeeping.is_quarantine(grid.labels)
        present = {column.name: column for column in frame.get_columns()}
        kept = [present[name] for name in (ROW, LINE, LEFTOVER, *ROW_FAULTS) if name in present]
        # A value in a `spare` column is a row fault, so it is reported and quarantined with its row.
        if unnamed_indexes := [at for at in self._unnamed_indexes[index] if at not in spare]:
            has_value = pl.any_horizontal(~_is_blank(at) for at in unnamed_indexes)
            kept.append(frame.select(has_value.alias(_HAS_UNNAMED_VALUE)).to_series())
        if read.footer_label:
            filled = (pl.when(~_is_blank(at)).then(cell_at(at)) for at in range(len(grid.labels)))
            labelled = pl.coalesce(filled).str.strip_chars().eq_missing(read.footer_label)
            kept.append(frame.select(labelled.alias(_IN_FOOTER)).to_series())
        for name in wanted:
            if name not in positions or positions[name] >= len(grid.labels):  # only other files have it, or a folder
                label = self._labels[index][positions[name]] if name in positions else None
                texts = grid.constant(label, frame) if label else _constant(None, frame, name)
                kept.append(texts.fill_null("").alias(text_of(name)))
                if texts.has_nulls():
                    kept.append(only_where(_constant("null", frame, ""), texts.is_null()).alias(kind_of(name)))
                continue
            cells = present[cell_at(positions[name])].alias(text_of(name))
            kept.append(quarantines.restored(cells) if defused else cells)
            if (kinds := present.get(kind_at(positions[name]))) is not None:
                kept.append(kinds.alias(kind_of(name)))
            if (trees := present.get(tree_at(positions[name]))) is not None:
                kept.append(trees.alias(tree_of(name)))
        if self._several:
            kept.append(present[FILE] if FILE in present else _constant(grid.name, frame, FILE))
        return index, pl.DataFrame(kept)

    def _must_be_empty(self, index: int) -> list[int]:
        """The positions of columns that have no header cell or, where others are forbidden, no name."""
        contract, positions = self._contract, self._headers[index].positions
        forbidden = contract.extra_columns == "forbid" and not contract.read.strict and "" not in positions
        return [
            at
            for at, label in enumerate(self._grids[index].labels)
            if label is None or (forbidden and not label.strip())
        ]

    def _trimmed(self, chunks: Iterator[tuple[int, pl.DataFrame]]) -> Iterator[pl.DataFrame]:
        """Drop each file's footer, and remember its first and last rows, which may not be data either."""
        footers: list[pl.DataFrame] = []
        for index, frames in groupby(chunks, key=lambda chunk: 0 if self._continuous else chunk[0]):
            last, of_several = None, len(self._grids[index].names) > 1
            for frame in _without_footer((frame for _, frame in frames), self._contract.read, footers.append):
                if frame.height:
                    if last is None:
                        self._remember(frame.filter(frame[FILE].is_first_distinct()) if of_several else frame.head(1))
                    last = frame.filter(frame[FILE].is_last_distinct()) if of_several else frame.tail(1)
                    yield frame
            if last is not None:
                self._remember(last, last=True)
        if footers:
            self._note_footers(footers)

    def _note_footers(self, footers: Sequence[pl.DataFrame]) -> None:
        """A row of data may open with the label too, and only the user can tell."""
        places = listing((self._place(cells) for footer in footers for cells in footer.iter_rows(named=True)), 5)
        note = f"Left out by footer_label, and not checked: row {places}. If any of it is data, remove that setting."
        if note not in self.notes:
            self.notes += (note,)

    def _place(self, cells: Mapping[str, Any]) -> str:
        return f"{cells[ROW]} of {cells[FILE]}" if self._several else str(cells[ROW])

    def _remember(self, rows: pl.DataFrame, *, last: bool = False) -> None:
        positions = self._headers[0].positions
        names = {
            name: text_of(name) for name in sorted(self._contract.columns, key=lambda name: positions.get(name, 0))
        }
        for cells in rows.iter_rows(named=True) if rows.height > 1 else [rows.row(0, named=True)]:
            texts = {name: cells.get(text) for name, text in names.items()}
            if remark := hints.row_remark(self._contract, texts, cells[ROW], last=last):
                self._remarks[cells.get(FILE), cells[ROW]] = remark
                if last and len(self.notes) < _MOST_NOTES:  # totals may pass every row check, and still upset a sum
                    self.notes += (f"Row {self._place(cells)}: {remark}",)

    def _parsed(self, frame: pl.DataFrame, wanted: dict[str, Column], groups: list[list[str]]) -> pl.DataFrame:
        present, strict = {column.name: column for column in frame.get_columns()}, self._contract.read.strict
        typed: dict[str, TypedCells] = {}
        for group in groups:
            plain = {name: present[text_of(name)] for name in group if kind_of(name) not in present}
            typed.update(zip(plain, typed_together(list(plain.values()), wanted[group[0]], strict), strict=True))
        series = list(present.values())
        for name, column in wanted.items():
            cells = typed.get(name) or typed_cells(present[text_of(name)], present[kind_of(name)], column, strict)
            series += cells.named(name)
            if cells.misfit_kind:
                self._misfit_kinds[name] = cells.misfit_kind
            if name not in self._sound_texts and cells.values.null_count() < frame.height:
                written = cells.values.head(1000).is_not_null()
                if kind_of(name) in present:
                    written &= present[kind_of(name)].head(1000).is_null()
                self._sound_texts[name] = present[text_of(name)].head(1000).filter(written).to_list()[:100]
        return pl.DataFrame(series)

    def _notes(self) -> tuple[str, ...]:
        count = sum(len(grid.names) for grid in self._grids)
        files_by_note: dict[str, list[str]] = {}
        for grid in self._grids:
            for note in grid.notes:
                files_by_note.setdefault(note, []).extend(grid.names)
        notes = [
            note if len(files) == count else f"{listing(files, 3)}: {note}" for note, files in files_by_note.items()
        ]
        labels, positions = self._labels[0], self._headers[0].positions
        respelt = [
            f"{quote(label)} as {quote(name)}"
            for name in self._contract.columns
            if name in positions and (label := (labels[positions[name]] or "").strip()) != name and "#" not in name
        ]
        notes += [f"Read {listing(respelt, 5)}."] if respelt else []
        notes += [f"The table is in {plural(count, 'file')}."] if count > 1 else []
        return tuple(notes[:_MOST_NOTES])

    def annotate(self, example: Example) -> None:
        if remark := self._remarks.get((example.file, example.row)):
            example.note = f"{example.note} {remark}" if example.note else remark

    def diagnose(self, column: str, texts: pl.Series, total: int) -> Hint | None:
        hint = hints.diagnose(self._contract, column, texts, total, self._sound_texts.get(column, []))
        kind = self._misfit_kinds.get(column)
        return hints.misfit(kind, hint) if kind else hint


def _build_placeholder_conditions(grid: Grid, contract: Contract) -> dict[int, pl.Expr]:
    """For a sheet of rejected rows in a text format. `WorkbookGrid` checks its own cells, with the summary's help."""
    if isinstance(grid, WorkbookGrid) or not has_reason_column(grid.labels, contract):
        return {}
    return build_placeholder_conditions(grid.labels, contract)


def _find_unnamed_columns(grid: Grid, header: Header) -> list[int]:
    """The indexes of the columns whose header cell is blank, and that the contract does not declare."""
    named_indexes = set(header.positions.values())
    return [
        index
        for index, label in enumerate(grid.labels)
        if label is not None and not label.strip() and index not in named_indexes
    ]


def _without_footer(
    frames: Iterator[pl.DataFrame], read: Read, on_labelled: Callable[[pl.DataFrame], None]
) -> Iterator[pl.DataFrame]:
    """`on_labelled` is told where the rows are that a label leaves out."""
    footer, held = read.footer_rows or bool(read.footer_label), None
    for frame in frames:
        if footer:
            frame = frame if held is None else pl.concat([held, frame], how="diagonal")
            frame, held = frame.head(-footer), frame.tail(footer)
        yield frame.drop(_IN_FOOTER) if read.footer_label else frame
    if held is not None and read.footer_label:
        in_footer = held[_IN_FOOTER].cum_max()
        if in_footer.any():
            on_labelled(compact(only(held, (FILE, ROW)).filter(in_footer)))
        yield held.filter(~in_footer).drop(_IN_FOOTER)


def _with_empty_text(column: Column) -> Column:
    return column.model_copy(update={"missing_values": tuple(filter(None, column.missing_values))})


def _lacking(grid: Grid) -> list[str]:
    own = {folded(label) for label in grid.labels if label} if grid.constants else ()
    return [name for name in grid.constants if folded(name) not in own]


def _constant(value: str | None, frame: pl.DataFrame, name: str) -> pl.Series:
    return pl.Series(name, [value], pl.String).new_from_index(0, frame.height)


def _is_blank(position: int) -> pl.Expr:
    return pl.col(cell_at(position)).str.strip_chars() == ""


def _without_blank_rows(frame: pl.DataFrame, width: int) -> pl.DataFrame:
    # Most chunks are cleared by one column in which every cell starts with a visible ASCII character.
    for position in range(min(width, 3)):
        cells = frame[cell_at(position)]
        if not (cells < "!").any() and not (cells > "~").any():
            return frame
    blank = pl.all_horizontal(map(_is_blank, range(width))).fill_null(False)  # a row with null cells is a broken one
    return frame.filter(
        pl.any_horizontal(~blank, *(pl.col(kind).is_not_null() for kind in ROW_FAULTS if kind in frame))
    )


def _flag_stray_cells(frame: pl.DataFrame, positions: list[int]) -> pl.DataFrame:
    stray = pl.when(pl.any_horizontal(~_is_blank(position) for position in positions))
    cells = pl.lit(as_json(frame.select(pl.concat_list(map(cell_at, positions))).to_series()))
    return mark_extra_cells(
        frame, stray.then(pl.lit("The row has a value in a column that has no name.")), stray.then(cells)
    )


def _joined(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    waiting: list[pl.DataFrame] = []
    rows = 0
    for frame in frames:
        waiting.append(frame)
        rows += frame.height
        if rows >= _SMALLEST_BATCH or frame.estimated_size() > 2**21:
            yield pl.concat(waiting, how="diagonal", rechunk=True) if len(waiting) > 1 else frame
            waiting, rows = [], 0
    if waiting:
        yield pl.concat(waiting, how="diagonal", rechunk=True)
