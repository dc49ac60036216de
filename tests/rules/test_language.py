import random
import re

import duckdb
import polars as pl
import pytest
from helpers import checked, failures

import rowgate as rg

COLUMNS = {"n": "integer", "x": "number", "s": "string", "day": "date", "Unit Price": "number", "tags": "array"}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("n > 0 junk", "not a valid SQL expression"),
        ("n > 0; DROP TABLE t", "SQL expression"),
        ("s = 'open", "never closed"),
        ("", "SQL expression"),
        ("n + 1", "must be true or false"),
        ("n > 'a'", "Cannot combine integer with string"),
        ("s > 1", "Cannot combine string with integer"),
        ("day > 1", "Cannot combine date with integer"),
        ("day > '01/02/2024'", "not a valid date"),
        ("day * 2 > day", "Cannot calculate date * integer"),
        ("x % 2 = 0", "not exact"),
        ("n = NULL", "IS NULL"),
        ("n NOT IN (1, NULL)", "never false"),
        ('s = "paid"', "single quotes"),
        ('"unit price" > 0', 'Did you mean "Unit Price"?'),
        ("LENGHT(s) > 0", 'Did you mean "LENGTH"?'),
        ("LENGTH(s, 2) > 0", "cannot take 2 arguments"),
        ("LENGTH(n) > 0", "needs a value of type string"),
        ("n AND TRUE", "needs a value of type boolean"),
        ("RANDOM() < 1", "rule language"),
        ("read_csv('secret') = 1", "rule language"),
        ("n IN (SELECT 1)", "rule language"),
        ("SUM(n) OVER () > 0", "rule language"),
        ("SUM(DISTINCT n) > 0", "rule language"),
        ("other.n > 0", "rule language"),
        ("s LIKE s", "constant"),
        ("CAST(x AS VARCHAR) = s", "engines do not agree"),
        ("CAST(s AS VARCHAR(2)) = s", "CAST takes"),
        ("n > AVG(n)", "must be inside an aggregate"),
        ("SUM(MAX(n)) > 0", "another aggregate"),
        ("QUANTILE(n, 2) > 0", "from 0 to 1"),
        ("tags = tags", "cannot be compared"),
        ("day - day > INTERVAL '1' MONTH", "vary in length"),
        ("day + INTERVAL '1.5' DAY > day", "whole number"),
        ("(" * 500 + "n > 0" + ")" * 500, "expression"),
        ("NULLIF(" * 20 + "n" + ", 1)" * 20 + " > 0", "parts"),
    ],
    ids=lambda value: value[:30],
)
def test_refused_when_the_contract_loads(rule, message):
    with pytest.raises(rg.ContractError, match=re.escape(message)):
        rg.load({"columns": COLUMNS, "rules": {"r": rule}})


def test_random_tokens_load_or_are_refused_cleanly():
    words = (
        "n x s day ( ) ( ) , + - * / % = < AND OR NOT IN IS NULL TRUE 1 2.5 'a' CASE WHEN THEN END INTERVAL DAY LIKE"
    )
    words += (
        " COUNT( SUM( ROUND( LEFT( TRIM( SUBSTRING( CAST( EXTRACT( POSITION( AS DATE FROM FILTER( WHERE DISTINCT :: ||"
    )
    rng, loaded = random.Random(1), 0
    for _ in range(3000):
        try:
            rg.load(
                {
                    "columns": COLUMNS,
                    "rules": {
                        "r": " ".join(rng.choices(words.split(), k=rng.randint(1, 6)))
                        + rng.choice(["", ")", ") > 0", " > 0"])
                    },
                }
            )
            loaded += 1
        except rg.ContractError:
            pass
    assert 10 < loaded < 1000


def test_names_that_need_care():
    frame = pl.DataFrame({"Unit Price": [1, -1], "order": [1, 2], "^.*$": [1, -1], "*": [-1, 1], "row": [5, 5]})
    rules = {"a": '"Unit Price" > 0', "b": "ORDER < 2", "c": '"^.*$" > 0', "d": '"*" > 0', "e": '"row" = 5'}
    for data in (frame, frame.lazy()):
        table = checked(data, {"columns": dict.fromkeys(frame.columns, "integer"), "rules": rules})
        assert failures(table) == {"a": [1], "b": [1], "c": [1], "d": [0]}


def test_a_long_list_of_alternatives():
    rule = " OR ".join(f"n = {number}" for number in range(400))
    assert failures(checked(pl.DataFrame({"n": [399, 400]}), {"columns": {"n": "integer"}, "rules": {"r": rule}})) == {
        "r": [1]
    }


ATOMS = r"a b é 7 - & ~ . \. \d \w \s \D \W \S [ab] [^a] [a&&b] [a-] [\d-] [^\W_] []a] [[:alpha:]]"
ATOMS += r" [[:^digit:]] \pL \p{Lu} \PL \x41 \x{e9} \n \< \Qa.\E [~~] [+--] (?i:a) (?s:.) { } a{,2}"


def random_pattern(rng, depth=2):
    parts = []
    for _ in range(rng.randint(1, 3)):
        atom = rng.choice(ATOMS.split())
        if depth and rng.random() < 0.3:
            atom = f"{rng.choice(['(', '(?:'])}{random_pattern(rng, depth - 1)}|{random_pattern(rng, depth - 1)})"
        parts.append(
            rng.choice(["", "", "", "", "", r"\b", "^"])
            + atom
            + rng.choice(["", "", "*", "+", "?", "{1,2}", "*?", "$"])
        )
    return "".join(parts)


def test_patterns_match_what_re2_matches():
    rng = random.Random(2)
    texts = ["".join(rng.choices("aabA7٣é_-&~.,< \n\t\u00a0]{", k=rng.randint(0, 3))) for _ in range(300)]
    patterns = {f"p{number}": random_pattern(rng) for number in range(300)}
    columns = {name: {"type": "string", "pattern": pattern} for name, pattern in patterns.items()}
    table = rg.check(pl.DataFrame(dict.fromkeys(patterns, texts)), {"columns": columns}, samples=0).tables[0]
    database = duckdb.connect()
    database.execute("CREATE TABLE texts AS SELECT UNNEST(?) AS text", [texts])
    for name, pattern in patterns.items():
        [(misses,)] = database.execute(
            "SELECT COUNT(*) FROM texts WHERE NOT regexp_full_match(text, ?)", [pattern]
        ).fetchall()
        assert table.check(f"{name}.pattern").failed_rows == misses, pattern


@pytest.mark.parametrize(
    "pattern", [r"(a)\1", "(?<!a)b", "a**", "a++", "(a", "a)", "[a", "[z-a]", r"\q", "a{2,1}", "a{1001}", "\\"]
)
def test_patterns_outside_re2_are_refused(pattern):
    with pytest.raises(rg.ContractError, match="The pattern cannot be used"):
        rg.load({"columns": {"s": {"type": "string", "pattern": pattern}}})
