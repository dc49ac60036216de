"""A conversion keeps a contract's meaning, or says what it lost."""

import json
import random
import re
from importlib.resources import files
from pathlib import Path

import frictionless
import polars as pl
import pydantic
import pytest
from helpers import checked, failures
from jsonschema import Draft201909Validator, Draft202012Validator
from meanings import CASES
from odcs_documents import field, one
from open_data_contract_standard.model import OpenDataContractStandard
from ruamel.yaml import YAML

import rowgate as rg
from rowgate.contract.java_formats import from_java, to_java
from rowgate.expressions.pattern_texts import as_search, as_whole, portable

ROOT = Path(__file__).parents[2]
ODCS = Draft201909Validator(json.loads((files("open_data_contract_standard") / "schema.json").read_text("utf-8")))
SUFFIXES = {"rowgate": "yaml", "odcs": "yaml", "tableschema": "json", "jsonschema": "json"}
EVERYTHING = {
    "name": "all of it",
    "description": "Two\nlines: # here",
    "source": "data/all.tsv.gz",
    "read": {"delimiter": "\t", "header_row": [1, 2], "skip_rows": [3]},
    "missing_values": ["", "NULL", "-"],
    "format": "%d.%m.%y",
    "decimal_char": ",",
    "extra_columns": "forbid",
    "ordered": True,
    "max_quarantined": 10,
    "columns": {
        "no": {
            "type": "string",
            "enum": ["NO", "007", "1e3", "null", "${N:-x}", "~", " a", "a: b", "é\u2028"],
            "missing_values": [""],
        },
        "2024": {"type": "int16", "unique": {"tolerance": 2}, "multiple_of": 2, "optional": True},
        "Unit price": {"type": "decimal(30,20)", "minimum": "0.12345678901234567891", "decimal_char": "."},
        "day": {"type": "date", "maximum": "31.12.30", "enum": {"value": ["01.01.20"], "on_fail": "warn"}},
        "at": {"type": "datetime", "format": "%Y-%m-%dT%H:%M:%S", "tags": {"classification": "secret", "owner": "a:b"}},
        "week": {"type": "date", "format": "%G-W%V"},
        "long": {"type": "duration", "maximum": "P1D"},
        "month": {"type": "yearmonth", "minimum": "2020-01", "required": {"on_fail": "warn"}},
        "flag": {"type": "boolean", "true_values": ["yes"], "false_values": ["no"], "enum": [True]},
        "mail": {
            "type": "string",
            "format": "email",
            "pattern": {"value": r"\w+|[[:alpha:]]@.*", "tolerance": "<1%"},
            "sensitive": True,
        },
        "ids": {"type": "list", "items": "integer", "delimiter": ";", "max_length": 3},
        "lines": {
            "type": "array",
            "items": {"type": "object", "columns": {"sku": {"type": "string", "required": True, "sensitive": True}}},
        },
        "blob": {
            "type": "object",
            "json_schema": {"$defs": {"n": {"minimum": 0.5}}, "properties": {"value": {"$ref": "#/$defs/n"}}},
        },
        "folded": {"type": "string", "pattern": "(?i)a|b"},
        "what": {"enum": ["x", 1]},
    },
    "primary_key": {"columns": ["day", "no"], "on_fail": "warn"},
    "unique_keys": [["no", "2024"], {"columns": ["day", "at"], "tolerance": "1%"}],
    "foreign_keys": [
        {"columns": ["Unit price"], "references": {"table": "prices"}},
        {"columns": ["no"], "references": {"columns": ["mail"]}},
    ],
    "rules": {
        "a rule": {"expect": '"2024" > 0 -- why', "where": "flag", "on_fail": "warn", "description": "Why."},
        "sum": 'SUM("2024") > 0',
        "between": {"query": "SELECT COUNT(*) FROM this", "minimum": 1, "maximum": 5},
        "outside": {
            "query": "SELECT COUNT(this.no) FROM this",
            "exclusive_minimum": 1,
            "exclusive_maximum": 5,
            "negate": True,
        },
        "none": {"query": "SELECT * FROM this WHERE no = 'this'", "where": "flag", "no_rows": True},
        "latest": {"query": "SELECT MAX(day) FROM this", "minimum": "2020-01-01"},
        "text": {"query": "SELECT MAX(no) FROM this", "equals": "007"},
    },
}


def there(contract, to, write):
    converted = rg.convert(contract, to)
    return write(f"there.{SUFFIXES[to]}", converted.text), converted.lost


def contracts():
    pages = "".join(page.read_text("utf-8") for page in sorted(ROOT.glob("docs/*.md")))
    yield from (block for block in re.findall(r"^```yaml\n(.*?)^```", pages, re.S | re.M) if "model:" not in block)
    yield EVERYTHING
    yield from ({"columns": case.columns, **case.contract} for case in CASES)


@pytest.fixture(params=list(contracts()), ids=lambda _: "")
def contract(request, write):
    return write("c.yaml", request.param) if isinstance(request.param, str) else request.param


def test_nothing_changes_on_the_way_to_odcs_and_back(contract, write):
    exported, _ = there(contract, "odcs", write)
    assert [error.message for error in ODCS.iter_errors(YAML(typ="safe").load(Path(exported)))] == []
    assert OpenDataContractStandard.from_file(exported).schema_  # by a reader of YAML 1.1
    back = write("back.yaml", rg.convert(exported, "rowgate").text)
    for other in (exported, back):
        assert [
            change
            for change in rg.diff(contract, other).changes
            if change.is_breaking or "expects" not in change.message
        ] == []


def test_the_other_formats_are_valid_and_say_what_they_lose(contract, write):
    for to in ("tableschema", "jsonschema"):
        if not rg.load(contract).columns:
            continue
        exported, lost = there(contract, to, write)
        if to == "tableschema":
            assert frictionless.Schema.from_descriptor(exported).field_names == list(rg.load(contract).columns)
        else:
            Draft202012Validator.check_schema(json.loads(Path(exported).read_text()), format_checker=None)
        for change in rg.diff(contract, exported).changes:
            named = re.split(r"[.\[]", change.subject.removeprefix("allow_"))[0]
            assert (
                not change.is_breaking
                or named in " ".join(lost)
                or change.subject in ("read.strict", "read.ignore_case")
            ), change


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_an_export_to_odcs_gives_the_same_report(case, write):
    contract = {"name": "table", "columns": case.columns, **case.contract}
    exported, _ = there(contract, "odcs", write)
    own, other = (checked(case.frame(), each, **case.options) for each in (contract, exported))
    assert {c.id: (c.status, c.failed_rows) for c in other.checks} == {
        c.id: (c.status, c.failed_rows) for c in own.checks
    }


RULES = {
    "rows": "a > 1",
    "few": {"expect": "a > 2", "where": "b = 'x'", "tolerance": 1},
    "share": {"expect": "a > 1", "tolerance": "25%"},
    "total": {"expect": "SUM(a) > 5", "where": "b = 'x'"},
    "groups": {"expect": "COUNT(*) < 3", "group_by": ["b"], "tolerance": "50%"},
    "none": {"query": "SELECT * FROM this WHERE a = 3", "where": "b = 'y'", "no_rows": True},
}


@pytest.mark.parametrize("seed", range(8))
def test_the_sql_that_other_tools_run_gives_the_same_verdict(seed, write):
    rng, contract = random.Random(seed), {"columns": {"a": "integer", "b": "string"}, "rules": RULES}
    frame = pl.DataFrame(
        {"a": rng.choices([1, 2, 3, 3, None], k=4), "b": rng.choices("xy", k=4)}, {"a": pl.Int64, "b": pl.String}
    )
    exported = YAML(typ="safe").load(rg.convert(contract, "odcs").text)
    for rule in exported["schema"][0]["quality"]:
        rule.pop("customProperties", None)
    own, other = checked(frame, contract), checked(frame, exported)
    assert {other.check(id).kind for id in RULES} == {"query"}
    assert {id: other.check(id).status for id in RULES} == {id: own.check(id).status for id in RULES}


def test_an_edited_export_means_what_it_now_says(write):
    contract = {"columns": {"a": "decimal(3,1)"}, "rules": {"positive": "a > 0"}}
    text = rg.convert(contract, "odcs").text.replace("NOT (a > 0)", "NOT (a > 5)").replace("number", "integer")
    found = checked(write("t.csv", "a\n1\n7.5\n"), write("c.yaml", text))
    assert set(failures(found)) == {"a.type", "positive"}


def test_frictionless_agrees_on_the_export(write):
    contract = {
        "missing_values": ["", "NA"],
        "columns": {
            "n": {"type": "number", "decimal_char": ",", "group_char": ".", "maximum": 2000},
            "day": {"type": "date", "format": "%d/%m/%Y", "minimum": "2020-02-01"},
            "code": {"type": "string", "pattern": r"\d\s\w", "unique": True},
            "flag": {"type": "boolean", "true_values": ["ja"], "false_values": ["nein"], "required": True},
        },
    }
    rows = ['"1.000,5",01/02/2020,1 a,ja', '"2.000,5",NA,2 a,ja', "1,31/01/2020,3 a,ja", "1,,٣ a,ja", "1,,4 a,NA"]
    data = write("t.csv", "\n".join(["n,day,code,flag", *rows]))
    exported, _ = there(contract, "tableschema", write)
    theirs = frictionless.validate(data, schema=exported).flatten(["rowNumber"])
    for each in (contract, exported):
        assert sorted(failures(checked(data, each)).values()) == theirs == [[3], [4], [5], [6]]


def test_a_json_schema_validator_agrees_on_the_export():
    lines = {
        "type": "array",
        "min_length": 1,
        "items": {"type": "object", "columns": {"n": {"type": "uint8", "required": True}}},
    }
    contract = {
        "columns": {"id": "integer", "s": {"type": "string", "pattern": "a|b", "enum": ["a", "ab"]}, "lines": lines},
        "primary_key": ["id"],
    }
    rows = [
        {"id": 1, "s": None},
        {"s": "a"},
        {"id": 2, "s": "ab"},
        {"id": 3, "lines": []},
        {"id": 4, "lines": [{"n": 256}]},
        {"id": 5, "lines": [{"n": 0}]},
    ]
    validator = Draft202012Validator(json.loads(rg.convert(contract, "jsonschema").text))
    failing = sorted(row for found in failures(checked(rows, contract)).values() for row in found)
    assert failing == [at for at, row in enumerate(rows) if not validator.is_valid(row)] == [1, 2, 3, 4]


class Order(pydantic.BaseModel):
    code: str = pydantic.Field(pattern=r"^\d+-")
    size: int = pydantic.Field(gt=0)

    @pydantic.field_validator("size")
    @classmethod
    def even(cls, size):
        assert size % 2 == 0
        return size


def test_a_model_keeps_its_meanings_and_loses_its_code(write):
    exported, lost = there(Order, "rowgate", write)
    assert "size.validator: Only Pydantic can check this. It is left out." in lost
    assert failures(checked([{"code": "٣-x", "size": 1}, {"code": "x1-", "size": 0}], exported)) == {
        "code.pattern": [1],
        "size.exclusive_minimum": [1],
    }
    with pytest.raises(rg.ContractError, match=r"size\.validator"):
        rg.load(Order).to_yaml()


def test_the_command_lists_losses_on_standard_error(write, rowgate):
    rules = [
        {"type": "text", "description": "Kept fresh."},
        {"type": "custom", "engine": "soda", "implementation": "x"},
    ]
    contract = write("c.yaml", one(field("a", "string", {"pattern": "(?=a)"}, businessName="A"), quality=rules))
    outcome = rowgate("convert", contract, "--to", "rowgate")
    assert (outcome.code, outcome.out) == (
        0,
        "name: orders\nread: {keep_empty_text: true}\ncolumns:\n  a: string\nallow_empty: true\n",
    )
    assert [line.split(": ")[1] for line in outcome.err.splitlines()] == [
        "a.pattern ((?=a))",
        "text",
        "custom",
        "businessName",
    ]
    assert rowgate("convert", contract, "--to", "rowgate", "-o", contract).code == 2
    assert rg.load(contract).unchecked


def test_only_odcs_holds_several_tables(write, rowgate):
    resources = [
        {"name": name, "path": f"data/{name}.csv", "schema": {"fields": [{"name": "id", "type": "integer"}]}}
        for name in "ab"
    ]
    resources[0]["schema"]["foreignKeys"] = [{"fields": "id", "reference": {"resource": "b", "fields": "id"}}]
    package = write("datapackage.json", {"resources": resources})
    write("data/a.csv", "id\n1\n2\n"), write("data/b.csv", "id\n1\n")
    assert rowgate("convert", package, "--to", "odcs", "-o", "shop.odcs.yaml").code == 0
    assert [failures(each) for each in rg.check("shop.odcs.yaml").tables] == [{"id.foreign_key": [3]}, {}]
    assert "Name the table" in rowgate("convert", "shop.odcs.yaml", "--to", "rowgate").err
    assert "source: data/b.csv" in rowgate("convert", "shop.odcs.yaml", "--to", "rowgate", "--table", "b").out


@pytest.mark.parametrize(
    "source",
    [
        "postgresql://me:hunter2@db:5433/shop",
        "mysql://me:hunter2@db/shop",
        "duckdb:///a.duckdb",
        "sqlite:///a.sqlite",
        "bigquery://p",
        "s3://b/k.parquet",
        "https://me:hunter2@example.com/a.csv?sig=hunter2",
        "folder",
    ],
)
def test_a_source_becomes_a_server_without_its_login(source, write):
    exported, _ = there({"name": "t", "source": source, "columns": {"a": "any"}}, "odcs", write)
    assert ODCS.is_valid(YAML(typ="safe").load(Path(exported)))
    assert "hunter2" not in Path(exported).read_text()
    expected = re.sub(r"me:hunter2@|\?.*", "", source).replace("//db/", "//db:3306/")
    assert rg.load(write("back.yaml", rg.convert(exported, "rowgate").text)).source == expected


def test_sql_files_are_written_out(write):
    write("rules/none.sql", "SELECT COUNT(*)\nFROM this\n")
    contract = write("c.yaml", {"columns": {"a": "any"}, "rules": {"none": {"query": "rules/none.sql", "equals": 0}}})
    assert "FROM {object}" in rg.convert(contract, "odcs").text


@pytest.mark.parametrize("seed", range(4))
def test_patterns_match_the_same_texts_in_either_form(seed):
    rng = random.Random(seed)
    pieces = [
        "a",
        "b",
        "a*",
        "(a|b)",
        "(?:ab)",
        "|",
        "^",
        "$",
        r"\$",
        r"[\s\S]*",
        "[$^|]",
        ".",
        r"\\",
        "[[:alpha:]]",
        r"\x{61}",
    ]
    texts = ["".join(rng.choices("ab$\\", k=rng.randint(0, 3))) for _ in range(60)]
    for _ in range(400):
        pattern = portable("".join(rng.choices(pieces, k=rng.randint(1, 4))))
        search, whole = as_search(pattern), as_whole(pattern)
        for text in texts:
            assert bool(re.search(search, text)) == bool(re.fullmatch(pattern, text)), (pattern, text)
            assert bool(re.fullmatch(whole, text)) == bool(re.search(pattern, text)), (pattern, text)


@pytest.mark.parametrize("seed", range(4))
def test_date_formats_come_back_from_java(seed):
    rng = random.Random(seed)
    for _ in range(300):
        directives = rng.sample(["%Y", "%m", "%d", "%H", "%I", "%M", "%S", "%f", "%p", "%z", "%a"], 4)
        format = "".join(
            part + rng.choice(["", "-", " at ", "T", "'", "o'clock", "%%", "[", "年"]) for part in directives
        )
        assert from_java(to_java(format)) == format
