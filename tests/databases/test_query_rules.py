"""`query` rules in every database and on files and frames, and queries as sources."""

from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest
from helpers import checked, statuses

import rowgate as rg

ORDERS = pl.DataFrame(
    {
        "id": [1, 2, 3, 4],
        "email": ["ann@hush.org", "bob@hush.org", "cy@hush.org", None],
        "price": pl.Series([Decimal("0.10"), Decimal("0.20"), Decimal("9.70"), None], dtype=pl.Decimal(8, 2)),
        "day": [date(2024, 1, 1), date(2024, 1, 1), date(2024, 1, 2), date(2024, 1, 2)],
    }
)
COLUMNS = {"id": "integer", "email": "string", "price": "decimal(8,2)", "day": "date"}
COUNT = "SELECT COUNT(*) FROM this"
CASES = [
    (COUNT, {"equals": 4}, "passed"),
    (COUNT, {"equals": 5}, "failed"),
    (COUNT, {"equals": 5, "within": 1}, "passed"),
    (COUNT, {"equals": 5, "within": "20%"}, "passed"),
    (COUNT, {"equals": 5, "within": "19%"}, "failed"),
    (COUNT, {"minimum": 4, "maximum": 4}, "passed"),
    (COUNT, {"minimum": 4.5}, "failed"),
    (COUNT, {"maximum": 0, "on_fail": "warn"}, "warned"),
    (COUNT, {"equals": 2, "where": "id > 2"}, "passed"),
    (COUNT, {"equals": "many"}, "error"),
    (f"-- rows; all of them\n{COUNT}; -- done", {"equals": 4}, "passed"),
    (f"{COUNT} WHERE email LIKE '%@%' AND email <> ':a ? ; %s'", {"equals": 3}, "passed"),
    ("WITH late AS (SELECT * FROM this WHERE id > 1) SELECT COUNT(*) FROM late", {"equals": 3}, "passed"),
    ("(WITH late AS (SELECT * FROM this WHERE id > 1) SELECT COUNT(*) FROM late)", {"equals": 3}, "passed"),
    ("SELECT COUNT(*) FROM this a JOIN this b ON a.day = b.day", {"equals": 8}, "passed"),
    ("SELECT MIN(price) FROM this", {"equals": 0.1}, "passed"),
    ("SELECT MAX(day) FROM this", {"minimum": "2024-01-02"}, "passed"),
    ("SELECT MIN(email) FROM this", {"equals": "ann@hush.org"}, "passed"),
    ("SELECT COUNT(*) > 1 FROM this", {"equals": True}, "passed"),
    ("SELECT MAX(id) FROM this WHERE id > 9", {"maximum": 1}, "failed"),
    ("SELECT id FROM this WHERE id > 9", {"equals": 1}, "failed"),
    ("SELECT id FROM this", {"equals": 1}, "error"),
    ("SELECT 1, 2", {"equals": 1}, "error"),
    ("SELECT id > 0, id FROM this", {"all_true": True}, "passed"),
    ("SELECT id > 1 FROM this", {"all_true": True}, "failed"),
    ("SELECT price > 0 FROM this", {"all_true": True}, "failed"),
    ("SELECT id FROM this WHERE id > 9", {"all_true": True}, "failed"),
    ("SELECT email FROM this WHERE id = 1", {"all_true": True}, "error"),
    ("SELECT * FROM this WHERE id > 9", {"no_rows": True}, "passed"),
    ("SELECT * FROM this WHERE id > 2 ORDER BY id", {"no_rows": True}, "failed"),
    ("SELECT absent FROM this", {"no_rows": True}, "error"),
]


@pytest.fixture(params=["postgresql", "duckdb", "mariadb", "mysql", "sqlite", "bigquery", "csv", "frame"])
def orders(request, tmp_path):
    if request.param == "csv":
        ORDERS.write_csv(tmp_path / "orders.csv")
        return tmp_path / "orders.csv"
    return ORDERS if request.param == "frame" else request.getfixturevalue(request.param).load(ORDERS)


def test_each_test(orders):
    rules = {f"r{at}": {"query": sql, **test} for at, (sql, test, _) in enumerate(CASES)}
    table = checked(orders, {"columns": COLUMNS, "rules": rules})
    results = [(case, table.check(name)) for name, case in zip(rules, CASES, strict=True)]
    assert [(case, check.message) for case, check in results if check.status != case[2]] == []


def test_this_comes_after_where(orders, write):
    write("rules/late.sql", "\ufeff/* The late ones. */\nSELECT id\nFROM this;\n")
    contract = {"columns": COLUMNS, "rules": {"late": {"query": "late.sql", "no_rows": True, "where": "id < 4"}}}
    check = checked(orders, write("rules/orders.yaml", contract), where="day = DATE '2024-01-02'").check("late")
    assert (check.failed_rows, [sample.values for sample in check.samples]) == (1, [{"id": 3}])


def test_sensitive_values_are_never_shown(orders):
    rules = {
        "value": {"query": "SELECT MIN(email) FROM this", "equals": "x"},
        "renamed": {"query": "SELECT id FROM (SELECT email AS id FROM this) AS other", "no_rows": True},
        "star": {"query": "SELECT * FROM this", "no_rows": True},
        "row": {"query": "SELECT this FROM this", "no_rows": True},
        "cast": {"query": "SELECT SUM(CAST(email AS DECIMAL)) FROM this", "equals": 1},
        "path": {"query": "SELECT JSON_EXTRACT('{}', email) FROM this", "all_true": True},
        "ids": {"query": "SELECT id FROM this WHERE email LIKE 'ann%'", "no_rows": True},
        "count": {"query": "SELECT COUNT(email) FROM this", "equals": 0},
        "largest": "MAX(email) = 'x'",
        "groups": {"expect": "COUNT(*) > 1", "group_by": ["email"]},
    }
    columns = {**COLUMNS, "email": {"type": "string", "sensitive": True, "max_length": 3}}
    table = checked(orders, {"columns": columns, "primary_key": ["email"], "rules": rules})
    assert "hush" not in repr(table)
    assert (table.check("ids").samples[0].values, table.check("count").observed) == ({"id": 1}, {"result": 3})


@pytest.mark.parametrize("sql", ["SELECT * FROM read_text('{}')", "SELECT * FROM '{}'", "SELECT * FROM glob('{}')"])
def test_a_query_on_a_frame_reads_no_file(write, sql):
    rule = {"query": sql.format(write("private.csv", "word\nhush\n")), "no_rows": True}
    table = checked(ORDERS, {"columns": COLUMNS, "rules": {"peek": rule}})
    assert statuses(table) == {"peek": "error"}
    assert "hush" not in repr(table)


def test_a_frame_of_many_types():
    frame = pl.DataFrame(
        {
            "at": [datetime(2024, 1, 1, 23, tzinfo=UTC)],
            "kind": pl.Series(["a"], dtype=pl.Categorical),
            "big": pl.Series([2**70], dtype=pl.Int128),
            "items": [[{"n": 1, "tags": [], "note": None}]],
            "nothing": [None],
        }
    )
    rules = {
        "all": {"query": "SELECT *, NOW() FROM this", "no_rows": True},
        "past": {"query": 'SELECT MAX("at") < NOW() FROM this', "equals": True},
    }
    table = checked(frame, {"columns": {"kind": "string"}, "rules": rules})
    assert statuses(table) == {"all": "failed"}


def test_a_timeout_on_a_frame():
    rule = {"query": "SELECT SUM(range) FROM range(1000000000000000)", "equals": 1}
    assert "timeout" in checked(ORDERS, {"columns": COLUMNS, "rules": {"r": rule}}, timeout=0.2).check("r").message


def test_a_query_as_the_source(database):
    name = database.load(ORDERS).name[-1]
    sql = f"WITH o AS (SELECT * FROM {name}) SELECT id, email, price, day FROM o WHERE id < 4; -- three"
    contract = {"columns": COLUMNS, "unique_keys": [["day"]], "rules": {"three": {"query": COUNT, "equals": 3}}}
    table = checked(rg.query(database.url, sql), contract)
    assert (table.rows, table.bad_rows, len(statuses(table))) == (3, 2, 1)


def test_the_command(by_url, rowgate, write):
    name = by_url.load(ORDERS)
    contract = write("genres.yaml", {"columns": COLUMNS, "allow_empty": True, "rules": {"six_genres": "COUNT(*) = 6"}})
    for query in (f"SELECT * FROM {name} WHERE id > 9", write("none.sql", f"SELECT *\nFROM {name}\nWHERE id > 9;")):
        outcome = rowgate("check", by_url.url, "--query", query, "-c", contract)
        assert outcome.code == 1
        assert "six_genres: COUNT(*) = 6, got 0" in outcome.out
    outcome = rowgate("check", by_url.url, "--query", "SELECT * FROM absent", "-c", contract)
    assert (outcome.code, "absent" in outcome.err) == (2, True)


def test_shown_sql_runs_as_it_is(by_url, rowgate, write):
    rules = {"count": {"query": COUNT, "equals": 4}}
    contract = write("orders.yaml", {"columns": {"id": "integer"}, "unique_keys": [["id"]], "rules": rules})
    outcome = rowgate("check", by_url.url, "--table", by_url.load(ORDERS), "-c", contract, "--show-sql")
    *statements, _ = outcome.out.split(";\n\n")
    assert outcome.code == 0
    assert {by_url.sql(statement)[0][0] for statement in statements} == {4}
