import copy
import json
import pickle
import subprocess
import sys
from pathlib import Path

import jsonschema
import polars as pl
import pytest
from helpers import checked, failures
from ruamel.yaml import YAML

import rowgate as rg

ROOT = Path(__file__).parents[2]
EVERYTHING = """
name: orders
description: One row per order.
source: data/orders.csv
read: {delimiter: ";", header_row: 2}
missing_values: ["", NULL]
columns:
  id: {type: integer, description: The shop's number.}
  email: {type: string, required: true, pattern: '[^@ ]+@[^@ ]+', sensitive: true}
  status: {type: string, enum: [new, paid], tags: {owner: sales}}
  quantity: {type: integer, minimum: 1, maximum: {value: 1000, on_fail: warn}}
  amount: {type: "decimal(12,2)", required: {tolerance: 0.5%}}
  placed: date
  shipped: {type: date, format: "%d/%m/%Y"}
  lines: {type: array, min_length: 1, items: {type: object, columns: {sku: {type: string, required: true}}}}
  extra: {type: object, json_schema: {properties: {n: {maximum: 3}}, additionalProperties: false}}
primary_key: [id]
unique_keys: [[email, placed], {columns: [id, status], tolerance: 2}]
foreign_keys:
  - {columns: [email], references: {table: customers, columns: [email]}}
rules:
  in_order: shipped >= placed
  paid: {expect: amount > 0, where: status = 'paid', tolerance: 10}
  fresh: {expect: MAX(placed) >= CURRENT_DATE - INTERVAL '2' DAY, on_fail: warn}
  few: {expect: COUNT(*) <= 20, group_by: [email, placed]}
  none_free: {query: SELECT COUNT(*) FROM this WHERE amount = 0, equals: 0}
max_quarantined: 10%
"""


def test_every_key_loads(write):
    contract = rg.load(write("orders.rowgate.yaml", EVERYTHING))
    assert contract.columns["quantity"].maximum.on_fail == "warn"
    assert str(contract.columns["amount"].required.tolerance) == "0.5%"
    assert str(contract.columns["amount"].type) == "decimal(12,2)"
    assert contract.missing_values == ("", "NULL")
    assert contract.columns["extra"].json_schema.value["additionalProperties"] is False
    assert contract.rules["none_free"].equals == 0
    assert contract.sensitive == {"email"}


def test_a_contract_is_immutable_data(write):
    contract = rg.load(write("orders.rowgate.yaml", EVERYTHING))
    assert pickle.loads(pickle.dumps(contract)) == copy.deepcopy(contract) == contract
    with pytest.raises(TypeError):
        contract.columns["more"] = rg.Column()
    with pytest.raises(ValueError, match="frozen"):
        contract.name = "other"


def test_unquoted_values_stay_as_written(write):
    contract = write("c.yaml", "columns:\n  007: {type: string, enum: [NO, 007, 1.10, true, null, 2024-01-01, 1e3]}")
    frame = pl.DataFrame({"007": ["NO", "007", "1.10", "true", "null", "2024-01-01", "1e3", "7", "1.1"]})
    assert failures(checked(frame, contract)) == {"007.enum": [7, 8]}


def test_anchors_and_merges(write):
    contract = rg.load(write("c.yaml", "columns:\n  a: &id {type: integer, minimum: 1}\n  b: {<<: *id, minimum: 5}"))
    assert failures(checked(pl.DataFrame({"a": [0, 3], "b": [5, 3]}), contract)) == {"a.minimum": [0], "b.minimum": [1]}


def test_a_changed_file_is_loaded_again(write):
    assert list(rg.load(write("c.yaml", "columns: {a: string}")).columns) == ["a"]
    assert list(rg.load(write("c.yaml", "columns: {b: string}")).columns) == ["b"]


@pytest.mark.parametrize(
    ("lines", "line", "message"),
    [
        ("  b: {type: integer, minimun: 1}", 3, 'Unknown key "minimun". Did you mean "minimum"?'),
        ("  b:\n    type: integer\n    max: 1", 5, 'Did you mean "maximum"?'),
        ("  b: intger", 3, 'Unknown type "intger". Did you mean "integer"?'),
        ("  b: {type: decimal(12,2)}", 3, "needs quotes"),
        ("  b: decimal", 3, '"decimal(12,2)"'),
        ("  a: string", 3, 'The key "a" appears twice'),
        ("primary_keys: [a]", 3, 'Did you mean "primary_key"?'),
        ("primary_key: [A]", 3, 'There is no column "A". Did you mean "a"?'),
        ("  b: {type: integer, required: {tolerance: 0.5}}", 3, "neither a whole count"),
        ("  b: {type: integer, required: {tolerance: 101%}}", 3, "up to 100%"),
        ("  b: {type: integer, minimum: {value: 1, on_fail: ignore}}", 3, "'block' or 'warn'"),
        ("  b: {type: integer, minimum: {on_fail: warn}}", 3, "minimum.value: This key is required"),
        ("  b: {type: integer, minimum: few}", 3, '"few" is not a valid integer'),
        ("  b: {type: date, minimum: 01/02/2024}", 3, "Write it like 2024-01-31"),
        ("  b: {type: string, minimum: 1}", 3, "does not apply to a column of type string"),
        ("  b:\n    type: integer\n    minimum:", 5, "has no value"),
        ("  b: {minimum: 1}", 3, "needs the column to have a type"),
        ("  b: {type: string, enum: []}", 3, "cannot be empty"),
        ("  b: {type: string, pattern: '(?=a)a'}", 3, "lookahead"),
        ("  b: {type: string, pattern: [A-Z]+}", 3, "not valid YAML"),
        ("  b: {type: date, format: DD/MM/YYYY}", 3, "Write one like %d/%m/%Y"),
        ("  b: {type: date, format: '%Q'}", 3, 'cannot hold "%Q"'),
        ("  b: {type: number, decimal_char: ',', group_char: ','}", 3, "must differ"),
        ("  b: {type: object, json_schema: {type: thing}}", 3, "not a valid JSON Schema"),
        ("read: {encoding: klingon}", 3, "Unknown encoding"),
        ("read: {encoding: base64}", 3, "Unknown encoding"),
        ("read: {delimiter: '\"'}", 3, "must differ"),
        ("rules:\n  r: a > 0\n  s: aa > 0", 5, 'There is no column "aa"'),
        ("rules:\n  r:\n    expect: a > 0\n    where: SUM(a) > 0", 6, "one row at a time"),
        ("rules:\n  r: {expect: SUM(a) > 0, tolerance: 1}", 4, "no failing rows to tolerate"),
        ("rules:\n  r: {expect: a > 0, group_by: [a]}", 4, "Only a rule that aggregates"),
        ("rules:\n  r: {query: SELECT 1}", 4, "needs one test"),
        ("rules:\n  a.required: a > 0", 4, "Rowgate's own checks"),
        ("foreign_keys:\n  - {columns: [a], references: {columns: [z]}}", 4, 'There is no column "z"'),
    ],
)
def test_a_mistake_is_named_with_its_line(write, lines, line, message):
    with pytest.raises(rg.ContractError) as caught:
        rg.load(write("c.yaml", f"columns:\n  a: integer\n{lines}\n"))
    assert str(caught.value).startswith(f"c.yaml:{line}: ")
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "mapping"),
        ("[a, b]", "mapping"),
        ("name: only", "needs `columns` or `rules`"),
        ("columns: [a]", "mapping of names"),
        (b"\xff\xfe", "not UTF-8"),
        ("columns: " + "[" * 2000, "nested"),
        ("columns: &loop {a: *loop}", "nested"),
        ("a: &a0 [x, x]\n" + "".join(f"a{n}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "aliases"),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_contract(write, monkeypatch, content, message):
    monkeypatch.setattr("rowgate.limits.DOCUMENT_NODES", 10_000)
    with pytest.raises(rg.ContractError, match=message):
        rg.load(write("c.yaml", content))


def test_a_contract_built_in_code():
    contract = rg.Contract(columns={"a": rg.Column(type="integer", minimum=1), "b": "string"}, primary_key=["a"])
    assert failures(checked(pl.DataFrame({"a": [0, 2], "b": ["x", "y"]}), contract)) == {"a.minimum": [0]}
    with pytest.raises(rg.ContractError, match=r'columns\.a\.maximun: Unknown key "maximun"'):
        rg.Contract(columns={"a": {"type": "integer", "maximun": 1}})


def test_the_shipped_editor_schema_is_current_and_right(rowgate):
    schema = rowgate("schema").report
    assert schema == json.loads((ROOT / "src/rowgate/contract.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    validator.validate(YAML(typ="safe", pure=True).load(EVERYTHING))
    assert not validator.is_valid({"columns": {"a": {"type": "integer", "minimun": 1}}})
    assert not validator.is_valid({"columns": {"a": "intger"}})
    assert not validator.is_valid({"columns": {"a": {"required": {"tolerance": 0.5}}}})


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import rowgate, rowgate.cli", "polars pydantic sqlglot numpy rich"),
        ("import rowgate; rowgate.check; rowgate.load({'columns': {'a': 'date'}})", "polars sqlglot numpy"),
    ],
)
def test_libraries_load_only_when_needed(code, unwanted):
    probe = f"{code}; import sys; print(sorted(sys.modules.keys() & {set(unwanted.split())}))"
    assert subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True).stdout == "[]\n"
