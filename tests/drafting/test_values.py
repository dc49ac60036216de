"""What a column of text is taken for, and which constraints are switched on."""

import csv
import io
import random
from datetime import date, timedelta

import pytest

import rowgate as rg
from rowgate.sources.grids import csv_grid


def as_csv(delimiter=";", **columns):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return text.getvalue()


@pytest.fixture
def column(write, drafted):
    """The line of the draft for a column that holds these cells."""

    def line(cells, name="x", **others):
        draft = drafted(
            write("t.csv", as_csv(**{name: cells}, other=["w"] * len(cells), **others)), read={"header_row": 1}
        )
        text = draft.to_yaml()
        return draft.columns[name], text[text.index("columns:") : text.index("  other:")]

    return line


@pytest.mark.parametrize(
    ("cells", "type", "spelling"),
    [
        ("1|-2| 3 |0|", "integer", {}),
        ("0|1|1", "integer", {}),
        ("1|2.5|1e-3", "number", {}),
        ("1,5|2|-0,25", "number", {"decimal_char": ","}),
        ("1.234,5|12", "number", {"decimal_char": ",", "group_char": "."}),
        ("1,234.5|12", "number", {"group_char": ","}),
        ("1,234|1,234,567", "integer", {"group_char": ","}),
        ("1 234|12", "integer", {"group_char": " "}),
        ("0.125|1.234", "number", {}),
        ("$1,234.50|$3", "number", {"bare_number": False, "group_char": ","}),
        ("5%|-1.5%", "number", {"bare_number": False}),
        ("1|NA|-|3| n/a ", "integer", {"missing_values": ("", "NA", "-", "n/a")}),
        ("true|FALSE", "boolean", {}),
        ("Yes|No|NA", "boolean", {"true_values": ("Yes",), "false_values": ("No",), "missing_values": ("", "NA")}),
        ("2024-01-31|2024-02-01", "date", {}),
        ("01/02/2024|31/01/2024", "date", {"format": "%d/%m/%Y"}),
        ("1/2/2024|1/31/2024", "date", {"format": "%m/%d/%Y"}),
        ("5 Jan 2024|6 Feb 2024", "date", {"format": "%d %b %Y"}),
        ("2024-01|2024-12", "yearmonth", {}),
        ("2024-01| NA|2024-12", "yearmonth", {"missing_values": ("", "NA", " NA")}),
        ("2024-01-31T10:00:00Z|2024-01-31 10:00:00.5", "datetime", {}),
        ("31.01.2024 10:00|01.02.2024 09:30", "datetime", {"format": "%d.%m.%Y %H:%M"}),
        ("08:30:00|23:00:00", "time", {}),
        ("PT5M|P1DT2H", "duration", {}),
        ("[1, 2]|[]", "array", {}),
        *((cells, "string", {}) for cells in ("007|12", "+4915112345678|+4915112345679", "12345678901234567890|1")),
        *(
            (cells, "string", {})
            for cells in ("12E3|45E1", "1.2.10|1.3.11", "DE|NA|FR", "NO|NO", "F|F", "$5|€6", "NA|NA")
        ),
        ("|", "any", {}),
    ],
)
def test_readings(column, cells, type, spelling):
    found, _ = column(cells.split("|"))
    keys = found.model_fields_set & rg.Contract.model_fields.keys() - {"description", "columns"}
    assert (str(found.type), {key: getattr(found, key) for key in keys}) == (type, spelling)


@pytest.mark.parametrize(
    ("name", "cells", "type"),
    [
        ("zip", ["10115", "80331"], "string"),
        ("order_date", ["20240131", "20240201"], "date"),
        ("order_id", ["20240131", "20240201"], "integer"),
        ("price", ["10", "20"], "number"),
        ("quantity", ["10", "20"], "integer"),
    ],
)
def test_a_name_settles_what_the_cells_leave_open(column, name, cells, type):
    assert column(cells, name)[0].type.name == type


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (["01/02/2024", "03/04/2024"], ["%d/%m/%Y", "%m/%d/%Y"]),
        (["01/01/2023", "01/01/2024"], ["%d/%m/%Y", "%m/%d/%Y"]),
        (["1,234", "5,678"], ['group_char: ","', 'decimal_char: ","']),
        (["1.234", "12"], ["{type: number}", 'group_char: "."']),
        ([*map(str, range(40)), "oops", "4o"], ["Nearly {type: integer}", "2 of 42"]),
    ],
)
def test_doubt_leaves_a_string_and_a_comment(column, cells, said):
    found, text = column(cells)
    assert found.type.name == "string"
    assert [words for words in said if words not in " ".join(text.replace("# ", "").split())] == []


def test_the_rest_of_the_file_settles_a_decimal_mark(column, write, drafted):
    assert column(["1,234", "5,678"], y=["0,5", "1,25"])[0].decimal_char == ","
    assert column(["1.234", "5.678"], y=["0,5", "1,25"])[0].group_char == "."
    assert drafted(write("t.csv", "a,b\nx,1.234\ny,5.678\n")).columns["b"].type.name == "number"


@pytest.mark.parametrize(
    ("usual", "late", "type", "said"),
    [
        ("7", "0.5", "number", "0.5 to 7"),
        ("7", "007", "string", "leading zero"),
        ("7", "NULL", "integer", "NULL"),
        ("", "7", "integer", "Seen: 7."),
        ("NA", "x", "string", "string"),
        ("01/02/2024", "01/13/2024", "date", "2024-01-02 to 2024-01-13"),
        ("01/02/2024", "13/01/2024", "date", "2024-01-13 to 2024-02-01"),
        ("1,234", "1,5", "number", "1.234 to 1.5"),
        ("no", "yes", "boolean", "yes"),
        ("words", "write to ann@example.com", "string", "sensitive"),
    ],
)
def test_the_last_row_counts_as_much_as_the_first(column, monkeypatch, usual, late, type, said):
    monkeypatch.setattr(csv_grid, "BLOCK_BYTES", 2**14)
    monkeypatch.setattr(csv_grid, "_BLOCK_BYTES_PER_COLUMN", 1)
    found, text = column([usual] * 25_000 + [late])
    assert (found.type.name, said in text) == (type, True), text


def test_constraints_need_evidence(write, drafted):
    def draft(rows):
        return drafted(
            write(
                "orders.csv",
                as_csv(
                    amount=[n * 7 for n in range(rows)],
                    order_id=range(rows),
                    customer_id=range(rows),
                    status=[("new", "paid", "NO")[n % 3] for n in range(rows)],
                    phase=[("alpha", "beta", "gamma")[3 * n // rows] for n in range(rows)],
                    kind=["rare" if n == 40 else "ab"[n % 2] for n in range(rows)],
                    note=["" if n % 2 else "hello" for n in range(rows)],
                ),
            )
        )

    many, few = draft(300), draft(4)
    assert many.primary_key.columns == ("order_id",)
    assert {name: column.enum.value for name, column in many.columns.items() if column.enum} == {
        "status": ("NO", "new", "paid")
    }
    assert [name for name, column in many.columns.items() if not column.required] == ["order_id", "note"]
    assert not any(column.minimum or column.maximum or column.unique for column in many.columns.values())
    assert not few.primary_key
    assert not any(column.required or column.enum for column in few.columns.values())


def test_a_measure_or_a_late_repeat_is_no_key(write, drafted):
    assert not drafted(write("t.csv", as_csv(weight=range(500), n=range(500)))).primary_key
    assert not drafted(write("t.csv", as_csv(id=[*range(5_000), 7], n=range(5_001)))).primary_key


def test_stray_gaps_in_several_columns_make_none_required(write, drafted):
    gappy = ["", *"x" * 199]
    draft = drafted(write("t.csv", as_csv(n=range(200), a=gappy, b=gappy[::-1])))
    assert not draft.columns["n"].required


@pytest.mark.parametrize(
    ("name", "secrets"),
    [
        ("x", ["ann@example.com", "bob@example.org"]),
        ("x", ["+49 151 1234567", "(555) 123-4567"]),
        ("x", ["DE89370400440532013000", "GB29 NWBK 6016 1331 9268 19"]),
        ("x", ["4111111111111111", "378282246310005"]),
        ("x", ["378282246310005", "371449635398431"]),
        ("x", ["192.168.100.200", "172.160.254.101"]),
        ("x", ["078-05-1120", "219-09-9999"]),
        ("x", ["Maria Quill", "Peter Doe"]),
        ("Vorname", ["Annika", "Bertram"]),
        ("customerName", ["Annika", "Bertram"]),
        ("Teléfono", ["612345678", "698765432"]),
        ("date_of_birth", ["1984-03-17", "1991-11-23"]),
        ("salary", ["51234", "67890"]),
    ],
)
def test_personal_values_stay_out(column, name, secrets):
    found, text = column(secrets * 50, name)
    assert found.sensitive
    assert not any(secret in text for secret in secrets)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("product_name", ["Lamp", "Desk"]),
        ("name", ["Paris", "Rome"]),
        ("emails_sent", ["1", "2"]),
        ("has_phone", ["true", "false"]),
        ("x", ["2024-01-31", "2024-02-01"]),
        ("x", ["+12345678.5", "+12345679.5"]),
        ("x", ["US0378331005", "DE0007164600"]),
    ],
)
def test_other_columns_are_not_personal(column, name, cells):
    assert not column(cells, name)[0].sensitive


@pytest.mark.parametrize("name", ["tel_nr", "Telefonnummer", "mrn", "passport_no"])
def test_a_personal_column_is_not_guessed_to_be_the_key(write, drafted, name):
    draft = drafted(write("t.csv", as_csv(**{name: range(7_000_000, 7_000_060)}, n=range(60))))
    assert (draft.primary_key, draft.sensitive) == (None, {name})


def test_a_phone_number_does_not_hide_the_key(write, drafted):
    draft = drafted(write("t.csv", as_csv(tel_nr=range(60), kunden_nr=range(60))))
    assert draft.primary_key.columns == ("kunden_nr",)


def random_cell(chance, style):
    day = date(2024, 1, 1) + timedelta(chance.randrange(400))
    number = chance.uniform(-5_000, 5_000)
    styles = [
        *(day.isoformat(), f"{day:%d/%m/%Y}", f"{day:%m-%d-%y}", f"{day:%b %d, %Y}", f"{day}T10:00:00+01:00"),
        *(
            str(int(number)),
            f"{number:.3f}",
            f"{number:,.2f}",
            f"{number:.1f}".replace(".", ","),
            f"{abs(number):06.0f}",
        ),
        *(chance.choice(words) for words in (["yes", "no"], ["NA", "", " ", "-"], ['a "b"', "c\nd", "#e: f", "null"])),
        chance.choice(['{"a": 1}', '{"a": "x", "b": [1.5, null]}', "[]", '[{"c": ""}]']),
    ]
    return styles[style % len(styles)]


@pytest.mark.parametrize("seed", range(25))
def test_any_mixture_passes_its_draft(write, drafted, seed):
    chance = random.Random(seed)
    rows, columns = chance.choice([3, 30, 120]), {}
    for name in ("id", "a b", "price", "NO", "day"):
        usual, other, share = chance.randrange(99), chance.randrange(99), chance.choice([0, 0, 0.02, 0.5])
        columns[name] = [random_cell(chance, other if chance.random() < share else usual) for _ in range(rows)]
    assert list(drafted(write("t.csv", as_csv(chance.choice(",;\t|"), **columns))).columns) == list(columns)
