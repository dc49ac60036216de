"""What happens around a task: signals, timeouts and OpenLineage's listener."""

import json
import os
import signal
import subprocess
import threading
import time

import pytest

SLOW = {
    "PostgreSQL": ("SELECT 1 AS n FROM pg_sleep(100)", "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"),
    "MariaDB": (
        "SELECT SLEEP(100) + 1 AS n",
        "SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep'",
    ),
    "SQLite": (
        "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n FROM c) SELECT MAX(n) AS n FROM c",
        "SELECT 1 WHERE 0",
    ),
}
OPERATORS = {
    "drop-in": "SQLCheckOperator(task_id='slow', conn_id='shop', sql={sql!r}, {options})",
    "gate": "RowgatePublishOperator(task_id='slow', conn_id='shop', query={sql!r}, to_table='never',"
    " contract={{'columns': {{'n': {{'type': 'integer', 'minimum': 0}}}}}}, {options})",
}


def wait_until(condition, timeout=40):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("operator", OPERATORS)
def test_a_timeout_cancels_the_query(dags, shop, operator):
    slow, running = SLOW[type(shop).__name__]
    run = dags.run(OPERATORS[operator].format(sql=slow, options="execution_timeout=timedelta(seconds=2)"))
    assert run.states == {"slow": "failed"}
    assert shop.sql(running) == []
    assert "rowgate" not in [thread.name for thread in threading.enumerate()]
    with pytest.raises(Exception, match="never"):
        shop.sql("SELECT * FROM never")


@pytest.mark.parametrize("operator", OPERATORS)
def test_killing_a_task_cancels_its_query(dags, postgresql, connect, operator):
    connect(postgresql)
    slow, running = SLOW["PostgreSQL"]
    dag = dags.write(OPERATORS[operator].format(sql=slow, options=""))
    with subprocess.Popen(["airflow", "dags", "test", dag.dag_id], stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: postgresql.sql(running), timeout=180)  # Airflow starts slowly beside other CI steps
        process.send_signal(signal.SIGTERM)  # as Airflow does when a task is cleared
        wait_until(lambda: not postgresql.sql(running))
        assert process.wait(60) != 0


def test_results_reach_openlineage(dags, postgresql, connect, tmp_path):
    connect(postgresql)
    postgresql.sql("DROP TABLE IF EXISTS seen, seen_good", "CREATE TABLE seen AS SELECT generate_series(-1, 2) AS n")
    dag = dags.write("""
        contract = {"columns": {"n": {"type": "integer", "minimum": 0}}}
        RowgateCheckOperator(task_id="check", conn_id="shop", table="seen", contract=contract)
        mapping = {"n": {"max": {"leq_to": 2}}}
        SQLColumnCheckOperator(task_id="drop_in", conn_id="shop", table="seen", column_mapping=mapping)
        RowgatePublishOperator(
            task_id="gate", conn_id="shop", query="SELECT n FROM seen",
            to_table="seen_good", contract=contract, quarantine=True
        )
    """)
    transport = json.dumps({"type": "file", "log_file_path": str(tmp_path / "events"), "append": True})
    settings = {"AIRFLOW__OPENLINEAGE__DISABLED": "false", "AIRFLOW__OPENLINEAGE__TRANSPORT": transport}
    done = subprocess.run(
        ["airflow", "dags", "test", dag.dag_id], env=os.environ | settings, capture_output=True, text=True
    )
    assert (tmp_path / "events").exists(), done.stdout
    events = [json.loads(line) for line in (tmp_path / "events").read_text().splitlines()]
    last = {event["job"]["name"].partition(".")[2]: event for event in events}

    def assertions(task_id):
        (dataset,) = last[task_id]["inputs"]
        assert (dataset["namespace"][:20], dataset["name"]) == ("postgres://127.0.0.1", "postgres.public.seen")
        return {one["name"]: one for one in dataset["inputFacets"]["dataQualityAssertions"]["assertions"]}

    assert [last[id]["eventType"] for id in ("check", "drop_in", "gate")] == ["FAIL", "COMPLETE", "COMPLETE"]
    failed = assertions("check")["n.minimum"]
    assert (failed["assertion"], failed["column"], failed["success"], failed["severity"]) == (
        "minimum",
        "n",
        False,
        "error",
    )
    assert (assertions("drop_in")["n.max"]["success"], assertions("drop_in")["n.max"]["actual"]) == (True, "2")
    assert assertions("gate")["n.minimum"]["severity"] == "warn"
    assert [dataset["name"] for dataset in last["gate"]["outputs"]] == ["postgres.public.seen_good"]
