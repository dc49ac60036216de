import io
import sys
from pathlib import Path

import pytest

import rowgate as rg
from rowgate.cli.init import _source

CSV = "id,cost\n1,2.5\n2,3\n"


def test_it_prints_the_draft(write, rowgate):
    outcome = rowgate("init", write("orders.csv", CSV))
    assert (outcome.code, outcome.out, outcome.err) == (0, rg.infer("orders.csv").to_yaml(), "")


def test_a_bare_check_follows(write, rowgate):
    Path("contracts").mkdir()
    assert rowgate("init", write("data/orders.csv", CSV), "-o", "contracts/orders.rowgate.yaml").code == 0
    assert rg.load("contracts/orders.rowgate.yaml").source == "../data/orders.csv"
    assert "# Seen: 2.5 to 3." in Path("contracts/orders.rowgate.yaml").read_text()
    assert rowgate("check").code == 0


def test_a_database_is_found_again(write, rowgate, duckdb):
    duckdb.sql(
        "CREATE SCHEMA mart", "CREATE TABLE mart.orders (id integer PRIMARY KEY)", "INSERT INTO mart.orders VALUES (1)"
    )
    assert rowgate("init", duckdb.url, "--table", "mart.orders", "-o", "orders.yaml").code == 0
    assert rg.load("orders.yaml").primary_key
    assert rowgate("check", "orders.yaml").code == 0
    assert rowgate("init", duckdb.url, "--query", "SELECT 1 AS n", "-o", "query.yaml").code == 0
    assert rg.load("query.yaml").source is None


@pytest.mark.parametrize(
    ("data", "source"),
    [
        ("postgresql://ann:secret@db.example.com/shop?sslpassword=secret", "postgresql://ann@db.example.com/shop"),
        ("https://ann:secret@example.com/a.csv?signature=secret", "https://example.com/a.csv"),
        ("-", None),
    ],
)
def test_the_source_holds_no_credentials(data, source):
    assert _source(data, Path()) == source


def test_an_existing_file_is_refused_before_the_data_is_read(write, rowgate):
    outcome = rowgate("init", "absent.csv", "-o", write("mine.yaml", "mine"))
    assert (outcome.code, "never writes over" in outcome.err, Path("mine.yaml").read_text()) == (2, True, "mine")


def test_standard_input(rowgate, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((CSV + "3,4\nTotal,9.5\n").encode())))
    assert "Drafted from 3 rows" in rowgate("init", "-").out


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("a,b\né,1\n", "cp1252"),
        ("é,b\nx,1\n", "cp1252"),
        ("a,b\n" + "x,1\n" * 500 + "é,1\n", "cp1252"),
        (CSV, "utf-16"),
    ],
    ids=["cell", "header", "late", "utf-16"],
)
def test_an_encoding_is_never_guessed(write, rowgate, content, encoding):
    refused = rowgate("init", write("t.csv", content.encode(encoding)))
    assert (refused.code, "--read encoding=" in refused.err) == (2, True)
    assert f"encoding: {encoding}" in rowgate("init", "t.csv", "--read", f"encoding={encoding}").out


@pytest.mark.parametrize(
    ("name", "content", "options", "said"),
    [
        ("t.csv", "", [], "is empty"),
        ("t.json", "[]", [], "no columns"),
        ("t.json", "{", [], "not valid JSON"),
        ("t.xlsx", "x", [], "not a workbook"),
        ("t.parquet", "x", [], "Cannot read"),
        ("t.txt", '{"a": 1}\n', [], "format=jsonl"),
        ("t.sqlite", "", [], "--table"),
        ("t.csv", CSV, ["--read", "delimter=;"], 'Did you mean "delimiter"'),
        ("t.csv", CSV, ["--read", "header_row=9"], "no column names"),
        ("t.csv", CSV, ["--table", "x"], "in a database"),
        ("t.csv", CSV, ["-o", "no/where.yaml"], "no folder"),
    ],
)
def test_bad_input_is_explained(write, rowgate, name, content, options, said):
    outcome = rowgate("init", write(name, content), *options)
    assert (outcome.code, said in outcome.err) == (2, True), outcome.err
