import os
import subprocess
import sys

import pytest

CONTRACT = """
name: stock
source: stock.csv
columns:
  sku: string
  size: {type: string, enum: [S, M]}
  count: {type: integer, minimum: {value: 1, on_fail: warn}, maximum: {value: 99, tolerance: 1}}
primary_key: [sku]
rules:
  several: COUNT(*) > 1
"""
GOOD = "sku,size,count\na,S,1\nb,M,2\n"
ORDERS = "source: orders.csv\ncolumns: {sku: string}\nforeign_keys: [{columns: sku, references: {table: stock}}]"


def command(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "rowgate", *arguments], capture_output=True, text=True, **options)


def test_the_terminal_report(write, rowgate):
    write("stock.rowgate.yaml", CONTRACT)
    write("stock.csv", "sku,size,count\na,S,0\nb,m,100\nc,XL,x\nd,XL,1\n")
    outcome = rowgate("check", "--samples", 2)
    assert (outcome.code, outcome.err) == (1, "")
    assert outcome.out.splitlines() == [
        "FAILED  stock (stock.csv): 3 of 4 rows are bad",
        "",
        "  FAILED  size.enum: 3 rows",
        '          Expected one of "S", "M".',
        "          row  column  value  key        note",
        '            3  size    "m"    sku = "b"  It differs from "M" only by letter case:'
        " correct it, or add it to enum.",
        '            4  size    "XL"   sku = "c"',
        "          and 1 more",
        "",
        "  FAILED  count.type: 1 row",
        "          Expected a valid integer (a whole number).",
        "          row  column  value  key",
        '            4  count   "x"    sku = "c"',
        "",
        "  WARNED  count.minimum: 1 row",
        "          Expected at least 1.",
        "          row  column  value  key",
        '            2  count   "0"    sku = "a"',
        "",
        "  13 checks passed. Within tolerance: count.maximum (1 row).",
    ]


@pytest.mark.parametrize(
    ("content", "code", "verdict"),
    [(GOOD, 0, "PASSED"), (GOOD + "c,S,0\n", 0, "WARNED"), (GOOD + "a,S,1\n", 1, "FAILED"), ("", 1, "FAILED")],
)
def test_exit_codes(write, rowgate, content, code, verdict):
    outcome = rowgate("check", write("other.csv", content), "-c", write("c.yaml", CONTRACT))
    assert (outcome.code, outcome.out[:6]) == (code, verdict)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["stok.csv", "-c", "c.yaml"], 'There is no file stok.csv. Did you mean "stock.csv"?'),
        (["stock.csv", "-c", "none.yaml"], "Cannot read none.yaml"),
        (["stock.csv", "-c", "."], "Cannot read ."),
        (["stock.csv"], "needs a contract"),
        (["*.tsv", "-c", "c.yaml"], "No file matches"),
        (["broken.parquet", "-c", "c.yaml"], "Cannot read broken.parquet"),
        (["x" * 5000, "-c", "c.yaml"], "Cannot read"),
        (["ftp://user:hunter2@127.0.0.1/a.csv", "-c", "c.yaml"], "Cannot read ftp://127.0.0.1/a.csv"),
        (["c.yaml", "--where", "count >"], "where: This is not a valid SQL"),
        ([], "There is no datapackage.json or *.rowgate.yaml"),
    ],
    ids=range(10),
)
def test_being_unable_to_check_is_one_message_and_exit_2(write, rowgate, arguments, message):
    write("c.yaml", CONTRACT), write("stock.csv", GOOD), write("broken.parquet", GOOD)
    outcome = rowgate("check", *arguments)
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert message in outcome.err


def test_each_where_applies(write, rowgate):
    write("stock.csv", GOOD + "c,S,3\nd,S,4\n")
    outcome = rowgate("check", write("c.yaml", CONTRACT), "--where", "count = 1 OR count > 2", "--where", "count < 4")
    assert outcome.out.startswith("PASSED  stock (stock.csv): 2 rows")


def test_a_check_that_cannot_run_still_gives_the_report(write, rowgate):
    write("orders.csv", "sku\na\nz\n"), write("stock.csv", GOOD), write("orders.yaml", ORDERS)
    outcome = rowgate("check", "orders.yaml", "--format", "json")
    assert (outcome.code, outcome.report["status"]) == (2, "error")
    assert rowgate("check", "orders.yaml", "--skip", "sku.foreign_key").code == 0
    for parent in ("stock.csv", write("stock.rowgate.yaml", CONTRACT)):
        outcome = rowgate("check", "orders.yaml", "--ref", f"stock={parent}")
        assert outcome.code == 1
        assert '3  sku     "z"' in outcome.out


@pytest.mark.parametrize("parent", ["other\na\n", 'sku\n"a\n', None], ids=["no key", "cut short", "absent"])
def test_a_parent_that_cannot_be_read_is_an_error(write, rowgate, parent):
    write("orders.csv", "sku\na\n")
    if parent:
        write("stock.csv", parent)
    assert rowgate("check", write("orders.yaml", ORDERS), "--ref", "stock=stock.csv").code == 2


def test_a_parents_keys_that_do_not_parse_are_not_blamed_on_the_child(write, rowgate):
    write("c.yaml", ORDERS.replace("string", "integer")), write("orders.csv", "sku\n1\n2\n")
    outcome = rowgate("check", "c.yaml", "--ref", "stock=" + write("stock.csv", "sku\n1.0\n2.0\n"))
    assert (outcome.code, 'No key in "stock" could be parsed' in outcome.out) == (2, True)
    outcome = rowgate("check", "c.yaml", "--ref", "stock=" + write("stock.csv", "sku\n1\n2.0\n"))
    assert (outcome.code, "1 key could not be parsed" in outcome.out) == (1, True)


def test_a_key_that_neither_parent_nor_its_contract_has_is_an_error(write, rowgate):
    write("orders.rowgate.yaml", ORDERS), write("orders.csv", "sku\na\n")
    write("stock.rowgate.yaml", "source: stock.csv\ncolumns: {size: string}"), write("stock.csv", "size\nS\n")
    assert rowgate("check").code == 2


def test_discovery_finds_contracts_and_joins_their_keys(write, rowgate):
    write("a/stock.rowgate.yaml", CONTRACT), write("a/stock.csv", GOOD)
    write("b/orders.rowgate.yaml", ORDERS), write("b/orders.csv", "sku\nz\n")
    write("c/datapackage.json", {"resources": [{"name": "list", "data": [["n"], [1]], "type": "table"}]})
    for ignored in (".git", "node_modules/x", "env"):
        write(f"{ignored}/datapackage.json", "broken")
    write("env/pyvenv.cfg", "")
    outcome = rowgate("check", "--format", "json")
    assert [(table["name"], table["status"]) for table in outcome.report["tables"]] == [
        ("stock", "passed"),
        ("orders", "failed"),
        ("list", "passed"),
    ]
    assert rowgate("check").out.startswith("FAILED  3 tables: 1 failed, 2 passed\n")
    assert rowgate("check", "--table", "stock").code == rowgate("check", "a").code == 0

    write("d/broken.rowgate.yaml", "columns: {a: intger}")
    outcome = rowgate("check")
    assert outcome.code == 2
    assert "broken.rowgate.yaml:1: " in outcome.out
    assert "sku.foreign_key" in outcome.out


@pytest.mark.parametrize(
    "source", ["../outside.csv", "../*.csv", "link.csv", "linked", ".git/config", "{tmp}/outside.csv"]
)
def test_a_discovered_contract_stays_in_its_folder(write, rowgate, tmp_path, source):
    write("outside.csv", "a\nhunter2\n"), write("repo/.git/config", "a\nhunter2\n")
    write("repo/c.rowgate.yaml", f"source: '{source.format(tmp=tmp_path)}'\ncolumns: {{a: integer}}")
    (tmp_path / "repo/linked").mkdir()
    for link in ("repo/link.csv", "repo/linked/a.csv"):
        (tmp_path / link).symlink_to(tmp_path / "outside.csv")
    refused = rowgate("check", "repo")
    assert (refused.code, "--trust" in refused.out, "hunter2" in refused.out) == (2, True, False)
    assert rowgate("check", "repo", "--trust").code == 1


def test_standard_input_and_a_narrow_encoding(write):
    done = command(
        "check",
        "-",
        "-c",
        write("c.yaml", CONTRACT),
        input=GOOD + "c,日,1\n",
        encoding="utf-8",
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert (done.returncode, done.stderr) == (1, "")
    assert "standard input" in done.stdout
    assert r"\u65e5" in done.stdout


def test_an_unexpected_error_is_exit_2_without_a_traceback(rowgate, monkeypatch):
    monkeypatch.delenv("ROWGATE_DEBUG")
    monkeypatch.setattr("rowgate.api.options.find_tables", lambda *arguments: {}["hunter2"])
    outcome = rowgate("check")
    assert (outcome.code, "KeyError" in outcome.err, "hunter2" in outcome.err) == (2, True, False)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_goes_to_a_terminal_and_the_report_to_standard_output(write):
    write("stock.csv", GOOD)
    impatient = "import rowgate.cli, rowgate.outputs.progress as p; p._PATIENCE_SECONDS = 0; rowgate.cli.main()"
    screen, terminal = os.openpty()
    arguments = [sys.executable, "-c", impatient, "check", write("c.yaml", CONTRACT)]
    done = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    assert b"Checking stock" in os.read(screen, 10_000)
    os.close(screen)
    assert done.stdout.startswith(b"PASSED")
    assert subprocess.run(arguments, capture_output=True).stderr == b""
