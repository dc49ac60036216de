"""On random tables and contracts: no row is lost, what is published passes, and the engines reject the same rows."""

import json
import random
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest

import rowgate as rg

VALUES = {
    "integer": [0, 1, 2, 3, 5, 8, 13, -1],
    "number": [0.5, 1.0, 2.25, -0.5, 100.0, float("nan")],
    "string": ["a", "A", "b", "ab", "é", "x,y", 'q"'],
    "date": [date(2026, 1, day) for day in range(1, 7)],
}
CONSTRAINTS = {
    "integer": {"minimum": 0, "maximum": 8},
    "number": {"minimum": 0, "exclusive_maximum": 100},
    "string": {"pattern": "[a-z,é]+", "max_length": 2},
    "date": {"minimum": "2026-01-02"},
}
RULES = [
    "integer < 13 OR string = 'b'",
    "number * 2 <> integer",
    "COUNT(*) > 4",
    "MIN(integer) >= 0",
    "SUM(integer) < 70",
]


def example(seed):
    rng = random.Random(seed)

    def policy():
        return rng.choice([{}, {}, {"on_fail": "warn"}, {"tolerance": 2}, {"tolerance": f"{rng.randint(5, 25)}%"}])

    rows = rng.randint(8, 30)
    cells = {
        type: [None if rng.random() < 0.05 else rng.choice(values) for _ in range(rows)]
        for type, values in VALUES.items()
    }
    frame = pl.DataFrame({"at": range(rows), "key": [rng.randrange(rows * 6) for _ in range(rows)], **cells})
    columns = {
        type: {"type": type}
        | {
            kind: {"value": value, **policy()}
            for kind, value in {**kinds, "required": True}.items()
            if rng.random() < 0.3
        }
        for type, kinds in CONSTRAINTS.items()
    }
    return frame, {
        "columns": {"at": "integer", "key": "integer", **columns},
        "unique_keys": [{"columns": rng.choice([["key"], ["string", "integer", "date"]]), **policy()}],
        "rules": {f"rule{at}": {"expect": rule} for at, rule in enumerate(RULES) if rng.random() < 0.25},
        "max_quarantined": "80%",
    }


@pytest.mark.parametrize("seed", range(40))
def test_every_engine_parts_the_rows_alike(seed, write, postgresql, duckdb):
    frame, contract = example(seed)
    valid, rejected, wanted = rg.split(frame, contract)
    assert pl.concat([valid, rejected.select(frame.columns)]).sort("at").equals(frame)
    reasons = {at: sorted(failed) for at, failed in rejected.select("at", "_failed").rows()}

    def verify(data, to, read):
        with suppress(rg.DataFailed):
            rg.publish(data, contract, to=to, quarantine=True)
            assert wanted.ok
            assert rg.check(to, contract).ok
            assert sorted(at for (at,) in read("", '"at"')) == valid["at"].to_list()
            published.append(to)
        assert {int(at): sorted(json.loads(failed)) for at, failed in read("_quarantine", '"at", _failed')} == reasons

    published, file = [], write("in.csv", frame.write_csv())
    verify(file, "t.csv", lambda suffix, items: pl.read_csv(f"t{suffix}.csv").sql(f"SELECT {items} FROM self").rows())
    for database in (postgresql, duckdb):
        for data in (database.load(frame), file):
            name = database.new_name()
            verify(
                data,
                rg.table(database.url, name),
                lambda suffix, items, d=database, n=name: d.sql(f"SELECT {items} FROM {n}{suffix}"),
            )
    assert len(published) == 5 * wanted.ok


def test_the_examples_reach_every_outcome():
    reports = [rg.split(*example(seed)).report.tables[0] for seed in range(40)]
    assert sum(report.status == "warned" and report.bad_rows > 0 for report in reports) >= 20
    assert sum(report.status == "failed" for report in reports) >= 3


@pytest.mark.parametrize("seed", range(10))
def test_the_binary_copy_carries_each_value(seed, postgresql):
    rng = random.Random(seed)
    scale = rng.randint(0, 14)
    makers = {
        "int16": lambda: rng.randrange(-(2**15), 2**15),
        "integer": lambda: rng.randrange(-(2**63), 2**63),
        "number": lambda: rng.choice([rng.gauss() * 10.0 ** rng.randint(-300, 300), float("inf")]),
        f"decimal(18,{scale})": lambda: Decimal(rng.randrange(1 - 10**18, 10**18) // 10 ** rng.randint(0, 18)).scaleb(
            -scale
        ),
        "boolean": lambda: rng.random() < 0.5,
        "string": lambda: "".join(rng.choices('aé😀\\"\n', k=rng.randint(0, 20))),
        "date": lambda: date.fromordinal(rng.randint(1, 3_000_000)),
        "datetime": lambda: datetime(1, 1, 1) + timedelta(microseconds=rng.randrange(3 * 10**17)),
    }
    types, gaps = rng.sample(list(makers), len(makers)), rng.sample(list(makers), 4)
    rows = [tuple(None if type in gaps and rng.random() < 0.3 else makers[type]() for type in types) for _ in range(99)]
    frame = pl.DataFrame(rows, types, orient="row").cast(
        {"int16": pl.Int16, f"decimal(18,{scale})": pl.Decimal(18, scale)}
    )
    rg.publish(
        frame, {"columns": {type: type for type in types}}, to=rg.table(postgresql.url, name := postgresql.new_name())
    )
    assert postgresql.sql(f"SELECT * FROM {name}") == rows
