"""Statements that share one scan get the verdicts that each would get alone."""

import random

import duckdb
import pytest

from rowgate.sql_checks.results import Rows
from rowgate.sql_checks.scans import Scans
from rowgate.sql_checks.statements import read_statement
from rowgate.sql_checks.tables import check_table

VALUES = ["a", "b", "a + b", "ABS(a - 3)", "CASE WHEN s = ')' THEN a END", "LENGTH(s /* ( */)", '"a"', "(b)"]
AGGREGATES = [
    *("COUNT(*)", "count( 1 )", "COUNT({})", "COUNT(DISTINCT {})", "COUNT(DISTINCT({}))", "SUM({})", "SUM(ALL {})"),
    *("Min ({})", "MAX({})", "AVG({})", "STDDEV({})", "MEDIAN({})", "COUNT_IF({} > 2)", "SUM({}) FILTER (WHERE b > 1)"),
    *("COUNT(*) FILTER (WHERE {} > 2)", "COUNT(DISTINCT (a, {}))", "QUANTILE_CONT({}, 0.5)", "PRODUCT({})"),
    *("LEN(LIST({}))", "ARG_MAX({}, id)", "COUNT(*) + (SELECT MAX(a) FROM t)", "COALESCE(SUM({}), 0) - COUNT(*)"),
]
CLAUSES = [None, None, "id % 2 = 0", "id < 3 OR id > 17", "s <> 'select'", "id > 4 -- late"]


def statement(draw):
    terms = AGGREGATES if draw.random() < 0.7 else ["{}", "{}", "SUM({}) OVER ()", "GREATEST({}, 1)"]
    parts = [f"{draw.choice(terms).format(draw.choice(VALUES))} {draw.choice('<>')} {draw.randrange(12)}" for _ in "ab"]
    return draw.choice(["{}", "NOT ({})", "{} AND\n{}", "{} OR {}"]).format(*parts)


@pytest.mark.parametrize("dialect", ["duckdb", "unknown"])
@pytest.mark.parametrize("seed", range(10))
def test_sharing_a_scan_changes_no_verdict(seed, dialect):
    draw, database = random.Random(seed), duckdb.connect()
    database.execute("CREATE TABLE t (id int, a int, b int, s text)")
    cells = [[id, draw.choice([None, *range(9)]), draw.randrange(4), draw.choice([")", "é", "ab"])] for id in range(20)]
    database.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", cells)
    outer = draw.choice(CLAUSES)
    checks = {str(n): {"check_statement": statement(draw), "partition_clause": draw.choice(CLAUSES)} for n in range(30)}

    def alone(check):
        rows = f"FROM t WHERE ({outer or 'TRUE'}\n) AND ({check['partition_clause'] or 'TRUE'}\n)"
        return all(holds for (holds,) in database.sql(f"SELECT {check['check_statement']} {rows}").fetchall())

    scans = Scans(lambda sql: Rows((), database.sql(sql).fetchall()), "t", outer)
    (table,) = check_table(scans, checks, "", dialect, False, "block").tables
    assert {check.id: check.status == "passed" for check in table.checks} == {id: alone(checks[id]) for id in checks}


@pytest.mark.parametrize(
    ("text", "judges", "states_row_count"),
    [
        ("MAX(a, b) > 0", "rows", False),
        ("MAX(a) = b", "unknown", False),
        ("my_aggregate(a) > 0", "unknown", False),
        ("a ¿ b ((", "unknown", False),
        ("'COUNT(*)' <> a", "rows", False),
        ("10 > COUNT(*)", "table", True),
        ("COUNT(1) BETWEEN 0 AND 5", "table", True),
        ("COUNT(a) = 0", "table", False),
        ("COUNT(*) FILTER (WHERE a < 0) = 0", "table", False),
        ("COUNT(*) = (SELECT COUNT(*) FROM other)", "table", False),
    ],
)
def test_what_a_statement_judges(text, judges, states_row_count):
    found = read_statement(text, "sqlite")
    assert (found.judges, found.states_row_count) == (judges, states_row_count)
