"""Large tables take shortcuts that small ones do not. Plain Python gives the right answers."""

import random
from collections import Counter

import polars as pl
import pytest

import rowgate as rg

ROWS = 25_000
NUMBERS = {
    "dense": lambda rng: rng.randint(-500, 2 * ROWS),
    "sparse": lambda rng: rng.randint(-ROWS, ROWS) * 7919,
    "extreme": lambda rng: rng.choice([-(2**63), 2**63 - 1, 2**63 - rng.randint(1, ROWS), rng.randint(0, 9)]),
    "at the top": lambda rng: 2**63 - rng.randint(1, ROWS),
    "at the bottom": lambda rng: rng.randint(0, ROWS) - 2**63,
    "null": lambda rng: None,
}


def numbers(kind, rng):
    return [None if rng.random() < 0.01 else NUMBERS[kind](rng) for _ in range(ROWS)]


def rejected(columns, contract, **options):
    """The checks that each bad row fails."""
    bad = rg.split(pl.DataFrame(columns), {**contract, "max_quarantined": "100%"}, **options).rejected
    return dict(bad.select("_row", "_failed").rows())


@pytest.mark.parametrize("parents", NUMBERS)
@pytest.mark.parametrize("children", NUMBERS)
def test_integer_foreign_keys(children, parents):
    rng = random.Random(children + parents)
    own, known = numbers(children, rng), numbers(parents, rng)
    contract = {"columns": {"k": "integer"}, "foreign_keys": [{"columns": ["k"], "references": {"table": "p"}}]}
    parent = pl.DataFrame({"k": known}, {"k": pl.Int64})
    found = rejected({"k": pl.Series(own, dtype=pl.Int64)}, contract, refs={"p": parent})
    fine = {*known, None}
    assert list(found) == [at for at, key in enumerate(own) if key not in fine]
    assert parent["k"].to_list() == known


@pytest.mark.parametrize("kind", NUMBERS)
@pytest.mark.parametrize("key", [["k"], ["text"], ["text", "other"]])
def test_duplicates(key, kind):
    rng = random.Random(kind)
    values = numbers(kind, rng)
    columns = {"k": values, "text": [value and str(value) for value in values], "other": rng.choices("ab", k=ROWS)}
    columns["text"] = [text or None for text in columns["text"]]
    keys = list(zip(*map(columns.get, key), strict=True))
    counts = Counter(keys)
    contract = {"columns": {"k": "integer", "text": "string", "other": "string"}, "unique_keys": [key]}
    assert list(rejected(columns, contract)) == [at for at, k in enumerate(keys) if counts[k] > 1 and None not in k]


@pytest.mark.parametrize("checks", [1, 5, 70])
def test_each_row_lists_the_checks_that_it_fails(checks):
    values = random.Random(checks).choices(range(checks + 1), k=ROWS)
    rules = {f"at least {bound}": f"n >= {bound}" for bound in range(1, checks + 1)}
    found = rejected({"n": values}, {"columns": {"n": "integer"}, "rules": rules})
    assert found == {at: list(rules)[n:] for at, n in enumerate(values) if n < checks}


def test_long_text_is_measured_in_characters():
    texts = [None, *(letter * size for letter in "aü€😀" for size in (0, 75, 100, 150, 299, 300, 301, 1200, 1201))]
    column = {"type": "string", "min_length": 300, "max_length": 300}
    found = rejected({"t": texts}, {"columns": {"t": column}})
    wrong = {at: len(text) for at, text in enumerate(texts) if text is not None and len(text) != 300}
    assert found == {at: ["t.min_length" if size < 300 else "t.max_length"] for at, size in wrong.items()}
