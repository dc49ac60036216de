"""Each drop-in beside Airflow's own operator, on the same tables."""

import copy
import inspect
import random
from datetime import date, datetime

import pytest
from airflow.providers.common.sql.operators import sql as airflows_sql
from airflow.providers.google.cloud.operators import bigquery as airflows_bigquery
from airflow_runs import execute

import rowgate as rg
import rowgate.airflow as ours

ROWS = [
    (1, "2026-03-08", "new", 10, 2.5, 0),
    (2, "2026-03-08", "paid", 20, -4.0, 0),
    (3, "2026-03-08", "paid", None, 7.25, 0),
    (3, "2026-03-01", "paid", 25, 5.0, 3),
    (5, "2026-03-01", None, 5, 0.0, 1),
    (6, "2026-03-07", "new", 40, None, 0),
]
TODAY, NO_DAY = "day = '{{ ds }}'", "day = '2026-01-01'"
CLAUSES = [None, None, TODAY, "id > 1", "status = 'paid' AND id >= 2", "id IN (SELECT id FROM sales WHERE id > 2)"]
OWN_CLAUSES = [None, None, None, "id = 3", "status IS NOT NULL", "id IN (SELECT id FROM sales WHERE id < 4)"]
STATEMENTS = [
    "COUNT(*) = {n}",
    "count( * ) >= {n}",
    "MIN(units) > {n} * 3",
    "SUM(units) BETWEEN {n} AND 60",
    "COUNT(DISTINCT id) = COUNT(id)",
    "COUNT(DISTINCT(status)) < {n} OR MAX(price) > 7",
    "AVG(price) > {n} - 2",
    "SUM(CASE WHEN status = 'a)' THEN 0 ELSE 1 END) > {n}",
    "MAX(ABS(price)) - MIN(id) > {n}",
    "COUNT(*) + {n} >= (SELECT COUNT(*) FROM sales)",
    "id > {n} - 2",
    "units > {n}",
    "units IS NULL OR units > {n}",
    "COALESCE(price, 0) + id > {n} - 4",
    "status LIKE '%a%' OR id > {n}",
    "id IN (SELECT id FROM sales WHERE id > {n} - 2)",
    "id <= (SELECT MAX(id) FROM sales) - {n}",
    "COUNT(*) OVER (PARTITION BY id) <= {n}",
    "{n} < 3",
]
QUERIES = [
    "SELECT COUNT(*) FROM sales WHERE id > {n}",
    "SELECT COUNT(*), MAX(id) FROM sales WHERE id > {n} + 1",
    "SELECT MIN(price) FROM sales WHERE id > {n} + 1",
    "SELECT MAX(status) FROM sales WHERE id < {n}",
    "SELECT id FROM sales WHERE id = {n} + 3 AND units > 0",
    "SELECT SUM(units) / 10.0 FROM sales WHERE id <= {n}",
    "SELECT COUNT(*) > {n} FROM sales WHERE day = '{{{{ ds }}}}'",
]


def fill(run):
    values = ", ".join(str(row).replace("None", "NULL") for row in ROWS)
    run("DROP TABLE IF EXISTS sales")
    run("CREATE TABLE sales (id integer, day date, status varchar(9), units integer, price float, refunds integer)")
    run(f"INSERT INTO sales VALUES {values}")


@pytest.fixture
def sales(shop):
    fill(shop.sql)
    return shop


def verdicts(name, **arguments):
    """Airflow's, and then Rowgate's. Airflow's operators also fail by crashing, but the drop-ins may not."""
    theirs = getattr(airflows_bigquery if name.startswith("BigQuery") else airflows_sql, name)
    found = []
    for kind, failure in ((theirs, Exception), (getattr(ours, name), rg.DataFailed)):
        try:
            execute(kind, **copy.deepcopy(arguments))
            found.append("passes")
        except failure:
            found.append("fails")
    return tuple(found)


def clause(choices, draw):
    return {"partition_clause": chosen} if (chosen := draw.choice(choices)) else {}


def random_column_check(draw):
    def check():
        keys = draw.choice(
            [["equal_to"], ["geq_to"], ["greater_than"], ["leq_to"], ["less_than"], ["geq_to", "leq_to"]]
        )
        bounds = dict(zip(keys, sorted(draw.sample([-4, 0, 0.0, 1, 2, 3, 5, 7.25, 25, 40], len(keys))), strict=True))
        return bounds | draw.choice([{}, {}, {"tolerance": 0.5}]) | clause(OWN_CLAUSES, draw)

    metrics = ["null_check", "distinct_check", "unique_check", "min", "max"]
    columns = draw.sample(["id", "units", "price"], draw.choice([1, 1, 2]))
    mapping = {
        column: {metric: check() for metric in draw.sample(metrics, draw.choice([1, 1, 2]))} for column in columns
    }
    options = clause(CLAUSES, draw) | draw.choice([{}, {}, {"accept_none": False}, {"accept_none": True}])
    return "ColumnCheck", {"table": "sales", "column_mapping": mapping, **options}


def random_table_check(draw):
    checks = {
        f"check{at}": {"check_statement": statement.format(n=draw.randrange(6)), **clause(OWN_CLAUSES, draw)}
        for at, statement in enumerate(draw.sample(STATEMENTS, draw.choice([1, 1, 2, 3])))
    }
    return "TableCheck", {"table": "sales", "checks": checks, **clause(CLAUSES, draw)}


def random_query(draw):
    return draw.choice(QUERIES).format(n=draw.randrange(7))


def random_check(draw):
    return "Check", {"sql": random_query(draw)}


def random_value_check(draw):
    wanted = draw.choice([0, 1, 2, "3", 3.0, -4, "paid", "new", True, None])
    return "ValueCheck", {"sql": random_query(draw), "pass_value": wanted, "tolerance": draw.choice([None, 0.5, "9%"])}


def random_threshold_check(draw):
    low, high = draw.choice([-4, 0, "1", random_query(draw)]), draw.choice([2, 5.5, 9, random_query(draw)])
    return "ThresholdCheck", {"sql": random_query(draw), "min_threshold": low, "max_threshold": high}


def random_interval_check(draw):
    metrics = draw.sample(["COUNT(*)", "SUM(units)", "MAX(price)", "MIN(price)", "MAX(id)"], draw.choice([1, 2]))
    return "IntervalCheck", {
        "table": "sales",
        "metrics_thresholds": {metric: draw.choice([0.5, 1, 1.5, 2, 4]) for metric in metrics},
        "date_filter_column": "day",
        "days_back": draw.choice([-7, 7, -1, -2]),
        "ratio_formula": draw.choice(["max_over_min", "relative_diff"]),
        **draw.choice([{}, {"ignore_zero": False}, {"ignore_zero": True}]),
    }


MAKERS = [random_column_check, random_table_check, random_check, random_value_check, random_interval_check]


@pytest.mark.parametrize("make", [*MAKERS, random_threshold_check])
def test_verdicts_are_equal(sales, make):
    draw, seen = random.Random(7), set()
    for _ in range(100):
        name, arguments = make(draw)
        theirs, mine = verdicts(f"SQL{name}Operator", conn_id="shop", **arguments)
        assert mine == theirs, arguments
        seen.add(mine)
    assert seen == {"passes", "fails"}


@pytest.mark.parametrize("make", MAKERS)
def test_verdicts_are_equal_in_bigquery(google, make):
    fill(
        lambda sql: google(
            sql.replace("sales", "mart.sales").replace("varchar(9)", "string").replace("float", "float64")
        )
    )
    draw, seen = random.Random(11), set()
    for _ in range(12):
        name, arguments = make(draw)
        arguments = eval(repr(arguments).replace("sales", "mart.sales"))
        theirs, mine = verdicts(f"BigQuery{name}Operator", use_legacy_sql=False, **arguments)
        assert mine == theirs, arguments
        seen.add(mine)
    assert seen == {"passes", "fails"}


def columns(mapping, **options):
    return "ColumnCheck", {"table": "sales", "column_mapping": mapping, **options}


def table(statement, own=None, name="one", **options):
    check = {"check_statement": statement} | ({"partition_clause": own} if own else {})
    return "TableCheck", {"table": "sales", "checks": {name: check}, **options}


def interval(metric, **options):
    return "IntervalCheck", {
        "table": "sales",
        "metrics_thresholds": {metric: 9},
        "date_filter_column": "day",
        **options,
    }


NO_NULLS = {"id": {"null_check": {"equal_to": 0}}}
ESCAPING = {"partition_clause": "id = 1 OR id = 6"}
STRICTER, SAME, LAXER = ("passes", "fails"), ("passes", "passes"), ("fails", "passes")
DIFFERENCES = {
    "an empty partition": (columns(NO_NULLS, partition_clause=NO_DAY), STRICTER),
    "a check's own empty partition": (columns({"id": {"min": {"geq_to": 0, "partition_clause": NO_DAY}}}), STRICTER),
    "an empty partition that is accepted": (columns(NO_NULLS, partition_clause=NO_DAY, accept_none=True), SAME),
    "an empty partition of a table check": (table("COUNT(id) = COUNT(DISTINCT id)", NO_DAY), STRICTER),
    "an empty partition that is wanted": (table("COUNT(*) = 0", partition_clause="units < 0"), SAME),
    "rows that are accepted though there are none": (table("id > 0", NO_DAY, accept_none=True), LAXER),
    "the text 0": (("Check", {"sql": "SELECT '0'"}), STRICTER),
    "the text false": (("Check", {"sql": "SELECT 'false'"}), STRICTER),
    "other text": (("Check", {"sql": "SELECT 'NO', '0x', -1"}), SAME),
    "a later row": (("Check", {"sql": "SELECT id < 6 FROM sales ORDER BY id"}), STRICTER),
    "a later value": (("ValueCheck", {"sql": "SELECT id FROM sales ORDER BY id", "pass_value": 1}), STRICTER),
    "a later result": (
        ("ThresholdCheck", {"sql": "SELECT id FROM sales ORDER BY id", "min_threshold": 0, "max_threshold": 5}),
        STRICTER,
    ),
    "an OR in a table check": (table("COUNT(*) = 2", "id = 1 OR id = 6", partition_clause=TODAY), STRICTER),
    "an OR in a column check": (
        columns({"units": {"max": {"geq_to": 40, **ESCAPING}}}, partition_clause=TODAY),
        STRICTER,
    ),
    "a drop to zero": (interval("SUM(refunds)"), STRICTER),
    "a count that drops to zero": (interval("COUNT(CASE WHEN id = 5 THEN 1 END)"), STRICTER),
    "a drop to zero that is ignored": (interval("SUM(refunds)", ignore_zero=True), SAME),
    "zero on both days": (interval("SUM(refunds)", days_back=1), SAME),
    "no rows on either day": (interval("COUNT(*)", table="(SELECT * FROM sales WHERE id > 9) AS none"), STRICTER),
    "a long integer": (("ValueCheck", {"sql": f"SELECT {2**53 + 1}", "pass_value": 2**53}), STRICTER),
    "any name": (table("COUNT(*) = 6", name="it's six; or -- so"), LAXER),
    "a clause that groups": (table("COUNT(*) <= 2", partition_clause="1 = 1 GROUP BY id"), SAME),
}


@pytest.mark.parametrize(("case", "expected"), DIFFERENCES.values(), ids=DIFFERENCES)
def test_the_listed_differences(sales, case, expected):
    assert verdicts(f"SQL{case[0]}Operator", conn_id="shop", **case[1]) == expected


@pytest.mark.parametrize(
    "mapping",
    [
        {"day": {"min": {"equal_to": date(2026, 3, 1)}}, **NO_NULLS},
        {"day": {"max": {"geq_to": "{{ ds }}"}}},
        {"day": {"max": {"geq_to": "2026-03-08T01:00:00+01:00"}, "min": {"less_than": datetime(2026, 3, 1, 1)}}},
        {'"Unit price"': {"min": {"geq_to": 0.1}}},
    ],
)
def test_good_data_that_airflow_fails(postgresql, connect, mapping):
    fill(postgresql.sql)
    postgresql.sql('ALTER TABLE sales ADD "Unit price" numeric DEFAULT 0.10')
    assert (
        verdicts("SQLColumnCheckOperator", conn_id=connect(postgresql), table="sales", column_mapping=mapping) == LAXER
    )


def parameters(kind):
    inits = (vars(base)["__init__"] for base in kind.__mro__ if "__init__" in vars(base))
    return {
        name: one.default for init in reversed(list(inits)) for name, one in inspect.signature(init).parameters.items()
    }


@pytest.mark.parametrize("name", [name for name in ours.__all__ if not name.startswith("Rowgate")])
def test_the_arguments_are_airflows(name):
    theirs = getattr(airflows_bigquery if name.startswith("BigQuery") else airflows_sql, name)
    mine = parameters(getattr(ours, name))
    differing = {name for name, default in parameters(theirs).items() if mine.get(name, "absent") != default}
    assert differing <= mine.keys() & {"accept_none", "ignore_zero", "use_legacy_sql", "deferrable"}
    assert set(theirs.template_fields) - {"sql", "sql1", "sql2"} <= set(getattr(ours, name).template_fields)


@pytest.mark.parametrize(
    "case",
    [
        columns({"id": {"minimum": {"geq_to": 0}}}),
        columns({"id": {"min": {"tolerance": 1}}}),
        columns({"id": {"min": {"geq_to": 0, "greater_than": 0}}}),
        columns({"id": {"min": {"geq_to": 1, "less_than": 1}}}),
        columns({"id": {"min": {"equal_to": 1, "leq_to": 1}}}),
        columns(NO_NULLS, partition_clause="1 = 1; DROP TABLE sales"),
        interval("COUNT(*)", ratio_formula="difference"),
    ],
)
def test_both_refuse_when_the_dag_is_parsed(case):
    with pytest.raises(Exception, match=r"(?i)invalid|provide|supply|less than|cannot"):
        getattr(airflows_sql, f"SQL{case[0]}Operator")(task_id="check", **case[1])
    with pytest.raises(rg.ContractError):
        getattr(ours, f"SQL{case[0]}Operator")(task_id="check", **case[1])
