"""Google's client against a local emulator of BigQuery's API. The emulator's SQL is DuckDB's, so checks stay simple."""

import polars as pl
import pytest
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery
from helpers import checked, statuses

import rowgate as rg

CONTRACT = {"columns": {"id": {"type": "integer", "minimum": 1}, "name": "string"}, "primary_key": ["id"]}


class Client(bigquery.Client):
    """Remembers the jobs that it starts."""

    def __init__(self, address, **options):
        super().__init__("shop", AnonymousCredentials(), client_options={"api_endpoint": address}, **options)
        self.jobs = []

    def query(self, *arguments, **options):
        self.jobs.append(super().query(*arguments, **options))
        return self.jobs[-1]


@pytest.fixture(scope="module")
def address(bigquery_emulator):
    rows = "SELECT 0 AS id, 'a' AS name UNION ALL SELECT 1, 'b' UNION ALL SELECT 1, 'c' UNION ALL SELECT 2, 'd'"
    Client(bigquery_emulator).query(f"CREATE OR REPLACE TABLE mart.orders AS {rows}").result()
    return bigquery_emulator


@pytest.fixture
def client(address):
    return Client(address)


@pytest.mark.parametrize("name", ["mart.orders", "shop.mart.orders", "`shop.mart.orders`"])
def test_a_table(client, name):
    table = checked(rg.table(client, name), CONTRACT, timeout=60)
    assert (table.rows, table.bad_rows, statuses(table)) == (4, 3, {"id.minimum": "failed", "primary_key": "failed"})
    assert table.check("id.minimum").samples[0].value == 0


def test_a_query(client):
    table = checked(rg.query(client, "SELECT * FROM mart.orders WHERE id <> 1"), CONTRACT)
    assert (table.rows, statuses(table)) == (2, {"id.minimum": "failed"})


def test_the_options_reach_every_job(address):
    defaults = bigquery.QueryJobConfig(labels={"env": "test"}, default_dataset="shop.mart", use_legacy_sql=True)
    client = Client(address, default_query_job_config=defaults)
    options = {"location": "US", "labels": {"team": "sales"}, "maximum_bytes_billed": 10**9}
    table = checked(rg.table(client, "orders", **options), CONTRACT)
    for job in client.jobs:
        assert (job.location, job.use_legacy_sql, job.maximum_bytes_billed) == ("US", False, 10**9)
        assert job.labels == {"env": "test", "team": "sales", "tool": "rowgate"}
    assert table.read["bytes_processed"] == table.read["bytes_billed"] == 0  # the emulator counts none
    assert defaults.labels == {"env": "test"}


@pytest.mark.parametrize("name", ["mart.absent", "nowhere.orders"])
def test_a_missing_table(client, name):
    with pytest.raises(rg.SourceError, match=f'There is no table "{name}" in BigQuery'):
        rg.check(rg.table(client, name), CONTRACT)


def test_a_broken_rule_leaves_the_others_their_verdicts(client):
    contract = {**CONTRACT, "rules": {"broken": {"query": "SELECT absent FROM this", "equals": 1}}}
    assert statuses(checked(rg.table(client, "mart.orders"), contract, where="id = 2")) == {"broken": "error"}


def test_the_cap_is_on_the_whole_run(bigquery):
    """The emulator neither counts nor caps bytes. The client on ZetaSQL bills the same for each query."""
    table = bigquery.load(pl.DataFrame({"id": [0, 0], "name": "a"}))
    read = checked(table, CONTRACT).read
    assert read["bytes_billed"] > read["bytes_processed"] > read["queries"]
    assert checked(rg.table(table.database, table.name, maximum_bytes_billed=read["bytes_billed"]), CONTRACT).rows == 2
    with pytest.raises(rg.SourceError, match="limit for bytes billed"):
        rg.check(rg.table(table.database, table.name, maximum_bytes_billed=read["bytes_billed"] - 1), CONTRACT)
