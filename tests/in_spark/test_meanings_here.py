"""What Spark could get wrong in ways of its own: settings, types and names. Polars gives the verdict to meet."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest
from helpers import checked, statuses
from models.test_nested import CONTRACT as NESTED
from models.test_nested import found, records

import rowgate as rg


def verdicts(table):
    def shown(sample):
        return json.dumps(sample.values).replace("+00:00", "")  # only a frame's samples say that they are zoned

    return {
        check.id: (check.status, check.failed_rows, check.observed, sorted(map(shown, check.samples)))
        for check in table.checks
    }


def same_as_polars(frame, in_spark, contract):
    wanted = checked(frame, contract)
    assert verdicts(checked(in_spark, contract)) == verdicts(wanted)
    return {check.id: check.failed_rows for check in wanted.checks if check.status != "passed"}


def test_times_that_a_zone_skips_or_repeats(any_settings, load):
    # Apia has no 30 December 2011. St John's and Berlin skip or repeat the next hours, and calendars differ in 1582.
    moments = [datetime(2011, 12, 30, 12), datetime(2024, 3, 10, 2, 30), datetime(2024, 11, 3, 3, 45, 0, 1)]
    moments += [
        datetime(2024, 11, 3, 4, 45, 0, 1),
        datetime(2024, 10, 27, 1, 30),
        datetime(1582, 10, 10, 23, 59, 59, 9),
    ]
    frame = pl.DataFrame({"naive": moments, "zoned": [moment.replace(tzinfo=UTC) for moment in moments]})
    column = {"type": "datetime", "unique": True, "maximum": "2011-12-30T11:59:59"}
    rules = {
        "same": "naive = zoned AND DATE(naive) = DATE(zoned) AND zoned + INTERVAL '1' MONTH > naive",
        "day": "DAY(naive) NOT IN (30, 10) OR HOUR(zoned) = 2",
        "ends": "MIN(naive) = MAX(zoned)",
    }
    contract = {"columns": {"naive": column, "zoned": column}, "rules": rules}
    in_spark = load(frame, any_settings)
    assert same_as_polars(frame, in_spark, contract) == {"naive.maximum": 5, "zoned.maximum": 5, "day": 2, "ends": 0}
    last = {"query": "SELECT MAX(zoned) FROM this", "where": "MONTH(zoned) = 10", "equals": "2024-10-27T01:30:00Z"}
    assert checked(in_spark, {"columns": contract["columns"], "rules": {"last": last}}).check("last").status == "passed"


def test_wide_decimals_keep_their_last_place(any_settings, load):
    tiny, large = Decimal("0.000000000000000001"), Decimal("9" * 20 + "." + "9" * 18)
    frame = pl.DataFrame({"a": [tiny, Decimal(2)], "b": [tiny, large]}, dict.fromkeys("ab", pl.Decimal(38, 18)))
    rules = {
        "sum": "a + a IN (0.000000000000000002, 4)",
        "product": "a * 3 IN (0.000000000000000003, 6) AND a * 0.5 > 0",
        "rounded": "ROUND(a, 17) = a",
        "total": "SUM(a) = 2.000000000000000001",
        "too large": "b + b > 0",
        "rounded up": "ROUND(b) > 0",
    }
    table = checked(load(frame, any_settings), {"columns": dict.fromkeys("ab", "decimal(38,18)"), "rules": rules})
    assert statuses(table) == {"rounded": "failed", "too large": "error", "rounded up": "error"}
    assert table.check("rounded").failed_rows == 1


def test_zeros_and_nan_in_files_lists_and_powers(spark, load):
    frame = pl.DataFrame({"x": [-0.0, -0.0, float("nan"), 1e300], "n": [1, 2, 3, 4]})
    rules = {
        "listed": f"-x IN ({', '.join(map(str, range(20)))})",
        "zero": "x <> 0",
        "floor": "FLOOR(x) = x",
        "power": "POWER(1, x) = 1",
        "whole": "CAST(4611686018427387904e0 * SIGN(n) AS INTEGER) = 4611686018427387904",
    }
    contract = {"columns": {"x": {"type": "number", "enum": list(range(20)), "unique": True}, "n": "integer"}}
    faults = same_as_polars(frame, load(frame), contract | {"rules": rules})
    assert faults == {"x.enum": 2, "x.unique": 2, "listed": 2, "zero": 2, "floor": 1}


def test_odd_names_and_variables(any_settings, load):
    names = ["a.b", "a`b", "{x}", "${env:HOME}", "Name", "name", "this", "f0", "id", "a b", ".*"]
    frame = pl.DataFrame({name: [f"${{env:HOME}}{at}", "\\'"] for at, name in enumerate(names)})
    columns = {name: {"type": "string", "enum": [f"${{env:HOME}}{at}"]} for at, name in enumerate(names)}
    in_spark = load(frame, any_settings)
    assert same_as_polars(frame, in_spark, {"columns": columns}) == {f"{name}.enum": 1 for name in names}
    query = {"query": "SELECT COUNT(*) FROM this WHERE f0 = '${env:HOME}7'", "equals": 1}
    valid, rejected, report = rg.split(in_spark, {"columns": columns, "rules": {"q": query}}, run_id="${x}'")
    assert (report.ok, valid.columns, list(map(tuple, valid.collect()))) == (True, names, frame.rows()[:1])
    assert (rejected.first()["_failed"], rejected.first()["_run_id"]) == ([f"{name}.enum" for name in names], "${x}'")


def test_a_name_that_appears_twice(spark):
    table = checked(spark.sql("SELECT 1 AS a, 2 AS a"), {"columns": {"a": {"type": "integer", "maximum": 1}}})
    assert statuses(table) == {"a.duplicate_column": "failed"}


def test_collations_and_padding_have_no_say(spark, tmp_path):
    spark.sql("CREATE TABLE codes (folded STRING COLLATE UTF8_LCASE, padded CHAR(3), short VARCHAR(3)) USING parquet")
    spark.sql("INSERT INTO codes VALUES ('a', 'a', 'a'), ('A', 'abc', 'a ')")
    column = {"type": "string", "enum": ["a", "abc"], "unique": True, "pattern": "[a-z]+"}
    frame = pl.DataFrame({"folded": ["a", "A"], "padded": ["a  ", "abc"], "short": ["a", "a "]})
    contract = {"columns": dict.fromkeys(frame.columns, column), "rules": {"same": "folded = short"}}
    assert set(same_as_polars(frame, spark.table("codes"), contract).values()) == {1}
    assert checked(rg.table(spark, "default.codes"), contract).bad_rows == 2


def test_other_types(any_settings):
    frame = any_settings.sql(
        "SELECT INTERVAL '-1 00:00:00.000001' DAY TO SECOND AS span, INTERVAL '2' HOUR AS hours, NULL AS nothing,"
        " INTERVAL '1' MONTH AS months, X'ff' AS bytes, DATE '+10000-01-01' AS far, TINYINT(1) AS small"
    )
    columns = {
        "span": {"type": "duration", "minimum": "-P1D"},
        "hours": {"type": "duration", "enum": ["PT2H"]},
        "nothing": {"type": "date", "required": True},
        "months": "duration",
        "bytes": {"type": "any", "required": True, "unique": True},
        "far": {"type": "date", "maximum": "9999-12-31"},
        "small": "int8",
    }
    table = checked(frame, {"columns": columns})
    assert set(statuses(table)) == {"span.minimum", "nothing.required", "months.column_type", "far.maximum"}
    assert table.check("far.maximum").samples[0].value.endswith("10000-01-01")


def test_times_of_day_keep_their_nanoseconds(any_settings):
    frame = any_settings.sql("SELECT CAST('23:59:59.00000000' || id AS TIME(9)) AS t FROM RANGE(2)")
    table = checked(frame, {"columns": {"t": {"type": "time", "unique": True, "maximum": "23:59:59"}}})
    assert (statuses(table), table.bad_rows) == ({"t.maximum": "failed"}, 1)


def test_a_query_rules_samples_can_be_saved(any_client):
    frame = any_client.sql("SELECT 1 AS id, ARRAY(STRUCT(1 AS a)) AS a, MAP('k', X'00') AS m, INTERVAL '1' DAY AS d")
    rule = {"query": "SELECT * FROM this", "no_rows": True}
    report = rg.check(frame, {"columns": {"id": "integer"}, "rules": {"none": rule}})
    (sample,) = json.loads(json.dumps(report.to_dict()))["tables"][0]["checks"][-1]["samples"]
    assert list(sample["values"]) == frame.columns


def test_java_has_no_say_in_patterns(spark, load):
    texts = ["a😀a", "ab" * 50_000, "x" * 100_000, "a@example.com", "QUJD" * 30_000]
    frame = pl.DataFrame({"s": texts, "mail": texts, "code": texts})
    columns = {
        "s": "string",
        "mail": {"type": "string", "format": "email"},
        "code": {"type": "string", "format": "binary"},
    }
    rules = {"inside": r"NOT REGEXP_MATCHES(s, '^a.?\B.?a$') AND REGEXP_MATCHES(s, '\B')"}
    in_spark = load(frame)
    assert same_as_polars(frame, in_spark, {"columns": columns, "rules": rules})["mail.type"] == 4


@pytest.mark.parametrize("pattern", ["(a|b|😀)*", "((((a|b)|😀)?c?)d?)+", "(.)*", "(a+b?|😀|b)*"])
def test_a_text_that_would_overflow_javas_stack_is_an_error(pattern, load):
    frame = pl.DataFrame({"s": ["a😀" * length for length in (*range(1, 800, 7), 100_000)]})
    contract = {"columns": {"s": {"type": "string", "pattern": pattern}}}
    in_spark = load(frame)
    assert "too long" in checked(in_spark, contract).check("s.pattern").message
    assert checked(in_spark, contract, where="LENGTH(s) < 200").status == "passed"


def test_arrays_and_structs(contrary, load):
    rows = records(0, 300, typed=True)
    wanted = found(rows)
    assert len(wanted) >= 18
    assert found(load(pl.DataFrame(rows, infer_schema_length=None), contrary), NESTED) == wanted


def test_typed_values_inside(any_settings, load):
    moment = datetime(2011, 12, 30, 12, 0, 0, 5)
    part = {"at": moment, "zoned": moment.replace(tzinfo=UTC), "day": date(2024, 1, 1), "text": moment, "a.b": 0.1}
    part |= {"tiny": Decimal("-0.00000001"), "n": 7, "x": float("nan")}
    frame = pl.DataFrame({"id": [1], "o": [part]})
    early = {"type": "datetime", "maximum": "2011-12-30T12:00:00.000004"}
    parts = {
        "at": early,
        "zoned": early,
        "day": {"type": "date", "maximum": "2023-12-31"},
        "text": "integer",
        "a.b": {"type": "decimal(2,1)", "enum": [0.2]},
        "tiny": {"type": "decimal(9,8)", "minimum": 0},
        "n": {"type": "array", "items": {"type": "integer", "required": True}},
        "x": {"type": "number", "minimum": 0},
        "N": {"type": "integer", "required": True},
    }
    contract = {"columns": {"id": "integer", "o": {"type": "object", "columns": parts}}, "primary_key": "id"}
    wanted = found(frame, contract)
    assert len(wanted) == len(parts)
    assert found(load(frame, any_settings), contract) == wanted


def test_whole_arrays_and_structs(contrary, load):
    times = [[datetime(2024, 1, 1, 0, 0, 0, micros)] for micros in (1, 2, 2)]
    frame = pl.DataFrame({"a": [*times, None], "o": [{"x": 1, "y": None}, {"x": 1, "y": 2}, None, {"x": 1, "y": 2}]})
    columns = {"a": {"type": "array", "unique": True}, "o": {"type": "object", "unique": True, "max_length": 1}}
    tables = [checked(data, {"columns": columns}) for data in (frame, load(frame, contrary))]
    wanted, got = ({check.id: (check.status, check.failed_rows) for check in table.checks} for table in tables)
    assert (got, got["a.unique"]) == (wanted, ("failed", 2))


def test_maps(any_settings):
    frame = any_settings.sql(
        "SELECT * FROM VALUES (1, MAP('k', 1)), (2, MAP('K', 1)), (3, MAP('k', 0, 'j', 2)), (4, MAP('k', 1)), (5, NULL)"
        " AS t (id, m)"
    )
    column = {"type": "object", "columns": {"k": {"type": "integer", "required": True, "minimum": 1}}}
    contract = {"columns": {"id": "integer", "m": column | {"unique": True, "max_length": 1}}, "primary_key": "id"}
    assert found(frame, contract) == {
        "m.k.required": [(2, "m.k")],
        "m.k.minimum": [(3, "m.k")],
        "m.max_length": [(3, None)],
        "m.unique": [(1, None), (4, None)],
    }


def test_fields_that_differ_by_case_are_an_error(any_settings):
    frame = any_settings.sql("SELECT NAMED_STRUCT('a', 1, 'A', 2) AS o")
    assert statuses(checked(frame, {"columns": {"o": {"type": "object", "columns": {"a": "integer"}}}})) == {
        "o.a.type": "error"
    }


def test_a_wide_contract(load):
    frame = pl.DataFrame({f"c{at}": [1, at % 50, None if at == 7 else 1, 1] for at in range(500)})
    contract = {"columns": {name: {"type": "integer", "required": True, "minimum": 1} for name in frame.columns}}
    valid, rejected, report = rg.split(load(frame), contract)
    assert (valid.count(), len(statuses(report.tables[0])), len(rejected.columns)) == (2, 11, 1503)
    assert [(row["_row"], len(row["_failed"])) for row in rejected.collect()] == [(1, 10), (2, 1)]


def test_keys_at_the_ends_of_a_word(load):
    numbers = [0, 63, 64, -1, -64, -65, 2**63 - 1, -(2**63), 31, 32, 95]
    frame = pl.DataFrame({"all": [*numbers, 5], "twice": [*numbers, 63], "low": [*numbers, -(2**63)]})
    contract = {"columns": {name: {"type": "integer", "unique": True} for name in frame.columns}}
    assert same_as_polars(frame, load(frame), contract) == {"twice.unique": 2, "low.unique": 2}


def test_durations_never_wrap(contrary, load):
    frame = pl.DataFrame({"d": [timedelta(days=100_000_000)] * 2})
    table = checked(load(frame, contrary), {"columns": {"d": "duration"}, "rules": {"twice": "d + d > d"}})
    assert statuses(table) == {"twice": "error"}
