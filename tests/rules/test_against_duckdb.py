"""Random rules on random tables: Rowgate must fail exactly the rows that DuckDB does."""

import random

import duckdb
import pytest
from helpers import checked
from random_rules import AGGREGATES, TYPES, fill, generate, random_frame, same


def random_table(rng, rows):
    frame = random_frame(rng, rows)
    database = duckdb.connect()
    database.execute("PRAGMA disable_optimizer")  # DuckDB 1.5 rewrites comparisons with DATE_TRUNC wrongly
    database.register("source", frame.to_arrow())
    database.execute("CREATE TABLE data AS FROM source")
    return frame, database


def check_rules(frame, rules):
    columns = {name: declared for name, (declared, _) in TYPES.items()}
    return checked(frame, {"columns": columns, "rules": rules, "allow_empty": True})


@pytest.mark.parametrize("seed", range(10))
def test_row_rules_fail_the_same_rows(seed):
    rng = random.Random(seed)
    frame, database = random_table(rng, 60)
    rules = [generate("bool", 3, rng) for _ in range(120)]
    table = check_rules(frame, {f"rule {number}": rule for number, (rule, _) in enumerate(rules)})
    for number, (rule, oracle) in enumerate(rules):
        expected = [row for (row,) in database.execute(f"SELECT n FROM data WHERE NOT {oracle} ORDER BY n").fetchall()]
        result = table.check(f"rule {number}")
        assert result.status != "error", rule
        assert [sample.row for sample in result.samples] == expected, rule


@pytest.mark.parametrize("rows", [0, 1, 2, 40, 41, 42])
def test_aggregates_observe_the_same_values(rows):
    rng = random.Random(rows)
    frame, database = random_table(rng, rows)
    aggregates = [fill(template, 2, rng) for template in AGGREGATES]
    rules = {f"table {number}": f"{rule} IS NULL" for number, (rule, _) in enumerate(aggregates)}
    for number, (rule, _) in enumerate(aggregates):
        rules[f"groups {number}"] = {"expect": f"{rule} IS NULL AND FALSE", "group_by": ["b"]}
    table = check_rules(frame, rules)
    for number, (rule, oracle) in enumerate(aggregates):
        [(expected,)] = database.execute(f"SELECT {oracle} FROM data").fetchall()
        assert table.check(f"table {number}").status != "error", rule
        assert same(*table.check(f"table {number}").observed.values(), expected), rule
        by_group = dict(database.execute(f"SELECT b, {oracle} FROM data GROUP BY b").fetchall())
        samples = table.check(f"groups {number}").samples
        assert len(samples) == len(by_group), rule
        assert all(same(*sample.observed.values(), by_group[sample.values["b"]]) for sample in samples), rule
