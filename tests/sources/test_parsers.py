import math
import random
import re
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rowgate as rg
from rowgate.sources.cells import spelt_alike, typed_cells, typed_together
from rowgate.sources.parsers import parse


def parsed(texts, strict=False, **column):
    return parse(pl.Series(texts, dtype=pl.String), rg.Column(**column), strict).to_list()


NOON = datetime(2024, 1, 31, 12)
TABLES = [
    (
        {"type": "integer"},
        {"+7": 7, "007": 7, " -1 ": -1, "9" * 38: 10**38 - 1},
        "1.0 1e3 1_000 0x1F \u0661 - " + "9" * 39,
    ),
    ({"type": "uint8"}, {"255": 255}, "256 -1"),
    (
        {"type": "number"},
        {".5": 0.5, "5.": 5, "-INF": -math.inf, "Infinity": math.inf, "0.0e9": 0},
        "1e400 1e-400 1,5 -nan . e5",
    ),
    ({"type": "float32"}, {"0.5": 0.5}, "1e39"),
    (
        {"type": "decimal(4,2)"},
        {"12.300": Decimal("12.3"), "-.5": Decimal("-0.5"), "1e1": 10},
        "1.234 100 1e-3 . - NaN",
    ),
    (
        {"type": "number", "decimal_char": ",", "group_char": "."},
        {"1.234.567,5": 1234567.5, "12": 12},
        "1.5 1,2,3 0.123",
    ),
    ({"type": "number", "decimal_char": ","}, {"1,5": 1.5}, "1.5"),
    ({"type": "integer", "group_char": " "}, {"1 234": 1234, "1\u202f234": 1234, " 12 ": 12}, "1.5"),
    ({"type": "integer", "group_char": ","}, {"12,34,567": 1234567}, "1,2 ,100"),
    (
        {"type": "number", "bare_number": False},
        {"-$5": -5, "$-5.5": -5.5, "5 kg": 5, "Rs. 5": 5, "$.5": 0.5, "\u22125%": -5, "INF": math.inf},
        "($5) 5- 1-2 $",
    ),
    ({"type": "boolean"}, {"TRUE": True, "0": False}, "yes tRUE 2"),
    (
        {"type": "date"},
        {"2024-02-29": date(2024, 2, 29)},
        "2023-02-29 2024-2-1 24-02-01 0000-01-01 +024-02-01 2024-02-01T00:00:00",
    ),
    (
        {"type": "date", "format": "%d/%m/%y"},
        {"1/2/69": date(1969, 2, 1), "01/02/68": date(2068, 2, 1)},
        "01/02/2024 30/02/24",
    ),
    ({"type": "date", "format": "%d/%m/%Y"}, {"1/2/2024": date(2024, 2, 1)}, "01/02/24"),
    ({"type": "date", "format": "%Y%m%d"}, {"20240111": date(2024, 1, 11)}, "2024111"),
    ({"type": "date", "format": "%b %Y"}, {"feb 2024": date(2024, 2, 1)}, "Foo"),
    ({"type": "date", "format": "%Y-%m-%dT%H:%M%z"}, {"2024-01-31T00:30+0200": date(2024, 1, 31)}, "2024-01-31"),
    ({"type": "date", "format": "any"}, {"31st January 2024": date(2024, 1, 31)}, "soon 99999999999999999999"),
    (
        {"type": "time"},
        {"23:59:59.5": time(23, 59, 59, 500_000), "01:00:00+02:00": time(23)},
        "24:00:00 10:15:60 9:00:00",
    ),
    ({"type": "time", "format": "%I %p"}, {"12 am": time(0), "1 PM": time(13)}, "13"),
    (
        {"type": "datetime"},
        dict.fromkeys(
            ["2024-01-31T12:00:00", "2024-01-31 12:00:00Z", "2024-01-31T13:00:00+0100", "2024-01-31 07:00:00.0-05"],
            NOON,
        ),
        "2024-01-31 2024-01-31T12:00 2024-01-31T12:00:60 2024-02-30T12:00:00 2024-01-31T12:00:00+25:00",
    ),
    ({"type": "datetime", "format": "%F %T,%f"}, {"2024-01-31 12:00:00,25": NOON.replace(microsecond=250_000)}, "x"),
    ({"type": "datetime", "format": "%F %T %Z"}, {"2024-01-31 12:00:00 UTC": NOON}, "x"),
    (
        {"type": "duration"},
        {"P1DT2H": timedelta(hours=26), "-PT0.5S": timedelta(seconds=-0.5), "P12M": timedelta(days=365.2425)},
        "P PT P1DT P1S P1.5D P999999999999999Y",
    ),
    ({"type": "list", "items": "integer"}, {"1, 2": [1, 2]}, "1,x 1,,2"),
    ({"type": "geopoint"}, {"-180, 90": [-180, 90]}, "181,0 0,91 1"),
    ({"type": "geopoint", "format": "object"}, {'{"lat": 1, "lon": 2}': [2, 1]}, '{"lat":1}'),
    ({"type": "object"}, {'{"b": 1.0, "a": []}': '{"a":[],"b":1}'}, '[] {"a":NaN} {'),
    (
        {"type": "geojson"},
        {'{"coordinates":[1,2],"type":"Point"}': '{"coordinates":[1,2],"type":"Point"}'},
        '{"type":"Point","coordinates":[1]} {"type":"Polygon","coordinates":[[[1,2]]]} {"type":"Feature"} {"type":[]}',
    ),
]


@pytest.mark.parametrize(("column", "good", "bad"), TABLES, ids=[" ".join(map(str, row[0].values())) for row in TABLES])
def test_what_parses(column, good, bad):
    cells = good | dict.fromkeys([*bad.split(), None])
    assert parsed(list(cells), **column) == list(cells.values())
    # A parser takes short cuts by what else is in the batch. They must not change a cell's value.
    assert [parsed([text], **column)[0] for text in cells] == list(cells.values())
    assert parsed([], **column) == []


def mutated(text, rng):
    at = rng.randrange(len(text))
    return text[:at] + rng.choice(["", "", text[at], *"0123456789+-.:eET "]) + text[at + rng.randrange(2) :]


def attempt(read, syntax, text):
    try:
        return read(text.strip()) if re.fullmatch(syntax, text.strip()) else None
    except ValueError, ArithmeticError:
        return None


def instant(text):
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def cents(text):
    number = Decimal(text)
    return number if abs(number) < 10**6 and number == round(number, 2) else None


def finite(text):
    return float(text) if math.isfinite(float(text)) and (float(text) or not Decimal(text)) else None


def random_moment(rng):
    zone = rng.choice([None, UTC, timezone(timedelta(minutes=rng.randrange(-700, 700)))])
    return datetime(1000, 1, 1, tzinfo=zone) + timedelta(milliseconds=rng.randrange(10**11) * rng.choice([999, 1000]))


DAY = r"\d{4}-\d\d-\d\d"
PYTHON = {
    "integer": (lambda rng: str(rng.randrange(-(10**21), 10**21) // 10 ** rng.randrange(21)), int, r"[+-]?\d+"),
    "number": (lambda rng: repr(rng.uniform(-9, 9) * 10 ** rng.randrange(-30, 30)), finite, r"[\d.eE+-]+"),
    "decimal(8,2)": (lambda rng: f"{rng.uniform(-(10**6), 10**6):.2f}", cents, r"[\d.+-]+([eE][+-]?\d\d?)?"),
    "date": (lambda rng: random_moment(rng).date().isoformat(), date.fromisoformat, DAY),
    "datetime": (
        lambda rng: random_moment(rng).isoformat(rng.choice("T "), rng.choice(["seconds", "milliseconds"])),
        instant,
        DAY + r"[T ]([01]\d|2[0-3]):\d\d:\d\d(\.\d+)?([+-]\d\d(:?[0-5]\d)?)?",
    ),
}


@pytest.mark.parametrize("type", PYTHON)
def test_mutated_values_parse_as_in_python(type):
    make, read, syntax = PYTHON[type]
    rng = random.Random(type)
    texts = [mutated(make(rng), rng) for _ in range(4000)]
    for text, value in zip(texts, parsed(texts, type=type), strict=True):
        assert value == attempt(read, syntax, text), text


@pytest.mark.parametrize(
    "format",
    [
        "%d/%m/%Y %H:%M",
        "%Y%m%d%H%M%S",
        "%G-W%V-%u",
        "%Y-W%W-%w",
        "%a %d %b %Y %I:%M:%S %p",
        "%B %d, %y at %H",
        "%Y-%j %H:%M:%S.%f%z",
        "%A (%d.%m.%Y) 100%%",
    ],
)
def test_formats_read_what_python_writes(format):
    rng = random.Random(format)
    zone = timezone(timedelta(hours=-3.5))
    texts = [
        (datetime(1950, 1, 1, tzinfo=zone) + timedelta(days=rng.random() * 50_000)).strftime(format) for _ in range(300)
    ]
    assert parsed(texts, type="datetime", format=format) == [
        instant(str(datetime.strptime(text, format))) for text in texts
    ]


@pytest.mark.parametrize("kind", ["integer", "number", "decimal(6,2)", "boolean", "date", "time", "datetime", "string"])
def test_columns_that_are_parsed_together_get_what_they_get_alone(kind):
    rng, column = random.Random(kind), rg.Column(type=kind, missing_values=["", "NA"])
    cells = [None, "", " ", " NA", "0", "1", " 7 ", "9" * 30, "1e-400", "1e2", "0.125", "true", "x", "12:00:00"]
    cells += ["2024-01-31", "2024-1-31", "2024-01-31T00:00:00.000000001", "9999-01-31 00:00:00"]
    for _ in range(40):
        texts = {name: pl.Series(name, rng.sample(cells, 2), pl.String) for name in "abc"}
        for group in spelt_alike(dict.fromkeys(texts, column)):
            for name, found in zip(group, typed_together([texts[name] for name in group], column, False), strict=True):
                alone = typed_cells(texts[name], None, column, False).slice(0, 2)
                assert_frame_equal(pl.DataFrame(found.slice(0, 2).named(name)), pl.DataFrame(alone.named(name)))


def test_the_shortest_number_that_is_too_small_is_not_zero():
    assert parsed(["1e-46", "0.00", "-0e9"], type="float32") == [None, 0, 0]
