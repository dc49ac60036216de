"""One table of cases for what checks mean. Every kind of source runs all of them, and must agree."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import polars as pl

NAN, INF = float("nan"), float("inf")


@dataclass(frozen=True)
class Case:
    name: str
    data: dict
    columns: dict
    expect: dict  # for each check that does not simply pass: its failing positions, or a status and those
    contract: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    bad_rows: int | None = None
    beyond: dict = field(default_factory=dict)  # for each check, the databases in which it is an error instead

    def frame(self):
        # The first column keeps a row of nulls from being a blank line in a file.
        return pl.DataFrame(self.data).with_row_index("position").cast({"position": pl.Int64})


def decimals(*texts):
    return [text and Decimal(text) for text in texts]


def rules(**rules):
    return {"rules": rules}


INTEGERS = {"a": "integer", "b": "integer"}

CASES = [
    Case(
        "null fails only required",
        {"a": [1, None, 0]},
        {"a": {"type": "integer", "required": True, "minimum": 1, "enum": [1], "unique": True}},
        {"a.required": [1], "a.minimum": [2], "a.enum": [2]},
        bad_rows=2,
    ),
    Case(
        "bounds are inclusive unless exclusive",
        {"a": [0, 1, 2, 3, 4]},
        {"a": {"type": "integer", "minimum": 1, "maximum": 3, "exclusive_minimum": 1, "exclusive_maximum": 3}},
        {"a.minimum": [0], "a.maximum": [4], "a.exclusive_minimum": [0, 1], "a.exclusive_maximum": [3, 4]},
    ),
    Case(
        "multiples are exact, apart from a float's last bits",
        {"a": [10, -5, 7, None], "x": [0.3, 1234567.1, 0.35, 1e-9], "d": decimals("0.30", "0.35", "0.00", "-1.10")},
        {
            "a": {"type": "integer", "multiple_of": 5},
            "x": {"type": "number", "multiple_of": 0.1},
            "d": {"type": "decimal(4,2)", "multiple_of": 0.1},
        },
        {"a.multiple_of": [2], "x.multiple_of": [2, 3], "d.multiple_of": [1]},
    ),
    Case(
        "a percentage with < must not be reached",
        {"a": [1, 2, 3, None], "b": [1, 2, 3, None]},
        {"a": {"type": "integer", "required": {"tolerance": "<25%"}}, "b": {"required": {"tolerance": "<25.1%"}}},
        {"a.required": [3], "b.required": ("passed", [3])},
    ),
    Case(
        "times match with or without a fraction of a second",
        {
            "t": [time(), time(1, 2, 3, 400), time(1, 2, 3)],
            "d": [datetime(2026, 1, 1), datetime(2026, 1, 1, 0, 0, 0, 400), datetime(2026, 1, 2)],
        },
        {
            "t": {"type": "time", "enum": ["00:00:00", "01:02:03.0004"], "maximum": "01:02:03"},
            "d": {"type": "datetime", "enum": ["2026-01-01T00:00:00", "2026-01-01T00:00:00.0004"]},
        },
        {"t.enum": [2], "t.maximum": [1], "d.enum": [2], "clock": [1, 2]},
        rules(clock="CAST(d AS TIME) IN (TIME '00:00:00', TIME '09:00:00') AND t BETWEEN '00:00:00' AND '01:00:00'"),
    ),
    Case(
        "integer bounds are exact",
        {"a": [2**53, 2**53 + 1], "b": [0, 1]},
        {"a": {"type": "integer", "maximum": 2**53}, "b": {"type": "integer", "minimum": 0.5, "maximum": 10**30}},
        {"a.maximum": [1], "b.minimum": [0]},
    ),
    Case(
        "a float32 meets its own bound",
        {"x": pl.Series([0.1, 0.2], dtype=pl.Float32)},
        {"x": {"type": "float32", "maximum": 0.1, "enum": [0.1]}},
        {"x.maximum": [1], "x.enum": [1]},
    ),
    Case(
        "NaN is a value that meets no bound",
        {"x": [NAN, 1.0, INF, -0.0]},
        {"x": {"type": "number", "required": True, "minimum": 0, "maximum": 5, "enum": [0, 1]}},
        {"x.minimum": [0], "x.maximum": [0, 2], "x.enum": [0, 2]},
    ),
    Case(
        "NaN in rules follows IEEE 754",
        {"x": [NAN, NAN, 1.0], "y": [NAN, None, 1.0]},
        {"x": "number", "y": "number"},
        {"same": [0], "differ": [2], "above": [0, 1], "largest": [0, 1], "known": [0, 1]},
        rules(
            same="x = y",
            differ="x <> y",
            above="x > 0",
            negated="NOT x > 5",
            largest="GREATEST(x, 2) = 2",
            known="NOT ISNAN(x)",
        ),
    ),
    Case(
        "NaN spreads through aggregates",
        {"x": [1.0, NAN, 3.0]},
        {"x": "number"},
        {name: [] for name in ("MIN", "MAX", "SUM", "AVG", "MEDIAN", "STDDEV")},
        rules(**{name: f"{name}(x) >= 0" for name in ("MIN", "MAX", "SUM", "AVG", "MEDIAN", "STDDEV")}),
    ),
    Case(
        "every row that shares a key fails",
        {"a": [1, 2, 1, None, None, 1], "x": [0.0, -0.0, NAN, NAN, 1.0, 2.0]},
        {"a": {"type": "integer", "unique": True}, "x": {"type": "number", "unique": True}},
        {"a.unique": [0, 2, 5], "x.unique": [0, 1, 2, 3]},
        bad_rows=5,
    ),
    Case(
        "a primary key is required, and keys with a null part are passed over",
        {"a": [1, 1, 1, 2, 2], "b": [1, 1, 2, None, None]},
        INTEGERS,
        {"b.required": [3, 4], "primary_key": [0, 1], "b+a.unique": [0, 1]},
        {"primary_key": ["a", "b"], "unique_keys": [["b", "a"]]},
    ),
    Case(
        "a foreign key",
        {"a": [1, 2, 1, None, 9], "s": ["x", "x", "y", "z", None]},
        {"a": "integer", "s": "string"},
        {"a+s.foreign_key": [1, 2]},
        {"foreign_keys": [{"columns": ["a", "s"], "references": {"table": "parent", "columns": ["id", "s"]}}]},
        {"refs": {"parent": pl.DataFrame({"id": pl.Series([1, 2, None], dtype=pl.UInt8), "s": ["x", "y", "y"]})}},
        bad_rows=2,
    ),
    Case(
        "a self-reference looks beyond where, and rejects no rows",
        {"a": [1, 2, 3, 4], "b": [9, 1, 4, 7]},
        INTEGERS,
        {"b.foreign_key": [3]},
        {"foreign_keys": [{"columns": ["b"], "references": {"columns": ["a"]}}]},
        {"where": "a > 1"},
        bad_rows=0,
    ),
    Case(
        "a foreign key without its table is an error",
        {"a": [1]},
        {"a": "integer"},
        {"a.foreign_key": ("error", [])},
        {"foreign_keys": [{"columns": ["a"], "references": {"table": "parent"}}]},
    ),
    Case(
        "a row rule that gives NULL passes",
        {"a": [1, None, 3, 3], "b": [2, 2, 2, 0]},
        INTEGERS,
        {"ordered": [2, 3], "ratio": [2], "some": [2]},
        rules(ordered="a < b", ratio="a / b < 1", some={"expect": "a < b", "where": "b = 2"}),
    ),
    Case(
        "a table rule that gives NULL fails",
        {"a": [1, 2]},
        {"a": "integer"},
        {"least": [], "total": []},
        rules(
            least={"expect": "MIN(a) > 0", "where": "a > 5"},
            total={"expect": "SUM(a) = 0", "where": "a > 5"},
            none={"expect": "COUNT(*) = 0", "where": "a > 5"},
            negative="COUNT(*) - 5 < 0",
            ones="SUM(1) = 2",
        ),
    ),
    Case(
        "a group rule fails the rows of each failing group, and nulls form a group",
        {"a": [1, 2, 1, None, None, 3], "b": [5, 5, 5, 5, 5, None]},
        INTEGERS,
        {"few": [0, 3], "some": [5]},
        rules(
            few={"expect": "COUNT(*) < 2", "group_by": ["a"]},
            some={"expect": "MAX(b) > COALESCE(a, 0)", "group_by": "a"},
        ),
        bad_rows=0,
    ),
    Case("no rows", {"a": [1]}, {"a": "integer"}, {"empty": []}, options={"where": "a > 1"}),
    Case("no rows, allowed", {"a": [1]}, {"a": "integer"}, {}, {"allow_empty": True}, {"where": "a > 1"}),
    Case(
        "where picks the rows, also by a column outside the contract",
        {"a": [0, 0, 1, 1], "region": ["EU", "US", "EU", None]},
        {"a": {"type": "integer", "minimum": 1, "unique": True}},
        {"a.minimum": [0]},
        rules(two="COUNT(*) = 2"),
        {"where": "region = 'EU'"},
    ),
    Case(
        "a pattern matches the whole value, with ASCII shorthands",
        {"s": ["a1", "a1\n", "xa1", "a٣", "b", "bc"]},
        {"s": {"type": "string", "pattern": r"a\d|b"}},
        {"s.pattern": [1, 2, 3, 5]},
    ),
    Case(
        "length counts code points, and comparison goes by them",
        {"s": ["日本", "😀😀😀", "e\u0301", "B"]},
        {"s": {"type": "string", "min_length": 2, "max_length": 2}},
        {"s.min_length": [3], "s.max_length": [1], "after": [3]},
        rules(after="s > 'a'"),
    ),
    Case(
        "string formats are part of the type",
        {"s": ["a@example.com", "a@b", None]},
        {"s": {"type": "string", "format": "email", "min_length": 5}},
        {"s.type": [1]},
    ),
    Case(
        "integers never wrap",
        {"a": [2**62, -(2**63)], "b": pl.Series([100_000, 100_000], dtype=pl.Int32)},
        INTEGERS,
        {"cube": ("error", [])},
        rules(
            square="a * a > 0 AND b * b = 10000000000",
            absolute="ABS(a) > 0 AND -a <> a",
            total="SUM(ABS(a) * 4) = 55340232221128654848",
            cube="a * a * a > 0",
            guarded="CASE WHEN a = 0 THEN a * a * a ELSE 1 END = 1",
        ),
        beyond={id: ["SQLite"] for id in ("square", "absolute", "total")},
    ),
    Case(
        "a sum of over 38 digits is an error",
        {"d": decimals("9" * 38, "9" * 38, "9" * 38, "9" * 38), "a": [1, 1, 1, 1]},
        {"d": "decimal(38,0)", "a": "integer"},
        {"table": ("error", []), "groups": ("error", [])},
        rules(table="SUM(d) > 0", groups={"expect": "SUM(d) > 0", "group_by": ["a"]}),
    ),
    Case(
        "decimals are exact",
        {"d": decimals("1.25", "0.10")},
        {"d": {"type": "decimal(5,2)", "minimum": 0.1, "maximum": 1.249}},
        {"d.maximum": [0]},
        rules(product="d * d IN (1.5625, 0.01)", sum="d + 0.2 IN (1.45, 0.3)", half="ROUND(d, 1) IN (1.3, 0.1)"),
    ),
    Case(
        "a decimal is never rounded to fit",
        {"d": decimals("1.230", "1.235", "1000.000", None)},
        {"d": {"type": "decimal(5,2)", "maximum": 1.23, "required": True}},
        {"d.type": [1, 2], "d.required": [3]},
    ),
    Case(
        "division, remainder and rounding",
        {"a": [-7], "x": [2.5]},
        {"a": "integer", "x": "number"},
        {},
        rules(r="a / 2 = -3.5 AND a % 2 = -1 AND a % 0 IS NULL AND a / 0 IS NULL AND ROUND(x) = 3 AND ROUND(-x) = -3"),
    ),
    Case(
        "CAST of text that does not parse is an error",
        {"s": ["12", "1.5"]},
        {"s": "string"},
        {"strict": ("error", []), "lenient": [1]},
        rules(
            strict="CAST(s AS INTEGER) > 0",
            lenient="TRY_CAST(s AS INTEGER) IS NOT NULL",
            guarded={"expect": "CAST(s AS INTEGER) = 12", "where": "s NOT LIKE '%.%'"},
        ),
    ),
    Case(
        "a value that does not fit its CAST is an error",
        {"a": [5, 1000], "x": [1.5, 1e300]},
        {"a": "integer", "x": "number"},
        dict.fromkeys(["narrow", "whole", "chosen", "far"], ("error", [])),
        rules(
            narrow="CAST(a AS DECIMAL(3,1)) > 0",
            whole="CAST(x AS INTEGER) > 0",
            chosen="CAST(CASE WHEN a > 5 THEN 1000 ELSE 1 END AS DECIMAL(3,1)) > 0",
            far="DATE '2024-01-01' + a * 10000000000 > DATE '2024-01-01'",
            guarded={"expect": "CAST(a AS DECIMAL(3,1)) = 5 AND CAST(x AS INTEGER) = 2", "where": "a = 5"},
        ),
    ),
    Case(
        "dates",
        {"a": [date(2024, 1, 31), date(2024, 1, 1)], "b": [date(2024, 2, 1), date(2024, 2, 1)]},
        {"a": {"type": "date", "minimum": "2024-01-02"}, "b": "date"},
        {"a.minimum": [1], "soon": [1], "fresh": [1]},
        rules(soon="b - a <= 30", noon="a + INTERVAL '12' HOUR > a", fresh="a >= CURRENT_DATE - INTERVAL '2' DAY"),
        {"now": datetime(2024, 2, 3, 1, tzinfo=timezone(timedelta(hours=2)))},
    ),
    Case(
        "zoned values compare as instants, and naive ones are UTC",
        {
            "zoned": pl.Series([datetime(2024, 6, 1, 10, tzinfo=UTC)] * 2).dt.convert_time_zone("Asia/Tokyo"),
            "naive": [datetime(2024, 6, 1, 10), datetime(2024, 6, 1, 19)],
        },
        {"zoned": {"type": "datetime", "maximum": "2024-06-01T12:00:00+02:00"}, "naive": "datetime"},
        {"same": [1]},
        rules(same="zoned = naive", hour="HOUR(zoned) = 10", latest="MAX(zoned) <= NOW()"),
    ),
    Case(
        "nanoseconds tell values apart",
        {"t": pl.Series([1_700_000_000_000_000_001, 1_700_000_000_000_000_000]).cast(pl.Datetime("ns"))},
        {"t": {"type": "datetime", "unique": True, "maximum": "2023-11-14T22:13:20", "minimum": "0001-01-01T00:00:00"}},
        {"t.maximum": [0]},
    ),
    Case(
        "times and Booleans",
        {"t": [time(8, 59), time(9)], "ok": [True, False]},
        {"t": {"type": "time", "minimum": "09:00:00"}, "ok": {"type": "boolean", "enum": [True]}},
        {"t.minimum": [0], "ok.enum": [1], "late": [1]},
        rules(late="ok OR t > '09:00:00'"),
    ),
    Case(
        "durations",
        {"d": [timedelta(hours=1), timedelta(days=2), None], "t": [datetime(2024, 1, 1)] * 3},
        {"d": {"type": "duration", "maximum": "P1D"}, "t": "datetime"},
        {"d.maximum": [1], "soon": [1]},
        rules(soon="t + d < '2024-01-02 00:00:00'", longest="MAX(d) = INTERVAL '48' HOUR"),
    ),
    Case(
        "the length of an array",
        {"a": [[1, 2], [1], [1, 2, 3]]},
        {"a": {"type": "array", "min_length": 2, "max_length": 2}},
        {"a.min_length": [1], "a.max_length": [2]},
    ),
    Case(
        "letter case and trailing spaces matter, whatever the collation",
        {"s": ["a", "A", "a ", "á", "b", "b"]},
        {"s": {"type": "string", "enum": ["a", "b"], "unique": True, "pattern": "[a-z]"}},
        {"s.enum": [1, 2, 3], "s.unique": [4, 5], "s.pattern": [1, 2, 3], "like": [1, 3, 4, 5], "groups": [4]},
        rules(
            like="s LIKE 'a%'",
            ends="MIN(s) = 'A' AND MAX(s) = 'á' AND COUNT(DISTINCT s) = 5",
            groups={"expect": "COUNT(*) = 1", "group_by": "s"},
        ),
    ),
    Case(
        "long keys differ by their last character",
        {"s": ["x" * 5000 + end for end in "aba"]},
        {"s": {"type": "string", "unique": True}},
        {"s.unique": [0, 2]},
    ),
    Case(
        "patterns with flags, boundaries, Unicode classes and long repeats",
        {"s": ["Éa", "éA", "é\n", "a" * 300, "a b"]},
        {"s": "string"},
        {
            "folded": [2, 3, 4],
            "letters": [2, 4],
            "dot": [2],
            "long": [0, 1, 2, 4],
            "word": [1, 2, 3],
            "line": [0, 1, 3, 4],
        },
        rules(
            folded="REGEXP_FULL_MATCH(s, '(?i)éa')",
            letters=r"REGEXP_FULL_MATCH(s, '\p{L}+')",
            dot="REGEXP_FULL_MATCH(s, '.*')",
            long="REGEXP_FULL_MATCH(s, 'a{280,600}')",
            word=r"REGEXP_MATCHES(s, '\ba\b')",
            line="REGEXP_MATCHES(s, '(?m)^é$') AND NOT REGEXP_MATCHES(s, '^é$')",
        ),
    ),
    Case(
        "a pattern that names a script",
        {"s": ["λ", "a"]},
        {"s": {"type": "string", "pattern": r"\p{Greek}"}},
        {"s.pattern": [1]},
        beyond={"s.pattern": ["PostgreSQL"]},
    ),
    Case(
        "UPPER and LOWER follow Unicode",
        {"s": ["Straße", "ÉЖ"], "rare": ["ﬁ", "ΟΣ"]},
        {"s": "string", "rare": "string"},
        {},
        rules(
            upper="UPPER(s) IN ('STRASSE', 'ÉЖ')",
            lower="LOWER(s) IN ('straße', 'éж')",
            special="UPPER(rare) = 'FI' OR LOWER(rare) = 'ος'",
        ),
        beyond={"special": ["DuckDB", "MariaDB", "MySQL"]},
    ),
    Case(
        "quotes, backslashes and placeholders are only text",
        {"s": ["it's", "a\\", "%s ? :x @y", "'; DROP TABLE t; --", "other"]},
        {"s": {"type": "string", "enum": ["it's", "a\\", "%s ? :x @y", "'; DROP TABLE t; --"]}},
        {"s.enum": [4]},
    ),
    Case(
        "averages, deviations and quantiles",
        {"a": [1, 2, 3, 4, None], "b": [1, 1, 2, 2, 2]},
        INTEGERS,
        {"low": [2]},
        rules(
            mean="AVG(a) = 2.5 AND MEDIAN(a) = 2.5 AND QUANTILE(a, 0.25) = 1.75 AND QUANTILE(a, 1) = 4",
            spread="STDDEV(a) BETWEEN 1.29 AND 1.291",
            low={"expect": "MEDIAN(a) = 1.5", "group_by": "b"},
        ),
    ),
    Case(
        "query rules",
        {"a": [0, 1, 2, 3]},
        {"a": "integer"},
        {"wrong": [], "some": [], "nothing": [], "several": ("error", [])},
        rules(
            right={"query": "SELECT COUNT(*) FROM this", "equals": 3},
            wrong={"query": "SELECT MAX(a) FROM this;", "maximum": 2},
            near={
                "query": "WITH s AS (SELECT SUM(a) AS n FROM this) SELECT n FROM s -- 6",
                "equals": 5,
                "within": "20%",
            },
            part={"query": "SELECT MIN(a) FROM this", "where": "a > 1", "minimum": 2, "maximum": 2},
            every={"query": "SELECT a > 0, a FROM this", "all_true": True},
            some={"query": "SELECT a - 1 FROM this", "all_true": True},
            nothing={"query": "SELECT MIN(a) FROM this WHERE a > 9", "minimum": 0},
            none={"query": "SELECT * FROM this WHERE a = 0", "no_rows": True},
            several={"query": "SELECT a FROM this", "equals": 1},
        ),
        {"where": "a > 0"},
    ),
    Case(
        "a warning rejects no rows",
        {"a": [0, 5]},
        {"a": {"type": "integer", "minimum": {"value": 1, "on_fail": "warn"}}},
        {"a.minimum": ("warned", [0]), "many": ("warned", [])},
        rules(many={"expect": "COUNT(*) > 2", "on_fail": "warn"}),
        bad_rows=0,
    ),
    Case(
        "tolerance is inclusive and unrounded, and counts the rows that the check covers",
        {"a": [0, 1, 2, 3, 4, 5]},
        {
            "a": {
                "type": "integer",
                "minimum": {"value": 1, "tolerance": 1},
                "maximum": {"value": 3, "tolerance": "33.3%"},
            }
        },
        {"a.minimum": ("passed", [0]), "a.maximum": [4, 5], "half": ("passed", [0]), "less": [0]},
        rules(
            half={"expect": "a > 0", "where": "a < 2", "tolerance": "50%"},
            less={"expect": "a > 0", "where": "a < 2", "tolerance": "49%"},
        ),
        bad_rows=3,
    ),
    Case(
        "a missing column skips the checks that need it",
        {"a": [0]},
        {"a": {"type": "integer", "minimum": 1}, "b": {"type": "integer", "required": True}},
        {"b.missing_column": [], "a.minimum": [0]} | dict.fromkeys(["b.required", "primary_key", "r"], ("skipped", [])),
        rules(r="a < b") | {"primary_key": "b"},
    ),
    Case(
        "an optional column that is absent reads as null",
        {"a": [0]},
        {"a": "integer", "b": {"type": "integer", "optional": True, "minimum": 1, "unique": True}},
        {"r": [0]},
        rules(r="COALESCE(b, a) > 0"),
    ),
    Case(
        "extra columns",
        {"a": [0], "b": [0]},
        {"position": "integer", "a": "integer"},
        {"b.extra_column": []},
        {"extra_columns": "forbid"},
    ),
    Case(
        "a skipped check",
        {"a": [0]},
        {"a": {"type": "integer", "minimum": 1}},
        {"a.minimum": ("skipped", [])},
        options={"skip": ["a.minimum"]},
    ),
]
