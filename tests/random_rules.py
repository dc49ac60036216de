"""Random rules, and random tables to run them on.

Each template is a pair: the rule as a user writes it, and DuckDB's SQL for the meaning that Rowgate documents.
"""

from datetime import date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest

TYPES = {
    "i": ("integer", pl.Int64),
    "j": ("integer", pl.Int8),
    "big": ("integer", pl.UInt64),
    "x": ("number", pl.Float64),
    "d": ("decimal(8,2)", pl.Decimal(8, 2)),
    "e": ("decimal(9,3)", pl.Decimal(9, 3)),
    "s": ("string", pl.String),
    "t": ("string", pl.String),
    "day": ("date", pl.Date),
    "due": ("date", pl.Date),
    "seen": ("datetime", pl.Datetime("us")),
    "b": ("boolean", pl.Boolean),
}
TEXTS = ["", "a", "A", "ab", "b_", "a%b", " a ", "é", "日本a", "a\nb", "a.b", "ba", "12"]
DAYS = [date(2024, 1, 31), date(2024, 2, 29), date(2023, 12, 31), date(2024, 3, 3), date(1969, 12, 30)]
VALUES = {
    "i": [0, 1, -1, 2, 7, -7, 100, 2**31, 2**53 + 1, -(2**63), 2**63 - 1],
    "j": [0, 1, -1, 2, 3, -3, 127, -128],
    "big": [0, 1, 2, 2**63, 2**64 - 1],
    "x": [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 2.0, 7.0, 0.125, 1e6],
    "d": [Decimal(text) for text in ("0.00", "0.10", "1.25", "-1.25", "2.50", "-0.50", "7.00", "999999.99")],
    "e": [Decimal(text) for text in ("0.000", "0.300", "1.250", "-2.005", "2.000", "0.001")],
    "s": TEXTS,
    "t": TEXTS,
    "day": DAYS,
    "due": DAYS,
    "seen": [datetime(d.year, d.month, d.day) + timedelta(seconds=s) for d in DAYS for s in (0, 45_296, 86_399.5)],
    "b": [True, False],
}

LEAVES = {
    "int": [("i", "i::HUGEINT"), ("j", "j::HUGEINT"), ("big", "big::HUGEINT"), "0", "1", "2", "(-7)", "100"],
    "small": [("j", "j::BIGINT"), "0", "1", "2", "3", "(-3)"],
    "float": ["x", "x", "2.5e0", "1e0"],
    "dec": [("d", "d::DECIMAL(19,2)"), ("e", "e::DECIMAL(19,3)"), "1.25", "0.1", "(-0.5)"],
    "text": ["s", "t", "s", "'a'", "''", "'é'", "'b'"],
    "date": ["day", "due", "DATE '2024-02-29'"],
    "moment": ["seen", "TIMESTAMP '2024-01-31 12:34:56'"],
    "bool": ["b", "TRUE", "(s IS NULL)", "(i IS NOT NULL)"],
}
CHOICES = [
    "COALESCE({T}, {T})",
    "NULLIF({T}, {T})",
    "CASE WHEN {bool} THEN {T} ELSE {T} END",
    "CASE WHEN {bool} THEN {T} WHEN {bool} THEN {T} END",
    "CASE {small} WHEN 1 THEN {T} WHEN 2 THEN {T} ELSE {T} END",
    "GREATEST({T}, {T})",
    "LEAST({T}, {T})",
]
ORDERED = ("int", "small", "float", "dec", "text", "date", "moment")
TEMPLATES = {
    "int": [
        "({int} + {int})",
        "({int} - {small})",
        "({int} * {small})",
        ("({int} % {int})", "({0} % NULLIF({1}, 0))"),
        "ABS({int})",
        "(- {int})",
        ("{small}", "({0})::HUGEINT"),
    ],
    "small": [
        "LENGTH({text})",
        "({small} - {small})",
        "({date} - {date})",
        "STRPOS({text}, {text})",
        "POSITION({text} IN {text})",
        ("SIGN({dec})", "SIGN({0})::BIGINT"),
        ("CAST({dec} AS BIGINT)", "ROUND({0})::BIGINT"),
        ("CAST({bool} AS INTEGER)", "({0})::BIGINT"),
        *(f"EXTRACT({unit} FROM {{date}})" for unit in ("year", "quarter", "month", "day", "dow", "isodow", "doy")),
        *(f"{unit}({{moment}})" for unit in ("HOUR", "MINUTE", "SECOND", "YEAR")),
        *(f"DATE_DIFF('{unit}', {{date}}, {{date}})" for unit in ("day", "month", "year")),
        (
            "DATE_DIFF('hour', {moment}, {moment})",
            "DATE_DIFF('hour', DATE_TRUNC('hour', {0}), DATE_TRUNC('hour', {1}))",
        ),
    ],
    "float": [
        "({float} + {float})",
        "({float} * {small})",
        ("({float} / {float})", "({0} / NULLIF({1}, 0))"),
        ("({small} / {small})", "({0} / NULLIF({1}, 0))"),
        "ROUND({float})",
        "ROUND(x, 1)",
        "FLOOR({float})",
        "CEIL({float})",
        "ABS({float})",
        "POWER({small}, 2)",
        ("SQRT({float})", "SQRT(CASE WHEN {0} >= 0 THEN {0} END)"),
        "CAST({small} AS DOUBLE)",
    ],
    "dec": [
        "({dec} + {dec})",
        "({dec} - {small})",
        ("({dec} * d)", "({0}::DECIMAL(25,7) * d)"),
        ("(d % e)", "(d % NULLIF(e, 0))"),
        "ROUND({dec}, 1)",
        "FLOOR({dec})",
        "CEIL({dec})",
        "ABS({dec})",
        ("CAST(e AS DECIMAL(12,1))", "ROUND(e, 1)"),
    ],
    "text": [
        "({text} || {text})",
        "CONCAT({text}, {small})",
        "UPPER({text})",
        "LOWER({text})",
        "TRIM({text})",
        "LTRIM({text}, 'a ')",
        "RTRIM({text})",
        "SUBSTRING({text}, 2)",
        "SUBSTR({text}, 0, 2)",
        "SUBSTRING({text} FROM 2 FOR 1)",
        "SUBSTRING({text}, LENGTH({text}), LENGTH({text}))",
        "LEFT({text}, 1)",
        "RIGHT({text}, 2)",
        "RIGHT({text}, 0)",
        "REPLACE({text}, 'a', '$1.')",
        "CAST({int} AS VARCHAR)",
        "CAST({date} AS VARCHAR)",
    ],
    "date": [
        ("({date} + j)", "({0} + j::INTEGER)"),
        "({date} - 30)",
        "CAST({moment} AS DATE)",
    ],
    "moment": [
        "({moment} + INTERVAL '12' HOUR)",
        "({date} - INTERVAL '2 days')",
        "({date} + INTERVAL 1 MONTH)",
        "({moment} - INTERVAL '1 year 3 hours')",
        *(f"DATE_TRUNC('{unit}', {{moment}})" for unit in ("year", "quarter", "month", "week", "day", "minute")),
    ],
    "bool": [
        *(f"({{{kind}}} {op} {{{kind}}})" for kind in ORDERED for op in ("=", "<>", "<", "<=", ">", ">=")),
        *(f"({{{kind}}} BETWEEN {{{kind}}} AND {{{kind}}})" for kind in ORDERED),
        *(f"({{{kind}}} IS DISTINCT FROM {{{kind}}})" for kind in ORDERED),
        *(f"({{{kind}}} NOT IN ({{{kind}}}, {{{kind}}}))" for kind in ORDERED),
        *["({bool} AND {bool})", "({bool} OR {bool})", "(NOT {bool})"] * 4,
        "({bool} IS NOT TRUE)",
        "({bool} IS FALSE)",
        "({small} < {dec})",
        "({small} >= {float})",
        "({date} <= {moment})",
        "({date} > '2024-01-31')",
        "({moment} - {moment} > INTERVAL '1' DAY)",
        "({int} IN (1, -7, 18446744073709551615))",
        "({float} IN (0, 2.5))",
        "({dec} IN (1.25, 2, 0.3))",
        "({date} IN ('2024-02-29', '2023-12-31'))",
        "({text} IN ('a', 'é', ''))",
        "({text} LIKE 'a%')",
        "({text} NOT LIKE '_._')",
        "({text} LIKE 'a_b')",
        "({text} LIKE '%!_' ESCAPE '!')",
        "({text} ILIKE 'A%')",
        "STARTS_WITH({text}, {text})",
        "ENDS_WITH({text}, {text})",
        "CONTAINS({text}, {text})",
        r"REGEXP_FULL_MATCH({text}, '\w+|a.b')",
        r"REGEXP_MATCHES({text}, '\d|^b|a\b')",
    ],
}
AGGREGATES = [
    ("COUNT(*) FILTER (WHERE {bool})", "COUNT(*) FILTER (WHERE {0})"),
    *(f"COUNT({{{kind}}})" for kind in ORDERED),
    *(f"COUNT(DISTINCT {{{kind}}})" for kind in ORDERED),
    *(f"{name}({{{kind}}})" for kind in ORDERED for name in ("MIN", "MAX")),
    *(f"SUM({{{kind}}})" for kind in ("int", "small", "dec", "float")),
    *(f"{name}({{{kind}}})" for kind in ("small", "float") for name in ("AVG", "STDDEV", "MEDIAN")),
    ("QUANTILE({float}, 0.9)", "QUANTILE_CONT({0}, 0.9)"),
    "PERCENTILE_CONT(0.25) WITHIN GROUP (ORDER BY x)",
    "SUM({small}) FILTER (WHERE {bool})",
    "BOOL_AND({bool})",
]


def fill(template, depth, rng):
    rule, oracle = template if isinstance(template, tuple) else (template, None)
    pieces = rule.replace("}", "{").split("{")
    parts = [generate(kind, depth - 1, rng) for kind in pieces[1::2]]
    numbered = "".join(piece if at % 2 == 0 else f"{{{at // 2}}}" for at, piece in enumerate(pieces))
    return numbered.format(*(own for own, _ in parts)), (oracle or numbered).format(*(sql for _, sql in parts))


def generate(kind, depth, rng):
    if depth <= 0 or rng.random() < 0.15:
        return fill(rng.choice(LEAVES[kind]), 0, rng)
    if rng.random() < 0.15:
        return fill(rng.choice(CHOICES).replace("{T}", f"{{{kind}}}"), depth, rng)
    return fill(rng.choice(TEMPLATES[kind]), depth, rng)


def random_frame(rng, rows, values=VALUES):
    cells = {name: [None if rng.random() < 0.12 else rng.choice(values[name]) for _ in range(rows)] for name in TYPES}
    return pl.DataFrame(cells, schema={name: dtype for name, (_, dtype) in TYPES.items()}).with_row_index("n")


def same(observed, expected):
    if isinstance(expected, float):
        return observed == pytest.approx(expected, abs=1e-9)
    if isinstance(expected, Decimal):
        return Decimal(str(observed)) == expected
    return observed == (expected.isoformat() if isinstance(expected, date) else expected)
