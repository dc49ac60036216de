import functools
import gzip
import hashlib
import http.server
import random
import threading
import zipfile

import polars as pl
import pytest
from helpers import checked, failures, statuses
from workbooks import xlsx

import rowgate as rg

FIELDS = [{"name": "n", "type": "integer"}, {"name": "bird", "type": "string"}]
BIRDS = "n,bird\n1,wren\nx,rook\n"


@pytest.fixture
def package(write):
    """Writes a package of one resource, and returns its descriptor's name."""

    def package(content=BIRDS, fields=FIELDS, schema=None, **resource):
        if "data" not in resource and "path" not in resource:
            resource["path"] = write("birds.csv", content)
        schema = schema if isinstance(schema, str) else {"fields": fields, **(schema or {})}
        return write("datapackage.json", {"resources": [{"name": "birds", "schema": schema, **resource}]})

    return package


@pytest.mark.parametrize(
    ("content", "dialect", "row"),
    [
        ("n::bird\n1::'a::b'\nx::rook\n", {"delimiter": "::", "quoteChar": "'"}, 3),
        ("n§bird\n1§wren\nx§rook\n", {"delimiter": "§"}, 3),
        ('n,bird~1,"wr~\nen"~x,rook~\n', {"lineTerminator": "~"}, 3),
        (BIRDS, {"lineTerminator": "\r\n"}, 3),
        ("n,bird\n1,a\\,b\nx,rook\n", {"escapeChar": "\\", "doubleQuote": False}, 3),
        ('# about\nn,bird\n# a "note\n1,#wren\nx,rook\n', {"commentChar": "#"}, 5),
        ("n,bird\nunits\nx,rook\n", {"commentRows": [2]}, 3),
        ("Birds\nn,bird\nx,rook\n", {"headerRows": [2]}, 3),
        (",bi\nn,rd\nx,rook\n", {"headerRows": [1, 2], "headerJoin": ""}, 3),
        ("1,wren\nx,rook\n", {"header": False}, 2),
        ("n,bird\nnil,wren\nx,rook\n", {"nullSequence": "nil"}, 3),
        ("N,Bird\n1,wren\nx,rook\n", {"caseSensitiveHeader": False}, 3),
        ("n;bird\n1;wren\nx;rook\n", {"csv": {"delimiter": ";"}}, 3),
    ],
)
def test_dialects(package, content, dialect, row):
    assert failures(checked(package(content, dialect=dialect))) == {"n.type": [row]}


def test_other_places_for_rows(package, write):
    resources = [
        {"data": [["n", "bird"], [1, "wren"], ["x", "rook"]]},
        {"data": [{"bird": "wren", "n": 1}, {"n": "x"}]},
        {"data": BIRDS, "format": "csv"},
        {"path": [write("1.csv", "n,bird\n1,wren"), write("2.csv", "x,rook\n")]},
        {"path": ["1.csv", write("3.csv", "n,bird\nx,rook\n")]},
        {"path": write("packed", gzip.compress(BIRDS.encode("utf-16"))), "compression": "gz", "encoding": "UTF-16"},
        {
            "path": write("a.xlsx", xlsx([["Cover"]], [["n", "bird"], [1, 2], ["x", "rook"]])),
            "dialect": {"sheetNumber": 2},
        },
        {
            "path": write("a.json", {"all": [{"n": 1, "bird": "", "z": 0}, {"n": "x"}]}),
            "dialect": {"property": "all", "itemKeys": ["n", "bird"]},
        },
        {
            "path": write("b.csv", BIRDS),
            "schema": write("schema.yaml", "fields:\n- {name: n, type: integer}\n- name: bird"),
        },
    ]
    for resource in resources:
        assert failures(checked(package(**resource))) == {"n.type": [3]}, resource


def test_a_descriptor_in_yaml(write):
    write("codes.csv", "2024\n007\n7\n")
    fields = "[{name: 2024, type: string, constraints: {required: true, enum: [007, NO]}}]"
    name = write("datapackage.yaml", f"resources:\n- name: codes\n  path: codes.csv\n  schema: {{fields: {fields}}}")
    assert failures(checked(name)) == {"2024.enum": [3]}


@pytest.mark.parametrize(
    ("header", "passing"),
    [
        ("n,bird", "exact equal subset superset partial"),
        ("bird,n", "equal subset superset partial"),
        ("n,bird,z", "subset partial"),
        ("n", "superset partial"),
        ("n,z", "partial"),
        ("z", ""),
        ("N,BIRD", ""),
    ],
)
def test_fields_match(package, header, passing):
    content = f"{header}\n{','.join('1' for _ in header.split(','))}\n"
    modes = ["exact", "equal", "subset", "superset", "partial"]
    assert [mode for mode in modes if rg.check(package(content, schema={"fieldsMatch": mode})).ok] == passing.split()


def test_a_field_keeps_table_schemas_meanings(package):
    fields = [
        {"name": "word", "constraints": {"pattern": r"\w+"}},
        {
            "name": "price",
            "type": "number",
            "decimalChar": ",",
            "groupChar": ".",
            "constraints": {"maximum": "1.000,5"},
        },
        {"name": "day", "type": "date", "format": "fmt:%d/%m/%Y", "constraints": {"minimum": "02/01/2024"}},
        {
            "name": "size",
            "type": "integer",
            "categories": [{"value": 1, "label": "small"}],
            "missingValues": [{"value": "?"}],
        },
        {"name": "word", "type": "year"},
    ]
    content = 'word,price,day,size,word\nÉmile,"1.000,5",02/01/2024,?,2024\na b,"1.000,6",01/01/2024,2,24\n'
    expected = ["word.pattern", "price.maximum", "day.minimum", "size.enum", "word#2.type"]
    assert failures(checked(package(content, fields))) == dict.fromkeys(expected, [3])  # noqa: RUF024


@pytest.mark.parametrize(
    "constraints", [{"enum": ["wrén"]}, {"pattern": r"[\w ]{4,255}"}, {"pattern": ".{4,2000}"}, {"pattern": "w.{,3}"}]
)
def test_constraints_on_a_field_without_a_type(package, constraints):
    table = checked(package("bird\nwrén\nowl\n", [{"name": "bird", "constraints": constraints}]))
    assert list(failures(table).values()) == [[3]]


def test_the_keys_that_frictionless_adds(package, write):
    content = "n,bird\n1,wren\n"
    assert checked(package(content, rows=1, stats={"bytes": 14})).status == "passed"
    wrong = {"rows": 2, "bytes": 1, "md5": "0" * 32, "fields": 3}
    expected = {"rows": "failed", "bytes": "failed", "hash": "failed", "descriptor": "warned"}
    assert statuses(checked(package(content, stats=wrong))) == expected
    assert rg.check(package(data=[{"n": 1, "bird": "a", "z": 0}], dialect={"json": {"keys": ["n", "bird"]}})).ok
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("other.csv", "z\n1\n")
        archive.writestr("birds.csv", content)
    assert checked(package(path="a.zip", innerpath="birds.csv")).status == "passed"


def test_a_pattern_outside_re2_is_an_error_until_skipped(package):
    name = package("bird\nwren\n", [{"name": "bird", "type": "string", "constraints": {"pattern": "(?!x).*"}}])
    assert statuses(checked(name)) == {"bird.pattern": "error"}
    assert rg.check(name, skip=["bird.pattern"]).ok


def test_keys_across_resources(write):
    def resource(name, rows, **schema):
        return {"name": name, "path": write(f"{name}.csv", "n,bird\n" + rows), "schema": {"fields": FIELDS, **schema}}

    def refers_to(name):
        return [{"fields": "n", "reference": {"resource": name, "fields": "n"}}]

    resources = [
        resource("seen", "01,a\n3,b\n,c\n", foreignKeys=refers_to("known")),
        resource("known", "1,a\n2,a\n", primaryKey="n", uniqueKeys=[["bird"]]),
        resource("broken", '1,"a\n'),
        resource("unsure", "5,a\n", foreignKeys=refers_to("broken")),
    ]
    seen, known, broken, unsure = rg.check(write("datapackage.json", {"resources": resources})).tables
    assert (failures(seen), failures(known)) == ({"n.foreign_key": [3]}, {"bird.unique": [2, 3]})
    assert (broken.status, statuses(unsure)) == ("failed", {"n.foreign_key": "skipped"})
    assert checked("datapackage.json", table="unsure").status == "error"


def test_hash_and_bytes_also_of_what_is_no_table(write):
    content = b"\x89PNG"
    right = {"hash": "SHA256:" + hashlib.sha256(content).hexdigest(), "bytes": 4}
    for declared, expected in [
        (right, {}),
        ({"hash": "0" * 32, "bytes": 5}, {"hash": "failed", "bytes": "failed"}),
        ({"hash": "crc:0"}, {"hash": "error"}),
    ]:
        resource = {"name": "logo", "path": write("logo.png", content), **declared}
        assert statuses(checked(write("datapackage.json", {"resources": [resource]}))) == expected


def test_a_table_without_a_schema_has_its_structure_checked(write):
    resource = {"name": "birds", "path": write("birds.csv", BIRDS + "1,2,3\n")}
    assert failures(checked(write("datapackage.json", {"resources": [resource]}))) == {"extra_cell": [4]}


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"content": "n;bird\n1;wren\n"}, 'Set "dialect": {"delimiter": ";"}'),
        ({"content": "n\tbird\n1\twren\n"}, "separated by tabs"),
        ({"schema": {"primaryKeys": ["n"]}}, '"primaryKeys" in the schema is not enforced. Did you mean "primaryKey"?'),
        ({"primaryKey": ["n"]}, "It belongs in a resource's schema."),
        ({"fields": [FIELDS[0] | {"required": True}, FIELDS[1]]}, "It belongs in a field's constraints."),
        ({"fields": [FIELDS[0] | {"constraints": {"min": 5}}, FIELDS[1]]}, '"min" in field "n" is not enforced'),
        ({"fields": [FIELDS[0] | {"format": "currency"}, FIELDS[1]]}, "is not enforced"),
        ({"licenses": "CC0"}, "should be an array"),
    ],
)
def test_what_only_warns(package, changes, warning):
    table = checked(package(**{"content": "n,bird\n1,wren\n", **changes}))
    assert statuses(table) == {"descriptor": "warned"}
    assert warning in table.check("descriptor").message


def test_custom_metadata_does_not_warn(package):
    fields = [FIELDS[0] | {"unit": "kg", "title@fr": "n", "rdfType": "x"}, FIELDS[1]]
    assert (
        checked(package("n,bird\n", fields, {"version": "1", "keywords": []}, size=3, mimetype="text/csv")).status
        == "passed"
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"path": "absent.csv"}, "There is no file absent.csv"),
        ({"schema": "absent.json"}, "There is no file absent.json"),
        ({"path": "a.csv", "data": []}, "not both"),
        ({"fields": [{"name": "n", "type": "intger"}]}, 'Field "n", type: Unknown type "intger"'),
        ({"fields": [{"name": "n", "type": "date", "constraints": {"minLength": 1}}]}, 'Field "n", minLength'),
        ({"fields": [{"name": "n", "type": "string", "constraints": {"pattern": "("}}]}, "never closed"),
        ({"schema": {"primaryKey": "bird name"}}, "primaryKey: There is no column"),
        (
            {"schema": {"foreignKeys": [{"fields": "n", "reference": {"resource": "bird", "fields": "n"}}]}},
            'Did you mean "birds"?',
        ),
        ({"encoding": "klingon"}, "Unknown encoding"),
    ],
)
def test_an_invalid_descriptor_is_the_datas_failure(package, rowgate, changes, message):
    outcome = rowgate("check", package(**changes))
    assert outcome.code == 1
    assert message in outcome.out


@pytest.mark.parametrize("content", ["{", "[]", '{"resources": []}', '{"resources": [5]}', b"\xff"])
def test_a_file_that_is_no_descriptor(write, rowgate, content):
    outcome = rowgate("check", write("datapackage.json", content), "--format", "json")
    assert (outcome.code, outcome.report["tables"][0]["checks"][0]["kind"]) == (1, "descriptor")


def test_descriptors_with_random_damage_never_crash(write, rowgate):
    field = {
        "name": "bird",
        "type": "string",
        "format": "default",
        "categories": ["wren"],
        "missingValues": [""],
        "itemType": "date",
    }
    field["constraints"] = {"required": True, "pattern": ".*", "enum": ["wren"], "maxLength": 9}
    number = FIELDS[0] | {"groupChar": ",", "bareNumber": True, "constraints": {"minimum": 1}}
    schema = {"fields": [number, field], "primaryKey": ["n"], "uniqueKeys": [["n"]], "fieldsMatch": "exact"}
    schema["foreignKeys"] = [{"fields": ["n"], "reference": {"resource": "birds", "fields": ["n"]}}]
    dialect = {
        "delimiter": ",",
        "quoteChar": '"',
        "headerRows": [1],
        "nullSequence": "-",
        "commentChar": "#",
        "escapeChar": "\\",
    }
    resource = {"name": "birds", "path": write("birds.csv", BIRDS), "schema": schema, "dialect": dialect, "hash": "0"}
    resource |= {"bytes": 1, "encoding": "utf-8", "format": "csv", "compression": None, "licenses": [{"name": "x"}]}
    parts = [
        resource,
        dialect,
        schema,
        field,
        field["constraints"],
        number,
        number["constraints"],
        *schema["foreignKeys"],
    ]
    junk = [
        None,
        True,
        -1,
        10**30,
        1.5,
        "",
        " ",
        "x",
        "\0",
        "\ud800",
        "list",
        "any",
        "\n",
        [],
        [[]],
        [None],
        ["n", "n"],
        {},
        {"a": 1},
    ]
    rng = random.Random(0)
    for _ in range(400):
        part = rng.choice(parts)
        key = rng.choice(list(part))
        sound, part[key] = part[key], rng.choice(junk)
        outcome = rowgate("check", write("datapackage.json", {"resources": [resource]}))
        assert outcome.code in (0, 1, 2), (key, part[key])
        assert outcome.out or outcome.err
        part[key] = sound


def test_a_schema_or_a_package_is_a_contract_for_other_data(package, write, rowgate):
    descriptor = package()
    for contract in (write("tableschema.json", {"fields": FIELDS}), descriptor):
        assert '3  n       "x"' in rowgate("check", write("new.csv", BIRDS), "-c", contract).out
        assert rg.check(pl.DataFrame({"n": [1], "bird": ["wren"]}), contract).ok
    assert rg.check(write("none.csv", "n,bird\n"), {"fields": FIELDS}).ok


def test_a_hint_speaks_table_schema(package):
    table = checked(package('x\n"1,5"\n', [{"name": "x", "type": "number"}]))
    assert table.check("x.type").hint.endswith('set "decimalChar": ",".')
    assert '"dialect": {"headerRows": [2]}' in checked(package("Birds\n" + BIRDS)).notes[0]


@pytest.fixture
def server(tmp_path):
    """Serves the working directory on this machine, and lists what was asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            asked.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as httpd:
        threading.Thread(target=httpd.serve_forever, kwargs={"poll_interval": 0.01}).start()
        yield f"http://127.0.0.1:{httpd.server_port}", asked
        httpd.shutdown()


def test_urls_are_fetched_only_on_trust(package, write, rowgate, server):
    url, asked = server
    write("remote.csv", BIRDS), write("schema.json", {"fields": FIELDS, "$schema": f"{url}/profile"})
    for resource in ({"path": f"{url}/remote.csv?token=hunter2"}, {"schema": f"{url}/schema.json"}):
        name = package(**resource, profile=f"{url}/profile")
        asked.clear()
        refused = rowgate("check", name)
        assert (refused.code, asked, "--trust" in refused.out) == (2, [], True)
        trusted = rowgate("check", name, "--trust")
        assert (trusted.code, len(asked), "n.type" in trusted.out) == (1, 1, True)
        assert "hunter2" not in refused.out + trusted.out
    assert rowgate("check", package(path=f"{url}/absent.csv"), "--trust").code == 1
    assert "n.type" in rowgate("check", f"{url}/{package()}", "--trust").out


def test_a_json_schema_never_fetches_a_ref(package, server):
    url, asked = server
    name = package(
        "a\n[]\n", [{"name": "a", "type": "array", "constraints": {"jsonSchema": {"$ref": f"{url}/x.json"}}}]
    )
    assert (statuses(checked(name, trust=True)), asked) == ({"a.json_schema": "error"}, [])


@pytest.mark.parametrize("key", ["path", "schema"])
def test_a_descriptor_stays_in_its_own_folder(write, rowgate, key):
    write("birds.csv", BIRDS), write("inner/birds.csv", BIRDS), write("schema.json", {"fields": FIELDS})
    resource = {"name": "birds", "path": "birds.csv", "schema": {"fields": FIELDS}}
    write(
        "inner/datapackage.json",
        {"resources": [resource | {key: {"path": "../birds.csv", "schema": "../schema.json"}[key]}]},
    )
    assert [rowgate("check", *arguments).code for arguments in ([], ["inner/datapackage.json"], ["--trust"])] == [
        2,
        2,
        1,
    ]
