"""ODCS contracts mean what the standard says."""

import contextlib
import ipaddress
import json
import random

import polars as pl
import pytest
from helpers import checked, failures, statuses
from odcs_documents import document, field, one, table

import rowgate as rg


def column_of(values, contract, **options):
    return checked([{"a": value} for value in values], contract, **options)


@pytest.mark.parametrize(
    ("type", "options", "good", "bad"),
    [
        ("string", {"minLength": 2, "maxLength": 3}, ["ab", "äöü"], ["a", "abcd"]),
        ("string", {"pattern": "[0-9]{2}"}, ["12", "a12b"], ["1a2"]),
        ("string", {"pattern": "^[0-9]{2}$"}, ["12"], ["123", "12\n"]),
        ("string", {"format": "email"}, ["a@example.com"], ["a"]),
        ("string", {"format": "uuid"}, ["53581432-6c55-4ba2-a65f-72344a91553a"], ["5358"]),
        ("string", {"format": "ipv4", "pattern": "^10"}, ["10.0.0.1"], ["10.0.0.256", "11.0.0.1"]),
        ("string", {"format": "hostname"}, ["db-1.example.com"], ["-db", "a b"]),
        ("integer", {"minimum": 1, "exclusiveMaximum": 3}, [1, 2], [0, 3, 1.5]),
        ("integer", {"minimum": 1, "exclusiveMinimum": True, "maximum": 3, "exclusiveMaximum": False}, [2, 3], [1, 4]),
        ("integer", {"format": "u8", "minimum": 5}, [5, 255], [4, 256]),
        ("integer", {"format": "i8"}, [-128, 127], [-129, 128]),
        ("integer", {"format": "u128"}, [0, 2**70], [-1]),
        ("integer", {"multipleOf": 5}, [0, -5, 10], [7]),
        ("number", {"multipleOf": 0.01, "format": "f32"}, [19.99, 0.07, 3], [0.075, 1e39]),
        ("date", {"format": "dd/MM/yyyy", "minimum": "2020-01-01"}, ["31/01/2020"], ["2020-01-31", "31/12/2019"]),
        ("date", {"format": "d MMM yy", "maximum": "1 Jan 21"}, ["1 Jan 21"], ["2 Jan 21"]),
        ("date", {"format": "yyyy-MM-dd HH:mm:ss"}, ["2020-01-01 10:00:00"], ["2020-01-01"]),
        ("timestamp", {"format": "yyyy-MM-ddTHH:mm:ssZ"}, ["2024-03-10T14:22:35Z", "2024-03-10T14:22:35+10:00"], ["x"]),
        ("timestamp", {"format": "dd.MM.yyyy 'um' HH:mm"}, ["10.03.2024 um 14:22"], ["10.03.2024 14:22"]),
        ("timestamp", {"format": "yyyy-MM-dd"}, ["2024-03-10"], ["10.03.2024"]),
        ("time", {"format": "h:mm a", "exclusiveMaximum": "13:00:00"}, ["8:30 AM"], ["1:00 PM"]),
        ("boolean", {}, [True], [2]),
        ("array", {"minItems": 1, "maxItems": 2, "uniqueItems": True}, [[1], [1, 2]], [[], [1, 1], [1, 2, 3]]),
        ("object", {"required": ["x"], "maxProperties": 1}, [{"x": None}], [{"y": 1}, {"x": 1, "y": 1}]),
        ("vector", {"dimensions": 2}, [[0.5, 1]], [[1.0], ["a", "b"]]),
    ],
)
def test_logical_types_and_their_options(type, options, good, bad):
    contract = one(field("a", type, options))
    for each in (contract, converted(contract)):
        found = column_of([*good, None, *bad], each)
        rows = {row for rows in failures(found).values() for row in rows}
        assert rows == set(range(len(good) + 1, len(good) + 1 + len(bad)))


def converted(contract):
    from rowgate.loaders.documents import Document
    from rowgate.loaders.native import keeps_text

    return Document("c.yaml", rg.convert(contract, "rowgate").text).data(keeps_text)


def test_empty_text_is_null_only_where_there_is_no_other_null(write):
    contract = one(field("a", "string", {"minLength": 1}, required=True), field("b"))
    for each in (contract, converted(contract)):
        assert failures(checked([{"a": "", "b": 1}, {"a": None}], each)) == {"a.min_length": [0], "a.required": [1]}
        assert failures(checked(write("t.csv", "a,b\n,1\n"), each)) == {"a.required": [2]}


def test_ipv6_is_what_the_standard_library_takes():
    rng = random.Random(0)
    pieces = ["", "", "1", "abcd", "ffff", "0", "12345", "1.2.3.4"]
    texts = [":".join(rng.choices(pieces, [4, 1, 9, 9, 9, 9, 1, 1], k=rng.randint(2, 9))) for _ in range(3000)]

    def is_address(text):
        try:
            return bool(ipaddress.IPv6Address(text)) or True
        except ValueError:
            return False

    found = checked(pl.DataFrame({"a": texts}), one(field("a", "string", {"format": "ipv6"})), samples=3000)
    assert failures(found)["a.pattern"] == [at for at, text in enumerate(texts) if not is_address(text)]
    assert 100 < found.bad_rows < 2900


def test_keys_physical_names_and_nested_properties():
    line = {"logicalType": "object", "properties": [field("sku", "string", required=True)]}
    contract = one(
        field("Line", "integer", physicalName="line", primaryKey=True, primaryKeyPosition=2),
        field("shop", "string", primaryKey=True, primaryKeyPosition=1, required=False),
        field("code", "string", unique=True, enum=[{"value": "007"}, {"value": "NO"}]),
        field("lines", "array", items=line),
        field("counts", "map", map={"key": field("k", "string", {"maxLength": 1}), "value": field("v", "integer")}),
        field("revenue", "number", semanticType="measure"),
    )
    assert rg.load(contract).primary_key.columns == ("shop", "line")
    rows = [
        {"line": 1, "shop": "a", "code": "007", "lines": [{"sku": "x"}], "counts": {"a": 1}},
        {"line": 1, "shop": "a", "code": "007", "lines": [{"sku": "x"}, {}], "counts": {"ab": 1}},
        {"line": 1, "shop": None, "code": "7", "lines": None, "counts": {"a": "x"}},
    ]
    assert failures(checked(rows, contract)) == {
        "shop.required": [2],
        "code.enum": [2],
        "code.unique": [0, 1],
        "lines[].sku.required": [1],
        "counts.json_schema": [1, 2],
        "primary_key": [0, 1],
    }


def test_yaml_is_read_as_it_is_written(write, rowgate):
    write("orders.csv", "2024,code\n007,NO\n010,null\n")
    contract = """
apiVersion: v3.1.0
kind: DataContract
schema:
  - name: orders
    properties:
      - name: 2024
        logicalType: string
        quality: [{metric: invalidValues, arguments: {validValues: [007, 010]}, mustBe: 0}]
      - name: code
        logicalType: string
        quality:
          - metric: invalidValues
            arguments: {validValues: [NO, null]}
            mustBe: 0
"""
    assert failures(checked("orders.csv", write("c.yaml", contract))) == {"code.enum": [3]}


OPERATORS = {
    "mustBe": lambda count, limit: count == limit,
    "mustNotBe": lambda count, limit: count != limit,
    "mustBeGreaterThan": lambda count, limit: count > limit,
    "mustBeGreaterOrEqualTo": lambda count, limit: count >= limit,
    "mustBeLessThan": lambda count, limit: count < limit,
    "mustBeLessOrEqualTo": lambda count, limit: count <= limit,
    "mustBeBetween": lambda count, ends: ends[0] < count < ends[1],
    "mustNotBeBetween": lambda count, ends: not ends[0] < count < ends[1],
}
VALUES = ["a", "a", "a", "b", "N/A", "", None, None]
PAIRS = [1, 1, 2, 1, 1, 1, 1, 1]
RULES = [
    ({"metric": "nullValues"}, 2),
    ({"metric": "missingValues", "arguments": {"missingValues": [None, "", "N/A"]}}, 4),
    ({"metric": "invalidValues", "arguments": {"validValues": ["a", "b"]}}, 2),
    ({"metric": "invalidValues", "arguments": {"pattern": "[aA]"}}, 2),
    ({"metric": "invalidValues", "arguments": {"validValues": ["a", "b"], "pattern": "^a"}}, 3),
    ({"metric": "duplicateValues"}, 2),
    ({"metric": "duplicateValues", "arguments": {"properties": ["Order", "b"]}}, 1),
    ({"metric": "rowCount"}, 8),
    ({"type": "sql", "query": "SELECT COUNT(*) FROM {object} WHERE {property} = 'a'"}, 3),
]


def every_operator():
    """A contract with each metric under each operator, and whether each rule holds."""
    on_column, on_table, holds = [], [], {}
    for rule, count in RULES:
        for unit in ("rows", "percent") if rule.get("metric") not in (None, "rowCount") else ("rows",):
            value = count * 12.5 if unit == "percent" else count
            for operator, test in OPERATORS.items():
                ranges = [[value - 1, value + 1], [value, value + 1], [0, value]]
                for limit in ranges if "Between" in operator else [0, value - 0.5, value, value + 1]:
                    id = f"rule {len(holds)}"
                    holds[id] = "passed" if test(value, limit) else "failed"
                    for_table = "properties" in rule.get("arguments", ()) or rule.get("metric") == "rowCount"
                    (on_table if for_table else on_column).append({"name": id, "unit": unit, operator: limit, **rule})
    return one(field("Order", "string", quality=on_column), field("b", "integer"), quality=on_table), holds


@pytest.mark.slow
def test_every_metric_with_every_operator():
    contract, holds = every_operator()
    found = checked(pl.DataFrame({"Order": VALUES, "b": PAIRS}), contract)
    assert {id: found.check(id).status for id in holds} == holds


def test_they_give_the_same_in_a_database(database):
    contract, holds = every_operator()
    (orders,) = contract["schema"]
    for owner in (orders, orders["properties"][0]):
        owner["quality"] = owner["quality"][::7]
    found = checked(database.load(pl.DataFrame({"Order": VALUES, "b": PAIRS})), contract)
    results = {check.id: check.status for check in found.checks if check.id in holds}
    assert results == {id: holds[id] for id in results}
    assert len(results) > 60


def test_an_upper_limit_names_the_cells_and_lets_a_quarantine_take_them():
    rules = [
        {"id": "known", "metric": "invalidValues", "arguments": {"validValues": ["a"]}, "mustBe": 0},
        {"metric": "nullValues", "mustBeLessThan": 1, "severity": "warning"},
    ]
    contract = one(field("a", "string", quality=rules))
    found = column_of(["a", "b", None], contract)
    assert statuses(found) == {"known": "failed", "a.required": "warned"}
    assert (found.check("known").column, found.check("known").samples[0].value) == ("a", "b")
    assert column_of(["b"], contract, skip=["known"]).status == "passed"
    assert rg.split([{"a": "a"}, {"a": "a"}, {"a": "b"}], contract).rejected[0]["_failed"] == ["known"]


def test_a_lenient_rule_does_not_loosen_what_is_required():
    lenient = [{"metric": "nullValues", "mustBeLessThan": 5}]
    for keys in ({"required": True}, {"primaryKey": True}):
        assert statuses(column_of([1, None], one(field("a", "integer", quality=lenient, **keys)))) == {
            "a.required": "failed"
        }


def test_words_for_missing_values_are_no_type_errors(write):
    rule = {"id": "few", "metric": "missingValues", "arguments": {"missingValues": ["N/A", -1]}, "mustBeLessThan": 2}
    found = checked(write("t.csv", "a\n1\nN/A\n-1\nx\n"), one(field("a", "integer", quality=[rule])))
    assert failures(found) == {"a.type": [5], "few": [3, 4, 5]}


def test_the_rules_of_version_3_0():
    rules = [{"rule": "duplicateCount", "mustBeLessThan": 1}, {"rule": "validValues", "validValues": ["a"]}]
    contract = one(field("a", "string", quality=[*rules, {"rule": "nullCheck"}])) | {"apiVersion": "v3.0.2"}
    assert failures(column_of(["a", "a", "b", None], contract)) == {
        "a.unique": [0, 1],
        "a.enum": [2],
        "a.required": [3],
    }


@pytest.mark.parametrize(
    "query",
    [
        "SELECT COUNT(*) FROM ${table} WHERE ${column} > 1",
        'SELECT COUNT(*) FROM "{schema}"."{model}" WHERE "{field}" > 1',
        "SELECT COUNT(*) FROM orders WHERE a > 1;",
        "select count(*) from ORDERS_V2 where orders_v2.a > 1 and 'orders' <> '{property}'",
        "SELECT COUNT(*) FROM {schema}.orders o WHERE o.{property} > 1",
        "WITH orders AS (SELECT * FROM {object} WHERE a > 1) SELECT COUNT(*) FROM orders",
    ],
)
def test_a_query_reads_the_rows_under_check(query):
    rule = {"type": "sql", "query": query, "mustBe": 0}
    contract = one(field("a", "integer", quality=[rule]), physicalName="orders_v2")
    assert column_of([1, 2, 3, 4], contract, where="a < 4").check("a_sql").observed == {"result": 2}


def test_a_query_may_give_a_boolean():
    rule = {"type": "sql", "query": "SELECT MAX(a) < 3 FROM {object}", "mustBe": True}
    assert [column_of([n], one(field("a", "integer"), quality=[rule])).status for n in (2, 3)] == ["passed", "failed"]


@pytest.mark.parametrize(
    ("entry", "id"),
    [
        (field("a", "string", quality=[{"type": "custom", "engine": "soda", "implementation": "x"}]), "a_custom"),
        (field("a", "string", quality=[{"metric": "entropy", "mustBe": 0, "severity": "info"}]), "a_entropy"),
        (field("a", "string", quality=[{"type": "sql", "query": "SELECT 1"}]), "a_sql"),
        (field("a", "string", quality=[{"description": "Few nulls.", "mustBe": 0}]), "a_text"),
        (field("a", "string", quality=[{"metric": "invalidValues", "mustBe": 0}]), "a_invalidValues"),
        (field("a", "string", quality=[{"metric": "nullValues", "mustBe": 0, "unit": "kg"}]), "a_nullValues"),
        (field("a", "string", quality=[{"metric": "nullValues", "arguments": {"filter": "b"}}]), "a_nullValues"),
        (field("a", "object", properties=[field("b", primaryKey=True)]), "a.b.primary_key"),
        (field("a", "string", {"pattern": "(?=a)"}), "a.pattern"),
        (field("a", "date", {"format": "yyyy-QQ"}), "a.format"),
        (field("a", "timestamp", {"minimum": "2020-01-01", "defaultTimezone": "Europe/Oslo"}), "a.minimum"),
        (field("a", "string", relationships=[{"to": "accounts.address.street"}]), "a_relationship"),
    ],
)
def test_what_cannot_run_is_an_error_unless_it_is_skipped(entry, id):
    assert statuses(column_of([None], one(entry))) == {id: "error"}
    assert column_of([None], one(entry), skip=[id]).status == "passed"


def test_prose_is_listed_as_such(write, rowgate):
    rule = {"id": "verified", "type": "text", "description": "The address was verified."}
    contract = one(field("a", "string", quality=[rule])) | {"slaProperties": [{"property": "latency", "value": 4}]}
    outcome = rowgate("check", write("t.csv", "a\nx\n"), "-c", write("c.json", contract))
    assert outcome.code == 0
    assert "2 checks skipped (verified, slaProperties). Prose only: The address was verified." in outcome.out


@pytest.mark.parametrize(
    ("keys", "hidden"),
    [
        ({"classification": "restricted"}, True),
        ({"classification": "Tier 1"}, True),
        ({"tags": ["PII"]}, True),
        ({"classification": "Public"}, False),
        ({"classification": "internal"}, False),
    ],
)
def test_classified_values_stay_out_of_the_report(keys, hidden):
    report = rg.check([{"a": "hunter2"}], one(field("a", "string", {"maxLength": 1}, **keys)))
    assert ("hunter2" not in report.to_json()) == hidden


def test_relationships_by_name_and_by_id(write):
    write("other.yaml", document(table(field("Code", "string", id="c1", physicalName="code"), name="lands", id="t1")))
    orders = table(
        field("id", "integer"),
        field("parent", "integer", relationships=[{"to": "orders.id"}]),
        field("land", "string", relationships=[{"to": "other.yaml#/schema/t1/properties/c1"}]),
        relationships=[{"from": ["orders.id", "orders.land"], "to": ["schema/s/properties/n", "shops.land"]}],
    )
    shops = table(field("number", "integer", id="n"), field("land", "string"), name="shops", id="s")
    refs = {"lands": [{"code": "NO"}], "shops": [{"number": 1, "land": "NO"}]}
    rows = [{"id": 1, "parent": 1, "land": "NO"}, {"id": 2, "parent": 3, "land": "SE"}]
    found = checked(rows, write("c.yaml", document(orders, shops)), table="orders", refs=refs)
    assert failures(found) == {"parent.foreign_key": [1], "land.foreign_key": [1], "id+land.foreign_key": [1]}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("requried: true", 'c.yaml:8: .*no key "requried" here. Did you mean "required"'),
        ("nullable: false", 'Did you mean "required"'),
        ("minLength: 3", "c.yaml:8: .*belongs in logicalTypeOptions"),
        ("logicalTypeOptions: {minimum: 3}", "c.yaml:6: .*minimum: This constraint does not apply"),
        ("required: maybe", "c.yaml:8: .*should be true or false"),
        ("quality: [{metric: nullValues, mustBeBetween: 3}]", "c.yaml:8: .*a list of two numbers"),
        ("quality: [{metric: nullValues, mustbe: 3}]", 'Did you mean "mustBe"'),
        ("relationships: [{to: orders.b}]", 'orders has no property "b"'),
        ("logicalTypeOptions: {pattern: '${NO_SUCH_VARIABLE}'}", "NO_SUCH_VARIABLE is not set"),
    ],
)
def test_slips_are_refused_with_their_line(write, lines, message):
    head = "apiVersion: v3.2.0\nkind: DataContract\nschema:\n- name: orders\n  properties:\n  - name: a\n"
    with pytest.raises(rg.ContractError, match=message):
        rg.load(write("c.yaml", f"{head}    logicalType: string\n    {lines}\n"))


def test_other_versions_and_unknown_keys():
    with pytest.raises(rg.ContractError, match="version 3"):
        rg.load({"dataContractSpecification": "1.1.0", "models": {}})
    assert statuses(column_of([1], one(field("a", "integer", steward="sales")))) == {"descriptor": "warned"}
    assert column_of([1], document({"name": "orders"})).status == "error"


def test_variables_are_read_each_time_and_not_by_a_stranger(write, monkeypatch, rowgate):
    contract = one(field("a", "string", {"pattern": "^${WORD:-x}$"}, description="${UNSET}")) | {"apiVersion": "v3.2.0"}
    write("t.csv", "a\ny\n")
    write(
        "c.rowgate.yaml", contract | {"servers": [{"server": "s", "type": "local", "path": "t.csv", "format": "csv"}]}
    )
    assert not rg.check("c.rowgate.yaml").ok
    monkeypatch.setenv("WORD", "y")
    assert rg.check("c.rowgate.yaml").ok
    assert (rowgate("check").code, rowgate("check", "--trust").code) == (2, 0)
    assert "^${WORD:-x}$" in rg.convert("c.rowgate.yaml", "odcs").text
    assert rg.convert("c.rowgate.yaml", "tableschema").lost[-1].startswith("${WORD:-x}: Only ODCS")


@pytest.mark.slow
def test_no_damage_to_a_document_gives_a_traceback():
    rule = {"metric": "invalidValues", "arguments": {"validValues": ["a"], "properties": ["a"]}, "mustBe": 0, "id": "x"}
    sql = {"type": "sql", "query": "SELECT 1 FROM orders", "mustBeBetween": [0, 2], "severity": "info"}
    own = [{"property": "rowgate", "value": {"type": "decimal(4,2)", "missing_values": ["-"]}}]
    whole = one(
        field("a", "string", {"pattern": "a", "format": "ipv4"}, quality=[rule], tags=["x"], enum=[{"value": "a"}]),
        field("b", "number", {"minimum": 1, "format": "f32"}, customProperties=own, relationships=[{"to": "orders.b"}]),
        field(
            "c",
            "array",
            items=field("d", "object", {"required": ["e"]}, properties=[field("e", "date", {"format": "d/M/y"})]),
        ),
        field("m", "map", map={"key": {"logicalType": "string"}, "value": {"logicalType": "integer"}}, primaryKey=True),
        quality=[sql, {"metric": "duplicateValues", "arguments": {"properties": ["a", "b"]}, "mustBe": 0}],
        relationships=[{"from": ["orders.a"], "to": ["other.a"]}],
        customProperties=[{"property": "rowgate", "value": {"unique_keys": [["a"]], "read": {"delimiter": ";"}}}],
    ) | {"servers": [{"server": "s", "type": "s3", "location": "s3://b/k", "format": "csv"}]}

    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    loaded = 0
    for number in range(len(list(places(whole)))):
        for wrong in (None, 5, "x", [], [None], {"a": 1}, True):
            damaged = json.loads(json.dumps(whole))
            holder, key = list(places(damaged))[number]
            holder[key] = wrong
            with contextlib.suppress(rg.ContractError):
                loaded += bool(rg.convert(damaged, "rowgate").text)
    assert loaded > 100
