"""An ODCS contract's servers say where its objects are."""

from urllib.parse import unquote, urlsplit

import polars as pl
import pytest
from helpers import statuses
from odcs_documents import document, field, table

import rowgate as rg

ORDERS = pl.DataFrame({"id": [1, 2], "customer": [1, 7]})
CUSTOMERS = pl.DataFrame({"id": [1, 2]})


def shop(*servers, suffix=""):
    orders = table(field("id", "integer"), field("customer", "integer", relationships=[{"to": "customers.id"}]))
    customers = table(field("id", "integer", unique=True), name="customers", physicalName=f"people{suffix}")
    named = [{"server": f"s{number}", **server} for number, server in enumerate(servers)]
    return document(orders | {"physicalName": f"orders{suffix}"}, customers, servers=named)


def verdicts(report):
    return {each.name: statuses(each) for each in report.tables}


BOTH = {"orders": {"customer.foreign_key": "failed"}, "customers": {}}
LOCAL = {"type": "local", "path": "data/{model}.csv", "format": "csv"}


@pytest.fixture
def files(write):
    write("shop/data/orders.csv", ORDERS.write_csv())
    write("shop/data/people.csv", CUSTOMERS.write_csv())


def test_a_lone_server_needs_no_name(files, write, rowgate):
    contract = write("shop/shop.odcs.yaml", shop(LOCAL))
    assert verdicts(rg.check(contract)) == verdicts(rg.check(contract=contract)) == BOTH
    assert verdicts(rg.check(contract=rg.load(contract, table="orders"))) == {"orders": BOTH["orders"]}
    assert [rowgate("check", contract, "--table", name).code for name in ("orders", "customers", "people", "x")] == [
        1,
        0,
        0,
        2,
    ]


def test_a_contract_can_stand_for_the_table_that_a_key_refers_to(files, write):
    contract = {
        "columns": {"customer": "integer"},
        "foreign_keys": [{"columns": ["customer"], "references": {"table": "customers", "columns": ["id"]}}],
    }
    report = rg.check(ORDERS, contract, refs={"customers": write("shop/c.yaml", shop(LOCAL))})
    assert statuses(report.tables[0]) == BOTH["orders"]


def test_a_path_may_start_at_the_working_directory(files, write):
    assert verdicts(rg.check(write("contracts/c.yaml", shop(LOCAL | {"path": "./shop/data/{object}.csv"})))) == BOTH


def test_one_of_several_is_named(files, write, rowgate):
    contract = write("shop/c.yaml", shop({"type": "snowflake", "account": "${UNSET}"}, LOCAL, {"type": "kafka"}))
    assert rowgate("check", contract, "--server", "s1").code == 1
    for options, words in [
        ((), '--server: "s0", "s1", "s2"'),
        (("--server", "s9"), "no server"),
        (("--server", "s2"), "kafka"),
    ]:
        outcome = rowgate("check", "-c", contract, *options)
        assert (outcome.code, words in outcome.err) == (2, True)
    assert rowgate("check", "shop/data/people.csv", "-c", contract, "--table", "customers").code == 0
    assert "Name the table" in rowgate("check", "shop/data/people.csv", "-c", contract).err
    assert "Only an ODCS contract" in rowgate("check", "-c", write("c.yaml", "columns: {a: any}"), "--server", "s").err


def test_one_file_is_not_taken_for_every_object(files, write):
    contract = write("shop/c.yaml", shop(LOCAL | {"path": "data/people.csv"}))
    with pytest.raises(rg.ContractError, match="one table's"):
        rg.check(contract)
    assert rg.check(contract, table="customers").ok


def test_the_format_and_the_encoding_are_the_servers(write):
    write("people.txt", '{"id": "é"}\n{"id": "é"}\n'.encode("cp1252"))
    server = {
        "server": "s",
        "type": "local",
        "path": "people.txt",
        "format": "json",
        "delimiter": "new_line",
        "encoding": "cp1252",
    }
    (found,) = rg.check(contract=document(table(field("id", "string", unique=True)), servers=[server])).tables
    assert found.check("id.unique").samples[0].value == "é"


def test_publishing_takes_one_object(files, write, rowgate):
    contract = write("shop/c.yaml", shop(LOCAL))
    assert rowgate("publish", "-c", contract, "--to", "out.parquet").code == 2
    assert rowgate("publish", "-c", contract, "--table", "orders", "--to", "out.parquet", "--quarantine").code == 0
    assert pl.read_parquet("out.parquet").rows() == [(1, 1)]


def server_of(database, monkeypatch):
    url = urlsplit(database.url)
    if url.scheme in ("duckdb", "sqlite"):
        return (
            {"type": "duckdb", "database": url.path[1:]}
            if url.scheme == "duckdb"
            else {"type": "custom", "location": database.url}
        )
    monkeypatch.setenv("ROWGATE_DB_USER", url.username)
    monkeypatch.setenv("ROWGATE_DB_PASSWORD", unquote(url.password))
    monkeypatch.setenv("DB_PORT", str(url.port))
    server = {"type": url.scheme, "host": url.hostname, "port": "${DB_PORT}", "database": url.path[1:]}
    return server | ({"type": "postgres", "schema": "public"} if url.scheme == "postgresql" else {})


def test_a_database(by_url, monkeypatch):
    suffix = by_url.new_name()
    orders, _ = by_url.load(ORDERS, f"orders{suffix}"), by_url.load(CUSTOMERS, f"people{suffix}")
    by_url.load(ORDERS.head(1), f"stage{suffix}")
    contract = shop(server_of(by_url, monkeypatch), suffix=suffix)
    assert verdicts(rg.check(contract=contract)) == verdicts(rg.check(by_url.url, contract)) == BOTH
    assert verdicts(rg.check(orders, contract)) == {"orders": BOTH["orders"]}
    assert rg.check(contract=contract, table="orders", query=f"SELECT * FROM stage{suffix}").ok
    assert rg.check(by_url.url, rg.load(contract, table="orders"), table=f"stage{suffix}").ok


def test_the_schema_is_the_servers(postgresql, monkeypatch):
    schema = postgresql.new_name()
    postgresql.sql(
        f"CREATE SCHEMA {schema}",
        f"CREATE TABLE {schema}.orders AS SELECT 1 AS id, 7 AS customer",
        f"CREATE TABLE {schema}.people AS SELECT 1 AS id",
    )
    contract = shop(server_of(postgresql, monkeypatch) | {"schema": schema})
    assert verdicts(rg.check(contract=contract)) == verdicts(rg.check(postgresql.url, contract, server="s0")) == BOTH
    assert verdicts(rg.check(postgresql.url, contract, table=f"{schema}.orders")) == {"orders": BOTH["orders"]}


def test_a_password_is_in_no_report(postgresql, monkeypatch, write, rowgate):
    contract = write("c.yaml", shop(server_of(postgresql, monkeypatch) | {"database": "absent"}))
    monkeypatch.setenv("ROWGATE_DB_PASSWORD", "hunter/2@")
    for outcome in (rowgate("check", contract), rowgate("convert", contract, "--to", "odcs")):
        assert "absent" in outcome.out + outcome.err
        assert "hunter" not in outcome.out + outcome.err
