"""Which changes can reject data, and which can break readers."""

import itertools
import random
import subprocess

import polars as pl
import pytest
from markdown_it import MarkdownIt
from odcs_documents import document, field, one, table

import rowgate as rg

REJECTS, BREAKS, BOTH, NEITHER = (True, False), (False, True), (True, True), (False, False)


def effects(old, new):
    changes = rg.diff(old, new).changes
    assert all(change.message for change in changes)
    return any(change.rejects_data for change in changes), any(change.breaks_readers for change in changes)


def column(type="integer", **keys):
    return {"columns": {"a": {"type": type, **keys}, "b": "integer"}}


def with_keys(**keys):
    return column() | keys


def rule(expect, **keys):
    return with_keys(rules={"r": {"expect": expect, **keys}})


def query(sql="SELECT COUNT(*) FROM this", **keys):
    return with_keys(rules={"q": {"query": sql, **keys}})


# From the first to the second is stricter, so the way back drops a guarantee.
TIGHTENED = [
    (column(), column(required=True)),
    (column(), column(unique=True)),
    (column(minimum=0), column(minimum=1)),
    (column("number", minimum=0), column("number", exclusive_minimum=0)),
    (column("date", maximum="2030-01-01"), column("date", maximum="2029-12-31")),
    (column("string", max_length=5), column("string", max_length=4)),
    (column(enum=[1, 2]), column(enum=[1])),
    (column(minimum=1), column(enum=[1, 2])),
    (column(multiple_of=2), column(multiple_of=4)),
    (column("string"), column("string", format="email")),
    (column(required={"on_fail": "warn"}), column(required=True)),
    (column(required={"tolerance": "1%"}), column(required={"tolerance": "<1%"})),
    (column(optional=True), column()),
    (
        with_keys(primary_key=["a", "b"]),
        with_keys(primary_key=["a"], columns={"a": "integer", "b": {"type": "integer", "required": True}}),
    ),
    (column(), with_keys(foreign_keys=[{"columns": ["a"], "references": {"table": "t"}}])),
    (with_keys(allow_empty=True), column()),
    (column(), with_keys(ordered=True)),
    (rule("a > b"), rule("a > b AND b > 0")),
    (rule("COUNT(*) > 10"), rule("20 < COUNT(*)")),
    (query(minimum=1), query(equals=3)),
    (column("array", items="integer"), column("array", items={"type": "integer", "minimum": 0})),
]


@pytest.mark.parametrize(("loose", "tight"), TIGHTENED, ids=lambda _: "")
def test_tightening_rejects_and_loosening_breaks(loose, tight):
    assert (effects(loose, tight), effects(tight, loose)) == (REJECTS, BREAKS)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (column(), {"columns": {"b": "integer"}}, BREAKS),
        (with_keys(extra_columns="forbid"), {"columns": {"b": "integer"}, "extra_columns": "forbid"}, BOTH),
        ({"columns": {"b": "integer"}}, column(), REJECTS),
        ({"columns": {"b": "integer"}}, column(optional=True), NEITHER),
        ({"columns": {"b": "integer"}}, column(optional=True, minimum=1), REJECTS),
        (rule("a > b AND a <> b"), rule("b < a AND b <> a"), NEITHER),
        (column("boolean"), column("boolean", true_values=["0"], false_values=["1"]), BOTH),
        (one(field("a", physicalType="bigint")), one(field("a", physicalType="smallint")), BREAKS),
        (
            *(one(field("a"), quality=[{"type": "custom", "engine": "soda", "implementation": each}]) for each in "xy"),
            BOTH,
        ),
        ({"columns": {"a": "integer"}, "allow_empty": True}, one(field("a", "integer")), NEITHER),
        ({"columns": {"b": "integer"}}, column(optional=True, required=True), REJECTS),
        (column(), column("number"), BREAKS),
        (column("number"), column(), BOTH),
        (column(), column("string"), BOTH),
        (column("decimal(4,2)"), column("decimal(6,3)"), BREAKS),
        (column("decimal(4,2)"), column("decimal(4,3)"), BOTH),
        (column(minimum=1), column("date", minimum="2020-01-01"), BOTH),
        (column("object", columns={"x": "any", "y": "any"}), column("object", columns={"x": "any"}), BREAKS),
        (column("string", pattern="a+"), column("string", pattern="b+"), BOTH),
        (column("string", pattern="a+"), column("string", pattern="^a+$"), NEITHER),
        (column(enum=[1, 2]), column(enum=[2, 3]), BOTH),
        (column(enum=[1, 2]), column(enum=["2", 1.0]), NEITHER),
        (column(minimum=1), column(exclusive_minimum=0), NEITHER),
        (column(minimum=1), rule("a >= 1"), NEITHER),
        (column(required={"tolerance": 5}), column(required={"tolerance": "5%"}), BOTH),
        (column(), column(maximum={"value": 1, "on_fail": "warn"}, description="A.", sensitive=True), NEITHER),
        (with_keys(primary_key=["a"]), column(required=True, unique=True), NEITHER),
        (rule("a > b"), with_keys(rules={"renamed": "(A  >  b)"}), NEITHER),
        (rule("a > b"), rule("a < b"), BOTH),
        (query(equals=0), query("select count(*)\nfrom this; -- all", equals=0), NEITHER),
        (query("SELECT 'a'", equals="a"), query("SELECT 'A'", equals="a"), BOTH),
        (column("date"), column("date", format="%d/%m/%Y"), REJECTS),
        (column(missing_values=["", "NA"]), column(), REJECTS),
        (column(), column(missing_values=["", "NA"]), NEITHER),
        (column("string", required=True), column("string", required=True, missing_values=["", "NA"]), BOTH),
        (column(), with_keys(extra_columns="forbid"), REJECTS),
        (column(), with_keys(extra_columns="drop"), BREAKS),
        (column(), with_keys(read={"delimiter": ";"}), REJECTS),
        (column(), with_keys(max_quarantined="10%"), REJECTS),
        (column(), {"columns": {"b": "integer", "a": "integer"}}, NEITHER),
        (one(field("a", "string", {"pattern": "(?=a)"})), one(field("a", "string", {"pattern": "(?=b)"})), BOTH),
        (one(field("a")), one(field("a"), physicalName="orders_v2"), BREAKS),
        (document(table(field("a")), table(field("a"), name="t")), one(field("a")), BREAKS),
        (one(field("a")), document(table(field("a")), table(field("a"), name="t")), NEITHER),
    ],
    ids=lambda _: "",
)
def test_other_changes(old, new, expected):
    assert effects(old, new) == expected


def random_contract(rng):
    def policy():
        return rng.choice([{}, {}, {}, {"on_fail": "warn"}, {"tolerance": 1}, {"tolerance": "50%"}])

    def constraints():
        values = {kind: rng.randint(0, 3) for kind in ("minimum", "maximum", "exclusive_minimum", "exclusive_maximum")}
        values |= {"required": True, "unique": True, "enum": rng.sample(range(4), 3), "multiple_of": rng.randint(1, 2)}
        return {kind: {"value": values[kind], **policy()} for kind in rng.sample(sorted(values), rng.randint(0, 1))}

    keys = rng.choice([{}, {}, {"primary_key": rng.sample("ab", rng.randint(1, 2))}, {"unique_keys": [["a", "b"]]}])
    conditions = [f"{side} {sign} {rng.randint(0, 3)}" for side in ("a", "SUM(a)") for sign in ("<", ">=")]
    rules = {"r": rng.choice(conditions)} if rng.random() < 0.3 else {}
    return {"columns": {name: {"type": "integer", **constraints()} for name in "ab"}, "rules": rules, **keys}


def test_what_is_called_safe_rejects_no_table_and_admits_no_new_one():
    rng = random.Random(0)
    cells = [None, 0, 1, 2, 3]
    frames = [
        pl.DataFrame({name: rng.choices(cells, k=2) for name in "ab"}, dict.fromkeys("ab", pl.Int64)) for _ in range(40)
    ]
    contracts = [rg.load(random_contract(rng)) for _ in range(30)]
    passing = [
        {at for at, frame in enumerate(frames) if rg.check(frame, contract, samples=0).ok} for contract in contracts
    ]
    called_safe = 0
    for (old, before), (new, after) in itertools.permutations(zip(contracts, passing, strict=True), 2):
        rejects, breaks = effects(old, new)
        assert rejects or before <= after, (old.to_yaml(), new.to_yaml())
        assert breaks or after <= before, (old.to_yaml(), new.to_yaml())
        called_safe += not rejects
    assert called_safe > 30


def test_the_three_outputs(write, rowgate):
    name = "<img src=x> ##[error]\x1b[0m @all"
    old = write("old.json", {"name": "t", "columns": {name: "any", "s": {"type": "string", "enum": ["a"]}}})
    new = write("new.yaml", one(field("s", "string", enum=[{"value": "b"}])))
    text, markdown, data = (rowgate("diff", old, new, "--format", format) for format in ("text", "markdown", "json"))
    assert (text.code, markdown.code, data.code, rowgate("diff", old, old).code) == (1, 1, 1, 0)
    assert 's.enum  Now allows "b". No longer allows "a".' in text.out
    assert not any(mark in outcome.out for outcome in (text, markdown, data) for mark in ("##[", "\x1b"))
    assert "<img" not in MarkdownIt().render(markdown.out)
    assert data.report["status"] == "breaking"
    removed = {"table": "orders", "subject": name, "message": "The column is removed."}
    assert data.report["changes"][0] == removed | {"rejects_data": False, "breaks_readers": True}
    assert rowgate("diff", old, "absent.yaml").code == 2


def git(*arguments):
    subprocess.run(
        ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments], check=True, capture_output=True
    )


def test_a_contract_and_the_files_that_it_names_as_they_were(write, rowgate, monkeypatch):
    def save(type, sql):
        write("shop/schemas/a.json", {"fields": [{"name": "a", "type": type}]})
        write("shop/r.sql", sql)

    write("shop/datapackage.json", {"resources": [{"name": "a", "path": "a.csv", "schema": "schemas/a.json"}]})
    write("shop/c.yaml", "\ufeffrules:\r\n  r: {query: r.sql, equals: 1}\r\n")
    write("shop/m.yaml", "model: models:Order")
    save("integer", "SELECT 1")
    assert "no git repository" in rowgate("diff", "HEAD:shop/c.yaml", "shop/c.yaml").err
    git("init"), git("add", "."), git("commit", "-m", "first")
    assert [rowgate("diff", f"HEAD:shop/{name}", f"shop/{name}").code for name in ("c.yaml", "datapackage.json")] == [
        0,
        0,
    ]
    save("string", "SELECT 2")
    monkeypatch.chdir("shop")
    for start in ("HEAD:shop/", "HEAD:./", ":./"):
        assert [rowgate("diff", start + name, name).code for name in ("c.yaml", "datapackage.json")] == [1, 1]
    refusals = {"HEAD:c.yaml": "write HEAD:./c.yaml", "nowhere:c.yaml": "fetch-depth", "HEAD:./m.yaml": "names a model"}
    for old, words in (refusals | {"HEAD:models.py:Order": "does not run a model"}).items():
        outcome = rowgate("diff", old, "c.yaml")
        assert (outcome.code, words in outcome.err) == (2, True)
