from datetime import date, datetime, timedelta

import polars as pl
import pytest
from google.cloud.bigquery import SchemaField, Table

import rowgate as rg
from rowgate.databases.session import Session

FRAME = pl.DataFrame(
    {
        "id": range(60),
        "day": [date(2024, 1, 1) + timedelta(n) for n in range(60)],
        "status": ["new", "paid"] * 30,
        "phase": ["alpha"] * 30 + ["beta"] * 30,
        "contact": ["ann@example.com", "bob@example.com"] * 30,
        "ratio": [0.5, None] * 30,
        "gift": [True, False] * 30,
        "at": [datetime(2024, 1, 1, 9)] * 60,
    }
)


def test_a_table_gets_the_draft_of_its_frame(database, drafted):
    assert drafted(database.load(FRAME), name="t").to_yaml() == rg.infer(FRAME, name="t").to_yaml()


def test_what_is_declared_is_used(by_url, drafted):
    parent, child = by_url.new_name(), by_url.new_name()
    on_column, on_table = ("COMMENT 'Its label.'", "COMMENT 'Parts.'") if by_url.quote_mark == "`" else ("", "")
    by_url.sql(
        f"CREATE TABLE {parent} (code integer PRIMARY KEY)",
        f"CREATE TABLE {child} (a integer, b integer, label varchar(9) NOT NULL UNIQUE {on_column},"
        f" owner integer, cost decimal(9,2), PRIMARY KEY (b, a), UNIQUE (a, owner),"
        f" FOREIGN KEY (owner) REFERENCES {parent} (code)) {on_table}",
        f"INSERT INTO {parent} VALUES (1)",
        f"INSERT INTO {child} VALUES (1, 1, 'x', 1, 2.5), (2, 1, 'y', NULL, 3)",
    )
    if by_url.name in ("PostgreSQL", "DuckDB"):
        by_url.sql(f"COMMENT ON TABLE {child} IS 'Parts.'", f"COMMENT ON COLUMN {child}.label IS 'Its label.'")
    draft = drafted(by_url.url, table=child)
    (link,), label = draft.foreign_keys, draft.columns["label"]
    assert (draft.primary_key.columns, [key.columns for key in draft.unique_keys]) == (("b", "a"), [("a", "owner")])
    assert (link.columns, link.references.table, link.parent_columns) == (("owner",), parent, ("code",))
    assert (bool(label.required), bool(label.unique), bool(draft.columns["owner"].required)) == (True, True, False)
    if by_url.name != "SQLite":
        assert (draft.description, label.description) == ("Parts.", "Its label.")
        assert str(draft.columns["cost"].type) == "decimal(9,2)"


def test_sqlite_is_drafted_by_its_cells(sqlite, drafted):
    sqlite.sql(
        "CREATE TABLE p (id integer PRIMARY KEY)",
        "CREATE TABLE t (id integer PRIMARY KEY, n integer, day text, loose, unused, up REFERENCES t, p REFERENCES p)",
        "INSERT INTO t VALUES (1, 1.5, '2024-01-31', 'x', NULL, NULL, 9), (2, 2, '2024-02-01', 3, NULL, 1, 9)",
    )
    draft = drafted(rg.table(sqlite.url, "t"))
    assert (
        " ".join(str(column.type) for column in draft.columns.values()) == "integer number date any any integer integer"
    )
    assert [(key.columns, key.parent_columns) for key in draft.foreign_keys] == [(("up",), ("id",))]
    assert "foreign key (p) is left out, because it is broken in 2 rows" in draft.to_yaml()


def test_bigquerys_keys_are_tested_first(bigquery, drafted, monkeypatch):
    relation = bigquery.load(pl.DataFrame({"a": [1, 1], "b": [1, 2]}))

    def declaring(key):
        table = Table.from_api_repr(
            {
                "tableReference": {"projectId": "shop", "datasetId": "mart", "tableId": relation.title},
                "type": "TABLE",
                "description": "Parts.",
                "tableConstraints": {"primaryKey": {"columns": [key]}},
            }
        )
        table.schema = [SchemaField("a", "INT64", "REQUIRED", description="First."), SchemaField("b", "INT64")]
        monkeypatch.setattr(bigquery.url, "get_table", lambda *_, **__: table)
        return drafted(relation)

    assert "primary key (a) is left out" in declaring("a").to_yaml()
    draft = declaring("b")
    assert (draft.primary_key.columns, draft.description, draft.columns["a"].description) == (
        ("b",),
        "Parts.",
        "First.",
    )
    assert draft.columns["a"].required


def test_postgresqls_own_types(postgresql, drafted):
    draft = drafted(
        rg.query(
            postgresql.url,
            """SELECT CAST('{"email": "x"}' AS jsonb) AS doc, ARRAY[1] AS list, 1.5 AS exact, DATE 'infinity' AS day,
            CAST('NaN' AS float8) AS odd, INTERVAL '1 hour' AS took, CAST('10.0.0.1' AS inet) AS peer,
            NULL AS nothing""",
        )
    )
    assert (
        " ".join(str(column.type) for column in draft.columns.values())
        == "object array number date number duration string string"
    )
    assert draft.sensitive == {"doc", "peer"}


def test_mysqls_loose_types(mariadb, drafted):
    name = mariadb.new_name()
    mariadb.sql(f"CREATE TABLE {name} (a bool, b bool, c time)", f"INSERT INTO {name} VALUES (1, 2, '30:00:00')")
    draft = drafted(rg.table(mariadb.url, name))
    assert [column.type.name for column in draft.columns.values()] == ["boolean", "integer", "duration"]


def test_an_empty_table_passes_its_draft(duckdb, drafted):
    assert drafted(duckdb.load(FRAME.clear())).allow_empty


def test_the_table_stays_in_the_database(duckdb, monkeypatch):
    relation, fetch, sizes = duckdb.load(pl.concat([FRAME] * 100)), Session.fetch, []

    def counted(session, sql):
        sizes.append(len((result := fetch(session, sql)).rows))
        return result

    monkeypatch.setattr(Session, "fetch", counted)
    assert "6,000 rows" in rg.infer(relation).to_yaml()
    assert sum(sizes) < 250


@pytest.mark.parametrize("by_url", ["postgresql", "duckdb", "mariadb", "mysql"], indirect=True)
def test_declared_enums_are_used_unless_they_are_personal(by_url, drafted):
    name = by_url.new_name()
    kinds = ["ENUM('new', 'it''s, (late)', '', 'paid')", "ENUM('female', 'male')", "ENUM('ann@example.com', 'none')"]
    if by_url.name == "PostgreSQL":
        by_url.sql(*(f"CREATE TYPE {name}_{at} AS {kind}" for at, kind in enumerate(kinds)))
        kinds = [f"{name}_{at}" for at in range(3)]
    by_url.sql(
        f"CREATE TABLE {name} (status {kinds[0]}, gender {kinds[1]}, desk {kinds[2]})",
        f"INSERT INTO {name} VALUES ('new', 'female', 'none'), ('', NULL, NULL), (NULL, NULL, NULL)",
    )
    draft = drafted(by_url.url, table=name)
    assert draft.columns["status"].enum.value == ("new", "it's, (late)", "", "paid")
    assert draft.sensitive == {"gender", "desk"}
    assert not any(secret in draft.to_yaml() for secret in ("female", "ann@"))


def test_a_comment_may_hold_markdown(duckdb, drafted, write):
    comment = "Use:\n```sql\nSELECT 1 # one\n```"
    duckdb.sql(f"CREATE TABLE {(name := duckdb.new_name())} (a integer)", f"COMMENT ON COLUMN {name}.a IS '{comment}'")
    assert rg.load(write("c.yaml", drafted(duckdb.url, table=name).to_yaml())).columns["a"].description == comment
