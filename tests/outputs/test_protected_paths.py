"""A report file never overwrites a destination or a quarantine, and never goes inside one."""

import os
from pathlib import Path

import pytest

import rowgate as rg
from rowgate.gate.destinations import FORMATS_BY_SUFFIX
from rowgate.outputs.protected_paths import DATASET_SUFFIXES

CONTRACT = {"columns": {"day": "string", "amount": {"type": "integer", "minimum": 0}}}
INPUT = ("in.csv", "-c", "c.json")
PARTITIONED = ("--to=out", "--partition=day=mon")
DELTA = ("--to=out", "--to-format=delta")
OUTPUT_OPTIONS = ["--format=json={}", "--html={}", "--badge={}", "--workbook={}"]


@pytest.fixture(autouse=True)
def input_files(write):
    write("in.csv", "day,amount\nmon,1\nmon,2\nmon,-3\n")
    write("c.json", CONTRACT)


def snapshot_directory():
    return {path: path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


@pytest.fixture
def assert_refused(rowgate):
    def assert_refused(*arguments, message):
        snapshot = snapshot_directory()
        outcome = rowgate(*arguments)
        assert outcome.code == 2
        assert message in outcome.err
        assert snapshot_directory() == snapshot

    return assert_refused


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize(
    ("destination_options", "report_file", "message"),
    [
        (["--to=out.jsonl"], "out.jsonl", "overwrite the destination"),
        (["--to=out.jsonl"], "out_quarantine.jsonl", "overwrite the quarantine"),
        (["--to=out.jsonl"], "missing/../out_quarantine.jsonl", "overwrite the quarantine"),
        (["--to=out.jsonl"], ".out.jsonl.rowgate-runs", "run-id log"),
        (["--to=out.md", "--to-format=csv"], "out.md_quarantine", "overwrite the quarantine"),
        (["--to=out.csv", "--quarantine-to=bad.jsonl"], "bad.jsonl", "overwrite the quarantine"),
        (["--to=lake/out.csv"], "lake", "parent directory of the destination"),
        (PARTITIONED, "out/report.json", "inside the destination"),
        (PARTITIONED, "out_quarantine/day=mon/data.parquet", "inside the quarantine"),
        ([*PARTITIONED, "--quarantine-to=bad"], "bad/reports/report.json", "inside the quarantine"),
        (DELTA, "out/_delta_log/00000000000000000001.json", "inside the destination"),
        (DELTA, "out_quarantine/report.json", "inside the quarantine"),
        (["--to=sqlite:///shop.db"], "shop.db", "overwrite the database"),
        (["--to=shop.sqlite"], "shop.sqlite-journal", "working file of the database"),
        (["--to=out.csv", "--quarantine-to=duckdb:///bad.db"], "bad.db", "overwrite the database"),
    ],
)
def test_publish_with_report_file_in_dataset_is_refused(
    rowgate, assert_refused, destination_options, report_file, message, exists
):
    command = ["publish", *INPUT, *destination_options, "--quarantine"]
    if exists:
        assert rowgate(*command).code == 0

    assert_refused(*command, f"--format=json={report_file}", message=message)


@pytest.mark.parametrize("option", OUTPUT_OPTIONS)
@pytest.mark.parametrize(("target", "message"), [("out", "the destination"), ("out_quarantine", "the quarantine")])
def test_publish_with_report_file_behind_dangling_directory_link_is_refused(assert_refused, option, target, message):
    os.symlink(target, "link")

    assert_refused("publish", *INPUT, *PARTITIONED, option.format("link/report.xlsx"), message=f"inside {message}")


@pytest.mark.parametrize("option", OUTPUT_OPTIONS)
def test_publish_with_report_file_linked_to_future_quarantine_is_refused(assert_refused, option):
    os.symlink("bad.csv", "report.xlsx")

    arguments = ["--to=out.csv", "--quarantine-to=bad.csv", option.format("report.xlsx")]
    assert_refused("publish", *INPUT, *arguments, message="overwrite the quarantine")


def test_publish_to_linked_destination_with_report_file_in_link_target_is_refused(assert_refused):
    os.mkdir("target")
    os.symlink("target", "out")

    assert_refused("publish", *INPUT, *PARTITIONED, "--html=target/report.html", message="inside the destination")


def test_publish_with_report_file_in_linked_partition_is_refused(assert_refused):
    os.mkdir("out")
    os.mkdir("archive")
    os.symlink("../archive", "out/day=sun")

    assert_refused("publish", *INPUT, *PARTITIONED, "--html=out/day=sun/r.html", message="inside the destination")


def test_failing_publish_writes_no_error_report_into_quarantine(assert_refused):
    arguments = ["missing.csv", "-c", "c.json", *PARTITIONED, "--html=out_quarantine/report.html"]

    assert_refused("publish", *arguments, message="inside the quarantine")


def test_publish_with_step_summary_at_quarantine_is_refused(assert_refused, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "bad.csv")

    arguments = ["--to=out.csv", "--quarantine-to=bad.csv", "--format=github"]
    assert_refused("publish", *INPUT, *arguments, message="overwrite the quarantine")


@pytest.mark.parametrize("option", OUTPUT_OPTIONS)
@pytest.mark.parametrize("directory", ["out", "out/reports", "bad", "out_quarantine"])
@pytest.mark.parametrize("destination_options", [PARTITIONED, DELTA], ids=["partitioned", "delta"])
def test_check_with_report_file_in_existing_dataset_is_refused(
    rowgate, assert_refused, destination_options, directory, option
):
    rowgate("publish", *INPUT, *destination_options, "--quarantine-to=bad")

    assert_refused("check", *INPUT, option.format(f"{directory}/r.xlsx"), message="Cannot write the report file")


@pytest.mark.parametrize("create_link", [os.symlink, os.link])
def test_check_with_html_file_linked_to_quarantine_is_refused(rowgate, assert_refused, create_link):
    rowgate("publish", *INPUT, "--to=out.csv", "--quarantine-to=bad.csv")
    create_link("bad.csv", "report.html")

    assert_refused("check", *INPUT, "--html=report.html", message="is not replaced")


@pytest.mark.parametrize("content", ["", '{"format_version":1,"_row":2,"_failed":["a"],"_run_id":"r"}\n'])
def test_check_with_report_file_at_quarantine_resembling_an_output_is_refused(write, assert_refused, content):
    assert_refused("check", *INPUT, f"--format=json={write('bad.jsonl', content)}", message="is not replaced")


def test_check_with_report_file_named_like_quarantine_is_refused(assert_refused):
    assert_refused("check", *INPUT, "--format=json=out_quarantine.jsonl", message="reserved for a quarantine")


@pytest.mark.parametrize(("report_file", "message"), [("out.csv", "the destination"), ("bad.csv", "the quarantine")])
def test_report_with_file_named_in_stored_report_is_refused(rowgate, assert_refused, report_file, message):
    rowgate("publish", *INPUT, "--to=out.csv", "--quarantine-to=bad.csv", "--format=json=saved.json")
    os.remove(report_file)

    assert_refused("report", "saved.json", f"--html={report_file}", message=f"overwrite {message}")


def test_publish_function_with_workbook_in_quarantine_raises():
    with pytest.raises(rg.ContractError, match="inside the quarantine"):
        rg.publish("in.csv", CONTRACT, to=Path("out"), partition={"day": "mon"}, workbook="out_quarantine/r.xlsx")


def test_publish_function_with_workbook_at_database_file_raises():
    with pytest.raises(rg.ContractError, match="overwrite the database"):
        rg.publish("in.csv", CONTRACT, to=rg.table("sqlite:///shop.xlsx", "orders"), workbook="shop.xlsx")


@pytest.mark.parametrize(
    ("destination_options", "report_file"),
    [
        (["--to=lake/out.csv"], "lake/report.html"),
        (["--to=out.csv"], "out_quarantine.html"),
        (PARTITIONED, "out.html"),
        (PARTITIONED, "output/report.html"),
        (PARTITIONED, "reports/day=mon/report.html"),
        (PARTITIONED, "animal_quarantine/report.html"),
        (["--to=shop.sqlite", "--quarantine-to=rejects"], "rejects/report.html"),
    ],
)
def test_publish_with_report_file_beside_datasets_writes_it_each_time(rowgate, destination_options, report_file):
    command = ["publish", *INPUT, *destination_options, "--quarantine", f"--html={report_file}"]

    assert [rowgate(*command).code for _ in range(2)] == [0, 0]
    assert "1 of 3 rows was rejected" in Path(report_file).read_text("utf-8")


def test_dataset_suffixes_equal_those_of_destinations():
    assert set(DATASET_SUFFIXES) == set(FORMATS_BY_SUFFIX)
