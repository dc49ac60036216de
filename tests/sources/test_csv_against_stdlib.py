"""Random CSV files, many of them corrupted: the fast reader and the standard library's strict one must agree."""

import csv
import io
import random

import polars as pl
import pytest

import rowgate as rg
from rowgate.sources.files import DataFile
from rowgate.sources.grids import csv_grid, lines

PIECES = [
    "a",
    "x^",
    "7",
    "é",
    "日",
    " ",
    ",",
    ";",
    '"',
    "'",
    "\n",
    "\r\n",
    "\r",
    "\\",
    "#",
    "\0",
    "\ufeff",
    "long text ",
]
DIALECTS = [
    {},
    {},
    {"delimiter": ";"},
    {"delimiter": "\t", "quote_char": "'"},
    {"skip_initial_space": True},
    {"escape_char": "\\"},
    {"escape_char": "\\", "double_quote": False},
]


def random_file(rng, width, read):
    delimiter, quote = read.get("delimiter", ","), read.get("quote_char", '"')
    endings = rng.choice([["\n"], ["\n"], ["\r\n"], ["\r"], ["\n", "\r\n", "\r"]])
    corruption = rng.choice([0, 0, 0.01, 0.1])

    def cell():
        text = "".join(rng.choices(PIECES, k=rng.choice([0, 1, 1, 2, 4])))
        if rng.random() < corruption:
            return text
        if rng.random() < 0.2 or set(text) & {delimiter, quote, "\n", "\r"}:
            return quote + text.replace(quote, quote * 2) + quote
        return text

    rows = [delimiter.join(f"c{number}" for number in range(width))]
    for _ in range(rng.randrange(40)):
        cells = rng.randrange(width + 3) if rng.random() < corruption * 2 else width
        rows.append(delimiter.join(cell() for _ in range(cells)))
    return "".join(row + rng.choice(endings) for row in rows[:-1]) + rows[-1] + rng.choice(["", endings[0]])


def with_stdlib(text, width, read):
    if not text.endswith(("\n", "\r")):
        text += "\n"
    reader = csv.reader(
        io.StringIO(text, newline=""),
        strict=True,
        delimiter=read.get("delimiter", ","),
        quotechar=read.get("quote_char", '"'),
        escapechar=read.get("escape_char"),
        doublequote=read.get("double_quote", True),
        skipinitialspace=read.get("skip_initial_space", False),
    )
    next(reader)
    rows, number = [], 1
    while True:
        number, line = number + 1, reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return rows
        except csv.Error:
            rows.append((number, line, "malformed", *[None] * width))
            continue
        fault = "extra_cell" if len(cells) > width else "missing_cell" if len(cells) < width else None
        if "".join(cells).strip() or (len(cells) == width and cells):
            rows.append((number, line, fault, *(cells + [None] * width)[:width]))


def with_rowgate(path, width, read):
    settings = {"delimiter": ",", "skip_initial_space": False, "strict": True} | read
    contract = rg.Contract(columns={f"c{number}": "string" for number in range(width)}, read=settings)
    rows = []
    for chunk in list(csv_grid.CsvGrid(DataFile("data", path, "csv"), contract).chunks()):
        for row in chunk().iter_rows(named=True):
            fault = next((kind for kind in ("extra_cell", "missing_cell", "malformed") if row.get(kind)), None)
            rows.append((row["row"], row["line"], fault, *(row[f"cell{number}"] for number in range(width))))
    return rows


def without_blanks(rows):
    return [row for row in rows if row[2] or "".join(row[3:]).strip()]


@pytest.mark.parametrize("seed", range(8))
def test_rows_cells_and_numbers_agree(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(csv_grid, "_BLOCK_BYTES_PER_COLUMN", 1)
    for _ in range(150):
        monkeypatch.setattr(csv_grid, "BLOCK_BYTES", rng.choice([7, 64, 200, 10_000]))
        monkeypatch.setattr(lines, "PIECE_BYTES", rng.choice([2, 16, 10_000]))
        width, read = rng.choice([1, 2, 3, 3, 5]), rng.choice(DIALECTS)
        text = random_file(rng, width, read)
        (tmp_path / "data").write_bytes(text.encode())
        found = with_rowgate(tmp_path / "data", width, read)
        assert without_blanks(found) == without_blanks(with_stdlib(text, width, read)), (text, read)


def test_only_irregular_records_are_read_one_by_one(tmp_path, monkeypatch):
    records = [f'{number},"two\nlines, ""quoted""",x\r\n' for number in range(20_000)]
    records[5_000], records[9_000] = "1,2\r\n", "\r\n"
    (tmp_path / "data").write_text("c0,c1,c2\r\n" + "".join(records) + "\r\n", newline="")
    slow = []
    irregular = csv_grid.CsvGrid._irregular
    monkeypatch.setattr(csv_grid.CsvGrid, "_irregular", lambda grid, rows: slow.extend(rows) or irregular(grid, rows))
    rows = with_rowgate(tmp_path / "data", 3, {})
    assert len(rows) == 19_999
    assert [row for row, _ in slow] == [5_002]


def test_a_file_of_many_blocks_reads_as_polars_wrote_it(tmp_path):
    frame = pl.select(c0=pl.int_range(400_000).cast(pl.String), c1=pl.lit('say "é",\nthen go'))
    frame.write_csv(tmp_path / "data")
    rows = with_rowgate(tmp_path / "data", 2, {})
    assert [row[3:] for row in rows] == frame.rows()
    assert rows[-1][:2] == (400_001, 800_000)
