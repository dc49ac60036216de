"""A dataframely schema rejects the rows that its own `filter` rejects."""

import math
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import dataframely as dy
import polars as pl
import pytest
import warehouses
from helpers import checked, statuses
from polars.testing import assert_frame_equal

import rowgate as rg

FLOATS = [-1.5, -0.0, 0.0, 0.1, 0.3, 2.0, math.nan, math.inf, -math.inf]
TEXTS = ["", "a", "ab", "é", "éé", "ab1", "٣", "a\nb", " A", "😀"]
DAYS = [date(2026, 1, 1), date(2026, 1, 2), date(2026, 2, 1)]
MOMENTS = [datetime(2026, 1, 1), datetime(2026, 1, 1, 0, 0, 1), datetime(2026, 1, 1, 5)]
ZONED = [moment.replace(tzinfo=UTC) for moment in MOMENTS]
FLOAT_OPTIONS = [{}, {"allow_nan": True}, {"allow_inf": True}, {"allow_nan": True, "allow_inf": True}]
# Each kind of column: how to make it, the values to draw from, and its options beside bounds.
PLAIN = [
    (dy.Int8, [-128, 0, 1, 5, 127], [{}]),
    (dy.Integer, [-(2**63), 0, 1, 2**63 - 1], [{}]),
    (lambda **given: dy.Int32(is_in=[1, 5], **given), [0, 1, 5], None),
    (dy.Float64, FLOATS, FLOAT_OPTIONS),
    (dy.Float, FLOATS, FLOAT_OPTIONS),
    (lambda **given: dy.Decimal(6, 2, **given), [Decimal("-1.50"), Decimal("0.10"), Decimal("9999.99")], [{}]),
    (dy.Date, DAYS, [{}]),
    (dy.Datetime, MOMENTS, [{}]),
    (dy.Bool, [True, False], None),
    (lambda **given: dy.String(min_length=2, **given), TEXTS, None),
    (lambda **given: dy.String(max_length=2, **given), TEXTS, None),
    *((lambda regex=regex, **given: dy.String(regex=regex, **given), TEXTS, None) for regex in (r"\d", "^a.*$", "b$")),
]
OTHERS = [
    (dy.UInt64, [0, 1, 2**64 - 1], [{}]),
    (dy.Float32, FLOATS, FLOAT_OPTIONS),
    (lambda **given: dy.Decimal(None, 1, **given), [Decimal("0.1"), Decimal("1.0"), Decimal(10**30)], [{}]),
    (lambda **given: dy.Date(resolution="1mo", **given), DAYS, None),
    (lambda **given: dy.Datetime(time_zone="UTC", time_unit="ns", **given), ZONED, [{}]),
    (lambda **given: dy.Datetime(resolution="1h", time_unit="ms", **given), MOMENTS, None),
    (dy.Time, [time(0), time(1, 30), time(23, 59, 59, 1)], [{}]),
    (dy.Duration, [timedelta(-1), timedelta(0), timedelta(microseconds=1)], [{}]),
    *(
        (lambda r=regex, **given: dy.String(regex=r, **given), TEXTS, None)
        for regex in (r"(?i)^A", r"\ba\b", r"(?m)^b")
    ),
    (lambda **given: dy.Enum(["b", "a"], **given), ["a", "b"], None),
    (dy.Categorical, TEXTS, None),
    (dy.Binary, [b"", b"\xff", b"a"], None),
    (lambda **given: dy.List(dy.Int64(min=0), max_length=1, **given), [[], [1], [-1], [None], [1, 2]], None),
    (lambda **given: dy.List(dy.String(primary_key=True), min_length=1, **given), [[], ["a"], ["a", "a"]], None),
    (lambda **given: dy.Array(dy.Int8(max=1), 2, **given), [[0, 1], [1, 2]], None),
    (lambda **given: dy.Struct({"x": dy.Int64(min=0)}, **given), [{"x": 1}, {"x": -1}, {"x": None}], None),
]


def random_case(draw, kinds, custom):
    members, data = {"row": dy.Int64()}, {}
    rows = draw.choice([0, 2, 4, 12, 12])
    for at, (make, values, options) in enumerate(draw.sample(kinds, draw.choice([1, 2, 3]))):
        given = draw.choice([{}, {"nullable": True}, {"nullable": True}, {"primary_key": True}])
        given |= {"unique": True} if draw.random() < 0.25 else {}
        if options:
            bound = draw.choice([value for value in values if not isinstance(value, float) or math.isfinite(value)])
            given |= draw.choice(options) | {draw.choice(["min", "max", "min_exclusive", "max_exclusive"]): bound}
        given |= (
            {"check": lambda value: value.is_first_distinct()} if custom and options and draw.random() < 0.2 else {}
        )
        column = members[f"c{at}"] = make(**given)
        data[f"c{at}"] = pl.Series(draw.choices([*values, None], k=rows), dtype=column.dtype)
    if custom and draw.random() < 0.5:
        members["odd_or_empty"] = dy.rule()(lambda cls: (pl.col("row") % 2 == 1) | cls.c0.col.is_null())
        members["small_group"] = dy.rule()(lambda cls: pl.len().over(pl.col("row") % 5) < 3)
    return type("Drawn", (dy.Schema,), members), pl.DataFrame({**data, "row": pl.int_range(rows, eager=True)})


@pytest.mark.parametrize("seed", range(20))
def test_the_same_rows_are_rejected(seed):
    draw = random.Random(seed)
    for _ in range(25):
        schema, frame = random_case(draw, PLAIN + OTHERS, custom=True)
        frame = frame.with_columns(extra=1)
        good, failure = schema.filter(frame)
        valid, rejected, report = rg.split(frame, schema)
        assert_frame_equal(valid, good), schema
        assert rejected["row"].to_list() == failure.invalid()["row"].to_list(), schema
        assert rg.check(frame.lazy(), schema).tables[0].bad_rows == report.tables[0].bad_rows == len(failure), schema


@pytest.mark.slow
def test_the_same_count_in_sql(by_url):
    draw, compared = random.Random(3), 0
    for _ in range(40):
        schema, frame = random_case(draw, PLAIN[1:2] + PLAIN[3:], custom=False)
        try:
            table = checked(by_url.load(frame), schema)
        except warehouses.Unstorable:
            continue
        assert (table.status != "error", table.bad_rows) == (True, len(schema.filter(frame)[1])), (schema, frame)
        compared += 1
    assert compared > 20


class Order(dy.Schema):
    """One row for each order."""

    id = dy.Int64(primary_key=True, description="The shop's number.", metadata={"owner": "sales"})
    email = dy.String(alias="e-mail", regex="@", metadata={"sensitive": True})
    status = dy.Enum(["new", "paid"])
    at = dy.Datetime(time_zone="Europe/Oslo", time_unit="ms")
    sizes = dy.List(dy.Int32(min=1), nullable=True)

    @dy.rule()
    def paid_by_day(cls):
        return (cls.status.col == "new") | (cls.at.col.dt.hour() >= 8)


ORDERS = """\
id,e-mail,status,at,sizes,other
1,a@example.com,paid,2026-01-01T07:30:00Z,[1],x
2,b@example.com,paid,2026-01-01T06:30:00Z,,x
3,top-secret,new,2026-01-01T06:30:00Z,[2],x
4,d@example.com,lost,2026-01-01T12:00:00Z,"[3,0]",x
"""


def test_a_file_is_checked_and_published_in_the_schemas_types(write):
    report = rg.publish(write("orders.csv", ORDERS), Order, to="orders.parquet", quarantine=True)
    assert statuses(report.tables[0]) == dict.fromkeys(
        ("e-mail.pattern", "status.enum", "sizes.inner_min", "paid_by_day"), "warned"
    )
    assert report.tables[0].check("paid_by_day").samples[0].values == {"status": "paid", "at": "2026-01-01T06:30:00Z"}
    assert "top-secret" not in report.to_json()
    assert Order.validate(pl.read_parquet("orders.parquet"))["id"].to_list() == [1]
    assert rg.check("orders.parquet", Order).ok


def test_pandas_has_the_same_verdict(write):
    frame = pl.read_csv(write("orders.csv", ORDERS), try_parse_dates=True)
    frame = frame.with_columns(pl.col("sizes").str.json_decode(pl.List(pl.Int64))).to_pandas()
    assert rg.split(frame, Order).valid["id"].tolist() == [1]
    assert rg.publish(frame, Order, to="orders.parquet", quarantine=True).tables[0].quarantined.rows == 3


@pytest.mark.parametrize(
    ("column", "dtype", "message"),
    [
        (dy.Float(), pl.Int64, "Int64 (expected Float64)"),
        (dy.Int64(nullable=True), pl.Null, "Null (expected Int64)"),
        (dy.String(), pl.Categorical, "Categorical (expected String)"),
        (dy.Enum(["a"]), pl.String, "String (expected Enum(categories=['a']))"),
        (dy.Datetime(), pl.Datetime("ns"), "time_unit='ns', time_zone=None) (expected Datetime(time_unit='us'"),
        (dy.List(dy.Int8()), pl.List(pl.Int64), "List(Int64) (expected List(Int8))"),
    ],
)
def test_types_are_exact(column, dtype, message):
    schema, frame = type("One", (dy.Schema,), {"a": column}), pl.DataFrame(schema={"a": dtype})
    assert not schema.is_valid(frame)
    assert message in checked(frame, schema).check("a.column_type").message


def test_polars_rules_are_errors_in_sql(sqlite):
    class Stock(dy.Schema):
        count = dy.Integer(min=0, check=lambda count: count % 2 == 0)

    table = sqlite.load(pl.DataFrame({"count": [-2, 1]}))
    assert statuses(checked(table, Stock)) == {"count.minimum": "failed", "count.check": "error"}
    assert statuses(checked(table, Stock, skip=["count.check"]))["count.check"] == "skipped"


def test_a_rule_that_cannot_run_is_an_error():
    class Broken(dy.Schema):
        text = dy.String(metadata={"sensitive": True}, check={"number": lambda text: text.cast(pl.Int8) > 0})
        empty = dy.rule()(lambda cls: cls.text.col == "")
        not_boolean = dy.rule()(lambda cls: cls.text.col.str.len_bytes())

    table = checked(pl.DataFrame({"text": ["top-secret"]}), Broken)
    assert statuses(table) == {"text.check__number": "error", "empty.rule": "failed", "not_boolean": "error"}
    assert "top-secret" not in repr(table)


def test_a_sensitive_field_masks_its_column():
    class People(dy.Schema):
        people = dy.List(dy.Struct({"id": dy.String(metadata={"sensitive": True}), "age": dy.Int64(min=0)}))

    table = checked(pl.DataFrame({"people": [[{"id": "top-secret", "age": -1}]]}), People)
    assert (table.bad_rows, "top-secret" in repr(table)) == (1, False)


def test_settings_and_severities(write):
    class Lenient(dy.Schema):
        a = dy.Int64(min=1, max=2, metadata={"dagster_dataframely": {"severity": {"max": "warn"}}})
        not_two = dy.rule()(lambda cls: cls.a.col != 2)
        __dagster_dataframely__ = {"severity": "warn"}
        __rowgate__ = {"checks": {"a.minimum": {"tolerance": "25%"}}, "rules": {"enough": "COUNT(*) > 9"}}

    assert statuses(checked(pl.DataFrame({"a": [0, 1, 2, 3]}), Lenient)) == {
        "a.maximum": "warned",
        "not_two": "warned",
        "enough": "failed",
    }
    with pytest.raises(rg.ContractError, match=r'no check "a.minimun". Did you mean "a.minimum"'):
        rg.load(type("Typo", (Lenient,), {"__rowgate__": {"checks": {"a.minimun": {}}}}))


def test_metadata_and_the_command(write, rowgate):
    column = rg.load(Order).columns["id"]
    assert (column.description, column.tags) == ("The shop's number.", {"owner": "sales"})
    assert rg.load(Order).description == "One row for each order."
    write("schemas.py", "import dataframely as dy\nclass Stock(dy.Schema):\n    count = dy.UInt8(max=9)\n")
    assert "count.maximum: 1 row" in rowgate("check", write("a.csv", "count\n10\n"), "-c", "schemas:Stock").out
    assert rowgate("check", write("none.csv", "count\n"), "-c", "schemas:Stock").code == 0
    assert rowgate("publish", "none.csv", "-c", "schemas:Stock", "--to", "out.csv").code == 1
