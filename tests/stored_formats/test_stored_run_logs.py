"""Run-id logs that version 0.1.0 wrote still prevent a second append."""

import json

import pytest
from stored_formats.cases import (
    KILLED_ORDERS,
    KILLED_RUN_ID,
    LOGGED_ORDERS,
    LOGGED_RUN_ID,
    PARQUET_CASES,
    PARTITION_CITY,
    Order,
)
from stored_formats.copies import FileCopy

NEW_ORDERS = [Order(id=8, city=PARTITION_CITY, amount=80, note="später")]


def list_valid_orders(case):
    return [order for order in case.stored_orders if order.amount >= 0]


def test_append_with_logged_run_id_is_repeated(run_log_copy):
    status = run_log_copy.append_orders(LOGGED_ORDERS, run_id=LOGGED_RUN_ID)

    assert status == "repeated"
    assert run_log_copy.read_destination() == list_valid_orders(run_log_copy.case)


def test_append_with_new_run_id_is_written_and_keeps_logged_run_id(run_log_copy):
    new_status = run_log_copy.append_orders(NEW_ORDERS, run_id="run-2")
    logged_retry_status = run_log_copy.append_orders(LOGGED_ORDERS, run_id=LOGGED_RUN_ID)
    new_retry_status = run_log_copy.append_orders(NEW_ORDERS, run_id="run-2")

    assert new_status == "written"
    assert logged_retry_status == "repeated"
    assert new_retry_status == "repeated"
    assert run_log_copy.read_destination() == list_valid_orders(run_log_copy.case) + NEW_ORDERS


def update_pending_mark(copy):
    """The mark holds the renamed file's inode and mtime, which neither Git nor a copy preserves."""
    (log_path,) = copy.directory.glob(".*.rowgate-runs")
    log = json.loads(log_path.read_text())
    (pending_entry,) = (entry for entry in log.values() if "mark" in entry)
    data_path = copy.destination / "city=New%20York/data.parquet" if copy.case.partitioned else copy.destination
    file_status = data_path.stat()
    _, stored_size, _ = pending_entry["mark"]
    pending_entry["mark"] = [file_status.st_ino, stored_size, file_status.st_mtime_ns]
    log_path.write_text(json.dumps(log))


@pytest.fixture(params=PARQUET_CASES, ids=lambda case: case.name)
def killed_run_copy(request, tmp_path, group):
    copy = FileCopy(request.param, tmp_path, group=group)
    if group == "killed_after_rename":
        update_pending_mark(copy)
    return copy


@pytest.mark.parametrize(
    ("group", "expected_status"), [("killed_before_rename", "written"), ("killed_after_rename", "repeated")]
)
def test_retry_of_killed_run_leaves_its_rows_once(killed_run_copy, expected_status):
    status = killed_run_copy.append_orders(KILLED_ORDERS, run_id=KILLED_RUN_ID)

    assert status == expected_status
    assert killed_run_copy.read_destination() == list_valid_orders(killed_run_copy.case) + KILLED_ORDERS


@pytest.mark.parametrize(
    ("group", "expected_status"), [("killed_before_rename", "written"), ("killed_after_rename", "repeated")]
)
def test_append_with_new_run_id_resolves_pending_entry(killed_run_copy, expected_status):
    new_status = killed_run_copy.append_orders(NEW_ORDERS, run_id="run-2")
    logged_retry_status = killed_run_copy.append_orders(LOGGED_ORDERS, run_id=LOGGED_RUN_ID)
    killed_retry_status = killed_run_copy.append_orders(KILLED_ORDERS, run_id=KILLED_RUN_ID)

    assert new_status == "written"
    assert logged_retry_status == "repeated"
    assert killed_retry_status == expected_status
    assert killed_run_copy.read_destination() == list_valid_orders(killed_run_copy.case) + KILLED_ORDERS + NEW_ORDERS
