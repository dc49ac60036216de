"""What the drop-ins add."""

import sys
import threading

import duckdb
import pytest
from airflow.providers.common.sql.hooks.sql import DbApiHook
from airflow_runs import checks, execute
from google.cloud.bigquery import QueryJob

import rowgate as rg
from rowgate.airflow import (
    BigQueryCheckOperator,
    SQLCheckOperator,
    SQLColumnCheckOperator,
    SQLTableCheckOperator,
    SQLThresholdCheckOperator,
    SQLValueCheckOperator,
)


@pytest.fixture
def items(shop):
    shop.sql("DROP TABLE IF EXISTS items", "CREATE TABLE items (id integer, size integer)")
    shop.sql("INSERT INTO items VALUES (1, 5), (2, NULL), (3, -1), (4, 9)")
    return {"conn_id": "shop", "table": "items"}


@pytest.fixture
def statements(monkeypatch):
    """Those that reach the hook."""
    sent, run = [], DbApiHook._run_command
    monkeypatch.setattr(DbApiHook, "_run_command", lambda *given: sent.append(given[2]) or run(*given))
    return sent


def test_column_checks_share_one_scan_and_say_what_they_saw(items, statements):
    mapping = {
        "id": {"unique_check": {"equal_to": 0}, "max": {"less_than": 4, "partition_clause": "size < 9"}},
        "size": {"null_check": {"equal_to": 0, "on_fail": "warn"}, "min": {"geq_to": 0, "on_fail": "warn", "leq": 1}},
    }
    report = execute(SQLColumnCheckOperator, column_mapping=mapping, **items)
    assert (report["status"], report["tables"][0]["rows"]) == ("warned", 4)
    assert {id: (check["status"], *check["observed"].values()) for id, check in checks(report).items()} == {
        "id.unique_check": ("passed", 0),
        "id.max": ("passed", 3),
        "size.null_check": ("warned", 1),
        "size.min": ("warned", -1),
    }
    assert report["tables"][0]["notes"] == ['size.min: the key "leq" has no effect.']
    assert [sql.count("FROM") for sql in statements] == [1]


def test_table_checks_share_one_scan_and_say_what_they_saw(items, statements):
    named = {
        "enough": {"check_statement": "COUNT(*) > 4 AND sum(size) > 0"},
        "early": {"check_statement": "MAX(size) < 9 -- in litres", "partition_clause": "id < 4"},
        "positive": {"check_statement": "size > 0"},
        "small": {"check_statement": "size < 9", "partition_clause": "id > 2", "on_fail": "warn"},
    }
    with pytest.raises(rg.DataFailed) as failure:
        execute(SQLTableCheckOperator, checks=named, **items)
    assert str(failure.value).splitlines() == [
        "items failed:",
        "  enough: COUNT(*) > 4 AND sum(size) > 0: got COUNT(*) = 4, sum(size) = 13",
        "  positive: size > 0: not true of 2 of 4 rows",
    ]
    (table,) = failure.value.report.tables
    assert (table.check("early").observed, table.check("small").status) == ({"MAX(size)": 5}, "warned")
    assert [sql.count("FROM") for sql in statements] == [1]


def test_more_checks_than_a_select_can_hold(items):
    named = {n: {"check_statement": f"id <> {n}", "on_fail": "warn"} for n in range(2_500)}
    report = execute(SQLTableCheckOperator, checks=named, **items)
    assert list(checks(report)) == ["1", "2", "3", "4"]
    assert report["omitted"] == {"checks": 2_496}


def test_parameters_and_dict_cursors(postgresql, connect):
    options = {"conn_id": connect(postgresql, cursor="dictcursor"), "sql": "SELECT %(n)s AS n, 3 AS m"}
    report = execute(SQLValueCheckOperator, parameters={"n": 3}, pass_value=3, **options)
    assert checks(report)["check"]["observed"] == {"n": 3, "m": 3}
    with pytest.raises(rg.DataFailed, match="every value is true: got n = 0, m = 3"):
        execute(SQLCheckOperator, parameters={"n": 0}, **options)


def test_any_hook_serves():
    class DuckHook(DbApiHook):
        conn_name_attr = "duck_conn_id"

        def get_conn(self):
            return duckdb.connect()

    class Check(SQLTableCheckOperator):
        def get_db_hook(self):
            return DuckHook("duck")

    named = {
        "duck's own": {"check_statement": "product(range + 1) = 6"},
        "each": {"check_statement": "[range][1] < 2", "on_fail": "warn"},
    }
    report = execute(Check, table="range(3)", checks=named)
    assert [(check["status"], check["failed_rows"]) for check in checks(report).values()] == [
        ("passed", 0),
        ("warned", 1),
    ]


def test_a_subclass_is_given_the_threshold_figures(items):
    pushed = []

    class Check(SQLThresholdCheckOperator):
        def push(self, meta_data):
            pushed.append(meta_data)

    execute(Check, conn_id="shop", sql="SELECT 4", min_threshold=1, max_threshold="SELECT MAX(size) FROM items")
    assert pushed == [
        {"result": 4, "min_threshold": 1, "max_threshold": 9, "task_id": "check", "within_threshold": True}
    ]


def test_mapped_tasks_and_checks_from_another_task(dags, items):
    run = dags.run("""
        mapping = task(lambda: {"size": {"min": {"geq_to": 0}}}, task_id="mapping")()
        check = SQLColumnCheckOperator.partial(task_id="check", conn_id="shop", table="items", column_mapping=mapping)
        check.expand(partition_clause=["id < 3", "id >= 3"])
    """)
    assert run.states == {"mapping": "success", "check[0]": "success", "check[1]": "failed"}


def test_bigquery_jobs_carry_their_settings(google, monkeypatch):
    sent, begin = [], QueryJob._begin
    monkeypatch.setattr(
        QueryJob, "_begin", lambda job, **options: sent.append(job.to_api_repr()) or begin(job, **options)
    )
    parameter = {"name": "n", "parameterType": {"type": "INT64"}, "parameterValue": {"value": "0"}}
    options = {"labels": {"day": "{{ ds }}"}, "encryption_configuration": {"kmsKeyName": "key"}, "location": "EU"}
    with pytest.raises(rg.DataFailed, match="got 0"):
        execute(BigQueryCheckOperator, sql="SELECT @n", query_params=[parameter], use_legacy_sql=False, **options)
    (job,) = sent
    assert (job["jobReference"]["location"], job["configuration"]["labels"]) == ("EU", {"day": "2026-03-08"})
    assert job["configuration"]["query"]["destinationEncryptionConfiguration"] == {"kmsKeyName": "key"}


def test_killing_a_task_cancels_its_job(google, monkeypatch):
    operator, cancelled = (
        BigQueryCheckOperator(task_id="check", sql="SELECT 1", use_legacy_sql=False),
        threading.Event(),
    )

    def slow(job):  # the emulator ends a job at once
        operator.on_kill()
        raise InterruptedError("cancelled" if cancelled.wait(5) else "still running")

    monkeypatch.setattr(QueryJob, "result", slow)
    monkeypatch.setattr(QueryJob, "cancel", lambda job: cancelled.set())
    with pytest.raises(InterruptedError, match="cancelled"):
        operator.execute({})


def test_a_deferred_check_gives_the_same_verdict(dags, google, monkeypatch):
    from airflow.providers.google.cloud.triggers.bigquery import BigQueryInsertJobTrigger

    google("CREATE OR REPLACE TABLE mart.days AS SELECT '2026-03-08' AS ds, 4 AS n UNION ALL SELECT '2026-03-01', 2")
    # The emulator ends a job at once, so the operator is told that it is still running.
    waited, done, run = [], QueryJob.done, BigQueryInsertJobTrigger.run
    monkeypatch.setattr(
        QueryJob, "done", lambda job, **options: sys._getframe(1).f_code.co_name != "fetch" and done(job, **options)
    )
    monkeypatch.setattr(BigQueryInsertJobTrigger, "run", lambda trigger: waited.append(trigger.job_id) or run(trigger))
    outcome = dags.run("""
        options = {"deferrable": True, "use_legacy_sql": False, "poll_interval": 0.1}
        BigQueryValueCheckOperator(task_id="value", sql="SELECT -10", pass_value=-11, tolerance=0.2, **options)
        BigQueryIntervalCheckOperator(task_id="ratio", table="mart.days", metrics_thresholds={"SUM(n)": 2}, **options)
    """)
    assert outcome.states == {"value": "success", "ratio": "failed"}
    assert checks(outcome.xcom["ratio"])["SUM(n)"]["observed"] == {"2026-03-08": 4, "2026-03-01": 2, "ratio": 2}
    assert len(set(waited)) == 3
