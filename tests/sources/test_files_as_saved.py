"""A file as people really save it gives the clean file's result or, where it is ambiguous, names the cause."""

import gzip
import io
import json
import zipfile
from datetime import date

import pytest
import xlsxwriter
from helpers import checked, failures, statuses
from workbooks import ods, xls, xlsx

import rowgate as rg

CONTRACT = {
    "columns": {
        "id": "integer",
        "Full name": {"type": "string", "required": True, "enum": ["Åsa", "Lee, Jo", "Kim"]},
        "weight": {"type": "number", "maximum": 100},
        "born": "date",
    },
    "primary_key": ["id"],
    "extra_columns": "forbid",
    "rules": {"exact": "COUNT(*) = 3 AND SUM(weight) = 171.75 AND MAX(born) = '2001-12-31'"},
}
CLEAN = 'id,Full name,weight,born\n1,Åsa,61.5,1990-01-31\n2,"Lee, Jo",110.25,2001-12-31\n3,Kim,,\n'
HEADER = ["id", "Full name", "weight", "born"]
ROWS = [[1, "Åsa", 61.5, date(1990, 1, 31)], [2, "Lee, Jo", 110.25, date(2001, 12, 31)], [3, "Kim", None, None]]


def separated(mark):
    return CLEAN.replace(",", mark).replace(f"Lee{mark} Jo", "Lee, Jo")


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
TITLES = [["Weights, by person"], [], ["Source: the id register", None, "born"]]

# The file's name, its content, and the number of its one bad row.
FORMS = {
    "clean": ("a.csv", CLEAN, 3),
    "BOM": ("a.csv", "\ufeff" + CLEAN, 3),
    "CRLF": ("a.csv", CLEAN.replace("\n", "\r\n"), 3),
    "CR": ("a.csv", CLEAN.replace("\n", "\r"), 3),
    "mixed line ends": ("a.csv", CLEAN.replace("\n", "\r\n", 1).replace("31\n", "31\r", 1), 3),
    "no last line end": ("a.csv", CLEAN.rstrip(), 3),
    "blank rows": ("a.csv", "\n" + CLEAN.replace("\n", "\n\n"), 6),
    "bare separators": ("a.csv", ",,,\n" + CLEAN.replace("\n2", '\n,,,\n, ,\n"","","",""\n \n2') + ",,,,,,\n", 8),
    "semicolons": ("a.csv", separated(";"), 3),
    "tabs": ("a.txt", separated("\t"), 3),
    "TSV": ("a.tsv", separated("\t").replace('"', ""), 3),
    "bars": ("a.csv", separated("|"), 3),
    "sep line": ("a.csv", "\ufeffsep=:\r\n" + separated(":"), 3),
    "a space after each separator": ("a.csv", separated(", "), 3),
    "spaces but before quotes": ("a.csv", separated(", ").replace(' "', '"'), 3),
    "a space after each semicolon": ("a.csv", separated("; "), 3),
    "title rows": ("a.csv", 'Weights; by person\n\n"Source: the id register",,born\n' + CLEAN, 6),
    "title rows and semicolons": ("a.csv", "Weights, by person;;;\n" + separated(";"), 4),
    "a title with a stray quote": ("a.csv", '"Final" weights\n' + CLEAN, 4),
    "another order": (
        "a.csv",
        'born,weight,id,Full name\n1990-01-31,61.5,1,Åsa\n2001-12-31,110.25,2,"Lee, Jo"\n,,3,Kim',
        3,
    ),
    "another letter case": ("a.csv", CLEAN.replace("id,Full name,w", "ID,FULL NAME,W"), 3),
    "padded names": ("a.csv", CLEAN.replace("id,Full name,weight", " id ,Full\u00a0name  , weight"), 3),
    "an empty trailing column": ("a.csv", CLEAN.replace("\n", ",\n"), 3),
    "a trailing separator in the header alone": ("a.csv", CLEAN.replace("\n", ",\n", 1), 3),
    "a trailing separator in the rows alone": ("a.csv", CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1), 3),
    "spaces around values": (
        "a.csv",
        CLEAN.replace("61.5,1990-01-31", " 61.5\u00a0,\t1990-01-31 ").replace(",,", ", , "),
        3,
    ),
    "every cell quoted": (
        "a.csv",
        "\n".join(",".join(f'"{cell or ""}"' for cell in row) for row in [HEADER, *ROWS]),
        3,
    ),
    "an upper-case extension": ("A.CSV", CLEAN, 3),
    "gzip": ("a.csv.gz", gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()), 3),
    "zip": ("a.zip", zipped({"__MACOSX/._a.csv": "", "notes.txt": "", "export/a.csv": CLEAN}), 3),
    "JSON": ("a.json", json.dumps(RECORDS, default=str), 3),
    "JSON arrays": ("a.json", "\ufeff" + json.dumps([HEADER, *ROWS], default=str), 3),
    "JSON Lines": ("a.jsonl", "\r\n\r\n".join(json.dumps(record, default=str) for record in RECORDS), 3),
    "xlsx": ("a.xlsx", xlsx([HEADER, *ROWS]), 3),
    "xls": ("a.XLS", xls([HEADER, *ROWS]), 3),
    "ods": ("a.ods", ods([HEADER, *ROWS]), 3),
    "xlsx in a zip": ("a.zip", zipped({"a.xlsx": xlsx([HEADER, *ROWS])}), 3),
    "xlsx with title rows": ("a.xlsx", xlsx([*TITLES, HEADER, *ROWS]), 6),
    "xlsx with blank rows": ("a.xlsx", xlsx([[], HEADER, [], ROWS[0], [" ", ""], *ROWS[1:], [" "]]), 6),
    "xlsx that starts at B2": ("a.xlsx", xlsx([[], *([None, *row] for row in [HEADER, *ROWS])]), 4),
    "xlsx in another order": ("a.xlsx", xlsx([row[::-1] for row in [HEADER, *ROWS]]), 3),
    "xlsx with other names": ("a.xlsx", xlsx([[" ID", "full\nname", "Weight ", "BORN"], *ROWS]), 3),
    "xlsx with an empty trailing column": ("a.xlsx", xlsx([[*row, " "] for row in [HEADER, *ROWS]]), 3),
    "xlsx with padded text": ("a.xlsx", xlsx([HEADER, ["1 ", "Åsa", " 61.5", " 1990-01-31 "], *ROWS[1:]]), 3),
    "xlsx with a cover sheet": ("a.xlsx", xlsx([["Read me"]], [HEADER, *ROWS]), 3),
}


@pytest.mark.parametrize(("name", "content", "bad_row"), FORMS.values(), ids=FORMS)
def test_the_same_result_as_the_clean_file(write, name, content, bad_row):
    table = checked(write(name, content), CONTRACT)
    assert (table.rows, failures(table), statuses(table)) == (
        3,
        {"weight.maximum": [bad_row]},
        {"weight.maximum": "failed"},
    )


def test_the_report_says_how_the_file_was_read(write):
    table = checked(write("a.csv", "Weights\n" + separated("; ").replace("id;", "ID;")), CONTRACT)
    assert table.read == {"format": "csv", "encoding": "utf-8", "delimiter": ";", "header_row": 2}
    notes = " ".join(table.notes)
    assert all(fact in notes for fact in ("row 2", "semicolons", "A space follows", '"ID" as "id"'))
    table = checked(write("a.xlsx", xlsx([["Read me"]], [HEADER, *ROWS])), CONTRACT)
    assert table.read["sheet"] == "Sheet2"
    assert 'not "Sheet1"' in table.notes[0]


@pytest.mark.parametrize(
    ("column", "cells", "advice"),
    [
        ("date", ["31/01/2024", "01/02/2024"], 'All 2 values look like 31/01/2024: set format: "%d/%m/%Y".'),
        ("date", ["1/31/24"], 'set format: "%m/%d/%y"'),
        ("date", ["01/02/2024", "03/04/2024"], 'either format: "%d/%m/%Y" or format: "%m/%d/%Y"'),
        ("date", ["31 Jan 2024"], 'format: "%d %b %Y"'),
        ("date", ["2024-01-31 00:00:00"], 'format: "%Y-%m-%d %H:%M:%S"'),
        ("datetime", ["31.01.2024 09:30"], 'format: "%d.%m.%Y %H:%M"'),
        ("time", ["9:30 PM"], 'format: "%I:%M %p"'),
        ("date", ["45322", "45323"], "serial number"),
        ("date", [45322, 45323], "serial number"),
        ("number", ["1,5", "20,25"], 'set decimal_char: ",".'),
        ("number", ["1,234.50", "20.5"], 'set group_char: ",".'),
        ("number", ["1.234,50"], 'set decimal_char: "," and group_char: ".".'),
        ("number", ["1 234,50"], 'group_char: " "'),
        ("number", ["1,234"], 'either decimal_char: "," or group_char: ","'),
        ("integer", ["1,234", "12"], 'set group_char: ",".'),
        ("number", ["$1,200.50", "$3"], "bare_number: false"),
        ("integer", ["12.0", "7.0"], "like 12.0, a whole number with a decimal mark"),
        ("integer", ["1.23457E+15"], "rounded"),
        ("integer", [2**53 + 2], "rounds numbers this long"),
        ("integer", ["N/A", "-", "3"], 'set missing_values: ["", "N/A", "-"]'),
        ("boolean", ["Yes", "No"], 'true_values: ["Yes"] and false_values: ["No"]'),
        ("number", ["(1.5)", "7-", "\u22122"], "a plain minus sign"),
        ("integer", ["\uff11\uff12"], "as 0 to 9"),
        ("number", ["#DIV/0!"], "spreadsheet error"),
        ("string", [date(2024, 1, 31)], "stored as dates"),
    ],
)
def test_an_ambiguous_value_fails_and_names_its_setting(write, column, cells, advice):
    files = [write("a.xlsx", xlsx([["n", "a"], *([1, cell] for cell in cells)]))]
    if all(isinstance(cell, str) for cell in cells):
        files.append(write("a.csv", "n,a\n" + "".join(f'1,"{cell}"\n' for cell in cells)))
    for file in files:
        check = checked(file, {"columns": {"a": column}}).check("a.type")
        assert check.status == "failed"
        assert advice in check.message


def test_one_stray_value_gets_no_setting_that_would_break_the_rest(write):
    assert checked(write("a.csv", "a\n2024-01-31\n2024-02\n"), {"columns": {"a": "date"}}).check("a.type").hint is None


@pytest.mark.parametrize(
    ("value", "cause"),
    [("åsa", "letter case"), ("Åsa ", "spaces"), ("A\u030asa", "Unicode form"), (" ÅSA", "spaces and letter case")],
)
def test_a_near_miss_of_an_allowed_value(write, value, cause):
    for file in (write("a.csv", CLEAN.replace("Åsa", value)), write("a.xlsx", xlsx([HEADER, [1, value]]))):
        (sample,) = checked(file, CONTRACT).check("Full name.enum").samples
        assert f'differs from "Åsa" only by {cause}:' in sample.message


@pytest.mark.parametrize(
    "save", [xlsx, lambda rows: "\n".join(";".join(str(cell or "") for cell in row) for row in rows)]
)
def test_rows_of_units_and_totals(write, save):
    name = write(
        "a.xlsx" if save is xlsx else "a.csv",
        save([HEADER, [None, None, "kg", None], *ROWS, ["Total", None, 171.75, None], []]),
    )
    table = checked(name, CONTRACT)
    assert "set read: {skip_rows: [2]}" in table.check("weight.type").samples[0].message
    assert any(note.startswith("Row 6: This looks like a totals row") for note in table.notes)
    assert 'set read: {footer_label: "Total"}' in table.check("id.type").samples[0].message
    assert failures(checked(name, CONTRACT | {"read": {"skip_rows": [2], "footer_rows": 1}})) == {"weight.maximum": [4]}


@pytest.mark.parametrize(("encoding", "rows"), [("cp1252", [2]), ("utf-16", []), ("utf-16-le", [])])
def test_another_encoding_must_be_named(write, encoding, rows):
    name = write("a.csv", CLEAN.encode(encoding))
    check = checked(name, CONTRACT).check("malformed")
    assert (check.status, [sample.row for sample in check.samples]) == ("failed", rows)
    assert 'read: {encoding: "cp1252"}' in (check.samples[0] if rows else check).message
    assert failures(checked(name, CONTRACT | {"read": {"encoding": encoding}})) == {"weight.maximum": [3]}


def test_ragged_rows_are_named_and_their_cells_still_checked(write):
    table = checked(write("a.csv", CLEAN.replace('"Lee, Jo"', "Lee, Jo") + "x\n"), CONTRACT | {"rules": {}})
    expected = {"extra_cell": [3], "Full name.enum": [3], "weight.type": [3], "born.type": [3]}
    assert failures(table) == expected | {"missing_cell": [5], "id.type": [5]}
    assert (
        table.check("missing_cell")
        .samples[0]
        .message.startswith('The row has 1 cell, but the header has 4. It ends before "Full name"')
    )
    assert table.bad_rows == 2


def test_a_slipped_row_is_no_trailing_separator(write):
    table = checked(
        write("a.csv", "id,name,note\n1,Lee, Jo,\n2,Kim,\n"), {"columns": {"id": "integer", "name": "string"}}
    )
    assert failures(table) == {"extra_cell": [2]}


def test_a_value_in_a_column_without_a_name(write):
    for name in (write("a.csv", "id,\n1,\n2,x\n"), write("a.xlsx", xlsx([["id"], [1], [2, "x"]]))):
        assert failures(checked(name, {"columns": {"id": "integer"}})) == {}
        assert failures(checked(name, {"columns": {"id": "integer"}, "extra_columns": "forbid"})) == {"extra_cell": [3]}


@pytest.mark.parametrize("header", ["id,id", "ID,Id", "id, id"])
def test_a_name_that_appears_twice(write, header):
    assert statuses(checked(write("a.csv", f"{header}\n1,2\n"), {"columns": {"id": "integer"}})) == {
        "id.duplicate_column": "failed"
    }


def test_a_leading_space_in_some_values_is_kept(write):
    contract = {"columns": {"id": "integer", "s": {"type": "string", "enum": ["a"]}}}
    assert failures(checked(write("a.csv", "id,s\n1, a\n"), contract)) == {"s.enum": [2]}
    assert failures(checked(write("a.csv", "id, s\n1,a\n2, a\n"), contract)) == {"s.enum": [3]}


def test_rows_above_the_header_are_not_passed_unchecked(write):
    lines = CLEAN.splitlines()
    for name in (write("a.csv", "\n".join(sorted(lines))), write("a.xlsx", xlsx([ROWS[1], HEADER, ROWS[0]]))):
        assert "above it looks like data" in checked(name, CONTRACT).check("malformed").message
    assert checked("a.xlsx", CONTRACT | {"read": {"header_row": 2}}).rows == 1
    titled = write("b.csv", "Report,2024\nPages:,3\nname,count\nx,1\n")
    assert checked(titled, {"columns": {"name": "string", "count": "integer"}}).status == "passed"


def test_one_column(write):
    contract = {"columns": {"a": {"type": "number", "decimal_char": ",", "required": True}}}
    assert failures(checked(write("a.csv", 'a\n1,5\n\n""\n'), contract)) == {"a.required": [4]}
    assert failures(checked(write("a.csv", "a\nx;y\n"), {"columns": {"a": {"type": "string", "enum": ["x;y"]}}})) == {}


def test_a_file_without_a_header(write):
    name = write("a.csv", separated(";").partition("\n")[2])
    assert "header_row: false" in checked(name, CONTRACT).notes[0]
    assert failures(checked(name, CONTRACT | {"read": {"header_row": False}})) == {"weight.maximum": [2]}


def test_where_keeps_the_rows_that_it_cannot_read(write):
    table = checked(
        write("a.csv", "day,n\n2024-01-01,x\n2024-01-02,1\n2024-1-2,1\n5\n"),
        {"columns": {"day": "date", "n": "integer"}},
        where="day = '2024-01-02'",
    )
    assert failures(table) == {"day.type": [4, 5], "missing_cell": [5]}


@pytest.mark.parametrize(
    ("text", "rows", "message"),
    [
        ('4,"Kim,1,\n5,Kim,1,\n6,Kim,1,\n', 4, "A quote on line 5 is never closed. This row and all after it"),
        ('4,"Kim,1,\n5,"Kim",1,\n6,Kim,1,\n', 5, "The rows on lines 5 to 6 could not be checked"),
        ('4,"Kim"x,1,\n5,Kim,1,\n', 5, "Text follows a closing quote"),
    ],
)
def test_broken_quotes_say_which_rows_were_not_checked(write, text, rows, message):
    table = checked(write("a.csv", CLEAN + text), CONTRACT)
    assert (table.rows, failures(table)) == (rows, {"malformed": [5], "weight.maximum": [3]})
    assert message in table.check("malformed").samples[0].message
    assert table.check("exact").status == "skipped"


def test_a_truncated_gzip_says_where_it_ends(write):
    packed = gzip.compress(("id\n" + "".join(f"{number}\n" for number in range(10_000, 60_000))).encode())
    table = checked(
        write("a.csv.gz", packed[: len(packed) // 2]), {"columns": {"id": {"type": "integer", "minimum": 10_000}}}
    )
    assert failures(table) == {"malformed": [table.rows + 1]}
    assert table.rows > 10_000
    assert (
        f"Row {table.rows + 1:,} and any after it could not be checked" in table.check("malformed").samples[0].message
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-6]),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:12]),
        ("a.csv.gz", CLEAN),
        ("a.zip", zipped({"a.csv": CLEAN})[:-30]),
        ("a.xlsx", xlsx([HEADER, *ROWS])[:-300]),
        ("a.xlsx", CLEAN),
        ("a.xls", xls([HEADER, *ROWS])[:700]),
        ("a.csv", xlsx([HEADER, *ROWS])),
        ("a.csv", '"id,Full name\n1,Kim\n'),
        ("a.json", json.dumps(RECORDS, default=str)[:-9]),
        ("a.json", json.dumps(RECORDS, default=str, ensure_ascii=False).encode("cp1252")),
    ],
    ids=range(11),
)
def test_a_damaged_file_fails_as_malformed(write, name, content):
    check = checked(write(name, content), CONTRACT).check("malformed")
    assert check.status == "failed"
    assert "checked" in (check.samples[0] if check.samples else check).message


def test_spreadsheet_cells_keep_their_types(write):
    columns = {
        "code": {"type": "string", "pattern": "[0-9]+"},
        "price": {"type": "decimal(4,2)", "decimal_char": ",", "maximum": 0.3},
        "day": {"type": "date", "format": "%d/%m/%Y"},
        "at": "datetime",
        "ok": {"type": "boolean", "true_values": ["yes"]},
    }
    day = date(2024, 1, 31)
    rows = [
        list(columns),
        [7, 0.1 + 0.2, day, day, True],
        ["007", "0,3", "31/01/2024", day, "yes"],
        ["=NA()", 0.125, 3, True, 1],
    ]
    table = checked(write("a.xlsx", xlsx(rows)), {"columns": columns, "missing_values": ["", "#N/A"]})
    assert failures(table) == {f"{name}.type": [4] for name in columns}
    assert table.check("code.type").samples[0].value == "#N/A"


def test_a_named_sheet(write):
    name = write("a.xlsx", xlsx([HEADER, *ROWS], [HEADER, ROWS[0]]))
    assert [checked(name, CONTRACT | {"read": {"sheet": sheet}}).rows for sheet in (1, 2, "Sheet2")] == [3, 1, 1]
    assert (
        'no sheet "Sheet 2". Did you mean "Sheet2"?'
        in checked(name, CONTRACT | {"read": {"sheet": "Sheet 2"}}).check("malformed").message
    )


def test_a_key_in_two_spellings_is_checked_in_both(write):
    contract = {"columns": {"a": "integer"}}
    assert failures(checked(write("a.jsonl", '{"a": 1}\n{"A": "x"}\n{"a": 2, "A": "other"}'), contract)) == {
        "a.type": [3]
    }
    assert statuses(checked(write("a.json", "[{}]"), contract))["a.missing_column"] == "failed"


@pytest.mark.parametrize(
    ("name", "content", "note"),
    [
        ("a.zip", zipped({"a.csv": CLEAN, "b.txt": CLEAN}), "Not read as data: b.txt."),
        ("a.json", json.dumps({"data": RECORDS}, default=str), 'set read: {property: "data"}'),
        ("a", json.dumps(RECORDS[0], default=str), "looks like JSON"),
    ],
    ids=range(3),
)
def test_a_note_says_what_was_not_read(write, name, content, note):
    assert note in " ".join(checked(write(name, content), CONTRACT).notes)


def test_long_numbers_that_are_one_float_are_no_duplicates(write):
    name = write("a.csv", "a\n12345678901234567890\n12345678901234567891\n1.50\n15e-1\n")
    assert failures(checked(name, {"columns": {"a": {"type": "number", "unique": True}}})) == {"a.unique": [4, 5]}


def test_a_date_cell_far_out_of_range(write):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        book.add_worksheet().write_column(0, 0, ["a", -1e12], book.add_format({"num_format": "yyyy-mm-dd"}))
    assert checked(write("a.xlsx", content.getvalue()), {"columns": {"a": "date"}}).status == "failed"


def test_json_values_keep_their_types(write):
    lines = [
        '{"n": 1, "s": "a", "d": 0.10}',
        '{"n": "2", "s": null, "d": 1e-1}',
        '{"n": 1.5, "s": 7, "d": 0.1000000000000000001}',
        "",
        "not JSON",
        "[1]",
        '{"n": 1, "n": 2}',
        '{"n": true, "s": "\\ud800", "d": 1e999999999}',
    ]
    contract = {"columns": {"n": "integer", "s": {"type": "string", "required": True}, "d": "decimal(3,2)"}}
    table = checked(write("a.jsonl", "\n".join(lines)), contract)
    assert failures(table) == {
        "malformed": [5, 6, 7],
        "n.type": [4, 8],
        "s.type": [4],
        "s.required": [3],
        "d.type": [4, 8],
    }
    assert [sample.line for sample in table.check("malformed").samples] == [5, 6, 7]


@pytest.mark.parametrize(
    ("limit", "name", "content"),
    [
        ({"LINE_BYTES": 50}, "a.csv", "id\n" + "7" * 100_000),
        ({"CELL_CHARACTERS": 50}, "a.csv", "id\n" + "7" * 100),
        ({"CELL_CHARACTERS": 50}, "a.csv", "id\n" + "1\n" * 500 + "7" * 100),
        ({}, "a.csv", "id" + ",x" * 20_000),
        ({}, "a.json", '[{"id": ' + "[" * 101 + "]" * 101 + "}]"),
        ({}, "a.json", "[" * 100_000),
        ({}, "a.csv", "id\n" + "[" * 100_000),
        ({"UNPACKED_FLOOR_BYTES": 10_000}, "a.csv.gz", gzip.compress(b"id\n" + b"1\n" * 1_000_000)),
        ({"UNPACKED_FLOOR_BYTES": 10_000}, "a.zip", zipped({"a.csv": "id\n" + "1\n" * 1_000_000})),
        ({}, "a.xlsx", xlsx([["id"]], far_corner=True)),
    ],
    ids=range(10),
)
def test_past_a_limit_rowgate_refuses(write, monkeypatch, limit, name, content):
    for constant, value in limit.items():
        monkeypatch.setattr(f"rowgate.limits.{constant}", value)
    with pytest.raises(rg.SourceError, match="limit"):
        rg.check(write(name, content), {"columns": {"id": "array"}})


@pytest.mark.slow
def test_a_large_cell_and_a_wide_file_are_within_the_limits(write):
    table = checked(write("a.csv", 'id,text\n1,"' + "x\n" * 2_000_000 + '"\n2,y,z\n'), {"columns": {"id": "integer"}})
    assert failures(table) == {"extra_cell": [3]}
    wide = ",".join(f"c{number}" for number in range(6_000)) + "\n" + "1," * 5_999 + "x\n"
    assert failures(checked(write("b.csv", wide), {"columns": {"c5999": "integer"}})) == {"c5999.type": [2]}


@pytest.mark.parametrize(
    ("ending", "rows"), [("Total,3\nSource: us,\n", 2), (" Total ,3\n", 2), ("", 2), ("Total Oil,3\n", 3)]
)
def test_a_footer_with_a_label_takes_no_row_of_data(write, ending, rows):
    contract = {"read": {"footer_rows": 2, "footer_label": "Total"}, "columns": {"n": "integer"}}
    found = checked(write("t.csv", f"region,n\nnorth,1\nsouth,x\n{ending}"), contract)
    assert (found.rows, failures(found)) == (rows, {"n.type": [3]})


@pytest.mark.parametrize(("last", "rows"), [("4,Total,9", 2), (" ,Total,9", 1)])
def test_a_footers_label_is_the_first_filled_cell(write, last, rows):
    contract = {"read": {"footer_label": "Total"}, "columns": {"n": "integer"}}
    assert checked(write("t.csv", f"id,firm,n\n1,Shell,2\n{last}\n"), contract).rows == rows


def test_the_report_names_the_rows_that_a_label_leaves_out(write):
    contract = {"read": {"footer_rows": 2, "footer_label": "Total"}, "columns": {"firm": "string", "n": "integer"}}
    write("t/a.csv", "firm,n\nShell,2\nTotal,9\nSource: us,\n"), write("t/b.csv", "firm,n\nEni,1\n")
    assert "not checked: row 3 of t/a.csv, 4 of t/a.csv." in str(rg.check("t", contract))
    assert "not checked: row 3, 4." in str(rg.publish("t/a.csv", contract, to="out.parquet"))
    assert "footer_label" not in str(rg.check("t/b.csv", contract))


@pytest.mark.parametrize(("last", "advice"), [("Total,x", 'footer_label: "Total"'), ("Sums,Total", "footer_rows: 1")])
def test_the_advised_footer_setting_leaves_the_row_out(write, last, advice):
    data = write("t.csv", f"firm,n\nShell,2\n{last}\n")
    contract = "columns: {n: integer, firm: string}\n"
    assert f"set read: {{{advice}}}" in str(rg.check(data, write("c.yaml", contract)))
    assert rg.check(data, write("c.yaml", f"{contract}read: {{{advice}}}")).ok


def test_advice_on_a_footer_quotes_no_sensitive_cell(write):
    contract = {"columns": {"id": "integer", "name": {"type": "string", "sensitive": True}}}
    for content in ("id,name\n1,Ann\nx,Gesamtheim\n", "name,id\nAnn,1\nGesamtheim,x\n"):
        report = rg.check(write("t.csv", content), contract)
        assert "set read: {footer_rows: 1}" in str(report)
        assert "Gesamtheim" not in f"{report}{report.to_dict()}"
