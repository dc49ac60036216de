"""The example DAGs, on real Airflow and real services."""

import json
import os
import re
import socket
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
import servers
from airflow_runs import DAY, EXAMPLES, checks
from azure.storage.blob import ContainerClient


@pytest.fixture
def bookshop(postgresql, connect):
    connect(postgresql, "bookshop")
    postgresql.sql(
        "DROP SCHEMA IF EXISTS mart, analytics, finance CASCADE", (EXAMPLES / "sql/bookshop_tables.sql").read_text()
    )
    return postgresql


@pytest.mark.parametrize(
    ("dag_id", "day_check", "sales_check"),
    [("bookshop_drop_ins", "day_is_whole", "sales_are_sound"), ("bookshop_contract", "check", "check")],
)
def test_bookshop(dags, bookshop, dag_id, day_check, sales_check):
    dag = dags.example("bookshop.py", dag_id)
    assert set(dags.run(dag).states.values()) == {"success"}
    assert bookshop.sql("SELECT sale_date, gross FROM finance.daily_sales") == [(DAY.date(), 220.5)]

    unpublished = dags.run(dag, DAY + timedelta(days=1))
    assert unpublished.states == {sales_check: "success", day_check: "failed", "extract": "upstream_failed"}
    failed = [check for check in checks(unpublished.xcom[day_check]).values() if check["status"] == "failed"]
    assert {check["expected"]: check["observed"] for check in failed if check["kind"] == "rule"} == {
        "COUNT(*) = 6": {"COUNT(*)": 0},
        "MIN(gross) > 0": {"MIN(gross)": None},
    }

    bookshop.sql("DELETE FROM finance.daily_sales", "INSERT INTO analytics.fct_sales VALUES (100, -1)")
    assert dags.run(dag).states == {day_check: "success", sales_check: "failed", "extract": "upstream_failed"}
    assert bookshop.sql("SELECT * FROM finance.daily_sales") == []


def load_trips(google, *minutes):
    rows = " UNION ALL ".join(f"SELECT {id} AS trip_id, {taken} AS minutes" for id, taken in enumerate(minutes))
    google(f"CREATE OR REPLACE TABLE mart.trips AS {rows}")


def long_trips(google):
    return sorted(minutes for (minutes,) in google("SELECT minutes FROM mart.long_trips"))


def test_trips_with_drop_ins(dags, google):
    dag = dags.example("trips.py", "trips_drop_ins")
    load_trips(google, 5, 135, 1200)
    assert dags.run(dag).states == dict.fromkeys(("overwrite", "none_shorter", "some_over_1000"), "success")
    assert long_trips(google) == [135, 1200]

    load_trips(google, 5, 140)
    assert dags.run(dag).states == {"overwrite": "success", "none_shorter": "success", "some_over_1000": "failed"}
    assert long_trips(google) == [140]

    (dags.folder / "sql/long_trips.sql").write_text("SELECT trip_id, minutes FROM mart.trips")
    dag = dags.load(dags.folder / "trips.py")["trips_drop_ins"]
    run = dags.run(dag)
    assert run.states["none_shorter"] == "failed"
    assert checks(run.xcom["none_shorter"])["none_shorter"]["message"] == "every value = 0: got 1"


def test_trips_through_the_gate(dags, google):
    dag = dags.example("trips.py", "trips_gate")
    google("DROP TABLE IF EXISTS mart.long_trips")
    load_trips(google, 5, 135, 1200)
    assert dags.run(dag).states == {"publish": "success"}
    assert long_trips(google) == [135, 1200]

    load_trips(google, 5, 140)
    run = dags.run(dag)
    assert run.states == {"publish": "failed"}
    assert checks(run.xcom["publish"])["some_over_1000"]["observed"] == {"MAX(minutes)": 140}
    assert long_trips(google) == [135, 1200]


@pytest.fixture
def container(monkeypatch):
    with servers.azurite() as address:
        connection = {"conn_type": "wasb", "extra": {"connection_string": address}}
        monkeypatch.setenv("AIRFLOW_CONN_WASB_DEFAULT", json.dumps(connection))
        container = ContainerClient.from_connection_string(address, "scoring")
        container.create_container()
        yield container


@pytest.fixture(params=["in process", "on a worker"])
def path(request, dags):
    """The options of `dag.test`. A worker is another process, which talks to the API server."""
    if request.param == "in process":
        yield {"use_executor": False}
        return
    port = urlsplit(os.environ["AIRFLOW__CORE__EXECUTION_API_SERVER_URL"]).port
    command = ["airflow", "api-server", "--apps", "execution", "-H", "127.0.0.1", "-p", str(port), "-w", "1"]
    with servers.serving(command, dags.folder.parent, lambda: socket.create_connection(("127.0.0.1", port)).close()):
        yield {"use_executor": True}


def test_scoring_requests(dags, container, path):
    run = dags.run(dags.example("scoring.py", "scoring_requests"), **path)
    assert run.states == dict.fromkeys(("load", "raise_negatives_to_zero", "upload"), "success")
    assert run.xcom["load"][1] == {"input_data": {"columns": [0, 1, 2, 3], "index": [0], "data": [[90000, 2, 2, -34]]}}
    assert run.xcom["upload"] == sorted(container.list_blob_names()) == [f"{run.id}/request-{n}.json" for n in (0, 1)]
    uploaded = [json.load(container.download_blob(name))["input_data"]["data"] for name in run.xcom["upload"]]
    assert uploaded == [[[20000, 2, 0, 24], [120000, 0, 2, 26]], [[90000, 2, 2, 0]]]


def test_a_failed_check_leaves_its_report_on_either_path(dags, bookshop, path):
    run = dags.run(dags.example("bookshop.py", "bookshop_contract"), DAY + timedelta(days=2), **path)
    assert run.states == {"check": "failed", "extract": "upstream_failed"}
    assert checks(run.xcom["check"])["six_genres"]["observed"] == {"COUNT(*)": 0}


def documented(page):
    return re.findall(r"^```python\n(.*?)^```", (EXAMPLES.parents[1] / "docs" / page).read_text("utf-8"), re.S | re.M)


def test_the_docs_run(dags, postgresql, connect):
    connect(postgresql)
    postgresql.sql(
        *(f"DROP SCHEMA IF EXISTS {name} CASCADE; CREATE SCHEMA {name}" for name in ("raw", "mart", "analytics")),
        f"CREATE TABLE raw.orders (id, day) AS SELECT 1, DATE '{DAY:%F}'",
        f"CREATE TABLE mart.daily_sales (day, gross) AS SELECT DATE '{DAY:%F}', -n * 50 FROM generate_series(1, 6) n",
        "CREATE TABLE analytics.sales (gross) AS SELECT 1",
    )
    operators, models = documented("airflow.md")
    files = {
        "contracts/orders.yaml": "columns: {id: integer, day: date}",
        "sql/orders_of_the_day.sql": "SELECT * FROM raw.orders WHERE day = '{{ ds }}'",
        "docs.py": operators + models,
    }
    for name, text in files.items():
        (dags.folder / name).parent.mkdir(exist_ok=True)
        (dags.folder / name).write_text(text)
    found = dags.load(dags.folder / "docs.py")
    assert dags.run(found["orders"]).states == {"check": "success", "publish": "success"}
    assert dags.run(found["restock"]).xcom["order[0]"] == "3 of A-1"
    run = dags.run(*documented("airflow-drop-ins.md"))
    assert {id: report["status"] for id, report in run.xcom.items()} == {
        "day_is_whole": "warned",
        "sales_are_sound": "passed",
    }
