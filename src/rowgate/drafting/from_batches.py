"""Profiles a file, a frame or records: one pass, and another for the columns whose first reading was wrong."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from rowgate.batches import ROW, ROW_FAULTS, BatchSource, kind_of, text_of, value_of
from rowgate.contract.model import Contract
from rowgate.drafting import names, personal
from rowgate.drafting.file_layout import FileLayout, find_layout
from rowgate.drafting.footer import Ends
from rowgate.drafting.profiles import Probe, Profile, TableProfile
from rowgate.drafting.tallies import CellTally, TypedTally
from rowgate.errors import SourceError
from rowgate.expressions import types
from rowgate.layout import Stored
from rowgate.run import Run
from rowgate.sources import delta
from rowgate.sources.files import Damaged, describe_file
from rowgate.sources.listing import list_files
from rowgate.sources.locations import open_listing
from rowgate.tables import Table
from rowgate.wording import plural

Opener = Callable[[Contract], BatchSource]
_FAULTS = {
    "extra_cell": "with too many cells",
    "missing_cell": "with too few cells",
    "malformed": "that cannot be read",
}


def profile_location(reference: str, run: Run, table: Table, read: dict[str, Any]) -> TableProfile:
    if address := delta.table_at(reference, Path(), run.access):
        return _profile(lambda contract: delta.open_table(address, contract, None), FileLayout(read), run, table)
    listing = list_files(reference, Path(), run.access)
    first = listing.entries[0]
    files = describe_file(first.name, first.path(), Probe(read=read).read)
    layout = find_layout(files[0], read, alone=(alone := len(listing.entries) == len(files) == 1))
    return _profile(lambda contract: open_listing(reference, listing, contract), layout, run, table, uniform=alone)


def profile_object(opener: Opener, run: Run, table: Table, read: dict[str, Any]) -> TableProfile:
    if not table.source.startswith("pandas."):
        return _profile(opener, FileLayout(read), run, table)
    # The type of a column that the contract does not name is only a sketch.
    columns = [column.name for column in opener(Probe()).layout.columns]
    return _profile(opener, FileLayout(read, columns), run, table, uniform=False)


def _profile(opener: Opener, layout: FileLayout, run: Run, table: Table, uniform: bool = True) -> TableProfile:
    """Unless the source is `uniform`, a column may be absent from some of it, or of another type there."""
    profile = _above_footer(lambda read: _Survey(opener, replace(layout, read=read), run, table), layout.read)
    if not uniform:
        _fit(profile, opener)
    if layout.found_header and _finds_header(profile, opener):
        del profile.read["header_row"]
    profile.read = {key: value for key, value in (profile.read | layout.drafted).items() if value is not None}
    profile.renamed = layout.renamed
    return profile


def _above_footer(survey: Callable[[dict[str, Any]], _Survey], read: dict[str, Any]) -> TableProfile:
    if read.get("footer_label") or read.get("footer_rows") == 0:
        return survey(read).finish()
    if rows := read.get("footer_rows"):
        if label := survey(read | {"footer_rows": 0}).ends.label_of(rows):
            return survey(read | {"footer_label": label}).finish()
        profile = survey(read).finish()
        profile.remarks.append("Set footer_label, or a file without a footer will lose its last rows.")
        return profile
    whole = survey(read)
    remarks: list[str] = []
    for footer in whole.ends.footers():
        for settings in footer.settings():
            if settings.keys() & read.keys():
                continue
            above = survey(read | settings).finish()
            if above.rows == whole.rows - footer.rows and footer.holds(settings, above):
                above.remarks += [*remarks, footer.remark(settings)]
                return above
        if footer.says_total:
            remarks.append(f"Row {footer.number:,} is labelled like a total. It may be data, so it is checked.")
    profile = whole.finish()
    profile.remarks += remarks
    return profile


def _finds_header(profile: TableProfile, opener: Opener) -> bool:
    """Whether the names lead to the header without `header_row`. A file may then have more titles, or none."""
    columns = {name: {"type": column.type, **column.spelling} for name, column in profile.columns.items()}
    try:
        source = opener(Probe(read=profile.read | {"header_row": None}, columns=columns))
    except Damaged:  # the titles look like data
        return False
    return not source.layout.faults and (source.read or {}).get("header_row") == profile.read["header_row"]


def _fit(profile: TableProfile, opener: Opener) -> None:
    columns = {name: {"type": column.type} for name, column in profile.columns.items()}
    layout = opener(Probe(read=profile.read, columns=columns)).layout
    if absent := {fault.column or "" for fault in layout.faults if fault.kind == "missing_column"}:
        for name in absent:
            profile.columns[name].optional = columns[name]["optional"] = True  # type: ignore[assignment]
            profile.columns[name].remarks.append("Only some of the files have it.")
        layout = opener(Probe(read=profile.read, columns=columns)).layout
    for stored in layout.columns:
        if (column := profile.columns.get(stored.name)) and stored.type and not stored.type.fits(column.type):
            remarks = ["Its values are of several types."]
            profile.columns[stored.name] = Profile(
                filled=column.filled,
                missing=column.missing,
                personal=column.personal,
                optional=column.optional,
                remarks=remarks,
            )


class _Survey:
    def __init__(self, opener: Opener, layout: FileLayout, run: Run, table: Table) -> None:
        self._open, self._layout, self._run, self._table = opener, layout, run, table
        self._source = opener(layout.probe())
        stored = self._source.layout.columns
        if layout.read.get("header_row") is False:  # the contract's columns are then the file's, one for one
            stored = tuple(column for column in stored if column.name in layout.columns)
        if any(personal.by_content([column.name]) for column in stored):
            raise SourceError(
                f"The column names of {table.source} look like personal data, so no draft was made."
                " If it has no header, pass --read header_row=false."
            )
        self._keys = names.likely_keys([column.name for column in stored], table.name)
        self._stored = {column.name: column for column in stored}
        self._tallies = {column.name: self._tally(column) for column in stored}
        self.rows = 0
        self._faults: Counter[str] = Counter()
        self._first_faults: dict[str, int] = {}
        self.ends = Ends(list(self._stored))
        for batch in self._pass(self._source, self._tallies):
            self._note(batch)

    def _tally(self, column: Stored) -> CellTally | TypedTally:
        if column.type is None or column.label == "JSON":
            quoted = self._layout.quoted_numbers
            return CellTally(column.name, quoted_numbers=quoted, may_be_key=column.name in self._keys)
        return TypedTally(column.type, column.name in self._keys)

    def _pass(self, source: BatchSource, columns: Collection[str]) -> Iterator[pl.DataFrame]:
        on_batch, rows = self._run.on_batch(self._table, source), 0
        for batch in source.batches(columns):
            present = batch.to_dict()
            for name in columns:
                tally, values = self._tallies[name], present.get(value_of(name))
                if values is None:
                    tally.add_missing(batch.height)
                elif isinstance(tally, TypedTally):
                    tally.add(values)
                else:
                    tally.add(present.get(text_of(name), values), present.get(kind_of(name)))
            on_batch(rows := rows + batch.height)
            yield batch

    def _note(self, batch: pl.DataFrame) -> None:
        for kind in ROW_FAULTS:
            if kind in batch and (count := batch[kind].count()):
                row = batch[ROW].filter(batch[kind].is_not_null())[0]
                encoding = self._layout.probe().read.encoding
                if batch[kind].str.contains(f"not {encoding}", literal=True).any():
                    raise SourceError(
                        f"{self._table.source} is not {encoding} text. Name its encoding, like --read encoding=cp1252."
                    )
                self._faults[kind] += count
                self._first_faults.setdefault(kind, row)
        if self._source.layout.text and self._layout.columns:
            self.ends.add(batch)
        self.rows += batch.height

    def finish(self) -> TableProfile:
        cells = {name: tally for name, tally in self._tallies.items() if isinstance(tally, CellTally)}
        marks = {tally.decimal_mark for tally in cells.values()} - {None} or {self._layout.decimal_mark}
        if len(marks) == 1 and (mark := marks.pop()):
            for tally in cells.values():
                tally.settle(mark)
        while stale := [name for name, tally in cells.items() if tally.stale]:
            for name in stale:
                cells[name].restart()
            for _ in self._pass(self._open(self._layout.probe()), stale):
                pass
        remarks = [*self._layout.remarks, *(f"Will fail: {fault.message}" for fault in self._source.layout.faults)]
        remarks += [
            f"Will fail {kind}: {plural(count, 'row')} {_FAULTS[kind]}, from row {self._first_faults[kind]:,} on."
            for kind, count in self._faults.items()
        ]
        return TableProfile(self.rows, dict(self._profiles()), dict(self._layout.read), remarks=remarks)

    def _profiles(self) -> Iterator[tuple[str, Profile]]:
        for name, tally in self._tallies.items():
            profile = tally.profile()
            in_pandas = self._table.source.startswith("pandas.") and isinstance(tally, TypedTally)
            if in_pandas and tally.whole and profile.type.kind == "float" and profile.missing and profile.filled:  # type: ignore[union-attr]
                profile.type, profile.from_text = types.INTEGER, True  # pandas holds integers with nulls as floats
            yield name, profile
