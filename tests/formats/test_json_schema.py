"""A JSON Schema as a contract gives the verdict of a JSON Schema validator."""

import contextlib
import random

import pytest
from helpers import checked, failures, statuses
from jsonschema import Draft202012Validator

import rowgate as rg

SCHEMAS = [
    {"type": "integer", "minimum": 1, "exclusiveMaximum": 3, "minLength": 9},
    {"type": ["number", "null"], "multipleOf": 0.5},
    {"anyOf": [{"$ref": "#/$defs/code"}, {"type": "null"}]},
    {"allOf": [{"$ref": "#/$defs/code"}], "description": "A code."},
    {"enum": ["a", "ab", None]},
    {"const": 2},
    {"type": "boolean"},
    {"type": "array", "items": {"type": "integer"}, "maxItems": 2, "uniqueItems": True},
    {"type": "array", "items": {"$ref": "#/$defs/code"}, "contains": {"$ref": "#/$defs/code"}},
    {
        "type": "object",
        "properties": {"x": {"type": "integer"}, "y": {}},
        "required": ["y"],
        "additionalProperties": False,
    },
    {"$ref": "#/$defs/tree"},
]
DEFINITIONS = {
    "code": {"type": "string", "pattern": "^a", "maxLength": 2},
    "tree": {"type": "object", "properties": {"x": {"type": "integer"}, "y": {"$ref": "#/$defs/tree"}}},
}
# A table parses text, so no text here spells a value of another type.
PLAIN = [None, 0, 1, 2, 3, 1.5, 1.25, True, "", "a", "ab", "abc", "b"]
NESTED = [
    [],
    [1],
    [1, 1],
    [1, 2],
    [1, None],
    ["a"],
    ["b"],
    {},
    {"x": 1},
    {"y": None},
    {"x": None, "y": 1},
    {"y": 1, "z": 1},
]
NESTED += [{"y": {"x": 1}}, {"y": {"y": {"x": "a"}}}]


@pytest.mark.parametrize("schema", SCHEMAS, ids=str)
def test_the_same_rows_fail(schema, write):
    whole = {"type": "object", "properties": {"a": schema}, "required": ["a"], "$defs": DEFINITIONS}
    rows = [{"a": value} for value in [*PLAIN, *NESTED]]
    invalid = {at for at, row in enumerate(rows) if not Draft202012Validator(whole).is_valid(row)}
    assert {row for found in failures(checked(rows, whole)).values() for row in found} == invalid


def test_an_array_of_rows_and_its_own_limits():
    row = {
        "properties": {"a": {"type": "string", "format": "date"}, "b": {"type": "integer"}},
        "additionalProperties": False,
    }
    schema = {"type": "array", "minItems": 2, "items": row}
    assert statuses(checked([{"a": "2024-13-01", "c": 1}], schema)) == {
        "a.type": "failed",
        "c.extra_column": "failed",
        "minItems": "failed",
    }


@pytest.mark.parametrize(
    ("keys", "id"),
    [
        ({"dependentRequired": {"a": ["b"]}}, "dependentRequired"),
        ({"properties": {"a": {"type": "integer", "not": {"const": 1}}}}, "a.not"),
        ({"properties": {"a": {"type": ["integer", "string"]}}}, "a.type"),
        ({"properties": {"a": {"$ref": "https://example.com/a.json"}}}, "a.$ref"),
    ],
)
def test_what_cannot_run_is_an_error(keys, id):
    assert statuses(checked([{"a": 1}], {"properties": {"a": {}}} | keys)) == {id: "error"}


def test_references_that_multiply_are_refused():
    definitions = {f"d{n}": {"properties": {key: {"$ref": f"#/$defs/d{n + 1}"} for key in "abcd"}} for n in range(20)}
    with pytest.raises(rg.ContractError, match="too large"):
        rg.load({"properties": {"a": {"$ref": "#/$defs/d0"}}, "$defs": definitions | {"d20": {}}})


@pytest.mark.parametrize("seed", range(3))
def test_no_keyword_of_the_wrong_kind_gives_a_traceback(seed):
    rng = random.Random(seed)
    keywords = sorted({key for schema in SCHEMAS for key in schema} | {"format", "pattern", "not", "oneOf", "title"})
    loaded = 0
    for _ in range(300):
        wrong = {rng.choice(keywords): rng.choice([*PLAIN, *NESTED])}
        own, above = (wrong, {}) if rng.random() < 0.8 else ({}, wrong)
        schema = {
            "$schema": "https://json-schema.org/x",
            "properties": {"a": rng.choice(SCHEMAS) | own},
            "$defs": DEFINITIONS,
        }
        with contextlib.suppress(rg.ContractError):
            loaded += bool(rg.load(schema | above).columns)
    assert loaded > 50
