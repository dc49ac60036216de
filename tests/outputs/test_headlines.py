"""Headlines count rejected rows, and the last sentence says what changed at the destination."""

import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest

import rowgate as rg
from rowgate.report import Published, Quarantined, TableReport

CONTRACT = {"name": "orders", "columns": {"amount": {"type": "integer", "minimum": 0}}}
OUTPUT_OPTIONS = [f"--format={name}={name}.out" for name in ("text", "json", "junit", "markdown")]
OUTPUT_OPTIONS += ["--html=html.out", "--badge=badge.out", "--workbook=rejected.xlsx", "--format=github"]


@pytest.fixture
def publish_amounts(write, rowgate, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.out")

    def publish_amounts(*amounts, contract=CONTRACT, options=("--quarantine",)):
        data = write("in.csv", "amount\n" + "".join(f"{amount}\n" for amount in amounts))
        return rowgate("publish", data, "-c", write("c.json", contract), "--to=out.csv", *options, *OUTPUT_OPTIONS)

    return publish_amounts


def read_first_line(file_name):
    return Path(file_name).read_text("utf-8").splitlines()[0]


@pytest.mark.parametrize(
    ("amounts", "exit_code", "status", "rejection", "headline", "badge"),
    [
        ((1, 2, -3), 0, "WARNED", "1 of 3 rows was rejected", "1 of 3 rows was rejected", "1 row rejected"),
        ((1, 2, -3, -4), 0, "WARNED", "2 of 4 rows were rejected", "2 of 4 rows were rejected", "2 rows rejected"),
        (
            (1, -2, -3),
            1,
            "FAILED",
            "2 of 3 rows were rejected",
            "The data failed, and 2 of 3 rows were rejected",
            "failed, 2 rows rejected",
        ),
    ],
)
def test_headlines_with_quarantined_rows_count_them(
    publish_amounts, amounts, exit_code, status, rejection, headline, badge
):
    outcome = publish_amounts(*amounts)

    page = Path("html.out").read_text("utf-8")
    junit = ElementTree.parse("junit.out").getroot()
    assert outcome.code == exit_code
    assert read_first_line("text.out") == f"{status}  orders (in.csv): {rejection}"
    assert f"<title>{headline}</title>" in page
    assert f"</span> {headline}</h1>" in page
    assert read_first_line("markdown.out").split(" ", 2)[2] == headline
    assert read_first_line("summary.out").split(" ", 2)[2] == headline
    assert re.findall("^::warning.*", outcome.out, re.MULTILINE)[0] == f"::warning title=Rowgate::{headline}."
    assert junit.get("name") == f"rowgate: {rejection}"
    assert junit.find("testsuite").get("name") == f"orders: {rejection}"
    assert {case.get("classname") for case in junit.iter("testcase")} == {"orders"}
    assert ElementTree.parse("badge.out").getroot().get("aria-label") == f"data: {badge}"
    assert openpyxl.load_workbook("rejected.xlsx")["Summary"]["A1"].value == f"{headline}."


@pytest.mark.parametrize("amounts", [(1, 2, -3), (1, 2, -3, -4), (1, -2, -3)])
def test_outputs_with_rejection_headline_are_replaced_by_next_run(publish_amounts, amounts):
    publish_amounts(*amounts)

    assert publish_amounts(1).code == 0
    assert read_first_line("markdown.out") == "## ✅ The data passed"


def test_headline_with_warnings_and_empty_quarantine_says_passed_with_warnings(publish_amounts):
    publish_amounts(
        1, -2, contract={"columns": {"amount": {"type": "integer", "minimum": {"value": 0, "on_fail": "warn"}}}}
    )

    assert read_first_line("markdown.out") == "## ⚠️ The data passed, with warnings"


def test_headline_without_quarantine_reports_no_rejection(publish_amounts):
    publish_amounts(1, -2, options=())

    assert read_first_line("text.out") == "FAILED  orders (in.csv): 1 of 2 rows is bad"
    assert read_first_line("markdown.out") == "## ❌ The data failed"


def test_annotations_with_rejection_headline_keep_to_ten_warnings(publish_amounts):
    outcome = publish_amounts(*range(-12, 20), options=("--quarantine", "--samples=12"))

    assert len(re.findall("^::warning", outcome.out, re.MULTILINE)) == 10
    assert "::3 more faults did not fit" in outcome.out


@pytest.mark.parametrize(
    ("amounts", "expected_ending"),
    [((1, 2, -3), ": 1 of 3 rows was rejected"), ((1, -2, -3), ": 2 of 3 rows were rejected")],
)
def test_split_report_with_rejected_rows_counts_them(amounts, expected_ending):
    report = rg.split([{"amount": amount} for amount in amounts], CONTRACT).report

    assert str(report).splitlines()[0].endswith(expected_ending)


def test_text_of_several_tables_sums_rejected_rows():
    quarantined = Quarantined(to="rejected.csv", rows=600)
    table = TableReport(name="a", source="a.csv", status="warned", rows=2_000, bad_rows=600, quarantined=quarantined)

    text = str(rg.Report((table, replace(table, name="b"))))

    assert text.splitlines()[0] == "WARNED  2 tables: 2 warned; 1,200 of 4,000 rows were rejected"


def build_report(**published_fields):
    defaults = {"to": "out.csv", "status": "written", "mode": "replace", "run_id": "r1", "rows": 1}
    published = Published(**(defaults | published_fields))
    return rg.Report((TableReport(name="orders", source="in.csv", status="passed", published=published),))


@pytest.mark.parametrize(
    ("published_fields", "expected_sentence"),
    [
        ({"deleted_rows": 100}, "Replaced 100 rows with 1 in out.csv."),
        ({"deleted_rows": 1, "rows": 2_000}, "Replaced 1 row with 2,000 in out.csv."),
        ({"deleted_rows": 3, "rows": 0}, "Replaced 3 rows with 0 in out.csv."),
        ({"deleted_rows": 3, "partition": {"day": "mon"}}, "Replaced 3 rows with 1 in out.csv (day=mon)."),
        ({"deleted_rows": 0}, "Published 1 row to out.csv."),
        ({"deleted_rows": None}, "Published 1 row to out.csv."),
        ({"deleted_rows": 0, "mode": "append"}, "Appended 1 row to out.csv."),
        (
            {"status": "repeated", "mode": "append"},
            "The run r1 had already appended these same rows to out.csv, so nothing was written.",
        ),
    ],
)
def test_outputs_of_published_table_describe_the_change(published_fields, expected_sentence):
    report = build_report(**published_fields)

    assert str(report).splitlines()[-1].strip() == expected_sentence
    assert expected_sentence in report.to_html()


def test_from_dict_with_row_counts_keeps_them():
    report = build_report(inserted_rows=1, updated_rows=0, deleted_rows=100)

    assert rg.Report.from_dict(report.to_dict()) == report


@pytest.mark.parametrize("field_name", ["rows", "inserted_rows", "updated_rows", "deleted_rows"])
def test_from_dict_with_negative_row_count_raises(field_name):
    with pytest.raises(rg.SourceError, match="damaged"):
        rg.Report.from_dict(build_report(**{field_name: -1}).to_dict())
