"""Contracts as tasks: states, retries, XCom, templates and publishing."""

import json
import subprocess
import sys
from datetime import timedelta

import polars as pl
import pytest
from airflow_runs import DAY, checks, execute

import rowgate as rg
from rowgate.airflow import RowgateCheckOperator, RowgatePublishOperator

CONTRACT = {"columns": {"id": "integer", "day": "date", "size": {"type": "integer", "minimum": 0}}}


@pytest.fixture
def parcels(shop):
    shop.sql(*(f"DROP TABLE IF EXISTS {name}" for name in ("parcels", "sent", "sent_quarantine", "_sent_runs")))
    shop.sql("CREATE TABLE parcels (id integer, day date, size integer)")
    shop.sql("INSERT INTO parcels VALUES (1, '2026-03-08', 5), (2, '2026-03-08', 7), (3, '2026-03-09', -1)")
    return shop


def test_states_retries_and_xcom(dags, parcels):
    run = dags.run(f"""
        common = {{"conn_id": "shop", "table": "parcels", "retries": 1, "contract": {CONTRACT}}}
        lenient = {{"columns": {{"size": {{"type": "integer", "minimum": {{"value": 0, "on_fail": "warn"}}}}}}}}
        RowgateCheckOperator(task_id="good", where="day = '{{{{ ds }}}}'", **common)
        RowgateCheckOperator(task_id="warned", **common | {{"contract": lenient}})
        RowgateCheckOperator(task_id="bad", **common) >> task(lambda: 1, task_id="next")()
        RowgateCheckOperator(task_id="bad_at_once", retry_on_failure=False, **common)
        RowgateCheckOperator(task_id="absent", retry_on_failure=False, **common | {{"table": "nothing"}})
        broken = {{"rules": {{"odd": {{"query": "SELECT nothing FROM this", "equals": 0}}}}}}
        RowgateCheckOperator(task_id="unchecked", retry_on_failure=False, **common | {{"contract": broken}})
        RowgateCheckOperator(task_id="quiet", do_xcom_push=False, **common)
    """)
    assert {id for id, state in run.states.items() if state == "success"} == {"good", "warned"}
    assert run.states["next"] == "upstream_failed"
    assert [run.tries[id] for id in ("bad", "bad_at_once", "absent", "unchecked")] == [2, 1, 2, 2]
    statuses = {id: report["status"] for id, report in run.xcom.items()}
    assert statuses == {
        "good": "passed",
        "warned": "warned",
        "bad": "failed",
        "bad_at_once": "failed",
        "unchecked": "error",
    }
    assert checks(run.xcom["bad"])["size.minimum"]["samples"][0]["value"] == -1


def test_the_log_and_the_alert_name_the_cell_but_no_sensitive_value(dags, write, tmp_path, capfd, caplog):
    write("people.csv", "id,email,age\n1,top-secret,-3\n2,b@example.com,\x00\n")
    contract = "columns: {email: {type: string, pattern: '.*@.*', sensitive: true}, age: {type: integer, minimum: 0}}"
    (dags.folder / "people.yaml").write_text(contract)
    run = dags.run("""
        def alert(context):
            error = context["exception"]
            open("alert.txt", "w").write(f"{error.report.status} {error}")
        RowgateCheckOperator(task_id="check", path="people.csv", contract="people.yaml", on_failure_callback=alert)
    """)
    log, alert = "".join(capfd.readouterr()) + caplog.text, (tmp_path / "alert.txt").read_text()
    assert "FAILED  age.minimum: 1 row" in log
    assert alert.startswith("failed people failed:\n  email.pattern: 1 of 2 rows failed")
    assert "top-secret" not in log + alert + json.dumps(run.xcom)


def test_templates_in_files_and_contracts(dags, parcels):
    files = {
        "day.sql": "SELECT * FROM parcels WHERE day = '{{ ds }}'",
        "rules/others.sql": "SELECT COUNT(*) FROM this WHERE day <> '{{ ds }}'",
        "rules/day.yaml": "columns:\n  day: {type: date, minimum: '{{ ds }}'}\n  id: integer\n"
        "rules:\n  one_day:\n    equals: 0\n    query: others.sql",
    }
    (dags.folder / "rules").mkdir()
    for name, text in files.items():
        (dags.folder / name).write_text(text)
    run = dags.run("""
        class Parcel(BaseModel):
            size: NonNegativeInt

        in_dict = {"rules": {"one_day": {"query": "rules/others.sql", "equals": 0}}}
        for id, contract in {"file": "rules/{{ 'day' }}.yaml", "dict": in_dict, "model": Parcel}.items():
            RowgateCheckOperator(task_id=f"{id}_day", conn_id="shop", query="day.sql", contract=contract)
            RowgateCheckOperator(task_id=f"{id}_all", conn_id="shop", table="{{ 'parcels' }}", contract=contract)
    """)
    expected = {
        f"{id}_{rows}": status
        for id in ("file", "dict", "model")
        for rows, status in (("day", "passed"), ("all", "failed"))
    }
    assert {id: report["status"] for id, report in run.xcom.items()} == expected
    assert checks(run.xcom["file_day"])["day.minimum"]["expected"] == "no earlier than 2026-03-08"


def test_a_partition_is_published_or_left_as_it_was(dags, parcels):
    dag = dags.write(f"""
        RowgatePublishOperator(
            task_id="publish", conn_id="shop", contract={CONTRACT}, table="parcels", to_table="sent",
            where="day = '{{{{ ds }}}}'", partition={{"day": "{{{{ ds }}}}"}},
        )
    """)
    run = dags.run(dag)
    assert run.xcom["publish"]["tables"][0]["published"]["run_id"] == f"{dag.dag_id}/{run.id}/publish"
    assert dags.run(dag, DAY + timedelta(days=1)).states == {"publish": "failed"}
    assert parcels.sql("SELECT id FROM sent ORDER BY id") == [(1,), (2,)]


def test_each_task_appends_once_however_often_it_is_tried(dags, parcels, write):
    for id in (10, 20, 30):
        write(f"{id}.csv", f"id,day,size\n{id},2026-03-08,1\n{id + 1},2026-03-08,-1\n")
    run = dags.run(f"""
        def die_once(context, result):
            assert context["ti"].try_number > 1

        common = {{"conn_id": "shop", "contract": {CONTRACT}, "to_table": "sent", "mode": "append", "quarantine": True}}
        first = RowgatePublishOperator(task_id="first", path="10.csv", retries=1, post_execute=die_once, **common)
        first >> RowgatePublishOperator.partial(task_id="others", **common).expand(path=["20.csv", "30.csv"])
    """)
    assert (set(run.states.values()), run.tries["first"]) == ({"success"}, 2)
    assert run.xcom["first"]["tables"][0]["published"]["status"] == "repeated"
    assert parcels.sql("SELECT id FROM sent ORDER BY id") == [(10,), (20,), (30,)]
    assert len(parcels.sql("SELECT * FROM sent_quarantine")) == 3


def test_arguments_from_other_tasks(dags, parcels):
    run = dags.run("""
        nothing, lowest = task(lambda: None, task_id="nothing")(), task(lambda: -1, task_id="lowest")()
        common = {"conn_id": "shop", "table": "parcels"}
        RowgatePublishOperator(task_id="publish", contract={}, to_table="sent", partition=nothing, **common)
        contract = {"columns": {"size": {"type": "integer", "minimum": lowest}}}
        RowgateCheckOperator(task_id="check", contract=contract, **common)
    """)
    assert (run.states["publish"], run.states["check"]) == ("failed", "success")


@pytest.mark.parametrize(("table", "refs"), [("parcels", None), ("boxes", {"boxes": "parcels"})])
def test_a_files_foreign_keys_find_their_tables(parcels, write, table, refs):
    contract = {"columns": {"id": "integer"}, "foreign_keys": [{"columns": "id", "references": {"table": table}}]}
    with pytest.raises(rg.DataFailed, match=r"id.foreign_key: 1 of 2 rows"):
        execute(RowgateCheckOperator, conn_id="shop", path=write("a.csv", "id\n1\n9\n"), contract=contract, refs=refs)


def test_files_need_no_connection(write, tmp_path):
    write("in/2026-03-08.csv", "id,day,size\n1,2026-03-08,1\n")
    paths = {"path": tmp_path / "in/{{ ds }}.csv", "to": "out/{{ ds }}.parquet"}
    execute(RowgatePublishOperator, contract=CONTRACT, conn_id="from_default_args", **paths)
    assert pl.read_parquet("out/2026-03-08.parquet")["id"].to_list() == [1]


def test_a_data_package_needs_no_contract():
    report = execute(RowgateCheckOperator, path=rg.__path__[0] + "/../../examples/bird-counts/datapackage.json")
    assert report["status"] == "passed"


@pytest.mark.parametrize(
    ("kind", "arguments", "words"),
    [
        (RowgateCheckOperator, {"conn_id": "shop", "table": "a", "query": "SELECT 1"}, "not two of them"),
        (RowgateCheckOperator, {"query": "SELECT 1"}, "needs a connection"),
        (RowgateCheckOperator, {"conn_id": "shop", "table": "a", "where": "{{ '' }}"}, "`where` is empty"),
        (RowgateCheckOperator, {"conn_id": "shop"}, "Name the rows"),
        (RowgateCheckOperator, {"table": "a"}, "conn_id with a table"),
        (RowgateCheckOperator, {"conn_id": "files", "table": "a"}, "not a SQL database"),
        (RowgateCheckOperator, {"conn_id": "other", "table": "a"}, "oracle.*Install the provider"),
        (RowgateCheckOperator, {"path": "a.csv", "contract": "lost.yaml"}, "There is no file lost.yaml in "),
        (RowgatePublishOperator, {"path": "a.csv"}, "Name one destination"),
        (RowgatePublishOperator, {"path": "a.csv", "to_table": "a"}, "needs a connection"),
    ],
)
def test_mistakes_are_named(sqlite, connect, monkeypatch, kind, arguments, words):
    connect(sqlite)
    monkeypatch.setenv("AIRFLOW_CONN_FILES", "fs://")
    monkeypatch.setenv("AIRFLOW_CONN_OTHER", "oracle://")
    with pytest.raises(rg.ContractError, match=words):
        execute(kind, **{"contract": CONTRACT, **arguments})


def test_parsing_a_dag_loads_no_engine_and_no_driver():
    script = """if True:
        import sys
        from airflow.sdk import DAG, BaseOperator, task
        task.rowgate
        before = set(sys.modules)
        from rowgate.airflow import *
        with DAG("dag"):
            RowgatePublishOperator(task_id="a", conn_id="none", contract="none.yaml", to_table="none")
            BigQueryTableCheckOperator(task_id="b", table="none", checks={"a": {"check_statement": "COUNT(*) > 0"}})
            task.rowgate(lambda: 1, task_id="c")()
        loaded = [name for name in sys.modules if name.startswith("rowgate.") or name not in before]
        heavy = ("polars", "sqlglot", "psycopg", "rowgate.contract", "rowgate.databases", "airflow.providers.google")
        print([name for name in loaded if name.startswith((*heavy, "airflow.providers.common.sql"))])
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1] == "[]"
