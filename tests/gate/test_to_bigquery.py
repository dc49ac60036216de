"""Publishing through Google's client, against the emulator. ZetaSQL says whether each statement is BigQuery's SQL."""

import itertools
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest
from google.auth.credentials import AnonymousCredentials
from google.cloud.bigquery import Client

import rowgate as rg

CONTRACT = {"columns": {"id": {"type": "integer", "minimum": 0}, "part": "string"}, "primary_key": "id"}
_NUMBERS = itertools.count()


class Parsing(Client):
    def __init__(self, address, zeta):
        super().__init__("shop", AnonymousCredentials(), client_options={"api_endpoint": address})
        self._zeta, self.before_commit = zeta, None

    def query(self, sql, *arguments, **options):
        for statement in sql.split(";\n"):
            self._zeta.parse(statement)
        if sql.startswith("BEGIN") and (interfere := self.before_commit):
            self.before_commit = None
            interfere()
        return super().query(sql, *arguments, **options)

    def ids(self, table):
        return sorted(int(row[0]) for row in self.query(f"SELECT id FROM {table}").result())


@pytest.fixture
def client(bigquery_emulator, bigquery):
    return Parsing(bigquery_emulator, bigquery.url)


@pytest.mark.parametrize("source", ["query", "frame"])
def test_replace_append_partition_and_quarantine(client, source):
    name = f"mart.published{next(_NUMBERS)}"

    def publish(*ids, part="a", **options):
        data = pl.DataFrame({"id": ids, "part": part})
        if source == "query":
            data = rg.query(client, " UNION ALL ".join(f"SELECT {id} AS id, '{part}' AS part" for id in ids))
        return rg.publish(data, CONTRACT, to=rg.table(client, name), **options).tables[0].published.status

    publish(9)
    with pytest.raises(rg.DataFailed):
        publish(1, -2)
    assert client.ids(name) == [9]
    publish(1, -2, quarantine=True)
    assert [publish(1, 3, part="b", mode="append", quarantine=True, run_id="r") for _ in range(2)] == [
        "written",
        "repeated",
    ]
    assert (client.ids(name), client.ids(f"{name}_quarantine")) == ([1, 3], [-2, 1])
    publish(4, partition={"part": "a"})
    assert client.ids(name) == [3, 4]

    client.before_commit = lambda: publish(5, mode="append")
    with pytest.raises(rg.DestinationError, match="Another run published first"):
        publish(5, mode="append")
    assert client.ids(name) == [3, 4, 5]
    assert not [table for table in client.list_tables("mart") if "rowgate_stage" in table.table_id]


def test_retry_and_in_place_publish_compare_rows_in_the_database(client):
    name = f"mart.published{next(_NUMBERS)}"
    table, append = rg.table(client, name), {"mode": "append", "run_id": "r"}
    rg.publish(rg.query(client, "SELECT 1 AS id, 'a' AS part"), CONTRACT, to=table, **append)

    with pytest.raises(rg.DestinationError, match="with different input rows"):
        rg.publish(rg.query(client, "SELECT 1 AS id, 'b' AS part"), CONTRACT, to=table, **append)
    assert rg.publish(table, CONTRACT, to=table).tables[0].published.deleted_rows == 1

    client.before_commit = lambda: client.query(f"UPDATE {name} SET id = 7 WHERE TRUE").result()
    with pytest.raises(rg.DestinationError, match="Another program changed"):
        rg.publish(table, CONTRACT, to=table)
    assert client.ids(name) == [7]


def test_a_load_job_keeps_each_type(client):
    row = {"n": 2**62, "x": 0.1, "d": Decimal("1.25"), "b": True, "s": "é\n", "day": date(2026, 1, 2)}
    row["at"] = datetime(2026, 1, 2, 3, 4, 5, 6, UTC)
    rg.publish(pl.DataFrame([row]), {"columns": {"d": "decimal(5,2)"}}, to=rg.table(client, "mart.typed"))
    assert [dict(found) for found in client.query("SELECT * FROM mart.typed").result()] == [row]
