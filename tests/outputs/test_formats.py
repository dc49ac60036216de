"""Each output, on ordinary, hostile and very long input."""

import csv
import io
import json
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import polars as pl
import pytest
import servers
from markdown_it import MarkdownIt
from pydantic import SecretStr, create_model

import rowgate as rg
from rowgate import limits

CONTRACT = {
    "columns": {
        "id": "integer",
        "size": {"type": "integer", "minimum": 0, "maximum": {"value": 9, "on_fail": "warn"}},
        "email": {"type": "string", "sensitive": True, "pattern": ".*@.*"},
    },
    "primary_key": "id",
}
ROWS = 'id,size,email,note\n1,5,a@b,"two\nlines"\n2,-1,top-secret,=1+1\n3,10,c@d,x\n1,big,e@f,y\n'
EVERY_FILE = [f"--format={name}=out/{name}" for name in ("text", "json", "junit", "markdown")]
EVERY_FILE += ["--html=out/html", "--badge=out/badge"]
HOSTILE = [
    "<script>alert(1)</script><img src=x>",
    "![x](http://example.com) @everyone | **b** ``` `",
    "a\n::error::forged\r::stop-commands::x",
    "##[error]forged %0A",
    "\x1b[2J\x07\x00\u202e\ufffe[bold red]",
    "]]><!-- &amp;",
    "=1+1",
    "<r><t>x</t></r>",
]


@pytest.fixture
def check(write, rowgate, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "out/summary")
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)

    def check(*arguments, rows=ROWS, contract=CONTRACT, file="a.csv"):
        return rowgate("check", write(file, rows), "-c", write("c.json", contract), *arguments)

    return check


def written():
    return {file.name: file.read_text("utf-8") for file in Path("out").iterdir()}


def sheet_rows(sheet):
    return [[cell.value for cell in row] for row in sheet.iter_rows()]


def marked(sheet):
    return [cell.coordinate for row in sheet.iter_rows() for cell in row if cell.fill.fgColor.rgb == "FFFFC7CE"]


def test_annotations_stand_on_the_physical_line(check):
    outcome = check("--format=github")
    marks = re.findall(r"^::(\w+) file=a.csv,line=(\d+),title=c%3A (\S+)::", outcome.out, re.M)
    assert sorted(marks) == [
        ("error", "2", "primary_key"),
        ("error", "4", "email.pattern"),
        ("error", "4", "size.minimum"),
        ("error", "6", "primary_key"),
        ("error", "6", "size.type"),
        ("warning", "5", "size.maximum"),
    ]
    assert (outcome.code, written()["summary"][:20]) == (1, "## ❌ The data failed")
    assert (
        "::error file=a.csv,line=1,title=c%3A size.missing_column::"
        in check("--format=github", rows="id,email\n1,a@b\n").out
    )


def test_annotations_keep_to_githubs_limits(check):
    rows = "id,size,email\n" + "".join(f"{n},-1,a@b\n" for n in range(50)) + "50,1,none\n"
    marks = re.findall("^::.*", check("--format=github", "--samples=30", rows=rows).out, re.M)
    assert [mark[:7] for mark in marks] == ["::error"] * 9 + ["::notic"]
    assert ("email.pattern" in marks[1], "22 more faults" in marks[-1]) == (True, True)


def test_junit_has_a_case_for_each_check(check):
    root = ElementTree.fromstring(check("--format=junit", "--format=json=out/json", "--skip=id.required").out)
    checks = json.loads(written()["json"])["tables"][0]["checks"]
    tags = {"failed": ["failure"], "skipped": ["skipped"], "warned": ["system-out"], "passed": []}
    assert {case.get("name"): [part.tag for part in case] for case in root.iter("testcase")} == {
        check["id"]: tags[check["status"]] for check in checks
    }
    assert (root.get("tests"), root.get("failures"), root.get("skipped")) == (str(len(checks)), "4", "1")


def test_a_stored_report_gives_the_same_outputs(check, rowgate):
    printed, first = check("--format=github", *EVERY_FILE).out, written()
    Path("out/json").rename("saved.json")
    Path("out/summary").unlink()
    again = rowgate("report", "saved.json", "--format=github", *EVERY_FILE)
    assert (again.code, again.out, written()) == (1, printed, first)


def test_a_report_of_the_first_release_opens_whole(write, rowgate):
    path = Path(__file__).with_name("report-0.1.0.json")
    assert rg.Report.from_dict(stored := json.loads(path.read_text())).to_dict() == stored
    assert rowgate("report", path, *EVERY_FILE).code == 1


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        ("[" * 100_000, "is not JSON"),
        ({"tables": []}, "not a Rowgate report"),
        ({"format_version": 2}, "newer Rowgate"),
        ({"format_version": 1, "tables": [{"name": "a"}]}, "damaged, at tables.0.source"),
        ({"format_version": 1, "tables": [{"name": "a", "source": "b", "status": "fine"}]}, "damaged"),
    ],
    ids=range(5),
)
def test_what_is_not_a_report_is_refused(write, rowgate, stored, words):
    outcome = rowgate("report", write("saved.json", stored))
    assert (outcome.code, words in outcome.err) == (2, True)


def test_a_run_that_cannot_check_leaves_no_old_verdict(check, rowgate):
    assert check(*EVERY_FILE, rows="id,size,email\n1,1,a@b\n").code == 0
    assert ElementTree.fromstring(written()["badge"]).get("aria-label") == "data: passed"
    assert rowgate("check", "lost.csv", "-c", "c.json", *EVERY_FILE).code == 2
    assert "data: error" in written()["badge"]
    assert all("lost.csv" in text for name, text in written().items() if name != "badge")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--html=a.csv"],
        ["--format=json=./c.json"],
        ["--html=x", "--badge=x"],
        ["--format=json", "--format=junit"],
        ["--workbook=a.csv"],
    ],
)
def test_an_output_overwrites_no_input(check, arguments):
    assert (check(*arguments).code, Path("a.csv").read_text(), rg.load("c.json").name) == (2, ROWS, "c")


def test_only_earlier_outputs_are_replaced(check, write):
    assert [check(*EVERY_FILE, "--workbook=out.xlsx").code for _ in range(2)] == [1, 1]
    pl.DataFrame({"id": [1]}).write_excel("other.xlsx")
    files = {"--html": write("other.csv", "id\n1\n"), "--badge": write("schema.json", {}), "--workbook": "other.xlsx"}
    for option, file in files.items():
        before = Path(file).read_bytes()
        assert (check(option, file).code, Path(file).read_bytes()) == (2, before)


def test_a_header_is_marked_in_the_file_that_has_it(write, rowgate):
    write("parts/a.csv", "id\n1\n")
    write("parts/b.csv", "other\n1\n")
    printed = rowgate("check", "parts", "-c", write("c.json", {"columns": {"id": "integer"}}), "--format=github").out
    assert "::error file=parts/b.csv,line=1,title=c%3A id.missing_column::" in printed


def test_a_broken_contract_is_marked_on_its_line(write, rowgate):
    write("a.rowgate.yaml", "source: a.csv\ncolumns:\n  id: integr\n")
    assert "::error file=a.rowgate.yaml,line=3," in rowgate("check", "--format=github").out


def test_a_models_secret_hides_only_its_own_cell(write):
    rg.check(
        write("a.csv", "n,word\nx,top-secret\n"),
        create_model("M", n=(int, ...), word=(SecretStr, ...)),
        workbook="b.xlsx",
    )
    sheet = openpyxl.load_workbook("b.xlsx").worksheets[1]
    assert (sheet_rows(sheet)[1][2:], marked(sheet)) == (["x", "***"], ["C2"])


def test_a_workbook_does_not_replace_the_suppliers(write):
    pl.DataFrame({"id": [1]}).write_excel("sent.xlsx")
    for data in ("sent.xlsx", "*.xlsx"):
        with pytest.raises(rg.ContractError, match=r"sent\.xlsx"):
            rg.check(data, CONTRACT, workbook="sent.xlsx")


@pytest.mark.parametrize(
    ("command", "expected_headline"),
    [
        (["check"], "The data failed."),
        (["publish", "--to=b.csv"], "The data failed."),
        (["publish", "--to=b.csv", "--quarantine"], "The data failed, and 3 of 4 rows were rejected."),
    ],
)
def test_the_workbook_has_each_rejected_row(write, rowgate, command, expected_headline):
    rowgate(*command, write("a.csv", ROWS), "-c", write("c.json", CONTRACT), "--workbook=out.xlsx", "--samples=0")
    summary, sheet = openpyxl.load_workbook("out.xlsx")
    assert [row[1] for row in sheet_rows(sheet)] == ["Line", 2, 4, 6]
    assert [[row[0], *row[2:]] for row in sheet_rows(sheet)] == [
        ["Row", "What is wrong", "id", "size", "email", "note"],
        [2, "id: another row has the same.", "1", "5", "***", "***"],
        [
            3,
            "size is out of range (expected at least 0).\nemail does not match the pattern .*@.*.",
            "2",
            "-1",
            "***",
            "=1+1",
        ],
        [
            5,
            "size is not a valid integer (expected a whole number).\nid: another row has the same.",
            "1",
            "big",
            "***",
            "y",
        ],
    ]
    assert (marked(sheet), sheet["G3"].data_type, summary["A1"].value) == (
        ["D2", "E3", "F3", "D4", "E4"],
        "s",
        expected_headline,
    )


def test_a_broken_row_has_its_own_reason_in_the_workbook(write):
    report = rg.check(write("a.csv", "a,b\n1,2\n3,4,5\n6,7\n"), {"columns": {"a": "integer"}}, workbook="b.xlsx")
    number, reason, *cells = sheet_rows(openpyxl.load_workbook("b.xlsx").worksheets[1])[1]
    assert (number, reason, cells) == (3, report.tables[0].check("extra_cell").samples[0].message, ["3", "4", '["5"]'])


def test_the_workbook_of_a_table_in_a_database(database, write):
    table = database.load(pl.DataFrame({"id": [2, 1, 3], "size": [-1, 1, -3], "email": ["a@b", "a@b", "top-secret"]}))
    rg.check(table, CONTRACT, workbook="out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").worksheets[1]
    assert ([row[1:] for row in sheet_rows(sheet)[1:]], marked(sheet)) == (
        [["2", "-1", "***"], ["3", "-3", "***"]],
        ["C2", "C3", "D3"],
    )


@pytest.mark.parametrize(
    "rows",
    [
        "id,size,E-mail\n1,-1,top-secret\n",
        "id,size,email\n1,top-secret\n2,1,a@b\n3,1,a@b\n",
        "id,size,email\n1,1,a,top-secret\n2,1,a@b\n3,1,a@b\n",
        "id,size,email,E-mail 2\n1,-1,a@b,top-secret\n",
        "7,-1,top-secret\n1,-1,top-secret\n",
    ],
)
def test_a_sensitive_value_out_of_place_stays_out_of_the_workbook(check, rows):
    assert check("--workbook=out.xlsx", rows=rows).code == 1
    assert "top-secret" not in str([sheet_rows(sheet) for sheet in openpyxl.load_workbook("out.xlsx")])


@pytest.mark.parametrize("text", HOSTILE)
def test_text_stays_text(check, text):
    csv.writer(rows := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(
        [[name := text.replace("\0", ""), "n"], [text, "1"]]
    )
    contract = {"name": name, "columns": {name: {"type": "string", "enum": ["plain"]}, "lost " + name: "string"}}
    file = re.sub(r"[/\[*\ufffe]", "", name) + ".csv"
    outcome = check(
        "--format=github",
        *EVERY_FILE,
        "--workbook=out.xlsx",
        rows=rows.getvalue().replace("\0", "\1"),
        contract=contract,
        file=file,
    )
    assert outcome.code == 1
    outputs = {**written(), "printed": outcome.out}
    for output, content in outputs.items():
        assert not re.search(
            r"[\0-\x09\x0b-\x1f\u202e\ufffe]|##\[", content.replace("##[", "") if output == "html" else content
        ), output
        commands = re.findall(r"^\s*::(\w+)", content, re.M)
        assert commands == ["error", "error"] * (output == "printed"), output
    assert set(re.findall(r"<(\w+)", MarkdownIt("js-default", {"html": True}).render(outputs["markdown"]))) <= {
        *("h2", "h3", "p", "strong", "code", "pre")
    }
    assert (outputs["html"].count("<script"), "<img" in outputs["html"], "<!--" in outputs["html"]) == (1, False, False)
    assert len(list(ElementTree.fromstring(outputs["junit"]).iter("failure"))) == 2
    cell = openpyxl.load_workbook("out.xlsx").worksheets[1]["C2"]
    assert (cell.data_type, cell.value == text or not text.isprintable()) == ("s", True)


@pytest.mark.parametrize("source", ["file", "database"])
def test_markers_are_in_no_output(write, rowgate, postgresql, source, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "out/summary")
    frame = pl.DataFrame({"key": ["KEY-MARKER"] * 2, "size": [-1, 1], "other": ["UNCHECKED-MARKER"] * 2})
    contract = {
        "columns": {
            "key": {"type": "string", "sensitive": True, "max_length": 2},
            "size": {"type": "integer", "minimum": 0},
        },
        "primary_key": "key",
        "rules": {"alone": {"expect": "COUNT(*) = 1", "group_by": "key"}, "last": "MAX(key) = 'a'"},
    }
    data = (
        [write("a.csv", frame.write_csv())]
        if source == "file"
        else [postgresql.url, "--table", str(postgresql.load(frame))]
    )
    outcome = rowgate(
        "check", *data, "-c", write("c.json", contract), "--format=github", *EVERY_FILE, "--workbook=out.xlsx"
    )
    with zipfile.ZipFile("out.xlsx") as book:
        workbook = "".join(book.read(name).decode() for name in book.namelist())
    others = outcome.out + outcome.err + "".join(written().values())
    assert (outcome.code, "UNCHECKED-MARKER" in workbook, "UNCHECKED-MARKER" in others) == (1, True, False)
    assert not re.search(f"KEY-MARKER|{servers.PASSWORD}", others + workbook)


def test_five_million_bad_rows(write, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_ROWS", 1_000)
    frame = pl.select(id=pl.int_range(5_000_000), size=-1, email=pl.lit("a@b"))
    report = rg.check(frame, CONTRACT, samples=20_000, workbook="out.xlsx")
    assert 500_000 < len(report.to_html().encode()) < 2_000_000
    assert len(report.to_markdown().encode()) <= 60_000
    assert report.tables[0].spread == (100_000,) * 50
    summary, sheet = map(sheet_rows, openpyxl.load_workbook("out.xlsx"))
    assert sheet[-1][0] == "Cut after row 999: these are 1,000 of the 5,000,000 rejected rows."
    assert sheet[-1][0] in summary[2][4]


def test_a_very_wide_report_fits_too():
    names = [f"{at} {'x' * 150}" for at in range(3_000)]
    report = rg.check(
        pl.DataFrame(dict.fromkeys(names, -1)), {"columns": {n: {"type": "integer", "minimum": 0} for n in names}}
    )
    page = report.to_html()
    assert (len(page.encode()) < 2_000_000, "has no room for" in page) == (True, True)
    assert "more checks that did not pass" in report.to_markdown()
