"""Random tables, contracts and patterns: each database must find what Polars finds."""

import random
from decimal import Decimal

import polars as pl
import pytest
from helpers import checked
from random_rules import AGGREGATES, TYPES, VALUES, fill, generate, random_frame, same

COLUMNS = {"n": "integer", **{name: declared for name, (declared, _) in TYPES.items()}}
SPECIAL_FLOATS = [float("nan"), float("inf"), -float("inf")]


def table_for(database, rng, rows, special=()):
    values = {**VALUES, "big": [0, 1, 2**62], "x": [*VALUES["x"], *special]}
    if database.name == "SQLite":  # where a result past 64 bits is an error
        values |= {"i": [0, 1, -1, 2, 7, -7, 100, 2**31], "big": [0, 1, 2]}
    frame = random_frame(rng, rows, values).cast({"n": pl.Int64, "big": pl.Int64})
    return frame, database.load(frame)


def special_floats(database, seed):
    return SPECIAL_FLOATS if seed % 2 and database.name in ("PostgreSQL", "DuckDB", "BigQuery", "Spark") else []


def outcome(check):
    return check.status, check.failed_rows, sorted(sample.key["n"] for sample in check.samples if sample.key)


@pytest.mark.parametrize("seed", range(4))
def test_row_rules_fail_the_same_rows(database, seed):
    rng = random.Random(seed)
    frame, table = table_for(database, rng, 40, special_floats(database, seed))
    rules = {f"rule {number}": generate("bool", 3, rng)[0] for number in range(100)}
    contract = {"columns": COLUMNS, "primary_key": "n", "rules": rules}
    expected, found = checked(frame, contract), checked(table, contract)
    for name, rule in rules.items():
        assert outcome(found.check(name)) == outcome(expected.check(name)), (rule, found.check(name).message)
    assert found.bad_rows == expected.bad_rows


def alike(found, expected):
    if isinstance(expected, str) and found != expected and expected[-1].isdigit() and "T" not in expected:
        return Decimal(found) == Decimal(expected)
    return same(found, expected)


@pytest.mark.parametrize("rows", [0, 1, 2, 41])
def test_aggregates_observe_the_same_values(database, rows):
    rng = random.Random(rows)
    frame, table = table_for(database, rng, rows, special_floats(database, rows)[:1])
    aggregates = [fill(template, 2, rng)[0] for template in AGGREGATES]
    rules = {f"table {number}": f"{rule} IS NULL" for number, rule in enumerate(aggregates)}
    for number, rule in list(enumerate(aggregates))[rows % 3 :: 3]:
        rules[f"groups {number}"] = {"expect": f"{rule} IS NULL AND FALSE", "group_by": ["b"]}
    contract = {"columns": COLUMNS, "rules": rules}
    expected, found = checked(frame, contract), checked(table, contract)

    def observations(check):
        groups = {sample.values["b"]: sample.observed for sample in check.samples}
        return {(group, *observed): next(iter(observed.values())) for group, observed in groups.items()} | dict(
            check.observed or {}
        )

    for name, rule in rules.items():
        assert outcome(found.check(name)) == outcome(expected.check(name)), (rule, found.check(name).message)
        got, wanted = observations(found.check(name)), observations(expected.check(name))
        assert got.keys() == wanted.keys()
        assert all(alike(got[key], wanted[key]) for key in wanted), (got, wanted)


def random_column(name, rng):
    column, values = {"type": COLUMNS[name]}, [str(value) for value in VALUES[name]]
    options = {"required": True, "unique": True, "enum": rng.sample(values, 2)}
    if name in "st":
        options |= {"min_length": 1, "max_length": 2, "pattern": rng.choice([r"\w+", "a.*", r"[^a]?\S"])}
    elif name != "b":
        options |= {bound: rng.choice(values) for bound in ("minimum", "maximum", "exclusive_maximum")}
    for kind in rng.sample(sorted(options), rng.randint(0, 2)):
        policy = rng.choice([{}, {}, {"on_fail": "warn"}, {"tolerance": "40%"}, {"tolerance": 3}])
        column[kind] = {"value": options[kind], **policy}
    return column


@pytest.mark.parametrize("seed", range(12))
def test_contracts_give_the_same_counts(database, seed):
    rng = random.Random(seed)
    frame, table = table_for(database, rng, rng.choice([5, 30, 150]), special_floats(database, seed))
    names = rng.sample(sorted(TYPES), 4)
    contract = {
        "columns": COLUMNS | {name: random_column(name, rng) for name in names},
        "primary_key": "n",
        "unique_keys": [rng.sample(sorted(TYPES), 3)],
        "foreign_keys": [
            {"columns": [child], "references": {"columns": [parent]}}
            for child, parent in rng.sample([("s", "t"), ("day", "seen"), ("j", "n"), ("d", "e"), ("j", "x")], 2)
        ],
        "rules": {"groups": {"expect": "COUNT(*) < 3", "group_by": rng.sample(sorted(TYPES), 2)}},
    }
    where = rng.choice([None, generate("bool", 1, rng)[0]])
    expected, found = checked(frame, contract, where=where), checked(table, contract, where=where)
    outcomes = [{c.id: outcome(c) for c in report.checks if "type" not in c.kind} for report in (found, expected)]
    assert outcomes[0] == outcomes[1], where
    assert (found.rows, found.bad_rows, found.status) == (expected.rows, expected.bad_rows, expected.status)


PIECES = [
    *("a", "K", "é", "ſ", ".", r"\d", r"\W", r"\s", r"\pL", r"\P{Lu}", "[a-cé]", r"[^a\n]", r"[\]\\^&~-]", r"\.", "#"),
    *(" ", r"\n", "[[:punct:]]", r"\x{1F600}", "(a|b)", "(?i:k)", "(?i:[é])", "(?s:.)", r"[\s\S]", r"[^\D1]"),
]
MARKS = ["^", "$", r"\b", r"\B", r"\A", r"\z", "(?m)", "(?i)", "(?s)", "|"]


@pytest.mark.parametrize("seed", range(2))
def test_patterns_match_the_same_texts(database, seed):
    rng = random.Random(seed)

    def piece():
        return rng.choice(MARKS) if rng.random() < 0.3 else rng.choice(PIECES) + rng.choice(["", "", "*", "+", "{1,2}"])

    texts = ["".join(rng.choices("aAbkKKſséÉ1٣ \n\r.]\\^&#😀", k=rng.randint(0, 3))) for _ in range(120)]
    frame = pl.DataFrame({"n": range(len(texts)), "s": texts})
    patterns = ["".join(piece() for _ in range(rng.randint(1, 4))) for _ in range(60)]
    rules = {pattern: f"REGEXP_MATCHES(s, '{pattern}')" for pattern in patterns}
    for _ in range(20):  # codes of a fixed width, which PostgreSQL takes apart
        code = "".join(rng.choice(PIECES) + rng.choice(["", "{2}"]) for _ in range(rng.randint(1, 2)))
        rules[f"code {code}"] = rf"REGEXP_FULL_MATCH('x%_\xyzq' || s, 'x%_\\xyzq{code}')"
    contract = {"columns": {"n": "integer", "s": "string"}, "primary_key": "n", "rules": rules}
    expected, found = checked(frame, contract), checked(database.load(frame), contract)
    for pattern in rules:
        assert outcome(found.check(pattern)) == outcome(expected.check(pattern)), (
            pattern,
            found.check(pattern).message,
        )


@pytest.mark.parametrize("function", ["UPPER", "LOWER"])
def test_no_letter_changes_case_in_another_way(database, function):
    change = getattr(str, function.lower())
    letters = [letter for letter in map(chr, range(0x20, 0x500)) if letter.upper() != letter.lower()]
    letters = [letter for letter in letters if letter not in "ƛɤ"]  # their capitals came with Unicode 16
    plain = [letter for letter in letters if letter < "ŉ" or "Ѐ" <= letter <= "џ" or "α" <= letter <= "ώ"]
    contract = {"columns": {"s": "string", "t": "string"}, "rules": {"r": f"{function}(s) = t"}}
    for chosen, statuses in ((plain, ["passed"]), (letters, ["passed", "error"])):
        frame = pl.DataFrame({"s": chosen, "t": list(map(change, chosen))})
        assert checked(database.load(frame), contract).check("r").status in statuses
