"""Finds the `read` settings and the column names of a file."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rowgate.drafting.header import Row, filled, find_top
from rowgate.drafting.profiles import Probe
from rowgate.errors import SourceError
from rowgate.header import numbered
from rowgate.sources.files import DataFile
from rowgate.sources.grids.csv_head import Head, possible_heads, read_head
from rowgate.sources.grids.header_row import HEAD_ROWS, find_header
from rowgate.sources.grids.records import json_document
from rowgate.wording import listing, plural, quote


@dataclass
class FileLayout:
    read: dict[str, Any]
    columns: list[str] = field(default_factory=list)  # none if the records name their own
    remarks: list[str] = field(default_factory=list)
    decimal_mark: str | None = None  # if the delimiter rules out the other
    quoted_numbers: bool = True  # JSON has numbers of its own, so its text is meant as text
    found_header: bool = False  # `header_row` was worked out, and not given
    # Rows are skipped by number only while drafting, since a later file may have data there.
    drafted: dict[str, Any] = field(default_factory=dict)  # what the draft has in place of `read`; None drops a key
    renamed: dict[str, str] = field(default_factory=dict)

    def probe(self) -> Probe:
        return Probe(read=self.read, columns={name: {"optional": True} for name in self.columns})


def find_layout(file: DataFile, read: Mapping[str, Any], *, alone: bool) -> FileLayout:
    """What is in `read` stands. Unless the file is `alone`, the others may differ, so its header is not pinned."""
    layout = FileLayout(dict(read), quoted_numbers=file.format not in ("json", "jsonl"))
    if file.format in ("csv", "tsv"):
        _place_header(layout, _delimited(file, layout, alone), file.name, alone)
    elif file.format == "json":
        _find_records(file, layout)
    elif file.format not in ("jsonl", "parquet"):
        _place_header(layout, _sheet(file, layout), file.name, alone)
    return layout


def _delimited(file: DataFile, layout: FileLayout, alone: bool) -> list[Row]:
    heads = possible_heads(file, layout.probe())
    head = max(heads, key=_merit)
    if not _merit(head)[0]:  # one column, which no delimiter may cut
        head = min(heads, key=lambda head: sum(len(record.cells) for record in head.records))
    elif head.delimiter == ",":
        layout.decimal_mark = "."
    if head.delimiter != ("\t" if file.format == "tsv" else ",") and (alone or not _merit(head)[0]):
        layout.read.setdefault("delimiter", head.delimiter)
    head = read_head(file, Probe(read={**layout.read, "delimiter": head.delimiter}))
    if faults := [record.fault for record in head.records if record.fault and not record.lost]:
        raise SourceError(f"{file.name} is not {layout.probe().read.encoding} text. {faults[0]}")
    if head.records and "".join(head.records[0].cells[:1]).startswith(('{"', "[{")):
        raise SourceError(f"{file.name} looks like JSON. Pass --read format=json, or format=jsonl for a record a line.")
    comment = layout.probe().read.comment_char
    return [[] if comment and "".join(r.cells[:1]).startswith(comment) else r.cells for r in head.records]


def _merit(head: Head) -> tuple[int, bool, int]:
    """How many rows agree on a width, or 0 if there is one column. Commas are the likeliest mark to stand in cells."""
    rows = [record.cells for record in head.records if filled(record.cells) and not record.lost]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0, False, 0
    width, count = max(widths.items(), key=lambda item: (item[1], item[0]))
    if len(rows[0]) == 1:  # a title, or the header of a column that holds the mark
        first = next(at for at, row in enumerate(rows) if len(row) > 1)
        later = rows[first:]
        prose = head.delimiter == "," and all(cell[:1] in (" ", *"0123456789") for cell in later[0][1:])
        if 2 * widths.total() <= len(later) or (prose and first == 1 and width == 2) or len(later) == 1:
            return 0, False, 0
    return count, head.delimiter != ",", width


def _sheet(file: DataFile, layout: FileLayout) -> Sequence[Row]:
    """The first that is not small beside the others, as a cover is."""
    from rowgate.sources.grids.workbook import WorkbookGrid

    heads = WorkbookGrid(file, layout.probe()).heads()
    sizes = {name: sum(count for count in map(filled, head) if count > 1) for name, head in heads.items()}
    sizes = sizes if any(sizes.values()) else {name: sum(map(filled, head)) for name, head in heads.items()}
    sheet = next(name for name, size in sizes.items() if 4 * size >= min(max(sizes.values()), 80))
    if others := [quote(name) for name in heads if name != sheet]:
        layout.read["sheet"] = sheet
        layout.remarks.append(f"For another sheet, pass --read sheet=NAME. There is also {listing(others)}.")
    return heads[sheet]


def _find_records(file: DataFile, layout: FileLayout) -> None:
    with file.open() as stream:
        start = (stream.read(4096) or b"").translate(None, b" \t\r\n\0\xef\xbb\xbf\xff\xfe")
    if start.startswith(b"[{") or "property" in layout.read:
        return
    document = json_document(file, layout.probe(), json.loads)
    if isinstance(document, dict):
        tables = [
            key for key, rows in document.items() if isinstance(rows, list) and rows and isinstance(rows[0], dict)
        ]
        if tables:
            layout.read["property"] = max(tables, key=lambda key: len(document[key]))
            layout.remarks.append("The file is one object. Its longest list of objects was taken for the rows.")
    elif isinstance(document, list) and document and isinstance(document[0], list):
        head = [[str(cell) for cell in row] if isinstance(row, list) else [] for row in document[:HEAD_ROWS]]
        _place_header(layout, head, file.name, alone=True)


def _place_header(layout: FileLayout, head: Sequence[Row], name: str, alone: bool) -> None:
    read = layout.probe().read
    head = [[] if number in read.skip_rows else row for number, row in enumerate(head, 1)]
    if not any(map(filled, head)):
        raise SourceError(f"{name} is empty, so there is nothing to draft a contract from.")
    rows, units = read.header_row, None
    if rows is None:
        top = find_top(head)
        rows = (top.header,) if top.header else ()
        titles = [number for number in range(1, top.header or top.data) if filled(head[number - 1])]
        if not top.header:
            layout.read["header_row"] = False
            layout.remarks.append(
                "The first row looks like data, so the file is read without a header. Name the columns."
            )
        elif titles and alone:
            layout.read["header_row"], layout.found_header = top.header, not top.units
        units = top.units
        if skipped := [*([] if top.header else titles), *filter(None, [units])]:
            layout.read["skip_rows"] = sorted({*read.skip_rows, *skipped})
            layout.drafted["skip_rows"] = read.skip_rows or None
            option = f"--read skip_rows={','.join(map(str, layout.read['skip_rows']))}"
            layout.remarks.append(
                f"Row {units} looks like units, and is joined to the names. If every file has it, {option} drops it."
                if units
                else f"Will fail: what stands above row {top.data} is taken for titles. If every file has them, pass"
                f" {option}."
            )
        head = [[] if number in titles else row for number, row in enumerate(head, 1)]
    if not rows:
        width = Counter(len(row) for row in head if filled(row)).most_common(1)[0][0]
        layout.columns = [f"column_{number}" for number in range(1, width + 1)]
        return
    labels = find_header(head, Probe(read={**layout.read, "header_row": rows})).labels
    names = numbered([label.strip() for label in labels])
    layout.columns = list(filter(None, names))
    if not layout.columns:
        raise SourceError(f"Row {max(rows)} of {name} holds no column names.")
    if units:
        layout.drafted["header_row"] = (*rows, units)
        joined = find_header(head, Probe(read=layout.read | {"header_row": (*rows, units)})).labels
        layout.renamed = {old: new for old, new in zip(names, numbered(joined), strict=False) if old and new}
    body = head[max(rows) :]
    if unnamed := [
        str(at + 1) for at, name in enumerate(names) if not name and any(filled(r[at : at + 1]) for r in body)
    ]:
        layout.remarks.append(
            f"Not checked: {plural(len(unnamed), 'column')} without a name (number {listing(unnamed)})."
        )
    if any(name and name != label.strip() for name, label in zip(names, labels, strict=True)):
        layout.remarks.append('Some labels come more than once. A second "x" is called "x#2".')
