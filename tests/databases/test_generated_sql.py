"""The SQL holds up under odd names and constants, wide contracts and partitions, in few queries."""

import subprocess
import sys

import polars as pl
import psycopg
import pytest
from helpers import checked, statuses

import rowgate as rg

NAMES = ["select", "two words", "MiXed", "100%", "%s", "it's", 'say "hi"', "a`b", "a.b", "{0}", "é?", ":x", "a\\"]
NAMES += ["this", "c0", "a0", "v0", "n", "r", "k", "k1", "f", "place", "checks", "result", "order"]
CONSTANTS = ["'; DROP TABLE x; --", "\\' OR 1=1 --", "a\\", "%s %(a)s ? :a $1", "{0} {}", "/* $$", '"`', "a\nb", "é😀"]


def counts(table):
    return {check.id: (check.failed_rows, len(check.samples)) for check in table.checks if check.status != "passed"}


@pytest.mark.parametrize("name", ["order", 'My "odd` 100% t.able', "k1"])
def test_odd_names(database, name):
    if database.name == "BigQuery" and "." in name:
        name = "My odd table"
    frame = pl.DataFrame({column: [0, 1, 1] for column in NAMES})
    contract = {
        "columns": {column: {"type": "integer", "minimum": 1} for column in NAMES},
        "primary_key": ["c0", "two words"],
        "unique_keys": [["this"], ["n"]],
        "foreign_keys": [{"columns": ["%s"], "references": {"columns": ["k1"]}}],
        "rules": {
            "groups": {"expect": 'SUM("100%") > 0', "group_by": ["select", "a0"]},
            "count": {"query": "SELECT COUNT(*) FROM this", "equals": 3},
        },
    }
    options = {"where": '"MiXed" < 5'}
    table = checked(database.load(frame, name), contract, **options)
    assert counts(table) == counts(checked(frame, contract, **options))
    assert table.bad_rows == 3


def test_constants_stay_text(database):
    frame = pl.DataFrame({"text": [*CONSTANTS, "other"]})
    quoted = ["'" + constant.replace("'", "''") + "'" for constant in CONSTANTS]
    contract = {
        "columns": {"text": {"type": "string", "enum": CONSTANTS}},
        "rules": {f"r{at}": f"text <> {constant}" for at, constant in enumerate(quoted)},
    }
    table = checked(database.load(frame), contract, where=f"text IN ('other', {', '.join(quoted)})")
    assert [c.samples[0].value or c.samples[0].values["text"] for c in table.checks if c.failed_rows == 1] == [
        "other",
        *CONSTANTS,
    ]


@pytest.mark.slow
def test_a_very_wide_contract(by_url):
    width = 1_000 if by_url.name in ("MySQL", "MariaDB") else 1_500  # InnoDB holds 1,017 columns
    frame = pl.DataFrame({f"x{at}": [1, 2, 9 if at % 10 else 10] for at in range(width)}).cast(pl.Int16)
    column = {"type": "integer", "required": True, "minimum": 1, "maximum": 9}
    table = checked(by_url.load(frame), {"columns": dict.fromkeys(frame.columns, column)})
    assert statuses(table) == {f"x{at}.maximum": "failed" for at in range(0, width, 10)}
    assert (table.bad_rows, sum(len(check.samples) for check in table.checks)) == (1, width // 10)


def test_more_failed_checks_take_no_more_queries(database):
    stored = database.load(pl.DataFrame({f"x{at}": [at, 99] for at in range(80)}))

    def queries(failing):
        columns = {f"x{at}": {"type": "integer", "minimum": 99 if at < failing else 0} for at in range(80)}
        table = checked(stored, {"columns": columns})
        assert sum(len(check.samples) for check in table.checks) == failing
        return table.read["queries"]

    assert queries(80) == queries(2) <= 3


def test_a_rare_failure_far_down_has_its_sample(by_url):
    frame = pl.DataFrame({"id": range(2_500)}).with_columns(common=0, rare=(pl.col("id") < 2_499).cast(pl.Int32))
    column = {"type": "integer", "minimum": 1}
    contract = {"columns": {"id": "integer", "common": column, "rare": column}, "primary_key": ["id"]}
    table = checked(by_url.load(frame), contract, samples=2)
    assert [sample.key for sample in table.check("rare.minimum").samples] == [{"id": 2_499}]
    assert len(table.check("common.minimum").samples) == 2


@pytest.mark.parametrize(
    ("type", "declared", "where"),
    [
        ("date", "date", "part = DATE '2024-01-02'"),
        ("date", "date", "part >= CURRENT_DATE - INTERVAL '1' DAY"),
        ("timestamptz", "datetime", "CAST(part AS DATE) = '2024-01-02'"),
        ("text", "string", "part = '2024-01-02'"),
        ("varchar(10)", "string", "part IN ('2024-01-02', 'x') AND id < 9"),
        ("text", "string", "part = '2024-01-02' OR part = 'x'"),
    ],
)
def test_where_prunes_partitions_in_every_query(postgresql, type, declared, where):
    name = postgresql.new_name()
    postgresql.sql(
        "SET TimeZone = 'UTC'",
        f"CREATE TABLE {name} (id integer, part {type}) PARTITION BY LIST (part)",
        f"CREATE TABLE {name}_old PARTITION OF {name} FOR VALUES IN ('2024-01-01')",
        f"CREATE TABLE {name}_new PARTITION OF {name} FOR VALUES IN ('2024-01-02')",
        f"INSERT INTO {name} VALUES (0, '2024-01-01'), (0, '2024-01-02'), (1, '2024-01-02'), (1, '2024-01-02')",
    )
    contract = {
        "columns": {"id": {"type": "integer", "minimum": 1, "unique": True}, "part": declared},
        "foreign_keys": [{"columns": ["id"], "references": {"table": str(postgresql.load(pl.DataFrame({"id": [1]})))}}],
        "rules": {
            "groups": {"expect": "COUNT(*) = 1", "group_by": ["id"]},
            "none": {"query": "SELECT * FROM this", "no_rows": True},
        },
    }
    with psycopg.connect(postgresql.url) as connection:
        connection.execute("SELECT 1")  # these statistics are of the open transaction
        table = checked(rg.table(connection, name), contract, where=where, now="2024-01-03T00:00:00Z")
        scans = "SELECT seq_scan FROM pg_stat_xact_user_tables WHERE relname IN (%s, %s) ORDER BY relname"
        (new,), (old,) = connection.execute(scans, [f"{name}_new", f"{name}_old"])
    assert (table.rows, len(statuses(table)), old) == (3, 5, 0)
    assert new > 0


def test_a_sql_check_imports_no_polars(by_url):
    name = by_url.load(pl.DataFrame({"id": [0, 0]}))
    rules = {"row": "id > 0", "none": {"query": "SELECT * FROM this", "no_rows": True}}
    contract = {"columns": {"id": "integer"}, "primary_key": ["id"], "rules": rules}
    script = f"import sys, rowgate; print(rowgate.check({by_url.url!r}, {contract}, table='{name}'), *sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert words[0] == "FAILED"
    assert not {"polars", "pyarrow", "pandas"}.intersection(words)
