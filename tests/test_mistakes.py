"""A newcomer's mistakes each get one line that says what to do next."""

import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from rowgate.cli import main

MODEL = "from pydantic import BaseModel\nclass Item(BaseModel):\n    id: int\n"


@pytest.fixture(autouse=True)
def _files(write):
    write("stock.csv", "id\n1\n"), write("other.csv", "id\n1\n")
    write("stock.rowgate.yaml", "source: stock.csv\ncolumns: {id: integer}")
    write("stock_models.py", MODEL), write("kept_apart/models.py", MODEL), write("needy.py", "import not_installed")
    with closing(sqlite3.connect("shop.sqlite")) as database:
        database.execute("CREATE TABLE items (id integer)")


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("validate datapackage.json", "Use rowgate check."),
        ("check --json", "Use --format json."),
        ("check --schema schema.json stock.csv", "Use --contract FILE."),
        ("check --wokbook=out.xlsx", 'no option --wokbook. Did you mean "--workbook"?'),
        ("check --password hunter2", "See rowgate check --help."),
        ("check stock.xlsx --sheet March", "read: {sheet: NAME}"),
        ("init stock.xlsx --sheet March", "Use --read sheet=NAME."),
        ("init March stock.xlsx", "Put quotes around a name with spaces"),
        ("check stock.csv stock.rowgate.yaml", "Name a contract with -c"),
        ("publish stock.csv mysql://me:hunter2@127.0.0.1/shop", "one argument too many"),
        ("publish stock.csv --quarantine bad.csv", "use --quarantine-to."),
        ("check stock.csv -c stock.rowgate.yaml --skip nope", "id.type"),
        ("check stock.rowgate.yaml --table x", "There is stock."),
        ("check stok.csv", 'Did you mean "stock.csv"?'),
        ("check stock.csv", "like -c stock.rowgate.yaml."),
        ("check other.csv", "draft one with rowgate init."),
        ("check stock.csv -c stock.rowgate.yml", 'Did you mean "stock.rowgate.yaml"?'),
        ("check stock.rowgate.yaml -c stock.csv", "The data comes first"),
        ("check stock.csv -c mysql://me:hunter2@127.0.0.1/shop", "A contract is a local file"),
        ("check stock.csv -c stock_models.py", "like stock_models.py:Order."),
        ("check stock.csv -c stock_models.Item", "Name a model like models:Order"),
        ("check stock.csv -c stock_models:Order", "Its models are Item."),
        ("check stock.csv -c kept_apart:Item", "It is a folder."),
        ("check stock.csv -c absent:Item", "write path/to/models.py:Order."),
        ("check stock.csv -c absent.py:Item", "there is no file absent.py."),
        ("check stock.csv -c needy:Item", "'not_installed'. Install it"),
        ("check shop.sqlite -c stock.rowgate.yaml", "name another with --table"),
        ("publish stock.csv -c stock.rowgate.yaml --to shop.sqlite --table items", "with --to-table"),
        ("publish '' -c stock.rowgate.yaml --to shop.sqlite", "The name of the data is empty."),
        ("publish stock.csv -c stock.rowgate.yaml --to ''", "The name of the destination is empty."),
    ],
)
def test_a_mistake_gets_advice(command, advice, capsys):
    before = Path("shop.sqlite").read_bytes()
    try:
        code = main(shlex.split(command))
    except SystemExit as stop:
        code = stop.code
    out, err = capsys.readouterr()
    assert advice in err
    assert (code, out, err.count("\n"), "hunter2" in err) == (2, "", 1, False)
    assert Path("shop.sqlite").read_bytes() == before


def test_without_a_command_they_are_listed(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "check data against its contract" in capsys.readouterr().err
