"""What a check does to the caller's session, and how it ends when something goes wrong."""

import logging
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from databases.test_query_rules import COLUMNS, ORDERS
from databases.test_query_rules import test_each_test as test_query_rules  # noqa: F401
from helpers import checked, statuses

import rowgate as rg

ROOT = Path(__file__).parents[2]
IDS = {"columns": {"id": {"type": "integer", "minimum": 1}}}


@pytest.fixture
def orders(load):
    return load(ORDERS)


def test_the_session_is_left_as_it_was(any_client):
    def state():
        return any_client.sql("SET").collect(), any_client.sql("SHOW VIEWS").collect(), frame.storageLevel.useMemory

    frame = any_client.range(5).toDF("f0").cache()
    before, contract = state(), {"columns": {"f0": IDS["columns"]["id"]}}
    assert (checked(frame, contract).bad_rows, rg.split(frame, contract).valid.count()) == (1, 4)
    assert (state(), before[-1]) == (before, True)
    frame.unpersist()


def test_tables_and_queries(any_client):
    any_client.range(3).createOrReplaceTempView("parents")
    contract = IDS | {"foreign_keys": [{"columns": "id", "references": {"table": "parents"}}]}
    query = rg.query(any_client, "SELECT id FROM RANGE(1, 5) WHERE LENGTH('${x}') = 4; -- four")
    assert checked(query, contract).check("id.foreign_key").failed_rows == 2
    assert rg.split(rg.table(any_client, "parents"), IDS).rejected.first().id == 0
    with pytest.raises(rg.SourceError, match='There is no table "absent" in Spark'):
        rg.check(rg.table(any_client, "absent"), IDS)
    with pytest.raises(rg.SourceError, match="Cannot read a query"):
        rg.check(rg.query(any_client, "FROM parents INSERT OVERWRITE parents SELECT 1"), IDS)


def test_errors_quote_no_sensitive_value(any_client, load):
    records = []
    handler = logging.Handler()
    handler.emit = records.append
    rules = {"cast": {"query": "SELECT SUM(CAST(email AS DECIMAL)) FROM this", "equals": 1}}
    contract = {"columns": COLUMNS | {"email": {"type": "string", "sensitive": True}}, "rules": rules}
    frame = load(ORDERS, any_client)
    table = checked(frame, contract)
    (logger := logging.getLogger("SQLQueryContextLogger")).addHandler(handler)
    try:
        assert statuses(table) == {"cast": "error"}
        assert "hush" not in repr(table)
        with pytest.raises(rg.SourceError, match="Cannot stage") as raised:
            rg.split(frame.selectExpr("INT(email) AS id", "email", "price", "day"), contract)
        assert ("hush" in str(raised.value), records) == (False, [])
        with pytest.raises(Exception, match="hush"):  # the caller's own errors are logged as before
            frame.selectExpr("INT(email)").collect()
        assert records
    finally:
        logger.removeHandler(handler)


def wait_until(condition, timeout=30):
    """Returns after `timeout` seconds even if `condition` is still false."""
    deadline = time.monotonic() + timeout
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)


@pytest.mark.parametrize(("work", "how"), [(rg.check, "timeout"), (rg.check, "cancelled"), (rg.split, "cancelled")])
def test_jobs_are_stopped(work, how, any_client, spark):
    endless, cancellation = any_client.range(0, 10**15, 1, 2).where("HASH(id) = 7"), rg.Cancellation()
    context = spark.sparkContext
    tracker = context.statusTracker()

    def cancel_once_running():
        wait_until(tracker.getActiveJobsIds)
        cancellation.cancel()

    canceller = threading.Thread(target=cancel_once_running)
    canceller.start()
    try:
        with pytest.raises(rg.SourceError, match=how):
            # The timeout leaves a busy machine time to start the job that it must stop.
            work(endless, IDS, **({"timeout": 5} if how == "timeout" else {"cancellation": cancellation}))
        wait_until(lambda: not tracker.getActiveJobsIds(), timeout=5)
        assert list(tracker.getActiveJobsIds()) == []
    finally:
        canceller.join()
        context.cancelAllJobs()  # a leaked job would block every later test
    assert any_client.range(3).count() == 3


def test_a_clean_frame_takes_one_query_however_many_checks(spark):
    frame = spark.range(1, 9).selectExpr(*(f"id AS c{at}" for at in range(20)))
    table = checked(frame, {"columns": dict.fromkeys(frame.columns, IDS["columns"]["id"])})
    assert (table.status, table.read) == ("passed", {"format": "spark", "queries": 1})
    assert (table.name, table.source) == ("table", "pyspark.DataFrame")


def test_the_manuals_examples_run(spark, write):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/spark.md").read_text("utf-8"), re.S | re.M)
    assert blocks
    exec("\n".join(blocks), {"__name__": "__main__"})


def test_two_executors_find_the_planted_faults(tmp_path):
    script = Path(__file__).with_name("on_a_cluster.py")
    done = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3_000:]
