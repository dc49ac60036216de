import json
import sys
from datetime import date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
from helpers import checked

import rowgate as rg
from rowgate.outputs.bounded import MOST_BYTES, bounded

VISITS = {
    "name": "visits",
    "columns": {"id": "integer", "day": "date", "count": {"type": "integer", "minimum": 1}},
    "primary_key": ["id"],
}


def test_the_json_form(write):
    report = rg.check(
        write("v.csv", 'id,day,count,note\n1,2024-01-01,3,"two\nlines"\n\n2,2024-02,1,\n'), VISITS
    ).to_dict()
    (table,) = report.pop("tables")
    checks = {check["id"]: check for check in table.pop("checks")}
    assert report == {"format_version": 1, "status": "failed"}
    assert table == {
        "name": "visits",
        "source": "v.csv",
        "status": "failed",
        "rows": 2,
        "bad_rows": 1,
        "spread": [0, 1],
        "read": {"format": "csv", "encoding": "utf-8", "delimiter": ",", "header_row": 1},
        "notes": [],
    }
    assert checks["day.type"] == {
        "id": "day.type",
        "kind": "type",
        "column": "day",
        "status": "failed",
        "failed_rows": 1,
        "expected": "a valid date (YYYY-MM-DD)",
        "message": "1 of 2 rows failed (expected a valid date (YYYY-MM-DD)).",
        "samples": [
            {
                "row": 4,
                "line": 5,
                "key": {"id": "2"},
                "value": "2024-02",
                "message": 'The value "2024-02" in column "day" is not a valid date (expected YYYY-MM-DD).',
            }
        ],
    }
    assert checks["count.minimum"]["status"] == checks["primary_key"]["status"] == "passed"


def test_counts_are_exact_and_samples_bounded():
    frame = pl.DataFrame({"a": range(300_000), "s": "x" * 1000})
    contract = {"columns": {"a": {"type": "integer", "minimum": 250_000}, "s": {"type": "string", "max_length": 1}}}
    table = rg.check(frame, contract).tables[0]
    assert (table.check("a.minimum").failed_rows, table.bad_rows) == (250_000, 300_000)
    assert [sample.row for sample in table.check("a.minimum").samples] == [0, 1, 2, 3, 4]
    assert table.check("s.max_length").samples[0].value == "x" * 200 + "... (1,000 characters)"
    assert not rg.check(frame, contract, samples=0).tables[0].check("a.minimum").samples


def test_rules_say_what_they_observed():
    rules = {
        "six": "COUNT(*) = 6",
        "spread": "MAX(a) - MIN(a) > 10",
        "none": {"expect": "MIN(a) > 0", "where": "a > 9"},
        "single": {"expect": "COUNT(*) = 1", "group_by": ["g"]},
        "ordered": "a < 2 OR g = 'y'",
    }
    table = checked(
        pl.DataFrame({"a": [1, 2], "g": ["x", "x"]}), {"columns": {"a": "integer", "g": "string"}, "rules": rules}
    )
    assert (table.check("six").message, table.check("six").observed) == ("COUNT(*) = 6: got 2", {"COUNT(*)": 2})
    assert table.check("spread").message == "MAX(a) - MIN(a) > 10: got MAX(a) = 2, MIN(a) = 1"
    assert "no data" in table.check("none").message
    (group,) = table.check("single").samples
    assert (table.check("single").failed_rows, group.values, group.observed) == (2, {"g": "x"}, {"COUNT(*)": 2})
    assert table.check("ordered").samples[0].message.endswith('a = 2, g = "x".')


def test_a_duplicate_names_its_twin():
    table = checked(pl.DataFrame({"a": [7, 1, 7, 7]}), {"columns": {"a": {"type": "integer", "unique": True}}})
    assert [sample.note for sample in table.check("a.unique").samples][:2] == [
        "Also on row 2 and 1 other row.",
        "Also on row 0 and 1 other row.",
    ]


def test_every_value_has_a_json_form():
    cells = {
        "nan": float("nan"),
        "inf": float("-inf"),
        "decimal": Decimal("1.50"),
        "day": date(2024, 1, 31),
        "moment": datetime(2024, 1, 31, 9),
        "span": timedelta(hours=1),
        "bytes": b"\xff",
        "list": [1, None],
        "struct": {"a": date(2024, 1, 31)},
    }
    frame = pl.DataFrame([cells]).with_columns(far=pl.lit(10**8).cast(pl.Date), narrow=pl.lit(0.1, pl.Float32))
    rule = " OR ".join(f'"{name}" IS NULL' for name in frame.columns)
    report = rg.check(frame, {"columns": dict.fromkeys(frame.columns, "any"), "rules": {"r": rule}})
    values = json.loads(report.to_json())["tables"][0]["checks"][-1]["samples"][0]["values"]
    assert [values[name] for name in ("nan", "inf", "decimal", "day", "narrow")] == [
        "NaN",
        "-Infinity",
        "1.50",
        "2024-01-31",
        0.1,
    ]


def test_bad_data_returns_and_being_unable_to_check_raises():
    frame = pl.DataFrame({"a": [0]})
    report = rg.check(frame, {"columns": {"a": {"type": "integer", "minimum": 1}}})
    assert (report.ok, bool(report), report.status) == (False, False, "failed")
    with pytest.raises(rg.DataFailed, match=r"a\.minimum") as failed:
        report.raise_if_failed()
    assert failed.value.report is report
    with pytest.raises(rg.CheckError, match="--ref other=DATA") as unchecked:
        rg.check(
            frame, {"columns": {"a": "integer"}, "foreign_keys": [{"columns": "a", "references": {"table": "other"}}]}
        )
    assert unchecked.value.report.status == "error"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"skip": ["a.minimun"]}, 'Did you mean "a.minimum"'),
        ({"skip": ["a.column_type"]}, "cannot be skipped"),
        ({"where": "b > 1"}, 'where: There is no column "b"'),
        ({"samples": -1}, "samples"),
        ({"where": pl.col("a") > 0}, "SQL in a string"),
        ({"now": "soon"}, "now"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(rg.ContractError, match=message):
        rg.check(pl.DataFrame({"a": [0]}), {"columns": {"a": {"type": "integer", "minimum": 1}}}, **options)


SECRET = "hunter2"
SENSITIVE = {
    "columns": {
        "secret": {"type": "string", "sensitive": True, "pattern": "[0-9]+", "enum": ["HUNTER2"]},
        "pin": {"type": "integer", "sensitive": True, "maximum": 5},
        "born": {"type": "date", "sensitive": True},
        "age": {"type": "integer", "minimum": 18},
    },
    "primary_key": ["secret"],
    "foreign_keys": [{"columns": ["pin"], "references": {"columns": ["age"]}}],
    "extra_columns": "forbid",
    "rules": {
        "row": "secret = 'x' AND age > 99",
        "table": "MAX(secret) = 'x' AND SUM(pin) = 0",
        "group": {"expect": "MIN(pin) = 0", "group_by": ["secret"]},
        "cast": "CAST(secret AS INTEGER) > 0",
    },
}


@pytest.mark.parametrize(
    "content",
    [
        f"secret,pin,born,age\n{SECRET},4242,31/12/1987,3\n{SECRET},{SECRET},30/12/1987,3\n",
        f"secret,pin,born,age\nx,1,,y,{SECRET}\nx,1,y,{SECRET},3\nx,1,2000-01-01,{SECRET},\n",
        f'secret,pin,born,age\n"{SECRET}"x,1,,3\n"{SECRET}',
        f'secret,pin,born,age\nx,1,,"3\n{SECRET},1,,3"\n',
        "secret,pin,born,age\nx,y,1,4242.0,3\n",
        f"{SECRET},4242,{SECRET},3\nx,1,,3\n",
    ],
    ids=["cells", "shifted cells", "broken quotes", "stray quotes", "a hint on a shifted cell", "no header"],
)
def test_sensitive_values_reach_no_output(write, rowgate, content):
    write("c.json", SENSITIVE)
    for format in ("text", "json"):
        outcome = rowgate("check", write("people.csv", content), "-c", "c.json", "--format", format)
        assert outcome.code in (1, 2)
        assert not any(marker in outcome.out + outcome.err for marker in (SECRET, "4242", "1987"))


def test_sensitive_values_stay_out_of_indexes_types_and_errors():
    contract = {"columns": {"secret": {"type": "integer", "sensitive": True}, "n": {"type": "integer", "minimum": 1}}}
    labelled = pd.DataFrame({"secret": [1], "n": [0]}, index=[SECRET])
    assert "4242" not in rg.check(labelled.set_axis([4242]), contract).to_json()
    categories = pl.DataFrame({"secret": pl.Series([SECRET], dtype=pl.Enum([SECRET])), "n": [0]})
    assert SECRET not in rg.check(labelled, contract).to_json() + rg.check(categories, contract).to_json()
    with pytest.raises(rg.SourceError) as caught:
        rg.check(pl.LazyFrame({"secret": [SECRET], "n": ["x"]}).cast(pl.Int64), contract | {"primary_key": "secret"})
    assert SECRET not in str(caught.value)
    assert caught.value.__suppress_context__


@pytest.mark.skipif(sys.platform == "win32", reason="file names there cannot hold control characters")
def test_users_text_stays_text_in_a_terminal(write, rowgate):
    hostile = "\x1b[2J\x07\u202e\n::error::[bold]##[group]"
    write("c.json", {"columns": {hostile: {"type": "string", "enum": ["a"]}, hostile + "2": "string"}})
    output = rowgate("check", write("\x1b[2J.csv", f'"{hostile}"\n"{hostile}"\n'), "-c", "c.json").out
    assert all(line.isprintable() and not line.strip().startswith("::") for line in output.split("\n"))
    assert "##[" not in output
    assert r"\x1b[2J\x07\u202e\n::error::[bold]" in output


@pytest.mark.parametrize(("columns", "keeps_samples"), [(1, True), (100, True), (1_000, False)])
def test_a_bounded_report_keeps_what_matters_most(columns, keeps_samples):
    names = [f"column {at}" for at in range(columns)]
    contract = {"columns": {name: {"type": "string", "required": True, "max_length": 1} for name in names}}
    row = dict.fromkeys(names, "a") | dict.fromkeys(names[::5], "\0 long" * 30)
    report = rg.check([row] * 8, contract, samples=8)
    cut, whole = bounded(report), report.to_dict()
    text = json.dumps(cut)
    assert len(text) <= MOST_BYTES
    assert "\\u0000" not in text
    (table,) = cut["tables"]
    assert (cut["status"], table["bad_rows"]) == ("failed", 8)
    assert len(table["checks"]) + cut.get("omitted", {}).get("checks", 0) == len(whole["tables"][0]["checks"])
    failed = [check for check in table["checks"] if check["status"] == "failed"]
    assert failed[0]["failed_rows"] == 8
    assert all(bool(check["samples"]) == keeps_samples for check in failed)
    assert len(failed) == len(names[::5]) or len(failed) == len(table["checks"])
