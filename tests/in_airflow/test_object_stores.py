"""Airflow's own connections lead to each cloud's emulator."""

import json

import buckets
import pytest
import servers
from airflow_runs import checks, execute

import rowgate as rg
from rowgate.airflow import RowgateCheckOperator, RowgatePublishOperator

CONTRACT = {"columns": {"id": {"type": "integer", "minimum": 0}}}
ROWS = "id\n1\n2\n-3\n"


@pytest.fixture
def s3(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with servers.moto() as address:
        connection = {"conn_type": "aws", "login": "shop", "password": servers.PASSWORD}
        connection["extra"] = {"endpoint_url": address, "region_name": "us-east-1"}
        monkeypatch.setenv("AIRFLOW_CONN_AMAZON", json.dumps(connection))
        yield buckets.S3(address)


@pytest.fixture
def azure(monkeypatch):
    with servers.azurite() as address:
        connection = {"conn_type": "wasb", "extra": {"connection_string": address}}
        monkeypatch.setenv("AIRFLOW_CONN_AZURE", json.dumps(connection))
        yield buckets.Azure(address)


def test_from_one_cloud_to_a_delta_table_in_another(dags, s3, azure):
    s3.write("in/2026-03-08/a.csv", ROWS)
    files, delta, back = s3.url("in/{{ ds }}/*.csv"), azure.url("t.delta"), s3.url("t")
    run = dags.run(f"""
        common = {{"contract": {CONTRACT}, "storage_conn_id": ["amazon", "azure"], "quarantine": True}}
        first = RowgatePublishOperator(task_id="first", path="{files}", to="{delta}", **common)
        back = RowgatePublishOperator(task_id="back", path="{delta}", to="{back}", to_format="delta", **common)
        first >> back >> RowgateCheckOperator(task_id="check", conn_id="amazon", path="{back}", contract={CONTRACT})
    """)
    assert run.states == dict.fromkeys(("first", "back", "check"), "success")
    assert [run.xcom[task]["tables"][0]["rows"] for task in ("first", "check")] == [3, 2]
    assert servers.PASSWORD not in json.dumps(run.xcom)


def test_an_object_goes_into_a_table(s3, sqlite, connect):
    arguments = {"contract": CONTRACT, "path": s3.write("t.csv", ROWS), "to_table": "t", "quarantine": True}
    execute(RowgatePublishOperator, conn_id=connect(sqlite), storage_conn_id="amazon", **arguments)
    assert sqlite.sql("SELECT id FROM t") == [(1,), (2,)]
    with pytest.raises(rg.ContractError, match="of type sqlite, not one of aws"):
        execute(RowgatePublishOperator, conn_id="shop", storage_conn_id="shop", **arguments)


def test_googles_connection(monkeypatch):
    with servers.gcs_emulator() as address:
        connection = {"conn_type": "google_cloud_platform", "extra": {"is_anonymous": True, "project": "shop"}}
        monkeypatch.setenv("AIRFLOW_CONN_GOOGLE", json.dumps(connection))
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", address)
        path = buckets.Gcs(address).write("t.csv", "id\n1\n")
        report = execute(RowgateCheckOperator, conn_id="google", path=path, contract=CONTRACT)
    assert checks(report)["id.minimum"]["status"] == "passed"
